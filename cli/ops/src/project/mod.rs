//! Projects: `lock`, `sync` and `module refresh`.

mod generation;
mod lock;
mod partial;
mod refresh;
mod resolver;
mod sync;

pub(crate) use self::generation::ProjectLayout;
pub use self::lock::lock;
pub use self::refresh::refresh_modules;
pub use self::sync::{SyncOptions, Synced, sync};
pub use crate::project_file::{read, read_afresh};
