//! `hstore recipe`.

use std::io::{self, IsTerminal};
use std::num::NonZeroU16;
use std::path::Path;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};
use hstore_diagnostic::Result;
use hstore_ops::realise::BuildOptions;
use hstore_ops::recipe::{self, BuildSystem, ChecksumOptions, Finding, NewOptions};
use hstore_ops::{Session, words::count};
use hstore_spec::Version;
use serde::Serialize;

use crate::child::run_child;
use crate::failure::Exit;
use crate::ui::Ui;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Write a recipe for an archive, a git repository or a folder, and print its path
    New(New),
    /// Find a recipe's newer versions, and add them with their checksums
    Checksum(Checksum),
    /// Find the mistakes in recipes, without building them
    Check(Check),
    /// Open a recipe in your editor. One that is not yours is copied first
    Edit(Edit),
}

impl Command {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        match self {
            Self::New(command) => command.run(session, ui),
            Self::Checksum(command) => command.run(session, ui),
            Self::Check(command) => command.run(session, ui),
            Self::Edit(command) => command.run(session, ui),
        }
    }
}

#[derive(Args)]
struct RepoFlag {
    /// The repository to write to; a new folder becomes one [default: your own, made if need be]
    #[arg(long, value_name = "NAME|PATH")]
    repo: Option<String>,
}

#[derive(Args)]
pub(crate) struct New {
    /// The source. A URL that ends in .git is a repository
    #[arg(value_name = "URL|PATH")]
    location: String,
    /// Build it, and add each dependency that the build turns out to lack
    #[arg(long)]
    build: bool,
    /// The package's name [default: from the source]
    #[arg(long)]
    name: Option<String>,
    /// Its version [default: from the source]
    #[arg(long)]
    version: Option<Version>,
    /// How it is built [default: from the source]
    #[arg(long, value_name = "SYSTEM", value_parser = build_systems())]
    build_system: Option<BuildSystem>,
    #[command(flatten)]
    repo: RepoFlag,
    /// Replace the repository's recipe of that name
    #[arg(long)]
    force: bool,
    /// How many processes all builds together may run [default: the CPUs, at most 16]
    #[arg(short, long, value_name = "N", requires = "build")]
    jobs: Option<NonZeroU16>,
}

fn build_systems() -> impl TypedValueParser<Value = BuildSystem> {
    let named = |name: String| BuildSystem::ALL.into_iter().find(|it| it.name() == name);
    PossibleValuesParser::new(BuildSystem::ALL.map(BuildSystem::name))
        .map(move |name| named(name).expect("it is listed"))
}

impl New {
    fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let options = NewOptions {
            name: self.name,
            version: self.version,
            system: self.build_system,
            repo: self.repo.repo,
            force: self.force,
        };
        let mut written = recipe::new(session, &self.location, &options)?;
        ui.line(written.path.display())?;
        if self.build {
            written.build(
                session,
                &BuildOptions {
                    jobs: self.jobs,
                    ..BuildOptions::default()
                },
            )?;
            ui.note(format_args!(
                "the recipe works; `hstore install {}` puts it in your profile",
                written.name()
            ));
        }
        Ok(())
    }
}

#[derive(Args)]
pub(crate) struct Checksum {
    /// The recipe's name or file
    #[arg(value_name = "PACKAGE")]
    package: String,
    /// The versions to add or verify [default: newer ones, and any that lack a checksum]
    #[arg(value_name = "VERSION")]
    versions: Vec<Version>,
    /// Also add the older versions and the pre-releases that are found
    #[arg(long, conflicts_with = "versions")]
    all: bool,
    /// Print the directives, and leave the recipe as it is
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    repo: RepoFlag,
}

impl Checksum {
    fn run(mut self, session: &Session, ui: &Ui) -> Result<()> {
        let mut package = &*self.package;
        if let Some((name, version)) = package.split_once('@').filter(|_| !package.contains('/'))
            && let Ok(version) = version.trim_start_matches('=').parse()
        {
            package = name;
            self.versions.push(version);
        }
        let options = ChecksumOptions {
            versions: self.versions,
            all: self.all,
            dry_run: self.dry_run,
            repo: self.repo.repo,
        };
        recipe::checksum(session, package, &options, |directive| ui.line(directive))
    }
}

#[derive(Args)]
pub(crate) struct Check {
    /// Recipes by name or file, or repositories by folder [default: all of your own]
    #[arg(value_name = "PACKAGE")]
    packages: Vec<String>,
    /// Check every recipe of this repository
    #[arg(long = "repo", value_name = "NAME|PATH")]
    repos: Vec<String>,
    /// Print the mistakes as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct FindingJson<'a> {
    file: &'a Path,
    line: u32,
    message: &'a str,
    hint: Option<&'a str>,
}

impl Check {
    fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let checked = recipe::check(session, &self.packages, &self.repos)?;
        let findings = &checked.findings;
        if self.json {
            ui.json(&Vec::from_iter(findings.iter().map(|each| FindingJson {
                file: &each.file,
                line: each.line,
                message: &each.message,
                hint: each.hint.as_deref(),
            })))?;
        } else {
            findings
                .iter()
                .try_for_each(|each| ui.line(describe(each)))?;
        }
        let recipes = count(checked.recipes, "recipe", "recipes");
        if findings.is_empty() {
            ui.status("Checked", format_args!("{recipes}, and found no mistake"));
            return Ok(());
        }
        ui.status(
            "Found",
            format_args!(
                "{} in {recipes}",
                count(findings.len(), "mistake", "mistakes")
            ),
        );
        Err(Exit(1).into())
    }
}

/// One line, in the form that editors jump from.
fn describe(
    Finding {
        file,
        line,
        message,
        hint,
    }: &Finding,
) -> String {
    let hint = hint
        .as_ref()
        .map(|hint| format!("; {hint}"))
        .unwrap_or_default();
    format!("{}:{line}: {message}{hint}", file.display())
}

#[derive(Args)]
pub(crate) struct Edit {
    /// The recipe's name or file
    #[arg(value_name = "PACKAGE")]
    package: String,
    #[command(flatten)]
    repo: RepoFlag,
}

impl Edit {
    fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let file = recipe::editable(session, &self.package, self.repo.repo.as_deref())?;
        ui.line(file.display())?;
        let is_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
        if let Some(mut editor) = recipe::editor(&file, is_terminal) {
            run_child(ui, &mut editor)?;
            let checked = recipe::check(session, &[file.to_string_lossy().into()], &[])?;
            checked
                .findings
                .iter()
                .for_each(|each| ui.warn(describe(each)));
        }
        Ok(())
    }
}
