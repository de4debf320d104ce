//! Slurm's own commands: `sbatch`, `squeue` and `scancel`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::Error;

/// Slurm's number for a job.
pub(super) type JobId = u64;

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
    pub(super) id: JobId,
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
    // A federation appends `;cluster`, and a site's plugin may print lines of its own.
    let id = answer
        .lines()
        .rev()
        .find_map(|line| line.split(';').next()?.trim().parse().ok());
    id.ok_or_else(|| Error::Refused {
        program: "sbatch",
        message: answer,
    })
}

/// The user's jobs, with those that ended in the last minutes.
pub(super) fn list() -> Result<Vec<Listed>, Error> {
    let user = format!("--user={}", nix::unistd::getuid());
    let arguments = [
        "--noheader",
        "--all",
        "--states=all",
        "--format=%i %T %Z",
        &user,
    ];
    Ok(run("squeue", arguments, b"")?
        .lines()
        .filter_map(parse_line)
        .collect())
}

pub(super) fn cancel(jobs: impl IntoIterator<Item = JobId>) -> Result<(), Error> {
    let ids: Vec<String> = jobs.into_iter().map(|id| id.to_string()).collect();
    if ids.is_empty() {
        Ok(())
    } else {
        run("scancel", ids, b"").map(drop)
    }
}

fn parse_line(line: &str) -> Option<Listed> {
    let mut fields = line.splitn(3, ' ');
    Some(Listed {
        id: fields.next()?.parse().ok()?,
        state: State::named(fields.next()?),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_queue_is_read() {
        let listed = Listed {
            id: 7,
            state: State::OutOfTime,
            directory: "/my home/jobs".into(),
        };
        assert_eq!(parse_line("7 TIMEOUT /my home/jobs"), Some(listed));
        assert_eq!(parse_line("8 COMPLETING /").unwrap().state, State::Running);
        assert_eq!(parse_line("9_[1-4] PENDING /an/array"), None);
    }
}
