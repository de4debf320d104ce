//! Runs hstore's own binary inside a sandbox, whose libc may be older than the binary needs.

use std::io;
use std::path::{Path, PathBuf};

use hstore_store::elf::Linkage;

use crate::{Policy, running_libc};

/// Where the binary, its loader and its libraries go when the base's will not do.
const DIRECTORY: &str = "/.hstore-runtime";

impl Policy {
    /// Makes `target` a program that runs this very binary. Only an isolated tier can do that.
    pub fn show_own_program(&mut self, target: impl Into<PathBuf>) -> io::Result<&mut Self> {
        let program = std::env::current_exe()?;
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
