//! Builds one node.
//!
//! A [`Job`] holds all that the node needs beyond the store, and can be sent to another machine. A
//! [`Workshop`] runs it: the source is laid out in a private workspace, Python runs the recipe's
//! phases in a sandbox, and the prefix is sealed and published. A [`Failure`] is plain data, from
//! which a [`Report`] for people is made.

mod check;
mod diagnosis;
mod failure;
mod inspect;
mod job;
mod jobserver;
mod logs;
mod request;
mod saved;
mod session;
mod stop;
mod workshop;
mod workspace;
mod wrapper;

use std::io;
use std::path::PathBuf;

pub use self::check::{Change, Difference};
pub use self::failure::{Failure, Report};
pub use self::inspect::{Kept, Workbench, arguments, develop};
pub use self::job::{Job, Supplies};
pub use self::jobserver::Jobserver;
pub use self::logs::{Log, Logs};
pub use self::request::Arguments;
pub(crate) use self::saved::{read_saved, save};
pub use self::stop::Stop;
pub use self::workshop::{Options, Phase, Workshop};
pub use self::wrapper::intercept;
use crate::sandbox::Tier;

/// Why a recipe could not be run, or its result could not be kept.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The recipe raised an exception, or its Python died.
    #[error(transparent)]
    Python(#[from] hstore_loader::python::Error),
    /// The hash promises an isolation that this machine cannot give.
    #[error(
        "the build was planned as isolated, but this machine offers only the `{0}` sandbox\n\
         hint: plan for this machine with `--sandbox={0}`"
    )]
    WeakSandbox(Tier),
    /// Makefiles and configure scripts would split or expand a path.
    #[error(
        "build tools cannot bear the {character:?} in {}\n\
         hint: make a symbolic link to that place from a plain path, and set {variable} to the link",
        .path.display()
    )]
    AwkwardPath {
        /// The path.
        path: PathBuf,
        /// What is wrong with it.
        character: char,
        /// The variable that chooses it.
        variable: &'static str,
    },
    /// The source could not be unpacked.
    #[error(transparent)]
    Layout(#[from] crate::source::LayoutError),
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
