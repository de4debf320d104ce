//! Signing entries and sending them to a cache.

use std::path::Path;

use hstore_config::RemoteKind;
use hstore_diagnostic::{Result, bail, diagnostic, ensure};
use hstore_spec::Spec;
use hstore_store::cache::{Destination, Event, Keys, PushOptions, Pushed};
use hstore_store::{Entry, disk::Restriction, format::SecretKey};

use crate::remotes::{self, AccessOptions};
use crate::{Session, Usage, permissions, query, words::count};

/// What to push, and where.
pub struct Push {
    /// The cache's name or address.
    pub cache: String,
    /// Every installed entry that meets one of these is sent, with what it needs.
    pub specs: Vec<Spec>,
    /// Whether to send every entry of this store.
    pub all: bool,
    /// The key to sign with, unless it is the home's only one.
    pub key: Option<String>,
    /// Whether to send even what the cache seems to have.
    pub force: bool,
    /// Whether to send even what is restricted, or what a recipe forbids passing on.
    pub private: bool,
    /// How to get in.
    pub access: AccessOptions,
}

/// Pushes, calling `transfer` as bytes are sent and `finished` once for each entry.
pub fn push(
    session: &Session,
    push: &Push,
    transfer: &(dyn Fn(Event) + Sync),
    finished: &(dyn Fn(&Entry, Pushed) + Sync),
) -> Result<()> {
    let (location, access) =
        remotes::destination(session, RemoteKind::Cache, &push.cache, &push.access)?;
    let key = signing_key(session, push)?;
    let entries = closure(session, push)?;
    let destination = Destination::open(&location, &access, &*session.network()?)?;
    let packages = session.packages()?;
    let options = PushOptions {
        key: &key,
        force: push.force,
        private: push.private,
        is_restricted: &|name| permissions::is_restricted(&packages.permissions, name),
    };
    let outcomes = destination.push_all(&entries, &options, transfer, finished)?;
    let is_open = |path: &Path| Restriction::of(path).is_ok_and(|found| found.is_none());
    if push.private
        && location.as_path().is_some_and(is_open)
        && let Some(closed) = entries.iter().find(|entry| !is_open(entry.directory()))
    {
        session.warn(diagnostic!(
            "{closed} is restricted here, but the mode of {location} lets everybody read it there",
            hint = "`chmod o-rwx {location}` closes the whole cache"
        ));
    }
    let sent = outcomes
        .iter()
        .filter(|pushed| matches!(pushed, Pushed::Sent(_)));
    let sent = count(sent.count(), "entry", "entries");
    let present = outcomes
        .iter()
        .filter(|pushed| **pushed == Pushed::Present)
        .count();
    session.status(
        "Finished",
        format_args!("{sent} sent to {location}, {present} already there"),
    );
    Ok(())
}

fn signing_key(session: &Session, push: &Push) -> Result<SecretKey> {
    let keys = Keys::in_home(session.home());
    if let Some(name) = &push.key {
        return Ok(keys.secret(name)?);
    }
    match keys.names()?.as_slice() {
        [only] => Ok(keys.secret(only)?),
        [] => bail!(
            "a push must be signed, and you have no key",
            hint = "`hstore key generate NAME` makes one"
        ),
        several => bail!(Usage(diagnostic!(
            "you have several keys: {}",
            several.join(", "),
            hint = "choose one with `--key`"
        ))),
    }
}

/// The entries to send, held against collection until the command ends.
fn closure(session: &Session, push: &Push) -> Result<Vec<Entry>> {
    let store = session.store()?;
    let mut roots = Vec::new();
    if push.all {
        let mut own = store.entries()?;
        own.retain(|entry| entry.store().root() == store.root());
        roots = session.lease()?.hold_survivors(&own)?;
    }
    for spec in &push.specs {
        let found = query::hold_installed(session, spec)?;
        ensure!(
            !found.is_empty(),
            "nothing installed meets `{spec}`",
            hint = "`hstore realise` builds it, and `hstore list` shows what is there"
        );
        roots.extend(found);
    }
    let mut closure = store.closure(&roots)?;
    // An entry may lie both here and in a store that is used in place.
    let mut seen = std::collections::HashSet::new();
    closure.retain(|entry| seen.insert(entry.hash()));
    Ok(closure)
}
