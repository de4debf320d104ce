//! The `[mirrors.NAME]`, `[caches.NAME]` and `[upstreams.NAME]` tables: a name, an address and a way in.

use std::{collections::BTreeMap, path::PathBuf};

use hstore_diagnostic::Result;
use serde::Deserialize;

use crate::settings::Settings;

/// A mirror or a cache.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Remote {
    /// Its key in the table.
    #[serde(skip)]
    pub name: String,
    /// Its address, as it is written.
    pub url: String,
    /// The directory that a relative address starts from.
    #[serde(skip)]
    pub base: PathBuf,
    /// Lower numbers are tried first, and names break ties.
    #[serde(default)]
    pub priority: i64,
    /// Switches off one that a weaker layer of settings names.
    enabled: Option<bool>,
    /// The variable that holds a bearer token for a web server.
    pub token_variable: Option<String>,
    /// The address of an S3 service other than Amazon's.
    pub endpoint: Option<String>,
    /// The S3 region.
    pub region: Option<String>,
    /// The section of the AWS files that holds the credentials.
    pub aws_profile: Option<String>,
    /// For a cache: whether it is a build cache of Spack's, or with `in_place` an install tree.
    #[serde(default)]
    pub spack: bool,
    /// For a cache: the public keys whose signatures are trusted. For one of Spack's, their files.
    #[serde(default)]
    pub keys: Vec<String>,
    /// For a cache that is another home: whether its entries are used where they lie.
    #[serde(default)]
    pub in_place: bool,
    /// For a cache: whether to take only what was built in full isolation.
    #[serde(default)]
    pub isolated_only: bool,
    /// For a cache: whether each entry that is built here is pushed to it.
    #[serde(default)]
    pub autopush: bool,
}

/// An install tree of Spack's, as Spack's own settings name it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Upstream {
    install_tree: String,
    enabled: Option<bool>,
}

/// What a remote holds.
#[derive(Clone, Copy)]
pub enum RemoteKind {
    /// Sources.
    Mirror,
    /// Built entries.
    Cache,
}

impl RemoteKind {
    /// The top-level setting that lists them.
    pub fn table(self) -> &'static str {
        match self {
            Self::Mirror => "mirrors",
            Self::Cache => "caches",
        }
    }

    /// The word for one, which is also the command that manages them.
    pub fn noun(self) -> &'static str {
        self.table().trim_end_matches('s')
    }
}

pub(crate) fn read(settings: &Settings, kind: RemoteKind) -> Result<Vec<Remote>> {
    let table: BTreeMap<String, Remote> = settings.section(kind.table())?;
    let mut remotes = Vec::new();
    for (name, mut remote) in table {
        if remote.enabled == Some(false) {
            continue;
        }
        let path = |key| [kind.table(), &name, key];
        // A project that points the user's mirror elsewhere must not be sent the user's token.
        if settings.strength(&path("token_variable")) < settings.strength(&path("url")) {
            remote.token_variable = None;
        }
        let base = settings
            .layer_of(&path("url"))
            .map(|layer| layer.directory.clone())
            .unwrap_or_default();
        if let Some(layer) = settings.layer_of(&path("keys")).filter(|_| remote.spack) {
            let resolve = |file: &String| layer.resolve(file.as_ref()).display().to_string();
            remote.keys = remote.keys.iter().map(resolve).collect();
        }
        remotes.push(Remote {
            name,
            base,
            ..remote
        });
    }
    remotes.sort_by_key(|remote| remote.priority);
    if matches!(kind, RemoteKind::Cache) {
        remotes.splice(..0, upstreams(settings)?);
    }
    Ok(remotes)
}

/// Each is the same as a cache with `spack` and `in_place`.
fn upstreams(settings: &Settings) -> Result<Vec<Remote>> {
    let mut table: BTreeMap<String, Upstream> = settings.section("upstreams")?;
    table.retain(|_, upstream| upstream.enabled != Some(false));
    let remote = |(name, upstream): (String, Upstream)| {
        let layer = settings.layer_of(&["upstreams", &name, "install_tree"]);
        Remote {
            base: layer.map(|it| it.directory.clone()).unwrap_or_default(),
            name,
            url: upstream.install_tree,
            spack: true,
            in_place: true,
            ..Remote::default()
        }
    };
    Ok(table.into_iter().map(remote).collect())
}
