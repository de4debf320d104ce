//! What Python may ask while a call runs, so that specs have one implementation.

use std::collections::BTreeMap;

use hstore_spec::{Graph, Spec, Version, Wanted, target};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::probe::Probe;

/// The compilers whose names for a CPU recipes look up.
const COMPILERS: [&str; 5] = ["gcc", "clang", "aocc", "oneapi", "nvhpc"];

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Question {
    Satisfies {
        node: usize,
        constraint: String,
    },
    Implies {
        spec: String,
        constraint: String,
    },
    Intersects {
        spec: String,
        constraint: String,
    },
    Parse {
        spec: String,
    },
    Target {
        name: String,
    },
    TargetFlags {
        name: String,
        compiler: String,
        version: Version,
    },
    Probe {
        probe: Probe,
    },
}

impl Question {
    pub(super) fn answer(self, graph: Option<&Graph>) -> Result<Value, String> {
        let holding = |node: usize| {
            graph
                .filter(|graph| node < graph.nodes.len())
                .ok_or("the spec is not in this graph")
        };
        Ok(match self {
            Self::Satisfies { node, constraint } => {
                holding(node)?.satisfies(node, &parse(&constraint)?).into()
            }
            Self::Implies { spec, constraint } => {
                parse(&spec)?.satisfies(&parse(&constraint)?).into()
            }
            Self::Intersects { spec, constraint } => {
                parse(&spec)?.intersects(&parse(&constraint)?).into()
            }
            Self::Parse { spec } => parts(&parse(&spec)?),
            Self::Target { name } => target_facts(&name),
            Self::TargetFlags {
                name,
                compiler,
                version,
            } => {
                let flags = |target| target::compiler_flags(target, &compiler, &version);
                target::lineage(&name)
                    .into_iter()
                    .find_map(flags)
                    .unwrap_or_default()
                    .into()
            }
            // A build, which always comes with a graph, learns nothing of the host.
            Self::Probe { probe } => graph.is_none().then(|| probe.look()).flatten().into(),
        })
    }
}

fn parse(text: &str) -> Result<Spec, String> {
    text.parse()
        .map_err(|error: hstore_spec::ParseError| format!("in `{text}`: {}", error.message))
}

fn parts(spec: &Spec) -> Value {
    let value = |wanted: &Wanted| match wanted {
        Wanted::Bool(on) => json!(on),
        Wanted::AtLeast(values) if values.len() == 1 => json!(values[0]),
        _ => json!(wanted.names()),
    };
    let variants = spec
        .variants
        .iter()
        .map(|variant| (&variant.name, value(&variant.wanted)));
    let flags = spec.flags.iter().map(|flags| (&flags.name, &flags.flags));
    json!({
        "name": spec.name,
        "namespace": spec.namespace,
        "version": spec.versions.as_single(),
        "versions": spec.versions.to_string(),
        "variants": BTreeMap::from_iter(variants),
        "flags": BTreeMap::from_iter(flags),
        "platform": spec.platform(),
        "os": spec.os(),
        "target": spec.target().map(ToString::to_string),
    })
}

fn target_facts(name: &str) -> Value {
    let entries = |compiler| (compiler, compiler_entries(name, compiler));
    json!({
        "family": target::family(name),
        "vendor": target::vendor(name),
        "features": target::features(name),
        "lineage": target::lineage(name),
        "compilers": BTreeMap::from_iter(COMPILERS.map(entries)),
    })
}

fn compiler_entries(target: &str, compiler: &str) -> Vec<Value> {
    use archspec::schema::{CompilerSet, MicroarchitecturesSchema};

    let table = MicroarchitecturesSchema::schema()
        .microarchitectures
        .get(target);
    let entries = match table.and_then(|table| table.compilers.as_ref()?.get(compiler)) {
        Some(CompilerSet::Several(entries)) => entries.as_slice(),
        Some(CompilerSet::Single(entry)) => std::slice::from_ref(entry),
        None => &[],
    };
    let describe = |entry: &archspec::schema::Compiler| {
        let name = entry.name.as_deref().unwrap_or(target);
        json!({ "versions": entry.versions, "name": name, "flags": entry.flags })
    };
    entries.iter().map(describe).collect()
}
