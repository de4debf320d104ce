//! Fitting new requests into a profile, with as little change as can be.
//!
//! New requests are solved by themselves, preferring what the profile holds. Only the roots that
//! then conflict with them are drawn into the solve.

use std::collections::{BTreeSet, HashMap};

use hstore_builder::plan::{
    self, PinnedPlan, Pinning, Plan, PlanRequest, Planner, Reuse, Step, check_splices,
};
use hstore_builder::schedule;
use hstore_diagnostic::{Error, Result, diagnostic};
use hstore_solver::{Requirement, Sourced};
use hstore_spec::{DepTypes, Graph, Spec, Vertex};
use hstore_store::format::splice;
use hstore_store::profile::{Conflict, Member, ProfileRoot, conflicts};

use crate::forecast::Forecast;
use crate::realise::{BuildOptions, Versions, realise_request, realise_with};
use crate::{Event, Session};

/// The members of a profile, as they are being changed.
pub(super) struct ProfileResolver<'a> {
    session: &'a Session,
    planner: Planner,
    /// What each request starts from, before the profile's preferences are added.
    base: PlanRequest,
    /// How to build, unless this is a dry run.
    build: Option<&'a BuildOptions>,
    pub(super) members: Vec<Member>,
}

/// One solve: the new requests, then those of the roots that were drawn in.
struct JointSolve<'a> {
    new: &'a [Spec],
    drawn_in: Vec<Member>,
    /// The members that stay as they are.
    apart: Vec<Member>,
    /// Virtuals, each with the root that has to provide it.
    providers: Vec<(String, String)>,
}

/// The members that these roots are, with their entries held.
pub(super) fn members<'a>(
    session: &Session,
    roots: impl Iterator<Item = &'a ProfileRoot>,
) -> Result<Vec<Member>> {
    let (stored, external): (Vec<_>, Vec<_>) = roots.partition(|root| root.external.is_none());
    let ids: Vec<_> = stored.iter().map(|root| root.id.clone()).collect();
    let entries = if ids.is_empty() {
        Vec::new()
    } else {
        session.lease()?.require(&ids)?
    };
    let mut members = Vec::new();
    for (root, entry) in stored.iter().zip(entries) {
        members.push(Member {
            request: root.request.clone(),
            graph: entry.record().graph()?,
        });
    }
    members.extend(external.iter().filter_map(|root| {
        let vertex = Vertex {
            node: *root.external.clone()?,
            hash: Some(root.id.hash()),
            deps: Vec::new(),
        };
        Some(Member {
            request: root.request.clone(),
            graph: Graph {
                roots: vec![0],
                nodes: vec![vertex],
            },
        })
    }));
    Ok(members)
}

impl<'a> ProfileResolver<'a> {
    pub(super) fn new(
        session: &'a Session,
        planner: Planner,
        base: PlanRequest,
        build: Option<&'a BuildOptions>,
        members: Vec<Member>,
    ) -> Self {
        Self {
            session,
            base,
            planner,
            build,
            members,
        }
    }

    /// Makes the request's splices in the members, but for those that `requests` will replace.
    pub(super) fn splice(&mut self, requests: &[Spec]) -> Result<()> {
        let is_requested = |member: &mut Member| {
            let name = Some(&member.vertex().node.name);
            requests.iter().any(|spec| spec.name.as_ref() == name)
        };
        let requested = Vec::from_iter(self.members.extract_if(.., is_requested));
        if !self.members.is_empty() {
            let (graph, base) = (self.graph()?, &self.base);
            let mut plan = self.planner.complete(base, graph.clone())?;
            check_splices(&base.splices.explicit, &plan.graph)?;
            if let Some(options) = self.build {
                let request = base.with_pinning(Pinning::Everything);
                let pinned = |it: &Planner| Ok(it.complete(&request, graph.clone())?.try_into()?);
                let (session, planner) = (self.session, &mut self.planner);
                let realised = realise_with(session, planner, options, Versions::Flexible, pinned)?;
                plan = realised.plan.into();
            }
            let requests = Vec::from_iter(self.members.iter().map(|it| it.request.clone()));
            self.members = answers(&requests, &plan);
        }
        self.members.extend(requested);
        Ok(())
    }

    /// One graph, whose roots are the members.
    pub(super) fn graph(&self) -> Result<Graph> {
        let mut builds = HashMap::new();
        for Member { graph, .. } in &self.members {
            for (position, vertex) in graph.nodes.iter().enumerate() {
                (builds.entry(vertex.entry_hash())).or_insert_with(|| graph.build(position));
            }
        }
        let roots = Vec::from_iter(self.members.iter().map(|it| it.vertex().entry_hash()));
        Ok(Graph::from_builds(&roots, builds.values())?)
    }

    /// Solves and realises requests. Each takes the place of the member that has its package.
    pub(super) fn add(&mut self, requests: &[Spec]) -> Result<()> {
        match self.add_together(requests) {
            // One solve holds one build of a library, where a profile may hold several.
            Err(error)
                if requests.len() > 1
                    && matches!(error.downcast_ref(), Some(plan::Error::Refused(_))) =>
            {
                requests
                    .chunks(1)
                    .try_for_each(|request| self.add_together(request))
            }
            outcome => outcome,
        }
    }

    fn add_together(&mut self, new: &[Spec]) -> Result<()> {
        let mut group = JointSolve {
            new,
            drawn_in: Vec::new(),
            apart: self.members.clone(),
            providers: Vec::new(),
        };
        loop {
            let request = self.request(&group);
            // Nothing is built until it is known to fit.
            let preview = self
                .planner
                .plan(&request)
                .map_err(|error| group.explain(error))?;
            let mut solved = answers(&request.specs, &preview);
            if group.widen(&solved)? {
                continue;
            }
            if self.build.is_none() {
                let forecast = Forecast::of(self.session, &preview);
                self.session
                    .reporter
                    .report(Event::Preview(&preview, forecast));
            } else if let Some(options) = self.build
                && !self.is_installed(preview)
            {
                let plan =
                    realise_request(self.session, &mut self.planner, &request, options)?.plan;
                solved = answers(&request.specs, &plan);
                if group.widen(&solved)? {
                    continue;
                }
            }
            self.members = group.apart;
            self.members.extend(solved);
            return Ok(());
        }
    }

    /// Whether the store has all of a plan. If so, its roots are now safe from collection.
    fn is_installed(&self, plan: Plan) -> bool {
        let is_work = |step: &Step| step.action.is_work();
        let is_held = |plan: PinnedPlan| {
            self.session
                .lease()
                .is_ok_and(|lease| schedule::roots(&plan, &lease).is_ok())
        };
        !plan.steps.iter().any(is_work) && plan.try_into().is_ok_and(is_held)
    }

    /// The group's specs, with a policy that prefers what the profile holds.
    fn request(&self, group: &JointSolve<'_>) -> PlanRequest {
        let is_named = |vertex: &Vertex| {
            group
                .new
                .iter()
                .any(|spec| spec.name.as_ref() == Some(&vertex.node.name))
        };
        let mut request = self.base.with_specs(&group.requests());
        let policy = &mut request.policy;
        for member in &self.members {
            let is_answer = || group.new.iter().any(|spec| member.graph.satisfies(0, spec));
            // Asking again for what a splice has mended does not bring the old build back.
            let is_spliced = member.graph.nodes.iter().any(splice::is_made_by_splicing);
            let stays = is_spliced && self.base.reuse != Reuse::Never && is_answer();
            if stays || !is_named(member.vertex()) {
                let needed = member
                    .graph
                    .closure(&[0], DepTypes::RUNTIME)
                    .into_iter()
                    .map(|at| &member.graph[at]);
                policy.keep.extend(
                    needed
                        .filter(|vertex| stays || !is_named(vertex))
                        .map(Vertex::entry_hash),
                );
            }
            // If it has to be built again, it is still to be the same version with the same variants.
            if is_answer()
                || group
                    .drawn_in
                    .iter()
                    .any(|other| other.vertex().hash == member.vertex().hash)
            {
                crate::plan::prefer(policy, &member.vertex().node);
            }
        }
        for (name, provider) in &group.providers {
            let value = Requirement {
                alternatives: vec![Spec::named(provider)],
                ..Requirement::default()
            };
            let source = format!("the profile, which holds one `{name}`");
            policy
                .packages
                .entry(name.into())
                .or_default()
                .require
                .push(Sourced { value, source });
        }
        request
    }
}

impl JointSolve<'_> {
    fn requests(&self) -> Vec<Spec> {
        self.new
            .iter()
            .chain(self.drawn_in.iter().map(|member| &member.request))
            .cloned()
            .collect()
    }

    /// Adds the members that conflict with `solved` to the solve, and returns whether to solve again.
    fn widen(&mut self, solved: &[Member]) -> Result<bool> {
        let name = |member: &Member| member.vertex().node.name.clone();
        let replaced: BTreeSet<_> = solved.iter().map(name).collect();
        self.apart
            .retain(|member| !replaced.contains(&name(member)));
        let all = [solved, &self.apart].concat();
        let involves_ours =
            |conflict: &Conflict<'_>| conflict.holders.iter().any(|(at, _)| *at < solved.len());
        let Some(conflict) = conflicts(&all).into_iter().find(involves_ours) else {
            return Ok(false);
        };
        let is_root = |(at, vertex): &&(usize, &Vertex)| all[*at].vertex().hash == vertex.hash;
        let roots: BTreeSet<_> = conflict
            .holders
            .iter()
            .filter(is_root)
            .map(|(_, vertex)| vertex.node.name.as_str())
            .collect();
        let provider = roots
            .first()
            .filter(|root| **root != conflict.name)
            .map(|root| (conflict.name.to_owned(), (*root).to_owned()));
        let provider = provider.filter(|provider| !self.providers.contains(provider));
        let others: BTreeSet<_> = conflict
            .holders
            .iter()
            .filter_map(|(at, _)| at.checked_sub(solved.len()))
            .collect();
        if roots.len() > 1 || (others.is_empty() && provider.is_none()) {
            return Err(irreconcilable(&all, &conflict));
        }
        self.providers.extend(provider);
        self.drawn_in
            .extend(others.into_iter().rev().map(|at| self.apart.remove(at)));
        Ok(true)
    }

    /// A refusal cites the requests of the roots that were drawn in as if the user had just typed them.
    fn explain(&self, error: plan::Error) -> Error {
        let names: Vec<_> = self
            .drawn_in
            .iter()
            .map(|member| format!("`{}`", member.request))
            .collect();
        if names.is_empty() {
            return error.into();
        }
        Error::from(error).context(diagnostic!(
            "this has to share its dependencies with {} in the profile",
            names.join(" and "),
            hint = "remove what is in the way, or use another profile with `-p NAME`"
        ))
    }
}

fn answers(requests: &[Spec], plan: &Plan) -> Vec<Member> {
    let member = |(request, &root): (&Spec, &usize)| {
        let name = request
            .name
            .clone()
            .or_else(|| Some(plan.graph[root].node.name.clone()));
        Member {
            request: Spec {
                name,
                ..request.clone()
            },
            graph: plan.graph.subgraph(&[root]),
        }
    };
    let mut members: Vec<_> = requests.iter().zip(&plan.graph.roots).map(member).collect();
    let mut seen = BTreeSet::new();
    members.retain(|member| seen.insert(member.vertex().entry_hash()));
    members
}

fn irreconcilable(members: &[Member], conflict: &Conflict<'_>) -> Error {
    let line = |(at, vertex): &(usize, &Vertex)| match members[*at].vertex() {
        root if root.hash == vertex.hash => format!("  {} is one", root.node),
        root => format!("  {} needs {}", root.node, vertex.node),
    };
    let lines: Vec<_> = conflict.holders.iter().map(line).collect();
    diagnostic!(
        "a profile holds one `{}`\n{}",
        conflict.name,
        lines.join("\n"),
        hint = "remove what is in the way, or use another profile with `-p NAME`"
    )
    .into()
}
