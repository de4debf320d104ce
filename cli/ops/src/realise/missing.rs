//! `--add-missing`: following the hint of a build that lacked a dependency.
//!
//! The planner learns of the dependency first. The setting is written only once a plan with it
//! exists, so a guess that cannot be solved leaves nothing behind.

use hstore_builder::build::{MissingDependency, Report};
use hstore_builder::plan::{PinnedPlan, Planner};
use hstore_diagnostic::{Error, Result, ensure};
use hstore_project::AddedDependency;
use hstore_spec::Spec;

use crate::Session;

/// A dependency that plans have, and the settings do not have yet.
pub(super) struct Addition {
    package: String,
    dependency: MissingDependency,
    /// What the build lacked.
    need: String,
}

/// Gives later plans the dependencies that a failed build lacked, and returns those that are new.
pub(super) fn learn(planner: &Planner, report: &Report) -> Vec<Addition> {
    let Some((need, dependencies)) = report.missing_dependencies() else {
        return Vec::new();
    };
    let package = report.package();
    let mut additions = Vec::new();
    for dependency in dependencies {
        let (spec, types) = (Spec::named(&dependency.package), dependency.types);
        let is_same = |known: &AddedDependency| known.spec == spec && known.types == types;
        if !planner.added_dependencies(package).iter().any(is_same) {
            let when = Spec::default();
            planner.add_dependency(package, AddedDependency { spec, when, types });
            additions.push(Addition {
                package: package.to_owned(),
                dependency: dependency.clone(),
                need: need.clone(),
            });
        }
    }
    additions
}

/// Passes on a plan that has every addition. One whose graph is fixed, as by a record, has not.
pub(super) fn require(additions: &[Addition], plan: PinnedPlan) -> Result<PinnedPlan> {
    let graph = &plan.graph;
    for Addition {
        package,
        dependency,
        ..
    } in additions
    {
        let dependents = graph
            .nodes
            .iter()
            .filter(|vertex| vertex.node.name == package);
        let wanted = &dependency.package;
        let mut edges = dependents.flat_map(|vertex| &vertex.deps);
        ensure!(
            edges.any(|edge| graph.leads_to(edge, wanted)),
            "the graph of {package} is fixed, and has no `{wanted}`"
        );
    }
    Ok(plan)
}

impl Addition {
    /// Appends it to the setting in the home's file, and says so.
    pub(super) fn save(self, session: &Session) -> Result<()> {
        let Self {
            package,
            dependency,
            need,
        } = self;
        let mut items = setting(&session.reloaded()?, &package);
        items.push(dependency.to_toml());
        let list = format!("[{}]", items.join(", "));
        let list: toml_edit::Value = list.parse().map_err(Error::foreign)?;
        let settings = &session.config.settings;
        settings.set(&["packages", &package, "dependencies"], list)?;
        session.status(
            "Added",
            format_args!(
                "`{}` to packages.{package}.dependencies in {}, for {need}",
                dependency.package,
                settings.home_file().display()
            ),
        );
        Ok(())
    }
}

/// The items of `packages.PACKAGE.dependencies`, as TOML.
pub(super) fn setting(session: &Session, package: &str) -> Vec<String> {
    let packages = session.config.settings.value("packages");
    let value = packages
        .as_ref()
        .and_then(|all| all.get(package)?.get("dependencies"));
    match value {
        Some(toml::Value::Array(items)) => items.iter().map(ToString::to_string).collect(),
        one => one.into_iter().map(ToString::to_string).collect(),
    }
}
