//! The groups of flags that several commands take.

use std::{num::NonZeroU16, path::PathBuf};

use clap::{Args, ValueEnum};
use hstore_builder::plan::Reuse;
use hstore_config::expand_tilde;
use hstore_diagnostic::{Result, bail, diagnostic};
use hstore_ops::{Usage, plan::SolveOptions, realise::BuildOptions, remotes::AccessOptions};
use hstore_project::Splice;
use hstore_spec::{Name, Spec};

/// The flags of every command that solves.
#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Solving")]
pub(crate) struct SolveFlags {
    /// Choose as if nothing were installed or cached
    #[arg(long, conflicts_with = "reuse_any")]
    pub(crate) fresh: bool,
    /// Also reuse builds whose recipes have been edited since
    #[arg(long)]
    pub(crate) reuse_any: bool,
    /// Allow versions that their recipes deprecate
    #[arg(long)]
    pub(crate) allow_deprecated: bool,
    /// Build NAME from a local tree or archive, which is hashed as an input
    #[arg(long = "source", value_name = "NAME=PATH", value_parser = name_and_path)]
    pub(crate) sources: Vec<(Name, PathBuf)>,
    /// Put SPEC in the place of the package or virtual NAME, without compiling what depends on it
    #[arg(long = "splice", value_name = "NAME=SPEC", value_parser = name_and_spec)]
    pub(crate) splices: Vec<Splice>,
}

impl SolveFlags {
    pub(crate) fn options(self) -> SolveOptions {
        let reuse = match (self.fresh, self.reuse_any) {
            (true, _) => Reuse::Never,
            (_, true) => Reuse::Any,
            _ => Reuse::Current,
        };
        SolveOptions {
            lost: Vec::new(),
            reuse,
            allow_deprecated: self.allow_deprecated,
            sources: self.sources,
            tested: Vec::new(),
            splices: self.splices,
        }
    }
}

/// The flag of every command that can have packages tested as they are built.
#[derive(Args, Clone, Copy, Default)]
#[command(next_help_heading = "Solving")]
pub(crate) struct TestFlag {
    /// Build the named packages with their own tests, and keep only those that pass
    #[arg(long)]
    test: bool,
}

impl TestFlag {
    /// `options`, with the tests of `specs` if they were asked for.
    pub(crate) fn apply(self, specs: &[Spec], mut options: SolveOptions) -> Result<SolveOptions> {
        for spec in specs.iter().filter(|_| self.test) {
            let Some(name) = spec.name.clone().filter(|_| spec.hash.is_none()) else {
                bail!(Usage(diagnostic!(
                    "`--test` makes a new build, and `{spec}` names one that exists",
                    hint = "`hstore test {spec}` runs its stand-alone tests"
                )));
            };
            options.tested.push(name);
        }
        Ok(options)
    }
}

fn name_and_path(text: &str) -> Result<(Name, PathBuf), &'static str> {
    match text.split_once('=') {
        Some((name, path)) if !name.is_empty() && !path.is_empty() => {
            Ok((name.into(), expand_tilde(path.as_ref())))
        }
        _ => Err("expected a package and a path, such as `zlib=./zlib-1.3`"),
    }
}

fn name_and_spec(text: &str) -> Result<Splice, String> {
    const EXPECTED: &str = "expected a package and its replacement, such as `zlib=zlib@1.3.1`";
    // The sign in `zlib@=1.2` belongs to the version.
    let mut signs = text.match_indices('=').map(|(at, _)| at);
    let sign = signs
        .find(|&at| !text[..at].ends_with('@'))
        .ok_or(EXPECTED)?;
    let parse = |text: &str| text.parse::<Spec>().map_err(|error| error.to_string());
    let (target, mut replacement) = (parse(&text[..sign])?, parse(&text[sign + 1..])?);
    if target.name.is_none() || replacement.is_empty() {
        return Err(EXPECTED.into());
    }
    if replacement.name.is_none() && replacement.hash.is_none() {
        replacement.name.clone_from(&target.name);
    }
    Ok(Splice {
        target,
        replacement,
        transitive: true,
        is_required: true,
    })
}

/// The flags of every command that may build.
#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Building")]
pub(crate) struct BuildFlags {
    /// How many processes all builds together may run [default: the CPUs, at most 16]
    #[arg(short, long, value_name = "N")]
    pub(crate) jobs: Option<NonZeroU16>,
    /// After a failure, go on with what does not depend on it
    #[arg(short, long)]
    pub(crate) keep_going: bool,
    /// Keep the directory of a failed build until you delete it
    #[arg(long)]
    pub(crate) keep_failed: bool,
    /// When a build lacks a library or tool, add its package to the settings and go on
    #[arg(long)]
    pub(crate) add_missing: bool,
    /// Use only what is installed or cached, and fail if anything would be built
    #[arg(long)]
    pub(crate) no_build: bool,
    /// Where builds run [default: local]
    #[arg(long, value_enum)]
    pub(crate) executor: Option<Executor>,
}

impl BuildFlags {
    pub(crate) fn options(self) -> BuildOptions {
        BuildOptions {
            jobs: self.jobs,
            keep_going: self.keep_going,
            keep_failed: self.keep_failed,
            add_missing: self.add_missing,
            no_build: self.no_build,
            executor: self.executor.map(|executor| match executor {
                Executor::Local => hstore_config::Executor::Local,
                Executor::Slurm => hstore_config::Executor::Slurm,
            }),
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Executor {
    /// On this machine
    Local,
    /// As jobs on the site's Slurm, over a shared home
    Slurm,
}

/// The flag of every command that uses a profile.
#[derive(Args, Clone, Default)]
pub(crate) struct ProfileFlag {
    /// The profile, or a project's file or folder [default: default]
    #[arg(short, long = "profile", value_name = "NAME", global = true)]
    pub(crate) profile: Option<String>,
}

/// How to get in, on the command line.
#[derive(Args)]
#[command(next_help_heading = "Access")]
pub(crate) struct AccessFlags {
    /// The variable that holds a bearer token for a web server
    #[arg(long, value_name = "NAME")]
    token_variable: Option<String>,
    /// The address of an S3 service other than Amazon's
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
    /// The S3 region
    #[arg(long)]
    region: Option<String>,
    /// The section of the AWS files that holds the credentials
    #[arg(long, value_name = "NAME")]
    aws_profile: Option<String>,
}

impl AccessFlags {
    pub(crate) fn options(self) -> AccessOptions {
        AccessOptions {
            token_variable: self.token_variable,
            endpoint: self.endpoint,
            region: self.region,
            aws_profile: self.aws_profile,
        }
    }
}
