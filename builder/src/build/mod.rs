//! Builds one node.
//!
//! A [`Job`] holds all that the node needs beyond the store, and can be sent to another machine. A
//! [`LocalExecutor`] runs it: the source is laid out in a private workspace, Python runs the recipe's
//! phases in a sandbox, and the prefix is sealed and published. A [`Failure`] is plain data, from
//! which a [`Report`] for people is made.

mod cancel;
mod check;
mod develop;
mod diagnosis;
mod executor;
mod failed;
mod failure;
mod foreign;
mod inspect;
mod job;
mod jobserver;
mod kept;
mod licences;
mod logs;
mod network;
mod origins;
mod report;
mod request;
mod sandboxed;
mod saved;
mod standalone;
mod vendor;
mod workspace;
mod wrapper;

use std::io;
use std::path::PathBuf;

use hstore_diagnostic::{Hint, hints};
use hstore_store::Store;

pub use self::cancel::CancelToken;
pub use self::check::{Change, Difference};
pub use self::develop::{DevEnvironment, DevTree};
pub use self::diagnosis::{MissingDependency, MissingRequirement};
pub use self::executor::{LocalExecutor, Options, Phase};
pub use self::failed::FailedBuilds;
pub use self::failure::Failure;
pub use self::foreign::ForeignBuilds;
pub(crate) use self::foreign::ForeignInstall;
pub use self::inspect::arguments;
pub use self::job::{Job, JobContext};
pub use self::jobserver::Jobserver;
pub use self::kept::{KeptBuild, UserTools};
pub use self::logs::{Log, Logs};
pub use self::report::Report;
pub use self::request::Arguments;
pub(crate) use self::saved::{read_saved, save};
pub use self::standalone::{TestResult, TestRun, TestStatus};
pub use self::vendor::{Vendor, lock_tools};
pub use self::wrapper::intercept;
use crate::sandbox::Tier;

/// Why a recipe could not be run, or its result could not be kept.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The recipe raised an exception, or its Python died.
    #[error(transparent)]
    Python(#[from] hstore_loader::python::Error),
    /// The hash promises an isolation that this machine cannot give.
    #[error("the build was planned as isolated, but this machine offers only the `{0}` sandbox")]
    WeakSandbox(Tier),
    /// Makefiles and configure scripts would split or expand every prefix.
    #[error(
        "build tools cannot bear the {character:?} in the store's path, {}",
        .home.display()
    )]
    AwkwardHome {
        /// What is wrong with it.
        character: char,
        /// The home, as the store's root spells it.
        home: PathBuf,
    },
    /// The same for the build directory, which only an isolated build sees elsewhere.
    #[error("build tools cannot bear the {0:?} in {path}",
        path = .1.display())]
    AwkwardDirectory(char, PathBuf),
    /// An entry may be sent to caches and read by others, so it holds no licence.
    #[error("the build installed `{}`, which holds the licence {}", .file.display(), .licence.display())]
    LicenceInEntry {
        /// The installed file, within the prefix.
        file: PathBuf,
        /// The licence.
        licence: PathBuf,
    },
    /// The source could not be unpacked.
    #[error(transparent)]
    Layout(#[from] crate::source::StageError),
    /// A recipe could not be loaded.
    #[error(transparent)]
    Recipe(#[from] hstore_loader::Error),
    /// The host's tools could not be gathered.
    #[error(transparent)]
    Host(#[from] crate::host::Error),
    /// The store refused.
    #[error(transparent)]
    Store(#[from] hstore_store::Error),
    /// A file could not be read or written.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Hint for Error {
    fn hints(&self) -> Vec<String> {
        match self {
            Self::Python(error) => error.hints(),
            Self::WeakSandbox(tier) => hints!["plan for this machine with `--sandbox={tier}`"],
            Self::AwkwardHome { .. } => hints![
                "set HSTORE_HOME to a plain path; for a home with no store yet, a symbolic link will do"
            ],
            Self::AwkwardDirectory(..) => hints!["set `build_dir` to a plain path"],
            Self::LicenceInEntry { .. } => {
                hints!["have the recipe name `self.global_license_file` there, or remove that file"]
            }
            Self::Layout(error) => error.hints(),
            Self::Recipe(error) => error.hints(),
            Self::Host(error) => error.hints(),
            Self::Store(error) => error.hints(),
            Self::Io(error) => error.hints(),
        }
    }
}

/// Refuses a store in which nothing can be built. A store keeps its root for good, so ask before
/// the first lease makes it.
pub fn require_plain_root(store: &Store) -> Result<(), Error> {
    match store.awkward_character() {
        Some(character) => {
            let home = store.root().parent().unwrap_or(store.home()).to_owned();
            Err(Error::AwkwardHome { character, home })
        }
        None => Ok(()),
    }
}
