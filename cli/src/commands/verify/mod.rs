//! `hstore verify`.

mod repair;

use clap::Args;
use hstore_diagnostic::{Result, bail, ensure};
use hstore_store::verify::{self, Findings, Problem};
use serde::Serialize;

use crate::arguments::BuildFlags;
use crate::arguments::parse_queries;
use crate::context::Context;
use crate::ui::count;
use crate::ui::label;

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
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let mut findings = self.check(context)?;
        // Restoring an entry can bring to light what only its record knew of.
        while self.repair && repair::repair(context, &findings.problems, &self.build)? {
            let earlier = std::mem::replace(&mut findings, self.check(context)?);
            if lines(&earlier) == lines(&findings) {
                break;
            }
        }
        let Findings {
            entries,
            generations,
            ref problems,
        } = findings;
        if self.json {
            context.ui.json(&Outcome {
                checked: Checked {
                    entries,
                    generations,
                },
                problems: problems.iter().map(describe).collect(),
            })?;
        } else {
            lines(&findings)
                .iter()
                .try_for_each(|line| context.ui.line(line))?;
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
                context
                    .ui
                    .status("Verified", format!("{entries} and {generations}"));
                Ok(())
            }
        }
    }

    fn check(&self, context: &Context) -> Result<Findings> {
        let store = context.store()?;
        if self.specs.is_empty() {
            return Ok(verify::check(&store)?);
        }
        let mut entries = Vec::new();
        for spec in parse_queries(&self.specs)? {
            let found = context.installed(&spec)?;
            ensure!(
                !found.is_empty(),
                "no installed entry meets `{spec}`",
                hint = "`hstore verify` checks the whole store"
            );
            entries.extend(found);
        }
        Ok(verify::check_entries(&store.closure(&entries)?)?)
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
    let entry = |id: &hstore_store::EntryId| format!("{} /{}", label(id), id.hash().short());
    let (kind, subject, message) = match problem {
        Problem::Altered(id) => ("altered", entry(id), "its files have changed".into()),
        Problem::Unreadable(id) => ("unreadable", entry(id), "its record is damaged".into()),
        Problem::Missing { id, needed_by } => (
            "missing",
            entry(id),
            format!("it is gone, and {needed_by} needs it"),
        ),
        Problem::Stranded(stranded) => (
            "stranded",
            entry(stranded.id()),
            "it names an entry that another store has collected".into(),
        ),
        Problem::Generation(profile, number) => (
            "generation",
            format!("generation {number} of `{}`", profile.name()),
            "its manifest or its links are damaged".into(),
        ),
        Problem::Dangling(profile) => (
            "profile",
            format!("the profile `{}`", profile.name()),
            "its current generation is gone".into(),
        ),
        Problem::Debris(path) => (
            "debris",
            path.display().to_string(),
            "it is no entry, and nobody is building it".into(),
        ),
    };
    Described {
        kind,
        subject,
        message,
    }
}
