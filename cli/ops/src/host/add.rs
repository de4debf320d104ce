//! Finding packages on the host, and declaring them as externals.

use std::{io, path::PathBuf, process::Command, sync::Arc};

use hstore_builder::host::{Host, Installation, Search};
use hstore_diagnostic::{Context as _, Result, bail, diagnostic, ensure};
use hstore_loader::{Confine, Detected};
use hstore_spec::{External, Name, Spec, VersionSet};

use super::{declarations::declare, label, name, place};
use crate::{Session, Usage};

/// Where to look for externals, and what to take on trust.
pub struct AddOptions {
    /// The only prefix to look in.
    pub prefix: Option<PathBuf>,
    /// The modules to load first, and for every build that uses the package.
    pub modules: Vec<String>,
    /// Files that count as part of a package in a shared prefix.
    pub files: Vec<PathBuf>,
    /// The program for each language.
    pub compilers: Vec<(Name, PathBuf)>,
}

/// An installation, and the files by which it was recognised.
type Found = (Installation, Vec<PathBuf>);

/// Finds the packages that `specs` name, and declares them in the home's settings.
pub fn add(session: &Session, specs: &[Spec], mut options: AddOptions) -> Result<()> {
    for path in options.prefix.iter_mut().chain(&mut options.files) {
        *path = std::path::absolute(&*path)?.components().collect();
        ensure!(path.exists(), "{} does not exist", path.display());
    }
    let host = session.host()?;
    let mut externals = Vec::new();
    for wanted in specs {
        for (installation, files) in options.find(session, &host, wanted)? {
            if host
                .externals()
                .iter()
                .any(|own| is_covered_by(&installation, own))
            {
                session.status(
                    "Found",
                    format_args!("{}, which needs no declaration", label(&installation)),
                );
                continue;
            }
            host.attribute(
                name(&installation),
                &[files, options.files.clone()].concat(),
            )?;
            host.forget(&installation)?;
            host.admit(&installation)?;
            externals.push(installation);
        }
    }
    session
        .config
        .settings
        .edit(|document| declare(session, document, &externals))?;
    for installation in &externals {
        session.status(
            "Added",
            format_args!("{} {}", installation.spec, place(&installation.external)),
        );
    }
    Ok(())
}

impl AddOptions {
    fn find(&self, session: &Session, host: &Host, wanted: &Spec) -> Result<Vec<Found>> {
        let Some(name) = wanted.name.as_deref() else {
            bail!(Usage(diagnostic!("`{wanted}` names no package")));
        };
        let search = host.search(name, self.prefix.as_deref(), &self.modules)?;
        let mut found = Vec::new();
        for detected in detect(session, name, &search)? {
            found.extend(self.accept(wanted, detected));
        }
        if !self.modules.is_empty() {
            // A module stands for one installation, though it may put more on PATH.
            found.truncate(1);
        }
        if found.is_empty() {
            found.push((self.assume(host, wanted, &search)?, Vec::new()));
        }
        Ok(found)
    }

    /// What was detected, with what the user adds to it, unless it is another version.
    fn accept(&self, wanted: &Spec, detected: Detected) -> Option<Found> {
        let mut spec = detected.spec;
        spec.versions = VersionSet::exact(
            spec.versions
                .as_single()
                .filter(|version| wanted.versions.contains(version))?
                .clone(),
        );
        spec.variants
            .retain(|variant| wanted.variant(&variant.name).is_none());
        spec.variants.extend(wanted.variants.iter().cloned());
        spec.variants.sort_by(|a, b| a.name.cmp(&b.name));
        let programs = detected
            .attributes
            .get("compilers")
            .and_then(|map| map.as_object())
            .into_iter()
            .flatten();
        let programs = programs
            .filter_map(|(language, program)| Some((language.into(), program.as_str()?.into())));
        let external = External {
            prefix: self.prefix.clone().unwrap_or(detected.prefix),
            modules: self.modules.clone(),
            compilers: programs.chain(self.compilers.clone()).collect(),
            ..External::default()
        };
        Some((Installation { spec, external }, detected.files))
    }

    /// A package that its recipe does not find: the user's word for it, or the system's.
    fn assume(&self, host: &Host, wanted: &Spec, search: &Search) -> Result<Installation> {
        let (name, prefix) = (wanted.name.as_deref().unwrap_or_default(), &search.prefix);
        let is_placed = self.prefix.is_some() || !self.modules.is_empty();
        let version = match wanted.versions.as_single() {
            Some(version) if is_placed => Some(version.clone()),
            _ => host
                .version_of(name, prefix)?
                .filter(|version| wanted.versions.contains(version)),
        };
        let version = version.with_context(|| match is_placed {
            true => diagnostic!(
                "cannot tell which version of `{name}` is in {}",
                prefix.display(),
                hint = "name it, as in `{name}@1.2.3`"
            ),
            false => diagnostic!(
                "cannot find `{wanted}` on this machine",
                hint = "say where it is with `--prefix DIR` or `--module MODULE`"
            ),
        })?;
        let external = External {
            prefix: prefix.clone(),
            modules: self.modules.clone(),
            compilers: self.compilers.iter().cloned().collect(),
            ..External::default()
        };
        Ok(Installation {
            spec: Spec {
                versions: VersionSet::exact(version),
                ..wanted.clone()
            },
            external,
        })
    }
}

/// Runs the recipe's own detection, confined as any recipe is.
fn detect(session: &Session, name: &str, search: &Search) -> Result<Vec<Detected>> {
    let recipes = session.recipes()?;
    if recipes.rules(name)?.is_none() {
        let names = recipes.names()?;
        match hstore_spec::suggest::nearest(name, names.iter().map(Name::as_str)) {
            Some(near) => {
                bail!(
                    "no repository has a recipe for `{name}`",
                    hint = "did you mean `{near}`?"
                )
            }
            None => bail!(
                "no repository has a recipe for `{name}`",
                hint = "`hstore repo add spack` adds Spack's"
            ),
        }
    }
    let confine = Widened {
        inner: session.confine()?,
        search,
    };
    let asked = hstore_loader::Search {
        directories: search.directories.clone(),
        environment: search.environment.clone(),
    };
    Ok(recipes.detect(name, &asked, &confine)?)
}

/// A confinement that shows what a search needs.
struct Widened<'a> {
    inner: Arc<dyn Confine>,
    search: &'a Search,
}

impl Confine for Widened<'_> {
    fn python(&self, readable: &[PathBuf]) -> io::Result<Command> {
        // The loader asks for the prefix around each directory, which for ~/bin is the home.
        let is_prefix = |path: &PathBuf| {
            self.search
                .directories
                .iter()
                .any(|inner| inner.starts_with(path))
        };
        let recipes = readable.iter().filter(|path| !is_prefix(path));
        self.inner.python(
            &recipes
                .chain(&self.search.readable)
                .cloned()
                .collect::<Vec<_>>(),
        )
    }
}

/// Whether the host offers `found` by itself, as `own`.
fn is_covered_by(found: &Installation, own: &Installation) -> bool {
    label(found) == label(own)
        && found.external.prefix == own.external.prefix
        && found.external.modules.is_empty()
}
