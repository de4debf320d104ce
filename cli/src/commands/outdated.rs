//! `hstore outdated`.

use std::path::PathBuf;

use clap::Args;
use hstore_diagnostic::Result;
use hstore_ops::{Session, outdated};
use hstore_spec::{Name, Version};
use serde::Serialize;

use crate::arguments::ProfileFlag;
use crate::ui::Ui;

#[derive(Args)]
pub(crate) struct Outdated {
    /// An hstore.toml or spack.yaml, or its folder [default: the nearest, or else the profile]
    #[arg(conflicts_with = "profile")]
    file: Option<PathBuf>,
    #[command(flatten)]
    profile: ProfileFlag,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct OutdatedJson<'a> {
    name: &'a Name,
    version: &'a Version,
    upgrade: Option<&'a Version>,
    newest: &'a Version,
    deprecated: bool,
    root: bool,
}

impl Outdated {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let word = self.profile.profile.as_deref();
        let found = outdated::outdated(session, word, self.file.as_deref())?;
        if self.json {
            return ui.json(&Vec::from_iter(found.iter().map(|each| OutdatedJson {
                name: &each.name,
                version: &each.current,
                upgrade: each.upgrade.as_ref(),
                newest: &each.newest,
                deprecated: each.is_deprecated,
                root: each.is_root,
            })));
        }
        if found.is_empty() {
            ui.note("every package has the newest release that its recipe knows");
            return Ok(());
        }
        let heading = ["package", "current", "upgrade", "newest", ""].map(str::to_owned);
        ui.table([heading].into_iter().chain(found.iter().map(row)))
    }
}

fn row(each: &outdated::Outdated) -> [String; 5] {
    let marks = [
        each.is_deprecated.then_some("deprecated"),
        (!each.is_root).then_some("dependency"),
    ];
    [
        each.name.to_string(),
        each.current.to_string(),
        (each.upgrade.as_ref()).map_or("-".to_owned(), ToString::to_string),
        each.newest.to_string(),
        Vec::from_iter(marks.into_iter().flatten()).join(", "),
    ]
}
