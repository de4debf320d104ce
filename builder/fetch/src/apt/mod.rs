//! The machine's apt sources as a mirror, since they list upstream archives by checksum.
//!
//! apt does all the talking, with the machine's own addresses, proxies and keys, but in private
//! directories and without root.

mod entries;
mod index;

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::time::Duration;

use hstore_diagnostic::Logged;
use hstore_loader::OsRelease;
use hstore_store::disk::{self, PendingDir};

pub(crate) use self::index::Index;
use self::index::IndexWriter;
use super::tool::{self, ToolError};

/// apt's own downloader and decompressor, for single files.
const HELPER: &str = "/usr/lib/apt/apt-helper";

/// When an index is made again. A release's sources change only by its rare point updates.
const INDEX_LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);

/// What `apt-get update` must not take from the machine: hooks that need root or write to /var.
const PRIVATE_SETTINGS: &str = "#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
Acquire::GzipIndexes true;
Acquire::Languages none;
Acquire::Retries 0;
Acquire::http::Timeout 20;
";

/// Run by root, apt hands its downloads to a user who cannot enter our directories.
const KEEP_USER: [&str; 2] = ["-o", "APT::Sandbox::User=root"];

pub(crate) struct Apt {
    directory: PathBuf,
    extra_suites: Vec<String>,
    index: OnceLock<Option<Index>>,
}

impl Apt {
    /// `None` on a machine without apt.
    pub(crate) fn new(directory: PathBuf, extra_suites: Vec<String>) -> Option<Self> {
        let index = OnceLock::new();
        Path::new(HELPER).exists().then_some(Self {
            directory,
            extra_suites,
            index,
        })
    }

    /// The index, made first if need be. `started` is told if so, and `failed` if it cannot be.
    pub(crate) fn index(
        &self,
        started: impl FnOnce(),
        failed: impl FnOnce(ToolError),
    ) -> Option<&Index> {
        let load = || {
            let path = self.index_path();
            let old = Index::open(&path);
            if old.is_some() && is_fresh(&path) {
                return old;
            }
            started();
            self.make_index(&path)
                .map_err(failed)
                .ok()
                .and_then(|()| Index::open(&path))
                .or(old)
        };
        self.index.get_or_init(load).as_ref()
    }

    /// Downloads one address of the index. The file lasts as long as the directory.
    pub(crate) fn download(&self, address: &str) -> Result<(PendingDir, PathBuf), ToolError> {
        let scratch = PendingDir::create(self.directory.join("download"))?;
        let file = scratch.path().join("file");
        tool::run(
            Command::new(HELPER)
                .args(KEEP_USER)
                .args(["-qq", "download-file", address])
                .arg(&file),
        )?;
        Ok((scratch, file))
    }

    fn index_path(&self) -> PathBuf {
        let suites = blake3::hash(self.extra_suites.join(" ").as_bytes());
        self.directory
            .join(format!("index-{}", &suites.to_hex()[..16]))
    }

    fn make_index(&self, path: &Path) -> Result<(), ToolError> {
        disk::remove_abandoned(&self.directory)?;
        let scratch = PendingDir::create(path)?;
        let entries = entries::select(&source_files()?, &codename(), &self.extra_suites);
        let stanzas: String = entries.iter().map(ToString::to_string).collect();
        disk::write(scratch.path().join("parts/hstore.sources"), stanzas)?;
        disk::write(scratch.path().join("apt.conf"), PRIVATE_SETTINGS)?;
        disk::create_dir_all(scratch.path().join("lists/partial"))?;
        disk::create_dir_all(scratch.path().join("cache"))?;

        // One dead archive makes `update` fail, so it is judged by the lists that it leaves.
        let update = tool::run(apt_get(scratch.path()).args(["-qq", "update"]));
        let lists = tool::run(apt_get(scratch.path()).args([
            "indextargets",
            "--format",
            "$(REPO_URI) $(FILENAME)",
            "Created-By: Sources",
        ]))?;
        if lists.is_empty() {
            update?;
            return Err(io::Error::other(
                "none of this machine's apt sources gave a list of source packages",
            )
            .into());
        }
        let mut writer = IndexWriter::default();
        for (base, list) in lists.lines().filter_map(|line| line.split_once(' ')) {
            add_list(&mut writer, base, list)?;
        }
        Ok(disk::write(path, writer.finish())?)
    }
}

fn add_list(writer: &mut IndexWriter, base: &str, list: &str) -> io::Result<()> {
    let mut reader = Command::new(HELPER)
        .args(["cat-file", list])
        .stdout(Stdio::piped())
        .logged()
        .spawn()?;
    let added = writer.add(base, reader.stdout.take().expect("stdout is a pipe"));
    if !reader.wait()?.success() {
        return Err(io::Error::other(format!(
            "apt cannot read its list from {base}"
        )));
    }
    added
}

fn apt_get(state: &Path) -> Command {
    let mut command = Command::new("apt-get");
    command
        .arg("-c")
        .arg(state.join("apt.conf"))
        .args(KEEP_USER);
    command.args([
        "-o",
        "Dir::Etc::SourceList=/dev/null",
        "-o",
        "Dir::State::Status=/dev/null",
    ]);
    for (option, name) in [
        ("Dir::Etc::SourceParts", "parts"),
        ("Dir::State::Lists", "lists"),
        ("Dir::Cache", "cache"),
    ] {
        command
            .arg("-o")
            .arg(format!("{option}={}", state.join(name).display()));
    }
    command
}

/// The files that list the machine's sources, wherever its settings put them.
fn source_files() -> Result<Vec<PathBuf>, ToolError> {
    let query = [
        "shell",
        "LIST",
        "Dir::Etc::SourceList/f",
        "PARTS",
        "Dir::Etc::SourceParts/d",
    ];
    let mut files = Vec::new();
    for assignment in
        shlex::split(&tool::run(Command::new("apt-config").args(query))?).unwrap_or_default()
    {
        match assignment.split_once('=') {
            Some(("PARTS", parts)) => {
                let parts = Path::new(parts);
                files.extend(disk::names(parts)?.iter().map(|name| parts.join(name)));
            }
            Some((_, list)) => files.push(list.into()),
            None => {}
        }
    }
    Ok(files)
}

/// The name of this release. Ubuntu's derivatives keep their sources under Ubuntu's name.
fn codename() -> String {
    let release = OsRelease::read();
    let keys = ["UBUNTU_CODENAME", "DEBIAN_CODENAME", "VERSION_CODENAME"];
    let name = keys.into_iter().find_map(|key| release.get(key));
    name.unwrap_or_default().to_owned()
}

fn is_fresh(path: &Path) -> bool {
    let modified = fs_err::metadata(path).and_then(|metadata| metadata.modified());
    modified.is_ok_and(|time| time.elapsed().unwrap_or_default() < INDEX_LIFETIME)
}

/// The fuzzer's way in: reads `text` as apt's settings and as its list, and `file` as our index.
#[doc(hidden)]
pub fn fuzz_apt(text: &str, file: &Path) {
    let lines = text.lines().filter_map(entries::parse_line);
    for entry in lines.chain(entries::parse_stanzas(text)) {
        assert!(entry.to_string().starts_with("Types: deb-src"));
    }
    let mut writer = IndexWriter::default();
    (writer.add("base", text.as_bytes())).expect("text can be read");
    writer.finish();
    if let Some(index) = Index::open(file) {
        index.addresses(&"0".repeat(32));
    }
}
