//! A plan as people read it.

use std::time::Duration;

use console::{Color, style};
use hstore_builder::plan::{Action, Plan, Step};
use hstore_diagnostic::Result;
use hstore_ops::Session;
use hstore_ops::forecast::{Cost, Forecast};
use hstore_spec::{DepTypes, Edge, Graph, Node, VersionSet};
use hstore_store::format::splice;

use super::toolchain::{Differences, Toolchain};
use super::{Ui, clock, roughly, size};
use crate::json::{GraphJson, status};

/// Prints each node once, under the dependent that is nearest to a root; or else JSON.
pub(crate) fn print(session: &Session, ui: &Ui, plan: &Plan, json: bool) -> Result<()> {
    if json {
        return ui.json(&GraphJson::new(plan));
    }
    print_beside(session, ui, plan, &[])
}

/// Prints the tree, with the compilers, MPIs and targets in which its builds and `others` differ.
pub(crate) fn print_beside(
    session: &Session,
    ui: &Ui,
    plan: &Plan,
    others: &[Toolchain],
) -> Result<()> {
    let forecast = Forecast::of(session, plan);
    let toolchain = |(step, position): (&Step, usize)| match step.action {
        Action::Unneeded => Toolchain::default(),
        _ => Toolchain::of(&plan.graph, position),
    };
    let toolchains: Vec<_> = plan.steps.iter().zip(0..).map(toolchain).collect();
    let differences = Differences::among(toolchains.iter().chain(others));
    let children = spanning_tree(plan);
    let mut rows = Vec::new();
    let mut roots = plan.graph.roots.clone();
    roots.dedup();
    let mut stack: Vec<_> = roots
        .iter()
        .rev()
        .map(|&root| (root, None, String::new()))
        .collect();
    while let Some((position, edge, branches)) = stack.pop() {
        let stem = branches.replace("├─ ", "│  ").replace("└─ ", "   ");
        for (from_last, edge) in children[position].iter().rev().enumerate() {
            let branch = if from_last == 0 { "└─ " } else { "├─ " };
            stack.push((edge.node, Some(*edge), format!("{stem}{branch}")));
        }
        let text = toolchains[position].after(&describe(&plan.graph[position].node), differences);
        rows.push(row(
            plan,
            position,
            edge,
            forecast.costs[position],
            &branches,
            &text,
        ));
    }
    ui.table(rows)?;
    ui.status("Plan", summary(plan, &forecast));
    Ok(())
}

/// Lists what a plan would download and build, in an order in which it could.
pub(super) fn list_work(ui: &Ui, plan: &Plan, forecast: &Forecast) {
    let mut is_idle = true;
    for position in plan.graph.bottom_up() {
        let node = &plan.graph[position].node;
        match (&plan.steps[position].action, forecast.costs[position]) {
            (Action::Substitute(offer), _) if !offer.is_in_place() => ui.status(
                "Would copy",
                format_args!("{node} from {} ({})", offer.cache(), size(offer.size)),
            ),
            (Action::Build(_), Some(cost)) => {
                ui.status("Would build", format_args!("{node} ({})", earlier(cost)));
            }
            (Action::Build(_), None) => ui.status("Would build", node),
            (Action::Splice, _) if !splice::is_bridge(node) => ui.status("Would splice", node),
            _ => continue,
        }
        is_idle = false;
    }
    if !is_idle {
        ui.status("Plan", summary(plan, forecast));
    }
}

fn earlier(cost: Cost) -> String {
    format!("last took {} and {}", clock(cost.time), size(cost.size))
}

/// The edges that are drawn beneath each node. What is not needed is left out.
fn spanning_tree(plan: &Plan) -> Vec<Vec<&Edge>> {
    let graph: &Graph = &plan.graph;
    let mut placed: Vec<_> = plan
        .steps
        .iter()
        .map(|step| matches!(step.action, Action::Unneeded))
        .collect();
    // A spliced node names its original, which has a line of its own only if it has to be made.
    let mut done = Vec::from_iter(graph.nodes.iter().filter_map(splice::original));
    done.retain(|&original| !plan.steps[original].action.is_work());
    let running = graph.closure(&graph.roots, DepTypes::RUNTIME);
    done.retain(|original| !running.contains(original));
    (done.iter().chain(&graph.roots)).for_each(|&position| placed[position] = true);
    let mut children = vec![Vec::new(); graph.nodes.len()];
    let mut queue = std::collections::VecDeque::from(graph.roots.clone());
    while let Some(position) = queue.pop_front() {
        let mut edges: Vec<_> = graph[position].deps.iter().collect();
        edges.retain(|edge| !std::mem::replace(&mut placed[edge.node], true));
        edges.sort_by_key(|edge| &graph[edge.node].node.name);
        queue.extend(edges.iter().map(|edge| edge.node));
        children[position].extend(edges);
    }
    children
}

fn row(
    plan: &Plan,
    position: usize,
    edge: Option<&Edge>,
    cost: Option<Cost>,
    branches: &str,
    text: &str,
) -> [String; 3] {
    let (vertex, step) = (&plan.graph[position], &plan.steps[position]);
    let colour = match step.action {
        Action::Build(_) => Color::Yellow,
        Action::Substitute(ref offer) if !offer.is_in_place() => Color::Cyan,
        Action::Splice => Color::Cyan,
        _ => Color::Green,
    };
    let remarks = [
        match (splice::ends(vertex), edge) {
            (Some((old, new)), _) => {
                let [old, new] = [old, new].map(|end| &plan.graph[end].node);
                Some(format!("leads from {old} to {new}"))
            }
            (_, Some(edge)) if splice::leads_back(edge) => Some("before the splice".to_owned()),
            (_, Some(edge)) if !edge.types.intersects(DepTypes::RUNTIME) => {
                Some("for building".to_owned())
            }
            _ => None,
        },
        splice::original(vertex).map(|original| {
            format!(
                "spliced from /{}",
                plan.graph[original].entry_hash().short()
            )
        }),
        vertex
            .node
            .external
            .as_ref()
            .map(|external| format!("in {}", external.prefix.display())),
        step.action.download_size().map(size),
        cost.map(earlier),
        step.older_recipe.then(|| "older recipe".to_owned()),
        step.provisional.then(|| "provisional hash".to_owned()),
    ];
    let remarks = remarks.into_iter().flatten().collect::<Vec<_>>().join(", ");
    let remarks = if remarks.is_empty() {
        remarks
    } else {
        format!(" ({remarks})")
    };
    [
        style(status(&step.action)).fg(colour).to_string(),
        style(format!("/{}", vertex.entry_hash().short()))
            .dim()
            .to_string(),
        format!("{}{text}{}", style(branches).dim(), style(remarks).dim()),
    ]
}

/// The name and version, then the variants and flags of a node that hstore builds.
fn describe(node: &Node) -> String {
    let mut choices = node.to_spec();
    (choices.name, choices.versions, choices.git_ref) = (None, VersionSet::any(), None);
    let name = match &node.git_ref {
        Some(reference) => format!("{}@git.{reference}={}", node.name, node.version),
        None => node.to_string(),
    };
    if choices.is_empty() || node.external.is_some() {
        return style(name).bold().to_string();
    }
    format!("{} {choices}", style(name).bold())
}

/// How much work the plan is, as in `3 to build (about 5m 10s), 2 to download (4.00 MiB), 1 installed`.
pub(super) fn summary(plan: &Plan, forecast: &Forecast) -> String {
    let count = |word: &str| {
        plan.steps
            .iter()
            .filter(|step| status(&step.action) == word)
            .count()
    };
    let bytes: u64 = plan
        .steps
        .iter()
        .filter_map(|step| step.action.download_size())
        .sum();
    let time = forecast.time_left(plan, |_| Some(Duration::ZERO));
    let time = time.map(|time| format!(" ({})", roughly(time)));
    let parts = [
        (
            count("build"),
            format!("to build{}", time.unwrap_or_default()),
        ),
        (count("cached"), format!("to download ({})", size(bytes))),
        (count("splice"), "to splice".to_owned()),
        (count("installed"), "installed".to_owned()),
        (count("external"), "external".to_owned()),
    ];
    let parts = parts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{count} {what}"));
    parts.collect::<Vec<_>>().join(", ")
}
