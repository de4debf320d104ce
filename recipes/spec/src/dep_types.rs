//! The ways in which one package needs another.

use std::{fmt, ops, str::FromStr};

use crate::text::{stored_as_text, write_joined};

/// A set of `build`, `link`, `run` and `test`. Its text is `build,link`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DepTypes(u8);

const NAMES: [&str; 4] = ["build", "link", "run", "test"];

impl DepTypes {
    /// No type.
    pub const NONE: Self = Self(0);
    /// Its programs run during the dependent's build.
    pub const BUILD: Self = Self(1);
    /// The dependent links its libraries.
    pub const LINK: Self = Self(2);
    /// Its programs or modules are used when the dependent runs.
    pub const RUN: Self = Self(4);
    /// Only the dependent's tests use it.
    pub const TEST: Self = Self(8);
    /// What must stay installed for the dependent to work.
    pub const RUNTIME: Self = Self(Self::LINK.0 | Self::RUN.0);
    /// Every type.
    pub const ALL: Self = Self(15);

    /// Whether the two share a type.
    pub fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Whether every type of `other` is here too.
    pub fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    /// The names of the types, in alphabetical order.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        (0..NAMES.len())
            .filter(move |bit| self.0 >> bit & 1 == 1)
            .map(|bit| NAMES[bit])
    }
}

impl ops::BitOr for DepTypes {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl ops::BitOrAssign for DepTypes {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl FromStr for DepTypes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.split_terminator(',')
            .try_fold(Self::NONE, |types, name| {
                match NAMES.iter().position(|known| *known == name) {
                    Some(bit) => Ok(types | Self(1 << bit)),
                    None => Err(format!(
                        "`{name}` is not a dependency type: use build, link, run or test"
                    )),
                }
            })
    }
}

impl fmt::Display for DepTypes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_joined(f, self.names(), ",")
    }
}

stored_as_text!(DepTypes);
