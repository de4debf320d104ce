//! Spack's `index.json`, which lists the builds of a tree or of a cache.
//!
//! That of a public cache has hundreds of megabytes, so it is read one record at a time.

use std::fmt;
use std::io::{BufReader, Read};

use hstore_diagnostic::{Result, bail};
use hstore_project::spack::SpackNode;
use serde::de::{DeserializeSeed, Deserializer, Error as _, IgnoredAny, MapAccess, Visitor};
use serde_json::Value as Json;

use crate::pack::Row;

/// The newest version of the format that is read.
pub(crate) const FORMAT: u32 = 8;

/// The size in bytes of the largest index, once it is uncompressed.
pub(crate) const MAX_INDEX_SIZE: u64 = 2 << 30;

const MAX_RECORDS: usize = 1_000_000;

/// Whose index it is.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Tree,
    Cache,
}

struct Reading<'a> {
    kind: Kind,
    take: &'a mut dyn FnMut(Row),
    version: Option<String>,
    has_installs: bool,
    records: usize,
    /// Why each record that was left out could not be read.
    unreadable: Vec<String>,
}

/// The maps of the file, from the outside in.
#[derive(Clone, Copy)]
enum Level {
    File,
    Database,
    Installs,
}

/// Gives `take` each record of an index. Returns why the records that it left out could not be read.
pub(crate) fn read(index: impl Read, kind: Kind, take: &mut dyn FnMut(Row)) -> Result<Vec<String>> {
    let mut reading = Reading {
        kind,
        take,
        version: None,
        has_installs: false,
        records: 0,
        unreadable: Vec::new(),
    };
    let mut index = BufReader::with_capacity(1 << 16, index.take(MAX_INDEX_SIZE));
    let parsed = Map(&mut reading, Level::File)
        .deserialize(&mut serde_json::Deserializer::from_reader(&mut index));
    let major = |version: &String| version.split('.').next()?.parse::<u32>().ok();
    if let Some(found) = reading
        .version
        .as_ref()
        .and_then(major)
        .filter(|it| *it > FORMAT)
    {
        bail!(
            "its index has format {found}, and this hstore reads Spack's up to format {FORMAT}",
            hint = "upgrade hstore"
        );
    }
    let cause = match parsed {
        Err(_) if index.get_ref().limit() == 0 => {
            bail!(
                "its index is over the limit of {} GiB",
                MAX_INDEX_SIZE >> 30
            )
        }
        Err(error) => error.to_string(),
        Ok(()) if reading.version.is_none() => "it states no version".into(),
        Ok(()) if !reading.has_installs => "it has no list of builds".into(),
        Ok(()) if reading.records > 0 && reading.records == reading.unreadable.len() => {
            reading.unreadable.swap_remove(0)
        }
        Ok(()) => return Ok(reading.unreadable),
    };
    bail!("its index is damaged: {cause}", hint = "{}", kind.remedy())
}

impl Kind {
    pub(crate) fn remedy(self) -> &'static str {
        match self {
            Self::Tree => "the tree's owner can write it again with `spack reindex`",
            Self::Cache => "the cache's owner can write it with `spack buildcache update-index`",
        }
    }
}

impl Reading<'_> {
    fn add(&mut self, hash: &str, record: &Json) {
        self.records += 1;
        let spec = match SpackNode::parse(Some(hash), &record["spec"]) {
            Ok(spec) => spec,
            Err(cause) => return self.unreadable.push(cause),
        };
        let prefix = record["path"].as_str().filter(|path| path.starts_with('/'));
        let (is_present, prefix) = match self.kind {
            // The prefix of a deprecated build is a link to another's.
            Kind::Tree => (
                record["installed"] == true
                    && record["deprecated_for"].is_null()
                    && prefix.is_some(),
                prefix.map(Into::into),
            ),
            Kind::Cache => (record["in_buildcache"] != false, None),
        };
        (self.take)(Row {
            spec,
            is_present,
            prefix,
        });
    }
}

struct Map<'a, 'r>(&'a mut Reading<'r>, Level);

impl<'de> DeserializeSeed<'de> for Map<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for Map<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let Self(reading, level) = self;
        while let Some(key) = map.next_key::<String>()? {
            match (level, key.as_str()) {
                (Level::File, "database") => map.next_value_seed(Map(reading, Level::Database))?,
                (Level::Database, "version") => {
                    let version = map.next_value::<Json>()?.to_string();
                    reading.version = Some(version.trim_matches('"').to_owned());
                }
                (Level::Database, "installs") => {
                    reading.has_installs = true;
                    map.next_value_seed(Map(reading, Level::Installs))?;
                }
                (Level::Installs, _) if reading.records == MAX_RECORDS => {
                    return Err(A::Error::custom(format_args!(
                        "it passes the limit of {MAX_RECORDS} builds"
                    )));
                }
                (Level::Installs, hash) => reading.add(hash, &map.next_value()?),
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }
}
