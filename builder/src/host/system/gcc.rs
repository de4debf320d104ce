//! The system's own gcc, of which each language is a layer.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hstore_diagnostic::Logged;
use hstore_spec::{LANGUAGES, Version};
use serde::{Deserialize, Serialize};

use crate::host::database::Database;
use crate::host::error::Result;
use crate::host::files::{FileKind, Layers, Selection};
use crate::host::probe::{self, command, name_of, stdout_of};

/// What tells the files of one of gcc's languages from the rest.
struct Frontend {
    driver: &'static str,
    alias: &'static str,
    /// The compiler proper, and the libraries that each program is linked with.
    files: &'static [&'static str],
    /// Programs that are installed beside the driver, with the same suffix.
    companions: &'static [&'static str],
    /// How the names of its files in gcc's own directories start.
    marks: &'static [&'static str],
}

/// In the order of [`LANGUAGES`].
const FRONTENDS: [Frontend; 3] = [
    Frontend {
        driver: "gcc",
        alias: "cc",
        files: &["cc1", "libgcc.a"],
        companions: &["cpp", "gcc-ar", "gcc-nm", "gcc-ranlib", "gcov"],
        marks: &[],
    },
    Frontend {
        driver: "g++",
        alias: "c++",
        files: &["cc1plus", "libstdc++.so"],
        companions: &[],
        marks: &["cc1plus", "g++", "libstdc++", "libsupc++"],
    },
    Frontend {
        driver: "gfortran",
        alias: "f95",
        files: &["f951", "libgfortran.so"],
        companions: &[],
        marks: &["f951", "finclude", "libgfortran", "libcaf", "ISO_Fortran"],
    },
];

/// How names in gcc's directories start that none of our languages needs.
const FOREIGN_MARKS: [&str; 13] = [
    "32",
    "x32",
    "ada",
    "gnat",
    "go1",
    "libgo.",
    "d21",
    "libgphobos",
    "cc1obj",
    "libobjc",
    "cc1gm2",
    "m2",
    "plugin",
];

/// The source packages that gcc requires and the base holds, however they are split.
const BASE_SOURCES: [&str; 4] = ["binutils", "glibc", "make", "make-dfsg"];

/// One version of gcc in /usr.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::host) struct Gcc {
    pub(in crate::host) version: Version,
    /// By language. There is always one for C, on whose layer the others lie.
    pub(in crate::host) drivers: BTreeMap<String, Driver>,
}

/// The program for one language.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::host) struct Driver {
    pub(in crate::host) program: PathBuf,
    pub(in crate::host) layer: String,
}

impl Gcc {
    /// The layers that a build in `language` needs.
    pub(in crate::host) fn layers(&self, language: &str) -> Option<Vec<String>> {
        let mut layers = vec![
            self.drivers.get("c")?.layer.clone(),
            self.drivers.get(language)?.layer.clone(),
        ];
        layers.dedup();
        Some(layers)
    }
}

/// Adds the versions and languages that are in `directory` and not `known`, and changes nothing else.
pub(super) fn discover<'a>(
    directory: &Path,
    known: &mut Vec<Gcc>,
    base: &str,
    database: impl Fn() -> Result<&'a Database>,
    layers: &Layers,
) -> Result<()> {
    let programs = probe::children(directory);
    for (language, frontend) in LANGUAGES.into_iter().zip(&FRONTENDS) {
        for (program, version) in frontend.drivers(&programs) {
            if language == "c" && !known.iter().any(|gcc| gcc.version == version) {
                known.push(Gcc {
                    version: version.clone(),
                    drivers: BTreeMap::new(),
                });
            }
            let Some(gcc) = known.iter_mut().find(|gcc| gcc.version == version) else {
                continue;
            };
            if gcc.drivers.contains_key(language) {
                continue;
            }
            let below = std::iter::once(base).chain(gcc.drivers.get("c").map(|c| c.layer.as_str()));
            let below = below
                .map(|digest| layers.get(digest))
                .collect::<Result<Vec<_>>>()?;
            let layer = frontend
                .select(&program, database()?)
                .above(&below.iter().collect::<Vec<_>>())?;
            gcc.drivers.insert(
                language.to_owned(),
                Driver {
                    program,
                    layer: layers.record(&layer)?,
                },
            );
        }
    }
    Ok(())
}

impl Frontend {
    /// The working drivers among `programs`, such as `gcc` and `gcc-13`: the plain name first.
    fn drivers(&self, programs: &[PathBuf]) -> Vec<(PathBuf, Version)> {
        let is_version = |suffix: &str| {
            suffix
                .bytes()
                .all(|byte| byte.is_ascii_digit() || byte == b'.')
        };
        let is_driver = |program: &&PathBuf| {
            let suffix = name_of(program).strip_prefix(self.driver);
            suffix.is_some_and(|suffix| {
                suffix.is_empty() || suffix.strip_prefix('-').is_some_and(is_version)
            })
        };
        let describe = |program: &PathBuf| {
            // A driver can be installed without its compiler, and clang can pose as one.
            locate(program, self.files[0])?;
            let version = stdout_of(command(program).args(["-dumpfullversion", "-dumpversion"]))?;
            Some((program.clone(), version.parse().ok()?))
        };
        programs
            .iter()
            .filter(is_driver)
            .filter_map(describe)
            .collect()
    }

    fn select(&self, driver: &Path, database: &Database) -> Selection {
        let suffix = &name_of(driver)[self.driver.len()..];
        let companions = self
            .companions
            .iter()
            .map(|name| driver.with_file_name(format!("{name}{suffix}")));
        let programs: Vec<_> = companions.chain([driver.to_owned()]).collect();
        let files: Vec<_> = self
            .files
            .iter()
            .filter_map(|name| locate(driver, name))
            .collect();
        let headers = if self.driver == "g++" {
            cxx_header_directories(driver)
        } else {
            Vec::new()
        };

        let mut selection = Selection::default();
        selection.extend(&programs);
        headers
            .iter()
            .for_each(|directory| selection.add_tree(directory, |_| false));
        // The link `libstdc++.so` belongs to the compiler; what it leads to may be a newer gcc's.
        let packages = database.owners(programs.iter().chain(&files));
        if packages.is_empty() {
            self.add_by_name(&mut selection, &files);
        }
        // Distributions split gcc as they like: Red Hat's gfortran links libquadmath-devel's files.
        let packages = database.with_requirements(packages, |package| {
            !package.is_replaced_by_base() && !BASE_SOURCES.contains(&package.source.as_str())
        });
        selection.extend(
            database
                .files_of(packages)
                .filter(|path| !name_of(path).contains("lto-dump")),
        );
        if suffix.is_empty() {
            selection.create(
                driver.with_file_name(self.alias),
                FileKind::Link(self.driver.into()),
            );
        }
        selection
    }

    /// Takes gcc's own directories, less what is marked as another language's.
    fn add_by_name(&self, selection: &mut Selection, files: &[PathBuf]) {
        let others = FRONTENDS.iter().filter(|other| other.driver != self.driver);
        let marks: Vec<_> = others
            .flat_map(|other| other.marks)
            .chain(&FOREIGN_MARKS)
            .collect();
        selection.extend(files);
        let directories = files
            .iter()
            .filter_map(|file| file.parent().map(probe::real));
        for directory in directories.filter(|path| path.iter().any(|part| part == "gcc")) {
            selection.add_tree(directory, |name| {
                marks.iter().any(|mark| name.starts_with(*mark))
            });
        }
    }
}

/// Where `driver` finds one of its own programs or libraries.
fn locate(driver: &Path, name: &str) -> Option<PathBuf> {
    let question = if name.contains('.') {
        "-print-file-name"
    } else {
        "-print-prog-name"
    };
    let path = PathBuf::from(stdout_of(
        command(driver).arg(format!("{question}={name}")),
    )?);
    (path.is_absolute() && path.exists()).then_some(path)
}

fn cxx_header_directories(driver: &Path) -> Vec<PathBuf> {
    let output = command(driver)
        .args(["-E", "-v", "-x", "c++", "/dev/null"])
        .logged()
        .output();
    let report = output.map(|output| output.stderr).unwrap_or_default();
    let report = String::from_utf8_lossy(&report);
    let listed = report
        .lines()
        .skip_while(|line| !line.starts_with("#include <"));
    listed
        .filter(|line| line.starts_with(" /") && line.contains("/c++"))
        .map(|line| line.trim().into())
        .collect()
}

#[cfg(test)]
mod tests {
    use hstore_store::disk;

    use super::*;
    use crate::host::{Options, PackageDatabase};

    /// Red Hat's packages, each with its source, its files and what it requires.
    const RED_HAT: [(&str, &str, &str, &str); 9] = [
        (
            "gcc",
            "gcc",
            "gcc cc1 libgcc.a",
            "libgomp glibc-devel binutils",
        ),
        ("libgomp", "gcc", "libgomp.so.1", ""),
        (
            "gcc-c++",
            "gcc",
            "g++ cc1plus libstdc++.so",
            "gcc libstdc++-devel",
        ),
        ("libstdc++-devel", "gcc", "libstdc++fs.a", ""),
        (
            "gcc-gfortran",
            "gcc",
            "gfortran f951 libgfortran.so",
            "gcc libquadmath-devel",
        ),
        (
            "libquadmath-devel",
            "gcc",
            "libquadmath.so quadmath.h",
            "gcc",
        ),
        ("glibc-devel", "glibc", "stdio.h", "zlib-devel"),
        ("binutils", "binutils", "gprof", ""),
        ("zlib-devel", "zlib", "zlib.h", ""),
    ];

    #[test]
    fn a_layer_holds_what_its_packages_require_but_not_the_base_or_another_language() {
        let scratch = tempfile::tempdir().unwrap();
        let top = probe::real(scratch.path());
        let mut answer_of_rpm = String::new();
        for (name, source, files, required) in RED_HAT {
            answer_of_rpm += &format!("N{name}\nS{source}-8.5.0-1.el8.src.rpm\n");
            for file in files.split(' ').map(|file| top.join(file)) {
                disk::write(&file, "").unwrap();
                answer_of_rpm += &format!("F{}\n", file.display());
            }
            for name in required.split_whitespace() {
                answer_of_rpm += &format!("R{name}\n");
            }
            answer_of_rpm.push('\n');
        }
        let database = Database::of_rpm_answer(&answer_of_rpm);
        let files = RED_HAT.iter().flat_map(|package| package.2.split(' '));
        let held = FRONTENDS.each_ref().map(|frontend| {
            let selection = frontend.select(&top.join(frontend.driver), &database);
            let layer = selection.above(&[]).unwrap();
            let held = files.clone().filter(|file| layer.contains(&top.join(file)));
            held.collect::<Vec<_>>().join(" ")
        });
        let c = "gcc cc1 libgcc.a libgomp.so.1";
        assert_eq!(
            held,
            [
                c.to_owned(),
                format!("{c} g++ cc1plus libstdc++.so libstdc++fs.a"),
                format!("{c} gfortran f951 libgfortran.so libquadmath.so quadmath.h"),
            ]
        );
    }

    #[test]
    fn what_is_installed_later_is_added_and_changes_no_layer() {
        let scratch = tempfile::tempdir().unwrap();
        let top = probe::real(scratch.path());
        let install = |driver: &str, compiler: &str, version: &str| {
            let compiler = top.join("lib/gcc").join(version).join(compiler);
            let script = format!(
                "#!/bin/sh\ncase $1 in -dump*) echo {version} ;; -print-prog*) echo {compiler:?} ;; esac"
            );
            disk::write(&compiler, "").unwrap();
            // A shell writes it: a file that this process held open could be busy in another test's child.
            let write = r#"mkdir -p "${0%/*}"; echo "$1" > "$0"; chmod +x "$0""#;
            stdout_of(
                command("sh")
                    .args(["-c", write])
                    .arg(top.join("bin").join(driver))
                    .arg(script),
            )
            .unwrap();
        };
        let (layers, database) = (
            Layers::new(&Options {
                directory: top.clone(),
                ..Options::default()
            }),
            Database::open(PackageDatabase::None).unwrap(),
        );
        let base = layers
            .record(&Selection::default().above(&[]).unwrap())
            .unwrap();
        let survey = |mut known| {
            discover(
                &top.join("bin"),
                &mut known,
                &base,
                || Ok(&database),
                &layers,
            )
            .unwrap();
            known
        };

        install("gcc", "cc1", "12.2.0");
        let before = survey(Vec::new());
        install("gfortran", "f951", "12.2.0");
        install("gcc-13", "cc1", "13.1.0");
        install("gfortran-14", "f951", "14.1.0");
        let after = survey(before.clone());

        let found = after
            .iter()
            .map(|gcc| format!("{} {:?}", gcc.version, gcc.drivers.keys()));
        assert_eq!(
            Vec::from_iter(found),
            [r#"12.2.0 ["c", "fortran"]"#, r#"13.1.0 ["c"]"#]
        );
        assert_eq!(after[0].layers("c"), before[0].layers("c"));
        assert_eq!(
            survey(Vec::new()),
            after,
            "a machine that had them all from the start agrees"
        );
    }
}
