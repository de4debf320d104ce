//! Finding the mistakes in a recipe, without building it.
//!
//! Only what is certain is reported: a thing that fails when it is reached, or that can never apply.

mod code;
mod directives;
mod sources;
mod specs;

use std::cell::RefCell;
use std::path::PathBuf;

use hstore_diagnostic::Diagnostic;
use hstore_loader::{Error, Recipe, Recipes};
use hstore_solver::{Origin, Rules};
use hstore_spec::suggest;

/// One mistake.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    /// The recipe.
    pub file: PathBuf,
    /// The line, counted from 1.
    pub line: u32,
    /// What is wrong.
    pub message: String,
    /// What may be right.
    pub hint: Option<String>,
}

impl Finding {
    /// For the recipe in `file`, which does not load.
    pub fn of_failure(file: PathBuf, cause: &Diagnostic) -> Self {
        let place = pattern!(r"(?s)^(/.*?\.py):(\d+): (.*)").captures(&cause.message);
        let (file, line, message) = match place {
            Some(found) => (
                found[1].into(),
                found[2].parse().unwrap_or(1),
                found[3].to_owned(),
            ),
            None => (file, 1, cause.message.clone()),
        };
        Self {
            file,
            line,
            message,
            hint: cause.hints.first().cloned(),
        }
    }
}

/// The mistakes in the recipe's own file, by line. Those of what it inherits are its parent's.
pub fn check(recipes: &Recipes, recipe: &Recipe) -> Result<Vec<Finding>, Error> {
    let inspection = recipes.inspect(recipe)?;
    let checker = Checker {
        recipes,
        recipe,
        findings: RefCell::default(),
    };
    checker.check_sources(inspection.line);
    checker.check_directives();
    checker.check_code(inspection);
    let mut findings = checker.findings.into_inner();
    findings.sort();
    findings.dedup();
    Ok(findings)
}

struct Checker<'a> {
    recipes: &'a Recipes,
    recipe: &'a Recipe,
    findings: RefCell<Vec<Finding>>,
}

impl Checker<'_> {
    fn report(&self, line: u32, message: String, hint: Option<String>) {
        let file = self.recipe.path().to_owned();
        self.findings.borrow_mut().push(Finding {
            file,
            line,
            message,
            hint,
        });
    }
}

/// The line of a directive that stands in the recipe's own file.
fn own(origin: Origin) -> Option<u32> {
    (origin.file == 0).then_some(origin.line)
}

/// Whether a compiler brings the package along, so that nobody declares or builds it.
fn is_runtime(rules: &Rules) -> bool {
    rules.tags.iter().any(|tag| tag == "runtime")
}

fn did_you_mean<T: AsRef<str>>(word: &str, known: impl IntoIterator<Item = T>) -> Option<String> {
    suggest::nearest(word, known).map(|near| format!("did you mean `{}`?", near.as_ref()))
}
