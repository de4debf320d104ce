//! Closing packages to those whom the `permissions` settings leave out.
//!
//! A restriction is in no hash, so it applies to what is installed already as well as to what is
//! about to be made. An entry stays restricted when the setting goes: only the package's own
//! `read = "world"` opens it, since a command may well run without the file that closed it.

use std::collections::{BTreeSet, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use hstore_builder::plan::Plan;
use hstore_builder::source::Restrictions;
use hstore_diagnostic::{Context as _, Result, bail, diagnostic, ensure};
use hstore_project::Readers;
use hstore_store::disk::{self, Restriction};
use hstore_store::{Entry, EntryId};
use nix::unistd::{Group, getegid};

use crate::{Session, mirror, modules::release, words::label};

/// Whether the settings close a package to anybody.
pub(crate) fn is_restricted(permissions: &hstore_project::Permissions, package: &str) -> bool {
    !matches!(permissions.readers(package), None | Some(Readers::World))
}

/// The same, or whether a project that is not at hand has restricted a build of it.
pub(crate) fn is_restricted_here(session: &Session, package: &str) -> Result<bool> {
    let builds = session.store()?.builds(package)?;
    let is_closed = |entry: &Entry| entry.restriction().is_ok_and(|found| found.is_some());
    Ok(is_restricted(&session.packages()?.permissions, package) || builds.iter().any(is_closed))
}

/// The restrictions of all that may be fetched. Where a group is of no use to us, what we fetch is
/// ours alone; the error comes only if the package is to be stored.
pub(crate) fn of_sources(session: &Session) -> Result<Restrictions> {
    let lenient = |package: &str| match wanted(session, package) {
        Ok(restriction) => restriction.map(Restriction::or_owner),
        Err(_) => Some(Restriction::Owner),
    };
    let packages = session.packages()?;
    let named = packages
        .permissions
        .names()
        .map(|name| (name.to_owned(), lenient(name)));
    Ok(Restrictions {
        packages: named.collect(),
        others: lenient("all"),
    })
}

/// Has each entry at `missing` made under its restriction, or fails before anything is fetched.
pub(crate) fn prepare(session: &Session, plan: &Plan, missing: &[usize]) -> Result<()> {
    let lease = session.lease()?;
    for vertex in missing.iter().map(|&position| &plan.graph[position]) {
        let (id, name) = (EntryId::from(vertex), &vertex.node.name);
        lease.store().require_open(&id)?;
        if let Some(restriction) = wanted(session, name)? {
            require_rights(name, restriction)?;
            lease.restrict(id.hash(), restriction);
        }
        if let Some(restriction) = lease.restriction(&id) {
            session.sources()?.restrict(name, restriction);
        }
    }
    Ok(())
}

/// Brings the installed builds of a plan's packages in line with the settings.
pub(crate) fn enforce(session: &Session, plan: &Plan) -> Result<()> {
    let (store, packages) = (session.store()?, session.packages()?);
    let vertices = plan
        .graph
        .nodes
        .iter()
        .filter(|vertex| vertex.node.external.is_none());
    let names: BTreeSet<_> = vertices.clone().map(|vertex| &vertex.node.name).collect();
    let planned: HashSet<_> = vertices.map(|vertex| vertex.entry_hash()).collect();
    for name in names {
        let is_singled_out = packages.permissions.singles_out(name);
        if !is_singled_out && !is_restricted(&packages.permissions, name) {
            continue;
        }
        let mut builds = store.builds(name)?;
        builds.retain(|entry| entry.store().root() == store.root());
        for entry in builds {
            // Another stack may have given another version to another group.
            let is_stray = is_singled_out && entry.restriction()?.is_none();
            if planned.contains(&entry.hash()) || is_stray {
                change(session, &entry, wanted(session, name)?)
                    .with_context(|| format!("cannot change who may read {}", label(entry.id())))?;
            }
        }
    }
    Ok(())
}

/// The entry comes after its log and sources, so that a command which is killed does all again.
fn change(session: &Session, entry: &Entry, wanted: Option<Restriction>) -> Result<()> {
    let (lease, log) = (session.lease()?, session.logs().path(entry.id()));
    if entry.restriction()? == wanted {
        return Ok(lease.set_restriction(entry, wanted)?);
    }
    match wanted {
        Some(restriction) => {
            require_rights(&entry.node().name, restriction)?;
            restriction.impose(&log)?;
            restrict_sources(session, entry, restriction)?;
        }
        None if log.exists() && disk::other_owner(&log).is_none() => {
            Restriction::lift_throughout(&log)?;
        }
        None => {}
    }
    lease.set_restriction(entry, wanted)?;
    match wanted {
        Some(to) => session.status("Restricted", format!("{} to {to}", label(entry.id()))),
        None => session.status("Opened", format!("{} to everybody", label(entry.id()))),
    }
    for profile in lease.store().profiles()? {
        let numbers = profile.numbers()?.into_iter();
        let mut holders =
            Vec::from_iter(numbers.filter_map(|number| profile.generation(number).ok()));
        holders.retain(|generation| generation.closure.contains(entry.id()));
        for (generation, restriction) in holders.iter().filter_map(|holder| Some((holder, wanted?)))
        {
            for file in generation.stand_ins(entry)? {
                close_in_generation(session, &file, restriction)?;
            }
        }
        if !holders.is_empty() {
            release::publish(session, &profile)?;
        }
    }
    Ok(())
}

/// Closes a file of a generation. Its folder is read-only, so only its owner can.
pub(crate) fn close_in_generation(
    session: &Session,
    file: &Path,
    restriction: Restriction,
) -> Result<()> {
    let Some(present) = disk::optional(Restriction::of(file))? else {
        return Ok(());
    };
    match disk::other_owner(file) {
        None if present != Some(restriction)
            && (present.is_none() || restriction.is_within_our_rights()) =>
        {
            restriction.or_owner().apply(file)?;
        }
        Some(owner) if present.is_none() => session.warn(diagnostic!(
            "everybody can still read {}, which belongs to {}",
            file.display(),
            disk::user_name(owner),
            hint = "prune that generation, and ask them to run `hstore gc`"
        )),
        _ => {}
    }
    Ok(())
}

fn restrict_sources(session: &Session, entry: &Entry, restriction: Restriction) -> Result<()> {
    let node = entry.node();
    let recipe = session
        .recipes()?
        .get(&format!("{}.{}", node.namespace, node.name))?;
    let (Some(recipe), Ok(graph)) = (recipe, entry.record().graph()) else {
        return Ok(());
    };
    let hashed = entry.record().inputs.sources.get("source");
    for mut source in mirror::downloads_of(&recipe, &graph, 0) {
        if source.package == node.name {
            session.sources()?.restrict_cached(&source, restriction)?;
            if let Some(hashed) = hashed.filter(|_| source.name == node.name) {
                source.pin_as_hashed(hashed);
                session.sources()?.restrict_cached(&source, restriction)?;
            }
        }
    }
    Ok(())
}

/// The restriction that the settings ask for.
fn wanted(session: &Session, package: &str) -> Result<Option<Restriction>> {
    let group = match session.packages()?.permissions.readers(package) {
        None | Some(Readers::World) => return Ok(None),
        Some(Readers::User) => return Ok(Some(Restriction::Owner)),
        Some(Readers::Group(None)) => {
            fs_err::metadata(session.home()).map_or_else(|_| getegid().as_raw(), |home| home.gid())
        }
        Some(Readers::Group(Some(name))) => match (Group::from_name(name), name.parse()) {
            (Ok(Some(group)), _) => group.gid.as_raw(),
            // The largest number tells the kernel to leave a file's group as it is.
            (_, Ok(number)) if number != u32::MAX => number,
            _ => bail!(diagnostic!(
                "{package} is restricted to the group `{name}`, which this machine does not have",
                hint = "correct `packages.{package}.permissions.group`; it may also be a number"
            )),
        },
    };
    Ok(Some(Restriction::Group(group)))
}

fn require_rights(package: &str, restriction: Restriction) -> Result<()> {
    ensure!(
        restriction.is_within_our_rights(),
        "{package} is restricted to {restriction}, and you are not in it",
        hint = "a member can do this; `id` shows your groups, which change only when you log in"
    );
    Ok(())
}
