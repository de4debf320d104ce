//! The packages that are exported or accounted for: those of a request, a profile or a project.

use hstore_builder::plan::Action;
use hstore_diagnostic::{Result, bail, diagnostic, ensure};
use hstore_export::sbom::{self, Subject};
use hstore_spec::{Build, EntryHash, EnvOp, Graph, Node, Spec};
use hstore_store::profile::Packages;
use hstore_store::{Entry, EntryId, disk};

use crate::host::add_run_environment;
use crate::plan::{SolveOptions, plan};
use crate::project::SyncOptions;
use crate::realise::{BuildOptions, RootOptions, realise};
use crate::{Session, Usage, query, run};

/// Packages that are held in the store, with all that they need.
pub struct Selection {
    /// Fit for a file's name, and the same in every home.
    pub(super) name: String,
    pub(super) packages: Packages,
    /// What a project sets beside what its packages do.
    pub(super) variables: Vec<EnvOp>,
    roots: Vec<EntryHash>,
    externals: Vec<Build>,
}

impl Selection {
    /// Downloads or builds `specs`.
    pub fn realise(
        session: &Session,
        specs: &[Spec],
        solve: &SolveOptions,
        build: &BuildOptions,
    ) -> Result<Self> {
        let realised = realise(session, specs, solve, build, RootOptions::default())?;
        Self::new(session, &realised.roots, externals(&realised.plan.graph))
    }

    /// The installed entries that `specs` mean. Where several meet one, a solve chooses.
    pub fn installed(session: &Session, specs: &[Spec], solve: &SolveOptions) -> Result<Self> {
        let mut entries = Vec::new();
        for spec in specs {
            match query::hold_installed(session, spec)?.as_slice() {
                [only] if solve.is_plain() => entries.push(only.clone()),
                _ => return Self::solved(session, specs, solve),
            }
        }
        Self::new(session, &entries, Vec::new())
    }

    fn solved(session: &Session, specs: &[Spec], solve: &SolveOptions) -> Result<Self> {
        let plan = plan(session, specs, solve)?;
        let mut ids = Vec::new();
        for &root in &plan.graph.roots {
            let (vertex, action) = (&plan.graph[root], &plan.steps[root].action);
            ensure!(
                matches!(action, Action::Installed | Action::External),
                "{} is not installed, so there is no record of it",
                vertex.node,
                hint = "`hstore realise` builds it, and `hstore list` shows what is there"
            );
            ids.extend((vertex.node.external.is_none()).then(|| EntryId::from(vertex)));
        }
        let entries = session.lease()?.require(&ids)?;
        Self::new(session, &entries, externals(&plan.graph))
    }

    /// All that the profile or project `word` holds, or else the nearest project or the default
    /// profile. With `sync`, a project that has changed is dealt with as by `run`.
    pub fn of_profile(
        session: &Session,
        word: Option<&str>,
        solve: &SolveOptions,
        sync: Option<&SyncOptions>,
    ) -> Result<Self> {
        if !solve.is_plain() {
            bail!(Usage(diagnostic!(
                "a profile is taken as it is, so nothing is solved",
                hint = "name the packages, or first change the profile with `install` or `sync`"
            )));
        }
        let generation = run::generation(session, word, sync)?;
        let (mut ids, mut externals) = (Vec::new(), Vec::new());
        for root in &generation.roots {
            match &root.external {
                None => ids.push(root.id.clone()),
                Some(node) => externals.push(Build {
                    hash: root.id.hash(),
                    node: Node::clone(node),
                    deps: Vec::new(),
                }),
            }
        }
        ensure!(
            !generation.roots.is_empty(),
            "the profile holds no package",
            hint = "name the packages, or another profile with `-p`"
        );
        Ok(Self {
            variables: generation.variables.clone(),
            ..Self::new(session, &session.lease()?.require(&ids)?, externals)?
        })
    }

    fn new(session: &Session, entries: &[Entry], externals: Vec<Build>) -> Result<Self> {
        let mut nodes = Vec::from_iter(externals.iter().map(|build| build.node.clone()));
        for node in &mut nodes {
            add_run_environment(session, node)?;
        }
        let roots = entries.iter().map(Entry::hash);
        Ok(Self {
            name: match (entries, &externals[..]) {
                ([only], []) => format!("{}-{}", only.id().name(), only.id().version()),
                _ => "software".into(),
            },
            packages: Packages::new(&session.store()?, entries, &nodes)?,
            variables: Vec::new(),
            roots: Vec::from_iter(roots.chain(externals.iter().map(|build| build.hash))),
            externals,
        })
    }

    /// Its bill of materials, as SPDX 2.3 JSON.
    pub fn bill(&self, session: &Session) -> Result<String> {
        let recipes = session.recipes()?;
        let licenses = |node: &Node| {
            // The record says all the rest, so a recipe that has gone or broken is no obstacle.
            let recipe = recipes.get(&format!("{}.{}", node.namespace, node.name));
            let rules = recipe.iter().flatten().flat_map(|it| &it.license_rules);
            let holding = rules.filter(|(_, when)| node.satisfies(when));
            holding.map(|(license, _)| license.clone()).collect()
        };
        let created = std::env::var("SOURCE_DATE_EPOCH").ok();
        sbom::document(&Subject {
            name: &self.name,
            roots: &self.roots,
            entries: self.packages.closure(),
            externals: &self.externals,
            created: (created.and_then(|it| it.parse().ok())).unwrap_or(disk::FIXED_TIME),
            licenses: &licenses,
        })
    }
}

fn externals(graph: &Graph) -> Vec<Build> {
    let roots = graph.roots.iter().map(|&root| graph.build(root));
    roots.filter(|it| it.node.external.is_some()).collect()
}
