//! What the solver is told.

use std::{cell::RefCell, sync::Arc};

use hstore_loader::{CORE, Fetch, PatchSource, Recipe};
use hstore_solver::{BuildOffer, DependencyRule, ExternalOffer, Lookup, Origin, Provider, Rules};
use hstore_spec::{EntryHash, Name, Spec, Version, VersionSet};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Error, Planner, Result, Reuse,
    edition::PERSONAL,
    stock::{Item, Place},
};
use crate::source::Source;

/// Answers the questions of one solve.
///
/// The solver does no I/O and so takes no errors. A question that fails gets an empty answer, and
/// [`finish`](Self::finish) returns the first such failure in place of the solve's result.
pub(super) struct Offers<'a> {
    planner: &'a Planner,
    kept: FxHashSet<EntryHash>,
    libc: Version,
    /// The namespace of the recipe that the solver was given for each name.
    namespaces: RefCell<FxHashMap<Name, Name>>,
    current: RefCell<FxHashMap<EntryHash, bool>>,
    edited: RefCell<FxHashMap<String, bool>>,
    failure: RefCell<Option<Error>>,
}

impl<'a> Offers<'a> {
    pub(super) fn new(planner: &'a Planner) -> Self {
        Self {
            planner,
            kept: planner.policy.keep.iter().copied().collect(),
            libc: planner.world.host.libc_version(),
            namespaces: RefCell::default(),
            current: RefCell::default(),
            edited: RefCell::default(),
            failure: RefCell::default(),
        }
    }

    pub(super) fn finish(self) -> Result<()> {
        self.failure.into_inner().map_or(Ok(()), Err)
    }

    fn answer<T: Default>(&self, outcome: std::result::Result<T, impl Into<Error>>) -> T {
        outcome.unwrap_or_else(|error| {
            self.failure.borrow_mut().get_or_insert(error.into());
            T::default()
        })
    }

    /// Whether `name` means its bundled recipe though another shadows it, for want of any source.
    pub(super) fn falls_back(&self, name: &str) -> bool {
        let world = &self.planner.world;
        if !world.sources.is_mirrors_only() || self.answer(world.recipes.shadowed(name)).is_none() {
            return false;
        }
        let Ok(Some(first)) = world.recipes.rules(name) else {
            return false;
        };
        let supplied = self.planner.options.local_sources.contains_key(name)
            || !self.externals(name).is_empty();
        let builds = self.answer(self.planner.stock.shelf(name));
        !supplied
            && (self.planner.bundled_first
                || !first
                    .versions
                    .iter()
                    .any(|rule| self.can_fetch(&first, &rule.version))
                    && builds
                        .items
                        .iter()
                        .all(|item| item.build.node.namespace != first.namespace))
    }

    fn with_added_dependencies(&self, mut rules: Arc<Rules>) -> Arc<Rules> {
        if let Some(added) = self.planner.world.packages.dependencies.get(&rules.name) {
            let rules = Arc::make_mut(&mut rules);
            let origin = Origin {
                file: rules.files.len() as u16,
                line: 0,
            };
            rules
                .files
                .push(format!("the setting packages.{}.dependencies", rules.name));
            rules
                .dependencies
                .extend(added.iter().map(|added| DependencyRule {
                    spec: added.spec.clone(),
                    when: added.when.clone(),
                    types: added.types,
                    extends: false,
                    assumed: false,
                    origin,
                }));
        }
        rules
    }

    fn is_offered(&self, item: &Item) -> bool {
        let (hash, node) = (item.build.hash, &item.build.node);
        if self.planner.shunned.contains(&hash)
            || item.libc.as_ref().is_some_and(|libc| *libc > self.libc)
        {
            return false;
        }
        let is_own = self.planner.options.local_sources.contains_key(&node.name)
            || self.planner.files.contains_key(&node.name);
        match self.planner.options.reuse {
            _ if matches!(item.place, Place::Plan) => true,
            _ if is_own => false,
            _ if self.kept.contains(&hash) => true,
            Reuse::Never => false,
            Reuse::Any => true,
            Reuse::Current => {
                self.namespaces
                    .borrow()
                    .get(&node.name)
                    .is_none_or(|chosen| *chosen == node.namespace)
                    && !self.is_needlessly_unconfined(item)
                    && self.is_current(item)
            }
        }
    }

    /// Whether it was built here with no isolation, though that can be had now.
    fn is_needlessly_unconfined(&self, item: &Item) -> bool {
        let world = &self.planner.world;
        matches!(item.place, Place::Store { isolated: false })
            && self
                .answer(self.planner.stock.entry(&item.build))
                .is_some_and(|entry| entry.store().root() == world.store.root())
            && (world.isolated)()
    }

    /// Whether no edit has overtaken the build, or anything that it was built with.
    fn is_current(&self, item: &Item) -> bool {
        if let Some(&known) = self.current.borrow().get(&item.build.hash) {
            return known;
        }
        // Stands while its dependencies are looked at, so that a forged cycle ends.
        self.current.borrow_mut().insert(item.build.hash, false);
        let mut deps = item.build.deps.iter().filter(|link| !link.external);
        let current = !self.is_edited(item)
            && deps.all(|link| {
                let shelf = self.answer(self.planner.stock.shelf(&link.name));
                shelf.get(link.hash).is_none_or(|dep| self.is_current(dep))
            });
        self.current.borrow_mut().insert(item.build.hash, current);
        current
    }

    fn is_edited(&self, item: &Item) -> bool {
        let node = &item.build.node;
        // Thousands of builds may share a few editions, and an edition covers the name and version.
        if let Some(&known) = self.edited.borrow().get(&item.edition) {
            return known;
        }
        let (planner, is_personal) = (self.planner, item.edition.ends_with(PERSONAL));
        let edited = match self.answer(planner.find_recipe(node)) {
            _ if matches!(item.place, Place::Plan) => return false,
            None => is_personal,
            Some(recipe) => {
                let is_strict = recipe.editable
                    || is_personal
                    || planner.options.local_sources.contains_key(&node.name)
                    || planner.world.packages.dependencies.contains_key(&node.name);
                is_strict && planner.edition(&recipe, node) != item.edition
            }
        };
        self.edited
            .borrow_mut()
            .insert(item.edition.clone(), edited);
        edited
    }

    /// Whether all that this version needs, whatever its variants, can be had with no recipe's URL.
    fn is_at_hand(&self, recipe: &Recipe, version: &Version) -> bool {
        let world = &self.planner.world;
        let always = |when: &Spec| {
            when.versions.contains(version)
                && Spec {
                    versions: VersionSet::any(),
                    ..when.clone()
                }
                .is_empty()
        };
        let main = recipe
            .source(version)
            .filter(|fetch| **fetch != Fetch::Nothing);
        let main = main.map(|fetch| Source::new(recipe, version, fetch.clone()));
        let resources = recipe
            .resources
            .iter()
            .filter(|resource| always(&resource.when));
        let patches =
            recipe
                .patches
                .iter()
                .filter_map(|patch| match &patch.source {
                    PatchSource::Download(archive) if always(&patch.when) => Some(
                        Source::of_patch(&recipe.rules.name, version.as_str(), archive),
                    ),
                    _ => None,
                });
        let mut sources = main
            .into_iter()
            .chain(resources.map(|resource| Source::of_resource(recipe, version, resource)))
            .chain(patches);
        sources.all(|source| world.sources.at_hand(&source, &*world.report_source))
    }
}

impl Provider for Offers<'_> {
    fn rules(&self, name: &str, namespace: Option<&str>) -> Lookup {
        let recipes = &self.planner.world.recipes;
        let found = match namespace.or_else(|| self.falls_back(name).then_some(CORE)) {
            Some(namespace) => recipes.rules(&format!("{namespace}.{name}")),
            None => recipes.rules(name),
        };
        match found {
            Err(hstore_loader::Error::Broken { cause, .. }) => Lookup::Broken(cause),
            found => self.answer(found).map_or(Lookup::Unknown, |rules| {
                self.namespaces
                    .borrow_mut()
                    .insert(name.into(), rules.namespace.clone());
                Lookup::Found(self.with_added_dependencies(rules))
            }),
        }
    }

    fn providers(&self, name: &str) -> Vec<Name> {
        self.answer(self.planner.world.recipes.providers(name))
    }

    fn names(&self) -> Vec<Name> {
        self.answer(self.planner.world.recipes.names())
    }

    fn externals(&self, name: &str) -> Vec<ExternalOffer> {
        self.answer(self.planner.externals(name))
    }

    fn builds(&self, name: &str) -> Vec<BuildOffer> {
        let planner = self.planner;
        if planner.options.reuse == Reuse::Never
            && self.kept.is_empty()
            && planner.stock.planned.is_empty()
        {
            return Vec::new();
        }
        let shelf = self.answer(planner.stock.shelf(name));
        if !shelf.items.is_empty() && !self.namespaces.borrow().contains_key(name) {
            self.rules(name, None);
        }
        let offer = |item: &Item| BuildOffer {
            build: Arc::clone(&item.build),
            installed: !matches!(item.place, Place::Cache(_)),
        };
        shelf
            .items
            .iter()
            .filter(|item| self.is_offered(item))
            .map(offer)
            .collect()
    }

    fn can_fetch(&self, rules: &Rules, version: &Version) -> bool {
        let planner = self.planner;
        let mirrors_only = planner.world.sources.is_mirrors_only();
        if planner.options.local_sources.contains_key(&rules.name) {
            return true;
        }
        if planner
            .unfetchable
            .contains(&(rules.name.clone(), version.clone()))
        {
            return false;
        }
        // Only bundled recipes list a distribution's repack, which has no URL of its own.
        if !mirrors_only && rules.namespace != CORE {
            return true;
        }
        let recipe = self.answer(
            planner
                .world
                .recipes
                .get(&format!("{}.{}", rules.namespace, rules.name)),
        );
        recipe.is_some_and(|recipe| {
            let is_repack = matches!(recipe.source(version), Some(Fetch::Archive(archive)) if archive.urls.is_empty());
            !(mirrors_only || is_repack) || self.is_at_hand(&recipe, version)
        })
    }

    fn accepts(&self, rules: &Rules, variant: &str, value: &str) -> bool {
        let name = format!("{}.{}", rules.namespace, rules.name);
        self.answer(self.planner.world.recipes.accepts(&name, variant, value))
    }
}
