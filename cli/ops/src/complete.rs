//! What a word of a spec may become, for a shell's completion.

use hstore_diagnostic::Result;
use hstore_solver::Rules;
use hstore_spec::Value;

use crate::{Session, profile, project_file};

/// Where the names come from.
#[derive(Clone, Copy)]
pub enum Names<'a> {
    /// The recipes.
    Recipes,
    /// The store's entries.
    Installed,
    /// The pins.
    Pinned,
    /// The roots of this profile, or of the default one.
    Profile(Option<&'a str>),
    /// The roots of the nearest project.
    Project,
}

/// The words that `typed` may become. The shell has split the `earlier` ones, and bash does that
/// at `@` and `=` too.
pub fn complete(
    session: &Session,
    names: Names<'_>,
    earlier: &[String],
    typed: &str,
) -> Result<Vec<String>> {
    let cut = typed.rfind(['^', '%', '@', '+', '~', '=', ',', ':', ' ']);
    let (kept, stem) = typed.split_at(cut.map_or(0, |sigil| sigil + 1));
    let line = earlier.iter().fold(String::new(), |line, word| {
        let is_joined = line.ends_with(['@', '=', ':']) || matches!(&**word, "@" | "=" | ":");
        line + if is_joined { "" } else { " " } + word
    });
    let is_joined = line.ends_with(['@', '=', ':']);
    let line = line + if is_joined { "" } else { " " } + kept;

    let package = last_package(session, &line)?;
    let mut words = match (line.chars().next_back(), &package) {
        (Some('^' | '%'), _) | (Some(' '), None) => list(session, names)?,
        (_, Some(rules)) => match last_attribute(&line, rules) {
            Some(words) => words,
            None => [list(session, names)?, valued_variants(rules)].concat(),
        },
        _ => Vec::new(),
    };
    words.retain(|word| word.starts_with(stem));
    words.dedup();
    Ok(words.iter().map(|word| format!("{kept}{word}")).collect())
}

fn list(session: &Session, names: Names<'_>) -> Result<Vec<String>> {
    let mut names = match names {
        Names::Recipes => {
            Vec::from_iter(session.recipes()?.names()?.iter().map(ToString::to_string))
        }
        Names::Installed => session.store()?.names()?,
        Names::Pinned => Vec::from_iter(session.store()?.pins()?.iter().map(|id| id.name().into())),
        Names::Profile(word) => {
            let generation = profile::current(&profile::open(session, word)?)?;
            Vec::from_iter(generation.roots.iter().map(|root| root.id.name().into()))
        }
        Names::Project => {
            let project = project_file::read_quietly(session, None)?;
            let names = project.roots().filter_map(|root| root.spec.name.as_deref());
            names.map(str::to_owned).collect()
        }
    };
    names.sort();
    Ok(names)
}

/// The recipe of the last package that `line` names.
fn last_package(session: &Session, line: &str) -> Result<Option<std::sync::Arc<Rules>>> {
    for part in line.rsplit([' ', '^', '%']) {
        let name = part.split(['@', '+', '~']).next().unwrap_or_default();
        if name.starts_with(char::is_alphanumeric)
            && !name.contains('=')
            && let Ok(Some(rules)) = session.recipes()?.rules(name)
        {
            return Ok(Some(rules));
        }
    }
    Ok(None)
}

/// The choices for the version or variant that `line` ends in the middle of.
fn last_attribute(line: &str, rules: &Rules) -> Option<Vec<String>> {
    let values = |text: &str| {
        let name = text.rsplit(' ').next()?;
        let variants = rules.variants.iter().filter(|rule| rule.name == name);
        let values = variants.flat_map(|rule| &rule.values);
        let values = Vec::from_iter(values.map(|rule| rule.value.to_string()));
        (!values.is_empty()).then_some(values)
    };
    if let Some(before) = line.strip_suffix(' ') {
        // Bash drops an `=` that nothing follows yet.
        return values(before);
    }
    let (before, rest) = line.split_at(line.rfind(['@', '+', '~', '='])?);
    Some(if rest.starts_with('@') || before.ends_with('@') {
        Vec::from_iter(rules.versions.iter().map(|rule| rule.version.to_string()))
    } else if rest.starts_with('=') {
        values(before.trim_end_matches(['=', ':'])).unwrap_or_default()
    } else {
        variants(rules, true)
    })
}

fn valued_variants(rules: &Rules) -> Vec<String> {
    Vec::from_iter(variants(rules, false).into_iter().map(|name| name + "="))
}

fn variants(rules: &Rules, are_switches: bool) -> Vec<String> {
    let variants = rules.variants.iter();
    let chosen = variants.filter(|rule| matches!(rule.default, Value::Bool(_)) == are_switches);
    let mut names = Vec::from_iter(chosen.map(|rule| rule.name.to_string()));
    names.sort();
    names
}
