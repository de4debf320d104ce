//! The `splice` section: which dependencies are replaced in finished builds.

use std::fmt;

use hstore_spec::Spec;
use serde::{Deserialize, Serialize};

use crate::document::Value;
use crate::error::Result;

/// The splices of a request, or of a group of roots.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Splices {
    /// Those that are asked for by name. The first that matches a dependency holds.
    pub explicit: Vec<Splice>,
    /// Whether an existing build is spliced, and not built again, where `can_splice` allows.
    pub automatic: bool,
}

/// One dependency to replace.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Splice {
    /// What is replaced: a package or a virtual.
    pub target: Spec,
    /// What takes its place.
    pub replacement: Spec,
    /// Whether a library that both sides need is the replacement's build, and not the dependents'.
    pub transitive: bool,
    /// Whether it is an error if nothing has the target, as it is on the command line.
    #[serde(skip)]
    pub is_required: bool,
}

impl Splices {
    pub(crate) fn read(section: &Value) -> Result<Self> {
        let mut fields = section.fields()?;
        let splices = Self {
            explicit: fields.list("explicit", Splice::read)?,
            automatic: fields.read("automatic", Value::flag)?.unwrap_or(false),
        };
        fields.finish("`explicit` and `automatic`")?;
        Ok(splices)
    }
}

/// As `--splice` takes it.
impl fmt::Display for Splice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.target, self.replacement)
    }
}

impl Splice {
    fn read(item: &Value) -> Result<Self> {
        let mut fields = item.fields()?;
        let (target, replacement) = (fields.require("target")?, fields.require("replacement")?);
        let splice = Self {
            target: target.spec()?,
            replacement: replacement.spec()?,
            transitive: fields.read("transitive", Value::flag)?.unwrap_or(true),
            is_required: false,
        };
        if splice.target.name.is_none() {
            return Err(target.expected("a spec that names a package"));
        }
        if splice.replacement.name.is_none() && splice.replacement.hash.is_none() {
            return Err(replacement.expected("a spec that names a package or a hash"));
        }
        fields.finish("`target`, `replacement` and `transitive`")?;
        Ok(splice)
    }
}
