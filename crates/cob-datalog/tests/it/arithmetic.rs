//! Integer arithmetic and its errors, in every strategy.

use cob_datalog::{Error, Limits, Options, Program, Prover, StopReason, Strategy};

use crate::common::{
    COMPLETE_STRATEGIES, format_answers, get_answers, make_first_answer_options, make_options,
    parse_and_answer, train_small_guide,
};

const STRATEGIES: [Strategy; 3] = [Strategy::Forward, Strategy::Tabled, Strategy::Standard];

/// Returns the answers or the error message, on which all strategies must agree.
pub fn evaluate_with_all_strategies(program: &Program, query: &str) -> Result<Vec<String>, String> {
    let query = program.query(query).unwrap();
    let results = STRATEGIES.map(|strategy| {
        match Prover::new(program, make_options(strategy)).prove(&query) {
            Ok(outcome) => {
                assert_eq!(outcome.stop_reason, None, "{strategy}");
                Ok(format_answers(&outcome))
            }
            Err(Error::Clause { error, .. }) => {
                Err(format!("{}: {}", error.line(), error.message()))
            }
            Err(error) => panic!("{error}"),
        }
    });
    assert!(results.iter().all(|result| *result == results[0]), "{}: {results:?}", query.text());
    results[0].clone()
}

#[test]
fn operators_compute_expected_values() {
    let program = Program::parse("n(7).  constant(2*3+1).").unwrap();
    for (expression, expected) in [
        ("1 + N*2", "15"),
        ("(1+N)*2", "16"),
        ("N-10-1", "-4"),
        ("N/2", "3"),
        ("-N/2", "-3"),
        ("-N mod 3", "2"),
        ("N mod -3", "-2"),
        ("N * 1000000000000", "7000000000000"),
        ("-9223372036854775808 mod -1", "0"),
    ] {
        let result =
            evaluate_with_all_strategies(&program, &format!("a(X) :- X is {expression}, n(N)"));
        assert_eq!(result.unwrap(), [expected], "{expression}");
    }
    assert_eq!(evaluate_with_all_strategies(&program, "constant(X), X*X = 50 - 1").unwrap(), ["7"]);
    assert_eq!(evaluate_with_all_strategies(&program, "a(N, N*N) :- n(N)").unwrap(), ["7 49"]);
}

#[test]
fn expressions_work_in_atoms_negations_comparisons_and_heads() {
    let program = Program::parse(
        "line(1). line(2). line(7).  size(a, 10). size(b, 5000).
        fallthrough(X) :- line(X), line(X+1).
        last(X) :- line(X), not line(X+1).
        small(F) :- size(F, S), S < 4*1024.
        scaled(X, X*1000000000) :- line(X).",
    )
    .unwrap();
    for (query, expected) in [
        ("fallthrough(X)", &["1"][..]),
        ("last(X)", &["2", "7"]),
        ("small(F)", &["a"]),
        ("scaled(X, 7000000000)", &["7"]),
        ("scaled(2, Y) ; Y = zero ; Y = 0 - 3", &["-3", "2000000000", "zero"]),
    ] {
        assert_eq!(evaluate_with_all_strategies(&program, query).unwrap(), expected, "{query}");
    }
}

#[test]
fn a_failed_operation_is_an_error_with_its_rule_and_values() {
    let program = Program::parse(
        "n(0). n(4). word(a). big(9223372036854775807).
        quotient(Z) :- n(Y), Z = 8 / Y.
        both(A, B) :- n(Y), A = 8 mod Y, B = 9 / Y.
        next(X+1) :- big(X).
        odd(X) :- word(X), not X mod 2 = 0.
        tested(Y) :- n(Y), n(8 / Y), 8 / Y > 100.",
    )
    .unwrap();
    for (query, expected) in [
        ("quotient(Z)", "2: division by zero in `8 / 0`"),
        ("not quotient(5)", "2: division by zero in `8 / 0`"),
        ("both(A, B)", "3: division by zero in `8 mod 0`"),
        ("next(X)", "4: 64-bit integer overflow in `9223372036854775807 + 1`"),
        ("odd(X)", "5: arithmetic on a value that is not an integer in `a mod 2`"),
        ("tested(Y)", "6: division by zero in `8 / 0`"),
        (
            "X = -9223372036854775808 / -1",
            "1: 64-bit integer overflow in `-9223372036854775808 / -1`",
        ),
    ] {
        assert_eq!(evaluate_with_all_strategies(&program, query).unwrap_err(), expected);
    }
    let error = evaluate_with_all_strategies(&program, "n(X), X < 4096/2").unwrap_err();
    assert!(error.contains("need spaces"), "{error}");
    assert_eq!(
        parse_and_answer("day(2020-01-05). day(2019-12-31).", "day(D), D > 2020-01-01"),
        ["\"2020-01-05\""]
    );
    assert!(Program::parse("n(1 / 0).").unwrap_err().to_string().contains("division by zero"));
}

#[test]
fn guard_prevents_the_error_at_any_position() {
    let facts = "n(0). n(4). zero(0). allowed(4, yes). allowed(5, yes). allowed(6, yes).
        positive(Y) :- n(Y), Y > 0.  accepted(Y, W) :- allowed(Y, W).  half(2).  even(Z) :- half(Z).";
    for guard in [
        "Y != 0",
        "Y * Y > 0",
        "not zero(Y)",
        "allowed(Y, _)",
        "positive(Y)",
        "accepted(Y, _)",
        "allowed(Y+1, _)",
    ] {
        let mut literals = ["n(Y)", guard, "Z = 8 / Y", "even(Z)"];
        for _ in 0..2 {
            for _ in 0..literals.len() {
                let program = Program::parse(&format!("{facts} p(Z) :- {}.", literals.join(", ")));
                assert_eq!(
                    evaluate_with_all_strategies(&program.unwrap(), "p(Z)").unwrap(),
                    ["2"],
                    "{literals:?}"
                );
                literals.rotate_left(1);
            }
            literals.reverse();
        }
    }
}

#[test]
fn an_error_does_not_depend_on_earlier_queries() {
    let program = Program::parse("n(0). n(4).  inverse(Y, 8 / Y) :- n(Y).").unwrap();
    let mut prover = Prover::new(&program, Options::default());
    for _ in 0..5 {
        let query = program.query("inverse(4, Z)").unwrap();
        (0..5).for_each(|_| assert_eq!(format_answers(&prover.prove(&query).unwrap()), ["2"]));
        assert!(prover.prove(&program.query("not inverse(_, 3)").unwrap()).is_err());
    }
}

#[test]
fn bounded_recursion_ends_for_bound_and_free_goals() {
    let program = Program::parse(
        "n(0).  n(X+1) :- n(X), X < 90.  labelled(X, yes) :- n(X).
        fib(0, 0). fib(1, 1).  fib(N, A+B) :- fib(N-1, A), fib(N-2, B), labelled(N, _).",
    )
    .unwrap();
    assert_eq!(get_answers(&program, "fib(90, F)"), ["2880067194370816120"]);
    assert_eq!(get_answers(&program, "fib(N, 55)"), ["10"]);
    assert_eq!(get_answers(&program, "fib(-5, F) ; fib(91, F)"), [""; 0]);
    let guide = train_small_guide(&program, 50);
    let query = program.query("fib(20, F)").unwrap();
    let mut prover =
        Prover::new(&program, make_first_answer_options(Strategy::Tabled)).with_guide(&guide);
    assert_eq!(format_answers(&prover.prove(&query).unwrap()), ["6765"]);
}

#[test]
fn recursion_on_a_predecessor_takes_linear_work() {
    let facts: String = (0..3000).map(|line| format!("line({line}).")).collect();
    let program =
        Program::parse(&(facts + "reached(0).  reached(X) :- line(X), reached(X-1).")).unwrap();
    let query = program.query("reached(X)").unwrap();
    let outcome = Prover::new(&program, Options::default()).prove(&query).unwrap();
    assert!(outcome.len() == 3000 && outcome.nodes < 30_000, "{}", outcome.nodes);
}

#[test]
fn divergent_recursion_stops_at_the_limit_on_integers() {
    let program = Program::parse("n(0).  n(X+1) :- n(X).").unwrap();
    let limits = Limits { integers: Some(500), ..Limits::default() };
    for strategy in COMPLETE_STRATEGIES {
        let mut prover = Prover::new(&program, Options { limits, ..make_options(strategy) });
        for text in ["n(X), X < 0", "not n(-1)"] {
            let query = program.query(text).unwrap();
            let outcome = prover.prove(&query).unwrap();
            assert_eq!(
                (outcome.stop_reason, outcome.len()),
                (Some(StopReason::Integers), 0),
                "{strategy}"
            );
        }
    }
}

#[test]
fn a_proof_shows_each_computation() {
    let program = Program::parse("n(3).\ntwice(2*(X+1)) :- n(X).").unwrap();
    let query = program.query("twice(Y)").unwrap();
    for strategy in STRATEGIES {
        let outcome = Prover::new(&program, Options { explain: true, ..make_options(strategy) })
            .prove(&query)
            .unwrap();
        let expected = "twice(8)  % by the rule on line 2\n  n(3)\n  8 = 2 * (3 + 1)\n";
        assert_eq!(outcome.proof(0).unwrap().to_string(), expected);
    }
}
