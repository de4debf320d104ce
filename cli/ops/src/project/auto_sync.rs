//! Before `run` and `shell`: syncing a project that has changed, or saying that it has.

use std::path::{Path, PathBuf};

use hstore_config::variable;
use hstore_diagnostic::{Result, bail, diagnostic};
use hstore_project::Project;
use hstore_store::profile::{Generation, Profile};

use super::last_sync::{self, LastSync};
use super::{SyncOptions, refresh, sync};
use crate::{Session, project_file};

/// Each is set in the jobs of one batch system: Slurm, PBS, LSF, Grid Engine, Flux, OAR, HTCondor.
const JOB_VARIABLES: [&str; 7] = [
    "SLURM_JOB_ID",
    "PBS_JOBID",
    "LSB_JOBID",
    "SGE_JOB_SPOOL_DIR",
    "FLUX_JOB_ID",
    "OAR_JOB_ID",
    "_CONDOR_JOB_AD",
];

/// Returns the current generation of a project's profile, after a sync if one is due and allowed.
///
/// `file` is the project's, if the command has found it. With no `options`, nothing is checked.
pub(crate) fn current(
    session: &Session,
    profile: &Profile,
    file: Option<&Path>,
    options: Option<&SyncOptions>,
) -> Result<Generation> {
    let is_synced = match (profile.current()?, file, options) {
        (Some(current), _, Some(options)) if current.project.is_some() => {
            if !sync_if_changed(session, profile, &current, file, options)? {
                return Ok(current);
            }
            true
        }
        (Some(current), ..) => return Ok(current),
        (None, Some(file), Some(options)) => {
            let project = project_file::read_quietly(session, Some(file))?;
            let is_allowed = session.config.with_project(&project)?.auto_sync
                && !is_batch_job()
                && profile.numbers()?.is_empty();
            is_allowed && sync(session, &project, options).map(|_| true)?
        }
        (None, ..) => false,
    };
    if let Some(file) = file.filter(|_| !is_synced) {
        bail!(
            "{} has not been synced",
            file.display(),
            hint = "run `hstore sync`"
        );
    }
    crate::profile::current(profile)
}

/// Returns whether it has synced.
fn sync_if_changed(
    session: &Session,
    profile: &Profile,
    current: &Generation,
    file: Option<&Path>,
    options: &SyncOptions,
) -> Result<bool> {
    let origin = origin(profile, current);
    let last = LastSync::read(session, profile).filter(|last| origin <= last.newest);
    if last.as_ref().is_some_and(LastSync::is_untouched) {
        return Ok(false);
    }
    let known = last.as_ref().map(|last| &last.file);
    let file = file.or(known.or(current.project.as_ref()).map(PathBuf::as_path));
    // What was installed goes on working when its project is gone or half edited.
    let Some(file) = file.filter(|file| file.exists()) else {
        return Ok(false);
    };
    let read = || -> Result<(Project, bool)> {
        let project = project_file::read_quietly(session, Some(file))?;
        let auto_sync = session.config.with_project(&project)?.auto_sync;
        Ok((project, auto_sync))
    };
    let (project, auto_sync) = match read() {
        Ok(read) => read,
        Err(error) => {
            session.warn(error.flatten().about("using the programs of the last sync"));
            return Ok(false);
        }
    };

    let numbers = profile.numbers()?;
    let newest = numbers.last().copied().unwrap_or(current.number());
    let (made, change) = match last {
        Some(last) => (last.generation, last.change(session, &project, profile)),
        None => {
            let made = profile.generation(newest)?;
            let is_same = project.develop.is_empty() && last_sync::answers(&project, &made);
            let change = (!is_same).then(|| "the project".to_owned());
            (self::origin(profile, &made), change)
        }
    };
    let Some(change) = change else {
        return Ok(false);
    };
    let is_waiting = |&number: &u64| number > origin && profile.is_staged(number).unwrap_or(true);
    let advice = if let Some(staged) = numbers.into_iter().rfind(is_waiting) {
        format!("generation {staged} is staged, so only `hstore sync` or `profile switch` moves on")
    } else if made != origin {
        "the project was rolled back, so only `hstore sync` moves on".to_owned()
    } else if !auto_sync {
        "run `hstore sync`; with `auto_sync = true`, that is done for you".to_owned()
    } else if is_batch_job() {
        "nothing is built inside a batch job; run `hstore sync` before you submit".to_owned()
    } else {
        session.status("Syncing", format_args!("since {change} has changed"));
        let hint = "`--no-sync` uses the programs of the last sync";
        return match sync(session, &project, options) {
            Ok(_) => Ok(true),
            Err(error) => Err(error.with_hints([hint.to_owned()])),
        };
    };
    session.warn(diagnostic!(
        "{change} has changed since the last sync, so these are the earlier programs",
        hint = "{advice}"
    ));
    Ok(false)
}

/// The generation that a sync made, and of which this one has at most newer modules.
fn origin(profile: &Profile, generation: &Generation) -> u64 {
    match generation.parent {
        Some(parent) if generation.command == refresh::COMMAND && parent < generation.number() => {
            (profile.generation(parent)).map_or(parent, |parent| origin(profile, &parent))
        }
        _ => generation.number(),
    }
}

fn is_batch_job() -> bool {
    JOB_VARIABLES.iter().any(|name| variable(name).is_some())
}
