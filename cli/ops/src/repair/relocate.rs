//! Rewriting a home that was moved or copied for the place where it now is.

use hstore_diagnostic::{Error, Result, diagnostic};
use hstore_store::MovedStore;

use super::{Findings, modules, repair};
use crate::realise::BuildOptions;
use crate::{Session, words::label};

/// Relocates the entries of a moved home, and then [repairs](repair) it, which makes its
/// generations again and builds what could not be relocated.
pub fn relocate(session: &Session, options: &BuildOptions) -> Result<Findings> {
    if let Some(moved) = MovedStore::set_aside(session.home())? {
        let is_whole = moved.relocate(&session.lease()?, &mut |id, outcome| match outcome {
            Ok(()) => session.status("Relocated", label(id)),
            Err(error) => session.warn(Error::from(error).describe().message),
        })?;
        if !is_whole {
            session.note(diagnostic!(
                "what could not be relocated stays in {}",
                moved.directory().display(),
                hint = "this command tries it again; once it is not wanted, delete that folder"
            ));
        }
    }
    let findings = repair(session, &[], options)?;
    for profile in session.store()?.profiles()? {
        if let Err(error) = modules::write_own(session, &profile) {
            session.error(&error);
        }
        if let Ok(Some(generation)) = profile.current()
            && let Some(file) = &generation.project
        {
            session.note(format!(
                "the links and modules of {} follow at its next `hstore sync`",
                file.display()
            ));
        }
    }
    Ok(findings)
}
