//! A closure as it lies in an image.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use hstore_diagnostic::{Result, bail, ensure};
use hstore_spec::EnvOp;
use hstore_store::format::{METADATA_DIRECTORY, StoreRoot};
use hstore_store::profile::{Piece, Shell, for_user, pieces};
use hstore_store::{Entry, ItemKind, Lease, Mover};

use crate::host::HostFiles;
use crate::members::{File, Member, Members, Source};

/// Where an image has its store.
pub(crate) const HOME: &str = "/opt/hstore";

pub(crate) const BILL: &str = "sbom.spdx.json";

const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// What to put in an image.
pub struct Contents<'a> {
    /// What it is called. It must be fit for a file's name.
    pub name: String,
    /// A whole closure.
    pub entries: &'a [Entry],
    /// The changes to the environment that put it to use.
    pub environment: Vec<EnvOp>,
    /// Its bill of materials.
    pub bill: String,
    /// The directories of externals that stay behind.
    pub left_out: &'a [PathBuf],
    /// Finds a library where this machine's loader looks unasked.
    pub find_library: &'a dyn Fn(&str) -> Option<PathBuf>,
}

/// All that goes into an image, ready to be written in any format.
pub struct Image {
    pub(crate) name: String,
    /// Sorted, so that the order of a request makes no difference to the layers.
    pub(crate) entries: Vec<Entry>,
    pub(crate) root: StoreRoot,
    pub(crate) bill: String,
    pub(crate) host: HostFiles,
    environment: Vec<EnvOp>,
    mover: Mover,
}

impl Image {
    /// Checks the entries, and finds what they need of the host.
    pub fn new(lease: &Lease, contents: Contents<'_>) -> Result<Self> {
        let mut entries = contents.entries.to_vec();
        entries.sort_by(|one, other| one.id().cmp(other.id()));
        entries.dedup_by_key(|entry| entry.hash());
        for entry in &entries {
            if let Some(binding) = &entry.record().bound {
                bail!(
                    "cannot export {entry}, since {} holds the store's path in pieces, or compressed",
                    binding.file,
                    hint = "it works only at that path, so build it on the other machine"
                );
            }
            ensure!(
                !entry.is_in_place(),
                "cannot export {entry}, since it lies in a tree of Spack's",
                hint = "take it from a build cache instead, or build it with `--fresh`"
            );
        }
        lease.require_intact(&entries)?;
        let host = HostFiles::find(&entries, &contents)?;
        let root = StoreRoot::in_home(HOME).expect("that path is short");
        let mover = Mover::new(lease.store(), root.clone())?;
        let mut environment = contents.environment;
        mover.apply_to_environment(&mut environment);
        Ok(Self {
            name: contents.name,
            entries,
            root,
            bill: contents.bill,
            host,
            environment,
            mover,
        })
    }

    /// The libraries that its programs ask for and that it lacks, but for those of externals.
    pub fn missing_libraries(&self) -> &BTreeSet<String> {
        &self.host.missing_libraries
    }

    /// The host's interpreters that its scripts name and that it lacks.
    pub fn missing_interpreters(&self) -> &BTreeSet<String> {
        &self.host.missing_interpreters
    }

    /// Adds an entry's files beneath `root`, without hstore's own.
    pub(crate) fn add_entry<'a>(
        &'a self,
        members: &mut Members<'a>,
        entry: &'a Entry,
        root: &Path,
    ) -> Result<()> {
        let prefix = root.join(entry.id().directory());
        members.add(&prefix, Member::DIRECTORY);
        for item in entry.items()? {
            if item.path.starts_with(METADATA_DIRECTORY) {
                continue;
            }
            let path = prefix.join(&item.path);
            let member = match item.kind {
                ItemKind::Directory => Member::DIRECTORY,
                ItemKind::Symlink { .. } => Member::Symlink(self.link_target(entry, &item.path)?),
                ItemKind::File { executable, size } => Member::File(File {
                    executable,
                    size,
                    source: Source::Entry(&self.mover, entry, item),
                }),
            };
            members.add(path, member);
        }
        Ok(())
    }

    /// A link into the store becomes relative, so that it holds wherever the store is unpacked.
    fn link_target(&self, entry: &Entry, link: &Path) -> Result<PathBuf> {
        let target = fs_err::read_link(entry.path().join(link))?;
        let mut target = target.into_os_string().into_vec();
        self.mover.apply(&mut target);
        let target = PathBuf::from(std::ffi::OsString::from_vec(target));
        Ok(match target.strip_prefix(self.root.as_path()) {
            Ok(within) => PathBuf::from_iter(link.iter().map(|_| "..")).join(within),
            Err(_) => target,
        })
    }

    /// What a container needs beside the entries and the host's files.
    pub(crate) fn add_scaffolding(&self, members: &mut Members<'_>) {
        for directory in ["dev", "home", "mnt", "proc", "root", "run", "sys"] {
            members.add(directory, Member::DIRECTORY);
        }
        for directory in ["tmp", "var/tmp"] {
            members.add(directory, Member::Directory { mode: 0o1777 });
        }
        let files = [
            ("group", "root:x:0:\n"),
            ("hosts", "127.0.0.1 localhost\n::1 localhost\n"),
            (
                "nsswitch.conf",
                "passwd: files\ngroup: files\nhosts: files dns\n",
            ),
            ("passwd", "root:x:0:0:root:/root:/bin/sh\n"),
            ("resolv.conf", ""),
        ];
        for (name, text) in files {
            members.add(Path::new("etc").join(name), Member::text(text));
        }
        let home = Path::new(HOME);
        let padding = self.root.as_path().file_name().unwrap_or_default();
        members.add(home.join("store"), Member::Symlink(padding.into()));
        members.add(home.join(BILL), Member::text(self.bill.as_str()));
        members.add(home.join("env.sh"), Member::text(self.shell_code(&[])));
    }

    /// The variables of a container, which starts with none and has no user yet.
    pub(crate) fn variables(&self) -> BTreeMap<String, String> {
        let mut variables = BTreeMap::from([("PATH".into(), SYSTEM_PATH.into())]);
        for change in for_user(&self.environment, |_| None) {
            change.apply(&mut variables);
        }
        variables
    }

    /// Shell code for the environment and `more`, which fits it to whoever runs that code.
    pub(crate) fn shell_code(&self, more: &[EnvOp]) -> String {
        let changes = [&self.environment, more].concat();
        let code = Shell::Posix.code(&changes, |name| {
            (name == "PATH").then(|| SYSTEM_PATH.into())
        });
        // Every value stands between single quotes.
        let parts = pieces(&code).into_iter().map(|piece| match piece {
            Piece::Text(text) => text.to_owned(),
            Piece::Variable(name) => format!("'\"${{{name}-}}\"'"),
        });
        parts.collect()
    }
}
