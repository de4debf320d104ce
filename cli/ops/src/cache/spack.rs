//! Spack's install trees and build caches in the settings.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use hstore_builder::spack::{Address, Key, sign_images};
use hstore_config::{Remote, RemoteKind, expand_tilde, set};
use hstore_diagnostic::{Context as _, Result, bail, diagnostic, ensure};
use hstore_store::disk;
use hstore_store::transport::{TransportError, oci::Reference};

use super::{Listed, NewCache};
use crate::session::remotes::access;
use crate::session::spack::{address, source};
use crate::{Session, Usage, remotes, words::count};

/// The folder of the home that holds a copy of each trusted key, which nobody else can change.
const TRUSTED: &str = "trusted";

/// Records a tree, if `cache.in_place`, or else a build cache. Adding one again adds to its keys.
pub fn add(session: &Session, cache: &NewCache) -> Result<()> {
    ensure!(
        !cache.in_place || cache.keys.is_empty(),
        Usage(diagnostic!(
            "Spack signs nothing in an install tree",
            hint = "leave out `--key` to trust whoever can write there"
        ))
    );
    let mut keys = Vec::new();
    for file in &cache.keys {
        keys.extend(Key::read(&expand_tilde(Path::new(file)))?);
    }
    add_trusting(session, cache, &keys)
}

/// The same with `keys` in the place of the files that `cache` names.
pub(crate) fn add_trusting(session: &Session, cache: &NewCache, keys: &[Key]) -> Result<()> {
    let mut remote = described(cache)?;
    let known = remotes::find(session, RemoteKind::Cache, &remote.url)?;
    if let Some(known) = known.filter(|known| known.spack) {
        remote.keys = known.keys;
    }
    let copy_of = |key: &Key| {
        let name = format!("{}.asc", key.fingerprint());
        session.home().join(TRUSTED).join(name)
    };
    for file in keys.iter().map(|key| copy_of(key).display().to_string()) {
        if !remote.keys.contains(&file) {
            remote.keys.push(file);
        }
    }
    let builds = match session.catalog_of(vec![source(&remote)?])?.count() {
        Err(error)
            if matches!(
                error.downcast_ref(),
                Some(TransportError::Unreachable { .. })
            ) =>
        {
            session.warn(error.flatten());
            None
        }
        _ if session.config.offline && address(&remote)?.is_remote() => None,
        counted => Some(counted.with_context(|| format!("cannot use {}", remote.name))?),
    };
    for key in keys {
        disk::create_dir_all(session.home().join(TRUSTED))?;
        disk::write(copy_of(key), key.to_text()?)?;
        session.status("Trusting", key);
    }
    let (name, access) = (cache.name.as_deref(), &cache.access);
    remotes::add(
        session,
        RemoteKind::Cache,
        &remote.url,
        name,
        access,
        |document, name| {
            set(document, &["caches", name, "spack"], true.into())?;
            set(
                document,
                &["caches", name, "in_place"],
                cache.in_place.into(),
            )?;
            // A home may be moved, and a relative path starts beside its settings.
            let home = format!("{}/", session.home().display());
            let files = (remote.keys.iter()).map(|file| file.strip_prefix(&home).unwrap_or(file));
            let files = toml_edit::Array::from_iter(files);
            set(document, &["caches", name, "keys"], files.into())
        },
    )?;
    if let Some(builds) = builds {
        let builds = count(builds, "build", "builds");
        session.status("Found", format_args!("{builds} of Spack's"));
    }
    Ok(())
}

/// A tree or cache from the command line, as the settings would give it. Its address names it.
pub(crate) fn described(cache: &NewCache) -> Result<Remote> {
    let mut remote = Remote::default();
    remote.url = match Reference::is_meant(&cache.url) {
        true => cache
            .url
            .parse::<Reference>()
            .map(|_| cache.url.trim().to_owned())?,
        false => remotes::setting_for(&cache.url, &remotes::typed_location(&cache.url)?),
    };
    remote.name = address(&remote)?.to_string();
    (remote.spack, remote.in_place) = (true, cache.in_place);
    remote
        .token_variable
        .clone_from(&cache.access.token_variable);
    remote.endpoint.clone_from(&cache.access.endpoint);
    remote.region.clone_from(&cache.access.region);
    remote.aws_profile.clone_from(&cache.access.aws_profile);
    Ok(remote)
}

pub(super) fn listed(session: &Session, remote: Remote) -> Result<Listed> {
    let mut keys = Vec::new();
    for file in &remote.keys {
        match Key::read(file.as_ref()) {
            Ok(found) => keys.extend(found.iter().map(|key| (key.fingerprint(), key.owner()))),
            Err(error) => session.warn(error.flatten()),
        }
    }
    Ok(Listed {
        address: address(&remote)?.to_string(),
        keys,
        remote,
    })
}

/// Signs what Spack has pushed to a registry, with gpg's key `key`.
pub fn sign(session: &Session, cache: &str, key: &str) -> Result<()> {
    let remote = match remotes::find(session, RemoteKind::Cache, cache)? {
        Some(known) => known,
        None => described(&NewCache {
            url: cache.into(),
            ..NewCache::default()
        })?,
    };
    let Address::Registry(reference) = address(&remote)? else {
        bail!(Usage(diagnostic!(
            "`{}` is no registry",
            remote.name,
            hint = "everywhere else, builds are signed as they are pushed"
        )));
    };
    let registry = (&reference, &access(&remote), &*session.network()?);
    let scratch = session.home().join("index/spack/signature");
    let signed = sign_images(registry, &scratch, &|text| clearsign(text, key));
    let signed = signed.with_context(|| format!("cannot sign {reference}"))?;
    let builds = count(signed, "build", "builds");
    session.status("Signed", format_args!("{builds} in {reference}"));
    Ok(())
}

/// gpg holds the secret, and knows how to ask for its passphrase.
fn clearsign(text: &str, key: &str) -> Result<Vec<u8>> {
    let mut gpg = Command::new("gpg");
    gpg.args([
        "--clearsign",
        "--digest-algo",
        "SHA512",
        "--local-user",
        key,
    ]);
    gpg.stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = gpg.spawn().context("cannot run gpg")?;
    // If it has stopped reading, its own message says why.
    let _ = child
        .stdin
        .take()
        .map(|mut input| writeln!(input, "{text}"));
    let output = child.wait_with_output()?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr).trim(),
        hint = "GNUPGHOME must name the folder of the key, such as Spack's opt/spack/gpg"
    );
    Ok(output.stdout)
}
