//! `hstore verify`.

use clap::Args;
use hstore_diagnostic::{Result, bail};
use hstore_ops::Session;
use hstore_ops::repair::{Findings, relocate, repair, verify};
use hstore_ops::words::count;
use serde::Serialize;

use crate::arguments::BuildFlags;
use crate::arguments::parse_queries;
use crate::ui::Ui;

#[derive(Args)]
pub(crate) struct Verify {
    /// Check only the entries that meet these specs, and what they refer to
    #[arg(value_name = "SPEC")]
    specs: Vec<String>,
    /// Download or build what is damaged or missing, and make all else again that can be worked out
    #[arg(long)]
    repair: bool,
    /// Rewrite a home that was moved or copied for the place where it now is
    #[arg(long, requires = "repair", conflicts_with = "specs")]
    relocate: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    build: BuildFlags,
}

#[derive(Serialize)]
struct Outcome<'a> {
    checked: Checked,
    problems: Vec<Described<'a>>,
}

#[derive(Serialize)]
struct Checked {
    entries: usize,
    generations: usize,
}

#[derive(Serialize)]
struct Described<'a> {
    kind: &'a str,
    subject: &'a str,
    message: &'a str,
}

impl Verify {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let specs = parse_queries(&self.specs)?;
        let findings = if self.relocate {
            relocate(session, &self.build.options())?
        } else if self.repair {
            repair(session, &specs, &self.build.options())?
        } else {
            verify(session, &specs)?
        };
        let Findings {
            entries,
            generations,
            closed,
            flaws,
        } = findings;
        let problems = Vec::from_iter(flaws.iter().map(|flaw| Described {
            kind: flaw.kind,
            subject: &flaw.subject,
            message: &flaw.message,
        }));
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
                problems,
            })?;
        } else {
            for problem in problems {
                ui.line(format!("{}: {}", problem.subject, problem.message))?;
            }
        }
        let found = count(flaws.len(), "problem", "problems");
        match (flaws.is_empty(), self.repair) {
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
