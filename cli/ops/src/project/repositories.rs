//! The repositories that a lock names, and which of them stand in for the user's own.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use hstore_builder::source::git::{self, WorkTree};
use hstore_config::{RepositoryConfig, SPACK};
use hstore_diagnostic::Result;
use hstore_loader::Repository;
use hstore_project::Project;
use hstore_project::lock::{Lock, LockedRepository};

use crate::Session;
use crate::repo::short;
use crate::session::repositories::{self, SPACK_NAMESPACE};

/// Which commits the recipes are taken from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Commits {
    /// The lock's.
    Locked,
    /// The user's own where they have the repository, and else the lock's.
    Users,
    /// The user's own where they have the repository, and else the newest of its branch.
    Newest,
}

/// The repositories of one command in a project.
pub(super) struct Repositories {
    /// Those of the settings and of the project, and any that were taken from the lock.
    pub(super) sources: Vec<RepositoryConfig>,
    /// Whether one of the user's has given way to the lock's commit.
    pub(super) overrule_user: bool,
    /// Each that the lock names and `sources` lacks, with the position of the one in its way.
    wanted: Vec<(LockedRepository, Option<usize>)>,
    /// Those that were taken from the lock as they are.
    taken: Vec<LockedRepository>,
    commits: Commits,
    /// The lock's folder, where its relative paths start.
    folder: PathBuf,
}

impl Repositories {
    /// Those of `session`, with the project's own at `commits`.
    pub(super) fn new(
        session: &Session,
        project: &Project,
        lock: Option<&Lock>,
        commits: Commits,
    ) -> Result<Self> {
        let mut folder = std::path::absolute(&project.file)?;
        folder.pop();
        let mut this = Self {
            sources: Vec::new(),
            overrule_user: false,
            wanted: Vec::new(),
            taken: Vec::new(),
            commits,
            folder,
        };
        let locked = lock.map_or(&[][..], |lock| &lock.repositories);
        for mut source in session.config.repositories()? {
            if source.is_projects() && source.git.is_some() && source.commit.is_none() {
                source.commit = this.commit_of_branch(session, &source, locked);
            }
            this.sources.push(source);
        }
        for locked in locked.iter().filter(|locked| !locked.declared) {
            let has_it = |source: &_| has_namespace(session, source, &locked.namespace);
            let position = this.sources.iter().position(has_it);
            // A folder is there to be edited, so the user's own is always read as it is.
            let gives_way = |source: &RepositoryConfig| {
                commits == Commits::Locked
                    && source.git.is_some()
                    && !source.is_projects()
                    && locked.commit.is_some()
                    && locked.commit != repositories::pinned_commit(session, source)
            };
            if position.is_none_or(|position| gives_way(&this.sources[position])) {
                this.wanted.push((locked.clone(), position));
            }
        }
        Ok(this)
    }

    /// The commit of a branch or tag that the project names.
    fn commit_of_branch(
        &self,
        session: &Session,
        source: &RepositoryConfig,
        locked: &[LockedRepository],
    ) -> Option<String> {
        let is_same = |locked: &&LockedRepository| {
            locked.git == self.address(source) && locked.rev.as_deref() == source.revision()
        };
        let held = locked.iter().find(is_same)?.commit.clone();
        if self.commits != Commits::Newest {
            return held;
        }
        repositories::fetch(session, source, source.revision())
            .inspect_err(|error| session.warn(error.flatten()))
            .ok()
            .or(held)
    }

    /// Whether the lock names any that `sources` lacks.
    pub(super) fn fall_short(&self) -> bool {
        !self.wanted.is_empty()
    }

    /// Adds those, fetching them if need be. One that cannot be had is only a warning, since what
    /// is installed or cached needs no recipe.
    pub(super) fn complete(&mut self, session: &Session) {
        for (locked, position) in std::mem::take(&mut self.wanted) {
            let own = position.map(|position| RepositoryConfig {
                commit: locked.commit.clone(),
                ..self.sources[position].clone()
            });
            let (mut found, mut failure) = (None, None);
            for mut source in own.into_iter().chain(self.ways_to(&locked)) {
                match open(session, &mut source) {
                    Ok(all) if all.iter().any(|it| it.namespace() == locked.namespace) => {
                        found = Some(source);
                        break;
                    }
                    outcome => failure = failure.or(outcome.err()),
                }
            }
            let name = &locked.namespace;
            let Some(source) = found else {
                let cause = failure.map(|error| format!(": {}", error.flatten()));
                session.warn(format_args!(
                    "the lock's repository `{name}` cannot be had{}",
                    cause.unwrap_or_default()
                ));
                session.hint("`hstore repo add` takes a copy of it, as a folder or a git URL");
                continue;
            };
            let place = match (&source.commit, &source.path) {
                (Some(commit), _) => format!("at {}", short(commit)),
                (_, path) => format!("in {}", path.as_deref().unwrap_or(&self.folder).display()),
            };
            session.status("Using", format_args!("the lock's `{name}` {place}"));
            if source.commit == locked.commit || self.commits != Commits::Newest {
                self.taken.push(locked);
            }
            self.overrule_user |= position.is_some();
            match position {
                Some(position) => self.sources[position] = source,
                None => self.sources.push(source),
            }
        }
    }

    /// The settings under which a locked repository may be had, the nearest first.
    fn ways_to(&self, locked: &LockedRepository) -> Vec<RepositoryConfig> {
        let commit = (locked.commit.clone()).filter(|_| self.commits != Commits::Newest);
        let in_git = |url: &str| RepositoryConfig {
            name: locked.namespace.clone(),
            git: Some(match url {
                url if url == SPACK || url.contains(':') => url.to_owned(),
                path => self.folder.join(path).display().to_string(),
            }),
            rev: locked.rev.clone(),
            commit: commit.clone(),
            paths: Vec::from_iter(locked.subdirectory.clone()),
            ..RepositoryConfig::default()
        };
        let mut ways = Vec::from_iter(locked.git.as_deref().map(in_git));
        if let Some(path) = locked.path.as_ref().map(|path| self.folder.join(path)) {
            let moved_on = commit.as_ref().and_then(|commit| {
                WorkTree::of(&path).filter(|tree| tree.commit != *commit || !tree.is_committed())
            });
            let folder = RepositoryConfig {
                name: locked.namespace.clone(),
                path: Some(path),
                ..RepositoryConfig::default()
            };
            match moved_on {
                Some(tree) => {
                    ways.insert(0, in_git(&tree.top.to_string_lossy()));
                    ways.push(folder);
                }
                None if folder.path.as_deref().is_some_and(Path::exists) => ways.insert(0, folder),
                None => ways.push(folder),
            }
        }
        ways
    }

    /// Makes `lock` name each repository that its recipes, or what they import, are in. Those that
    /// it names already stay, and one that is not in use is named as `earlier` does.
    pub(super) fn record(
        &self,
        session: &Session,
        lock: &mut Lock,
        earlier: Option<&Lock>,
    ) -> Result<()> {
        let mut unnamed = namespaces(session, lock)?;
        for named in &lock.repositories {
            unnamed.remove(&named.namespace);
        }
        for source in &self.sources {
            for repository in repositories::open_one(session, source)? {
                let namespace = repository.namespace();
                if unnamed.remove(namespace) {
                    let taken = self.taken.iter().find(|it| it.namespace == namespace);
                    let describe = || self.describe(session, source, &repository);
                    lock.repositories
                        .push(taken.cloned().unwrap_or_else(describe));
                }
            }
        }
        let earlier = earlier.iter().flat_map(|lock| &lock.repositories);
        let absent = earlier.filter(|named| unnamed.contains(&named.namespace));
        lock.repositories.extend(absent.cloned());
        lock.repositories
            .sort_by_key(|named| named.namespace == SPACK_NAMESPACE);
        Ok(())
    }

    fn describe(
        &self,
        session: &Session,
        source: &RepositoryConfig,
        repository: &Repository,
    ) -> LockedRepository {
        let root = repository.root();
        let mut locked = LockedRepository {
            namespace: repository.namespace().to_owned(),
            declared: source.is_projects(),
            ..LockedRepository::default()
        };
        if let Some(commit) = source
            .git
            .as_ref()
            .and_then(|_| repositories::pinned_commit(session, source))
        {
            let top = root.ancestors().find(|above| above.ends_with(&commit));
            locked.subdirectory = top.and_then(|top| Some(root.strip_prefix(top).ok()?.to_owned()));
            locked.git = self.address(source);
            locked.rev = source.revision().map(str::to_owned);
            locked.commit = Some(commit);
        } else {
            locked.path = Some(self.shown(source, root));
            // The project's own git repository has a new commit with each change of the lock.
            if let Some(tree) = WorkTree::of(root)
                && !self.folder.starts_with(&tree.top)
                && tree.is_committed()
            {
                locked.git = tree.origin();
                (locked.commit, locked.subdirectory) = (Some(tree.commit), Some(tree.within));
            }
        }
        (locked.subdirectory).take_if(|within| within.as_os_str().is_empty());
        locked
    }

    /// A git repository's address as a lock holds it.
    fn address(&self, source: &RepositoryConfig) -> Option<String> {
        let address = git::redact(source.git.as_deref()?);
        Some(self.shown(source, address.as_ref()).display().to_string())
    }

    /// A path that the project names is the same in each copy of the project.
    fn shown(&self, source: &RepositoryConfig, path: &Path) -> PathBuf {
        match path.strip_prefix(&self.folder) {
            Ok(within) if source.is_projects() => Path::new(".").join(within),
            _ => path.to_owned(),
        }
    }
}

/// Opens a repository. One in git that has no commit gets the newest.
fn open(session: &Session, source: &mut RepositoryConfig) -> Result<Vec<Repository>> {
    if source.git.is_some() && source.commit.is_none() {
        source.commit = Some(repositories::fetch(session, source, source.revision())?);
    }
    repositories::find(session, source)
}

fn has_namespace(session: &Session, source: &RepositoryConfig, namespace: &str) -> bool {
    let found = repositories::find(session, source).unwrap_or_default();
    found.iter().any(|each| each.namespace() == namespace)
}

/// The namespaces of a lock's recipes, and of the files that those import.
fn namespaces(session: &Session, lock: &Lock) -> Result<BTreeSet<String>> {
    let nodes = lock.graphs.iter().flat_map(|graph| &graph.nodes);
    let names: BTreeSet<_> = nodes
        .map(|vertex| (&vertex.node.namespace, &vertex.node.name))
        .collect();
    let (recipes, mut namespaces) = (session.recipes()?, BTreeSet::new());
    for (namespace, name) in names {
        namespaces.insert(namespace.to_string());
        // Spack's recipes import only each other, and there are many to read.
        if namespace != SPACK_NAMESPACE
            && let Ok(Some(recipe)) = recipes.get(&format!("{namespace}.{name}"))
        {
            namespaces.extend(recipe.snapshot.namespaces().map(ToString::to_string));
        }
    }
    Ok(namespaces)
}
