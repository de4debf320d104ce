//! What can go wrong in a store.

use std::io;
use std::path::PathBuf;

use crate::Unresolved;
use crate::format::{EntryId, FormatError, LONGEST_HOME};
use crate::profile::Clashes;

/// The result of an operation on a store.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed operation on a store.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message is its variant's documentation")]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("cannot read `{}`", .path.display())]
    Format { path: PathBuf, source: FormatError },
    #[error(
        "the home `{0}` is too long for a store: it has {1} bytes, and the limit is {LONGEST_HOME}\n\
         hint: set HSTORE_HOME to a shorter path; a symbolic link to this directory will do",
        .home.display(), .home.as_os_str().len()
    )]
    HomeTooLong { home: PathBuf },
    #[error(
        "the path of the home `{}` is not UTF-8\n\
         hint: set HSTORE_HOME to another path; a symbolic link to this directory will do",
        .0.display()
    )]
    HomeNotText(PathBuf),
    #[error(
        "the home `{0}` was made at `{1}`, and its programs name that place\n\
         hint: move it back, or leave a link to it at `{1}`\n\
         hint: or start an empty home, and fill it from a cache",
        .home.display(), .original.display()
    )]
    HomeMoved { home: PathBuf, original: PathBuf },
    #[error(
        "`{}` is not a link to a store\nhint: move it away, or set HSTORE_HOME to another directory",
        .0.display()
    )]
    NotAStore(PathBuf),
    #[error(
        "{entry} needs {reference}, which is missing\nhint: `hstore verify --repair` restores it"
    )]
    MissingReference {
        entry: Box<EntryId>,
        reference: Box<EntryId>,
    },
    #[error("{0} is not in the store\nhint: `hstore verify --repair` restores what is missing")]
    Missing(Box<EntryId>),
    #[error(
        "{entry} is being built in place on {host}\n\
         hint: if that build is dead, `hstore verify --repair` removes what it left"
    )]
    Claimed { entry: Box<EntryId>, host: String },
    #[error("{0} is installed, and a build without namespaces cannot make it a second time")]
    Occupied(Box<EntryId>),
    #[error("the build left no directory at its prefix")]
    NoPrefix,
    #[error(
        "the build installed `{}`, which is a {kind}\n\
         hint: an entry holds only files, directories and links; remove it in the recipe",
        .path.display()
    )]
    SpecialFile { path: PathBuf, kind: &'static str },
    #[error(transparent)]
    Unresolved(#[from] Unresolved),
    #[error("`{}` {reason}", .path.display())]
    UnsafePath { path: PathBuf, reason: &'static str },
    #[error(
        "the record of {0} is damaged, so what it needs is unknown\n\
         hint: `hstore verify --repair` restores it"
    )]
    UnknownReferences(Box<EntryId>),
    #[error(
        "`{0}` cannot be the name of a profile\n\
         hint: use letters, digits and `._-+@`, and start with a letter or a digit"
    )]
    ProfileName(String),
    #[error(
        "the profile `{profile}` has no generation {number}\n\
         hint: `hstore profile history` lists the generations"
    )]
    NoGeneration { profile: String, number: u64 },
    #[error(
        "the manifest of generation {number} of the profile `{profile}` is damaged\n\
         hint: `hstore verify --repair` makes it again"
    )]
    DamagedGeneration { profile: String, number: u64 },
    #[error("the profile `{0}` has no earlier generation")]
    NothingEarlier(String),
    #[error(transparent)]
    Clashes(Clashes),
    #[error("the contents of {0} are not those that its record describes")]
    WrongContents(Box<EntryId>),
    #[error(
        "{entry} cannot be moved to this store: `{file}` names its old place in a form that cannot be rewritten"
    )]
    Bound { entry: Box<EntryId>, file: String },
}

impl From<walkdir::Error> for Error {
    fn from(error: walkdir::Error) -> Self {
        Self::Io(error.into())
    }
}
