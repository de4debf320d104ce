//! Lists of specs: definitions, references to them, and matrices.

use std::collections::HashMap;

use hstore_spec::Spec;

use super::RootSpec;
use crate::document::Value;
use crate::error::Result;
use crate::interpolation::Scope;
use crate::specs;

/// The most specs that a list or a matrix may make.
const MAX_SPECS: usize = 100_000;
/// The longest chain of definitions that refer to each other.
const MAX_DEPTH: usize = 64;

/// The definitions of a project. Each is expanded when first used, so an unused one costs nothing.
pub(super) struct Lists<'a> {
    scope: Scope<'a>,
    definitions: Vec<Definition<'a>>,
    expanded: HashMap<String, Vec<RootSpec>>,
    /// The chain of references that led here.
    open: Vec<String>,
}

#[derive(Clone, Copy)]
struct Definition<'a> {
    name: &'a str,
    when: Option<&'a Value>,
    list: &'a Value,
}

impl<'a> Lists<'a> {
    pub(super) fn new(section: Option<&'a Value>, scope: Scope<'a>) -> Result<Self> {
        let mut definitions = Vec::new();
        for item in section.into_iter().flat_map(Value::items) {
            let mut fields = item.fields()?;
            let when = fields.take("when");
            definitions.extend(fields.rest().map(|entry| Definition {
                name: &entry.key,
                when,
                list: &entry.value,
            }));
        }
        Ok(Self {
            scope,
            definitions,
            expanded: HashMap::new(),
            open: Vec::new(),
        })
    }

    pub(super) fn expand_all<'v>(
        &mut self,
        items: impl IntoIterator<Item = &'v Value>,
    ) -> Result<Vec<RootSpec>> {
        let mut specs = Vec::new();
        for item in items {
            specs.extend(self.expand(item)?);
            check_size(specs.len(), item)?;
        }
        Ok(specs)
    }

    fn expand(&mut self, item: &Value) -> Result<Vec<RootSpec>> {
        match item.as_text() {
            Some(text) => match text.trim().strip_prefix('$') {
                Some(reference) => self.reference(reference, item),
                None => Ok(vec![RootSpec {
                    spec: item.spec()?,
                    place: item.place.clone(),
                }]),
            },
            None if item.get("matrix").is_some() => self.matrix(item),
            None if item.is_map() => Err(item
                .expected("a spec or a matrix")
                .hint("put quotes around a spec that ends with `:` or holds `: `")),
            None => self.expand_all(item.items()),
        }
    }

    /// `$name`, or `$^name` and `$%name`, which make each item a dependency.
    fn reference(&mut self, reference: &str, item: &Value) -> Result<Vec<RootSpec>> {
        let name = reference.trim_start_matches(['^', '%']);
        let sigil = &reference[..reference.len() - name.len()];
        let specs = self.definition(name, item)?;
        if sigil.is_empty() {
            return Ok(specs);
        }
        let as_dependency = |root: RootSpec| {
            Ok(RootSpec {
                spec: specs::parse(&format!("{sigil}{}", root.spec), &root.place)?,
                ..root
            })
        };
        specs.into_iter().map(as_dependency).collect()
    }

    fn definition(&mut self, name: &str, item: &Value) -> Result<Vec<RootSpec>> {
        if let Some(specs) = self.expanded.get(name) {
            return Ok(specs.clone());
        }
        let parts: Vec<_> = self
            .definitions
            .iter()
            .filter(|part| part.name == name)
            .copied()
            .collect();
        if parts.is_empty() {
            let error = item.error(format_args!("there is no definition of `{name}`"));
            let names = self.definitions.iter().map(|part| part.name);
            return Err(match hstore_spec::suggest::nearest(name, names) {
                Some(near) => error.hint(format!("there is one of `{near}`")),
                None => error,
            });
        }
        if self.open.iter().any(|open| open == name) {
            return Err(item.error(format_args!("the definition of `{name}` refers to itself")));
        }
        if self.open.len() == MAX_DEPTH {
            return Err(item.error(format_args!(
                "definitions are nested more than {MAX_DEPTH} deep"
            )));
        }
        let mut items = Vec::new();
        for part in parts {
            if self.scope.holds(part.when)? {
                items.extend(part.list.items());
            }
        }
        self.open.push(name.to_owned());
        let specs = self.expand_all(items)?;
        self.open.pop();
        self.expanded.insert(name.to_owned(), specs.clone());
        Ok(specs)
    }

    /// One spec for each way to take a cell from every row. Cells merge as constraints.
    fn matrix(&mut self, matrix: &Value) -> Result<Vec<RootSpec>> {
        let mut fields = matrix.fields()?;
        let rows = fields
            .take("matrix")
            .map(Value::list)
            .transpose()?
            .unwrap_or_default();
        let excluded = self.expand_all(fields.list("exclude", Ok)?)?;
        if fields.take("group").is_none() {
            fields.finish("`matrix` and `exclude`")?;
        }
        if rows.is_empty() {
            return Ok(Vec::new());
        }

        let mut product = vec![RootSpec {
            spec: Spec::default(),
            place: matrix.place.clone(),
        }];
        for row in rows {
            let cells = self.row(row)?;
            check_size(product.len() * cells.len(), matrix)?;
            let pairs = product
                .iter()
                .flat_map(|so_far| cells.iter().map(move |cell| combine(so_far, cell)));
            product = pairs.collect::<Result<_>>()?;
        }
        product.retain(|root| {
            !excluded
                .iter()
                .any(|pattern| root.spec.satisfies(&pattern.spec))
        });
        Ok(product)
    }

    /// In a row, `''` is a cell that adds nothing.
    fn row(&mut self, row: &Value) -> Result<Vec<RootSpec>> {
        let cells = row.list().unwrap_or(std::slice::from_ref(row));
        self.expand_all(cells)
    }
}

fn combine(so_far: &RootSpec, cell: &RootSpec) -> Result<RootSpec> {
    let mut spec = so_far.spec.clone();
    spec.constrain(&cell.spec).map_err(|error| {
        cell.place.error(format_args!(
            "the matrix cannot join `{}` and `{}`: {error}",
            so_far.spec, cell.spec
        ))
    })?;
    let named = if so_far.spec.name.is_some() {
        so_far
    } else {
        cell
    };
    Ok(RootSpec {
        spec,
        place: named.place.clone(),
    })
}

fn check_size(count: usize, item: &Value) -> Result<()> {
    if count > MAX_SPECS {
        return Err(item.error(format_args!("this makes more than {MAX_SPECS} specs")));
    }
    Ok(())
}
