//! Module files, in Lua for Lmod and in Tcl for Environment Modules.
//!
//! Both systems turn a module file into shell code. Every text is therefore quoted for its
//! language, and text that the systems themselves would mangle is refused.

mod lua;
mod tcl;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hstore_diagnostic::{Hint, hints};
use hstore_project::modules::System;
use hstore_spec::{EntryHash, EnvOp};
use serde::{Deserialize, Serialize};

/// The width of the lines of `module help`.
const HELP_WIDTH: usize = 72;

/// The language of module files.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Language {
    /// For Lmod.
    Lua,
    /// For Environment Modules.
    Tcl,
}

/// Where a module stands in its tree. Generations store this, so that trees can be merged.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Listing {
    pub(crate) language: Language,
    /// The folder of the tree that must be on `MODULEPATH` for it to appear.
    pub(crate) level: PathBuf,
    /// What people load, such as `zlib/1.3`.
    pub(crate) name: String,
    /// The build that it loads, unless an earlier release wrote it.
    pub(crate) build: Option<EntryHash>,
    /// Whether that is a root of its project.
    pub(crate) root: bool,
    /// Whether it is left out of `module avail`.
    pub(crate) hidden: bool,
    /// Whether the name of its folder loads it.
    pub(crate) default: bool,
    /// The parts of its level, such as `gcc/14.2.0`.
    pub(crate) needs: Vec<String>,
    /// The parts of other levels that it stands for.
    pub(crate) meets: Vec<String>,
    /// The levels of the hierarchy that it opens.
    pub(crate) opens: Vec<Opening>,
}

/// One module.
#[derive(Debug, Clone)]
pub(crate) struct Module {
    pub(crate) listing: Listing,
    /// Its package as a spec.
    pub(crate) spec: String,
    /// What the recipe says that the package is, if anything.
    pub(crate) description: Option<String>,
    pub(crate) homepage: Option<String>,
    /// The families, of each of which only one module can be loaded.
    pub(crate) families: Vec<String>,
    /// The modules that it cannot be loaded with.
    pub(crate) conflicts: Vec<String>,
    /// The modules that must be loaded first.
    pub(crate) prerequisites: Vec<String>,
    /// The modules that it loads.
    pub(crate) loads: Vec<String>,
    /// Whether it also runs the next module of its own name on `MODULEPATH`.
    pub(crate) inherits: bool,
    /// What it does to variables.
    pub(crate) environment: Vec<EnvOp>,
}

/// A folder that a module puts on `MODULEPATH`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Opening {
    /// The folder, inside the tree.
    pub(crate) folder: PathBuf,
    /// The variables, with their values, by which other modules that it needs show themselves.
    pub(crate) when: Vec<(String, String)>,
}

/// The parts of a module's file in order, each under the name of its block in a template.
pub(crate) type Blocks = [(&'static str, String); 6];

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

/// What differs between the two languages. A statement has no line break at its end.
pub(crate) trait Syntax {
    fn extension(&self) -> &'static str;
    fn heading(&self) -> &'static str;
    fn quote(&self, text: &str) -> String;
    fn whatis(&self, line: &str) -> String;
    fn help(&self, lines: &[String]) -> String;
    fn family(&self, name: &str) -> String;
    fn conflict(&self, name: &str) -> String;
    fn prerequisite(&self, name: &str) -> String;
    fn load(&self, name: &str) -> String;
    /// Runs the next module called `name` on `MODULEPATH`, as a part of this one.
    fn inherit(&self, name: &str) -> String;
    fn change(&self, change: &EnvOp) -> Option<String>;
    /// The test that each of some variables has its value.
    fn condition(&self, variables: &[(String, String)]) -> String;
    /// `statement`, to be run only if `condition` holds.
    fn provided(&self, condition: &str, statement: &str) -> String;
    /// Code that runs `current`, unless the module is being unloaded and `variable` has the value
    /// of one of `earlier`, whose code then runs. An unset variable counts as empty.
    fn choose(&self, variable: &str, earlier: &[(String, String)], current: &str) -> String;
    /// What a `.modulerc` says to hide every module of this name.
    fn hide(&self, name: &str) -> String;
    /// The same for one file alone, if the language can.
    fn hide_file(&self, file: &Path) -> Option<String>;
    /// What a `.modulerc` says to make a module the default.
    fn make_default(&self, name: &str) -> String;

    /// Puts a folder of the tree at `root` on `MODULEPATH`.
    fn open(&self, opening: &Opening, root: &Path) -> String {
        let open = self.change(&EnvOp::Prepend {
            name: "MODULEPATH".into(),
            value: root.join(&opening.folder).display().to_string(),
            separator: ":".into(),
        });
        match (open.unwrap_or_default(), opening.when.as_slice()) {
            (open, []) => open,
            (open, when) => self.provided(&self.condition(when), &open),
        }
    }
}

impl Language {
    pub(crate) fn of(system: System) -> Self {
        match system {
            System::Lmod => Self::Lua,
            System::Tcl => Self::Tcl,
        }
    }

    pub(crate) fn syntax(self) -> &'static dyn Syntax {
        match self {
            Self::Lua => &lua::Lua,
            Self::Tcl => &tcl::Tcl,
        }
    }

    /// The path of a module's file inside its tree.
    pub(crate) fn file(self, level: &Path, name: &str) -> PathBuf {
        level.join(format!("{name}{}", self.syntax().extension()))
    }
}

impl Listing {
    /// Its path inside the tree.
    pub(crate) fn file(&self) -> PathBuf {
        self.language.file(&self.level, &self.name)
    }

    /// The path of the `.modulerc` beside it.
    pub(crate) fn modulerc(&self) -> PathBuf {
        let extension = self.language.syntax().extension();
        self.file().with_file_name(format!(".modulerc{extension}"))
    }

    /// What that file says of it.
    pub(crate) fn marks(&self) -> Vec<String> {
        let syntax = self.language.syntax();
        let hidden = self.hidden.then(|| syntax.hide(&self.name));
        // A name with no version cannot be a default.
        let default = self.default && self.name.contains('/');
        let default = default.then(|| syntax.make_default(&self.name));
        hidden.into_iter().chain(default).collect()
    }

    /// Adds `marks` to its `.modulerc` among `files`.
    pub(crate) fn add_marks(&self, marks: Vec<String>, files: &mut BTreeMap<PathBuf, String>) {
        if !marks.is_empty() {
            let heading = self.language.syntax().heading();
            *files.entry(self.modulerc()).or_insert(heading.into()) += &text(marks);
        }
    }
}

/// A module's name without its version.
pub(crate) fn short_name(name: &str) -> &str {
    name.rsplit_once('/').map_or(name, |(short, _)| short)
}

/// Statements, each on a line of its own.
pub(crate) fn text(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| line + "\n").collect()
}

/// The words of `text` in lines of at most `width` characters. A longer word has a line to itself.
pub(crate) fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.chars().count() + word.chars().count() < width => {
                line.extend([" ", word]);
            }
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}

/// `text` on one line.
fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

impl Module {
    /// Its statements, for a tree that people reach at `root`.
    pub(crate) fn blocks(&self, root: &Path) -> Result<Blocks, Error> {
        self.check(root)?;
        let syntax = self.listing.language.syntax();
        let each = |names: &[String], statement: fn(&dyn Syntax, &str) -> String| {
            text(names.iter().map(|name| statement(syntax, name)))
        };
        let opens = self.listing.opens.iter();
        let opens = text(opens.map(|opening| syntax.open(opening, root)));
        let changes = self.environment.iter();
        Ok([
            ("header", self.header(syntax)),
            (
                "provides",
                each(&self.families, |s, name| s.family(name)) + &opens,
            ),
            (
                "conflict",
                each(&self.conflicts, |s, name| s.conflict(name)),
            ),
            (
                "prerequisite",
                each(&self.prerequisites, |s, name| s.prerequisite(name)),
            ),
            ("autoloads", each(&self.loads, |s, name| s.load(name))),
            (
                "environment",
                text(changes.filter_map(|change| syntax.change(change))),
            ),
        ])
    }

    fn header(&self, syntax: &dyn Syntax) -> String {
        let [description, homepage] =
            [&self.description, &self.homepage].map(|text| text.as_deref().map(one_line));
        let spec = one_line(&self.spec);
        let whatis = description.iter().chain([&spec]);
        let mut help = wrap(description.as_deref().unwrap_or_default(), HELP_WIDTH);
        help.extend(description.is_some().then(String::new));
        help.extend(homepage.map(|url| format!("Homepage: {url}")));
        help.push(format!("Spec: {spec}"));
        text(
            whatis
                .map(|line| syntax.whatis(line))
                .chain([syntax.help(&help)]),
        )
    }

    fn check(&self, root: &Path) -> Result<(), Error> {
        let others = self
            .conflicts
            .iter()
            .chain(&self.prerequisites)
            .chain(&self.loads);
        if let Some(name) = others
            .chain([&self.listing.name])
            .find(|name| !is_module_name(name))
        {
            return Err(Error::Name(name.clone()));
        }
        let module = || self.listing.name.clone();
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
        let folder = |opening: &Opening| root.join(&opening.folder).display().to_string();
        if self
            .listing
            .opens
            .iter()
            .any(|opening| is_unsafe(&folder(opening)))
        {
            return Err(Error::Value {
                module: module(),
                name: "MODULEPATH".into(),
            });
        }
        Ok(())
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

pub(crate) fn is_module_name(name: &str) -> bool {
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
