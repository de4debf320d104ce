//! `hstore verify`.

use clap::Args;
use hstore_diagnostic::{Result, bail};
use hstore_ops::Session;
use hstore_ops::repair::{repair, subject, verify};
use hstore_ops::words::count;
use hstore_store::verify::{Findings, Problem};
use serde::Serialize;

use crate::arguments::BuildFlags;
use crate::arguments::parse_queries;
use crate::ui::Ui;

#[derive(Args)]
pub(crate) struct Verify {
    /// Check only the entries that meet these specs, and what they refer to
    #[arg(value_name = "SPEC")]
    specs: Vec<String>,
    /// Download or build what is damaged or missing, and make damaged generations again
    #[arg(long)]
    repair: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    build: BuildFlags,
}

#[derive(Serialize)]
struct Outcome {
    checked: Checked,
    problems: Vec<Described>,
}

#[derive(Serialize)]
struct Checked {
    entries: usize,
    generations: usize,
}

#[derive(Serialize)]
struct Described {
    kind: &'static str,
    subject: String,
    message: String,
}

impl Verify {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let specs = parse_queries(&self.specs)?;
        let findings = if self.repair {
            repair(session, &specs, &self.build.options())?
        } else {
            verify(session, &specs)?
        };
        let Findings {
            entries,
            generations,
            closed,
            ref problems,
        } = findings;
        if closed > 0 {
            let closed = count(closed, "entry", "entries");
            ui.note(format!("passing over {closed} that you may not read"));
        }
        if self.json {
            ui.json(&Outcome {
                checked: Checked {
                    entries,
                    generations,
                },
                problems: problems.iter().map(describe).collect(),
            })?;
        } else {
            lines(&findings).iter().try_for_each(|line| ui.line(line))?;
        }
        let found = count(problems.len(), "problem", "problems");
        match (problems.is_empty(), self.repair) {
            (false, false) => {
                bail!(
                    "found {found}",
                    hint = "`hstore verify --repair` mends what it can"
                )
            }
            (false, true) => bail!("{found} could not be mended"),
            (true, _) => {
                let (entries, generations) = (
                    count(entries, "entry", "entries"),
                    count(generations, "generation", "generations"),
                );
                ui.status("Verified", format!("{entries} and {generations}"));
                Ok(())
            }
        }
    }
}

fn lines(findings: &Findings) -> Vec<String> {
    findings
        .problems
        .iter()
        .map(describe)
        .map(|problem| format!("{}: {}", problem.subject, problem.message))
        .collect()
}

fn describe(problem: &Problem) -> Described {
    let (kind, message) = match problem {
        Problem::Altered(_) => ("altered", "its files have changed".into()),
        Problem::Unreadable(_) => ("unreadable", "its record is damaged".into()),
        Problem::Missing { needed_by, .. } => {
            ("missing", format!("it is gone, and {needed_by} needs it"))
        }
        Problem::Stranded(_) => (
            "stranded",
            "it names an entry that another store has collected".into(),
        ),
        Problem::Generation(..) => ("generation", "its manifest or its links are damaged".into()),
        Problem::Dangling(_) => ("profile", "its current generation is gone".into()),
        Problem::Debris(_) => ("debris", "it is no entry, and nobody is building it".into()),
    };
    Described {
        kind,
        subject: subject(problem),
        message,
    }
}
