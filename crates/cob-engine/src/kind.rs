//! The identifier of an engine.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! define_engine_kind {
    ($($variant:ident = $name:literal, $module:ident::$types:tt;)*) => {
        /// Identifies an engine.
        ///
        /// ```
        /// # use cob_engine::EngineKind;
        /// assert_eq!("box".parse::<EngineKind>()?, EngineKind::Box);
        /// assert_eq!(EngineKind::Link.name(), "link");
        /// # Ok::<(), cob_engine::Error>(())
        /// ```
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum EngineKind {
            $(
                #[doc = concat!("The [`", $name, "`](crate::adapters::", stringify!($module), ") engine.")]
                #[serde(rename = $name)]
                $variant,
            )*
        }

        impl EngineKind {
            /// Every engine, in the order of registration.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Returns the engine's name on the command line and in JSON.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}
for_all_engines!(define_engine_kind);

impl fmt::Display for EngineKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
