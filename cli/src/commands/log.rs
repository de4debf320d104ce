//! `hstore log`.

use std::path::PathBuf;

use hstore_builder::build;
use hstore_diagnostic::{Context as _, Result, diagnostic};
use serde::Serialize;

use crate::arguments::parse_queries;
use crate::context::Context;
use crate::failure::Usage;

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
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let log = self.find(context)?.with_context(|| {
            let wanted = if self.spec.is_empty() {
                "any build".into()
            } else {
                format!("`{}`", self.spec.join(" "))
            };
            diagnostic!(
                "there is no log of {wanted}",
                hint = "only what this home has built has a log, not what it took from a cache"
            )
        })?;
        if self.path {
            return context.ui.line(log.path.display());
        }
        let bytes = fs_err::read(&log.path)?;
        if self.json {
            return context.ui.json(&LogJson {
                path: log.path,
                text: String::from_utf8_lossy(&bytes).into(),
            });
        }
        context.ui.write(&bytes)
    }

    fn find(&self, context: &Context) -> Result<Option<build::Log>> {
        let mut logs = context.logs().all()?.into_iter();
        match parse_queries(&self.spec)?.as_slice() {
            [] => Ok(logs.next()),
            [spec] => {
                let installed = context.installed(spec)?;
                Ok(logs.find(|log| {
                    installed.iter().any(|entry| entry.hash() == log.hash) || log.is_of(spec)
                }))
            }
            _ => Err(Usage("`log` takes one spec".into()).into()),
        }
    }
}
