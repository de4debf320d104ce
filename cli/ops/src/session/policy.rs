//! The machine and the `packages` settings, as the solver and Spack's files see them.

use std::{collections::BTreeMap, sync::Arc};

use hstore_diagnostic::{Error, Result};
use hstore_loader::{Facts, OsRelease};
use hstore_project::{Interpolation, Packages};
use hstore_solver::Policy;
use hstore_spec::target;

use super::{Session, once};

/// The variables of this process that are text.
pub(super) fn environment() -> BTreeMap<String, String> {
    let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        Some((name.into_string().ok()?, value.into_string().ok()?))
    };
    std::env::vars_os().filter_map(text).collect()
}

impl Session {
    /// What the settings say about packages: preferences, externals and added dependencies.
    pub(crate) fn packages(&self) -> Result<Arc<Packages>> {
        once(&self.opened.packages, || {
            match self.config.settings.value("packages") {
                Some(table) => Ok(Packages::from_settings(&table, &self.interpolation())?),
                None => Ok(Packages::default()),
            }
        })
    }

    /// What every solve is held to.
    pub(crate) fn policy(&self) -> Result<Policy> {
        let mut policy = self.machine_policy()?;
        self.packages()?.apply(&mut policy);
        Ok(policy)
    }

    /// The policy before any `packages` setting.
    pub(crate) fn machine_policy(&self) -> Result<Policy> {
        let cpu = target::host();
        Ok(Policy {
            os: OsRelease::read().spec_name(),
            target: self.config.target(&cpu)?,
            cpu,
            allow_deprecated: self.config.allow_deprecated,
            ..Policy::default()
        })
    }

    /// What a file may ask about this machine.
    pub(crate) fn interpolation(&self) -> Interpolation<'_> {
        let environment = environment();
        let given = |name: &str| {
            environment
                .get(name)
                .filter(|value| !value.is_empty())
                .cloned()
        };
        let (cpu, os, home) = (
            target::host(),
            hstore_loader::OsRelease::read().spec_name(),
            self.home().display().to_string(),
        );
        let user = given("USER").or_else(|| given("LOGNAME"));
        let variables = BTreeMap::from([
            ("arch", format!("linux-{os}-{cpu}")),
            ("date", jiff::ZonedDateTime::now().date().to_string()),
            ("os", os.into()),
            ("platform", "linux".into()),
            ("spack", given("SPACK_ROOT").unwrap_or_else(|| home.clone())),
            ("target", cpu.to_string()),
            ("target_family", target::family(&cpu).into()),
            ("tempdir", std::env::temp_dir().display().to_string()),
            (
                "user",
                user.unwrap_or_else(|| nix::unistd::getuid().to_string()),
            ),
            (
                "user_cache_path",
                given("SPACK_USER_CACHE_PATH").unwrap_or(home),
            ),
        ]);
        let facts = Facts {
            platform: variables["platform"].clone(),
            os: variables["os"].clone(),
            target: cpu.into(),
            hostname: nix::unistd::gethostname()
                .unwrap_or_default()
                .to_string_lossy()
                .into(),
            environment: environment.clone(),
        };
        let holds = move |expression: &str| Ok(self.recipes()?.holds(expression, &facts)?);
        let condition =
            move |expression: &str| holds(expression).map_err(|error: Error| error.flatten());
        Interpolation {
            variables,
            environment,
            condition: Box::new(condition),
            fetch: Box::new(|remote| {
                self.fetch_include(remote, None)
                    .map_err(|error| error.flatten())
            }),
        }
    }
}
