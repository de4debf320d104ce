//! One tree for YAML, TOML and hstore's settings, so that each key has one reader.
//!
//! Scalars stay text until a reader asks for more, which keeps `1.10` and `2018-12-19` as typed.
//! Every value remembers its place, and maps keep their order.

mod fields;
mod merge;
mod toml;
mod yaml;

use std::path::Path;

pub(crate) use self::fields::Fields;
pub(crate) use self::merge::Merge;
use crate::error::{Error, Position, Result};

/// A value of a settings file.
#[derive(Clone, Debug)]
pub(crate) struct Value {
    pub(crate) place: Position,
    pub(crate) kind: Kind,
    /// Whether it is text that cannot be meant as a number or a switch.
    pub(crate) is_quoted: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    /// A key with nothing after it, as when every item of a list is commented out.
    Empty,
    Text(String),
    List(Vec<Value>),
    Map(Vec<Entry>),
}

/// A key of a map, with its value.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) key: String,
    pub(crate) place: Position,
    pub(crate) merge: Merge,
    pub(crate) value: Value,
}

/// Whether a file is in hstore's own format rather than in Spack's.
pub(crate) fn is_toml(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

impl Value {
    /// Parses the text of a file: TOML if its name says so, and otherwise YAML.
    pub(crate) fn parse(path: &Path, text: &str) -> Result<Self> {
        let parse = if is_toml(path) {
            toml::parse
        } else {
            yaml::parse
        };
        parse(text, &path.into())
    }

    /// Parses YAML that is part of hstore, and so is known to be sound.
    pub(crate) fn bundled(text: &str) -> Self {
        yaml::parse(text, &Path::new("hstore's defaults").into())
            .expect("the defaults are valid YAML")
    }

    pub(crate) fn empty(place: Position) -> Self {
        Self {
            place,
            kind: Kind::Empty,
            is_quoted: false,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        match &self.kind {
            Kind::Empty => true,
            Kind::Text(text) => text.is_empty(),
            Kind::List(items) => items.is_empty(),
            Kind::Map(entries) => entries.is_empty(),
        }
    }

    pub(crate) fn is_map(&self) -> bool {
        matches!(self.kind, Kind::Map(_))
    }

    pub(crate) fn as_text(&self) -> Option<&str> {
        match &self.kind {
            Kind::Text(text) => Some(text),
            _ => None,
        }
    }

    pub(crate) fn as_flag(&self) -> Option<bool> {
        match self.as_text()?.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" => Some(true),
            "false" | "no" | "off" => Some(false),
            _ => None,
        }
    }

    pub(crate) fn text(&self) -> Result<&str> {
        self.as_text().ok_or_else(|| match &self.kind {
            Kind::Map(_) => self
                .expected("text")
                .hint("put quotes around text that starts with `{`, ends with `:` or holds `: `"),
            _ => self.expected("text"),
        })
    }

    pub(crate) fn string(&self) -> Result<String> {
        self.text().map(str::to_owned)
    }

    pub(crate) fn flag(&self) -> Result<bool> {
        self.as_flag().ok_or_else(|| self.expected("true or false"))
    }

    pub(crate) fn number(&self) -> Result<usize> {
        let number = self.as_text().and_then(|text| text.parse().ok());
        number.ok_or_else(|| self.expected("a whole number"))
    }

    /// Every item of a list, blank ones too.
    pub(crate) fn list(&self) -> Result<&[Value]> {
        match &self.kind {
            Kind::List(items) => Ok(items),
            _ => Err(self.expected("a list")),
        }
    }

    /// The items of a list, blank ones left out. A lone value stands for a list of one.
    pub(crate) fn items(&self) -> impl Iterator<Item = &Value> {
        let items = match &self.kind {
            Kind::List(items) => items.as_slice(),
            _ => std::slice::from_ref(self),
        };
        items.iter().filter(|item| !item.is_empty())
    }

    /// Reads each of the [`items`](Self::items).
    pub(crate) fn each<T>(&self, read: impl FnMut(&Value) -> Result<T>) -> Result<Vec<T>> {
        self.items().map(read).collect()
    }

    pub(crate) fn entries(&self) -> Result<&[Entry]> {
        if let Kind::Map(entries) = &self.kind {
            Ok(entries)
        } else if self.is_empty() {
            Ok(&[])
        } else {
            Err(self.expected("keys with values"))
        }
    }

    /// The value of a key, if this is a map that has it.
    pub(crate) fn get(&self, key: &str) -> Option<&Value> {
        let entry = self.entries().ok()?.iter().find(|entry| entry.key == key);
        entry.map(|entry| &entry.value)
    }

    pub(crate) fn get_mut(&mut self, key: &str) -> Option<&mut Value> {
        let Kind::Map(entries) = &mut self.kind else {
            return None;
        };
        entries
            .iter_mut()
            .find(|entry| entry.key == key)
            .map(|entry| &mut entry.value)
    }

    /// Takes a key out of a map.
    pub(crate) fn remove(&mut self, key: &str) -> Option<Entry> {
        let Kind::Map(entries) = &mut self.kind else {
            return None;
        };
        let position = entries.iter().position(|entry| entry.key == key)?;
        Some(entries.remove(position))
    }

    /// This value as the only one of a map.
    pub(crate) fn under(self, key: &str) -> Self {
        let place = self.place.clone();
        Entry {
            key: key.to_owned(),
            place,
            merge: Merge::Usual,
            value: self,
        }
        .into()
    }

    pub(crate) fn error(&self, cause: impl std::fmt::Display) -> Error {
        self.place.error(cause)
    }

    pub(crate) fn expected(&self, wanted: &str) -> Error {
        let found = match &self.kind {
            Kind::Empty => "nothing".to_owned(),
            Kind::Text(text) => format!("`{text}`"),
            Kind::List(_) => "a list".to_owned(),
            Kind::Map(_) => "keys with values".to_owned(),
        };
        self.error(format_args!("expected {wanted}, found {found}"))
    }
}

impl From<Entry> for Value {
    fn from(entry: Entry) -> Self {
        Self {
            place: entry.place.clone(),
            kind: Kind::Map(vec![entry]),
            is_quoted: false,
        }
    }
}

impl Entry {
    /// The key, which is to name a folder.
    pub(crate) fn folder_name(&self) -> Result<String> {
        if self.key.is_empty() || self.key.starts_with('.') || self.key.contains(['/', '\0']) {
            return Err(self.place.error(format_args!(
                "`{}` cannot be the name of a folder",
                self.key
            )));
        }
        Ok(self.key.clone())
    }
}
