//! A failed build: first as data that can cross machines, then as a report for people.

use std::error::Error as StdError;
use std::fmt;
use std::path::PathBuf;

use hstore_diagnostic::{Diagnostic, Hint, hints};
use hstore_loader::Recipes;
use hstore_spec::{LANGUAGES, Name};
use hstore_store::{EntryId, Store};
use serde::{Deserialize, Serialize};

use super::diagnosis::{Catalogue, Diagnosis, Lack};
use super::{Error, Phase};

/// Why a job gave no entry.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Failure {
    /// It was stopped, through no fault of its own.
    Withdrawn,
    /// It failed before or around the build, so there is no log to read.
    Outside {
        /// The error and its causes, a line each.
        cause: Diagnostic,
    },
    /// The build itself failed.
    Inside {
        /// The error and its causes, a line each.
        cause: Diagnostic,
        /// How far it came.
        phase: Phase,
        /// Its log.
        log: PathBuf,
        /// Its directory, if that was kept.
        kept: Option<PathBuf>,
        /// A library that the result needs, and would not find.
        unresolved: Option<String>,
    },
}

/// A failure with the lines of its log that matter, and the next step.
#[derive(Debug)]
pub struct Report {
    entry: EntryId,
    failure: Failure,
    diagnosis: Diagnosis,
    provider: Option<Name>,
    /// The dependencies that the settings add already, as TOML.
    added: Vec<String>,
}

impl Failure {
    /// A failure that is not the build's own.
    pub fn outside(error: &dyn Hint) -> Self {
        Self::Outside {
            cause: Diagnostic::with_causes(error),
        }
    }

    pub(super) fn inside(error: &Error, phase: Phase, log: PathBuf, kept: Option<PathBuf>) -> Self {
        let unresolved = match error {
            Error::Store(hstore_store::Error::Unresolved(needs)) => {
                needs.libraries.keys().next().cloned()
            }
            _ => None,
        };
        Self::Inside {
            cause: Diagnostic::with_causes(error),
            phase,
            log,
            kept,
            unresolved,
        }
    }

    /// Reads the log of the build of `entry`, and looks for a package that has what it lacked.
    pub fn report(mut self, entry: EntryId, store: &Store, recipes: &Recipes) -> Report {
        let mut diagnosis = Diagnosis::default();
        if let Self::Inside {
            cause,
            phase,
            log,
            unresolved,
            ..
        } = &mut self
        {
            if *phase != Phase::Seal {
                // The cause is still worth showing if the log has gone.
                diagnosis = Diagnosis::of_log(log).unwrap_or_default();
            }
            diagnosis.lack = diagnosis
                .lack
                .or(unresolved.as_deref().map(Lack::of_soname));
            diagnosis
                .excerpt
                .iter_mut()
                .for_each(|line| *line = store.shorten(line));
            cause.message = store.shorten(&cause.message);
        }
        let catalogue = Catalogue { store, recipes };
        let provider = diagnosis
            .lack
            .as_ref()
            .and_then(|lack| catalogue.provider(lack, entry.name()));
        Report {
            entry,
            failure: self,
            diagnosis,
            provider,
            added: Vec::new(),
        }
    }
}

impl Report {
    /// The package that failed.
    pub fn package(&self) -> &str {
        self.entry.name()
    }

    /// Repeats these dependencies in the hint that adds one, since setting a list replaces it.
    pub fn keep_added(&mut self, added: Vec<String>) {
        self.added = added;
    }

    fn advise(&self, lack: &Lack) -> Vec<String> {
        let name = self.entry.name();
        let (need, providers) = match (lack, &self.provider) {
            (Lack::Network, _) => {
                return hints![
                    "the build tried to use the network, which builds cannot reach; \
                     declare the download in the recipe, as a `resource` or a dependency"
                ];
            }
            (Lack::Space, _) => {
                return hints![
                    "a disk is full; run `hstore gc`, or point the `build_dir` setting elsewhere"
                ];
            }
            (Lack::Memory, _) => return hints!["memory ran out; try a lower `-j`"],
            (Lack::BuildTools(names), _) => (
                format!("{name} needs {lack} to build from this source"),
                names.iter().map(String::as_str).collect(),
            ),
            (_, Some(provider)) => (
                format!("{name} needs {lack}, which no dependency gives it; `{provider}` should"),
                vec![provider.as_str()],
            ),
            (_, None) => (
                format!(
                    "{name} needs {lack}, which no dependency gives it; `hstore search` may find a package that does"
                ),
                vec!["PACKAGE"],
            ),
        };
        let is_tool = matches!(
            lack,
            Lack::Tool(_) | Lack::BuildTools(_) | Lack::PerlModule(_) | Lack::PythonModule(_)
        );
        let dependency = |provider| match is_tool || LANGUAGES.contains(&provider) {
            true => format!(r#"{{spec = "{provider}", type = "build"}}"#),
            false => format!(r#""{provider}""#),
        };
        let mut list = self.added.clone();
        list.extend(providers.into_iter().map(dependency));
        let list = list.join(", ").replace('\'', r"'\''");
        hints![
            "{need}",
            "declare it in the recipe, or run `hstore config set packages.{name}.dependencies '[{list}]'`"
        ]
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "cannot build {}@{}",
            self.entry.name(),
            self.entry.version()
        )?;
        let (cause, phase, log) = match &self.failure {
            Failure::Withdrawn => return write!(f, ": it was stopped"),
            Failure::Outside { cause } => return write!(f, ": {cause}"),
            Failure::Inside {
                cause, phase, log, ..
            } => (cause, phase, log),
        };
        write!(f, ": its {phase} phase failed\n{cause}")?;
        for line in &self.diagnosis.excerpt {
            write!(f, "\n| {line}")?;
        }
        write!(f, "\nthe whole log is {}", log.display())
    }
}

impl StdError for Report {}

impl Hint for Report {
    fn hints(&self) -> Vec<String> {
        let (cause, kept) = match &self.failure {
            Failure::Withdrawn => return Vec::new(),
            Failure::Outside { cause } => return cause.hints(),
            Failure::Inside { cause, kept, .. } => (cause, kept),
        };
        let mut hints = cause.hints();
        if let Some(lack) = &self.diagnosis.lack {
            hints.extend(self.advise(lack));
        }
        if let Some(kept) = kept
            && let Ok(word) = shlex::try_quote(&kept.to_string_lossy())
        {
            hints.push(format!(
                "`hstore enter {word}` opens a shell in the failed build"
            ));
        }
        hints
    }
}
