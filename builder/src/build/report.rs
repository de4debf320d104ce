//! A failed build, as a report for people: the lines of its log that matter, and the next step.

use std::fmt;

use hstore_diagnostic::{Hint, hints};
use hstore_loader::Recipes;
use hstore_spec::Graph;
use hstore_store::{EntryId, Store};

use super::diagnosis::{Catalogue, Diagnosis, MissingDependency, MissingRequirement, Remedy};
use super::{FailedBuilds, Failure, Phase};

/// A failure with the lines of its log that matter, and the next step.
#[derive(Debug)]
pub struct Report {
    entry: EntryId,
    failure: Failure,
    diagnosis: Diagnosis,
    remedy: Remedy,
    /// The dependencies that the settings add already, as TOML.
    added: Vec<String>,
}

impl Report {
    /// Reads the log of the build of `graph[position]`, and looks for a package that has what it
    /// lacked.
    pub fn new(
        mut failure: Failure,
        graph: &Graph,
        position: usize,
        store: &Store,
        recipes: &Recipes,
    ) -> Self {
        let mut diagnosis = Diagnosis::default();
        if let Failure::Inside {
            cause,
            phase,
            log,
            unresolved,
            ..
        } = &mut failure
        {
            if *phase != Phase::Seal {
                // The cause is still worth showing if the log has gone.
                diagnosis = Diagnosis::of_log(log).unwrap_or_default();
            }
            let library = unresolved.as_deref().map(MissingRequirement::of_soname);
            diagnosis.missing = diagnosis.missing.or(library);
            for line in diagnosis.excerpt.iter_mut().chain([&mut cause.message]) {
                *line = store.shorten(line);
            }
        }
        let catalogue = Catalogue {
            store,
            recipes,
            graph,
            position,
        };
        let missing = diagnosis.missing.as_ref();
        Self {
            entry: EntryId::from(&graph[position]),
            remedy: missing.map_or(Remedy::Unknown, |missing| catalogue.remedy(missing)),
            failure,
            diagnosis,
            added: Vec::new(),
        }
    }

    /// The package that failed.
    pub fn package(&self) -> &str {
        self.entry.name()
    }

    /// What the build lacked, in words, and the dependencies that should supply it, if both are known.
    pub fn missing_dependencies(&self) -> Option<(String, &[MissingDependency])> {
        match (&self.diagnosis.missing, &self.remedy) {
            (Some(missing), Remedy::Declare(dependencies)) => {
                Some((missing.to_string(), dependencies))
            }
            _ => None,
        }
    }

    /// Repeats these dependencies in the hint that adds one, since setting a list replaces it.
    pub fn keep_added(&mut self, added: Vec<String>) {
        self.added = added;
    }

    fn advise(&self, missing: &MissingRequirement) -> Vec<String> {
        let name = self.package();
        let needs = format!("{name} needs {missing}");
        match (missing, &self.remedy) {
            (MissingRequirement::Network, _) => hints![
                "the build tried to use the network, which builds cannot reach; \
                 declare the download in the recipe, as a `resource` or a dependency",
                "or give this one build the network: `hstore config set packages.{name}.network true`"
            ],
            (MissingRequirement::Space, _) => hints![
                "a disk is full; run `hstore gc`, or point the `build_dir` setting elsewhere"
            ],
            (MissingRequirement::Memory, _) => hints!["memory ran out; try a lower `-j`"],
            (_, Remedy::AlreadyDeclared) => hints![
                "{needs}, and has the dependency that should give it; \
                 another version or variant of that may, or the build does not look there"
            ],
            (_, Remedy::Unknown) => vec![
                format!(
                    "{needs}, which no dependency gives it; `hstore search` may find a package that does"
                ),
                self.how_to_declare(&[MissingDependency::new("PACKAGE".into(), missing)]),
            ],
            (_, Remedy::Declare(dependencies)) => {
                let cause = match missing {
                    MissingRequirement::BuildTools(_) => {
                        format!("{needs} to build from this source")
                    }
                    _ => format!(
                        "{needs}, which no dependency gives it; `{}` should",
                        dependencies[0].package
                    ),
                };
                vec![cause, self.how_to_declare(dependencies)]
            }
        }
    }

    fn how_to_declare(&self, new: &[MissingDependency]) -> String {
        let mut list = self.added.clone();
        list.extend(new.iter().map(MissingDependency::to_toml));
        format!(
            "declare it in the recipe, or run `hstore config set packages.{}.dependencies '[{}]'`",
            self.package(),
            list.join(", ").replace('\'', r"'\''")
        )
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

impl std::error::Error for Report {}

impl Hint for Report {
    fn hints(&self) -> Vec<String> {
        let (cause, kept, unresolved) = match &self.failure {
            Failure::Withdrawn => return Vec::new(),
            Failure::Outside { cause } => return cause.hints(),
            Failure::Inside {
                cause,
                kept,
                unresolved,
                ..
            } => (cause, kept, unresolved),
        };
        let mut hints = cause.hints();
        if unresolved.is_some() {
            hints.push(format!(
                "if it can do without, run `hstore config set packages.{}.missing_libraries warn`",
                self.package()
            ));
        }
        if let Some(missing) = &self.diagnosis.missing {
            hints.extend(self.advise(missing));
        }
        let argument = match kept {
            Some(kept) if !FailedBuilds::holds(kept) => Some(kept.to_string_lossy()),
            // Looking for oneself is the next step only where no better one is known.
            Some(_) if hints.is_empty() => Some(self.package().into()),
            _ => None,
        };
        if let Some(argument) = argument
            && let Ok(word) = shlex::try_quote(&argument)
        {
            hints.push(format!(
                "`hstore enter {word}` opens a shell in the failed build"
            ));
        }
        hints
    }
}
