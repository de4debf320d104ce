//! The log's line for each program that hstore starts.

use std::ffi::OsStr;
use std::process::Command;

/// A longer argument is a script, which says nothing about this run.
const MAX_ARGUMENT_LENGTH: usize = 200;

/// Logs a command that is about to be started.
pub trait Logged {
    /// Logs its program and arguments, without its environment or the credentials in any URL.
    fn logged(&mut self) -> &mut Self;
}

impl Logged for Command {
    fn logged(&mut self) -> &mut Self {
        tracing::debug!(target: "hstore::programs", "running {}", describe(self));
        self
    }
}

fn describe(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    // hstore starts itself only as a sandbox's launcher, whose own arguments list every mount.
    if command.get_program() == "/proc/self/exe" {
        let inner: Vec<_> = words
            .skip_while(|word| *word != "--")
            .skip(1)
            .map(shown)
            .collect();
        return match inner.as_slice() {
            [] => "an empty sandbox, as a test".into(),
            inner => format!("{} (in a sandbox)", inner.join(" ")),
        };
    }
    words.map(shown).collect::<Vec<_>>().join(" ")
}

fn shown(word: &OsStr) -> String {
    let word = word.to_string_lossy();
    if word.len() > MAX_ARGUMENT_LENGTH || word.contains('\n') {
        return "...".into();
    }
    let Some((scheme, rest)) = word.split_once("://") else {
        return word.into();
    };
    // A password may hold any character, so all before the last `@` goes, and so does a query.
    let address = rest.split_once('?').map_or(rest, |(address, _)| address);
    match rest.rfind('@') {
        Some(at) => format!("{scheme}://{}", address.get(at + 1..).unwrap_or("...")),
        None => format!("{scheme}://{address}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_credential_is_shown() {
        let mut git = Command::new("git");
        git.env("TOKEN", "hush").args([
            "fetch",
            "https://ada:hu/sh@example.org/a.git?token=hush",
            "https://example.org/a?mail=hush@hush",
            "https://ada:hush?hush@example.org",
            "https://example.org/b?token=hush",
        ]);
        assert_eq!(
            describe(&git),
            "git fetch https://example.org/a.git https://... https://... https://example.org/b"
        );
    }
}
