//! A file and all that it includes, as one map of sections.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::document::{Kind, Value};
use crate::error::{Position, Result};
use crate::ignored::IgnoredKeys;
use crate::interpolation::{Scope, is_remote};
use crate::modules;
use crate::remote::{self, PinnedInclude};
use crate::spack::SpackLock;
use crate::text::{self, FileStates, read_settings, state_of};

/// The sections that Spack looks for in a folder of settings, each in a file of its name.
const SECTIONS: [&str; 15] = [
    "bootstrap",
    "cdash",
    "ci",
    "compilers",
    "concretizer",
    "config",
    "definitions",
    "develop",
    "env_vars",
    "mirrors",
    "modules",
    "packages",
    "repos",
    "toolchains",
    "upstreams",
];

/// The most files that are read for one project. Each may include the next more than once.
const MAX_FILES: usize = 1000;

/// The longest chain of includes.
const MAX_DEPTH: usize = 64;

/// A file and all that it includes.
pub(crate) struct Merged {
    pub(crate) sections: Value,
    /// What came from URLs and from git.
    pub(crate) includes: Vec<PinnedInclude>,
    /// Each path that was read or looked for.
    pub(crate) states: FileStates,
    /// The paths of the locks that are included, which hold answers and no settings.
    pub(crate) locks: Vec<Value>,
}

/// Reads a file or a folder of settings. What it includes lies under it, the earlier on top.
///
/// `text` stands in for the file's own.
pub(crate) fn read(
    path: &Path,
    text: Option<&str>,
    scope: Scope<'_>,
    ignored_keys: &mut IgnoredKeys,
) -> Result<Merged> {
    let mut layers = Layers {
        scope,
        ignored_keys,
        open: Vec::new(),
        files: 0,
        pins: BTreeSet::new(),
        states: FileStates::new(),
        locks: Vec::new(),
    };
    Ok(Merged {
        sections: match text {
            Some(text) => layers.text(path, text)?,
            None => layers.read(path)?,
        },
        includes: layers.pins.into_iter().collect(),
        states: layers.states,
        locks: layers.locks,
    })
}

struct Layers<'a> {
    scope: Scope<'a>,
    ignored_keys: &'a mut IgnoredKeys,
    /// The chain of includes that led here.
    open: Vec<PathBuf>,
    files: usize,
    pins: BTreeSet<PinnedInclude>,
    states: FileStates,
    locks: Vec<Value>,
}

impl Layers<'_> {
    fn read(&mut self, path: &Path) -> Result<Value> {
        if path.is_dir() {
            self.folder(path)
        } else {
            self.file(path)
        }
    }

    fn folder(&mut self, folder: &Path) -> Result<Value> {
        let mut merged = Value::empty(Position::File(folder.into()));
        // Until 1.0, a subfolder named for the platform ranked above its parent.
        for folder in [&folder.join("linux"), folder] {
            self.remember(folder, state_of(folder));
            for section in SECTIONS.into_iter().chain(["view", "include"]) {
                let file = folder.join(section).with_extension("yaml");
                if file.is_file() {
                    merged = merged.over(self.file(&file)?);
                }
            }
        }
        Ok(merged)
    }

    fn file(&mut self, path: &Path) -> Result<Value> {
        self.text(path, &read_settings(path)?)
    }

    fn remember(&mut self, path: &Path, state: Option<String>) {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        self.states.insert(path, state);
    }

    fn text(&mut self, path: &Path, text: &str) -> Result<Value> {
        self.files += 1;
        self.remember(path, Some(text::digest(text)));
        let mut sections = Value::parse(path, text)?;
        sections.entries()?;
        // `env` is what the heading was first called.
        if let Some(environment) = sections.remove("spack").or_else(|| sections.remove("env")) {
            environment.value.entries()?;
            // Keys beside the heading are there to hold anchors, or slipped out of it.
            for stray in sections.entries()? {
                self.ignored_keys
                    .ignore(format_args!("{} (outside {})", stray.key, environment.key));
            }
            sections = environment.value;
        }
        let mut sections = modules::with_sets(sections);
        let Some(includes) = sections.remove("include") else {
            return Ok(sections);
        };
        self.open.push(identity(path));
        for item in includes.value.items() {
            for included in self.locate(item)? {
                if self.admits(item, &included)? {
                    sections = sections.over(self.read(&included)?);
                }
            }
        }
        self.open.pop();
        Ok(sections)
    }

    /// The paths that an item of `include` names, fetched if need be.
    fn locate(&mut self, item: &Value) -> Result<Vec<PathBuf>> {
        if !self.scope.holds(item.get("when"))? {
            return Ok(Vec::new());
        }
        // Whether a server answers must not decide what is built, so `optional` does not excuse one.
        let (paths, pin) = if let Some(git) = item.get("git") {
            remote::repository(item, git, self.scope)?
        } else {
            let written = item.get("path").unwrap_or(item);
            let replacement = item.get("path_override_env_var").and_then(Value::as_text);
            let replacement =
                replacement.and_then(|name| self.scope.interpolation.environment.get(name));
            let text = self
                .scope
                .expand(replacement.map_or(written.text()?, String::as_str));
            let is_checked = text.starts_with("file://") && item.get("sha256").is_some();
            if !is_remote(&text) && !is_checked {
                return Ok(vec![self.scope.resolve(&text, written)?]);
            }
            remote::file(item, &text, self.scope)?
        };
        self.pins.insert(pin);
        Ok(paths)
    }

    /// Whether a path of `item` is to be read.
    fn admits(&mut self, item: &Value, path: &Path) -> Result<bool> {
        let optional = item.get("optional").map(Value::flag).transpose()?;
        if path.ends_with(SpackLock::FILE_NAME) && path.exists() {
            // The path as it is written names its group in our lock, on every machine.
            let written = item.get("path").filter(|_| item.get("sha256").is_none());
            let mut lock = written.unwrap_or(item).clone();
            if lock.as_text().is_none() {
                lock.kind = Kind::Text(path.display().to_string());
            }
            self.locks.push(lock);
            Ok(false)
        } else if self.open.contains(&identity(path)) {
            let written = item.get("path").unwrap_or(item).as_text();
            let text = written.map_or_else(|| path.display().to_string(), str::to_owned);
            Err(item.error(format_args!("`{text}` includes itself")))
        } else if self.files >= MAX_FILES || self.open.len() >= MAX_DEPTH {
            Err(item.error(format_args!(
                "the includes pass the limit of {MAX_FILES} files, or of {MAX_DEPTH} in a chain"
            )))
        } else if path.exists() {
            Ok(true)
        } else if optional == Some(true) {
            self.remember(path, None);
            Ok(false)
        } else {
            let error = item.error(format_args!(
                "the included `{}` does not exist",
                path.display()
            ));
            Err(error.hint("mend the path, or write the item as `path:` with `optional: true`"))
        }
    }
}

fn identity(path: &Path) -> PathBuf {
    fs_err::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}
