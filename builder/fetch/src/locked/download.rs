//! Having an ecosystem's own tool download, which spares hstore every registry's protocol.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use hstore_diagnostic::{Diagnostic, diagnostic};
use hstore_store::disk;
use hstore_store::transport::{self, Network};

use super::{Lock, Package};
use crate::{Event, FetchError, Report, Sources, locked};

/// How many packages an error names.
const MAX_NAMED: usize = 3;

/// Where the user's settings for cargo, go, npm and yarn are found.
#[derive(Clone, Default)]
pub struct UserSettings {
    /// The user's home directory.
    pub home: Option<PathBuf>,
    /// The user's environment. Only what concerns registries is passed on.
    pub variables: BTreeMap<String, String>,
}

/// One run of a tool.
#[derive(Clone, Default)]
pub struct Invocation {
    /// The arguments after the program's name.
    pub arguments: Vec<String>,
    /// Where it starts, within the runner's directory.
    pub directory: PathBuf,
    /// Its variables, beside `PATH`, `HOME` and those that the network needs.
    pub variables: BTreeMap<String, String>,
    /// What the user's settings name on this machine, such as a registry that is a folder.
    pub readable: Vec<PathBuf>,
}

/// Runs one tool, confined.
pub trait Runner {
    /// An empty, private directory that the tool may write, and sees at the same path.
    fn directory(&self) -> &Path;

    /// Runs the tool to its end. The error quotes what it said.
    fn run(&self, invocation: &Invocation) -> Result<(), Diagnostic>;
}

/// How far a tool may go for a package.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    /// To a folder that the user's settings name.
    Folders,
    /// To any registry that they name.
    Named,
    /// Also to its default registry, and to the addresses in the lock file.
    Anywhere,
}

/// The download of what one lock file still lacks.
pub(super) struct Download<'a> {
    pub(super) lock: &'a Lock,
    pub(super) user: &'a UserSettings,
    pub(super) reach: Reach,
    pub(super) network: &'a Network,
    sources: &'a Sources,
    runner: &'a dyn Runner,
    report: Report<'a>,
    is_announced: bool,
    /// Whether the tool was kept from a registry that it would have asked.
    was_held_back: bool,
}

impl Sources {
    /// Completes `lock`, with its tool behind `runner` for what is not at hand.
    pub fn download_locked(
        &self,
        lock: &mut Lock,
        runner: &dyn Runner,
        report: Report<'_>,
    ) -> Result<(), FetchError> {
        // Builds share most of their packages, so the second to come finds them in the cache.
        let _alone = locked(&self.downloading_locked);
        self.gather_kept(lock)?;
        if lock.is_complete() {
            return Ok(());
        }
        let mut download = Download {
            lock,
            user: &self.user,
            reach: self.reach,
            network: &self.network,
            sources: self,
            runner,
            report,
            is_announced: false,
            was_held_back: false,
        };
        let outcome = lock.kind.format().download(&mut download);
        let was_held_back = download.was_held_back;
        self.gather_kept(lock)?;
        let missing = Vec::from_iter(lock.missing().filter(|package| package.is_required));
        let cause = match outcome {
            Err(cause) => cause,
            Ok(()) if missing.is_empty() => return Ok(()),
            Ok(()) if was_held_back => not_at_hand(&missing, lock, self.reach),
            Ok(()) => diagnostic!(
                "{} did not deliver {}",
                lock.tool().program(),
                list(&missing)
            ),
        };
        let about = format_args!("cannot fetch the packages in {lock}");
        Err(FetchError::Locked(cause.about(about)))
    }
}

impl<'a> Download<'a> {
    /// The directory that the tool may write.
    pub(super) fn directory(&self) -> &'a Path {
        self.runner.directory()
    }

    /// Whether the tool may ask a registry. `named` is its address, if the user's settings give one.
    pub(super) fn may_ask(&mut self, named: Option<&str>) -> bool {
        let may_ask = match self.reach {
            Reach::Anywhere => true,
            Reach::Named => named.is_some(),
            Reach::Folders => named.and_then(folder_of).is_some(),
        };
        self.was_held_back |= !may_ask;
        may_ask
    }

    /// Writes a file for the tool, by its path in the directory.
    pub(super) fn write(
        &self,
        name: impl AsRef<Path>,
        text: impl AsRef<[u8]>,
    ) -> Result<PathBuf, Diagnostic> {
        let path = self.directory().join(name);
        disk::write_unflushed(&path, text).map_err(failed)?;
        Ok(path)
    }

    pub(super) fn run(&mut self, invocation: &Invocation) -> Result<(), Diagnostic> {
        if !std::mem::replace(&mut self.is_announced, true) {
            (self.report)(Event::Downloading {
                lock: self.lock.to_string(),
                tool: self.lock.tool(),
            });
        }
        self.runner.run(invocation)
    }

    /// Takes the file that the tool has left for `package`, if it has left one.
    pub(super) fn deliver(&self, package: &Package, file: &Path) -> Result<(), Diagnostic> {
        // The tool could have put anything there, such as a FIFO.
        if !fs_err::metadata(file).is_ok_and(|found| found.is_file()) {
            return Ok(());
        }
        let opened =
            transport::Download::from_file(file).map_err(|error| Diagnostic::of(&error))?;
        let kept = opened.map(|file| self.sources.keep_locked(&package.pin, file));
        match kept.transpose().map_err(|error| Diagnostic::of(&error))? {
            Some(None) => Err(mismatch(package)),
            _ => Ok(()),
        }
    }
}

impl UserSettings {
    /// A variable. One that is empty counts as unset.
    pub(super) fn variable(&self, name: &str) -> Option<&str> {
        let value = self.variables.get(name).map(String::as_str);
        value.filter(|value| !value.is_empty())
    }

    /// The path in a variable, or else the one at `usual` in the home directory.
    pub(super) fn path(&self, variable: &str, usual: &str) -> Option<PathBuf> {
        let chosen = self.variable(variable).map(PathBuf::from);
        chosen.or_else(|| Some(self.home.as_ref()?.join(usual)))
    }
}

impl Invocation {
    pub(super) fn new(directory: impl Into<PathBuf>) -> Self {
        Self {
            directory: directory.into(),
            ..Self::default()
        }
    }

    pub(super) fn with_arguments(&self, arguments: &[&str]) -> Self {
        Self {
            arguments: arguments.iter().map(ToString::to_string).collect(),
            ..self.clone()
        }
    }

    pub(super) fn set(&mut self, name: &str, value: impl ToString) -> &mut Self {
        self.variables.insert(name.into(), value.to_string());
        self
    }
}

/// The text of one of the user's files, which need not exist.
pub(super) fn read_settings(path: Option<PathBuf>) -> Result<Option<String>, Diagnostic> {
    let bytes = path.map(|path| disk::optional(fs_err::read(path)));
    let bytes = bytes.transpose().map_err(failed)?.flatten();
    Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}

/// The folder that a registry's address names, if it is on this machine.
pub(super) fn folder_of(address: &str) -> Option<PathBuf> {
    let address = address.strip_prefix("sparse+").unwrap_or(address);
    let url = url::Url::parse(address).ok()?;
    (url.scheme() == "file").then(|| url.to_file_path().ok())?
}

pub(super) fn mismatch(package: &Package) -> Diagnostic {
    diagnostic!(
        "the registry's {package} has another checksum than the lock file gives",
        hint = "the registry's copy was replaced or damaged; try another registry"
    )
}

pub(super) fn failed(error: io::Error) -> Diagnostic {
    Diagnostic::of(&error)
}

fn not_at_hand(missing: &[&Package], lock: &Lock, reach: Reach) -> Diagnostic {
    let mut cause = diagnostic!(
        "no mirror has {}",
        list(missing),
        hint = "`hstore mirror create` fills a mirror on a machine with internet"
    );
    if reach == Reach::Named {
        let tool = lock.tool().program();
        cause.hints.push(format!(
            "with `--mirrors-only`, {tool} asks only a registry that you name in its own settings"
        ));
    }
    cause
}

fn list(packages: &[&Package]) -> String {
    let mut names = Vec::from_iter(packages.iter().map(ToString::to_string));
    names.dedup();
    match names.len().saturating_sub(MAX_NAMED) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names[..MAX_NAMED].join(", ")),
    }
}
