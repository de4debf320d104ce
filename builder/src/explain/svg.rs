//! A graph drawn as SVG, in columns from the roots on the left to what needs nothing on the right.

use std::fmt::Write;

use hstore_spec::{Edge, Graph};

use super::{Picture, picture::is_for_building};

/// Sizes in pixels. The font is monospaced, so a label's width follows from its length.
const LETTER: usize = 8;
const PADDING: usize = 8;
const BOX_HEIGHT: usize = 24;
const ROW: usize = 34;
const GUTTER: usize = 64;
const MARGIN: usize = 16;
/// How often each column is sorted by where its neighbours are.
const SWEEPS: usize = 4;

const STYLE: &str = "text{font:13px monospace;fill:#1f2328;dominant-baseline:middle}\
    g rect{fill:#ddf4ff;stroke:#57606a}.root rect{fill:#fff8c5}.external rect{fill:#eaeef2}\
    path{fill:none;stroke:#8c959f}.build{stroke-dasharray:4 3}";

#[derive(Clone, Copy, Default)]
struct Place {
    x: usize,
    y: usize,
    width: usize,
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace(char::is_control, " ")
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

/// Each node stands one column past the furthest of its dependents, near the middle of its neighbours.
fn columns(graph: &Graph, edges: &[(usize, &Edge)]) -> Vec<Vec<usize>> {
    let mut depths = vec![0; graph.nodes.len()];
    let mut neighbours = vec![Vec::new(); graph.nodes.len()];
    for &(dependent, edge) in edges.iter().rev() {
        depths[edge.node] = depths[edge.node].max(depths[dependent] + 1);
        neighbours[dependent].push(edge.node);
        neighbours[edge.node].push(dependent);
    }
    let mut columns = vec![Vec::new(); depths.iter().max().map_or(0, |deepest| deepest + 1)];
    depths
        .iter()
        .enumerate()
        .for_each(|(position, &depth)| columns[depth].push(position));

    let mut heights = vec![0.0; graph.nodes.len()];
    for column in (0..columns.len()).cycle().take(SWEEPS * columns.len()) {
        let column = &mut columns[column];
        let middle = |position: usize| {
            neighbours[position]
                .iter()
                .map(|&other| heights[other])
                .sum::<f64>()
                / neighbours[position].len().max(1) as f64
        };
        column.sort_by(|&a, &b| middle(a).total_cmp(&middle(b)));
        for (row, &position) in column.iter().enumerate() {
            heights[position] = row as f64 - column.len() as f64 / 2.0;
        }
    }
    columns
}

impl Picture {
    /// A file that needs nothing else to be shown. Hovering over a node gives its variants.
    pub fn svg(&self) -> String {
        let graph = &self.graph;
        let edges = essential_edges(graph);
        let columns = columns(graph, &edges);
        let rows = columns.iter().map(Vec::len).max().unwrap_or(0);
        let mut places = vec![Place::default(); graph.nodes.len()];
        let mut x = MARGIN;
        for column in &columns {
            let letters = column
                .iter()
                .map(|&position| graph[position].node.to_string().len())
                .max();
            let width = letters.unwrap_or(0) * LETTER + 2 * PADDING;
            for (row, &position) in column.iter().enumerate() {
                places[position] = Place {
                    x,
                    y: MARGIN + (rows - column.len()) * ROW / 2 + row * ROW,
                    width,
                };
            }
            x += width + GUTTER;
        }

        let (width, height) = ((x + MARGIN).saturating_sub(GUTTER), rows * ROW + 2 * MARGIN);
        let mut text = format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\">\n\
             <style>{STYLE}</style>\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n"
        );
        for (dependent, edge) in edges {
            draw_edge(
                &mut text,
                places[dependent],
                places[edge.node],
                is_for_building(edge),
            );
        }
        for (position, &place) in places.iter().enumerate() {
            draw_node(&mut text, graph, position, place);
        }
        text + "</svg>\n"
    }
}

fn draw_edge(text: &mut String, from: Place, to: Place, is_for_building: bool) {
    let (start, end) = (from.x + from.width, to.x);
    let (middle, [top, bottom]) = (
        start.midpoint(end),
        [from.y, to.y].map(|y| y + BOX_HEIGHT / 2),
    );
    let class = if is_for_building {
        " class=\"build\""
    } else {
        ""
    };
    let _ = writeln!(
        text,
        "<path{class} d=\"M{start} {top}C{middle} {top} {middle} {bottom} {end} {bottom}\"/>"
    );
}

fn draw_node(text: &mut String, graph: &Graph, position: usize, Place { x, y, width }: Place) {
    let node = &graph[position].node;
    let class = match node.external {
        _ if graph.roots.contains(&position) => "root",
        Some(_) => "external",
        None => "node",
    };
    let _ = writeln!(
        text,
        "<g class=\"{class}\"><title>{}</title><rect x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"{BOX_HEIGHT}\" rx=\"4\"/>\
         <text x=\"{}\" y=\"{}\">{}</text></g>",
        escaped(&node.to_spec().to_string()),
        x + PADDING,
        y + BOX_HEIGHT / 2,
        escaped(&node.to_string()),
    );
}
