//! Keeping entries from being collected.

use hstore_diagnostic::{Result, bail, ensure};
use hstore_spec::Spec;
use hstore_store::{Entry, EntryId};

use crate::{Session, query, words::label};

/// Pins the one installed entry that meets each spec.
pub fn add(session: &Session, specs: &[Spec]) -> Result<()> {
    let only = |spec: &Spec| match &query::hold_installed(session, spec)?[..] {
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
    let entries = specs.iter().map(only).collect::<Result<Vec<_>>>()?;
    for entry in entries {
        session.store()?.pin(&entry)?;
        session.status("Pinned", entry.node());
    }
    Ok(())
}

/// Unpins every entry that meets one of `specs`, or `all` of them.
pub fn remove(session: &Session, specs: &[Spec], all: bool) -> Result<()> {
    let store = session.store()?;
    let pins = store.pins()?;
    let mut chosen = if all { pins.clone() } else { Vec::new() };
    for spec in specs {
        let installed = query::installed(session, spec)?;
        let meets =
            |id: &&EntryId| installed.iter().any(|entry| entry.id() == *id) || is_named(id, spec);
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
            session.status("Unpinned", label(&id));
        }
    }
    Ok(())
}

/// Whether a bare name or hash picks a pin. This works even if its entry is lost.
fn is_named(id: &EntryId, spec: &Spec) -> bool {
    let by_hash = |start: &hstore_spec::Name| id.hash().to_string().starts_with(start.as_str());
    *spec == Spec::named(id.name()) || spec.hash.as_ref().is_some_and(by_hash)
}
