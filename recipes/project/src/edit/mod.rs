//! Adding and dropping roots in the text of a project's file, with its comments and layout kept.
//!
//! Only the bytes of one item change. Each result is parsed again and compared with what was meant,
//! so a layout that is not understood is refused, and never damaged.

mod list;

use std::path::Path;

use hstore_spec::Spec;

use self::list::List;
use crate::document::{Entry, Value, is_toml};
use crate::error::{Error, Position, Result};

/// The text of a project's file, seen as the list of roots at its top.
pub struct RootEditor<'a> {
    file: &'a Path,
    /// With `\n` for each end of a line.
    text: String,
    has_crlf: bool,
    document: Value,
}

impl<'a> RootEditor<'a> {
    /// Parses `text`, whose format is told by the name of `file`.
    pub fn new(file: &'a Path, text: &str) -> Result<Self> {
        let has_crlf = text.contains("\r\n");
        let text = text.replace("\r\n", "\n");
        Ok(Self {
            file,
            document: Value::parse(file, &text)?,
            text,
            has_crlf,
        })
    }

    /// The spec of each item. A matrix, a group or the name of a definition has none.
    pub fn specs(&self) -> Vec<Option<Spec>> {
        let parse = |text: Option<String>| text?.parse().ok();
        self.items().into_iter().map(parse).collect()
    }

    /// Adds an item at the end, and the list if there is none.
    pub fn push(&mut self, spec: &Spec) -> Result<()> {
        if self.entry().is_none() {
            self.accept(self.with_empty_list(), Vec::new())?;
        }
        let mut expected = self.items();
        expected.push(Some(spec.to_string()));
        let edited = self.list()?.with_pushed(&self.quoted(spec));
        self.accept(edited, expected)
    }

    /// Puts `spec` in the place of an item.
    pub fn replace(&mut self, position: usize, spec: &Spec) -> Result<()> {
        let mut expected = self.items();
        expected[position] = Some(spec.to_string());
        let edited = self.list()?.with_replaced(position, &self.quoted(spec));
        self.accept(edited, expected)
    }

    /// Takes an item out. A comment beside it stays.
    pub fn remove(&mut self, position: usize) -> Result<()> {
        let mut expected = self.items();
        expected.remove(position);
        let edited = self.list()?.without(position);
        self.accept(edited, expected)
    }

    /// The edited text.
    pub fn into_text(self) -> String {
        if self.has_crlf {
            self.text.replace('\n', "\r\n")
        } else {
            self.text
        }
    }

    /// What stands under `spack:`, or else the whole file.
    fn sections(&self) -> &Value {
        self.heading().map_or(&self.document, |entry| &entry.value)
    }

    fn heading(&self) -> Option<&Entry> {
        find(&self.document, ["spack", "env"])
    }

    fn entry(&self) -> Option<&Entry> {
        find(self.sections(), ["roots", "specs"])
    }

    fn items(&self) -> Vec<Option<String>> {
        let items = self.entry().into_iter().flat_map(|list| list.value.items());
        items
            .map(|item| item.as_text().map(str::to_owned))
            .collect()
    }

    fn list(&self) -> Result<List<'_>> {
        let list = self
            .entry()
            .and_then(|entry| List::after_key(&self.text, self.start_of(entry), &entry.key));
        list.filter(|list| list.len() == self.items().len())
            .ok_or_else(|| self.refusal())
    }

    /// The offset of the line that a key is on.
    fn start_of(&self, entry: &Entry) -> usize {
        let Position::Line(_, line) = entry.place else {
            return 0;
        };
        let above = self.text.split_inclusive('\n').take(line - 1);
        above.map(str::len).sum()
    }

    fn with_empty_list(&self) -> String {
        let first = self.sections().entries().unwrap_or_default().first();
        let mut text = self.text.clone();
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        match first.map(|entry| self.start_of(entry)) {
            _ if is_toml(self.file) => {
                // A comment that touches the first key is about that key.
                let head = text.lines().take_while(|line| line.starts_with('#'));
                let end: usize = head.map(|line| line.len() + 1).sum();
                let is_apart = text[end..].is_empty() || text[end..].starts_with('\n');
                text.insert_str(if is_apart { end } else { 0 }, "roots = []\n");
            }
            Some(start) => {
                let line = format!("{}specs:\n", list::indentation(&text, start));
                text.insert_str(start, &line);
            }
            None if self.heading().is_some() => text.push_str("  specs:\n"),
            None => text.push_str("spack:\n  specs:\n"),
        }
        text
    }

    fn quoted(&self, spec: &Spec) -> String {
        let text = spec.to_string();
        let is_plain =
            |letter: char| letter.is_ascii_alphanumeric() || "@+~%^=._-/ ".contains(letter);
        if is_toml(self.file) {
            toml::Value::String(text).to_string()
        } else if text.chars().all(is_plain) {
            text
        } else {
            serde_json::Value::String(text).to_string()
        }
    }

    fn accept(&mut self, text: String, expected: Vec<Option<String>>) -> Result<()> {
        let edited = Self::new(self.file, &text).map_err(|_| self.refusal())?;
        if edited.entry().is_none() || edited.items() != expected {
            return Err(self.refusal());
        }
        (self.text, self.document) = (edited.text, edited.document);
        Ok(())
    }

    fn refusal(&self) -> Error {
        let whole = Position::File(self.file.into());
        let place = self.entry().map_or(&whole, |entry| &entry.place);
        place
            .error("the roots are not written as a plain list, so hstore cannot edit them")
            .hint("edit the file yourself, and run `hstore sync`")
    }
}

fn find<'v>(map: &'v Value, keys: [&str; 2]) -> Option<&'v Entry> {
    let entries = map.entries().unwrap_or_default();
    keys.into_iter()
        .find_map(|key| entries.iter().find(|entry| entry.key == key))
}
