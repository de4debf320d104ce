//! `hstore log`.

use std::path::PathBuf;

use hstore_diagnostic::{Context as _, Result, diagnostic, ensure};
use hstore_ops::query;
use hstore_ops::{Session, Usage};
use serde::Serialize;

use crate::arguments::parse_queries;
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Log {
    /// A spec, `/HASH` or store path; of the builds that match, the latest [default: any build]
    spec: Vec<String>,
    /// Print where the log is instead
    #[arg(long, conflicts_with = "json")]
    path: bool,
    /// Print the log's path and text as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct LogJson {
    path: PathBuf,
    text: String,
}

impl Log {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let specs = parse_queries(&self.spec)?;
        ensure!(specs.len() <= 1, Usage("`log` takes one spec".into()));
        let log = query::latest_log(session, specs.first())?.with_context(|| {
            let wanted = if self.spec.is_empty() {
                "any build".into()
            } else {
                format!("`{}`", self.spec.join(" "))
            };
            diagnostic!(
                "there is no log of {wanted}",
                hint = "a log stays in the home that built its entry, and is not sent to a cache"
            )
        })?;
        if self.path {
            return ui.line(log.path.display());
        }
        let bytes = fs_err::read(&log.path)?;
        if self.json {
            return ui.json(&LogJson {
                path: log.path,
                text: String::from_utf8_lossy(&bytes).into(),
            });
        }
        ui.write(&bytes)
    }
}
