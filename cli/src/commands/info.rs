//! `hstore info`.

use std::{collections::BTreeSet, path::Path};

use clap::Args;
use console::style;
use hstore_diagnostic::{Diagnostic, Result};
use hstore_loader::{Fetch, Recipe};
use hstore_ops::search::{self, Package};
use hstore_ops::{Session, Usage};
use hstore_solver::{Rules, VariantRule};
use hstore_spec::{Name, Spec, Value, Version};
use serde::Serialize;

use crate::ui::Ui;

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
    sources: Vec<SourceJson<'a>>,
}

#[derive(Default, Serialize)]
struct SourceJson<'a> {
    version: &'a str,
    urls: &'a [String],
    checksum: Option<&'a str>,
    /// The commit, tag or branch, for a source in git.
    reference: Option<&'a str>,
}

impl Info {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let spec = self
            .name
            .parse::<Spec>()
            .map_err(|error| Usage(Diagnostic::new(error)))?;
        let name = spec.name.as_deref().unwrap_or(&self.name);
        match search::package(session, spec.namespace.as_deref(), name)? {
            Package::Recipe(recipe, _) if self.json => ui.json(&Described::from(&*recipe)),
            Package::Recipe(recipe, namespaces) => print(ui, &recipe, &namespaces),
            Package::Virtual(providers) => self.print_virtual(ui, name, &providers),
        }
    }

    fn print_virtual(&self, ui: &Ui, name: &str, providers: &[Name]) -> Result<()> {
        match self.json {
            true => ui.json(&Described {
                name,
                providers,
                ..Described::default()
            }),
            false => ui.line(format_args!(
                "{name} is a virtual, provided by {}",
                providers.join(", ")
            )),
        }
    }
}

fn print(ui: &Ui, recipe: &Recipe, namespaces: &[String]) -> Result<()> {
    let (rules, about) = (&recipe.rules, &recipe.about);
    let name = style(&rules.name).bold();
    match about.description.as_str() {
        "" => ui.line(format_args!("{name}\n"))?,
        description => ui.line(format_args!("{name}: {description}\n"))?,
    }
    let others = namespaces
        .iter()
        .filter(|namespace| rules.namespace != **namespace);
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
    ui.table(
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
        ui,
        "Variants",
        variants.map(|(_, rule)| variant_row(recipe, rule)),
    )?;
    let dependencies = rules.dependencies.iter();
    section(
        ui,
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
        ui,
        "Provides",
        rules
            .provides
            .iter()
            .map(|rule| [join(&rule.virtuals), when(&rule.when)]),
    )
}

fn section<const N: usize>(
    ui: &Ui,
    title: &str,
    rows: impl Iterator<Item = [String; N]>,
) -> Result<()> {
    let mut rows: Vec<_> = rows.collect();
    if rows.is_empty() {
        return Ok(());
    }
    rows.iter_mut().for_each(|row| row[0].insert_str(0, "  "));
    ui.line(format_args!("\n{}", style(title).bold()))?;
    ui.table(rows)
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
                .map(|(version, fetch)| SourceJson::new(version, fetch))
                .collect(),
        }
    }
}

impl<'a> SourceJson<'a> {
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
