//! TOML: a project's file with its lines, or a table of the settings without them.

use std::path::Path;
use std::sync::Arc;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Entry, Kind, Merge, Value};
use crate::error::{Position, Result};
use crate::text::Lines;

pub(super) fn parse(text: &str, file: &Arc<Path>) -> Result<Value> {
    let source = TomlText {
        text,
        file,
        lines: Lines::of(text),
    };
    let table = DeTable::parse(text).map_err(|error| {
        source
            .place(error.span().unwrap_or_default().start)
            .error(error.message())
    })?;
    Ok(Value {
        place: Position::File(file.clone()),
        kind: source.table(table.get_ref()),
        is_quoted: false,
    })
}

struct TomlText<'a> {
    text: &'a str,
    file: &'a Arc<Path>,
    lines: Lines,
}

impl TomlText<'_> {
    fn place(&self, offset: usize) -> Position {
        Position::Line(self.file.clone(), self.lines.at(offset))
    }

    fn table(&self, table: &DeTable<'_>) -> Kind {
        let mut pairs: Vec<_> = table.iter().collect();
        pairs.sort_by_key(|(key, _)| key.span().start);
        let entries = pairs
            .into_iter()
            .map(|(key, value)| entry(key.get_ref(), self.value(value)));
        Kind::Map(entries.collect())
    }

    fn value(&self, value: &Spanned<DeValue<'_>>) -> Value {
        let kind = match value.get_ref() {
            DeValue::String(text) => Kind::Text(text.to_string()),
            DeValue::Array(items) => {
                Kind::List(items.iter().map(|item| self.value(item)).collect())
            }
            DeValue::Table(table) => self.table(table),
            _ => Kind::Text(self.text[value.span()].to_owned()),
        };
        Value {
            place: self.place(value.span().start),
            kind,
            is_quoted: matches!(value.get_ref(), DeValue::String(_)),
        }
    }
}

/// In hstore's own files, tables merge by key and lists replace.
fn entry(key: &str, value: Value) -> Entry {
    let merge = if value.is_map() {
        Merge::Usual
    } else {
        Merge::Replace
    };
    Entry {
        key: key.to_owned(),
        place: value.place.clone(),
        merge,
        value,
    }
}

impl Value {
    /// The setting with this dotted key.
    pub(crate) fn from_setting(key: &str, setting: &toml::Value) -> Result<Self> {
        let place = Position::Setting(key.into());
        let kind = match setting {
            toml::Value::String(text) => Kind::Text(text.clone()),
            toml::Value::Float(number) => {
                let error = place.error(format_args!(
                    "{number} was read as a number, which drops zeros at its end"
                ));
                return Err(error.hint("put it in quotes"));
            }
            toml::Value::Array(items) => Kind::List(
                items
                    .iter()
                    .map(|item| Self::from_setting(key, item))
                    .collect::<Result<_>>()?,
            ),
            toml::Value::Table(table) => {
                let entries = table.iter().map(|(name, value)| {
                    Ok(entry(
                        name,
                        Self::from_setting(&format!("{key}.{name}"), value)?,
                    ))
                });
                Kind::Map(entries.collect::<Result<_>>()?)
            }
            other => Kind::Text(other.to_string()),
        };
        Ok(Self {
            place,
            kind,
            is_quoted: setting.is_str(),
        })
    }
}
