use cob_compute::Device;
use cob_datalog::{
    Embedding, EmbeddingConfig, Guide, GuideConfig, Lessons, Options, Outcome, Program, Prover,
    Strategy,
};

/// The strategies that always terminate with every answer.
pub const COMPLETE_STRATEGIES: [Strategy; 2] = [Strategy::Forward, Strategy::Tabled];

pub const PATHS: &str = "
    edge(a, b).  edge(b, c).  edge(c, a).  edge(c, d).
    path(X, Y) :- edge(X, Y).
    path(X, Z) :- edge(X, Y), path(Y, Z).";

pub fn make_options(strategy: Strategy) -> Options {
    Options { strategy, ..Options::default() }
}

pub fn make_first_answer_options(strategy: Strategy) -> Options {
    Options { first: true, ..make_options(strategy) }
}

/// Formats each answer as its values in source syntax, separated by spaces.
pub fn format_answers(outcome: &Outcome) -> Vec<String> {
    let format_answer =
        |answer: Vec<_>| answer.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ");
    outcome.answers().map(format_answer).collect()
}

/// Returns the formatted answers to `query`, and asserts that the complete strategies agree on
/// them.
pub fn get_answers(program: &Program, query: &str) -> Vec<String> {
    let query = program.query(query).unwrap();
    let [forward, tabled] = COMPLETE_STRATEGIES.map(|strategy| {
        let outcome = Prover::new(program, make_options(strategy)).prove(&query).unwrap();
        assert!(outcome.is_complete());
        format_answers(&outcome)
    });
    assert_eq!(forward, tabled, "{}", query.text());
    forward
}

pub fn parse_and_answer(program: &str, query: &str) -> Vec<String> {
    get_answers(&Program::parse(program).unwrap(), query)
}

/// Returns a program with the facts `edge(0, 1)` to `edge(length − 1, length)`, followed by
/// `rules`.
pub fn build_chain_program(length: usize, rules: &str) -> Program {
    let edges: String =
        (0..length).map(|index| format!("edge({index}, {}).\n", index + 1)).collect();
    Program::parse(&(edges + rules)).unwrap()
}

pub fn train_small_guide(program: &Program, generated: usize) -> Guide {
    let config = GuideConfig { generated: Some(generated), ..GuideConfig::default() };
    Guide::train(program, Lessons::default(), &config, &Device::cpu()).unwrap()
}

pub fn train_small_embedding_guide(program: &Program, config: EmbeddingConfig) -> Guide {
    let config = EmbeddingConfig { triplets: 2000, epochs: 2, ..config };
    let device = Device::cpu();
    let embedding = Embedding::train(&[program], &config, 0, &device).unwrap();
    Guide::train_scorer(embedding, program, Lessons::default(), &GuideConfig::default(), &device)
        .unwrap()
}
