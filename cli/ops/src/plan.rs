//! From the settings and a command's options to a planner and its request.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use hstore_builder::build::{self, Arguments, JobContext};
use hstore_builder::plan::{Note, Plan, PlanContext, PlanRequest, Planner, Reuse};
use hstore_builder::{sandbox::Sandbox, source::LocalSource};
use hstore_diagnostic::{Context as _, Result, diagnostic, ensure};
use hstore_project::Splice;
use hstore_solver::Policy;
use hstore_spec::{Name, Node, Spec, VersionSet};

use crate::{Event, Session};

/// The choices of every command that solves.
#[derive(Clone, Default)]
pub struct SolveOptions {
    /// Which existing builds may be reused.
    pub reuse: Reuse,
    /// Whether deprecated versions may be built, whatever the settings say.
    pub allow_deprecated: bool,
    /// The packages to build from a local tree or archive.
    pub sources: Vec<(Name, PathBuf)>,
    /// The packages whose builds run their own tests.
    pub tested: Vec<Name>,
    /// The dependencies to replace in finished builds.
    pub splices: Vec<Splice>,
    /// Builds that are gone, whose versions and variants their replacements should have.
    pub lost: Vec<Node>,
}

impl SolveOptions {
    /// Whether they ask for nothing but the usual.
    pub(crate) fn is_plain(&self) -> bool {
        self.reuse == Reuse::Current && self.sources.is_empty() && self.splices.is_empty()
    }

    /// The same options, choosing as if nothing were installed or cached.
    pub fn fresh(&self) -> Self {
        Self {
            reuse: Reuse::Never,
            ..self.clone()
        }
    }
}

/// Plans `specs` without touching the network for branches, and reports the plan's notes.
pub fn plan(session: &Session, specs: &[Spec], options: &SolveOptions) -> Result<Plan> {
    let planner = planner(session, options)?;
    let plan = planner.plan(&request(session, specs, options)?)?;
    plan.notes
        .iter()
        .for_each(|note| report_note(session, note));
    Ok(plan)
}

/// What the recipe of a plan's first root would tell its build system.
pub fn build_arguments(session: &Session, plan: &Plan) -> Result<Arguments> {
    let job_context = JobContext {
        recipes: &*session.recipes()?,
        host: &*session.host()?,
    };
    Ok(build::arguments(
        plan,
        plan.graph.roots[0],
        &session.store()?,
        &*session.sandbox()?,
        job_context,
    )?)
}

/// The request for `specs`, under the settings' policy.
pub fn request(session: &Session, specs: &[Spec], options: &SolveOptions) -> Result<PlanRequest> {
    let mut request = PlanRequest {
        specs: specs.to_vec(),
        policy: session.policy()?,
        reuse: options.reuse,
        tested: options.tested.iter().cloned().collect(),
        ..PlanRequest::default()
    };
    if let Some(project) = &session.project {
        project.steer(session, &mut request)?;
    }
    request.policy.allow_deprecated |= options.allow_deprecated;
    for node in &options.lost {
        prefer(&mut request.policy, node);
    }
    (request.splices.explicit).splice(..0, options.splices.iter().cloned());
    for (name, path) in &options.sources {
        ensure!(
            path.exists(),
            "{} does not exist",
            path.display(),
            hint = "`--source {name}=PATH` takes a folder or an archive"
        );
        let source =
            LocalSource::open(path).with_context(|| format!("cannot use `--source` for {name}"))?;
        request.local_sources.insert(name.clone(), source);
    }
    Ok(request)
}

/// Makes `policy` prefer the version and variants of `node` for its package.
pub(crate) fn prefer(policy: &mut Policy, node: &Node) {
    let preferences = policy.packages.entry(node.name.clone()).or_default();
    (preferences.versions).insert(0, VersionSet::exact(node.version.clone()));
    preferences.variants = Spec {
        variants: node.to_spec().variants,
        ..Spec::default()
    };
}

/// A planner over the session's home.
pub fn planner(session: &Session, options: &SolveOptions) -> Result<Planner> {
    // Where no sandbox works there is still a graph to show. Building it will say what is wrong.
    let sandbox = session.sandbox_options()?;
    let isolated = Arc::new(LazyLock::new(move || Sandbox::can_isolate(&sandbox)));
    // With nothing to reuse the answer is sure to be needed, and it takes as long as a solve.
    if options.reuse == Reuse::Never || !session.store()?.exists() {
        let isolated = Arc::clone(&isolated);
        // Where threads are rationed, it is found when it is first needed.
        let _ = std::thread::Builder::new().spawn(move || **isolated);
    }
    let (for_sources, for_caches) = (Arc::clone(&session.reporter), Arc::clone(&session.reporter));
    Ok(Planner::new(PlanContext {
        recipes: session.recipes()?,
        store: session.store()?,
        caches: session.caches()?,
        spack: session.spack()?,
        host: session.host()?,
        sources: session.sources()?,
        packages: session.packages()?,
        isolated: Arc::new(move || **isolated),
        report_source: Arc::new(move |event| for_sources.report(Event::Source(event))),
        report_cache: Arc::new(move |event| for_caches.report(Event::Cache(event))),
    }))
}

pub(crate) fn report_note(session: &Session, note: &Note) {
    session.note(match note {
            Note::NeedsNetwork(name, tool) => {
                return session.warn(diagnostic!(
                    "{name} is built with {tool}, which usually needs the network, and builds have none",
                    hint = "to allow that, run `hstore config set packages.{name}.network true`"
                ));
            }
            Note::WithoutFortran(names) => format!(
                "Fortran is left out of {}, since there is no compiler for it; install gfortran, then ask for `{}+fortran`",
                names.join(", "),
                names[0]
            ),
            Note::InputFile(name, file) => format!("{} is hashed and shown to the build of {name}", file.display()),
            Note::NothingSpliced(build) => format!("nothing is spliced, since {build} is in use already"),
            Note::BundledRecipe(name) => {
                format!("using core.{name}, since no source is at hand for the recipe that shadows it")
            }
            Note::PassedOver(build, reason) => format!("not using Spack's {build}: {reason}"),
            Note::MixedCompilers { root, compilers, other_roots } => describe_mixture(root, compilers, *other_roots),
        });
}

fn describe_mixture(root: &Name, compilers: &[(String, Vec<Name>)], other_roots: usize) -> String {
    const MAX_NAMES: usize = 3;
    let share = |(compiler, packages): &(String, Vec<Name>)| {
        let (named, rest) = packages.split_at(packages.len().min(MAX_NAMES));
        let more = (!rest.is_empty()).then(|| format!(" and {} more", rest.len()));
        format!(
            "{compiler} for {}{}",
            named.join(", "),
            more.unwrap_or_default()
        )
    };
    let shares: Vec<_> = compilers.iter().map(share).collect();
    let subject = match other_roots {
        0 => format!("{root} mixes compilers"),
        others => format!("{} roots mix compilers, as {root} does", others + 1),
    };
    format!(
        "{subject}: {}; `%%{}` prefers one throughout",
        shares.join("; "),
        compilers[0].0
    )
}
