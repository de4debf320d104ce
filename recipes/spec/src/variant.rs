//! Variants: the value that a node has, and the values that a spec asks for.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Name, quoting::Quoted};

/// The value of a variant on a concrete node. In JSON it is a boolean, a string or a list.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Value {
    /// `+name` or `~name`.
    Bool(bool),
    /// The value of a single-valued variant.
    One(Name),
    /// The values of a multi-valued variant, sorted.
    Many(Vec<Name>),
}

/// What a spec asks of one variant.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Wanted {
    /// `+name`, `~name`, `name=true` or `name=false`.
    Bool(bool),
    /// `name=*`: the variant exists.
    Any,
    /// `name=a,b`: these values, and perhaps more. Sorted.
    AtLeast(Vec<Name>),
    /// `name:=a,b`: these values and no others. Sorted.
    Exactly(Vec<Name>),
}

/// One variant in a spec.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct VariantSpec {
    /// The variant's name.
    pub name: Name,
    /// What is asked of it.
    pub wanted: Wanted,
    /// `++name` or `name==value`: it also binds each dependency that has the variant.
    pub propagate: bool,
}

impl Value {
    /// The values of a variant that is not boolean.
    pub fn names(&self) -> &[Name] {
        match self {
            Self::Bool(_) => &[],
            Self::One(value) => std::slice::from_ref(value),
            Self::Many(values) => values,
        }
    }

    /// Whether this value is one that `wanted` admits.
    pub fn satisfies(&self, wanted: &Wanted) -> bool {
        match (self, wanted) {
            (_, Wanted::Any) => true,
            (Self::Bool(value), wanted) => *wanted == Wanted::Bool(*value),
            // `mode=true` parses as a boolean, though `mode` may take words.
            (_, Wanted::Bool(on)) => self.names().iter().any(|name| as_bool(name) == Some(*on)),
            (_, Wanted::AtLeast(values)) => values.iter().all(|value| self.names().contains(value)),
            (_, Wanted::Exactly(values)) => values == self.names(),
        }
    }

    /// The constraint that admits this value alone.
    pub fn to_wanted(&self) -> Wanted {
        match self {
            Self::Bool(value) => Wanted::Bool(*value),
            Self::One(value) => Wanted::AtLeast(vec![value.clone()]),
            Self::Many(values) => Wanted::Exactly(values.clone()),
        }
    }
}

fn as_bool(text: &str) -> Option<bool> {
    [false, true]
        .into_iter()
        .find(|&on| text.eq_ignore_ascii_case(if on { "true" } else { "false" }))
}

impl Wanted {
    /// Reads the text after `=`, or after `:=` if `exactly`.
    pub fn parse(text: &str, exactly: bool) -> Self {
        if let Some(value) = as_bool(text) {
            return Self::Bool(value);
        }
        if text == "*" {
            return Self::Any;
        }
        let values = sorted(text.split(',').map(|value| value.trim().into()).collect());
        if exactly {
            Self::Exactly(values)
        } else {
            Self::AtLeast(values)
        }
    }

    /// The values that it names. A boolean names none.
    pub fn names(&self) -> &[Name] {
        match self {
            Self::Bool(_) | Self::Any => &[],
            Self::AtLeast(values) | Self::Exactly(values) => values,
        }
    }

    /// Whether `other` admits every value that this admits.
    pub fn satisfies(&self, other: &Self) -> bool {
        match other {
            Self::Any => true,
            Self::AtLeast(values) => values.iter().all(|value| self.names().contains(value)),
            Self::Bool(_) | Self::Exactly(_) => self == other,
        }
    }

    /// The constraint that asks for both. Only the recipe knows whether two values may coexist, so
    /// here they may.
    pub fn intersection(&self, other: &Self) -> Option<Self> {
        if self.satisfies(other) {
            return Some(self.clone());
        }
        if other.satisfies(self) {
            return Some(other.clone());
        }
        match (self, other) {
            (Self::AtLeast(ours), Self::AtLeast(theirs)) => {
                Some(Self::AtLeast(sorted([ours.as_slice(), theirs].concat())))
            }
            _ => None,
        }
    }
}

fn sorted(mut values: Vec<Name>) -> Vec<Name> {
    values.sort_unstable();
    values.dedup();
    values
}

impl fmt::Display for VariantSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let twice = |sign: &str| sign.repeat(1 + usize::from(self.propagate));
        let (name, values) = (&self.name, self.wanted.names().join(","));
        match self.wanted {
            Wanted::Bool(on) => write!(f, "{}{name}", twice(if on { "+" } else { "~" })),
            Wanted::Any => write!(f, "{name}{}*", twice("=")),
            Wanted::AtLeast(_) => write!(f, "{name}{}{}", twice("="), Quoted(&values)),
            Wanted::Exactly(_) => write!(f, "{name}:{}{}", twice("="), Quoted(&values)),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => write!(f, "{value}"),
            _ => f.write_str(&self.names().join(",")),
        }
    }
}

/// [`Value`] in formats that describe themselves.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Value", untagged)]
enum Readable {
    Bool(bool),
    One(Name),
    Many(Vec<Name>),
}

/// [`Value`] in formats that need a tag.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Value")]
enum Tagged {
    Bool(bool),
    One(Name),
    Many(Vec<Name>),
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        if output.is_human_readable() {
            Readable::serialize(self, output)
        } else {
            Tagged::serialize(self, output)
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        if input.is_human_readable() {
            Readable::deserialize(input)
        } else {
            Tagged::deserialize(input)
        }
    }
}
