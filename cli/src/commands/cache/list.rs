//! `hstore cache list`.

use hstore_diagnostic::Result;
use hstore_ops::Session;
use hstore_ops::cache::Listed;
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
    keys: Vec<String>,
    #[serde(skip)]
    key_names: Vec<String>,
    spack: bool,
    in_place: bool,
    isolated_only: bool,
    autopush: bool,
}

impl List {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let mut rows = Vec::new();
        for Listed {
            remote: cache,
            address,
            keys,
        } in hstore_ops::cache::list(session)?
        {
            let (keys, key_names) = keys.into_iter().unzip();
            rows.push(Row {
                name: cache.name,
                url: address,
                keys,
                key_names,
                spack: cache.spack,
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
        let keys = self.key_names.iter().map(|name| format!("trusts `{name}`"));
        let switches = [
            (self.spack, "Spack's"),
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
