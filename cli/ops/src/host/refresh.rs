//! Taking the system as it is today.

use std::collections::BTreeSet;

use hstore_builder::host::{Change, Host, Installation};
use hstore_diagnostic::Result;
use hstore_spec::{DepTypes, Graph};
use hstore_store::Entry;

use super::{label, name};
use crate::Session;

/// What a refresh found.
pub struct Refreshed {
    /// Each thing that has changed, in words, with the entries that use it.
    pub changes: Vec<String>,
    /// Whether copies of the host's files are out of date now.
    pub has_old_copies: bool,
}

/// Surveys the base, the compilers and the externals again.
pub fn refresh(session: &Session) -> Result<Refreshed> {
    let old = session.host()?;
    let new = old.refreshed()?;
    let entries = session.store()?.entries()?;
    let mut report = Vec::new();
    if old.base_digest() != new.base_digest() {
        report.push("the base has changed, so new builds get new hashes".to_owned());
    }
    for installation in old.externals() {
        if let Some(change) = new.compare_compiler(&old, &installation) {
            report.push(describe(&installation, change, &entries));
        }
    }
    let has_old_copies = !report.is_empty();
    for installation in session.declared_externals()? {
        match renew(&new, &installation) {
            Ok(change) => {
                report.extend(change.map(|change| describe(&installation, change, &entries)))
            }
            Err(error) => {
                session.error(&error.context(format!("cannot check {}", label(&installation))))
            }
        }
    }
    Ok(Refreshed {
        changes: report,
        has_old_copies,
    })
}

fn renew(host: &Host, installation: &Installation) -> Result<Option<Change>> {
    let change = host.check(installation)?;
    if change != Some(Change::Gone) {
        host.forget(installation)?;
        host.complete(installation.clone())?;
    }
    Ok(change)
}

fn describe(installation: &Installation, change: Change, entries: &[Entry]) -> String {
    let what = match change {
        Change::Files => "has changed files, and what was built with it stays valid",
        Change::Interface => "has changed, so new builds with it get new hashes",
        Change::Gone => "is no longer there",
    };
    let dependents = entries.iter().filter(|entry| {
        entry
            .record()
            .graph()
            .is_ok_and(|graph| depends_on(&graph, installation))
    });
    let dependents: BTreeSet<_> = dependents
        .map(|entry| format!("\n  used by {}", entry.node()))
        .collect();
    format!(
        "{} {what}{}",
        label(installation),
        String::from_iter(dependents)
    )
}

fn depends_on(graph: &Graph, installation: &Installation) -> bool {
    let direct = graph
        .roots
        .iter()
        .flat_map(|&root| &graph[root].deps)
        .map(|edge| edge.node);
    graph
        .closure(&direct.collect::<Vec<_>>(), DepTypes::RUNTIME)
        .into_iter()
        .any(|position| {
            let (node, declared) = (&graph[position].node, &installation.external);
            let is_there = node.external.as_ref().is_some_and(|external| {
                external.modules == declared.modules
                    && (external.prefix == declared.prefix
                        || declared.prefix.as_os_str().is_empty())
            });
            is_there
                && node.name == name(installation)
                && installation.spec.versions.contains(&node.version)
        })
}
