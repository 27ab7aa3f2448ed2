//! The answers that the graph proves, and no others. This engine needs no training.

use std::sync::Arc;

use cob_kg::Engine;

use crate::adapter::{Adapter, EngineProfile};
use crate::error::Result;
use crate::set::{EngineSet, View};
use crate::summary::Summary;

/// The adapter of the exact engine.
#[derive(Debug)]
pub struct ExactAdapter;

impl Adapter for ExactAdapter {
    fn load_engine<'a>(&self, engines: &'a EngineSet, view: View) -> Result<Arc<dyn Engine + 'a>> {
        Ok(engines.get_graph(view).clone())
    }

    fn get_profile(&self, _: &Summary) -> EngineProfile {
        EngineProfile { supports_all_trees: true, ..EngineProfile::default() }
    }
}
