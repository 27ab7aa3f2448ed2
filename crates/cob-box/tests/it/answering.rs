use cob_box::{BoxConfig, BoxModel, Region};
use cob_compute::Device;
use cob_kg::{
    Case, Engine, EntityId, Hop, Query, Unsupported, compute_filtered_ranks, select_top_entities,
};
use proptest::collection::{btree_set, vec};
use proptest::prelude::*;

use crate::common::{
    DIM, ENTITY_COUNT, HOP_COUNT, available_devices, is_close, random_model, seeded_config,
    small_config,
};

fn anchor(entity: u32) -> Query {
    Query::Entity(EntityId(entity))
}

fn positive_query() -> impl Strategy<Value = Query> {
    (0..ENTITY_COUNT as u32).prop_map(anchor).prop_recursive(4, 12, 3, |inner| {
        prop_oneof![
            3 => (inner.clone(), 0..HOP_COUNT).prop_map(|(from, hop)| from.project(Hop::from_index(hop))),
            1 => vec(inner.clone(), 1..4).prop_map(Query::And),
            1 => vec(inner, 1..3).prop_map(Query::Or),
        ]
    })
}

/// The reference implementation: embeds a union-free query one operator at a time.
fn reference_region(model: &BoxModel, query: &Query) -> Region {
    let parts: Vec<_> = query.children().iter().map(|part| reference_region(model, part)).collect();
    match query {
        Query::Entity(entity) => model.anchor(*entity).unwrap(),
        Query::Project(hop, _) => model.project(&parts[0], *hop).unwrap(),
        _ if parts.len() == 1 => parts[0].clone(),
        _ => model.intersect(&parts).unwrap(),
    }
}

#[test]
fn batched_scores_match_the_reference_geometry() {
    for device in available_devices() {
        let model = random_model(1, &device);
        proptest!(seeded_config(), |(queries in vec(positive_query(), 0..5))| {
            let scores = model.score(&queries.iter().collect::<Vec<_>>()).unwrap();
            for (query, scores) in queries.iter().zip(scores.outer_iter()) {
                let regions: Vec<_> = query.to_dnf()?.iter().map(|branch| reference_region(&model, branch)).collect();
                for (point, &score) in model.entity_embeddings()?.outer_iter().zip(scores) {
                    let distances = regions.iter().map(|r| r.distance(point, model.alpha()).unwrap());
                    prop_assert!(is_close(score, model.logit(distances.fold(f32::MAX, f32::min))));
                }
            }
        });
    }
}

#[test]
fn ranks_and_top_k_are_consistent_with_scores() {
    let ids = || btree_set((0..ENTITY_COUNT as u32).prop_map(EntityId), 0..9);
    for device in available_devices() {
        let model = random_model(2, &device);
        proptest!(seeded_config(), |(query in positive_query(), easy in ids(), hard in ids(), k in 0..50usize)| {
            let hard = hard.difference(&easy).copied().collect();
            let case = Case { shape: String::new(), query, easy: easy.into_iter().collect(), hard };
            let scores = model.score(&[&case.query]).unwrap().row(0).to_vec();
            prop_assert_eq!(&model.rank(&[&case]).unwrap()[0], &compute_filtered_ranks(&scores, &case));
            let top = model.top(&[&case.query], &[&case.easy], k).unwrap();
            prop_assert_eq!(&top[0], &select_top_entities(&scores, &case.easy, k));
        });
    }
}

#[test]
fn query_order_is_preserved_across_chunks() {
    let model = random_model(3, &Device::cpu());
    let query =
        |n: u32| Query::Or(vec![anchor(n % 37), anchor(n % 37).project(Hop::from_index(1))]);
    let queries: Vec<_> = (0..5000).map(query).collect();
    let scores = model.score(&queries.iter().collect::<Vec<_>>()).unwrap();
    assert!((37..5000).all(|n| scores.row(n) == scores.row(n % 37)));
    assert_ne!(scores.row(0), scores.row(1));
}

#[test]
fn chain_has_one_box_for_each_step_and_branch() {
    let model = random_model(4, &Device::cpu());
    let hop = |from: Query, hop| from.project(Hop::from_index(hop));
    let up = hop(Query::Or(vec![hop(anchor(0), 0), hop(anchor(1), 1)]), 2);
    let chain = model.chains(&[&up]).unwrap().remove(0);
    assert_eq!(chain.links.iter().map(|link| link.step).collect::<Vec<_>>(), [0, 1, 2, 2, 3, 3]);
    assert_eq!(chain.links[5].region, reference_region(&model, &hop(hop(anchor(1), 1), 2)));
    assert_eq!(chain.to_matrix().dim(), (6, 2 * DIM));
    assert_eq!(chain.to_matrix()[[5, DIM]], chain.links[5].region.offset()[0]);

    let nearest = model.nearest(&[model.anchor(EntityId(9)).unwrap()], 1).unwrap();
    assert_eq!(nearest, [[(EntityId(9), 0.0)]]);
}

#[test]
fn unsupported_queries_are_rejected() {
    let model = random_model(5, &Device::cpu());
    let unsupported = [
        (Query::And(vec![anchor(0), Query::Not(Box::new(anchor(1)))]), Unsupported::Negation),
        (Query::Any.project(Hop::from_index(0)), Unsupported::FreeLeaf),
        (anchor(ENTITY_COUNT as u32), Unsupported::UnknownId),
        (anchor(0).project(Hop::from_index(HOP_COUNT)), Unsupported::UnknownId),
        (Query::And(Vec::new()), Unsupported::EmptyGroup),
    ];
    for (query, expected) in unsupported {
        assert_eq!(model.accepts(&query), Err(expected));
        assert!(model.score(&[&query]).is_err() && model.chains(&[&query]).is_err());
    }
}

#[test]
fn wide_union_scores_the_maximum_of_its_branches() {
    // With 100,000 entities, a chunk holds twenty boxes.
    let config = BoxConfig { dim: 4, ..small_config() };
    let model = BoxModel::random(100_000, 2, &config, &Device::cpu()).unwrap();
    let branch = |entity| Query::Entity(EntityId(entity)).project(Hop::from_index(0));
    let branches: Vec<_> = (0..50).map(branch).collect();
    let branch_scores = model.score(&branches.iter().collect::<Vec<_>>()).unwrap();
    let best = branch_scores.fold_axis(ndarray::Axis(0), f32::MIN, |a, b| a.max(*b));
    let wide = Query::Or(branches);
    let scores = model.score(&[&branch(1), &wide, &branch(2)]).unwrap();
    assert!(
        scores.row(0) == branch_scores.row(1)
            && scores.row(1) == best
            && scores.row(2) == branch_scores.row(2)
    );

    let hard = model.top(&[&wide], &[&[]], 3).unwrap()[0][2].0;
    let case = Case { shape: "other".into(), query: wide, easy: vec![], hard: vec![hard] };
    assert_eq!(model.rank(&[&case]).unwrap(), [[3.0]]);
}
