//! Shared fixtures: the countries dataset and a model trained on it.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use cob_compute::Device;
use cob_kg::{Dataset, Graph, Query, Split};
use cob_link::{HeldOut, LinkConfig, LinkEngine, LinkModel, LinkTrainer};

pub static COUNTRIES: LazyLock<Dataset> = LazyLock::new(|| {
    Dataset::open(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/countries")).unwrap()
});
pub static GRAPH: LazyLock<Arc<Graph>> = LazyLock::new(|| Arc::new(COUNTRIES.graph(Split::Train)));
pub static MODEL: LazyLock<Arc<LinkModel>> =
    LazyLock::new(|| Arc::new(train_model(&COUNTRIES, 600)));

pub fn get_held_out(dataset: &Dataset) -> HeldOut {
    dataset.triples(Split::Valid).to_vec().into()
}

pub fn create_trainer(dataset: &Dataset, config: LinkConfig) -> LinkTrainer {
    let graph = Arc::new(dataset.graph(Split::Train));
    LinkTrainer::new(graph, get_held_out(dataset), config, &Device::cpu()).unwrap()
}

pub fn train_model(dataset: &Dataset, update_count: u64) -> LinkModel {
    let mut trainer = create_trainer(dataset, LinkConfig::default());
    trainer.run(update_count).unwrap();
    trainer.finish(None).unwrap()
}

pub fn create_engine() -> LinkEngine {
    LinkEngine::new(MODEL.clone(), GRAPH.clone()).unwrap()
}

pub fn parse_query(text: &str) -> Query {
    Query::parse(text, COUNTRIES.vocabulary()).unwrap()
}

pub fn build_dataset(triples: impl IntoIterator<Item = [String; 3]>) -> Dataset {
    let triples: Vec<_> = triples.into_iter().collect();
    Dataset::from_triples(
        triples.iter().map(|[head, relation, tail]| (&**head, &**relation, &**tail)),
    )
}
