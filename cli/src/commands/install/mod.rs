//! `hstore install`, `remove` and `upgrade`.

mod resolve;

use clap::Args;
use hstore_diagnostic::{Error, Result, bail, diagnostic};
use hstore_spec::{Spec, suggest};
use hstore_store::profile::{Difference, Draft, Generation, Member, Packages, Profile, Root};

use self::resolve::{Resolver, members};
use super::profile::changes::{Change, Comparison};
use super::profile::{announce, current, flag_for};
use crate::arguments::{BuildFlags, ProfileFlag, SolveFlags, parse_specs};
use crate::context::Context;
use crate::failure::Usage;

#[derive(Args)]
pub(crate) struct Install {
    /// The packages, such as `hdf5@1.10 +mpi ^mpich`
    #[arg(required = true, value_name = "SPEC")]
    specs: Vec<String>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Args)]
pub(crate) struct Remove {
    /// The packages
    #[arg(required = true, value_name = "PACKAGE")]
    names: Vec<String>,
    #[command(flatten)]
    edit: Edit,
}

#[derive(Args)]
pub(crate) struct Upgrade {
    /// The packages [default: all]
    #[arg(value_name = "PACKAGE")]
    names: Vec<String>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Args)]
struct Edit {
    #[command(flatten)]
    profile: ProfileFlag,
    /// Show what would change, and neither build nor change anything
    #[arg(long)]
    dry_run: bool,
    /// Print the changes as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
struct Flags {
    #[command(flatten)]
    edit: Edit,
    #[command(flatten)]
    solve: SolveFlags,
    #[command(flatten)]
    build: BuildFlags,
}

impl Install {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let specs = parse_specs(&self.specs)?;
        let is_rival = |spec: &&Spec| {
            specs
                .iter()
                .any(|other| other != *spec && other.name.is_some() && other.name == spec.name)
        };
        if let Some(name) = specs
            .iter()
            .find(is_rival)
            .and_then(|spec| spec.name.as_ref())
        {
            bail!(Usage(diagnostic!(
                "a profile holds one `{name}`",
                hint = "put the other in another profile with `-p NAME`"
            )));
        }
        let command = describe("install", &specs);
        let profile = self.flags.edit.open(context)?;
        self.flags.edit.apply(context, &profile, &command, |roots| {
            // A root that is named again may be beyond use, which must not keep it from being replaced.
            let is_named = |root: &Root| {
                specs
                    .iter()
                    .any(|spec| spec.name.as_deref() == Some(root.id.name()))
            };
            let mut held = members(context, roots.iter().filter(|root| !is_named(root)))?;
            held.extend(
                members(context, roots.iter().filter(|root| is_named(root))).unwrap_or_default(),
            );
            self.flags.resolve(context, held, &specs)
        })
    }
}

impl Remove {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let profile = self.edit.open(context)?;
        let specs = parse_specs(&self.names)?;
        let chosen = choose(&profile, &specs)?;
        self.edit
            .apply(context, &profile, &describe("remove", &specs), |roots| {
                members(
                    context,
                    roots
                        .iter()
                        .filter(|root| !chosen.iter().any(|name| name == root.id.name())),
                )
            })
    }
}

impl Upgrade {
    pub(super) fn run(mut self, context: &Context) -> Result<()> {
        let profile = self.flags.edit.open(context)?;
        let specs = parse_specs(&self.names)?;
        let chosen = choose(&profile, &specs)?;
        self.flags.solve.fresh = true;
        self.flags
            .edit
            .apply(context, &profile, &describe("upgrade", &specs), |roots| {
                let is_chosen = |root: &&Root| {
                    chosen.is_empty() || chosen.iter().any(|name| name == root.id.name())
                };
                let request = |root: &Root| Spec {
                    hash: None,
                    ..root.request.clone()
                };
                let requests: Vec<_> = roots.iter().filter(is_chosen).map(request).collect();
                let others = members(context, roots.iter().filter(|root| !is_chosen(root)))?;
                self.flags.resolve(context, others, &requests)
            })
    }
}

impl Flags {
    fn resolve(
        &self,
        context: &Context,
        held: Vec<Member>,
        requests: &[Spec],
    ) -> Result<Vec<Member>> {
        if requests.is_empty() {
            return Ok(held);
        }
        let build = Some(&self.build).filter(|_| !self.edit.dry_run);
        let mut resolver = Resolver::new(context, context.planner(&self.solve)?, build, held);
        resolver.add(requests)?;
        Ok(resolver.members)
    }
}

fn describe(verb: &str, specs: &[Spec]) -> String {
    specs
        .iter()
        .fold(verb.to_owned(), |text, spec| format!("{text} {spec}"))
}

/// The names of the roots that specs pick, by package or by the virtual that was asked for.
fn choose(profile: &Profile, specs: &[Spec]) -> Result<Vec<String>> {
    let generation = current(profile)?;
    let pick = |spec: &Spec| {
        let is_picked = |root: &&Root| {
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
    let hint = match suggest::nearest(name, roots).filter(|_| !is_root) {
        _ if !is_root && generation.closure.iter().any(|id| id.name() == name) => {
            "it is there only as a dependency, and goes with what needs it".to_owned()
        }
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("`hstore profile list{}` shows what is", flag_for(profile)),
    };
    diagnostic!(
        "`{spec}` is not installed in the profile `{}`",
        profile.name(),
        hint = "{hint}"
    )
    .into()
}

impl Edit {
    fn open(&self, context: &Context) -> Result<Profile> {
        context.profile(self.profile.profile.as_deref())
    }

    /// Replaces a profile's roots by what `derive` makes of them.
    ///
    /// Builds run before the profile is locked. Only if it has changed by then is `derive` run again.
    fn apply(
        &self,
        context: &Context,
        profile: &Profile,
        command: &str,
        derive: impl Fn(&[Root]) -> Result<Vec<Member>>,
    ) -> Result<()> {
        let derive = |generation: Option<&Generation>| -> Result<_> {
            if let Some(file) = generation.and_then(|generation| generation.project.as_ref()) {
                bail!(
                    "this profile is made from {}",
                    file.display(),
                    hint = "edit that file, and run `hstore sync`"
                );
            }
            let mut members = derive(generation.map_or(&[], |generation| &generation.roots))?;
            members
                .sort_by(|first, second| first.vertex().node.name.cmp(&second.vertex().node.name));
            Ok(members)
        };
        let seen = profile.current()?;
        let members = derive(seen.as_ref())?;
        if self.dry_run {
            let comparison = preview(seen.as_ref(), &members);
            if comparison.changes.is_empty() {
                context.ui.note("nothing would change");
            } else {
                context
                    .ui
                    .note("this is a dry run, so the profile is as it was");
            }
            return comparison.print(&context.ui, self.json);
        }
        let switch = profile.change(|generation| {
            if generation.map(|now| &now.roots) == seen.as_ref().map(|seen| &seen.roots) {
                draft(context, command, &members)
            } else {
                draft(context, command, &derive(generation)?)
            }
        })?;
        announce(context, profile, &switch)?;
        if self.json {
            context
                .ui
                .json(&Comparison::new(switch.from.as_ref(), &switch.to))?;
        }
        Ok(())
    }
}

fn draft(context: &Context, command: &str, members: &[Member]) -> Result<Draft> {
    let roots: Vec<_> = members.iter().map(Member::root).collect();
    let (stored, external): (Vec<_>, Vec<_>) =
        roots.into_iter().partition(|root| root.external.is_none());
    let ids: Vec<_> = stored.iter().map(|root| root.id.clone()).collect();
    let entries = context.lease()?.require(&ids)?;
    let externals: Vec<_> = external
        .iter()
        .filter_map(|root| root.external.as_deref().cloned())
        .collect();
    let mut draft = Draft::new(command);
    draft.link("", Packages::new(&context.store()?, &entries, &externals)?);
    stored
        .into_iter()
        .zip(&entries)
        .for_each(|(root, entry)| draft.keep(root, Some(entry)));
    external.into_iter().for_each(|root| draft.keep(root, None));
    Ok(draft)
}

/// How the roots would change. What they need is known only once it is built.
fn preview(generation: Option<&Generation>, members: &[Member]) -> Comparison {
    let before = generation.map_or(&[][..], |generation| &generation.roots);
    let after: Vec<_> = members.iter().map(Member::root).collect();
    let changes: Vec<_> = Difference::of_roots(before, &after)
        .iter()
        .map(|difference| Change::new(difference, before, &after))
        .collect();
    Comparison {
        before: generation.map(Generation::number),
        after: None,
        changes,
    }
}
