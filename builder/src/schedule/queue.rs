//! The order of work: a node is ready once all that it needs is there, and the longest chain of
//! waiting work goes first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hstore_spec::Graph;

/// What a node waits for, if it is work at all.
pub(super) type Needs = Option<Vec<usize>>;

pub(super) struct Queue {
    /// For each node, the length of the longest chain of work that starts with it.
    chain: Vec<usize>,
    dependents: Vec<Vec<usize>>,
    missing: Vec<usize>,
    ready: BinaryHeap<(usize, Reverse<usize>)>,
    unfinished: usize,
}

impl Queue {
    /// `needs` has an item for each node, and may name only what lies below that node in `graph`.
    pub(super) fn new(graph: &Graph, needs: &[Needs]) -> Self {
        let mut queue = Self {
            chain: vec![1; needs.len()],
            dependents: vec![Vec::new(); needs.len()],
            missing: vec![0; needs.len()],
            ready: BinaryHeap::new(),
            unfinished: needs.iter().flatten().count(),
        };
        for position in graph.bottom_up().into_iter().rev() {
            let Some(needed) = &needs[position] else {
                continue;
            };
            for &need in needed.iter().filter(|&&need| needs[need].is_some()) {
                queue.dependents[need].push(position);
                queue.missing[position] += 1;
                queue.chain[need] = queue.chain[need].max(queue.chain[position] + 1);
            }
            if queue.missing[position] == 0 {
                queue.push(position);
            }
        }
        queue
    }

    /// Takes the most urgent ready node.
    pub(super) fn pop(&mut self) -> Option<usize> {
        self.ready.pop().map(|(_, Reverse(position))| position)
    }

    /// Makes a node ready, or ready again.
    pub(super) fn push(&mut self, position: usize) {
        self.ready.push((self.chain[position], Reverse(position)));
    }

    pub(super) fn finish(&mut self, position: usize) {
        self.unfinished -= 1;
        for dependent in std::mem::take(&mut self.dependents[position]) {
            self.missing[dependent] -= 1;
            if self.missing[dependent] == 0 {
                self.push(dependent);
            }
        }
    }

    pub(super) fn unfinished(&self) -> usize {
        self.unfinished
    }
}
