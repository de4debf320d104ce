//! Licence files, which a build may read and its entry may only link to.

use std::io;
use std::path::{Path, PathBuf};

use aho_corasick::AhoCorasick;
use hstore_spec::Graph;
use hstore_store::disk;
use serde::Deserialize;
use walkdir::WalkDir;

use super::Error;

/// A shorter text may well occur by chance, and a larger file is no licence.
const SOUGHT_SIZES: std::ops::RangeInclusive<usize> = 16..=1 << 20;

/// The licence files of a node and of all beneath it. A licensed compiler reads its own in the
/// builds of its dependents.
pub(super) struct Licences(Vec<PathBuf>);

/// What a recipe that says `license_required` asks for.
#[derive(Debug, Deserialize)]
pub(super) struct Requirement {
    /// Its `global_license_file`, if it has `license_files`.
    file: Option<PathBuf>,
    variables: Vec<String>,
    url: String,
}

impl Licences {
    /// The files that we may read in the folders, under `directory`, of the packages of `graph`.
    pub(super) fn find(directory: &Path, graph: &Graph) -> Self {
        let folders = graph
            .nodes
            .iter()
            .map(|vertex| directory.join(&*vertex.node.name));
        let mut files: Vec<_> = folders
            .flat_map(|folder| {
                let names = disk::names(&folder).unwrap_or_default();
                names.into_iter().map(move |name| folder.join(name))
            })
            .filter(|path| path.is_file() && fs_err::File::open(path).is_ok())
            .collect();
        files.sort();
        files.dedup();
        Self(files)
    }

    pub(super) fn files(&self) -> &[PathBuf] {
        &self.0
    }

    /// Fails if any file below `prefix` holds the text of one of them.
    pub(super) fn check_absent(&self, prefix: &Path) -> Result<(), Error> {
        let mut sought = Vec::new();
        for path in &self.0 {
            let text = fs_err::read(path)?.trim_ascii().to_vec();
            sought.extend(SOUGHT_SIZES.contains(&text.len()).then_some((path, text)));
        }
        if sought.is_empty() {
            return Ok(());
        }
        let searcher =
            AhoCorasick::new(sought.iter().map(|(_, text)| text)).map_err(io::Error::other)?;
        for item in WalkDir::new(prefix).sort_by_file_name() {
            let item = item.map_err(io::Error::from)?;
            if item.file_type().is_file()
                && let Some(found) = searcher
                    .stream_find_iter(fs_err::File::open(item.path())?)
                    .next()
            {
                return Err(Error::LicenceInEntry {
                    file: item
                        .path()
                        .strip_prefix(prefix)
                        .unwrap_or(item.path())
                        .to_owned(),
                    licence: sought[found?.pattern()].0.clone(),
                });
            }
        }
        Ok(())
    }
}

impl Requirement {
    /// What is left to do before the package will run, if anything.
    pub(super) fn advice(&self) -> Option<String> {
        let step = match (&self.file, self.variables.as_slice()) {
            (Some(file), _) if file.exists() => return None,
            (Some(file), _) => format!(": put it in {}", file.display()),
            (None, []) => String::new(),
            (None, names) => format!(": set {} to its file or server", names.join(" or ")),
        };
        let page = match self.url.as_str() {
            "" => String::new(),
            url => format!("; see {url}"),
        };
        Some(format!("it needs a licence to run{step}{page}"))
    }
}
