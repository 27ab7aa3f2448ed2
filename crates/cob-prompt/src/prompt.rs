//! Structured prompts: the retrieved triples and the steps of the query.

use cob_kg::{EntityId, Hop, Operand, Query, Step, Vocabulary, logit_to_probability};

use crate::context::Context;
use crate::guess::Guess;

/// The keywords of a prompt. A model stores one embedding for each, in this order.
const WORDS: [&str; 34] = [
    "facts", "is", "of", "and", "or", "not", "anything", "find", "A", "B", "C", "D", "E", "F", "G",
    "H", "I", "J", "K", "L", "M", "N", "O", "P", "Q", "R", "S", "T", "U", "V", "W", "X", "Y", "Z",
];
const FIRST_LETTER_INDEX: usize = 8;

/// A keyword of the prompt. The keywords are a fixed list, so text from a graph is never one.
///
/// ```
/// let find = cob_prompt::Word::all().find(|word| word.text() == "find");
/// assert_eq!(find.map(|word| word.index()), Some(7));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Word(usize);

impl Word {
    const FACTS: Self = Self(0);
    const IS: Self = Self(1);
    const OF: Self = Self(2);
    const AND: Self = Self(3);
    const OR: Self = Self(4);
    const NOT: Self = Self(5);
    const ANYTHING: Self = Self(6);
    const FIND: Self = Self(7);

    /// Returns all keywords, ordered by [`index`](Self::index).
    pub fn all() -> impl Iterator<Item = Self> {
        (0..WORDS.len()).map(Self)
    }

    /// Returns the index of the keyword in [`all`](Self::all).
    pub fn index(self) -> usize {
        self.0
    }

    /// Returns the text of the keyword.
    pub fn text(self) -> &'static str {
        WORDS[self.0]
    }
}

/// One token of a [`Prompt`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Piece {
    /// A keyword.
    Text(Word),
    /// An entity.
    Entity(EntityId),
    /// A relation, with the direction in which it is followed.
    Relation(Hop),
    /// An entity that is predicted for the step on the same line.
    Guess(Guess),
}

/// The input of a language model: the retrieved triples, one line for each step, and the name of
/// the step to answer.
///
/// ```
/// use cob_prompt::kg::{Dataset, Query};
/// use cob_prompt::{Context, Prompt};
///
/// let graph = Dataset::from_triples([("peru", "capital", "lima")]).observed();
/// let query = Query::parse("answer(X) :- capital(X, lima).", graph.vocabulary())?;
/// let prompt = Prompt::new(&query, &Context::default());
/// assert_eq!(prompt.render(graph.vocabulary()), "A is inverse[capital] of \"lima\"\nfind A");
/// assert_eq!(prompt.pieces().count(), 7);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Prompt {
    lines: Vec<Vec<Piece>>,
}

impl Prompt {
    /// Builds the prompt for `query` from its retrieved `context`.
    pub fn new(query: &Query, context: &Context) -> Self {
        Self::with_guesses(query, context, &[])
    }

    /// Like [`new`](Self::new), but appends `guesses[i]` to the line of step `i`.
    pub fn with_guesses(query: &Query, context: &Context, guesses: &[Vec<Guess>]) -> Self {
        let mut lines = Vec::new();
        if !context.facts.is_empty() {
            lines.push(vec![Piece::Text(Word::FACTS)]);
        }
        for facts in &context.facts {
            let start = [Piece::Entity(facts.from), Piece::Relation(facts.hop)];
            lines.push(
                start.into_iter().chain(facts.to.iter().map(|&to| Piece::Entity(to))).collect(),
            );
        }
        let steps = query.steps();
        for (index, step) in steps.iter().enumerate() {
            let mut line =
                [encode_step_label(index), vec![Piece::Text(Word::IS)], encode_step(step)].concat();
            line.extend(guesses.get(index).into_iter().flatten().copied().map(Piece::Guess));
            lines.push(line);
        }
        lines.push([vec![Piece::Text(Word::FIND)], encode_step_label(steps.len() - 1)].concat());
        Self { lines }
    }

    /// Returns the pieces in reading order.
    pub fn pieces(&self) -> impl Iterator<Item = Piece> {
        self.lines.iter().flatten().copied()
    }

    /// Renders the prompt for display, with entity names in quotes and relation names in brackets.
    ///
    /// # Panics
    ///
    /// Panics if `vocabulary` lacks an id in the prompt. Pass the vocabulary of the graph that the
    /// context was retrieved from.
    pub fn render(&self, vocabulary: &Vocabulary) -> String {
        let piece = |piece: &Piece| match *piece {
            Piece::Text(word) => word.text().to_owned(),
            Piece::Entity(entity) => quote_name('"', vocabulary.entity_name(entity), '"'),
            Piece::Guess(guess) => {
                let name = quote_name('"', vocabulary.entity_name(guess.entity), '"');
                format!("{name}?{:.2}", logit_to_probability(guess.logit()))
            }
            Piece::Relation(hop) => {
                let name = quote_name('[', vocabulary.relation_name(hop.relation()), ']');
                if hop.is_backward() { format!("inverse{name}") } else { name }
            }
        };
        let line = |line: &Vec<Piece>| line.iter().map(piece).collect::<Vec<_>>().join(" ");
        self.lines.iter().map(line).collect::<Vec<_>>().join("\n")
    }
}

fn encode_step(step: &Step) -> Vec<Piece> {
    let join_operands = |operands: &[Operand], word| {
        operands.iter().map(encode_operand).collect::<Vec<_>>().join(&Piece::Text(word))
    };
    match step {
        Step::Project(hop, from) => {
            [vec![Piece::Relation(*hop), Piece::Text(Word::OF)], encode_operand(from)].concat()
        }
        Step::And(operands) => join_operands(operands, Word::AND),
        Step::Or(operands) => join_operands(operands, Word::OR),
        Step::Not(operand) => [vec![Piece::Text(Word::NOT)], encode_operand(operand)].concat(),
    }
}

fn encode_operand(operand: &Operand) -> Vec<Piece> {
    match *operand {
        Operand::Entity(entity) => vec![Piece::Entity(entity)],
        Operand::Any => vec![Piece::Text(Word::ANYTHING)],
        Operand::Step(step) => encode_step_label(step),
    }
}

fn encode_step_label(step: usize) -> Vec<Piece> {
    step_label(step).into_iter().map(Piece::Text).collect()
}

/// Returns the label of step number `step`, like a spreadsheet column: A to Z, then A A, A B and so
/// on.
pub(crate) fn step_label(step: usize) -> Vec<Word> {
    let letter_count = WORDS.len() - FIRST_LETTER_INDEX;
    let mut label =
        if step < letter_count { Vec::new() } else { step_label(step / letter_count - 1) };
    label.push(Word(FIRST_LETTER_INDEX + step % letter_count));
    label
}

/// Wraps `name` in `open` and `close`, escaping `close`, backslashes and control characters.
fn quote_name(open: char, name: &str, close: char) -> String {
    let mut text = String::from(open);
    for c in name.chars() {
        match c {
            c if c == close || c == '\\' => text.extend(['\\', c]),
            c if c.is_control() => text.extend(c.escape_default()),
            c => text.push(c),
        }
    }
    text.push(close);
    text
}
