//! Builds the sandbox's file system on a fresh tmpfs, and lets go of the host's.

use std::ffi::{OsStr, OsString};
use std::fs::Permissions;
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use fs_err::os::unix::fs::symlink;
use nix::errno::Errno;
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::{chdir, pivot_root};

use super::union::unite;
use super::{Result, Step};
use crate::policy::{Mount, Policy};

/// Where the host's root stays within reach while the new one is built.
const HOST: &str = "/.host";

const DEVICES: [&str; 6] = ["null", "zero", "full", "random", "urandom", "tty"];

/// Mounts of the sandbox's own that can be written, and vanish with it.
const SCRATCH: [&str; 3] = ["/tmp", "/dev/shm", "/dev/pts"];

const NONE: Option<&str> = None;

pub(super) fn build(policy: &Policy) -> Result {
    // A link on the way to a source means something else once the root has changed.
    let layers = policy
        .layers
        .iter()
        .map(|layer| locate(layer))
        .collect::<Result<Vec<_>>>()?;
    let mut mounts = Vec::new();
    for mount in &policy.mounts {
        mounts.push(Mount {
            source: locate(&mount.source)?,
            ..mount.clone()
        });
    }

    change_root().step("change the root directory")?;
    add_kernel_files().step("mount /proc and /dev")?;
    for layer in &layers {
        // What is mounted from a read-only mount is read-only, which saves hundreds of remounts.
        bind(layer, layer)
            .and_then(|()| Ok(protect(layer)?))
            .step("mount the base")?;
    }
    let pieces = unite(&layers, Path::new("/"), &mounts).step("mount the base")?;
    mounts.extend(pieces);
    // Parents come first. Of two mounts at one place, the writable or else the earlier one is kept.
    mounts.sort_by(|a, b| (&a.target, b.writable).cmp(&(&b.target, a.writable)));
    mounts.dedup_by(|a, b| a.target == b.target);
    let mut writable = SCRATCH.map(PathBuf::from).to_vec();
    for Mount {
        source,
        target,
        writable: is_writable,
    } in &mounts
    {
        bind(source, target).step(format_args!("mount {}", target.display()))?;
        if *is_writable {
            writable.push(fs_err::canonicalize(target).step("find a mount")?);
        }
    }
    for (path, text) in &policy.scripts {
        write_script(path, text).step("write a script")?;
    }
    umount2(HOST, MntFlags::MNT_DETACH).step("unmount the host's root")?;
    fs_err::remove_dir(HOST).step("unmount the host's root")?;
    protect_all_but(&writable)?;
    reopen_null_streams().step("reopen /dev/null")
}

/// Where the host's `path` is while the new root is built.
fn locate(path: &Path) -> Result<PathBuf> {
    let mut located = OsString::from(HOST);
    located.push(fs_err::canonicalize(path).step("find a path to mount")?);
    Ok(located.into())
}

/// Any directory can hold the new root for a moment: `pivot_root` uncovers it again.
fn change_root() -> io::Result<()> {
    mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE)?;
    mount_new("tmpfs", "/dev", "mode=755")?;
    let host = format!("/dev{HOST}");
    fs_err::create_dir(&host)?;
    pivot_root("/dev", host.as_str())?;
    Ok(chdir("/")?)
}

fn add_kernel_files() -> io::Result<()> {
    mount_new("proc", "/proc", "")?;
    mount_new("tmpfs", "/tmp", "mode=1777")?;
    mount_new("tmpfs", "/dev/shm", "mode=1777")?;
    mount_new("devpts", "/dev/pts", "newinstance,ptmxmode=0666,mode=620")?;
    for name in DEVICES {
        let source = PathBuf::from(format!("{HOST}/dev/{name}"));
        if source.exists() {
            bind(&source, &Path::new("/dev").join(name))?;
        }
    }
    symlink("pts/ptmx", "/dev/ptmx")?;
    symlink("/proc/self/fd", "/dev/fd")?;
    for (descriptor, name) in ["stdin", "stdout", "stderr"].into_iter().enumerate() {
        symlink(
            format!("/proc/self/fd/{descriptor}"),
            format!("/dev/{name}"),
        )?;
    }
    Ok(())
}

fn write_script(path: &Path, text: &OsStr) -> io::Result<()> {
    make_mount_point(path, false)?;
    fs_err::write(path, text.as_bytes())?;
    fs_err::set_permissions(path, Permissions::from_mode(0o755))
}

fn mount_new(kind: &str, target: &str, options: &str) -> io::Result<()> {
    fs_err::create_dir_all(target)?;
    let flags = match kind {
        "proc" => MsFlags::MS_NOSUID | MsFlags::MS_NODEV | MsFlags::MS_NOEXEC,
        "devpts" => MsFlags::MS_NOSUID | MsFlags::MS_NOEXEC,
        _ => MsFlags::MS_NOSUID | MsFlags::MS_NODEV,
    };
    Ok(mount(Some(kind), target, Some(kind), flags, Some(options))?)
}

fn bind(source: &Path, target: &Path) -> io::Result<()> {
    make_mount_point(target, source.is_dir())?;
    Ok(mount(
        Some(source),
        target,
        NONE,
        MsFlags::MS_BIND | MsFlags::MS_REC,
        NONE,
    )?)
}

/// Creates `path`, or what it leads to if it is a link to something that is not shown yet.
fn make_mount_point(path: &Path, is_directory: bool) -> io::Result<()> {
    // Most are new files in a directory that is there, and a build has hundreds.
    if !is_directory && fs_err::File::create_new(path).is_ok() || path.try_exists()? {
        return Ok(());
    }
    let parent = path.parent().unwrap_or(path);
    make_mount_point(parent, true)?;
    match fs_err::read_link(path) {
        Ok(target) => make_mount_point(&parent.join(target), is_directory),
        Err(_) if is_directory => fs_err::create_dir(path),
        Err(_) => fs_err::write(path, ""),
    }
}

/// Makes every other mount read-only. Working from the kernel's list covers mounts that came along
/// inside another, as well as /proc and the devices, which a build started by root would own.
fn protect_all_but(writable: &[PathBuf]) -> Result {
    let table = fs_err::read("/proc/self/mountinfo").step("list the mounts")?;
    let lines = table.split(|&byte| byte == b'\n');
    let points = lines.filter_map(|line| {
        let mut fields = line.split(|&byte| byte == b' ').skip(4);
        let (point, options) = (fields.next()?, fields.next()?);
        (!options.starts_with(b"ro")).then(|| unescape(point))
    });
    for point in points.filter(|point| !writable.contains(point)) {
        match protect(&point) {
            // A mount that is covered or closed to us is out of the program's reach too.
            Err(Errno::ENOENT | Errno::EINVAL | Errno::EACCES) => {}
            result => result.step(format_args!("make {} read-only", point.display()))?,
        }
    }
    Ok(())
}

fn protect(point: &Path) -> nix::Result<()> {
    // The kernel refuses a remount that would lift a restriction of the host's.
    let current = statvfs(point)?.flags();
    let mut flags =
        MsFlags::MS_REMOUNT | MsFlags::MS_BIND | MsFlags::MS_RDONLY | MsFlags::MS_NOSUID;
    flags.set(MsFlags::MS_NODEV, current.contains(FsFlags::ST_NODEV));
    flags.set(MsFlags::MS_NOEXEC, current.contains(FsFlags::ST_NOEXEC));
    mount(NONE, point, NONE, flags, NONE)
}

/// Decodes a path of mountinfo, where a space is `\040`.
fn unescape(field: &[u8]) -> PathBuf {
    let mut pieces = field.split(|&byte| byte == b'\\');
    let mut path = pieces.next().unwrap_or_default().to_vec();
    for piece in pieces {
        let (digits, rest) = piece.split_at(piece.len().min(3));
        path.push(
            digits
                .iter()
                .fold(0, |byte, digit| (byte << 3) | (digit & 7)),
        );
        path.extend(rest);
    }
    OsString::from_vec(path).into()
}

/// A descriptor opened on the host leads back to its writable mount, where root could `chmod` it.
fn reopen_null_streams() -> io::Result<()> {
    let null = fs_err::OpenOptions::new()
        .read(true)
        .write(true)
        .open("/dev/null")?;
    let device = null.metadata()?.rdev();
    let streams = [
        nix::unistd::dup2_stdin,
        nix::unistd::dup2_stdout,
        nix::unistd::dup2_stderr,
    ];
    for (descriptor, replace) in streams.into_iter().enumerate() {
        let stream = fs_err::metadata(format!("/proc/self/fd/{descriptor}"));
        if stream.is_ok_and(|stream| stream.rdev() == device) {
            replace(&null)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mount_points_are_unescaped() {
        assert_eq!(
            unescape(br"/my\040home/a\134040\012"),
            Path::new("/my home/a\\040\n")
        );
    }
}
