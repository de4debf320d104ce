//! The `concretizer` section, and the one key of `config` that bears on a solve.

use std::collections::BTreeSet;

use hstore_solver::{Policy, Sourced};
use hstore_spec::{LANGUAGES, Name, Spec, target};

use crate::document::{Entry, Fields, Value};
use crate::error::Result;
use crate::ignored::IgnoredKeys;
use crate::splices::Splices;

/// The most nodes that a file can allow one build tool. Each makes a solve larger.
const MAX_DUPLICATES: usize = 4;

/// How a group of roots is solved.
#[derive(Debug, Clone, Default)]
pub struct Solving {
    /// How much the roots share.
    pub unify: Unify,
    /// Which existing builds are preferred to new ones.
    pub reuse: Reuse,
    /// Which dependencies are replaced in finished builds.
    pub splices: Splices,
    /// Whether deprecated versions may be built.
    allow_deprecated: bool,
    /// Whether every package has one node in a graph, build tools too.
    no_duplicates: bool,
    /// How many nodes single build tools may have.
    duplicates: Vec<(Name, usize)>,
    /// The same for every other build tool.
    default_duplicates: Option<usize>,
    /// With `compiler_mixing` limited, the packages that may still have another compiler.
    one_compiler: Option<Sourced<BTreeSet<Name>>>,
    /// Whether a preferred target holds though this machine cannot run it.
    allows_any_target: bool,
    /// Whether builds are for this very CPU, and not for a generic level.
    is_native: bool,
    /// Whether an external has only the variants that its spec gives.
    leaves_externals_open: bool,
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
    /// If there are any, an external must pass one of these filters.
    externals: Vec<ReuseSource>,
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
            externals: Vec::new(),
        }
    }
}

impl Reuse {
    /// Whether a build may be reused, given a test of it against a spec.
    pub fn admits(&self, installed: bool, matches: impl Fn(&Spec) -> bool) -> bool {
        let mut sources = self.sources.iter();
        sources.any(|source| source.installed == installed && source.admits(&matches))
    }

    /// The same for an external.
    pub fn admits_external(&self, matches: impl Fn(&Spec) -> bool) -> bool {
        self.externals.is_empty() || self.externals.iter().any(|filter| filter.admits(&matches))
    }
}

impl ReuseSource {
    fn admits(&self, matches: impl Fn(&Spec) -> bool) -> bool {
        (self.include.is_empty() || self.include.iter().any(&matches))
            && !self.exclude.iter().any(&matches)
    }
}

impl Solving {
    /// Lays the settings that the solver itself obeys over those that `policy` holds.
    pub fn apply(&self, policy: &mut Policy) {
        policy.allow_deprecated |= self.allow_deprecated;
        if !self.no_duplicates {
            policy.duplicates.extend(self.duplicates.iter().cloned());
            policy.default_duplicates =
                self.default_duplicates.unwrap_or(policy.default_duplicates);
        }
        let default = policy.default_duplicates;
        policy
            .duplicates
            .retain(|_, most| *most != default && !self.no_duplicates);
        policy.one_compiler.clone_from(&self.one_compiler);
        policy.host_compatible &= !self.allows_any_target;
        policy.completes_externals &= !self.leaves_externals_open;
        if self.is_native && policy.target == target::default_for(&policy.cpu) {
            policy.target = policy.cpu.clone();
        }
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
            // The project reads it as its `jobs`.
            fields.take("build_jobs");
            ignored_keys.ignore_rest("config", fields);
        }
        if let Some(concretizer) = sections.take("concretizer") {
            let mut fields = concretizer.fields()?;
            solving.take(&mut fields, ignored_keys)?;
            fields.read("duplicates", |value| {
                solving.take_duplicates(value, ignored_keys)
            })?;
            fields.read("targets", |value| solving.take_targets(value))?;
            fields.read("externals", |value| solving.take_externals(value))?;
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
            Some("full") => self.default_duplicates = Some(2),
            Some(_) => ignored_keys.ignore("concretizer.duplicates.strategy"),
        }
        for entry in fields.map("max_dupes")? {
            if entry.key == "default" {
                self.default_duplicates = Some(entry.value.number()?.clamp(1, MAX_DUPLICATES));
            } else if LANGUAGES.contains(&entry.key.as_str()) {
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

    fn take_targets(&mut self, section: &Value) -> Result<()> {
        let mut fields = section.fields()?;
        self.allows_any_target = fields.read("host_compatible", Value::flag)? == Some(false);
        if let Some(value) = fields.take("granularity") {
            self.is_native = is_second(value, ["generic", "microarchitectures"])?;
        }
        fields.finish("`granularity` and `host_compatible`")
    }

    fn take_externals(&mut self, section: &Value) -> Result<()> {
        let mut fields = section.fields()?;
        if let Some(value) = fields.take("completion") {
            self.leaves_externals_open =
                is_second(value, ["default_variants", "architecture_only"])?;
        }
        fields.finish("`completion`")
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
        if let Some(value) = fields.take("splice") {
            self.splices = Splices::read(value)?;
        }
        if let Some(value) = fields.take("compiler_mixing") {
            let exempt = match value.as_flag() {
                Some(true) => None,
                Some(false) => Some(Vec::new()),
                None => Some(
                    value
                        .list()
                        .map_err(|_| value.expected("true, false or a list of packages"))?
                        .to_vec(),
                ),
            };
            let names = |items: Vec<Value>| {
                let names = items.iter().map(|item| item.text().map(Name::from));
                Ok(Sourced {
                    value: names.collect::<Result<_>>()?,
                    source: value.place.to_string(),
                })
            };
            self.one_compiler = exempt.map(names).transpose()?;
        }
        if let Some(value) = fields.take("reuse") {
            self.reuse = match (value.as_flag(), value.as_text()) {
                (Some(true), _) => Reuse::default(),
                (Some(false), _) => Reuse {
                    roots: false,
                    sources: Vec::new(),
                    ..Reuse::default()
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

/// Which of two words a value is.
fn is_second(value: &Value, [first, second]: [&str; 2]) -> Result<bool> {
    match value.text()? {
        text if text == first || text == second => Ok(text == second),
        _ => Err(value.expected(&format!("`{first}` or `{second}`"))),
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
            externals: Vec::new(),
        });
    };

    let (mut sources, mut externals) = (Vec::new(), Vec::new());
    for item in from.items() {
        let mut fields = item.fields()?;
        let (list, mut source) = match fields.require("type")?.text()? {
            "local" => (&mut sources, usual(true)),
            "buildcache" => (&mut sources, usual(false)),
            // The common filters are about builds, and would shut out libc and the compilers.
            "external" => (
                &mut externals,
                ReuseSource {
                    include: Vec::new(),
                    exclude: Vec::new(),
                    ..usual(true)
                },
            ),
            other => {
                let hint = "the types are `local`, `buildcache` and `external`";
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
        list.push(source);
    }
    Ok(Reuse {
        roots,
        sources,
        externals,
    })
}

fn set_aside(entry: &Entry, ignored_keys: &mut IgnoredKeys) {
    match entry.key.as_str() {
        "concretization_cache"
        | "enable_node_namespace"
        | "error_on_timeout"
        | "force"
        | "os_compatible"
        | "static_analysis"
        | "timeout" => ignored_keys.ignore(format_args!("concretizer.{}", entry.key)),
        _ => ignored_keys.refuse_unknown(
            "concretizer",
            entry,
            "`unify`, `reuse`, `duplicates`, `targets`, `externals`, `splice` and `compiler_mixing`",
        ),
    }
}
