//! What a user should know of spliced roots.

use std::collections::HashSet;

use hstore_diagnostic::{Result, diagnostic, ensure};
use hstore_spec::{DepTypes, Graph};
use hstore_store::Entry;
use hstore_store::format::splice;

use crate::Session;

/// Names each entry through which `roots` still need a build that a splice has replaced. That happens
/// where a file names a build tool, since no splice changes what a package was built with.
pub(super) fn warn_of_remnants(session: &Session, graph: &Graph, roots: &[Entry]) -> Result<()> {
    let running = graph.closure(&graph.roots, DepTypes::RUNTIME);
    let mut replaced = HashSet::new();
    for &position in &running {
        let Some(original) = splice::original(&graph[position]) else {
            continue;
        };
        for (old, new) in graph[original].deps.iter().zip(&graph[position].deps) {
            if old.node != new.node && !splice::is_marked(old) {
                replaced.insert(graph[old.node].entry_hash());
            }
        }
    }
    for &position in &running {
        replaced.remove(&graph[position].entry_hash());
    }
    // The lease has read these records already, and the store would read them again.
    let (lease, mut closure) = (session.lease()?, roots.to_vec());
    let mut seen = HashSet::<_>::from_iter(roots.iter().map(Entry::hash));
    while let Some(entry) = closure.pop() {
        let mut new = entry.record().references.clone();
        new.retain(|id| !replaced.contains(&id.hash()) && seen.insert(id.hash()));
        closure.extend(lease.require(&new)?);
        let mut references = entry.record().references.iter();
        if let Some(old) = references.find(|id| replaced.contains(&id.hash())) {
            session.warn(diagnostic!(
                "the old {old} is still needed, by {entry}",
                hint = "a splice leaves what a package was built with alone; build without `--splice` to be rid of it"
            ));
        }
    }
    Ok(())
}

/// No recipe made a spliced entry, so none can make it a second time.
pub(super) fn refuse_to_check(roots: &[Entry]) -> Result<()> {
    for root in roots {
        ensure!(
            splice::original_of(&root.record().build).is_none(),
            "{} was spliced, so there is no build to repeat",
            root.node(),
            hint = "check it without `--splice`; `hstore verify` checks its files"
        );
    }
    Ok(())
}
