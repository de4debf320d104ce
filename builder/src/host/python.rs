//! Finds a Python for reading recipes, and one for the base.

use std::path::{Path, PathBuf};

use super::error::{Error, Result};
use super::probe::{self, name_of, stdout_of};

const OLDEST_MINOR: u32 = 6;

/// RHEL 8 always has this, even where `python3` is not installed.
const PLATFORM_PYTHON: &str = "/usr/libexec/platform-python";

/// Prints nothing on a Python that is too old. A virtual environment answers for its parent.
const DESCRIBE: &str = "import os, sys
if sys.version_info >= (3, 6):
    print(os.path.realpath(sys.executable), sys.base_prefix, sep='\\n')";

/// A real interpreter, never a shim or a virtual environment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Python {
    /// The program, with every link resolved.
    pub executable: PathBuf,
    /// Where it and its library are installed.
    pub prefix: PathBuf,
}

impl Python {
    /// The interpreter behind `wanted`; without one, the system's, or else the one on PATH.
    pub fn find(wanted: Option<&Path>) -> Result<Self> {
        match wanted {
            Some(program) => Self::ask(program).ok_or_else(|| Error::UnfitPython(program.into())),
            None => Self::of_system()
                .or_else(Self::on_path)
                .ok_or(Error::NoPython),
        }
    }

    /// The system's interpreter, judged by its name, since starting it would slow every command.
    pub(super) fn of_system() -> Option<Self> {
        let fit = |program: PathBuf| {
            let executable = fs_err::canonicalize(program).ok()?;
            let is_fit = executable.starts_with("/usr") && minor(&executable)? >= OLDEST_MINOR;
            let prefix = executable.parent()?.parent()?.to_owned();
            is_fit.then_some(Self { executable, prefix })
        };
        fit("/usr/bin/python3".into())
            .or_else(|| {
                versioned_in(Path::new("/usr/bin"))
                    .into_iter()
                    .find_map(fit)
            })
            .or_else(|| fit(PLATFORM_PYTHON.into()))
    }

    fn on_path() -> Option<Self> {
        let path = std::env::var_os("PATH")?;
        let programs = |directory: PathBuf| {
            std::iter::once(directory.join("python3")).chain(versioned_in(&directory))
        };
        std::env::split_paths(&path)
            .flat_map(programs)
            .find_map(|program| Self::ask(&program))
    }

    /// Runs `program` in the user's environment, which a shim needs to choose an interpreter.
    fn ask(program: &Path) -> Option<Self> {
        let description = stdout_of(std::process::Command::new(program).args(["-Ic", DESCRIBE]))?;
        let (executable, prefix) = description.split_once('\n')?;
        Some(Self {
            executable: executable.into(),
            prefix: probe::real(prefix),
        })
    }
}

/// Programs named like `python3.9`, newest first.
fn versioned_in(directory: &Path) -> Vec<PathBuf> {
    let mut programs = probe::children(directory);
    programs.retain(|path| name_of(path).starts_with("python3.") && minor(path).is_some());
    programs.sort_by_key(|path| std::cmp::Reverse(minor(path)));
    programs
}

fn minor(program: &Path) -> Option<u32> {
    name_of(program).split_once("python3.")?.1.parse().ok()
}
