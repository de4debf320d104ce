//! Getting a recipe into a place where the user can change it.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use hstore_author::text;
use hstore_config::variable;
use hstore_diagnostic::{Context as _, Error, Result, diagnostic, ensure};
use hstore_loader::Repository;
use hstore_store::disk::{self, PendingDir};
use walkdir::WalkDir;

use super::{RECIPE_FILE, file_named, own, refreshed, unknown};
use crate::Session;

/// The file of the recipe that `word` names, which need not load. One that is pinned or closed to
/// the user is first copied into a repository of theirs, as is any if `repo` names another.
pub fn editable(session: &Session, word: &str, repo: Option<&str>) -> Result<PathBuf> {
    if let Some(file) = file_named(word) {
        return Ok(fs_err::canonicalize(file)?);
    }
    let recipes = session.recipes()?;
    if let Some(loose) = recipes
        .loose()
        .iter()
        .find(|recipe| recipe.rules.name == word)
    {
        return Ok(loose.path().to_owned());
    }
    let (origin, file) = recipes
        .locate(word)?
        .with_context(|| unknown(&recipes, word))?;
    if repo.is_none() && !origin.is_pinned() && own::is_writable(&file) {
        return Ok(file);
    }
    let name = word.rsplit('.').next().unwrap_or(word);
    let above: Vec<_> = recipes
        .repositories()
        .iter()
        .take_while(|each| *each != origin)
        .collect();
    let suits = |each: &Repository| each.api() == origin.api() && above.contains(&each);
    let target = own::choose(session, repo, origin.api(), suits)?;
    let copy = own::place(&target, name);
    if copy.exists() {
        return Ok(copy);
    }
    ensure!(
        target.api() == origin.api(),
        "{name} is written for Package API v{}, and the repository `{}` is for v{}",
        origin.api(),
        target.namespace(),
        target.api(),
        hint = "leave `--repo` out, and a repository is made for it"
    );
    copy_folder(
        origin,
        &file,
        copy.parent().expect("a recipe is in a folder"),
    )?;
    session.status(
        "Copied",
        format_args!(
            "{name} from {} to {}",
            origin.namespace(),
            target.namespace()
        ),
    );
    let now = refreshed(session)?.recipes()?;
    match now.locate(name)? {
        Some((upper, file)) if file != copy => session.warn(diagnostic!(
            "`{name}` still means the recipe in {}",
            upper.namespace(),
            hint = "ask for `{}.{name}`",
            target.namespace()
        )),
        _ => session.note("the copy shadows the original until you delete its folder"),
    }
    Ok(copy)
}

/// Copies the recipe `file` with its patches and all else beside it.
fn copy_folder(origin: &Repository, file: &Path, destination: &Path) -> Result<()> {
    let source = file.parent().expect("a recipe is in a folder");
    let inner = source
        .strip_prefix(origin.root())
        .unwrap_or(source)
        .to_string_lossy();
    let module = format!(
        "spack_repo.{}.{}",
        origin.namespace(),
        inner.replace('/', ".")
    );
    let pending = PendingDir::create(destination)?;
    let real = fs_err::canonicalize(source)?;
    let walk = WalkDir::new(source).min_depth(1).into_iter();
    for item in walk.filter_entry(|item| item.file_name() != "__pycache__") {
        let item = item.map_err(Error::foreign)?;
        let path = pending
            .path()
            .join(item.path().strip_prefix(source).expect("it is beneath"));
        // As in a build, a link may not lead out of the repository.
        let is_inside = |it: PathBuf| it.starts_with(origin.root()) || it.starts_with(&real);
        if item.file_type().is_dir() {
            disk::create_dir_all(&path)?;
        } else if item.depth() == 1 && item.file_name() == RECIPE_FILE && origin.api() > 1 {
            disk::write(
                &path,
                text::anchor_imports(&fs_err::read_to_string(file)?, &module),
            )?;
        } else if item.path().is_file() && fs_err::canonicalize(item.path()).is_ok_and(is_inside) {
            disk::write(&path, fs_err::read(item.path())?)?;
            if fs_err::metadata(item.path())?.permissions().mode() & 0o100 != 0 {
                disk::set_mode(&path, 0o755)?;
            }
        }
    }
    ensure!(
        pending.commit()?,
        "{} is in the way",
        destination.display(),
        hint = "move it, or delete it"
    );
    Ok(())
}

/// The user's editor on `file`. If none has been chosen, it is `vi` at a terminal and none elsewhere.
pub fn editor(file: &Path, is_terminal: bool) -> Option<Command> {
    let chosen = variable("VISUAL").or_else(|| variable("EDITOR"));
    let mut script = chosen.or_else(|| is_terminal.then(|| "vi".into()))?;
    // By custom the variable holds shell code.
    script.push(r#" "$1""#);
    let mut command = Command::new("sh");
    command.arg("-c").arg(script).arg("sh").arg(file);
    Some(command)
}
