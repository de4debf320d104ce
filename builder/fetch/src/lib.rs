//! Getting what recipes build from.
//!
//! An archive is found by its checksum: in the source cache, then in each mirror, then through
//! apt, at the recipe's URLs, and last in the [`PublicMirror`]. A git commit is packed into an archive
//! once, and is then treated alike. [`StageLayout`] unpacks the results for a build.

#![cfg_attr(
    test,
    allow(clippy::disallowed_methods, reason = "tests write their own files")
)]

mod apt;
mod archive;
mod attempts;
mod authorities;
mod checksum;
mod error;
mod export;
pub mod git;
mod local;
pub mod locked;
mod mirror;
mod names;
mod public_mirror;
mod restriction;
mod revision;
mod stage;
mod tool;
mod unlisted;
mod unpack;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use hstore_diagnostic::Diagnostic;
use hstore_loader::{Archive, Checksum, Fetch, Git, PatchSource, Recipe};
use hstore_store::transport::{self, Network};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

pub use self::apt::fuzz_apt;
pub use self::authorities::authorities;
pub use self::error::{FetchError, Mismatch};
pub use self::export::Exported;
pub use self::local::{LocalSource, local_folder};
pub use self::mirror::Mirror;
pub use self::public_mirror::PublicMirror;
pub use self::restriction::Restrictions;
pub use self::stage::{
    Fetched, Patch, PatchCommand, Resource, StageError, StageLayout, Staged, StagedResource,
};
pub use self::unlisted::{file_url, is_local};
pub use self::unpack::{Limits as UnpackLimits, UnpackError, unpack_within};

/// The largest download. Vendors' toolkits reach some 15 GiB.
const DOWNLOAD_LIMIT: u64 = 64 << 30;

/// How many versions of a package may be missing from its server before it is asked for no more.
const MAX_UNAVAILABLE_VERSIONS: usize = 3;

/// Where sources may come from.
pub struct Options {
    /// The source cache.
    pub directory: PathBuf,
    /// The mirrors, in the order in which they are tried.
    pub mirrors: Vec<Mirror>,
    /// Whether to use the machine's apt sources, and which further suites of their archive.
    pub apt_suites: Option<Vec<String>>,
    /// What is asked when a recipe's URLs fail.
    pub public_mirror: PublicMirror,
    /// Never contact a recipe's URL or the public mirror. An offline network implies it.
    pub mirrors_only: bool,
    /// Where a manual download is looked for.
    pub working_directory: PathBuf,
    /// The HTTP client, with the proxies and authorities to use.
    pub network: Network,
    /// Where the user has chosen the registries for cargo, go, npm and yarn.
    pub user: locked::UserSettings,
    /// Who may read what is fetched.
    pub restrictions: Restrictions,
}

/// One download of a recipe, with the names under which a mirror may keep it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    /// The package whose recipe names it.
    pub package: String,
    /// The name of the resource or patch. For the main source it is the package's.
    pub name: String,
    /// The package's version.
    pub version: String,
    /// Its URLs and checksum, or its repository and revision.
    pub fetch: Fetch,
    /// The recipe's instructions, if people must download it themselves.
    pub manual: Option<String>,
}

/// What happens while sources are looked for.
#[derive(Clone, Debug)]
pub enum Event {
    /// apt's lists are being downloaded, which happens about once a week.
    Indexing,
    /// A transfer starts.
    Started {
        /// What is fetched, such as `zlib@1.3`.
        source: String,
        /// The URL or path that it is read from, without credentials.
        address: String,
        /// Its size in bytes, if that is known.
        size: Option<u64>,
    },
    /// A tool starts to download what a lock file names.
    Downloading {
        /// The file, such as `Cargo.lock of ripgrep@14.1.1`.
        lock: String,
        /// The tool.
        tool: locked::Tool,
    },
    /// More of a transfer has arrived.
    Progress {
        /// What is fetched.
        source: String,
        /// The bytes so far.
        received: u64,
    },
    /// A place failed, and the work went on without it.
    Warning(Diagnostic),
}

/// A callback that is given each [`Event`].
pub type Report<'a> = &'a (dyn Fn(Event) + Sync);

/// The source cache and all that can fill it. It may be used from many threads.
pub struct Sources {
    directory: PathBuf,
    mirrors: Vec<Mirror>,
    apt: Option<apt::Apt>,
    public_mirror: Option<(PublicMirror, Mirror)>,
    mirrors_only: AtomicBool,
    working_directory: PathBuf,
    network: Network,
    user: locked::UserSettings,
    /// Which registries may be asked. Recipes' URLs that cannot be reached say nothing about that.
    reach: locked::Reach,
    /// Held while a tool downloads.
    downloading_locked: Mutex<()>,
    restrictions: Mutex<Restrictions>,
    /// What could not be fetched after all, so that the next solve leaves it out.
    failed: Mutex<Vec<Fetch>>,
    /// The packages and versions that their servers would not deliver.
    unavailable: Mutex<FxHashSet<(String, String)>>,
}

impl Sources {
    /// Touches neither disk nor network.
    pub fn open(options: Options) -> transport::Result<Self> {
        let offline = options.network.is_offline();
        let apt = match options.apt_suites {
            // Offline, apt can deliver nothing that it lists.
            Some(suites) if !offline => apt::Apt::new(options.directory.join("apt"), suites),
            _ => None,
        };
        let public_mirror = options.public_mirror.open(&options.network)?;
        Ok(Self {
            apt,
            public_mirror: public_mirror.map(|mirror| (options.public_mirror, mirror)),
            directory: options.directory,
            mirrors: options.mirrors,
            mirrors_only: AtomicBool::new(options.mirrors_only || offline),
            working_directory: options.working_directory,
            network: options.network,
            user: options.user,
            reach: match (offline, options.mirrors_only) {
                (true, _) => locked::Reach::Folders,
                (false, true) => locked::Reach::Named,
                (false, false) => locked::Reach::Anywhere,
            },
            downloading_locked: Mutex::default(),
            restrictions: options.restrictions.into(),
            failed: Mutex::default(),
            unavailable: Mutex::default(),
        })
    }

    /// Whether a mirror is on a server, where each look-up is a request.
    pub fn has_remote_mirror(&self) -> bool {
        self.mirrors.iter().any(|mirror| !mirror.is_local())
    }

    /// Whether the network may not be used at all.
    pub fn is_offline(&self) -> bool {
        self.network.is_offline()
    }

    /// Whether recipes' URLs are left alone.
    pub fn is_mirrors_only(&self) -> bool {
        self.mirrors_only.load(Ordering::Relaxed)
    }

    /// Whether the URLs of one package are left alone. A server that has lost or withholds several
    /// versions is not asked for each of a hundred more.
    pub fn is_mirrors_only_for(&self, package: &str) -> bool {
        let unavailable = locked(&self.unavailable);
        let versions = unavailable.iter().filter(|(name, _)| name == package);
        self.is_mirrors_only() || versions.count() >= MAX_UNAVAILABLE_VERSIONS
    }

    /// Leaves recipes' URLs alone from now on.
    pub fn restrict_to_mirrors(&self) {
        self.mirrors_only.store(true, Ordering::Relaxed);
    }

    /// Whether a source can be had without contacting the recipe's URL. It is `false` once
    /// [`pin`](Self::pin) or [`fetch`](Self::fetch) has failed for it.
    ///
    /// This costs a few `stat` calls. A mirror on a server is asked once for each source.
    pub fn is_available(&self, source: &Source, report: Report<'_>) -> bool {
        if locked(&self.failed).contains(&source.fetch) {
            return false;
        }
        match &source.fetch {
            Fetch::Nothing => true,
            Fetch::Archive(archive) => self.has_archive(source, archive, report),
            Fetch::Git(git) => self.has_revision(source, git, report),
            Fetch::Unsupported(_) => self.has_snapshot(source, report),
        }
    }

    /// Resolves a branch or tag to its commit, and a local file to its checksum.
    /// One that is [pinned](Source::is_pinned) already comes back as it is, at no cost.
    pub fn pin(&self, source: &Source, report: Report<'_>) -> Result<Source, FetchError> {
        if source.is_pinned() {
            return Ok(source.clone());
        }
        let pinned = match &source.fetch {
            Fetch::Nothing => Ok(Fetch::Nothing),
            Fetch::Archive(archive) => self.pin_archive(source, archive),
            Fetch::Git(git) => self.pin_revision(source, git, report),
            Fetch::Unsupported(reason) => self.pin_snapshot(source, report).and_then(|found| {
                found.ok_or_else(|| FetchError::Unsupported {
                    what: source.title(),
                    reason: reason.clone(),
                })
            }),
        };
        let fetch = self.remember_failure(source, pinned)?;
        Ok(Source {
            fetch,
            ..source.clone()
        })
    }

    /// Brings a source into the cache. It is pinned first, if need be.
    pub fn fetch(&self, source: &Source, report: Report<'_>) -> Result<Fetched, FetchError> {
        if let Some(restriction) = self.restriction(source) {
            self.restrict_cached(source, restriction)?;
        }
        let fetched = match &source.fetch {
            Fetch::Archive(archive) if let Some(checksum) = &archive.checksum => {
                self.fetch_archive(source, archive, checksum, report)
            }
            Fetch::Git(git) if let Some(commit) = &git.commit => {
                self.fetch_commit(source, git, commit, report)
            }
            Fetch::Nothing => Err(FetchError::Unsupported {
                what: source.title(),
                reason: "it has no source".into(),
            }),
            _ => self
                .pin(source, report)
                .and_then(|pinned| self.fetch(&pinned, report)),
        };
        self.remember_failure(source, fetched)
    }

    /// Readies a patch of `package@version` for a [`StageLayout`], downloading it if it is on a server.
    pub fn fetch_patch(
        &self,
        package: &str,
        version: &str,
        patch: &hstore_loader::Patch,
        report: Report<'_>,
    ) -> Result<Patch, FetchError> {
        let (name, path) = match &patch.source {
            PatchSource::File(path) => (
                path.file_name().unwrap_or_default().display().to_string(),
                path.clone(),
            ),
            PatchSource::Download(archive) => {
                let source = Source::of_patch(package, version, archive);
                let path = self.fetch(&source, report)?.path().to_owned();
                (source.name, path)
            }
            PatchSource::Missing(path) => {
                return Err(FetchError::MissingPatch {
                    path: path.clone(),
                    declared_at: patch.declared_at.clone(),
                });
            }
        };
        let hstore_loader::Patch {
            sha256,
            level,
            working_dir,
            reverse,
            ..
        } = patch.clone();
        Ok(Patch {
            name,
            path,
            sha256,
            level,
            working_dir: working_dir.into(),
            reverse,
        })
    }

    fn remember_failure<T>(
        &self,
        source: &Source,
        outcome: Result<T, FetchError>,
    ) -> Result<T, FetchError> {
        if let Err(FetchError::Unavailable { .. }) = &outcome {
            locked(&self.unavailable).insert((source.package.clone(), source.version.clone()));
        }
        if outcome.is_err() {
            let mut failed = locked(&self.failed);
            failed.push(source.fetch.clone());
            // The solver asks about the branch, not the commit that it was pinned to.
            if let Fetch::Git(git) = &source.fetch {
                failed.push(Fetch::Git(Git {
                    commit: None,
                    ..git.clone()
                }));
            }
        }
        outcome
    }
}

impl Source {
    /// The main source of `package@version`, from [`Recipe::source_of`] or [`Recipe::sources`].
    pub fn new(recipe: &Recipe, version: impl ToString, fetch: Fetch) -> Self {
        let package = recipe.rules.name.to_string();
        Self {
            name: package.clone(),
            package,
            version: version.to_string(),
            fetch,
            manual: recipe.manual_download.clone(),
        }
    }

    /// A resource of `package@version`.
    pub fn of_resource(
        recipe: &Recipe,
        version: impl ToString,
        resource: &hstore_loader::Resource,
    ) -> Self {
        let name = if resource.name.is_empty() {
            "resource"
        } else {
            &resource.name
        };
        let source = Self::new(recipe, version, resource.fetch.clone());
        // A licence that bars downloading the main source seldom covers what goes with it.
        let is_remote = match &source.fetch {
            Fetch::Archive(archive) => archive
                .urls
                .iter()
                .any(|url| names::local_path(url).is_none()),
            _ => false,
        };
        Self {
            name: name.to_owned(),
            manual: if is_remote {
                None
            } else {
                source.manual.clone()
            },
            ..source
        }
    }

    /// A patch of `package@version` that is on a server.
    pub fn of_patch(package: &str, version: &str, archive: &Archive) -> Self {
        let name = names::file_name(archive)
            .split('?')
            .next()
            .unwrap_or_default();
        Self {
            package: package.to_owned(),
            name: name.to_owned(),
            version: version.to_owned(),
            fetch: Fetch::Archive(archive.clone()),
            manual: None,
        }
    }

    /// A file of settings that a project includes.
    pub fn of_settings(archive: Archive) -> Self {
        Self::of_patch("include", "", &archive)
    }

    /// The checksum or commit that names its contents. `None` while it names only a place whose
    /// contents may change.
    pub fn identity(&self) -> Option<&str> {
        match &self.fetch {
            Fetch::Archive(archive) => archive.checksum.as_ref().map(Checksum::hex),
            Fetch::Git(git) => git.commit.as_deref(),
            Fetch::Nothing => Some(""),
            Fetch::Unsupported(_) => None,
        }
    }

    /// Whether it has an [identity](Self::identity).
    pub fn is_pinned(&self) -> bool {
        self.identity().is_some()
    }

    /// Its name in messages: `zlib@1.3`, or `fix.patch of zlib@1.3`.
    pub fn title(&self) -> String {
        let Self {
            package,
            name,
            version,
            ..
        } = self;
        if version.is_empty() {
            name.clone()
        } else if name == package {
            format!("{package}@{version}")
        } else {
            format!("{name} of {package}@{version}")
        }
    }
}

/// Ignores poisoning: each update is one insertion, so a panic leaves nothing half done.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
