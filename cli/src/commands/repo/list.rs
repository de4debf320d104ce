//! `hstore repo list`.

use std::path::PathBuf;

use clap::Args;
use hstore_diagnostic::Result;
use hstore_loader::{CORE, Repository};
use serde::Serialize;

use crate::context::Context;
use crate::context::repositories::{self, SPACK_NAMESPACE, Source};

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
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let mut listed = Vec::new();
        for source in repositories::configured(context)? {
            match source.find(context) {
                Ok(found) => listed.extend(
                    found
                        .iter()
                        .map(|repository| Listed::new(context, &source, Some(repository))),
                ),
                Err(error) => {
                    let error = error.to_string().lines().next().map(str::to_owned);
                    listed.push(Listed {
                        error,
                        ..Listed::new(context, &source, None)
                    });
                }
            }
        }
        listed.sort_by_key(|listed| listed.namespace.as_deref() == Some(SPACK_NAMESPACE));
        listed.push(Listed {
            name: CORE.into(),
            namespace: Some(CORE.into()),
            api: Some(2),
            ..Listed::default()
        });
        if self.json {
            context.ui.json(&listed)
        } else {
            context.ui.table(listed.into_iter().map(Listed::row))
        }
    }
}

impl Listed {
    fn new(context: &Context, source: &Source, repository: Option<&Repository>) -> Self {
        Self {
            name: source.name.clone(),
            namespace: repository.map(|repository| repository.namespace().into()),
            api: repository.map(Repository::api),
            path: repository
                .map(|repository| repository.root().into())
                .or(source.path.clone()),
            git: source.url().map(str::to_owned),
            rev: source.revision().map(str::to_owned),
            commit: source.pinned_commit(context),
            error: None,
        }
    }

    fn row(self) -> [String; 4] {
        let place = match (self.error, self.git, self.path) {
            (Some(error), ..) => error,
            (_, Some(url), _) => {
                let commit = super::short(self.commit.as_deref().unwrap_or_default());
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
