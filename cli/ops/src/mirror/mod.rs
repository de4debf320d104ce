//! Mirrors of sources.

mod create;

use hstore_config::RemoteKind;
use hstore_diagnostic::Result;

pub(crate) use self::create::downloads_of;
pub use self::create::{Create, create};
use crate::Session;
use crate::remotes::{self, AccessOptions};
use crate::session::{APT_SCHEME, check_suite, remotes::location};

/// Records a mirror in the home's settings.
pub fn add(session: &Session, url: &str, name: Option<&str>, access: &AccessOptions) -> Result<()> {
    let setting = if let Some(suite) = url.strip_prefix(APT_SCHEME) {
        check_suite(suite)?;
        url.to_owned()
    } else {
        let location = remotes::typed_location(url)?;
        if location.as_path().is_some_and(|path| !path.is_dir()) {
            session.warn(format!("there is no directory {location} yet"));
        }
        remotes::setting_for(url, &location)
    };
    remotes::add(
        session,
        RemoteKind::Mirror,
        &setting,
        name,
        access,
        |_, _| Ok(()),
    )
}

/// The name and address of each mirror, in the order in which they are tried.
pub fn list(session: &Session) -> Result<Vec<(String, String)>> {
    let mut mirrors = Vec::new();
    for mirror in session.config.remotes(RemoteKind::Mirror)? {
        let url = if mirror.url.starts_with(APT_SCHEME) {
            mirror.url
        } else {
            location(RemoteKind::Mirror, &mirror)?.to_string()
        };
        mirrors.push((mirror.name, url));
    }
    Ok(mirrors)
}
