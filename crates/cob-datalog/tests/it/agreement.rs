//! Every strategy agrees with a brute-force reference evaluator.

use cob_datalog::{EmbeddingConfig, Limits, Options, Outcome, Program, Prover, Strategy};
use rand::SeedableRng;

use crate::arithmetic_reference::{ArithmeticRule, ArithmeticRules};
use crate::common::{format_answers, make_options, train_small_embedding_guide, train_small_guide};
use crate::proofs::assert_valid_proof;
use crate::reference::{Body, Random, Rules};

/// Calls `test` with random programs, each in two orders, and with queries and their answers.
fn for_random_programs(count: u64, mut test: impl FnMut(&Program, &[(String, Vec<String>)])) {
    let mut answered_count = 0;
    for seed in 0..count {
        let random = &mut Random::seed_from_u64(seed);
        let mut rules = Rules::generate(random);
        let model = rules.compute_model();
        let cases: Vec<_> = (0..12).map(|_| Body::generate_query(random)).collect();
        let cases: Vec<_> =
            cases.iter().map(|body| (body.format_query(), body.compute_answers(&model))).collect();
        answered_count += cases.iter().filter(|(_, answers)| !answers.is_empty()).count() as u64;
        for _ in 0..2 {
            test(&Program::parse(&rules.format(random)).unwrap(), &cases);
        }
    }
    assert!(answered_count > 3 * count, "only {answered_count} queries had an answer");
}

/// Asserts that every answer is true and has a valid proof, and that a complete outcome has all
/// answers.
fn assert_matches_reference(
    prover: &mut Prover,
    options: Options,
    program: &Program,
    case: &(String, Vec<String>),
) {
    let query = program.query(&case.0).unwrap();
    check_outcome(&prover.prove(&query).unwrap(), options, program, case);
}

fn check_outcome(
    outcome: &Outcome,
    options: Options,
    program: &Program,
    case: &(String, Vec<String>),
) {
    let (text, expected) = case;
    let actual = format_answers(outcome);
    let context = || format!("{}{text}\n{options:?}", program.text());
    assert!(actual.iter().all(|answer| expected.contains(answer)), "{actual:?}\n{}", context());
    assert!(outcome.is_complete() || options.limits.nodes.is_some(), "{}", context());
    if outcome.is_complete() && options.first {
        assert_eq!(actual.len(), expected.len().min(1), "{}", context());
    } else if outcome.is_complete() {
        assert_eq!(&actual, expected, "{}", context());
    }
    if options.explain {
        (0..outcome.len())
            .for_each(|answer| assert_valid_proof(program, &outcome.proof(answer).unwrap()));
    }
}

fn make_option_variants(options: Options) -> [Options; 3] {
    let explain = true;
    [options, Options { explain, ..options }, Options { explain, first: true, ..options }]
}

fn make_node_limited_options(strategy: Strategy, nodes: u64) -> Options {
    Options { limits: Limits { nodes: Some(nodes), ..Limits::default() }, ..make_options(strategy) }
}

#[test]
fn forward_and_backward_chaining_agree_with_brute_force() {
    for_random_programs(150, |program, cases| {
        for options in [make_options(Strategy::Forward), make_options(Strategy::Tabled)]
            .into_iter()
            .flat_map(make_option_variants)
        {
            // A reused prover has cached relations, while a new one uses magic sets.
            let mut reused = Prover::new(program, options);
            for case in cases {
                assert_matches_reference(&mut reused, options, program, case);
                assert_matches_reference(
                    &mut Prover::new(program, options),
                    options,
                    program,
                    case,
                );
            }
        }
    });
}

#[test]
fn incomplete_search_returns_only_true_answers() {
    for_random_programs(60, |program, cases| {
        let strategies = [Strategy::Auto, Strategy::Tabled, Strategy::Standard];
        let all = strategies
            .into_iter()
            .flat_map(|strategy| [10, 60, 2000].map(|n| make_node_limited_options(strategy, n)));
        for options in all.flat_map(make_option_variants) {
            let mut prover = Prover::new(program, options);
            cases
                .iter()
                .for_each(|case| assert_matches_reference(&mut prover, options, program, case));
        }
    });
}

#[test]
fn guides_change_no_answer_even_when_trained_on_another_program() {
    let mut guides = Vec::new();
    let mut program_count = 0;
    for_random_programs(30, |program, cases| {
        if program_count % 20 == 0 {
            guides = vec![
                train_small_guide(program, 100),
                train_small_embedding_guide(program, EmbeddingConfig::default()),
            ];
        }
        program_count += 1;
        let uses = [
            (0, make_options(Strategy::Tabled)),
            (1, make_options(Strategy::Tabled)),
            (1, make_node_limited_options(Strategy::New, 500)),
        ];
        for (guide, options) in uses {
            for options in make_option_variants(options) {
                let mut prover = Prover::new(program, options).with_guide(&guides[guide]);
                cases
                    .iter()
                    .for_each(|case| assert_matches_reference(&mut prover, options, program, case));
            }
        }
    });
}

/// A strategy may raise an error only if the reference has a failing instance, and it must raise one
/// rather than call a query with such an instance false. Otherwise it gives the reference's answers.
#[test]
fn arithmetic_agrees_with_brute_force() {
    let mut answered_count = 0;
    let mut error_count = 0;
    for seed in 0..150 {
        let random = &mut Random::seed_from_u64(seed);
        let mut rules = ArithmeticRules::generate(random);
        let (facts, has_failing_rule) = rules.evaluate();
        let program = Program::parse(&rules.format(random)).unwrap();
        let queries: Vec<_> = (0..8).map(|_| ArithmeticRule::generate_query(random)).collect();
        let strategies = [
            make_options(Strategy::Forward),
            make_options(Strategy::Tabled),
            make_node_limited_options(Strategy::Standard, 3000),
        ];
        for options in strategies.into_iter().flat_map(make_option_variants) {
            let mut reused = Prover::new(&program, options);
            for rule in &queries {
                let (rows, is_failing) = rule.evaluate(&facts);
                let text = rule.format();
                let context = format!("{}{text}\n{options:?}", program.text());
                let query = program.query(&text).unwrap();
                let case = (
                    text.clone(),
                    rows.iter().map(|[left, right]| format!("{left} {right}")).collect(),
                );
                for prover in [&mut reused, &mut Prover::new(&program, options)] {
                    match prover.prove(&query) {
                        Ok(outcome) => {
                            let is_exhaustive = outcome.is_complete() && outcome.is_empty();
                            assert!(!(is_failing && is_exhaustive), "missed error: {context}");
                            answered_count += usize::from(!outcome.is_empty());
                            check_outcome(&outcome, options, &program, &case);
                        }
                        Err(error) => {
                            assert!(is_failing || has_failing_rule, "{error}\n{context}");
                            error_count += 1;
                        }
                    }
                }
            }
        }
    }
    assert!(answered_count > 2000 && error_count > 500, "{answered_count} {error_count}");
}
