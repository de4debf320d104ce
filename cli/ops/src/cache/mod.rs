//! Binary caches, and the keys that sign for them.

mod add;
mod autopush;
mod prune;
mod push;
pub mod spack;

use hstore_config::{Remote, RemoteKind};
use hstore_diagnostic::{Result, ensure};
use hstore_store::cache::{Destination, Keys};
use hstore_store::format::PublicKey;
use hstore_store::transport::MARKER;

use crate::remotes::{self, AccessOptions};
use crate::session::remotes::{location, trusted_keys};
use crate::{Event, Session, words::count};

pub use self::add::{NewCache, add};
pub(crate) use self::autopush::Autopush;
pub use self::prune::{Prune, prune};
pub use self::push::{Push, push};

/// A cache of the settings.
pub struct Listed {
    /// What the settings say.
    pub remote: Remote,
    /// Its address, without any secret.
    pub address: String,
    /// The keys that it trusts: each in full, and what people call it.
    pub keys: Vec<(String, String)>,
}

/// The caches in the order in which they are tried.
pub fn list(session: &Session) -> Result<Vec<Listed>> {
    let mut caches = session.config.all_remotes(RemoteKind::Cache)?;
    caches.sort_by_key(|cache| (cache.spack, cache.spack && !cache.in_place));
    let list = |remote: Remote| {
        if remote.spack {
            return spack::listed(session, remote);
        }
        let named = |key: &PublicKey| (key.to_string(), key.name().to_owned());
        Ok(Listed {
            address: location(RemoteKind::Cache, &remote)?.to_string(),
            keys: trusted_keys(&remote)?.iter().map(named).collect(),
            remote,
        })
    };
    caches.into_iter().map(list).collect()
}

/// Opens a cache for writing. Unlike a push, it makes no directory into one.
fn open_existing(session: &Session, cache: &str, options: &AccessOptions) -> Result<Destination> {
    let (location, access) = remotes::destination(session, RemoteKind::Cache, cache, options)?;
    let is_absent = location
        .as_path()
        .is_some_and(|path| !path.join(MARKER).exists() && !path.join("entries").exists());
    ensure!(
        !is_absent,
        "there is no cache in {location}",
        hint = "`hstore cache push` makes one"
    );
    Ok(Destination::open(&location, &access, &*session.network()?)?)
}

/// Makes a cache's indexes again from the entries in it.
pub fn reindex(session: &Session, cache: &str, options: &AccessOptions) -> Result<()> {
    let destination = open_existing(session, cache, options)?;
    let found = destination.reindex(&|event| session.report(Event::Cache(event)))?;
    let broken = if found.broken == 0 {
        String::new()
    } else {
        format!(", and left out {}", found.broken)
    };
    session.status(
        "Indexed",
        format!("{}{broken}", count(found.listed, "entry", "entries")),
    );
    Ok(())
}

/// Signs the store's entries with the key `name`, now and from now on; or `stop`s signing new ones.
pub fn sign(session: &Session, name: &str, stop: bool) -> Result<()> {
    let keys = Keys::in_home(session.home());
    let key = keys.secret(name)?;
    // Set first, so that a build which ends meanwhile is signed one way or the other.
    keys.set_standing(name, !stop)?;
    if stop {
        session.status("Stopped", format!("signing new entries with `{name}`"));
        return Ok(());
    }
    let signed = session.lease()?.store().sign_all(&key)?;
    session.status(
        "Signed",
        format!(
            "{} with `{name}`, which will sign each new one",
            count(signed, "entry", "entries")
        ),
    );
    let public = key.public();
    if keys.signers()?.iter().any(|other| *other != public) {
        session.note(format_args!(
            "those who use this home need {public} among their `keys` to see what you build"
        ));
    }
    Ok(())
}
