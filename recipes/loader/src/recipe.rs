//! All that is known of a recipe without running it again.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use hstore_solver::{Origin, Rules};
use hstore_spec::{Graph, Name, Node, Spec, Version};
use serde::{Deserialize, Serialize};

use crate::{Archive, Digest, Fetch, Git, Snapshot};

/// An evaluated recipe.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Recipe {
    /// What the solver needs. The index keeps it apart, since most recipes are read only for it.
    #[serde(skip)]
    pub rules: Arc<Rules>,
    /// Covers all that can change a build and is not in its node: the code of the recipe and of
    /// what it imports, and the files beside it but for declared patches.
    pub digest: Digest,
    /// Covers the directives that shape a node, but for `version`, and not where they stand. If
    /// this and `digest` are as they were, today's recipe would make the same build.
    pub declarations: Digest,
    /// Whether its code may read all the values that a variant lists, beside the node's own.
    pub lists_variant_values: bool,
    /// Whether its files can change under the same repository settings.
    pub editable: bool,
    /// The files that a build, or a dependent's build, imports.
    pub snapshot: Snapshot,
    /// The description, licences and maintainers.
    pub about: About,
    /// The source of each version, newest first.
    pub sources: Vec<(Version, Fetch)>,
    /// The package's git repository, for a request such as `@git.REF`.
    pub git: Option<Git>,
    /// How to get the source, if it cannot simply be downloaded.
    pub manual_download: Option<String>,
    /// Further sources.
    pub resources: Vec<Resource>,
    /// Patches, in the order that they apply.
    pub patches: Vec<Patch>,
    /// Patches that it needs in its dependencies.
    pub dependency_patches: Vec<DependencyPatch>,
    /// The conditions under which its source may not be passed on.
    pub restricted_source: Vec<Spec>,
    /// The conditions under which its builds may not be passed on.
    pub restricted_binary: Vec<Spec>,
    /// Each licence, with the condition under which it holds.
    pub license_rules: Vec<(String, Spec)>,
    /// The builds whose place it can take.
    pub splices: Vec<CanSplice>,
    /// Whether it can recognise a copy that the host has.
    pub detectable: bool,
    /// The variants whose values a function of the recipe judges.
    pub(crate) judged_variants: Vec<Name>,
}

/// The parts of a recipe that are for people.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct About {
    /// The class's docstring, as one paragraph.
    pub description: String,
    /// The project's page.
    pub homepage: Option<String>,
    /// SPDX expressions.
    pub licenses: Vec<String>,
    /// Who looks after the recipe.
    pub maintainers: Vec<String>,
    /// The description of each variant.
    pub variants: BTreeMap<Name, String>,
}

/// A `can_splice` directive.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CanSplice {
    /// What it can take the place of.
    pub target: Spec,
    /// What it must be itself.
    pub when: Spec,
    /// The variants that must be the same in both. `*` is all that have a single value.
    pub match_variants: Vec<Name>,
}

/// A `resource` directive.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resource {
    /// Its name, which may be empty.
    pub name: String,
    /// When it is needed.
    pub when: Spec,
    /// Where it comes from.
    pub fetch: Fetch,
    /// The folder that it goes into, relative to the main source.
    pub destination: String,
    /// Its place in that folder.
    pub placement: Placement,
}

/// Where a resource goes within its destination.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Placement {
    /// Under the name of its own top folder.
    Default,
    /// Under this name.
    Folder(String),
    /// Only these of its paths, each to the place given.
    Parts(Vec<(String, String)>),
}

/// A `patch` directive.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Patch {
    /// When it applies.
    pub when: Spec,
    /// Where it is.
    pub source: PatchSource,
    /// The SHA-256 of the patch itself, once unpacked. It is empty for a missing one.
    pub sha256: String,
    /// How many folders to strip from its paths.
    pub level: u32,
    /// The folder that it applies in, relative to the source.
    pub working_dir: String,
    /// Whether it is undone, not applied.
    pub reverse: bool,
    /// Where it is declared, as `file:line`.
    pub declared_at: String,
}

/// Where a patch is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum PatchSource {
    /// Beside the recipe.
    File(PathBuf),
    /// On a server. It is to be unpacked if the recipe gives `archive_sha256`.
    Download(Archive),
    /// It should be at this path. That matters only if the patch applies.
    Missing(PathBuf),
}

/// `depends_on(dependency, patches=..., when=...)`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DependencyPatch {
    /// The dependency.
    pub dependency: Spec,
    /// What the dependent must match.
    pub when: Spec,
    /// The patch, whose own condition is on the dependency.
    pub patch: Patch,
}

impl Recipe {
    /// The recipe's file.
    pub fn path(&self) -> &std::path::Path {
        self.rules.files[0].as_ref()
    }

    /// Stands for the state of the recipe in a store entry's record, so that an edit can be told.
    pub fn fingerprint(&self) -> String {
        Digest::of_bytes(&[*self.digest.as_bytes(), *self.declarations.as_bytes()].concat())
            .to_string()
    }

    /// `file:line` of one of its directives.
    pub fn locate(&self, origin: Origin) -> String {
        format!(
            "{}:{}",
            self.rules.files[usize::from(origin.file)],
            origin.line
        )
    }

    /// The source of a version that the recipe declares.
    pub fn source(&self, version: &Version) -> Option<&Fetch> {
        self.sources
            .iter()
            .find(|(declared, _)| declared == version)
            .map(|(_, fetch)| fetch)
    }

    /// The source of `node`, which may ask for a git reference or, by variant, for a commit.
    pub fn source_of(&self, node: &Node) -> Fetch {
        let commit = node.variants.get("commit").map(ToString::to_string);
        let mut git = match (self.source(&node.version), &self.git) {
            (Some(Fetch::Git(git)), _) => git.clone(),
            (Some(fetch), _) if node.git_ref.is_none() => return fetch.clone(),
            (_, Some(git)) if node.git_ref.is_some() => git.clone(),
            (_, None) if node.git_ref.is_some() => {
                return Fetch::Unsupported("its recipe names no git repository".into());
            }
            (None, _)
                if self
                    .sources
                    .iter()
                    .all(|(_, fetch)| *fetch == Fetch::Nothing) =>
            {
                return Fetch::Nothing;
            }
            _ => return Fetch::Unsupported(format!("its recipe has no version {}", node.version)),
        };
        if let Some(reference) = node.git_ref.as_deref() {
            let is_commit =
                reference.len() == 40 && reference.bytes().all(|b| b.is_ascii_hexdigit());
            let named = Some(reference.to_owned());
            (git.commit, git.branch) = if is_commit {
                (named, None)
            } else {
                (None, named)
            };
            git.tag = None;
        }
        Fetch::Git(Git {
            commit: commit.or(git.commit),
            ..git
        })
    }

    /// The resources that the vertex at `position` needs.
    pub fn resources_of(&self, graph: &Graph, position: usize) -> Vec<&Resource> {
        self.resources
            .iter()
            .filter(|resource| graph.satisfies(position, &resource.when))
            .collect()
    }

    /// Its own patches that apply to the vertex at `position`.
    pub fn patches_of(&self, graph: &Graph, position: usize) -> Vec<&Patch> {
        self.patches
            .iter()
            .filter(|patch| graph.satisfies(position, &patch.when))
            .collect()
    }

    /// The patches that it, as the vertex at `position`, needs in its direct `dependency`.
    pub fn patches_for(&self, graph: &Graph, position: usize, dependency: usize) -> Vec<&Patch> {
        let applies = |wanted: &&DependencyPatch| {
            graph.satisfies(position, &wanted.when)
                && graph.satisfies(dependency, &wanted.dependency)
                && graph.satisfies(dependency, &wanted.patch.when)
        };
        self.dependency_patches
            .iter()
            .filter(applies)
            .map(|wanted| &wanted.patch)
            .collect()
    }
}
