//! `spec`, as a template sees it.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use hstore_project::Subject;
use hstore_spec::{DepTypes, Graph, Spec};
use minijinja::value::Object;
use minijinja::{ErrorKind, State, Value};

use super::{Rendered, invalid, shield, text};
use crate::modules::graph::Package;
use crate::modules::tree::InstalledPackages;

/// A copy of the installed packages, since the engine's values cannot borrow.
#[derive(Debug)]
pub(super) struct Stack {
    graph: Graph,
    prefixes: Vec<PathBuf>,
    packages: Vec<Package>,
}

impl Stack {
    pub(super) fn new(installed: &InstalledPackages<'_>) -> Self {
        Self {
            graph: installed.graph.clone(),
            prefixes: installed.prefixes.to_vec(),
            packages: installed.packages.to_vec(),
        }
    }
}

/// One package of a stack.
#[derive(Debug, Clone)]
pub(super) struct SpecValue {
    stack: Arc<Stack>,
    position: usize,
}

impl SpecValue {
    pub(super) fn new(stack: &Arc<Stack>, position: usize) -> Self {
        let stack = Arc::clone(stack);
        Self { stack, position }
    }

    pub(super) fn value(&self) -> Value {
        Value::from_object(self.clone())
    }

    pub(super) fn subject(&self) -> Subject<'_> {
        Subject {
            graph: &self.stack.graph,
            prefixes: &self.stack.prefixes,
            position: self.position,
        }
    }

    pub(super) fn package(&self) -> &Package {
        &self.stack.packages[self.position]
    }

    pub(super) fn hash(&self, length: usize) -> String {
        let hash = self.stack.graph[self.position].entry_hash().to_string();
        hash.chars().take(length).collect()
    }

    fn field(&self, path: String) -> Option<Value> {
        let text = self.subject().field(&path)?;
        let spec = self.clone();
        Some(Value::from_object(Field { spec, path, text }))
    }
}

impl Object for SpecValue {
    fn get_value_by_str(self: &Arc<Self>, key: &str) -> Option<Value> {
        let (subject, package) = (self.subject(), self.package());
        let node = subject.node();
        match key {
            "name" | "namespace" | "os" | "platform" => subject.field(key).map(text),
            "short_spec" | "cshort_spec" => {
                Some(text(format!("{}/{}", node.to_spec(), self.hash(7))))
            }
            "external" => Some(node.external.is_some().into()),
            "installation_time" => Some(text(&package.installed)),
            "package" => Some(Value::from_pairs([
                ("name", text(&node.name)),
                ("homepage", package.homepage.as_ref().map(text).into()),
                ("tags", package.tags.iter().map(text).collect()),
            ])),
            _ => self.field(key.to_owned()),
        }
    }

    /// `spec["mpi"]` and `"+mpi" in spec`: the nearest package that meets a spec.
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let wanted: Spec = key.as_str()?.parse().ok()?;
        let graph = &self.stack.graph;
        let mut candidates = vec![self.position];
        if wanted.name.is_some() {
            candidates = graph.closure(&candidates, DepTypes::RUNTIME);
            candidates.extend(graph[self.position].deps.iter().map(|edge| edge.node));
        }
        let found = candidates
            .into_iter()
            .find(|&other| graph.satisfies(other, &wanted))?;
        Some(Self::new(&self.stack, found).value())
    }

    fn call_method(
        self: &Arc<Self>,
        _state: &mut State<'_, '_>,
        method: &str,
        arguments: &[Value],
    ) -> Rendered<Value> {
        match (method, arguments) {
            ("satisfies", [spec]) => {
                let spec: Spec = spec.to_string().parse().map_err(invalid)?;
                Ok(self.subject().satisfies(&spec).into())
            }
            ("format", [pattern]) => {
                let filled = self.subject().format(&pattern.to_string());
                filled.map(text).map_err(invalid)
            }
            ("dag_hash", []) => Ok(self.hash(usize::MAX).into()),
            ("dag_hash", [length]) => Ok(self.hash(length.clone().try_into()?).into()),
            _ => Err(ErrorKind::UnknownMethod.into()),
        }
    }

    fn is_true(self: &Arc<Self>) -> bool {
        true
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&shield::protect(
            &self.subject().node().to_spec().to_string(),
        ))
    }
}

/// A field of a pattern, such as `version` or `prefix`, that may have fields of its own.
#[derive(Debug)]
struct Field {
    spec: SpecValue,
    path: String,
    text: String,
}

impl Object for Field {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let (key, subject) = (key.as_str()?, self.spec.subject());
        let path = format!("{}.{key}", self.path);
        match (self.path.split_once('.'), key) {
            (Some(("variants", name)), "value") => {
                Some(match subject.node().variants.get(name)? {
                    hstore_spec::Value::Bool(value) => (*value).into(),
                    words => text(words.to_string()),
                })
            }
            // Templates compare these with strings.
            (_, "name" | "family" | "string") if self.path != "prefix" => {
                subject.field(&path).map(text)
            }
            _ => self.spec.field(path),
        }
    }

    fn call_method(
        self: &Arc<Self>,
        state: &mut State<'_, '_>,
        method: &str,
        arguments: &[Value],
    ) -> Rendered<Value> {
        let field = match (method, arguments) {
            ("up_to", [parts]) => self.spec.field(format!("{}.up_to_{parts}", self.path)),
            _ => return super::python_method(state, &text(&self.text), method, arguments),
        };
        field.ok_or_else(|| ErrorKind::UnknownMethod.into())
    }

    fn is_true(self: &Arc<Self>) -> bool {
        !self.text.is_empty()
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&shield::protect(&self.text))
    }
}
