//! The `concretizer` section, and the one key of `config` that bears on a solve.

use hstore_solver::Policy;
use hstore_spec::{LANGUAGES, Name, Spec};

use crate::document::{Entry, Fields, Value};
use crate::error::Result;
use crate::ignored::IgnoredKeys;

/// The most nodes that a file can allow one build tool. Each makes a solve larger.
const MAX_DUPLICATES: usize = 4;

/// How a group of roots is solved.
#[derive(Debug, Clone, Default)]
pub struct Solving {
    /// How much the roots share.
    pub unify: Unify,
    /// Which existing builds are preferred to new ones.
    pub reuse: Reuse,
    /// Whether deprecated versions may be built.
    allow_deprecated: bool,
    /// Whether every package has one node in a graph, build tools too.
    no_duplicates: bool,
    /// How many nodes single build tools may have.
    duplicates: Vec<(Name, usize)>,
}

/// How much the roots of a group share.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Unify {
    /// `true`: one configuration of each package.
    #[default]
    Always,
    /// `when_possible`: all that they can, and they differ where they must.
    WhenPossible,
    /// `false`: each root is solved by itself.
    Never,
}

/// Which installed and cached builds may be reused.
#[derive(Debug, Clone)]
pub struct Reuse {
    /// Whether roots may be, and not only their dependencies.
    pub roots: bool,
    /// Where they may come from. With none, every node is chosen afresh.
    pub sources: Vec<ReuseSource>,
}

/// The store or the caches, with the builds to take from there.
#[derive(Debug, Clone)]
pub struct ReuseSource {
    /// Whether this is the store.
    pub installed: bool,
    /// If there are any, a build must match one.
    pub include: Vec<Spec>,
    /// A build must match none.
    pub exclude: Vec<Spec>,
}

impl Default for Reuse {
    fn default() -> Self {
        let source = |installed| ReuseSource {
            installed,
            include: Vec::new(),
            exclude: Vec::new(),
        };
        Self {
            roots: true,
            sources: vec![source(true), source(false)],
        }
    }
}

impl Reuse {
    /// Whether a build may be reused, given a test of it against a spec.
    pub fn admits(&self, installed: bool, matches: impl Fn(&Spec) -> bool) -> bool {
        self.sources.iter().any(|source| {
            source.installed == installed
                && (source.include.is_empty() || source.include.iter().any(&matches))
                && !source.exclude.iter().any(&matches)
        })
    }
}

impl Solving {
    /// Lays the settings that the solver itself obeys over those that `policy` holds.
    pub fn apply(&self, policy: &mut Policy) {
        policy.allow_deprecated |= self.allow_deprecated;
        policy.duplicates.extend(self.duplicates.iter().cloned());
        policy
            .duplicates
            .retain(|_, most| *most > 1 && !self.no_duplicates);
    }

    pub(crate) fn read(sections: &mut Fields<'_>, ignored_keys: &mut IgnoredKeys) -> Result<Self> {
        let mut solving = Self::default();
        if let Some(old) = sections.take("concretization") {
            solving.unify = match old.text()? {
                "together" => Unify::Always,
                "separately" => Unify::Never,
                _ => return Err(old.expected("`together` or `separately`")),
            };
        }
        if let Some(config) = sections.take("config") {
            let mut fields = config.fields()?;
            solving.allow_deprecated = fields.read("deprecated", Value::flag)?.unwrap_or(false);
            ignored_keys.ignore_rest("config", fields);
        }
        if let Some(concretizer) = sections.take("concretizer") {
            let mut fields = concretizer.fields()?;
            solving.take(&mut fields, ignored_keys)?;
            fields.read("duplicates", |value| {
                solving.take_duplicates(value, ignored_keys)
            })?;
            fields
                .rest()
                .for_each(|entry| set_aside(entry, ignored_keys));
        }
        // `hstore.toml` has these at its top.
        solving.take(sections, ignored_keys)?;
        Ok(solving)
    }

    fn take_duplicates(&mut self, section: &Value, ignored_keys: &mut IgnoredKeys) -> Result<()> {
        let mut fields = section.fields()?;
        match fields.read("strategy", Value::text)? {
            Some("none") => self.no_duplicates = true,
            Some("minimal") | None => {}
            Some(_) => ignored_keys.ignore("concretizer.duplicates.strategy"),
        }
        for entry in fields.map("max_dupes")? {
            if entry.key == "default" || LANGUAGES.contains(&entry.key.as_str()) {
                ignored_keys.ignore(format_args!(
                    "concretizer.duplicates.max_dupes.{}",
                    entry.key
                ));
            } else {
                self.duplicates.push((
                    Name::from(&entry.key),
                    entry.value.number()?.min(MAX_DUPLICATES),
                ));
            }
        }
        fields.finish("`strategy` and `max_dupes`")
    }

    fn take(&mut self, fields: &mut Fields<'_>, ignored_keys: &mut IgnoredKeys) -> Result<()> {
        if let Some(value) = fields.take("unify") {
            self.unify = match (value.as_flag(), value.as_text()) {
                (Some(true), _) => Unify::Always,
                (Some(false), _) => Unify::Never,
                (_, Some("when_possible")) => Unify::WhenPossible,
                _ => return Err(value.expected("true, false or `when_possible`")),
            };
        }
        if let Some(value) = fields.take("reuse") {
            self.reuse = match (value.as_flag(), value.as_text()) {
                (Some(true), _) => Reuse::default(),
                (Some(false), _) => Reuse {
                    roots: false,
                    sources: Vec::new(),
                },
                (_, Some("dependencies")) => Reuse {
                    roots: false,
                    ..Reuse::default()
                },
                (_, Some(_)) => {
                    return Err(value.expected("true, false, `dependencies` or filters"));
                }
                _ => filtered_reuse(value, ignored_keys)?,
            };
        }
        Ok(())
    }
}

fn filtered_reuse(value: &Value, ignored_keys: &mut IgnoredKeys) -> Result<Reuse> {
    let mut fields = value.fields()?;
    let roots = fields.read("roots", Value::flag)?.unwrap_or(true);
    let (include, exclude) = (
        fields.list("include", Value::spec)?,
        fields.list("exclude", Value::spec)?,
    );
    let usual = |installed| ReuseSource {
        installed,
        include: include.clone(),
        exclude: exclude.clone(),
    };
    let from = fields.take("from");
    fields.finish("`roots`, `include`, `exclude` and `from`")?;
    let Some(from) = from else {
        return Ok(Reuse {
            roots,
            sources: vec![usual(true), usual(false)],
        });
    };

    let mut sources = Vec::new();
    for item in from.items() {
        let mut fields = item.fields()?;
        let mut source = match fields.require("type")?.text()? {
            "local" => usual(true),
            "buildcache" => usual(false),
            "external" if fields.rest().next().is_none() => continue,
            other => {
                let hint =
                    "hstore filters `local` and `buildcache`, and always offers declared externals";
                ignored_keys.refuse(&item.place, format_args!("this reuse of `{other}`"), hint);
                continue;
            }
        };
        for (key, filter) in [
            ("include", &mut source.include),
            ("exclude", &mut source.exclude),
        ] {
            if let Some(specs) = item.get(key) {
                *filter = specs.each(Value::spec)?;
            }
        }
        sources.push(source);
    }
    Ok(Reuse { roots, sources })
}

fn set_aside(entry: &Entry, ignored_keys: &mut IgnoredKeys) {
    let value = &entry.value;
    match entry.key.as_str() {
        "splice"
            if value
                .get("explicit")
                .is_some_and(|splices| !splices.is_empty()) =>
        {
            let hint = "`require` the replacement under `packages`, so that its dependents are built on it";
            ignored_keys.refuse(&entry.place, "`concretizer.splice.explicit`", hint);
        }
        "compiler_mixing" if value.as_flag() != Some(true) => {
            let hint = "`require` one compiler under `packages` for `c`, `cxx` and `fortran`";
            ignored_keys.refuse(&entry.place, "limiting `concretizer.compiler_mixing`", hint);
        }
        "compiler_mixing"
        | "concretization_cache"
        | "enable_node_namespace"
        | "error_on_timeout"
        | "externals"
        | "force"
        | "os_compatible"
        | "splice"
        | "static_analysis"
        | "targets"
        | "timeout" => ignored_keys.ignore(format_args!("concretizer.{}", entry.key)),
        _ => ignored_keys.refuse_unknown("concretizer", entry, "`unify` and `reuse`"),
    }
}
