//! Realising a request, and planning it again when a source or a download cannot be had.

use hstore_builder::{
    plan::{self, Plan, Planner},
    schedule,
    source::FetchError,
};
use hstore_diagnostic::{Error, Result};
use hstore_spec::{Node, Spec, Version};
use hstore_store::Entry;

use crate::arguments::BuildFlags;
use crate::context::Context;

impl Context {
    /// Returns the plan that was carried out, and the entries of its roots.
    pub(crate) fn plan_and_realise(
        &self,
        planner: &mut Planner,
        specs: &[Spec],
        flags: &BuildFlags,
    ) -> Result<(Plan, Vec<Entry>)> {
        planner.options.pin_branches = true;
        let mut previous: Option<Plan> = None;
        let mut setback: Option<Error> = None;
        loop {
            let error = match planner.plan(specs) {
                Ok(plan) => {
                    self.announce(&plan, previous.as_ref());
                    match self.realise(&plan, flags) {
                        Ok(entries) => return Ok((plan, entries)),
                        Err(error) => {
                            previous = Some(plan);
                            error
                        }
                    }
                }
                // What could not be had says more than the refusal that follows from it.
                Err(error @ plan::Error::Refused(_)) => return Err(setback.unwrap_or(error.into())),
                Err(error) => error.into(),
            };
            if !self.steer_around(&error, planner, previous.as_ref())? {
                return Err(setback
                    .filter(|_| is_about_sources(&error))
                    .unwrap_or(error));
            }
            setback.get_or_insert(error);
        }
    }

    /// Tells the planner what cannot be had, and says whether another plan is worth trying.
    pub(crate) fn steer_around(
        &self,
        error: &Error,
        planner: &mut Planner,
        plan: Option<&Plan>,
    ) -> Result<bool> {
        if let Some(plan::Error::Pin { package, error }) = error.downcast_ref() {
            return self.avoid_source(planner, &package.0, &package.1, error);
        }
        match (error.downcast_ref(), plan) {
            (Some(schedule::Error::Fetch(failures)), Some(plan)) => {
                if !failures.iter().all(|failure| is_avoidable(&failure.error)) {
                    return Ok(false);
                }
                failures.iter().try_fold(false, |learnt, failure| {
                    let Node { name, version, .. } = &plan.graph[failure.position].node;
                    Ok(self.avoid_source(planner, name, version, &failure.error)? || learnt)
                })
            }
            (
                Some(schedule::Error::Substitute {
                    position, source, ..
                }),
                Some(plan),
            ) if source.is_refusal() => {
                self.ui.warn(source);
                Ok(planner.shun(plan.graph[*position].entry_hash()))
            }
            (Some(schedule::Error::Vanished(entry)), _) => {
                self.ui.warn(error);
                Ok(planner.forget(entry))
            }
            _ => Ok(false),
        }
    }

    fn avoid_source(
        &self,
        planner: &mut Planner,
        name: &str,
        version: &Version,
        error: &FetchError,
    ) -> Result<bool> {
        if !is_avoidable(error) || !planner.leave_out(name, version) {
            return Ok(false);
        }
        self.ui.warn(error);
        let sources = self.sources()?;
        if matches!(error, FetchError::Unreachable { .. }) && !sources.is_mirrors_only() {
            sources.restrict_to_mirrors();
            self.ui.note("planning again as with --mirrors-only");
        }
        Ok(true)
    }

    /// Prints a plan's notes, and how its versions differ from those of the plan that it replaces.
    pub(crate) fn announce(&self, plan: &Plan, previous: Option<&Plan>) {
        let is_news =
            |note: &&plan::Note| previous.is_none_or(|previous| !previous.notes.contains(note));
        plan.notes
            .iter()
            .filter(is_news)
            .for_each(|note| self.print_note(note));
        for old in previous
            .iter()
            .flat_map(|previous| &previous.graph.nodes)
            .map(|vertex| &vertex.node)
        {
            let namesakes = plan
                .graph
                .nodes
                .iter()
                .map(|vertex| &vertex.node)
                .filter(|new| new.name == old.name);
            let versions: Vec<_> = namesakes.map(|new| &new.version).collect();
            if let Some(new) = versions
                .first()
                .filter(|_| !versions.contains(&&old.version))
            {
                self.ui.status(
                    "Changed",
                    format_args!("{} from {} to {new}", old.name, old.version),
                );
            }
        }
    }
}

fn is_avoidable(error: &FetchError) -> bool {
    matches!(
        error,
        FetchError::Unreachable { .. } | FetchError::Undelivered { .. }
    )
}

fn is_about_sources(error: &Error) -> bool {
    matches!(error.downcast_ref(), Some(schedule::Error::Fetch(failures))
        if failures.iter().all(|failure| is_avoidable(&failure.error)))
}
