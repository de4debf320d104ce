//! `hstore why`.

use clap::Args;
use console::style;
use hstore_builder::plan::explain::{self, Demand, VersionChoice};
use hstore_diagnostic::Result;
use hstore_ops::dependents::{self, Dependent};
use hstore_ops::{Session, words::label};
use hstore_spec::{EntryHash, Graph, Name, Version, Vertex};
use serde::Serialize;

use crate::arguments::{SolveFlags, parse_specs};
use crate::json::ChangeJson;
use crate::ui::Ui;

/// The most changes that are listed for a newer version.
const SHOWN_CHANGES: usize = 12;

#[derive(Args)]
pub(crate) struct Why {
    /// The package or virtual to explain
    package: String,
    /// The request in whose graph it is [default: the package itself]
    #[arg(value_name = "SPEC")]
    specs: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    solve: SolveFlags,
}

#[derive(Serialize)]
struct WhyJson<'a> {
    nodes: Vec<AnswerJson<'a>>,
    installed_dependents: Vec<DependentJson<'a>>,
}

#[derive(Serialize)]
struct DependentJson<'a> {
    name: &'a str,
    version: &'a str,
    hash: EntryHash,
    through: Option<&'a Name>,
    profiles: &'a [String],
    pinned: bool,
}

#[derive(Serialize)]
struct AnswerJson<'a> {
    name: &'a Name,
    version: &'a Version,
    hash: EntryHash,
    chain: Vec<DemandJson<'a>>,
    other_dependents: Vec<DemandJson<'a>>,
    newer: Option<NewerJson<'a>>,
}

#[derive(Serialize)]
struct DemandJson<'a> {
    dependent: &'a Name,
    dependency: &'a Name,
    reasons: Vec<String>,
}

#[derive(Serialize)]
struct NewerJson<'a> {
    version: &'a Version,
    possible: bool,
    reasons: Vec<String>,
    changes: Vec<PackageChangeJson<'a>>,
}

#[derive(Serialize)]
struct PackageChangeJson<'a> {
    name: &'a str,
    #[serde(flatten)]
    change: ChangeJson<'a>,
}

impl Why {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let subject = parse_specs(std::slice::from_ref(&self.package))?;
        let specs = if self.specs.is_empty() {
            subject.clone()
        } else {
            parse_specs(&self.specs)?
        };
        let (graph, answers) =
            hstore_ops::explain::why(session, &subject[0], &specs, &self.solve.options())?;
        let dependents = match &subject[0].name {
            Some(name) if self.specs.is_empty() => dependents::installed(session, name)?,
            _ => Vec::new(),
        };
        if self.json {
            let nodes = answers
                .iter()
                .map(|(position, why)| to_json(&graph, &graph[*position], why));
            return ui.json(&WhyJson {
                nodes: nodes.collect(),
                installed_dependents: Vec::from_iter(dependents.iter().map(|it| DependentJson {
                    name: it.id.name(),
                    version: it.id.version(),
                    hash: it.id.hash(),
                    through: it.through.as_ref(),
                    profiles: &it.profiles,
                    pinned: it.is_pinned,
                })),
            });
        }
        let mut paragraphs: Vec<String> = answers
            .iter()
            .map(|(position, why)| words(&graph, &graph[*position], why).join("\n"))
            .collect();
        if !dependents.is_empty() {
            let lines = Vec::from_iter(dependents.iter().map(dependent_line)).join("\n");
            paragraphs.push(format!("These installed packages need it:\n{lines}"));
        }
        ui.line(paragraphs.join("\n\n"))
    }
}

fn dependent_line(dependent: &Dependent) -> String {
    let mut parts = vec![format!(
        "  {} /{}",
        label(&dependent.id),
        dependent.id.hash().short()
    )];
    parts.extend(
        dependent
            .through
            .iter()
            .map(|name| format!("through {name}")),
    );
    parts.extend(
        dependent
            .profiles
            .iter()
            .map(|word| format!("a root of `{word}`")),
    );
    parts.extend(dependent.is_pinned.then(|| "pinned".to_owned()));
    parts.join(", ")
}

fn demand_lines(graph: &Graph, demand: &Demand) -> Vec<String> {
    let (dependent, dependency) = (&graph[demand.dependent].node, &graph[demand.edge.node].node);
    let mut lines: Vec<String> = demand.reasons.iter().map(ToString::to_string).collect();
    if lines.is_empty() {
        lines.push(format!(
            "{} is built with {}",
            dependent.name, dependency.name
        ));
    } else if !demand.edge.virtuals.is_empty() {
        lines.push(format!(
            "{} provides {}",
            dependency.name,
            demand.edge.virtuals.join(", ")
        ));
    }
    lines
}

fn words(graph: &Graph, vertex: &Vertex, why: &explain::Why) -> Vec<String> {
    let indented = |line: String| format!("  {line}");
    let node = style(&vertex.node).bold();
    let mut lines = vec![if why.path.is_empty() {
        format!("{node} is what you asked for")
    } else {
        format!("{node} is in the graph because")
    }];
    lines.extend(
        why.path
            .iter()
            .flat_map(|demand| demand_lines(graph, demand))
            .map(indented),
    );
    if !why.others.is_empty() {
        let names: Vec<&str> = why
            .others
            .iter()
            .map(|demand| graph[demand.dependent].node.name.as_str())
            .collect();
        lines.push(format!("It is also needed by {}.", names.join(", ")));
    }
    match &why.version {
        VersionChoice::Newest => lines.push("Its recipe has no newer release.".to_owned()),
        VersionChoice::Forced { newest, reasons } => {
            lines.push(format!("No newer release, up to {newest}, is possible:"));
            lines.extend(reasons.iter().map(ToString::to_string).map(indented));
        }
        VersionChoice::Outranked {
            newer,
            preferred,
            changes,
        } => {
            let because = match vertex.node.external {
                Some(_) => "the host has this one, and an external comes before a build",
                None if *preferred => "this version is marked as preferred",
                None if changes.is_empty() => "this one exists already; `--fresh` ignores that",
                None => "the graph as a whole would rank lower",
            };
            lines.push(format!("{newer} is possible, but {because}."));
            lines.extend((!changes.is_empty()).then(|| format!("With {newer}:")));
            lines.extend(
                changes
                    .iter()
                    .take(SHOWN_CHANGES)
                    .map(|(name, change)| indented(format!("{name} {change}"))),
            );
            lines.extend((changes.len() > SHOWN_CHANGES).then(|| {
                indented(format!(
                    "and {} more changes",
                    changes.len() - SHOWN_CHANGES
                ))
            }));
        }
    }
    lines
}

fn to_json<'a>(graph: &'a Graph, vertex: &'a Vertex, why: &'a explain::Why) -> AnswerJson<'a> {
    let demands = |demands: &'a [Demand]| {
        let rows = demands.iter().map(|demand| DemandJson {
            dependent: &graph[demand.dependent].node.name,
            dependency: &graph[demand.edge.node].node.name,
            reasons: demand_lines(graph, demand),
        });
        rows.collect()
    };
    let newer = match &why.version {
        VersionChoice::Newest => None,
        VersionChoice::Forced { newest, reasons } => Some(NewerJson {
            version: newest,
            possible: false,
            reasons: reasons.iter().map(ToString::to_string).collect(),
            changes: Vec::new(),
        }),
        VersionChoice::Outranked { newer, changes, .. } => {
            let changes = changes
                .iter()
                .map(|(name, change)| PackageChangeJson {
                    name,
                    change: change.into(),
                })
                .collect();
            Some(NewerJson {
                version: newer,
                possible: true,
                reasons: Vec::new(),
                changes,
            })
        }
    };
    let (name, version) = (&vertex.node.name, &vertex.node.version);
    AnswerJson {
        name,
        version,
        hash: vertex.entry_hash(),
        chain: demands(&why.path),
        other_dependents: demands(&why.others),
        newer,
    }
}
