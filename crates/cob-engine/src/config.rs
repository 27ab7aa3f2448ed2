//! The settings of a training: its engines, its length, and each engine's own settings.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::adapters;
use crate::engine_config::{EngineConfig, TrainingProfile};
use crate::error::{Error, Result};
use crate::kind::EngineKind;
use crate::settings::Settings;

/// The name of the setting that [`EngineConfig::set_seed`] changes.
const SEED_SETTING: &str = "seed";

macro_rules! define_train_config {
    ($($variant:ident = $name:literal, $module:ident::{$adapter:ident $(, $config:ident)?};)*) => {
        /// The settings of a training.
        ///
        /// ```
        /// use cob_engine::{Length, TrainConfig};
        ///
        /// let mut config = TrainConfig { length: Length::Updates(100), ..TrainConfig::default() };
        /// config.set("box.dim=200")?;
        /// assert_eq!(config.boxes.dim, 200);
        /// # Ok::<(), cob_engine::Error>(())
        /// ```
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct TrainConfig {
            /// The engines to train. An empty list means the box engine and the link engine. The
            /// dependencies that the model lacks are trained too.
            pub engines: Vec<EngineKind>,
            /// When to stop.
            pub length: Length,
            $($(
                #[doc = concat!("The settings of the `", $name, "` engine.")]
                #[serde(rename = $name, skip_serializing_if = "is_null")]
                pub $module: adapters::$module::$config,
            )?)*
        }

        impl TrainConfig {
            /// Returns the settings of the engine `kind`, or `None` if it is not trainable.
            pub fn get_engine_config(&self, kind: EngineKind) -> Option<&dyn EngineConfig> {
                match kind {
                    $($(EngineKind::$variant => Some::<&adapters::$module::$config>(&self.$module).map(|config| config as _),)?)*
                    _ => None,
                }
            }

            /// Returns the settings of the engine `kind` for modification.
            pub fn get_engine_config_mut(&mut self, kind: EngineKind) -> Option<&mut dyn EngineConfig> {
                match kind {
                    $($(EngineKind::$variant => Some::<&mut adapters::$module::$config>(&mut self.$module).map(|config| config as _),)?)*
                    _ => None,
                }
            }
        }
    };
}
for_all_engines!(define_train_config);

/// An engine that this build lacks has null settings, unless they came from a checkpoint.
fn is_null(settings: &impl Settings) -> bool {
    settings.to_json().is_null()
}

/// The budget of a training.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Length {
    /// Each engine chooses its number of updates from the size of the graph.
    #[default]
    Auto,
    /// This many updates for each engine. The result does not depend on the machine's speed.
    Updates(u64),
    /// At most this long in total, including validation and saving.
    Time(Duration),
}

impl Length {
    /// Returns the time limit, if there is one.
    pub fn time_limit(self) -> Option<Duration> {
        if let Self::Time(limit) = self { Some(limit) } else { None }
    }
}

/// A setting whose given value is neither the default nor the saved value.
#[derive(Clone, Debug)]
pub struct SettingConflict {
    kind: EngineKind,
    name: String,
    saved: Value,
    given: Value,
}

impl SettingConflict {
    /// Returns true if the setting is the seed.
    pub fn is_seed(&self) -> bool {
        self.name == SEED_SETTING
    }
}

impl fmt::Display for SettingConflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{} = {}, not {}", self.kind, self.name, self.saved, self.given)
    }
}

impl TrainConfig {
    /// Returns the settings of the COB-LM paper's boxes and language model.
    pub fn paper() -> Self {
        Self::default().map_engine_configs(|config| config.apply_paper_preset())
    }

    /// Sets the seed of every engine.
    pub fn with_seed(self, seed: u64) -> Self {
        self.map_engine_configs(|config| config.set_seed(seed))
    }

    fn map_engine_configs(mut self, modify: impl Fn(&mut dyn EngineConfig)) -> Self {
        for &kind in EngineKind::ALL {
            self.get_engine_config_mut(kind).map(&modify);
        }
        self
    }

    /// Changes one setting, given as in `box.dim=200` or `lm.base=google/flan-t5-base`.
    ///
    /// # Errors
    /// Fails if `assignment` names no setting of this build, or its value has the wrong type.
    pub fn set(&mut self, assignment: &str) -> Result<()> {
        let create_error =
            |cause: &str| Error::Request(format!("cannot set `{assignment}`: {cause}"));
        let parts =
            assignment.split_once('=').and_then(|(key, value)| Some((key.split_once('.')?, value)));
        let ((engine, name), value) =
            parts.ok_or_else(|| create_error("write it as in `box.dim=200`"))?;
        let kind = engine.parse().ok().filter(|&kind: &EngineKind| kind.is_available());
        let Some(config) = kind.and_then(|kind| self.get_engine_config_mut(kind)) else {
            return Err(create_error(&format!("this build has no settings for `{engine}`")));
        };
        let mut json = config.to_json();
        let parsed = serde_json::from_str(value).ok().filter(|_| !json[name].is_string());
        json[name] = parsed.unwrap_or_else(|| value.into());
        config.set_from_json(&json).map_err(|cause| create_error(&cause.to_string()))
    }

    /// Checks that a training can run with these settings.
    ///
    /// # Errors
    /// Fails on an engine that this build cannot train, a length of zero or a setting out of range.
    pub fn validate(&self) -> Result<()> {
        if let Some(kind) = self.engines.iter().find(|kind| !kind.is_trainable()) {
            let dependencies = kind.adapter().list_dependencies();
            let names: Vec<_> = dependencies.iter().map(|kind| kind.name()).collect();
            return Err(Error::Request(match kind.is_derived() {
                true => format!("the {kind} comes from training {}", names.join(" and ")),
                false => format!("the {kind} engine needs no training"),
            }));
        }
        if [Length::Updates(0), Length::Time(Duration::ZERO)].contains(&self.length) {
            return Err(Error::Request("the length of a training must be above zero".into()));
        }
        self.engines.iter().try_for_each(|kind| kind.adapter().check_available())?;
        let mut configs = EngineKind::ALL.iter().filter_map(|&kind| self.get_engine_config(kind));
        configs.try_for_each(EngineConfig::validate_settings)
    }

    /// Returns the properties of the training of `kind`.
    pub fn get_training_profile(&self, kind: EngineKind) -> TrainingProfile {
        self.get_engine_config(kind).map(EngineConfig::get_training_profile).unwrap_or_default()
    }

    /// Returns the dependencies that `kind` needs with these settings.
    pub fn list_required_engines(&self, kind: EngineKind) -> Vec<EngineKind> {
        let config = self.get_engine_config(kind);
        let dependencies = kind.adapter().list_dependencies().iter().copied();
        dependencies
            .filter(|&other| config.is_none_or(|config| config.requires_engine(other)))
            .collect()
    }

    /// Returns the engines to train, in order, for a model whose finished engines are `finished`.
    pub fn list_stages(&self, finished: &[EngineKind]) -> Vec<EngineKind> {
        let mut stages = Vec::new();
        for kind in EngineKind::list_in_training_order().into_iter().rev() {
            let is_requested = match self.engines.is_empty() {
                true => self.get_training_profile(kind).is_default,
                false => self.engines.contains(&kind),
            };
            let is_required =
                stages.iter().any(|&later| self.list_required_engines(later).contains(&kind));
            if is_requested || is_required && !finished.contains(&kind) {
                stages.insert(0, kind);
            }
        }
        stages
    }

    /// Returns the settings of `kind` as JSON, which is null if it has none.
    pub fn serialize_engine_config(&self, kind: EngineKind) -> Value {
        self.get_engine_config(kind).map(Settings::to_json).unwrap_or_default()
    }

    /// Returns the settings of `kind` that differ from both their defaults and `saved`.
    pub fn list_conflicts(&self, kind: EngineKind, saved: &Value) -> Vec<SettingConflict> {
        let defaults = Self::default().serialize_engine_config(kind);
        let Value::Object(settings) = self.serialize_engine_config(kind) else { return Vec::new() };
        let conflicts = settings
            .into_iter()
            .filter(|(name, given)| *given != defaults[name] && *given != saved[name]);
        conflicts
            .map(|(name, given)| SettingConflict { kind, saved: saved[&name].clone(), name, given })
            .collect()
    }

    /// Copies the values in `saved` to those settings of `kind` that have their defaults, except the
    /// seed and the engine's [uninherited settings](TrainingProfile::uninherited_settings).
    ///
    /// # Errors
    /// Fails if a saved value has the wrong type.
    pub fn inherit_settings(&mut self, kind: EngineKind, saved: &Value) -> Result<()> {
        let defaults = Self::default().serialize_engine_config(kind);
        let uninherited = self.get_training_profile(kind).uninherited_settings;
        let Some(config) = self.get_engine_config_mut(kind) else { return Ok(()) };
        let mut json = config.to_json();
        for (name, value) in json.as_object_mut().into_iter().flatten() {
            let is_inherited = name != SEED_SETTING && !uninherited.contains(&&**name);
            if let Some(saved) =
                saved.get(name).filter(|_| is_inherited && *value == defaults[name])
            {
                value.clone_from(saved);
            }
        }
        config.set_from_json(&json).map_err(|cause| {
            Error::Request(format!("the saved settings of the {kind} engine are invalid: {cause}"))
        })
    }
}
