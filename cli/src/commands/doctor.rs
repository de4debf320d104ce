//! `hstore doctor`.

use console::style;
use hstore_builder::sandbox::Tier;
use hstore_diagnostic::Result;
use hstore_ops::Session;
use hstore_ops::doctor::{self, Finding, Status};
use serde::Serialize;

use crate::failure::Exit;
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Doctor {
    /// Also build, move and run a program with each compiler, and describe the machine without secrets
    #[arg(long)]
    report: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct ReportJson<'a> {
    tier: Option<Tier>,
    findings: Vec<FindingJson<'a>>,
}

#[derive(Serialize)]
struct FindingJson<'a> {
    subject: &'a str,
    status: &'a str,
    summary: &'a str,
    details: &'a [String],
    hints: &'a [String],
}

impl Doctor {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let report = if self.report {
            doctor::report(session)?
        } else {
            doctor::diagnose(session)?
        };
        let findings = report.findings.iter();
        if self.json {
            let findings = findings.map(|finding| FindingJson {
                subject: finding.subject,
                status: word(finding.status),
                summary: &finding.summary,
                details: &finding.details,
                hints: &finding.hints,
            });
            ui.json(&ReportJson {
                tier: report.tier,
                findings: findings.collect(),
            })?;
        } else {
            ui.table(findings.flat_map(rows))?;
        }
        let is_broken = report
            .findings
            .iter()
            .any(|finding| finding.status == Status::Error);
        if is_broken {
            Err(Exit(1).into())
        } else {
            Ok(())
        }
    }
}

fn word(status: Status) -> &'static str {
    match status {
        Status::Ok => "ok",
        Status::Warning => "warning",
        Status::Error => "error",
    }
}

fn rows(finding: &Finding) -> Vec<[String; 3]> {
    let status = style(word(finding.status));
    let status = match finding.status {
        Status::Ok => status.green(),
        Status::Warning => status.yellow(),
        Status::Error => status.red(),
    };
    let hints = finding.hints.iter().map(|hint| format!("hint: {hint}"));
    let below = finding
        .details
        .iter()
        .cloned()
        .chain(hints)
        .map(|line| [String::new(), String::new(), line]);
    [[
        status.to_string(),
        finding.subject.into(),
        finding.summary.clone(),
    ]]
    .into_iter()
    .chain(below)
    .collect()
}
