//! Programs of the host that a person wants in a build's sandbox, such as an editor.

use std::path::Path;

use hstore_sandbox::View;
use hstore_spec::{External, Node};

use super::Host;
use super::error::Result;
use super::externals::{ExternalMounts, Usage};
use super::probe::name_of;

impl Host {
    /// What a sandbox must show for `program`, a path with no link in it, to run there.
    ///
    /// It is treated as an external that a build runs, so it brings no header along.
    pub fn view_for_program(&self, program: &Path, isolated: bool) -> Result<View> {
        let folder = program.parent().filter(|it| it.ends_with("bin"));
        let mounts = match folder.and_then(Path::parent) {
            Some(prefix) => {
                let external = External {
                    prefix: prefix.into(),
                    ..External::default()
                };
                let mut node = Node::new("host", name_of(program), self.libc_version());
                node.external = Some(external.clone().into());
                self.external_mounts(&node, &external, Usage::Run)?
            }
            None => ExternalMounts {
                prefixes: vec![program.into()],
                ..ExternalMounts::default()
            },
        };
        let mut view = self.view_of(&[mounts], isolated)?;
        // The build has a base of its own, which may be an older one.
        view.layers.drain(..view.layers.len().min(1));
        Ok(view)
    }
}
