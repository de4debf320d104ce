//! Homes, and packages whose build is a shell script.

use std::path::{Path, PathBuf};
use std::process::Command;

use hstore_diagnostic::Diagnostic;
use hstore_spec::{Build, DepTypes, EnvOp, Graph, Link, Node};
use hstore_store::format::{Draft, HashInputs, Provenance};
use hstore_store::profile::{self, Packages, ProfileRoot, Switch};
use hstore_store::{
    Entry, EntryId, Lease, Result, SealOptions, Sealed, Staging, Store, disk, gc, verify,
};

/// A home in a temporary directory.
pub(crate) struct Home {
    directory: PathBuf,
    pub(crate) store: Store,
}

impl Home {
    pub(crate) fn new() -> Self {
        Self::named("home")
    }

    pub(crate) fn named(name: &str) -> Self {
        let directory = fs_err::canonicalize(tempfile::tempdir().unwrap().keep()).unwrap();
        Self {
            store: Store::open(directory.join(name)).unwrap().with_flush(false),
            directory,
        }
    }

    /// A home that uses `site` in place.
    pub(crate) fn on(site: &Self) -> Self {
        let mut home = Self::new();
        home.store = home.store.clone().with_upstreams(vec![site.store.clone()]);
        home
    }

    /// A path beside the home.
    pub(crate) fn scratch(&self, name: &str) -> PathBuf {
        self.directory.join(name)
    }

    pub(crate) fn lease(&self) -> Lease {
        self.store.lease().unwrap()
    }

    #[track_caller]
    pub(crate) fn add(&self, package: &Package) -> Entry {
        self.seal(package).unwrap().publish().unwrap()
    }

    pub(crate) fn seal(&self, package: &Package) -> Result<Sealed> {
        package.build(self.lease().stage(&package.id())?, &self.store)
    }

    pub(crate) fn install(&self, entries: &[&Entry]) -> Result<Switch> {
        let entries: Vec<_> = entries.iter().copied().cloned().collect();
        let mut draft = profile::Draft::new("install");
        for entry in &entries {
            let request = entry.node().name.parse().unwrap();
            draft.keep(
                ProfileRoot::new(request, &entry.record().graph().unwrap()[0]),
                Some(entry),
            );
        }
        draft.link("", Packages::new(&self.store, &entries, &[])?);
        self.store.profile("default")?.commit(&draft)
    }

    /// Collects, and returns the names of what went, in order.
    pub(crate) fn collect(&self) -> Vec<String> {
        let deleted = gc::collect(&self.store, &gc::Options::default(), &|_| ()).unwrap();
        deleted
            .iter()
            .map(|garbage| garbage.id.name().to_owned())
            .collect()
    }

    pub(crate) fn problems(&self) -> Vec<verify::Problem> {
        verify::check(&self.store).unwrap().problems
    }

    #[track_caller]
    pub(crate) fn assert_sound(&self) {
        let problems = self.problems();
        assert!(problems.is_empty(), "{problems:?}");
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        let _ = disk::remove_tree(&self.directory);
    }
}

/// Version 1 of a package. Its script runs in its prefix, with the final path in `$out` and that
/// of each dependency in a variable of its name.
#[derive(Clone)]
pub(crate) struct Package {
    name: String,
    script: String,
    deps: Vec<(Entry, DepTypes)>,
    pub(crate) environment: Vec<EnvOp>,
    pub(crate) options: SealOptions,
}

pub(crate) fn package(name: &str, script: &str) -> Package {
    Package {
        name: name.into(),
        script: script.into(),
        deps: Vec::new(),
        environment: Vec::new(),
        options: SealOptions::default(),
    }
}

impl Package {
    pub(crate) fn needs(mut self, entry: &Entry, types: DepTypes) -> Self {
        self.deps.push((entry.clone(), types));
        self
    }

    pub(crate) fn id(&self) -> EntryId {
        (&self.own_build()).into()
    }

    pub(crate) fn build(&self, staging: Staging, store: &Store) -> Result<Sealed> {
        let mut command = Command::new("sh");
        command
            .args(["-ec", &self.script])
            .current_dir(staging.prefix())
            .env("out", store.path_of(&self.id()));
        command.envs(
            self.deps
                .iter()
                .map(|(entry, _)| (entry.id().name(), entry.path())),
        );
        output(&mut command);
        disk::write(staging.metadata().join("package.py"), &self.name)?;
        let own = self.own_build();
        let beneath = self
            .deps
            .iter()
            .flat_map(|(entry, _)| entry.record().builds());
        let draft = Draft {
            graph: Graph::from_builds(&[own.hash], beneath.chain([&own])).unwrap(),
            inputs: HashInputs::default(),
            provenance: Provenance::default(),
            run_environment: self.environment.clone(),
            extends: Vec::new(),
        };
        staging.seal(draft, &self.options)
    }

    fn own_build(&self) -> Build {
        let link = |(entry, types): &(Entry, DepTypes)| Link {
            name: entry.node().name.clone(),
            version: entry.node().version.clone(),
            hash: entry.hash(),
            external: false,
            types: *types,
            virtuals: Vec::new(),
        };
        let (node, deps) = (
            Node::new("toy", &self.name, "1".parse().unwrap()),
            self.deps.iter().map(link).collect::<Vec<_>>(),
        );
        Build {
            hash: HashInputs::default().hash(&node, &deps),
            node,
            deps,
        }
    }
}

/// What a command prints. It must succeed.
#[track_caller]
pub(crate) fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout)
        .unwrap()
        .trim_end()
        .to_owned()
}

/// What a program prints in an empty environment.
#[track_caller]
pub(crate) fn run(program: PathBuf, arguments: &[&str]) -> String {
    output(Command::new(program).args(arguments).env_clear())
}

/// Overwrites a read-only file, as a failing disk might.
pub(crate) fn damage(file: &Path, contents: &str) {
    disk::set_mode(file, 0o644).unwrap();
    fs_err::write(file, contents).unwrap();
}

pub(crate) fn references(entry: &Entry) -> Vec<&str> {
    entry
        .record()
        .references
        .iter()
        .map(EntryId::name)
        .collect()
}

/// An error with its hints.
pub(crate) fn shown(error: &hstore_store::Error) -> String {
    format!("{:#}", Diagnostic::of(error))
}
