//! Opens the host and the sandbox as the settings ask.

use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, OnceLock};

use hstore_builder::host::{self, ConfinedPython, Host, Installation, PackageDatabase, Python};
use hstore_builder::sandbox::{self, Sandbox, Tier};
use hstore_config::expand_tilde;
use hstore_diagnostic::{Context as _, Diagnostic, Result, diagnostic, io_error};
use hstore_loader::Confine;
use hstore_project::Packages;
use serde::Deserialize;

use super::{Session, once};

/// The `[host]` table.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct HostSettings {
    package_database: PackageDatabase,
    shared_prefixes: Vec<PathBuf>,
}

impl Session {
    /// The base, the compilers and the externals.
    pub fn host(&self) -> Result<Arc<Host>> {
        once(&self.opened.host, || {
            Host::open(self.host_options()?).context("cannot survey this machine")
        })
    }

    /// The externals that the settings declare, as they are written there.
    pub fn declared_externals(&self) -> Result<Vec<Installation>> {
        Ok(externals_of(&*self.packages()?))
    }

    /// Those that no project has a say in. A faulty table is reported where it is used.
    fn own_externals(&self) -> Vec<Installation> {
        let table = self.config.settings.value_in_own_files("packages");
        let packages =
            table.and_then(|it| Packages::from_settings(&it, &self.interpolation()).ok());
        packages.as_ref().map(externals_of).unwrap_or_default()
    }

    /// The strongest sandbox that works here, or the one that the settings name.
    pub fn sandbox(&self) -> Result<Arc<Sandbox>> {
        once(&self.opened.sandbox, || {
            Ok(Sandbox::detect(&self.sandbox_options()?)?)
        })
    }

    /// Tells the user, before anything is built, if the sandbox is weaker than they would assume.
    pub(crate) fn announce_sandbox(&self) -> Result<()> {
        let sandbox = self.sandbox()?;
        if let Some(refusal) = sandbox.refusals().first() {
            self.note(format_args!(
                "building in the `{}` sandbox, since {}; `hstore doctor` says more",
                sandbox.tier(),
                refusal.cause
            ));
        }
        Ok(())
    }

    /// The confined Python that reads recipes. Nothing is probed unless one has to be read.
    pub(crate) fn confine(&self) -> Result<Arc<dyn Confine>> {
        let (sandbox, python) = (self.sandbox_options()?, self.config.python.clone());
        Ok(Arc::new(OnDemand {
            sandbox,
            python,
            found: OnceLock::new(),
        }))
    }

    /// Tells the user of each copy of the host's files that was repaired for a build.
    pub(crate) fn report_repaired_copies(&self) {
        for copy in self
            .opened
            .host
            .get()
            .iter()
            .flat_map(|it| it.take_repaired())
        {
            self.status("Repaired", format!("{}, where {}", copy.title, copy.damage));
        }
    }

    pub(crate) fn host_options(&self) -> Result<host::Options> {
        let settings: HostSettings = self.config.settings.section("host")?;
        Ok(host::Options {
            directory: self.config.base_dir.clone(),
            upstreams: self
                .store()?
                .upstreams()
                .iter()
                .map(|store| store.home().join("host"))
                .collect(),
            flush: self.config.flush,
            python: self.config.python.clone(),
            database: settings.package_database,
            shared_prefixes: settings
                .shared_prefixes
                .iter()
                .map(|path| expand_tilde(path))
                .collect(),
            sandbox: self.sandbox_options()?,
            own_externals: self.own_externals(),
        })
    }

    pub(crate) fn sandbox_options(&self) -> Result<sandbox::Options> {
        let named = |name: String| {
            Tier::named(&name).with_context(|| {
                let names = Tier::ALL.map(Tier::name).join(", ");
                diagnostic!(
                    "there is no sandbox `{name}`",
                    hint = "the choices are auto, {names}"
                )
            })
        };
        let wanted = self.config.sandbox.clone();
        Ok(sandbox::Options {
            tier: wanted.map(named).transpose()?,
            private: self.private_directories(),
        })
    }

    fn private_directories(&self) -> Vec<PathBuf> {
        std::env::home_dir()
            .into_iter()
            .chain([self.home().to_owned()])
            .collect()
    }
}

fn externals_of(packages: &Packages) -> Vec<Installation> {
    let declared = packages.externals.iter().cloned();
    declared
        .map(|each| Installation {
            spec: each.spec,
            external: each.external,
        })
        .collect()
}

/// A [`ConfinedPython`] that is found on first use.
struct OnDemand {
    sandbox: sandbox::Options,
    python: Option<PathBuf>,
    found: OnceLock<Result<ConfinedPython, Diagnostic>>,
}

impl Confine for OnDemand {
    fn python(&self, readable: &[PathBuf]) -> io::Result<Command> {
        let find = || -> Result<_> {
            let python = Python::find(self.python.as_deref())?;
            Ok(ConfinedPython {
                sandbox: Sandbox::detect(&self.sandbox)?,
                python,
            })
        };
        match self
            .found
            .get_or_init(|| find().map_err(|error| error.flatten()))
        {
            Ok(confined) => confined.python(readable),
            Err(message) => Err(io_error(io::ErrorKind::Other, message.clone())),
        }
    }
}
