//! Changing what a profile holds: `install`, `remove` and `upgrade`.

mod resolve;

use hstore_builder::plan::check_splices;
use hstore_diagnostic::{Error, Result, bail, diagnostic};
use hstore_project::Splice;
use hstore_spec::{Spec, suggest};
use hstore_store::profile::{Draft, Generation, Member, Packages, Profile, ProfileRoot, Switch};

use self::resolve::{ProfileResolver, members};
use crate::plan::{self, SolveOptions};
use crate::profile::{current, flag_for};
use crate::realise::BuildOptions;
use crate::{Session, Usage};

/// How to change a profile.
#[derive(Default)]
pub struct InstallOptions {
    /// Whether to neither build nor change anything.
    pub dry_run: bool,
    /// How to solve.
    pub solve: SolveOptions,
    /// How to build.
    pub build: BuildOptions,
}

/// What became of a profile.
pub enum Outcome {
    /// It has these roots now, or had them already.
    Switched(Box<Switch>),
    /// It is unchanged, since this was a dry run.
    Previewed {
        /// Its current generation.
        before: Option<Box<Generation>>,
        /// The roots that it would have.
        after: Vec<ProfileRoot>,
    },
}

/// Adds packages to a profile. Each replaces the root of its name.
pub fn install(
    session: &Session,
    profile: &Profile,
    specs: &[Spec],
    options: &InstallOptions,
) -> Result<Outcome> {
    let has_rival = |spec: &&Spec| {
        specs
            .iter()
            .any(|other| other != *spec && other.name.is_some() && other.name == spec.name)
    };
    if let Some(name) = specs
        .iter()
        .find(has_rival)
        .and_then(|spec| spec.name.as_ref())
    {
        bail!(Usage(diagnostic!(
            "a profile holds one `{name}`",
            hint = "put the other in another profile with `-p NAME`"
        )));
    }
    apply(
        session,
        profile,
        &describe("install", specs, &options.solve.splices),
        options.dry_run,
        |roots| {
            // A root that is named again may be damaged, which must not keep it from being replaced.
            let is_named = |root: &ProfileRoot| {
                specs
                    .iter()
                    .any(|spec| spec.name.as_deref() == Some(root.id.name()))
            };
            let mut held = members(session, roots.iter().filter(|root| !is_named(root)))?;
            held.extend(
                members(session, roots.iter().filter(|root| is_named(root))).unwrap_or_default(),
            );
            resolve(session, held, specs, &options.solve, options)
        },
    )
}

/// Takes the roots that `specs` pick out of a profile.
pub fn remove(
    session: &Session,
    profile: &Profile,
    specs: &[Spec],
    dry_run: bool,
) -> Result<Outcome> {
    let chosen = choose(profile, specs)?;
    let stays = |root: &&ProfileRoot| !chosen.iter().any(|name| name == root.id.name());
    apply(
        session,
        profile,
        &describe("remove", specs, &[]),
        dry_run,
        |roots| members(session, roots.iter().filter(stays)),
    )
}

/// Solves afresh the requests of the roots that `specs` pick, or of all if there are no specs.
pub fn upgrade(
    session: &Session,
    profile: &Profile,
    specs: &[Spec],
    options: &InstallOptions,
) -> Result<Outcome> {
    let chosen = choose(profile, specs)?;
    let is_chosen =
        |root: &&ProfileRoot| chosen.is_empty() || chosen.iter().any(|name| name == root.id.name());
    apply(
        session,
        profile,
        &describe("upgrade", specs, &options.solve.splices),
        options.dry_run,
        |roots| {
            let request = |root: &ProfileRoot| Spec {
                hash: None,
                ..root.request.clone()
            };
            let requests: Vec<_> = roots.iter().filter(is_chosen).map(request).collect();
            let others = members(session, roots.iter().filter(|root| !is_chosen(root)))?;
            resolve(session, others, &requests, &options.solve.fresh(), options)
        },
    )
}

fn resolve(
    session: &Session,
    held: Vec<Member>,
    requests: &[Spec],
    solve: &SolveOptions,
    options: &InstallOptions,
) -> Result<Vec<Member>> {
    if requests.is_empty() && solve.splices.is_empty() {
        return Ok(held);
    }
    let build = (!options.dry_run).then_some(&options.build);
    let mut base = plan::request(session, &[], solve)?;
    // A splice is for the whole profile, of which the solve of a request sees only a part.
    (base.splices.explicit.iter_mut()).for_each(|it| it.is_required = requests.is_empty());
    let mut resolver =
        ProfileResolver::new(session, plan::planner(session, solve)?, base, build, held);
    if !solve.splices.is_empty() {
        resolver.splice(requests)?;
    }
    if !requests.is_empty() {
        resolver.add(requests)?;
    }
    if !solve.splices.is_empty() {
        let notes = check_splices(&solve.splices, &resolver.graph()?)?;
        notes.iter().for_each(|it| plan::report_note(session, it));
    }
    Ok(resolver.members)
}

fn describe(verb: &str, specs: &[Spec], splices: &[Splice]) -> String {
    let flags = splices.iter().map(|splice| format!("--splice {splice}"));
    let words = specs.iter().map(Spec::to_string).chain(flags);
    words.fold(verb.to_owned(), |text, word| format!("{text} {word}"))
}

/// The names of the roots that specs pick, by package or by the virtual that was asked for.
fn choose(profile: &Profile, specs: &[Spec]) -> Result<Vec<String>> {
    let generation = current(profile)?;
    let pick = |spec: &Spec| {
        let is_picked = |root: &&ProfileRoot| {
            spec.name.as_ref().is_none_or(|name| {
                name == root.id.name() || Some(name) == root.request.name.as_ref()
            }) && spec
                .hash
                .as_ref()
                .is_none_or(|start| root.id.hash().to_string().starts_with(start.as_str()))
                && root
                    .id
                    .version()
                    .parse()
                    .ok()
                    .is_none_or(|version| spec.versions.contains(&version))
        };
        let root = generation
            .roots
            .iter()
            .find(is_picked)
            .ok_or_else(|| not_a_root(profile, &generation, spec))?;
        Ok(root.id.name().to_owned())
    };
    specs.iter().map(pick).collect()
}

fn not_a_root(profile: &Profile, generation: &Generation, spec: &Spec) -> Error {
    let name = spec.name.as_deref().unwrap_or_default();
    let roots = generation.roots.iter().map(|root| root.id.name());
    let is_root = roots.clone().any(|root| root == name);
    let hint = if !is_root && generation.closure.iter().any(|id| id.name() == name) {
        "it is there only as a dependency, and goes with what needs it".to_owned()
    } else if !is_root && let Some(near) = suggest::nearest(name, roots) {
        format!("did you mean `{near}`?")
    } else {
        format!("`hstore profile list{}` shows what is", flag_for(profile))
    };
    diagnostic!(
        "`{spec}` is not installed in the profile `{}`",
        profile.name(),
        hint = "{hint}"
    )
    .into()
}

/// Replaces a profile's roots by what `derive` makes of them.
///
/// Builds run before the profile is locked. Only if it has changed by then is `derive` run again.
fn apply(
    session: &Session,
    profile: &Profile,
    command: &str,
    dry_run: bool,
    derive: impl Fn(&[ProfileRoot]) -> Result<Vec<Member>>,
) -> Result<Outcome> {
    let derive = |generation: Option<&Generation>| -> Result<_> {
        if let Some(file) = generation.and_then(|generation| generation.project.as_ref()) {
            bail!(
                "this profile is made from {}",
                file.display(),
                hint = "edit that file, and run `hstore sync`"
            );
        }
        let mut members = derive(generation.map_or(&[], |generation| &generation.roots))?;
        members.sort_by(|first, second| first.vertex().node.name.cmp(&second.vertex().node.name));
        Ok(members)
    };
    let seen = profile.current()?;
    let members = derive(seen.as_ref())?;
    if dry_run {
        return Ok(Outcome::Previewed {
            before: seen.map(Box::new),
            after: members.iter().map(Member::root).collect(),
        });
    }
    let switch = profile.change(|generation| {
        if generation.map(|now| &now.roots) == seen.as_ref().map(|seen| &seen.roots) {
            draft(session, command, &members)
        } else {
            draft(session, command, &derive(generation)?)
        }
    })?;
    Ok(Outcome::Switched(Box::new(switch)))
}

fn draft(session: &Session, command: &str, members: &[Member]) -> Result<Draft> {
    let roots: Vec<_> = members.iter().map(Member::root).collect();
    let (stored, external): (Vec<_>, Vec<_>) =
        roots.into_iter().partition(|root| root.external.is_none());
    let ids: Vec<_> = stored.iter().map(|root| root.id.clone()).collect();
    let entries = session.lease()?.require(&ids)?;
    let externals: Vec<_> = external
        .iter()
        .filter_map(|root| root.external.as_deref().cloned())
        .collect();
    let mut draft = Draft::new(command);
    draft.link("", Packages::new(&session.store()?, &entries, &externals)?);
    draft.complete_externals(|node| crate::host::add_run_environment(session, node))?;
    stored
        .into_iter()
        .zip(&entries)
        .for_each(|(root, entry)| draft.keep(root, Some(entry)));
    external.into_iter().for_each(|root| draft.keep(root, None));
    Ok(draft)
}
