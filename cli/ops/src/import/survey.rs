//! Finding a Spack, and what of it hstore can use.

use std::path::{Path, PathBuf};

use hstore_builder::spack::{CacheOptions, Key, tree};
use hstore_config::{SPACK, expand_tilde, variable};
use hstore_diagnostic::{Context as _, Result, diagnostic, ensure};
use hstore_project::spack::{SpackMirror, SpackSettings};
use hstore_project::{GitRef, Import, Repository, RepositorySource};
use hstore_store::transport::{Location, oci::Reference};

use crate::cache::{NewCache, spack::described};
use crate::remotes::AccessOptions;
use crate::session::{remotes::access, spack::address};
use crate::{Session, host};

/// What there is to take over.
pub struct Survey {
    /// Where the Spack is.
    pub root: PathBuf,
    /// What becomes settings.
    pub items: Vec<Item>,
    /// The keys that Spack trusts, if it has a build cache to use them for.
    pub keys: Vec<Key>,
}

/// One thing to take over.
pub enum Item {
    /// A repository of recipes.
    Repository {
        /// What Spack calls it.
        name: String,
        /// Its folder or URL.
        location: String,
        /// What to fetch from the URL.
        rev: Option<String>,
    },
    /// The externals and preferences.
    Packages(Box<Import>),
    /// A mirror of sources.
    Mirror(NewCache),
    /// A build cache or an install tree.
    Cache(NewCache),
}

impl Item {
    pub(super) fn subject(&self) -> String {
        let named = |kind, new: &NewCache| {
            format!("the {kind} `{}`", new.name.as_deref().unwrap_or_default())
        };
        match self {
            Self::Repository { name, .. } => format!("the repository `{name}`"),
            Self::Packages(_) => "the externals and preferences".into(),
            Self::Mirror(new) => named("mirror", new),
            Self::Cache(new) => named(if new.in_place { "tree" } else { "cache" }, new),
        }
    }
}

impl Survey {
    /// Each thing's kind, its name and where it is, with no secret.
    pub fn rows(&self) -> Vec<[String; 3]> {
        let mut rows = Vec::new();
        let mut add =
            |kind: &str, name: &str, place: String| rows.push([kind.into(), name.into(), place]);
        for item in &self.items {
            match item {
                Item::Repository { name, location, .. } => {
                    add(
                        "repository",
                        name,
                        hstore_builder::source::git::redact(location).to_string(),
                    );
                }
                Item::Packages(import) => {
                    for each in &import.externals {
                        add(
                            "external",
                            each.spec.name.as_deref().unwrap_or_default(),
                            format!("{} {}", each.spec, host::place(&each.external)),
                        );
                    }
                    for (name, table) in &import.preferences {
                        let keys = table.as_table().into_iter().flat_map(|table| table.keys());
                        add(
                            "preferences",
                            name,
                            Vec::from_iter(keys.map(String::as_str)).join(", "),
                        );
                    }
                    for (key, value) in &import.settings {
                        add("setting", key, value.to_string());
                    }
                }
                Item::Mirror(new) | Item::Cache(new) => {
                    let kind = match item {
                        Item::Mirror(_) => "mirror",
                        _ if new.in_place => "install tree",
                        _ => "build cache",
                    };
                    let place = described(new).map(|remote| remote.name).unwrap_or_default();
                    add(kind, new.name.as_deref().unwrap_or_default(), place);
                }
            }
        }
        for key in &self.keys {
            add(
                "key",
                "",
                format!("{} of {}", key.fingerprint(), key.owner()),
            );
        }
        rows
    }
}

/// Reads the Spack in `root`, or else the user's. It is not run, and nothing of it is written.
pub fn survey(session: &Session, root: Option<&Path>) -> Result<Survey> {
    let root = find(root)?;
    let mut interpolation = session.interpolation();
    let cache = variable("SPACK_USER_CACHE_PATH").unwrap_or_else(|| "~/.spack".into());
    for (name, path) in [
        ("spack", &root),
        ("user_cache_path", &expand_tilde(cache.as_ref())),
    ] {
        interpolation
            .variables
            .insert(name, path.display().to_string());
    }
    let settings = SpackSettings::read(&root, &interpolation)?;
    host::warn_of_rest(session, &settings.packages);

    let mut items = Vec::from_iter(settings.repositories.into_iter().flat_map(repository));
    items.push(Item::Packages(settings.packages.into()));
    let own = ("spack".to_owned(), settings.tree);
    for (name, tree) in [own].into_iter().chain(settings.upstreams) {
        match tree::database(&tree) {
            Ok(_) => items.push(Item::Cache(NewCache {
                url: tree.display().to_string(),
                name: Some(name),
                in_place: true,
                ..NewCache::default()
            })),
            Err(_) => session.note(format_args!(
                "Spack has installed nothing in {}",
                tree.display()
            )),
        }
    }
    for mirror in &settings.mirrors {
        items.extend(parts(session, mirror));
    }
    let mut keys = Vec::new();
    if (items.iter()).any(|item| matches!(item, Item::Cache(new) if !new.in_place)) {
        let keyring = variable("SPACK_GNUPGHOME").map_or(root.join("opt/spack/gpg"), PathBuf::from);
        // Only a Spack's owner may read its keyring.
        keys = Key::in_keyring(&keyring).unwrap_or_else(|error| {
            session.warn(error.flatten().about("cannot read Spack's keys"));
            Vec::new()
        });
    }
    Ok(Survey { root, items, keys })
}

fn find(given: Option<&Path>) -> Result<PathBuf> {
    let on_path = || {
        let mut programs = Vec::from_iter(std::env::split_paths(&variable("PATH")?)).into_iter();
        let program =
            programs.find_map(|folder| fs_err::canonicalize(folder.join("spack")).ok())?;
        Some(program.parent()?.parent()?.to_owned())
    };
    let root = (given.map(expand_tilde))
        .or_else(|| variable("SPACK_ROOT").map(PathBuf::from))
        .or_else(on_path)
        .context(diagnostic!(
            "SPACK_ROOT is not set, and there is no `spack` on the PATH",
            hint = "give its folder: `hstore import spack ROOT`"
        ))?;
    ensure!(
        root.join("etc/spack").is_dir(),
        "{} is no Spack: it has no etc/spack",
        root.display(),
        hint = "`spack location --spack-root` prints the folder"
    );
    Ok(fs_err::canonicalize(root)?)
}

/// Spack's clone serves where there is one: it has the very recipes, and takes no network.
fn repository((repository, clone): (Repository, Option<PathBuf>)) -> Vec<Item> {
    let item = |location: String, rev| Item::Repository {
        name: repository.name.clone(),
        location,
        rev,
    };
    let folder = |path: &Path| item(path.display().to_string(), None);
    match (&repository.source, clone.filter(|it| it.is_dir())) {
        (RepositorySource::Path(path), _) => vec![folder(path)],
        (RepositorySource::Git { paths, .. }, Some(clone)) => match paths.as_slice() {
            [] => vec![folder(&clone)],
            paths => paths.iter().map(|path| folder(&clone.join(path))).collect(),
        },
        (RepositorySource::Git { url, reference, .. }, None) => {
            let name = |(GitRef::Commit(it) | GitRef::Tag(it) | GitRef::Branch(it)): GitRef| it;
            let location = url.clone().unwrap_or_else(|| SPACK.into());
            vec![item(location, reference.clone().map(name))]
        }
    }
}

/// The mirror of sources and the build cache that one of Spack's mirrors is.
fn parts(session: &Session, mirror: &SpackMirror) -> Vec<Item> {
    let name = &mirror.name;
    let new = || NewCache {
        url: mirror.url.clone(),
        name: Some(name.clone()),
        access: AccessOptions {
            endpoint: mirror.endpoint.clone(),
            aws_profile: mirror.aws_profile.clone(),
            ..AccessOptions::default()
        },
        ..NewCache::default()
    };
    if let Err(error) = described(&new()) {
        session.warn(error.flatten().about(format_args!("`{name}` is left out")));
        return Vec::new();
    }
    if mirror.has_login {
        session.note(format_args!(
            "the login for `{name}` is not copied; hstore takes one from ~/.netrc or AWS's files"
        ));
    }
    // By Spack's defaults a mirror may hold both, and most hold one.
    let holds_builds = mirror.has_builds && has_index(session, &new()).unwrap_or(true);
    let is_only_a_cache = Reference::is_meant(&mirror.url)
        || matches!(Location::parse(&mirror.url, Path::new("/")), Ok(Location::Directory(folder))
            if holds_builds && !has_sources(&folder));
    let mut items =
        Vec::from_iter((mirror.has_sources && !is_only_a_cache).then(|| Item::Mirror(new())));
    match (holds_builds, mirror.is_signed) {
        (true, true) => items.push(Item::Cache(new())),
        (true, false) => session.warn(diagnostic!(
            "the cache `{name}` is left out, since its builds are not signed",
            hint = "its owner signs them with `spack buildcache push --force --key KEY`"
        )),
        (false, _) => {}
    }
    items
}

fn has_index(session: &Session, cache: &NewCache) -> Result<bool> {
    let remote = described(cache)?;
    let options = CacheOptions {
        address: address(&remote)?,
        access: access(&remote),
        keys: Vec::new(),
    };
    options.has_index(&*session.network()?)
}

fn has_sources(folder: &Path) -> bool {
    let names = hstore_store::disk::names(folder).unwrap_or_default();
    (names.iter()).any(|name| !["v3", "blobs", "build_cache"].contains(&name.as_str()))
}
