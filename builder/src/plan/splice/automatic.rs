//! The splices that recipes allow with `can_splice`.
//!
//! They are made after the solve, and change none of its choices. A node that would have to be built
//! is taken from an existing build that differs only in dependencies whose place the new ones can take.

use hstore_spec::{Build, DepTypes, Edge, Graph, LANGUAGES, Node, Value, Vertex};
use hstore_store::format::splice;

use super::editor::{Editor, Images};
use crate::plan::complete::NewVertices;
use crate::plan::provider::SolverProvider;
use crate::plan::toolchain::{RUNTIME, languages};
use crate::plan::{Planning, Result, Reuse};

impl Planning<'_> {
    /// `graph` with as few builds as `can_splice` allows. Those that remain are built on the splices.
    pub(super) fn splice_automatically(
        &self,
        graph: Graph,
        fresh: &mut NewVertices,
    ) -> Result<Graph> {
        let (roots, order) = (graph.roots.clone(), graph.bottom_up());
        let (mut editor, mut images) = (Editor::new(graph), Images::default());
        // A request for fresh choices has had them, and still asks for splices in place of builds.
        let reuse = match self.request.reuse {
            Reuse::Never => Reuse::Current,
            other => other,
        };
        let provider = SolverProvider::with_reuse(self, reuse);
        for position in order {
            let mut vertex = editor.graph[position].clone();
            let hash = vertex.entry_hash();
            if !fresh.inputs.contains_key(&hash) || self.exists(&vertex)? {
                continue;
            }
            (vertex.deps.iter_mut()).for_each(|edge| edge.node = images.of(edge.node));
            let links = Vec::from_iter(vertex.deps.iter().map(|it| editor.graph.link(it)));
            vertex.hash = Some(fresh.inputs[&hash].hashed.hash(&vertex.node, &links));
            let spliced = match self.exists(&vertex)? || fresh.provisional.contains(&hash) {
                true => None,
                false => self.splice_existing(&mut editor, &vertex, &provider)?,
            };
            let image = spliced.unwrap_or_else(|| {
                fresh.rename(hash, vertex.entry_hash());
                editor.add(vertex)
            });
            images.0.insert(position, image);
        }
        provider.finish()?;
        Ok(editor.finish(&Vec::from_iter(roots.iter().map(|&it| images.of(it)))))
    }

    /// Adds the splice of an existing build that amounts to `wanted`, if there is one.
    fn splice_existing(
        &self,
        editor: &mut Editor,
        wanted: &Vertex,
        provider: &SolverProvider<'_>,
    ) -> Result<Option<usize>> {
        let existing = self.builds_of(&wanted.node.name)?;
        let mut alike = Vec::from_iter(existing.builds.iter());
        alike.retain(|found| {
            found.build.node == wanted.node
                && has_compilers_of(&found.build, wanted, &editor.graph)
                && provider.objection_but_for_splicing(found).is_none()
        });
        // An earlier splice is taken as it is, if it fits, but only an original is copied.
        alike.sort_by_key(|found| splice::original_of(&found.build).is_none());
        for found in alike {
            let Some(recorded) = self.recorded_graph(found)? else {
                continue;
            };
            let original = editor.import(&recorded);
            let Some(images) = self.pair(&editor.graph, original, wanted)? else {
                continue;
            };
            // If no dependency differs, something else does, which no splice can mend.
            if images.0.is_empty() == splice::original_of(&found.build).is_some() {
                return editor.copy(original, &images).map(Some);
            }
        }
        Ok(None)
    }

    /// The dependencies of `original` that differ from those of `wanted`, if each can be replaced.
    fn pair(&self, graph: &Graph, original: usize, wanted: &Vertex) -> Result<Option<Images>> {
        let counts = |edge: &&Edge| {
            edge.types.intersects(DepTypes::RUNTIME)
                && graph[edge.node].node.name != RUNTIME
                && !edge.virtuals.iter().any(|name| name == "libc")
        };
        let mut unmatched = Vec::from_iter(wanted.deps.iter().filter(counts));
        let mut images = Images::default();
        for edge in graph[original].deps.iter().filter(counts) {
            let (old, name) = (edge.node, &graph[edge.node].node.name);
            let plays_its_part = |other: &&Edge| {
                graph.leads_to(other, name)
                    || edge.virtuals.iter().any(|it| other.virtuals.contains(it))
            };
            let Some(index) = unmatched.iter().position(plays_its_part) else {
                return Ok(None);
            };
            let new = unmatched.remove(index).node;
            if new == old {
                continue;
            }
            if splice::original(&graph[new]) != Some(old) && !self.can_splice(graph, old, new)? {
                return Ok(None);
            }
            images.0.insert(old, new);
        }
        Ok(unmatched.is_empty().then_some(images))
    }

    fn can_splice(&self, graph: &Graph, old: usize, new: usize) -> Result<bool> {
        let (was, is) = (&graph[old].node, &graph[new].node);
        let recipe = self.find_recipe(is)?.filter(|_| was.external.is_none());
        Ok(recipe.iter().flat_map(|it| &it.splices).any(|rule| {
            graph.satisfies(old, &rule.target)
                && graph.satisfies(new, &rule.when)
                && rule.match_variants.iter().all(|it| agree(was, is, it))
        }))
    }
}

/// Whether two nodes have the same value of a variant, or with `*` of all that have a single value.
fn agree(old: &Node, new: &Node, variant: &str) -> bool {
    let mut names = old.variants.iter().chain(&new.variants);
    names.all(|(name, value)| {
        let is_meant = name == variant || variant == "*" && !matches!(value, Value::Many(_));
        !is_meant || old.variants.get(name) == new.variants.get(name)
    })
}

/// Whether `build` had the compiler that `wanted` has, for each language.
fn has_compilers_of(build: &Build, wanted: &Vertex, graph: &Graph) -> bool {
    LANGUAGES.iter().all(|&language| {
        let supplies = |edge: &&Edge| languages(edge).iter().any(|it| it == language);
        let now = wanted.deps.iter().find(supplies).map(|it| &graph[it.node]);
        let mut links = build.deps.iter();
        let then = links.find(|link| link.virtuals.iter().any(|it| it == language));
        now.map(|it| (&it.node.name, &it.node.version)) == then.map(|it| (&it.name, &it.version))
    })
}
