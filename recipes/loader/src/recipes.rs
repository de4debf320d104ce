//! Every recipe that a command can see.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError},
};

use hstore_diagnostic::Diagnostic;
use hstore_solver::{DependencyRule, Rules};
use hstore_spec::{DepTypes, Name, Spec};
use rustc_hash::FxHashMap;

use crate::{
    CORE, Confine, Error, Event, LOOSE, Limits, Recipe, Repository, Runtime, Summary,
    attributes::Attributes,
    evaluate::Evaluator,
    index::{self, Depth, Index},
    record::Record,
    repository::{self, RECIPE_FILE},
};

/// These stand for parts of hstore itself, so no repository replaces them.
const TOOLCHAIN: [&str; 3] = ["compiler-wrapper", "gcc-runtime", "glibc"];

const NO_PACKAGE: &str = "it declares no package that hstore can use";

/// Where recipes are, and where what is learnt of them may be kept.
pub struct Options {
    /// The folder for indexes.
    pub index_dir: PathBuf,
    /// The folder for unpacking our Python package and the bundled recipes.
    pub python_dir: PathBuf,
    /// Recipes in no repository. They shadow all others.
    pub loose: Vec<PathBuf>,
    /// Each shadows those after it. The bundled recipes come last, unasked.
    pub repositories: Vec<Repository>,
    /// For each package, the attributes that replace those of its class.
    pub attributes: BTreeMap<Name, Attributes>,
    /// What evaluating one recipe may use.
    pub limits: Limits,
    /// Receives progress events.
    pub report: Arc<dyn Fn(Event) + Send + Sync>,
}

impl Options {
    /// Only the bundled recipes, with `index` and `python` in `home`.
    pub fn new(home: &Path) -> Self {
        Self {
            index_dir: home.join("index"),
            python_dir: home.join("python"),
            loose: Vec::new(),
            repositories: Vec::new(),
            attributes: BTreeMap::new(),
            limits: Limits::default(),
            report: Arc::new(drop),
        }
    }
}

/// The recipes of some repositories. Each is read when it is first asked for, and then stays the
/// same for the life of this value. A name may have a namespace, as in `core.mpich`.
pub struct Recipes {
    pub(crate) evaluator: Evaluator,
    index_dir: PathBuf,
    loose: Vec<Arc<Recipe>>,
    attributes: BTreeMap<Name, Attributes>,
    /// One for each of the evaluator's repositories.
    indexes: Vec<OnceLock<Index>>,
    /// By repository, then by name.
    loaded: Mutex<Vec<FxHashMap<Name, Loaded>>>,
    /// Lets one thread at a time open an index.
    opening: Mutex<()>,
}

#[derive(Clone)]
enum Loaded {
    Rules(Arc<Rules>),
    Whole(Arc<Recipe>),
    Broken(Diagnostic),
}

/// How much of a recipe is wanted.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Rules,
    Whole,
}

impl Drop for Recipes {
    /// Recipes last until a command ends, and freeing them one by one would add 4 % to a solve.
    fn drop(&mut self) {
        std::mem::forget(std::mem::take(&mut *lock(&self.loaded)));
    }
}

impl Recipes {
    /// Finds the recipes. Python starts only when one must be evaluated.
    pub fn open(options: Options, confine: Arc<dyn Confine>) -> Result<Self, Error> {
        let runtime = Runtime::unpack(&options.python_dir)?;
        let mut repositories = distinct(options.repositories)?;
        repositories.push(Repository::core(runtime.core()));
        let loose = options
            .loose
            .iter()
            .map(|file| repository::absolute(file))
            .collect::<Result<Vec<_>, _>>()?;
        let mut recipes = Self {
            index_dir: options.index_dir,
            loose: Vec::new(),
            attributes: options.attributes,
            indexes: repositories.iter().map(|_| OnceLock::new()).collect(),
            loaded: Mutex::new(vec![FxHashMap::default(); repositories.len()]),
            opening: Mutex::default(),
            evaluator: Evaluator {
                runtime,
                is_runtime_checked: Mutex::default(),
                confine,
                repositories,
                readable: loose
                    .iter()
                    .map(|file| {
                        if file.is_dir() {
                            file.join(RECIPE_FILE)
                        } else {
                            file.clone()
                        }
                    })
                    .collect(),
                limits: options.limits,
                report: options.report,
                checker: Default::default(),
                idle: Mutex::default(),
            },
        };
        let files = recipes.evaluator.readable.iter().rev();
        recipes.loose = files
            .map(|file| recipes.load_loose(file))
            .collect::<Result<_, _>>()?;
        Ok(recipes)
    }

    /// The repositories, each shadowing those after it.
    pub fn repositories(&self) -> &[Repository] {
        &self.evaluator.repositories
    }

    /// Our Python package, checked and byte-compiled.
    pub fn runtime(&self) -> Result<&Runtime, Error> {
        if self.evaluator.check_runtime()? || !self.evaluator.runtime.is_compiled() {
            self.evaluator
                .start_python(&*self.evaluator.confine, Vec::new())?;
        }
        Ok(&self.evaluator.runtime)
    }

    /// The solver's part of a recipe, which costs less than the whole.
    pub fn rules(&self, name: &str) -> Result<Option<Arc<Rules>>, Error> {
        Ok(match self.find(name, Part::Rules)? {
            Some(Loaded::Rules(rules)) => Some(rules),
            Some(Loaded::Whole(recipe)) => Some(Arc::clone(&recipe.rules)),
            _ => None,
        })
    }

    /// The recipe for `name`.
    pub fn get(&self, name: &str) -> Result<Option<Arc<Recipe>>, Error> {
        Ok(match self.find(name, Part::Whole)? {
            Some(Loaded::Whole(recipe)) => Some(recipe),
            _ => None,
        })
    }

    /// The recipes that are in no repository.
    pub fn loose(&self) -> &[Arc<Recipe>] {
        &self.loose
    }

    /// The repository and the file that `name` stands for, whether or not that loads.
    pub fn locate(&self, name: &str) -> Result<Option<(&Repository, PathBuf)>, Error> {
        let (namespace, name) = split_namespace(name);
        let repository = (self.position_of(name, namespace)?).map(|at| &self.repositories()[at]);
        Ok(repository.and_then(|repository| Some((repository, repository.locate(name)?))))
    }

    /// Whether `name` is a virtual, or a package whose recipe loads.
    pub fn knows(&self, name: &str) -> bool {
        matches!(self.rules(name), Ok(Some(_)))
            || self.providers(name).is_ok_and(|all| !all.is_empty())
    }

    /// The bundled recipe for `name`, if another shadows it.
    pub fn shadowed(&self, name: &str) -> Result<Option<Arc<Recipe>>, Error> {
        match self.namespace_of(name)? {
            Some(namespace) if namespace != CORE => self.get(&format!("{CORE}.{name}")),
            _ => Ok(None),
        }
    }

    /// The namespace of every recipe for `name`, the one that shadows the others first.
    pub fn namespaces_of(&self, name: &str) -> Result<Vec<&str>, Error> {
        let mut namespaces = Vec::from_iter(self.find_loose(name).map(|_| LOOSE));
        for (position, repository) in self.repositories().iter().enumerate() {
            namespaces.extend(
                self.index(position)?
                    .contains(name)
                    .then(|| repository.namespace()),
            );
        }
        Ok(namespaces)
    }

    /// The packages that provide the virtual `name` under some condition, sorted.
    pub fn providers(&self, name: &str) -> Result<Vec<Name>, Error> {
        let loose = self.loose.iter().map(|recipe| &recipe.rules);
        let provides = |rules: &&Arc<Rules>| virtuals(rules).any(|provided| provided == name);
        let mut providers: Vec<_> = loose
            .filter(provides)
            .map(|rules| rules.name.clone())
            .collect();
        for (position, repository) in self.repositories().iter().enumerate() {
            for provider in self.index(position)?.providers(name) {
                if self.namespace_of(provider)? == Some(repository.namespace()) {
                    providers.push(provider.clone());
                }
            }
        }
        providers.sort_unstable();
        providers.dedup();
        Ok(providers)
    }

    /// Every package and every virtual, sorted.
    pub fn names(&self) -> Result<Vec<Name>, Error> {
        let mut names = BTreeSet::new();
        for rules in self.loose.iter().map(|recipe| &recipe.rules) {
            names.extend(virtuals(rules).chain([&rules.name]).cloned());
        }
        for (position, repository) in self.repositories().iter().enumerate() {
            let index = self.index(position)?;
            names.extend(
                repository
                    .names()?
                    .into_iter()
                    .filter(|name| index.contains(name)),
            );
            names.extend(index.virtuals().cloned());
        }
        Ok(names.into_iter().collect())
    }

    /// A line for each recipe of a repository, after checking them all.
    pub fn summaries(&self, repository: &Repository) -> Result<Vec<Summary>, Error> {
        self.sweep(repository, Depth::Changes)
    }

    /// The same, after also trying again those that failed.
    pub fn refresh(&self, repository: &Repository) -> Result<Vec<Summary>, Error> {
        self.sweep(repository, Depth::Failures)
    }

    /// Whether an open variant of `package` may take a value that it does not list.
    pub fn accepts(&self, package: &str, variant: &str, value: &str) -> Result<bool, Error> {
        let Some(recipe) = self.get(package)? else {
            return Ok(false);
        };
        if !recipe
            .judged_variants
            .iter()
            .any(|judged| judged == variant)
        {
            return Ok(true);
        }
        // The function may stand in a directive, which the recipe's digest leaves out.
        let texts = recipe
            .rules
            .files
            .iter()
            .map(fs_err::read)
            .collect::<Result<Vec<_>, _>>()?;
        let python = self.evaluator.runtime.fingerprint();
        let key = index::file_key(&(python, texts, recipe.digest, variant, value));
        let path = self.index_dir.join("verdicts").join(key);
        if let Some(verdict) = fs_err::read_to_string(&path)
            .ok()
            .and_then(|text| text.parse().ok())
        {
            return Ok(verdict);
        }
        let verdict = self.evaluator.accepts(&recipe, variant, value)?;
        let _ = hstore_fs::write_unflushed(&path, verdict.to_string().as_bytes());
        Ok(verdict)
    }

    fn sweep(&self, repository: &Repository, depth: Depth) -> Result<Vec<Summary>, Error> {
        let index = Index::open_swept(&self.index_dir, repository, &self.evaluator, depth)?;
        Ok(index.summaries().unwrap_or_default())
    }

    fn index(&self, position: usize) -> Result<&Index, Error> {
        let slot = &self.indexes[position];
        if slot.get().is_none() {
            let _one_at_a_time = lock(&self.opening);
            if slot.get().is_none() {
                let index = Index::open(
                    &self.index_dir,
                    &self.repositories()[position],
                    &self.evaluator,
                )?;
                slot.get_or_init(|| index);
            }
        }
        Ok(slot.get().expect("it has been opened"))
    }

    fn find_loose(&self, name: &str) -> Option<&Arc<Recipe>> {
        self.loose.iter().find(|recipe| recipe.rules.name == name)
    }

    fn namespace_of(&self, name: &str) -> Result<Option<&str>, Error> {
        if self.find_loose(name).is_some() {
            return Ok(Some(LOOSE));
        }
        Ok(self
            .position_of(name, None)?
            .map(|position| self.repositories()[position].namespace()))
    }

    /// The repository whose recipe `name` stands for.
    fn position_of(&self, name: &str, namespace: Option<&str>) -> Result<Option<usize>, Error> {
        let core = self.indexes.len() - 1;
        let first = (namespace.is_none() && TOOLCHAIN.contains(&name)).then_some(core);
        for position in first.into_iter().chain(0..=core) {
            let wanted =
                namespace.is_none_or(|wanted| wanted == self.repositories()[position].namespace());
            if wanted && self.index(position)?.contains(name) {
                return Ok(Some(position));
            }
        }
        Ok(None)
    }

    fn find(&self, full_name: &str, part: Part) -> Result<Option<Loaded>, Error> {
        let (namespace, name) = split_namespace(full_name);
        if namespace.is_none_or(|it| it == LOOSE)
            && let Some(recipe) = self.find_loose(name)
        {
            return Ok(Some(Loaded::Whole(Arc::clone(recipe))));
        }
        let Some(position) = self.position_of(name, namespace)? else {
            return Ok(None);
        };
        let known = lock(&self.loaded)[position].get(name).cloned();
        let (known, rules) = match known {
            Some(Loaded::Rules(rules)) if part == Part::Whole => (None, Some(rules)),
            known => (known, None),
        };
        let loaded = match known {
            Some(loaded) => loaded,
            None if let Some(attributes) = self.attributes.get(name) => {
                let repository = &self.repositories()[position];
                let Some(file) = repository.locate(name) else {
                    return Ok(None);
                };
                let loaded = self.load_single(repository, &file, name, Some(attributes))?;
                lock(&self.loaded)[position].insert(name.into(), loaded.clone());
                loaded
            }
            None => {
                let read = |record, is_new: bool| match &rules {
                    Some(rules) if !is_new => self.read_rest(&record, Arc::clone(rules), is_new),
                    _ => self.read(&record, part, is_new),
                };
                let Some(loaded) = self.index(position)?.get(name, &self.evaluator, read)? else {
                    return Ok(None);
                };
                lock(&self.loaded)[position].insert(name.into(), loaded.clone());
                loaded
            }
        };
        match loaded {
            Loaded::Broken(cause) => Err(Error::Broken {
                name: name.into(),
                cause,
            }),
            loaded => Ok(Some(loaded)),
        }
    }

    /// Decodes a part of a record, unless that part is out of date.
    fn read(&self, record: &Record, part: Part, is_new: bool) -> Option<Loaded> {
        if let Some(cause) = record.failure() {
            return Some(Loaded::Broken(cause.clone()));
        }
        let mut rules = record.rules()?;
        self.add_python_environment(&mut rules);
        let rules = Arc::new(rules);
        match part {
            Part::Rules => Some(Loaded::Rules(rules)),
            Part::Whole => self.read_rest(record, rules, is_new),
        }
    }

    /// The whole recipe, from a record whose `rules` have been decoded.
    fn read_rest(&self, record: &Record, rules: Arc<Rules>, is_new: bool) -> Option<Loaded> {
        let (beside, recipe) = record.details()?;
        (is_new || self.evaluator.is_current(&beside))
            .then(|| Loaded::Whole(Arc::new(Recipe { rules, ..recipe })))
    }

    /// An extension of Python is installed through `python-venv`, where a repository has that.
    fn add_python_environment(&self, rules: &mut Rules) {
        const ENVIRONMENT: &str = "python-venv";
        let extends_python =
            |rule: &&DependencyRule| rule.extends && rule.spec.name.as_deref() == Some("python");
        let added = rules
            .dependencies
            .iter()
            .filter(extends_python)
            .map(|rule| DependencyRule {
                spec: Spec::named(ENVIRONMENT),
                types: DepTypes::BUILD | DepTypes::RUN,
                extends: false,
                ..rule.clone()
            });
        let added: Vec<_> = added.collect();
        if !added.is_empty()
            && rules.name != ENVIRONMENT
            && matches!(self.position_of(ENVIRONMENT, None), Ok(Some(_)))
        {
            rules.dependencies.extend(added);
        }
    }

    fn load_loose(&self, file: &Path) -> Result<Arc<Recipe>, Error> {
        let folder = file.parent().unwrap_or(file);
        let home = Repository::loose(folder);
        fs_err::metadata(file)?;
        let named_by = if file.ends_with(RECIPE_FILE) {
            folder.file_name()
        } else {
            file.file_stem()
        };
        let guess = named_by
            .unwrap_or_default()
            .to_string_lossy()
            .replace('_', "-");
        let load =
            |attributes| self.load_single(&home, file, guess.trim_start_matches('-'), attributes);
        let mut loaded = load(None)?;
        // Only its class tells which package it is.
        if let Loaded::Whole(recipe) = &loaded
            && let Some(attributes) = self.attributes.get(&recipe.rules.name)
        {
            loaded = load(Some(attributes))?;
        }
        let cause = match loaded {
            Loaded::Whole(recipe) => return Ok(recipe),
            Loaded::Broken(cause) => cause,
            Loaded::Rules(_) => NO_PACKAGE.into(),
        };
        let name = file.display().to_string().into();
        Err(Error::Broken { name, cause })
    }

    /// Reads a recipe that no repository's index describes, and keeps its record in a file of its own.
    fn load_single(
        &self,
        home: &Repository,
        file: &Path,
        name: &str,
        attributes: Option<&Attributes>,
    ) -> Result<Loaded, Error> {
        let index = Index::directory(&self.index_dir, home, &self.evaluator.runtime);
        let text =
            attributes.map(|attributes| serde_json::Value::from(attributes.clone()).to_string());
        let path = self
            .index_dir
            .join(LOOSE)
            .join(index::file_key(&(index, file, text)));
        // A failure is never kept: whoever names a file wants it tried.
        let usable = |record: &Record| {
            record.failure().is_none() && self.evaluator.is_current(&record.head.inputs)
        };
        let stored = index::read_single(&path).filter(usable);
        let loaded = match stored.and_then(|record| self.read(&record, Part::Whole, false)) {
            Some(loaded) => Some(loaded),
            None => {
                let record = match attributes {
                    Some(attributes) => self
                        .evaluator
                        .evaluate_altered(home, file, name, attributes)?,
                    None => self.evaluator.evaluate(home, file, name)?,
                };
                index::write_single(&path, &record);
                self.read(&record, Part::Whole, true)
            }
        };
        Ok(match (loaded, attributes) {
            (Some(Loaded::Whole(recipe)), Some(attributes)) => Loaded::Whole(Arc::new(
                Arc::unwrap_or_clone(recipe).with_attributes(attributes),
            )),
            (Some(loaded), _) => loaded,
            (None, _) => Loaded::Broken(NO_PACKAGE.into()),
        })
    }
}

fn split_namespace(full_name: &str) -> (Option<&str>, &str) {
    let parts = full_name.rsplit_once('.');
    parts.map_or((None, full_name), |(namespace, name)| {
        (Some(namespace), name)
    })
}

fn virtuals(rules: &Rules) -> impl Iterator<Item = &Name> {
    rules
        .provides
        .iter()
        .flat_map(|rule| &rule.virtuals)
        .filter_map(|spec| spec.name.as_ref())
}

/// Drops a repository that is named twice, and refuses two with one namespace.
fn distinct(repositories: Vec<Repository>) -> Result<Vec<Repository>, Error> {
    let mut kept: Vec<Repository> = Vec::new();
    for repository in repositories {
        match kept
            .iter()
            .find(|other| other.namespace() == repository.namespace())
        {
            None => kept.push(repository),
            Some(other) if other.root() == repository.root() => {}
            Some(other) => {
                return Err(Error::SameNamespace {
                    namespace: other.namespace().into(),
                    first: other.root().into(),
                    second: repository.root().into(),
                });
            }
        }
    }
    Ok(kept)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
