//! Seccomp's notifications: which calls wait for the broker, and how they are read and answered.

use std::collections::BTreeMap;
use std::ffi::{CStr, OsStr};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use fs_err::os::unix::fs::FileExt;
use nix::errno::Errno;
use nix::fcntl::OFlag;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpOp, SeccompFilter, TargetArch,
};

use crate::launcher::{Result, Step, seccomp};

/// Which arguments of a system call name the file that it opens or makes.
struct Signature {
    number: i64,
    /// The descriptor from which a relative path starts, if that is not the working directory.
    directory: Option<usize>,
    path: usize,
    /// Only a call that opens has them.
    flags: Option<u8>,
}

const fn makes(number: i64, directory: Option<usize>, path: usize) -> Signature {
    Signature {
        number,
        directory,
        path,
        flags: None,
    }
}

const fn opens(number: i64, directory: Option<usize>, path: usize) -> Signature {
    Signature {
        flags: Some(path as u8 + 1),
        ..makes(number, directory, path)
    }
}

const SIGNATURES: &[Signature] = &[
    opens(libc::SYS_openat, Some(0), 1),
    makes(libc::SYS_mkdirat, Some(0), 1),
    makes(libc::SYS_mknodat, Some(0), 1),
    makes(libc::SYS_symlinkat, Some(1), 2),
    makes(libc::SYS_linkat, Some(2), 3),
    makes(libc::SYS_renameat2, Some(2), 3),
    // Newer processors have only the calls above.
    #[cfg(target_arch = "x86_64")]
    opens(libc::SYS_open, None, 0),
    #[cfg(target_arch = "x86_64")]
    makes(libc::SYS_creat, None, 0),
    #[cfg(target_arch = "x86_64")]
    makes(libc::SYS_mkdir, None, 0),
    #[cfg(target_arch = "x86_64")]
    makes(libc::SYS_mknod, None, 0),
    #[cfg(target_arch = "x86_64")]
    makes(libc::SYS_symlink, None, 1),
    #[cfg(target_arch = "x86_64")]
    makes(libc::SYS_link, None, 1),
    #[cfg(target_arch = "x86_64")]
    makes(libc::SYS_rename, None, 1),
    #[cfg(target_arch = "x86_64")]
    makes(libc::SYS_renameat, Some(2), 3),
];

/// The flags with which libc opens its account files.
const PLAIN_READ: OFlag = OFlag::O_RDONLY.union(OFlag::O_CLOEXEC);

/// A call that waits for its answer.
pub(super) struct Call {
    pub(super) pid: i32,
    /// As the caller wrote it.
    pub(super) path: PathBuf,
    pub(super) open_flags: Option<OFlag>,
    directory: i32,
}

impl Call {
    /// Gives nothing if the caller is gone, or if the host forbids reading another process's memory.
    fn read(notice: &libc::seccomp_notif) -> Option<Self> {
        let number = i64::from(notice.data.nr);
        let signature = SIGNATURES.iter().find(|it| it.number == number)?;
        let arguments = notice.data.args;
        let integer = |position: usize| arguments[position] as i32;
        let memory = fs_err::File::open(format!("/proc/{}/mem", notice.pid)).ok()?;
        let mut bytes = [0; libc::PATH_MAX as usize];
        let count = memory.read_at(&mut bytes, arguments[signature.path]).ok()?;
        let path = CStr::from_bytes_until_nul(&bytes[..count]).ok()?;
        Some(Self {
            pid: notice.pid.cast_signed(),
            path: OsStr::from_bytes(path.to_bytes()).into(),
            open_flags: signature
                .flags
                .map(|position| OFlag::from_bits_retain(integer(position.into()))),
            directory: signature.directory.map_or(libc::AT_FDCWD, integer),
        })
    }

    pub(super) fn flags(&self) -> OFlag {
        self.open_flags.unwrap_or(OFlag::empty())
    }

    pub(super) fn is_plain_read(&self) -> bool {
        self.open_flags == Some(PLAIN_READ)
    }

    /// A path that leads the broker to the same place.
    pub(super) fn resolved_path(&self) -> PathBuf {
        let start = match self.directory {
            libc::AT_FDCWD => format!("/proc/{}/cwd", self.pid),
            descriptor => format!("/proc/{}/fd/{descriptor}", self.pid),
        };
        Path::new(&start).join(&self.path)
    }
}

/// The receiving end of the filter.
pub(super) struct Listener(OwnedFd);

impl Listener {
    /// Filters the calling thread's calls that make a file or open one for reading and writing.
    /// Plain reads are many, so they wait only if `watches_reads`.
    pub(super) fn install(watches_reads: bool) -> Result<Self> {
        const STEP: &str = "watch the build's system calls";
        nix::sys::prctl::set_no_new_privs().step(STEP)?;
        let program = compile(watches_reads).step(STEP)?;
        let descriptor =
            seccomp::install(&program, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER).step(STEP)?;
        // SAFETY: with that flag the kernel returns a new descriptor, which nothing else owns.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(descriptor) }))
    }

    /// Waits for a call, and returns its id with what can be read of it.
    pub(super) fn next(&self) -> Option<(u64, Option<Call>)> {
        loop {
            // SAFETY: `seccomp_notif` is plain data, and the kernel wants it all zeros.
            let mut notice: libc::seccomp_notif = unsafe { std::mem::zeroed() };
            // SAFETY: this request fills one `seccomp_notif`.
            match unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notice) } {
                Ok(_) => return Some((notice.id, Call::read(&notice))),
                // The caller was killed or interrupted while it waited.
                Err(Errno::ENOENT | Errno::EINTR) => {}
                Err(_) => return None,
            }
        }
    }

    /// Lets the kernel carry the call out.
    pub(super) fn pass(&self, id: u64) {
        self.answer(id, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32);
    }

    /// Makes a call that opens with `flags` return a copy of `file`.
    pub(super) fn give(&self, id: u64, file: &OwnedFd, flags: OFlag) {
        let mut addition = libc::seccomp_notif_addfd {
            id,
            flags: 0,
            srcfd: file.as_raw_fd().cast_unsigned(),
            newfd: 0,
            newfd_flags: (flags & OFlag::O_CLOEXEC).bits().cast_unsigned(),
        };
        // SAFETY: this request reads one `seccomp_notif_addfd`.
        match unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut addition) } {
            Ok(descriptor) => self.answer(id, descriptor.into(), 0),
            Err(_) => self.pass(id),
        }
    }

    fn answer(&self, id: u64, val: i64, flags: u32) {
        let mut answer = libc::seccomp_notif_resp {
            id,
            val,
            error: 0,
            flags,
        };
        // SAFETY: this request reads one `seccomp_notif_resp`. It fails only if the caller is gone.
        let _ = unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut answer) };
    }

    /// # Safety
    ///
    /// `T` must be the structure that `request` takes.
    unsafe fn request<T>(&self, request: libc::Ioctl, argument: &mut T) -> nix::Result<i32> {
        // SAFETY: the caller vouches for the type, and `argument` outlives the call.
        Errno::result(unsafe { libc::ioctl(self.0.as_raw_fd(), request, &raw mut *argument) })
    }
}

fn compile(watches_reads: bool) -> std::result::Result<BpfProgram, BackendError> {
    let mut watched = BTreeMap::new();
    for signature in SIGNATURES {
        let mut rules = Vec::new();
        if let Some(flags) = signature.flags {
            for wanted in [libc::O_CREAT, libc::O_RDWR, libc::O_TMPFILE] {
                let has_them = SeccompCmpOp::MaskedEq(wanted.cast_unsigned().into());
                rules.push(seccomp::rule(flags, has_them, wanted)?);
            }
            if watches_reads {
                rules.push(seccomp::rule(flags, SeccompCmpOp::Eq, PLAIN_READ.bits())?);
            }
        }
        watched.insert(signature.number, rules);
    }
    // seccompiler has no action for notifying, so another holds its place.
    let architecture = TargetArch::try_from(std::env::consts::ARCH)?;
    let placeholder = SeccompAction::Trace(0);
    let mut program: BpfProgram =
        SeccompFilter::new(watched, SeccompAction::Allow, placeholder, architecture)?.try_into()?;
    for instruction in &mut program {
        if u32::from(instruction.code) == libc::BPF_RET && instruction.k == libc::SECCOMP_RET_TRACE
        {
            instruction.k = libc::SECCOMP_RET_USER_NOTIF;
        }
    }
    Ok(program)
}
