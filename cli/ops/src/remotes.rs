//! Adding, finding and removing mirrors and caches in the settings.

use hstore_config::{Remote, RemoteKind, set};
use hstore_diagnostic::{Diagnostic, Result, bail, diagnostic, ensure};
use hstore_store::transport::{Access, Location};
use toml_edit::DocumentMut;

use crate::session::remotes::{access, aws_environment, location, token};
use crate::{Session, Usage};

/// How to get into a mirror or cache. What is given outranks the settings.
#[derive(Default)]
#[expect(missing_docs, reason = "each is the field of `Remote` with its name")]
pub struct AccessOptions {
    pub token_variable: Option<String>,
    pub endpoint: Option<String>,
    pub region: Option<String>,
    pub aws_profile: Option<String>,
}

/// The one that a word on the command line stands for, by name or by address.
pub(crate) fn find(session: &Session, kind: RemoteKind, word: &str) -> Result<Option<Remote>> {
    let typed = typed_location(word).ok();
    let mut all = session.config.all_remotes(kind)?;
    let is_there = |remote: &Remote| {
        remote.url == word || typed.is_some() && location(kind, remote).ok() == typed
    };
    let by_name = all.iter().position(|remote| remote.name == word);
    let position = by_name.or_else(|| all.iter().position(is_there));
    Ok(position.map(|position| all.swap_remove(position)))
}

/// Where a command is to write: a mirror or cache of the settings, or any other address.
pub(crate) fn destination(
    session: &Session,
    kind: RemoteKind,
    word: &str,
    options: &AccessOptions,
) -> Result<(Location, Access)> {
    let (location, known) = match find(session, kind, word)? {
        Some(Remote {
            name, spack: true, ..
        }) => bail!(
            "`{name}` is Spack's, and hstore only reads it",
            hint = "give hstore a cache of its own, in another folder or bucket"
        ),
        Some(remote) => (location(kind, &remote)?, access(&remote)),
        None => (typed_location(word)?, Access::default()),
    };

    let access = Access {
        token: options
            .token_variable
            .as_deref()
            .and_then(token)
            .or(known.token),
        endpoint: options.endpoint.clone().or(known.endpoint),
        region: options.region.clone().or(known.region),
        profile: options.aws_profile.clone().or(known.profile),
        environment: aws_environment(),
    };
    Ok((location, access))
}

/// Records one in the home's settings, after the others. `extend` writes what only this kind has.
/// Adding an address again changes its entry.
pub(crate) fn add(
    session: &Session,
    kind: RemoteKind,
    url: &str,
    name: Option<&str>,
    options: &AccessOptions,
    extend: impl FnOnce(&mut DocumentMut, &str) -> Result<()>,
) -> Result<()> {
    let all = session.config.all_remotes(kind)?;
    let known = find(session, kind, url)?.map(|remote| remote.name);
    let name = name
        .map(str::to_owned)
        .or(known)
        .unwrap_or_else(|| unused_name(url, &all));
    ensure!(
        !name.is_empty(),
        Usage(diagnostic!("a {} needs a name", kind.noun()))
    );
    let is_new = all.iter().all(|other| other.name != name);
    session.config.settings.edit(|document| {
        let mut set = |key, value| set(document, &[kind.table(), &name, key], value);
        set("url", url.into())?;
        if is_new && let Some(last) = all.last() {
            set("priority", last.priority.saturating_add(1).into())?;
        }
        for (key, value) in [
            ("token_variable", &options.token_variable),
            ("endpoint", &options.endpoint),
            ("region", &options.region),
            ("aws_profile", &options.aws_profile),
        ] {
            if let Some(value) = value {
                set(key, value.into())?;
            }
        }
        extend(document, &name)
    })?;
    session.status("Added", format_args!("the {} `{name}`", kind.noun()));
    Ok(())
}

/// Takes the one with this name or address out of the home's settings.
pub fn remove(session: &Session, kind: RemoteKind, word: &str) -> Result<()> {
    let (settings, noun, table) = (&session.config.settings, kind.noun(), kind.table());
    let Some(Remote { name, .. }) = find(session, kind, word)? else {
        bail!(
            "there is no {noun} `{word}`",
            hint = "`hstore {noun} list` shows them"
        );
    };
    let table = match settings.layer_of(&[table, &name]) {
        Some(_) => table,
        None => "upstreams",
    };
    if !settings.unset(&[table, &name])? {
        let origin = settings
            .layer_of(&[table, &name])
            .map_or("", |layer| &layer.origin);
        bail!(
            "the {noun} `{name}` is set in {origin}",
            hint = "`hstore config set {table}.{name}.enabled false` switches it off for you"
        );
    }
    session.status("Removed", format_args!("the {noun} `{name}`"));
    Ok(())
}

/// An address from the command line.
pub(crate) fn typed_location(text: &str) -> Result<Location> {
    Location::parse(text, &std::env::current_dir().unwrap_or_default())
        .map_err(|error| Usage(Diagnostic::of(&error)).into())
}

/// How a typed address goes into the settings, where it must not depend on today's directory.
pub(crate) fn setting_for(text: &str, location: &Location) -> String {
    location
        .as_path()
        .map_or_else(|| text.trim().to_owned(), |path| path.display().to_string())
}

/// A name from the last part of an address.
fn unused_name(url: &str, taken: &[Remote]) -> String {
    let address = url.split('?').next().unwrap_or(url);
    let last = address
        .trim_end_matches('/')
        .rsplit(['/', '@'])
        .next()
        .unwrap_or_default();
    let stem = last.replace(
        |character: char| !character.is_ascii_alphanumeric() && character != '_',
        "-",
    );
    let numbered = (2..).map(|number| format!("{stem}-{number}"));
    let mut names = std::iter::once(stem.clone()).chain(numbered);
    names
        .find(|name| taken.iter().all(|other| other.name != *name))
        .expect("the numbers never end")
}
