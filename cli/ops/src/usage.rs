//! The error for a request that makes no sense as it was typed.

use hstore_diagnostic::{Diagnostic, Hint};

/// A mistake in how the command was typed. It exits with status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub Diagnostic);

impl Hint for Usage {
    fn hints(&self) -> Vec<String> {
        self.0.hints()
    }
}
