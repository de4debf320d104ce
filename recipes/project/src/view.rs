//! Views: trees of links to some of a project's packages.

use std::path::PathBuf;

use hstore_spec::{DepTypes, Graph, Spec};

use crate::document::{Entry, Value};
use crate::error::Result;
use crate::ignored::IgnoredKeys;
use crate::interpolation::Scope;
use crate::pattern::Projections;

/// Where Spack puts the default view.
const USUAL_ROOT: &str = "$env/.spack-env/view";

/// A tree of links.
#[derive(Debug, Clone, Default)]
pub struct View {
    /// Its name. `run`, `shell` and `profile env` use the one called [`DEFAULT`](Self::DEFAULT).
    pub name: String,
    /// Where a link to it is put, if anywhere.
    pub root: Option<PathBuf>,
    /// The groups whose roots it holds. With none, it holds all.
    pub groups: Vec<String>,
    /// The folder inside it for each package. With none that matches, that is the top.
    pub projections: Projections,
    linked: Linked,
    select: Vec<Spec>,
    exclude: Vec<Spec>,
}

/// What is linked besides the roots.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Linked {
    #[default]
    All,
    Run,
    Roots,
}

impl View {
    /// The name of the view that a file need not name.
    pub const DEFAULT: &str = "default";

    /// The packages that it holds, given the roots of its groups. Those come first.
    pub fn members(&self, graph: &Graph, roots: &[usize]) -> Vec<usize> {
        let types = match self.linked {
            Linked::All => DepTypes::RUNTIME,
            Linked::Run => DepTypes::RUN,
            Linked::Roots => DepTypes::NONE,
        };
        let mut members = graph.closure(roots, types);
        members.retain(|&position| {
            let matches = |spec| graph.satisfies(position, spec);
            graph[position].node.external.is_none()
                && (self.select.is_empty() || self.select.iter().any(matches))
                && !self.exclude.iter().any(matches)
        });
        members
    }
}

/// Reads `view`, which is a switch, a path, or a map of views.
///
/// `beside_file` says whether the default view is linked where Spack puts it.
pub(crate) fn read(
    section: &Value,
    beside_file: bool,
    scope: Scope<'_>,
    ignored_keys: &mut IgnoredKeys,
) -> Result<Vec<View>> {
    if section.is_map() {
        return section
            .entries()?
            .iter()
            .map(|entry| named(entry, scope, ignored_keys))
            .collect();
    }
    let root = match section.as_flag() {
        Some(false) => return Ok(Vec::new()),
        None if !section.is_empty() => Some(scope.path(section)?),
        _ => beside_file
            .then(|| scope.resolve(USUAL_ROOT, section))
            .transpose()?,
    };
    Ok(vec![View {
        name: View::DEFAULT.to_owned(),
        root,
        ..View::default()
    }])
}

fn named(entry: &Entry, scope: Scope<'_>, ignored_keys: &mut IgnoredKeys) -> Result<View> {
    let mut fields = entry.value.fields()?;
    let view = View {
        name: entry.folder_name()?,
        root: fields.read("root", |root| scope.path(root))?,
        groups: fields.list("group", Value::string)?,
        projections: Projections::read(fields.map("projections")?, scope)?,
        linked: fields.read("link", linked)?.unwrap_or_default(),
        select: fields.list("select", Value::spec)?,
        exclude: fields.list("exclude", Value::spec)?,
    };
    if fields
        .take("link_type")
        .is_some_and(|kind| kind.as_text() != Some("symlink"))
    {
        ignored_keys.ignore(format_args!("view.{}.link_type", entry.key));
    }
    ignored_keys.ignore_rest(&format!("view.{}", entry.key), fields);
    Ok(view)
}

fn linked(value: &Value) -> Result<Linked> {
    match value.text()? {
        "all" => Ok(Linked::All),
        "run" => Ok(Linked::Run),
        "roots" => Ok(Linked::Roots),
        _ => Err(value.expected("`all`, `run` or `roots`")),
    }
}
