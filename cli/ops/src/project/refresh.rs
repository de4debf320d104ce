//! Writing module files again, without a solve or a build.

use std::path::Path;

use hstore_diagnostic::{Context as _, Result, diagnostic};
use hstore_project::modules::System;

use super::generation::ProjectLayout;
use crate::modules::release::Index;
use crate::modules::{self, InstalledGraph, WrittenTree, is_wanted};
use crate::{Session, profile, project_file};

/// What the generations that this makes are said to be made by.
pub(super) const COMMAND: &str = "module refresh";

/// Writes the module files of the profile that `word` names; or else of the project in `file`, the
/// nearest project, or the default profile. With no `system`, the settings choose.
pub fn refresh_modules(
    session: &Session,
    word: Option<&str>,
    file: Option<&Path>,
    system: Option<System>,
) -> Result<Vec<WrittenTree>> {
    if word.is_none()
        && let Some(file) = file.map(Path::to_owned).or_else(project_file::nearest)
    {
        return for_project(session, &file, system);
    }
    let profile = profile::open(session, word)?;
    let generation = profile::current(&profile)?;
    match &generation.project {
        Some(file) => for_project(session, file, system),
        None => modules::write_for_profile(session, &profile, &generation, system),
    }
}

/// A project's modules belong to its generation, so new ones make a new generation.
fn for_project(session: &Session, file: &Path, system: Option<System>) -> Result<Vec<WrittenTree>> {
    let (project, store) = (project_file::read(session, Some(file))?, session.store()?);
    let profile = project_file::profile(session, &project.file)?;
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
    let layout = ProjectLayout::new(&project, &profile, |tree| {
        is_wanted(system, tree, &project.modules)
    });
    layout.check_links()?;

    let mut installed = InstalledGraph::of(&store, &generation.roots)?;
    installed.keep(&Index::read(generation.path())?.unwrap_or_default().kept);
    let (draft, trees) = layout.draft(&session.with_project(&project)?, COMMAND, &installed)?;
    let switch = profile.commit(&draft)?;
    layout.publish(session)?;
    let verb = if switch.is_idle() {
        "Unchanged"
    } else {
        "Wrote"
    };
    session.status(
        verb,
        format_args!(
            "modules in generation {} of {}",
            switch.to.number(),
            profile.name()
        ),
    );
    let written = layout.trees.iter().zip(trees);
    let wanted = written.filter(|(tree, _)| is_wanted(system, tree, &project.modules));
    Ok(wanted.map(|(_, written)| written).collect())
}
