//! Abstract specs: constraints on a package and its dependencies.

use crate::{DepTypes, Name, TargetSet, VariantSpec, VersionSet, Wanted, text::stored_as_text};

/// The keys that set compiler flags and not variants.
pub const FLAG_NAMES: [&str; 6] = [
    "cflags", "cppflags", "cxxflags", "fflags", "ldflags", "ldlibs",
];

/// A constraint, such as `hdf5@1.14: +mpi %gcc ^mpich`. The default admits everything.
///
/// It is stored as its text, which parses back to an equal spec.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Spec {
    /// The package or virtual. Conditions in recipes have none.
    pub name: Option<Name>,
    /// The repository, as in `core.mpich`.
    pub namespace: Option<Name>,
    /// The versions. With a git reference, the version that the reference stands for.
    pub versions: VersionSet,
    /// The tag, branch or commit in `@git.REF`.
    pub git_ref: Option<Name>,
    /// The variants, sorted by name.
    pub variants: Vec<VariantSpec>,
    /// The compiler flags, sorted by name.
    pub flags: Vec<FlagSpec>,
    /// The machine, if anything is said of it.
    pub arch: Option<Box<Arch>>,
    /// The start of a hash, as in `/abc123`.
    pub hash: Option<Name>,
    /// The `%` dependencies, then the `^` ones. Only the latter have dependencies of their own.
    pub deps: Vec<Dependency>,
}

/// Flags of one kind, such as `cflags="-g -O2"`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct FlagSpec {
    /// One of [`FLAG_NAMES`].
    pub name: Name,
    /// The flags, in order.
    pub flags: Vec<Name>,
    /// `cflags==…`: link dependencies get them too.
    pub propagate: bool,
}

/// What a spec says of the machine.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Arch {
    /// `platform=linux`.
    pub platform: Option<Name>,
    /// `os=debian12`.
    pub os: Option<Name>,
    /// `target=x86_64_v3:`.
    pub target: Option<TargetSet>,
}

/// A constraint on a dependency.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Dependency {
    /// What the dependency must be.
    pub spec: Spec,
    /// `%x` needs an edge. `^x` is also met anywhere in the link and run closure.
    pub direct: bool,
    /// `%%x`: the node's dependencies prefer it too.
    pub propagate: bool,
    /// The virtuals that it must provide there, sorted.
    pub virtuals: Vec<Name>,
    /// The types that the edge must have.
    pub types: DepTypes,
    /// `^[when=+mpi]`: it binds only if the dependent matches this.
    pub when: Option<Box<Spec>>,
}

impl Spec {
    /// The spec that admits any build of `name`.
    pub fn named(name: &str) -> Self {
        Self {
            name: Some(name.into()),
            ..Self::default()
        }
    }

    /// Whether it admits everything.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// What it asks of the variant `name`.
    pub fn variant(&self, name: &str) -> Option<&Wanted> {
        self.variants
            .iter()
            .find(|variant| variant.name == name)
            .map(|variant| &variant.wanted)
    }

    /// The platform that it asks for.
    pub fn platform(&self) -> Option<&str> {
        self.arch.as_ref()?.platform.as_deref()
    }

    /// The operating system that it asks for.
    pub fn os(&self) -> Option<&str> {
        self.arch.as_ref()?.os.as_deref()
    }

    /// The targets that it admits, if it limits them.
    pub fn target(&self) -> Option<&TargetSet> {
        self.arch.as_ref()?.target.as_ref()
    }

    /// This spec, then the spec of each dependency in the order written.
    pub fn parts(&self) -> Vec<&Self> {
        std::iter::once(self)
            .chain(self.deps.iter().flat_map(|dep| dep.spec.parts()))
            .collect()
    }
}

stored_as_text!(Spec);
