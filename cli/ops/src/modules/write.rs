//! Writing a profile's module files.

use std::collections::BTreeMap;

use hstore_diagnostic::Result;
use hstore_project::IgnoredKeys;
use hstore_project::modules::{System, Tree};
use hstore_store::profile::{Generation, Profile};

use super::release::{Place, Restrictions};
use super::{InstalledGraph, InstalledPackages, Layout, Neighbours, WrittenTree, is_wanted};
use crate::{Session, links};

/// The trees that the settings describe for profiles.
pub(crate) fn trees_of_settings(
    session: &Session,
    ignored_keys: &mut IgnoredKeys,
) -> Result<Vec<Tree>> {
    let table = session.config.settings.value("modules");
    Ok(Tree::from_settings(
        table.as_ref(),
        &session.interpolation(),
        ignored_keys,
    )?)
}

/// A profile's modules are under the home, and describe the generation that is current now.
pub(crate) fn write_for_profile(
    session: &Session,
    profile: &Profile,
    generation: &Generation,
    system: Option<System>,
) -> Result<Vec<WrittenTree>> {
    let store = session.store()?;
    let mut ignored_keys = IgnoredKeys::default();
    let trees = trees_of_settings(session, &mut ignored_keys)?;
    ignored_keys
        .warning()
        .into_iter()
        .for_each(|warning| session.warn(warning));

    let installed = InstalledGraph::of(&store, &generation.roots)?;
    let (graph, prefixes) = (&installed.graph, &installed.prefixes);
    let packages = InstalledPackages {
        graph,
        prefixes,
        packages: &installed.packages(session)?,
    };
    let mut written = Vec::new();
    for tree in trees.iter().filter(|tree| is_wanted(system, tree, &trees)) {
        let place = Place::of_profile(profile, tree);
        let links: BTreeMap<_, _> = tree
            .root
            .iter()
            .map(|root| (root.clone(), place.link().to_owned()))
            .collect();
        links::check(&links, profile, None)?;
        let layout = Layout::new(
            tree,
            graph,
            prefixes,
            &installed.held_over,
            &Neighbours::default(),
        )?;
        layout
            .warnings
            .iter()
            .for_each(|warning| session.warn(warning.as_str()));
        let root = tree.root.as_deref().unwrap_or(place.link());
        let files = layout.files(&packages, root)?;
        let closed = Restrictions::read(session)?.closed_files(&files);
        place.lock()?.replace(files.texts(), &closed)?;
        links::make(&links)?;
        written.push(WrittenTree::new(tree, &files, root));
    }
    Ok(written)
}
