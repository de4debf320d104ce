//! What a module does to variables.
//!
//! With the modules that it loads, it gives what `hstore run` gives. So it also holds the part of
//! each dependency whose own module is excluded, out of reach or not autoloaded.

use std::collections::HashSet;
use std::path::Path;

use hstore_project::Subject;
use hstore_spec::{DepTypes, EnvOp};

use super::{Error, Member, ModuleWriter, vendor};

/// Prefixes that are on every search path already. Putting them first would hide other modules.
const SYSTEM_PREFIXES: [&str; 3] = ["/", "/usr", "/usr/local"];
/// The variables that name an external compiler's programs.
const COMPILER_VARIABLES: [(&str, &str); 4] = [
    ("CC", "c"),
    ("CXX", "cxx"),
    ("FC", "fortran"),
    ("F77", "fortran"),
];

/// How much of a package the environment must offer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    /// Its programs, headers and the rest are to be found by name.
    Run,
    /// It is only linked, so it needs its recipe's variables and its pkg-config files.
    Link,
}

impl ModuleWriter<'_> {
    /// The dependencies that the modules of `loaded` leave out, each after its own.
    pub(super) fn uncovered(&self, position: usize, loaded: &[usize]) -> Vec<(usize, Use)> {
        let graph = self.installed.graph;
        let reach = |starts: &[usize], types| HashSet::<_>::from_iter(graph.closure(starts, types));
        let (run, needed) = (
            reach(&[position], DepTypes::RUN),
            reach(&[position], DepTypes::RUNTIME),
        );
        let (shown, linked) = (
            reach(loaded, DepTypes::RUN),
            reach(loaded, DepTypes::RUNTIME),
        );
        let lack = |&other: &usize| {
            if other == position || !needed.contains(&other) {
                None
            } else if run.contains(&other) {
                (!shown.contains(&other)).then_some((other, Use::Run))
            } else {
                (!linked.contains(&other)).then_some((other, Use::Link))
            }
        };
        self.bottom_up.iter().filter_map(lack).collect()
    }

    /// The changes for a member, after those for its `uncovered` dependencies.
    pub(super) fn environment(
        &self,
        member: &Member<'_>,
        uncovered: &[(usize, Use)],
    ) -> Result<Vec<EnvOp>, Error> {
        let (subject, content) = (member.subject, &member.content);
        let without = |mut changes: Vec<EnvOp>, names: &[String]| {
            changes.retain(|change| !names.iter().any(|name| name == change.name()));
            changes
        };
        let mut changes = Vec::new();
        for &(position, usage) in uncovered {
            let dependency = subject.at(position);
            let its = self.changes_for(dependency, usage)?;
            if !its.is_empty() {
                let filtered = self.layout.tree.content(dependency)?.excluded_variables;
                changes.extend(without(its, &filtered));
            }
        }
        changes.extend(self.changes_for(subject, Use::Run)?);
        changes.extend(compiler_programs(subject));
        changes.extend_from_slice(&content.environment);
        // `man` looks in its own folders only while the list has an empty item.
        let extends_manual = |change: &EnvOp| matches!(change, EnvOp::Prepend { name, .. } | EnvOp::Append { name, .. } if name == "MANPATH");
        if changes.iter().any(extends_manual) {
            changes.push(system_manual());
        }
        let mut changes = without(changes, &content.excluded_variables);
        changes.extend(self.layout.levels.markers(subject.position));
        Ok(changes)
    }

    fn changes_for(&self, subject: Subject<'_>, usage: Use) -> Result<Vec<EnvOp>, Error> {
        let package = &self.installed.packages[subject.position];
        let prefix = &self.installed.prefixes[subject.position];
        let mut changes = self.inspections(subject)?;
        if usage == Use::Link {
            let is_stored = subject.node().external.is_none();
            changes.retain(|change| is_stored && change.name() == "PKG_CONFIG_PATH");
        }
        let imports = package.imports.iter().filter(|_| usage == Use::Run);
        let imports = imports.filter(|change| !package.environment.contains(change));
        let contents = package.contents.to_string_lossy();
        for mut change in imports.chain(&package.environment).cloned() {
            if let Some(value) = change.value_mut() {
                *value = value.replace(&*contents, &prefix.to_string_lossy());
            }
            changes.push(change);
        }
        Ok(changes)
    }

    fn inspections(&self, subject: Subject<'_>) -> Result<Vec<EnvOp>, Error> {
        let contents = &self.installed.packages[subject.position].contents;
        let prefix = &self.installed.prefixes[subject.position];
        let mut changes = Vec::new();
        if SYSTEM_PREFIXES.map(Path::new).contains(&contents.as_path()) {
            return Ok(changes);
        }
        for (folder, name) in &self.layout.tree.inspections {
            if contents.join(folder).is_dir() {
                let folder = prefix.join(folder);
                changes.push(EnvOp::Prepend {
                    name: name.variable(subject)?,
                    value: folder.components().as_path().display().to_string(),
                    separator: ":".into(),
                });
            }
        }
        Ok(changes)
    }
}

/// The empty item of `MANPATH`, which stands for the system's manual.
pub(crate) fn system_manual() -> EnvOp {
    EnvOp::Append {
        name: "MANPATH".into(),
        value: String::new(),
        separator: ":".into(),
    }
}

/// The vendors' modules for some dependencies. A compiler's is never loaded unasked, since it would
/// replace the user's.
pub(super) fn vendor_modules(subject: Subject<'_>, dependencies: &[(usize, Use)]) -> Vec<String> {
    let dependencies = dependencies.iter().map(|&(other, _)| subject.at(other));
    let libraries = dependencies.filter(|other| compiler_programs(*other).is_empty());
    libraries.flat_map(vendor::modules).cloned().collect()
}

fn compiler_programs(subject: Subject<'_>) -> Vec<EnvOp> {
    let program = |(name, language): (&str, &str)| {
        let path = subject.node().external.as_ref()?.compilers.get(language)?;
        Some(EnvOp::Set {
            name: name.into(),
            value: path.display().to_string(),
        })
    };
    COMPILER_VARIABLES.into_iter().filter_map(program).collect()
}
