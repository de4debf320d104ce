//! Writing a recipe for a source.

mod build;
mod needs;
mod source;

use std::path::PathBuf;

use hstore_author::survey::{BuildSystem, Survey};
use hstore_author::{Draft, Origin, names};
use hstore_diagnostic::{Context as _, Result, bail, diagnostic, ensure};
use hstore_loader::{Fetch, Recipes};
use hstore_spec::Version;
use hstore_store::disk;

use self::source::Source;
use super::{load, own, write};
use crate::Session;
use crate::session::repositories::SPACK_NAMESPACE;

/// The version of a folder or a repository that states none.
const UNRELEASED: &str = "main";

/// What the user says of a new recipe, in place of what its source does.
#[derive(Default)]
pub struct NewOptions {
    /// The package's name.
    pub name: Option<String>,
    /// Its version.
    pub version: Option<Version>,
    /// How it is built.
    pub system: Option<BuildSystem>,
    /// The repository to write to, by its name or its folder.
    pub repo: Option<String>,
    /// Whether to replace a recipe of that name there.
    pub force: bool,
}

/// A recipe that has just been written.
pub struct Written {
    /// Its file.
    pub path: PathBuf,
    draft: Draft,
    namespace: String,
    /// The further build systems whose files the source has.
    other_systems: Vec<BuildSystem>,
}

/// Writes a recipe for the archive, git repository or folder at `location`.
pub fn new(session: &Session, location: &str, options: &NewOptions) -> Result<Written> {
    if let Some(name) = options
        .name
        .as_ref()
        .filter(|name| name.is_empty() || names::package(name) != **name)
    {
        bail!(crate::Usage(diagnostic!(
            "`{name}` cannot name a package",
            hint = "use small letters, digits and `-`"
        )));
    }
    let source = Source::open(session, location)?;
    let survey = Survey::of(source.tree(), options.system);
    let (name, version) = identify(&source, &survey, options)?;
    let mut draft = Draft {
        name,
        version,
        origin: source.origin,
        system: survey.system,
        subdirectory: survey.subdirectory,
        description: survey.description,
        homepage: survey.homepage,
        licence: survey.licence,
        dependencies: Vec::new(),
        unknown: Vec::new(),
        switches: survey.switches,
    };
    let recipes = session.recipes()?;
    let warnings = needs::declare(&recipes, &survey.needs, &mut draft);
    let shadowed = recipes
        .locate(&draft.name)?
        .map(|(repository, _)| repository);

    let repository = own::choose(session, options.repo.as_deref(), 2, |_| true)?;
    let (name, path) = (draft.name.clone(), own::place(&repository, &draft.name));
    ensure!(
        options.force || !path.exists(),
        "there is already a recipe for {name}: {}",
        path.display(),
        hint = "`hstore recipe checksum {name}` adds versions to it, `--name` writes another, and `--force` replaces it"
    );
    disk::create_dir_all(path.parent().expect("a recipe is in a folder"))?;
    let namespace = repository.namespace().to_owned();
    let mut written = Written {
        path,
        draft,
        namespace,
        other_systems: survey.other_systems,
    };
    written.save()?;
    written.keep_url_exact(session)?;

    let Draft {
        version, system, ..
    } = &written.draft;
    session.status(
        "Wrote",
        format_args!("{name}@{version}, built with {}", system.name()),
    );
    if let Some(other) = shadowed.filter(|other| **other != repository) {
        session.note(format_args!(
            "{} has a recipe of that name too, which is `{0}.{name}`",
            other.namespace()
        ));
    }
    warnings
        .into_iter()
        .for_each(|warning| session.warn(warning));
    let is_bundled = matches!(
        system,
        BuildSystem::Autotools | BuildSystem::CMake | BuildSystem::Makefile
    );
    if *system == BuildSystem::Generic {
        session.warn(diagnostic!(
            "found no build system in the source",
            hint = "write the recipe's `install` method"
        ));
    } else if !is_bundled && !has_spacks(&recipes) {
        session.warn(diagnostic!(
            "the build system `{}` comes with Spack's recipes",
            system.name(),
            hint = "run `hstore repo add spack`, and then this command with `--force`"
        ));
    }
    Ok(written)
}

fn has_spacks(recipes: &Recipes) -> bool {
    recipes
        .repositories()
        .iter()
        .any(|it| it.namespace() == SPACK_NAMESPACE)
}

/// An archive's name is the better witness, and otherwise the build files are.
fn identify(source: &Source, survey: &Survey, options: &NewOptions) -> Result<(String, String)> {
    let (in_name, in_version) = names::in_url(source.url());
    let stated = survey
        .name
        .as_deref()
        .map(names::package)
        .filter(|name| !name.is_empty());
    let is_archive = matches!(source.origin, Origin::Archive { .. });
    let (name, version) =
        match is_archive && in_version.is_some() && survey.system != BuildSystem::Python {
            true => (in_name.or(stated), in_version),
            false => (stated.or(in_name), survey.version.clone().or(in_version)),
        };
    let prefix = survey.system.prefix();
    let name = name.map(|name| {
        if name.starts_with(prefix) {
            name
        } else {
            format!("{prefix}{name}")
        }
    });
    let name = options.name.clone().or(name);
    let version = options
        .version
        .clone()
        .or_else(|| version?.parse().ok())
        .map(|it| it.to_string());
    let version = version.or((!is_archive).then(|| UNRELEASED.into()));
    let unknown = |what: &str| {
        diagnostic!(
            "neither the source nor its URL shows a {what}",
            hint = "give one with `--{what}`"
        )
    };
    Ok((
        name.with_context(|| unknown("name"))?,
        version.with_context(|| unknown("version"))?,
    ))
}

impl Written {
    /// The package.
    pub fn name(&self) -> &str {
        &self.draft.name
    }

    fn save(&self) -> Result<()> {
        write(&self.path, &self.draft.to_string())
    }

    /// A class's `url` is only a pattern. If it does not lead back to itself, the version gets it.
    fn keep_url_exact(&mut self, session: &Session) -> Result<()> {
        if let Origin::Archive {
            url, is_pattern, ..
        } = &mut self.draft.origin
            && let Ok((_, recipe)) =
                load(session, &format!("{}.{}", self.namespace, self.draft.name))
            && !matches!(recipe.sources.first(), Some((_, Fetch::Archive(it))) if it.urls.first() == Some(url))
        {
            *is_pattern = false;
            self.save()?;
        }
        Ok(())
    }
}
