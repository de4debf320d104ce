//! `hstore module refresh`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use clap::{Args, Subcommand, ValueEnum};
use hstore_builder::sync::{Layout, Realised, modules::Files};
use hstore_diagnostic::{Context as _, Error, Result, diagnostic};
use hstore_project::{
    Remarks,
    modules::{System, Tree},
};
use hstore_store::{disk, format::Digest};
use serde::Serialize;

use super::profile::current;
use crate::context::Context;
use crate::project::{self, links};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Write the module files of a project or a profile, and print the folders to `module use`
    Refresh(Refresh),
}

#[derive(Args)]
pub(crate) struct Refresh {
    /// A project's file or folder [default: the nearest, or else the default profile]
    file: Option<PathBuf>,
    /// Write them for this profile
    #[arg(short, long, value_name = "NAME", conflicts_with = "file")]
    profile: Option<String>,
    /// Write them for this system [default: those that `modules` enables, or else both]
    #[arg(long, value_enum)]
    system: Option<SystemName>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum SystemName {
    /// Lmod, with files in Lua
    Lmod,
    /// Environment Modules, with files in Tcl
    Tcl,
}

#[derive(Serialize)]
struct FolderJson {
    set: String,
    system: String,
    path: PathBuf,
}

impl Command {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let Self::Refresh(refresh) = self;
        let written = match (
            &refresh.profile,
            refresh.file.clone().or_else(project::nearest),
        ) {
            (None, Some(file)) => refresh.for_project(context, &file)?,
            (name, _) => refresh.for_profile(context, name.as_deref())?,
        };
        let folders = written.into_iter().flat_map(|(tree, files)| {
            files.entrances.into_iter().map(move |path| FolderJson {
                set: tree.set.clone(),
                system: tree.system.to_string(),
                path,
            })
        });
        match (refresh.json, refresh.system) {
            (true, _) => context.ui.json(&folders.collect::<Vec<_>>()),
            (_, Some(_)) => context
                .ui
                .table(folders.map(|folder| [folder.path.display().to_string()])),
            (_, None) => context
                .ui
                .table(folders.map(|folder| [folder.system, folder.path.display().to_string()])),
        }
    }
}

impl Refresh {
    fn wants(&self, tree: &Tree, all: &[Tree]) -> bool {
        let is_asked = |tree: &Tree| {
            matches!(
                (self.system, tree.system),
                (None, _)
                    | (Some(SystemName::Lmod), System::Lmod)
                    | (Some(SystemName::Tcl), System::Tcl)
            )
        };
        is_asked(tree)
            && (tree.enabled || !all.iter().any(|other| other.enabled && is_asked(other)))
    }

    /// A project's modules belong to its generation, so new ones make a new generation.
    fn for_project(&self, context: &Context, file: &Path) -> Result<Vec<(Tree, Files)>> {
        let (project, store) = (context.read_project(Some(file))?, context.store()?);
        let profile = context.project_profile(&project.file)?;
        let requests = || project.roots().map(|root| &root.spec);
        let generation = profile.current()?.filter(|current| {
            current
                .roots
                .iter()
                .map(|root| &root.request)
                .eq(requests())
        });
        let generation = generation.with_context(|| {
            diagnostic!(
                "the roots of {} are not the ones in use",
                project.file.display(),
                hint = "run `hstore sync`"
            )
        })?;
        let layout = Layout::new(&project, &profile, |tree| {
            self.wants(tree, &project.modules)
        });
        links::check(&layout.links(), &profile, Some(&project.file))?;

        let (draft, trees) = layout.draft("module refresh", &Realised::of(&store, &generation)?)?;
        let switch = profile.commit(&draft)?;
        links::make(&layout.links())?;
        let verb = if switch.is_idle() {
            "Unchanged"
        } else {
            "Wrote"
        };
        context.ui.status(
            verb,
            format_args!(
                "modules in generation {} of {}",
                switch.to.number(),
                profile.name()
            ),
        );
        let written = layout.trees.into_iter().cloned().zip(trees);
        Ok(written
            .filter(|(tree, _)| self.wants(tree, &project.modules))
            .collect())
    }

    /// A profile's modules are under the home, and describe the generation that is current now.
    fn for_profile(&self, context: &Context, word: Option<&str>) -> Result<Vec<(Tree, Files)>> {
        let (store, profile) = (context.store()?, context.profile(word)?);
        let name = profile.name();
        let generation = current(&profile)?;
        if let Some(file) = &generation.project {
            return self.for_project(context, file);
        }
        let mut remarks = Remarks::default();
        let trees = Tree::from_settings(
            context.settings.value("modules").as_ref(),
            &context.surroundings(),
            &mut remarks,
        )?;
        remarks
            .warning()
            .into_iter()
            .for_each(|warning| context.ui.warn(warning));

        let realised = Realised::of(&store, &generation)?;
        let mut written = Vec::new();
        for tree in trees.iter().filter(|tree| self.wants(tree, &trees)) {
            let place = context
                .home()
                .join("modules")
                .join(name)
                .join(&tree.set)
                .join(tree.system.to_string());
            let links: BTreeMap<_, _> = tree
                .root
                .iter()
                .map(|root| (root.clone(), place.clone()))
                .collect();
            links::check(&links, &profile, None)?;
            let files = realised.modules(tree, tree.root.as_ref().unwrap_or(&place))?;
            replace_tree(&place, &files)?;
            links::make(&links)?;
            written.push((tree.clone(), files));
        }
        Ok(written)
    }
}

/// Makes `place` a link to a folder of `files`, so that nobody ever sees half of them.
fn replace_tree(place: &Path, files: &Files) -> Result<()> {
    let (parent, old) = (
        place.parent().unwrap_or(place),
        fs_err::read_link(place).ok(),
    );
    let digest = Digest::of(&serde_json::to_vec(&(place, &files.texts)).map_err(Error::foreign)?);
    let name = PathBuf::from(format!(".{digest}"));
    disk::create_public_dir_all(parent)?;
    let pending = disk::PendingDir::create(parent.join(&name))?;
    for (path, text) in &files.texts {
        let path = pending.path().join(path);
        disk::create_public_dir_all(path.parent().unwrap_or(&path))?;
        disk::write(&path, text.as_bytes())?;
    }
    pending.commit()?;
    disk::replace_symlink(&name, place)?;
    if let Some(old) = old.filter(|old| *old != name && old.iter().count() == 1) {
        disk::remove_tree(parent.join(old))?;
    }
    Ok(())
}
