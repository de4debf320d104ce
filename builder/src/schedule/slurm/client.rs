//! Slurm's own commands: `sbatch`, `squeue` and `scancel`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::Error;

/// A cluster that `--clusters` chose, or else the one that Slurm's commands ask by default.
pub(super) type Cluster = Option<String>;

/// A job. Its number means another job on another cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct JobId {
    pub(super) number: u64,
    pub(super) cluster: Cluster,
}

impl fmt::Display for JobId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.number.fmt(formatter)
    }
}

/// What has become of a job, as far as we care.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Pending,
    Running,
    /// Its script ended by itself.
    Exited,
    Cancelled,
    OutOfTime,
    OutOfMemory,
    Preempted,
    NodeLost,
    /// Slurm no longer lists it.
    Forgotten,
}

/// One line of `squeue`.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Listed {
    pub(super) number: u64,
    pub(super) state: State,
    pub(super) directory: PathBuf,
}

impl State {
    pub(super) fn is_active(self) -> bool {
        matches!(self, Self::Pending | Self::Running)
    }

    fn named(name: &str) -> Self {
        match name {
            "PENDING" | "REQUEUED" | "REQUEUE_HOLD" | "REQUEUE_FED" => Self::Pending,
            "COMPLETED" | "FAILED" => Self::Exited,
            "CANCELLED" => Self::Cancelled,
            "TIMEOUT" | "DEADLINE" => Self::OutOfTime,
            "OUT_OF_MEMORY" => Self::OutOfMemory,
            "PREEMPTED" => Self::Preempted,
            "NODE_FAIL" | "BOOT_FAIL" => Self::NodeLost,
            _ => Self::Running,
        }
    }
}

/// Queues `script` to run in `directory`.
pub(super) fn submit(options: &[String], directory: &Path, script: &[u8]) -> Result<JobId, Error> {
    let mut arguments: Vec<OsString> = options.iter().map(Into::into).collect();
    arguments.extend(["--parsable".into(), "--chdir".into(), directory.into()]);
    let answer = run("sbatch", arguments, script)?;
    parse_submission(&answer).ok_or_else(|| Error::Refused {
        program: "sbatch",
        message: answer,
    })
}

/// The user's jobs, with those that ended in the last minutes.
pub(super) fn list(cluster: &Cluster) -> Result<Vec<Listed>, Error> {
    let user = format!("--user={}", nix::unistd::getuid());
    let arguments = [
        "--noheader",
        "--all",
        "--states=all",
        "--format=%i %T %Z",
        &user,
    ];
    let arguments = arguments.map(String::from).into_iter();
    Ok(run("squeue", arguments.chain(option_for(cluster)), b"")?
        .lines()
        .filter_map(parse_line)
        .collect())
}

/// Cancels as many of `jobs` as it can.
pub(super) fn cancel(jobs: impl IntoIterator<Item = JobId>) {
    let mut clusters = BTreeMap::<_, Vec<_>>::new();
    for JobId { number, cluster } in jobs {
        (clusters.entry(cluster).or_default()).push(number.to_string());
    }
    for (cluster, numbers) in clusters {
        let _ = run(
            "scancel",
            option_for(&cluster).into_iter().chain(numbers),
            b"",
        );
    }
}

/// The limit on queued jobs that a refusal names, such as `QOSMaxSubmitJobPerUserLimit`. Unlike
/// the limits on a job's size, which get the same sentence, it lifts when another job ends.
pub(super) fn submit_limit(refusal: &str) -> Option<&str> {
    let mut words = refusal.split(|letter: char| !letter.is_ascii_alphanumeric());
    words.find(|word| word.contains("SubmitJob"))
}

fn option_for(cluster: &Cluster) -> Option<String> {
    cluster.as_ref().map(|name| format!("--clusters={name}"))
}

/// Finds `NUMBER` or `NUMBER;CLUSTER` among the lines that a site's plugin may add.
fn parse_submission(answer: &str) -> Option<JobId> {
    answer.lines().rev().find_map(|line| {
        let (number, cluster) = line.split_once(';').unwrap_or((line, ""));
        Some(JobId {
            number: number.trim().parse().ok()?,
            cluster: Some(cluster.trim().to_owned()).filter(|name| !name.is_empty()),
        })
    })
}

fn parse_line(line: &str) -> Option<Listed> {
    let mut fields = line.splitn(3, ' ');
    Some(Listed {
        number: fields.next()?.parse().ok()?,
        // A federation lists a job on each cluster, and revokes it on all but the one that runs it.
        state: State::named(fields.next().filter(|state| *state != "REVOKED")?),
        directory: fields.next()?.into(),
    })
}

fn run(
    program: &'static str,
    arguments: impl IntoIterator<Item = impl Into<OsString>>,
    input: &[u8],
) -> Result<String, Error> {
    let mut command = Command::new(program);
    command.args(arguments.into_iter().map(Into::into));
    for (name, _) in std::env::vars_os().filter(|(name, _)| misleads(&name.to_string_lossy())) {
        command.env_remove(name);
    }
    // Its arguments come from the settings, and may hold secrets.
    tracing::debug!(target: "hstore::programs", "running {program}");
    // Were Ctrl-C to kill `sbatch`, we would not learn which job to cancel.
    command.process_group(0);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Error::NotInstalled(program),
        _ => error.into(),
    })?;
    // A command that refuses its options reads nothing, and its own message says more.
    let _ = child.stdin.take().expect("stdin is piped").write_all(input);
    let output = child.wait_with_output()?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(Error::Refused {
            program,
            message: text(&output.stderr),
        })
    }
}

/// Defaults from a user's profile that would hide our jobs, or change what a job is.
fn misleads(variable: &str) -> bool {
    variable.starts_with("SQUEUE_")
        || variable.starts_with("SCANCEL_")
        || matches!(variable, "SBATCH_WAIT" | "SBATCH_ARRAY_INX")
}

/// The fuzzer's way in: reads `text` as each of the answers of Slurm's commands.
#[doc(hidden)]
pub fn fuzz_answer(text: &str) {
    let cluster = parse_submission(text).and_then(|id| id.cluster);
    assert!(cluster.is_none_or(|name| !name.is_empty() && !name.contains('\n')));
    assert!(submit_limit(text).is_none_or(|limit| !limit.contains(' ')));
    text.lines().for_each(|line| _ = parse_line(line));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_queue_is_read() {
        let listed = Listed {
            number: 7,
            state: State::OutOfTime,
            directory: "/my home/jobs".into(),
        };
        assert_eq!(parse_line("7 TIMEOUT /my home/jobs"), Some(listed));
        assert_eq!(parse_line("8 COMPLETING /").unwrap().state, State::Running);
        assert_eq!(parse_line("9_[1-4] PENDING /an/array"), None);
        assert_eq!(parse_line("CLUSTER: gpu"), None);
    }

    #[test]
    fn only_a_limit_on_queued_jobs_is_worth_waiting_for() {
        let refusal = |reason: &str| {
            format!(
                "sbatch: error: {reason}\nsbatch: error: Batch job submission failed: Job violates \
                 accounting/QOS policy (job submit limit, user's size and/or time limits)"
            )
        };
        for reason in ["QOSMaxSubmitJobPerUserLimit", "AssocGrpSubmitJobsLimit"] {
            assert_eq!(submit_limit(&refusal(reason)), Some(reason));
        }
        assert_eq!(
            submit_limit(&refusal("QOSMaxWallDurationPerJobLimit")),
            None
        );
    }
}
