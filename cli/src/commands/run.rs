//! `hstore run` and `shell`.

use std::{ffi::OsString, process::Command};

use clap::Args;
use hstore_diagnostic::{Result, diagnostic};
use hstore_spec::EnvOp;
use hstore_store::profile::{Packages, apply_to_process};

use super::profile::current;
use crate::arguments::{BuildFlags, ProfileFlag, SolveFlags, parse_specs};
use crate::child::attend;
use crate::context::Context;
use crate::settings;

#[derive(Args)]
pub(crate) struct Run {
    #[command(flatten)]
    packages: Wanted,
    /// The command and its arguments
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<OsString>,
}

#[derive(Args)]
pub(crate) struct Shell {
    #[command(flatten)]
    packages: Wanted,
    /// Arguments for the shell, which is $SHELL
    #[arg(last = true, value_name = "ARG")]
    arguments: Vec<OsString>,
}

#[derive(Args)]
struct Wanted {
    /// The packages [default: those of this folder's project, or else of the profile]
    #[arg(value_name = "SPEC", conflicts_with = "profile")]
    specs: Vec<String>,
    #[command(flatten)]
    profile: ProfileFlag,
    #[command(flatten)]
    solve: SolveFlags,
    #[command(flatten)]
    build: BuildFlags,
}

impl Run {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]);
        self.packages.run(context, command)
    }
}

impl Shell {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let mut command = Command::new(settings::variable("SHELL").unwrap_or("/bin/sh".into()));
        command
            .args(&self.arguments)
            .env("HSTORE_SHELL", self.packages.specs.join(" "));
        self.packages.run(context, command)
    }
}

impl Wanted {
    fn run(&self, context: &Context, mut command: Command) -> Result<()> {
        let environment = if self.specs.is_empty() {
            self.of_profile(context)?
        } else {
            self.of_specs(context)?
        };
        // With no PATH at all, adding to it would hide the system's programs.
        let default_path = EnvOp::Set {
            name: "PATH".into(),
            value: "/usr/bin:/bin".into(),
        };
        let base = std::env::var_os("PATH").is_none().then_some(default_path);
        apply_to_process(
            &base.into_iter().chain(environment).collect::<Vec<_>>(),
            &mut command,
        );
        attend(&context.ui, &mut command)
    }

    fn of_specs(&self, context: &Context) -> Result<Vec<EnvOp>> {
        let specs = parse_specs(&self.specs)?;
        let (plan, entries) =
            context.plan_and_realise(&mut context.planner(&self.solve)?, &specs, &self.build)?;
        let roots = plan.graph.roots.iter().map(|&root| &plan.graph[root].node);
        let externals: Vec<_> = roots
            .filter(|node| node.external.is_some())
            .cloned()
            .collect();
        Ok(Packages::new(&context.store()?, &entries, &externals)?.environment()?)
    }

    /// The command keeps the generation that it started with, whatever becomes of the profile.
    fn of_profile(&self, context: &Context) -> Result<Vec<EnvOp>> {
        let profile = match self.profile.profile.as_deref() {
            None if let Some(project) = context.synced_project()? => project,
            word => context.profile(word)?,
        };
        let generation = current(&profile)?;
        let (store, lease) = (context.store()?, context.lease()?);
        let packages = match generation.views.first() {
            Some(view) => {
                Packages::exactly(&store, &lease.require(&view.linked)?, &view.externals)?
            }
            None => {
                return Err(diagnostic!(
                    "this project has no view",
                    hint = "name the packages to use, or load its modules"
                )
                .into());
            }
        };
        Ok([packages.environment()?, generation.variables.clone()].concat())
    }
}
