//! The packages that a source's lock files name: crates, Go modules and npm packages.
//!
//! A lock file lies inside a source whose checksum is in the hash, and gives a checksum for each
//! package, so fetching them keeps a build pure. There are four steps:
//!
//! 1. [`scan`] finds and reads the lock files of an unpacked source.
//! 2. [`Sources::gather`](crate::Sources::gather) takes what the source cache and the mirrors have.
//! 3. [`Sources::download_locked`](crate::Sources::download_locked) has the ecosystem's own tool fetch
//!    the rest. The tool never sees the source, and all that it delivers is checked again.
//! 4. [`vendor`] lays the packages out in a stage, where the tool finds them with no network.

mod cache;
mod cargo;
mod download;
mod go;
mod node;
mod pin;
mod scan;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use hstore_diagnostic::Diagnostic;
use hstore_store::format::{Ingredient, IngredientKind};
use serde::{Deserialize, Serialize};

use self::download::Download;
pub(crate) use self::download::Reach;
pub use self::download::{Invocation, Runner, UserSettings};
use self::pin::Pin;
use self::scan::Project;
pub use self::scan::{Scan, scan};
use crate::unpack::{Limits, Tree, UnpackError};

/// The folder of a stage that holds the packages. `hstore/build/vendor.py` points the tools at it.
const VENDORED: &str = "vendored";

/// A program that installs what a lock file names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Tool {
    Cargo,
    Go,
    Npm,
    Yarn,
}

/// The lock files of one source, and the tools that its build has.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Locked {
    /// Each is kept off the network, whether or not it has a lock file.
    pub tools: Vec<Tool>,
    /// The lock files that the build may use.
    pub locks: Vec<Lock>,
}

/// One lock file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lock {
    /// The package whose source holds it.
    owner: String,
    /// That package's version.
    owner_version: String,
    /// Its path in that source.
    path: PathBuf,
    kind: Kind,
    contents: Contents,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Kind {
    Cargo,
    Go,
    Npm,
    /// Yarn 1.
    YarnClassic,
    /// Yarn 2 and later.
    YarnBerry,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Contents {
    packages: Vec<Package>,
    /// The address of each registry that the manifests call by a name.
    registries: BTreeMap<String, String>,
    /// The manifests that the tool needs in order to download, by their paths in the source.
    #[serde(skip)]
    manifests: BTreeMap<PathBuf, String>,
}

/// One item of a lock file.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Package {
    name: String,
    version: String,
    /// Where it comes from, in the lock file's own words. It may be empty.
    origin: String,
    pin: Pin,
    /// Whether the build is sure to need it. `go.sum` also lists much that it never reads.
    is_required: bool,
    /// Its checked copy in the source cache, once there is one.
    file: Option<PathBuf>,
}

/// What differs between the kinds of lock file.
trait Format {
    /// Reads the lock file of `project`, whose contents are `text`.
    fn read(&self, text: &str, project: &Project<'_>) -> Result<Contents, Diagnostic>;

    /// Has the tool fetch what the source cache lacks, and hands each file to `download`.
    fn download(&self, download: &mut Download<'_>) -> Result<(), Diagnostic>;

    /// Writes the packages of `locks` into `directory`.
    fn vendor(&self, locks: &[&Lock], directory: &Path) -> Result<(), UnpackError>;
}

impl Tool {
    /// The tool that a package of this name installs.
    pub fn installed_by(package: &str) -> Option<Self> {
        match package {
            "rust" | "rust-bootstrap" => Some(Self::Cargo),
            "go" | "go-bootstrap" => Some(Self::Go),
            "npm" => Some(Self::Npm),
            "yarn" => Some(Self::Yarn),
            _ => None,
        }
    }

    /// The name of its program.
    pub fn program(self) -> &'static str {
        match self {
            Self::Cargo => "cargo",
            Self::Go => "go",
            Self::Npm => "npm",
            Self::Yarn => "yarn",
        }
    }
}

impl Kind {
    const ALL: [Self; 5] = [
        Self::Cargo,
        Self::Go,
        Self::Npm,
        Self::YarnClassic,
        Self::YarnBerry,
    ];

    fn format(self) -> &'static dyn Format {
        match self {
            Self::Cargo => &cargo::Cargo,
            Self::Go => &go::Go,
            Self::Npm => &node::Npm,
            Self::YarnClassic => &node::YarnClassic,
            Self::YarnBerry => &node::YarnBerry,
        }
    }

    fn tool(self) -> Tool {
        match self {
            Self::Cargo => Tool::Cargo,
            Self::Go => Tool::Go,
            Self::Npm => Tool::Npm,
            Self::YarnClassic | Self::YarnBerry => Tool::Yarn,
        }
    }
}

impl Lock {
    /// The tool that reads it.
    pub fn tool(&self) -> Tool {
        self.kind.tool()
    }

    /// Whether the source cache has all that it names.
    pub fn is_complete(&self) -> bool {
        self.missing().next().is_none()
    }

    /// The packages that it gives a build. Of some Go modules only the manifest is ever read.
    pub fn ingredients(&self) -> impl Iterator<Item = Ingredient> {
        let kind = match self.tool() {
            Tool::Cargo => IngredientKind::Crate,
            Tool::Go => IngredientKind::GoModule,
            Tool::Npm | Tool::Yarn => IngredientKind::NpmPackage,
        };
        let packages = self.contents.packages.iter();
        let given = packages.filter(|package| package.is_required || package.file.is_some());
        given.filter_map(move |package| {
            let mut ingredient = Ingredient::new(kind, &package.name);
            ingredient.version = Some(package.version.clone());
            match &package.pin {
                Pin::GoManifest(_) => return None,
                Pin::File(sum) => ingredient.checksum = Some(sum.to_string()),
                Pin::GoArchive(sum) => ingredient.go_sum = Some(sum.to_string()),
                Pin::Commit { url, commit } => {
                    ingredient.commit = Some(commit.clone());
                    ingredient.set_url(url);
                }
            }
            Some(ingredient)
        })
    }

    fn missing(&self) -> impl Iterator<Item = &Package> {
        let packages = self.contents.packages.iter();
        packages.filter(|package| package.file.is_none())
    }

    /// The packages that the source cache has, each with its file.
    fn files(&self) -> impl Iterator<Item = (&Package, &Path)> {
        let packages = self.contents.packages.iter();
        packages.filter_map(|package| Some((package, package.file.as_deref()?)))
    }
}

impl fmt::Display for Lock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (path, owner, version) = (self.path.display(), &self.owner, &self.owner_version);
        write!(f, "{path} of {owner}@{version}")
    }
}

impl Package {
    fn new(name: &str, version: &str, origin: &str, pin: Pin) -> Self {
        Self {
            name: name.into(),
            version: version.into(),
            origin: origin.into(),
            pin,
            is_required: true,
            file: None,
        }
    }
}

impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, self.version)
    }
}

/// Why an item of a lock file is refused.
fn unpinned(name: &str, version: &str) -> Diagnostic {
    Diagnostic::new(format_args!("it has no checksum for {name} {version}"))
}

/// Writes a folder for each tool into `stage`, with exactly the packages of its lock files.
pub(crate) fn vendor(locked: &Locked, stage: &Path) -> Result<(), UnpackError> {
    let folder = |tool: Tool| stage.join(VENDORED).join(tool.program());
    for &tool in &locked.tools {
        Tree::new(&folder(tool), Limits::SOURCE)?;
    }
    for kind in Kind::ALL {
        let locks = Vec::from_iter(locked.locks.iter().filter(|lock| lock.kind == kind));
        if !locks.is_empty() {
            kind.format().vendor(&locks, &folder(kind.tool()))?;
        }
    }
    Ok(())
}
