//! A project with its lock, seen under its own settings.

use std::path::{Path, PathBuf};

use hstore_builder::{
    plan::Plan,
    source::LocalSource,
    sync::{self, Resolver},
};
use hstore_diagnostic::{Context as _, Result, diagnostic, ensure};
use hstore_project::{GitRef, Packages, Project, Repository, RepositorySource, lock::Lock};
use hstore_store::disk;
use toml::{Table, Value};

use crate::arguments::SolveFlags;
use crate::context::Context;
use crate::settings::Layer;
use crate::ui::count;

/// The most differences that are listed, unless `--verbose` is given.
const MOST_LINES: usize = 20;

pub(crate) struct Session<'a> {
    /// The command's context, with the project's repositories, mirrors and externals.
    pub(crate) context: Context,
    pub(crate) resolver: Resolver<'a>,
    /// Where the lock is.
    pub(crate) path: PathBuf,
    /// The lock as it was found.
    pub(crate) found: Option<Lock>,
    project: &'a Project,
    /// Whether a new lock starts from nothing.
    is_fresh: bool,
}

impl<'a> Session<'a> {
    pub(crate) fn open(outer: &Context, project: &'a Project, flags: &SolveFlags) -> Result<Self> {
        project.remarks.check()?;
        ensure!(
            flags.sources.is_empty(),
            "a lock cannot hold `--source`",
            hint = "list the tree under `develop` in the project's file"
        );
        if project.roots().next().is_none() {
            outer
                .ui
                .warn(format_args!("{} lists no roots", project.file.display()));
        }
        let path = Project::lock_path(&project.file);
        let mut found = Lock::read(&path)?;
        found.iter_mut().for_each(|lock| lock.align(project));

        let context = outer.with_project(layer(outer, project)?)?;
        context.component(|| {
            Ok(Packages::joined(
                project.groups.iter().map(|group| &group.packages),
            ))
        })?;
        let mut planner = context.planner(flags)?;
        planner.policy = context.machine_policy()?;
        planner.policy.allow_deprecated |= flags.allow_deprecated;
        for tree in &project.develop {
            let source = LocalSource::open(&tree.path).with_context(|| {
                diagnostic!(
                    "{}: cannot develop {}",
                    tree.place,
                    tree.name,
                    hint = "put its source there, or set `path`"
                )
            })?;
            planner
                .options
                .local_sources
                .insert(tree.name.clone(), source);
        }
        Ok(Self {
            context,
            resolver: Resolver::new(planner, project),
            path,
            found,
            project,
            is_fresh: flags.fresh,
        })
    }

    /// Solves the project, keeping what it can of the lock that was found.
    pub(crate) fn lock(&mut self) -> Result<(Lock, Plan)> {
        let outcome = self
            .resolver
            .lock(self.found.as_ref().filter(|_| !self.is_fresh));
        self.print_notes();
        // The planner's own errors are what callers know how to steer around.
        outcome.map_err(|error| match error {
            sync::Error::Plan(error) => error.into(),
            other => other.into(),
        })
    }

    pub(crate) fn print_notes(&mut self) {
        self.resolver
            .take_notes()
            .iter()
            .for_each(|note| self.context.ui.note(note));
    }

    /// Writes a lock, and says how it differs from the one that was found.
    pub(crate) fn save(&self, lock: Lock) -> Result<()> {
        let (ui, graph) = (&self.context.ui, &lock.graphs[0]);
        if self
            .found
            .as_ref()
            .is_some_and(|found| found.to_text() == lock.to_text())
        {
            ui.status("Unchanged", self.path.display());
            return Ok(());
        }
        self.write(&lock)?;
        let (roots, packages) = (
            count(graph.roots.len(), "root", "roots"),
            count(graph.nodes.len(), "package", "packages"),
        );
        ui.status(
            "Locked",
            format_args!("{roots} and {packages} in {}", self.path.display()),
        );
        if let Some(found) = &self.found {
            let differences = sync::updates(found, &lock);
            if !differences.is_empty() {
                ui.note(format_args!(
                    "these differ from the earlier lock:{}",
                    self.listed(&differences)
                ));
            }
        }
        Ok(())
    }

    pub(crate) fn write(&self, lock: &Lock) -> std::io::Result<()> {
        disk::write(&std::path::absolute(&self.path)?, lock.to_text().as_bytes())
    }

    /// Lines to go under a message.
    pub(crate) fn listed(&self, lines: &[String]) -> String {
        let shown = if self.context.ui.is_verbose() {
            lines.len()
        } else {
            lines.len().min(MOST_LINES)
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
    pub(crate) fn staleness(&self) -> Option<String> {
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

/// The project as a layer of settings. Its repositories and mirrors get names apart from the user's,
/// since tables of one name would merge.
fn layer(context: &Context, project: &Project) -> Result<Layer> {
    let own_name = |position: usize, name: &str| format!("{name} (project, {})", position + 1);
    let repositories =
        project
            .repositories
            .iter()
            .enumerate()
            .filter_map(|(position, repository)| {
                let mut table = repository_table(context, repository)?;
                table.insert("priority".into(), Value::Integer(-(position as i64)));
                Some((own_name(position, &repository.name), table.into()))
            });
    let mirrors = project.mirrors.iter().map(|(name, url)| {
        (
            format!("{name} (project)"),
            Table::from_iter([("url".to_owned(), url.as_str().into())]).into(),
        )
    });
    let mut table = project.settings.clone();
    table.insert("repos".into(), Value::Table(repositories.collect()));
    table.insert("mirrors".into(), Value::Table(mirrors.collect()));
    let file = std::path::absolute(&project.file)?;
    Ok(Layer::new(
        project.file.display(),
        file.parent().unwrap_or(&file),
        table,
    ))
}

/// A `[repos.NAME]` table. Spack's own repository needs none unless it is pinned: the user's serves.
fn repository_table(context: &Context, repository: &Repository) -> Option<Table> {
    let text = |path: &Path| Value::from(path.display().to_string());
    let (url, reference, paths) = match &repository.source {
        RepositorySource::Path(path) => {
            return Some(Table::from_iter([("path".to_owned(), text(path))]));
        }
        RepositorySource::Git {
            url: None,
            reference: None,
            ..
        } => return None,
        RepositorySource::Git {
            url,
            reference,
            paths,
        } => (url, reference, paths),
    };
    // A site without the internet has its own clone of Spack's.
    let users = || {
        let repositories = context.settings.value("repos")?;
        ["spack", "builtin"]
            .into_iter()
            .find_map(|name| Some(repositories.get(name)?.get("git")?.as_str()?.to_owned()))
    };
    let mut table = Table::new();
    table.insert(
        "git".into(),
        url.clone()
            .or_else(users)
            .unwrap_or_else(|| "spack".into())
            .into(),
    );
    table.insert(
        "paths".into(),
        Value::Array(paths.iter().map(|path| text(path)).collect()),
    );
    table.extend(reference.iter().map(|reference| match reference {
        GitRef::Commit(commit) => ("commit".to_owned(), commit.as_str().into()),
        GitRef::Tag(name) | GitRef::Branch(name) => ("rev".to_owned(), name.as_str().into()),
    }));
    Some(table)
}
