//! What needs Python beside loading: detecting externals, asking for their variables, and `when:`.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use hstore_spec::{EnvOp, Graph, Node, Spec, Vertex};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{Confine, Error, Recipes, Snapshot};

/// Where to look for installed software.
#[derive(Debug, Clone, Default)]
pub struct Search {
    /// Folders of programs or of libraries, best first.
    pub directories: Vec<PathBuf>,
    /// Variables for the programs that the recipe runs, such as `PATH`.
    pub environment: BTreeMap<String, String>,
}

/// A copy of a package that its recipe recognised.
#[derive(Debug, Clone, Deserialize)]
pub struct Detected {
    /// Its name, its version and the variants that could be told.
    pub spec: Spec,
    /// Where it is installed.
    pub prefix: PathBuf,
    /// The modules that it needs.
    pub modules: Vec<String>,
    /// What Spack calls `extra_attributes`, such as `compilers`.
    pub attributes: Map<String, Value>,
    /// The programs or libraries that the recipe's patterns matched.
    pub files: Vec<PathBuf>,
}

/// What a `when:` expression may know of a machine.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Facts {
    /// `linux`.
    pub platform: String,
    /// Such as `rhel8`.
    pub os: String,
    /// The CPU.
    pub target: String,
    /// The host's name.
    pub hostname: String,
    /// The variables that it sees as `env`.
    pub environment: BTreeMap<String, String>,
}

impl Recipes {
    /// The copies of `name` that its recipe recognises, which it does by running them in `confine`.
    /// There are none if the recipe is missing or is not [`detectable`](crate::Recipe::detectable).
    pub fn detect(
        &self,
        name: &str,
        search: &Search,
        confine: &dyn Confine,
    ) -> Result<Vec<Detected>, Error> {
        let Some(recipe) = self.get(name)?.filter(|recipe| recipe.detectable) else {
            return Ok(Vec::new());
        };
        let prefixes = search.directories.iter().filter(|folder| folder.is_dir());
        let prefixes = prefixes.map(|folder| {
            folder
                .parent()
                .filter(|it| it.parent().is_some())
                .unwrap_or(folder)
        });
        let readable = recipe
            .snapshot
            .folders()
            .chain(prefixes)
            .map(PathBuf::from)
            .collect();
        let arguments = json!({
            "recipe": recipe.snapshot,
            "directories": Vec::from_iter(search.directories.iter().filter_map(|folder| folder.to_str())),
            "environment": search.environment,
        });
        let mut python = self.evaluator.start_python(confine, readable)?;
        Ok(python.call("loading.detect.detect", &arguments, None, &mut drop)?)
    }

    /// What an external's `setup_run_environment` asks for, which is run in `confine`.
    pub fn run_environment(&self, node: &Node, confine: &dyn Confine) -> Result<Vec<EnvOp>, Error> {
        let recipe = self.get(&format!("{}.{}", node.namespace, node.name))?;
        let (Some(recipe), Some(external)) = (recipe, &node.external) else {
            return Ok(Vec::new());
        };
        let prefix = Some(external.prefix.as_path()).filter(|prefix| prefix.parent().is_some());
        let readable = recipe.snapshot.folders().chain(prefix).map(PathBuf::from);
        let graph = Graph {
            nodes: vec![Vertex {
                node: node.clone(),
                deps: Vec::new(),
                hash: None,
            }],
            roots: vec![0],
        };
        let arguments =
            json!({"prefix": external.prefix.to_string_lossy(), "recipe": recipe.snapshot});
        let mut python = self.evaluator.start_python(confine, readable.collect())?;
        Ok(python.call(
            "job.external_environment",
            &arguments,
            Some(&graph),
            &mut drop,
        )?)
    }

    /// What the root of `graph`, which Spack built, asks of its users. Each node has its prefix
    /// and its recipe at its position. The hooks are run in `confine`.
    pub fn foreign_environment(
        &self,
        graph: &Graph,
        prefixes: &[&Path],
        recipes: &[Option<&Snapshot>],
        confine: &dyn Confine,
    ) -> Result<Vec<EnvOp>, Error> {
        let is_own = |prefix: &&Path| prefix.parent().is_some() && *prefix != Path::new("/usr");
        let folders = recipes.iter().flatten().flat_map(|recipe| recipe.folders());
        let readable: BTreeSet<_> = folders
            .chain(prefixes.iter().copied().filter(is_own))
            .collect();
        let prefixes = Vec::from_iter(prefixes.iter().map(|prefix| prefix.to_string_lossy()));
        let arguments = json!({"prefixes": prefixes, "recipes": recipes});
        let readable = readable.into_iter().map(PathBuf::from).collect();
        let mut python = self.evaluator.start_python(confine, readable)?;
        Ok(python.call(
            "job.foreign_environment",
            &arguments,
            Some(graph),
            &mut drop,
        )?)
    }

    /// Evaluates the Python expression of a `when:` in a `spack.yaml`, confined as a recipe is.
    pub fn holds(&self, expression: &str, facts: &Facts) -> Result<bool, Error> {
        #[derive(Serialize)]
        struct Arguments<'a> {
            expression: &'a str,
            #[serde(flatten)]
            facts: &'a Facts,
        }
        self.evaluator
            .call("expression.holds", &Arguments { expression, facts })
    }
}
