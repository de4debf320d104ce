//! YAML, read from the parser's events so that scalars keep their spelling and their line.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use serde_saphyr::granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, StrInput};

use super::{Entry, Kind, Merge, Value};
use crate::error::{Error, Place, Result};

/// The most values in a file once aliases are written out, which can multiply them.
const MAX_VALUES: usize = 1_000_000;

pub(super) fn parse(text: &str, file: &Arc<Path>) -> Result<Value> {
    let mut reader = Reader {
        events: Parser::new_from_str(text),
        file,
        anchors: HashMap::new(),
        values: 0,
    };
    let first = reader
        .value()?
        .unwrap_or_else(|| Value::empty(Place::File(file.clone())));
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
            let place = Place::Line(self.file.clone(), span.start.line());
            let (anchor, before) = (event.anchor_id(), self.values);
            let kind = match event {
                Event::Scalar { value, style, .. } => scalar(&value, style),
                Event::SequenceStart { .. } => self.list()?,
                Event::MappingStart { .. } => self.map()?,
                Event::Alias { anchor_id, .. } => self.alias(anchor_id, &place)?,
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => break,
                _ => continue,
            };
            self.values += 1;
            let value = Value { place, kind };
            if let Some(anchor) = anchor {
                self.anchors
                    .insert(anchor, (value.clone(), self.values - before));
            }
            return Ok(Some(value));
        }
        Ok(None)
    }

    fn alias(&mut self, anchor: usize, place: &Place) -> Result<Kind> {
        let (value, size) = self
            .anchors
            .get(&anchor)
            .ok_or_else(|| place.error("this alias is inside its own anchor"))?;
        self.values += size;
        if self.values > MAX_VALUES {
            return Err(place.error(format_args!("aliases make more than {MAX_VALUES} values")));
        }
        Ok(value.kind.clone())
    }

    fn list(&mut self) -> Result<Kind> {
        let items = std::iter::from_fn(|| self.value().transpose());
        items.collect::<Result<_>>().map(Kind::List)
    }

    fn map(&mut self) -> Result<Kind> {
        let mut entries: Vec<Entry> = Vec::new();
        let mut inherited = Vec::new();
        while let Some(written) = self.value()? {
            let value = self
                .value()?
                .unwrap_or_else(|| Value::empty(written.place.clone()));
            let (key, merge) = Merge::split(written.text()?);
            if key == "<<" {
                for map in value.items() {
                    inherited.extend_from_slice(map.entries()?);
                }
            } else if let Some(first) = entries.iter().find(|entry| entry.key == key) {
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
        for entry in inherited {
            if entries.iter().all(|own| own.key != entry.key) {
                entries.push(entry);
            }
        }
        Ok(Kind::Map(entries))
    }

    fn explain(&self, error: &ScanError) -> Error {
        let found = Place::Line(self.file.clone(), error.marker().line()).error(error.kind());
        found.hint(match error.kind() {
            ErrorKind::TabNotAllowed
            | ErrorKind::TabInBlockIndentation
            | ErrorKind::TabInIndentation
            | ErrorKind::TabInPlainScalar => "YAML is indented with spaces, never tabs",
            _ => "check the indentation, and put quotes around text that starts with `{`, `%`, `@` or `*`",
        })
    }
}

fn scalar(text: &str, style: ScalarStyle) -> Kind {
    if matches!(style, ScalarStyle::Plain { .. })
        && matches!(text, "" | "~" | "null" | "Null" | "NULL")
    {
        Kind::Empty
    } else {
        Kind::Text(text.to_owned())
    }
}
