//! Runs the host's programs in a clean environment, and lists its directories.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use hstore_diagnostic::Logged;

/// Where the system's programs are. PATH is not asked: /usr/local, pyenv or conda may lead it.
pub(super) const PROGRAM_DIRECTORIES: [&str; 4] = ["/usr/bin", "/bin", "/usr/sbin", "/sbin"];

/// The system's program called `name`.
pub(super) fn system_program(name: &str) -> Option<PathBuf> {
    let mut places = PROGRAM_DIRECTORIES
        .iter()
        .map(|directory| Path::new(directory).join(name));
    places.find(|path| path.is_file())
}

/// A command with none of the user's variables, so that its answer is the same for everyone.
pub(super) fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command
        .env_clear()
        .env("PATH", PROGRAM_DIRECTORIES.join(":"))
        .env("LC_ALL", "C");
    command.current_dir("/").stdin(Stdio::null());
    command
}

/// What a command prints, if it succeeds.
pub(super) fn stdout_of(command: &mut Command) -> Option<String> {
    let output = command
        .logged()
        .output()
        .ok()
        .filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// The entries of a directory, sorted; none if it cannot be read.
pub(super) fn children(directory: impl AsRef<Path>) -> Vec<PathBuf> {
    let entries = fs_err::read_dir(directory.as_ref())
        .into_iter()
        .flatten()
        .flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// The last part of a path, or nothing if that is not text.
pub(super) fn name_of(path: &Path) -> &str {
    path.file_name().and_then(OsStr::to_str).unwrap_or_default()
}

/// `path` with its links resolved, or as it is if it leads nowhere.
pub(super) fn real(path: impl AsRef<Path>) -> PathBuf {
    fs_err::canonicalize(path.as_ref()).unwrap_or_else(|_| path.as_ref().to_owned())
}

/// The name that Debian gives to the folders for this processor's headers and libraries.
pub(super) fn multiarch() -> String {
    let processor = match std::env::consts::ARCH {
        "powerpc64" if cfg!(target_endian = "little") => "powerpc64le",
        processor => processor,
    };
    format!("{processor}-linux-gnu")
}

/// Where a prefix may keep its libraries.
pub(super) fn library_directories(prefix: &Path) -> [PathBuf; 3] {
    [
        prefix.join("lib").join(multiarch()),
        prefix.join("lib64"),
        prefix.join("lib"),
    ]
}

/// Where a prefix may keep its headers.
pub(super) fn include_directories(prefix: &Path) -> [PathBuf; 2] {
    [
        prefix.join("include"),
        prefix.join("include").join(multiarch()),
    ]
}
