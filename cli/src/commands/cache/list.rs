//! `hstore cache list`.

use hstore_diagnostic::Result;
use hstore_store::format::PublicKey;
use serde::Serialize;

use crate::context::Context;
use crate::context::places::{Kind, trusted_keys};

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
}

impl List {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let mut rows = Vec::new();
        for (name, place) in Kind::Cache.places(context)? {
            rows.push(Row {
                url: Kind::Cache.location(context, &name, &place)?.to_string(),
                keys: trusted_keys(&name, &place)?,
                in_place: place.in_place,
                isolated_only: place.isolated_only,
                name,
            });
        }
        if self.json {
            return context.ui.json(&rows);
        }
        context.ui.table(rows.into_iter().map(Row::cells))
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
        ];
        let switches = switches
            .into_iter()
            .filter(|(is_on, _)| *is_on)
            .map(|(_, words)| words.to_owned());
        let remarks = keys.chain(switches).collect::<Vec<_>>().join(", ");
        [self.name, self.url, remarks]
    }
}
