//! `hstore pin`.

use std::path::PathBuf;

use clap::Subcommand;
use hstore_diagnostic::{Result, bail, ensure};
use hstore_spec::{EntryHash, Spec};
use hstore_store::{Entry, EntryId};
use serde::Serialize;

use crate::arguments::parse_queries;
use crate::context::Context;
use crate::ui::label;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// List the pinned entries
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Pin installed entries
    Add {
        /// A spec that one installed entry meets, its /hash, or its path
        #[arg(value_name = "SPEC", required = true)]
        specs: Vec<String>,
    },
    /// Let `gc` collect entries that nothing else needs
    Remove {
        /// Unpin every entry that meets this spec, /hash or path
        #[arg(value_name = "SPEC", required_unless_present = "all")]
        specs: Vec<String>,
        /// Remove every pin
        #[arg(long, conflicts_with = "specs")]
        all: bool,
    },
}

#[derive(Serialize)]
struct Pinned<'a> {
    name: &'a str,
    version: &'a str,
    hash: EntryHash,
    /// None if the entry is missing.
    path: Option<PathBuf>,
}

impl Command {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::List { json } => list(context, json),
            Self::Add { specs } => add(context, &specs),
            Self::Remove { specs, all } => remove(context, &specs, all),
        }
    }
}

fn list(context: &Context, json: bool) -> Result<()> {
    let store = context.store()?;
    let pins = store.pins()?;
    let describe = |id| -> Result<Pinned<'_>> {
        let path = store.locate(id)?.map(|entry| entry.path().to_owned());
        Ok(Pinned {
            name: id.name(),
            version: id.version(),
            hash: id.hash(),
            path,
        })
    };
    let pinned = pins.iter().map(describe).collect::<Result<Vec<_>>>()?;
    if json {
        return context.ui.json(&pinned);
    }
    context.ui.table(pinned.iter().map(|pin| {
        let place = pin.path.as_ref().map_or("missing".into(), |path| {
            store.shorten(&path.to_string_lossy())
        });
        [
            format!("/{}", pin.hash.short()),
            format!("{}@{}", pin.name, pin.version),
            place,
        ]
    }))
}

fn add(context: &Context, words: &[String]) -> Result<()> {
    let only = |spec: &Spec| match &context.hold_installed(spec)?[..] {
        [entry] => Ok(entry.clone()),
        [] => bail!(
            "no installed entry meets `{spec}`",
            hint = "`hstore realise {spec}` builds and pins it"
        ),
        many => {
            let names: Vec<_> = many.iter().map(Entry::to_string).collect();
            bail!(
                "`{spec}` could mean {}",
                names.join(" or "),
                hint = "name one by its /hash"
            )
        }
    };
    let entries = parse_queries(words)?
        .iter()
        .map(only)
        .collect::<Result<Vec<_>>>()?;
    for entry in entries {
        context.store()?.pin(&entry)?;
        context.ui.status("Pinned", entry.node());
    }
    Ok(())
}

fn remove(context: &Context, words: &[String], all: bool) -> Result<()> {
    let store = context.store()?;
    let pins = store.pins()?;
    let mut chosen = if all { pins.clone() } else { Vec::new() };
    for spec in parse_queries(words)? {
        let installed = context.installed(&spec)?;
        let meets =
            |id: &&EntryId| installed.iter().any(|entry| entry.id() == *id) || is_named(id, &spec);
        let matching: Vec<_> = pins.iter().filter(meets).cloned().collect();
        ensure!(
            !matching.is_empty(),
            "no pinned entry meets `{spec}`",
            hint = "`hstore pin list` shows the pins"
        );
        chosen.extend(matching);
    }
    for id in chosen {
        if store.unpin(&id)? {
            context.ui.status("Unpinned", label(&id));
        }
    }
    Ok(())
}

/// Whether a bare name or hash picks a pin. This works even if its entry is lost.
fn is_named(id: &EntryId, spec: &Spec) -> bool {
    let by_hash = |start: &hstore_spec::Name| id.hash().to_string().starts_with(start.as_str());
    *spec == Spec::named(id.name()) || spec.hash.as_ref().is_some_and(by_hash)
}
