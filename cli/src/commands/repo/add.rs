//! `hstore repo add`.

use std::path::Path;

use clap::Args;

use hstore_diagnostic::{Result, ensure};

use crate::context::Context;
use crate::context::repositories::{self, SPACK, Source};
use crate::settings;

#[derive(Args)]
pub(crate) struct Add {
    /// A folder, whose edits take effect at once; a git URL, which is pinned to a commit; or `spack`
    #[arg(value_name = "PATH|URL|spack")]
    location: String,
    /// The branch, tag or commit to take. With a folder, take it from that folder's git history
    #[arg(long, visible_aliases = ["branch", "tag", "commit"])]
    rev: Option<String>,
    /// Its name in the settings [default: its namespace]
    #[arg(long)]
    name: Option<String>,
}

impl Add {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let mut source = self.source()?;
        if source.git.is_some() {
            source.commit = Some(source.fetch(context, source.revision())?);
        }
        let added = source.find(context)?;
        hstore_loader::Repository::ensure_any_recipe(&added)?;
        let default_name = if self.location == SPACK {
            SPACK
        } else {
            added[0].namespace()
        };
        source.name = self.name.clone().unwrap_or_else(|| default_name.to_owned());

        let mut all = repositories::configured(context)?;
        let is_same = |other: &Source| {
            let real = |source: &Source| {
                source
                    .path
                    .as_ref()
                    .and_then(|path| fs_err::canonicalize(path).ok())
            };
            (real(other), other.url()) == (real(&source), source.url())
        };
        let earlier = all
            .iter()
            .position(is_same)
            .map(|position| all.remove(position));
        ensure!(
            all.iter().all(|other| other.name != source.name),
            "there is already a repository `{0}`",
            source.name,
            hint = "`hstore repo remove {0}` makes room for this one",
            source.name
        );
        source.priority = all
            .iter()
            .map(|other| other.priority.saturating_add(1))
            .max()
            .unwrap_or(0);
        if let Some(earlier) = earlier {
            (source.name, source.priority) = (earlier.name, earlier.priority);
        }
        all.insert(0, source.clone());

        let recipes = context.open_recipes(repositories::open(context, &all)?)?;
        let counted = super::index(context, &recipes, &added)?;
        save(context, &source)?;
        let pinned = source
            .commit
            .as_deref()
            .map(|commit| format!(" at {}", super::short(commit)));
        context.ui.status(
            "Added",
            format_args!("{}{}: {counted}", source.name, pinned.unwrap_or_default()),
        );
        Ok(())
    }

    fn source(&self) -> Result<Source> {
        // A folder that git does not manage can be named by a URL too.
        let folder = self
            .location
            .strip_prefix("file://")
            .filter(|folder| Path::new(folder).is_dir() && !is_git(Path::new(folder)));
        let path = std::path::absolute(settings::expand_tilde(Path::new(
            folder.unwrap_or(&self.location),
        )))?;
        let path: std::path::PathBuf = fs_err::canonicalize(&path)
            .ok()
            .filter(|_| self.location.contains(".."))
            .unwrap_or(path)
            .components()
            .collect();
        let is_remote = self.location == SPACK || self.location.contains(':') && !path.exists();

        let git = match () {
            () if is_remote => self.location.clone(),
            () if is_bare(&path) || self.rev.is_some() => path.display().to_string(),
            () => {
                return Ok(Source {
                    path: Some(path),
                    ..Source::default()
                });
            }
        };
        Ok(Source {
            git: Some(git),
            rev: self.rev.clone(),
            ..Source::default()
        })
    }
}

fn is_bare(folder: &Path) -> bool {
    folder.join("HEAD").is_file() && folder.join("objects").is_dir()
}

fn is_git(folder: &Path) -> bool {
    is_bare(folder) || folder.join(".git").exists()
}

fn save(context: &Context, source: &Source) -> Result<()> {
    let path = source.path.as_ref().map(|path| path.display().to_string());
    let texts = [
        ("path", &path),
        ("git", &source.git),
        ("rev", &source.rev),
        ("commit", &source.commit),
    ];
    context.settings.edit(|document| {
        for (key, text) in texts {
            match text {
                Some(text) => settings::set(document, &["repos", &source.name, key], text.into())?,
                None => {
                    let table = document
                        .get_mut("repos")
                        .and_then(|repos| repos.as_table_like_mut()?.get_mut(&source.name));
                    table.and_then(|table| table.as_table_like_mut()?.remove(key));
                }
            }
        }
        match source.priority {
            0 => Ok(()),
            priority => settings::set(
                document,
                &["repos", &source.name, "priority"],
                priority.into(),
            ),
        }
    })
}
