//! Running a recipe without building it, for its arguments.

use std::process::Stdio;

use hstore_store::{Entry, EntryId, Store};

use super::job::BuildContext;
use super::request::Arguments;
use super::sandboxed::SandboxedBuild;
use super::workspace::Workspace;
use super::{CancelToken, Error, JobContext};
use crate::plan::{Action, Plan};
use crate::sandbox::Sandbox;

/// What the recipe of the node at `position` would tell its build system. Nothing need be installed.
pub fn arguments(
    plan: &Plan,
    position: usize,
    store: &Store,
    sandbox: &Sandbox,
    job_context: JobContext<'_>,
) -> Result<Arguments, Error> {
    let mut installed: Vec<Entry> = Vec::new();
    for below in plan.graph.build_inputs(position) {
        if matches!(plan.steps[below].action, Action::Installed) {
            installed.extend(store.locate(&EntryId::from(&plan.graph[below]))?);
        }
    }
    let is_installed = |below: usize| {
        installed
            .iter()
            .any(|entry| plan.graph[below].hash == Some(entry.hash()))
    };
    let context = BuildContext::new(
        plan,
        position,
        sandbox.tier().is_isolated(),
        job_context,
        is_installed,
    )?;
    let workspace = Workspace::temporary(&std::env::temp_dir())?;
    SandboxedBuild::populate(&context, &workspace)?;
    let sandboxed =
        SandboxedBuild::open(&context, sandbox, &workspace, &store.closure(&installed)?)?;
    Ok(sandboxed.call("arguments", Stdio::inherit(), &CancelToken::new(), &drop)?)
}
