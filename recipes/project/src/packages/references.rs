//! Externals that depend on other externals.

use std::sync::Arc;

use hstore_spec::{DepTypes, LANGUAGES, Name, Spec};

use super::DeclaredExternal;
use crate::document::{Fields, Value};
use crate::error::{Position, Result};

/// What every host has without a declaration.
const UNDECLARED: [&str; 2] = ["gcc", "glibc"];

/// The longest chain of externals that depend on each other.
const MAX_DEPTH: usize = 64;

/// An external that another links or runs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ExternalDependency {
    /// The one that is needed.
    pub external: Arc<DeclaredExternal>,
    /// How it is needed. With none, the dependent's recipe tells.
    pub types: DepTypes,
    /// The virtuals that it stands for. With none, the dependent's recipe tells.
    pub virtuals: Vec<Name>,
}

/// A dependency as it is written.
pub(super) struct Reference {
    id: Option<String>,
    spec: Spec,
    types: DepTypes,
    virtuals: Vec<Name>,
    /// Where it is, unless it is a part of the external's own spec. There `^x` once only described
    /// the external, so it need not name another.
    place: Option<Position>,
}

/// The `dependencies` of an external, and those in its `spec`.
pub(super) fn read(spec: &Spec, fields: &mut Fields<'_>) -> Result<Vec<Reference>> {
    let mut references = fields.list("dependencies", reference)?;
    references.extend(spec.deps.iter().map(|dep| Reference {
        id: None,
        spec: dep.spec.clone(),
        types: dep.types,
        virtuals: dep.virtuals.clone(),
        place: None,
    }));
    // What built it is not needed to use it.
    references.retain(|reference| {
        (reference.types == DepTypes::NONE || reference.types.intersects(DepTypes::RUNTIME))
            && !reference
                .virtuals
                .iter()
                .any(|name| LANGUAGES.contains(&name.as_str()))
    });
    Ok(references)
}

fn reference(item: &Value) -> Result<Reference> {
    let mut reference = Reference {
        id: None,
        spec: Spec::default(),
        types: DepTypes::NONE,
        virtuals: Vec::new(),
        place: Some(item.place.clone()),
    };
    if !item.is_map() {
        reference.spec = item.spec()?;
    } else {
        let mut fields = item.fields()?;
        reference.id = fields.read("id", Value::string)?;
        reference.spec = fields.read("spec", Value::spec)?.unwrap_or_default();
        for kind in fields.list("deptypes", Ok)? {
            reference.types |= kind.text()?.parse().map_err(|error| kind.error(error))?;
        }
        for names in fields.list("virtuals", Value::text)? {
            reference
                .virtuals
                .extend(names.split(',').map(|name| Name::from(name.trim())));
        }
        fields.finish("`spec`, `id`, `deptypes` and `virtuals`")?;
    }
    if reference.id.is_none() && reference.spec.name.is_none() {
        return Err(item.error("a dependency needs an `id`, or a `spec` that names a package"));
    }
    Ok(reference)
}

/// Gives the first of `externals` the dependencies that `references` name, one list for each.
pub(super) fn resolve(
    externals: &mut [DeclaredExternal],
    references: &[Vec<Reference>],
) -> Result<()> {
    let mut resolver = Resolver {
        done: vec![None; externals.len()],
        externals,
        references,
        open: Vec::new(),
    };
    for position in (0..references.len()).filter(|&position| !references[position].is_empty()) {
        resolver.resolve(position)?;
    }
    Ok(())
}

struct Resolver<'a> {
    externals: &'a mut [DeclaredExternal],
    references: &'a [Vec<Reference>],
    done: Vec<Option<Arc<DeclaredExternal>>>,
    /// The chain of dependents that led here.
    open: Vec<usize>,
}

impl Resolver<'_> {
    fn resolve(&mut self, position: usize) -> Result<Arc<DeclaredExternal>> {
        if let Some(done) = &self.done[position] {
            return Ok(Arc::clone(done));
        }
        let DeclaredExternal { spec, place, .. } = &self.externals[position];
        if self.open.contains(&position) {
            return Err(place.error(format_args!("the external `{spec}` depends on itself")));
        } else if self.open.len() >= MAX_DEPTH {
            return Err(place.error(format_args!(
                "externals depend on each other more than {MAX_DEPTH} deep"
            )));
        }
        self.open.push(position);
        let mut dependencies: Vec<ExternalDependency> = Vec::new();
        for reference in self.references.get(position).into_iter().flatten() {
            let Some(found) = self.find(reference)? else {
                continue;
            };
            let external = self.resolve(found)?;
            let is_only_its_compiler =
                reference.types == DepTypes::NONE && !external.external.compilers.is_empty();
            let is_known = dependencies
                .iter()
                .any(|known| known.external.spec.name == external.spec.name);
            if !is_only_its_compiler && !is_known {
                dependencies.push(ExternalDependency {
                    external,
                    types: reference.types,
                    virtuals: reference.virtuals.clone(),
                });
            }
        }
        self.open.pop();
        self.externals[position].dependencies = dependencies;
        let done = Arc::new(self.externals[position].clone());
        Ok(Arc::clone(self.done[position].insert(done)))
    }

    fn find(
        &self,
        Reference {
            id, spec, place, ..
        }: &Reference,
    ) -> Result<Option<usize>> {
        let is_meant = |other: &DeclaredExternal| match id {
            Some(_) => other.id == *id,
            None => spec.name.is_some() && other.spec.satisfies(spec),
        };
        let mut found: Vec<usize> = (0..self.externals.len()).collect();
        found.retain(|&other| is_meant(&self.externals[other]));
        // A project's layers may declare one external twice.
        found.dedup_by_key(|other| {
            (
                &self.externals[*other].spec,
                &self.externals[*other].external,
            )
        });
        let is_undeclared = spec
            .name
            .as_deref()
            .is_some_and(|name| UNDECLARED.contains(&name));
        let named = id
            .as_ref()
            .map_or_else(|| format!("is `{spec}`"), |id| format!("has the id `{id}`"));
        match (found.as_slice(), place) {
            (&[only], _) => Ok(Some(only)),
            (_, None) => Ok(None),
            _ if is_undeclared => Ok(None),
            ([], Some(place)) => Err(place
                .error(format_args!("no external {named}"))
                .hint("declare it too: an external can depend only on other externals")),
            (_, Some(place)) => Err(place
                .error(format_args!("more than one external {named}"))
                .hint("give the one that is meant an `id` of its own, and name that here")),
        }
    }
}
