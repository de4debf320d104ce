//! Whether a vertex of a solved graph meets a spec.

use std::sync::Arc;

use hstore_spec::{Build, DepTypes, Dependency, Edge, Link, Name, Spec, Version};

use super::{Checker, is_language};

/// How a spec is read.
#[derive(Clone, Copy)]
pub(super) struct MatchMode {
    /// A graph does not say which version of a virtual is meant. With this, the range must hold for
    /// all that the provider offers, and without it for any.
    whole_range: bool,
    /// `^x` looks through the link and run closure.
    deep: bool,
    /// A node that has no compiler meets `%gcc`.
    excuses_compilers: bool,
}

impl MatchMode {
    /// For the condition of a rule that restricts the graph, such as a conflict.
    pub(super) const TRIGGER: Self = Self {
        whole_range: true,
        deep: false,
        excuses_compilers: false,
    };
    /// For what the graph must meet, and for the condition of a rule that permits something.
    pub(super) const DEMAND: Self = Self {
        whole_range: false,
        ..Self::TRIGGER
    };

    pub(super) fn deep(self) -> Self {
        Self { deep: true, ..self }
    }

    pub(super) fn excusing_compilers(self) -> Self {
        Self {
            excuses_compilers: true,
            ..self
        }
    }
}

impl Checker<'_> {
    pub(super) fn record(&self, at: usize) -> Option<Arc<Build>> {
        let vertex = &self.graph[at];
        let builds = vertex
            .hash
            .into_iter()
            .flat_map(|_| self.provider.builds(&vertex.node.name));
        builds
            .map(|offer| offer.build)
            .find(|build| Some(build.hash) == vertex.hash)
    }

    /// A recipe's condition. One that names another package is about any node of it.
    pub(super) fn condition(&self, at: usize, spec: &Spec, test: MatchMode) -> bool {
        match &spec.name {
            Some(name) if *name != self.graph[at].node.name => {
                let others = self.beyond_compilers(&self.graph.roots, DepTypes::ALL);
                others.into_iter().any(|other| {
                    self.graph[other].node.name == *name && self.holds(other, spec, test)
                })
            }
            _ => self.holds(at, spec, test),
        }
    }

    pub(super) fn holds(&self, at: usize, spec: &Spec, test: MatchMode) -> bool {
        let (vertex, node) = (&self.graph[at], &self.graph[at].node);
        let mut own = Spec {
            deps: Vec::new(),
            ..spec.clone()
        };
        own.variants.retain(|variant| variant.name != "patches");
        if node.external.is_some() {
            own.arch = None;
        }
        let provided = spec.name.as_ref().and_then(|name| node.provides.get(name));
        node.satisfies(&own)
            && provided
                .is_none_or(|versions| !test.whole_range || versions.satisfies(&spec.versions))
            && spec.hash.as_deref().is_none_or(|start| {
                vertex
                    .hash
                    .is_some_and(|hash| hash.to_string().starts_with(start))
            })
            && spec
                .deps
                .iter()
                .all(|wanted| self.has_dependency(at, wanted, test))
    }

    fn has_dependency(&self, at: usize, wanted: &Dependency, test: MatchMode) -> bool {
        let graph = self.graph;
        let fits = |edge: &Edge| self.edge_fits(edge, wanted, test);
        let deep = || {
            let closure = graph.closure(&[at], DepTypes::RUNTIME);
            closure
                .into_iter()
                .flat_map(|other| &graph[other].deps)
                .any(|edge| edge.types.intersects(DepTypes::RUNTIME) && fits(edge))
        };
        let links = || {
            self.record(at)
                .map(|build| build.deps.clone())
                .unwrap_or_default()
        };
        let virtuals = || {
            graph[at]
                .deps
                .iter()
                .flat_map(|edge| edge.virtuals.clone())
                .chain(links().into_iter().flat_map(|link| link.virtuals))
        };
        let uses = |name: Name| {
            is_language(&name) && (wanted.virtuals.is_empty() || wanted.virtuals.contains(&name))
        };
        let names_libc = matches!(wanted.spec.name.as_deref(), Some("glibc" | "libc"));

        wanted
            .when
            .as_ref()
            .is_some_and(|when| !self.holds(at, when, test))
            || graph[at].deps.iter().any(fits)
            || test.deep && !wanted.direct && deep()
            || links()
                .iter()
                .any(|link| link_fits(link, wanted) && self.record_allows(link, wanted))
            || test.excuses_compilers && wanted.direct && !virtuals().any(uses)
            || names_libc && virtuals().any(|name| is_language(&name)) && self.libc_fits(wanted)
    }

    /// Whether the record of a build tool, if there still is one, has what `wanted` asks for.
    fn record_allows(&self, link: &Link, wanted: &Dependency) -> bool {
        let builds = self.provider.builds(&link.name);
        let record = builds.iter().find(|offer| offer.build.hash == link.hash);
        record.is_none_or(|offer| offer.build.node.satisfies(&wanted.spec))
    }

    pub(super) fn edge_fits(&self, edge: &Edge, wanted: &Dependency, test: MatchMode) -> bool {
        let name = wanted.spec.name.as_ref();
        name.is_none_or(|name| self.graph.leads_to(edge, name))
            && edge.types.contains(wanted.types)
            && wanted
                .virtuals
                .iter()
                .all(|name| edge.virtuals.contains(name))
            && self.holds(edge.node, &wanted.spec, test)
    }

    fn libc_fits(&self, wanted: &Dependency) -> bool {
        let fits = |version: &Version| {
            wanted.spec.name.as_deref() == Some("libc") || wanted.spec.versions.contains(version)
        };
        wanted.virtuals.iter().all(|name| name == "libc")
            && self
                .provider
                .externals("glibc")
                .iter()
                .any(|libc| libc.spec.versions.as_single().is_some_and(fits))
    }
}

/// A reused build's tools are not in the graph, so they are known by name and version alone.
fn link_fits(link: &Link, wanted: &Dependency) -> bool {
    let name = wanted.spec.name.as_ref();
    !link.types.intersects(DepTypes::RUNTIME)
        && wanted
            .virtuals
            .iter()
            .all(|name| link.virtuals.contains(name))
        && (name == Some(&link.name) && wanted.spec.versions.contains(&link.version)
            || name.is_some_and(|name| link.virtuals.contains(name)))
}
