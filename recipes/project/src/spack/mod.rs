//! What a Spack keeps: its settings, concrete specs, and the `spack.lock` of an environment.

mod lock;
mod node;
mod settings;

pub use self::lock::{SpackLock, SpackRoot};
pub use self::node::{SpackLink, SpackNode};
pub use self::settings::{SpackMirror, SpackSettings};
