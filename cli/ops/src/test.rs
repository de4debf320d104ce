//! Running the stand-alone tests of installed packages.

use std::os::unix::fs::MetadataExt;

use hstore_builder::build::{JobContext, TestRun};
use hstore_diagnostic::{Context as _, Result, diagnostic};
use hstore_spec::Spec;
use hstore_store::Entry;

use crate::plan::{self, SolveOptions};
use crate::realise::{BuildOptions, local_executor, stoppable};
use crate::{Session, dependents, query, words::label};

/// Tests the installed build of each spec, and hands each outcome to `on_run` as it comes.
pub fn test(
    session: &Session,
    specs: &[Spec],
    options: &BuildOptions,
    mut on_run: impl FnMut(TestRun) -> Result<()>,
) -> Result<()> {
    let entries = specs.iter().map(|spec| choose(session, spec));
    let entries = entries.collect::<Result<Vec<_>>>()?;
    let job_context = JobContext {
        recipes: &*session.recipes()?,
        host: &*session.host()?,
    };
    let (lease, sandbox) = (session.lease()?, session.sandbox()?);
    stoppable(session, |stop| {
        let executor = local_executor(session, &lease, &sandbox, stop, options)?;
        entries.iter().try_for_each(|entry| {
            let hash = entry.hash().to_string();
            session.status("Testing", format_args!("{} /{hash:.7}", label(entry.id())));
            let run = executor.test(entry, job_context);
            on_run(run.with_context(|| format!("cannot test {}", label(entry.id())))?)
        })
    })
}

/// Of the entries that meet `spec`, the one in use, or that it solves to, or else the latest.
fn choose(session: &Session, spec: &Spec) -> Result<Entry> {
    let entries = query::hold_installed(session, spec)?;
    let solved = || {
        let options = SolveOptions::default();
        let request = plan::request(session, std::slice::from_ref(spec), &options).ok()?;
        let graph = (plan::planner(session, &options).ok()?.plan(&request).ok()?).graph;
        graph[graph.roots[0]].hash
    };
    let solved = if entries.len() > 1 { solved() } else { None };
    let in_use = dependents::current_roots(session)?;
    let rank = |entry: &Entry| {
        let published = fs_err::metadata(entry.path()).map(|it| (it.ctime(), it.ctime_nsec()));
        let is_in_use = in_use.contains_key(&entry.hash());
        (is_in_use, Some(entry.hash()) == solved, published.ok())
    };
    entries.into_iter().max_by_key(rank).with_context(|| {
        diagnostic!(
            "no installed entry meets `{spec}`",
            hint = "`hstore realise {spec}` builds it"
        )
    })
}
