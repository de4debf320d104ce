//! Where the parts of a picture go: in columns, from the roots on the left to what needs nothing.
//!
//! An edge that passes a column has a lane there, so that it never runs behind a node.

use std::collections::{BTreeSet, HashMap};

use hstore_spec::{Edge, Graph};

use super::is_for_building;

/// The pixels that a node, and a lane, take up in a column.
const NODE_HEIGHT: f64 = 34.0;
const LANE_HEIGHT: f64 = 8.0;
/// How often the columns are gone through, to the right and back.
const SWEEPS: usize = 8;

/// A *slot* is a node, by its position in the graph, or a lane, which is numbered after those.
pub(super) struct Columns {
    /// The slots of each column, from the top.
    pub(super) slots: Vec<Vec<usize>>,
    /// How far down the middle of each slot is. The topmost is at 0.
    pub(super) middles: Vec<f64>,
    pub(super) links: BTreeSet<Link>,
    nodes: usize,
}

/// The part of an edge between two neighbouring columns.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Link {
    pub(super) left: usize,
    pub(super) right: usize,
    pub(super) is_for_building: bool,
}

impl Columns {
    /// Each node stands one column past the furthest of its dependents.
    pub(super) fn new(graph: &Graph) -> Self {
        let (edges, nodes) = (essential_edges(graph), graph.nodes.len());
        let mut depths = vec![0; nodes];
        for &(dependent, edge) in edges.iter().rev() {
            depths[edge.node] = depths[edge.node].max(depths[dependent] + 1);
        }
        let (mut lanes, mut links) = (HashMap::new(), BTreeSet::new());
        for (mut left, edge) in edges {
            let is_for_building = is_for_building(edge);
            while left != edge.node {
                let depth = depths[left] + 1;
                // Edges of one kind to one node share their lanes.
                let right = if depth == depths[edge.node] {
                    edge.node
                } else {
                    *lanes
                        .entry((edge.node, is_for_building, depth))
                        .or_insert_with(|| {
                            depths.push(depth);
                            depths.len() - 1
                        })
                };
                links.insert(Link {
                    left,
                    right,
                    is_for_building,
                });
                left = right;
            }
        }
        let mut slots = vec![Vec::new(); depths.iter().max().map_or(0, |deepest| deepest + 1)];
        for (slot, &depth) in depths.iter().enumerate() {
            slots[depth].push(slot);
        }
        let mut columns = Self {
            slots,
            middles: vec![0.0; depths.len()],
            links,
            nodes,
        };
        columns.untangle();
        columns
    }

    pub(super) fn is_lane(&self, slot: usize) -> bool {
        slot >= self.nodes
    }

    /// Moves each slot towards its neighbours in the column that was dealt with before its own.
    fn untangle(&mut self) {
        let mut lefts = vec![Vec::new(); self.middles.len()];
        let mut rights = lefts.clone();
        for link in &self.links {
            lefts[link.right].push(link.left);
            rights[link.left].push(link.right);
        }
        let both: Vec<_> = lefts
            .iter()
            .zip(&rights)
            .map(|(left, right)| [&left[..], right].concat())
            .collect();
        let columns = 0..self.slots.len();
        for _ in 0..SWEEPS {
            columns
                .clone()
                .for_each(|column| self.arrange(column, &lefts));
            columns
                .clone()
                .rev()
                .for_each(|column| self.arrange(column, &rights));
        }
        for _ in 0..SWEEPS {
            columns
                .clone()
                .for_each(|column| self.arrange(column, &both));
        }
        let top = self.middles.iter().copied().fold(f64::INFINITY, f64::min);
        self.middles.iter_mut().for_each(|middle| *middle -= top);
    }

    /// Puts the slots of a column as near the middles of their `neighbours` as there is room for.
    fn arrange(&mut self, column: usize, neighbours: &[Vec<usize>]) {
        let wish = |slot: usize| match neighbours[slot].as_slice() {
            [] => self.middles[slot],
            others => {
                others.iter().map(|&other| self.middles[other]).sum::<f64>() / others.len() as f64
            }
        };
        let mut wishes: Vec<_> = self.slots[column]
            .iter()
            .map(|&slot| (slot, wish(slot)))
            .collect();
        wishes.sort_by(|a, b| a.1.total_cmp(&b.1));
        self.slots[column] = wishes.iter().map(|&(slot, _)| slot).collect();

        // Packed tightly, each slot is some way from its wish. Those that would overlap move as one
        // run, by the mean of those ways.
        let (mut runs, mut bottom): (Vec<(f64, usize)>, f64) = (Vec::new(), 0.0);
        for (slot, wish) in wishes {
            let height = if self.is_lane(slot) {
                LANE_HEIGHT
            } else {
                NODE_HEIGHT
            };
            self.middles[slot] = bottom + height / 2.0;
            bottom += height;
            let (mut shift, mut count) = (wish - self.middles[slot], 1);
            while let Some((above, more)) = runs.pop_if(|(above, _)| *above > shift) {
                shift = (shift * count as f64 + above * more as f64) / (count + more) as f64;
                count += more;
            }
            runs.push((shift, count));
        }
        let shifts = runs
            .into_iter()
            .flat_map(|(shift, count)| std::iter::repeat_n(shift, count));
        for (&slot, shift) in self.slots[column].iter().zip(shifts) {
            self.middles[slot] += shift;
        }
    }
}

/// The edges that no longer path implies. The rest would only hide these.
fn essential_edges(graph: &Graph) -> Vec<(usize, &Edge)> {
    let mut beneath = vec![vec![false; graph.nodes.len()]; graph.nodes.len()];
    let mut edges = Vec::new();
    for position in graph.bottom_up() {
        let mut reached = vec![false; graph.nodes.len()];
        for edge in &graph[position].deps {
            reached
                .iter_mut()
                .zip(&beneath[edge.node])
                .for_each(|(reached, further)| *reached |= further);
        }
        for edge in &graph[position].deps {
            if !std::mem::replace(&mut reached[edge.node], true) {
                edges.push((position, edge));
            }
        }
        beneath[position] = reached;
    }
    edges
}
