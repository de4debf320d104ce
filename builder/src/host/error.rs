//! What can go wrong when asking the host.

use std::io;
use std::path::PathBuf;

/// Why the host cannot supply something.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Sandbox(#[from] hstore_sandbox::Error),
    #[error(
        "no Python 3.6 or newer was found\n\
         hint: install one, or name its program in HSTORE_PYTHON"
    )]
    NoPython,
    #[error(
        "{} is not Python 3.6 or newer\nhint: correct HSTORE_PYTHON or the setting `python`",
        .0.display()
    )]
    UnfitPython(PathBuf),
    #[error("the system has no glibc in its usual places, and hstore runs on nothing else")]
    NoLibc,
    #[error(
        "{0} does not own this system's shell\n\
         hint: set `host.package_database` to \"auto\" or \"none\""
    )]
    NoDatabase(&'static str),
    #[error(
        "the system's files have changed since hstore listed them\n\
         hint: run the command again, to use them as they are now"
    )]
    Changed,
    #[error(
        "{} has format {found}, which a newer hstore wrote\n\
         hint: upgrade hstore, or give this one its own `base_dir`",
        .path.display()
    )]
    NewerFormat { path: PathBuf, found: u32 },
    #[error("`{spec}` is not at {}\nhint: {LOOK_AGAIN}", .prefix.display())]
    MissingExternal { spec: String, prefix: PathBuf },
    #[error(
        "cannot tell which files in {0} belong to `{name}`\n\
         hint: name a header or a library of it: `hstore host add {name}@VERSION --prefix {0} --file PATH`",
        .prefix.display()
    )]
    UnknownFiles { name: String, prefix: PathBuf },
    #[error("the compiler `{spec}` has no program for {language}\nhint: {LOOK_AGAIN}")]
    MissingLanguage { spec: String, language: String },
    #[error(
        "cannot load the module `{module}`: {cause}\n\
         hint: run hstore in a shell where `module load {module}` works"
    )]
    Module { module: String, cause: String },
    #[error(
        "`{0}` is not the name of a module\nhint: put its folder on MODULEPATH, and name it from there"
    )]
    ModuleName(String),
}

const LOOK_AGAIN: &str = "`hstore host list` shows what is declared; `hstore host add` looks again";

pub(super) type Result<T> = std::result::Result<T, Error>;
