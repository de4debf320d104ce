//! What the recipes of externals ask of a user's environment.

use hstore_diagnostic::Result;
use hstore_spec::{EnvOp, Node};

use crate::Session;

/// What an external's `setup_run_environment` asks for.
///
/// This is for one that is asked for by name. An entry's record has the part of those beneath it.
pub(crate) fn run_environment(session: &Session, node: &Node) -> Result<Vec<EnvOp>> {
    let recipes = session.recipes()?;
    Ok(recipes.run_environment(node, &*session.confine()?)?)
}

/// Adds that to the variables which the external was declared with.
pub(crate) fn add_run_environment(session: &Session, node: &mut Node) -> Result<()> {
    let asked = run_environment(session, node)?;
    if let Some(external) = &mut node.external {
        external.environment.extend(asked);
    }
    Ok(())
}
