//! One source of settings.

use std::{
    ops::Range,
    path::{Path, PathBuf},
};

use hstore_diagnostic::{Context as _, Diagnostic, Error, Result, bail};
use hstore_spec::suggest;
use serde::de::{DeserializeOwned, IntoDeserializer};
use toml::{Table, Value, de::DeTable};

use super::{Key, Kind};
use crate::environment::expand_tilde;

/// The newest format of settings that this hstore reads. A file may state its own as `format`.
const FORMAT: i64 = 1;

/// The settings of one file, or of the environment, or of the flags.
#[derive(Clone)]
pub struct Layer {
    /// The file's path, or words for where the values came from.
    pub origin: String,
    /// The directory that relative paths start from.
    pub directory: PathBuf,
    /// The values, with paths as they were written.
    pub table: Table,
    /// The file's text, for pointing at mistakes.
    text: String,
}

impl Layer {
    /// Settings that come from no text of our own, such as a variable or a project's file.
    pub fn new(origin: impl ToString, directory: &Path, table: Table) -> Self {
        Self {
            origin: origin.to_string(),
            directory: directory.into(),
            table,
            text: String::new(),
        }
    }

    /// Reads a file. One that does not exist holds no settings.
    pub(super) fn read(path: &Path) -> Result<Self> {
        Self::parse(path, read_text(path)?)
    }

    pub(super) fn parse(path: &Path, text: String) -> Result<Self> {
        let directory = std::path::absolute(path)?
            .parent()
            .map(PathBuf::from)
            .unwrap_or_default();
        let mut layer = Self {
            text,
            ..Self::new(path.display(), &directory, Table::new())
        };
        layer.table = layer
            .text
            .parse()
            .map_err(|error| layer.syntax_error(&error))?;
        match layer.table.remove("format") {
            None | Some(Value::Integer(1..=FORMAT)) => {}
            Some(format) => bail!(
                "{} has format {format}, and this hstore reads format {FORMAT}",
                layer.origin,
                hint = "upgrade hstore"
            ),
        }
        for (name, value) in &layer.table {
            let checked = Key::find(name).and_then(|key| key.check(value));
            checked.with_context(|| format!("cannot use {}", layer.place_of(name)))?;
        }
        Ok(layer)
    }

    /// The value of a top-level setting, with a path made absolute.
    pub(super) fn value(&self, key: &Key) -> Option<Value> {
        match (key.kind, self.table.get(key.name)?) {
            (Kind::Path, Value::String(path)) => Some(
                self.resolve(Path::new(path))
                    .to_string_lossy()
                    .as_ref()
                    .into(),
            ),
            (_, value) => Some(value.clone()),
        }
    }

    /// `path` as this layer means it.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        self.directory.join(expand_tilde(path))
    }

    /// A `mistake` in the merged table `name`, with its line, if this layer's part has it too.
    pub(super) fn locate<T: DeserializeOwned>(
        &self,
        name: &str,
        mistake: &toml::de::Error,
    ) -> Option<Error> {
        let spanned = DeTable::parse(&self.text)
            .ok()
            .and_then(|file| file.into_inner().remove(name));
        let own = match spanned {
            Some(spanned) => T::deserialize(spanned.into_deserializer()).err()?,
            None => self.table.get(name)?.clone().try_into::<T>().err()?,
        };
        let is_same = own.message().starts_with(mistake.message().trim_end());
        is_same.then(|| self.error(own.span(), own.message()))
    }

    fn place_of(&self, name: &str) -> String {
        let file = DeTable::parse(&self.text).ok();
        self.place(file.and_then(|file| Some(file.get_ref().get_key_value(name)?.0.span().start)))
    }

    fn place(&self, offset: Option<usize>) -> String {
        match offset {
            Some(offset) => format!("{}:{}", self.origin, self.line_number(offset)),
            None => self.origin.clone(),
        }
    }

    fn line_number(&self, offset: usize) -> usize {
        self.text[..offset].matches('\n').count() + 1
    }

    /// The parser names only the second of two equal keys. The first is the nearest line above that
    /// starts in the same way.
    fn syntax_error(&self, error: &toml::de::Error) -> Error {
        // The parser's errors have no kinds, only messages.
        let is_duplicate = error.message().contains("duplicate");
        let first = is_duplicate
            .then(|| error.span())
            .flatten()
            .and_then(|span| {
                let line_start = self.line_start(span.start);
                let start = self.text[line_start..span.end].trim_start();
                let lines: Vec<_> = self.text[..line_start].lines().collect();
                lines.iter().rposition(|line| {
                    line.trim_start()
                        .strip_prefix(start)
                        .is_some_and(|rest| rest.starts_with([' ', '\t', '=', ']']))
                })
            });
        match first {
            Some(line) => self.error(
                error.span(),
                &format!("this key is already set on line {}", line + 1),
            ),
            None => self.error(error.span(), error.message()),
        }
    }

    fn line_start(&self, offset: usize) -> usize {
        self.text[..offset]
            .rfind('\n')
            .map_or(0, |newline| newline + 1)
    }

    fn error(&self, span: Option<Range<usize>>, message: &str) -> Error {
        let mut mistake = Diagnostic::new(message.trim_end());
        if let Some(span) = &span {
            let start = self.line_start(span.start);
            let line = self.text[start..].lines().next().unwrap_or_default();
            let within = |offset: usize| line.floor_char_boundary(offset - start);
            mistake.message = format!(
                "{mistake}\n{}",
                suggest::underline(line, within(span.start)..within(span.end))
            );
            mistake
                .hints
                .extend(suggest::lookalike(line).map(|advice| format!("this line {advice}")));
        }
        Error::from(mistake).context(format!(
            "cannot use {}",
            self.place(span.map(|span| span.start))
        ))
    }
}

/// The text of a settings file, which is empty if there is no such file.
pub(super) fn read_text(path: &Path) -> Result<String> {
    match fs_err::metadata(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(String::new()),
        _ => Ok(hstore_project::read_settings(path)?),
    }
}
