//! `hstore repo update`.

use clap::Args;
use hstore_diagnostic::{Result, ensure};
use hstore_loader::Recipes;

use super::short;
use crate::context::Context;
use crate::context::repositories::{self, Source};
use crate::failure::Usage;
use crate::settings;
use crate::ui::count;

#[derive(Args)]
pub(crate) struct Update {
    /// The repositories [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Follow this branch, tag or commit from now on
    #[arg(long, visible_aliases = ["branch", "tag", "commit"])]
    rev: Option<String>,
}

impl Update {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let mut all = repositories::configured(context)?;
        if let Some(name) = self
            .names
            .iter()
            .find(|name| all.iter().all(|source| source.name != **name))
        {
            return Err(super::unknown(name, &all));
        }
        let is_chosen =
            |source: &Source| self.names.is_empty() || self.names.contains(&source.name);
        let moving: Vec<_> = all
            .iter_mut()
            .filter(|source| is_chosen(source) && source.git.is_some())
            .collect();
        ensure!(
            self.rev.is_none() || moving.len() == 1,
            Usage("`--rev` needs the name of one git repository".into())
        );
        moving
            .into_iter()
            .try_for_each(|source| self.advance(context, source))?;

        let recipes = context.open_recipes(repositories::open(context, &all)?)?;
        for source in all.iter().filter(|source| is_chosen(source)) {
            let counted = super::index(context, &recipes, &source.repositories(context)?)?;
            context
                .ui
                .status("Checked", format_args!("{}: {counted}", source.name));
        }
        let outdated = count_outdated(context, &recipes)?;
        if outdated > 0 {
            let entries = count(outdated, "installed entry has", "installed entries have");
            context.ui.note(format_args!("{entries} a newer recipe"));
            context
                .ui
                .hint("`hstore upgrade` and `--fresh` build with the newer ones");
        }
        Ok(())
    }

    /// Moves a git repository to the newest commit of what it follows.
    fn advance(&self, context: &Context, source: &mut Source) -> Result<()> {
        let pinned_in = context
            .settings
            .layer_of(&["repos", &source.name, "commit"])
            .map(|layer| &layer.origin);
        let home_file = context.settings.home_file().display().to_string();
        if let Some(origin) = pinned_in.filter(|origin| **origin != home_file && self.rev.is_none())
        {
            context.ui.note(format_args!(
                "{} stays at the commit that {origin} names",
                source.name
            ));
            return Ok(());
        }
        let before = source.pinned_commit(context);
        source.rev = self.rev.clone().or(source.rev.take());
        let commit = source.fetch(context, source.revision())?;
        // A commit that holds no repository must not replace one that does.
        Source {
            commit: Some(commit.clone()),
            ..source.clone()
        }
        .repositories(context)?;
        if source.commit.is_none() && self.rev.is_none() {
            source.remember(context, &commit)?;
        } else {
            source.commit = Some(commit.clone());
            let changes = [("rev", self.rev.as_ref()), ("commit", Some(&commit))];
            context.settings.edit(|document| {
                let mut given = changes
                    .into_iter()
                    .filter_map(|(key, value)| Some((key, value?)));
                given.try_for_each(|(key, value)| {
                    settings::set(document, &["repos", &source.name, key], value.into())
                })
            })?;
        }
        if let Some(before) = before.filter(|before| *before != commit) {
            context.ui.status(
                "Updated",
                format_args!(
                    "{} from {} to {}",
                    source.name,
                    short(&before),
                    short(&commit)
                ),
            );
        }
        Ok(())
    }
}

/// How many installed entries today's recipes would build with other code.
fn count_outdated(context: &Context, recipes: &Recipes) -> Result<usize> {
    let entries = context.installed(&hstore_spec::Spec::default())?;
    let is_outdated = |entry: &&hstore_store::Entry| {
        let node = entry.node();
        let today = recipes.get(&format!("{}.{}", node.namespace, node.name));
        matches!(today, Ok(Some(recipe)) if !entry.record().provenance.edition.starts_with(&recipe.edition()))
    };
    Ok(entries.iter().filter(is_outdated).count())
}
