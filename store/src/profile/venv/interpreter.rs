//! The Python beneath a virtual environment.

use std::path::{Path, PathBuf};

use hstore_spec::Node;

use crate::elf::Linkage;

/// A Python 3, in the store or on the host.
pub(super) struct Interpreter {
    pub(super) prefix: PathBuf,
    pub(super) program: PathBuf,
    pub(super) version: String,
    /// The program, with links resolved.
    real: PathBuf,
    /// Such as `3.11`.
    series: String,
}

impl Interpreter {
    /// Finds the program of a node. A script is of no use: Python would not see the link to it.
    pub(super) fn find(node: &Node, prefix: &Path) -> Option<Self> {
        let version = node.version.to_string();
        let series = series_of(&version).unwrap_or_default();
        let names = [&format!("python{series}"), "python3", "python"];
        let mut programs = names.into_iter().map(|name| prefix.join("bin").join(name));
        let program = programs.find(|program| Linkage::of(program).is_some())?;
        let real = fs_err::canonicalize(&program).ok()?;
        let named = real.file_name()?.to_str()?.strip_prefix("python");
        Some(Self {
            series: named.and_then(series_of).or(series_of(&version))?,
            prefix: prefix.to_owned(),
            program,
            version,
            real,
        })
    }

    /// What it is called in an environment's `bin`.
    pub(super) fn names(&self) -> [String; 3] {
        self.versions().map(|version| format!("python{version}"))
    }

    /// The endings that its name, and pip's, may have.
    pub(super) fn versions(&self) -> [&str; 3] {
        ["", "3", &self.series]
    }

    /// Where it looks for packages in an environment.
    pub(super) fn site_packages(&self) -> PathBuf {
        let has_library = |name: &str| self.prefix.join("lib").join(name).join("os.py").exists();
        let (usual, free_threaded) = (
            format!("python{}", self.series),
            format!("python{}t", self.series),
        );
        let name = if !has_library(&usual) && has_library(&free_threaded) {
            free_threaded
        } else {
            usual
        };
        Path::new("lib").join(name).join("site-packages")
    }

    /// Whether a path leads to it.
    pub(super) fn is_at(&self, path: &str) -> bool {
        path.starts_with('/') && fs_err::canonicalize(path).is_ok_and(|real| real == self.real)
    }
}

/// `3.11` for `3.11.2`. Python 2 has no virtual environments of its own.
fn series_of(version: &str) -> Option<String> {
    let minor = version.strip_prefix("3.")?;
    let minor = minor
        .split(|letter: char| !letter.is_ascii_digit())
        .next()?;
    (!minor.is_empty()).then(|| format!("3.{minor}"))
}
