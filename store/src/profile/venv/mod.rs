//! A view with Python is a virtual environment.
//!
//! `bin/python` is a link beside `pyvenv.cfg` and the merged `site-packages`. That needs no
//! variable, so it holds for every subprocess, and leaks into no other interpreter.

mod interpreter;
mod programs;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use hstore_spec::{DepTypes, EntryHash, EnvOp};

use self::interpreter::Interpreter;
use super::environment::site_packages_in;
use super::layout::{LinkTree, Node};
use super::{Packages, for_user};
use crate::{Entry, Result, disk};

/// The variable that a virtual environment does without.
pub(super) const MODULE_PATH: &str = "PYTHONPATH";

/// The file that makes a directory a virtual environment.
const SETTINGS_FILE: &str = "pyvenv.cfg";

const PYTHON: &str = "python";

/// The empty environment through which Spack's recipes install their packages.
const BUILD_VENV: &str = "python-venv";

/// The package `_hstore`, which the environment's Python imports when it starts.
const STARTUP_PACKAGE: [(&str, &str); 3] = [
    (
        "__init__.py",
        include_str!("../../../python/_hstore/__init__.py"),
    ),
    (
        "creation.py",
        include_str!("../../../python/_hstore/creation.py"),
    ),
    ("layer.py", include_str!("../../../python/_hstore/layer.py")),
];

/// The virtual environment that some packages make.
pub(super) struct Venv<'a> {
    packages: &'a Packages,
    python: Interpreter,
    /// The entries that have Python modules, or that run or link one that has.
    users: HashSet<EntryHash>,
}

impl Packages {
    /// Their virtual environment, if they have one Python, and it is on view or has modules to find.
    pub(super) fn venv(&self) -> Option<Venv<'_>> {
        let built = self
            .runtime
            .iter()
            .map(|entry| (entry.node(), entry.path()));
        let supplied = self
            .externals()
            .filter_map(|(node, _)| Some((node, node.external.as_ref()?.prefix.as_path())));
        let mut pythons = built
            .chain(supplied)
            .filter(|(node, _)| node.name == PYTHON);
        let (node, prefix) = pythons.next()?;
        if pythons.any(|(other, place)| (&other.version, place) != (&node.version, prefix)) {
            return None;
        }
        let users = self.python_users();
        let mut shown = self.linked.iter();
        let is_wanted = shown.any(|entry| is_python(entry) || users.contains(&entry.hash()))
            || self.chosen_externals.iter().any(|node| node.name == PYTHON);
        Some(Venv {
            packages: self,
            python: Interpreter::find(node, prefix).filter(|_| is_wanted)?,
            users,
        })
    }

    fn python_users(&self) -> HashSet<EntryHash> {
        let mut users = HashSet::new();
        for entry in self.runtime.iter().filter(|entry| !is_python(entry)) {
            let record = entry.record();
            let mut variables = record.run_environment.iter().map(EnvOp::name);
            let mut needed = record.build.deps.iter();
            if record.extends.iter().any(|name| name == PYTHON)
                || variables.any(|name| name == MODULE_PATH)
                || needed.any(|link| {
                    link.types.intersects(DepTypes::RUNTIME)
                        && (users.contains(&link.hash) || link.name.starts_with("py-"))
                })
            {
                users.insert(entry.hash());
            }
        }
        users
    }
}

/// Whether an entry is the interpreter, and not something for it to run.
fn is_python(entry: &Entry) -> bool {
    [PYTHON, BUILD_VENV].contains(&entry.node().name.as_str())
}

impl Venv<'_> {
    /// Makes a merged tree the environment. It will lie at `view`, and be reached at `stable`.
    pub(super) fn write(&self, layout: &mut LinkTree, view: &Path, stable: &Path) -> Result<()> {
        for name in self.python.names() {
            let link = Node::Link(self.python.program.clone());
            layout.insert(&Path::new("bin").join(name), link)?;
        }
        layout.insert(Path::new(SETTINGS_FILE), Node::text(self.settings(stable)))?;
        let site = self.python.site_packages();
        layout.insert(&site.join("hstore.pth"), Node::text(self.path_file(view)?))?;
        for (name, code) in STARTUP_PACKAGE {
            layout.insert(&site.join("_hstore").join(name), Node::text(code))?;
        }
        self.add_stand_in_for_pip(layout, view)?;
        self.redirect_activation(layout, stable)?;
        self.redirect_kernels(layout)
    }

    fn settings(&self, stable: &Path) -> String {
        let Interpreter {
            prefix, version, ..
        } = &self.python;
        // Only Python knows where a system keeps the packages that it installs beside it.
        let needs_system = self.supplied_packages().any(|place| place == prefix);
        format!(
            "home = {}\ninclude-system-site-packages = {needs_system}\nversion = {version}\n\
             hstore-profile = {}\n",
            prefix.join("bin").display(),
            stable.components().as_path().display(),
        )
    }

    /// The prefixes of the Python packages that the host supplies.
    fn supplied_packages(&self) -> impl Iterator<Item = &Path> {
        let nodes = self.packages.externals().map(|(node, _)| node);
        nodes
            .filter(|node| node.name.starts_with("py-"))
            .filter_map(|node| Some(node.external.as_ref()?.prefix.as_path()))
    }

    /// Lists the other folders of modules, which would otherwise be in [`MODULE_PATH`].
    fn path_file(&self, view: &Path) -> Result<String> {
        let mut variables = Default::default();
        for operation in for_user(&self.packages.variables_through(view)?, |_| None) {
            operation.apply(&mut variables);
        }
        let listed = variables.remove(MODULE_PATH).unwrap_or_default();
        let mut folders: Vec<PathBuf> = std::env::split_paths(&listed).collect();
        for prefix in self.supplied_packages() {
            if prefix != self.python.prefix {
                folders.extend(site_packages_in(prefix)?);
            }
        }
        let mut text = String::new();
        for folder in folders.iter().filter(|folder| folder.is_absolute()) {
            // A relative line holds by whichever path the view is reached.
            let line = match folder.strip_prefix(view) {
                Ok(within) if within == self.python.site_packages() => continue,
                Ok(within) => Path::new("../../..").join(within),
                Err(_) => folder.clone(),
            };
            // Python would run a line that starts with `import`.
            if let Some(line) = line.to_str().filter(|line| !line.contains(['\n', '\r'])) {
                text.extend([line, "\n"]);
            }
        }
        Ok(text + "import _hstore\n")
    }

    /// `activate` and its kin name the empty environment that the packages were built through.
    fn redirect_activation(&self, layout: &mut LinkTree, stable: &Path) -> Result<()> {
        let mut linked = self.packages.linked.iter();
        let Some(empty) = linked.find(|entry| entry.node().name == BUILD_VENV) else {
            return Ok(());
        };
        let stable = stable.components().as_path().to_string_lossy();
        // Each script quotes the path in its own way, so only one that needs no quotes can go in.
        let is_plain = |letter: char| letter.is_alphanumeric() || "/._-+@".contains(letter);
        let bin = layout.open(Path::new("bin"))?;
        for name in disk::names(&empty.path().join("bin"))? {
            if !name.to_lowercase().starts_with("activate") {
                continue;
            }
            let text = fs_err::read_to_string(empty.path().join("bin").join(&name))?
                .replace(&*empty.path().to_string_lossy(), &stable)
                .replace(&empty.id().directory(), "hstore");
            if stable.chars().all(is_plain) {
                bin.0.insert(name.into(), Node::text(text));
            } else {
                bin.0.remove(Path::new(&name).as_os_str());
            }
        }
        Ok(())
    }

    /// Jupyter's kernels name that empty environment too. It takes `python` to mean its own.
    fn redirect_kernels(&self, layout: &mut LinkTree) -> Result<()> {
        let kernels = Path::new("share/jupyter/kernels");
        for entry in self
            .packages
            .linked
            .iter()
            .filter(|entry| self.is_user(entry))
        {
            for name in disk::names(&entry.path().join(kernels))? {
                let path = kernels.join(name).join("kernel.json");
                let text = disk::optional(fs_err::read(entry.path().join(&path)))?;
                let mut kernel: serde_json::Value =
                    serde_json::from_slice(&text.unwrap_or_default()).unwrap_or_default();
                if let Some(program) = kernel.pointer_mut("/argv/0")
                    && program.as_str().is_some_and(|path| self.python.is_at(path))
                {
                    *program = PYTHON.into();
                    layout.insert(&path, Node::text(format!("{kernel:#}\n")))?;
                }
            }
        }
        Ok(())
    }

    fn is_user(&self, entry: &Entry) -> bool {
        self.users.contains(&entry.hash())
    }
}
