//! What can go wrong in a store.

use std::collections::BTreeMap;
use std::fmt;
use std::io;
use std::path::PathBuf;

use hstore_diagnostic::{Hint, hints};

use crate::disk::Restriction;
use crate::format::{EntryId, FormatError, MAX_HOME_LENGTH};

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
        "the home `{0}` is too long for a store: it has {1} bytes, and the limit is {MAX_HOME_LENGTH}",
        .home.display(), .home.as_os_str().len()
    )]
    HomeTooLong { home: PathBuf },
    #[error("the path of the home `{}` is not UTF-8",
        .0.display())]
    HomeNotText(PathBuf),
    #[error(
        "the home `{0}` was made at `{1}`, and its programs name that place",
        .home.display(), .original.display()
    )]
    HomeMoved { home: PathBuf, original: PathBuf },
    #[error("`{}` is not a link to a store",
        .0.display())]
    NotAStore(PathBuf),
    #[error("{entry} needs {reference}, which is missing")]
    MissingReference {
        entry: Box<EntryId>,
        reference: Box<EntryId>,
    },
    #[error("{0} is not in the store")]
    Missing(Box<EntryId>),
    #[error("the files of {0} have changed since it was made")]
    Altered(Box<EntryId>),
    #[error("{entry} belongs to {owner}, and is restricted to {readers}")]
    Closed {
        entry: Box<EntryId>,
        owner: String,
        readers: Restriction,
    },
    #[error("it belongs to {0}, and nobody else can change its modes")]
    NotOurs(String),
    #[error("{entry} is being built in place on {host}")]
    Claimed { entry: Box<EntryId>, host: String },
    #[error("{0} is installed, and a build without namespaces cannot make it a second time")]
    Occupied(Box<EntryId>),
    #[error("the build left no directory at its prefix")]
    NoPrefix,
    #[error("the build installed `{}`, which is a {kind}",
        .path.display())]
    SpecialFile { path: PathBuf, kind: &'static str },
    #[error(transparent)]
    Unresolved(#[from] Unresolved),
    #[error("`{}` {reason}", .path.display())]
    UnsafePath { path: PathBuf, reason: &'static str },
    #[error("the record of {0} is damaged, so what it needs is unknown")]
    UnknownReferences(Box<EntryId>),
    #[error("cannot tell what other homes need, since `{}` cannot be read", .directory.display())]
    Notes {
        directory: PathBuf,
        source: io::Error,
    },
    #[error("`{0}` cannot be the name of a profile")]
    ProfileName(String),
    #[error("the profile `{profile}` has no generation {number}")]
    NoGeneration { profile: String, number: u64 },
    #[error("the profile `{0}` has lost its current generation, or the link to it")]
    LostLink(String),
    #[error("the manifest of generation {number} of the profile `{profile}` is damaged")]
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

impl Hint for Error {
    fn hints(&self) -> Vec<String> {
        match self {
            Self::Io(error) => error.hints(),
            Self::Format { source, .. } => source.hints(),
            Self::HomeTooLong { .. } => hints![
                "set HSTORE_HOME to a shorter path; a symbolic link to this directory will do"
            ],
            Self::HomeNotText(_) => {
                hints!["set HSTORE_HOME to another path; a symbolic link to this directory will do"]
            }
            Self::HomeMoved { original, .. } => {
                let relocate = "`hstore verify --repair --relocate` rewrites them for this place";
                let link = format!("or leave a link to this home at `{}`", original.display());
                let other = format!("or set HSTORE_HOME to `{}`", original.display());
                let is_taken = original.join("store").exists();
                vec![relocate.into(), if is_taken { other } else { link }]
            }
            Self::NotAStore(_) => hints!["move it away, or set HSTORE_HOME to another directory"],
            Self::LostLink(_) => hints!["`hstore verify --repair` restores the link"],
            Self::MissingReference { .. } | Self::Altered(_) => {
                hints!["`hstore verify --repair` restores it"]
            }
            Self::Missing(_) => hints!["`hstore verify --repair` restores what is missing"],
            Self::Closed { owner, .. } => hints!["ask {owner} for access, or to do this for you"],
            Self::NotOurs(owner) => hints!["ask {owner} to run this command"],
            Self::Claimed { .. } => {
                hints!["if that build is dead, `hstore verify --repair` removes what it left"]
            }
            Self::SpecialFile { .. } => {
                hints!["an entry holds only files, directories and links; remove it in the recipe"]
            }
            Self::Unresolved(error) => error.hints(),
            Self::UnknownReferences(_) => hints!["`hstore verify --repair` restores it"],
            Self::Notes { directory, .. } => vec![
                format!(
                    "`mkdir -m 1777 {}` makes the folder of notes",
                    directory.display()
                ),
                "or go on without them, with `--ignore-notes`".into(),
            ],
            Self::ProfileName(_) => {
                hints!["use letters, digits and `._-+@`, and start with a letter or a digit"]
            }
            Self::NoGeneration { .. } => hints!["`hstore profile history` lists the generations"],
            Self::DamagedGeneration { .. } => hints!["`hstore verify --repair` makes it again"],
            Self::Clashes(error) => error.hints(),
            Self::Occupied(_)
            | Self::NoPrefix
            | Self::UnsafePath { .. }
            | Self::NothingEarlier(_)
            | Self::WrongContents(_)
            | Self::Bound { .. } => Vec::new(),
        }
    }
}

impl From<walkdir::Error> for Error {
    fn from(error: walkdir::Error) -> Self {
        Self::Io(error.into())
    }
}

/// Libraries that installed files need, and would not find.
#[derive(Debug, Default, thiserror::Error)]
pub struct Unresolved {
    /// For each library, the files that need it.
    pub libraries: BTreeMap<String, Vec<PathBuf>>,
}

impl Hint for Unresolved {
    fn hints(&self) -> Vec<String> {
        hints![
            "a library that only the host can have belongs in the recipe's `unresolved_libraries`"
        ]
    }
}

impl fmt::Display for Unresolved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the installed files need libraries that none of their dependencies gives them"
        )?;
        for (library, files) in &self.libraries {
            write!(f, "\n  {library}, needed by {}", files[0].display())?;
            if files.len() > 1 {
                write!(f, " and {} more", files.len() - 1)?;
            }
        }
        Ok(())
    }
}

/// How many clashes a message spells out.
const MAX_CLASHES_SHOWN: usize = 5;

/// Paths that two packages fill differently.
#[derive(Debug, Default, thiserror::Error)]
pub struct Clashes(pub Vec<(PathBuf, [EntryId; 2])>);

impl Hint for Clashes {
    fn hints(&self) -> Vec<String> {
        hints!["remove one of them, or put it in another profile with `-p NAME`"]
    }
}

impl fmt::Display for Clashes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "these packages cannot be in one profile")?;
        for (path, [first, second]) in self.0.iter().take(MAX_CLASHES_SHOWN) {
            let [first, second] =
                [first, second].map(|id| format!("{}@{}", id.name(), id.version()));
            write!(
                f,
                "\n  {first} and {second} each have their own `{}`",
                path.display()
            )?;
        }
        if self.0.len() > MAX_CLASHES_SHOWN {
            write!(
                f,
                "\n  and {} more paths clash",
                self.0.len() - MAX_CLASHES_SHOWN
            )?;
        }
        Ok(())
    }
}
