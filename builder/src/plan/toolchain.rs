//! The edges that every compiled package has and no recipe declares.
//!
//! They follow from the choice of compiler, so they are added after the solve.

use hstore_loader::{CORE, Recipe};
use hstore_spec::{
    DepTypes, Edge, Graph, LANGUAGES, Name, Node, Spec, Value, Version, Vertex, target,
};

use super::{Error, Planning, Result, externals};
use crate::host::ImpliedCompiler;

pub(super) const LIBC: &str = "glibc";
pub(super) const RUNTIME: &str = "gcc-runtime";

/// The languages that an edge supplies, if it leads to a compiler.
pub(super) fn languages(edge: &Edge) -> Vec<Name> {
    edge.virtuals
        .iter()
        .filter(|name| LANGUAGES.contains(&name.as_str()))
        .cloned()
        .collect()
}

impl Planning<'_> {
    /// Links each new node that has a compiler to libc, and to gcc's libraries if gcc compiles it.
    pub(super) fn add_toolchain(&self, graph: &mut Graph) -> Result<()> {
        let solved = graph.nodes.len();
        for position in 0..solved {
            let vertex = &graph[position];
            if vertex.hash.is_some() || vertex.node.external.is_some() {
                continue;
            }
            let mut compilers = vertex.deps.clone();
            compilers.retain(|edge| !languages(edge).is_empty());
            if compilers.is_empty() {
                continue;
            }
            let libc = self.libc(graph)?;
            link(graph, position, libc, "libc");
            compilers.retain(|edge| graph[edge.node].node.name == "gcc");
            for compiler in compilers {
                let runtime = self.runtime(graph, position, &compiler, libc)?;
                let known = graph.nodes[solved..]
                    .iter()
                    .position(|other| *other == runtime);
                let node = known.map_or(graph.nodes.len(), |offset| solved + offset);
                graph.nodes.extend(known.is_none().then_some(runtime));
                graph[position].deps.push(Edge {
                    node,
                    types: DepTypes::LINK,
                    virtuals: Vec::new(),
                });
            }
        }
        Ok(())
    }

    /// The gcc for a node whose recipe declares no language, for each that was not assumed either.
    ///
    /// It is the one that built the node's dependencies if the host has that, so that they share
    /// its libraries, and otherwise the host's default.
    pub(super) fn implied_compiler(
        &self,
        graph: &Graph,
        position: usize,
        recipe: &Recipe,
    ) -> Result<Option<ImpliedCompiler>> {
        let vertex = &graph[position];
        let given: Vec<Name> = vertex.deps.iter().flat_map(languages).collect();
        let is_assumed = recipe.rules.dependencies.iter().any(|rule| rule.assumed);
        let build_system = vertex.node.variants.get("build_system");
        if (!given.is_empty() && !is_assumed)
            || build_system.is_some_and(|value| value.names() == ["bundle"])
        {
            return Ok(None);
        }
        let wanted = self.newest_runtime(graph, position)?;
        let wanted = wanted.as_ref();
        let is_wanted = |spec: &Spec| wanted.is_none() || spec.versions.as_exact() == wanted;
        let system = self.index.system.iter();
        let mut gccs: Vec<_> = system
            .filter(|found| found.spec.name.as_deref() == Some("gcc"))
            .map(|found| (found.spec.clone(), found.external.clone()))
            .collect();
        // Declared ones are read from disk, so they are asked for only when needed.
        if !gccs.iter().any(|(spec, _)| is_wanted(spec)) {
            let declared = self.externals("gcc")?.into_iter();
            gccs.extend(declared.map(|offer| (offer.spec, offer.external)));
        }
        let chosen = gccs.iter().find(|(spec, _)| is_wanted(spec));
        Ok(chosen.or(gccs.first()).map(|(spec, external)| {
            let others = external
                .compilers
                .keys()
                .filter(|name| !given.contains(name));
            ImpliedCompiler {
                node: externals::node(spec, external),
                languages: others.cloned().collect(),
            }
        }))
    }

    /// The newest of gcc's libraries that a vertex links or runs, directly or not.
    fn newest_runtime(&self, graph: &Graph, position: usize) -> Result<Option<Version>> {
        let mut newest = None;
        for below in graph.closure(&[position], DepTypes::RUNTIME) {
            let Vertex { node, hash, .. } = &graph[below];
            if node.name == RUNTIME {
                newest = newest.max(Some(node.version.clone()));
            } else if let Some(hash) = hash.filter(|_| node.external.is_none()) {
                // The solver gives a reused build no edge to them, so only its record tells.
                let builds = self.builds_of(&node.name)?;
                let links = builds
                    .get(hash)
                    .into_iter()
                    .flat_map(|found| &found.build.deps);
                let runtimes = links.filter(|link| link.name == RUNTIME);
                newest = newest.max(runtimes.map(|link| link.version.clone()).max());
            }
        }
        Ok(newest)
    }

    /// The position of this host's libc, which is added if the graph lacks it.
    fn libc(&self, graph: &mut Graph) -> Result<usize> {
        if let Some(known) = graph
            .nodes
            .iter()
            .position(|vertex| vertex.node.name == LIBC)
        {
            return Ok(known);
        }
        let offer = self
            .externals(LIBC)?
            .into_iter()
            .next()
            .ok_or_else(|| Error::NoRecipe(LIBC.into()))?;
        let mut node = externals::node(&offer.spec, &offer.external);
        (node.os, node.target) = (
            self.policy.os.clone(),
            target::family(&self.policy.cpu).into(),
        );
        node.provides
            .insert("libc".into(), hstore_spec::VersionSet::any());
        graph.nodes.push(Vertex {
            node,
            hash: Some(offer.hash),
            deps: Vec::new(),
        });
        Ok(graph.nodes.len() - 1)
    }

    /// It holds the libraries of only the languages that its dependent uses, so that installing one
    /// more language changes no hash.
    fn runtime(
        &self,
        graph: &Graph,
        dependent: usize,
        compiler: &Edge,
        libc: usize,
    ) -> Result<Vertex> {
        let (dependent, gcc) = (&graph[dependent].node, &graph[compiler.node].node);
        let mut node = Node::new(CORE, RUNTIME, gcc.version.clone());
        (node.os, node.target) = (
            dependent.os.clone(),
            target::family(&dependent.target).into(),
        );
        let rules = &self.recipe(&node)?.rules;
        node.variants = rules
            .variants
            .iter()
            .map(|rule| (rule.name.clone(), rule.default.clone()))
            .collect();
        node.variants
            .insert("languages".into(), Value::Many(languages(compiler)));
        let deps = vec![
            Edge {
                node: compiler.node,
                types: DepTypes::BUILD,
                virtuals: languages(compiler),
            },
            Edge {
                node: libc,
                types: DepTypes::LINK,
                virtuals: vec!["libc".into()],
            },
        ];
        Ok(Vertex {
            node,
            hash: None,
            deps,
        })
    }

    /// The packages that gave up their default `+fortran` because nothing compiles it.
    pub(super) fn without_fortran(&self, request: &[Spec], graph: &Graph) -> Result<Vec<Name>> {
        let compiles =
            |external: &hstore_spec::External| external.compilers.contains_key("fortran");
        let declared = self
            .context
            .packages
            .externals
            .iter()
            .map(|declared| &declared.external);
        if declared
            .chain(self.index.system.iter().map(|found| &found.external))
            .any(compiles)
        {
            return Ok(Vec::new());
        }
        let asked = request
            .iter()
            .flat_map(Spec::parts)
            .filter(|spec| spec.variant("fortran").is_some());
        let asked: Vec<_> = asked.filter_map(|spec| spec.name.as_ref()).collect();
        let mut names = Vec::new();
        for Vertex { node, .. } in &graph.nodes {
            if node.variants.get("fortran") == Some(&Value::Bool(false))
                && node.external.is_none()
                && !asked.contains(&&node.name)
                && let Some(recipe) = self.find_recipe(node)?
                && recipe
                    .rules
                    .variants
                    .iter()
                    .any(|rule| rule.name == "fortran" && rule.default == Value::Bool(true))
            {
                names.push(node.name.clone());
            }
        }
        Ok(names)
    }
}

/// Makes `from` link `to` as the provider of `name`, on the edge between them if there is one.
fn link(graph: &mut Graph, from: usize, to: usize, name: &str) {
    let deps = &mut graph[from].deps;
    let position = deps
        .iter()
        .position(|edge| edge.node == to)
        .unwrap_or_else(|| {
            deps.push(Edge {
                node: to,
                types: DepTypes::NONE,
                virtuals: Vec::new(),
            });
            deps.len() - 1
        });
    let edge = &mut deps[position];
    edge.types |= DepTypes::LINK;
    if let Err(place) = edge.virtuals.binary_search(&name.into()) {
        edge.virtuals.insert(place, name.into());
    }
}
