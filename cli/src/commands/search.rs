//! `hstore search`.

use clap::Args;
use hstore_diagnostic::{Result, diagnostic};
use hstore_loader::Summary;
use hstore_ops::Session;
use hstore_ops::search::{hint_for_no_match, search};
use hstore_spec::Version;
use serde::Serialize;

use crate::ui::Ui;

/// How much of a description fits beside a name and a version.
const DESCRIPTION_WIDTH: usize = 72;

#[derive(Args)]
pub(crate) struct Search {
    /// Words that must all occur in the name, description, tags or virtuals. With `*`, a pattern for the name
    #[arg(value_name = "WORD")]
    words: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Found<'a> {
    name: &'a str,
    namespace: &'a str,
    version: Option<&'a Version>,
    description: &'a str,
    error: Option<String>,
}

impl Search {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let found = search(session, &self.words)?;
        let found = found.iter();
        if self.json {
            return ui.json(&found.map(Found::from).collect::<Vec<_>>());
        }
        if found.len() == 0 {
            let query =
                Vec::from_iter(self.words.iter().flat_map(|words| words.split_whitespace()))
                    .join(" ")
                    .to_lowercase();
            let hint = hint_for_no_match(session, &query)?;
            ui.note(diagnostic!("no recipe matches `{query}`").with_hints(hint));
        }
        ui.table(found.map(row))
    }
}

fn row(summary: &Summary) -> [String; 3] {
    let description = match summary.failure {
        Some(_) => "(does not load)".into(),
        None => console::truncate_str(&summary.description, DESCRIPTION_WIDTH, "…").into(),
    };
    let version = summary
        .version
        .as_ref()
        .map(ToString::to_string)
        .unwrap_or_default();
    [summary.name.to_string(), version, description]
}

impl<'a> From<&'a Summary> for Found<'a> {
    fn from(summary: &'a Summary) -> Self {
        Self {
            name: &summary.name,
            namespace: &summary.namespace,
            version: summary.version.as_ref(),
            description: &summary.description,
            error: summary
                .failure
                .as_ref()
                .map(|failure| format!("{failure:#}")),
        }
    }
}
