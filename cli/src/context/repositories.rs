//! The `[repos.NAME]` settings, and the repositories that they stand for.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    path::{Component, PathBuf},
};

use hstore_diagnostic::{Context as _, Result, bail, diagnostic, ensure};
use hstore_loader::{Digest, Repository, git};
use hstore_store::disk;
use serde::Deserialize;

use super::Context;

/// Stands for Spack's own repository wherever a git URL is expected.
pub(crate) const SPACK: &str = "spack";
const SPACK_URL: &str = "https://github.com/spack/spack-packages.git";
/// The release of it that hstore is tested with.
const SPACK_RELEASE: &str = "v2026.06.0";
pub(crate) const SPACK_NAMESPACE: &str = "builtin";

/// One `[repos.NAME]` table.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Source {
    #[serde(skip)]
    pub(crate) name: String,
    pub(crate) path: Option<PathBuf>,
    pub(crate) git: Option<String>,
    /// The branch, tag or commit that `repo update` follows.
    pub(crate) rev: Option<String>,
    /// What `rev` was at the last update.
    pub(crate) commit: Option<String>,
    /// The repositories inside, if they are not to be looked for.
    pub(crate) paths: Vec<PathBuf>,
    pub(crate) priority: i64,
}

/// The configured sources: those of stronger layers first, and within a layer by priority.
pub(crate) fn configured(context: &Context) -> Result<Vec<Source>> {
    let settings = &context.settings;
    let tables: BTreeMap<String, Source> = settings.section("repos")?;
    let complete = |(name, source): (String, Source)| {
        let layer = settings.layer_of(&["repos", &name, "path"]);
        let path = source
            .path
            .as_deref()
            .zip(layer)
            .map(|(path, layer)| layer.resolve(path));
        Source {
            name,
            path,
            ..source
        }
    };
    let mut sources: Vec<_> = tables.into_iter().map(complete).collect();
    sources.sort_by_cached_key(|source| {
        let names_it = |layer: &crate::settings::Layer| {
            layer
                .table
                .get("repos")
                .and_then(|repos| repos.get(&source.name))
                .is_some()
        };
        Reverse((
            settings.layers().iter().rposition(names_it),
            source.priority,
        ))
    });
    Ok(sources)
}

/// The repositories of `sources`. Sites write theirs to shadow Spack's, so that one comes last.
pub(crate) fn open(context: &Context, sources: &[Source]) -> Result<Vec<Repository>> {
    let mut all = Vec::new();
    for source in sources {
        all.extend(source.repositories(context)?);
    }
    all.sort_by_key(|repository| repository.namespace() == SPACK_NAMESPACE);
    Ok(all)
}

impl Source {
    pub(crate) fn repositories(&self, context: &Context) -> Result<Vec<Repository>> {
        self.find(context).with_context(|| {
            diagnostic!(
                "cannot use the repository `{0}`",
                self.name,
                hint = "`hstore repo remove {0}` forgets it",
                self.name
            )
        })
    }

    pub(crate) fn find(&self, context: &Context) -> Result<Vec<Repository>> {
        let (root, pinned) = match (&self.path, &self.git) {
            (Some(path), None) => (path.clone(), false),
            (None, Some(_)) => (self.checkout(context)?, true),
            _ => bail!("it needs either `path` or `git`"),
        };
        let mut found = if self.paths.is_empty() {
            Repository::find(&root, pinned)?
        } else {
            Vec::new()
        };
        for path in &self.paths {
            let inside = path
                .components()
                .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
            ensure!(inside, "`{}` leads out of it", path.display());
            found.extend(Repository::find(&root.join(path), pinned)?);
        }
        Ok(found)
    }

    pub(crate) fn url(&self) -> Option<&str> {
        self.git
            .as_deref()
            .map(|url| if url == SPACK { SPACK_URL } else { url })
    }

    pub(crate) fn revision(&self) -> Option<&str> {
        self.rev
            .as_deref()
            .or((self.git.as_deref() == Some(SPACK)).then_some(SPACK_RELEASE))
    }

    /// The commit in use. Where the settings name none, it is the one that was first fetched.
    pub(crate) fn pinned_commit(&self, context: &Context) -> Option<String> {
        let remembered = || {
            fs_err::read_to_string(self.pin_file(context))
                .ok()
                .filter(|text| git::is_commit(text))
        };
        self.commit
            .clone()
            .filter(|commit| git::is_commit(commit))
            .or_else(remembered)
    }

    /// Fetches `revision`, and returns its commit.
    pub(crate) fn fetch(&self, context: &Context, revision: Option<&str>) -> Result<String> {
        let url = self.url().context("it is not a git repository")?;
        let is_local = url.starts_with('/') || url.starts_with("file://");
        ensure!(
            is_local || !context.settings.offline(),
            "fetching {url} needs the network, and `offline` is set",
            hint = "clone it elsewhere, and add the clone's folder"
        );
        context.ui.status(
            "Fetching",
            format_args!("{url} at {}", revision.unwrap_or("HEAD")),
        );
        git::fetch(url, revision, &context.home().join("repos")).map_err(|error| {
diagnostic!("{error}", hint = "`git ls-remote {url}` shows whether it can be reached, and its branches and tags").into()
})
    }

    pub(crate) fn remember(&self, context: &Context, commit: &str) -> Result<()> {
        let file = self.pin_file(context);
        disk::create_dir_all(file.parent().expect("it is in a folder"))?;
        Ok(disk::write(&file, commit.as_bytes())?)
    }

    fn checkout(&self, context: &Context) -> Result<PathBuf> {
        let path = |commit: &str| git::checkout_path(&context.home().join("repos"), commit);
        let commit = match self.pinned_commit(context) {
            Some(commit) if path(&commit).is_dir() => commit,
            Some(commit) => self.fetch(context, Some(&commit))?,
            None => {
                let commit = self.fetch(context, self.commit.as_deref().or(self.revision()))?;
                self.remember(context, &commit)?;
                commit
            }
        };
        Ok(path(&commit))
    }

    fn pin_file(&self, context: &Context) -> PathBuf {
        let key =
            [self.url(), self.revision(), self.commit.as_deref()].map(Option::unwrap_or_default);
        context
            .home()
            .join("repos/pins")
            .join(Digest::of_bytes(key.join("\n").as_bytes()).to_string())
    }
}
