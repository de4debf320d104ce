//! The `[repos.NAME]` tables.

use std::{cmp::Reverse, collections::BTreeMap, path::PathBuf};

use hstore_diagnostic::Result;
use serde::Deserialize;

use crate::settings::Settings;

/// Stands for Spack's own repository wherever a git URL is expected.
pub const SPACK: &str = "spack";
const SPACK_URL: &str = "https://github.com/spack/spack-packages.git";
/// The release of it that hstore is tested with.
const SPACK_RELEASE: &str = "v2026.06.0";

/// Where one repository of recipes, or a git repository with several, comes from.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RepositoryConfig {
    /// Its key in the table.
    #[serde(skip)]
    pub name: String,
    /// A folder, whose edits take effect at once.
    pub path: Option<PathBuf>,
    /// A git URL, or [`SPACK`].
    pub git: Option<String>,
    /// The branch, tag or commit that `repo update` follows.
    pub rev: Option<String>,
    /// What `rev` was at the last update.
    pub commit: Option<String>,
    /// The repositories inside, if they are not to be looked for.
    pub paths: Vec<PathBuf>,
    /// Within a layer, higher numbers shadow lower ones.
    pub priority: i64,
}

impl RepositoryConfig {
    /// Whether a project's file names it.
    pub fn is_projects(&self) -> bool {
        self.name.contains(crate::project::MARK)
    }

    /// The URL to fetch, unless it is a folder.
    pub fn url(&self) -> Option<&str> {
        self.git
            .as_deref()
            .map(|url| if url == SPACK { SPACK_URL } else { url })
    }

    /// What to fetch, unless it is the default branch.
    pub fn revision(&self) -> Option<&str> {
        self.rev
            .as_deref()
            .or((self.git.as_deref() == Some(SPACK)).then_some(SPACK_RELEASE))
    }
}

pub(crate) fn read(settings: &Settings) -> Result<Vec<RepositoryConfig>> {
    let tables: BTreeMap<String, RepositoryConfig> = settings.section("repos")?;
    let complete = |(name, repository): (String, RepositoryConfig)| {
        let layer = settings.layer_of(&["repos", &name, "path"]);
        let path = repository
            .path
            .as_deref()
            .zip(layer)
            .map(|(path, layer)| layer.resolve(path));
        RepositoryConfig {
            name,
            path,
            ..repository
        }
    };
    let mut all: Vec<_> = tables.into_iter().map(complete).collect();
    all.sort_by_cached_key(|each| {
        Reverse((settings.strength(&["repos", &each.name]), each.priority))
    });
    Ok(all)
}
