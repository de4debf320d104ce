//! Finding installed entries, and the logs of builds.

use hstore_builder::build::{Log, Logs};
use hstore_config::RemoteKind;
use hstore_diagnostic::Result;
use hstore_spec::Spec;
use hstore_store::{Entry, cache::is_home};

use crate::{Session, session::remotes::location};

/// The installed entries that meet a spec, which may be just `/hash`.
pub fn installed(session: &Session, spec: &Spec) -> Result<Vec<Entry>> {
    let store = session.store()?;
    let mut entries = match (&spec.hash, &spec.name) {
        (Some(start), _) => store.find(start)?,
        (None, Some(name)) => store.builds(name)?,
        (None, None) => Vec::new(),
    };
    // Any entry may provide a virtual, or meet a spec with no name.
    if entries.is_empty() && spec.hash.is_none() {
        entries = store.entries()?;
    }
    entries.retain(|entry| satisfies(entry, spec));
    Ok(entries)
}

/// The same as [`installed`], held against collection until the command ends.
pub fn hold_installed(session: &Session, spec: &Spec) -> Result<Vec<Entry>> {
    let listed = installed(session, spec)?;
    // A lease would create the store.
    if listed.is_empty() {
        return Ok(listed);
    }
    Ok(session.lease()?.hold_survivors(&listed)?)
}

fn satisfies(entry: &Entry, spec: &Spec) -> bool {
    entry.node().satisfies(spec)
        && entry
            .record()
            .graph()
            .is_ok_and(|graph| graph.satisfies(0, spec))
}

/// The latest log of a build that meets `spec`, or of any build. For an entry that another home
/// built, it is that home's.
pub fn latest_log(session: &Session, spec: Option<&Spec>) -> Result<Option<Log>> {
    let mut logs = session.logs().all()?.into_iter();
    let Some(spec) = spec else {
        return Ok(logs.next());
    };
    let installed = installed(session, spec)?;
    let is_installed = |log: &Log| installed.iter().any(|entry| entry.hash() == log.hash);
    let own = logs.find(|log| is_installed(log) || log.is_of(spec));
    let mut found = Vec::from_iter(own);
    for cache in session.config.remotes(RemoteKind::Cache)? {
        let location = location(RemoteKind::Cache, &cache)?;
        if let Some(home) = location.as_path().filter(|path| is_home(path)) {
            let theirs = Logs::in_home(home).all().unwrap_or_default();
            found.extend(theirs.into_iter().find(is_installed));
        }
    }
    // A log that we may not read is the answer only if there is no other.
    Ok(found
        .into_iter()
        .max_by_key(|log| (fs_err::File::open(&log.path).is_ok(), log.modified)))
}
