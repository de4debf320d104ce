//! One concrete package, apart from its dependencies.

use std::{collections::BTreeMap, fmt, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::{EnvOp, FlagSpec, Name, Spec, Value, VariantSpec, Version, VersionSet};

/// A package with every choice made. It displays as `name@version`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    /// The package.
    pub name: Name,
    /// The repository that its recipe is in.
    pub namespace: Name,
    /// The version.
    pub version: Version,
    /// The tag, branch or commit that the request named with `@git.REF`.
    #[serde(default)]
    pub git_ref: Option<Name>,
    /// The value of each variant that the node has.
    #[serde(default)]
    pub variants: BTreeMap<Name, Value>,
    /// Compiler flags, by their name in [`FLAG_NAMES`](crate::FLAG_NAMES).
    #[serde(default)]
    pub flags: BTreeMap<Name, Vec<Name>>,
    /// The kind of operating system.
    pub platform: Name,
    /// The distribution, such as `rhel8`.
    pub os: Name,
    /// The CPU that it is built for.
    pub target: Name,
    /// The virtuals that it provides, with their versions.
    #[serde(default)]
    pub provides: BTreeMap<Name, VersionSet>,
    /// The checksums of its patches, in the order that they are applied.
    #[serde(default)]
    pub patches: Vec<String>,
    /// Where it is, if the host supplies it.
    #[serde(default)]
    pub external: Option<Box<External>>,
}

/// A package that is installed outside the store.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct External {
    /// Where it is installed.
    pub prefix: PathBuf,
    /// The modules that make it work.
    pub modules: Vec<String>,
    /// For a compiler, the program for each of [`LANGUAGES`](crate::LANGUAGES).
    pub compilers: BTreeMap<Name, PathBuf>,
    /// Flags that builds with this compiler get, by their name in [`FLAG_NAMES`](crate::FLAG_NAMES).
    pub flags: BTreeMap<Name, Vec<Name>>,
    /// The variables that builds which use it get.
    pub environment: Vec<EnvOp>,
    /// Directories that builds which use it add to their RPATH.
    pub extra_rpaths: Vec<PathBuf>,
    /// The shared libraries that it offers, sorted.
    pub sonames: Vec<String>,
}

impl Node {
    /// A node for Linux on x86-64 with no variants, for the caller to fill in.
    pub fn new(namespace: &str, name: &str, version: Version) -> Self {
        Self {
            name: name.into(),
            namespace: namespace.into(),
            version,
            git_ref: None,
            variants: BTreeMap::new(),
            flags: BTreeMap::new(),
            platform: "linux".into(),
            os: "unknown".into(),
            target: "x86_64".into(),
            provides: BTreeMap::new(),
            patches: Vec::new(),
            external: None,
        }
    }

    /// Its name, version, variants and flags as a constraint. This is how people see a node.
    pub fn to_spec(&self) -> Spec {
        let variants = self.variants.iter().map(|(name, value)| VariantSpec {
            name: name.clone(),
            wanted: value.to_wanted(),
            propagate: false,
        });
        let flags = self.flags.iter().map(|(name, flags)| FlagSpec {
            name: name.clone(),
            flags: flags.clone(),
            propagate: false,
        });
        Spec {
            versions: VersionSet::exact(self.version.clone()),
            git_ref: self.git_ref.clone(),
            variants: variants.collect(),
            flags: flags.collect(),
            ..Spec::named(&self.name)
        }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}@{}", self.name, self.version))
    }
}
