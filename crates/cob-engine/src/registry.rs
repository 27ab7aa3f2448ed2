//! The dispatch from an [`EngineKind`] to its adapter.

use std::str::FromStr;

use crate::adapter::Adapter;
use crate::adapters;
use crate::error::{Error, Result};
use crate::kind::EngineKind;

macro_rules! define_dispatch {
    ($($variant:ident = $name:literal, $module:ident::{$adapter:ident $(, $config:ident)?};)*) => {
        impl EngineKind {
            /// Returns the engine's adapter.
            pub fn adapter(self) -> &'static dyn Adapter {
                match self {
                    $(Self::$variant => &adapters::$module::$adapter,)*
                }
            }

            /// Returns true if the engine has settings and a trainer.
            pub fn is_trainable(self) -> bool {
                match self {
                    $(Self::$variant => !stringify!($($config)?).is_empty(),)*
                }
            }
        }
    };
}
for_all_engines!(define_dispatch);

impl EngineKind {
    /// Returns true if this build can run the engine.
    pub fn is_available(self) -> bool {
        self.adapter().check_available().is_ok()
    }

    /// Returns true if the engine is not trained, but fitted to other engines after their training.
    pub fn is_derived(self) -> bool {
        !self.is_trainable() && !self.adapter().list_dependencies().is_empty()
    }

    /// Returns the trainable engines, each after those that it depends on.
    pub fn list_in_training_order() -> Vec<Self> {
        let mut kinds: Vec<_> =
            Self::ALL.iter().copied().filter(|kind| kind.is_trainable()).collect();
        kinds.sort_by_key(|kind| kind.get_dependency_depth());
        kinds
    }

    fn get_dependency_depth(self) -> usize {
        let dependencies = self.adapter().list_dependencies().iter();
        dependencies.map(|kind| kind.get_dependency_depth() + 1).max().unwrap_or(0)
    }
}

impl FromStr for EngineKind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|kind| kind.name() == name).ok_or_else(|| {
            let mut names: Vec<_> = Self::ALL.iter().map(|kind| kind.name()).collect();
            names.sort_unstable();
            Error::Request(format!("the engines are {}", names.join(", ")))
        })
    }
}
