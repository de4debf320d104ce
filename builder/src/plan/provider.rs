//! What the solver is told.

use std::{
    fmt,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

use hstore_loader::{CORE, Fetch, Recipe};
use hstore_solver::{
    BuildOffer, DependencyRule, ExternalOffer, Lookup, Origin, Provider, Rules, VersionRule,
};
use hstore_spec::{Build, EntryHash, Name, Spec, Version};
use hstore_store::format::Foreign;
use hstore_store::format::splice;
use rustc_hash::{FxHashMap, FxHashSet};
use tracing::{Level, debug};

use super::{
    Error, Planning, Result, Reuse,
    availability::{Assumption, is_at_hand},
    fingerprint::PERSONAL,
    index::{ExistingBuild, Location},
    locked,
};

/// Why an existing build is not offered to the solver.
pub(super) enum Objection {
    Excluded,
    NewerLibc(Version),
    /// Spack built it, and it cannot run here for this reason.
    Foreign(String),
    LocalInput,
    Tested,
    Fresh,
    OtherRepository(Name),
    Unconfined,
    Spliced,
    Edited(Edit),
    DependencyEdited(Edit),
}

/// A package that would not be built today as it was.
#[derive(Clone)]
pub(super) struct Edit {
    package: Name,
    /// Whether it had a local source or file. A fingerprint cannot tell if that or the recipe differs.
    is_personal: bool,
}

impl fmt::Display for Objection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Excluded => f.write_str("an earlier plan could not use it"),
            Self::NewerLibc(version) => {
                write!(f, "it needs glibc {version}, and this machine's is older")
            }
            Self::Foreign(reason) => f.write_str(reason),
            Self::LocalInput => f.write_str("the request gives it a local source or file"),
            Self::Tested => f.write_str("the request has its tests run"),
            Self::Fresh => f.write_str("reuse is off, as with `--fresh`"),
            Self::OtherRepository(namespace) => {
                write!(f, "its recipe now comes from the repository `{namespace}`")
            }
            Self::Unconfined => {
                f.write_str("it was built without isolation, which is available now")
            }
            Self::Spliced => f.write_str("it was made by a splice that is not asked for"),
            Self::Edited(edit) if edit.is_personal => {
                f.write_str("it came from a local source or file")
            }
            Self::Edited(_) => f.write_str("its recipe or source has changed"),
            Self::DependencyEdited(edit) if edit.is_personal => write!(
                f,
                "it was built with {}, which came from a local source or file",
                edit.package
            ),
            Self::DependencyEdited(edit) => write!(
                f,
                "it was built with {}, whose recipe or source has changed",
                edit.package
            ),
        }
    }
}

/// Answers the questions of one solve.
///
/// The solver does no I/O and so takes no errors. A question that fails gets an empty answer, and
/// [`finish`](Self::finish) returns the first such failure in place of the solve's result.
pub(super) struct SolverProvider<'a> {
    planning: &'a Planning<'a>,
    reuse: Reuse,
    kept: FxHashSet<EntryHash>,
    libc: Version,
    /// The answers of `default_namespace`.
    namespaces: Mutex<FxHashMap<Name, Option<Name>>>,
    /// The answers of `edited_recipe`.
    outdated: Mutex<FxHashMap<EntryHash, Option<Edit>>>,
    /// The answers of `is_edited`, by fingerprint.
    edited: Mutex<FxHashMap<String, bool>>,
    withheld_outdated: AtomicBool,
    /// The versions whose sources it has said are at hand without asking, if it may do that.
    assumed: Option<Mutex<Vec<Assumption>>>,
    failure: Mutex<Option<Error>>,
}

impl<'a> SolverProvider<'a> {
    pub(super) fn new(planning: &'a Planning<'a>) -> Self {
        Self::with_reuse(planning, planning.request.reuse)
    }

    pub(super) fn with_reuse(planning: &'a Planning<'a>, reuse: Reuse) -> Self {
        Self {
            planning,
            reuse,
            kept: planning.policy.keep.iter().copied().collect(),
            libc: planning.context.host.libc_version(),
            namespaces: Mutex::default(),
            outdated: Mutex::default(),
            edited: Mutex::default(),
            withheld_outdated: AtomicBool::default(),
            assumed: None,
            failure: Mutex::default(),
        }
    }

    /// Lets it [assume](super::availability) what only a mirror on a server could tell.
    pub(super) fn assuming(self) -> Self {
        let is_far = self.planning.context.sources.has_remote_mirror();
        Self {
            assumed: is_far.then(Mutex::default),
            ..self
        }
    }

    pub(super) fn take_assumptions(&self) -> Vec<Assumption> {
        let take = |assumed| std::mem::take(&mut *locked(assumed));
        self.assumed.as_ref().map(take).unwrap_or_default()
    }

    pub(super) fn finish(&self) -> Result<()> {
        locked(&self.failure).take().map_or(Ok(()), Err)
    }

    /// Whether it kept a build from the solver that [`Reuse::Any`] would have offered.
    pub(super) fn withheld_outdated(&self) -> bool {
        self.withheld_outdated.load(Ordering::Relaxed)
    }

    fn answer<T: Default>(&self, outcome: std::result::Result<T, impl Into<Error>>) -> T {
        outcome.unwrap_or_else(|error| {
            locked(&self.failure).get_or_insert(error.into());
            T::default()
        })
    }

    /// Whether `name` means its bundled recipe though another shadows it, because no source of
    /// that other is at hand.
    pub(super) fn falls_back(&self, name: &str) -> bool {
        let context = &self.planning.context;
        // Some bundled recipes only describe an external.
        let can_be_built = |recipe: Arc<Recipe>| !recipe.rules.versions.is_empty();
        if !context.sources.is_mirrors_only()
            || !(self.answer(context.recipes.shadowed(name))).is_some_and(can_be_built)
        {
            return false;
        }
        let Ok(Some(first)) = context.recipes.rules(name) else {
            return false;
        };
        let supplied = self.planning.request.local_sources.contains_key(name)
            || !self.externals(name).is_empty();
        let builds = self.answer(self.planning.builds_of(name));
        let is_built = |found: &ExistingBuild| found.build.node.namespace == first.namespace;
        let can_fetch = |rule: &VersionRule| self.can_fetch(&first, &rule.version);
        !supplied
            && (self.planning.learnt.prefers_bundled()
                || !builds.builds.iter().any(is_built) && !first.versions.iter().any(can_fetch))
    }

    /// Where a package has no build, the solver goes on to the builds of its dependencies.
    fn expect_dependencies(&self, rules: &Rules) {
        let (caches, index) = (&self.planning.context.caches, self.planning.index);
        if caches.has_remote() && index.is_known_to_lack(&rules.name) {
            let specs = rules.dependencies.iter().map(|rule| &rule.spec);
            caches.expect(specs.filter_map(|spec| spec.name.as_deref()));
        }
    }

    fn with_added_dependencies(&self, mut rules: Arc<Rules>) -> Arc<Rules> {
        let added = self.planning.added_dependencies(&rules.name);
        if !added.is_empty() {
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

    /// Why the solver may not reuse a build, if it may not.
    pub(super) fn objection(&self, found: &ExistingBuild) -> Option<Objection> {
        let build = &*found.build;
        let is_unasked = (splice::original_of(build).is_some() || splice::is_bridge(&build.node))
            && !matches!(found.location, Location::Plan)
            && !self.kept.contains(&build.hash)
            && !self.answer(self.planning.asks_for(found));
        match is_unasked {
            true => Some(Objection::Spliced),
            false => self.objection_but_for_splicing(found),
        }
    }

    /// The same, as if no splice had a part in it.
    pub(super) fn objection_but_for_splicing(&self, found: &ExistingBuild) -> Option<Objection> {
        let (planning, hash, node) = (self.planning, found.build.hash, &found.build.node);
        if planning.learnt.excludes_build(hash) {
            return Some(Objection::Excluded);
        }
        if let Some(libc) = found.libc.as_ref().filter(|libc| **libc > self.libc) {
            return Some(Objection::NewerLibc(libc.clone()));
        }
        if let Location::Spack(found) = &found.location
            && let Some(objection) = planning.foreign_objection(found)
        {
            return Some(objection);
        }
        if matches!(found.location, Location::Plan) {
            return None;
        }
        // The old build of what is patched for a splice is the very one that its dependents have.
        let is_replaced = planning.request.splices_out(node);
        if planning.request.local_sources.contains_key(&node.name) && !is_replaced
            || planning.files.contains_key(&node.name)
        {
            return Some(Objection::LocalInput);
        }
        if planning.is_tested(&node.name) {
            return Some(Objection::Tested);
        }
        if self.kept.contains(&hash) {
            return None;
        }
        match self.reuse {
            Reuse::Never => Some(Objection::Fresh),
            Reuse::Any => None,
            Reuse::Current if is_replaced => None,
            Reuse::Current => self
                .why_outdated(found)
                .inspect(|_| self.withheld_outdated.store(true, Ordering::Relaxed)),
        }
    }

    fn why_outdated(&self, found: &ExistingBuild) -> Option<Objection> {
        let node = &found.build.node;
        let names_its_repository = |spec: &Spec| {
            spec.name.as_ref() == Some(&node.name)
                && spec.namespace.as_ref() == Some(&node.namespace)
        };
        let mut asked = self.planning.specs.iter().flat_map(Spec::parts);
        if let Some(namespace) = self.default_namespace(&node.name)
            && namespace != node.namespace
            && !asked.any(names_its_repository)
        {
            return Some(Objection::OtherRepository(namespace));
        }
        if self.is_needlessly_unconfined(found) {
            return Some(Objection::Unconfined);
        }
        let edit = self.edited_recipe(found, &mut Vec::new())?;
        Some(if edit.package == node.name {
            Objection::Edited(edit)
        } else {
            Objection::DependencyEdited(edit)
        })
    }

    /// The repository whose recipe a bare `name` means, if that recipe loads.
    fn default_namespace(&self, name: &Name) -> Option<Name> {
        if let Some(known) = locked(&self.namespaces).get(name) {
            return known.clone();
        }
        let namespace = match self.rules(name, None) {
            Lookup::Found(rules) => Some(rules.namespace.clone()),
            Lookup::Broken(_) | Lookup::Unknown => None,
        };
        locked(&self.namespaces).insert(name.clone(), namespace.clone());
        namespace
    }

    fn is_offered(&self, found: &ExistingBuild) -> bool {
        let Some(objection) = self.objection(found) else {
            return true;
        };
        debug!("not reusing {found}: {objection}");
        false
    }

    /// Whether it was built here with no isolation, though that can be had now.
    fn is_needlessly_unconfined(&self, found: &ExistingBuild) -> bool {
        let context = &self.planning.context;
        matches!(found.location, Location::Store { isolated: false })
            && !context.packages.has_network(&found.build.node.name)
            && self
                .answer(self.planning.index.entry(&found.build))
                .filter(|entry| !entry.record().inputs.involves_spack())
                .is_some_and(|entry| entry.store().root() == context.store.root())
            && (context.isolated)()
    }

    /// The package whose recipe was edited after the build: its own, or one that it was built with.
    /// `above` holds the builds on the way down to it.
    fn edited_recipe(&self, found: &ExistingBuild, above: &mut Vec<EntryHash>) -> Option<Edit> {
        let Build { hash, node, deps } = &*found.build;
        if matches!(found.location, Location::Spack(_)) {
            return None;
        }
        if let Some(known) = locked(&self.outdated).get(hash) {
            return known.clone();
        }
        if self.planning.request.splices_out(node) {
            return None;
        }
        // A forged record may have a cycle.
        let edited = if above.contains(hash) || self.is_edited(found) {
            Some(Edit {
                package: node.name.clone(),
                is_personal: found.fingerprint.ends_with(PERSONAL),
            })
        } else {
            above.push(*hash);
            let edited = deps.iter().filter(|link| !link.external).find_map(|link| {
                let builds = self.answer(self.planning.builds_with(&link.name, link.hash));
                self.edited_recipe(builds.get(link.hash)?, above)
            });
            above.pop();
            edited
        };
        locked(&self.outdated).insert(*hash, edited.clone());
        edited
    }

    fn is_edited(&self, found: &ExistingBuild) -> bool {
        if matches!(found.location, Location::Plan)
            || Foreign::from_fingerprint(&found.fingerprint).is_some()
        {
            return false;
        }
        let node = &found.build.node;
        // Thousands of builds may share a few fingerprints, and a fingerprint covers the name and version.
        if let Some(&known) = locked(&self.edited).get(&found.fingerprint) {
            return known;
        }
        let (planning, is_personal) = (self.planning, found.fingerprint.ends_with(PERSONAL));
        let edited = match self.answer(planning.find_recipe(node)) {
            None => is_personal,
            Some(recipe) => {
                let is_strict = recipe.editable
                    || is_personal
                    || planning.request.local_sources.contains_key(&node.name)
                    || !planning.added_dependencies(&node.name).is_empty();
                is_strict && planning.fingerprint(&recipe, node) != found.fingerprint
            }
        };
        locked(&self.edited).insert(found.fingerprint.clone(), edited);
        edited
    }

    fn is_at_hand(&self, recipe: Arc<Recipe>, version: &Version) -> bool {
        let Planning {
            context, learnt, ..
        } = self.planning;
        if let Some(assumed) = &self.assumed
            && !learnt.has_looked_up(&recipe.rules, version)
        {
            locked(assumed).push((recipe, version.clone()));
            return true;
        }
        is_at_hand(&recipe, version, &context.sources, &*context.report_source)
    }
}

impl Provider for SolverProvider<'_> {
    fn rules(&self, name: &str, namespace: Option<&str>) -> Lookup {
        let recipes = &self.planning.context.recipes;
        let found = match namespace.or_else(|| self.falls_back(name).then_some(CORE)) {
            Some(namespace) => recipes.rules(&format!("{namespace}.{name}")),
            None => recipes.rules(name),
        };
        match found {
            Err(hstore_loader::Error::Broken { cause, .. }) => Lookup::Broken(cause),
            found => self.answer(found).map_or(Lookup::Unknown, |rules| {
                self.expect_dependencies(&rules);
                let rules = self.with_added_dependencies(rules);
                Lookup::Found(self.planning.with_test_dependencies(rules))
            }),
        }
    }

    fn providers(&self, name: &str) -> Vec<Name> {
        let context = &self.planning.context;
        let providers = self.answer(context.recipes.providers(name));
        context.caches.expect(providers.iter().map(Name::as_str));
        providers
    }

    fn names(&self) -> Vec<Name> {
        self.answer(self.planning.context.recipes.names())
    }

    fn externals(&self, name: &str) -> Vec<ExternalOffer> {
        self.answer(self.planning.externals(name))
    }

    fn builds(&self, name: &str) -> Vec<BuildOffer> {
        let planning = self.planning;
        if self.reuse == Reuse::Never
            && self.kept.is_empty()
            && planning.request.planned.is_empty()
            && !tracing::enabled!(Level::DEBUG)
        {
            return Vec::new();
        }
        let existing = self.answer(planning.builds_of(name));
        let offer = |found: &ExistingBuild| BuildOffer {
            build: Arc::clone(&found.build),
            installed: found.location.is_installed(),
        };
        existing
            .builds
            .iter()
            .filter(|found| self.is_offered(found))
            .map(offer)
            .collect()
    }

    fn can_fetch(&self, rules: &Rules, version: &Version) -> bool {
        let planning = self.planning;
        let mirrors_only = planning.context.sources.is_mirrors_only_for(&rules.name);
        if planning.request.local_sources.contains_key(&rules.name) {
            return true;
        }
        if planning.learnt.excludes_version(&rules.name, version) {
            return false;
        }
        // Only bundled recipes list a distribution's repack, which has no URL of its own.
        if !mirrors_only && rules.namespace != CORE {
            return true;
        }
        let recipe = self.answer(
            planning
                .context
                .recipes
                .get(&format!("{}.{}", rules.namespace, rules.name)),
        );
        recipe.is_some_and(|recipe| {
            let is_repack = matches!(recipe.source(version), Some(Fetch::Archive(archive)) if archive.urls.is_empty());
            !(mirrors_only || is_repack) || self.is_at_hand(recipe, version)
        })
    }

    fn accepts(&self, rules: &Rules, variant: &str, value: &str) -> bool {
        let name = format!("{}.{}", rules.namespace, rules.name);
        self.answer(self.planning.context.recipes.accepts(&name, variant, value))
    }
}
