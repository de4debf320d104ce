//! Which packages of a project or a profile have newer or deprecated versions.

use std::collections::BTreeMap;
use std::path::Path;

use hstore_diagnostic::Result;
use hstore_spec::{DepTypes, Graph, Name, Node, Spec, Version};

use crate::plan::{self, SolveOptions};
use crate::{Session, profile, project, project_file};

/// A package whose recipe has a newer release, or deprecates the one in use.
pub struct Outdated {
    /// The package.
    pub name: Name,
    /// The version in use.
    pub current: Version,
    /// What an upgrade of everything would choose, unless it would drop the package or fail.
    pub upgrade: Option<Version>,
    /// The newest release that its recipe has and does not deprecate.
    pub newest: Version,
    /// Whether its recipe deprecates the version in use.
    pub is_deprecated: bool,
    /// Whether it was asked for, and is not just a dependency.
    pub is_root: bool,
}

/// The graph of one root as it is, and as a solve from nothing has it.
pub(crate) type Comparison = (Graph, Option<Graph>);

/// What is outdated in the profile that `word` names; or else in the project in `file`, the nearest
/// project, or the default profile. Roots come first. Nothing is changed.
pub fn outdated(
    session: &Session,
    word: Option<&str>,
    file: Option<&Path>,
) -> Result<Vec<Outdated>> {
    if word.is_none() && (file.is_some() || project_file::nearest().is_some()) {
        return project::outdated(session, &project::read_afresh(session, file)?);
    }
    let generation = profile::current(&profile::open(session, word)?)?;
    if let Some(file) = &generation.project {
        return outdated(session, None, Some(file));
    }
    let (store, options) = (session.store()?, SolveOptions::default().fresh());
    let (planner, base) = (
        plan::planner(session, &options)?,
        plan::request(session, &[], &options)?,
    );
    let mut comparisons = Vec::new();
    for root in &generation.roots {
        if let Some(entry) = store.get(root.id.name(), root.id.hash())? {
            let request = Spec {
                hash: None,
                ..root.request.clone()
            };
            let fresh = planner.plan(&base.with_specs(&[request])).ok();
            comparisons.push((entry.record().graph()?, fresh.map(|plan| plan.graph)));
        }
    }
    compare(session, &comparisons, DepTypes::RUNTIME)
}

/// Looks at what each root reaches through dependencies of these `types`.
pub(crate) fn compare(
    session: &Session,
    comparisons: &[Comparison],
    types: DepTypes,
) -> Result<Vec<Outdated>> {
    let mut in_use: BTreeMap<(&Name, &Version), (&Node, bool, Option<&Version>)> = BTreeMap::new();
    for (graph, fresh) in comparisons {
        for position in graph.closure(&graph.roots, types) {
            let node = &graph[position].node;
            let chosen = fresh.iter().flat_map(|fresh| &fresh.nodes);
            let chosen = chosen.filter(|other| other.node.name == node.name);
            let chosen = chosen.map(|other| &other.node.version).max();
            let (_, is_root, upgrade) = in_use
                .entry((&node.name, &node.version))
                .or_insert((node, false, None));
            *is_root |= graph.roots.contains(&position);
            *upgrade = chosen.max(*upgrade);
        }
    }
    let (recipes, mut found) = (session.recipes()?, Vec::new());
    for (node, is_root, upgrade) in in_use.into_values() {
        // The host decides the versions of its own packages, and so of a compiler's libraries.
        let is_hosts = node.external.is_some() || node.name == "gcc-runtime";
        let Some(rules) = recipes.rules(&node.name)?.filter(|_| !is_hosts) else {
            continue;
        };
        let declared = || rules.versions.iter();
        let releases = declared()
            .filter(|rule| !rule.deprecated)
            .map(|rule| &rule.version)
            .filter(|version| !version.is_develop() && !version.is_prerelease());
        let newest = releases.max().unwrap_or(&node.version);
        let is_deprecated = declared().any(|rule| rule.version == node.version && rule.deprecated);
        if is_deprecated || *newest > node.version {
            found.push(Outdated {
                name: node.name.clone(),
                current: node.version.clone(),
                upgrade: upgrade.cloned(),
                newest: newest.clone(),
                is_deprecated,
                is_root,
            });
        }
    }
    found.sort_by_key(|each| !each.is_root);
    Ok(found)
}
