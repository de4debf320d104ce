//! A generation that is being put together.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use hstore_spec::{EnvOp, Node as SpecNode};

use super::generation::MANIFESTS;
use super::layout::{LinkTree, Node};
use super::{Generation, Manifest, Packages, Profile, ProfileRoot, View, support};
use crate::disk::{self, PendingDir, Restriction};
use crate::format::{Digest, METADATA_DIRECTORY};
use crate::{Entry, Result};

/// What the next generation is to hold. A lease must hold its entries until it is committed.
#[derive(Debug, Clone, Default)]
pub struct Draft {
    command: String,
    project: Option<PathBuf>,
    roots: Vec<ProfileRoot>,
    kept: Vec<Entry>,
    views: Vec<(PathBuf, Packages)>,
    variables: Vec<EnvOp>,
    files: BTreeMap<PathBuf, Vec<u8>>,
    restricted: BTreeMap<PathBuf, Restriction>,
}

impl Draft {
    /// An empty generation. `command` is what its history will say made it.
    pub fn new(command: impl Into<String>) -> Self {
        Self {
            command: command.into(),
            ..Self::default()
        }
    }

    /// Marks it as made from a project's file, which `install` and its kin then refer the user to.
    pub fn set_project(&mut self, file: &Path) {
        self.project = Some(file.to_owned());
    }

    /// Records a request and its answer, which an external has no entry for. It links nothing.
    pub fn keep(&mut self, root: ProfileRoot, entry: Option<&Entry>) {
        self.roots.push(root);
        self.kept.extend(entry.cloned());
    }

    /// Merges packages under a directory of the generation, or at its top if that is empty.
    pub fn link(&mut self, directory: impl Into<PathBuf>, packages: Packages) {
        self.views.push((directory.into(), packages));
    }

    /// Lets `complete` add to the variables of each external that a view was asked to hold.
    pub fn complete_externals<E>(
        &mut self,
        mut complete: impl FnMut(&mut SpecNode) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut chosen = self
            .views
            .iter_mut()
            .flat_map(|(_, packages)| &mut packages.chosen_externals);
        chosen.try_for_each(&mut complete)
    }

    /// Sets changes to the environment that follow those of the first view.
    pub fn set_environment(&mut self, variables: Vec<EnvOp>) {
        self.variables = variables;
    }

    /// Adds a file.
    pub fn write(&mut self, path: impl Into<PathBuf>, contents: impl Into<Vec<u8>>) {
        self.files.insert(path.into(), contents.into());
    }

    /// Closes one of its files from the start. Like the restriction of an entry, this is in no digest.
    pub fn restrict(&mut self, path: impl Into<PathBuf>, restriction: Restriction) {
        self.restricted.insert(path.into(), restriction);
    }

    /// The manifest of the generation, all but the digest of its tree.
    pub(super) fn describe(&self, profile: &Profile, parent: Option<u64>) -> Result<Manifest> {
        let viewed = self
            .views
            .iter()
            .flat_map(|(_, packages)| &packages.closure);
        let entries: Vec<_> = viewed.chain(&self.kept).cloned().collect();
        let closure = profile.store.closure(&entries)?;
        let upstream = closure.iter().filter(|entry| !profile.store.owns(entry));
        let view = |(directory, packages): &(PathBuf, Packages)| View {
            directory: directory.clone(),
            linked: packages
                .linked
                .iter()
                .map(|entry| entry.id().clone())
                .collect(),
            externals: packages.chosen_externals.clone(),
        };
        let environment = match self.views.first() {
            Some((directory, packages)) => {
                packages.environment_through(&profile.path().join(directory))?
            }
            None => Vec::new(),
        };
        Ok(Manifest {
            format: Manifest::FORMAT,
            parent,
            created: jiff::Timestamp::now().as_second(),
            command: self.command.clone(),
            project: self.project.clone(),
            roots: self.roots.clone(),
            views: self.views.iter().map(view).collect(),
            variables: self.variables.clone(),
            environment: [environment, self.variables.clone()].concat(),
            files: self
                .files
                .iter()
                .map(|(path, contents)| (path.clone(), Digest::of(contents)))
                .collect(),
            closure: closure.iter().map(|entry| entry.id().clone()).collect(),
            upstream: upstream.map(|entry| entry.directory().to_owned()).collect(),
            tree: LinkTree::default().digest(),
            lendable: BTreeMap::new(),
        })
    }

    /// Writes the generation under a temporary name. `earlier` is a tree to share links with, and
    /// `lender` one to borrow folders from.
    pub(super) fn materialize(
        &self,
        generation: &mut Generation,
        earlier: Option<&Path>,
        lender: Option<&Generation>,
    ) -> Result<PendingDir> {
        let mut layout = self.layout(generation)?;
        generation.manifest.tree = layout.digest();
        match lender {
            Some(lender) if layout.borrow_from(lender)? => {
                generation.manifest.format = Manifest::BORROWING_FORMAT;
            }
            _ => generation.manifest.lendable = layout.lendable_folders(),
        }
        let mut contents = serde_json::to_vec(&generation.manifest).map_err(io::Error::from)?;
        contents.push(b'\n');
        for name in MANIFESTS {
            let file = Node::File {
                contents: contents.clone(),
                executable: false,
            };
            layout.insert(&Path::new(METADATA_DIRECTORY).join(name), file)?;
        }
        disk::create_public_dir_all(generation.path.parent().unwrap_or(&generation.path))?;
        let pending = PendingDir::create(&generation.path)?;
        let restricted = self.restricted.iter();
        let restricted = restricted.map(|(path, &to)| (pending.path().join(path), to));
        layout.write(pending.path(), earlier, &restricted.collect())?;
        Ok(pending)
    }

    fn layout(&self, generation: &Generation) -> Result<LinkTree> {
        let mut layout = LinkTree::default();
        // A view at the top comes first, so that it cannot replace the directory of another.
        let mut views: Vec<_> = self.views.iter().collect();
        views.sort_by_key(|(directory, _)| directory);
        for (directory, packages) in views {
            let mut merged = packages.merge()?;
            let (view, venv) = (generation.path.join(directory), packages.venv());
            packages.add_launchers(&mut merged, &view, venv.as_ref())?;
            if let Some(venv) = venv {
                let stable = generation.stable_path().join(directory);
                venv.write(&mut merged, &view, &stable)?;
            }
            // A generation's variables are those of its first view.
            if self
                .views
                .first()
                .is_some_and(|(first, _)| first == directory)
            {
                support::add_to(&mut merged)?;
            }
            layout.open(directory)?.0.append(&mut merged.0);
        }
        for (path, contents) in &self.files {
            layout.insert(
                path,
                Node::File {
                    contents: contents.clone(),
                    executable: false,
                },
            )?;
        }
        layout.open(Path::new(METADATA_DIRECTORY))?;
        Ok(layout)
    }
}
