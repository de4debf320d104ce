//! Repositories on disk: finding them, and finding recipes in them.

use std::{
    io,
    path::{Component, Path, PathBuf},
};

use hstore_diagnostic::{Diagnostic, diagnostic};
use hstore_spec::{Name, suggest};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::Error;

/// The namespace of the bundled recipes.
pub const CORE: &str = "core";
/// The namespace of a recipe that is in no repository.
pub const LOOSE: &str = "loose";

pub(crate) const RECIPE_FILE: &str = "package.py";
const SETTINGS_FILE: &str = "repo.yaml";
/// Lists the repositories that a git repository holds.
const INDEX_FILE: &str = "spack-repo-index.yaml";
const NEWEST_API: u8 = 2;
/// The most that either of those files may hold.
const SETTINGS_LIMIT: u64 = 64 << 10;

/// What Python must know of a repository to import from it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Layout {
    pub namespace: Name,
    pub api: u8,
    pub root: PathBuf,
    /// The folder of recipes, from the root.
    pub packages: PathBuf,
}

/// A folder of recipes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Repository {
    pub(crate) layout: Layout,
    pub(crate) pinned: bool,
}

#[derive(Deserialize)]
struct SettingsFile {
    repo: Settings,
}

#[derive(Deserialize)]
struct Settings {
    namespace: Option<String>,
    api: Option<String>,
    subdirectory: Option<PathBuf>,
}

#[derive(Deserialize)]
struct IndexFile {
    repo_index: Index,
}

#[derive(Deserialize)]
struct Index {
    paths: Vec<PathBuf>,
}

impl Repository {
    /// The repository at `path`, or those that it lists or holds under `spack_repo`.
    ///
    /// The files of a `pinned` one never change, so they are never checked.
    pub fn find(path: &Path, pinned: bool) -> Result<Vec<Self>, Error> {
        let path = absolute(path)?;
        let roots = if path.join(INDEX_FILE).exists() {
            let IndexFile { repo_index } = read_yaml(&path.join(INDEX_FILE))?;
            repo_index
                .paths
                .iter()
                .map(|inner| beneath(&path, inner, INDEX_FILE))
                .collect::<Result<_, _>>()?
        } else if path.join(SETTINGS_FILE).exists() {
            vec![path.clone()]
        } else {
            let nested =
                ["spack_repo", "repos/spack_repo"].map(|inner| subfolders(&path.join(inner)));
            let nested = nested.into_iter().flatten().flatten();
            nested
                .filter(|root| root.join(SETTINGS_FILE).exists())
                .collect()
        };
        if roots.is_empty() {
            return Err(if path.exists() {
                Error::NotARepository(path)
            } else {
                Error::MissingRepository(path)
            });
        }
        let mut found: Vec<_> = roots
            .into_iter()
            .map(|root| Self::open(root, pinned))
            .collect::<Result<_, _>>()?;
        // A `repo.yaml` beside an index is mostly left over from before the recipes moved. It
        // counts only if it still has recipes under a namespace of its own.
        if let Ok(outer) = Self::open(path, pinned)
            && found.iter().all(|it| it.namespace() != outer.namespace())
            && outer.has_recipes()?
        {
            found.insert(0, outer);
        }
        Ok(found)
    }

    /// Fails unless one of these holds a recipe, or build systems for the recipes of others.
    pub fn ensure_any_recipe(repositories: &[Self]) -> Result<(), Error> {
        for repository in repositories {
            if repository.has_recipes()? || repository.root().join("build_systems").is_dir() {
                return Ok(());
            }
        }
        match repositories.first() {
            Some(first) => Err(Error::NoRecipes(first.packages())),
            None => Ok(()),
        }
    }

    fn has_recipes(&self) -> io::Result<bool> {
        Ok(self.names()?.iter().any(|name| self.locate(name).is_some()))
    }

    fn open(root: PathBuf, pinned: bool) -> Result<Self, Error> {
        let file = root.join(SETTINGS_FILE);
        let SettingsFile { repo } = read_yaml(&file)?;
        let invalid = |cause: String| Error::Settings {
            file: file.clone(),
            cause: cause.into(),
        };
        let api = parse_api(repo.api.as_deref().unwrap_or("v1.0")).map_err(invalid)?;
        let namespace = repo.namespace.or_else(|| namespace_from_path(&root));
        let namespace = check_namespace(namespace).map_err(invalid)?;
        let packages = repo.subdirectory.unwrap_or_else(|| "packages".into());
        beneath(&root, &packages, SETTINGS_FILE)?;
        let packages = packages
            .components()
            .filter(|part| *part != Component::CurDir)
            .collect();
        Ok(Self {
            layout: Layout {
                namespace,
                api,
                root,
                packages,
            },
            pinned,
        })
    }

    pub(crate) fn core(root: PathBuf) -> Self {
        let layout = Layout {
            namespace: CORE.into(),
            api: 2,
            root,
            packages: "packages".into(),
        };
        Self {
            layout,
            pinned: true,
        }
    }

    /// Stands for the folder of a recipe that is in no repository.
    pub(crate) fn loose(root: &Path) -> Self {
        let layout = Layout {
            namespace: LOOSE.into(),
            api: 1,
            root: root.into(),
            packages: PathBuf::new(),
        };
        Self {
            layout,
            pinned: false,
        }
    }

    /// The name by which specs and imports refer to it.
    pub fn namespace(&self) -> &str {
        &self.layout.namespace
    }

    /// The folder that holds its `repo.yaml`.
    pub fn root(&self) -> &Path {
        &self.layout.root
    }

    /// The major version of the Package API that its recipes are written for.
    pub fn api(&self) -> u8 {
        self.layout.api
    }

    /// Whether its files never change.
    pub fn is_pinned(&self) -> bool {
        self.pinned
    }

    /// What Python must be able to read: the root, and recipes' folders that are linked into it.
    pub(crate) fn folders(&self) -> Vec<PathBuf> {
        let mut folders = vec![self.layout.root.clone()];
        if !self.pinned {
            let entries = fs_err::read_dir(self.packages())
                .into_iter()
                .flatten()
                .flatten();
            let links =
                entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
            let targets = links.filter_map(|link| fs_err::canonicalize(link.path()).ok());
            folders.extend(targets.filter(|folder| folder.join(RECIPE_FILE).is_file()));
        }
        folders
    }

    /// The folder that holds a folder for each recipe.
    pub fn packages(&self) -> PathBuf {
        self.layout.root.join(&self.layout.packages)
    }

    /// The file of the recipe `name`, if there is one.
    pub fn locate(&self, name: &str) -> Option<PathBuf> {
        let module = name.replace('-', "_");
        let folders = [name, &module, &format!("_{module}")].map(String::from);
        let packages = self.packages();
        let fitting = folders
            .iter()
            .filter(|folder| self.package_name(folder).is_some_and(|it| it == name));
        fitting
            .map(|folder| packages.join(folder).join(RECIPE_FILE))
            .find(|file| file.is_file())
    }

    /// The package whose recipe is `file`, a path with no link in it, if that is one of its own.
    pub fn name_of(&self, file: &Path) -> Option<Name> {
        let name = self.package_name(file.parent()?.file_name()?.to_str()?)?;
        (absolute(&self.locate(&name)?).ok()? == file).then_some(name)
    }

    /// The name of each folder that may hold a recipe, sorted.
    pub(crate) fn names(&self) -> io::Result<Vec<Name>> {
        let folders = match subfolders(&self.packages()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            result => result?,
        };
        let name = |folder: &PathBuf| self.package_name(folder.file_name()?.to_str()?);
        let mut names: Vec<_> = folders.iter().filter_map(name).collect();
        names.sort_unstable();
        names.dedup();
        Ok(names)
    }

    /// In version 2 a folder is a Python module: `py_numpy`, `_3dtk`.
    fn package_name(&self, folder: &str) -> Option<Name> {
        let name: Name = match self.layout.api {
            1 => folder.into(),
            _ => folder
                .strip_prefix('_')
                .unwrap_or(folder)
                .replace('_', "-")
                .into(),
        };
        is_package_name(&name).then_some(name)
    }
}

/// `path` with no link in it, so that a sandbox can show it, and in UTF-8, so that Python can be told.
pub(crate) fn absolute(path: &Path) -> io::Result<PathBuf> {
    let path = fs_err::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    match path.to_str() {
        Some(_) => Ok(path),
        None => Err(io::Error::other(format!(
            "the name of {} is not UTF-8",
            path.display()
        ))),
    }
}

pub(crate) fn is_package_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

fn subfolders(path: &Path) -> io::Result<Vec<PathBuf>> {
    let mut folders = Vec::new();
    for entry in fs_err::read_dir(path)? {
        let entry = entry?;
        if !entry.file_type()?.is_file() {
            folders.push(entry.path());
        }
    }
    folders.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    Ok(folders)
}

fn beneath(root: &Path, inner: &Path, file: &str) -> Result<PathBuf, Error> {
    if inner
        .components()
        .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
    {
        return Ok(root.join(inner).components().collect());
    }
    let cause = diagnostic!("`{}` leads out of the repository", inner.display());
    Err(Error::Settings {
        file: root.join(file),
        cause,
    })
}

fn read_yaml<T: DeserializeOwned>(file: &Path) -> Result<T, Error> {
    let invalid = |cause| Error::Settings {
        file: file.to_owned(),
        cause,
    };
    let bytes = crate::files::read_at_most(file, SETTINGS_LIMIT)?;
    if bytes.contains(&0) {
        return Err(invalid(diagnostic!(
            "it is not UTF-8 text",
            hint = "save the file as UTF-8"
        )));
    }
    // Only a comment can hold what is not ASCII, so its encoding does not matter.
    let text = String::from_utf8_lossy(&bytes);
    let indented = |line: &str| {
        let content = line.trim_start_matches([' ', '\t']);
        line[..line.len() - content.len()].replace('\t', "    ") + content + "\n"
    };
    let text: String = text
        .trim_start_matches('\u{feff}')
        .lines()
        .map(indented)
        .collect();
    serde_saphyr::from_str(&text).map_err(|error| {
        let mut lines = text.lines().zip(1..);
        let pasted = lines.find_map(|(line, number)| {
            Some(format!("line {number} {}", suggest::lookalike(line)?))
        });
        let tabs = bytes
            .contains(&b'\t')
            .then(|| "indent with spaces, never tabs".into());
        invalid(Diagnostic::new(error.without_snippet()).with_hints(pasted.or(tabs)))
    })
}

fn parse_api(text: &str) -> Result<u8, String> {
    let major = text
        .trim_start_matches('v')
        .split('.')
        .next()
        .and_then(|major| major.parse().ok());
    match major {
        Some(major @ 1..=NEWEST_API) => Ok(major),
        Some(3..) => Err(format!(
            "it needs Package API {text}, and this hstore has v1 and v2"
        )),
        _ => Err(format!("`api: {text}` is not a version such as v2.0")),
    }
}

/// `spack_repo/site/tools` has the namespace `site.tools`.
fn namespace_from_path(root: &Path) -> Option<String> {
    let (_, parts) = root.to_str()?.rsplit_once("/spack_repo/")?;
    Some(parts.trim_end_matches('/').replace('/', "."))
}

fn check_namespace(namespace: Option<String>) -> Result<Name, String> {
    match namespace.as_deref() {
        None => Err("it gives no `namespace`".into()),
        Some(name @ (CORE | LOOSE)) => Err(format!("the namespace `{name}` is hstore's own")),
        Some(name)
            if name
                .split('.')
                .all(|part| is_package_name(part.trim_start_matches('_'))) =>
        {
            Ok(name.into())
        }
        Some(name) => Err(format!(
            "the namespace `{name}` is not made of letters, digits and `_`"
        )),
    }
}
