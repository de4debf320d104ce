//! Patterns such as `{name}/{version}-{^mpi.name}`, which name modules and folders of views.

use std::path::PathBuf;

use hstore_spec::{DepTypes, Graph, LANGUAGES, Node, Spec, Version, target};

use crate::document::Entry;
use crate::error::{Position, Result};
use crate::interpolation::Scope;

/// What fields were called until Spack 0.13, when they were written `${PACKAGE}`.
const OLD_FIELDS: [(&str, &str); 10] = [
    ("PACKAGE", "name"),
    ("VERSION", "version"),
    ("PREFIX", "prefix"),
    ("HASH", "hash"),
    ("COMPILERNAME", "compiler.name"),
    ("COMPILERVER", "compiler.version"),
    ("MPINAME", "^mpi.name"),
    ("MPIVER", "^mpi.version"),
    ("ARCHITECTURE", "architecture"),
    ("OPTIONS", "variants"),
];

/// Text with fields in braces.
#[derive(Debug, Clone)]
pub struct Pattern {
    text: String,
    place: Position,
}

/// The package that a pattern is filled in for.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    /// A hashed graph.
    pub graph: &'a Graph,
    /// Where each of its nodes is installed.
    pub prefixes: &'a [PathBuf],
    /// The package's position in both.
    pub position: usize,
}

/// A pattern for each kind of package.
#[derive(Debug, Clone, Default)]
pub struct Projections(Vec<(Spec, Pattern)>);

impl Projections {
    /// Wherever `all` is written, it is tried last.
    pub(crate) fn read(entries: &[Entry], scope: Scope<'_>) -> Result<Self> {
        let (all, specific): (Vec<_>, Vec<_>) =
            entries.iter().partition(|entry| entry.key == "all");
        let projection = |entry: &Entry| {
            let spec = if entry.key == "all" {
                Spec::default()
            } else {
                entry.key_spec()?
            };
            let mut pattern = Pattern::new(entry.value.text()?, &entry.place);
            pattern.text = scope.expand(&pattern.text);
            Ok((spec, pattern))
        };
        specific
            .into_iter()
            .chain(all)
            .map(projection)
            .collect::<Result<_>>()
            .map(Self)
    }

    /// The first pattern whose spec the package satisfies.
    pub fn find(&self, subject: Subject<'_>) -> Option<&Pattern> {
        self.0
            .iter()
            .find(|(spec, _)| subject.satisfies(spec))
            .map(|(_, pattern)| pattern)
    }
}

impl Pattern {
    pub(crate) fn new(text: &str, place: &Position) -> Self {
        let modern = |text: String, (old, new): (&str, &str)| {
            text.replace(&format!("${{{old}}}"), &format!("{{{new}}}"))
        };
        let text = OLD_FIELDS
            .into_iter()
            .fold(text.replace("${HASH:", "{hash:"), modern);
        Self {
            text,
            place: place.clone(),
        }
    }

    /// Fills it in as a path inside a tree. A field that the package lacks is an error.
    pub fn name(&self, subject: Subject<'_>) -> Result<String> {
        let package = subject.node();
        let name = self.fill(|field| {
            subject.field(field).map(Some).ok_or_else(|| {
                let error = self.place.error(format_args!("`{{{field}}}` has no value for {package}"));
                error.hint("mend the field, or give the pattern a key that only such packages match, as `^mpi`")
            })
        })?;
        let parts: Vec<_> = name
            .split('/')
            .filter(|part| !matches!(*part, "" | "."))
            .collect();
        if parts.contains(&"..") {
            return Err(self.place.error(format_args!(
                "`{name}`, the name for {package}, leads out of its tree"
            )));
        }
        Ok(parts.join("/"))
    }

    /// Fills it in as a variable's name, where `{name}` is `PY_NUMPY` for py-numpy.
    pub fn variable(&self, subject: Subject<'_>) -> Result<String> {
        let name = self.fill(|field| Ok(subject.field(field).map(|value| value.to_uppercase())))?;
        Ok(name.replace('-', "_"))
    }

    /// Fills it in as a value. Braces around anything but a field stay, as in `${HOME}`.
    pub(crate) fn value(&self, subject: Subject<'_>) -> Result<String> {
        self.fill(|field| Ok(subject.field(field)))
    }

    fn fill(&self, value_of: impl Fn(&str) -> Result<Option<String>>) -> Result<String> {
        let mut pieces = self.text.split('{');
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            match piece.split_once('}') {
                Some((field, rest)) if filled.ends_with('\\') => {
                    filled.pop();
                    filled.extend(["{", field.trim_end_matches('\\'), "}", rest]);
                }
                Some((field, rest)) => match value_of(field)? {
                    Some(value) => filled.extend([&value, rest]),
                    None => filled.extend(["{", piece]),
                },
                None => filled.extend(["{", piece]),
            }
        }
        Ok(filled)
    }
}

impl<'a> Subject<'a> {
    /// The package.
    pub fn node(&self) -> &'a Node {
        &self.graph[self.position].node
    }

    /// Another package of the same graph.
    pub fn at(self, position: usize) -> Self {
        Self { position, ..self }
    }

    /// Whether the package meets `spec`.
    pub fn satisfies(&self, spec: &Spec) -> bool {
        self.graph.satisfies(self.position, spec)
    }

    /// The compiler of its first language, if it has one.
    pub fn compiler(self) -> Option<Self> {
        let deps = &self.graph[self.position].deps;
        let serving = |language| {
            deps.iter()
                .find(|edge| edge.virtuals.iter().any(|name| name == language))
        };
        LANGUAGES
            .into_iter()
            .find_map(serving)
            .map(|edge| self.at(edge.node))
    }

    /// The nearest package that is or provides `name`, among those that it needs to run.
    pub fn runtime_dependency(self, name: &str) -> Option<Self> {
        let closure = self.graph.closure(&[self.position], DepTypes::RUNTIME);
        self.first_named(name, closure.into_iter().skip(1))
    }

    fn first_named(self, name: &str, positions: impl Iterator<Item = usize>) -> Option<Self> {
        let wanted = Spec::named(name);
        positions
            .map(|position| self.at(position))
            .find(|other| other.node().satisfies(&wanted))
    }

    /// `text` with its fields filled in. Braces around anything else stay.
    pub fn format(self, text: &str) -> Result<String> {
        Pattern::new(text, &Position::Setting("modules".into())).value(self)
    }

    /// The value of a field, given without its braces.
    pub fn field(self, field: &str) -> Option<String> {
        if let Some(rest) = field.strip_prefix(['@', '%', '/']) {
            return Some(format!("{}{}", &field[..1], self.field(rest)?));
        }
        let (head, rest) = field.split_once('.').unwrap_or((field, ""));
        let or = |usual| if rest.is_empty() { usual } else { rest };
        if let Some(name) = head.strip_prefix('^') {
            let direct = self.graph[self.position].deps.iter().map(|edge| edge.node);
            let near = || self.first_named(name, direct.chain([self.position]));
            return self
                .runtime_dependency(name)
                .or_else(near)?
                .field(or("name"));
        }
        let node = self.node();
        match (head.to_ascii_lowercase().as_str(), rest) {
            ("name", "") => Some(node.name.to_string()),
            ("namespace", "") => Some(node.namespace.to_string()),
            ("version" | "versions", form) => version(&node.version, form),
            ("compiler", _) => self
                .compiler()
                .map_or(Some("none".into()), |compiler| match rest {
                    "" => Some(compiler.node().to_string()),
                    _ => compiler.field(rest),
                }),
            ("prefix", folders) => {
                let folders = folders.split('.').filter(|folder| !folder.is_empty());
                Some(
                    folders
                        .fold(self.prefixes[self.position].clone(), |path, next| {
                            path.join(next)
                        })
                        .display()
                        .to_string(),
                )
            }
            ("variants", name) => variants(node, name),
            ("compiler_flags", "") => Some(
                Spec {
                    flags: node.to_spec().flags,
                    ..Spec::default()
                }
                .to_string(),
            ),
            ("architecture" | "arch", "") => {
                Some(format!("{}-{}-{}", node.platform, node.os, node.target))
            }
            ("architecture" | "arch", part) => self.field(part),
            ("platform", "") => Some(node.platform.to_string()),
            ("os" | "operating_system", "") => Some(node.os.to_string()),
            ("target", "" | "name") => Some(node.target.to_string()),
            ("target", "family") => Some(target::family(&node.target).to_owned()),
            (other, "") => {
                let hash = self.graph[self.position].entry_hash().to_string();
                let length = if other == "hash" {
                    hash.len()
                } else {
                    other.strip_prefix("hash:")?.parse().ok()?
                };
                Some(hash.chars().take(length).collect())
            }
            _ => None,
        }
    }
}

fn version(version: &Version, form: &str) -> Option<String> {
    const SEPARATORS: [char; 3] = ['.', '-', '_'];
    let text = version.as_str();
    Some(match form {
        "" | "string" => text.to_owned(),
        "dotted" => text.replace(SEPARATORS, "."),
        "dashed" => text.replace(SEPARATORS, "-"),
        "underscored" => text.replace(SEPARATORS, "_"),
        "joined" => text.replace(SEPARATORS, ""),
        _ => {
            let parts: usize = form.strip_prefix("up_to_")?.parse().ok()?;
            let end = text.match_indices(SEPARATORS).nth(parts.checked_sub(1)?);
            text[..end.map_or(text.len(), |(at, _)| at)].to_owned()
        }
    })
}

/// `{variants}`, `{variants.NAME}` or `{variants.NAME.value}`.
fn variants(node: &Node, path: &str) -> Option<String> {
    let all = node.to_spec().variants;
    match path.split_once('.') {
        None if path.is_empty() => Some(
            Spec {
                variants: all,
                ..Spec::default()
            }
            .to_string(),
        ),
        Some((name, "value")) => node.variants.get(name).map(|value| match value {
            hstore_spec::Value::Bool(true) => "True".to_owned(),
            hstore_spec::Value::Bool(false) => "False".to_owned(),
            words => words.to_string(),
        }),
        _ => all
            .iter()
            .find(|variant| variant.name == path)
            .map(ToString::to_string),
    }
}
