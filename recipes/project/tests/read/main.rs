//! Every form of a project's file, read from files of a few lines.

#![expect(clippy::disallowed_methods, reason = "tests write their own files")]

mod editing;
mod layers;
mod lock;
mod packages;
mod patterns;
mod roots;
mod sections;
mod untidy;

use std::collections::BTreeMap;

use hstore_diagnostic::Diagnostic;
use hstore_project::{Error, Interpolation, Project};
use hstore_solver::Policy;
use tempfile::TempDir;

/// A folder of files, of which the first is the project's.
struct Folder {
    directory: TempDir,
    first: String,
    settings: toml::Table,
}

fn files(files: &[(&str, &str)]) -> Folder {
    let directory = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = directory.path().join(name);
        fs_err::create_dir_all(path.parent().unwrap()).unwrap();
        fs_err::write(path, text).unwrap();
    }
    Folder {
        directory,
        first: files[0].0.to_owned(),
        settings: toml::Table::new(),
    }
}

fn yaml(text: &str) -> Folder {
    files(&[("spack.yaml", text)])
}

fn interpolation() -> Interpolation<'static> {
    Interpolation {
        variables: BTreeMap::from([
            ("os", "rhel8".into()),
            ("user", "ada".into()),
            ("spack", "/spack".into()),
        ]),
        environment: BTreeMap::from([
            ("HOME".into(), "/home/ada".into()),
            ("user".into(), "hidden".into()),
            ("SITE".into(), "site".into()),
        ]),
        condition: Box::new(|expression| match expression {
            "holds" => Ok(true),
            "fails" => Ok(false),
            _ => Err("it is not Python".into()),
        }),
        fetch: Box::new(|_| Err("there is no network".into())),
    }
}

impl Folder {
    fn try_read(&self) -> Result<Project, Error> {
        Project::read(
            &self.directory.path().join(&self.first),
            &self.settings,
            &interpolation(),
        )
    }

    #[track_caller]
    fn read(&self) -> Project {
        self.try_read().unwrap()
    }

    /// `text` without the folder's own path.
    fn steady(&self, text: impl ToString) -> String {
        text.to_string()
            .replace(&format!("{}/", self.directory.path().display()), "")
    }

    #[track_caller]
    fn error(&self) -> String {
        let read = self
            .try_read()
            .and_then(|project| project.ignored_keys.check());
        self.steady(shown(&read.unwrap_err()))
    }

    #[track_caller]
    fn roots(&self) -> Vec<String> {
        self.read()
            .roots()
            .map(|root| root.spec.to_string())
            .collect()
    }

    #[track_caller]
    fn policy(&self) -> Policy {
        let mut policy = Policy::default();
        let group = self.read().groups.remove(0);
        group.packages.apply(&mut policy);
        group.solving.apply(&mut policy);
        policy
    }
}

/// An error with its hints.
fn shown(error: &Error) -> String {
    format!("{:#}", Diagnostic::of(error))
}

fn texts<T: ToString>(items: impl IntoIterator<Item = T>) -> Vec<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}
