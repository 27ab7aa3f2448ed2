//! The conversion of an engine's typed settings to and from the JSON that a manifest stores.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Type-erased access to a settings struct. Every serde type with a default implements it.
pub trait Settings {
    /// Returns the settings as JSON.
    fn to_json(&self) -> Value;

    /// Replaces every setting by its value in `json`.
    ///
    /// # Errors
    /// Fails on an unknown name or a value of the wrong type, and then changes nothing.
    fn set_from_json(&mut self, json: &Value) -> serde_json::Result<()>;
}

impl<T: Serialize + DeserializeOwned + Default> Settings for T {
    fn to_json(&self) -> Value {
        serialize_settings(self)
    }

    fn set_from_json(&mut self, json: &Value) -> serde_json::Result<()> {
        T::deserialize(json).map(|settings| *self = settings)
    }
}

/// Converts `settings` to JSON by way of text, which keeps the `f32` 0.2 from becoming 0.200000003.
///
/// # Panics
/// Panics if `settings` has no JSON form, as for a map whose keys are not strings.
pub fn serialize_settings(settings: &impl Serialize) -> Value {
    let text = serde_json::to_string(settings).expect("settings have a JSON form");
    serde_json::from_str(&text).expect("serde_json parses its own output")
}
