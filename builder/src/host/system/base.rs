//! The base: what recipes assume without saying.
//!
//! Programs are taken by name, so that the base is the same set of tools on every distribution.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::names;
use crate::host::Python;
use crate::host::database::{Database, PackageDatabase};
use crate::host::error::{Error, Result};
use crate::host::files::{FileKind, Layers, Selection, libc_directory};
use crate::host::probe::{self, command, name_of, stdout_of, system_program};
use hstore_sandbox::{HOST_NAME, USER_ID};

/// What is known of the base.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Base {
    /// The digest of its files.
    pub digest: String,
    /// The interpreter that runs the phases.
    pub python: PathBuf,
    /// The version of its glibc.
    pub libc: hstore_spec::Version,
    /// The database that its files were found through.
    pub database: PackageDatabase,
    /// The programs and headers that it should hold and the host lacks.
    pub missing: Vec<String>,
}

impl Base {
    pub(super) fn survey(python: &Python, database: &Database, layers: &Layers) -> Result<Self> {
        let mut selection = Selection::default();
        selection.extend(
            probe::PROGRAM_DIRECTORIES
                .into_iter()
                .chain(["/lib", "/lib64"]),
        );
        add_programs(&mut selection);
        add_libc(&mut selection, database)?;
        add_perl(&mut selection);
        add_python(&mut selection, python)?;
        add_settings(&mut selection);

        let programs = names::ESSENTIAL_PROGRAMS
            .split(' ')
            .filter(|name| system_program(name).is_none());
        let headers = Some("stdio.h").filter(|name| !Path::new("/usr/include").join(name).exists());
        Ok(Self {
            digest: layers.record(&selection.above(&[])?)?,
            python: python.executable.clone(),
            libc: hstore_sandbox::running_libc(),
            database: database.kind,
            missing: programs.chain(headers).map(String::from).collect(),
        })
    }
}

fn add_programs(selection: &mut Selection) {
    for name in names::ESSENTIAL_PROGRAMS
        .split(' ')
        .chain(names::OTHER_PROGRAMS.split(' '))
    {
        // Where /bin is not a link to /usr/bin, scripts use both names.
        selection
            .extend(probe::PROGRAM_DIRECTORIES.map(|directory| Path::new(directory).join(name)));
        // gcc runs the assembler and linker by these names, and Ubuntu's ldconfig is a script.
        selection.extend(system_program(&format!("{}-{name}", probe::multiarch())));
        selection.extend(system_program(&format!("{name}.real")));
    }
    selection.extend(names::MAGIC.split(' '));
}

fn add_libc(selection: &mut Selection, database: &Database) -> Result<()> {
    let system = Path::new("/usr");
    let libc = libc_directory().ok_or(Error::NoLibc)?;
    let directories = probe::library_directories(system)
        .into_iter()
        .chain([libc.clone()]);
    // /usr/lib holds the 32-bit libraries where /usr/lib64 holds the others.
    let directories: Vec<_> = directories
        .filter(|path| path.file_name() == libc.file_name())
        .collect();

    let headers =
        ["stdio.h", "crypt.h", "linux/types.h"].map(|name| system.join("include").join(name));
    let objects = directories
        .iter()
        .flat_map(|path| [path.join("libc.so.6"), path.join("crt1.o")]);
    let packages = database.owners(headers.into_iter().chain(objects));
    if packages.is_empty() {
        for directory in probe::include_directories(system) {
            names::LIBC_HEADERS
                .split(' ')
                .for_each(|name| selection.add_tree(directory.join(name), |_| false));
        }
        let is_libc = |path: &PathBuf| {
            names::LIBC_LIBRARIES
                .split(' ')
                .any(|start| name_of(path).starts_with(start))
        };
        selection.extend(directories.iter().flat_map(probe::children).filter(is_libc));
    }
    selection.extend(
        database
            .files_of(packages)
            .filter(|path| !path.starts_with("/etc")),
    );

    directories
        .iter()
        .for_each(|directory| selection.add_tree(directory.join("gconv"), |_| false));
    for locale in ["/usr/lib/locale/C.utf8", "/usr/lib/locale/C.UTF-8"] {
        selection.add_tree(locale, |_| false);
    }
    // libc loads this to end a thread, and our compiler wrapper needs it.
    selection.add_library("libgcc_s.so.1", &[]);
    // Prebuilt programs count on every host to have this.
    selection.add_library("libstdc++.so.6", &[]);
    Ok(())
}

/// Perl's own modules, and none that were installed beside it.
fn add_perl(selection: &mut Selection) {
    const LIBRARIES: &str =
        r#"print join "\n", @Config{qw(privlibexp archlibexp)}, grep /perl-base$/, @INC"#;
    let ask = |perl| stdout_of(command(perl).args(["-MConfig", "-e", LIBRARIES]));
    for directory in system_program("perl")
        .and_then(ask)
        .unwrap_or_default()
        .lines()
    {
        selection.add_tree(directory, |name| name.ends_with(".pod"));
    }
}

fn add_python(selection: &mut Selection, python: &Python) -> Result<()> {
    const LIBRARIES: &str = "import sys; print(*sys.path, sep='\\n')";
    let executable = &python.executable;
    let libraries = stdout_of(command(executable).args(["-ISc", LIBRARIES]));
    let is_unwanted = |name: &str| {
        name.starts_with("config-") || names::UNWANTED_PYTHON.split(' ').any(|part| part == name)
    };
    for directory in libraries
        .ok_or_else(|| Error::UnfitPython(executable.clone()))?
        .lines()
    {
        selection.add_tree(directory, is_unwanted);
    }
    selection.add(executable);
    selection.create("/usr/bin/python3", FileKind::Link(executable.clone()));
    Ok(())
}

/// `whoami` and Python need a user, and `MPI_Init` an address for the host's name.
fn add_settings(selection: &mut Selection) {
    const DEBIAN_MARK: &str = "/etc/debian_version";
    let files = [
        (
            "passwd",
            format!(
                "hstore:x:{USER_ID}:{USER_ID}::/build:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n"
            ),
        ),
        ("group", format!("hstore:x:{USER_ID}:\nnogroup:x:65534:\n")),
        ("hosts", format!("127.0.0.1 {HOST_NAME}\n::1 {HOST_NAME}\n")),
        (
            "nsswitch.conf",
            "passwd: files\ngroup: files\nhosts: files\n".to_owned(),
        ),
    ];
    for (name, text) in files {
        selection.create(Path::new("/etc").join(name), FileKind::Text(text));
    }
    selection.add("/etc/os-release");
    // By this file CMake chooses `lib` over `lib64`. The point release is left out of the hash.
    if let Ok(release) = fs_err::read_to_string(DEBIAN_MARK) {
        let major = release.split('.').next().unwrap_or_default().trim();
        selection.create(DEBIAN_MARK, FileKind::Text(format!("{major}\n")));
    }
}
