//! Runs hstore's own binary inside a sandbox, whose libc may be older than the binary needs, and
//! while an upgrade may replace the binary's file.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hstore_store::disk::{self, PendingFile};
use hstore_store::elf::Linkage;

use crate::{Policy, running_libc};

/// Where the binary, its loader and its libraries go when the base's will not do.
const DIRECTORY: &str = "/.hstore-runtime";

/// This name outlives the file's own.
const RUNNING: &str = "/proc/self/exe";

/// The path of this very binary, unless it has been deleted or replaced.
pub fn own_program() -> Option<PathBuf> {
    std::env::current_exe().ok().filter(|path| is_running(path))
}

/// Puts this very binary at `path`, where no upgrade will reach it, unless something is there.
pub fn keep_own_program(path: &Path) -> io::Result<()> {
    let link = |program| disk::hard_link(program, path).is_ok() && is_running(path);
    if path.exists() || own_program().is_some_and(link) {
        return Ok(());
    }
    let mut copy = PendingFile::with_mode(path, 0o755)?;
    let running = fs_err::File::open(RUNNING)?;
    io::copy(
        &mut io::BufReader::with_capacity(1 << 20, running),
        &mut copy,
    )?;
    copy.commit_unflushed()
}

fn is_running(path: &Path) -> bool {
    let identity = |path: &Path| fs_err::metadata(path).ok().map(|it| (it.dev(), it.ino()));
    identity(path).is_some_and(|found| identity(RUNNING.as_ref()) == Some(found))
}

impl Policy {
    /// Makes `target` run `program`, which is this very binary. Only an isolated tier can do that.
    pub fn show_own_program(
        &mut self,
        program: PathBuf,
        target: impl Into<PathBuf>,
    ) -> io::Result<&mut Self> {
        let loader = match &self.libc {
            Some(libc) if *libc < running_libc() => {
                Linkage::of(&program).and_then(|linkage| linkage.interpreter)
            }
            _ => None,
        };
        let Some(loader) = loader else {
            return Ok(self.read_at(program, target));
        };
        let directory = Path::new(DIRECTORY);
        let maps = fs_err::read_to_string("/proc/self/maps")?;
        let loaded = maps
            .lines()
            .filter_map(|line| Some(Path::new(&line[line.find('/')?..])));
        for library in loaded.collect::<std::collections::BTreeSet<_>>() {
            if let Some(soname) = Linkage::of(library).and_then(|linkage| linkage.soname) {
                self.read_at(library, directory.join(soname));
            }
        }
        self.read_at(loader, directory.join("loader"))
            .read_at(program, directory.join("hstore"));
        let script = format!(
            "#!/bin/sh\nexec {DIRECTORY}/loader --library-path {DIRECTORY} {DIRECTORY}/hstore \"$@\"\n"
        );
        self.scripts.push((target.into(), script.into()));
        Ok(self)
    }
}
