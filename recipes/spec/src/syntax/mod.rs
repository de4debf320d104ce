//! The text of specs.

mod cursor;
mod parse;
mod print;
mod request;

use std::{fmt, ops::Range};

pub use request::{join_arguments, parse_request};

use hstore_diagnostic::Hint;

use crate::suggest::underline;

/// Text that is not a spec. It displays with the mistake underlined.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ParseError {
    /// What is wrong.
    pub message: String,
    /// The whole text.
    pub text: String,
    /// The bytes of `text` that are wrong.
    pub span: Range<usize>,
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}\n{}",
            self.message,
            underline(&self.text, self.span.clone())
        )
    }
}

impl std::error::Error for ParseError {}

impl Hint for ParseError {}
