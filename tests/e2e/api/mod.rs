//! The Package API as a recipe meets it during a build.

mod build_systems;
mod builders;
mod environment;
mod members;

use crate::site::Site;

impl Site {
    /// Adds a recipe from its whole text, for those that `recipe()` cannot express.
    fn with_text(self, name: &str, text: &str) -> Self {
        self.write(&format!("repo/packages/{name}/package.py"), text);
        self
    }

    /// Realises a spec, and returns the file `report` that its build wrote.
    #[track_caller]
    fn build_report(&self, spec: &str) -> String {
        let outcome = self.run(&format!("realise {spec}"));
        let text = fs_err::read_to_string(format!("{}/report", outcome.success())).unwrap();
        outcome.steady(&text)
    }
}
