//! Checks a graph against the rules, one node at a time.
//!
//! It shares no logic with the search: it knows nothing of clauses, and reads only the graph and
//! what the [`Provider`] says. Tests and sweeps run it on every answer.

mod matching;
mod recipe;

use hstore_spec::{DepTypes, Graph, LANGUAGES, Spec};

use self::matching::MatchMode;
use crate::{Lookup, Policy, Provider, Requirement, Sourced};

/// Nodes that each build gets for itself, after the solve.
const TOOLCHAIN: [&str; 3] = ["glibc", "gcc-runtime", "compiler-wrapper"];

/// A rule that a graph breaks.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Violation(String);

type Verdict = Result<(), Violation>;

/// Returns a [`Violation`] with this text unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($text:tt)+) => {
        if !$condition {
            return Err($crate::check::Violation(format!($($text)+)));
        }
    };
}
use ensure;

/// Whether `graph` is an answer to `request`. It need not be the best one.
pub fn check(provider: &dyn Provider, policy: &Policy, request: &[Spec], graph: &Graph) -> Verdict {
    let checker = Checker {
        provider,
        policy,
        request,
        graph,
    };
    checker.shape()?;
    for (&root, spec) in graph.roots.iter().zip(request) {
        ensure!(
            checker.holds(root, spec, MatchMode::DEMAND.deep()),
            "the root is not `{spec}`"
        );
    }
    checker.one_provider_each()?;
    checker.copies_stay_apart()?;
    checker.one_compiler_each()?;
    (0..graph.nodes.len()).try_for_each(|at| {
        checker
            .vertex(at)
            .map_err(|Violation(text)| Violation(format!("{}: {text}", graph[at].node)))
    })
}

struct Checker<'a> {
    provider: &'a dyn Provider,
    policy: &'a Policy,
    request: &'a [Spec],
    graph: &'a Graph,
}

fn is_language(name: &str) -> bool {
    LANGUAGES.contains(&name)
}

impl Checker<'_> {
    fn shape(&self) -> Verdict {
        let graph = self.graph;
        ensure!(
            graph.roots.len() == self.request.len(),
            "there is not one root for each spec"
        );
        ensure!(
            graph.closure(&graph.roots, DepTypes::ALL).len() == graph.nodes.len(),
            "a node is not needed"
        );
        let mut placed = vec![false; graph.nodes.len()];
        for at in graph.bottom_up() {
            ensure!(
                graph[at].deps.iter().all(|edge| placed[edge.node]),
                "{} is in a cycle",
                graph[at].node
            );
            placed[at] = true;
        }
        Ok(())
    }

    /// The vertices that are there for more than being a compiler, or serving one.
    fn beyond_compilers(&self, starts: &[usize], types: DepTypes) -> Vec<usize> {
        let mut found = starts.to_vec();
        let mut next = 0;
        while let Some(&at) = found.get(next) {
            next += 1;
            for edge in self.graph[at]
                .deps
                .iter()
                .filter(|edge| edge.types.intersects(types))
            {
                if !edge.virtuals.iter().any(|name| is_language(name))
                    && !found.contains(&edge.node)
                {
                    found.push(edge.node);
                }
            }
        }
        found
    }

    fn one_provider_each(&self) -> Verdict {
        let mut providers = std::collections::HashMap::new();
        for at in self.beyond_compilers(&self.graph.roots, DepTypes::ALL) {
            for edge in &self.graph[at].deps {
                for name in edge.virtuals.iter().filter(|name| !is_language(name)) {
                    ensure!(
                        *providers.entry(name).or_insert(edge.node) == edge.node,
                        "{name} has two providers"
                    );
                }
            }
        }
        Ok(())
    }

    fn one_compiler_each(&self) -> Verdict {
        let Some(exempt) = &self.policy.one_compiler else {
            return Ok(());
        };
        let mut compilers = std::collections::HashMap::new();
        for at in self.graph.closure(&self.graph.roots, DepTypes::RUNTIME) {
            let (node, edges) = (&self.graph[at].node, &self.graph[at].deps);
            if exempt.value.contains(&node.name)
                || node.provides.keys().any(|name| is_language(name))
            {
                continue;
            }
            let new = edges
                .iter()
                .map(|edge| (&edge.virtuals, self.graph[edge.node].node.to_string()));
            let record = self.record(at);
            let links = record.iter().flat_map(|build| &build.deps);
            let reused =
                links.map(|link| (&link.virtuals, format!("{}@{}", link.name, link.version)));
            for (virtuals, compiler) in new.chain(reused) {
                for language in virtuals.iter().filter(|name| is_language(name)) {
                    let first = compilers
                        .entry(language.clone())
                        .or_insert(compiler.clone());
                    ensure!(*first == compiler, "{language} has two compilers");
                }
            }
        }
        Ok(())
    }

    fn copies_stay_apart(&self) -> Verdict {
        let graph = self.graph;
        let at_most = |set: Vec<usize>, limit: &dyn Fn(&str) -> usize, what: &str| -> Verdict {
            let mut set: Vec<_> = set
                .into_iter()
                .map(|at| (graph[at].node.name.as_str(), at))
                .collect();
            set.sort_unstable();
            set.dedup();
            for copies in set.chunk_by(|a, b| a.0 == b.0) {
                ensure!(
                    copies.len() <= limit(copies[0].0),
                    "{what} has {} nodes of {}",
                    copies.len(),
                    copies[0].0
                );
            }
            Ok(())
        };
        let all = self.beyond_compilers(&graph.roots, DepTypes::ALL);
        at_most(
            all.clone(),
            &|name| self.policy.most_copies(name),
            "the graph",
        )?;
        at_most(
            self.beyond_compilers(&graph.roots, DepTypes::RUNTIME),
            &|_| 1,
            "the roots' closure",
        )?;
        for at in all {
            let (name, edges) = (graph[at].node.name.as_str(), &graph[at].deps);
            let tools = edges
                .iter()
                .filter(|edge| !edge.virtuals.iter().any(|name| is_language(name)));
            let inputs: Vec<usize> = tools.map(|edge| edge.node).collect();
            at_most(edges.iter().map(|edge| edge.node).collect(), &|_| 1, name)?;
            at_most(
                self.beyond_compilers(&[at], DepTypes::RUNTIME),
                &|_| 1,
                name,
            )?;
            at_most(
                self.beyond_compilers(&inputs, DepTypes::RUNTIME),
                &|_| 1,
                name,
            )?;
        }
        Ok(())
    }

    fn vertex(&self, at: usize) -> Verdict {
        let vertex = &self.graph[at];
        let name = &vertex.node.name;
        match (
            vertex.hash,
            self.provider.rules(name, Some(&vertex.node.namespace)),
        ) {
            (Some(hash), _) if vertex.node.external.is_some() => {
                ensure!(
                    self.provider
                        .externals(name)
                        .iter()
                        .any(|offer| offer.hash == hash),
                    "the host has no such external"
                );
            }
            (Some(_), _) => self.reused(at)?,
            (None, Lookup::Found(rules)) => self.new_build(at, &rules)?,
            (None, _) => ensure!(false, "there is no recipe"),
        }
        self.settings(at)
    }

    fn reused(&self, at: usize) -> Verdict {
        let Some(build) = self.record(at) else {
            return Err(Violation("there is no such build".into()));
        };
        ensure!(
            build.node == self.graph[at].node,
            "it differs from its record"
        );
        let linked = build
            .deps
            .iter()
            .filter(|link| link.types.intersects(DepTypes::RUNTIME));
        for link in linked.filter(|link| !TOOLCHAIN.contains(&link.name.as_str())) {
            let is_there = self.graph[at]
                .deps
                .iter()
                .any(|edge| self.graph[edge.node].hash == Some(link.hash));
            ensure!(
                is_there,
                "it lacks the {} that it was built with",
                link.name
            );
        }
        Ok(())
    }

    /// The package's own requirements and conflicts. Compilers answer to those of their languages.
    fn settings(&self, at: usize) -> Verdict {
        let Some(own) = self.policy.packages.get(&self.graph[at].node.name) else {
            return Ok(());
        };
        if !self
            .beyond_compilers(&self.graph.roots, DepTypes::ALL)
            .contains(&at)
        {
            return Ok(());
        }
        let applies = |setting: &&Sourced<Requirement>| {
            self.holds(at, &setting.value.when, MatchMode::TRIGGER.deep())
        };
        for Sourced { value, source } in own.require.iter().filter(applies) {
            let is_met =
                |spec: &Spec| self.holds(at, spec, MatchMode::DEMAND.deep().excusing_compilers());
            ensure!(
                value.alternatives.iter().any(is_met),
                "it does not meet the requirement in {source}"
            );
        }
        for Sourced { value, source } in own.conflict.iter().filter(applies) {
            let is_met = |spec: &Spec| self.holds(at, spec, MatchMode::TRIGGER.deep());
            ensure!(
                !value.alternatives.iter().any(is_met),
                "it has the conflict in {source}"
            );
        }
        Ok(())
    }
}
