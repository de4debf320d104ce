//! `hstore cache list`.

use hstore_diagnostic::Result;
use hstore_ops::Session;
use hstore_store::format::PublicKey;
use serde::Serialize;

use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct List {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Row {
    name: String,
    url: String,
    keys: Vec<PublicKey>,
    in_place: bool,
    isolated_only: bool,
    autopush: bool,
}

impl List {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let mut rows = Vec::new();
        for (location, keys, cache) in hstore_ops::cache::list(session)? {
            rows.push(Row {
                name: cache.name,
                url: location.to_string(),
                keys,
                in_place: cache.in_place,
                isolated_only: cache.isolated_only,
                autopush: cache.autopush,
            });
        }
        if self.json {
            return ui.json(&rows);
        }
        ui.table(rows.into_iter().map(Row::cells))
    }
}

impl Row {
    fn cells(self) -> [String; 3] {
        let keys = self
            .keys
            .iter()
            .map(|key| format!("trusts `{}`", key.name()));
        let switches = [
            (self.in_place, "in place"),
            (self.isolated_only, "isolated only"),
            (self.autopush, "gets each build"),
        ];
        let switches = switches
            .into_iter()
            .filter(|(is_on, _)| *is_on)
            .map(|(_, words)| words.to_owned());
        let remarks = keys.chain(switches).collect::<Vec<_>>().join(", ");
        [self.name, self.url, remarks]
    }
}
