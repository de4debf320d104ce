//! A project's file as a layer of settings.

use std::path::Path;

use hstore_diagnostic::Result;
use hstore_project::{GitRef, Project, Repository, RepositorySource};
use toml::{Table, Value};

use crate::settings::{Layer, Settings};

/// Follows the name of a project's repository.
pub(crate) const MARK: &str = " (project, ";

/// The project as a layer of settings. Its repositories and mirrors get names apart from the user's,
/// since tables of one name would merge.
pub(crate) fn layer(settings: &Settings, project: &Project) -> Result<Layer> {
    let own_name = |position: usize, name: &str| format!("{name}{MARK}{})", position + 1);
    let repositories =
        project
            .repositories
            .iter()
            .enumerate()
            .filter_map(|(position, repository)| {
                let mut table = repository_table(settings, repository)?;
                table.insert("priority".into(), Value::Integer(-(position as i64)));
                Some((own_name(position, &repository.name), table.into()))
            });
    let mirrors = project
        .mirrors
        .iter()
        .zip(0..)
        .map(|((name, url), position)| {
            // They keep the file's order, and come before the user's.
            let priority = position - project.mirrors.len() as i64;
            let table = Table::from_iter([
                ("url".to_owned(), url.as_str().into()),
                ("priority".to_owned(), Value::Integer(priority)),
            ]);
            (format!("{name} (project)"), table.into())
        });
    let mut table = project.settings.clone();
    table.insert("repos".into(), Value::Table(repositories.collect()));
    table.insert("mirrors".into(), Value::Table(mirrors.collect()));
    let file = std::path::absolute(&project.file)?;
    Ok(Layer::new(
        project.file.display(),
        file.parent().unwrap_or(&file),
        table,
    ))
}

/// A `[repos.NAME]` table. Spack's own repository needs none unless it is pinned: the user's serves.
fn repository_table(settings: &Settings, repository: &Repository) -> Option<Table> {
    let text = |path: &Path| Value::from(path.display().to_string());
    let (url, reference, paths) = match &repository.source {
        RepositorySource::Path(path) => {
            return Some(Table::from_iter([("path".to_owned(), text(path))]));
        }
        RepositorySource::Git {
            url: None,
            reference: None,
            ..
        } => return None,
        RepositorySource::Git {
            url,
            reference,
            paths,
        } => (url, reference, paths),
    };
    // A site without the internet has its own clone of Spack's.
    let users = || {
        let repositories = settings.value("repos")?;
        ["spack", "builtin"]
            .into_iter()
            .find_map(|name| Some(repositories.get(name)?.get("git")?.as_str()?.to_owned()))
    };
    let mut table = Table::new();
    table.insert(
        "git".into(),
        url.clone()
            .or_else(users)
            .unwrap_or_else(|| "spack".into())
            .into(),
    );
    table.insert(
        "paths".into(),
        Value::Array(paths.iter().map(|path| text(path)).collect()),
    );
    table.extend(reference.iter().map(|reference| match reference {
        GitRef::Commit(commit) => ("commit".to_owned(), commit.as_str().into()),
        GitRef::Tag(name) | GitRef::Branch(name) => ("rev".to_owned(), name.as_str().into()),
    }));
    Some(table)
}
