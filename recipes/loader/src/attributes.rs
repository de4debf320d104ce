//! Attributes that settings give a recipe's class.

use crate::{Digest, Recipe, digest::METADATA};

/// The values, by name.
pub(crate) type Attributes = serde_json::Map<String, serde_json::Value>;

impl Recipe {
    /// The same recipe, whose builds see `attributes`. It must have been evaluated with them.
    ///
    /// They count in its digest as they would in its file: all but those that say where a source is.
    pub(crate) fn with_attributes(mut self, attributes: &Attributes) -> Self {
        let mut all = attributes.clone();
        all.sort_keys();
        let mut counted = all.clone();
        counted.retain(|name, _| !METADATA.contains(&name.as_str()));
        if !counted.is_empty() {
            let text = serde_json::Value::Object(counted).to_string();
            self.digest = Digest::of_bytes(&[self.digest.as_bytes(), text.as_bytes()].concat());
        }
        self.snapshot.attributes = Some(serde_json::Value::Object(all).to_string());
        self.editable = true;
        self
    }
}
