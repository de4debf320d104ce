//! A graph drawn as SVG.

use std::fmt::Write;

use hstore_spec::Graph;

use super::Picture;
use super::columns::{Columns, Link};

/// Sizes in pixels. The font is monospaced, so a label's width follows from its length.
const LETTER: usize = 8;
const PADDING: usize = 8;
const BOX_HEIGHT: usize = 24;
const GUTTER: usize = 64;
const MARGIN: usize = 16;

const STYLE: &str = "text{font-family:monospace;font-size:13px;fill:#1f2328;dominant-baseline:middle}\
    g rect{fill:#ddf4ff;stroke:#57606a}.root rect{fill:#fff8c5}.external rect{fill:#eaeef2}\
    path{fill:none;stroke:#8c959f}.build{stroke-dasharray:4 3}.key{fill:#57606a}";
const KEY: &str = "Dependencies are to the right. Dashed: only for building. Grey: external.";

/// The left end, the middle and the width of a node or a lane.
#[derive(Clone, Copy, Default)]
struct Rectangle {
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

impl Picture {
    /// A file that needs nothing else to be shown. Hovering over a node gives its variants.
    pub(crate) fn svg(&self) -> String {
        let (graph, columns) = (&self.graph, Columns::new(&self.graph));
        let mut places = vec![Rectangle::default(); columns.middles.len()];
        let mut x = MARGIN;
        for slots in &columns.slots {
            let nodes = slots.iter().filter(|&&slot| !columns.is_lane(slot));
            let letters = nodes.map(|&slot| graph[slot].node.to_string().len()).max();
            let width = letters.unwrap_or(0) * LETTER + 2 * PADDING;
            for &slot in slots {
                let y = MARGIN + BOX_HEIGHT / 2 + columns.middles[slot].round() as usize;
                places[slot] = Rectangle { x, y, width };
            }
            x += width + GUTTER;
        }

        let key = places.iter().map(|place| place.y).max().unwrap_or(0) + BOX_HEIGHT + MARGIN;
        let width = x.saturating_sub(GUTTER).max(MARGIN + KEY.len() * LETTER) + MARGIN;
        let height = key + MARGIN;
        let mut text = format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\">\n\
             <style>{STYLE}</style>\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n\
             <text class=\"key\" x=\"{MARGIN}\" y=\"{key}\">{KEY}</text>\n"
        );
        for link in &columns.links {
            draw_link(&mut text, link, &places, columns.is_lane(link.right));
        }
        for (position, &place) in places.iter().take(graph.nodes.len()).enumerate() {
            draw_node(&mut text, graph, position, place);
        }
        text + "</svg>\n"
    }
}

/// A link to a lane goes on to the lane's far end.
fn draw_link(text: &mut String, link: &Link, places: &[Rectangle], is_to_lane: bool) {
    let (from, to) = (places[link.left], places[link.right]);
    let (start, end, first, last) = (from.x + from.width, to.x, from.y, to.y);
    let middle = start.midpoint(end);
    let beyond = if is_to_lane { to.width } else { 0 };
    let class = if link.is_for_building {
        " class=\"build\""
    } else {
        ""
    };
    let _ = writeln!(
        text,
        "<path{class} d=\"M{start} {first}C{middle} {first} {middle} {last} {end} {last}h{beyond}\"/>"
    );
}

fn draw_node(
    text: &mut String,
    graph: &Graph,
    position: usize,
    Rectangle { x, y, width }: Rectangle,
) {
    let node = &graph[position].node;
    let class = if graph.roots.contains(&position) {
        "root"
    } else if node.external.is_some() {
        "external"
    } else {
        "node"
    };
    let _ = writeln!(
        text,
        "<g class=\"{class}\"><title>{}</title><rect x=\"{x}\" y=\"{}\" width=\"{width}\" height=\"{BOX_HEIGHT}\" rx=\"4\"/>\
         <text x=\"{}\" y=\"{y}\">{}</text></g>",
        escaped(&node.to_spec().to_string()),
        y - BOX_HEIGHT / 2,
        x + PADDING,
        escaped(&node.to_string()),
    );
}
