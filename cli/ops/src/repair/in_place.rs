//! Checking the builds that are used in a tree of Spack's, and doing without those that it lost.

use std::collections::BTreeMap;

use hstore_builder::spack::tree;
use hstore_diagnostic::{Context as _, Error, Result, diagnostic};
use hstore_spec::Spec;
use hstore_store::profile::Profile;
use hstore_store::uninstalled::{Holder, Uninstalled};
use hstore_store::verify::{Findings, Problem};
use hstore_store::{Entry, disk::parallel};

use crate::install::{self, InstallOptions};
use crate::plan::SolveOptions;
use crate::project::{SyncOptions, sync};
use crate::realise::{BuildOptions, RootOptions, realise};
use crate::{Session, project_file};

/// Adds to `findings` those of `entries` whose files have changed in their trees.
pub(super) fn check(mut findings: Findings, entries: &[Entry]) -> Findings {
    let in_place = Vec::from_iter(entries.iter().filter(|entry| entry.is_in_place()));
    let changed = parallel::map(&in_place, hstore_config::processors(), |entry| {
        let file = tree::changed_file(entry.path())?;
        Some(Problem::ChangedInPlace(Entry::clone(entry), file))
    });
    findings.problems.extend(changed.into_iter().flatten());
    findings
}

pub(super) fn beyond_repair(entry: &Entry) -> Error {
    let hash = entry.record().inputs.foreign().map(|build| build.hash);
    diagnostic!(
        "{} is in a tree of Spack's, where hstore never writes",
        entry.node(),
        hint = "the tree's owner can mend it with `spack install --overwrite /{:.7}`",
        hash.unwrap_or(entry.hash())
    )
    .into()
}

/// Gives each pin and profile that needs an uninstalled build another one, and reports how that
/// went. Nothing can bring the old build back, so they get new hashes.
pub(super) fn replace_uninstalled(
    session: &Session,
    uninstalled: &[&Uninstalled],
    options: &BuildOptions,
    mut report: impl FnMut(String, Result<()>),
) {
    let solve = SolveOptions {
        lost: Vec::from_iter(uninstalled.iter().map(|gone| gone.entry.node().clone())),
        ..SolveOptions::default()
    };
    let mut pins = BTreeMap::new();
    let mut profiles: BTreeMap<&str, (&Profile, Vec<&Entry>)> = BTreeMap::new();
    for (holder, root) in uninstalled.iter().flat_map(|gone| &gone.needed_by) {
        match holder {
            Holder::Pin => drop(pins.insert(root.id(), root)),
            Holder::Profile(profile) => {
                let known = profiles.entry(profile.name());
                known.or_insert((profile, Vec::new())).1.push(root);
            }
        }
    }
    let mut report = |what: String, outcome: Result<()>| {
        let outcome = outcome.with_context(|| format!("cannot mend {what}"));
        report(what, outcome);
    };
    for (name, (profile, roots)) in profiles {
        let outcome = renew_profile(session, profile, &roots, &solve, options);
        report(format!("the profile `{name}`"), outcome);
    }
    for root in pins.into_values() {
        let outcome = renew_pin(session, root, &solve, options);
        report(format!("the pin of {}", root.node()), outcome);
    }
}

fn renew_profile(
    session: &Session,
    profile: &Profile,
    roots: &[&Entry],
    solve: &SolveOptions,
    options: &BuildOptions,
) -> Result<()> {
    let (generation, build) = (crate::profile::current(profile)?, options.clone());
    if let Some(file) = &generation.project {
        let options = SyncOptions {
            build,
            ..SyncOptions::default()
        };
        let project = project_file::read_quietly(session, Some(file))?;
        return sync(session, &project, &options).map(drop);
    }
    // Installing a root again keeps its version and variants where it can.
    let broken =
        (generation.roots.iter()).filter(|it| roots.iter().any(|root| *root.id() == it.id));
    let requests = Vec::from_iter(broken.map(|root| Spec {
        hash: None,
        ..root.request.clone()
    }));
    let options = InstallOptions {
        dry_run: false,
        solve: solve.clone(),
        build,
    };
    install::install(session, profile, &requests, &options).map(drop)
}

fn renew_pin(
    session: &Session,
    root: &Entry,
    solve: &SolveOptions,
    options: &BuildOptions,
) -> Result<()> {
    let Spec {
        name,
        versions,
        variants,
        ..
    } = root.node().to_spec();
    let same = Spec {
        name,
        versions,
        variants,
        ..Spec::default()
    };
    let pinned = RootOptions {
        pin: true,
        check: false,
    };
    realise(session, &[same], solve, options, pinned)?;
    session.store()?.unpin(root.id())?;
    Ok(())
}
