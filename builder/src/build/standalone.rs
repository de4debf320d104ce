//! Running a recipe's stand-alone tests on an installed entry.

use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use hstore_spec::{DepTypes, Graph, Vertex};
use hstore_store::{Entry, EntryId, Lease};
use serde::{Deserialize, Serialize};

use super::job::BuildContext;
use super::licences::Licences;
use super::sandboxed::SandboxedBuild;
use super::workspace::Workspace;
use super::{Error, JobContext, LocalExecutor};
use crate::plan::{Action, Plan, Step};

/// How much of the end of one test's output is kept in its result.
const OUTPUT_LIMIT: u64 = 64 << 10;

/// What the tests of one entry came to.
#[derive(Debug)]
pub struct TestRun {
    /// The entry.
    pub entry: EntryId,
    /// Each test, in the order in which they ended.
    pub tests: Vec<TestResult>,
    /// All that they printed.
    pub log: PathBuf,
    /// The tools of its build that are no longer installed, and that the tests went without.
    pub absent_tools: Vec<EntryId>,
}

/// What became of one test method, or of one part of it.
#[derive(Debug, Deserialize)]
pub struct TestResult {
    /// Its name.
    pub name: String,
    /// How it ended.
    pub status: TestStatus,
    /// Why it failed or was skipped.
    pub message: String,
    /// How long it took.
    pub seconds: f64,
    /// The end of what it printed.
    #[serde(skip)]
    pub output: String,
    /// Where that is in the log.
    log: Range<u64>,
}

/// How a test ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestStatus {
    /// It raised nothing.
    Passed,
    /// It raised an error.
    Failed,
    /// It does not apply to this build.
    Skipped,
}

impl TestRun {
    /// How many tests ended so.
    pub fn count(&self, status: TestStatus) -> usize {
        let tests = self.tests.iter();
        tests.filter(|test| test.status == status).count()
    }
}

impl LocalExecutor<'_> {
    /// Runs the tests of today's recipe, or else of the one that built `entry`, in a sandbox.
    pub fn test(&self, entry: &Entry, job_context: JobContext<'_>) -> Result<TestRun, Error> {
        let mut graph = entry.record().graph().map_err(std::io::Error::other)?;
        let absent_tools = drop_absent_tools(&mut graph, self.lease)?;
        let plan = as_installed(graph.subgraph(&[0]), self.lease)?;
        let isolated = self.sandbox.tier().is_isolated();
        let context = BuildContext::new(&plan, 0, isolated, job_context, |_| true)?;
        let mut held = self.lease.require(&context.dependencies())?;
        held.push(entry.clone());
        let installed = self.lease.store().closure(&held)?;

        let workspace = Workspace::temporary(&self.options.directory)?;
        SandboxedBuild::populate(&context, &workspace)?;
        let mut sandboxed = SandboxedBuild::open(&context, self.sandbox, &workspace, &installed)?;
        sandboxed.share_jobs(&self.jobserver);
        for file in Licences::find(&self.options.license_dir, &context.graph).files() {
            sandboxed.policy.read(file);
        }
        sandboxed.request.license_dir = Some(self.options.license_dir.clone());
        let restriction = self.lease.restriction(entry.id());
        let log = (self.options.logs).start_tests(context.vertex(), restriction)?;
        let mut tests: Vec<TestResult> =
            sandboxed.call("test", log.file().try_clone()?, self.stop, &drop)?;

        let written = fs_err::File::open(log.path())?;
        for test in &mut tests {
            let start = (test.log.start).max(test.log.end.saturating_sub(OUTPUT_LIMIT));
            let mut bytes = vec![0; test.log.end.saturating_sub(start) as usize];
            let length = written.file().read_at(&mut bytes, start)?;
            test.output = String::from_utf8_lossy(&bytes[..length]).into_owned();
        }
        Ok(TestRun {
            entry: entry.id().clone(),
            tests,
            log: log.path().to_owned(),
            absent_tools,
        })
    }
}

/// Cuts the root's edges to the build tools that this machine lacks, and returns those tools.
fn drop_absent_tools(graph: &mut Graph, lease: &Lease) -> Result<Vec<EntryId>, Error> {
    let mut absent = Vec::new();
    for edge in std::mem::take(&mut graph[0].deps) {
        let tool = &graph[edge.node];
        let is_here = match &tool.node.external {
            _ if edge.types.intersects(DepTypes::RUNTIME) => true,
            Some(external) => {
                let mut paths = external.compilers.values().chain([&external.prefix]);
                paths.all(|path| path.exists())
            }
            None => lease.hold(&tool.into())?.is_some(),
        };
        if is_here {
            graph[0].deps.push(edge);
        } else {
            absent.push(tool.into());
        }
    }
    Ok(absent)
}

/// A plan in which nothing is left to do.
fn as_installed(graph: Graph, lease: &Lease) -> Result<Plan, Error> {
    let store = lease.store();
    let step = |vertex: &Vertex| {
        let (path, action) = match &vertex.node.external {
            Some(external) => (external.prefix.clone(), Action::External),
            None => match store.locate(&vertex.into())? {
                Some(entry) => (entry.path().to_owned(), Action::Installed),
                None => (store.path_of(&vertex.into()), Action::Unneeded),
            },
        };
        Ok::<_, Error>(Step {
            path,
            action,
            provisional: false,
            older_recipe: false,
        })
    };
    Ok(Plan {
        steps: graph.nodes.iter().map(step).collect::<Result<_, _>>()?,
        graph,
        notes: Vec::new(),
    })
}
