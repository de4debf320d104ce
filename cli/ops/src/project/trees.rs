//! The local trees that a project builds packages from.

use std::collections::BTreeMap;
use std::path::PathBuf;

use hstore_builder::source::LocalSource;
use hstore_diagnostic::{Context as _, Result, diagnostic};
use hstore_project::Project;
use hstore_spec::Name;

use crate::Session;

/// The source of each package under `develop`, as it is now.
pub(super) fn sources(session: &Session, project: &Project) -> Result<BTreeMap<Name, LocalSource>> {
    let mut sources = BTreeMap::new();
    for tree in &project.develop {
        let excluded = own_paths(session, project)?;
        let source = LocalSource::open_without(&tree.path, &excluded).with_context(|| {
            diagnostic!(
                "{}: cannot develop {}",
                tree.place,
                tree.name,
                hint = "put its source there, or set `path`"
            )
        })?;
        sources.insert(tree.name.clone(), source);
    }
    Ok(sources)
}

/// What hstore itself writes. Were it part of a tree, each sync would call for another.
pub(super) fn own_paths(session: &Session, project: &Project) -> Result<Vec<PathBuf>> {
    let file = std::path::absolute(&project.file)?;
    let views = project.views.iter().filter_map(|view| view.root.clone());
    let modules = project.modules.iter().filter_map(|tree| tree.root.clone());
    let others = [Project::lock_path(&file), file, session.home().to_owned()];
    Ok(views.chain(modules).chain(others).collect())
}
