//! Offering to declare the externals that a lock uses and this home does not know of.

use std::path::Path;

use hstore_diagnostic::{Error, Result};
use hstore_project::lock::Lock;
use hstore_spec::{Graph, Node, Spec, VersionSet};

use crate::Session;
use crate::host::{self, AddOptions};

/// The externals of the lock's first graph that this home lacks, unless it has all those of another.
pub(super) fn undeclared(session: &Session, lock: &Lock) -> Result<Vec<Node>> {
    let known = [session.declared_externals()?, session.host()?.externals()].concat();
    let is_undeclared = |node: &&Node| {
        let Some(external) = &node.external else {
            return false;
        };
        let mut namesakes = (known.iter()).filter(|it| it.spec.name.as_ref() == Some(&node.name));
        let is_known = if external.prefix.exists() {
            namesakes.any(|it| {
                it.external.prefix == external.prefix || it.spec.versions.contains(&node.version)
            })
        } else {
            namesakes.next().is_some()
        };
        !is_known && !node.provides.contains_key("libc")
    };
    let lacking = |graph: &Graph| {
        let nodes = graph.nodes.iter().map(|vertex| &vertex.node);
        Vec::from_iter(nodes.filter(is_undeclared).cloned())
    };
    if lock.graphs.iter().any(|graph| lacking(graph).is_empty()) {
        return Ok(Vec::new());
    }
    Ok(lacking(&lock.graphs[0]))
}

/// Names the `host add` for each. If `may_ask`, runs those that the user agrees to, and returns
/// whether there were any. Nothing runs unasked, since a lock may come from anybody.
///
/// `session` is the project's, and `outer` is without its settings.
pub(super) fn offer(
    outer: &Session,
    session: &Session,
    externals: &[Node],
    may_ask: bool,
) -> Result<bool> {
    let mut has_added = false;
    for node in externals {
        let Some(external) = &node.external else {
            continue;
        };
        let prefix = external.prefix.display();
        session.warn(format_args!(
            "the lock uses the external {node} in {prefix}, which is not declared here"
        ));
        if !external.prefix.exists() {
            session.hint(&format!(
                "that folder does not exist; if this machine has one elsewhere, `hstore host add {}` finds it",
                node.name
            ));
            continue;
        }
        // Every machine has a /usr, with versions of its own, so there it is left to be detected.
        let is_system = Path::new("/usr").starts_with(&external.prefix);
        let (spec, compilers) = match is_system {
            true => (Spec::named(&node.name), Vec::new()),
            false => (
                distinctive(session, node)?,
                Vec::from_iter(external.compilers.clone()),
            ),
        };
        let mut words = vec![spec.to_string(), "--prefix".into(), prefix.to_string()];
        for module in &external.modules {
            words.extend(["--module".into(), module.clone()]);
        }
        for (language, program) in &compilers {
            let choice = format!("{language}={}", program.display());
            words.extend(["--compiler".into(), choice]);
        }
        let words = shlex::try_join(words.iter().map(String::as_str)).map_err(Error::foreign)?;
        let command = format!("`hstore host add {words}`");
        if may_ask && session.reporter.confirm(&format!("Run {command}?")) {
            let options = AddOptions {
                prefix: Some(external.prefix.clone()),
                modules: external.modules.clone(),
                files: Vec::new(),
                compilers,
            };
            let plain = outer.reloaded()?.with_repositories(session.repositories()?);
            host::add(&plain, &[spec], options)?;
            has_added = true;
        } else {
            session.hint(&format!("{command} declares it"));
        }
    }
    Ok(has_added)
}

/// The node's name and version, with the variants that are not its recipe's defaults.
fn distinctive(session: &Session, node: &Node) -> Result<Spec> {
    let rules = session.recipes()?.rules(&node.name)?.unwrap_or_default();
    let mut variants = node.to_spec().variants;
    variants.retain(|variant| {
        let value = node.variants.get(&variant.name);
        let mut declared = rules.variants.iter();
        variant.name != "build_system"
            && !declared.any(|rule| rule.name == variant.name && Some(&rule.default) == value)
    });
    Ok(Spec {
        versions: VersionSet::exact(node.version.clone()),
        variants,
        ..Spec::named(&node.name)
    })
}
