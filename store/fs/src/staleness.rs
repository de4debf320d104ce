//! How long a host may go on seeing what another has changed.

use std::path::Path;
use std::time::Duration;

use nix::sys::statfs::{FUSE_SUPER_MAGIC, NFS_SUPER_MAGIC, statfs};

/// NFS clients trust what they know of a directory for 60 s, unless it is mounted otherwise.
const NFS_CACHE_LIFETIME: Duration = Duration::from_secs(65);

/// FUSE filesystems choose their own, and few choose more than a second or two.
const FUSE_CACHE_LIFETIME: Duration = Duration::from_secs(3);

/// How long the filesystem of `path` may answer from a cache. Local filesystems, Lustre and GPFS
/// show every host the same thing at once.
pub fn cache_lifetime(path: &Path) -> Duration {
    match statfs(path).map(|found| found.filesystem_type()) {
        Ok(NFS_SUPER_MAGIC) => NFS_CACHE_LIFETIME,
        Ok(FUSE_SUPER_MAGIC) => FUSE_CACHE_LIFETIME,
        _ => Duration::ZERO,
    }
}

/// Makes the next look into `directory` a fresh one, and returns whether it could have been stale.
///
/// Opening a directory makes NFS ask its server. FUSE can only be waited for.
pub fn refresh(directory: &Path) -> bool {
    let lifetime = cache_lifetime(directory);
    std::thread::sleep(lifetime.min(FUSE_CACHE_LIFETIME));
    !lifetime.is_zero() && fs_err::File::open(directory).is_ok()
}
