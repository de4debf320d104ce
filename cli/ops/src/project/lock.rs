//! A project with its lock, seen under its own settings.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::rc::Rc;

use hstore_builder::plan::{Action, Code, Plan, PlanRequest, Planner, Reuse, Step};
use hstore_diagnostic::{Diagnostic, Error, Result, bail, ensure};
use hstore_project::{Project, Splice, lock::Lock, spack::SpackLock};
use hstore_spec::{DepTypes, Name, suggest};
use hstore_store::{
    disk,
    format::{Digest, splice},
};

use super::generation::ProjectLayout;
use super::repositories::{Commits, Repositories};
use super::resolver::{self, Resolver};
use super::{last_sync, trees};
use crate::outdated::{Outdated, compare};
use crate::plan::{self, SolveOptions, report_note};
use crate::{Session, project_file, words::count};

/// The most differences that are listed, unless `--verbose` is given.
const MAX_LINES: usize = 20;

/// How to lock.
#[derive(Default)]
pub struct LockOptions {
    /// The packages to make as new as they can be, while the rest stays.
    pub upgrade: Vec<Name>,
    /// Whether to leave the file alone.
    pub dry_run: bool,
    /// How to solve.
    pub solve: SolveOptions,
}

/// What a project was solved to.
pub struct Locked {
    /// The plan for all of its roots.
    pub plan: Plan,
    /// For a dry run, how the lock would change, in words.
    pub changes: Vec<String>,
}

/// Solves a project and writes its lock, changing as little of an earlier lock as it can.
pub fn lock(session: &Session, project: &Project, options: &LockOptions) -> Result<Locked> {
    let commits = match options.upgrade.is_empty() {
        true => Commits::Locked,
        false => Commits::Newest,
    };
    OpenProject::with(
        session,
        project,
        &options.solve,
        commits,
        |opened, planner| {
            let earlier = opened.earlier_lock();
            let upgraded = locked_names(opened.found.as_ref(), &options.upgrade)?;
            let (lock, plan) = opened.resolve(planner, |resolver| {
                resolver.allow_unpinned();
                match &earlier {
                    Some(earlier) if !upgraded.is_empty() => resolver.upgrade(earlier, &upgraded),
                    earlier => resolver.lock(earlier.as_ref()),
                }
            })?;
            let profile = project_file::profile(session, &project.file)?;
            ProjectLayout::new(project, &profile, |_| false).prove_modules(session, &plan.graph)?;
            warn_of_branches(session, &plan);
            plan.notes
                .iter()
                .for_each(|note| report_note(session, note));
            let changes = match options.dry_run {
                true => opened.preview(lock)?,
                false => opened.save(lock).map(|()| Vec::new())?,
            };
            Ok(Locked { plan, changes })
        },
    )
}

/// The packages of `lock` that `names` name, as themselves or as virtuals.
fn locked_names(lock: Option<&Lock>, names: &[Name]) -> Result<Vec<Name>> {
    let mut found = Vec::new();
    for (lock, name) in names.iter().filter_map(|name| Some((lock?, name))) {
        let nodes = || lock.graphs[0].nodes.iter().map(|vertex| &vertex.node);
        let named = nodes().filter(|node| node.name == *name || node.provides.contains_key(name));
        let before = found.len();
        found.extend(named.map(|node| node.name.clone()));
        if found.len() == before {
            let near = suggest::nearest(name, nodes().map(|node| &node.name));
            let hint = near.map_or("`hstore outdated` lists what can move".to_owned(), |near| {
                format!("did you mean `{near}`?")
            });
            bail!("`{name}` is not in the lock", hint = "{hint}");
        }
    }
    Ok(found)
}

/// What is outdated in a project's lock.
pub(crate) fn outdated(session: &Session, project: &Project) -> Result<Vec<Outdated>> {
    let path = Project::lock_path(&project.file);
    ensure!(
        path.exists(),
        "there is no {}",
        path.display(),
        hint = "run `hstore lock`"
    );
    let options = SolveOptions::default().fresh();
    OpenProject::with(
        session,
        project,
        &options,
        Commits::Newest,
        |opened, planner| {
            let fresh = opened.resolve(planner, |resolver| {
                resolver.allow_unpinned();
                resolver.solve_afresh()
            });
            let fresh = fresh
                .inspect_err(|error| session.warn(error.flatten().about("an upgrade would fail")))
                .map(|plan| Lock::new(project, plan.graph, BTreeMap::new()));
            let mut comparisons = Vec::new();
            for lock in opened.found.as_slice() {
                for ((group, spec), &root) in lock.roots.iter().zip(&lock.graphs[0].roots) {
                    let upgraded = fresh.as_ref().ok().and_then(|fresh| {
                        let graph = &fresh.graphs[0];
                        Some(graph.subgraph(&[fresh.answer(graph, group, spec)?]))
                    });
                    let locked = splice::without_history(&lock.graphs[0].subgraph(&[root]));
                    comparisons.push((locked, upgraded));
                }
            }
            compare(&opened.session, &comparisons, DepTypes::ALL)
        },
    )
}

pub(super) struct OpenProject<'a> {
    /// Where the lock is.
    pub(super) path: PathBuf,
    /// The lock as it was found.
    pub(super) found: Option<Lock>,
    /// The lock that Spack wrote, if a new one of ours is to keep to it.
    spack_lock: Option<SpackLock>,
    /// The command's session, with the project's repositories, mirrors and externals.
    pub(super) session: Rc<Session>,
    project: &'a Project,
    /// What each request of the resolver starts from.
    pub(super) base: PlanRequest,
    /// The splices on the command line.
    splices: Vec<Splice>,
    /// The digest of the lock's text, as it was found or last written.
    pub(super) digest: Option<Digest>,
    repositories: Repositories,
    /// The resolver's notes that have been reported, so that another plan does not repeat them.
    reported: Vec<resolver::Note>,
}

impl<'a> OpenProject<'a> {
    /// Calls `work` with the project and its planner. If a changed project has no answer at the
    /// lock's commits, calls it again with the user's own, which may be newer.
    pub(super) fn with<T>(
        outer: &Session,
        project: &'a Project,
        options: &SolveOptions,
        commits: Commits,
        work: impl Fn(&mut Self, &mut Planner) -> Result<T>,
    ) -> Result<T> {
        let commits = match options.reuse {
            Reuse::Never => Commits::Newest,
            _ => commits,
        };
        let (mut opened, mut planner) = Self::open(outer, project, options, commits)?;
        match work(&mut opened, &mut planner) {
            Err(error)
                if error.is::<resolver::Error>()
                    && opened.repositories.overrule_user
                    && opened.staleness().is_some() =>
            {
                outer.note("the lock's recipes have no answer, so your own repositories are tried");
                let (mut opened, mut planner) =
                    Self::open(outer, project, options, Commits::Users)?;
                work(&mut opened, &mut planner)
            }
            outcome => outcome,
        }
    }

    /// Reads the lock, and opens a planner under the project's settings.
    fn open(
        outer: &Session,
        project: &'a Project,
        options: &SolveOptions,
        commits: Commits,
    ) -> Result<(Self, Planner)> {
        project.ignored_keys.check()?;
        ensure!(
            options.sources.is_empty(),
            "a lock cannot hold `--source`",
            hint = "list the tree under `develop` in the project's file"
        );
        if project.roots().next().is_none() {
            outer.warn(format_args!("{} lists no roots", project.file.display()));
        }
        let path = Project::lock_path(&project.file);
        let digest = last_sync::lock_digest(&project.file);
        let mut found = Lock::read(&path)?;
        found.iter_mut().for_each(|lock| lock.align(project));

        let is_first = found.is_none() && options.reuse != Reuse::Never;
        let spack_lock =
            SpackLock::path_for(&project.file).filter(|path| is_first && path.exists());
        let spack_lock = spack_lock.and_then(|path| {
            let warn =
                |error| outer.warn(Diagnostic::of(&error).about("solving without Spack's lock"));
            SpackLock::read(&path).map_err(warn).ok()
        });

        let session = outer.with_project(project)?;
        let repositories = Repositories::new(&session, project, found.as_ref(), commits)?;
        let mut base = PlanRequest {
            policy: session.machine_policy()?,
            reuse: options.reuse,
            local_sources: trees::sources(&session, project)?,
            ..PlanRequest::default()
        };
        base.policy.allow_deprecated |= options.allow_deprecated;
        let mut opened = Self {
            path,
            found,
            spack_lock,
            session: Rc::new(session.with_repositories(repositories.sources.clone())),
            project,
            base,
            splices: options.splices.clone(),
            digest,
            repositories,
            reported: Vec::new(),
        };
        let mut planner = plan::planner(&opened.session, options)?;
        // Nothing is fetched for a lock that the store, the caches or the user's recipes can follow.
        if opened.repositories.fall_short()
            && !(commits == Commits::Locked && opened.is_followed(&planner))
        {
            opened.repositories.complete(&opened.session);
            let sources = opened.repositories.sources.clone();
            opened.session = Rc::new(outer.with_project(project)?.with_repositories(sources));
            planner = plan::planner(&opened.session, options)?;
        }
        Ok((opened, planner))
    }

    /// Whether the lock is up to date, and this machine can have the very builds that it holds.
    pub(super) fn is_followed(&mut self, planner: &Planner) -> bool {
        let lock = self.found.clone().filter(|_| self.staleness().is_none());
        lock.is_some_and(|lock| {
            (self.resolve(planner, |resolver| Ok(resolver.can_follow(&lock)))).unwrap_or(false)
        })
    }

    /// The lock that a new one should keep to, unless it is to start from nothing.
    pub(super) fn earlier_lock(&self) -> Option<Lock> {
        if self.base.reuse == Reuse::Never {
            None
        } else {
            self.found.clone()
        }
    }

    /// Runs `work` with a resolver, and reports its notes whether or not it fails.
    pub(super) fn resolve<T>(
        &mut self,
        planner: &Planner,
        work: impl FnOnce(&mut Resolver<'_>) -> Result<T, resolver::Error>,
    ) -> Result<T> {
        let mut resolver = Resolver::new(
            planner,
            self.project,
            &self.base,
            &self.splices,
            &*self.session.reporter,
        );
        if let Some(lock) = &self.spack_lock {
            resolver.inherit(lock);
        }
        let outcome = work(&mut resolver);
        for note in resolver.into_notes() {
            if !self.reported.contains(&note) {
                self.session.note(note.to_string());
                self.reported.push(note);
            }
        }
        // The loop that plans again looks for the planner's own errors.
        outcome.map_err(|error| match error {
            resolver::Error::Plan(error) => Error::from(error),
            other => other.into(),
        })
    }

    /// Whether `lock` is the one that was found, once it names its repositories.
    fn is_unchanged(&self, lock: &mut Lock) -> Result<bool> {
        let found = self.found.as_ref();
        if found == Some(lock) {
            return Ok(true);
        }
        self.repositories.record(&self.session, lock, found)?;
        Ok(found.is_some_and(|found| found.to_text() == lock.to_text()))
    }

    /// How writing `lock` would change the file, in words.
    fn preview(&self, mut lock: Lock) -> Result<Vec<String>> {
        if self.is_unchanged(&mut lock)? {
            self.session.status("Unchanged", self.path.display());
            return Ok(Vec::new());
        }
        (self.session).note(format_args!(
            "this is a dry run, so {} is not written",
            self.path.display()
        ));
        let Some(found) = &self.found else {
            let nodes = lock.graphs[0].nodes.iter();
            return Ok(nodes
                .map(|vertex| format!("{} is new", vertex.node))
                .collect());
        };
        let known: BTreeSet<_> = (found.graphs[0].nodes.iter())
            .map(|vertex| &vertex.node.name)
            .collect();
        let nodes = lock.graphs[0].nodes.iter().map(|vertex| &vertex.node);
        let new = nodes.filter(|node| !known.contains(&node.name));
        let new = new.map(|node| format!("{node} is new")).collect();
        Ok([
            found.changes(self.project),
            new,
            resolver::updates(found, &lock),
        ]
        .concat())
    }

    /// Writes a lock, and reports how it differs from the one that was found.
    pub(super) fn save(&mut self, mut lock: Lock) -> Result<()> {
        if self.is_unchanged(&mut lock)? {
            self.session.status("Unchanged", self.path.display());
            return Ok(());
        }
        self.write(&mut lock)?;
        let (session, graph, file) = (&self.session, &lock.graphs[0], self.path.display());
        let roots = count(graph.roots.len(), "root", "roots");
        let packages = count(graph.nodes.len(), "package", "packages");
        session.status("Locked", format_args!("{roots} and {packages} in {file}"));
        if let Some(found) = &self.found {
            let differences = resolver::updates(found, &lock);
            if !differences.is_empty() {
                session.note(format_args!(
                    "these differ from the earlier lock:{}",
                    self.listed(&differences)
                ));
            }
        }
        Ok(())
    }

    pub(super) fn write(&mut self, lock: &mut Lock) -> Result<()> {
        (self.repositories).record(&self.session, lock, self.found.as_ref())?;
        let text = lock.to_text();
        disk::write(&std::path::absolute(&self.path)?, &text)?;
        self.digest = Some(Digest::of(text));
        Ok(())
    }

    /// Lines to go under a message.
    pub(super) fn listed(&self, lines: &[String]) -> String {
        let shown = if self.session.is_verbose() {
            lines.len()
        } else {
            lines.len().min(MAX_LINES)
        };
        let more = (shown < lines.len())
            .then(|| format!("and {} more, which --verbose lists", lines.len() - shown));
        lines[..shown]
            .iter()
            .cloned()
            .chain(more)
            .map(|line| format!("\n  {line}"))
            .collect()
    }

    /// Why the lock that was found does not answer the project, if it does not.
    pub(super) fn staleness(&self) -> Option<String> {
        let Some(found) = &self.found else {
            return Some(format!("there is no {}", self.path.display()));
        };
        let mut changes = found.changes(self.project);
        let mut asked = resolver::recorded_splices(&self.splices, Some(found));
        asked.retain(|splice| !found.splices.contains(splice));
        changes.extend(asked.iter().map(|it| format!("it lacks the splice `{it}`")));
        (!changes.is_empty()).then(|| {
            format!(
                "{} is out of date:{}",
                self.path.display(),
                self.listed(&changes)
            )
        })
    }
}

fn warn_of_branches(session: &Session, plan: &Plan) {
    let is_unpinned = |step: &Step| {
        matches!(&step.action, Action::Build(inputs)
        if matches!(&inputs.source, Some(Code::Remote(source)) if !source.is_pinned()))
    };
    let unpinned = plan
        .graph
        .nodes
        .iter()
        .zip(&plan.steps)
        .filter(|(_, step)| is_unpinned(step));
    let names: BTreeSet<_> = unpinned
        .map(|(vertex, _)| vertex.node.to_string())
        .collect();
    if !names.is_empty() {
        let names = Vec::from_iter(names).join(", ");
        session.warn(format_args!(
            "a git repository cannot be reached, so the lock holds no commit for {names}"
        ));
        session.hint("run `hstore lock` again where it can be; until then `sync --locked` refuses");
    }
}
