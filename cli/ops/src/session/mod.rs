//! The settings of one command, and the components that they describe.

mod caches;
mod host;
mod includes;
mod policy;
mod recipes;
pub(crate) mod remotes;
pub(crate) mod repositories;
mod sources;
pub(crate) mod spack;
mod stage;
mod store;

use std::{
    fmt::Display,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::Instant,
};

use hstore_builder::{build::Logs, host::Host, sandbox::Sandbox, source::Sources};
use hstore_config::{Config, RepositoryConfig};
use hstore_diagnostic::{Diagnostic, Error, Result};
use hstore_loader::Recipes;
use hstore_project::{Packages, Project};
use hstore_store::{Lease, Store, cache::Caches, transport::Network};

pub(crate) use self::host::HostSettings;
pub(crate) use self::sources::{APT_SCHEME, check_suite};
use crate::project::ProjectContext;
use crate::reporter::{Event, Reporter};

/// What every operation is given. It only opens components, each on first use: the files beside
/// this one say how.
pub struct Session {
    /// The settings.
    pub config: Config,
    pub(crate) reporter: Arc<dyn Reporter>,
    /// The project that the command stands in, if it was given specs of its own.
    pub(crate) project: Option<Arc<ProjectContext>>,
    /// What stands in for the settings' repositories, where a lock has a say in them.
    repositories: Option<Vec<RepositoryConfig>>,
    opened: Opened,
}

#[derive(Default)]
struct Opened {
    caches: OnceLock<Arc<Caches>>,
    host: OnceLock<Arc<Host>>,
    lease: OnceLock<Arc<Lease>>,
    network: OnceLock<Arc<Network>>,
    packages: OnceLock<Arc<Packages>>,
    recipes: OnceLock<Arc<Recipes>>,
    sandbox: OnceLock<Arc<Sandbox>>,
    sources: OnceLock<Arc<Sources>>,
    spack: OnceLock<Arc<hstore_builder::spack::Catalog>>,
    store: OnceLock<Arc<Store>>,
}

impl Session {
    /// Opens nothing yet.
    pub fn new(config: Config, reporter: Arc<dyn Reporter>) -> Self {
        for directory in [&config.home, &config.base_dir, &config.build_dir] {
            hstore_store::disk::share(directory);
        }
        Self {
            config,
            reporter,
            project: None,
            repositories: None,
            opened: Opened::default(),
        }
    }

    /// A session with the settings, repositories, mirrors and externals of a project too.
    pub(crate) fn with_project(&self, project: &Project) -> Result<Self> {
        let mut session = Self::new(
            self.config.with_project(project)?,
            Arc::clone(&self.reporter),
        );
        let packages = Packages::joined(project.groups.iter().map(|group| &group.packages));
        session.opened.packages = Arc::new(packages).into();
        Ok(session)
    }

    /// The same session over these repositories. Its recipes must not have been opened.
    pub(crate) fn with_repositories(self, repositories: Vec<RepositoryConfig>) -> Self {
        Self {
            repositories: Some(repositories),
            ..self
        }
    }

    /// The same session, in which each request is held to the settings of a project.
    pub(crate) fn within(mut self, project: Arc<ProjectContext>) -> Self {
        self.opened.packages = Arc::new(project.group().packages.clone()).into();
        self.project = Some(project);
        self
    }

    /// The repositories in use, each shadowing those after it.
    pub(crate) fn repositories(&self) -> Result<Vec<RepositoryConfig>> {
        (self.repositories.clone()).map_or_else(|| self.config.repositories(), Ok)
    }

    /// A session that stores what it builds in the throwaway `home`, uses no cache, and has one
    /// more `recipe`. The host, the repositories and their indexes are still this one's.
    pub(crate) fn with_scratch_home(
        &self,
        home: &Path,
        recipe: PathBuf,
        reporter: Arc<dyn Reporter>,
    ) -> Result<Self> {
        let mut config = self.config.clone();
        config.recipe_files.push(recipe);
        let recipes = Self::new(config.clone(), Arc::clone(&reporter)).recipes()?;
        config.home = home.to_owned();
        config.settings = config.settings.without("caches");
        let mut session = Self::new(config, reporter);
        session.opened.recipes = recipes.into();
        session.opened.host = self.host()?.into();
        session.opened.sandbox = self.sandbox()?.into();
        Ok(session)
    }

    /// A session that has read the home's settings again, with nothing opened yet.
    pub(crate) fn reloaded(&self) -> Result<Self> {
        Ok(Self::new(
            self.config.reloaded()?,
            Arc::clone(&self.reporter),
        ))
    }

    /// The directory that holds all state.
    pub fn home(&self) -> &Path {
        &self.config.home
    }

    /// Where build logs are kept.
    pub fn logs(&self) -> Logs {
        Logs::in_home(self.home())
    }

    pub(crate) fn report(&self, event: Event<'_>) {
        self.reporter.report(event);
    }

    pub(crate) fn status(&self, verb: &str, subject: impl Display) {
        self.report(Event::Status(verb, subject.to_string()));
    }

    pub(crate) fn note(&self, note: impl Into<Diagnostic>) {
        self.report(Event::Note(note.into()));
    }

    pub(crate) fn warn(&self, warning: impl Into<Diagnostic>) {
        self.report(Event::Warning(warning.into()));
    }

    pub(crate) fn hint(&self, hint: &str) {
        self.report(Event::Hint(hint.to_owned()));
    }

    pub(crate) fn error(&self, error: &Error) {
        self.report(Event::Error(error));
    }

    pub(crate) fn is_verbose(&self) -> bool {
        self.reporter.is_verbose()
    }
}

/// The value of `cell`, which `open` makes on first use. A failure is not remembered.
fn once<T>(cell: &OnceLock<Arc<T>>, open: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
    if let Some(opened) = cell.get() {
        return Ok(Arc::clone(opened));
    }
    let started = Instant::now();
    let opened = Arc::new(open()?);
    let name = std::any::type_name::<T>()
        .rsplit("::")
        .next()
        .unwrap_or_default();
    tracing::debug!(
        "opening the {} took {:.1?}",
        name.to_lowercase(),
        started.elapsed()
    );
    Ok(Arc::clone(cell.get_or_init(|| opened)))
}
