use std::fs;

use cob_compute::Device;
use cob_datalog::generate::{self, ProgramConfig};
use cob_datalog::{
    EmbeddingConfig, Guide, GuideConfig, Lessons, Limits, Options, Program, Prover, Query, Strategy,
};

use crate::common::{
    PATHS, get_answers, make_first_answer_options, train_small_embedding_guide, train_small_guide,
};

fn generate_program(seed: u64) -> Program {
    Program::parse(&generate::program(&ProgramConfig::default(), seed).unwrap()).unwrap()
}

/// Returns the total nodes to the first answers of `queries`, with a limit of 10,000 for each.
fn count_first_answer_nodes(
    program: &Program,
    queries: &[Query],
    strategy: Strategy,
    guide: Option<&Guide>,
) -> u64 {
    let limits = Limits { nodes: Some(10_000), ..Limits::default() };
    let mut prover =
        Prover::new(program, Options { limits, ..make_first_answer_options(strategy) });
    if let Some(guide) = guide {
        prover = prover.with_guide(guide);
    }
    queries.iter().map(|query| prover.prove(query).unwrap().nodes).sum()
}

#[test]
fn generated_programs_and_queries_match_the_paper_settings() {
    let program = generate_program(0);
    let rules = program.text().lines().filter(|line| line.contains(":-")).count();
    assert_eq!((program.text().lines().count(), rules), (250, 50));
    let queries = generate::queries(&program, 200, 3, 0).unwrap();
    assert_eq!(queries.len(), 200);
    assert!(queries.iter().all(|query| !get_answers(&program, query.text()).is_empty()));
    assert!(generate::queries(&Program::parse("p :- q.").unwrap(), 5, 3, 0).unwrap().is_empty());
}

#[test]
fn guides_shorten_searches_that_they_were_not_trained_on() {
    let program = generate_program(0);
    let held_out = &generate::queries(&program, 100, 5, 77).unwrap();
    let training_queries = Lessons { queries: &[], held_out };
    let device = Device::cpu();
    let config = GuideConfig { generated: Some(1000), ..GuideConfig::default() };
    let guide = Guide::train(&program, training_queries, &config, &device).unwrap();
    let [unguided, guided] = [None, Some(&guide)]
        .map(|guide| count_first_answer_nodes(&program, held_out, Strategy::Tabled, guide));
    assert!(guided < unguided, "{guided} nodes against {unguided}");

    let settings = EmbeddingConfig { triplets: 10_000, epochs: 2, ..EmbeddingConfig::default() };
    let embedding = cob_datalog::Embedding::train(&[&program], &settings, 0, &device).unwrap();
    let guide = Guide::train_scorer(
        embedding,
        &program,
        training_queries,
        &GuideConfig::default(),
        &device,
    )
    .unwrap();
    let guided = count_first_answer_nodes(&program, held_out, Strategy::New, Some(&guide));
    let unguided = count_first_answer_nodes(&program, held_out, Strategy::Standard, None);
    assert!(guided < unguided, "{guided} nodes against {unguided}");
}

#[test]
fn held_out_query_does_not_affect_weights() {
    let program = Program::parse(PATHS).unwrap();
    let query = |text| program.query(text).unwrap();
    let train = |queries: &[Query], held_out: &[Query]| {
        let config = GuideConfig { generated: Some(0), ..GuideConfig::default() };
        Guide::train(&program, Lessons { queries, held_out }, &config, &Device::cpu()).unwrap()
    };
    let both = [query("path(a, X)"), query("path(X, d)")];
    assert_eq!(train(&both, &[query("path(Other, d)")]), train(&both[..1], &[]));
    assert_ne!(train(&both, &[]), train(&both[..1], &[]));
}

#[test]
fn guide_works_on_an_extended_program() {
    let program = Program::parse(PATHS).unwrap();
    let extended =
        Program::parse(&format!("edge(d, new).  far(X) :- path(a, X), not edge(a, X).  {PATHS}"))
            .unwrap();
    let query = extended.query("far(new), path(X, new), not path(X, unknown_constant)").unwrap();
    let paper = train_small_embedding_guide(&program, EmbeddingConfig::previous());
    for guide in [
        train_small_guide(&program, 50),
        paper,
        train_small_guide(&Program::parse("").unwrap(), 50),
    ] {
        for strategy in [Strategy::Tabled, guide.strategy()] {
            let outcome = Prover::new(&extended, make_first_answer_options(strategy))
                .with_guide(&guide)
                .prove(&query)
                .unwrap();
            // Depth-first search cannot decide a negation over a cycle.
            assert!(
                outcome.len() == 1 || (strategy == Strategy::Previous && !outcome.is_complete())
            );
        }
        assert!(
            Prover::new(&extended, make_first_answer_options(Strategy::New))
                .with_guide(&guide)
                .prove(&query)
                .is_err()
        );
    }
}

#[test]
fn saved_guide_round_trips_and_corruption_is_reported() {
    let program = Program::parse(PATHS).unwrap();
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("paths.guide");
    for guide in [
        train_small_embedding_guide(&program, EmbeddingConfig::default()),
        train_small_guide(&program, 50),
    ] {
        guide.save(&path).unwrap();
        assert_eq!(Guide::open(&path).unwrap(), guide);
        assert!(guide.save(directory.path().join("missing/paths.guide")).is_err());
    }
    assert_eq!(directory.path().read_dir().unwrap().count(), 1);
    let original = fs::read(&path).unwrap();
    let flipped = |index: usize| {
        [&original[..index], &[original[index] ^ 2], &original[index + 1..]].concat()
    };
    for (bytes, cause) in [
        (flipped(0), "not a guide"),
        (Vec::new(), "not a guide"),
        (flipped(8), "has format 3"),
        (flipped(original.len() - 1), "checksum"),
        (original[..10].to_vec(), "truncated"),
        (original[..original.len() / 2].to_vec(), "truncated"),
    ] {
        fs::write(&path, bytes).unwrap();
        let error = Guide::open(&path).unwrap_err();
        assert!(error.is_bad_input() && error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn the_atoms_of_a_held_out_conjunction_are_not_learned() {
    let program = Program::parse(PATHS).unwrap();
    let train = |queries: &[&str], held_out: &str| {
        let queries: Vec<_> = queries.iter().map(|text| program.query(text).unwrap()).collect();
        let training_queries =
            Lessons { queries: &queries, held_out: &[program.query(held_out).unwrap()] };
        let config = GuideConfig { generated: Some(0), ..GuideConfig::default() };
        Guide::train(&program, training_queries, &config, &Device::cpu()).unwrap()
    };
    let held_out = "edge(Y, d), not edge(b, Y)";
    assert_eq!(train(&["edge(X, d)", "edge(b, X)"], held_out), train(&[], held_out));
    assert_ne!(train(&["edge(X, a)"], held_out), train(&[], held_out));
}

#[test]
fn a_guide_does_not_memorise_derived_facts() {
    // Only the facts tell which of the eight rules gives `q` for a constant.
    for extra_argument in ["", ", yes"] {
        let mut text = String::new();
        for rule in 0..8 {
            text += &format!(
                "q(X{extra_argument}) :- g{rule}(X).  g{rule}(X) :- h{rule}(X, Y), k(Y).\n"
            );
            for index in 0..80 {
                let key = if index % 8 == rule { "y" } else { "n" };
                text += &format!("h{rule}(c{index}, {key}{index}).  k(y{index}).\n");
            }
        }
        let program = Program::parse(&text).unwrap();
        let guide = train_small_guide(&program, 400);
        let node_counts = (0..80).map(|index| {
            let query = program.query(&format!("q(c{index}{extra_argument})")).unwrap();
            count_first_answer_nodes(&program, &[query], Strategy::Tabled, Some(&guide))
        });
        let node_counts: Vec<_> = node_counts.collect();
        let min_nodes = node_counts.iter().min().unwrap();
        let direct_count = node_counts.iter().filter(|&nodes| nodes == min_nodes).count();
        assert!(
            direct_count <= 20,
            "{direct_count} of 80 went straight to their proofs: {node_counts:?}"
        );
    }
}

#[test]
fn guide_without_constants_is_invariant_to_constant_names() {
    let train = |text: &str, without_constants| {
        let program = Program::parse(text).unwrap();
        let config =
            GuideConfig { generated: Some(50), without_constants, ..GuideConfig::default() };
        Guide::train(&program, Lessons::default(), &config, &Device::cpu()).unwrap()
    };
    let renamed = PATHS.replace("d)", "z)");
    assert_eq!(train(PATHS, true), train(&renamed, true));
    assert_ne!(train(PATHS, false), train(&renamed, false));
}
