//! The interface through which the solver reads recipes, externals and existing builds.

use std::sync::Arc;

use hstore_diagnostic::Diagnostic;
use hstore_spec::{Build, EntryHash, External, Link, Name, Spec, Version};

use crate::Rules;

/// Recipes, externals and existing builds. The solver asks only about what it reaches.
///
/// Several solves may share one at a time, so no answer may depend on what was asked before.
pub trait Provider: Sync {
    /// The recipe for `name`, from `namespace` if one is given.
    fn rules(&self, name: &str, namespace: Option<&str>) -> Lookup;

    /// The packages that can provide `name`, sorted. There are none unless it is a virtual.
    fn providers(&self, name: &str) -> Vec<Name>;

    /// Every package and virtual, for suggesting one after a misspelling.
    fn names(&self) -> Vec<Name>;

    /// The copies of `name` that the host has, best first.
    fn externals(&self, name: &str) -> Vec<ExternalOffer>;

    /// The builds of `name` that may be reused, best first.
    fn builds(&self, name: &str) -> Vec<BuildOffer>;

    /// Whether the source of this version can be had. If not, it can only be reused or external.
    fn can_fetch(&self, rules: &Rules, version: &Version) -> bool;

    /// Whether an open variant accepts a value that it does not list.
    fn accepts(&self, rules: &Rules, variant: &str, value: &str) -> bool;
}

/// The answer to [`Provider::rules`].
#[derive(Debug, Clone)]
pub enum Lookup {
    /// The recipe.
    Found(Arc<Rules>),
    /// There is a recipe, but it does not load, for this reason.
    Broken(Diagnostic),
    /// No repository has it.
    Unknown,
}

/// A package that the host has.
#[derive(Debug, Clone)]
pub struct ExternalOffer {
    /// What is known of it: the name, one exact version, and perhaps variants.
    pub spec: Spec,
    /// Where it is, and how it is used.
    pub external: External,
    /// The hash by which existing builds link to it.
    pub hash: EntryHash,
    /// The other externals that it links or runs.
    pub deps: Vec<Link>,
}

/// A build that exists already.
#[derive(Debug, Clone)]
pub struct BuildOffer {
    /// The build.
    pub build: Arc<Build>,
    /// Whether it is in the store, which is preferred to being in a cache.
    pub installed: bool,
}
