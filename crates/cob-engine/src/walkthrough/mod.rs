//! Compiles the toy adapter of `docs/architecture.md`, without registering it.

#[allow(dead_code)]
mod toy;

use crate::kind::EngineKind;

impl EngineKind {
    /// Stands in for the variant that registering the adapter would generate.
    #[allow(non_upper_case_globals, dead_code)]
    const Toy: Self = Self::Box;
}

#[test]
fn architecture_page_shows_the_compiled_adapter() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/architecture.md");
    let page = std::fs::read_to_string(path).unwrap();
    assert!(page.contains(include_str!("toy.rs")), "copy walkthrough/toy.rs into {path}");
}
