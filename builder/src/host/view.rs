//! What one build is shown of the host.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use hstore_spec::{DepTypes, Edge, External, Graph, LANGUAGES, Name, Node};

use super::error::{Error, Result};
use super::externals::{Exposure, Use};
use super::{Host, probe, records};
use hstore_sandbox::{View, is_in_system};

/// Shown to every isolated build: hwloc and the MPIs that embed it warn without it.
const PROCESSORS: &str = "/sys/devices/system";

/// A compiler that a build is given though its recipe declares none, as it would find the host's
/// under Spack. It is in the build's hash, but not in its graph.
#[derive(Clone, Debug)]
pub struct ImpliedCompiler {
    /// The external.
    pub node: Node,
    /// The languages that it is given for.
    pub languages: Vec<Name>,
}

impl ImpliedCompiler {
    /// Its program for each of those languages.
    pub fn programs(&self) -> BTreeMap<Name, PathBuf> {
        let all = self
            .node
            .external
            .iter()
            .flat_map(|external| &external.compilers);
        all.filter(|(language, _)| self.languages.contains(language))
            .map(|(language, program)| (language.clone(), program.clone()))
            .collect()
    }
}

impl Host {
    /// What stands in a hash for `language` of an external `compiler`.
    pub fn layer_digest(&self, compiler: &Node, language: &str) -> Result<String> {
        let Exposure {
            layers, contents, ..
        } = self.expose_compiler(compiler, language)?;
        Ok(records::digest(layers.iter().chain(&contents)))
    }

    /// The base, compilers and externals that a build of `graph[position]` may use. Store entries
    /// are not the host's to show. A build that is not `isolated` sees the live system instead.
    pub fn view(
        &self,
        graph: &Graph,
        position: usize,
        implied: Option<&ImpliedCompiler>,
        isolated: bool,
    ) -> Result<View> {
        if isolated {
            self.surveyor.copy(&self.system)?;
        }
        let mut exposures = self.exposures(graph, position)?;
        if let Some(ImpliedCompiler { node, languages }) = implied {
            for language in languages {
                exposures.push(self.expose_compiler(node, language)?);
            }
        }
        let mut prefixes: BTreeSet<_> = exposures
            .iter()
            .flat_map(|each| each.prefixes.clone())
            .collect();
        let layers: BTreeSet<_> = exposures
            .iter()
            .flat_map(|each| each.layers.clone())
            .collect();
        if !isolated {
            for layer in &layers {
                prefixes.extend(self.surveyor.layers.get(layer)?.files_outside_the_system());
            }
            let python = self.python().ancestors().nth(2);
            prefixes.extend(
                python
                    .filter(|prefix| !is_in_system(prefix))
                    .map(Path::to_owned),
            );
            return Ok(View {
                prefixes: prefixes.into_iter().collect(),
                ..View::default()
            });
        }
        prefixes.extend(Some(PROCESSORS.into()).filter(|_| Path::new(PROCESSORS).is_dir()));
        let layers = [self.base_digest()]
            .into_iter()
            .chain(layers.iter().map(String::as_str));
        Ok(View {
            layers: layers
                .map(|digest| self.surveyor.layers.copy(digest))
                .collect::<Result<_>>()?,
            libc: Some(self.base().libc.clone()),
            prefixes: prefixes.into_iter().collect(),
        })
    }

    fn exposures(&self, graph: &Graph, position: usize) -> Result<Vec<Exposure>> {
        let mut exposures = Vec::new();
        let linked = graph.closure(&[position], DepTypes::LINK);
        for input in graph.build_inputs(position) {
            let node = &graph[input].node;
            let Some(external) = node.external.as_deref().filter(|_| node.name != "glibc") else {
                continue;
            };
            if external.compilers.is_empty() {
                let usage = if linked.contains(&input) {
                    Use::Linked
                } else {
                    Use::Run
                };
                exposures.push(self.expose(node, external, usage)?);
                continue;
            }
            let edges = graph[position]
                .deps
                .iter()
                .filter(|edge| edge.node == input);
            for language in languages(&graph[position].node, edges, external) {
                exposures.push(self.expose_compiler(node, language)?);
            }
        }
        Ok(exposures)
    }

    fn expose_compiler(&self, node: &Node, language: &str) -> Result<Exposure> {
        let missing = || Error::MissingLanguage {
            spec: node.to_string(),
            language: language.into(),
        };
        let external = node.external.as_deref().ok_or_else(missing)?;
        let program = external.compilers.get(language).ok_or_else(missing)?;
        let is_the_same =
            |ours: &Path| ours == program || probe::real(ours) == probe::real(program);
        let own = self.system.compilers.iter().find(|gcc| {
            gcc.drivers
                .get(language)
                .is_some_and(|driver| is_the_same(&driver.program))
        });
        match own
            .filter(|_| external.environment.is_empty())
            .and_then(|gcc| gcc.layers(language))
        {
            Some(layers) => Ok(Exposure {
                layers,
                ..Exposure::default()
            }),
            None => self.expose(node, external, Use::Compiler { language, program }),
        }
    }
}

/// The languages for which `dependent` uses `compiler`: those that its `edges` stand for, or those
/// of its own `languages` variant, which is how a compiler's runtime libraries are made.
fn languages<'a>(
    dependent: &Node,
    edges: impl Iterator<Item = &'a Edge>,
    compiler: &External,
) -> Vec<&'static str> {
    let virtuals: Vec<_> = edges.flat_map(|edge| &edge.virtuals).collect();
    let listed = dependent
        .variants
        .get("languages")
        .map(|value| value.names())
        .unwrap_or_default();
    let is_listed = |language: &str| {
        listed
            .iter()
            .any(|name| name.replace("c++", "cxx") == language)
    };
    let mut used: Vec<_> = LANGUAGES
        .into_iter()
        .filter(|language| virtuals.iter().any(|name| *name == language))
        .collect();
    if used.is_empty() {
        used.extend(
            LANGUAGES
                .into_iter()
                .filter(|language| *language == "c" || is_listed(language)),
        );
        used.retain(|language| compiler.compilers.contains_key(*language));
    }
    used
}
