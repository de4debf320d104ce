//! `hstore info`.

use std::{collections::BTreeSet, path::Path};

use clap::Args;
use console::style;
use hstore_diagnostic::{Diagnostic, Result, bail, diagnostic};
use hstore_loader::{Fetch, Recipe, Recipes};
use hstore_solver::{Rules, VariantRule};
use hstore_spec::{Name, Spec, Value, Version, suggest};
use serde::Serialize;

use crate::context::Context;
use crate::context::recipes::hint_for_more;
use crate::failure::Usage;

#[derive(Args)]
pub(crate) struct Info {
    /// A package, perhaps with its repository (`core.mpich`), or a virtual
    #[arg(value_name = "PACKAGE")]
    name: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// A recipe, or else a virtual, which has only its name and its providers.
#[derive(Default, Serialize)]
struct Described<'a> {
    name: &'a str,
    namespace: Option<&'a str>,
    description: &'a str,
    homepage: Option<&'a str>,
    licenses: &'a [String],
    maintainers: &'a [String],
    tags: &'a [Name],
    path: Option<&'a Path>,
    digest: Option<String>,
    versions: Vec<&'a Version>,
    variants: BTreeSet<&'a Name>,
    dependencies: BTreeSet<&'a Name>,
    provides: BTreeSet<&'a Name>,
    providers: &'a [Name],
    sources: Vec<Source<'a>>,
}

#[derive(Default, Serialize)]
struct Source<'a> {
    version: &'a str,
    urls: &'a [String],
    checksum: Option<&'a str>,
    /// The commit, tag or branch, for a source in git.
    reference: Option<&'a str>,
}

impl Info {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let recipes = context.recipes()?;
        let spec = self
            .name
            .parse::<Spec>()
            .map_err(|error| Usage(Diagnostic::new(error)))?;
        let name = spec.name.as_deref().unwrap_or(&self.name);
        let namespaces = recipes.namespaces_of(name)?;
        let namespace = spec.namespace.as_deref().or(namespaces.first().copied());
        match namespace
            .map(|namespace| recipes.get(&format!("{namespace}.{name}")))
            .transpose()?
            .flatten()
        {
            Some(recipe) if self.json => context.ui.json(&Described::from(&*recipe)),
            Some(recipe) => print(context, &recipe, &namespaces),
            None if namespaces.is_empty() => self.print_virtual(context, &recipes, name),
            None => bail!(
                "there is no recipe `{}`",
                self.name,
                hint = "`{name}` is in {}",
                namespaces.join(" and ")
            ),
        }
    }

    fn print_virtual(&self, context: &Context, recipes: &Recipes, name: &str) -> Result<()> {
        let providers = recipes.providers(name)?;
        if providers.is_empty() {
            match suggest::nearest(name, recipes.names()?) {
                Some(near) => bail!(
                    "there is no recipe `{name}`",
                    hint = "did you mean `{near}`?"
                ),
                None => bail!(
                    diagnostic!("there is no recipe `{name}`").with_hints(hint_for_more(recipes))
                ),
            }
        }
        match self.json {
            true => context.ui.json(&Described {
                name,
                providers: &providers,
                ..Described::default()
            }),
            false => context.ui.line(format_args!(
                "{name} is a virtual, provided by {}",
                providers.join(", ")
            )),
        }
    }
}

fn print(context: &Context, recipe: &Recipe, namespaces: &[&str]) -> Result<()> {
    let (rules, about) = (&recipe.rules, &recipe.about);
    let name = style(&rules.name).bold();
    match about.description.as_str() {
        "" => context.ui.line(format_args!("{name}\n"))?,
        description => context.ui.line(format_args!("{name}: {description}\n"))?,
    }
    let others = namespaces
        .iter()
        .filter(|namespace| **namespace != rules.namespace);
    let facts = [
        ("recipe", recipe.path().display().to_string()),
        (
            "also",
            join(others.map(|namespace| format!("{namespace}.{}", rules.name))),
        ),
        ("homepage", about.homepage.clone().unwrap_or_default()),
        ("licence", about.licenses.join(", ")),
        ("versions", join(versions(rules, false))),
        ("deprecated", join(versions(rules, true))),
    ];
    context.ui.table(
        facts
            .into_iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(key, value)| [key.into(), value]),
    )?;

    let variants = rules
        .variants
        .iter()
        .enumerate()
        .filter(|(position, rule)| !is_overridden(rule, &rules.variants[position + 1..]));
    section(
        context,
        "Variants",
        variants.map(|(_, rule)| variant_row(recipe, rule)),
    )?;
    let dependencies = rules.dependencies.iter();
    section(
        context,
        "Dependencies",
        dependencies.map(|rule| {
            [
                rule.spec.to_string(),
                rule.types.to_string(),
                if rule.assumed {
                    "assumed".into()
                } else {
                    when(&rule.when)
                },
            ]
        }),
    )?;
    section(
        context,
        "Provides",
        rules
            .provides
            .iter()
            .map(|rule| [join(&rule.virtuals), when(&rule.when)]),
    )
}

fn section<const N: usize>(
    context: &Context,
    title: &str,
    rows: impl Iterator<Item = [String; N]>,
) -> Result<()> {
    let mut rows: Vec<_> = rows.collect();
    if rows.is_empty() {
        return Ok(());
    }
    rows.iter_mut().for_each(|row| row[0].insert_str(0, "  "));
    context.ui.line(format_args!("\n{}", style(title).bold()))?;
    context.ui.table(rows)
}

fn versions(rules: &Rules, deprecated: bool) -> impl Iterator<Item = String> {
    let wanted = rules
        .versions
        .iter()
        .filter(move |rule| rule.deprecated == deprecated);
    wanted.map(|rule| {
        format!(
            "{}{}",
            rule.version,
            if rule.preferred { " (preferred)" } else { "" }
        )
    })
}

fn is_overridden(rule: &VariantRule, later: &[VariantRule]) -> bool {
    later
        .iter()
        .any(|other| other.name == rule.name && rule.when.satisfies(&other.when))
}

fn variant_row(recipe: &Recipe, rule: &VariantRule) -> [String; 2] {
    let default = match &rule.default {
        Value::Bool(on) => format!("{}{}", if *on { '+' } else { '~' }, rule.name),
        value => format!("{}={value}", rule.name),
    };
    let values = match (rule.open, &rule.default) {
        (false, Value::One(_)) if rule.values.len() > 1 => {
            format!("[{}]", join(rule.values.iter().map(|it| &it.value)))
        }
        (false, Value::Many(_)) => {
            format!("[any of {}]", join(rule.values.iter().map(|it| &it.value)))
        }
        _ => String::new(),
    };
    let description = recipe
        .about
        .variants
        .get(&rule.name)
        .cloned()
        .unwrap_or_default();
    let condition = if rule.when.is_empty() {
        String::new()
    } else {
        format!("({})", when(&rule.when))
    };
    let parts = [description, values, condition];
    [
        default,
        Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(" "),
    ]
}

fn when(condition: &Spec) -> String {
    if condition.is_empty() {
        String::new()
    } else {
        format!("when {condition}")
    }
}

fn join(items: impl IntoIterator<Item: ToString>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}

impl<'a> From<&'a Recipe> for Described<'a> {
    fn from(recipe: &'a Recipe) -> Self {
        let (rules, about) = (&recipe.rules, &recipe.about);
        let virtuals = rules.provides.iter().flat_map(|rule| &rule.virtuals);
        Self {
            name: &rules.name,
            namespace: Some(&rules.namespace),
            description: &about.description,
            homepage: about.homepage.as_deref(),
            licenses: &about.licenses,
            maintainers: &about.maintainers,
            tags: &rules.tags,
            path: Some(recipe.path()),
            digest: Some(recipe.digest.to_string()),
            providers: &[],
            versions: rules.versions.iter().map(|rule| &rule.version).collect(),
            variants: rules.variants.iter().map(|rule| &rule.name).collect(),
            dependencies: rules
                .dependencies
                .iter()
                .filter(|rule| !rule.assumed)
                .filter_map(|rule| rule.spec.name.as_ref())
                .collect(),
            provides: virtuals.filter_map(|spec| spec.name.as_ref()).collect(),
            sources: recipe
                .sources
                .iter()
                .map(|(version, fetch)| Source::new(version, fetch))
                .collect(),
        }
    }
}

impl<'a> Source<'a> {
    fn new(version: &'a Version, fetch: &'a Fetch) -> Self {
        let bare = Self {
            version: version.as_str(),
            ..Self::default()
        };
        match fetch {
            Fetch::Archive(archive) => Self {
                urls: &archive.urls,
                checksum: archive.checksum.as_ref().map(|it| it.hex()),
                ..bare
            },
            Fetch::Git(git) => Self {
                urls: std::slice::from_ref(&git.url),
                reference: git
                    .commit
                    .as_deref()
                    .or(git.tag.as_deref())
                    .or(git.branch.as_deref()),
                ..bare
            },
            Fetch::Nothing | Fetch::Unsupported(_) => bare,
        }
    }
}
