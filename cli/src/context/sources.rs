//! Opens the sources.

use std::sync::Arc;

use hstore_builder::source::{Mirror, Options, Sources};
use hstore_diagnostic::{Result, ensure};

use super::Context;
use super::places::Kind;

/// What starts the address of a further suite of the machine's apt source.
pub(crate) const APT_SCHEME: &str = "apt:";

impl Context {
    /// The source cache and the mirrors.
    pub(crate) fn sources(&self) -> Result<Arc<Sources>> {
        self.component(|| {
            let network = self.network()?;
            let (mut mirrors, mut suites) = (Vec::new(), Vec::new());
            for (name, place) in Kind::Mirror.places(self)? {
                if let Some(suite) = place.url.strip_prefix(APT_SCHEME) {
                    suites.push(check_suite(suite)?.to_owned());
                } else {
                    let location = Kind::Mirror.location(self, &name, &place)?;
                    let access = Kind::Mirror.access(self, &name, &place);
                    mirrors.push(Mirror::open(&name, &location, &access, &network)?);
                }
            }
            Ok(Sources::open(Options {
                directory: self.home().join("sources"),
                mirrors,
                apt_suites: (self.settings.switch("apt") != Some(false)).then_some(suites),
                mirrors_only: self.settings.mirrors_only(),
                working_directory: std::env::current_dir().unwrap_or_default(),
                network: (*network).clone(),
            }))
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
