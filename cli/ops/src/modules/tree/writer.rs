//! What each module of a layout holds.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use hstore_project::modules::Autoload;
use hstore_spec::DepTypes;

use super::{Error, InstalledPackages, Layout, Member, environment, names, vendor};
use crate::modules::syntax::{Listing, Module};
use crate::modules::template::Templates;

pub(super) struct ModuleWriter<'a> {
    pub(super) layout: &'a Layout<'a>,
    pub(super) installed: &'a InstalledPackages<'a>,
    /// Every position of the graph, each after its dependencies.
    pub(super) bottom_up: Vec<usize>,
    root: &'a Path,
    templates: Templates,
    /// The families in which some module loads a vendor's.
    vendor_families: BTreeSet<String>,
}

impl<'a> ModuleWriter<'a> {
    pub(super) fn new(
        layout: &'a Layout<'a>,
        installed: &'a InstalledPackages<'a>,
        root: &'a Path,
    ) -> Result<Self, Error> {
        let members = layout.members.values().map(|member| member.subject);
        let vendors = members.filter(|subject| !vendor::modules(*subject).is_empty());
        let roles = vendors.flat_map(|subject| layout.levels.roles(subject.position));
        Ok(Self {
            layout,
            installed,
            bottom_up: installed.graph.bottom_up(),
            root,
            templates: Templates::new(&layout.tree.template_dirs, installed)?,
            vendor_families: roles.map(|role| role.family).collect(),
        })
    }

    /// A member's listing, and the text of its file.
    pub(super) fn write(&self, member: &Member<'_>) -> Result<(Listing, String), Error> {
        let (module, position) = (self.module(member)?, member.subject.position);
        let (blocks, listing) = (module.blocks(self.root)?, &module.listing);
        let syntax = listing.language.syntax();
        let mut text = syntax.heading().to_owned();
        if module.inherits {
            text.extend([&syntax.inherit(&listing.name), "\n"]);
        }
        let template = member.content.template.as_deref();
        if let Some(template) = self.templates.choose(template, listing.language) {
            let roles = self.layout.levels.roles(position).into_iter();
            let provides = roles.map(|role| role.family).collect();
            let variables = self
                .templates
                .variables(&module, position, provides, self.root);
            text += &self
                .templates
                .render(template, listing, variables, blocks)?;
        } else {
            text.extend(blocks.map(|(_, block)| block));
        }
        Ok((module.listing, text))
    }

    fn module(&self, member: &Member<'_>) -> Result<Module, Error> {
        let (subject, content) = (member.subject, &member.content);
        let (position, listing) = (subject.position, self.layout.listing(member));
        let autoloaded = self.dependencies(position, content.autoload);
        let required = self.dependencies(position, content.prerequisites);
        let loaded = [&autoloaded[..], &required, &self.loaded_before(member)].concat();
        let uncovered = self.uncovered(position, &loaded);
        let names = |positions: &[usize]| -> Vec<String> {
            let name = |other| self.layout.names[other].text.clone();
            positions.iter().map(name).collect()
        };
        let mut loads = [
            vendor::modules(subject).to_vec(),
            environment::vendor_modules(subject, &uncovered),
            names(&autoloaded),
            content.load.clone(),
        ]
        .concat();
        let mut seen = HashSet::from([listing.name.clone()]);
        loads.retain(|name| seen.insert(name.clone()));
        let package = &self.installed.packages[position];
        Ok(Module {
            spec: names::describe(subject),
            description: package.description.clone(),
            homepage: package.homepage.clone(),
            families: self.families(member),
            conflicts: content.conflicts.clone(),
            prerequisites: names(&required),
            loads,
            inherits: vendor::modules(subject).contains(&listing.name),
            environment: self.environment(member, &uncovered)?,
            listing,
        })
    }

    /// Two modules of one family displace each other, so one that loads a vendor's must leave the
    /// usual family to that. It shares another with its rivals.
    fn families(&self, member: &Member<'_>) -> Vec<String> {
        let is_own = vendor::modules(member.subject).is_empty();
        let mut families = Vec::new();
        for role in self.layout.levels.roles(member.subject.position) {
            let is_shared = self.vendor_families.contains(&role.family);
            families.extend(is_shared.then(|| vendor::family(&role.family)));
            families.extend(is_own.then_some(role.family));
        }
        families
    }

    /// The dependencies whose modules, or those that stand in for them, have opened its level.
    fn loaded_before(&self, member: &Member<'_>) -> Vec<usize> {
        let (subject, levels) = (member.subject, &self.layout.levels);
        let needs = levels.needs(subject.position).iter();
        let openers: Vec<_> = needs.map(|need| levels.opener(need)).collect();
        let mut loaded = subject
            .graph
            .closure(&[subject.position], DepTypes::RUNTIME);
        loaded.retain(|&other| openers.contains(&levels.stand_in(subject.at(other)).position));
        loaded
    }

    /// The dependencies whose modules exist, and can be loaded from where it is.
    fn dependencies(&self, position: usize, which: Autoload) -> Vec<usize> {
        let graph = self.installed.graph;
        let direct = |types| {
            graph[position]
                .deps
                .iter()
                .filter(move |edge| edge.types.intersects(types))
                .map(|edge| edge.node)
        };
        let mut positions: Vec<_> = match which {
            Autoload::None => Vec::new(),
            Autoload::Run => direct(DepTypes::RUN).collect(),
            Autoload::Direct => direct(DepTypes::RUNTIME).collect(),
            Autoload::All => graph
                .closure(&[position], DepTypes::RUNTIME)
                .into_iter()
                .skip(1)
                .rev()
                .collect(),
        };
        positions.retain(|dependency| {
            self.layout.names.contains_key(dependency)
                && self.layout.levels.can_load(position, *dependency)
        });
        positions
    }
}
