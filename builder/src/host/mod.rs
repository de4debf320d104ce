//! The parts of the host that builds may use: the base, compilers and externals.
//!
//! All of it is recorded under one directory, which many homes and processes may share:
//!
//! | Path | Holds |
//! |---|---|
//! | `system.json` | The base and the system's gccs |
//! | `surveys/` | The same, as each node that shares the directory last found it |
//! | `externals/` | What has been learnt about each external |
//! | `layers/` | Lists of the host's files, and copies of them |

mod confined_python;
mod copies;
mod database;
mod error;
mod externals;
mod files;
mod link_check;
mod probe;
mod programs;
mod python;
mod records;
mod system;
mod view;

use std::io;
use std::path::PathBuf;
use std::sync::OnceLock;

use hstore_spec::{External, Name, Node, Spec, Value, VariantSpec, Version, VersionSet};

pub use self::confined_python::ConfinedPython;
pub use self::copies::{Copies, DamagedCopy};
use self::database::Database;
pub use self::database::{PackageDatabase, fuzz_databases};
pub use self::error::Error;
use self::error::Result;
pub use self::externals::{Change, Search};
use self::files::Layers;
pub use self::files::{Damage, system_libraries, system_library};
pub use self::link_check::LinkFailure;
pub use self::python::Python;
pub use self::system::Base;
use self::system::{Gcc, System};
pub use self::view::ImpliedCompiler;

/// Where the host's records are kept, and how it is scanned.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Options {
    /// Where records and layers are kept.
    pub directory: PathBuf,
    /// The same directories of other users, whose base is used where it lies.
    pub upstreams: Vec<PathBuf>,
    /// Whether a copy waits until it would survive a power cut.
    pub flush: bool,
    /// The Python for the base, if the system has none.
    pub python: Option<PathBuf>,
    /// The package database to ask.
    pub database: PackageDatabase,
    /// Prefixes that, like /usr, hold many packages, and so are shown file by file.
    pub shared_prefixes: Vec<PathBuf>,
    /// How declared compilers are confined. Its private directories are never shown whole.
    pub sandbox: hstore_sandbox::Options,
    /// The externals that the user or the site declared, and not a project or a lock. Only their
    /// links are followed into a home.
    #[serde(skip)]
    pub own_externals: Vec<Installation>,
}

/// A package that is installed on the host.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Installation {
    /// Its name, its version and the variants that are known.
    pub spec: Spec,
    /// Where it is, and how it is used.
    pub external: External,
}

impl Installation {
    fn name(&self) -> &str {
        self.spec.name.as_deref().unwrap_or_default()
    }
}

/// The host, as it was surveyed.
#[derive(Debug)]
pub struct Host {
    scanner: HostScanner,
    system: System,
}

/// Scans the host, and records the results under [`Options::directory`].
#[derive(Debug)]
struct HostScanner {
    options: Options,
    layers: Layers,
    database: OnceLock<Database>,
}

impl HostScanner {
    fn new(options: Options) -> Self {
        Self {
            layers: Layers::new(&options),
            options,
            database: OnceLock::new(),
        }
    }

    /// The system's Python, or else the one that the settings name.
    fn python(&self) -> Result<Python> {
        Python::of_system().map_or_else(|| Python::find(self.options.python.as_deref()), Ok)
    }

    fn database(&self) -> Result<&Database> {
        if let Some(database) = self.database.get() {
            return Ok(database);
        }
        let database = Database::open(self.options.database)?;
        Ok(self.database.get_or_init(|| database))
    }
}

impl Host {
    /// Reads the survey of the host, which is made on first use and when a package is installed.
    pub fn open(options: Options) -> Result<Self> {
        let scanner = HostScanner::new(options);
        Ok(Self {
            system: scanner.system()?,
            scanner,
        })
    }

    /// The same host with its base and compilers as they are today. Hashes may change.
    pub fn refreshed(&self) -> Result<Self> {
        let scanner = HostScanner::new(self.scanner.options.clone());
        let system = scanner.survey(true)?;
        scanner.drop_lost_copies(&system)?;
        Ok(Self { scanner, system })
    }

    /// How one of the [`externals`](Self::externals) of an `older` survey differs in this one.
    pub fn compare_compiler(&self, older: &Self, compiler: &Installation) -> Option<Change> {
        let is_meant = |gcc: &&Gcc| Installation::from(*gcc) == *compiler;
        let old = older.system.compilers.iter().find(is_meant)?;
        match self
            .system
            .compilers
            .iter()
            .find(|new| new.version == old.version)
        {
            Some(new) => (new != old).then_some(Change::Interface),
            None => Some(Change::Gone),
        }
    }

    /// Deletes the copies that this survey does not use. No build may be running on them.
    pub fn remove_unused_layers(&self) -> Result<()> {
        Ok(self.scanner.layers.remove_all_but(&self.system.layers())?)
    }

    /// What every isolated build sees.
    pub fn base(&self) -> &Base {
        &self.system.base
    }

    /// What stands for the base in a hash.
    pub fn base_digest(&self) -> &str {
        &self.system.base.digest
    }

    /// The interpreter that runs a build's phases, inside the sandbox and outside.
    ///
    /// A build that is not `isolated` sees the live system, where another may have replaced it.
    pub fn python(&self, isolated: bool) -> Result<PathBuf> {
        let recorded = &self.system.base.python;
        if isolated || recorded.is_file() {
            return Ok(recorded.clone());
        }
        Ok(self.scanner.python()?.executable)
    }

    /// The version of the libc that installed programs run on here. The base's may be older.
    pub fn libc_version(&self) -> Version {
        hstore_sandbox::running_libc()
    }

    /// What need not be declared: each gcc in /usr, the default one first, and glibc.
    pub fn externals(&self) -> Vec<Installation> {
        let glibc = Installation {
            spec: Spec {
                versions: VersionSet::exact(self.base().libc.clone()),
                ..Spec::named("glibc")
            },
            external: External {
                prefix: "/usr".into(),
                ..External::default()
            },
        };
        self.system
            .compilers
            .iter()
            .map(Installation::from)
            .chain([glibc])
            .collect()
    }
}

impl From<&Gcc> for Installation {
    fn from(gcc: &Gcc) -> Self {
        let languages = gcc
            .drivers
            .keys()
            .map(|name| if name == "cxx" { "c++" } else { name });
        let languages = VariantSpec {
            name: "languages".into(),
            wanted: hstore_spec::Wanted::parse(&languages.collect::<Vec<_>>().join(","), true),
            propagate: false,
        };
        let programs = gcc
            .drivers
            .iter()
            .map(|(name, driver)| (name.into(), driver.program.clone()));
        Self {
            spec: Spec {
                versions: VersionSet::exact(gcc.version.clone()),
                variants: [languages].into_iter().collect(),
                ..Spec::named("gcc")
            },
            external: External {
                prefix: "/usr".into(),
                compilers: programs.collect(),
                ..External::default()
            },
        }
    }
}

/// What stands for an external in a hash: its spec, prefix, sonames, and settings for builds.
///
/// Its contents do not count, so a security patch keeps its dependents valid. Nor do a compiler's
/// languages, so installing one more rebuilds nothing.
pub fn external_identity(node: &Node) -> String {
    let external = node.external.as_deref().cloned().unwrap_or_default();
    let is_compiler = !external.compilers.is_empty();
    let counts = |name: &&Name| !(is_compiler && *name == "languages");
    let variants = node.variants.iter().filter(|(name, _)| counts(name));
    let variants = variants.map(|(name, value): (_, &Value)| format!("variant {name}={value}"));
    let flags = node.flags.iter().chain(&external.flags);
    let words = [
        node.name.to_string(),
        node.version.to_string(),
        external.prefix.display().to_string(),
    ]
    .into_iter()
    .chain(variants)
    .chain(flags.map(|(name, flags)| format!("flags {name}={}", flags.join(" "))))
    .chain(
        external
            .sonames
            .iter()
            .map(|soname| format!("soname {soname}")),
    )
    .chain(
        external
            .extra_rpaths
            .iter()
            .map(|path| format!("rpath {}", path.display())),
    )
    .chain(external.environment.iter().map(externals::describe_change));
    records::digest(words)
}

fn is_read_only(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem
    )
}
