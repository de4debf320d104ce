//! Checking a generation against its manifest, and making it again.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use hstore_spec::Spec;

use super::generation::{MANIFESTS, read_manifest, variants_of};
use super::layout::LinkTree;
use super::{Draft, Generation, Manifest, Packages, Profile, ProfileRoot};
use crate::disk::Restriction;
use crate::format::{Digest, EntryId, ROOT_WIDTH, StoreRoot};
use crate::{Entry, Error, Lease, Result};

impl Profile {
    /// Whether a generation's manifests, links and files are as they were made, and lead somewhere.
    pub(crate) fn is_sound(&self, number: u64) -> Result<bool> {
        let path = self.generation_path(number);
        let [first, second] = MANIFESTS.map(|name| read_manifest(&path, name));
        let (Some(manifest), Some(copy)) = (first?, second?) else {
            return Ok(false);
        };
        let generation = Generation {
            number,
            path,
            manifest,
        };
        let tree = LinkTree::read(&generation.path)?;
        Ok(generation.manifest == copy
            && generation.collected_upstream().is_empty()
            && tree.digest() == generation.tree
            && !self.leads_astray(&generation, &tree))
    }

    /// Makes a generation again under its own number. Its entries must be sound.
    ///
    /// Returns the files that its project wrote into it, and that are lost.
    pub fn repair(&self, lease: &Lease, number: u64) -> Result<Vec<PathBuf>> {
        let _lock = self.lock()?;
        let (draft, old) = match self.generation(number) {
            Ok(old) => (self.draft_from_manifest(lease, &old)?, Some(old.manifest)),
            Err(Error::DamagedGeneration { .. }) => (self.draft_from_links(lease, number)?, None),
            Err(error) => return Err(error),
        };
        let mut manifest = draft.describe(self, None)?;
        let mut lost = Vec::from_iter(old.iter().flat_map(|old| old.files.keys().cloned()));
        lost.retain(|path| !manifest.files.contains_key(path));
        if let Some(Manifest {
            parent,
            created,
            command,
            project,
            ..
        }) = old
        {
            manifest = Manifest {
                parent,
                created,
                command,
                project,
                ..manifest
            };
        }
        let mut generation = Generation {
            number,
            path: self.generation_path(number),
            manifest,
        };
        draft.materialize(&mut generation, None, None)?.replace()?;
        Ok(lost)
    }

    /// Whether a link leads to a root that the generation does not know, as after a move of the home.
    fn leads_astray(&self, generation: &Generation, tree: &LinkTree) -> bool {
        let upstream = generation.upstream.iter().filter_map(|path| path.parent());
        let known: HashSet<_> = upstream.chain([self.store.root()]).collect();
        let roots = tree.targets().into_iter().filter_map(|target| {
            let root = target.to_str()?.get(..ROOT_WIDTH)?;
            Some(Path::new(root)).filter(|root| !known.contains(root))
        });
        roots.filter_map(StoreRoot::parse).next().is_some()
    }

    fn draft_from_manifest(&self, lease: &Lease, old: &Generation) -> Result<Draft> {
        let mut draft = Draft::default();
        draft.set_environment(old.variables.clone());
        for root in &old.roots {
            let ids = if root.external.is_some() {
                &[]
            } else {
                std::slice::from_ref(&root.id)
            };
            draft.keep(root.clone(), lease.require(ids)?.first());
        }
        for view in &old.views {
            let packages =
                Packages::exactly(&self.store, &lease.require(&view.linked)?, &view.externals)?;
            draft.link(&view.directory, packages);
        }
        // A written file that is damaged is lost. Without it, the project's next sync differs.
        for (path, contents) in intact_files(old.path(), &old.files) {
            if let Some(restriction) = Restriction::of(&old.path().join(&path))? {
                draft.restrict(&path, restriction.or_owner());
            }
            draft.write(path, contents);
        }
        Ok(draft)
    }

    /// With no manifest left, the links say what was on view. Roots are what nothing else needs.
    fn draft_from_links(&self, lease: &Lease, number: u64) -> Result<Draft> {
        let mut layout = LinkTree::read(&self.generation_path(number))?;
        layout
            .0
            .retain(|name, _| name != crate::format::METADATA_DIRECTORY);
        let parts = layout.targets().into_iter().flat_map(Path::iter);
        let hashes: HashSet<_> = parts
            .filter_map(|part| EntryId::hash_in(part.to_str()?))
            .collect();
        let mut entries = self.store.entries()?;
        entries.retain(|entry| hashes.contains(&entry.hash()));
        let needed: HashSet<_> = entries
            .iter()
            .flat_map(|entry| entry.record().references.clone())
            .collect();
        let roots: Vec<_> = entries
            .iter()
            .map(Entry::id)
            .filter(|id| !needed.contains(id))
            .cloned()
            .collect();
        let roots = lease.require(&roots)?;
        let mut draft = Draft::new("verify --repair");
        for entry in &roots {
            let (request, variants) = (Spec::named(&entry.node().name), variants_of(entry.node()));
            draft.keep(
                ProfileRoot {
                    request,
                    id: entry.id().clone(),
                    variants,
                    external: None,
                },
                Some(entry),
            );
        }
        draft.link("", Packages::new(&self.store, &roots, &[])?);
        Ok(draft)
    }
}

fn intact_files(generation: &Path, files: &BTreeMap<PathBuf, Digest>) -> Vec<(PathBuf, Vec<u8>)> {
    let read = |(path, digest): (&PathBuf, &Digest)| {
        let contents = fs_err::read(generation.join(path)).ok()?;
        (Digest::of(&contents) == *digest).then(|| (path.clone(), contents))
    };
    files.iter().filter_map(read).collect()
}
