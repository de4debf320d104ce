//! Changes to environment variables, as recipes and settings describe them.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

/// One change to one variable. In JSON: `{"prepend": {"name": …, "value": …, "separator": ":"}}`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(
    missing_docs,
    reason = "each field is the variable, an item, or what separates items"
)]
pub enum EnvOp {
    /// Gives the variable a value.
    Set { name: String, value: String },
    /// Removes the variable.
    Unset { name: String },
    /// Puts an item first in a list.
    Prepend {
        name: String,
        value: String,
        separator: String,
    },
    /// Puts an item last in a list. Flags are a list whose separator is a space.
    Append {
        name: String,
        value: String,
        separator: String,
    },
    /// Takes every copy of an item out of a list.
    Remove {
        name: String,
        value: String,
        separator: String,
    },
    /// Keeps only the first copy of each item in a list.
    Dedupe { name: String, separator: String },
}

impl EnvOp {
    /// The variable that it changes.
    pub fn name(&self) -> &str {
        match self {
            Self::Set { name, .. }
            | Self::Unset { name }
            | Self::Prepend { name, .. }
            | Self::Append { name, .. }
            | Self::Remove { name, .. }
            | Self::Dedupe { name, .. } => name,
        }
    }

    /// The value or item that it carries, for moving paths from one prefix to another.
    pub fn value_mut(&mut self) -> Option<&mut String> {
        match self {
            Self::Set { value, .. }
            | Self::Prepend { value, .. }
            | Self::Append { value, .. }
            | Self::Remove { value, .. } => Some(value),
            Self::Unset { .. } | Self::Dedupe { .. } => None,
        }
    }

    /// Makes the change in `variables`.
    pub fn apply(&self, variables: &mut BTreeMap<String, String>) {
        let old = variables.remove(self.name());
        let list = old.as_deref().filter(|list| !list.is_empty());
        let new = match (self, list) {
            (Self::Unset { .. }, _) => None,
            (Self::Set { value, .. }, _)
            | (Self::Prepend { value, .. } | Self::Append { value, .. }, None) => {
                Some(value.clone())
            }
            (
                Self::Prepend {
                    value, separator, ..
                },
                Some(list),
            ) => Some(format!("{value}{separator}{list}")),
            (
                Self::Append {
                    value, separator, ..
                },
                Some(list),
            ) => Some(format!("{list}{separator}{value}")),
            (
                Self::Remove {
                    value, separator, ..
                },
                Some(list),
            ) => Some(keep(list, separator, |item| item != value)),
            (Self::Dedupe { separator, .. }, Some(list)) => {
                let mut seen = HashSet::new();
                Some(keep(list, separator, |item| seen.insert(item)))
            }
            (Self::Remove { .. } | Self::Dedupe { .. }, None) => old.clone(),
        };
        variables.extend(new.map(|value| (self.name().to_owned(), value)));
    }
}

fn keep<'a>(list: &'a str, separator: &str, mut wanted: impl FnMut(&'a str) -> bool) -> String {
    list.split(separator)
        .filter(|item| wanted(item))
        .collect::<Vec<_>>()
        .join(separator)
}
