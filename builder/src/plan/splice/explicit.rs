//! The splices that a request names.

use hstore_project::Splice;
use hstore_spec::{DepTypes, Graph};
use rustc_hash::{FxHashMap, FxHashSet};

use super::editor::{Editor, Images};
use crate::plan::{Error, Result};

/// `graph` with each splice's target replaced by the root of the graph beside it.
pub(super) fn apply(graph: Graph, splices: &[(&Splice, &Graph)]) -> Result<Graph> {
    let mut roots = graph.roots.clone();
    let mut editor = Editor::new(graph);
    let incoming = Vec::from_iter(splices.iter().map(|(_, graph)| editor.import(graph)));
    let mut splicing = Splicing {
        editor,
        chosen: FxHashMap::default(),
        images: Images::default(),
        visited: FxHashSet::default(),
    };
    let mut candidates =
        (splicing.editor.graph).closure(&[&roots[..], &incoming].concat(), DepTypes::RUNTIME);
    candidates.retain(|position| !incoming.contains(position));
    for ((splice, _), &new) in splices.iter().zip(&incoming) {
        splicing.choose(splice, new, &candidates)?;
    }
    // A root that has no target stays as it is, even if it shares a library with a replacement.
    let affected = splicing.above_choices(&roots);
    for ((splice, _), &new) in splices.iter().zip(&incoming) {
        splicing.share(splice, new, &affected);
    }
    for root in roots.iter_mut().filter(|root| affected.contains(root)) {
        *root = splicing.image(*root)?;
    }
    Ok(splicing.editor.finish(&roots))
}

struct Splicing {
    editor: Editor,
    /// The vertex that each replaced one gives way to, before anything is spliced beneath that.
    chosen: FxHashMap<usize, usize>,
    images: Images,
    visited: FxHashSet<usize>,
}

impl Splicing {
    /// Has `new` replace each target among `candidates`, but for one that it needs itself.
    fn choose(&mut self, splice: &Splice, new: usize, candidates: &[usize]) -> Result<()> {
        let (graph, needed) = (&self.editor.graph, self.editor.runtime(new));
        for &old in candidates {
            if !graph.satisfies(old, &splice.target)
                || needed.contains(&old)
                || self.chosen.contains_key(&old)
            {
                continue;
            }
            let (was, is) = (&graph[old].node, &graph[new].node);
            let is_shared = |name| is.provides.contains_key(name);
            if was.name != is.name && !was.provides.keys().any(is_shared) {
                return Err(Error::SpliceUnrelated {
                    old: was.to_string(),
                    new: is.to_string(),
                });
            }
            self.chosen.insert(old, new);
        }
        Ok(())
    }

    /// Those of `roots` that are, link or run something that is replaced.
    fn above_choices(&self, roots: &[usize]) -> Vec<usize> {
        let graph = &self.editor.graph;
        let mut is_above = vec![false; graph.nodes.len()];
        for position in graph.bottom_up() {
            let mut edges = graph[position].deps.iter();
            is_above[position] = self.chosen.contains_key(&position)
                || edges.any(|it| it.types.intersects(DepTypes::RUNTIME) && is_above[it.node]);
        }
        Vec::from_iter(roots.iter().copied().filter(|&root| is_above[root]))
    }

    /// Leaves one build of each package that both `roots` and the replacement `new` need.
    fn share(&mut self, splice: &Splice, new: usize, roots: &[usize]) {
        let (graph, theirs) = (&self.editor.graph, self.editor.runtime(new));
        if !self.chosen.values().any(|&chosen| chosen == new) {
            return;
        }
        let (mut waiting, mut seen) = (roots.to_vec(), FxHashSet::default());
        while let Some(ours) = waiting.pop() {
            if self.chosen.contains_key(&ours) || theirs.contains(&ours) || !seen.insert(ours) {
                continue;
            }
            let edges = graph[ours].deps.iter();
            let edges = edges.filter(|edge| edge.types.intersects(DepTypes::RUNTIME));
            waiting.extend(edges.map(|edge| edge.node));
            let Some(other) = self.editor.namesake(ours, &theirs[1..]) else {
                continue;
            };
            let (loser, winner) = match splice.transitive {
                true => (ours, other),
                false => (other, ours),
            };
            if graph[loser].node.external.is_none() && !self.chosen.contains_key(&winner) {
                self.chosen.entry(loser).or_insert(winner);
            }
        }
    }

    /// What stands for `position` once all is spliced. Where choices lead in a circle, the vertex
    /// that is met twice stands for itself.
    fn image(&mut self, position: usize) -> Result<usize> {
        if !self.visited.insert(position) {
            return Ok(self.images.of(position));
        }
        let chosen = self.chosen.get(&position).copied();
        let replacement = chosen.map(|new| self.image(new)).transpose()?;
        for edge in self.editor.graph[position].deps.clone() {
            if edge.types.intersects(DepTypes::RUNTIME) {
                self.image(edge.node)?;
            }
        }
        let image = match replacement {
            Some(new) => new,
            // The host's own packages are as they are, whatever is declared beneath them.
            None if self.editor.graph[position].node.external.is_some() => position,
            None => self.editor.copy(position, &self.images)?,
        };
        self.images.0.insert(position, image);
        Ok(image)
    }
}
