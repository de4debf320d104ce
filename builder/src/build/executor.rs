//! Runs jobs on this machine, from source to published entry.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hstore_loader::{Snapshot, python};
use hstore_store::disk::NewFile;
use hstore_store::format::{Draft, ORIGINS_FILE, Provenance};
use hstore_store::{Entry, Lease, SealOptions, Sealed, Staging, Strictness};
use serde::{Deserialize, Serialize};

use super::diagnosis::{Diagnosis, MissingRequirement};
use super::licences::Licences;
use super::request::Built;
use super::sandboxed::SandboxedBuild;
use super::workspace::Workspace;
use super::{CancelToken, Error, FailedBuilds, Failure, Job, Jobserver, KeptBuild, Logs, wrapper};
use crate::host;
use crate::sandbox::Sandbox;

/// The log of links, beside the wrappers.
const LINKED: &str = "linked";

/// Where builds work, and what they leave.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Options {
    /// Where each build gets a private directory.
    pub directory: PathBuf,
    /// Where logs go.
    pub logs: Logs,
    /// Holds a folder of licence files for each package that needs any.
    pub license_dir: PathBuf,
    /// Whether a failed build's directory is left for a person to look at.
    pub keep_failed: bool,
    /// Whether, without that, it is left until later builds take its place.
    #[serde(default)]
    pub keep_latest: bool,
    /// Certificate authorities beside the system's, for a build that has the network.
    #[serde(default)]
    pub ca_file: Option<PathBuf>,
}

/// How far a build has come.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// Its source is being laid out.
    Unpack,
    /// Its recipe is being imported, and its environment made.
    Prepare,
    /// One of the recipe's own phases, such as `configure`.
    Recipe(String),
    /// What it installed is being checked and made read-only.
    Seal,
}

/// What builds on one machine share.
pub struct LocalExecutor<'a> {
    /// Holds each build's dependencies, and then its entry.
    pub lease: &'a Lease,
    /// Confines the builds.
    pub sandbox: &'a Sandbox,
    /// Limits their processes.
    pub jobserver: Jobserver,
    /// Ends them early.
    pub stop: &'a CancelToken,
    /// Where they work.
    pub options: Options,
}

impl LocalExecutor<'_> {
    /// Builds and publishes a job's entry. Its dependencies must be in the store.
    pub fn build(
        &self,
        job: &Job,
        on_phase: &dyn Fn(Phase),
        on_warning: &dyn Fn(String),
    ) -> Result<Entry, Failure> {
        self.attempt(job, on_phase, on_warning, |sealed| {
            if !sealed.unresolved.libraries.is_empty() {
                on_warning(sealed.unresolved.to_string());
            }
            Ok(sealed.publish()?)
        })
    }

    /// Builds up to the sealed entry, and lets `finish` decide what becomes of that.
    pub(super) fn attempt<T>(
        &self,
        job: &Job,
        on_phase: &dyn Fn(Phase),
        on_warning: &dyn Fn(String),
        finish: impl FnOnce(Sealed) -> Result<T, Error>,
    ) -> Result<T, Failure> {
        let (workspace, mut log) = self
            .create_workspace(job)
            .map_err(|error| Failure::outside(&error))?;
        let reached = RefCell::new(Phase::Unpack);
        let enter = |phase: Phase| {
            reached.replace(phase.clone());
            on_phase(phase);
        };
        let error = match self
            .make(job, &workspace, &log, &enter, on_warning)
            .and_then(finish)
        {
            Ok(result) => {
                if self.options.keep_latest {
                    // It is only tidying.
                    let _ = self.failed_builds().discard(Some(job.id().name()));
                }
                return Ok(result);
            }
            Err(_) if self.stop.is_requested() => return Err(Failure::Withdrawn),
            Err(error) => error,
        };
        // Neither a full disk nor a directory that cannot be kept may hide the failure itself.
        if let Error::Python(python::Error::Raised(exception)) = &error {
            let _ = log.write_all(exception.traceback.as_bytes());
        }
        let (phase, log) = (reached.into_inner(), log.path().to_owned());
        let kept = if self.options.keep_failed {
            KeptBuild::keep(workspace, job).ok()
        } else if self.options.keep_latest && is_worth_entering(&error, &phase, &log) {
            self.failed_builds().add(workspace, job).ok()
        } else {
            None
        };
        Err(Failure::inside(&error, phase, log, kept))
    }

    fn failed_builds(&self) -> FailedBuilds {
        FailedBuilds::in_directory(&self.options.directory)
    }

    fn create_workspace(&self, job: &Job) -> Result<(Workspace, fs_err::File), Error> {
        let Options {
            directory,
            logs,
            keep_failed,
            ..
        } = &self.options;
        let is_awkward =
            |letter: &char| letter.is_whitespace() || "\"#$&'():;\\`".contains(*letter);
        if !job.context.isolated
            && let Some(character) = directory.to_string_lossy().chars().find(is_awkward)
        {
            return Err(Error::AwkwardDirectory(character, directory.clone()));
        }
        let workspace = match keep_failed {
            true => Workspace::keepable(directory, job.id().name())?,
            false => Workspace::temporary(directory)?,
        };
        let restriction = self.lease.restriction(&job.id());
        Ok((workspace, logs.start(job.context.vertex(), restriction)?))
    }

    fn make(
        &self,
        job: &Job,
        workspace: &Workspace,
        log: &fs_err::File,
        enter: &dyn Fn(Phase),
        on_warning: &dyn Fn(String),
    ) -> Result<Sealed, Error> {
        let context = &job.context;
        enter(Phase::Unpack);
        let installed = context.hold_dependencies(self.lease)?;
        SandboxedBuild::populate(context, workspace)?;
        let staged = job.layout.write(&workspace.build().join("stage"))?;

        enter(Phase::Prepare);
        let mut sandboxed = SandboxedBuild::open(context, self.sandbox, workspace, &installed)?;
        let staging = self.open_prefix(job, &mut sandboxed)?;
        sandboxed.request.place(staged);
        sandboxed.share_jobs(&self.jobserver);
        sandboxed.connect(workspace, self.options.ca_file.as_deref())?;
        let licences = Licences::find(&self.options.license_dir, &context.graph);
        for file in licences.files() {
            sandboxed.policy.read(file);
        }
        sandboxed.request.license_dir = Some(self.options.license_dir.clone());
        let link_log = sandboxed.request.wrappers.join(LINKED);
        (sandboxed.environment).insert(wrapper::LINK_LOG.into(), link_log.display().to_string());
        let output = log.file().try_clone()?;
        let built: Built =
            sandboxed.call("run", output, self.stop, &|name| enter(Phase::Recipe(name)))?;

        enter(Phase::Seal);
        Snapshot::open(&workspace.recipes().join("0"))?.copy_to(&staging.metadata())?;
        if let Some(origins) = &job.origins {
            let text = serde_json::to_vec(origins).map_err(io::Error::from)?;
            let mut file = NewFile::create(&staging.metadata().join(ORIGINS_FILE), 0o644)?;
            file.write_all(&text)?;
            file.close()?;
        }
        let draft = Draft {
            graph: context.graph.clone(),
            inputs: job.inputs.clone(),
            provenance: Provenance {
                tier: self.sandbox.tier().to_string(),
                ..job.provenance.clone()
            },
            run_environment: built.run_environment,
            extends: job.extends.clone(),
        };
        let wrappers = &sandboxed.request.wrappers;
        let options = SealOptions {
            replacements: unwrapped(wrappers, built.compilers),
            // Only there do all builds find their wrappers at one path.
            keep_unreplaced: context.isolated,
            sbang: Some(wrappers.join(wrapper::SBANG).display().to_string()),
            strict: if job.tolerates_missing_libraries {
                Strictness::None
            } else {
                Strictness::Linked(linked_names(workspace)?)
            },
            unresolved_libraries: built.unresolved_libraries,
            host_libraries: if context.isolated {
                job.external_libraries.clone()
            } else {
                [host::system_libraries(), job.external_libraries.clone()].concat()
            },
        };
        let sealed = staging.seal(draft, &options)?;
        licences.check_absent(sealed.path())?;
        if let Some(advice) = built.license.and_then(|licence| licence.advice()) {
            on_warning(advice);
        }
        if built.lacks_tests {
            on_warning("found no tests to run".into());
        }
        Ok(sealed)
    }

    /// Lets the build write its prefix, and nothing else of the store.
    fn open_prefix(&self, job: &Job, sandboxed: &mut SandboxedBuild<'_>) -> Result<Staging, Error> {
        let id = job.id();
        sandboxed.request.prefixes[0] = self.lease.store().path_of(&id);
        if job.context.isolated {
            let staging = self.lease.stage(&id)?;
            sandboxed
                .policy
                .write_at(staging.directory(), self.lease.store().root());
            Ok(staging)
        } else {
            let staging = self.lease.claim_prefix(&id)?;
            sandboxed.policy.write(staging.prefix());
            Ok(staging)
        }
    }
}

/// Whether the recipe got as far as a phase, and did not fill the disk that would keep its build.
fn is_worth_entering(error: &Error, phase: &Phase, log: &Path) -> bool {
    let missing = || Diagnosis::of_log(log).unwrap_or_default().missing;
    matches!((phase, error), (Phase::Recipe(_), Error::Python(_)))
        && missing() != Some(MissingRequirement::Space)
}

/// The names of the files that the wrappers have linked.
fn linked_names(workspace: &Workspace) -> io::Result<HashSet<OsString>> {
    let log = workspace.build().join("wrappers").join(LINKED);
    // The build could have put anything there, such as a FIFO.
    if !fs_err::symlink_metadata(&log).is_ok_and(|found| found.is_file()) {
        return Ok(HashSet::new());
    }
    let text = fs_err::read(log)?;
    let names = text.split(|&byte| byte == b'\n').map(OsStr::from_bytes);
    Ok(names.map(OsString::from).collect())
}

/// What installed scripts should name in place of each wrapper. One with no compiler behind it,
/// such as the linker's, is left to `PATH`.
fn unwrapped(wrappers: &Path, compilers: BTreeMap<String, PathBuf>) -> Vec<(String, String)> {
    let bin = format!("{}/bin/", wrappers.display());
    let real =
        |(name, real): (String, PathBuf)| (format!("{bin}{name}"), real.display().to_string());
    let mut replacements: Vec<_> = compilers.into_iter().map(real).collect();
    replacements.push((bin, String::new()));
    replacements
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Unpack => "unpack",
            Self::Prepare => "prepare",
            Self::Recipe(name) => name,
            Self::Seal => "seal",
        })
    }
}
