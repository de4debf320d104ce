//! What a recipe may learn about the host while it is evaluated.
//!
//! Python is confined and has a fixed environment, so it asks. The index keeps each answer, and an
//! entry is good only while the host still gives the same.

use std::{env, os::unix::fs::PermissionsExt, path::PathBuf};

use serde::{Deserialize, Serialize};

/// The variables that describe a machine and hold no secret: those of Cray's programming
/// environment, and `SYS_TYPE`. All others look unset.
const VISIBLE_VARIABLES: [&str; 3] = ["CRAY", "PE_", "SYS_TYPE"];

/// One question.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Probe {
    /// Where is this program on `PATH`?
    Program(String),
    /// Is this a `file`, a `directory` or something `other`?
    Path(PathBuf),
    /// What is this variable's value?
    Variable(String),
}

impl Probe {
    /// Today's answer.
    pub(crate) fn look(&self) -> Option<String> {
        match self {
            Self::Program(name) => {
                let runs = |path: &PathBuf| {
                    path.metadata()
                        .is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
                };
                let path = env::var_os("PATH")?;
                let found = env::split_paths(&path)
                    .map(|folder| folder.join(name))
                    .find(runs)?;
                found.into_os_string().into_string().ok()
            }
            Self::Path(path) => match path.metadata().ok()? {
                metadata if metadata.is_file() => Some("file".into()),
                metadata if metadata.is_dir() => Some("directory".into()),
                _ => Some("other".into()),
            },
            Self::Variable(name) => {
                let visible = VISIBLE_VARIABLES
                    .iter()
                    .any(|start| name.starts_with(start));
                visible.then(|| env::var(name).ok()).flatten()
            }
        }
    }
}
