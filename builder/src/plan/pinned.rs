//! Plans whose hashes are final.

use std::ops::Deref;

use super::{Action, Error, Plan};

/// A plan in which every source is named by its contents, and none by a branch that may move.
///
/// Only such a plan can be carried out. An entry that was published under a provisional hash would
/// be taken for every later commit of its branch.
#[derive(Clone)]
pub struct PinnedPlan(Plan);

impl TryFrom<Plan> for PinnedPlan {
    type Error = Error;

    fn try_from(plan: Plan) -> Result<Self, Error> {
        let unpinned = plan.steps.iter().rposition(|step| match &step.action {
            Action::Unneeded => false,
            Action::Build(inputs) => step.provisional || !inputs.is_pinned(),
            _ => step.provisional,
        });
        match unpinned {
            Some(position) => Err(Error::Unpinned(plan.graph[position].node.to_string())),
            None => Ok(Self(plan)),
        }
    }
}

impl Deref for PinnedPlan {
    type Target = Plan;

    fn deref(&self) -> &Plan {
        &self.0
    }
}

impl From<PinnedPlan> for Plan {
    fn from(pinned: PinnedPlan) -> Self {
        pinned.0
    }
}
