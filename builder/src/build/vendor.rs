//! Fetches what a source's lock files name, with the tools of the build that will use it.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use hstore_diagnostic::{Diagnostic, Hint, Logged, diagnostic};
use hstore_spec::{DepTypes, Graph, target};
use hstore_store::{EntryId, Lease, disk};

use super::workspace::Workspace;
use super::{CancelToken, Error, network};
use crate::host::Host;
use crate::plan::Inputs;
use crate::sandbox::{Policy, Sandbox, Tier, View};
use crate::source::locked::{self, Invocation, Lock, Locked, Runner, Tool};
use crate::source::{Event, FetchError, PatchCommand, Report, Sources, StageLayout};

const SYSTEM_PATH: &str = "/usr/bin:/bin";

/// How many of a tool's last lines an error quotes.
const QUOTED_LINES: usize = 12;

/// Fetches the crates, modules and npm packages of builds.
pub struct Vendor<'a> {
    /// Holds the tools while they run.
    pub lease: &'a Lease,
    /// Keeps the packages.
    pub sources: &'a Sources,
    /// Shows the tools that are externals.
    pub host: &'a Host,
    /// Confines the tools. Most commands run none, and never need to find a sandbox.
    pub sandbox: &'a (dyn Fn() -> Result<Arc<Sandbox>, Diagnostic> + Sync),
    /// Where a source is unpacked to be looked at.
    pub build_dir: &'a Path,
    /// Certificate authorities beside the system's.
    pub ca_file: Option<&'a Path>,
    /// Ends a tool early.
    pub stop: &'a CancelToken,
    /// Receives the events of downloads.
    pub report: Report<'a>,
}

/// The tools that the build of `position` may run, each with the position of its package.
///
/// cargo and go count also where a build tool runs them, as maturin does. npm and yarn count only
/// where the recipe asks for them: Jupyter's build tools bring npm along, and its source releases
/// keep a lock file of thousands of packages beside what was built from them.
pub fn lock_tools(graph: &Graph, position: usize) -> BTreeMap<Tool, usize> {
    let edges = graph[position].deps.iter();
    let edges = edges.filter(|edge| edge.types.intersects(DepTypes::BUILD));
    let direct = Vec::from_iter(edges.map(|edge| edge.node));
    let mut tools = BTreeMap::new();
    for &below in direct.iter().chain(&graph.closure(&direct, DepTypes::RUN)) {
        match Tool::installed_by(&graph[below].node.name) {
            Some(Tool::Npm | Tool::Yarn) if !direct.contains(&below) => {}
            Some(tool) => _ = tools.entry(tool).or_insert(below),
            None => {}
        }
    }
    tools
}

impl Vendor<'_> {
    /// Reads the lock files of the source in `layout`, and takes what is at hand. That needs no tool.
    pub fn scan(
        &self,
        (graph, position): (&Graph, usize),
        inputs: &Inputs,
        layout: &StageLayout,
    ) -> Result<Locked, FetchError> {
        let tools = Vec::from_iter(lock_tools(graph, position).into_keys());
        if tools.is_empty() || inputs.has_network {
            return Ok(Locked::default());
        }
        let node = &graph[position].node;
        let workspace = Workspace::temporary(self.build_dir)?;
        let staged = layout.write(&workspace.build()).map_err(failure)?;
        self.patch(&workspace.build(), &staged.patches)?;
        let mut scan = locked::scan(
            &workspace.build().join(staged.source),
            (&node.name, node.version.as_str()),
            &tools,
            &inputs.recipe.snapshot.text()?,
            target::family(&node.target),
        )?;
        if let Some(manifest) = scan.unlocked.first() {
            (self.report)(Event::Warning(diagnostic!(
                "{}@{} has dependencies in {} and no lock file, so its build may need the network",
                node.name,
                node.version,
                manifest.display(),
                hint = "to allow that, run `hstore config set packages.{}.network true`",
                node.name
            )));
        }
        for lock in &mut scan.locks {
            self.sources.gather(lock, self.report)?;
        }
        let locks = scan.locks;
        Ok(Locked { tools, locks })
    }

    /// The positions of the tools that must still download for `locked`.
    pub fn needed_tools((graph, position): (&Graph, usize), locked: &Locked) -> Vec<usize> {
        let incomplete = locked.locks.iter().filter(|lock| !lock.is_complete());
        let needed = incomplete.flat_map(|lock| tool_packages(graph, position, lock));
        needed.collect()
    }

    /// Downloads the rest. The [needed tools](Self::needed_tools) must be installed.
    pub fn download(
        &self,
        (graph, position): (&Graph, usize),
        locked: &mut Locked,
    ) -> Result<(), FetchError> {
        for lock in locked.locks.iter_mut().filter(|lock| !lock.is_complete()) {
            let sandbox = (self.sandbox)().map_err(FetchError::Locked)?;
            let tool = (self.confine(graph, position, lock, &sandbox)).map_err(failure)?;
            self.sources.download_locked(lock, &tool, self.report)?;
        }
        Ok(())
    }

    /// Applies the recipe's patches, which may change a lock file. If one fails, so will the build.
    fn patch(&self, stage: &Path, patches: &[PatchCommand]) -> Result<(), FetchError> {
        for (program, arguments) in patches.iter().flat_map(|it| it.arguments.split_first()) {
            let mut policy = Policy::new(View::default());
            policy.write(stage).directory(stage);
            policy.variables([("PATH", SYSTEM_PATH)]);
            let sandbox = (self.sandbox)().map_err(FetchError::Locked)?;
            let mut patch = sandbox.command(&policy, program)?;
            patch
                .args(arguments)
                .stdin(Stdio::null())
                .logged()
                .output()?;
        }
        Ok(())
    }

    /// A sandbox with the tool of `lock` and the network, and nothing of the source or the user's.
    fn confine<'a>(
        &'a self,
        graph: &Graph,
        position: usize,
        lock: &Lock,
        sandbox: &'a Sandbox,
    ) -> Result<ConfinedTool<'a>, Error> {
        // cargo and yarn read settings in every folder above them. Those in the user's home would be
        // closed to a confined tool and stop it, and anybody's in /tmp would be open to one that is not.
        let workspace = match sandbox.tier() {
            Tier::None => Workspace::temporary(self.build_dir)?,
            _ => Workspace::temporary(&std::env::temp_dir())?,
        };
        let directory = workspace.build();
        disk::create_dir_all(directory.join("tmp"))?;
        let isolated = sandbox.tier().is_isolated();
        let mut policy = Policy::new(self.host.view(graph, position, None, isolated)?);
        policy.write(&directory);
        let mut variables = BTreeMap::from([("PATH".to_owned(), SYSTEM_PATH.to_owned())]);
        let mut folders = Vec::new();
        let packages = tool_packages(graph, position, lock);
        for below in graph.closure(&packages, DepTypes::RUNTIME) {
            if let Some(external) = &graph[below].node.external {
                (external.environment.iter()).for_each(|change| change.apply(&mut variables));
                folders.push(external.prefix.join("bin"));
                continue;
            }
            let entry = self.lease.require(&[EntryId::from(&graph[below])])?;
            folders.extend(entry.iter().map(|entry| entry.path().join("bin")));
            for needed in self.lease.store().closure(&entry)? {
                policy.read(needed.path());
            }
        }
        let path = folders
            .iter()
            .map(|folder| format!("{}:", folder.display()));
        let path = String::from_iter(path) + variables.get("PATH").map_or("", String::as_str);
        variables.extend([
            ("PATH".into(), path),
            ("HOME".into(), directory.display().to_string()),
            ("TMPDIR".into(), directory.join("tmp").display().to_string()),
        ]);
        if !self.sources.is_offline() {
            variables.extend(network::open(&mut policy, &workspace, self.ca_file)?);
        }
        Ok(ConfinedTool {
            program: lock.tool().program(),
            sandbox,
            stop: self.stop,
            policy,
            variables,
            directory,
            _workspace: workspace,
        })
    }
}

/// The package of a lock's tool, and the Node.js that runs it if the recipe names that apart.
fn tool_packages(graph: &Graph, position: usize, lock: &Lock) -> Vec<usize> {
    let is_script = matches!(lock.tool(), Tool::Npm | Tool::Yarn);
    let mut node = graph.build_inputs(position);
    node.retain(|&below| is_script && graph[below].node.name == "node-js");
    let tool = lock_tools(graph, position).remove(&lock.tool());
    tool.into_iter().chain(node).collect()
}

fn failure(error: impl Hint) -> FetchError {
    FetchError::Locked(Diagnostic::with_causes(&error))
}

struct ConfinedTool<'a> {
    program: &'static str,
    sandbox: &'a Sandbox,
    stop: &'a CancelToken,
    policy: Policy,
    variables: BTreeMap<String, String>,
    directory: PathBuf,
    _workspace: Workspace,
}

impl ConfinedTool<'_> {
    /// What the tool printed, if it failed.
    fn complaint(&self, invocation: &Invocation) -> std::io::Result<Option<Vec<u8>>> {
        let mut policy = self.policy.clone();
        for path in invocation.readable.iter().filter(|path| path.exists()) {
            policy.read(path);
        }
        policy.directory(&invocation.directory);
        policy.variables(self.variables.iter().chain(&invocation.variables));
        let (mut reader, writer) = std::io::pipe()?;
        // The command holds the pipe's other end, and must go before the pipe can be read to its end.
        let mut child = (self.sandbox.command(&policy, self.program)?)
            .args(&invocation.arguments)
            .stdin(Stdio::null())
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .logged()
            .spawn()?;
        let (watch, mut output) = (self.stop.watch(child.id()), Vec::new());
        let read = reader.read_to_end(&mut output);
        drop(watch);
        let status = child.wait()?;
        read.map(|_| (!status.success()).then_some(output))
    }
}

impl Runner for ConfinedTool<'_> {
    fn directory(&self) -> &Path {
        &self.directory
    }

    fn run(&self, invocation: &Invocation) -> Result<(), Diagnostic> {
        let complaint = self.complaint(invocation);
        let Some(output) = complaint.map_err(|error| Diagnostic::of(&error))? else {
            return Ok(());
        };
        let output = String::from_utf8_lossy(&output);
        // A stack trace of Node's would push the message out.
        let says_something = |line: &&str| !line.trim().is_empty() && !line.starts_with("    at ");
        let lines = Vec::from_iter(output.lines().filter(says_something));
        let last = &lines[lines.len().saturating_sub(QUOTED_LINES)..];
        let quoted = String::from_iter(last.iter().map(|line| format!("\n| {line}")));
        Err(diagnostic!("{} failed{quoted}", self.program))
    }
}
