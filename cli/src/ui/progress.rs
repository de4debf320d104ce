//! What the user sees while a plan is carried out.
//!
//! A terminal has a live line for each running build, with its phase, time and latest output. A pipe
//! has one plain line for each event.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use hstore_builder::build::Phase;
use hstore_builder::plan::{Action, Plan};
use hstore_builder::schedule::{Event, Progress};
use hstore_builder::source;
use hstore_ops::forecast::Forecast;
use hstore_ops::{Reporter, WorkEvent};
use hstore_store::format::splice;
use hstore_store::{EntryId, cache};
use indicatif::{ProgressBar, ProgressState, ProgressStyle};

use super::{Ui, clock, echo, roughly, tree};

const REDRAW: Duration = Duration::from_millis(500);

/// More live lines than a terminal has rows would scroll for ever.
const MAX_LINES: usize = 20;

pub(super) struct WorkProgress<'a> {
    ui: &'a Ui,
    plan: &'a Plan,
    forecast: Forecast,
    /// The last line, which counts what is done and says how long the rest will take.
    total: ProgressBar,
    running: Mutex<HashMap<usize, Running>>,
    /// The nodes that have succeeded or failed.
    ended: Mutex<HashSet<usize>>,
    downloads: Mutex<HashMap<String, ProgressBar>>,
}

/// The live line of one node.
struct Running {
    bar: ProgressBar,
    /// The node, and the phase that it is in.
    title: String,
}

impl Running {
    fn show(&self, output: &str) {
        // A build's own escape codes would move the cursor.
        let output = console::strip_ansi_codes(output).replace(char::is_control, " ");
        let output = console::style(output.trim()).for_stderr().dim();
        self.bar.set_message(format!("{}  {output}", self.title));
    }
}

impl Drop for WorkProgress<'_> {
    fn drop(&mut self) {
        echo::restore();
    }
}

impl<'a> WorkProgress<'a> {
    pub(super) fn new(ui: &'a Ui, plan: &'a Plan, forecast: Forecast, nodes: usize) -> Self {
        if ui.is_live() {
            ui.status("Plan", tree::summary(plan, &forecast));
        }
        let total = ProgressBar::hidden()
            .with_style(style("{pos} of {len} done, {clock}{msg}"))
            .with_prefix("Total");
        total.set_length(nodes as u64);
        Self {
            ui,
            plan,
            forecast,
            total,
            ended: Mutex::default(),
            running: Mutex::default(),
            downloads: Mutex::default(),
        }
    }

    pub(super) fn report(&self, event: WorkEvent) {
        match event {
            WorkEvent::Node(position, event) => self.node(position, event),
            WorkEvent::Output(position, line) => {
                let running = self.running.lock().unwrap_or_else(PoisonError::into_inner);
                running.get(&position).inspect(|node| node.show(&line));
            }
            WorkEvent::Rebuilt {
                position,
                is_identical,
            } => self.done(
                position,
                if is_identical {
                    "Reproduced"
                } else {
                    "Rebuilt"
                },
            ),
            WorkEvent::Source(event) => self.source(event),
            WorkEvent::Cache(cache::Event::Warning(warning)) => self.ui.warn(warning),
            WorkEvent::Cache(cache::Event::Started { entry, cache, .. }) => {
                self.copying(&entry, &cache);
            }
            // A substitute has a line as a node already.
            WorkEvent::Cache(_) => {}
        }
        if self.ui.is_live() {
            self.update_time_left();
        }
    }

    /// Says so if another cache stands in for the one that the plan chose.
    fn copying(&self, entry: &EntryId, cache: &str) {
        let mut steps = self.plan.graph.nodes.iter().zip(&self.plan.steps);
        if let Some((vertex, step)) = steps.find(|(vertex, _)| vertex.hash == Some(entry.hash()))
            && matches!(&step.action, Action::Substitute(offer) if offer.cache() != cache)
        {
            let node = &vertex.node;
            self.ui
                .status("Copying", format_args!("{node} from {cache}"));
        }
    }

    fn update_time_left(&self) {
        let running = self.running.lock().unwrap_or_else(PoisonError::into_inner);
        let ended = self.ended.lock().unwrap_or_else(PoisonError::into_inner);
        let spent = |position| match running.get(&position) {
            Some(node) => Some(node.bar.elapsed()),
            None => (!ended.contains(&position)).then_some(Duration::ZERO),
        };
        let left = self.forecast.time_left(self.plan, spent);
        let words = left.map(|left| format!(", {} left", roughly(left)));
        self.total.set_message(words.unwrap_or_default());
    }

    fn node(&self, position: usize, event: Event) {
        let node = &self.plan.graph[position].node;
        match event {
            Event::Waiting(host) => {
                let place = host.map(|host| format!(" on {host}")).unwrap_or_default();
                self.ui.status(
                    "Waiting",
                    format_args!("for {node}, which another process{place} is making"),
                );
            }
            Event::Substituting(cache) => {
                self.begin(position, "Copying", format_args!("{node} from {cache}"))
            }
            Event::Progress(Progress::Queued(id)) => {
                self.ui.status("Queued", format_args!("{node} as job {id}"))
            }
            Event::Progress(Progress::Waiting(what)) => self.ui.status("Waiting", what),
            Event::Progress(Progress::Started(None)) => self.begin(position, "Building", node),
            Event::Progress(Progress::Started(Some(host))) => {
                self.begin(position, "Building", format_args!("{node} on {host}"))
            }
            Event::Progress(Progress::Phase(phase)) => self.enter(position, &phase),
            Event::Progress(Progress::Retrying(reason)) => {
                self.end(position);
                self.ui.status("Retrying", format_args!("{node}: {reason}"));
            }
            Event::Progress(Progress::Warning(warning)) => {
                self.ui.warn(format_args!("{node}: {warning}"));
            }
            // A bridge is a means, and its name would tell nobody anything.
            Event::Splicing if splice::is_bridge(node) => {}
            Event::Spliced if splice::is_bridge(node) => self.total.inc(1),
            Event::Splicing => self.begin(position, "Splicing", node),
            Event::Spliced => self.done(position, "Spliced"),
            Event::Substituted => self.done(position, "Copied"),
            Event::Built => self.done(position, "Built"),
            Event::Appeared => {
                self.end(position);
                self.total.inc(1);
            }
            Event::Failed => {
                self.end(position);
                self.ui.status("Failed", node);
            }
            Event::Withdrawn => drop(self.end(position)),
        }
    }

    fn source(&self, event: source::Event) {
        let mut downloads = self
            .downloads
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        match &event {
            source::Event::Started {
                source,
                size: Some(size),
                ..
            } if self.ui.is_live() => {
                let bar =
                    ProgressBar::hidden().with_style(style("{msg}: {bytes} of {total_bytes}"));
                bar.set_length(*size);
                let bar = self
                    .ui
                    .bars()
                    .add(bar.with_prefix("Fetching").with_message(source.clone()));
                downloads.insert(source.clone(), bar);
            }
            source::Event::Progress { source, received } => {
                downloads
                    .get(source)
                    .inspect(|bar| bar.set_position(*received));
                downloads.retain(|_, bar| Some(bar.position()) < bar.length());
            }
            _ => {}
        }
        self.ui.report(hstore_ops::Event::Source(event));
    }

    /// Ends a node's line with the time that it took.
    fn done(&self, position: usize, verb: &str) {
        let time = self.end(position).unwrap_or_default();
        self.total.inc(1);
        self.ui.status(
            verb,
            format_args!("{} in {}", self.plan.graph[position].node, clock(time)),
        );
    }

    fn begin(&self, position: usize, verb: &'static str, what: impl Display) {
        self.downloads
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clear();
        let mut running = self.running.lock().unwrap_or_else(PoisonError::into_inner);
        let what = what.to_string();
        let mut bar = ProgressBar::hidden()
            .with_prefix(verb)
            .with_message(what.clone());
        if !self.ui.is_live() {
            self.ui.status(verb, &what);
        } else if running.len() < MAX_LINES {
            if self.total.is_hidden() {
                echo::turn_off();
                self.ui
                    .bars()
                    .add(self.total.clone())
                    .enable_steady_tick(REDRAW);
            }
            bar = self
                .ui
                .bars()
                .insert_from_back(1, bar.with_style(style("{clock:>7} {wide_msg}")));
            bar.enable_steady_tick(REDRAW);
        }
        running.insert(position, Running { bar, title: what });
    }

    fn enter(&self, position: usize, phase: &Phase) {
        let message = format!("{}: {phase}", self.plan.graph[position].node);
        if self.ui.is_live() {
            let mut running = self.running.lock().unwrap_or_else(PoisonError::into_inner);
            if let Some(node) = running.get_mut(&position) {
                node.title = message;
                node.show("");
            }
        } else if matches!(phase, Phase::Recipe(_)) || self.ui.is_verbose() {
            self.ui.status("Running", message);
        }
    }

    fn end(&self, position: usize) -> Option<Duration> {
        (self.ended.lock().unwrap_or_else(PoisonError::into_inner)).insert(position);
        let Running { bar, .. } = self
            .running
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .remove(&position)?;
        Some(bar.elapsed())
    }
}

fn style(rest: &str) -> ProgressStyle {
    let write_clock = |state: &ProgressState, out: &mut dyn std::fmt::Write| {
        echo::keep_off();
        let _ = out.write_str(&clock(state.elapsed()));
    };
    ProgressStyle::with_template(&format!("{{prefix:>12.cyan.bold}} {rest}"))
        .expect("the templates are valid")
        .with_key("clock", write_clock)
}
