//! Opens the sources.

use std::sync::Arc;

use hstore_builder::build::{CancelToken, Vendor};
use hstore_builder::source::locked::UserSettings;
use hstore_builder::source::{Mirror, Options, PublicMirror, Report, Sources};
use hstore_config::RemoteKind;
use hstore_diagnostic::{Context as _, Diagnostic, Result, ensure};

use super::remotes::{access, location};
use super::{Session, once};

/// What starts the address of a further suite of the machine's apt source.
pub(crate) const APT_SCHEME: &str = "apt:";

impl Session {
    /// The source cache and the mirrors.
    pub fn sources(&self) -> Result<Arc<Sources>> {
        once(&self.opened.sources, || {
            Ok(Sources::open(Options {
                restrictions: crate::permissions::of_sources(self)?,
                ..self.source_options()?
            })?)
        })
    }

    /// The same for the files that a project includes. Like its repositories they are no recipe's
    /// URLs, so only `offline` keeps them from being asked; and nobody else has them.
    pub(super) fn include_sources(&self) -> Result<Sources> {
        Ok(Sources::open(Options {
            public_mirror: PublicMirror::Off,
            apt_suites: None,
            mirrors_only: false,
            ..self.source_options()?
        })?)
    }

    fn source_options(&self) -> Result<Options> {
        let network = self.network()?;
        let (mut mirrors, mut suites) = (Vec::new(), Vec::new());
        for mirror in self.config.remotes(RemoteKind::Mirror)? {
            if let Some(suite) = mirror.url.strip_prefix(APT_SCHEME) {
                suites.push(check_suite(suite)?.to_owned());
            } else {
                let location = location(RemoteKind::Mirror, &mirror)?;
                mirrors.push(Mirror::open(
                    &mirror.name,
                    &location,
                    &access(&mirror),
                    &network,
                )?);
            }
        }
        let public_mirror = match &self.config.public_mirror {
            Some(text) => {
                PublicMirror::parse(text).context("cannot use the `public_mirror` setting")?
            }
            None => PublicMirror::Spack,
        };
        Ok(Options {
            directory: self.home().join("sources"),
            mirrors,
            public_mirror,
            apt_suites: self.config.apt.then_some(suites),
            mirrors_only: self.config.mirrors_only,
            working_directory: std::env::current_dir().unwrap_or_default(),
            network: (*network).clone(),
            restrictions: Default::default(),
            user: UserSettings {
                home: std::env::home_dir(),
                variables: super::policy::environment(),
            },
        })
    }

    /// Calls `work` with what fetches the packages that sources' lock files name.
    pub(crate) fn with_vendor<T>(
        &self,
        stop: &CancelToken,
        report: Report<'_>,
        work: impl FnOnce(Vendor<'_>) -> Result<T>,
    ) -> Result<T> {
        work(Vendor {
            lease: &self.lease()?,
            sources: &*self.sources()?,
            host: &*self.host()?,
            sandbox: &|| {
                let describe = |error: hstore_diagnostic::Error| {
                    Diagnostic::new(error.describe()).with_hints(error.hints())
                };
                self.sandbox().map_err(describe)
            },
            build_dir: &self.build_directory()?,
            ca_file: self.config.ca_file.as_deref(),
            stop,
            report,
        })
    }
}

/// A suite's name goes into a file of apt's, where other text would be read as settings.
pub(crate) fn check_suite(suite: &str) -> Result<&str> {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "-._".contains(character);
    ensure!(
        !suite.is_empty() && suite.chars().all(is_plain),
        "`{APT_SCHEME}{suite}` names no suite",
        hint = "write a release's name, as in `apt:trixie`"
    );
    Ok(suite)
}
