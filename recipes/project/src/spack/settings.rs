//! The settings of a whole Spack, merged from its scopes as Spack merges them.

use std::path::{Path, PathBuf};

use crate::document::{Entry, Value};
use crate::error::{Position, Result};
use crate::ignored::IgnoredKeys;
use crate::interpolation::{Interpolation, Scope};
use crate::sources::{self, Repository, RepositorySource};
use crate::{Import, layers};

/// What a Spack has, and where.
#[derive(Debug)]
pub struct SpackSettings {
    /// Its repositories. The first has precedence, and one in git comes with where it may be cloned.
    pub repositories: Vec<(Repository, Option<PathBuf>)>,
    /// Its mirrors, but for the public one.
    pub mirrors: Vec<SpackMirror>,
    /// The root of its install tree, which may not exist.
    pub tree: PathBuf,
    /// The name and root of each other tree that it uses.
    pub upstreams: Vec<(String, PathBuf)>,
    /// Its externals and preferences.
    pub packages: Import,
}

/// A mirror of Spack's, which may hold sources, builds or both.
#[derive(Debug)]
pub struct SpackMirror {
    /// Its name.
    pub name: String,
    /// Where it is read from: a URL, or an absolute path.
    pub url: String,
    /// Whether Spack seeks sources in it.
    pub has_sources: bool,
    /// Whether Spack seeks builds in it.
    pub has_builds: bool,
    /// Whether Spack expects those to be signed.
    pub is_signed: bool,
    /// The address of its S3 service.
    pub endpoint: Option<String>,
    /// The section of the AWS files that holds its credentials.
    pub aws_profile: Option<String>,
    /// Whether Spack's settings hold or name a login for it.
    pub has_login: bool,
}

impl SpackSettings {
    /// Reads the settings of the Spack in `root`, which `interpolation` must have as `$spack`.
    pub fn read(root: &Path, interpolation: &Interpolation<'_>) -> Result<Self> {
        let (scope, mut ignored_keys) = (Scope::of(root, interpolation), IgnoredKeys::default());
        let unset = Value::empty(Position::File(root.into()));
        let mut merged = unset.clone();
        for folder in scopes(root, interpolation).iter().filter(|it| it.is_dir()) {
            merged = merged.over(layers::read(folder, None, scope, &mut ignored_keys)?.sections);
        }
        // Of its defaults only the repositories are the site's own choice, or tied to its release.
        let defaults = root.join("etc/spack/defaults");
        for file in ["repos.yaml", "base/repos.yaml"].map(|name| defaults.join(name)) {
            if file.is_file() {
                merged = merged.over(Value::parse(&file, &crate::read_settings(&file)?)?);
            }
        }
        let tree = (merged.get_mut("config")).and_then(|config| config.remove("install_tree"));
        let tree = tree
            .as_ref()
            .map(|it| it.value.get("root").unwrap_or(&it.value));
        let mut take = |key| merged.remove(key).map_or(unset.clone(), |it| it.value);
        let (repos, mirrors, upstreams) = (take("repos"), take("mirrors"), take("upstreams"));
        let upstream = |entry: &Entry| {
            let root = entry.value.fields()?.require("install_tree")?;
            Ok((entry.key.clone(), tidy(scope.path(root)?)))
        };
        let mirrors = mirrors.entries()?.iter().map(|entry| mirror(entry, scope));
        Ok(Self {
            repositories: repositories(&repos, scope)?,
            mirrors: mirrors.collect::<Result<_>>()?,
            tree: match tree.filter(|root| root.as_text().is_some()) {
                Some(root) => tidy(scope.path(root)?),
                None => root.join("opt/spack"),
            },
            upstreams: (upstreams.entries()?.iter().map(upstream)).collect::<Result<_>>()?,
            packages: Import::of(&merged, scope, ignored_keys)?,
        })
    }
}

/// The folders of settings, the strongest first. A newer Spack's own includes the others.
fn scopes(root: &Path, interpolation: &Interpolation<'_>) -> Vec<PathBuf> {
    let (own, variables) = (root.join("etc/spack"), &interpolation.environment);
    if own.join("include.yaml").is_file() || variables.contains_key("SPACK_DISABLE_LOCAL_CONFIG") {
        return vec![own];
    }
    let variable = |name| variables.get(name).map(PathBuf::from);
    let user =
        variable("SPACK_USER_CONFIG_PATH").or_else(|| Some(variable("HOME")?.join(".spack")));
    let system = variable("SPACK_SYSTEM_CONFIG_PATH").unwrap_or_else(|| "/etc/spack".into());
    user.into_iter().chain([own, system]).collect()
}

fn repositories(section: &Value, scope: Scope<'_>) -> Result<Vec<(Repository, Option<PathBuf>)>> {
    let with_clone = |mut repository: Repository| {
        if let RepositorySource::Path(path) = &mut repository.source {
            *path = tidy(std::mem::take(path));
        }
        let RepositorySource::Git { url: Some(url), .. } = &repository.source else {
            return Ok((repository, None));
        };
        let clone = match section
            .get(&repository.name)
            .and_then(|it| it.get("destination"))
        {
            Some(destination) => Some(scope.path(destination)?),
            None => find_clone(scope.expand("$user_cache_path/package_repos").as_ref(), url),
        };
        Ok((repository, clone))
    };
    let all = sources::repositories(section, scope, &mut IgnoredKeys::default())?;
    all.into_iter().map(with_clone).collect()
}

fn find_clone(folder: &Path, url: &str) -> Option<PathBuf> {
    let is_of_url = |clone: &PathBuf| {
        let config = fs_err::read_to_string(clone.join(".git/config")).unwrap_or_default();
        (config.lines()).any(|line| line.trim().strip_prefix("url = ") == Some(url))
    };
    let names = hstore_fs::names(folder).ok()?;
    names.iter().map(|name| folder.join(name)).find(is_of_url)
}

fn mirror(entry: &Entry, scope: Scope<'_>) -> Result<SpackMirror> {
    let (whole, fetch) = (&entry.value, entry.value.get("fetch"));
    let get = |key| fetch.and_then(|fetch| fetch.get(key)).or(whole.get(key));
    let text = |key| get(key).and_then(Value::as_text).map(str::to_owned);
    let is_on = |key| whole.get(key).and_then(Value::as_flag) != Some(false);
    let mut urls = [fetch, get("url"), Some(whole), whole.get("push")]
        .into_iter()
        .flatten();
    let url = urls.find(|url| url.as_text().is_some());
    let url = url.ok_or_else(|| entry.place.error("this mirror has no `url`"))?;
    Ok(SpackMirror {
        name: entry.key.clone(),
        url: match scope.location(url)? {
            path if path.starts_with('/') => tidy(path.into()).display().to_string(),
            url => url,
        },
        has_sources: is_on("source"),
        has_builds: is_on("binary"),
        is_signed: is_on("signed"),
        endpoint: text("endpoint_url"),
        aws_profile: text("profile"),
        has_login: ["access_pair", "access_token", "access_token_variable"]
            .into_iter()
            .any(|key| get(key).is_some_and(|login| !login.is_empty())),
    })
}

/// A path that goes into our settings must not lead through Spack's folders, which may be deleted.
fn tidy(path: PathBuf) -> PathBuf {
    match path.iter().any(|name| name == "..") {
        true => fs_err::canonicalize(&path).unwrap_or(path),
        false => path,
    }
}
