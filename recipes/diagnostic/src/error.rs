//! One error type for code that passes errors on.

use std::error::Error as StdError;
use std::fmt;

use crate::{Diagnostic, Hint};

/// The result of an operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any error, with its chain of causes and the hints of them all.
pub struct Error {
    chain: anyhow::Error,
    hints: Vec<String>,
}

impl Error {
    /// Wraps an error of another project's, which has no hints.
    pub fn foreign(error: impl StdError + Send + Sync + 'static) -> Self {
        Self {
            chain: error.into(),
            hints: Vec::new(),
        }
    }

    /// The text of a borrowed error and of each of its causes, with its hints.
    pub fn copy_of(error: &impl Hint) -> Self {
        let causes = std::iter::successors(error.source(), |&cause| cause.source());
        let mut texts: Vec<_> = causes.map(ToString::to_string).collect();
        texts.insert(0, error.to_string());
        let deepest = Diagnostic::new(texts.pop().unwrap_or_default()).with_hints(error.hints());
        texts.into_iter().rfold(deepest.into(), Self::context)
    }

    /// Makes this error the cause of another.
    pub fn context(mut self, outer: impl Into<Diagnostic>) -> Self {
        let Diagnostic { message, hints } = outer.into();
        self.hints.extend(hints);
        self.chain = self.chain.context(message);
        self
    }

    /// Adds hints after those that it has.
    pub fn with_hints(mut self, hints: impl IntoIterator<Item = String>) -> Self {
        self.hints.extend(hints);
        self
    }

    /// The hints, with the deepest cause's first.
    pub fn hints(&self) -> &[String] {
        &self.hints
    }

    /// This error and its causes, from the outside in.
    pub fn chain(&self) -> impl Iterator<Item = &(dyn StdError + 'static)> {
        self.chain.chain()
    }

    /// The error that this one was made from, if it has this type.
    pub fn downcast_ref<E: StdError + Send + Sync + 'static>(&self) -> Option<&E> {
        self.chain.downcast_ref()
    }

    /// Whether this error was made from one of this type.
    pub fn is<E: StdError + Send + Sync + 'static>(&self) -> bool {
        self.chain.is::<E>()
    }

    /// The message with each cause indented beneath it, as it is shown to people, and the hints.
    pub fn describe(&self) -> Diagnostic {
        let mut lines: Vec<String> = Vec::new();
        let mut previous = String::new();
        for cause in self.chain().map(ToString::to_string) {
            // Some errors quote their cause as well as naming it as their source.
            if !previous.is_empty() && previous.contains(&cause) {
                continue;
            }
            let is_indented = cause
                .lines()
                .nth(1)
                .is_some_and(|line| line.starts_with(' '));
            let indent = if is_indented { "" } else { "  " };
            for (number, line) in cause.lines().enumerate() {
                lines.push(match number {
                    0 if lines.is_empty() => line.to_owned(),
                    0 => format!("  caused by: {line}"),
                    _ => format!("{indent}{line}").trim_end().to_owned(),
                });
            }
            previous = cause;
        }
        let mut described = Diagnostic::new(lines.join("\n")).with_hints(&self.hints);
        described.hints.dedup();
        described
    }

    /// One line that holds the causes too, with the hints.
    pub fn flatten(&self) -> Diagnostic {
        Diagnostic::new(format_args!("{self:#}")).with_hints(&self.hints)
    }
}

impl<E: Hint + Send + Sync + 'static> From<E> for Error {
    fn from(error: E) -> Self {
        Self {
            hints: error.hints(),
            chain: error.into(),
        }
    }
}

/// The outermost message. The alternate form, `{:#}`, adds each cause after a colon.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.chain, f)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", self.flatten())
    }
}

/// Says what was being done when a result failed, or an option was empty.
pub trait Context<T>: Sized {
    /// Makes the failure the cause of what `describe` returns.
    fn with_context<D: Into<Diagnostic>>(self, describe: impl FnOnce() -> D) -> Result<T>;

    /// The same with a description that is at hand.
    fn context(self, description: impl Into<Diagnostic>) -> Result<T> {
        self.with_context(|| description)
    }
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn with_context<D: Into<Diagnostic>>(self, describe: impl FnOnce() -> D) -> Result<T> {
        self.map_err(|error| error.into().context(describe()))
    }
}

impl<T> Context<T> for Option<T> {
    fn with_context<D: Into<Diagnostic>>(self, describe: impl FnOnce() -> D) -> Result<T> {
        self.ok_or_else(|| Error::from(Into::<Diagnostic>::into(describe())))
    }
}
