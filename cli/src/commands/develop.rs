//! `hstore develop`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use hstore_builder::build::{self, Supplies, Workbench};
use hstore_builder::source::LocalSource;
use hstore_diagnostic::{Error, Result, ensure};

use crate::arguments::{BuildFlags, SolveFlags, parse_specs};
use crate::child::attend;
use crate::context::Context;
use crate::failure::Usage;
use crate::settings::variable;

/// The user's own search paths and flags, which the recipe's build would not have.
const INTERFERING: &[&str] = &[
    "CFLAGS",
    "CMAKE_PREFIX_PATH",
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "CPPFLAGS",
    "CXXFLAGS",
    "C_INCLUDE_PATH",
    "FCFLAGS",
    "FFLAGS",
    "LDFLAGS",
    "LD_LIBRARY_PATH",
    "LD_RUN_PATH",
    "LIBRARY_PATH",
    "LIBS",
    "PKG_CONFIG_PATH",
    "PYTHONHOME",
    "PYTHONPATH",
];

#[derive(clap::Args)]
pub(crate) struct Develop {
    /// The package
    #[arg(required = true)]
    spec: Vec<String>,
    /// Run this in place of a shell
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
    /// Where `make install` is to put the package
    #[arg(long, value_name = "DIR", default_value = "_install")]
    prefix: PathBuf,
    #[command(flatten)]
    solve: SolveFlags,
    #[command(flatten)]
    build: BuildFlags,
}

impl Develop {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let prefix = std::path::absolute(&self.prefix)?;
        let workbench = self.prepare(context, &prefix)?;
        let mut words = self.command.iter().cloned();
        let mut command = Command::new(
            words
                .next()
                .or_else(|| variable("SHELL"))
                .unwrap_or_else(|| "/bin/sh".into()),
        );
        command.args(words);
        for name in INTERFERING {
            command.env_remove(name);
        }
        command
            .envs(&workbench.environment)
            .env("HSTORE_PREFIX", &prefix);
        let mut path = OsString::from(
            workbench
                .environment
                .get("PATH")
                .map_or("/usr/bin:/bin", String::as_str),
        );
        path.extend(
            variable("PATH")
                .into_iter()
                .flat_map(|users| [":".into(), users]),
        );
        command.env("PATH", path);
        for (method, arguments) in &workbench.arguments {
            let name = format!("HSTORE_{}", method.to_uppercase());
            let line =
                shlex::try_join(arguments.iter().map(String::as_str)).map_err(Error::foreign)?;
            if self.command.is_empty() {
                context
                    .ui
                    .note(format_args!("${name} holds the recipe's arguments: {line}"));
            }
            command.env(name, line);
        }
        attend(&context.ui, &mut command)
    }

    fn prepare(&self, context: &Context, prefix: &Path) -> Result<Workbench> {
        let specs = parse_specs(&self.spec)?;
        ensure!(specs.len() == 1, Usage("`develop` takes one spec".into()));
        let mut planner = context.planner(&self.solve)?;
        // The tree is never hashed: an empty source spares the download, and keeps the hash still.
        let nothing = tempfile::tempdir()?;
        if let Some(name) = &specs[0].name {
            planner
                .options
                .local_sources
                .insert(name.clone(), LocalSource::open(nothing.path())?);
        }
        let plan = planner.plan(&specs)?;
        let plan = planner.rebuild_roots(plan)?;
        let mut missing = context.hold(&plan)?;
        missing.retain(|position| !plan.graph.roots.contains(position));
        context.make(&plan, &missing, &self.build)?;
        let supplies = Supplies {
            recipes: &*context.recipes()?,
            host: &*context.host()?,
        };
        let places = (&*std::env::current_dir()?, prefix);
        Ok(build::develop(
            &plan,
            plan.graph.roots[0],
            places,
            &context.lease()?,
            &*context.sandbox()?,
            supplies,
        )?)
    }
}
