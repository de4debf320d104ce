//! What can go wrong.

use std::{io, path::PathBuf};

use hstore_diagnostic::{Diagnostic, Hint, hints};
use hstore_spec::Name;

use crate::python;

/// Why recipes could not be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// One recipe does not load. The others are not affected.
    #[error("the recipe for {name} does not load: {cause}")]
    Broken {
        /// The package, or the file of a loose recipe.
        name: Name,
        /// The file, the line and what is wrong there.
        cause: Diagnostic,
    },
    /// A repository's folder is not there.
    #[error("the repository {} does not exist", .0.display())]
    MissingRepository(PathBuf),
    /// A folder holds no repository.
    #[error("{} is not a recipe repository: it has no repo.yaml",
        .0.display())]
    NotARepository(PathBuf),
    /// A repository's folder of recipes is empty or absent.
    #[error("there is no recipe in {}", .0.display())]
    NoRecipes(PathBuf),
    /// A repository describes itself wrongly.
    #[error("cannot use {}: {cause}", file.display())]
    Settings {
        /// Its `repo.yaml`, or the index that lists it.
        file: PathBuf,
        /// What is wrong.
        cause: Diagnostic,
    },
    /// Two repositories have one namespace.
    #[error(
        "the repositories {} and {} both have the namespace `{namespace}`",
        first.display(), second.display()
    )]
    SameNamespace {
        /// The namespace.
        namespace: Name,
        /// One repository.
        first: PathBuf,
        /// The other.
        second: PathBuf,
    },
    /// Python ended before it was given a recipe.
    #[error("Python does not run: {0}")]
    Interpreter(String),
    /// The copy of our Python package and the bundled recipes could not be checked or repaired.
    #[error("cannot repair the copy of hstore's Python package")]
    DamagedRuntime(#[source] io::Error),
    /// A call to Python failed.
    #[error(transparent)]
    Python(#[from] python::Error),
    /// A file could not be read or written.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Hint for Error {
    fn hints(&self) -> Vec<String> {
        match self {
            Self::Broken { cause, .. } => cause.hints(),
            Self::NotARepository(_) => hints![
                "give it one that says `repo: {{namespace: NAME, api: v2.0}}`, and put each recipe in packages/NAME/package.py"
            ],
            Self::Settings { cause, .. } => cause.hints(),
            Self::NoRecipes(_) => hints![
                "put each in NAME/package.py there, or name their folder as `subdirectory` in repo.yaml"
            ],
            Self::SameNamespace { .. } => hints![
                "remove one with `hstore repo remove`, or change the namespace in its repo.yaml"
            ],
            Self::Interpreter(_) => {
                hints!["hstore needs Python 3.6 or newer; HSTORE_PYTHON names another"]
            }
            Self::DamagedRuntime(_) => {
                hints!["run `hstore verify --repair` as a user who can write to the home"]
            }
            Self::Python(error) => error.hints(),
            Self::Io(error) => error.hints(),
            Self::MissingRepository(_) => Vec::new(),
        }
    }
}
