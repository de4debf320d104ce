//! Why a source could not be had.

use std::io;

use hstore_diagnostic::{Diagnostic, Hint, hints};
use hstore_loader::Checksum;

/// Why a source could not be pinned or fetched.
#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    /// No mirror delivered it, and no server on the internet answered. A plan that keeps to
    /// mirrors may do.
    #[error("cannot fetch {what}{}", indented(.failures))]
    Unreachable {
        /// The source's [title](crate::Source::title).
        what: String,
        /// Why each mirror and URL failed.
        failures: Vec<Diagnostic>,
    },
    /// The internet is there, but no place has this source. A plan without it may do.
    #[error("cannot fetch {what}{}", indented(.failures))]
    Unavailable {
        /// The source's [title](crate::Source::title).
        what: String,
        /// Why each mirror and URL failed.
        failures: Vec<Diagnostic>,
    },
    /// Only mirrors may be used, and none delivered it. A plan without it may do.
    #[error("no mirror delivers {what}{}",
        indented(.failures))]
    Undelivered {
        /// The source's [title](crate::Source::title).
        what: String,
        /// Why each mirror that listed it failed.
        failures: Vec<Diagnostic>,
    },
    /// The recipe's own URL gave other bytes than the recipe expects.
    #[error("cannot fetch {what}: {mismatch}")]
    Checksum {
        /// The source's [title](crate::Source::title).
        what: String,
        /// The URL and both sums.
        mismatch: Mismatch,
    },
    /// Its licence asks people to download it themselves.
    #[error(
        "{what} must be downloaded by hand{}{}",
        indented(.instructions.lines()), indented(.failures)
    )]
    Manual {
        /// The source's [title](crate::Source::title).
        what: String,
        /// The file's usual name.
        file: String,
        /// The recipe's `download_instr`.
        instructions: String,
        /// What was wrong with the files that were found.
        failures: Vec<Diagnostic>,
    },
    /// The recipe gives nothing to check a download against.
    #[error("the recipe has no usable checksum for {what}")]
    NoChecksum {
        /// The source's [title](crate::Source::title).
        what: String,
    },
    /// The repository answered, but lacks the branch or tag.
    #[error("cannot fetch {what}: {url} has no {reference}")]
    NoSuchReference {
        /// The source's [title](crate::Source::title).
        what: String,
        /// The repository.
        url: String,
        /// The branch or tag.
        reference: String,
    },
    /// The recipe names no source that hstore can fetch.
    #[error("cannot fetch {what}: {reason}")]
    Unsupported {
        /// The source's [title](crate::Source::title).
        what: String,
        /// What the recipe asks for.
        reason: String,
    },
    /// A patch that applies is not beside its recipe.
    #[error("the patch at {declared_at} is missing: there is no file {path}")]
    MissingPatch {
        /// Where it should be.
        path: std::path::PathBuf,
        /// The directive, as `file:line`.
        declared_at: String,
    },
    /// What the source's lock files name could not be had.
    #[error("{0}")]
    Locked(Diagnostic),
    /// A mirror could not be written.
    #[error(transparent)]
    Mirror(#[from] hstore_store::transport::TransportError),
    /// The source cache could not be read or written.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Hint for FetchError {
    fn hints(&self) -> Vec<String> {
        match self {
            Self::Unreachable { failures, .. } => after_hints_of(
                failures,
                hints![
                    "on a machine without internet, use `--mirrors-only`, and `hstore mirror add` a mirror that has it"
                ],
            ),
            Self::Unavailable { failures, .. } => after_hints_of(
                failures,
                hints![
                    "try again later, or find the file elsewhere and give it to `hstore mirror import`"
                ],
            ),
            Self::Undelivered { failures, .. } => after_hints_of(
                failures,
                hints!["`hstore mirror create` fills a mirror on a machine with internet"],
            ),
            Self::Checksum { .. } => hints![
                "the file was replaced or the server sent an error page; change the recipe's checksum only if you know which"
            ],
            Self::Manual { file, failures, .. } => after_hints_of(
                failures,
                hints![
                    "put `{file}` in this directory, or give it under any name to `hstore mirror import`"
                ],
            ),
            Self::NoChecksum { .. } => {
                hints!["give it `sha256=`, or download the file yourself and use `--source`"]
            }
            Self::Unsupported { .. } => hints!["get the source yourself and use `--source`"],
            Self::Locked(cause) => cause.hints(),
            Self::Mirror(error) => error.hints(),
            Self::Io(error) => error.hints(),
            Self::NoSuchReference { .. } | Self::MissingPatch { .. } => Vec::new(),
        }
    }
}

/// A file that is not the one that was asked for.
#[derive(Debug, thiserror::Error)]
#[error("{address} has the wrong checksum\n  expected {expected}\n  found    {found}")]
pub struct Mismatch {
    pub(crate) address: String,
    pub(crate) expected: Checksum,
    pub(crate) found: Checksum,
}

fn indented(items: impl IntoIterator<Item: ToString>) -> String {
    let indent = |text: String| String::from_iter(text.lines().map(|line| format!("\n  {line}")));
    items
        .into_iter()
        .map(|item| indent(item.to_string()))
        .collect()
}

fn after_hints_of(failures: &[Diagnostic], own: Vec<String>) -> Vec<String> {
    failures.iter().flat_map(Hint::hints).chain(own).collect()
}
