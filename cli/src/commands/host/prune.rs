//! `hstore host prune`.

use hstore_diagnostic::Result;

use crate::context::Context;
use crate::ui::size;

pub(super) fn run(context: &Context) -> Result<()> {
    let (host, directory) = (context.host()?, context.base_dir());
    let used = || fs_extra::dir::get_size(&directory).ok();
    let before = used();
    host.remove_unused_layers()?;
    // Another command may change the directory while it is measured.
    if let Some((before, after)) = before.zip(used()) {
        context.ui.status(
            "Freed",
            format_args!(
                "{}, and kept {}",
                size(before.saturating_sub(after)),
                size(after)
            ),
        );
    }
    Ok(())
}
