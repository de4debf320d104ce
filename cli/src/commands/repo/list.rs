//! `hstore repo list`.

use std::path::PathBuf;

use clap::Args;
use hstore_diagnostic::Result;
use hstore_loader::{CORE, Repository};
use hstore_ops::Session;
use hstore_ops::repo;
use serde::Serialize;

use crate::ui::Ui;

#[derive(Args)]
pub(crate) struct List {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Default, Serialize)]
struct Listed {
    name: String,
    namespace: Option<String>,
    api: Option<u8>,
    path: Option<PathBuf>,
    git: Option<String>,
    rev: Option<String>,
    commit: Option<String>,
    /// Why it cannot be used. It is listed all the same, so that it can be removed.
    error: Option<String>,
}

impl List {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let mut listed: Vec<_> = repo::list(session)?.into_iter().map(Listed::new).collect();
        listed.push(Listed {
            name: CORE.into(),
            namespace: Some(CORE.into()),
            api: Some(2),
            ..Listed::default()
        });
        if self.json {
            ui.json(&listed)
        } else {
            ui.table(listed.into_iter().map(Listed::row))
        }
    }
}

impl Listed {
    fn new(
        repo::Listed {
            config,
            commit,
            found,
        }: repo::Listed,
    ) -> Self {
        let repository = found.as_ref().ok();
        Self {
            namespace: repository.map(|repository| repository.namespace().into()),
            api: repository.map(Repository::api),
            git: config.url().map(str::to_owned),
            rev: config.revision().map(str::to_owned),
            path: repository
                .map(|repository| repository.root().into())
                .or(config.path),
            commit,
            error: found
                .err()
                .and_then(|error| error.to_string().lines().next().map(str::to_owned)),
            name: config.name,
        }
    }

    fn row(self) -> [String; 4] {
        let place = match (self.error, self.git, self.path) {
            (Some(error), ..) => error,
            (_, Some(url), _) => {
                let commit = repo::short(self.commit.as_deref().unwrap_or_default());
                let followed = self
                    .rev
                    .filter(|rev| !rev.starts_with(commit))
                    .map(|rev| format!(" ({rev})"));
                format!("{url} at {commit}{}", followed.unwrap_or_default())
            }
            (_, _, Some(path)) => path.display().to_string(),
            _ => "bundled".into(),
        };
        let api = self.api.map(|api| format!("v{api}"));
        [
            self.name,
            self.namespace.unwrap_or_default(),
            api.unwrap_or_default(),
            place,
        ]
    }
}
