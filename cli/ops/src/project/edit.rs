//! Starting a project, and changing its roots: `init`, `add` and `drop`.

use std::path::{Path, PathBuf};

use hstore_diagnostic::{Error, Result, bail, diagnostic, ensure};
use hstore_project::{Project, RootEditor, read_settings};
use hstore_spec::{Spec, suggest};
use hstore_store::disk::{self, Lock};

use super::sync::{SyncOptions, Synced, sync_edited};
use crate::{Session, project_file};

const NEW_PROJECT: &str = "\
# The packages that this project needs. `hstore add` and `hstore drop` edit the list.
roots = [
]

# `hstore run` and `hstore shell` sync first when the project has changed.
auto_sync = true
";

/// A change to a project's roots.
#[derive(Clone, Copy)]
pub enum Edit<'a> {
    /// Adds each, in the place of the root of its name unless the project is a stack.
    Add(&'a [Spec]),
    /// Drops the roots that meet any.
    Drop(&'a [Spec]),
}

/// A file's text after an edit, and each change as a verb and its subject.
struct Edited {
    text: String,
    changes: Vec<(&'static str, String)>,
}

/// Writes an empty project in `folder`, and returns its file.
pub fn init(session: &Session, folder: &Path) -> Result<PathBuf> {
    if let Some(file) = Project::file_in(folder) {
        bail!(
            "{} exists already",
            file.display(),
            hint = "`hstore add SPEC` adds a package to it"
        );
    }
    let file = folder.join("hstore.toml");
    disk::write(std::path::absolute(&file)?, NEW_PROJECT)?;
    session.status("Created", file.display());
    Ok(file)
}

/// Edits the project at `given`, or the nearest, and syncs it unless there are no `options`.
///
/// The file and the lock are written last, so a request that fails leaves the project working.
pub fn edit(
    session: &Session,
    given: Option<&Path>,
    edit: Edit<'_>,
    options: Option<&SyncOptions>,
) -> Result<Option<Synced>> {
    let project = project_file::read(session, given)?;
    let file = &project.file;
    let Edited { text, changes } = edit.apply(&project, &read_settings(file)?)?;
    let edited = project_file::parse(session, file, &text)?;
    let save = || -> Result<()> {
        // The builds may have taken hours, in which somebody else has edited the file.
        disk::create_public_dir_all(session.home())?;
        let _lock = Lock::acquire(session.home().join("projects.lock"))?;
        let now = read_settings(file)?;
        let Edited { text, changes } = edit.apply(&project, &now)?;
        if text != now {
            disk::write(fs_err::canonicalize(file)?, text)?;
        }
        for (verb, subject) in changes {
            session.status(verb, format_args!("{subject} {}", file.display()));
        }
        Ok(())
    };
    let Some(options) = options else {
        return save().map(|()| None);
    };
    let outcome = sync_edited(session, &edited, options, &save);
    let is_unchanged = || read_settings(file).is_ok_and(|now| now != text);
    let hint = (!changes.is_empty() && !options.dry_run && is_unchanged()).then(|| {
        let file = file.display();
        format!("{file} stays as it was; `--no-sync` would edit it all the same")
    });
    outcome.map(Some).map_err(|error| error.with_hints(hint))
}

impl Edit<'_> {
    fn apply(self, project: &Project, text: &str) -> Result<Edited> {
        let (mut editor, mut changes) = (RootEditor::new(&project.file, text)?, Vec::new());
        match self {
            Self::Add(specs) => {
                for spec in specs {
                    changes.extend(add(project, &mut editor, spec, specs)?);
                }
            }
            Self::Drop(specs) => {
                let listed = editor.specs().into_iter().enumerate();
                let listed = Vec::from_iter(listed.filter_map(|(at, root)| Some((at, root?))));
                let is_listed = |spec: &&Spec| listed.iter().any(|(_, root)| root.satisfies(spec));
                if let Some(spec) = specs.iter().find(|spec| !is_listed(spec)) {
                    return Err(not_listed(project, spec));
                }
                for (position, root) in listed.iter().rev() {
                    if specs.iter().any(|spec| root.satisfies(spec)) {
                        editor.remove(*position)?;
                        changes.insert(0, ("Dropped", format!("`{root}` from")));
                    }
                }
            }
        }
        let text = editor.into_text();
        Ok(Edited { text, changes })
    }
}

/// Adds `spec`, one of the `request`, unless a root asks for as much.
fn add(
    project: &Project,
    editor: &mut RootEditor<'_>,
    spec: &Spec,
    request: &[Spec],
) -> Result<Option<(&'static str, String)>> {
    let Some(name) = &spec.name else {
        bail!(
            "`{spec}` names no package",
            hint = "a project's file is for other machines too, so put the name before the hash"
        );
    };
    let is_namesake = |other: &Spec| other.name == spec.name;
    let is_stack = project.views.is_empty();
    ensure!(
        is_stack || (request.iter()).all(|other| other == spec || !is_namesake(other)),
        "a project's view holds one `{name}`",
        hint = "add one of them, or set `view = false` and use modules"
    );
    let listed = editor.specs();
    let roots = project.roots().map(|root| &root.spec);
    let is_enough = |root: &Spec| root == spec || *spec == Spec::named(name) && is_namesake(root);
    if roots.chain(listed.iter().flatten()).any(is_enough) {
        return Ok(None);
    }
    let namesakes = listed.iter().enumerate().filter_map(|(position, root)| {
        Some((position, root.as_ref().filter(|root| is_namesake(root))?))
    });
    Ok(Some(match Vec::from_iter(namesakes)[..] {
        [(position, old)] if !is_stack => {
            editor.replace(position, spec)?;
            ("Changed", format!("`{old}` to `{spec}` in"))
        }
        _ => {
            editor.push(spec)?;
            ("Added", format!("`{spec}` to"))
        }
    }))
}

fn not_listed(project: &Project, spec: &Spec) -> Error {
    if let Some(root) = project.roots().find(|root| root.spec.satisfies(spec)) {
        return diagnostic!(
            "`{}` comes from a matrix, a group, a definition or an included file",
            root.spec,
            hint = "edit {}, and run `hstore sync`",
            root.place
        )
        .into();
    }
    let name = spec.name.as_deref().unwrap_or_default();
    let names = project.roots().filter_map(|root| root.spec.name.as_deref());
    let hint = match suggest::nearest(name, names) {
        Some(near) => format!("did you mean `{near}`?"),
        None => "`hstore lock --roots` lists them; a dependency goes with what needs it".to_owned(),
    };
    diagnostic!(
        "`{spec}` is not a root of {}",
        project.file.display(),
        hint = "{hint}"
    )
    .into()
}
