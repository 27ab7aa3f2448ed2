//! A graph with the engines trained on it.

use std::path::Path;
use std::sync::Arc;

use cob_box::BoxModel;
use cob_engine::storage::ModelWriter;
use cob_engine::{
    AskOptions, DeviceChoice, EngineKind, EngineProfile, EngineSet, Error, FailedQuery, Reply,
    Result, Summary, TrainConfig, View, adapters,
};
use cob_kg::{
    Calibration, Case, Dataset, Graph, InvalidQuery, ListedQuery, OpenBookReport, Question,
    ReadOptions, Report, Split,
};
use cob_link::LinkModel;
use cob_train::TrainingJob;

/// A graph with the engines trained on it. Clones share their weights.
///
/// ```
/// use cob::{AskOptions, Dataset, Model};
///
/// // Without training, a model gives the answers that the graph proves.
/// let model = Model::from(Dataset::from_triples([("ada", "knows", "bo"), ("bo", "knows", "cy")]));
/// let reply = model.ask("answer(X) :- knows(ada, Y), knows(Y, X).", &AskOptions::default())?;
/// assert_eq!(reply.known[0].name, "cy");
/// # Ok::<(), cob::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Model(pub(crate) EngineSet);

impl From<Dataset> for Model {
    /// Creates a model that has only the exact engine.
    fn from(dataset: Dataset) -> Self {
        Self(dataset.into())
    }
}

/// Training, opening and saving.
impl Model {
    /// Trains a model in memory. [`Training`](crate::Training) has more options.
    ///
    /// # Errors
    /// As for [`Training::run`](crate::Training::run).
    pub fn train(dataset: &Dataset, config: &TrainConfig) -> Result<Self> {
        Ok(Self(TrainingJob::new(dataset.clone(), config.clone()).run()?.model))
    }

    /// Opens a model directory and verifies its files. Weights load on first use.
    ///
    /// # Errors
    /// Returns [`Error::Store`] if `directory` is not an intact model of a supported version.
    pub fn open(directory: impl AsRef<Path>) -> Result<Self> {
        EngineSet::open(directory.as_ref()).map(Self)
    }

    /// Opens a model directory, or else reads a graph, which gives only the exact engine.
    ///
    /// # Errors
    /// Fails if `path` is a damaged model or an unreadable graph.
    pub fn open_any(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_any_with(path, &ReadOptions::default())
    }

    /// [`open_any`](Self::open_any), with options for reading a graph.
    ///
    /// # Errors
    /// Also fails if `path` is a model and `options` are not the defaults.
    pub fn open_any_with(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        EngineSet::open_model_or_graph(path.as_ref(), options).map(Self)
    }

    /// [`open_any_with`](Self::open_any_with), for a few queries to `engine` or the best engine. Its
    /// weights load on the CPU while the graph is read, so the first answer comes sooner.
    ///
    /// # Errors
    /// As for [`open_any_with`](Self::open_any_with).
    pub fn open_to_ask(
        path: impl AsRef<Path>,
        options: &ReadOptions,
        engine: Option<EngineKind>,
    ) -> Result<Self> {
        EngineSet::open_to_ask(path.as_ref(), options, engine).map(Self)
    }

    /// Saves the model in `directory`, which must be absent, empty or a model. The save is atomic:
    /// whenever the process stops, the directory holds either the old model or this one.
    ///
    /// ```
    /// # let directory = tempfile::tempdir()?;
    /// let model = cob::Model::from(cob::Dataset::from_triples([("ada", "knows", "bo")]));
    /// model.save(&directory)?;
    /// assert_eq!(cob::Model::open(&directory)?.dataset(), model.dataset());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// Returns [`Error::DataLoss`] if the model in `directory` has triples, display names or engines
    /// that this one lacks. [`save_replacing`](Self::save_replacing) allows that, and lists the other
    /// errors.
    pub fn save(&self, directory: impl AsRef<Path>) -> Result<()> {
        self.0.save(directory.as_ref())
    }

    /// [`save`](Self::save), which discards whatever only the model in `directory` has.
    ///
    /// # Errors
    /// Fails if `directory` holds anything but an intact model, is in use, or cannot be written.
    pub fn save_replacing(&self, directory: impl AsRef<Path>) -> Result<()> {
        self.0.commit_to(ModelWriter::lock(directory.as_ref())?)
    }

    /// Chooses the device for the weights that are not loaded yet.
    ///
    /// # Errors
    /// Fails if `choice` is [`DeviceChoice::Cuda`] and there is no usable GPU.
    pub fn with_device(self, choice: DeviceChoice) -> Result<Self> {
        self.0.with_device(choice).map(Self)
    }

    /// Reads display names from a file, as [`Dataset::read_names`] does.
    ///
    /// # Errors
    /// Fails if the file is unreadable or malformed.
    pub fn read_names(&mut self, path: impl AsRef<Path>) -> Result<()> {
        self.0.dataset_mut().read_names(path)?;
        Ok(())
    }
}

/// The graph and the engines.
impl Model {
    /// Returns the triples of every split.
    pub fn dataset(&self) -> &Dataset {
        self.0.dataset()
    }

    /// Returns the graph that proves the known answers.
    pub fn graph(&self) -> &Graph {
        self.0.get_graph(View::Observed)
    }

    /// Iterates over the trained engines.
    pub fn engines(&self) -> impl Iterator<Item = (EngineKind, &Summary)> {
        self.0.iter_summaries()
    }

    /// Returns the engine that scored best on validation, among those that this build can run. To
    /// displace the link engine or one that builds on it, another must lead by more than chance.
    pub fn best_engine(&self) -> EngineKind {
        self.0.select_best_engine()
    }

    /// Returns the boxes of the box engine, or those that the language model was trained with.
    ///
    /// # Errors
    /// Fails if the model lacks the engine `kind`, that engine has no boxes, or they do not load.
    pub fn boxes(&self, kind: EngineKind) -> Result<Arc<BoxModel>> {
        adapters::boxes::load_boxes(&self.0, kind)
    }

    /// Returns the link engine's model, which includes its mined rules.
    ///
    /// # Errors
    /// Fails if the model lacks the link engine, or its weights do not load.
    pub fn link(&self) -> Result<Arc<LinkModel>> {
        adapters::link::load_link_model(&self.0)
    }

    /// Returns the language model. If it [needs a prior](cob_lm::LmModel::needs_prior), that is a
    /// [`LinkEngine`](cob_link::LinkEngine) of [`link`](Self::link).
    ///
    /// # Errors
    /// Fails if the model lacks a language model, or its weights do not load.
    #[cfg(feature = "lm")]
    pub fn language_model(&self) -> Result<Arc<cob_lm::LmModel>> {
        adapters::lm::load_language_model(&self.0)
    }
}

/// Answering queries.
impl Model {
    /// Answers a Datalog clause or a SPARQL `SELECT`. A query with a cycle or with several answer
    /// variables gets only its known answers.
    ///
    /// ```
    /// use cob::{AskOptions, Dataset, Model, Reason};
    ///
    /// let model = Model::from(Dataset::from_triples([("ada", "knows", "bo")]));
    /// let options = AskOptions { explain: true, ..AskOptions::default() };
    /// let reply = model.ask("answer(X) :- knows(ada, X).", &options)?;
    /// let proof = reply.known[0].because.as_deref();
    /// assert!(matches!(proof, Some([Reason::Edge { text, .. }]) if text == "knows(ada, bo)"));
    /// # Ok::<(), cob::Error>(())
    /// ```
    ///
    /// # Errors
    /// Returns [`Error::Query`] if the query is invalid or the engine does not support it. Also fails
    /// if the engine cannot be loaded.
    pub fn ask(&self, text: &str, options: &AskOptions) -> Result<Reply> {
        self.0.ask(text, options)
    }

    /// Answers a batch of query trees, which is faster than one at a time.
    ///
    /// # Errors
    /// Fails if the engine cannot be loaded, or does not support one of `queries`.
    pub fn ask_all(&self, queries: &[ListedQuery], options: &AskOptions) -> Result<Vec<Reply>> {
        self.0.ask_all(queries, options)
    }

    /// Calls `visit` once for each of `questions`, in order, with its reply or its own error: it is
    /// invalid, the engine does not support it, or it has too many answers.
    ///
    /// A [`Join`](cob_kg::Join) gets only its known answers. It fails if `options` name an engine
    /// that predicts.
    ///
    /// # Errors
    /// Stops at an error of `visit`, or at one that no single query causes, such as a damaged model.
    pub fn ask_each<E: From<Error>>(
        &self,
        questions: Vec<Result<Question, InvalidQuery>>,
        options: &AskOptions,
        visit: impl FnMut(Result<Reply, FailedQuery>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.0.ask_each(questions, options, visit)
    }

    /// Checks that the engine supports each of `queries`.
    ///
    /// # Errors
    /// Returns the first query's error, with its location, or the error of loading the engine.
    pub fn check_queries(&self, queries: &[ListedQuery], options: &AskOptions) -> Result<()> {
        self.0.check_queries(queries, options)
    }
}

/// Evaluation.
impl Model {
    /// Returns the last split that has triples: test, or validation if there is no test split.
    pub fn last_split(&self) -> Split {
        let has_triples = |&split: &Split| !self.dataset().triples(split).is_empty();
        Split::ALL.into_iter().rfind(has_triples).unwrap_or(Split::Train)
    }

    /// Ranks the hard answers of `cases` with an engine that sees only the training split.
    /// `on_progress` receives the number of finished cases.
    ///
    /// Cases come from a [`Protocol`](cob_kg::Protocol) or from [`read_cases`](cob_kg::read_cases).
    /// If the model [has seen](Self::has_seen) their split, pass them through [`unseen`](Self::unseen).
    ///
    /// ```
    /// use cob::kg::{Protocol, Shape};
    /// use cob::{Dataset, EngineKind, Model, Split};
    ///
    /// let model = Model::from(Dataset::open("../../fixtures/countries")?);
    /// let cases = Protocol::new(model.dataset(), Split::Test).sample(&[Shape::P1], Some(5), 0);
    /// let report = model.evaluate(EngineKind::Exact, &cases, &mut |_| {})?;
    /// // The exact engine cannot find an answer that needs a held-out triple.
    /// assert_eq!(report.positive.map(|metrics| metrics.hits1), Some(0.0));
    /// # Ok::<(), cob::Error>(())
    /// ```
    ///
    /// # Errors
    /// Fails if the engine cannot be loaded or fails.
    pub fn evaluate(
        &self,
        kind: EngineKind,
        cases: &[Case],
        on_progress: &mut dyn FnMut(usize),
    ) -> Result<Report> {
        self.0.evaluate_engine(kind, cases, on_progress)
    }

    /// Evaluates an engine by the open-book protocol, in which it sees every split, including the
    /// test split. It serves only for comparison with the COB-LM paper.
    ///
    /// # Errors
    /// Fails if the engine cannot be loaded or fails.
    pub fn evaluate_open_book(
        &self,
        kind: EngineKind,
        cases: &[Case],
        on_progress: &mut dyn FnMut(usize),
    ) -> Result<OpenBookReport> {
        self.0.evaluate_open_book(kind, cases, on_progress)
    }

    /// Returns true if some engine was fitted to held-out edges of `split`.
    pub fn has_seen(&self, split: Split) -> bool {
        split == Split::Valid && self.0.is_fitted_on_validation()
    }

    /// Returns the properties of the engine `kind` with its settings in this model.
    pub fn get_engine_profile(&self, kind: EngineKind) -> EngineProfile {
        self.0.get_profile(kind)
    }

    /// Restricts validation cases to the hard answers that no engine was fitted to, and drops the
    /// cases that have none left.
    pub fn unseen(&self, cases: &[Case]) -> Vec<Case> {
        self.0.filter_leaked_answers(cases)
    }

    /// Compares the scores of an engine's best predictions with how often they are hard answers.
    /// `cases` come from a [`Protocol`](cob_kg::Protocol) that samples queries whether or not they
    /// have a hard answer.
    ///
    /// # Errors
    /// Fails if the engine cannot be loaded or fails.
    pub fn compute_calibration(
        &self,
        kind: EngineKind,
        cases: &[Case],
    ) -> Result<Option<Calibration>> {
        self.0.compute_calibration(kind, cases)
    }
}
