//! A project: `hstore.toml` or `spack.yaml`, with all that it includes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hstore_spec::EnvOp;

use crate::concrete::{self, INCLUDE_CONCRETE};
use crate::document::{Fields, Value, is_toml};
use crate::error::{Error, Position, Result};
use crate::ignored::IgnoredKeys;
use crate::interpolation::{Interpolation, Scope};
use crate::remote::PinnedInclude;
use crate::roots::{self, Group, RootSpec};
use crate::sources::{self, Develop, Repository};
use crate::text::{FileStates, read_settings};
use crate::view::{self, View};
use crate::{fingerprint, layers, modules};

/// The names that a project's file is looked for under, in order.
const FILE_NAMES: [&str; 2] = ["hstore.toml", "spack.yaml"];
/// The newest format of `hstore.toml` that this hstore reads. A file may state its own as `format`.
const FORMAT: usize = 1;
/// The sections of hstore's settings that lie under a project's own.
const INHERITED: [&str; 2] = ["packages", "modules"];

/// What a project asks for.
#[derive(Debug)]
pub struct Project {
    /// Its file.
    pub file: PathBuf,
    /// Its roots. Each group comes after those that it needs.
    pub groups: Vec<Group>,
    /// Its views. A stack has none.
    pub views: Vec<View>,
    /// Every tree of modules that it describes, enabled or not.
    pub modules: Vec<modules::Tree>,
    /// The packages that are built from local trees.
    pub develop: Vec<Develop>,
    /// Its repositories, which rank above the user's. The first that has a name wins.
    pub repositories: Vec<Repository>,
    /// The name and URL of each of its mirrors of sources.
    pub mirrors: Vec<(String, String)>,
    /// The variables that commands run in it get.
    pub environment: Vec<EnvOp>,
    /// The keys of an `hstore.toml` that are not read here, such as `target`. They are ordinary
    /// settings, and the caller decides which an untrusted file may set.
    pub settings: toml::Table,
    /// A digest for each setting of its own that steers a solve, by key.
    pub fingerprints: BTreeMap<String, String>,
    /// What it includes from URLs and from git, sorted.
    pub includes: Vec<PinnedInclude>,
    /// A digest of all that its files say, whatever their comments and layout.
    pub digest: String,
    /// The files and folders that it was read from, as they were then.
    pub states: FileStates,
    /// What its file holds that hstore does not act on.
    pub ignored_keys: IgnoredKeys,
}

impl Project {
    /// The keys that people write at the top of an `hstore.toml`, besides settings.
    pub const KEYS: [&str; 13] = [
        "roots",
        "specs",
        "definitions",
        "unify",
        "reuse",
        "compiler_mixing",
        "splice",
        "toolchains",
        "view",
        "develop",
        "env_vars",
        "include",
        INCLUDE_CONCRETE,
    ];

    /// The file of the project in `folder`, if there is one.
    pub fn file_in(folder: &Path) -> Option<PathBuf> {
        FILE_NAMES
            .into_iter()
            .map(|name| folder.join(name))
            .find(|file| file.is_file())
    }

    /// Where the lock of the project in `file` is. Files with other names than the usual two get
    /// their own, so that a folder can hold several.
    pub fn lock_path(file: &Path) -> PathBuf {
        if FILE_NAMES.iter().any(|name| file.ends_with(name)) {
            file.with_file_name("hstore.lock")
        } else {
            file.with_extension("hstore.lock")
        }
    }

    /// Reads a project, laid over the `packages` and `modules` tables of hstore's `settings`.
    pub fn read(
        file: &Path,
        settings: &toml::Table,
        interpolation: &Interpolation<'_>,
    ) -> Result<Self> {
        Self::parse(file, &read_settings(file)?, settings, interpolation)
    }

    /// The project that `file` would hold, were this its text.
    pub fn parse(
        file: &Path,
        text: &str,
        settings: &toml::Table,
        interpolation: &Interpolation<'_>,
    ) -> Result<Self> {
        Self::read_in(file, text, settings, Scope::of(file, interpolation))
            .map_err(Error::noting_lookalikes)
    }

    fn read_in(file: &Path, text: &str, settings: &toml::Table, scope: Scope<'_>) -> Result<Self> {
        let mut ignored_keys = IgnoredKeys::default();
        let layers::Merged {
            sections: mut whole,
            includes,
            mut states,
            locks,
        } = layers::read(file, Some(text), scope, &mut ignored_keys)?;
        let digest = fingerprint::of_all(&whole);
        if let Some(entry) = whole.remove("format") {
            check_format(&entry.value)?;
        }
        let mut fingerprints = fingerprint::of(&whole);
        for (key, table) in settings
            .iter()
            .filter(|(key, _)| INHERITED.contains(&key.as_str()))
        {
            let mut inherited = modules::with_sets(Value::from_setting(key, table)?.under(key));
            // The user's module folders belong to a profile.
            inherited
                .get_mut("modules")
                .and_then(|sets| sets.get_mut("default")?.remove("roots"));
            whole = whole.over(inherited);
        }
        let whole = whole.over(modules::defaults());

        let mut sections = whole.fields()?;
        let unset = Value::empty(Position::File(file.into()));
        let mut groups = roots::read(&whole, &mut sections, scope, &mut ignored_keys)?;
        let named = sections
            .take(INCLUDE_CONCRETE)
            .into_iter()
            .flat_map(Value::items);
        let included = concrete::include(named.chain(&locks), &mut groups, scope, &mut states)?;
        let digest = digest + included.as_deref().unwrap_or_default();
        fingerprints.extend(included.map(|digest| (INCLUDE_CONCRETE.into(), digest)));
        let mut project = Self {
            file: file.to_owned(),
            groups,
            views: view::read(
                sections.take("view").unwrap_or(&unset),
                !is_toml(file),
                scope,
                &mut ignored_keys,
            )?,
            modules: modules::read(sections.take("modules"), scope, &mut ignored_keys)?,
            develop: sections
                .map("develop")?
                .iter()
                .map(|entry| sources::develop(entry, scope))
                .collect::<Result<_>>()?,
            repositories: sources::repositories(
                sections.take("repos").unwrap_or(&unset),
                scope,
                &mut ignored_keys,
            )?,
            mirrors: sources::mirrors(sections.map("mirrors")?, scope, &mut ignored_keys)?,
            environment: scope.changes(sections.take("env_vars").unwrap_or(&unset))?,
            fingerprints,
            includes,
            digest,
            states,
            settings: set_aside(file, text, sections, &mut ignored_keys)?,
            ignored_keys,
        };
        if let Some(jobs) = whole
            .get("config")
            .and_then(|config| config.get("build_jobs"))
        {
            project.settings.entry("jobs").or_insert(build_jobs(jobs)?);
        }
        project.check_names().map(|()| project)
    }

    /// Every root, group by group.
    pub fn roots(&self) -> impl Iterator<Item = &RootSpec> {
        self.groups.iter().flat_map(|group| &group.roots)
    }

    fn check_names(&self) -> Result<()> {
        let missing = |what: String| Err(Position::File(self.file.as_path().into()).error(what));
        for view in &self.views {
            let is_group = |name: &&String| self.groups.iter().any(|group| group.name == **name);
            if let Some(group) = view.groups.iter().find(|name| !is_group(name)) {
                return missing(format!(
                    "the view `{}` is of the group `{group}`, but there is none",
                    view.name
                ));
            }
        }
        let mut used = self
            .modules
            .iter()
            .filter(|tree| tree.enabled)
            .filter_map(|tree| tree.use_view.as_ref());
        match used.find(|name| self.views.iter().all(|view| view.name != **name)) {
            Some(name) => missing(format!(
                "`use_view` names the view `{name}`, but there is none"
            )),
            None => Ok(()),
        }
    }
}

/// As in Spack, the number is a limit, and a smaller machine runs fewer.
pub(crate) fn build_jobs(value: &Value) -> Result<toml::Value> {
    let processors = std::thread::available_parallelism().map_or(1, std::num::NonZeroUsize::get);
    match value.number()? {
        0 => Err(value.expected("a whole number from 1 up")),
        jobs => Ok(toml::Value::Integer(jobs.min(processors) as i64)),
    }
}

fn check_format(format: &Value) -> Result<()> {
    let found = format.number()?;
    if found <= FORMAT {
        return Ok(());
    }
    let error = format.error(format_args!(
        "this project has format {found}, and this hstore reads format {FORMAT}"
    ));
    Err(error.hint("upgrade hstore"))
}

/// Sorts the sections that nothing has read into settings and ignored keys.
fn set_aside(
    file: &Path,
    text: &str,
    sections: Fields<'_>,
    ignored_keys: &mut IgnoredKeys,
) -> Result<toml::Table> {
    let mut typed = toml::Table::new();
    if is_toml(file) {
        typed = text
            .parse()
            .map_err(|error| Position::File(file.into()).error(error))?;
    }
    let mut settings = toml::Table::new();
    for entry in sections.rest() {
        match typed.remove(&entry.key) {
            Some(value) => drop(settings.insert(entry.key.clone(), value)),
            None if entry.value.is_empty() => {}
            None => ignored_keys.ignore(&entry.key),
        }
    }
    Ok(settings)
}
