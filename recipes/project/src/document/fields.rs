//! Reading a map key by key, so that no key goes unnoticed.

use super::{Entry, Value};
use crate::error::Result;

/// The keys of a map that have not been read yet.
pub(crate) struct Fields<'a> {
    map: &'a Value,
    unread: Vec<&'a Entry>,
}

impl Value {
    pub(crate) fn fields(&self) -> Result<Fields<'_>> {
        Ok(Fields {
            map: self,
            unread: self.entries()?.iter().collect(),
        })
    }
}

impl<'a> Fields<'a> {
    /// Takes a key. One with nothing after it counts as absent.
    pub(crate) fn take(&mut self, key: &str) -> Option<&'a Value> {
        let position = self.unread.iter().position(|entry| entry.key == key)?;
        let value = &self.unread.remove(position).value;
        (!matches!(value.kind, super::Kind::Empty)).then_some(value)
    }

    pub(crate) fn require(&mut self, key: &str) -> Result<&'a Value> {
        self.take(key)
            .ok_or_else(|| self.map.error(format_args!("`{key}` is missing here")))
    }

    /// Takes and reads a key that may be absent.
    pub(crate) fn read<T>(
        &mut self,
        key: &str,
        read: impl FnOnce(&'a Value) -> Result<T>,
    ) -> Result<Option<T>> {
        self.take(key).map(read).transpose()
    }

    /// Takes a list, and reads each item.
    pub(crate) fn list<T>(
        &mut self,
        key: &str,
        read: impl FnMut(&'a Value) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.take(key)
            .into_iter()
            .flat_map(Value::items)
            .map(read)
            .collect()
    }

    /// Takes a map.
    pub(crate) fn map(&mut self, key: &str) -> Result<&'a [Entry]> {
        Ok(self.read(key, Value::entries)?.unwrap_or_default())
    }

    /// The keys that nobody took.
    pub(crate) fn rest(self) -> impl Iterator<Item = &'a Entry> {
        self.unread.into_iter()
    }

    /// Refuses any key that nobody took.
    pub(crate) fn finish(self, known: &str) -> Result<()> {
        self.rest().next().map_or(Ok(()), |entry| {
            let error = entry
                .place
                .error(format_args!("unknown key `{}`", entry.key));
            Err(error.hint(format!("the keys here are {known}")))
        })
    }
}
