//! `hstore run` and `shell`.
//!
//! hstore waits for the command and does not become it, so that its lease goes on being renewed.

use std::{
    ffi::{OsString, c_void},
    io::ErrorKind,
    os::unix::process::ExitStatusExt,
    process::Command,
    sync::atomic::{AtomicI32, Ordering::SeqCst},
};

use anyhow::{Result, anyhow};
use clap::Args;
use hstore_spec::EnvOp;
use hstore_store::profile::{Packages, apply_to_process};
use nix::{
    libc::{self, siginfo_t},
    sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, kill, sigaction},
    unistd::Pid,
};

use super::{ProfileFlag, current};
use crate::{
    commands::{
        build::BuildFlags,
        realise::{SolveFlags, parse_specs},
    },
    context::Context,
    failure::{self, Exit},
    settings,
};

/// What a user or a batch system may send to hstore and mean for the command.
const FORWARDED: [Signal; 6] = [
    Signal::SIGHUP,
    Signal::SIGINT,
    Signal::SIGQUIT,
    Signal::SIGTERM,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
];

/// The command's process, or the negated signal that came before there was one.
static CHILD: AtomicI32 = AtomicI32::new(0);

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
        attend(context, &mut command)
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
        let project = if self.profile.profile.is_none() {
            context.synced_project()?
        } else {
            None
        };
        let profile =
            project.map_or_else(|| self.profile.open(context), |name| context.profile(&name))?;
        let generation = current(&profile)?;
        let (store, lease) = (context.store()?, context.lease()?);
        let packages = match generation.views.first() {
            Some(view) => {
                Packages::exactly(&store, &lease.require(&view.linked)?, &view.externals)?
            }
            None => {
                return Err(anyhow!(
                    "this project has no view\nhint: name the packages to use, or load its modules"
                ));
            }
        };
        Ok([packages.environment()?, generation.variables.clone()].concat())
    }
}

/// Runs a command, and ends as it ends.
fn attend(context: &Context, command: &mut Command) -> Result<()> {
    FORWARDED.into_iter().try_for_each(forward_from_now_on)?;
    let mut child = match command.spawn() {
        Ok(child) => child,
        Err(error) => {
            let status = if error.kind() == ErrorKind::NotFound {
                127
            } else {
                126
            };
            let error =
                anyhow!(error).context(format!("cannot run `{}`", command.get_program().display()));
            failure::print(&context.ui, &error);
            return Err(Exit(status).into());
        }
    };
    let pid = child.id().cast_signed();
    if let Ok(early) = Signal::try_from(-CHILD.swap(pid, SeqCst)) {
        kill(Pid::from_raw(pid), early)?;
    }
    let status = child.wait()?;
    CHILD.store(0, SeqCst);
    match status.code().or(status.signal().map(|signal| 128 + signal)) {
        Some(0) => Ok(()),
        code => Err(Exit(code.and_then(|code| code.try_into().ok()).unwrap_or(1)).into()),
    }
}

fn forward_from_now_on(signal: Signal) -> nix::Result<()> {
    let action = SigAction::new(
        SigHandler::SigAction(forward),
        SaFlags::SA_RESTART,
        SigSet::empty(),
    );
    // SAFETY: the handler uses only an atomic and `kill`, which are async-signal-safe.
    let previous = unsafe { sigaction(signal, &action) }?;
    if matches!(previous.handler(), SigHandler::SigIgn) {
        // SAFETY: this puts back "ignore", as under `nohup`, for the command to inherit.
        unsafe { sigaction(signal, &previous) }?;
    }
    Ok(())
}

extern "C" fn forward(number: i32, information: *mut siginfo_t, _context: *mut c_void) {
    // SAFETY: the kernel passes a valid `siginfo_t` to a handler that is set with SA_SIGINFO.
    let is_from_terminal = unsafe { (*information).si_code } == libc::SI_KERNEL;
    match (
        CHILD.compare_exchange(0, -number, SeqCst, SeqCst),
        Signal::try_from(number),
    ) {
        // The terminal sends Ctrl-C to the command too.
        (Err(pid @ 1..), Ok(signal)) if !is_from_terminal || signal == Signal::SIGHUP => {
            // It may just have ended.
            let _ = kill(Pid::from_raw(pid), signal);
        }
        _ => {}
    }
}
