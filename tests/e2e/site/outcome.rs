//! How a command ended, in a form that snapshots can hold.

use std::{fmt, process::Output, sync::LazyLock};

use regex::Regex;

use super::Site;

/// What differs between runs and machines, and what stands for it.
static VARYING: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    let patterns = [
        (r"\b[a-z2-7]{32}\b", "[HASH]"),
        (r"(?m)(^|[\s(`])/[a-z2-7]{7}\b", "$1/[HASH]"),
        (
            r"\b(gcc|gcc-runtime|glibc)([@-]=?)[0-9][0-9.]*[0-9]",
            "$1$2[VERSION]",
        ),
        (r"\b([0-9]+m )?[0-9]+(\.[0-9]+)? ?m?s\b", "[TIME]"),
        (r"\b([0-9]+\.[0-9]+ KiB|[1-9][0-9]* B)\b", "[SIZE]"),
    ];
    patterns
        .map(|(pattern, label)| (Regex::new(pattern).unwrap(), label))
        .into()
});

/// A finished command. It displays as its stdout, its stderr and any status but 0, with paths,
/// hashes, times and the toolchain's versions replaced by labels.
pub(crate) struct Outcome {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
    paths: Vec<(String, &'static str)>,
}

impl Outcome {
    pub(super) fn new(output: Output, site: &Site) -> Self {
        let store = fs_err::canonicalize(site.home().join("store")).ok();
        let paths = store
            .map(|store| (store, "[STORE]"))
            .into_iter()
            .chain([(site.root.clone(), "[SITE]")]);
        Self {
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
            paths: paths
                .map(|(path, label)| (path.display().to_string(), label))
                .collect(),
        }
    }

    /// The stdout, without its last newline, of a command that must have succeeded.
    #[track_caller]
    pub(crate) fn success(&self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout.trim_end_matches('\n').to_owned()
    }

    /// `text` with what varies replaced by labels.
    pub(crate) fn steady(&self, text: &str) -> String {
        let text = self
            .paths
            .iter()
            .fold(text.to_owned(), |text, (path, label)| {
                text.replace(path, label)
            });
        VARYING.iter().fold(text, |text, (pattern, label)| {
            pattern.replace_all(&text, *label).into()
        })
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.steady(&self.stdout))?;
        if !self.stderr.is_empty() {
            write!(f, "--- stderr\n{}", self.steady(&self.stderr))?;
        }
        match self.code {
            Some(0) => Ok(()),
            Some(code) => writeln!(f, "--- exit {code}"),
            None => writeln!(f, "--- killed"),
        }
    }
}
