//! Which installed packages need another.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::sync::Arc;

use hstore_diagnostic::Result;
use hstore_spec::{Build, DepTypes, EntryHash, Link, Name};
use hstore_store::EntryId;

use crate::Session;

/// An installed package that links or runs the one that was asked about.
pub struct Dependent {
    /// The entry.
    pub id: EntryId,
    /// Its dependency on the shortest way there, unless it needs it directly.
    pub through: Option<Name>,
    /// The profiles and projects that have it as a root now, each as `-p` takes it.
    pub profiles: Vec<String>,
    /// Whether it is pinned.
    pub is_pinned: bool,
}

/// Those that need the package or virtual `name` directly, and then those that the user asked for
/// and that need it through others.
pub fn installed(session: &Session, name: &str) -> Result<Vec<Dependent>> {
    let store = session.store()?;
    let mut builds: Vec<Arc<Build>> = Vec::new();
    for package in store.names()? {
        builds.extend(store.summaries(&package)?.into_iter().map(|it| it.build));
    }
    let is_subject = |link: &Link| link.name == name || link.virtuals.iter().any(|it| it == name);
    let (mut above, mut queue) = (HashMap::<_, Vec<_>>::new(), VecDeque::new());
    for build in &builds {
        for link in (build.deps.iter()).filter(|link| link.types.intersects(DepTypes::RUNTIME)) {
            above.entry(link.hash).or_default().push(build);
            queue.extend(is_subject(link).then_some((build, None)));
        }
    }

    let pins: HashSet<_> = store.pins()?.iter().map(EntryId::hash).collect();
    let mut profiles = current_roots(session)?;
    let (mut seen, mut found) = (HashSet::new(), Vec::new());
    while let Some((build, through)) = queue.pop_front() {
        if seen.insert(build.hash) {
            let dependents = above.get(&build.hash).into_iter().flatten();
            queue.extend(dependents.map(|&other| (other, Some(build.node.name.clone()))));
            found.push(Dependent {
                id: EntryId::from(&**build),
                through,
                profiles: profiles.remove(&build.hash).unwrap_or_default(),
                is_pinned: pins.contains(&build.hash),
            });
        }
    }
    found.retain(|it| it.through.is_none() || it.is_pinned || !it.profiles.is_empty());
    Ok(found)
}

/// The profiles and projects that have each entry as a root now.
pub(crate) fn current_roots(session: &Session) -> Result<BTreeMap<EntryHash, Vec<String>>> {
    let mut roots = BTreeMap::<_, Vec<_>>::new();
    for profile in session.store()?.profiles()? {
        // A damaged profile is for `verify` to report.
        let Ok(Some(generation)) = profile.current() else {
            continue;
        };
        let file = generation.project.as_ref();
        let word = file.map_or(profile.name().to_owned(), |file| file.display().to_string());
        for root in &generation.roots {
            roots.entry(root.id.hash()).or_default().push(word.clone());
        }
    }
    Ok(roots)
}
