//! A project with its lock, seen under its own settings.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::rc::Rc;

use hstore_builder::plan::{Action, Code, Plan, PlanRequest, Planner, Reuse, Step};
use hstore_builder::source::LocalSource;
use hstore_diagnostic::{Context as _, Error, Result, diagnostic, ensure};
use hstore_project::{Project, lock::Lock};
use hstore_store::disk;

use super::generation::ProjectLayout;
use super::resolver::{self, Resolver};
use crate::plan::{self, SolveOptions, report_note};
use crate::{Session, project_file, words::count};

/// The most differences that are listed, unless `--verbose` is given.
const MAX_LINES: usize = 20;

/// Solves a project and writes its lock, changing as little of an earlier lock as it can.
pub fn lock(session: &Session, project: &Project, options: &SolveOptions) -> Result<Plan> {
    let (mut opened, planner) = OpenProject::open(session, project, options)?;
    let earlier = opened.earlier_lock();
    let (lock, plan) = opened.resolve(&planner, |resolver| {
        resolver.allow_unpinned();
        resolver.lock(earlier.as_ref())
    })?;
    let profile = project_file::profile(session, &project.file)?;
    ProjectLayout::new(project, &profile, |_| false).prove_modules(session, &plan.graph)?;
    warn_of_branches(session, &plan);
    plan.notes
        .iter()
        .for_each(|note| report_note(session, note));
    opened.save(&lock)?;
    Ok(plan)
}

pub(super) struct OpenProject<'a> {
    /// Where the lock is.
    pub(super) path: PathBuf,
    /// The lock as it was found.
    pub(super) found: Option<Lock>,
    /// The command's session, with the project's repositories, mirrors and externals.
    pub(super) session: Rc<Session>,
    project: &'a Project,
    /// What each request of the resolver starts from.
    base: PlanRequest,
    /// The resolver's notes that have been reported, so that another plan does not repeat them.
    reported: Vec<resolver::Note>,
}

impl<'a> OpenProject<'a> {
    /// Reads the lock, and opens a planner under the project's settings.
    pub(super) fn open(
        outer: &Session,
        project: &'a Project,
        options: &SolveOptions,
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
        let mut found = Lock::read(&path)?;
        found.iter_mut().for_each(|lock| lock.align(project));

        let session = outer.with_project(project)?;
        let mut base = PlanRequest {
            policy: session.machine_policy()?,
            reuse: options.reuse,
            ..PlanRequest::default()
        };
        base.policy.allow_deprecated |= options.allow_deprecated;
        let planner = plan::planner(&session, options)?;
        for tree in &project.develop {
            let source = LocalSource::open(&tree.path).with_context(|| {
                diagnostic!(
                    "{}: cannot develop {}",
                    tree.place,
                    tree.name,
                    hint = "put its source there, or set `path`"
                )
            })?;
            base.local_sources.insert(tree.name.clone(), source);
        }
        Ok((
            Self {
                path,
                found,
                session: Rc::new(session),
                project,
                base,
                reported: Vec::new(),
            },
            planner,
        ))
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
        let mut resolver =
            Resolver::new(planner, self.project, &self.base, &*self.session.reporter);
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

    /// Writes a lock, and reports how it differs from the one that was found.
    pub(super) fn save(&self, lock: &Lock) -> Result<()> {
        let (session, graph, file) = (&self.session, &lock.graphs[0], self.path.display());
        if self
            .found
            .as_ref()
            .is_some_and(|found| found == lock || found.to_text() == lock.to_text())
        {
            session.status("Unchanged", file);
            return Ok(());
        }
        self.write(lock)?;
        let roots = count(graph.roots.len(), "root", "roots");
        let packages = count(graph.nodes.len(), "package", "packages");
        session.status("Locked", format_args!("{roots} and {packages} in {file}"));
        if let Some(found) = &self.found {
            let differences = resolver::updates(found, lock);
            if !differences.is_empty() {
                session.note(format_args!(
                    "these differ from the earlier lock:{}",
                    self.listed(&differences)
                ));
            }
        }
        Ok(())
    }

    pub(super) fn write(&self, lock: &Lock) -> std::io::Result<()> {
        disk::write(&std::path::absolute(&self.path)?, lock.to_text().as_bytes())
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
        let changes = found.changes(self.project);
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
