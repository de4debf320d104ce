//! The ways in which a transfer fails.

use std::io;
use std::time::Duration;

use hstore_diagnostic::{Diagnostic, Hint, hints};

/// Why a file could not be read or written. Addresses in it hold no credentials.
#[derive(Debug, thiserror::Error)]
pub enum TransportError {
    /// The network is switched off.
    #[error("cannot reach {address} while offline")]
    Offline {
        /// The file that was asked for.
        address: String,
    },
    /// No server answered.
    #[error("cannot reach {address}: {cause}")]
    Unreachable {
        /// The file that was asked for.
        address: String,
        /// What the system or the TLS library said.
        cause: String,
    },
    /// The server sent nothing, or next to nothing, for too long.
    #[error("gave up on {address}: the server sent next to nothing for {} s", .limit.as_secs())]
    Stalled {
        /// The file that was asked for.
        address: String,
        /// How long it was waited for.
        limit: Duration,
    },
    /// The server's certificate is not trusted.
    #[error("cannot trust the server of {address}: {cause}")]
    Certificate {
        /// The file that was asked for.
        address: String,
        /// What the TLS library said.
        cause: String,
    },
    /// The server wants other credentials. This says nothing about whether the file exists.
    #[error("{address} refused access ({status})")]
    Denied {
        /// The file that was asked for.
        address: String,
        /// The server's answer.
        status: String,
        /// Where credentials for this kind of server go.
        hint: &'static str,
    },
    /// The server answered with a failure.
    #[error("{address} answered {status}")]
    Failed {
        /// The file that was asked for.
        address: String,
        /// The server's answer.
        status: String,
    },
    /// The connection kept breaking.
    #[error("the download of {address} broke off after {received} bytes: {cause}")]
    BrokenOff {
        /// The file that was asked for.
        address: String,
        /// How far the download came.
        received: u64,
        /// The last failure.
        cause: String,
    },
    /// The file is larger than its reader allows.
    #[error("{address} is larger than the limit of {limit} bytes")]
    TooLarge {
        /// The file that was asked for.
        address: String,
        /// The limit in bytes.
        limit: u64,
    },
    /// Other writers won every attempt to update the file.
    #[error("{address} kept changing while it was being updated")]
    Contended {
        /// The file that was to be updated.
        address: String,
    },
    /// A setting, a variable or a credentials file is wrong.
    #[error("{0}")]
    Settings(Diagnostic),
    /// A local file could not be read or written.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Hint for TransportError {
    fn hints(&self) -> Vec<String> {
        match self {
            Self::Certificate { cause, .. } if cause.contains("UnsupportedCertVersion") => hints![
                "it is of X.509 version 1; the server needs one of version 3, as `openssl req -x509` makes"
            ],
            Self::Certificate { .. } => hints![
                "if your site has its own certificate authority, name its PEM file in the `ca_file` setting"
            ],
            Self::Stalled { .. } => {
                hints!["if it is only slow, raise the `network_timeout` setting"]
            }
            Self::Denied { hint, .. } => hints!["{hint}"],
            Self::Contended { .. } => hints!["try again"],
            Self::Settings(error) => error.hints(),
            Self::Io(error) => error.hints(),
            Self::Offline { .. }
            | Self::Unreachable { .. }
            | Self::Failed { .. }
            | Self::BrokenOff { .. }
            | Self::TooLarge { .. } => Vec::new(),
        }
    }
}

impl TransportError {
    /// Recovers an error that had to travel through [`io::Read`] or [`io::Write`].
    pub fn from_io(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(Self::Io)
    }

    /// Whether other files at the same location would fail in the same way.
    pub fn affects_whole_location(&self) -> bool {
        matches!(
            self,
            Self::Offline { .. }
                | Self::Unreachable { .. }
                | Self::Stalled { .. }
                | Self::Certificate { .. }
                | Self::Settings(_)
        )
    }
}

/// The innermost cause, which says "connection refused" where the outer ones repeat the URL,
/// credentials and all.
pub(super) fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
