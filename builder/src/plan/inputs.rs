//! What one build is made from, and the checksums that stand for it in the hash.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use hstore_loader::{
    Archive, Checksum, Fetch, Git, Patch, Placement, Recipe, Resource, Submodules,
};
use hstore_spec::{Graph, Node, Spec};
use hstore_store::format::{Foreign, HashInputs};

use super::{Code, Error, Inputs, Pinning, Planning, Result, toolchain::languages};
use crate::host::{ImpliedCompiler, external_identity};
use crate::source::Source;

/// Stands for our `spack.package` and compiler wrapper. Raise it when correct builds would change,
/// or when the choice of the host's files or a bundled recipe does: that tells the locks of earlier
/// releases from those of other machines. It never bars reuse.
pub(super) const BUILD_INTERFACE: u32 = 2;

/// Patches in order, each with the recipe that declares it.
pub(super) type Patches = Vec<(Arc<Recipe>, Patch)>;

impl Planning<'_> {
    /// The inputs of the vertex at `position`, to which its dependents add `foreign` patches.
    pub(super) fn inputs(
        &self,
        graph: &Graph,
        position: usize,
        foreign: Patches,
        locked_source: Option<&Checksum>,
    ) -> Result<Inputs> {
        let node = &graph[position].node;
        let recipe = self.recipe(node)?;
        let mut resources = Vec::new();
        for resource in recipe.resources_of(graph, position) {
            let source = Source::of_resource(&recipe, &node.version, resource);
            resources.push((resource.clone(), self.pinned(node, source)?));
        }
        let own = recipe
            .patches_of(graph, position)
            .into_iter()
            .map(|patch| (Arc::clone(&recipe), patch.clone()));
        let mut patches = Patches::new();
        for (owner, patch) in own.chain(foreign) {
            let is_same = |(_, other): &(_, Patch)| describe_patch(other) == describe_patch(&patch);
            if !patches.iter().any(is_same) {
                patches.push((owner, patch));
            }
        }
        let is_named = |file: &&PathBuf| {
            node.variants
                .values()
                .flat_map(|value| value.names())
                .any(|name| name.as_str() == file.as_os_str())
        };
        // What Spack built may need any file of the host.
        let uses_foreign = self.uses_foreign(graph, position)?;
        let mut inputs = Inputs {
            recipe_fingerprint: self.fingerprint(&recipe, node),
            source: self.code(&recipe, node, locked_source)?,
            resources,
            patches,
            files: self
                .files
                .get(&node.name)
                .into_iter()
                .flatten()
                .filter(is_named)
                .cloned()
                .collect(),
            isolated: !uses_foreign && (self.context.isolated)(),
            has_network: self.context.packages.has_network(&node.name),
            implied_compiler: self.implied_compiler(graph, position, &recipe)?,
            tolerates_missing_libraries: (self.context.packages)
                .tolerates_missing_libraries(&node.name),
            runs_tests: false,
            hashed: HashInputs::default(),
            recipe,
        };
        inputs.hashed = HashInputs {
            interface: BUILD_INTERFACE,
            isolated: inputs.isolated && !inputs.has_network,
            code: code_digests(&inputs.recipe, node),
            sources: inputs.checksums()?,
            host: if inputs.isolated {
                self.layers(graph, position, inputs.implied_compiler.as_ref())?
            } else {
                let compiler = inputs.implied_compiler.iter();
                let identity = |implied: &ImpliedCompiler| external_identity(&implied.node);
                compiler
                    .map(|implied| ("implied compiler".into(), identity(implied)))
                    .collect()
            },
        };
        inputs.set_tested(self.is_tested(&node.name));
        if uses_foreign {
            (inputs.hashed.host).insert(Foreign::USED.into(), "used".into());
        }
        if inputs.has_network {
            (inputs.hashed.host).insert("network".into(), "the host's".into());
        }
        Ok(inputs)
    }

    fn code(
        &self,
        recipe: &Recipe,
        node: &Node,
        locked: Option<&Checksum>,
    ) -> Result<Option<Code>> {
        if let Some(local) = self.local_source(recipe, node)? {
            return Ok(Some(Code::Local(local)));
        }
        let fetch = match recipe.source_of(node) {
            Fetch::Nothing => return Ok(None),
            Fetch::Git(git) if git.commit.is_none() => {
                let commit = self
                    .request
                    .commits
                    .get(&(node.name.clone(), node.version.clone()))
                    .cloned();
                Fetch::Git(Git { commit, ..git })
            }
            Fetch::Archive(archive) => Fetch::Archive(Archive {
                checksum: locked.cloned().or(archive.checksum),
                ..archive
            }),
            fetch => fetch,
        };
        Ok(Some(Code::Remote(self.pinned(
            node,
            Source::new(recipe, &node.version, fetch),
        )?)))
    }

    fn pinned(&self, node: &Node, source: Source) -> Result<Source> {
        if source.is_pinned() || !self.pins(node) {
            return Ok(source);
        }
        let (sources, report) = (&self.context.sources, &*self.context.report_source);
        self.learnt
            .pin_once(source, |source| sources.pin(source, report))
            .map_err(|error| Error::Pin {
                package: Box::new((node.name.clone(), node.version.clone())),
                error: Box::new(error),
            })
    }

    fn pins(&self, node: &Node) -> bool {
        let is_requested = |spec: &Spec| spec.name.as_ref() == Some(&node.name);
        match self.request.pinning {
            Pinning::Nothing => false,
            Pinning::Dependencies => !self.specs.iter().any(is_requested),
            Pinning::Everything => true,
        }
    }

    /// The base, and a layer for each language that the node takes from a compiler of the host.
    fn layers(
        &self,
        graph: &Graph,
        position: usize,
        implied: Option<&ImpliedCompiler>,
    ) -> Result<BTreeMap<String, String>> {
        let host = &self.context.host;
        let mut layers = BTreeMap::from([("base".to_owned(), host.base_digest().to_owned())]);
        for edge in graph[position]
            .deps
            .iter()
            .filter(|edge| graph[edge.node].node.external.is_some())
        {
            for language in languages(edge) {
                layers.insert(
                    format!("{language} compiler"),
                    host.layer_digest(&graph[edge.node].node, &language)?,
                );
            }
        }
        if let Some(ImpliedCompiler { node, languages }) = implied {
            for language in languages {
                let digest = host.layer_digest(node, language)?;
                layers.insert(format!("implied {language} compiler"), digest);
            }
        }
        Ok(layers)
    }
}

impl Inputs {
    /// Whether every source is named by its contents, and none by a branch that may move.
    pub(super) fn is_pinned(&self) -> bool {
        !matches!(&self.source, Some(Code::Remote(source)) if !source.is_pinned())
            && self.resources.iter().all(|(_, source)| source.is_pinned())
    }

    fn checksums(&self) -> Result<BTreeMap<String, String>> {
        let mut checksums = BTreeMap::new();
        checksums.extend(self.source.as_ref().map(|code| match code {
            Code::Remote(source) => ("source".to_owned(), describe(&source.fetch)),
            Code::Local(local) => ("local source".to_owned(), local.digest().to_owned()),
        }));
        for (number, (resource, source)) in (1..).zip(&self.resources) {
            checksums.insert(
                format!("resource {number}"),
                describe_resource(resource, source),
            );
        }
        for (number, (_, patch)) in (1..).zip(&self.patches) {
            checksums.insert(format!("patch {number}"), describe_patch(patch));
        }
        for file in &self.files {
            let digest = blake3::Hasher::new()
                .update_reader(fs_err::File::open(file)?)?
                .finalize();
            checksums.insert(format!("file {}", file.display()), digest.to_string());
        }
        Ok(checksums)
    }
}

/// The recipe's code, and what that reads of its directives: `with_or_without` writes an argument
/// for each value that a variant lists, whether the node has it or not.
fn code_digests(recipe: &Recipe, node: &Node) -> BTreeMap<String, String> {
    let mut code = BTreeMap::from([("recipe".to_owned(), recipe.digest.to_string())]);
    if recipe.lists_variant_values {
        for rule in &recipe.rules.variants {
            if node.variants.contains_key(&rule.name) {
                for value in &rule.values {
                    let listed = code.entry(format!("values of {}", rule.name)).or_default();
                    listed.push_str(&format!("{} {};", value.value, value.when));
                }
            }
        }
    }
    code
}

/// What a source holds and how it is laid out, but not where it is, unless nothing else names it.
pub(super) fn describe(fetch: &Fetch) -> String {
    match fetch {
        Fetch::Nothing => String::new(),
        Fetch::Unsupported(reason) => format!("unsupported: {reason}"),
        Fetch::Archive(archive) => {
            let contents = archive
                .checksum
                .as_ref()
                .map_or_else(|| archive.urls.join(" "), ToString::to_string);
            if archive.expand {
                contents
            } else {
                format!("{contents}, not unpacked")
            }
        }
        Fetch::Git(git) => {
            let reference = git
                .tag
                .as_deref()
                .or(git.branch.as_deref())
                .unwrap_or("HEAD");
            let mut parts = vec![
                git.commit
                    .clone()
                    .unwrap_or_else(|| format!("{} {reference}", git.url)),
            ];
            parts.extend(match &git.submodules {
                Submodules::None => None,
                Submodules::All => Some("all submodules".to_owned()),
                Submodules::Only(paths) => Some(format!("submodules {}", paths.join(" "))),
            });
            parts.extend(git.full_history.then(|| "with history".to_owned()));
            parts.extend(git.sparse_paths.iter().map(|path| format!("only {path}")));
            parts.join(", ")
        }
    }
}

fn describe_resource(resource: &Resource, source: &Source) -> String {
    let placement = match &resource.placement {
        Placement::Default => String::new(),
        Placement::Folder(folder) => format!(" as {folder}"),
        Placement::Parts(parts) => parts
            .iter()
            .map(|(from, to)| format!(", {from} as {to}"))
            .collect(),
    };
    format!(
        "{} in ./{}{placement}",
        describe(&source.fetch),
        resource.destination
    )
}

fn describe_patch(
    Patch {
        sha256,
        level,
        working_dir,
        reverse,
        ..
    }: &Patch,
) -> String {
    format!(
        "{sha256} -p{level} -d {working_dir}{}",
        if *reverse { " -R" } else { "" }
    )
}
