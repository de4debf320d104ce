//! `hstore search`.

use std::collections::BTreeMap;

use clap::Args;
use hstore_diagnostic::{Result, diagnostic};
use hstore_loader::Summary;
use hstore_spec::{Version, suggest};
use serde::Serialize;

use crate::context::Context;
use crate::context::recipes::hint_for_more;

/// How much of a description fits beside a name and a version.
const DESCRIPTION_WIDTH: usize = 72;

#[derive(Args)]
pub(crate) struct Search {
    /// Words that must all occur in the name, description, tags or virtuals. With `*`, a pattern for the name
    #[arg(value_name = "WORD")]
    words: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Found<'a> {
    name: &'a str,
    namespace: &'a str,
    version: Option<&'a Version>,
    description: &'a str,
    error: Option<String>,
}

impl Search {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let recipes = context.recipes()?;
        let mut visible = BTreeMap::new();
        for repository in recipes.repositories().iter().rev() {
            visible.extend(
                recipes
                    .summaries(repository)?
                    .into_iter()
                    .map(|summary| (summary.name.clone(), summary)),
            );
        }
        let words: Vec<_> = self
            .words
            .iter()
            .flat_map(|words| words.split_whitespace())
            .map(str::to_lowercase)
            .collect();
        let mut found: Vec<_> = visible
            .values()
            .filter_map(|summary| Some((distance(summary, &words)?, summary)))
            .collect();
        found.sort_by_key(|(distance, _)| *distance);
        let found = found.into_iter().map(|(_, summary)| summary);
        if self.json {
            return context.ui.json(&found.map(Found::from).collect::<Vec<_>>());
        }
        if found.len() == 0 {
            let query = words.join(" ");
            let hint = match suggest::nearest(&query, visible.keys()) {
                Some(near) => Some(format!("did you mean `{near}`?")),
                None => hint_for_more(&recipes).map(str::to_owned),
            };
            context
                .ui
                .note(diagnostic!("no recipe matches `{query}`").with_hints(hint));
        }
        context.ui.table(found.map(row))
    }
}

/// How loosely a recipe matches all of `words`, if it does.
fn distance(summary: &Summary, words: &[String]) -> Option<usize> {
    let description = summary.description.to_lowercase();
    let one = |word: &String| match word.as_str() {
        pattern if pattern.contains('*') => matches(pattern, &summary.name).then_some(0),
        word if summary.name == word => Some(0),
        word if summary.keywords.iter().any(|keyword| keyword == word) => Some(1),
        word if summary.name.contains(word) => Some(2),
        word => description.contains(word).then_some(3),
    };
    words.iter().map(one).sum()
}

fn matches(pattern: &str, name: &str) -> bool {
    let mut parts: Vec<_> = pattern.split('*').collect();
    let last = parts.pop().unwrap_or_default();
    let middle = name
        .strip_prefix(parts[0])
        .and_then(|rest| rest.strip_suffix(last));
    middle
        .and_then(|middle| {
            parts[1..]
                .iter()
                .try_fold(middle, |rest, part| Some(rest.split_once(part)?.1))
        })
        .is_some()
}

fn row(summary: &Summary) -> [String; 3] {
    let description = match summary.failure {
        Some(_) => "(does not load)".into(),
        None => console::truncate_str(&summary.description, DESCRIPTION_WIDTH, "…").into(),
    };
    let version = summary
        .version
        .as_ref()
        .map(ToString::to_string)
        .unwrap_or_default();
    [summary.name.to_string(), version, description]
}

impl<'a> From<&'a Summary> for Found<'a> {
    fn from(summary: &'a Summary) -> Self {
        Self {
            name: &summary.name,
            namespace: &summary.namespace,
            version: summary.version.as_ref(),
            description: &summary.description,
            error: summary
                .failure
                .as_ref()
                .map(|failure| format!("{failure:#}")),
        }
    }
}
