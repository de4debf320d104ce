//! The project that one stands in, as it bears on commands that are given specs of their own.

use std::sync::Arc;

use hstore_builder::plan::{PlanRequest, Reuse};
use hstore_diagnostic::Result;
use hstore_project::{Group, Project, Splices, lock::Lock};
use hstore_spec::Vertex;

use super::repositories::{Commits, Repositories};
use super::trees;
use crate::{Session, project_file};

/// A project and its lock.
pub(crate) struct ProjectContext {
    project: Project,
    lock: Option<Lock>,
}

/// A session with the repositories, settings and trees of the nearest project, if there is one.
///
/// A project that cannot be read is passed over with a warning, since the command did not name it.
pub fn session_here(session: &Session) -> Option<Session> {
    let file = project_file::nearest()?;
    let open = || -> Result<Session> {
        let project = project_file::read_quietly(session, Some(&file))?;
        let lock = Lock::read(&Project::lock_path(&file))?;
        let inner = session.with_project(&project)?;
        let mut repositories = Repositories::new(&inner, &project, lock.as_ref(), Commits::Locked)?;
        repositories.complete(&inner);
        if !project.fingerprints.is_empty() {
            session.status("Using", format_args!("the settings of {}", file.display()));
        }
        let context = ProjectContext { project, lock };
        Ok(inner
            .with_repositories(repositories.sources)
            .within(Arc::new(context)))
    };
    let passed_over = format!("{} is not used", file.display());
    open()
        .inspect_err(|error| session.warn(error.flatten().about(passed_over)))
        .ok()
}

/// A session with only the repositories of the nearest project, if there is one.
pub fn session_with_recipes_here(session: &Session) -> Result<Option<Session>> {
    let narrowed =
        |inner: Session| Ok(session.reloaded()?.with_repositories(inner.repositories()?));
    session_here(session).map(narrowed).transpose()
}

/// Says, where it might be thought otherwise, that a change to a profile leaves the project alone.
pub fn note_if_in_project(session: &Session, profile: &str, instead: &str) {
    if let Some(file) = project_file::nearest() {
        session.note(format_args!(
            "this is about the profile `{profile}`; `hstore {instead}` changes the project in {}",
            file.display()
        ));
    }
}

impl ProjectContext {
    /// The group whose settings hold for a spec that is in none.
    pub(crate) fn group(&self) -> &Group {
        let groups = &self.project.groups;
        let plain = groups.iter().find(|group| group.name == "default");
        plain.unwrap_or(&groups[0])
    }

    /// Gives `request` the project's trees and splices, and makes it prefer the builds in the lock.
    pub(crate) fn steer(&self, session: &Session, request: &mut PlanRequest) -> Result<()> {
        self.group().solving.apply(&mut request.policy);
        let Splices {
            explicit,
            automatic,
        } = &self.group().solving.splices;
        let locked = self.lock.iter().flat_map(|lock| &lock.splices);
        (request.splices.explicit).extend(locked.chain(explicit).cloned());
        request.splices.automatic = *automatic;
        request.local_sources = trees::sources(session, &self.project)?;
        let graphs = self.lock.iter().flat_map(|lock| &lock.graphs);
        if request.reuse != Reuse::Never {
            let vertices = graphs.flat_map(|graph| &graph.nodes);
            request.policy.keep.extend(vertices.map(Vertex::entry_hash));
        }
        Ok(())
    }
}
