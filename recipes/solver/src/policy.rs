//! What the user and the site ask of every solve.

use std::collections::{BTreeMap, BTreeSet};

use hstore_spec::{EntryHash, Name, Spec, VersionSet, target};

use crate::Requirement;

/// The machine, and the preferences and requirements from settings.
///
/// The default holds hstore's own choice of providers, duplicates and packages that are never built.
#[derive(Debug, Clone)]
pub struct Policy {
    /// The operating system that new builds are for, such as `rhel8`.
    pub os: Name,
    /// The CPU that must be able to run what is reused.
    pub cpu: Name,
    /// The target of new builds unless a spec or a setting says otherwise.
    pub target: Name,
    /// Whether a preferred target gives way if `cpu` cannot run it.
    pub host_compatible: bool,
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
    /// How many nodes single build tools may have in one graph. What is no tool has one.
    pub duplicates: BTreeMap<Name, usize>,
    /// The same for every other build tool.
    pub default_duplicates: usize,
    /// If it is set, the roots and all that they link or run have one compiler for each language,
    /// but for these packages.
    pub one_compiler: Option<Sourced<BTreeSet<Name>>>,
    /// The hierarchy of modules that the graph should fit.
    pub hierarchy: Option<Hierarchy>,
    /// Whether an external has the default of each variant that its spec leaves out.
    pub completes_externals: bool,
    /// Packages whose source the user supplies, so that a request may give them any exact version.
    pub own_source: BTreeSet<Name>,
    /// How many dead ends the search may meet before it gives up.
    pub budget: u64,
}

impl Policy {
    /// The list that `select` picks for `name`, unless it is empty or missing.
    pub(crate) fn own<T>(&self, name: &str, select: fn(&PackagePolicy) -> &Vec<T>) -> Option<&[T]> {
        self.packages
            .get(name)
            .map(|own| select(own).as_slice())
            .filter(|list| !list.is_empty())
    }

    /// The package's own list, or else the one for all packages.
    pub(crate) fn list<T>(&self, name: &str, select: fn(&PackagePolicy) -> &Vec<T>) -> &[T] {
        self.own(name, select).unwrap_or(select(&self.all))
    }

    /// The target of a new build of `name` that nothing else decides.
    pub fn preferred_target(&self, name: &str) -> &Name {
        let is_possible = |preferred: &&Name| {
            target::runs(&self.cpu, preferred)
                || !self.host_compatible
                    && target::is_known(preferred)
                    && target::family(preferred) == target::family(&self.cpu)
        };
        let mut preferred = self.list(name, |setting| &setting.targets).iter();
        preferred.find(is_possible).unwrap_or(&self.target)
    }

    /// How many nodes the build tool `name` may have.
    pub(crate) fn most_copies(&self, name: &str) -> usize {
        let own = self.duplicates.get(name).copied();
        own.unwrap_or(self.default_duplicates).max(1)
    }

    /// The place of `provider` in the order for `name`.
    pub(crate) fn provider_rank(&self, name: &str, provider: &str) -> Option<usize> {
        self.providers
            .get(name)?
            .iter()
            .position(|spec| spec.name.as_deref() == Some(provider))
    }
}

/// Which packages should have the compiler of the roots, so that their modules appear together.
///
/// It is preferred even at the cost of reuse, but changes no variant and no provider.
#[derive(Debug, Clone, Default)]
pub struct Hierarchy {
    /// Virtuals and packages such as `mpi`. They, and all that links or runs them, should.
    pub levels: Vec<Name>,
    /// Any other package may have one of these compilers instead.
    pub core_compilers: Vec<Spec>,
    /// These packages may have any compiler.
    pub core_specs: Vec<Spec>,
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
    /// What a lock had. It is preferred too, but any alternative will do. Where none can be had it
    /// costs nothing, since the way to escape that cost would be to drop the package from the graph.
    pub held: Vec<Sourced<Requirement>>,
    /// Alternatives that must not hold.
    pub conflict: Vec<Sourced<Requirement>>,
    /// Whether it may be built from source.
    pub buildable: Option<Sourced<bool>>,
}

impl PackagePolicy {
    /// All that asks for something, however strongly.
    pub(crate) fn wishes(&self) -> impl Iterator<Item = &Sourced<Requirement>> {
        self.require.iter().chain(&self.prefer).chain(&self.held)
    }
}

/// A setting, with the place that a refusal cites for it.
#[derive(Debug, Clone)]
pub struct Sourced<T> {
    /// The setting.
    pub value: T,
    /// Its file and key, in words.
    pub source: String,
}
