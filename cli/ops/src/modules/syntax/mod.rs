//! Module files, in Lua for Lmod and in Tcl for Environment Modules.
//!
//! Both systems turn a module file into shell code. Every text is therefore quoted for its
//! language, and text that the systems themselves would mangle is refused.

mod lua;
mod tcl;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hstore_diagnostic::{Hint, hints};
use hstore_spec::EnvOp;

/// The language of module files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Language {
    /// For Lmod.
    Lua,
    /// For Environment Modules.
    Tcl,
}

/// One module.
#[derive(Debug, Clone, Default)]
pub(crate) struct Module {
    /// The folder of the tree that must be on `MODULEPATH` for it to appear.
    pub(crate) level: PathBuf,
    /// What people load, such as `zlib/1.3`.
    pub(crate) name: String,
    /// What `module whatis` says.
    pub(crate) summary: String,
    /// Whether it is left out of `module avail`.
    pub(crate) hidden: bool,
    /// Whether the name of its folder loads it.
    pub(crate) default: bool,
    /// The families, of each of which only one module can be loaded.
    pub(crate) families: Vec<String>,
    /// The modules that it cannot be loaded with.
    pub(crate) conflicts: Vec<String>,
    /// The modules that must be loaded first.
    pub(crate) prerequisites: Vec<String>,
    /// The modules that it loads.
    pub(crate) loads: Vec<String>,
    /// What it does to variables.
    pub(crate) environment: Vec<EnvOp>,
    /// The levels of the hierarchy that it opens.
    pub(crate) opens: Vec<Opening>,
}

/// A folder that a module puts on `MODULEPATH`.
#[derive(Debug, Clone)]
pub(crate) struct Opening {
    /// The folder.
    pub(crate) folder: String,
    /// The variables, with their values, by which other modules that it needs show themselves.
    pub(crate) when: Vec<(String, String)>,
}

/// Text that a module file cannot carry.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    /// The systems pass a name to the shell unquoted.
    #[error("the module {module} cannot set {name:?}, which is not the name of a variable")]
    Variable {
        /// The module.
        module: String,
        /// The name.
        name: String,
    },
    /// The systems cut a value at a line break, and the shell runs the rest.
    #[error(
        "the module {module} cannot set {name}, whose value holds a line break or another control character"
    )]
    Value {
        /// The module.
        module: String,
        /// The variable.
        name: String,
    },
    /// The systems keep names in lists, and read parts of them as patterns.
    #[error("{0:?} cannot be the name of a module")]
    Name(String),
}

impl Hint for Error {
    fn hints(&self) -> Vec<String> {
        match self {
            Self::Variable { .. } => {
                hints!["list it under `filter: exclude_env_vars` in the `modules` settings"]
            }
            Self::Value { name, .. } => hints![
                "change the value, or list {name} under `filter: exclude_env_vars` in the `modules` settings"
            ],
            Self::Name(_) => hints!["a name may hold letters, digits and any of {NAME_MARKS}"],
        }
    }
}

const NAME_MARKS: &str = "/._+-~=,@%^";

/// The files of a tree of modules, by their paths inside it.
pub(crate) fn files(
    language: Language,
    modules: &[Module],
) -> Result<BTreeMap<PathBuf, String>, Error> {
    let syntax: &dyn Syntax = match language {
        Language::Lua => &lua::Lua,
        Language::Tcl => &tcl::Tcl,
    };
    let mut files = BTreeMap::new();
    for module in modules {
        module.check()?;
        let path = module
            .level
            .join(format!("{}{}", module.name, syntax.extension()));
        let marks = syntax.marks(module);
        if !marks.is_empty() {
            let beside = path.with_file_name(format!(".modulerc{}", syntax.extension()));
            *files
                .entry(beside)
                .or_insert_with(|| syntax.heading().to_owned()) += &text(marks);
        }
        files.insert(
            path,
            syntax.heading().to_owned() + &text(syntax.statements(module)),
        );
    }
    Ok(files)
}

/// What differs between the two languages.
trait Syntax {
    fn extension(&self) -> &'static str;
    fn heading(&self) -> &'static str;
    fn statements(&self, module: &Module) -> Vec<String>;
    /// What the `.modulerc` beside the module says of it.
    fn marks(&self, module: &Module) -> Vec<String>;
}

fn text(lines: Vec<String>) -> String {
    lines.into_iter().map(|line| line + "\n").collect()
}

impl Module {
    fn check(&self) -> Result<(), Error> {
        let others = self
            .conflicts
            .iter()
            .chain(&self.prerequisites)
            .chain(&self.loads);
        if let Some(name) = others
            .chain([&self.name])
            .find(|name| !is_module_name(name))
        {
            return Err(Error::Name(name.clone()));
        }
        let module = || self.name.clone();
        let is_unsafe = |text: &str| text.chars().any(|c| c.is_control() && c != '\t');
        for change in &self.environment {
            let name = change.name().to_owned();
            if !is_variable_name(&name) {
                return Err(Error::Variable {
                    module: module(),
                    name,
                });
            }
            if carried(change).into_iter().any(is_unsafe) {
                return Err(Error::Value {
                    module: module(),
                    name,
                });
            }
        }
        if self.opens.iter().any(|opening| is_unsafe(&opening.folder)) {
            return Err(Error::Value {
                module: module(),
                name: "MODULEPATH".into(),
            });
        }
        Ok(())
    }

    /// The summary on one line.
    fn whatis(&self) -> String {
        self.summary.replace(char::is_control, " ")
    }

    /// Whether it has a version, and so can be a default.
    fn is_default(&self) -> bool {
        self.default && self.name.contains('/')
    }
}

/// The value and the separator of a change.
fn carried(change: &EnvOp) -> [&str; 2] {
    match change {
        EnvOp::Set { value, .. } => [value, ""],
        EnvOp::Prepend {
            value, separator, ..
        }
        | EnvOp::Append {
            value, separator, ..
        }
        | EnvOp::Remove {
            value, separator, ..
        } => [value, separator],
        EnvOp::Unset { .. } | EnvOp::Dedupe { .. } => ["", ""],
    }
}

fn is_module_name(name: &str) -> bool {
    let is_plain = |part| matches!(part, std::path::Component::Normal(_));
    !name.is_empty()
        && !name.starts_with('-')
        && name
            .chars()
            .all(|c| c.is_alphanumeric() || NAME_MARKS.contains(c))
        && Path::new(name).components().all(is_plain)
}

fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// `text` in double quotes, with a backslash before each of `special`.
fn quoted(text: &str, special: &str) -> String {
    let escaped = text
        .chars()
        .flat_map(|c| special.contains(c).then_some('\\').into_iter().chain([c]));
    format!("\"{}\"", escaped.collect::<String>())
}
