//! The messages between a job and the Python that runs its recipe.
//!
//! One function of `hstore/job.py` is called, with a [`Request`] and the node's graph:
//!
//! | Function | Does | Answers |
//! |---|---|---|
//! | `run` | every phase, sending a [`Notice`] before each | [`Built`] |
//! | `arguments` | calls `configure_args` or its kin | [`Arguments`] |
//! | `enter` | sets the environment up and stops | Its variables |
//! | `develop` | the same for a tree of the user's | [`Environment`] |
//! | `run_phases` | some phases in that tree | The build directory |
//! | `test` | the stand-alone tests | The result of each |
//!
//! What it prints is the build's log. It starts with `PATH`, `HOME`, `TMPDIR`, `USER`, `LC_ALL`,
//! `TZ` and `SOURCE_DATE_EPOCH` set, and with `MAKEFLAGS` naming a jobserver's two descriptors,
//! which it must pass on to its children. It adds the variables in [`super::wrapper`].

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hstore_loader::Snapshot;
use hstore_spec::{EnvOp, Name};
use serde::{Deserialize, Serialize};

use super::licences::Requirement;
use crate::source::{PatchCommand, Staged, StagedResource};

/// What Python needs beside the graph. Paths are as the build sees them.
#[derive(Debug, Serialize)]
pub(super) struct Request {
    /// The node's position in the graph.
    root: usize,
    /// Each node's prefix.
    pub(super) prefixes: Vec<PathBuf>,
    /// Each node's recipe, unless the build has no use for that node.
    recipes: Vec<Option<Snapshot>>,
    /// The folder around the source, and a place for out-of-tree builds.
    pub(super) stage: PathBuf,
    /// The source: unpacked, with its resources, and not yet patched.
    pub(super) source: PathBuf,
    /// The downloaded file, if the source is one.
    archive: Option<PathBuf>,
    resources: Vec<StagedResource>,
    /// The `patch()` directives, to be run from the stage.
    pub(super) patches: Vec<PatchCommand>,
    /// Holds the wrappers `cc`, `cxx`, `f77`, `fc`, `cpp` and `ld`, `sbang`, and a folder `bin`. Python
    /// links each name that the build may call (`cc`, `gcc`, `c++`) from `bin` to one of them.
    pub(super) wrappers: PathBuf,
    /// The compilers for languages that the recipe did not declare, by language.
    implied_compilers: BTreeMap<Name, PathBuf>,
    /// How many processes a tool that knows no jobserver may run.
    pub(super) jobs: usize,
    /// Holds a folder of licence files for each package, if not the usual one does.
    pub(super) license_dir: Option<PathBuf>,
    /// Whether the phases run the package's own tests.
    pub(super) run_tests: bool,
    /// For `run_phases`, the phases that the user has named.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) named: Option<Vec<String>>,
}

impl Request {
    /// A request with no source, for a build in the directory `build`.
    pub(super) fn new(
        prefixes: Vec<PathBuf>,
        recipes: Vec<Option<Snapshot>>,
        implied_compilers: BTreeMap<Name, PathBuf>,
        build: &Path,
    ) -> Self {
        Self {
            root: 0,
            prefixes,
            recipes,
            stage: build.join("stage"),
            source: build.join("stage/spack-src"),
            archive: None,
            resources: Vec::new(),
            patches: Vec::new(),
            wrappers: build.join("wrappers"),
            implied_compilers,
            jobs: 1,
            license_dir: None,
            run_tests: false,
            named: None,
        }
    }

    /// Adds what was laid out in the stage.
    pub(super) fn place(&mut self, staged: Staged) {
        let in_stage = |path: PathBuf| self.stage.join(path);
        let resources = staged.resources.into_iter().map(|resource| StagedResource {
            source: in_stage(resource.source),
            archive: resource.archive.map(in_stage),
            ..resource
        });
        self.resources = resources.collect();
        self.source = in_stage(staged.source);
        self.archive = staged.archive.map(in_stage);
        self.patches = staged.patches;
    }
}

/// Sent while the phases run.
#[derive(Debug, Deserialize)]
pub(super) struct Notice {
    /// The phase that starts now.
    pub(super) phase: String,
}

/// The answer after the last phase.
#[derive(Debug, Deserialize)]
pub(super) struct Built {
    /// What the package, and its dependencies on its behalf, ask of a user's environment.
    pub(super) run_environment: Vec<EnvOp>,
    /// The recipe's patterns for libraries that need not resolve.
    pub(super) unresolved_libraries: Vec<String>,
    /// The real compiler behind each link in the wrappers' `bin`, by the link's name.
    pub(super) compilers: BTreeMap<String, PathBuf>,
    /// The licence that the package needs in order to run, if any.
    pub(super) license: Option<Requirement>,
    /// Whether its tests were to be run, and it has none.
    pub(super) lacks_tests: bool,
}

/// The build system's arguments by the method that gave them, such as `configure_args`.
pub type Arguments = BTreeMap<String, Vec<String>>;

/// The answer of `develop`.
#[derive(Debug, Deserialize)]
pub(super) struct Environment {
    /// The whole environment in which the first phase would start.
    pub(super) environment: BTreeMap<String, String>,
    /// The arguments that the build system would get, its own (`--prefix`) included.
    pub(super) arguments: Arguments,
}
