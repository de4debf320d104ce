//! What a generation records of its modules: `.hstore/modules.json`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use hstore_diagnostic::{Error, Result};
use hstore_spec::EntryHash;
use hstore_store::disk;
use hstore_store::format::{Digest, FormatError, parse_versioned};
use hstore_store::profile::{Draft, Generation};
use serde::{Deserialize, Serialize};

use super::Place;
use crate::modules::Files;
use crate::modules::syntax::{Language, Listing};
use crate::modules::tree::CORE;

const PATH: &str = ".hstore/modules.json";
const FORMAT: u32 = 1;

/// The trees of modules in one generation.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Index {
    format: u32,
    pub(super) trees: Vec<IndexedTree>,
    /// The roots that a partial sync kept from an earlier generation.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) kept: Vec<EntryHash>,
}

/// One folder of modules in a generation.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct IndexedTree {
    /// Where it is in the generation.
    pub(super) folder: PathBuf,
    /// Where it is offered, under `modules` in the home.
    pub(super) place: PathBuf,
    /// Where people reach it, which is a link to that place or the place itself.
    pub(super) root: PathBuf,
    pub(super) modules: Vec<IndexedModule>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct IndexedModule {
    pub(super) listing: Listing,
    /// The digest of its file.
    pub(super) digest: Digest,
}

impl Index {
    /// Records the files that a generation has under `folder`, which several trees may share.
    pub(crate) fn add(&mut self, folder: &Path, place: &Place, root: &Path, files: &Files) {
        let modules = files.modules.iter().map(|(listing, text)| IndexedModule {
            listing: listing.clone(),
            digest: Digest::of(text),
        });
        match self.trees.iter_mut().find(|tree| tree.folder == folder) {
            Some(tree) => tree.modules.extend(modules),
            None => self.trees.push(IndexedTree {
                folder: folder.to_owned(),
                place: place.name.clone(),
                root: root.to_owned(),
                modules: modules.collect(),
            }),
        }
    }

    /// Puts it into a generation, unless that has no modules.
    pub(crate) fn write(mut self, draft: &mut Draft) -> Result<()> {
        if !self.trees.is_empty() {
            self.format = FORMAT;
            draft.write(PATH, serde_json::to_vec(&self).map_err(Error::foreign)?);
        }
        Ok(())
    }

    /// The index of the generation at `path`, unless it has none or that is damaged.
    pub(crate) fn read(path: &Path) -> Result<Option<Self>> {
        let path = path.join(PATH);
        let Some(bytes) = disk::optional(fs_err::read(&path))? else {
            return Ok(None);
        };
        match parse_versioned(&bytes, FORMAT, |index: &Self| index.format) {
            Err(source @ FormatError::Newer { .. }) => {
                Err(hstore_store::Error::Format { path, source }.into())
            }
            parsed => Ok(parsed.ok()),
        }
    }
}

impl IndexedTree {
    /// The same tree in a generation that has no index, as an earlier release's has not.
    pub(super) fn in_unindexed(&self, generation: &Generation) -> Self {
        let module = |(path, digest): (&PathBuf, &Digest)| {
            let mut listing = infer(path.strip_prefix(&self.folder).ok()?)?;
            let modulerc = generation
                .path()
                .join(&self.folder)
                .join(listing.modulerc());
            let marks = fs_err::read_to_string(modulerc).unwrap_or_default();
            let syntax = listing.language.syntax();
            listing.hidden = marks.contains(&syntax.hide(&listing.name));
            listing.default = marks.contains(&syntax.make_default(&listing.name));
            let digest = *digest;
            Some(IndexedModule { listing, digest })
        };
        Self {
            modules: generation.files.iter().filter_map(module).collect(),
            ..self.clone()
        }
    }

    /// Each part of a level that its modules stand for or need.
    pub(super) fn level_parts(&self) -> BTreeSet<&String> {
        let listings = self.modules.iter().map(|module| &module.listing);
        listings
            .flat_map(|listing| listing.needs.iter().chain(&listing.meets))
            .collect()
    }
}

/// What the path of a module's file tells, if its name has the usual two parts.
fn infer(file: &Path) -> Option<Listing> {
    let file = file.to_str().filter(|file| !file.contains(".modulerc"))?;
    let (language, stem) = match file.strip_suffix(".lua") {
        Some(stem) => (Language::Lua, stem),
        None => (Language::Tcl, file),
    };
    let parts: Vec<_> = stem.split('/').collect();
    let (level, name) = parts.split_at(parts.len().saturating_sub(2));
    // Counting pairs from the end leaves out a folder for the architecture.
    let needs = level
        .strip_suffix(&[CORE])
        .unwrap_or(level)
        .rchunks_exact(2);
    Some(Listing {
        language,
        level: level.iter().collect(),
        name: name.join("/"),
        build: None,
        root: false,
        hidden: false,
        default: false,
        needs: needs.rev().map(|need| need.join("/")).collect(),
        meets: Vec::new(),
        opens: Vec::new(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_is_read_and_written() {
        let text = include_str!("../../../../../tests/fixtures/modules/1.json").trim_end();
        let generation = tempfile::tempdir().unwrap();
        disk::write(generation.path().join(PATH), text).unwrap();
        let index = Index::read(generation.path()).unwrap().unwrap();
        assert_eq!(serde_json::to_string(&index).unwrap(), text);

        disk::write(generation.path().join(PATH), r#"{"format":2}"#).unwrap();
        let refusal = Index::read(generation.path()).err().unwrap();
        assert_eq!(refusal.hints(), ["upgrade hstore"]);
    }

    #[test]
    fn a_path_tells_the_name_and_the_level() {
        for (file, name, needs) in [
            ("zlib/1.3", "zlib/1.3", ""),
            ("linux-rhel8-x86_64/Core/zlib/1.3.lua", "zlib/1.3", ""),
            ("mpich/4-abc/Core/app/1.lua", "app/1", "mpich/4-abc"),
            (
                "linux/mpich/4-abc/gcc/14/app/1.lua",
                "app/1",
                "mpich/4-abc gcc/14",
            ),
        ] {
            let listing = infer(Path::new(file)).unwrap();
            assert_eq!((&*listing.name, &*listing.needs.join(" ")), (name, needs));
            assert_eq!(listing.file(), Path::new(file));
        }
    }
}
