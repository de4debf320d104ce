//! The plans of a project's earlier solves.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use hstore_builder::plan::{self, Action, Plan, Step};
use hstore_spec::{Build, EntryHash, Graph};

use super::Result;

/// The builds of earlier plans, which a later solve may use.
pub(super) struct Planned {
    pub(super) builds: Vec<Arc<Build>>,
    /// Those that the plans realise.
    pub(super) needed: HashSet<EntryHash>,
    /// Those that they only know of.
    pub(super) unneeded: HashSet<EntryHash>,
}

impl Planned {
    pub(super) fn of<'p>(plans: impl Iterator<Item = &'p Plan>) -> Self {
        let (mut needed, mut all) = (HashSet::new(), HashMap::new());
        for Plan { graph, steps, .. } in plans {
            for (position, step) in steps.iter().enumerate() {
                let hash = graph[position].entry_hash();
                all.entry(hash).or_insert_with(|| graph.build(position));
                needed.extend((!matches!(step.action, Action::Unneeded)).then_some(hash));
            }
        }
        let unneeded = all
            .keys()
            .filter(|hash| !needed.contains(*hash))
            .copied()
            .collect();
        let mut builds: Vec<_> = all.into_values().map(Arc::new).collect();
        builds.sort_by_key(|build| build.hash);
        Self {
            builds,
            needed,
            unneeded,
        }
    }
}

/// The plans so far, as one.
#[derive(Default)]
pub(super) struct JoinedPlan {
    roots: Vec<(usize, EntryHash)>,
    steps: HashMap<EntryHash, (Build, Step)>,
    notes: Vec<plan::Note>,
}

impl JoinedPlan {
    /// How many of the project's roots it answers.
    pub(super) fn root_count(&self) -> usize {
        self.roots.len()
    }

    /// Adds a plan, whose roots answer those of the project with these indices.
    pub(super) fn add(&mut self, indices: impl Iterator<Item = usize>, plan: &Plan) {
        let graph = &plan.graph;
        self.roots
            .extend(indices.zip(graph.roots.iter().map(|&root| graph[root].entry_hash())));
        for (position, step) in plan.steps.iter().enumerate() {
            let hash = graph[position].entry_hash();
            if self
                .steps
                .get(&hash)
                .is_none_or(|(_, known)| matches!(known.action, Action::Unneeded))
            {
                self.steps
                    .insert(hash, (graph.build(position), step.clone()));
            }
        }
        for note in &plan.notes {
            // One note on mixed compilers stands for all roots.
            if !self.notes.contains(note) && !matches!(note, plan::Note::MixedCompilers { .. }) {
                self.notes.push(note.clone());
            }
        }
    }

    pub(super) fn into_plan(mut self) -> Result<Plan> {
        self.roots.sort_unstable();
        let roots: Vec<_> = self.roots.iter().map(|(_, hash)| *hash).collect();
        let graph = Graph::from_builds(&roots, self.steps.values().map(|(build, _)| build))
            .map_err(plan::Error::from)?;
        let steps = graph
            .nodes
            .iter()
            .map(|vertex| self.steps[&vertex.entry_hash()].1.clone())
            .collect();
        self.notes.extend(plan::mixed_compilers(&graph));
        Ok(Plan {
            graph,
            steps,
            notes: self.notes,
        })
    }
}
