//! `package_attributes`: values that replace those of a recipe's class.

use serde_json::Value as Json;

use crate::document::{Kind, Value};
use crate::error::Result;
use crate::interpolation::Scope;

/// The attributes of one package, by name.
pub type Attributes = serde_json::Map<String, Json>;

pub(super) fn read(package: &str, section: &Value, scope: Scope<'_>) -> Result<Attributes> {
    if package == "all" && !section.is_empty() {
        let error = section.error("`package_attributes` cannot be set for all packages");
        return Err(error.hint("set it under each package's name"));
    }
    let mut attributes = Attributes::new();
    for entry in section.entries()? {
        let is_word = entry
            .key
            .starts_with(|first: char| first.is_ascii_alphabetic())
            && entry
                .key
                .chars()
                .all(|each| each.is_ascii_alphanumeric() || each == '_');
        if !is_word || ["name", "namespace"].contains(&entry.key.as_str()) {
            return Err(entry.place.error(format_args!(
                "`{}` is not an attribute that can be set",
                entry.key
            )));
        }
        attributes.insert(entry.key.clone(), convert(&entry.value, scope));
    }
    Ok(attributes)
}

fn convert(value: &Value, scope: Scope<'_>) -> Json {
    match &value.kind {
        Kind::Empty => Json::Null,
        Kind::List(items) => items.iter().map(|item| convert(item, scope)).collect(),
        Kind::Map(entries) => {
            let pairs = entries
                .iter()
                .map(|entry| (entry.key.clone(), convert(&entry.value, scope)));
            Json::Object(pairs.collect())
        }
        Kind::Text(text) => {
            let number = || text.parse().ok().map(Json::Number);
            let typed = value.as_flag().map(Json::Bool).or_else(number);
            typed
                .filter(|_| !value.is_quoted)
                .unwrap_or_else(|| expand(text, scope).into())
        }
    }
}

fn expand(text: &str, scope: Scope<'_>) -> String {
    match text.strip_prefix("~/") {
        Some(rest) => scope.expand(&format!("$HOME/{rest}")),
        None => scope.expand(text),
    }
}
