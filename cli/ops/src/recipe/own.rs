//! The repository of the user's own, into which recipes are written.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hstore_author::names;
use hstore_config::expand_tilde;
use hstore_diagnostic::{Result, bail, ensure};
use hstore_loader::Repository;
use hstore_store::disk;
use nix::unistd::{AccessFlags, access, getuid};

use super::RECIPE_FILE;
use crate::session::repositories::{self, SPACK_NAMESPACE};
use crate::{Session, repo};

/// The namespace of the repository that is made for a user who has none.
const DEFAULT_NAME: &str = "local";

/// Whether it is a folder of this user's, and not a copy of Spack's.
pub(super) fn is_own(repository: &Repository) -> bool {
    let is_owned =
        fs_err::metadata(repository.root()).is_ok_and(|it| it.uid() == getuid().as_raw());
    is_owned
        && !repository.is_pinned()
        && repository.namespace() != SPACK_NAMESPACE
        && is_writable(repository.root())
}

pub(super) fn is_writable(path: &Path) -> bool {
    access(path, AccessFlags::W_OK).is_ok()
}

/// The repository that `--repo` names, by its name or its folder. Without that it is the user's
/// first that `suits`. One that does not exist yet is made, for this version of the API, and added.
pub(super) fn choose(
    session: &Session,
    named: Option<&str>,
    api: u8,
    suits: impl Fn(&Repository) -> bool,
) -> Result<Repository> {
    let Some(named) = named else {
        let recipes = session.recipes()?;
        let all = recipes.repositories();
        if let Some(own) = all.iter().find(|each| is_own(each) && suits(each)) {
            return Ok(own.clone());
        }
        // A shared home has one settings file, and so one such repository.
        let name = if api == 1 {
            format!("{DEFAULT_NAME}_v1")
        } else {
            DEFAULT_NAME.into()
        };
        return create(session, &session.home().join("recipes").join(name), api);
    };
    let configs = session.repositories()?;
    let found = match configs.iter().find(|config| config.name == named) {
        Some(config) => repositories::open_one(session, config)?.remove(0),
        None if named.contains('/') || Path::new(named).is_dir() => {
            create(session, &expand_tilde(Path::new(named)), api)?
        }
        None => bail!(
            "there is no repository `{named}`",
            hint = "`--repo ./{named}` makes one in that folder"
        ),
    };
    ensure!(
        !found.is_pinned(),
        "the repository `{named}` is pinned to a commit",
        hint = "name a folder with `--repo`, or leave it out"
    );
    Ok(found)
}

/// Makes `folder` a repository unless it is one, and adds it to the settings unless it is there.
fn create(session: &Session, folder: &Path, api: u8) -> Result<Repository> {
    use hstore_loader::Error::{MissingRepository, NotARepository};
    if let Err(MissingRepository(folder) | NotARepository(folder)) = Repository::find(folder, false)
    {
        let name = names::package(&folder.file_name().unwrap_or_default().to_string_lossy());
        let namespace = match &*name {
            "" | "core" | "loose" | SPACK_NAMESPACE => format!("my_{name}"),
            name => names::folder(name, 2),
        };
        disk::create_dir_all(folder.join("packages"))?;
        disk::write(
            folder.join("repo.yaml"),
            format!("repo:\n  namespace: {namespace}\n  api: v{api}.0\n"),
        )?;
    }
    let found = Repository::find(folder, false)?.remove(0);
    if session
        .recipes()?
        .repositories()
        .iter()
        .all(|known| known.root() != found.root())
    {
        repo::register(session, folder, found.namespace())?;
    }
    Ok(found)
}

/// Where `repository` has the recipe `name`, or would have it.
pub(super) fn place(repository: &Repository, name: &str) -> PathBuf {
    let folder = || {
        repository
            .packages()
            .join(names::folder(name, repository.api()))
    };
    repository
        .locate(name)
        .unwrap_or_else(|| folder().join(RECIPE_FILE))
}
