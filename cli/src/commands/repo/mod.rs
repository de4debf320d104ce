//! `hstore repo`.

mod list;

use clap::Subcommand;
use hstore_diagnostic::Result;
use hstore_ops::Session;
use hstore_ops::repo;

use crate::ui::Ui;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Add a folder, a git repository, or `spack` for Spack's own recipes
    Add(Add),
    /// List the repositories, each shadowing those below it
    List(list::List),
    /// Move git repositories to their newest commit, and check every recipe
    Update(Update),
    /// Forget a repository. What was built from it stays
    Remove {
        /// Its name in `repo list`
        name: String,
    },
}

impl Command {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        match self {
            Self::Add(Add {
                location,
                rev,
                name,
            }) => repo::add(session, &location, rev.as_deref(), name.as_deref()),
            Self::List(command) => command.run(session, ui),
            Self::Update(Update { names, rev }) => repo::update(session, &names, rev),
            Self::Remove { name } => repo::remove(session, &name),
        }
    }
}

#[derive(clap::Args)]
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

#[derive(clap::Args)]
pub(crate) struct Update {
    /// The repositories [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Follow this branch, tag or commit from now on
    #[arg(long, visible_aliases = ["branch", "tag", "commit"])]
    rev: Option<String>,
}
