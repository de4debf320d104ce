//! Why a request has no graph.

mod fact;
pub(crate) mod focus;

use std::fmt;

use hstore_diagnostic::Hint;
use hstore_spec::{Spec, suggest::underline_word};

pub use fact::{Fact, Reason};

/// The most reasons that are shown. The rest are counted.
const MAX_REASONS_SHOWN: usize = 24;

/// A request that has no graph.
#[derive(Debug, Clone)]
pub struct Refusal {
    /// The request.
    pub request: Vec<Spec>,
    /// Facts that cannot all hold, though any fewer can. There are none if the search gave up.
    pub reasons: Vec<Reason>,
    /// A request that differs little, and solves.
    pub nearest: Option<Vec<Spec>>,
}

impl Refusal {
    /// Whether a source that cannot be had is among the reasons.
    pub fn lacks_source(&self) -> bool {
        self.reasons
            .iter()
            .any(|reason| matches!(reason.fact, Fact::NoSource { .. }))
    }

    /// The reasons that are worth a line: asking for `x+a` says that x was asked for.
    pub fn shown_reasons(&self) -> impl Iterator<Item = &Reason> {
        self.reasons.iter().filter(|reason| match &reason.fact {
            Fact::Requested { root, part }
                if part
                    .name
                    .as_deref()
                    .is_some_and(|name| *part == Spec::named(name)) =>
            {
                let says_more = |other: &Reason| {
                    other != *reason
                        && matches!(other.fact, Fact::Requested { root: same, .. } if same == *root)
                };
                self.request.len() > 1 && !self.reasons.iter().any(says_more)
            }
            _ => true,
        })
    }

    /// A package or variant that does not exist.
    fn misspelt(&self) -> Option<&str> {
        self.reasons.iter().find_map(|reason| match &reason.fact {
            Fact::Unknown { package: name, .. } | Fact::NoVariant { variant: name, .. } => {
                Some(name.as_str())
            }
            _ => None,
        })
    }
}

impl Hint for Refusal {
    fn hints(&self) -> Vec<String> {
        let mut hints: Vec<String> = Vec::new();
        for hint in self.reasons.iter().flat_map(|reason| reason.fact.hints()) {
            hints.extend(Some(hint).filter(|hint| !hints.contains(hint)));
        }
        if self.reasons.is_empty() {
            hints.push(
                "narrow the search by naming versions and providers, or solve fewer specs at once"
                    .to_owned(),
            );
        }
        hints.extend(
            self.nearest
                .as_ref()
                .map(|specs| format!("`{}` solves", join(specs))),
        );
        hints
    }
}

fn join(specs: &[Spec]) -> String {
    specs
        .iter()
        .map(Spec::to_string)
        .collect::<Vec<_>>()
        .join(" ")
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot solve `{}`", join(&self.request))?;
        if self.reasons.is_empty() {
            f.write_str("\n  the search met too many dead ends, and gave up")?;
        }
        if let Some(underlined) = self
            .misspelt()
            .and_then(|word| underline_word(&join(&self.request), word))
        {
            underlined
                .lines()
                .try_for_each(|line| write!(f, "\n    {line}"))?;
        }
        let reasons: Vec<&Reason> = self.shown_reasons().collect();
        reasons
            .iter()
            .take(MAX_REASONS_SHOWN)
            .try_for_each(|reason| write!(f, "\n  {reason}"))?;
        if reasons.len() > MAX_REASONS_SHOWN {
            write!(
                f,
                "\n  and {} more reasons",
                reasons.len() - MAX_REASONS_SHOWN
            )?;
        }
        Ok(())
    }
}

impl std::error::Error for Refusal {}
