//! `--test`: builds that run their package's own tests.
//!
//! Recipes configure such a build differently, and it sees more dependencies, so it has a hash of
//! its own. That hash also says that the tests passed. Its fingerprint is the usual one, so later
//! requests reuse it.

use std::sync::Arc;

use hstore_solver::Rules;
use hstore_spec::{DepTypes, Name};

use super::{Inputs, Planning};

/// The key among the digests of the code.
const TESTS: &str = "tests";

impl Planning<'_> {
    /// Whether the request has the tests of `package` run.
    pub(super) fn is_tested(&self, package: &Name) -> bool {
        let provides = |name: &Name| {
            (self.context.recipes.providers(name)).is_ok_and(|all| all.contains(package))
        };
        self.request.tested.contains(package) || self.request.tested.iter().any(provides)
    }

    /// Makes the test dependencies of a tested package tools of its build.
    pub(super) fn with_test_dependencies(&self, mut rules: Arc<Rules>) -> Arc<Rules> {
        if self.is_tested(&rules.name) {
            for rule in &mut Arc::make_mut(&mut rules).dependencies {
                if rule.types.contains(DepTypes::TEST) {
                    rule.types |= DepTypes::BUILD;
                }
            }
        }
        rules
    }
}

impl Inputs {
    pub(super) fn set_tested(&mut self, runs_tests: bool) {
        self.runs_tests = runs_tests;
        if runs_tests {
            self.hashed.code.insert(TESTS.into(), "run".into());
        } else {
            self.hashed.code.remove(TESTS);
        }
    }
}
