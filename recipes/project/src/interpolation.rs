//! What a file may ask about the machine that reads it: variables in paths, and `when:`.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use hstore_diagnostic::Diagnostic;

use crate::document::Value;
use crate::error::Result;
use crate::remote::Fetch;

/// Evaluates a `when:` expression, or says why it cannot.
pub type Condition<'a> = dyn Fn(&str) -> std::result::Result<bool, Diagnostic> + 'a;

/// The values with which a file's variables are filled in, and the evaluator of its `when:`.
pub struct Interpolation<'a> {
    /// The values of Spack's own variables, by lower-case name: `os`, `target`, `user` and so on.
    pub variables: BTreeMap<&'static str, String>,
    /// The variables of the process, which come second.
    pub environment: BTreeMap<String, String>,
    /// Evaluates `when:`, which is untrusted Python.
    pub condition: Box<Condition<'a>>,
    /// Fetches what is included from elsewhere.
    pub fetch: Box<Fetch<'a>>,
}

impl Interpolation<'_> {
    /// Fills in the variables of `text`, which belongs to no project.
    pub fn expand(&self, text: &str) -> String {
        Scope {
            interpolation: self,
            folder: Path::new("."),
        }
        .expand(text)
    }
}

/// The interpolation for one project, whose folder is `$env`.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub(crate) interpolation: &'a Interpolation<'a>,
    pub(crate) folder: &'a Path,
}

impl<'a> Scope<'a> {
    /// The scope of a file, or of a folder of settings.
    pub(crate) fn of(path: &'a Path, interpolation: &'a Interpolation<'a>) -> Self {
        let folder = if path.is_dir() {
            path
        } else {
            path.parent().unwrap_or(path)
        };
        Self {
            interpolation,
            folder,
        }
    }

    /// Whether a `when:` holds. An absent one does.
    pub(crate) fn holds(&self, when: Option<&Value>) -> Result<bool> {
        let Some(when) = when else { return Ok(true) };
        let expression = when.text()?;
        match expression {
            "True" | "true" => Ok(true),
            "False" | "false" => Ok(false),
            _ => (self.interpolation.condition)(expression).map_err(|cause| {
                let error = when.error(format_args!("cannot evaluate `{expression}`: {cause}"));
                cause.hints.into_iter().fold(error, crate::Error::hint)
            }),
        }
    }

    /// Fills in `$name` and `${name}`. A name with no value stays as it is, as in Spack.
    pub(crate) fn expand(&self, text: &str) -> String {
        let mut pieces = text.split('$');
        let mut expanded = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (name, rest) = match piece.strip_prefix('{') {
                Some(braced) => braced.split_once('}').unwrap_or_default(),
                None => piece.split_at(
                    piece
                        .find(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                        .unwrap_or(piece.len()),
                ),
            };
            match self.variable(name) {
                Some(value) => expanded.extend([&value, rest]),
                None => expanded.extend(["$", piece]),
            }
        }
        expanded
    }

    fn variable(&self, name: &str) -> Option<String> {
        let Interpolation {
            variables,
            environment,
            ..
        } = self.interpolation;
        let own = match name.to_ascii_lowercase().as_str() {
            "env" => {
                return Some(
                    std::path::absolute(self.folder.join("."))
                        .ok()?
                        .components()
                        .as_path()
                        .display()
                        .to_string(),
                );
            }
            "architecture" => variables.get("arch"),
            "operating_system" => variables.get("os"),
            other => variables.get(other),
        };
        own.or_else(|| environment.get(name)).cloned()
    }

    /// An absolute path. A relative one starts at the folder of the file that holds it.
    pub(crate) fn path(&self, value: &Value) -> Result<PathBuf> {
        self.resolve(value.text()?, value)
    }

    /// [`path`](Self::path), for text that stands in for `origin`.
    pub(crate) fn resolve(&self, text: &str, origin: &Value) -> Result<PathBuf> {
        let expanded = self.expand(text.strip_prefix("file://").unwrap_or(text));
        let home = self.interpolation.environment.get("HOME").map(Path::new);
        let path = hstore_fs::expand_tilde(Path::new(&expanded), home).ok_or_else(|| {
            let error = origin.error(format_args!("cannot tell which home `{text}` means"));
            error.hint("write the path out; only `~/` is expanded, from $HOME")
        })?;
        let folder = origin
            .place
            .file()
            .and_then(Path::parent)
            .unwrap_or(self.folder);
        let absolute =
            std::path::absolute(folder.join(path)).map_err(|error| origin.error(error))?;
        Ok(absolute
            .components()
            .filter(|part| *part != Component::CurDir)
            .collect())
    }

    /// A URL with its variables filled in, or a local path made absolute.
    pub(crate) fn location(&self, value: &Value) -> Result<String> {
        let text = self.expand(value.text()?);
        if is_remote(&text) {
            Ok(text)
        } else {
            Ok(self.path(value)?.display().to_string())
        }
    }
}

/// Whether text names something on another machine, as `https://...` and `git@host:...` do.
pub(crate) fn is_remote(text: &str) -> bool {
    text.split_once(':')
        .is_some_and(|(start, _)| start != "file" && !start.contains('/'))
}
