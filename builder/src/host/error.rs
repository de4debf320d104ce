//! What can go wrong when asking the host.

use std::io;
use std::path::PathBuf;

use hstore_diagnostic::{Hint, hints};

use super::Damage;

/// Why the host cannot supply something.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Sandbox(#[from] hstore_sandbox::Error),
    #[error("no Python 3.6 or newer was found")]
    NoPython,
    #[error("{} is not Python 3.6 or newer", .0.display())]
    UnfitPython(PathBuf),
    #[error("the system has no glibc in its usual places, and hstore runs on nothing else")]
    NoLibc,
    #[error("{0} does not own this system's shell")]
    NoDatabase(&'static str),
    #[error("the system's files have changed since hstore listed them")]
    Changed,
    #[error(
        "a copy of the system's files is damaged, and the system no longer has the originals: {0}"
    )]
    Damaged(Damage),
    #[error("a copy of the system's files is damaged, and cannot be repaired: {0}")]
    Unrepaired(Damage, #[source] io::Error),
    #[error("{} has format {found}, which a newer hstore wrote",
        .path.display())]
    NewerFormat { path: PathBuf, found: u32 },
    #[error("`{spec}` is not at {}", .prefix.display())]
    MissingExternal { spec: String, prefix: PathBuf },
    #[error("cannot tell which files in {0} belong to `{name}`",
        .prefix.display())]
    UnknownFiles { name: String, prefix: PathBuf },
    #[error("the compiler `{spec}` has no program for {language}")]
    MissingLanguage { spec: String, language: String },
    #[error("cannot find `{}`, a compiler of `{spec}`", .program.display())]
    MissingCompiler { spec: String, program: PathBuf },
    #[error("the module `{0}` names no directory")]
    ModuleLeadsNowhere(String),
    #[error("cannot load the module `{module}`: {cause}")]
    Module { module: String, cause: String },
    #[error("`{0}` is not the name of a module")]
    ModuleName(String),
}

impl Hint for Error {
    fn hints(&self) -> Vec<String> {
        match self {
            Self::Io(error) => error.hints(),
            Self::Sandbox(error) => error.hints(),
            Self::NoPython => hints!["install one, or name its program in HSTORE_PYTHON"],
            Self::UnfitPython(_) => hints!["correct HSTORE_PYTHON or the setting `python`"],
            Self::NoDatabase(_) => hints!["set `host.package_database` to \"auto\" or \"none\""],
            Self::Changed => hints!["run the command again, to use them as they are now"],
            Self::Damaged(_) => {
                hints![
                    "`hstore host refresh` takes the system as it is today, which may change hashes"
                ]
            }
            Self::Unrepaired(_, error) if super::is_read_only(error) => {
                hints!["ask the owner of those files to run `hstore verify --repair`"]
            }
            Self::Unrepaired(_, error) => error.hints(),
            Self::NewerFormat { .. } => {
                hints!["upgrade hstore, or give this one its own `base_dir`"]
            }
            Self::MissingExternal { .. } => hints!["{LOOK_AGAIN}"],
            Self::UnknownFiles { name, prefix } => vec![format!(
                "name a header or a library of it: `hstore host add {name}@VERSION --prefix {} --file PATH`",
                prefix.display()
            )],
            Self::MissingLanguage { .. } => hints!["{LOOK_AGAIN}"],
            Self::MissingCompiler { .. } => hints![
                "a bare name is sought in the prefix's `bin` and where its modules lead, never in the system; give `hstore host add` the module that has it, or its whole path"
            ],
            Self::ModuleLeadsNowhere(_) => hints!["say where the package is with `--prefix DIR`"],
            Self::Module { module, .. } => hints![
                "run hstore in a shell where `module purge; module load {module}` works",
                "if it needs other modules, name those first, each with its own `--module`"
            ],
            Self::ModuleName(_) => hints!["put its folder on MODULEPATH, and name it from there"],
            Self::NoLibc => Vec::new(),
        }
    }
}

const LOOK_AGAIN: &str = "`hstore host list` shows what is declared; `hstore host add` looks again";

pub(super) type Result<T> = std::result::Result<T, Error>;
