//! Questions to a recipe that only its author has, so that the index holds no answer.

use hstore_spec::{Name, Version};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{Error, Recipe, Recipes};

/// What the code in a recipe's own file shows. Each item starts with its line.
#[derive(Debug, Deserialize)]
pub struct Inspection {
    /// Where its class starts.
    pub line: u32,
    /// What is wrong whatever other recipes say, each with any hint.
    pub mistakes: Vec<(u32, String, Option<String>)>,
    /// The specs that its methods compare its own with.
    pub specs: Vec<(u32, String)>,
    /// The variants that they read.
    pub variants: Vec<(u32, Name)>,
    /// The packages that they look up in its spec.
    pub packages: Vec<(u32, String)>,
    /// The global names that they use, and that neither it nor hstore defines.
    pub globals: Vec<(u32, String)>,
}

/// Where a recipe expects releases to be.
#[derive(Debug, Deserialize)]
pub struct Addresses {
    /// The URL of each version that was asked about, if it gives one.
    pub urls: Vec<Option<String>>,
    /// The page that links to releases, if it names one.
    pub list_url: Option<String>,
    /// How many folders below that page they may be.
    pub list_depth: usize,
}

impl Recipes {
    /// Reads the recipe's methods, and runs none.
    pub fn inspect(&self, recipe: &Recipe) -> Result<Inspection, Error> {
        self.ask(recipe, "loading.evaluate.inspect", json!({}))
    }

    /// Where the recipe would look for `versions`, which it need not declare.
    pub fn addresses(&self, recipe: &Recipe, versions: &[Version]) -> Result<Addresses, Error> {
        self.ask(
            recipe,
            "loading.evaluate.addresses",
            json!({ "versions": versions }),
        )
    }

    fn ask<T: DeserializeOwned>(
        &self,
        recipe: &Recipe,
        function: &str,
        mut arguments: Value,
    ) -> Result<T, Error> {
        arguments["repository"] = json!(recipe.snapshot.home());
        arguments["path"] = json!(recipe.path());
        arguments["name"] = json!(recipe.rules.name);
        self.evaluator.call(function, &arguments)
    }
}
