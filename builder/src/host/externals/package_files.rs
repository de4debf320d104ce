//! Which files of a shared prefix, such as /usr, belong to one external.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::host::database::{Database, Package};
use crate::host::files::Selection;
use crate::host::probe::{self, name_of};

/// How deep below `bin` and `lib` a prefix is searched. A vendor's can hold a million files.
const MAX_BINARY_DEPTH: usize = 4;

/// The folders of a prefix that hold programs and libraries.
pub(super) const BINARY_FOLDERS: [&str; 5] = ["bin", "sbin", "lib", "lib64", "libexec"];

/// The files of one external: whole packages where a database knows them, and else what has its name.
pub(super) struct PackageFiles<'a> {
    database: &'a Database,
    packages: BTreeSet<usize>,
    /// Files and trees that no package owns.
    loose: Vec<PathBuf>,
}

impl<'a> PackageFiles<'a> {
    /// Starts from `known_files`, the files that are known to be its own, or else from its `name`.
    pub(super) fn find(
        name: &str,
        prefix: &Path,
        known_files: Vec<PathBuf>,
        database: &'a Database,
    ) -> Self {
        let mut namesakes = namesakes(name, prefix, &known_files);
        let mut packages = database.owners(&known_files);
        let is_system = matches!(probe::real(prefix).to_str(), Some("/" | "/usr"));
        if packages.is_empty() && is_system {
            packages = called(database, &package_names(name));
        }
        if packages.is_empty() {
            packages = database.owners(&namesakes);
        }
        if packages.is_empty() && is_system {
            packages = of_only_series(database, name);
        }
        if packages.is_empty() && is_system && namesakes.is_empty() && known_files.is_empty() {
            packages = called(database, &names_without_maker(name));
        }
        let mut loose: Vec<_> = known_files
            .into_iter()
            .filter(|file| database.owners([file]).is_empty())
            .collect();
        if packages.is_empty() {
            // Not before: a header's owner is the package, but not that of each header it includes.
            add_included_headers(&mut namesakes, prefix);
            loose.extend(namesakes);
        }
        // Distributions split one piece of software into programs, libraries, headers and data.
        let sources: Vec<_> = packages
            .iter()
            .map(|&package| &database.packages[package].source)
            .collect();
        packages.extend(matching(database, |package| {
            sources.contains(&&package.source) && !is_gcc(package)
        }));
        Self {
            database,
            packages,
            loose,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.packages.is_empty() && self.loose.is_empty()
    }

    /// Its version, as the package database has it.
    pub(super) fn version(&self) -> Option<&str> {
        Some(&self.database.packages[*self.packages.first()?].version)
    }

    /// Its own files, without those of what it depends on.
    pub(super) fn own_files(&self) -> Vec<PathBuf> {
        let loose = self
            .loose
            .iter()
            .flat_map(|tree| walkdir::WalkDir::new(tree).sort_by_file_name());
        let loose = loose.flatten().map(walkdir::DirEntry::into_path);
        self.database
            .files_of(self.packages.clone())
            .cloned()
            .chain(loose)
            .collect()
    }

    /// Adds its files and those that it depends on. Other packages' headers come along only if it
    /// is `linked`: Python's development files require zlib's, which running Python does not.
    pub(super) fn select(&self, selection: &mut Selection, linked: bool) {
        let is_wanted = |package: &Package| {
            let is_for_linking = package.name.ends_with("-dev") || package.name.ends_with("-devel");
            !package.is_replaced_by_base()
                && !is_gcc(package)
                && (linked || !is_for_linking || !has_headers(package))
        };
        let needed = self
            .database
            .with_requirements(self.packages.clone(), is_wanted);
        selection.extend(self.database.files_of(needed));
        self.loose
            .iter()
            .for_each(|tree| selection.add_tree(tree, |_| false));
        selection.add_alternatives();
    }
}

/// The system's compiler reaches a build only through its own layers, which are in the hash.
fn is_gcc(package: &Package) -> bool {
    let version = package
        .source
        .strip_prefix("gcc")
        .map(|rest| rest.trim_start_matches('-'));
    version.is_some_and(|version| {
        version == "defaults" || version.bytes().all(|byte| byte.is_ascii_digit())
    })
}

fn has_headers(package: &Package) -> bool {
    package
        .files
        .iter()
        .any(|file| file.starts_with("/usr/include"))
}

fn matching(database: &Database, is_wanted: impl Fn(&Package) -> bool) -> BTreeSet<usize> {
    (0..database.packages.len())
        .filter(|&package| is_wanted(&database.packages[package]))
        .collect()
}

fn called(database: &Database, names: &[String]) -> BTreeSet<usize> {
    matching(database, |package| {
        [&package.name, &package.source]
            .iter()
            .any(|name| names.contains(&name.to_lowercase()))
    })
}

/// The packages of a source that has its release series in its name, as Debian's `boost1.74` has.
/// There are none if several series are installed, since their files must not be mixed.
fn of_only_series(database: &Database, name: &str) -> BTreeSet<usize> {
    let packages = matching(database, |package| {
        let series = package.source.strip_prefix(name).unwrap_or_default();
        let series = series.trim_start_matches('-');
        // Without a dot it may be other software: pcre2 is not pcre.
        series.contains('.') && format!("{}.", package.version).starts_with(&format!("{series}."))
    });
    let source = |&package: &usize| &database.packages[package].source;
    let sources: BTreeSet<_> = packages.iter().map(source).collect();
    match sources.len() {
        1 => packages,
        _ => BTreeSet::new(),
    }
}

/// What distributions call the development files of a library whose recipe has its maker's name in
/// front, as `netlib-lapack`, `intel-tbb` and `util-linux-uuid` do.
fn names_without_maker(name: &str) -> Vec<String> {
    match name.rsplit_once('-') {
        Some((_, library))
            if !["py-", "perl-", "r-"]
                .iter()
                .any(|kind| name.starts_with(kind)) =>
        {
            let names = ["", "lib"]
                .map(|lead| ["dev", "devel"].map(|end| format!("{lead}{library}-{end}")));
            names.concat()
        }
        _ => Vec::new(),
    }
}

/// What distributions call the software whose recipe is called `name`.
fn package_names(name: &str) -> Vec<String> {
    let mut names = vec![
        name.to_owned(),
        format!("{name}-dev"),
        format!("{name}-devel"),
    ];
    match name.split_once('-') {
        Some(("py", module)) => names.push(format!("python3-{module}")),
        Some(("perl", module)) => names.push(format!("lib{module}-perl")),
        _ => names.extend([
            format!("lib{name}"),
            format!("lib{name}-dev"),
            format!("{name}3"),
        ]),
    }
    names
}

/// What is named after the external, or after one of its known files, in the folders of `prefix`.
fn namesakes(name: &str, prefix: &Path, known_files: &[PathBuf]) -> Vec<PathBuf> {
    let stem = |name: &str| name.strip_prefix("lib").unwrap_or(name).to_lowercase();
    let known_stems = known_files
        .iter()
        .map(|file| stem(name_of(file).split('.').next().unwrap_or_default()));
    let mut stems: Vec<_> = known_stems.chain([name.to_owned(), stem(name)]).collect();
    // zlib's library is libz, and gmake's program is make.
    stems.extend(
        name.strip_suffix("lib")
            .or(name.strip_prefix('g').filter(|rest| *rest == "make"))
            .map(String::from),
    );

    let libraries = probe::library_directories(prefix);
    let descriptions = libraries
        .iter()
        .flat_map(|path| [path.join("pkgconfig"), path.join("cmake")]);
    let folders = [
        "bin",
        "sbin",
        "libexec",
        "share",
        "share/pkgconfig",
        "share/aclocal",
    ]
    .map(|name| prefix.join(name));
    let folders = folders
        .into_iter()
        .chain(libraries.clone())
        .chain(descriptions)
        .chain(probe::include_directories(prefix));
    let is_namesake = |path: &PathBuf| {
        let spellings = [name_of(path).to_lowercase(), stem(name_of(path))];
        spellings
            .iter()
            .any(|name| stems.iter().any(|stem| is_named_after(name, stem)))
    };
    let files = folders.flat_map(probe::children);
    files.filter(is_namesake).collect()
}

/// Whether `name` is `stem` with at most an extension or a version: `.so.1`, `-3.25`, `3`.
fn is_named_after(name: &str, stem: &str) -> bool {
    let Some(rest) = name.strip_prefix(stem) else {
        return false;
    };
    // python3 is python, but libz3 is not libz.
    let version = rest.strip_prefix('-').or((stem.len() > 2).then_some(rest));
    let is_version =
        version.is_some_and(|text| text.starts_with(|letter: char| letter.is_ascii_digit()));
    rest.is_empty() || rest.starts_with('.') || rest == "-config" || is_version
}

/// Adds the headers that those among `files` include from beside them, as zlib.h does zconf.h.
fn add_included_headers(files: &mut Vec<PathBuf>, prefix: &Path) {
    let mut next = 0;
    while let Some(file) = files.get(next) {
        next += 1;
        let text = name_of(file)
            .ends_with(".h")
            .then(|| fs_err::read(file).ok())
            .flatten()
            .unwrap_or_default();
        for line in String::from_utf8_lossy(&text).lines() {
            let directive = line
                .trim_start()
                .strip_prefix('#')
                .and_then(|rest| rest.trim_start().strip_prefix("include"));
            let Some(name) = directive.and_then(|rest| rest.split(['"', '<', '>']).nth(1)) else {
                continue;
            };
            let headers = probe::include_directories(prefix).map(|directory| directory.join(name));
            for header in headers
                .into_iter()
                .filter(|header| header.is_file() && !name.contains(".."))
            {
                if !files.contains(&header) {
                    files.push(header);
                }
            }
        }
    }
}

/// The programs and libraries of a prefix that holds one external.
pub(super) fn binaries(prefix: &Path) -> Vec<PathBuf> {
    let folders = BINARY_FOLDERS.map(|name| prefix.join(name));
    let walk = |folder| {
        walkdir::WalkDir::new(folder)
            .max_depth(MAX_BINARY_DEPTH)
            .sort_by_file_name()
    };
    let files = folders
        .into_iter()
        .flat_map(walk)
        .flatten()
        .map(walkdir::DirEntry::into_path);
    files.filter(|file| is_binary(file)).collect()
}

/// Whether `file` is a program or a shared library.
pub(super) fn is_binary(file: &Path) -> bool {
    let is_program = || nix::unistd::access(file, nix::unistd::AccessFlags::X_OK).is_ok();
    (name_of(file).contains(".so") || is_program()) && file.is_file()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_makers_name_is_dropped_from_a_library_but_not_from_a_module() {
        assert_eq!(
            names_without_maker("util-linux-uuid"),
            ["uuid-dev", "uuid-devel", "libuuid-dev", "libuuid-devel"]
        );
        assert_eq!(names_without_maker("py-yaml"), [""; 0]);
    }

    #[test]
    fn a_source_may_have_its_series_in_its_name() {
        let installed = [
            ("libtoy1.74-dev", "toy1.74", "1.74.0"),
            ("libtoy-thread1.74.0", "toy1.74", "1.74.0"),
            ("libtwin5.1", "twin5.1", "5.1.5"),
            ("libtwin5.4", "twin5.4", "5.4.4"),
            ("libother2-dev", "other2", "2.9.14"),
        ];
        let stanzas = installed.map(|(name, source, version)| {
            format!("N{name}\nV{version}\nS{source}-{version}-1.src.rpm\nF/usr/lib/{name}")
        });
        let database = Database::of_rpm_answer(&stanzas.join("\n\n"));
        let find = |name| PackageFiles::find(name, Path::new("/usr"), Vec::new(), &database);
        assert_eq!(find("toy").version(), Some("1.74.0"));
        assert_eq!(
            find("toy").own_files(),
            ["/usr/lib/libtoy-thread1.74.0", "/usr/lib/libtoy1.74-dev"].map(PathBuf::from)
        );
        assert!(find("twin").is_empty() && find("other").is_empty());
    }

    #[test]
    fn without_a_database_a_package_is_told_from_its_neighbours_by_name() {
        let prefix = tempfile::tempdir().unwrap();
        let files = [
            (
                "include/zlib.h",
                "#  include \"zconf.h\"\n#include <absent.h>\n",
            ),
            ("include/zconf.h", "#include <zlib.h>\n"),
            ("include/zstd.h", ""),
            ("lib/libz.so.1", ""),
            ("lib/libz3.so.4", ""),
            ("lib/pkgconfig/zlib.pc", ""),
            ("bin/zip", ""),
        ];
        for (name, text) in files {
            hstore_store::disk::write(prefix.path().join(name), text).unwrap();
        }
        let expected = [
            "lib/libz.so.1",
            "lib/pkgconfig/zlib.pc",
            "include/zlib.h",
            "include/zconf.h",
        ];
        let mut found = namesakes("zlib", prefix.path(), &[]);
        add_included_headers(&mut found, prefix.path());
        assert_eq!(found, expected.map(|name| prefix.path().join(name)));
    }
}
