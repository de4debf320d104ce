//! One node of a concrete spec, as Spack writes it in locks, databases and build caches.
//!
//! The five versions of the format differ in where they put things, and never in what a key
//! means, so one reader takes whichever form it finds.

use std::collections::BTreeMap;

use hstore_solver::Rules;
use hstore_spec::{
    DepTypes, EntryHash, External, FLAG_NAMES, LANGUAGES, Name, Node, Value, Version,
};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

/// What Spack keeps among the variants, though no recipe declares it.
const RESERVED: [&str; 3] = ["patches", "commit", "dev_path"];

/// A package in a graph of Spack's.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SpackNode {
    /// Spack's hash, which has the form of ours.
    pub hash: EntryHash,
    /// The package. Spack does not write down what it provides.
    pub node: Node,
    /// The version as Spack spells it in file names, such as `git.main=1.2`.
    pub spelt_version: Name,
    /// The commit that it was built from, if its source is in git.
    pub commit: Option<String>,
    /// Its compiler, which was no dependency before Spack 1.0.
    pub compiler: Option<(Name, Version)>,
    /// Its direct dependencies.
    pub deps: Vec<SpackLink>,
}

/// A direct dependency, by Spack's hash.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SpackLink {
    /// The dependency's name.
    pub name: Name,
    /// Its hash.
    pub hash: EntryHash,
    /// How it is needed.
    pub types: DepTypes,
    /// The virtuals that it stands for, sorted. Before Spack 0.21 they were not written down.
    pub virtuals: Option<Vec<Name>>,
}

type Parsed<T> = Result<T, String>;

impl SpackNode {
    /// Reads a node. `key` is the hash under which it is listed, which outranks its own.
    pub fn parse(key: Option<&str>, json: &Json) -> Parsed<Self> {
        let (name, fields) = match json["name"].as_str() {
            Some(name) => (name, json),
            // At first a node was a map of one key, its name.
            None => (json.as_object().and_then(|map| map.iter().next()))
                .map(|(name, fields)| (name.as_str(), fields))
                .ok_or("a package has no name")?,
        };
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.+".contains(&byte);
        if name.is_empty() || name.starts_with('.') || !name.bytes().all(is_allowed) {
            return Err(format!("{name:?} is no package's name"));
        }
        Self::parse_fields(key, name, fields).map_err(|cause| format!("{name} {cause}"))
    }

    fn parse_fields(key: Option<&str>, name: &str, fields: &Json) -> Parsed<Self> {
        let spelt_version = text(&fields["version"]).ok_or("has no version")?;
        let (git_ref, version) = match spelt_version.split_once('=') {
            Some((reference, version)) => (Some(reference.trim_start_matches("git.")), version),
            None => (None, spelt_version.as_str()),
        };
        let namespace = fields["namespace"].as_str().unwrap_or("builtin");
        let mut node = Node::new(namespace, name, parse_version(version)?);
        node.git_ref = git_ref.map(Name::from);
        let arch = &fields["arch"];
        let target = text(&arch["target"]).or_else(|| text(&arch["target"]["name"]));
        node.target = target.ok_or("has no target")?;
        node.os = text(&arch["platform_os"]).ok_or("has no operating system")?;
        node.platform = text(&arch["platform"]).ok_or("has no platform")?;
        let parameters = &fields["parameters"];
        for (key, value) in parameters.as_object().into_iter().flatten() {
            add_parameter(&mut node, key, value);
        }
        let patches = fields.get("patches").unwrap_or(&parameters["patches"]);
        node.patches = texts(patches).into_iter().map(String::from).collect();
        node.external = external(&fields["external"]);
        let is_commit =
            |text: &Name| text.len() == 40 && text.bytes().all(|b| b.is_ascii_hexdigit());
        let commit = text(&parameters["commit"]).or_else(|| node.git_ref.clone());
        Ok(Self {
            hash: hash(key.or(fields["hash"].as_str()))?,
            commit: commit.filter(is_commit).map(String::from),
            compiler: compiler(fields),
            deps: links(&fields["dependencies"])?,
            node,
            spelt_version,
        })
    }

    /// Its [`compiler`](Self::compiler) as an external in no known place, under the name of its package.
    pub fn compiler_node(&self) -> Option<Node> {
        let (name, version) = self.compiler.clone()?;
        let name = match name.as_str() {
            "arm" => "acfl",
            "clang" => "llvm",
            "intel" => "intel-oneapi-compilers-classic",
            "oneapi" => "intel-oneapi-compilers",
            "rocmcc" => "llvm-amdgpu",
            other => other,
        };
        Some(Node {
            external: Some(Box::default()),
            ..Node::new("builtin", name, version)
        })
    }

    /// The languages that such a compiler was used for, as far as today's `rules` tell.
    pub fn languages(rules: Option<&Rules>) -> Vec<Name> {
        let is_used = |language: &&str| {
            let mut needed = rules.iter().flat_map(|rules| &rules.dependencies);
            needed.any(|rule| rule.spec.name.as_deref() == Some(language))
        };
        LANGUAGES
            .into_iter()
            .filter(is_used)
            .map(Name::from)
            .collect()
    }

    /// The virtuals that `link` stands for, given today's `rules` for this package and those
    /// that the dependency `provides`.
    pub fn virtuals_of<'a>(
        link: &SpackLink,
        rules: Option<&Rules>,
        provides: impl Iterator<Item = &'a Name>,
    ) -> Vec<Name> {
        let is_needed = |name: &&Name| {
            let mut needed = rules.iter().flat_map(|rules| &rules.dependencies);
            !LANGUAGES.contains(&name.as_str())
                && needed.any(|rule| rule.spec.name.as_ref() == Some(name))
        };
        (link.virtuals.clone()).unwrap_or_else(|| provides.filter(is_needed).cloned().collect())
    }
}

/// YAML made numbers of some versions and values, and they have stayed so in JSON.
fn text(json: &Json) -> Option<Name> {
    match json {
        Json::String(text) => Some(text.into()),
        Json::Number(_) | Json::Bool(_) => Some(json.to_string().into()),
        _ => None,
    }
}

fn texts(json: &Json) -> Vec<Name> {
    match json {
        Json::Array(items) => items.iter().filter_map(text).collect(),
        Json::String(one) => vec![one.into()],
        _ => Vec::new(),
    }
}

fn hash(text: Option<&str>) -> Parsed<EntryHash> {
    let text = text.ok_or("lacks a hash")?;
    text.parse().map_err(|_| format!("has {text:?} for a hash"))
}

fn parse_version(text: &str) -> Parsed<Version> {
    text.parse()
        .map_err(|_| format!("has {text:?} for a version"))
}

fn add_parameter(node: &mut Node, key: &str, json: &Json) {
    if FLAG_NAMES.contains(&key) {
        let flags = texts(json);
        if !flags.is_empty() {
            node.flags.insert(key.into(), flags);
        }
        return;
    }
    let value = match json {
        _ if RESERVED.contains(&key) => None,
        Json::Bool(on) => Some(Value::Bool(*on)),
        Json::Array(_) => {
            let mut values = texts(json);
            values.sort_unstable();
            Some(Value::Many(values))
        }
        other => text(other).map(Value::One),
    };
    node.variants.extend(value.map(|value| (key.into(), value)));
}

fn external(json: &Json) -> Option<Box<External>> {
    let programs = json["extra_attributes"]["compilers"].as_object();
    let compilers: BTreeMap<_, _> = (programs.into_iter().flatten())
        .filter_map(|(language, program)| Some((language.into(), program.as_str()?.into())))
        .collect();
    let external = External {
        prefix: json["path"].as_str().unwrap_or_default().into(),
        modules: texts(&json["module"]).into_iter().map(Into::into).collect(),
        compilers,
        ..External::default()
    };
    (external != External::default()).then(|| Box::new(external))
}

fn compiler(fields: &Json) -> Option<(Name, Version)> {
    let (name, version) = match fields["annotations"]["compiler"].as_str() {
        Some(spec) => {
            let (name, version) = spec.split_once('@')?;
            (name.into(), version.trim_start_matches('=').into())
        }
        None => {
            let compiler = &fields["compiler"];
            let version = text(&compiler["version"]).or_else(|| text(&compiler["versions"][0]));
            (text(&compiler["name"])?, version?)
        }
    };
    Some((name, version.parse().ok()?))
}

fn links(json: &Json) -> Parsed<Vec<SpackLink>> {
    match json {
        Json::Null => Ok(Vec::new()),
        Json::Object(by_name) => by_name.iter().map(|(name, it)| link(name, it)).collect(),
        Json::Array(items) => items
            .iter()
            .map(|it| link(it["name"].as_str().ok_or("has a nameless dependency")?, it))
            .collect(),
        _ => Err("has no list of dependencies".into()),
    }
}

fn link(name: &str, json: &Json) -> Parsed<SpackLink> {
    let parameters = &json["parameters"];
    let types = texts(json.get("type").unwrap_or(&parameters["deptypes"])).join(",");
    let mut virtuals = parameters.get("virtuals").map(texts);
    virtuals.iter_mut().for_each(|names| names.sort_unstable());
    let mut keys = ["build_hash", "hash", "full_hash"].into_iter();
    Ok(SpackLink {
        name: name.into(),
        hash: hash(keys.find_map(|key| json[key].as_str()))?,
        types: (types.parse()).map_err(|_| format!("needs {name:?} in an unknown way"))?,
        virtuals,
    })
}
