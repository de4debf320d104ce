//! A provider that is made from text.
//!
//! A recipe is a name and a colon, then one directive on each line. Any may end in `when SPEC`.
//!
//! ```text
//! app:
//!   versions 2.0 1.1* 1.0!        (preferred, deprecated)
//!   variant +mpi
//!   variant device=ch4 of ch3 ch4 (`multi`, `sticky` or `open` in place of `variant`)
//!   links zlib@1.2: when +mpi     (`builds`, `runs`, `assumes`)
//!   provides blas lapack
//!   conflicts +cuda
//!   requires +a | +b              (`one_of`)
//!   tool
//! ```

use std::{collections::BTreeMap, fmt::Write, sync::Arc};

use hstore_diagnostic::Diagnostic;
use hstore_solver::*;
use hstore_spec::{DepTypes, EntryHash, External, Graph, Name, Spec, Value, Version, Wanted};

pub(crate) const COMPILERS: &str = "
gcc:
  versions 14 13 12
  multi languages=c,c++,fortran of c c++ fortran
  provides c cxx when languages=c,c++
  provides c when languages=c
  provides fortran when languages=fortran
  builds c
  tool
llvm:
  versions 18
  provides c cxx
";

#[derive(Clone)]
pub(crate) struct World {
    pub(crate) recipes: BTreeMap<Name, Arc<Rules>>,
    pub(crate) policy: Policy,
    pub(crate) builds: Vec<BuildOffer>,
    /// `name@version` of each source that cannot be had.
    pub(crate) lost: Vec<String>,
    externals: Vec<ExternalOffer>,
    hashes: u32,
}

pub(crate) fn spec(text: &str) -> Spec {
    text.parse().unwrap()
}

/// `a | b when c`.
fn requirement(text: &str, exactly_one: bool) -> Requirement {
    let (text, when) = text.split_once(" when ").unwrap_or((text, ""));
    Requirement {
        alternatives: text.split('|').map(spec).collect(),
        exactly_one,
        when: spec(when),
        message: None,
    }
}

pub(crate) fn setting(text: &str) -> Sourced<Requirement> {
    Sourced {
        value: requirement(text, false),
        source: "config.toml".into(),
    }
}

fn variant(kind: &str, text: &str, when: Spec, origin: Origin) -> VariantRule {
    let (default, values) = text.split_once(" of ").unwrap_or((text, ""));
    let default = spec(default).variants.remove(0);
    let sets: Vec<Vec<Name>> = values
        .split('/')
        .map(|set| set.split_whitespace().map(Name::from).collect())
        .collect();
    // `ucx?@2:` is a value with a condition.
    let listed = sets.iter().flatten().map(|value| {
        let (value, when) = value.split_once('?').unwrap_or((value, ""));
        ValueRule {
            value: value.into(),
            when: spec(when),
        }
    });
    VariantRule {
        name: default.name,
        when,
        default: match default.wanted {
            Wanted::Bool(on) => Value::Bool(on),
            wanted if kind == "multi" => Value::Many(wanted.names().to_vec()),
            wanted => Value::One(wanted.names()[0].clone()),
        },
        values: listed.collect(),
        open: kind == "open",
        sticky: kind == "sticky",
        disjoint_sets: if sets.len() > 1 { sets } else { Vec::new() },
        origin,
    }
}

fn add_directive(rules: &mut Rules, line: &str, origin: Origin) {
    let (kind, whole) = line.split_once(' ').unwrap_or((line, ""));
    let (text, when) = whole
        .split_once(" when ")
        .map_or((whole, Spec::default()), |(text, when)| (text, spec(when)));
    match kind {
        "tool" => rules.tags.push("build-tools".into()),
        "versions" => rules
            .versions
            .extend(text.split(' ').map(|word| VersionRule {
                version: word.trim_end_matches(['*', '!']).parse().unwrap(),
                preferred: word.ends_with('*'),
                deprecated: word.ends_with('!'),
                origin,
            })),
        "variant" | "multi" | "sticky" | "open" => {
            rules.variants.push(variant(kind, text, when, origin))
        }
        "provides" => rules.provides.push(ProvidesRule {
            virtuals: Spec::parse_many(text).unwrap(),
            when,
            origin,
        }),
        "conflicts" => rules.conflicts.push(ConflictRule {
            spec: spec(text),
            when,
            message: None,
            origin,
        }),
        "requires" | "one_of" => rules.requirements.push(RequirementRule {
            requirement: requirement(whole, kind == "one_of"),
            origin,
        }),
        _ => {
            let types = match kind {
                "links" => DepTypes::BUILD | DepTypes::LINK,
                "runs" => DepTypes::BUILD | DepTypes::RUN,
                "builds" | "assumes" => DepTypes::BUILD,
                "tests" => DepTypes::TEST,
                _ => panic!("no directive `{kind}`"),
            };
            rules.dependencies.push(DependencyRule {
                spec: spec(text),
                when,
                types,
                extends: false,
                assumed: kind == "assumes",
                origin,
            });
        }
    }
}

impl World {
    pub(crate) fn new(text: &str) -> Self {
        let mut recipes: Vec<Rules> = Vec::new();
        let mut origin = Origin::default();
        for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
            origin.line += 1;
            match line.strip_suffix(':').filter(|name| !name.contains(' ')) {
                Some(name) => {
                    recipes.push(Rules {
                        name: name.into(),
                        namespace: "toy".into(),
                        files: vec![format!("{name}.py")],
                        ..Rules::default()
                    });
                    origin.line = 1;
                }
                None => add_directive(recipes.last_mut().unwrap(), line, origin),
            }
        }
        let policy = Policy {
            os: "rhel8".into(),
            cpu: "zen3".into(),
            target: "x86_64_v3".into(),
            ..Policy::default()
        };
        let recipes = recipes
            .into_iter()
            .map(|rules| (rules.name.clone(), Arc::new(rules)))
            .collect();
        Self {
            recipes,
            policy,
            builds: Vec::new(),
            lost: Vec::new(),
            externals: Vec::new(),
            hashes: 0,
        }
    }

    fn next_hash(&mut self) -> EntryHash {
        self.hashes += 1;
        let mut digest = [0; 32];
        digest[..4].copy_from_slice(&self.hashes.wrapping_mul(0x9e37_79b9).to_be_bytes());
        EntryHash::from_digest(&digest)
    }

    pub(crate) fn external(mut self, text: &str) -> Self {
        let external = External {
            prefix: format!("/opt/{}", self.externals.len()).into(),
            ..External::default()
        };
        let hash = self.next_hash();
        self.externals.push(ExternalOffer {
            spec: spec(text),
            external,
            hash,
            deps: Vec::new(),
        });
        self
    }

    pub(crate) fn package(&mut self, name: &str) -> &mut PackagePolicy {
        self.policy.packages.entry(name.into()).or_default()
    }

    /// Builds `request` afresh, and offers all that it took as installed or as cached.
    pub(crate) fn supply(&mut self, request: &str, installed: bool) -> Graph {
        let mut graph = Self {
            builds: Vec::new(),
            ..self.clone()
        }
        .graph(request)
        .unwrap();
        for at in graph.bottom_up() {
            if graph[at].hash.is_some() {
                continue;
            }
            graph[at].hash = Some(self.next_hash());
            let build = graph.build(at);
            match self
                .builds
                .iter()
                .find(|known| known.build.node == build.node && known.build.deps == build.deps)
            {
                Some(known) => graph[at].hash = Some(known.build.hash),
                None => self.builds.push(BuildOffer {
                    build: Arc::new(build),
                    installed,
                }),
            }
        }
        graph
    }

    pub(crate) fn install(&mut self, request: &str) -> Graph {
        self.supply(request, true)
    }

    /// Solves, and has the answer checked.
    pub(crate) fn graph(&self, request: &str) -> Result<Graph, Refusal> {
        let request = Spec::parse_many(request).unwrap();
        let graph = solve(self, &self.policy, &request)?;
        assert_eq!(
            check(self, &self.policy, &request, &graph),
            Ok(()),
            "{}",
            self.describe(&graph)
        );
        Ok(graph)
    }

    /// One line for each node, or the refusal.
    pub(crate) fn solve(&self, request: &str) -> String {
        self.graph(request).map_or_else(
            |refusal| format!("{:#}", Diagnostic::of(&refusal)),
            |graph| self.describe(&graph),
        )
    }

    pub(crate) fn describe(&self, graph: &Graph) -> String {
        let mut text = String::new();
        for vertex in &graph.nodes {
            let mut spec = vertex.node.to_spec();
            if let Some(external) = &vertex.node.external {
                spec.variants.clear();
                write!(text, "{}: ", external.prefix.display()).unwrap();
            } else if let Some(offer) = self
                .builds
                .iter()
                .find(|offer| Some(offer.build.hash) == vertex.hash)
            {
                text += if offer.installed {
                    "installed: "
                } else {
                    "cached: "
                };
            }
            text += &spec.to_string().replace("@=", "@");
            if vertex.node.target != self.policy.target {
                write!(text, " target={}", vertex.node.target).unwrap();
            }
            for (edge, sign) in vertex
                .deps
                .iter()
                .zip([" -> "].into_iter().chain(std::iter::repeat(" ")))
            {
                let virtuals = if edge.virtuals.is_empty() {
                    String::new()
                } else {
                    edge.virtuals.join(",") + "="
                };
                write!(text, "{sign}{virtuals}{}", graph[edge.node].node).unwrap();
            }
            text.push('\n');
        }
        text
    }
}

impl Provider for World {
    fn rules(&self, name: &str, _: Option<&str>) -> Lookup {
        match self.recipes.get(name) {
            Some(rules) => Lookup::Found(rules.clone()),
            None if name == "broken" => Lookup::Broken("invalid syntax on line 3".into()),
            None => Lookup::Unknown,
        }
    }

    fn providers(&self, name: &str) -> Vec<Name> {
        let provides = |rules: &&Arc<Rules>| {
            rules
                .provides
                .iter()
                .flat_map(|rule| &rule.virtuals)
                .any(|spec| spec.name.as_deref() == Some(name))
        };
        self.recipes
            .values()
            .filter(provides)
            .map(|rules| rules.name.clone())
            .collect()
    }

    fn names(&self) -> Vec<Name> {
        self.recipes.keys().cloned().collect()
    }

    fn externals(&self, name: &str) -> Vec<ExternalOffer> {
        self.externals
            .iter()
            .filter(|offer| offer.spec.name.as_deref() == Some(name))
            .cloned()
            .collect()
    }

    fn builds(&self, name: &str) -> Vec<BuildOffer> {
        self.builds
            .iter()
            .filter(|offer| offer.build.node.name == name)
            .cloned()
            .collect()
    }

    fn can_fetch(&self, rules: &Rules, version: &Version) -> bool {
        !self.lost.contains(&format!("{}@{version}", rules.name))
    }

    /// Open variants take numbers.
    fn accepts(&self, _: &Rules, _: &str, value: &str) -> bool {
        value.parse::<u32>().is_ok()
    }
}
