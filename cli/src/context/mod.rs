//! What every command is handed.

mod caches;
mod host;
pub(crate) mod places;
mod planner;
mod policy;
pub(crate) mod recipes;
pub(crate) mod repositories;
pub(crate) mod sources;
mod store;

use std::{
    any::{Any, TypeId},
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use hstore_builder::schedule::slurm;
use hstore_diagnostic::{Context as _, Result, diagnostic, ensure};

pub(crate) use self::store::DEFAULT_PROFILE;
use crate::arguments::{BuildFlags, GlobalFlags};
use crate::settings::{self, Settings};
use crate::ui::Ui;

/// The home, the settings and the terminal, with the components that have been opened so far.
///
/// Each file beside this one opens one component as the settings ask, such as `store()`.
pub(crate) struct Context {
    home: PathBuf,
    pub(crate) flags: GlobalFlags,
    pub(crate) settings: Settings,
    pub(crate) ui: Ui,
    components: Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>,
}

impl Context {
    pub(crate) fn new(flags: GlobalFlags, ui: Ui) -> Result<Self> {
        let home = find_home()?;
        let settings = Settings::load(&home, &flags, None)?;
        Ok(Self {
            home,
            flags,
            settings,
            ui,
            components: Mutex::default(),
        })
    }

    /// A context whose settings include a project's, with nothing opened yet.
    pub(crate) fn with_project(&self, project: settings::Layer) -> Result<Self> {
        self.load(Some(project))
    }

    /// A context that has read the settings again, with nothing opened yet.
    pub(crate) fn reloaded(&self) -> Result<Self> {
        self.load(None)
    }

    fn load(&self, project: Option<settings::Layer>) -> Result<Self> {
        Ok(Self {
            home: self.home.clone(),
            flags: self.flags.clone(),
            settings: Settings::load(&self.home, &self.flags, project)?,
            ui: self.ui.clone(),
            components: Mutex::default(),
        })
    }

    /// Reads a top-level setting as its component would, and opens nothing.
    pub(crate) fn check_setting(&self, name: &str) -> Result<()> {
        match name {
            "caches" => places::Kind::Cache.places(self).map(drop),
            "executor" => self.executor(&BuildFlags::default()).map(drop),
            "host" => self.settings.section::<host::HostSettings>(name).map(drop),
            "mirrors" => places::Kind::Mirror.places(self).map(drop),
            "packages" => self.packages().map(drop),
            "repos" => repositories::configured(self).map(drop),
            "sandbox" => self.sandbox_options().map(drop),
            "slurm" => self.settings.section::<slurm::Settings>(name).map(drop),
            "target" => self.machine_policy().map(drop),
            _ => Ok(()),
        }
    }

    /// The directory that holds all state. It is absolute, and may not exist yet.
    pub(crate) fn home(&self) -> &Path {
        &self.home
    }

    /// The one `T` of this command, opened on first use. `open` may ask for other components.
    pub(crate) fn component<T: Any + Send + Sync>(
        &self,
        open: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        let components = || {
            self.components
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        if !components().contains_key(&TypeId::of::<T>()) {
            let opened = Arc::new(open()?);
            components().entry(TypeId::of::<T>()).or_insert(opened);
        }
        let component = Arc::clone(&components()[&TypeId::of::<T>()]);
        Ok(component
            .downcast()
            .expect("components are keyed by their type"))
    }
}

fn find_home() -> Result<PathBuf> {
    let home = match settings::variable("HSTORE_HOME") {
        Some(home) => settings::expand_tilde(Path::new(&home)),
        None => std::env::home_dir()
            .context(diagnostic!(
                "cannot find your home directory",
                hint = "set HSTORE_HOME to where hstore may keep its store"
            ))?
            .join(".local/share/hstore"),
    };
    ensure!(
        !home.is_file(),
        "{} is a file, so it cannot be hstore's home",
        home.display(),
        hint = "set HSTORE_HOME to a directory"
    );
    Ok(std::path::absolute(home)?.components().collect())
}
