//! YAML, read from the parser's events so that scalars keep their spelling and their line.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use hstore_spec::suggest;
use serde_saphyr::granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, StrInput};

use super::{Entry, Kind, Merge, Value};
use crate::error::{Error, Position, Result};

/// The most values in a file, counting each copy that an anchor or an alias makes.
const MAX_VALUES: usize = 200_000;

/// Text counts as one more value for each time that it has this many bytes.
const BYTES_PER_VALUE: usize = 64;

pub(super) fn parse(text: &str, file: &Arc<Path>) -> Result<Value> {
    let mut reader = Reader {
        events: Parser::new_from_str(text),
        file,
        anchors: HashMap::new(),
        values: 0,
    };
    let first = reader
        .value()?
        .unwrap_or_else(|| Value::empty(Position::File(file.clone())));
    while let Some(further) = reader.value()? {
        if !further.is_empty() {
            return Err(further
                .error("a second YAML document starts here")
                .hint("remove the `---` above it"));
        }
    }
    Ok(first)
}

struct Reader<'a> {
    events: Parser<'a, StrInput<'a>>,
    file: &'a Arc<Path>,
    /// Each anchored value, and how many values it holds.
    anchors: HashMap<usize, (Value, usize)>,
    values: usize,
}

impl Reader<'_> {
    /// The next value, or `None` where a list, a map or the file ends.
    fn value(&mut self) -> Result<Option<Value>> {
        while let Some(step) = self.events.next() {
            let (event, span) = step.map_err(|error| self.explain(&error))?;
            let place = Position::Line(self.file.clone(), span.start.line());
            let (anchor, before) = (event.anchor_id(), self.values);
            let is_quoted = matches!(&event, Event::Scalar { style, .. } if !matches!(style, ScalarStyle::Plain { .. }));
            let kind = match event {
                Event::Scalar { value, style, .. } => scalar(&value, style),
                Event::SequenceStart { .. } => self.list()?,
                Event::MappingStart { .. } => self.map()?,
                Event::Alias { anchor_id, .. } => self.alias(anchor_id, &place)?,
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => break,
                _ => continue,
            };
            let value = Value {
                place,
                kind,
                is_quoted,
            };
            let length = value.as_text().map_or(0, str::len);
            self.count(1 + length / BYTES_PER_VALUE, &value.place)?;
            if let Some(anchor) = anchor {
                let size = self.values - before;
                self.count(size, &value.place)?;
                self.anchors.insert(anchor, (value.clone(), size));
            }
            return Ok(Some(value));
        }
        Ok(None)
    }

    fn count(&mut self, values: usize, place: &Position) -> Result<()> {
        self.values += values;
        if self.values > MAX_VALUES {
            return Err(place.error(format_args!(
                "the file passes the limit of {MAX_VALUES} values, with its aliases written out"
            )));
        }
        Ok(())
    }

    fn alias(&mut self, anchor: usize, place: &Position) -> Result<Kind> {
        let (value, size) = self
            .anchors
            .get(&anchor)
            .ok_or_else(|| place.error("this alias is inside its own anchor"))?;
        let kind = value.kind.clone();
        self.count(*size, place).map(|()| kind)
    }

    fn list(&mut self) -> Result<Kind> {
        let items = std::iter::from_fn(|| self.value().transpose());
        items.collect::<Result<_>>().map(Kind::List)
    }

    fn map(&mut self) -> Result<Kind> {
        let mut entries: Vec<Entry> = Vec::new();
        let (mut keys, mut inherited) = (HashSet::new(), Vec::new());
        while let Some(written) = self.value()? {
            let value = self
                .value()?
                .unwrap_or_else(|| Value::empty(written.place.clone()));
            let (key, merge) = Merge::split(written.text()?);
            if key.starts_with(suggest::is_odd_space) {
                return Err(written.error("this key is not indented with ordinary spaces"));
            } else if key == "<<" {
                for map in value.items() {
                    inherited.extend_from_slice(map.entries()?);
                }
            } else if !keys.insert(key.to_owned())
                && let Some(first) = entries.iter().find(|entry| entry.key == key)
            {
                let cause = format!("`{key}` is given twice, first at {}", first.place);
                return Err(written.error(cause).hint("merge the two, or remove one"));
            } else {
                entries.push(Entry {
                    key: key.to_owned(),
                    place: written.place.clone(),
                    merge,
                    value,
                });
            }
        }
        entries.extend(
            inherited
                .into_iter()
                .filter(|entry| keys.insert(entry.key.clone())),
        );
        Ok(Kind::Map(entries))
    }

    fn explain(&self, error: &ScanError) -> Error {
        let found = Position::Line(self.file.clone(), error.marker().line()).error(error.kind());
        found.hint(match error.kind() {
            ErrorKind::TabNotAllowed
            | ErrorKind::TabInBlockIndentation
            | ErrorKind::TabInIndentation
            | ErrorKind::TabInPlainScalar => "YAML is indented with spaces, never tabs",
            ErrorKind::RecursionLimitExceeded => "lists and maps may be nested 255 deep",
            _ => "check the indentation, and put quotes around text that starts with `{`, `%`, `@` or `*`",
        })
    }
}

fn scalar(text: &str, style: ScalarStyle) -> Kind {
    if !matches!(style, ScalarStyle::Plain { .. }) {
        return Kind::Text(text.to_owned());
    }
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Kind::Empty,
        _ => Kind::Text(suggest::without_curly_quotes(text).to_owned()),
    }
}
