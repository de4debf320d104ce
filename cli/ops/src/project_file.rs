//! Finding and reading a project.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hstore_config::{KEYS, Key};
use hstore_diagnostic::{Context as _, Result, bail, diagnostic, ensure};
use hstore_project::{Interpolation, Project, read_settings};
use hstore_spec::suggest;
use hstore_store::{format::Digest, profile::Profile};
use nix::unistd::geteuid;

use crate::Session;

/// How much of a folder's name, and of a digest, goes into the name of a profile.
const MAX_LABEL_LENGTH: usize = 40;
const DIGEST_DIGITS: usize = 8;

/// The file of the project at `given`, or else of the nearest one from the working directory up.
fn find(given: Option<&Path>) -> Result<PathBuf> {
    const HINT: &str = "`hstore init` starts a project, and other commands take the path of one";
    match given {
        Some(folder) if folder.is_dir() => Project::file_in(folder).with_context(|| {
            diagnostic!(
                "{} holds no hstore.toml or spack.yaml",
                folder.display(),
                hint = "{HINT}"
            )
        }),
        Some(file) => {
            ensure!(file.exists(), "{} does not exist", file.display());
            Ok(file.to_owned())
        }
        None => nearest().with_context(|| {
            diagnostic!(
                "there is no hstore.toml or spack.yaml here, or in a folder above",
                hint = "{HINT}"
            )
        }),
    }
}

/// The project of the working directory or of a folder above it.
pub(crate) fn nearest() -> Option<PathBuf> {
    Project::file_in(Path::new("")).or_else(|| {
        let here = std::env::current_dir().ok()?;
        let mut above = here.ancestors().skip(1).filter_map(Project::file_in);
        above.find(|file| !is_planted(file))
    })
}

/// Whether another user has left `file` in a folder that anybody may write, such as /tmp. It must
/// not choose the recipes of all who work beneath that folder.
fn is_planted(file: &Path) -> bool {
    let folder = file
        .parent()
        .and_then(|folder| fs_err::metadata(folder).ok());
    folder.is_some_and(|folder| folder.mode() & 0o002 != 0)
        && fs_err::symlink_metadata(file).is_ok_and(|file| file.uid() != geteuid().as_raw())
}

/// The profile of the project in this file or folder. It is named for the folder, and for a
/// digest of the file's path, since many folders have one name.
pub(crate) fn profile(session: &Session, given: &Path) -> Result<Profile> {
    let file = fs_err::canonicalize(find(Some(given))?)?;
    let folder = file
        .parent()
        .and_then(Path::file_name)
        .unwrap_or_default()
        .to_string_lossy();
    let words = folder
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    let label: String = words
        .flat_map(|word| word.chars().chain(['-']))
        .take(MAX_LABEL_LENGTH)
        .collect();
    let digest = Digest::of(file.as_os_str().as_encoded_bytes()).to_string();
    Ok(session
        .store()?
        .profile(&format!("{label}{}", &digest[..DIGEST_DIGITS]))?)
}

/// The profile of the synced project in the folder `name`: the one here, or else the home's only one.
pub(crate) fn profile_of_folder(session: &Session, name: &str) -> Result<Option<Profile>> {
    if let Some(file) = Project::file_in(Path::new(name)) {
        let here = profile(session, &file)?;
        return Ok(crate::profile::exists(&here)?.then_some(here));
    }
    let is_in_folder = |profile: &Profile| {
        let newest = profile.numbers().ok().and_then(|mut numbers| numbers.pop());
        let newest = newest.and_then(|number| profile.generation(number).ok());
        let file = newest.as_ref().and_then(|newest| newest.project.as_deref());
        file.and_then(Path::parent)
            .is_some_and(|folder| folder.ends_with(name))
    };
    let mut found = session.store()?.profiles()?;
    found.retain(is_in_folder);
    ensure!(
        found.len() <= 1,
        "several projects are in a folder called `{name}`",
        hint = "give the path of one, or the name of its profile: {}",
        Vec::from_iter(found.iter().map(Profile::name)).join(", ")
    );
    Ok(found.pop())
}

/// Reads a project, and warns of the keys that it ignores.
pub fn read(session: &Session, given: Option<&Path>) -> Result<Project> {
    Ok(with_warning(session, read_quietly(session, given)?))
}

/// The same, with the branches and tags that it includes as they are now, whatever its lock holds.
pub fn read_afresh(session: &Session, given: Option<&Path>) -> Result<Project> {
    let file = find(given)?;
    let project = parse_with(session, &file, &read_settings(&file)?, None)?;
    Ok(with_warning(session, project))
}

fn with_warning(session: &Session, project: Project) -> Project {
    if let Some(warning) = project.ignored_keys.warning() {
        session.warn(warning);
    }
    project
}

pub(crate) fn read_quietly(session: &Session, given: Option<&Path>) -> Result<Project> {
    let file = find(given)?;
    parse(session, &file, &read_settings(&file)?)
}

/// The project that `file` would hold, were this its text.
pub(crate) fn parse(session: &Session, file: &Path, text: &str) -> Result<Project> {
    parse_with(session, file, text, Some(&Project::lock_path(file)))
}

fn parse_with(session: &Session, file: &Path, text: &str, lock: Option<&Path>) -> Result<Project> {
    let inherited = ["packages", "modules"]
        .into_iter()
        .filter_map(|key| Some((key.to_owned(), session.config.settings.value(key)?)));
    let interpolation = Interpolation {
        fetch: Box::new(|remote| {
            session
                .fetch_include(remote, lock)
                .map_err(|error| error.flatten())
        }),
        ..session.interpolation()
    };
    let project = Project::parse(file, text, &inherited.collect(), &interpolation)?;
    check_keys(&project)?;
    Ok(project)
}

/// Refuses a key that is neither a project's nor a setting.
fn check_keys(project: &Project) -> Result<()> {
    let Some(unknown) = project
        .settings
        .keys()
        .find(|name| Key::find(name).is_err())
    else {
        return Ok(());
    };
    let settings = KEYS.iter().filter(|key| key.in_projects);
    let known: Vec<_> = Project::KEYS
        .into_iter()
        .chain(settings.map(|key| key.name))
        .collect();
    let hint = match suggest::nearest(unknown, known.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("the keys are {}", known.join(", ")),
    };
    bail!(
        "{} has the unknown key `{unknown}`",
        project.file.display(),
        hint = "{hint}"
    )
}
