//! Warm starts from the model of a smaller graph.

use std::sync::Arc;

use cob_box::{BoxConfig, BoxError, BoxModel, BoxTrainer};
use cob_kg::{Dataset, DatasetDiff};

use crate::common::{available_devices, small_config};

#[test]
fn embeddings_are_copied_by_key_and_new_entities_start_from_similar_ones() {
    let old = [("ada", "lives_in", "london"), ("emmy", "lives_in", "erlangen")];
    let new = [("paris", "near", "london"), ("alan", "lives_in", "london")];
    let earlier = Dataset::from_triples(old);
    let later = Dataset::from_triples([new, old].concat());
    let DatasetDiff::Grown(growth) = later.diff_from(&earlier) else {
        panic!("expected `Change::Grown`")
    };
    for device in available_devices() {
        let config = BoxConfig { seed: 1, ..small_config() };
        let before = BoxModel::random(4, 2, &config, &device).unwrap();
        let warm_start = |graph: &Dataset| {
            BoxTrainer::warm_start(
                &before,
                &growth,
                Arc::new(graph.observed()),
                small_config(),
                &device,
            )
        };
        let after = warm_start(&later).unwrap().into_model();
        let embed_query = |model: &BoxModel, data: &Dataset, key| {
            let vocabulary = data.vocabulary();
            let start = model.anchor(vocabulary.entity(key).unwrap()).unwrap();
            let projected =
                model.project(&start, vocabulary.hop("lives_in").unwrap().inverse()).unwrap();
            model.intersect(&[start, projected]).unwrap()
        };
        assert_eq!(embed_query(&after, &later, "emmy"), embed_query(&before, &earlier, "emmy"));
        let point = |key| after.anchor(later.vocabulary().entity(key).unwrap()).unwrap();
        assert_eq!(point("alan").centre(), 2.0 * &point("ada").centre());
        assert!(matches!(warm_start(&earlier), Err(BoxError::OtherGraph)));
    }
}
