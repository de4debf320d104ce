//! The `modules` section: which packages get a module file, what it is called and what it does.

mod rules;

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};

use hstore_spec::{EntryHash, Name, Spec};

use self::rules::Rule;
pub use self::rules::{Autoload, Content};
use crate::document::{Entry, Fields, Value, is_toml};
use crate::error::{Position, Result};
use crate::ignored::IgnoredKeys;
use crate::interpolation::{Interpolation, Scope};
use crate::pattern::{Pattern, Projections, Subject};
use crate::view::View;

/// The keys of a set. Until Spack 0.17 there was one set, and they stood at the top.
const SET_KEYS: [&str; 6] = ["enable", "roots", "arch_folder", "use_view", "lmod", "tcl"];

/// A module system, and the language of its files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum System {
    /// Lmod, with files in Lua.
    Lmod,
    /// Environment Modules, with files in Tcl.
    Tcl,
}

impl fmt::Display for System {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Lmod => "lmod",
            Self::Tcl => "tcl",
        })
    }
}

/// The module files of one set, for one system.
#[derive(Debug, Clone)]
pub struct Tree {
    /// The name of the set.
    pub set: String,
    /// The system.
    pub system: System,
    /// Whether `enable` lists it.
    pub enabled: bool,
    /// Where a link to it is put, if anywhere.
    pub root: Option<PathBuf>,
    /// Whether its files are in a folder such as `linux-rhel8-x86_64`.
    pub arch_folder: bool,
    /// The view whose paths take the place of the store's.
    pub use_view: Option<String>,
    /// Each folder of a prefix, with a variable that it goes into.
    pub inspections: Vec<(PathBuf, Pattern)>,
    /// The folders in which templates are sought, in order.
    pub template_dirs: Vec<PathBuf>,
    /// The levels, unless the tree is flat.
    pub hierarchy: Option<Hierarchy>,
    /// The names.
    pub projections: Projections,
    /// How much of the hash ends every name. With none, only names that would clash get some.
    pub hash_length: Option<usize>,
    /// Whether modules of packages that are not roots are left out of `module avail`.
    pub hide_implicits: bool,
    /// The packages that a bare name loads.
    pub defaults: Vec<Spec>,
    include: Vec<Spec>,
    exclude: Vec<Spec>,
    exclude_implicits: bool,
    rules: Vec<Rule>,
}

/// What must be loaded before a module appears.
#[derive(Debug, Clone)]
pub struct Hierarchy {
    /// The virtuals and packages that make a level, besides the compiler.
    pub levels: Vec<Name>,
    /// The compilers whose packages need no compiler loaded. With none, the system's are.
    pub core_compilers: Vec<Spec>,
    /// The packages that always appear.
    pub core_specs: Vec<Spec>,
}

impl Tree {
    /// Reads the `modules` table of hstore's settings, which serves profiles.
    pub fn from_settings(
        table: Option<&toml::Value>,
        interpolation: &Interpolation<'_>,
        ignored_keys: &mut IgnoredKeys,
    ) -> Result<Vec<Self>> {
        let section = table
            .map(|table| Value::from_setting("modules", table))
            .transpose()?;
        let section = section.unwrap_or_else(|| Value::empty(Position::Setting("modules".into())));
        let whole = with_sets(section.under("modules")).over(defaults());
        read(
            whole.get("modules"),
            Scope {
                interpolation,
                folder: Path::new("."),
            },
            ignored_keys,
        )
    }

    /// Whether a package gets a module.
    pub fn admits(&self, subject: Subject<'_>, is_root: bool) -> bool {
        let any = |specs: &[Spec]| specs.iter().any(|spec| subject.satisfies(spec));
        any(&self.include) || !(any(&self.exclude) || self.exclude_implicits && !is_root)
    }

    /// What the rules that match a package put in its module.
    pub fn content(&self, subject: Subject<'_>) -> Result<Content> {
        rules::content(&self.rules, subject)
    }
}

/// The weakest layer of the section.
pub(crate) fn defaults() -> Value {
    Value::bundled(include_str!("defaults.yaml")).under("modules")
}

/// Moves what a file says outside any set, under `modules` or as `config.module_roots`, into the
/// default set, and `config.template_dirs` beside the sets.
pub(crate) fn with_sets(mut file: Value) -> Value {
    let old_roots = file
        .get_mut("config")
        .and_then(|config| config.remove("module_roots"));
    if let Some(roots) = old_roots {
        file = file.over(roots.value.under("roots").under("default").under("modules"));
    }
    let template_dirs = file
        .get_mut("config")
        .and_then(|config| config.remove("template_dirs"));
    if let Some(folders) = template_dirs {
        file = file.over(Value::from(folders).under("modules"));
    }
    if let Some(section) = file.get_mut("modules") {
        for key in SET_KEYS {
            if let Some(entry) = section.remove(key) {
                *section = section.clone().over(Value::from(entry).under("default"));
            }
        }
    }
    file
}

/// Reads both trees of every set.
pub(crate) fn read(
    section: Option<&Value>,
    scope: Scope<'_>,
    ignored_keys: &mut IgnoredKeys,
) -> Result<Vec<Tree>> {
    let Some(section) = section else {
        return Ok(Vec::new());
    };
    let mut fields = section.fields()?;
    let inspections = fields.take("prefix_inspections");
    let template_dirs = fields.list("template_dirs", |folder| scope.path(folder))?;
    let mut trees = Vec::new();
    for set in fields.rest() {
        if set.key == "dotkit" || set.value.entries().is_err() {
            ignored_keys.ignore(format_args!("modules.{}", set.key));
            continue;
        }
        for system in [System::Lmod, System::Tcl] {
            trees.push(Tree {
                template_dirs: template_dirs.clone(),
                ..tree(set, system, inspections, scope, ignored_keys)?
            });
        }
        let unknown = |entry: &&Entry| {
            !SET_KEYS.contains(&entry.key.as_str()) && entry.key != "prefix_inspections"
        };
        for entry in set.value.entries()?.iter().filter(unknown) {
            ignored_keys.ignore(format_args!("modules.{}.{}", set.key, entry.key));
        }
    }
    Ok(trees)
}

fn tree(
    set: &Entry,
    system: System,
    common: Option<&Value>,
    scope: Scope<'_>,
    ignored_keys: &mut IgnoredKeys,
) -> Result<Tree> {
    let key = system.to_string();
    let mut outer = set.value.fields()?;
    let root = outer
        .take("roots")
        .and_then(|roots| roots.get(&key))
        .filter(|root| !root.is_empty());
    // Sites have Spack's folder for the architecture in their MODULEPATH.
    let from_spack = root
        .and_then(|root| root.place.file())
        .is_some_and(|file| !is_toml(file));
    let nothing = Value::empty(set.place.clone());
    let mut fields = outer.take(&key).unwrap_or(&nothing).fields()?;
    let parent = format!("modules.{}.{key}", set.key);
    Ok(Tree {
        set: set.folder_name()?,
        system,
        enabled: outer.list("enable", Value::text)?.contains(&key.as_str()),
        root: root.map(|root| scope.path(root)).transpose()?,
        arch_folder: outer
            .read("arch_folder", Value::flag)?
            .unwrap_or(from_spack),
        use_view: outer.read("use_view", view_name)?.flatten(),
        inspections: inspections(&set.value, common)?,
        template_dirs: Vec::new(),
        hierarchy: hierarchy(&mut fields, system)?,
        projections: projections(&mut fields, scope)?,
        hash_length: fields
            .read("hash_length", Value::number)?
            .map(|length| length.min(EntryHash::LENGTH)),
        hide_implicits: fields.read("hide_implicits", Value::flag)?.unwrap_or(false),
        defaults: fields.list("defaults", Value::spec)?,
        include: [
            fields.list("include", Value::spec)?,
            fields.list("whitelist", Value::spec)?,
        ]
        .concat(),
        exclude: [
            fields.list("exclude", Value::spec)?,
            fields.list("blacklist", Value::spec)?,
        ]
        .concat(),
        exclude_implicits: [
            fields.read("exclude_implicits", Value::flag)?,
            fields.read("blacklist_implicits", Value::flag)?,
        ]
        .contains(&Some(true)),
        rules: rules::read(&parent, fields, ignored_keys)?,
    })
}

fn view_name(value: &Value) -> Result<Option<String>> {
    Ok(match value.as_flag() {
        Some(default) => default.then(|| View::DEFAULT.to_owned()),
        None => Some(value.string()?),
    })
}

/// A set's own inspections add to those of all sets, unless they end in `::`.
fn inspections(set: &Value, common: Option<&Value>) -> Result<Vec<(PathBuf, Pattern)>> {
    let merged = match common {
        Some(common) => set.clone().over(common.clone().under("prefix_inspections")),
        None => set.clone(),
    };
    let (mut pairs, mut seen) = (Vec::new(), HashSet::new());
    for entry in merged.fields()?.map("prefix_inspections")? {
        let folder: PathBuf = entry
            .key
            .split('/')
            .filter(|part| !matches!(*part, "" | "."))
            .collect();
        for variable in entry.value.items() {
            let name = variable.text()?;
            if seen.insert((folder.clone(), name.to_owned())) {
                pairs.push((folder.clone(), Pattern::new(name, &variable.place)));
            }
        }
    }
    Ok(pairs)
}

fn hierarchy(fields: &mut Fields<'_>, system: System) -> Result<Option<Hierarchy>> {
    let mut levels: Vec<Name> = Vec::new();
    for level in [
        fields.list("hierarchy", Value::text)?,
        fields.list("hierarchical_scheme", Value::text)?,
    ]
    .concat()
    {
        if level != "compiler" && !levels.iter().any(|known| known == level) {
            levels.push(level.into());
        }
    }
    let hierarchy = Hierarchy {
        levels,
        core_compilers: fields.list("core_compilers", Value::compiler_spec)?,
        core_specs: fields.list("core_specs", Value::spec)?,
    };
    let wanted = fields
        .read("hierarchical", Value::flag)?
        .unwrap_or(system == System::Lmod);
    Ok(wanted.then_some(hierarchy))
}

fn projections(fields: &mut Fields<'_>, scope: Scope<'_>) -> Result<Projections> {
    let mut entries = fields.map("projections")?.to_vec();
    if let Some(old) = fields.take("naming_scheme") {
        entries.extend_from_slice(old.clone().under("all").entries()?);
    }
    Projections::read(&entries, scope)
}
