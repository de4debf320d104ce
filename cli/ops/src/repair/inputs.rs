//! Checking what builds are made from: settings, recipes, our Python and the host's copies.

use std::path::Path;
use std::sync::Arc;

use hstore_builder::host::Copies;
use hstore_diagnostic::{Result, ensure};
use hstore_loader::{Options, Runtime};
use hstore_store::disk;

use super::Flaw;
use crate::Session;
use crate::session::repositories::{checkouts, pinned_commit};

pub(super) fn check(session: &Session) -> Result<Vec<Flaw>> {
    let mut flaws = Vec::from_iter(settings(session));
    flaws.extend(python(session)?);
    flaws.extend(repositories(session)?);
    flaws.extend(copies(session)?);
    Ok(flaws)
}

fn settings(session: &Session) -> Option<Flaw> {
    let settings = &session.config.settings;
    settings.has_lost_home_file().then(|| {
        Flaw::new(
            "settings",
            settings.home_file().display(),
            "it is gone or empty, though a command left settings in it",
            |session| session.config.settings.restore_home_file(),
        )
    })
}

fn python(session: &Session) -> Result<Option<Flaw>> {
    let Some(runtime) = Runtime::find(&Options::new(session.home()).python_dir)? else {
        return Ok(None);
    };
    let message = match runtime.damaged_files()?.as_slice() {
        [] => return Ok(None),
        [only] => format!("{} is missing or damaged", only.display()),
        [first, rest @ ..] => {
            format!(
                "{} is missing or damaged, and {} more",
                first.display(),
                rest.len()
            )
        }
    };
    let mend = move |_: &Session| Ok(runtime.repair().map(drop)?);
    let subject = "hstore's Python package";
    Ok(Some(Flaw::new("python", subject, message, mend)))
}

fn repositories(session: &Session) -> Result<Vec<Flaw>> {
    let mut flaws = Vec::new();
    for commit in checkouts(session).damaged()? {
        let mut sources = session.config.repositories()?.into_iter();
        let source = sources.find(|it| pinned_commit(session, it).as_ref() == Some(&commit));
        let subject = match &source {
            Some(source) => format!("the repository `{}`", source.name),
            None => format!("the checkout of commit {commit:.7}"),
        };
        let mend = move |session: &Session| {
            match source.as_ref().and_then(|source| source.url()) {
                Some(url) => {
                    ensure!(
                        !session.config.offline
                            || url.starts_with('/')
                            || url.starts_with("file://"),
                        "fetching commit {commit:.7} again needs the network, and `offline` is set"
                    );
                    checkouts(session).fetch_again(url, &commit, &*session.network()?)?;
                }
                // A project that uses it fetches it again.
                None => discard(&checkouts(session).path(&commit))?,
            }
            // A checkout's index is never compared with it, and may have been made from the damage.
            discard(&Options::new(session.home()).index_dir)
        };
        let message = "its files have changed since they were fetched";
        flaws.push(Flaw::new("repository", subject, message, mend));
    }
    Ok(flaws)
}

fn discard(folder: &Path) -> Result<()> {
    let trash = disk::temporary_beside(folder);
    disk::optional(disk::rename(folder, &trash))?;
    Ok(disk::remove_or_leave(trash)?)
}

fn copies(session: &Session) -> Result<Vec<Flaw>> {
    let copies = Arc::new(Copies::open(session.host_options()?)?);
    // Many homes may share a base directory, and they need not each read all of it.
    let reads_all = session.config.base_dir.starts_with(session.home());
    let mut flaws = Vec::new();
    for copy in copies.damaged(reads_all)? {
        let (title, damage) = (copy.title.clone(), copy.damage.to_string());
        let copies = Arc::clone(&copies);
        let mend = move |_: &Session| Ok(copies.repair(&copy)?);
        flaws.push(Flaw::new("host", title, damage, mend));
    }
    Ok(flaws)
}
