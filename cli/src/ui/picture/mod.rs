//! A graph drawn as a tree or for Graphviz.

mod columns;
mod svg;

use std::fmt::Write;

use hstore_spec::{DepTypes, Edge, Graph};

/// The part of a graph that is drawn.
pub(crate) struct Picture {
    graph: Graph,
}

/// What is said beside an edge: the virtuals that it stands for, and whether it only serves the build.
fn remark(edge: &Edge) -> String {
    let building = is_for_building(edge).then_some("for building");
    let words: Vec<&str> = edge
        .virtuals
        .iter()
        .map(|name| name.as_str())
        .chain(building)
        .collect();
    words.join(", ")
}

fn is_for_building(edge: &Edge) -> bool {
    !edge.types.intersects(DepTypes::RUNTIME)
}

impl Picture {
    /// Keeps the edges that have one of `types`, and what the roots reach through them.
    pub(crate) fn new(mut graph: Graph, types: DepTypes) -> Self {
        let names: Vec<_> = graph
            .nodes
            .iter()
            .map(|vertex| vertex.node.name.clone())
            .collect();
        for vertex in &mut graph.nodes {
            vertex.deps.retain(|edge| edge.types.intersects(types));
            vertex.deps.sort_by_key(|edge| &names[edge.node]);
        }
        Self {
            graph: graph.subgraph(&graph.roots),
        }
    }

    /// What is drawn.
    pub(crate) fn graph(&self) -> &Graph {
        &self.graph
    }

    /// Every edge, one on each line. A node's dependencies are drawn once, and `(*)` marks the
    /// other places where they belong.
    pub(crate) fn tree(&self) -> String {
        let mut text = String::new();
        let mut drawn = vec![false; self.graph.nodes.len()];
        let mut stack: Vec<_> = self
            .graph
            .roots
            .iter()
            .rev()
            .map(|&root| (root, String::new(), String::new()))
            .collect();
        while let Some((position, branches, remark)) = stack.pop() {
            let vertex = &self.graph[position];
            let is_repeat =
                std::mem::replace(&mut drawn[position], true) && !vertex.deps.is_empty();
            let remark = if remark.is_empty() {
                remark
            } else {
                format!(" [{remark}]")
            };
            let _ = writeln!(
                text,
                "{branches}{}{remark}{}",
                vertex.node,
                if is_repeat { " (*)" } else { "" }
            );
            if is_repeat {
                continue;
            }
            let stem = branches.replace("├─ ", "│  ").replace("└─ ", "   ");
            for (from_last, edge) in vertex.deps.iter().rev().enumerate() {
                let branch = if from_last == 0 { "└─ " } else { "├─ " };
                stack.push((edge.node, format!("{stem}{branch}"), self::remark(edge)));
            }
        }
        text
    }

    /// Graphviz's language. Externals are grey, and edges that only serve a build are dashed.
    pub(crate) fn dot(&self) -> String {
        let quoted =
            |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
        let mut text = String::from(
            "digraph hstore {\n  rankdir=LR\n  node [shape=box, fontname=\"sans-serif\"]\n",
        );
        for (position, vertex) in self.graph.nodes.iter().enumerate() {
            let style = if vertex.node.external.is_some() {
                ", style=filled"
            } else {
                ""
            };
            let _ = writeln!(
                text,
                "  n{position} [label={}{style}]",
                quoted(&vertex.node.to_string())
            );
            for edge in &vertex.deps {
                let label = (!edge.virtuals.is_empty())
                    .then(|| format!("label={}", quoted(&edge.virtuals.join(","))));
                let attributes: Vec<String> = label
                    .into_iter()
                    .chain(is_for_building(edge).then(|| "style=dashed".to_owned()))
                    .collect();
                let attributes = if attributes.is_empty() {
                    String::new()
                } else {
                    format!(" [{}]", attributes.join(", "))
                };
                let _ = writeln!(text, "  n{position} -> n{}{attributes}", edge.node);
            }
        }
        text + "}\n"
    }
}
