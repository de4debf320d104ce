//! Deleting from a cache what no lock and no recent push needs.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hstore_diagnostic::{Context as _, Result, diagnostic};
use hstore_project::{Project, lock::Lock};
use hstore_store::cache::{PruneOptions, Pruned};

use crate::remotes::AccessOptions;
use crate::{Event, Session, words::days};

/// What to prune, and what to keep.
pub struct Prune {
    /// The cache's name or address.
    pub cache: String,
    /// Locks whose entries stay, each as its file, its project's file or the folder of that.
    pub locks: Vec<PathBuf>,
    /// What was pushed within this many days stays.
    pub days: u32,
    /// How long readers may go on with an entry that has left the index.
    pub wait: Duration,
    /// Whether only to choose.
    pub dry_run: bool,
    /// How to get in.
    pub access: AccessOptions,
}

/// Prunes a cache. Nothing is deleted unless every lock can be read.
pub fn prune(session: &Session, prune: &Prune) -> Result<Pruned> {
    let mut keep = HashSet::new();
    for path in &prune.locks {
        let graphs = read_lock(path)?.graphs;
        let vertices = graphs.iter().flat_map(|graph| &graph.nodes);
        keep.extend(vertices.filter_map(|vertex| vertex.hash));
    }
    let options = PruneOptions {
        keep,
        recent: days(prune.days.into()),
        wait: prune.wait,
        dry_run: prune.dry_run,
    };
    let destination = super::open_existing(session, &prune.cache, &prune.access)?;
    Ok(destination.prune(&options, &|event| session.report(Event::Cache(event)))?)
}

fn read_lock(given: &Path) -> Result<Lock> {
    let is_project = given
        .extension()
        .is_some_and(|ending| ending == "toml" || ending == "yaml");
    let path = if given.is_dir() {
        Project::lock_path(&Project::file_in(given).unwrap_or_else(|| given.join("hstore.toml")))
    } else if is_project {
        Project::lock_path(given)
    } else {
        given.to_owned()
    };
    Lock::read(&path)?.with_context(|| {
        diagnostic!(
            "there is no lock {}",
            path.display(),
            hint = "`hstore lock` writes one"
        )
    })
}
