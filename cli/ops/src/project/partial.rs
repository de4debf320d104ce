//! `sync --partial`: a generation of what built, with the previous build of each root that did not.

use std::collections::BTreeSet;

use hstore_builder::plan::{Action, Plan, Planner};
use hstore_builder::schedule;
use hstore_diagnostic::{Error, Result};
use hstore_spec::{DepTypes, Graph, Spec};
use hstore_store::Store;
use hstore_store::format::splice;
use hstore_store::profile::{Profile, ProfileRoot};

use super::generation::Request;
use crate::modules::InstalledGraph;
use crate::realise::{BuildOptions, Versions, realise_with};
use crate::{Session, words::label};

/// Whether an error is that of some packages, and says nothing of the others.
pub(super) fn spares_others(error: &Error) -> bool {
    use schedule::Error::{Failed, Fetch};
    matches!(error.downcast_ref(), Some(Failed { .. } | Fetch(_)))
}

/// Makes all of `plan` that can be made without the sources that cannot be had.
///
/// A missing source stops a plan before any build, so nothing has been tried yet. The result is
/// what fails besides.
pub(super) fn realise_the_rest(
    session: &Session,
    planner: &mut Planner,
    mut plan: Plan,
    options: &BuildOptions,
) -> Result<Option<Error>> {
    let options = BuildOptions {
        add_missing: false,
        ..options.clone()
    };
    loop {
        let again = |_: &Planner| Ok(plan.clone().try_into()?);
        let Err(error) = realise_with(session, planner, &options, Versions::Fixed, again) else {
            return Ok(None);
        };
        match error.downcast_ref() {
            Some(schedule::Error::Fetch(failures)) => {
                leave_out(
                    &mut plan,
                    failures.iter().map(|failure| failure.position).collect(),
                );
            }
            _ if spares_others(&error) => return Ok(Some(error)),
            _ => return Err(error),
        }
    }
}

/// Takes some builds out of a plan, with all that cannot be made without them.
fn leave_out(plan: &mut Plan, mut lost: BTreeSet<usize>) {
    for position in plan.graph.bottom_up() {
        let needed = match plan.steps[position].action {
            Action::Build(_) => DepTypes::ALL,
            Action::Substitute(_) | Action::Splice => DepTypes::RUNTIME,
            _ => DepTypes::NONE,
        };
        let mut edges = plan.graph[position].deps.iter();
        let is_splice = matches!(plan.steps[position].action, Action::Splice);
        let counts = |edge| is_splice && splice::is_marked(edge) || edge.types.intersects(needed);
        if edges.any(|edge| counts(edge) && lost.contains(&edge.node)) {
            lost.insert(position);
        }
    }
    for &position in &lost {
        plan.steps[position].action = Action::Unneeded;
    }
    plan.graph.roots.retain(|root| !lost.contains(root));
}

/// The graph of the roots that exist and of the previous builds of the others, with what each of
/// its roots answers. `requests` are those of `planned`.
pub(super) fn with_previous_builds<'a>(
    session: &Session,
    store: &'a Store,
    profile: &Profile,
    planned: &Graph,
    requests: &[Request],
) -> Result<(InstalledGraph<'a>, Vec<Request>)> {
    let previous = profile.current()?.map(|current| current.roots.clone());
    let mut previous = previous.unwrap_or_default();
    let lease = session.lease()?;
    let (mut roots, mut answered, mut kept_hashes) = (Vec::new(), Vec::new(), Vec::new());
    for (request, &position) in requests.iter().zip(&planned.roots) {
        let root = ProfileRoot::new(request.spec.clone(), &planned[position]);
        let exists =
            root.external.is_some() || lease.hold_all(std::slice::from_ref(&root.id))?[0].is_some();
        let root = if exists {
            root
        } else if let Some(kept) = take_previous(&mut previous, &root, requests) {
            let (name, hash) = (label(&kept.id), kept.id.hash());
            session.status(
                "Kept",
                format_args!("{name} /{} for `{}`", hash.short(), request.spec),
            );
            kept_hashes.push(hash);
            kept
        } else {
            session.status(
                "Left out",
                format_args!("`{}`, which has no previous build", request.spec),
            );
            continue;
        };
        answered.push(Request {
            group: request.group.clone(),
            spec: root.request.clone(),
        });
        roots.push(root);
    }
    let mut installed = InstalledGraph::of(store, &roots)?;
    installed.keep(&kept_hashes);
    Ok((installed, answered))
}

/// Takes the previous answer to a root's request out of `previous`.
///
/// An edited request has none, and gets that of the most similar one that is no longer among
/// `requests`: `app@1 %gcc` for `app@2 %gcc`.
fn take_previous(
    previous: &mut Vec<ProfileRoot>,
    root: &ProfileRoot,
    requests: &[Request],
) -> Option<ProfileRoot> {
    let words = |spec: &Spec| {
        let text = spec.to_string();
        BTreeSet::from_iter(text.split([' ', '@', '+', '~']).map(str::to_owned))
    };
    let wanted = words(&root.request);
    let is_dropped = |old: &ProfileRoot| requests.iter().all(|request| request.spec != old.request);
    let candidates = previous.iter().enumerate().filter(|(_, old)| {
        old.request == root.request || old.id.name() == root.id.name() && is_dropped(old)
    });
    let (index, _) = candidates.min_by_key(|(_, old)| {
        (
            old.request != root.request,
            words(&old.request).symmetric_difference(&wanted).count(),
        )
    })?;
    Some(previous.remove(index))
}
