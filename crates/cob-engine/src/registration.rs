//! The list of engines.

/// Passes the list of engines to the macro `$expand`. The modules of `adapters`, `EngineKind`, the
/// dispatch to adapters and the fields of `TrainConfig` are all generated from it.
///
/// A line is `Variant = "name", module::{Adapter, Config};`. The module's name is also the field of
/// `TrainConfig`, and an engine that is not trained has no `Config`. Engines are listed in this
/// order in manifests and reports, so add a new one at the end.
macro_rules! for_all_engines {
    ($expand:ident) => {
        $expand! {
            Exact = "exact", exact::{ExactAdapter};
            Box = "box", boxes::{BoxAdapter, BoxConfig};
            Lm = "lm", lm::{LmAdapter, LmConfig};
            Link = "link", link::{LinkAdapter, LinkConfig};
            Blend = "blend", blend::{BlendAdapter};
        }
    };
}
