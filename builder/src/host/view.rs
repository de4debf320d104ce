//! What one build is shown of the host.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use hstore_spec::{DepTypes, Edge, External, Graph, LANGUAGES, Name, Node};

use super::error::{Error, Result};
use super::externals::{ExternalMounts, Usage};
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
        let ExternalMounts {
            layers, contents, ..
        } = self.compiler_mounts(compiler, language)?;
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
            self.scanner.copy(&self.system)?;
        }
        let mut mounts = self.mounts_of_inputs(graph, position)?;
        if let Some(ImpliedCompiler { node, languages }) = implied {
            for language in languages {
                mounts.push(self.compiler_mounts(node, language)?);
            }
        }
        self.view_of(&mounts, isolated)
    }

    /// The libraries that the externals beneath `graph[position]` give it, beside their sonames.
    pub fn unlisted_libraries(&self, graph: &Graph, position: usize) -> Result<Vec<String>> {
        let mounts = self.mounts_of_inputs(graph, position)?.into_iter();
        Ok(mounts.filter_map(|each| each.libraries).flatten().collect())
    }

    /// The base with `mounts` above it. If it is `isolated`, the base must have been copied.
    pub(super) fn view_of(&self, mounts: &[ExternalMounts], isolated: bool) -> Result<View> {
        let mut prefixes: BTreeSet<_> = mounts
            .iter()
            .flat_map(|each| each.prefixes.clone())
            .collect();
        let layers: BTreeSet<_> = mounts.iter().flat_map(|each| each.layers.clone()).collect();
        if !isolated {
            for layer in &layers {
                prefixes.extend(self.scanner.layers.get(layer)?.files_outside_the_system());
            }
            let python = self.python(isolated)?;
            let python = python.ancestors().nth(2);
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
        if Path::new(PROCESSORS).is_dir() {
            prefixes.insert(PROCESSORS.into());
        }
        let layers = [self.base_digest()]
            .into_iter()
            .chain(layers.iter().map(String::as_str));
        Ok(View {
            layers: layers
                .map(|digest| self.scanner.layers.checked(digest))
                .collect::<Result<_>>()?,
            libc: Some(self.base().libc.clone()),
            prefixes: prefixes.into_iter().collect(),
        })
    }

    fn mounts_of_inputs(&self, graph: &Graph, position: usize) -> Result<Vec<ExternalMounts>> {
        let mut mounts = Vec::new();
        let linked = graph.closure(&[position], DepTypes::LINK);
        for input in graph.build_inputs(position) {
            let node = &graph[input].node;
            let Some(external) = node.external.as_deref() else {
                continue;
            };
            if node.name == "glibc" {
                continue;
            }
            if external.compilers.is_empty() {
                let usage = if linked.contains(&input) {
                    Usage::Linked
                } else {
                    Usage::Run
                };
                mounts.push(self.external_mounts(node, external, usage)?);
                continue;
            }
            let edges = graph[position]
                .deps
                .iter()
                .filter(|edge| edge.node == input);
            for language in languages(&graph[position].node, edges, external) {
                mounts.push(self.compiler_mounts(node, language)?);
            }
        }
        Ok(mounts)
    }

    pub(super) fn compiler_mounts(&self, node: &Node, language: &str) -> Result<ExternalMounts> {
        let missing = || Error::MissingLanguage {
            spec: node.to_string(),
            language: language.into(),
        };
        let external = node.external.as_deref().ok_or_else(missing)?;
        let program = external.compilers.get(language).ok_or_else(missing)?;
        if program.is_relative() {
            return Err(Error::MissingCompiler {
                spec: node.to_string(),
                program: program.clone(),
            });
        }
        let is_the_same =
            |ours: &Path| ours == program || probe::real(ours) == probe::real(program);
        let own = self.system.compilers.iter().find(|gcc| {
            gcc.drivers
                .get(language)
                .is_some_and(|driver| is_the_same(&driver.program))
        });
        match own.and_then(|gcc| gcc.layers(language)) {
            Some(layers) if external.environment.is_empty() => Ok(ExternalMounts {
                layers,
                ..ExternalMounts::default()
            }),
            _ => self.external_mounts(node, external, Usage::Compiler { language, program }),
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
