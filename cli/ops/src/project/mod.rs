//! Projects: editing, locking and syncing them, and their modules.

pub(crate) mod auto_sync;
mod context;
mod edit;
mod externals;
mod generation;
pub(crate) mod last_sync;
mod lock;
mod partial;
mod refresh;
mod repositories;
mod resolver;
mod sync;
mod trees;

pub(crate) use self::context::ProjectContext;
pub use self::context::{note_if_in_project, session_here, session_with_recipes_here};
pub use self::edit::{Edit, edit, init};
pub(crate) use self::generation::ProjectLayout;
pub(crate) use self::lock::outdated;
pub use self::lock::{LockOptions, Locked, lock};
pub use self::refresh::refresh_modules;
pub use self::sync::{SyncOptions, Synced, sync};
pub use crate::project_file::{read, read_afresh};
