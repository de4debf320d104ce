//! The folder that a submitter shares with its job: the job's spec goes in, and a journal comes back.
//!
//! The submitter makes every file before it submits. NFS shows a file's new contents to whoever
//! opens it next, but may hide a new file for a minute.

use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hstore_store::{Lease, disk};
use serde::{Deserialize, Serialize};

use crate::build::{self, CancelToken, Failure, Job};
use crate::sandbox;
use crate::schedule::Progress;

const JOB_SPEC: &str = "order.json";
const JOURNAL: &str = "journal";
const CLUSTER: &str = "cluster";
const OUTPUT: &str = "output";

/// Sends what hstore itself prints on a node to [`OUTPUT`], across requeues.
pub(super) const OUTPUT_OPTIONS: [&str; 2] = ["--output=output", "--open-mode=append"];

/// All that a node needs to run one job.
#[derive(Serialize, Deserialize)]
pub struct JobSpec {
    /// What it builds.
    pub job: Job,
    /// Where it builds and logs.
    pub build: build::Options,
    /// How it is confined.
    pub sandbox: sandbox::Options,
    /// Who may read its entry and its log, unless everybody may.
    pub restriction: Option<disk::Restriction>,
}

/// One line of the journal.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum JournalLine {
    Progress(Progress),
    Outcome(Result<(), Failure>),
}

/// One job's folder.
pub struct JobDir(PathBuf);

/// The submitter's place in a journal.
pub(super) struct Journal {
    path: PathBuf,
    position: u64,
    pub(super) started: bool,
    pub(super) outcome: Option<Result<(), Failure>>,
}

impl JobSpec {
    /// Waits, on the node, for the dependencies that other nodes have just published to show.
    pub fn await_dependencies(
        &self,
        lease: &Lease,
        stop: &CancelToken,
    ) -> hstore_store::Result<()> {
        super::await_entries(&self.job.dependencies(), lease, stop).map(drop)
    }
}

impl JobDir {
    /// The job's folder at `directory`.
    pub fn at(directory: PathBuf) -> Self {
        Self(directory)
    }

    /// Reads what the job is to do, on the node.
    pub fn spec(&self) -> io::Result<JobSpec> {
        build::read_saved(&self.0.join(JOB_SPEC))
    }

    /// Tells the submitter how far the job is. A failure to write does not fail the build.
    pub fn report(&self, progress: Progress) {
        let _ = self.append(&JournalLine::Progress(progress));
    }

    /// Tells the submitter how the job ended.
    pub fn report_outcome(&self, outcome: Result<(), Failure>) -> io::Result<()> {
        self.append(&JournalLine::Outcome(outcome))
    }

    fn append(&self, note: &JournalLine) -> io::Result<()> {
        disk::append(self.0.join(JOURNAL), serde_json::to_string(note)? + "\n")
    }

    pub(super) fn path(&self) -> &Path {
        &self.0
    }

    /// Takes the recipes along, since they may be edited while the job waits.
    pub(super) fn write(&self, mut spec: JobSpec) -> io::Result<()> {
        disk::remove_tree(&self.0)?;
        disk::create_dir_all(&self.0)?;
        if spec.restriction.is_some() {
            disk::set_mode(&self.0, 0o700)?;
        }
        spec.job.copy_recipes(&self.0.join("recipes"))?;
        build::save(&self.0.join(JOB_SPEC), &spec)?;
        disk::append(self.0.join(JOURNAL), "")?;
        disk::append(self.0.join(OUTPUT), "")
    }

    /// Notes where the job was queued, for whoever takes it over.
    pub(super) fn set_cluster(&self, name: &str) -> io::Result<()> {
        disk::append(self.0.join(CLUSTER), name)
    }

    pub(super) fn cluster(&self) -> Option<String> {
        let name = fs_err::read_to_string(self.0.join(CLUSTER)).ok();
        name.filter(|name| !name.is_empty())
    }

    pub(super) fn script(&self, hstore: &Path, home: &Path) -> io::Result<Vec<u8>> {
        let quoted = |path: &Path| match shlex::bytes::try_quote(path.as_os_str().as_bytes()) {
            Ok(word) => Ok(word.into_owned()),
            Err(error) => Err(io::Error::other(error)),
        };
        let (home, hstore, job_dir) = (quoted(home)?, quoted(hstore)?, quoted(&self.0)?);
        Ok([
            b"#!/bin/sh\nexport HSTORE_HOME=",
            &*home,
            b"\nexec ",
            &hstore,
            b" job ",
            &job_dir,
            b"\n",
        ]
        .concat())
    }

    pub(super) fn journal(&self) -> Journal {
        Journal {
            path: self.0.join(JOURNAL),
            position: 0,
            started: false,
            outcome: None,
        }
    }

    pub(super) fn output(&self) -> String {
        let output = fs_err::read(self.0.join(OUTPUT)).unwrap_or_default();
        String::from_utf8_lossy(&output).trim().to_owned()
    }

    /// NFS keeps a file that a node still has open. The next job for this entry replaces it.
    pub(super) fn discard(&self) {
        let _ = disk::remove_tree(&self.0);
    }
}

impl Journal {
    /// Passes on the lines that are new and whole. Two nodes that append at once may garble one.
    pub(super) fn relay(&mut self, report: &dyn Fn(Progress)) -> io::Result<()> {
        let mut file = fs_err::File::open(&self.path)?;
        file.seek(SeekFrom::Start(self.position))?;
        let mut appended = Vec::new();
        file.read_to_end(&mut appended)?;
        for line in appended
            .split_inclusive(|&byte| byte == b'\n')
            .filter(|line| line.ends_with(b"\n"))
        {
            self.position += line.len() as u64;
            match serde_json::from_slice(line) {
                Ok(JournalLine::Progress(progress)) => {
                    self.started = true;
                    report(progress);
                }
                Ok(JournalLine::Outcome(outcome)) if !matches!(self.outcome, Some(Ok(()))) => {
                    self.outcome = Some(outcome);
                }
                _ => {}
            }
        }
        Ok(())
    }
}
