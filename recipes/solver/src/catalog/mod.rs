//! The packages and virtuals that a solve has looked at so far.
//!
//! A name is *interned* when something depends on it, *read* when its recipe and its existing builds are
//! known, and *expanded* when building it is considered, which interns all of its dependencies.

mod offer;
mod package;
mod prefetch;

use hstore_spec::{DepTypes, LANGUAGES, Link, Name, Spec, target};
use rustc_hash::{FxHashMap, FxHashSet};

pub use offer::fill_provides;
pub(crate) use offer::{Offer, Supply, is_shared, link_matches};
pub(crate) use package::{Candidate, Missing, Need, Obstacle, Package, VariantGroup};

use crate::{Fact, Lookup, PackagePolicy, Policy, Provider, Rules, request::Request};

/// The package that stands for the system's C library.
pub(crate) const LIBC: &str = "glibc";
/// The package that holds gcc's libraries. Whatever gcc compiles gets it after the solve.
pub(crate) const GCC_RUNTIME: &str = "gcc-runtime";
/// Recipes may depend on this, but hstore's wrapper is not a package.
const WRAPPER: &str = "compiler-wrapper";

/// With no more dependencies and variants than this, every copy of a package is expanded at once:
/// that costs less than one more round would.
const SMALL_RECIPE: usize = 30;

/// A name's position in the catalog.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Id(u32);

impl Id {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

pub(crate) struct Entry {
    pub(crate) name: Name,
    pub(crate) kind: Kind,
    /// The packages that provide it, if it is a virtual.
    pub(crate) providers: Vec<Name>,
}

pub(crate) enum Kind {
    /// A package or virtual that has only been interned.
    Unread,
    /// A package that has only been interned, and is known to have no existing build.
    Unbuilt,
    Package(Box<Package>),
    /// A virtual, with its providers in the order of preference.
    Virtual(Vec<Id>),
    /// A language, with the compilers that exist for it, best first.
    Language(Vec<Compiler>),
}

/// An external or an existing build that provides a language.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Compiler {
    pub(crate) package: Id,
    pub(crate) offer: usize,
}

pub(crate) struct Catalog<'a> {
    pub(crate) provider: &'a dyn Provider,
    pub(crate) policy: &'a Policy,
    pub(crate) request: &'a Request<'a>,
    /// The targets that the request or a requirement names for new builds.
    pub(crate) named_targets: Vec<Name>,
    ids: FxHashMap<Name, Id>,
    entries: Vec<Entry>,
    guesses: FxHashMap<Id, prefetch::Guess>,
}

impl<'a> Catalog<'a> {
    /// Reads what the request names, and what that will probably need.
    pub(crate) fn new(
        provider: &'a dyn Provider,
        policy: &'a Policy,
        request: &'a Request<'a>,
    ) -> Self {
        let mut catalog = Self {
            provider,
            policy,
            request,
            named_targets: named_targets(policy, request),
            ids: FxHashMap::default(),
            entries: Vec::new(),
            guesses: FxHashMap::default(),
        };
        let mut wanted = Vec::new();
        for root in request.roots {
            let indirect = root
                .deps
                .iter()
                .filter(|dep| !dep.direct)
                .map(|dep| &dep.spec);
            for spec in std::iter::once(root).chain(indirect) {
                wanted.extend(
                    spec.name
                        .as_ref()
                        .map(|name| (catalog.intern(name), spec.clone())),
                );
            }
        }
        catalog.prefetch(wanted);
        catalog
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(crate) fn find(&self, name: &str) -> Option<Id> {
        self.ids.get(name).copied()
    }

    pub(crate) fn entry(&self, id: Id) -> &Entry {
        &self.entries[id.index()]
    }

    pub(crate) fn package(&self, id: Id) -> Option<&Package> {
        match &self.entry(id).kind {
            Kind::Package(package) => Some(package),
            _ => None,
        }
    }

    /// The externals and existing builds of a package that has been read.
    pub(crate) fn offers(&self, name: &str) -> &[Offer] {
        self.find(name)
            .and_then(|id| self.package(id))
            .map_or(&[], |package| &package.offers)
    }

    /// The existing node that `link` leads to.
    pub(crate) fn linked(&self, link: &Link) -> Option<&Offer> {
        let package = self.package(self.find(&link.name)?)?;
        package.offers.get(package.find_offer(&link.hash)?)
    }

    /// Whether `link` and all that it links or runs exist.
    fn is_whole(&self, link: &Link) -> bool {
        let mut seen = FxHashSet::default();
        let mut links = vec![link];
        while let Some(link) = links.pop() {
            let Some(offer) = self.linked(link) else {
                return false;
            };
            links.extend(offer.shared_links().filter(|next| seen.insert(next.hash)));
        }
        true
    }

    pub(crate) fn compiler(&self, compiler: Compiler) -> &Offer {
        &self.offers(&self.entry(compiler.package).name)[compiler.offer]
    }

    /// Whether `name` is a language, or a package that can provide one.
    pub(crate) fn is_compiler(&self, name: &str) -> bool {
        let provides = |language| {
            self.provider
                .providers(language)
                .iter()
                .any(|other| other == name)
        };
        LANGUAGES.contains(&name) || LANGUAGES.into_iter().any(provides)
    }

    /// Whether a recipe that has not been expanded could undo `fact`, by setting a sticky variant.
    pub(crate) fn may_overturn(&self, fact: &Fact) -> bool {
        let Fact::Sticky { package, variant } = fact else {
            return false;
        };
        if matches!(self.request.roots, [root] if root.name.as_ref() == Some(package)) {
            return false;
        }
        let sets_it =
            |spec: &Spec| spec.name.as_ref() == Some(package) && spec.variant(variant).is_some();
        let mut seen: FxHashSet<Name> = self.ids.keys().cloned().collect();
        let unexpanded = self
            .entries
            .iter()
            .filter(|entry| !matches!(&entry.kind, Kind::Package(package) if package.expanded > 0));
        let mut names: Vec<Name> = unexpanded.map(|entry| entry.name.clone()).collect();
        while let Some(name) = names.pop() {
            let mut next = self.provider.providers(&name);
            if let Lookup::Found(rules) = self.provider.rules(&name, None) {
                let required = rules
                    .requirements
                    .iter()
                    .flat_map(|rule| &rule.requirement.alternatives);
                if rules
                    .dependencies
                    .iter()
                    .map(|rule| &rule.spec)
                    .chain(required)
                    .flat_map(Spec::parts)
                    .any(sets_it)
                {
                    return true;
                }
                next.extend(
                    rules
                        .dependencies
                        .iter()
                        .filter_map(|rule| rule.spec.name.clone()),
                );
            }
            names.extend(next.into_iter().filter(|name| seen.insert(name.clone())));
        }
        false
    }

    fn intern(&mut self, name: &str) -> Id {
        if let Some(id) = self.find(name) {
            return id;
        }
        let id = Id(self.entries.len() as u32);
        let mut providers = self.provider.providers(name);
        if providers.iter().any(|provider| provider == name) {
            providers.clear();
        }
        self.ids.insert(name.into(), id);
        self.entries.push(Entry {
            name: name.into(),
            kind: Kind::Unread,
            providers,
        });
        if LANGUAGES.contains(&name) {
            self.read_language(id);
        }
        id
    }

    /// Reads a package or a virtual, unless that has been done.
    pub(crate) fn read(&mut self, id: Id) {
        let entry = self.entry(id);
        match entry.kind {
            Kind::Unread if !entry.providers.is_empty() => self.read_virtual(id),
            Kind::Unread => self.read_package(id, offer::Found::ask(self.provider, &entry.name)),
            Kind::Unbuilt => self.read_package(id, offer::Found::default()),
            _ => {}
        }
    }

    fn read_package(&mut self, id: Id, found: offer::Found) {
        let package = Package::read(self, &self.entry(id).name, found);
        let mut linked: Vec<&Name> = package
            .offers
            .iter()
            .flat_map(Offer::linked_names)
            .collect();
        linked.sort_unstable();
        linked.dedup();
        let linked: Vec<Name> = linked.into_iter().cloned().collect();
        self.entries[id.index()].kind = Kind::Package(Box::new(package));
        for name in linked {
            let dependency = self.intern(&name);
            self.read(dependency);
        }
    }

    /// Interns the providers of `id`, and reads those that exist already: they cost no build, so the
    /// search must not take an unread one for as cheap.
    fn intern_providers(&mut self, id: Id) -> Vec<Id> {
        let Entry {
            name, providers, ..
        } = self.entry(id);
        let mut names = providers.clone();
        names.sort_by_key(|provider| {
            self.policy
                .provider_rank(name, provider)
                .unwrap_or(usize::MAX)
        });
        let mut providers: Vec<Id> = names.iter().map(|name| self.intern(name)).collect();
        providers.retain(|&provider| self.entry(provider).providers.is_empty());
        for &provider in &providers {
            if let Entry {
                kind: Kind::Unread,
                name,
                ..
            } = self.entry(provider)
            {
                match offer::Found::ask(self.provider, name) {
                    found if found.is_empty() => {
                        self.entries[provider.index()].kind = Kind::Unbuilt
                    }
                    found => self.read_package(provider, found),
                }
            }
        }
        providers
    }

    fn read_virtual(&mut self, id: Id) {
        // A provider's builds may link to this virtual, and must find it read.
        self.entries[id.index()].kind = Kind::Virtual(Vec::new());
        self.entries[id.index()].kind = Kind::Virtual(self.intern_providers(id));
    }

    fn read_language(&mut self, id: Id) {
        self.entries[id.index()].kind = Kind::Language(Vec::new());
        let mut compilers = Vec::new();
        for package in self.intern_providers(id) {
            let offers = self.offers(&self.entry(package).name);
            let mut fitting: Vec<usize> = (0..offers.len()).collect();
            fitting.retain(|&offer| {
                offers[offer]
                    .node()
                    .provides
                    .contains_key(&self.entry(id).name)
            });
            fitting.retain(|&offer| offers[offer].shared_links().all(|link| self.is_whole(link)));
            fitting.sort_by_key(|&offer| (offers[offer].supply, offers[offer].version));
            compilers.extend(fitting.into_iter().map(|offer| Compiler { package, offer }));
        }
        self.entries[id.index()].kind = Kind::Language(compilers);
        let libc = self.intern(LIBC);
        self.read(libc);
    }

    /// Considers building the first `copies` nodes of a package.
    pub(crate) fn expand(&mut self, id: Id, copies: usize) {
        self.read(id);
        let Some(package) = self.package(id) else {
            return;
        };
        let needs = (package.expanded == 0)
            .then(|| package.rules.clone())
            .map(|rules| self.needs(&rules));
        if let Kind::Package(package) = &mut self.entries[id.index()].kind {
            let is_small =
                package.rules.dependencies.len() + package.rules.variants.len() <= SMALL_RECIPE;
            let copies = if is_small {
                package.copies
            } else {
                copies.min(package.copies)
            };
            package.expanded = package.expanded.max(copies);
            package.needs.extend(needs.into_iter().flatten());
        }
    }

    /// Expands all that has been interned, and all that this interns in turn.
    pub(crate) fn expand_all(&mut self) {
        let mut next = 0;
        while (next as usize) < self.len() {
            self.expand(Id(next), usize::MAX);
            next += 1;
        }
    }

    /// The recipe's dependencies, grouped by the name that they lead to.
    fn needs(&mut self, rules: &Rules) -> Vec<Need> {
        let mut needs: Vec<Need> = Vec::new();
        for (index, rule) in rules.dependencies.iter().enumerate() {
            let name = match rule.spec.name.as_deref() {
                None | Some(WRAPPER) => continue,
                Some(GCC_RUNTIME) => "cxx",
                Some(name) => name,
            };
            if !rule.types.intersects(DepTypes::BUILD | DepTypes::RUNTIME)
                || is_for_another_platform(&rule.when)
            {
                continue;
            }
            let id = self.intern(name);
            if rule.assumed
                && matches!(&self.entry(id).kind, Kind::Language(found) if found.is_empty())
            {
                continue;
            }
            match needs.iter_mut().rfind(|need| need.id == id) {
                Some(need) => need.rules.push(index),
                None => needs.push(Need {
                    id,
                    rules: [index].into_iter().collect(),
                }),
            }
        }
        needs
    }
}

/// The one platform that hstore builds for.
pub(crate) const PLATFORM: &str = "linux";

pub(crate) fn is_for_another_platform(spec: &Spec) -> bool {
    spec.platform().is_some_and(|platform| platform != PLATFORM)
}

/// For each `target=` that the default does not meet, the best target that does.
fn named_targets(policy: &Policy, request: &Request) -> Vec<Name> {
    let settings = policy.packages.values().chain([&policy.all]);
    let requirements = settings.flat_map(PackagePolicy::wishes);
    let alternatives = requirements.flat_map(|requirement| &requirement.value.alternatives);
    let mut names: Vec<Name> = Vec::new();
    for set in request
        .specs()
        .chain(alternatives.flat_map(Spec::parts))
        .filter_map(Spec::target)
    {
        if set.contains(&policy.target) {
            continue;
        }
        let mut candidates = target::lineage(&policy.target)
            .into_iter()
            .chain(set.names());
        let possible = |name: &&str| {
            set.contains(name)
                && target::is_known(name)
                && target::family(name) == target::family(&policy.target)
        };
        names.extend(
            candidates
                .find(possible)
                .map(Name::from)
                .filter(|name| !names.contains(name)),
        );
    }
    names
}
