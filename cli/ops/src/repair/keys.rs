//! Checking a home's keys, and the signatures beside its entries.

use hstore_diagnostic::{Result, bail};
use hstore_store::Entry;
use hstore_store::cache::Keys;

use super::{Flaw, title};
use crate::Session;
use crate::words::{count, label};

pub(super) fn check(session: &Session) -> Result<Vec<Flaw>> {
    let keys = Keys::in_home(session.home());
    let (mut flaws, mut signs) = (Vec::new(), false);
    for (name, files) in keys.lost()? {
        let files = Vec::from_iter(files.iter().map(|file| file.display().to_string())).join(" ");
        let subject = format!("the key `{name}`");
        let mend = move |_: &Session| {
            bail!(
                "the secret key `{name}` is lost, and nothing can work it out again",
                hint = "restore it from a backup, or delete what is left of it: {files}"
            )
        };
        flaws.push(Flaw::new("key", subject, "it is gone or damaged", mend));
    }
    let signers = keys.signers()?;
    for name in keys.names()? {
        let Ok(key) = keys.secret(&name) else {
            continue;
        };
        if keys.is_standing(&name) {
            signs = true;
        } else if signers.contains(&key.public()) {
            let subject = format!("the key `{name}`");
            let mend = move |session: &Session| {
                Ok(Keys::in_home(session.home()).set_standing(&name, true)?)
            };
            let message = "the mark by which it signs new entries is gone";
            flaws.push(Flaw::new("key", subject, message, mend));
        }
    }
    for entry in session.store()?.badly_signed(signs)? {
        let subject = format!("the signature of {}", title(entry.id()));
        let mend = move |session: &Session| sign_again(session, &entry);
        flaws.push(Flaw::new(
            "signature",
            subject,
            "it is gone or damaged",
            mend,
        ));
    }
    Ok(flaws)
}

/// Writes the public half of each key that signs new entries, where that is missing.
pub(super) fn announce(session: &Session) -> Result<()> {
    let keys = Keys::in_home(session.home());
    let signers = keys.signers()?;
    for name in keys.names()?.iter().filter(|name| keys.is_standing(name)) {
        if !signers.contains(&keys.secret(name)?.public()) {
            keys.set_standing(name, true)?;
        }
    }
    Ok(())
}

fn sign_again(session: &Session, entry: &Entry) -> Result<()> {
    let lost = entry.repair_signatures()?;
    if lost > 0 {
        session.warn(format!(
            "{} has lost {} by other keys than those that sign new entries",
            label(entry.id()),
            count(lost, "signature", "signatures")
        ));
    }
    Ok(())
}
