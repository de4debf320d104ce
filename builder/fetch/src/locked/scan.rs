//! Which lock files of a source its build may use.
//!
//! The choice depends on the source and the recipe alone, so a hash always means the same packages.

use std::path::{Path, PathBuf};

use hstore_diagnostic::Diagnostic;
use walkdir::{DirEntry, WalkDir};

use super::{Kind, Lock, Tool, cargo, go, node};
use crate::FetchError;

/// Folders whose projects a build leaves alone, unless the recipe names one.
const SIDE_FOLDERS: &str = "bench benches benchmarks doc docs example examples fixtures fuzz \
    node_modules test test-crates testdata tests vendor website";

/// Files at the top of a source that may point the build at a folder, as the recipe may.
const SIGNPOSTS: [&str; 3] = ["pyproject.toml", "setup.py", "go.work"];

/// What a source holds for its build's tools.
#[derive(Default)]
pub struct Scan {
    /// The lock files.
    pub locks: Vec<Lock>,
    /// The manifests that have dependencies and no lock file, if their tool has none at all.
    pub unlocked: Vec<PathBuf>,
}

/// A folder of a source that has a manifest or a lock file.
pub(super) struct Project<'a> {
    source: &'a Path,
    /// Its path in the source.
    pub(super) folder: &'a Path,
    /// The regular files of the whole source, by their paths in it.
    files: &'a [PathBuf],
    /// The family of the processor that the build is for, such as `x86_64`.
    pub(super) processor: &'a str,
}

/// Reads the lock files that `tools` would use in the unpacked `source` of `package@version`.
pub fn scan(
    source: &Path,
    (package, version): (&str, &str),
    tools: &[Tool],
    recipe: &str,
    processor: &str,
) -> Result<Scan, FetchError> {
    let files = files_of(source)?;
    let top = Project {
        source,
        folder: Path::new(""),
        files: &files,
        processor,
    };
    let signposts = SIGNPOSTS.iter().filter_map(|name| top.read(name));
    // `join_path("a", "b")` names a/b.
    let signposts = String::from_iter(signposts.chain([recipe.replace("\", \"", "/")]));

    let mut scan = Scan::default();
    for &tool in tools {
        let (manifest, lock_names) = file_names(tool);
        let locked = chosen_folders(&files, lock_names, &signposts);
        for &folder in &locked {
            let project = Project { folder, ..top };
            let found = |name: &&str| Some((folder.join(name), project.read(name)?));
            let Some((path, text)) = lock_names.iter().find_map(found) else {
                continue;
            };
            if has_own_packages(tool, &project) {
                continue;
            }
            let mut lock = Lock {
                owner: package.into(),
                owner_version: version.into(),
                path,
                kind: kind_of(tool, &text),
                contents: Default::default(),
            };
            let contents = lock.kind.format().read(&text, &project);
            lock.contents = contents.map_err(|cause| refusal(&lock, cause))?;
            scan.locks.push(lock);
        }
        if locked.is_empty() {
            let folders = chosen_folders(&files, &[manifest], &signposts).into_iter();
            let unlocked = folders.filter(|folder| needs_lock(tool, &Project { folder, ..top }));
            scan.unlocked
                .extend(unlocked.map(|folder| folder.join(manifest)));
        }
    }
    Ok(scan)
}

impl<'a> Project<'a> {
    /// The text of a regular file, by its path from the project's folder.
    pub(super) fn read(&self, name: impl AsRef<Path>) -> Option<String> {
        self.read_in_source(&self.folder.join(name))
    }

    /// The same by its path in the source. No link is followed, since one may lead to the user's files.
    pub(super) fn read_in_source(&self, path: &Path) -> Option<String> {
        self.files
            .binary_search_by(|file| (**file).cmp(path))
            .ok()?;
        let bytes = fs_err::read(self.source.join(path)).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// The path and text of each file of the whole source that has this name.
    pub(super) fn all_named(&self, name: &str) -> impl Iterator<Item = (&'a Path, String)> {
        let named = self.files.iter().filter(move |file| file.ends_with(name));
        named.filter_map(|file| Some((&**file, self.read_in_source(file)?)))
    }
}

fn files_of(source: &Path) -> std::io::Result<Vec<PathBuf>> {
    let is_wanted = |item: &DirEntry| item.file_name() != ".git";
    let mut files = Vec::new();
    for item in WalkDir::new(source).into_iter().filter_entry(is_wanted) {
        let item = item?;
        if item.file_type().is_file() {
            files.extend(item.path().strip_prefix(source).map(Path::to_owned));
        }
    }
    files.sort();
    Ok(files)
}

/// A tool's manifest, and its lock files with the one that it prefers first.
fn file_names(tool: Tool) -> (&'static str, &'static [&'static str]) {
    match tool {
        Tool::Cargo => ("Cargo.toml", &["Cargo.lock"]),
        Tool::Go => ("go.mod", &["go.sum"]),
        Tool::Npm => (
            "package.json",
            &["npm-shrinkwrap.json", "package-lock.json"],
        ),
        Tool::Yarn => ("package.json", &["yarn.lock"]),
    }
}

fn kind_of(tool: Tool, lock: &str) -> Kind {
    match tool {
        Tool::Cargo => Kind::Cargo,
        Tool::Go => Kind::Go,
        Tool::Npm => Kind::Npm,
        Tool::Yarn if lock.lines().any(|line| line == "__metadata:") => Kind::YarnBerry,
        Tool::Yarn => Kind::YarnClassic,
    }
}

/// Whether the source brings its dependencies along.
fn has_own_packages(tool: Tool, project: &Project<'_>) -> bool {
    match tool {
        Tool::Cargo => cargo::is_vendored(project),
        Tool::Go => project.read("vendor/modules.txt").is_some(),
        Tool::Npm | Tool::Yarn => false,
    }
}

fn needs_lock(tool: Tool, project: &Project<'_>) -> bool {
    let has_dependencies = match tool {
        Tool::Cargo => cargo::has_dependencies(project),
        Tool::Go => go::has_dependencies(project),
        Tool::Npm | Tool::Yarn => node::has_dependencies(project),
    };
    has_dependencies && !has_own_packages(tool, project)
}

/// Of the folders that hold one of `names`: the outermost, and those that `signposts` point at.
fn chosen_folders<'a>(files: &'a [PathBuf], names: &[&str], signposts: &str) -> Vec<&'a Path> {
    let named = |file: &&PathBuf| names.iter().any(|name| file.ends_with(name));
    let mut folders = Vec::from_iter(files.iter().filter(named).flat_map(|file| file.parent()));
    folders.sort();
    folders.dedup();
    let is_outermost = |folder: &Path| {
        let mut above = folder.ancestors().skip(1);
        !above.any(|parent| folders.binary_search(&parent).is_ok())
    };
    let is_chosen = |folder: &&Path| {
        is_outermost(folder) && !is_aside(folder) || mentions(signposts, &folder.to_string_lossy())
    };
    folders.iter().copied().filter(is_chosen).collect()
}

fn is_aside(folder: &Path) -> bool {
    folder.iter().any(|part| {
        part.as_encoded_bytes().starts_with(b".")
            || SIDE_FOLDERS.split_whitespace().any(|name| part == name)
    })
}

/// Whether a path in `text` starts with `folder`.
fn mentions(text: &str, folder: &str) -> bool {
    !folder.is_empty()
        && text.match_indices(folder).any(|(start, _)| {
            let (before, after) = (&text[..start], &text[start + folder.len()..]);
            let opens = ["\"", "'", "./", "}/"];
            opens.iter().any(|mark| before.ends_with(mark))
                && after.starts_with(['"', '\'', '/', ' ', '\n'])
        })
}

fn refusal(lock: &Lock, cause: Diagnostic) -> FetchError {
    let hint = format!(
        "to let its build download for itself, run `hstore config set packages.{}.network true`",
        lock.owner
    );
    FetchError::Locked(
        cause
            .about(format_args!("cannot use {lock}"))
            .with_hints([hint]),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_outermost_lock_files_count_and_those_that_are_named() {
        let files = [
            "bindings/python/go.sum",
            "cli/go.sum",
            "cli/gopls/go.sum",
            "cli/tools/go.sum",
            "examples/demo/go.sum",
            "tests/broken/go.sum",
            ".github/check/go.sum",
        ]
        .map(PathBuf::from);
        let recipe = r#"url = "https://example.org/cli/tools/1.tar.gz"
            with working_dir("cli/gopls"): go("build", "./examples/demo/...")"#;
        assert_eq!(
            chosen_folders(&files, &["go.sum"], recipe),
            ["bindings/python", "cli", "cli/gopls", "examples/demo"].map(Path::new)
        );
    }
}
