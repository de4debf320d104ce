//! What the user and the site ask of every solve.

use std::collections::BTreeMap;

use hstore_spec::{EntryHash, Name, Spec, VersionSet};

use crate::Requirement;

/// The machine, and the preferences and requirements from settings.
#[derive(Debug, Clone, Default)]
pub struct Policy {
    /// The operating system that new builds are for, such as `rhel8`.
    pub os: Name,
    /// The CPU that must be able to run what is reused.
    pub cpu: Name,
    /// The target of new builds unless a spec or a setting says otherwise.
    pub target: Name,
    /// Whether deprecated versions may be built.
    pub allow_deprecated: bool,
    /// What holds for a package that does not say otherwise.
    pub all: PackagePolicy,
    /// What holds for single packages and virtuals.
    pub packages: BTreeMap<Name, PackagePolicy>,
    /// The order of providers for each virtual, best first.
    pub providers: BTreeMap<Name, Vec<Spec>>,
    /// Builds that a profile or a lock holds. They stay unless the request forces them out.
    pub keep: Vec<EntryHash>,
}

/// Preferences and requirements for one package or virtual, or for all.
#[derive(Debug, Clone, Default)]
pub struct PackagePolicy {
    /// Preferred versions, best first.
    pub versions: Vec<VersionSet>,
    /// Variant values that take the place of the recipe's defaults.
    pub variants: Spec,
    /// Preferred targets, best first.
    pub targets: Vec<Name>,
    /// Hard constraints.
    pub require: Vec<Sourced<Requirement>>,
    /// Met where they can be, even at the cost of reuse.
    pub prefer: Vec<Sourced<Requirement>>,
    /// Alternatives that must not hold.
    pub conflict: Vec<Sourced<Requirement>>,
    /// Whether it may be built from source.
    pub buildable: Option<Sourced<bool>>,
}

/// A setting, with the place that a refusal cites for it.
#[derive(Debug, Clone)]
pub struct Sourced<T> {
    /// The setting.
    pub value: T,
    /// Its file and key, in words.
    pub source: String,
}
