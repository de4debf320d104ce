//! How each program of a virtual environment comes to see its packages.

use std::io::Read;
use std::path::Path;

use super::{PYTHON, Venv};
use crate::elf::Linkage;
use crate::profile::launcher::launcher;
use crate::profile::layout::{LinkTree, Node};
use crate::shebang::Script;
use crate::{Entry, Result};

/// A larger script is started where it lies, and not copied into every generation.
const MAX_COPIED_BYTES: u64 = 256 << 10;

impl Venv<'_> {
    /// What takes the place of a Python script, so that the Python of `view` runs it.
    ///
    /// It is a copy where possible: it can then be handed to a profiler or a debugger, and
    /// programs such as `jupyter` look for their subcommands beside themselves.
    pub(in crate::profile) fn script(
        &self,
        owner: &Entry,
        program: &Path,
        view: &Path,
    ) -> Result<Option<Node>> {
        if !self.is_user(owner) && owner.node().name != PYTHON {
            return Ok(None);
        }
        let mut text = Vec::new();
        let mut file = fs_err::File::open(program)?;
        (&mut file).take(2).read_to_end(&mut text)?;
        if text == b"#!" {
            file.take(MAX_COPIED_BYTES).read_to_end(&mut text)?;
        }
        let is_whole = text.len() as u64 <= MAX_COPIED_BYTES;
        let Some(mut script) = Script::parse(&text) else {
            return Ok(None);
        };
        if script.interpreter.ends_with("/env") && self.python.names().contains(&script.argument) {
            script.argument.clear();
        } else if !self.python.is_at(&script.interpreter) {
            return Ok(None);
        }
        script.interpreter = python_of(view);
        // A script behind a link may import what lies beside it, and anybody could read a copy.
        let is_copied = is_whole && !program.is_symlink() && owner.restriction()?.is_none();
        Ok(Some(if is_copied {
            Node::program(script.text())
        } else {
            let program = program.to_string_lossy();
            let mut command = vec![&*script.interpreter, &script.argument, &program];
            command.retain(|word| !word.is_empty());
            launcher("", &command)
        }))
    }

    /// Whether a program that is no Python script may embed Python, or start it by another path.
    ///
    /// The compiled tools that are packaged for Python, such as uv and ninja, do neither, and
    /// must not pass the profile's modules on to the environments that they run.
    pub(in crate::profile) fn needs_module_path(&self, owner: &Entry, program: &Path) -> bool {
        let is_plain_tool = || {
            let is_libpython = |name: &String| name.starts_with("libpython");
            owner.node().name.starts_with("py-")
                && Linkage::of(program).is_some_and(|it| !it.needed.iter().any(is_libpython))
        };
        self.is_user(owner) && !is_plain_tool()
    }

    /// Without this, `pip` would be some other Python's, and would install out of sight.
    pub(super) fn add_stand_in_for_pip(&self, layout: &mut LinkTree, view: &Path) -> Result<()> {
        let code = b"#!python\nimport _hstore\n_hstore.refuse_pip()\n";
        let mut script = Script::plain(code).expect("it has a first line");
        script.interpreter = python_of(view);
        let bin = layout.open(Path::new("bin"))?;
        for version in self.python.versions() {
            bin.0
                .entry(format!("pip{version}").into())
                .or_insert_with(|| Node::program(script.text()));
        }
        Ok(())
    }
}

fn python_of(view: &Path) -> String {
    view.join("bin/python3").to_string_lossy().into_owned()
}
