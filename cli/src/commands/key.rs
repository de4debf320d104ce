//! `hstore key`.

use hstore_diagnostic::Result;
use hstore_store::cache::Keys;
use serde::Serialize;

use crate::context::Context;
use crate::ui::count;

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
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let keys = Keys::in_home(context.home());
        match self {
            Self::Generate { name } => context.ui.line(keys.generate(&name)?),
            Self::Sign { name, stop } => sign(context, &keys, &name, stop),
            Self::List { json } => list(context, &keys, json),
        }
    }
}

fn sign(context: &Context, keys: &Keys, name: &str, stop: bool) -> Result<()> {
    let key = keys.secret(name)?;
    // Set first, so that a build which ends meanwhile is signed one way or the other.
    keys.set_standing(name, !stop)?;
    if stop {
        context
            .ui
            .status("Stopped", format!("signing new entries with `{name}`"));
        return Ok(());
    }
    let signed = context.lease()?.store().sign_all(&key)?;
    context.ui.status(
        "Signed",
        format!(
            "{} with `{name}`, which will sign each new one",
            count(signed, "entry", "entries")
        ),
    );
    Ok(())
}

#[derive(Serialize)]
struct Row {
    name: String,
    public: String,
    signs_new_entries: bool,
}

fn list(context: &Context, keys: &Keys, json: bool) -> Result<()> {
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
        return context.ui.json(&rows);
    }
    let remark = |row: &Row| {
        if row.signs_new_entries {
            "signs new entries"
        } else {
            ""
        }
    };
    context.ui.table(
        rows.iter()
            .map(|row| [row.public.clone(), remark(row).to_owned()]),
    )
}
