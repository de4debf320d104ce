//! A site's Jinja templates for module files, as written for Spack.
//!
//! `variables` and `spec` are what a template sees, and `shield` keeps their values from becoming
//! code. The default templates are ours, with the blocks that Spack's have.

mod shield;
mod spec;
mod variables;

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use hstore_diagnostic::{Hint, hints};
use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, ErrorKind, State, UndefinedBehavior, Value};

use self::spec::Stack;
use super::syntax::{self, Blocks, Language, Listing};
use super::tree::InstalledPackages;

const DEFAULTS: [&str; 2] = ["modules/modulefile.lua", "modules/modulefile.tcl"];
/// How many steps one module may take, so that an endless template ends in an error.
const MAX_STEPS: u64 = 20_000_000;
const TEXTWRAP_WIDTH: usize = 70;

type Variables = BTreeMap<&'static str, Value>;
type Rendered<T> = Result<T, minijinja::Error>;

/// Why a template gives no module.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    /// It is in none of the folders.
    #[error("cannot write the module {module}: {cause}")]
    Missing {
        module: String,
        cause: String,
        folders: Vec<PathBuf>,
    },
    /// It is wrong, or uses what only Spack has.
    #[error("cannot write the module {module}: {cause}")]
    Failed { module: String, cause: String },
    /// It puts a value where no quoting can protect it.
    #[error(
        "cannot write the module {module}: the template {template} puts a value with `{character}` where it would be code"
    )]
    Unquoted {
        module: String,
        template: String,
        character: char,
    },
    /// The engine refuses its settings.
    #[error("cannot set templates up: {0}")]
    Engine(String),
}

impl Hint for Error {
    fn hints(&self) -> Vec<String> {
        match self {
            Self::Missing { folders, .. } if folders.is_empty() => {
                hints!["list its folder under `template_dirs`"]
            }
            Self::Missing { folders, .. } => {
                let folders = Vec::from_iter(folders.iter().map(|path| path.display().to_string()));
                vec![format!("`template_dirs` lists {}", folders.join(", "))]
            }
            Self::Failed { .. } => hints![
                "a template here runs no Python; docs/modules.md lists the variables and filters that it has"
            ],
            Self::Unquoted { .. } => hints!["put the value between quotes in the template"],
            Self::Engine(_) => Vec::new(),
        }
    }
}

/// The templates of one tree of modules.
pub(crate) struct Templates {
    engine: Environment<'static>,
    folders: Vec<PathBuf>,
    /// Those of [`DEFAULTS`] that the site has replaced.
    replaced: Vec<&'static str>,
    stack: Arc<Stack>,
}

impl Templates {
    pub(crate) fn new(
        folders: &[PathBuf],
        installed: &InstalledPackages<'_>,
    ) -> Result<Self, Error> {
        let is_replaced = |name: &&str| find(folders, name).is_some();
        Ok(Self {
            engine: engine(folders.to_vec()).map_err(|error| Error::Engine(error.to_string()))?,
            folders: folders.to_vec(),
            replaced: DEFAULTS.into_iter().filter(is_replaced).collect(),
            stack: Arc::new(Stack::new(installed)),
        })
    }

    /// The template for a module whose settings name `named`, unless that is our own.
    pub(crate) fn choose<'a>(&self, named: Option<&'a str>, language: Language) -> Option<&'a str> {
        let default = match language {
            Language::Lua => DEFAULTS[0],
            Language::Tcl => DEFAULTS[1],
        };
        named.or(self.replaced.contains(&default).then_some(default))
    }

    /// A module's statements. `blocks` are those that the default template would give.
    pub(crate) fn render(
        &self,
        template: &str,
        listing: &Listing,
        mut variables: Variables,
        blocks: Blocks,
    ) -> Result<String, Error> {
        variables.insert("hstore", Value::from_pairs(blocks));
        let found = self.engine.get_template(template);
        let text = found
            .and_then(|found| found.render(Value::from_pairs(variables)))
            .map_err(|error| self.explain(&error, listing))?;
        let text =
            shield::resolve(&text, listing.language).map_err(|character| Error::Unquoted {
                module: listing.name.clone(),
                template: template.to_owned(),
                character,
            })?;
        Ok(format!("{}\n", text.trim()))
    }

    /// The innermost cause says the most: the others only name the blocks on the way to it.
    fn explain(&self, mut error: &minijinja::Error, listing: &Listing) -> Error {
        while let Some(inner) = std::error::Error::source(error).and_then(|e| e.downcast_ref()) {
            error = inner;
        }
        let mut cause = error.kind().to_string();
        cause.extend(error.detail().map(|detail| format!(": {detail}")));
        if let (Some(name), Some(line)) = (error.name(), error.line()) {
            let file = find(&self.folders, name).unwrap_or_else(|| name.into());
            let source = fs_err::read_to_string(&file).unwrap_or_default();
            let text = source.lines().nth(line - 1).unwrap_or_default().trim();
            cause = format!("{}:{line}: {cause}\n{text}", file.display());
        }
        let module = listing.name.clone();
        match error.kind() {
            ErrorKind::TemplateNotFound => Error::Missing {
                module,
                cause,
                folders: self.folders.clone(),
            },
            _ => Error::Failed { module, cause },
        }
    }
}

/// The file of a template, whose name cannot lead out of the folders.
fn find(folders: &[PathBuf], name: &str) -> Option<PathBuf> {
    let mut parts = Path::new(name).components();
    let is_inside = parts.all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    let mut files = folders.iter().map(|folder| folder.join(name));
    files.find(|file| is_inside && file.is_file())
}

fn engine(folders: Vec<PathBuf>) -> Rendered<Environment<'static>> {
    let mut engine = Environment::new();
    let mut syntax = SyntaxConfig::builder();
    engine.set_syntax(syntax.trim_blocks(true).lstrip_blocks(true).build()?);
    engine.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    engine.set_auto_escape_callback(|_| AutoEscape::None);
    engine.set_fuel(Some(MAX_STEPS));
    // The wording of errors must not depend on how hstore was compiled.
    engine.set_debug(true);
    engine.set_loader(move |name| match find(&folders, name) {
        Some(file) => fs_err::read_to_string(file).map(Some).map_err(invalid),
        None => Ok(DEFAULTS
            .contains(&name)
            .then(|| include_str!("base.jinja").to_owned())),
    });

    let around = |lines: Vec<String>, before: &str, after: &str| {
        Value::from_iter(lines.iter().map(|line| format!("{before}{line}{after}")))
    };
    engine.add_filter("textwrap", |text: String, width: Option<usize>| {
        Value::from_iter(syntax::wrap(&text, width.unwrap_or(TEXTWRAP_WIDTH)))
    });
    engine.add_filter("wordwrap", wordwrap);
    engine.add_filter(
        "join",
        |items: Value, separator: Option<String>| -> Rendered<String> {
            let items = Vec::from_iter(items.try_iter()?.map(|item| item.to_string()));
            Ok(items.join(separator.as_deref().unwrap_or("\n")))
        },
    );
    engine.add_filter(
        "prepend_to_line",
        move |lines: Vec<String>, start: String| around(lines, &start, ""),
    );
    engine.add_filter("quote", move |lines: Vec<String>| around(lines, "\"", "\""));
    engine.add_filter("curly_quote", move |lines: Vec<String>| {
        around(lines, "{", "}")
    });
    engine.set_unknown_method_callback(python_method);
    Ok(engine)
}

fn wordwrap(
    text: String,
    width: Option<usize>,
    _break_words: Option<Value>,
    separator: Option<String>,
    _break_hyphens: Option<Value>,
) -> String {
    syntax::wrap(&text, width.unwrap_or(TEXTWRAP_WIDTH)).join(separator.as_deref().unwrap_or("\n"))
}

/// The common methods of Python's strings and dictionaries.
fn python_method(
    state: &mut State<'_, '_>,
    value: &Value,
    method: &str,
    arguments: &[Value],
) -> Rendered<Value> {
    let filter = match (method, arguments) {
        ("startswith", [start]) => {
            return Ok(value.to_string().starts_with(&start.to_string()).into());
        }
        ("endswith", [end]) => return Ok(value.to_string().ends_with(&end.to_string()).into()),
        ("strip", _) => "trim",
        ("keys", []) => "list",
        ("upper" | "lower" | "title" | "capitalize" | "replace" | "split" | "items", _) => method,
        _ => return Err(ErrorKind::UnknownMethod.into()),
    };
    state.apply_filter(filter, &[std::slice::from_ref(value), arguments].concat())
}

fn invalid(cause: impl ToString) -> minijinja::Error {
    minijinja::Error::new(ErrorKind::InvalidOperation, cause.to_string())
}

/// A value that is to stay text.
fn text(text: impl AsRef<str>) -> Value {
    shield::protect(text.as_ref()).into()
}
