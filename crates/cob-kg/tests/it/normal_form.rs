//! Equivalent queries have one normal form, with the same answers.

use cob_kg::{EntityId, Hop, Query, Question, Shape, Split};
use proptest::prelude::*;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::common::{RELATION_COUNT, any_query, evaluate_naively, random_dataset, seeded_config};

const ENTITY_COUNT: u32 = 6;

fn negate(query: Query) -> Query {
    Query::Not(Box::new(query))
}

fn draw_atom(rng: &mut Xoshiro256PlusPlus) -> Query {
    let anchor = Query::Entity(EntityId(rng.random_range(0..ENTITY_COUNT)));
    anchor.project(Hop::from_index(rng.random_range(0..2 * RELATION_COUNT)))
}

/// Applies a random law at the root of `query`, if that law fits it.
fn apply_law(query: Query, rng: &mut Xoshiro256PlusPlus) -> Query {
    use Query::{And, Or, Project};
    let other = draw_atom(rng);
    let negate_all = |parts: Vec<Query>| parts.into_iter().map(negate).collect();
    match (rng.random_range(0..12), query) {
        (0, query) => negate(negate(query)),
        (1, query) => And(vec![query.clone(), query]),
        (2, query) => Or(vec![query.clone(), query]),
        (3, query) => Or(vec![And(vec![other, query.clone()]), query]),
        (4, query) => And(vec![Or(vec![other, query.clone()]), query]),
        (5, query) => And(vec![query, Or(vec![other.clone(), negate(other)])]),
        (6, query) => Or(vec![query, And(vec![other.clone(), negate(other)])]),
        (7 | 8, And(parts)) => negate(Or(negate_all(parts))),
        (7 | 8, Or(parts)) => negate(And(negate_all(parts))),
        (7 | 8, Project(hop, source)) => And(vec![Query::Any.project(hop), Project(hop, source)]),
        (_, Project(hop, source)) => match *source {
            Or(parts) => Or(parts.into_iter().map(|part| part.project(hop)).collect()),
            source => And(vec![source, Query::Any.project(hop.inverse())]).project(hop),
        },
        (_, And(mut parts)) => match parts.remove(0) {
            Or(branches) => {
                let distribute = |branch| And([&parts[..], &[branch]].concat());
                Or(branches.into_iter().map(distribute).collect())
            }
            first => And(vec![first, Query::and(parts.into_iter().chain([Query::Any]))]),
        },
        (_, query) => query,
    }
}

/// Shuffles every group, and applies a law at about a third of the nodes.
fn rewrite_randomly(query: Query, rng: &mut Xoshiro256PlusPlus) -> Query {
    let mut rewrite_all = |mut parts: Vec<Query>| {
        parts.shuffle(rng);
        parts.into_iter().map(|part| rewrite_randomly(part, rng)).collect()
    };
    let query = match query {
        Query::And(parts) => Query::And(rewrite_all(parts)),
        Query::Or(parts) => Query::Or(rewrite_all(parts)),
        Query::Not(inner) => negate(rewrite_randomly(*inner, rng)),
        Query::Project(hop, source) => rewrite_randomly(*source, rng).project(hop),
        leaf => leaf,
    };
    if rng.random_bool(0.35) { apply_law(query, rng) } else { query }
}

proptest! {
    #![proptest_config(seeded_config(3000))]

    #[test]
    fn random_rewrites_keep_the_normal_form(query in any_query(ENTITY_COUNT), seed: u64) {
        let rewritten = rewrite_randomly(query.clone(), &mut Xoshiro256PlusPlus::seed_from_u64(seed));
        let expected = query.normalize();
        prop_assert_eq!(&rewritten.normalize(), &expected);
        prop_assert_eq!(&expected.clone().normalize(), &expected);
    }

    #[test]
    fn normalizing_keeps_the_answers(query in any_query(ENTITY_COUNT), seed: u64) {
        let dataset = random_dataset(8, 20, seed);
        let triples = dataset.triples(Split::Train);
        let rewritten = rewrite_randomly(query.clone(), &mut Xoshiro256PlusPlus::seed_from_u64(seed));
        prop_assert_eq!(evaluate_naively(&rewritten.normalize(), triples, 8), evaluate_naively(&query, triples, 8));
    }
}

/// Parses `body`, in which `A`, `B` and `C` stand for atoms about `X`.
fn parse_body(body: &str) -> Query {
    let body = body.replace('A', "r0(e0, X)").replace('B', "r1(e1, X)").replace('C', "r2(X, e2)");
    Query::parse(&format!("answer(X) :- {body}."), random_dataset(200, 0, 0).vocabulary())
        .expect("a tree")
}

#[test]
fn equivalent_texts_parse_to_one_tree() {
    for (body, equivalent) in [
        ("A", "not not A"),
        ("A", "A, A"),
        ("A", "A ; A"),
        ("A", "A ; (A, B)"),
        ("A", "(A, B) ; (A, not B)"),
        ("A", "A, r0(_, X)"),
        ("r0(_, X)", "A ; r0(_, X)"),
        ("A, B", "not (not B ; not A)"),
        ("A, not (B ; C)", "not C, A, not B"),
        ("A, not (B, C)", "A, (not C ; not B)"),
        ("A, (B ; C)", "(A, B) ; (C, A)"),
        ("A ; (B, C)", "(A ; B), (A ; C)"),
        ("A ; B", "(r0(Y, X), Y = e0) ; B"),
        ("A ; r0(e1, X)", "r0(Y, X), (Y = e1 ; Y = e0)"),
        ("(r0(e0, Y) ; r1(e1, Y)), r2(Y, X)", "r0(e0, Y), r2(Y, X) ; r1(e1, Z), r2(Z, X)"),
        ("r0(e0, Y), r1(Y, X)", "r0(e0, Y), r1(Y, X), r0(_, Z), r1(Z, X)"),
        ("r0(e0, Y), r1(Y, X)", "r0(e0, Y), r1(Y, X), r1(Y, _)"),
        ("r0(e0, Y), r1(Y, X)", "r0(e0, Y), r1(Y, X), r0(e0, Y), r1(Y, X)"),
        ("r0(e0, Y), r1(Y, X)", "r0(e0, Y), not not r1(Y, X)"),
        ("r0(e0, Y), r1(Y, X)", "r0(e0, Y), r1(Y, X), (r1(Y, X) ; C)"),
        ("r0(e0, Y), (r1(Y, X) ; r2(Y, X))", "r0(e0, Y), not (not r1(Y, X), not r2(Y, X))"),
        ("B, not (r0(e0, Y), r1(Y, X))", "B, not (r0(e0, Y), r1(Y, X), r1(Y, X))"),
    ] {
        assert_eq!(parse_body(equivalent), parse_body(body), "{equivalent}");
    }
}

#[test]
fn contradictions_and_tautologies_become_constants() {
    for body in
        ["A, not A", "A, not r0(_, X)", "X = e0, X = e1", "r1(Y, X), r0(e0, Y), not r0(e0, Y)"]
    {
        assert_eq!(parse_body(body), negate(Query::Any), "{body}");
    }
    for body in ["A ; not A", "not A ; r0(_, X)", "not (A, B) ; B"] {
        assert_eq!(parse_body(body), Query::Any, "{body}");
    }
}

#[test]
fn a_variable_does_not_become_local_to_a_negation() {
    let text = "answer(X) :- (r0(Y, X) ; not r0(Y, X)), not r1(Y, X).";
    let question = Question::parse(text, random_dataset(4, 0, 0).vocabulary());
    assert!(matches!(question, Ok(Question::Join(_))), "{question:?}");
}

#[test]
fn benchmark_queries_keep_their_shape_and_their_branches() {
    let graph = random_dataset(40, 200, 1).observed();
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    for shape in Shape::ALL {
        let drawn = (0..300).filter_map(|_| shape.sample_query(&graph, &mut rng));
        for mut query in drawn.filter(|query| !graph.answers(query).is_empty()) {
            let mut normal = query.clone().normalize();
            assert_eq!(Shape::of(&normal), Some(shape));
            if matches!(shape, Shape::Pi | Shape::Pin | Shape::Pni | Shape::In2) {
                assert_eq!(normal, query);
            }
            query.sort_branches();
            normal.sort_branches();
            assert_eq!(normal, query);
        }
    }
}

#[test]
fn a_query_that_is_too_large_to_minimize_is_still_simplified() {
    let join = |parts: Vec<String>, separator| parts.join(separator);
    // Its disjunctive normal form has 2^100 branches.
    let product = join((0..100).map(|id| format!("(r0(e{id}, X) ; r1(e{id}, X))")).collect(), ", ");
    let expected = parse_body(&product);
    assert_eq!(expected.children().len(), 100);
    assert_eq!(parse_body(&format!("not not ({product}), {product}")), expected);

    let union = join((0..200).map(|id| format!("r0(e{id}, X)")).collect(), " ; ");
    assert_eq!(parse_body(&format!("{union} ; (A, B)")), parse_body(&union));
}
