//! `hstore key`.

use hstore_diagnostic::Result;
use hstore_ops::Session;
use hstore_store::cache::Keys;
use serde::Serialize;

use crate::ui::Ui;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Make a key that only you can read, and print its public half
    Generate {
        /// Its name, which starts its public half
        name: String,
    },
    /// Sign this store's entries, now and from now on, so that others can use your home as a cache
    Sign {
        /// The key
        name: String,
        /// Stop signing new entries. The signatures that exist stay
        #[arg(long)]
        stop: bool,
    },
    /// Show the public half of each key
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

impl Command {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let keys = Keys::in_home(session.home());
        match self {
            Self::Generate { name } => ui.line(keys.generate(&name)?),
            Self::Sign { name, stop } => hstore_ops::cache::sign(session, &name, stop),
            Self::List { json } => list(ui, &keys, json),
        }
    }
}

#[derive(Serialize)]
struct Row {
    name: String,
    public: String,
    signs_new_entries: bool,
}

fn list(ui: &Ui, keys: &Keys, json: bool) -> Result<()> {
    let mut rows = Vec::new();
    for name in keys.names()? {
        let public = keys.secret(&name)?.public().to_string();
        rows.push(Row {
            public,
            signs_new_entries: keys.is_standing(&name),
            name,
        });
    }
    if json {
        return ui.json(&rows);
    }
    let remark = |row: &Row| {
        if row.signs_new_entries {
            "signs new entries"
        } else {
            ""
        }
    };
    ui.table(
        rows.iter()
            .map(|row| [row.public.clone(), remark(row).to_owned()]),
    )
}
