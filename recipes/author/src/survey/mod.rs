//! What a source tree says of itself. Its files are only read, so whatever they compute is missed.

mod autoconf;
mod calls;
mod cmake;
mod licence;
mod meson;
mod python;

use std::io::Read;
use std::path::{Path, PathBuf};

use hstore_spec::DepTypes;
use walkdir::WalkDir;

/// How much of one file is read.
const FILE_LIMIT: u64 = 2 << 20;

/// Folders that hold what is not the package itself.
const ASIDE: &str = "3rdparty bench benchmark benchmarks contrib demo demos doc docs example \
    examples extern external fuzz samples subprojects test testing tests third-party third_party \
    thirdparty vendor";

/// A way to build, with a class of that name for recipes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum BuildSystem {
    Autotools,
    Cargo,
    CMake,
    #[default]
    Generic,
    Go,
    Makefile,
    Meson,
    Perl,
    Python,
    R,
}

impl BuildSystem {
    /// Every one.
    pub const ALL: [Self; 10] = [
        Self::Autotools,
        Self::Cargo,
        Self::CMake,
        Self::Generic,
        Self::Go,
        Self::Makefile,
        Self::Meson,
        Self::Perl,
        Self::Python,
        Self::R,
    ];

    /// Its module among the build systems.
    pub fn name(self) -> &'static str {
        self.names().0
    }

    pub(crate) fn class(self) -> &'static str {
        self.names().1
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Autotools => ("autotools", "AutotoolsPackage"),
            Self::Cargo => ("cargo", "CargoPackage"),
            Self::CMake => ("cmake", "CMakePackage"),
            Self::Generic => ("generic", "Package"),
            Self::Go => ("go", "GoPackage"),
            Self::Makefile => ("makefile", "MakefilePackage"),
            Self::Meson => ("meson", "MesonPackage"),
            Self::Perl => ("perl", "PerlPackage"),
            Self::Python => ("python", "PythonPackage"),
            Self::R => ("r", "RPackage"),
        }
    }

    /// What stands before the names of its packages.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Perl => "perl-",
            Self::Python => "py-",
            Self::R => "r-",
            _ => "",
        }
    }

    /// The attribute that tells it to work in a folder of the source.
    pub(crate) fn directory_attribute(self) -> Option<&'static str> {
        match self {
            Self::Autotools => Some("configure_directory"),
            Self::CMake => Some("root_cmakelists_dir"),
            Self::Meson => Some("root_mesonlists_dir"),
            Self::Makefile | Self::Python => Some("build_directory"),
            _ => None,
        }
    }
}

/// What a source tree says.
#[derive(Debug, Default)]
pub struct Survey {
    /// The likeliest build system, or the one that was asked for.
    pub system: BuildSystem,
    /// The others whose files it has.
    pub other_systems: Vec<BuildSystem>,
    /// The folder that holds the build system's files, unless it is the top one.
    pub subdirectory: Option<String>,
    /// What the project calls itself.
    pub name: Option<String>,
    /// Its version.
    pub version: Option<String>,
    /// One line about it.
    pub description: Option<String>,
    /// Its page.
    pub homepage: Option<String>,
    /// An SPDX expression.
    pub licence: Option<String>,
    /// What it asks for, compilers included.
    pub needs: Vec<Need>,
    /// The options that a recipe should set.
    pub switches: Vec<(String, Switch)>,
}

/// Something that a build file asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Need {
    /// What sort of name it has.
    pub kind: Kind,
    /// Its name there.
    pub name: String,
    /// The versions that will do, such as `@1.2:`, or nothing.
    pub versions: String,
    /// How it is needed.
    pub types: DepTypes,
    /// When it is needed, as a spec, or nothing.
    pub when: String,
    /// Whether every build fails without it.
    pub is_required: bool,
}

/// The sorts of name that build files use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A recipe or a virtual.
    Recipe,
    /// A package, as CMake, Meson or pkg-config name it.
    Package,
    /// A library, as named after `-l`.
    Library,
    /// A header.
    Header,
    /// A program.
    Tool,
    /// A Python distribution.
    Python,
}

/// How a recipe sets an option of the build system.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Switch {
    /// On only under `--test`.
    Tests,
    /// Off, since it makes documentation or turns warnings into errors.
    Off,
}

impl Survey {
    /// Reads the tree at `root`, as one of `system` if that is given.
    pub fn of(root: &Path, system: Option<BuildSystem>) -> Self {
        let top = Tree(root.to_owned());
        let fits = |tree: &Tree| {
            tree.systems()
                .iter()
                .any(|it| system.is_none_or(|one| one == *it))
        };
        let inner = [
            "src",
            "source",
            "cmake",
            "build/cmake",
            "build/meson",
            "python",
        ]
        .into_iter();
        let subdirectory = inner
            .filter(|_| !fits(&top))
            .find(|it| fits(&Tree(root.join(it))));
        let tree = Tree(root.join(subdirectory.unwrap_or_default()));
        let mut other_systems = tree.systems();
        let system = system
            .or(other_systems.first().copied())
            .unwrap_or_default();
        other_systems.retain(|other| *other != system);
        let mut survey = Self {
            system,
            other_systems,
            subdirectory: subdirectory.map(Into::into),
            ..Self::default()
        };
        match system {
            BuildSystem::Autotools => autoconf::read(&tree, &mut survey),
            BuildSystem::CMake => cmake::read(&tree, &mut survey),
            BuildSystem::Meson => meson::read(&tree, &mut survey),
            BuildSystem::Python => python::read(&tree, &mut survey),
            _ => survey.need_languages_of(&tree),
        }
        survey.licence = survey.licence.take().or_else(|| licence::of(&top));
        survey
            .homepage
            .take_if(|page| !pattern!(r"^https?://[^\s$@]+$").is_match(page));
        survey
            .version
            .take_if(|text| !pattern!(r"^\d[\w.-]*$").is_match(text));
        survey
            .name
            .take_if(|name| !pattern!(r"^[\w .+-]+$").is_match(name));
        survey
            .description
            .take_if(|text| text.is_empty() || text.contains("${"));
        survey
    }

    /// Notes a need, unless its name is computed or the C library meets it.
    fn need(&mut self, kind: Kind, name: &str, is_required: bool) -> Option<&mut Need> {
        let system = pattern!(
            r"(?i)^(m|c|dl|rt|nsl|socket|resolv|util|atomic|p?threads?|openmp|gomp|iconv|intl|ws2_32|sh|sed|grep|awk|perl|ar|ld|nm|ranlib|strip|rm|mv|cp|ln|cat|env|make|bash|git|(sys/|std)\w+\.h|(math|pthread|unistd|dlfcn|fcntl|string|limits|errno)\.h)$"
        );
        let is_system = kind != Kind::Recipe && kind != Kind::Python && system.is_match(name);
        if is_system || !pattern!(r"^\w[\w./+-]*$").is_match(name) {
            return None;
        }
        let types = match kind {
            Kind::Recipe | Kind::Tool | Kind::Python => DepTypes::BUILD,
            Kind::Package | Kind::Library | Kind::Header => DepTypes::BUILD | DepTypes::LINK,
        };
        let (versions, when) = Default::default();
        self.needs.push(Need {
            kind,
            name: name.into(),
            versions,
            types,
            when,
            is_required,
        });
        self.needs.last_mut()
    }

    /// Notes the modules in a list for pkg-config, such as `glib-2.0 >= 2.50 zlib`.
    fn need_modules(&mut self, list: &str, is_required: bool) {
        let module = pattern!(r"([^\s<>=,]+)(?:\s*([<>!]?=|[<>])\s*([^\s,]+))?");
        for found in module.captures_iter(list) {
            if self.need(Kind::Package, &found[1], is_required).is_some() || found[1].contains('$')
            {
                self.need(Kind::Recipe, "pkgconfig", true);
            }
        }
    }

    /// Notes the language that CMake or Meson call `name`.
    fn need_language(&mut self, name: &str, is_required: bool) {
        let language = match &*name.to_lowercase() {
            "c" | "asm" => "c",
            "cxx" | "cpp" => "cxx",
            "fortran" => "fortran",
            "cuda" => "cuda",
            _ => return,
        };
        self.need(Kind::Recipe, language, is_required);
    }

    /// Notes the languages that the package's own files are written in.
    fn need_languages_of(&mut self, tree: &Tree) {
        for file in tree.files() {
            match file
                .extension()
                .and_then(|it| it.to_str())
                .unwrap_or_default()
            {
                "c" | "pyx" | "xs" => self.need_language("c", true),
                "cc" | "cpp" | "cxx" | "C" => self.need_language("cxx", true),
                "f" | "F" | "f90" | "F90" | "f95" | "f03" => self.need_language("fortran", true),
                _ => {}
            }
        }
    }

    /// Notes a boolean option, if it is one that recipes set.
    fn offer_switch(&mut self, name: &str, is_on: bool) {
        let tests = pattern!(
            r"(?i)^([a-z0-9]+[_-])??((build|enable|with)[_-]?)?([a-z0-9]+[_-]|unit)?test(s|ing)?$"
        );
        let unwanted = pattern!(
            r"(?i)^([a-z0-9]+[_-])??((build|enable|with)[_-]?)?((gtk[_-])?doc(s|umentation)?|doxygen|werror)$"
        );
        let is_negated = pattern!(
            r"(?i)(^|[_-])(no|disable|skip|without|install|installed|fuzz|long|slow|extra)[_-]"
        )
        .is_match(name);
        if is_negated || self.switches.iter().any(|(known, _)| known == name) {
            return;
        }
        if tests.is_match(name) {
            self.switches.push((name.into(), Switch::Tests));
        } else if is_on && unwanted.is_match(name) {
            self.switches.push((name.into(), Switch::Off));
        }
    }
}

/// A folder of source.
struct Tree(PathBuf);

impl Tree {
    fn has(&self, name: &str) -> bool {
        self.0.join(name).is_file()
    }

    /// The start of a file. One that is absent is empty, as is one that a link leads out to.
    fn read(&self, name: impl AsRef<Path>) -> String {
        let mut bytes = Vec::new();
        if let (Ok(root), Ok(path)) = (
            fs_err::canonicalize(&self.0),
            fs_err::canonicalize(self.0.join(name)),
        ) && path.starts_with(root)
            && path.is_file()
            && let Ok(file) = fs_err::File::open(path)
        {
            // What cannot be read says nothing.
            let _ = file.take(FILE_LIMIT).read_to_end(&mut bytes);
        }
        String::from_utf8_lossy(&bytes).replace('\r', "")
    }

    /// The files of the package itself, from the top.
    fn files(&self) -> impl Iterator<Item = PathBuf> {
        let walk = WalkDir::new(&self.0)
            .min_depth(1)
            .sort_by_file_name()
            .into_iter();
        let own = walk.filter_entry(|item| !is_aside(&item.file_name().to_string_lossy()));
        let files = own.flatten().filter(|item| !item.file_type().is_dir());
        files.filter_map(|item| Some(item.path().strip_prefix(&self.0).ok()?.to_owned()))
    }

    /// The build systems whose files it has, likeliest first.
    fn systems(&self) -> Vec<BuildSystem> {
        let any = |names: &[&str]| names.iter().any(|name| self.has(name));
        let is_python = any(&["setup.py"])
            || pattern!(r"(?m)^\[(build-system|project)\]").is_match(&self.read("pyproject.toml"));
        let drives_others = any(&["PKG-INFO"])
            || pattern!("scikit.build|mesonpy|maturin").is_match(&self.read("pyproject.toml"));
        let signs = [
            (BuildSystem::Python, is_python && drives_others),
            (BuildSystem::R, any(&["DESCRIPTION"]) && any(&["NAMESPACE"])),
            // A release that ships a generated script was made and tested with it.
            (
                BuildSystem::Autotools,
                self.read("configure").contains("Generated by GNU Autoconf"),
            ),
            (BuildSystem::CMake, any(&["CMakeLists.txt"])),
            (BuildSystem::Meson, any(&["meson.build"])),
            (
                BuildSystem::Autotools,
                any(&["configure", "configure.ac", "configure.in"]),
            ),
            (BuildSystem::Python, is_python),
            (BuildSystem::Perl, any(&["Makefile.PL", "Build.PL"])),
            (BuildSystem::Cargo, any(&["Cargo.toml"])),
            (BuildSystem::Go, any(&["go.mod"])),
            (
                BuildSystem::Makefile,
                any(&["Makefile", "makefile", "GNUmakefile"]),
            ),
        ];
        let mut systems = Vec::new();
        for (system, is_shown) in signs {
            if is_shown && !systems.contains(&system) {
                systems.push(system);
            }
        }
        systems
    }
}

fn is_aside(folder: &str) -> bool {
    folder.starts_with('.')
        || matches!(folder, "_build" | "_install")
        || ASIDE
            .split(' ')
            .any(|name| folder.eq_ignore_ascii_case(name))
}

/// `@1.2:` if `text` starts with such a number, and otherwise nothing.
fn at_least(text: &str) -> String {
    let number = pattern!(r"^\d+(\.\d+)*").find(text.trim());
    number.map_or_else(String::new, |number| format!("@{}:", number.as_str()))
}
