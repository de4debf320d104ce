//! Checking the trees of modules that a home offers.

use std::path::{Path, PathBuf};

use hstore_diagnostic::{Result, diagnostic};
use hstore_project::modules::System;
use hstore_store::{disk, profile::Profile};

use super::Flaw;
use crate::Session;
use crate::modules::release::{self, damaged_places, forget_place, modules_folder};
use crate::modules::write_for_profile;

pub(super) fn check(session: &Session) -> Vec<Flaw> {
    let flaw = |link: PathBuf| {
        let subject = format!("the modules in {}", link.display());
        let mend = move |session: &Session| write_again(session, &link);
        Flaw::new("modules", subject, "they are gone or have changed", mend)
    };
    let damaged = damaged_places(&session.home().join("modules"));
    damaged.into_iter().map(flaw).collect()
}

fn write_again(session: &Session, link: &Path) -> Result<()> {
    let modules = session.home().join("modules");
    for profile in session.store()?.profiles()? {
        release::publish(session, &profile)?;
        if link.starts_with(modules.join(profile.name())) {
            write_own(session, &profile)?;
        }
    }
    if damaged_places(&modules).iter().any(|other| other == link) {
        session.warn(diagnostic!(
            "neither the settings nor a current generation describes the modules in {}, so they stay as they are",
            link.display(),
            hint = "run the command that wrote them again"
        ));
        forget_place(link)?;
    }
    Ok(())
}

/// Writes the modules of a profile that is no project's again, for each system that it has any for.
pub(super) fn write_own(session: &Session, profile: &Profile) -> Result<()> {
    let Some(generation) = profile.current()?.filter(|it| it.project.is_none()) else {
        return Ok(());
    };
    let own = modules_folder(profile).join(profile.name());
    for system in [System::Lmod, System::Tcl] {
        let name = system.to_string();
        let is_its = |(path, _): &(PathBuf, _)| {
            let file_name = path.file_name().unwrap_or_default().to_string_lossy();
            path.iter().count() == 2 && file_name.split('.').any(|part| part == name)
        };
        if disk::list_tree(&own)?.iter().any(is_its) {
            write_for_profile(session, profile, &generation, Some(system))?;
        }
    }
    Ok(())
}
