//! Settings: their layers, their types and their defaults.
//!
//! A [`Config`] has a field for each plain setting, with its default filled in. Tables and choices
//! are read by methods that can fail, so that one mistake in them leaves `hstore config` usable.
//! [`Settings`] holds the layers themselves, and knows where each value came from.

mod environment;
mod project;
mod remotes;
mod repositories;
mod settings;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use hstore_diagnostic::{Context as _, Result, bail, diagnostic, ensure};
use hstore_project::Project;
use hstore_spec::{Name, suggest, target};
use toml::{Table, Value};

pub use self::environment::{expand_tilde, variable};
pub use self::remotes::{Remote, RemoteKind};
pub use self::repositories::{RepositoryConfig, SPACK};
pub use self::settings::{KEYS, Key, Kind, Layer, Settings, set};

/// A login node has many CPUs, and many users.
const MAX_DEFAULT_JOBS: usize = 16;

const DEFAULT_LICENSE_DIR: &str = "/etc/hstore/licenses";
const DEFAULT_NOTES_DAYS: usize = 90;

/// The settings of one command.
#[derive(Clone)]
pub struct Config {
    /// The directory that holds all state. It is absolute, and may not exist yet.
    pub home: PathBuf,
    /// Whether deprecated versions may be built.
    pub allow_deprecated: bool,
    /// Whether the machine's apt sources serve as a mirror.
    pub apt: bool,
    /// Whether `run` and `shell` first sync a project that has changed.
    pub auto_sync: bool,
    /// Where the copies of the host's files are.
    pub base_dir: PathBuf,
    /// Where builds run.
    pub build_dir: PathBuf,
    /// Certificate authorities besides the system's.
    pub ca_file: Option<PathBuf>,
    /// Whether an entry is flushed to disk before it becomes valid.
    pub flush: bool,
    /// Whether `gc` keeps the tools that built what it keeps.
    pub keep_build_tools: bool,
    /// Holds a folder of licence files for each package that needs any.
    pub license_dir: PathBuf,
    /// Whether `shell` puts a name before the prompt.
    pub mark_prompt: bool,
    /// Whether recipes' URLs may not be contacted. `offline` implies it.
    pub mirrors_only: bool,
    /// For how many seconds a server may stall, if not for the usual time.
    pub network_timeout: Option<usize>,
    /// For how many days a note counts.
    pub notes_days: usize,
    /// Where those who use this home in place say which entries they need.
    pub notes_dir: Option<PathBuf>,
    /// Whether the network may not be used at all.
    pub offline: bool,
    /// The mirror of last resort, as it was written. Without one it is Spack's.
    pub public_mirror: Option<String>,
    /// The Python that reads recipes, if it is not to be searched for.
    pub python: Option<PathBuf>,
    /// Single recipes that stand above all repositories.
    pub recipe_files: Vec<PathBuf>,
    /// The name of the sandbox's tier, if it is not to be the strongest that works.
    pub sandbox: Option<String>,
    /// The layers that all of this was read from.
    pub settings: Settings,
}

/// What the command line says, which outranks every other layer.
#[derive(Default)]
#[expect(missing_docs, reason = "each is the field of `Config` with its name")]
pub struct Overrides {
    pub mirrors_only: bool,
    pub offline: bool,
    pub recipe_files: Vec<PathBuf>,
    pub sandbox: Option<String>,
}

/// Where builds run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Executor {
    /// On this machine.
    Local,
    /// As jobs on the site's Slurm.
    Slurm,
}

impl Config {
    /// Finds the home, and reads every layer but a project's.
    pub fn load(overrides: Overrides) -> Result<Self> {
        let flags = [
            (
                "mirrors_only",
                overrides.mirrors_only.then_some(Value::Boolean(true)),
            ),
            ("offline", overrides.offline.then_some(Value::Boolean(true))),
            ("sandbox", overrides.sandbox.map(Value::String)),
        ];
        let flags: Table = flags
            .into_iter()
            .filter_map(|(name, value)| Some((name.to_owned(), value?)))
            .collect();
        let home = find_home()?;
        let settings = Settings::load(&home, flags)?;
        Ok(Self::new(home, settings, overrides.recipe_files))
    }

    /// Reads the settings file of `home`, which must be absolute, and no other file or variable.
    pub fn of_home(home: &Path) -> Result<Self> {
        Ok(Self::new(
            home.to_owned(),
            Settings::of_home(home)?,
            Vec::new(),
        ))
    }

    /// The same settings with a project's, including its repositories and mirrors.
    pub fn with_project(&self, project: &Project) -> Result<Self> {
        let layer = project::layer(&self.settings, project)?;
        Ok(self.with_settings(self.settings.with_project(layer)?))
    }

    /// The same settings after a change to the home's file.
    pub fn reloaded(&self) -> Result<Self> {
        Ok(self.with_settings(self.settings.reloaded()?))
    }

    /// How many processes all builds together may run.
    pub fn jobs(&self) -> usize {
        self.settings
            .count("jobs")
            .unwrap_or_else(|| hstore_fs::parallel::ration(processors().min(MAX_DEFAULT_JOBS)))
    }

    /// Where builds run.
    pub fn executor(&self) -> Result<Executor> {
        let Some(name) = self.settings.text("executor") else {
            return Ok(Executor::Local);
        };
        match name.to_lowercase().as_str() {
            "local" => Ok(Executor::Local),
            "slurm" => Ok(Executor::Slurm),
            _ => bail!(
                "the `executor` setting is `{name}`",
                hint = "it may be `local` or `slurm`"
            ),
        }
    }

    /// The CPU to build for, on a machine that has `cpu`.
    pub fn target(&self, cpu: &str) -> Result<Name> {
        match self.settings.text("target").as_deref() {
            None => Ok(target::default_for(cpu)),
            Some("native") => Ok(cpu.into()),
            Some(name) if target::is_known(name) => Ok(name.into()),
            Some(name) => {
                let near = suggest::nearest(name, target::names()).unwrap_or("x86_64_v3");
                bail!(
                    "the `target` setting names no known CPU: `{name}`",
                    hint = "use `native`, or a name such as `{near}`"
                )
            }
        }
    }

    /// The mirrors or caches that are switched on, in the order in which they are tried. Spack's
    /// trees and build caches are not among them.
    pub fn remotes(&self, kind: RemoteKind) -> Result<Vec<Remote>> {
        let mut remotes = self.all_remotes(kind)?;
        remotes.retain(|remote| !remote.spack || matches!(kind, RemoteKind::Mirror));
        Ok(remotes)
    }

    /// The same, with those too.
    pub fn all_remotes(&self, kind: RemoteKind) -> Result<Vec<Remote>> {
        remotes::read(&self.settings, kind)
    }

    /// The repositories: those of stronger layers first, and within a layer by priority.
    pub fn repositories(&self) -> Result<Vec<RepositoryConfig>> {
        repositories::read(&self.settings)
    }

    fn with_settings(&self, settings: Settings) -> Self {
        Self::new(self.home.clone(), settings, self.recipe_files.clone())
    }

    fn new(home: PathBuf, settings: Settings, recipe_files: Vec<PathBuf>) -> Self {
        let switch = |name, default| settings.switch(name).unwrap_or(default);
        let directory = |name, default| settings.path(name).unwrap_or_else(|| home.join(default));
        Self {
            allow_deprecated: switch("allow_deprecated", false),
            apt: switch("apt", true),
            auto_sync: switch("auto_sync", false),
            base_dir: directory("base_dir", "host"),
            build_dir: directory("build_dir", "build"),
            ca_file: settings.path("ca_file"),
            flush: switch("flush", true),
            keep_build_tools: switch("keep_build_tools", false),
            license_dir: settings
                .path("license_dir")
                .unwrap_or_else(|| DEFAULT_LICENSE_DIR.into()),
            mark_prompt: switch("mark_prompt", true),
            mirrors_only: switch("mirrors_only", false) || switch("offline", false),
            network_timeout: settings.count("network_timeout"),
            notes_days: settings.count("notes_days").unwrap_or(DEFAULT_NOTES_DAYS),
            notes_dir: settings.path("notes_dir"),
            offline: switch("offline", false),
            python: settings
                .text("python")
                .map(|program| expand_tilde(Path::new(&program))),
            public_mirror: settings.text("public_mirror"),
            recipe_files,
            sandbox: settings.text("sandbox").filter(|name| name != "auto"),
            home,
            settings,
        }
    }
}

/// The CPUs that this process may use.
pub fn processors() -> usize {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

fn find_home() -> Result<PathBuf> {
    let home = match variable("HSTORE_HOME") {
        Some(home) => expand_tilde(Path::new(&home)),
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

#[cfg(test)]
mod tests {
    use super::*;

    fn config(text: &str) -> (tempfile::TempDir, Config) {
        let home = tempfile::tempdir().unwrap();
        hstore_fs::write(home.path().join("config.toml"), text).unwrap();
        let config = Config::of_home(home.path()).unwrap();
        (home, config)
    }

    #[test]
    fn unset_values_have_their_defaults_and_set_ones_an_origin() {
        let (home, config) = config("offline = true\nbuild_dir = 'scratch'");
        assert!(config.apt && config.flush && config.mirrors_only);
        assert_eq!(config.base_dir, home.path().join("host"));
        assert_eq!(config.build_dir, home.path().join("scratch"));
        assert_eq!(config.jobs(), processors().min(16));
        let origin = |key| {
            config
                .settings
                .layer_of(&[key])
                .map(|layer| PathBuf::from(&layer.origin))
        };
        assert_eq!(origin("offline"), Some(home.path().join("config.toml")));
        assert_eq!(origin("jobs"), None);
    }

    #[test]
    fn a_wrong_choice_fails_only_where_it_is_used_and_can_be_mended() {
        let (_home, config) = config("executor = 'pbs'");
        assert_eq!(
            config.executor().unwrap_err().hints(),
            ["it may be `local` or `slurm`"]
        );
        config.settings.set(&["executor"], "slurm").unwrap();
        assert_eq!(
            config.reloaded().unwrap().executor().unwrap(),
            Executor::Slurm
        );
    }

    #[test]
    fn remotes_are_ordered_by_priority_and_then_by_name() {
        let (_home, config) = config(
            "[mirrors]\nc.url = 'c'\nb.url = 'b'\na = {url = 'a', priority = 1}\nd = {url = 'd', enabled = false}",
        );
        let mirrors = config.remotes(RemoteKind::Mirror).unwrap();
        assert_eq!(
            Vec::from_iter(mirrors.iter().map(|each| &each.name)),
            ["b", "c", "a"]
        );
    }
}
