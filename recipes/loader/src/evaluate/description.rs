//! What Python says of a recipe. `hstore/recipe/describe.py` writes it.

use std::path::PathBuf;

use hstore_spec::{Name, Value};
use serde::Deserialize;

use crate::{Archive, Fetch, Git, Placement, probe::Probe, python::Exception};

/// The answer to `loading.evaluate.recipe`.
#[derive(Deserialize)]
pub(super) struct Evaluation {
    pub outcome: Result<Description, Exception>,
    /// The recipe, then all that it imported.
    pub modules: Vec<Module>,
    pub namespaces: Vec<Name>,
    pub probes: Vec<(Probe, Option<String>)>,
}

#[derive(Deserialize)]
pub(super) struct Module {
    pub namespace: Name,
    pub path: PathBuf,
    pub is_recipe: bool,
    /// The size and time of what Python read, if it could.
    pub stamp: Option<(u64, i128)>,
}

/// A directive: a position in `files`, a line, the conditions that must all hold, and its content.
#[derive(Deserialize)]
pub(super) struct Directive<T>(pub u16, pub u32, pub Vec<String>, pub T);

#[derive(Deserialize)]
pub(super) struct Description {
    pub name: Name,
    pub api: u8,
    pub description: String,
    pub homepage: Option<String>,
    pub tags: Vec<Name>,
    pub licenses: Vec<Directive<String>>,
    pub maintainers: Vec<String>,
    pub manual_download: Option<String>,
    pub detectable: bool,
    pub stands_for_virtual: bool,
    pub git: Option<Git>,
    pub files: Vec<String>,
    pub versions: Vec<Directive<Version>>,
    pub variants: Vec<Directive<Variant>>,
    pub dependencies: Vec<Directive<Dependency>>,
    pub provides: Vec<Directive<Vec<String>>>,
    /// A spec and a message.
    pub conflicts: Vec<Directive<(String, Option<String>)>>,
    pub requirements: Vec<Directive<Requirement>>,
    pub patches: Vec<Directive<Patch>>,
    pub resources: Vec<Directive<Resource>>,
    /// Whether the source, and whether builds, may be passed on.
    pub redistribution: Vec<Directive<(bool, bool)>>,
    /// A spec, and the variants that must match.
    pub splices: Vec<Directive<(String, Vec<Name>)>>,
}

#[derive(Deserialize)]
pub(super) struct Version {
    pub version: String,
    pub preferred: bool,
    pub deprecated: bool,
    pub source: DeclaredFetch,
}

/// A [`Fetch`] whose checksum has not been looked at.
#[derive(Deserialize)]
pub(super) enum DeclaredFetch {
    Nothing,
    Archive {
        urls: Vec<String>,
        checksum: Option<String>,
        expand: bool,
        extension: Option<String>,
    },
    Git(Git),
    Unsupported(String),
}

#[derive(Deserialize)]
pub(super) struct Variant {
    pub name: Name,
    pub description: String,
    pub default: Value,
    /// Each with its conditions.
    pub values: Vec<(Name, Vec<String>)>,
    pub open: bool,
    pub judged: bool,
    pub sets: Vec<Vec<Name>>,
    pub sticky: bool,
}

#[derive(Deserialize)]
pub(super) struct Dependency {
    pub spec: String,
    pub types: String,
    pub extends: bool,
    pub patches: Vec<Directive<Patch>>,
}

#[derive(Deserialize)]
pub(super) struct Requirement {
    pub alternatives: Vec<String>,
    pub exactly_one: bool,
    pub message: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Patch {
    pub location: String,
    pub level: u32,
    pub working_dir: String,
    pub reverse: bool,
    pub sha256: Option<String>,
    pub archive_sha256: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Resource {
    pub name: String,
    pub destination: String,
    pub placement: Placement,
    pub fetch: DeclaredFetch,
}

impl DeclaredFetch {
    /// A bad checksum spoils only the version that has it.
    pub(super) fn to_fetch(&self, declared_at: impl FnOnce() -> String) -> Fetch {
        match self {
            Self::Nothing => Fetch::Nothing,
            Self::Git(git) => Fetch::Git(git.clone()),
            Self::Unsupported(cause) => Fetch::Unsupported(cause.clone()),
            Self::Archive {
                urls,
                checksum,
                expand,
                extension,
            } => match checksum.as_deref().map(str::parse).transpose() {
                Ok(checksum) => Fetch::Archive(Archive {
                    urls: urls.clone(),
                    checksum,
                    expand: *expand,
                    extension: extension.clone(),
                }),
                Err(error) => Fetch::Unsupported(format!("{}: {error}", declared_at())),
            },
        }
    }
}
