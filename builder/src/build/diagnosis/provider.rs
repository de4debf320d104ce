//! Finds the package that would supply what a build lacked.

use std::path::PathBuf;

use hstore_loader::Recipes;
use hstore_spec::{DepTypes, Graph, LANGUAGES, Name};
use hstore_store::Store;

use super::MissingRequirement;

/// Packages whose names cannot be guessed from their headers', libraries' or programs' names.
const UNGUESSABLE: &[(&str, &[&str])] = &[
    ("autoconf", &["autoheader", "autom4te", "autoreconf"]),
    ("automake", &["aclocal"]),
    ("bison", &["yacc"]),
    ("blas", &["cblas"]),
    ("bzip2", &["bz2", "bzlib"]),
    ("c", &["cc", "gcc", "clang"]),
    (
        "cxx",
        &["c++", "g++", "clang++", "stdc++", "stdc++fs", "supc++"],
    ),
    ("cuda", &["cudart", "cudatoolkit", "nvcc"]),
    ("elfutils", &["dw", "elf", "gelf", "libelf"]),
    ("fftw", &["fftw3f", "fftw3l"]),
    ("file", &["magic"]),
    ("flex", &["fl", "lex"]),
    ("fortran", &["f77", "f90", "f95", "gfortran"]),
    (
        "gettext",
        &[
            "autopoint",
            "intl",
            "libintl",
            "msgfmt",
            "msgmerge",
            "xgettext",
        ],
    ),
    ("glib", &["gio", "gmodule", "gobject", "gthread"]),
    ("googletest", &["gmock", "gtest"]),
    ("groff", &["nroff", "soelim"]),
    ("jpeg", &["jpeglib", "libjpeg"]),
    ("libtool", &["libtoolize", "ltdl"]),
    ("libxml2", &["libxml", "xmllint"]),
    ("libxslt", &["xsltproc"]),
    ("mpi", &["mpic++", "mpicc", "mpicxx", "mpif90", "mpifort"]),
    (
        "ncurses",
        &["curses", "ncursesw", "term", "termcap", "tinfo"],
    ),
    ("netcdf-c", &["netcdf"]),
    ("numactl", &["numa", "numaif"]),
    ("openssl", &["crypto", "libcrypto", "libssl", "ssl"]),
    ("pkgconfig", &["pkg-config"]),
    ("rdma-core", &["ibverbs", "infiniband", "rdmacm"]),
    ("rust", &["cargo", "rustc"]),
    ("texinfo", &["makeinfo", "texi2any"]),
    ("xz", &["liblzma", "lzma"]),
    ("zlib", &["z", "zconf"]),
];

/// A dependency that a recipe should have declared.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MissingDependency {
    /// The package or virtual.
    pub package: Name,
    /// How it is needed.
    pub types: DepTypes,
}

impl MissingDependency {
    pub(crate) fn new(package: Name, missing: &MissingRequirement) -> Self {
        let is_linked = matches!(
            missing,
            MissingRequirement::Header(_)
                | MissingRequirement::Library(_)
                | MissingRequirement::Package(_)
        );
        let types = if is_linked && !LANGUAGES.contains(&package.as_str()) {
            DepTypes::BUILD | DepTypes::LINK
        } else {
            DepTypes::BUILD
        };
        Self { package, types }
    }

    /// As an item of the setting `packages.NAME.dependencies`.
    pub fn to_toml(&self) -> String {
        if self.types == DepTypes::BUILD {
            format!(r#"{{spec = "{}", type = "build"}}"#, self.package)
        } else {
            format!(r#""{}""#, self.package)
        }
    }
}

/// What would supply a missing requirement.
#[derive(Debug)]
pub(crate) enum Remedy {
    /// These dependencies, of which there is at least one.
    Declare(Vec<MissingDependency>),
    /// The likeliest package is a dependency already.
    AlreadyDeclared,
    Unknown,
}

/// Where to look for a provider.
#[derive(Clone, Copy)]
pub(crate) struct Catalogue<'a> {
    /// An installed entry that has the very file is the best evidence.
    pub(crate) store: &'a Store,
    /// Otherwise a recipe with a likely name will do.
    pub(crate) recipes: &'a Recipes,
    /// The plan's graph, and the position of the build that failed.
    pub(crate) graph: &'a Graph,
    pub(crate) position: usize,
}

impl Catalogue<'_> {
    pub(crate) fn remedy(&self, missing: &MissingRequirement) -> Remedy {
        let packages: Vec<Name> = match missing {
            MissingRequirement::BuildTools(names) => names.iter().map(Name::from).collect(),
            _ => self.provider(missing).into_iter().collect(),
        };
        if packages.is_empty() {
            return Remedy::Unknown;
        }
        let new: Vec<_> = packages
            .into_iter()
            .map(|package| MissingDependency::new(package, missing))
            .filter(|dependency| !self.is_declared(dependency))
            .collect();
        if new.is_empty() {
            Remedy::AlreadyDeclared
        } else {
            Remedy::Declare(new)
        }
    }

    /// The package or virtual that most likely supplies `missing`, other than the failed one itself.
    fn provider(&self, missing: &MissingRequirement) -> Option<Name> {
        let guessed = missing.likely_packages(self.recipes);
        // gcc-runtime has files of that name too, but a compiler's libraries come with its language.
        if guessed
            .first()
            .is_some_and(|name| LANGUAGES.contains(&name.as_str()))
        {
            return guessed.into_iter().next();
        }
        let installed = self.installed(&files(missing)).into_iter();
        installed
            .chain(
                guessed
                    .into_iter()
                    .map(|name| self.counterpart_in_graph(name)),
            )
            .find(|name| *name != self.graph[self.position].node.name)
    }

    /// The graph's own provider of what `package` provides, as zlib-ng is for zlib. One graph
    /// cannot link both.
    fn counterpart_in_graph(&self, package: Name) -> Name {
        let mut nodes = self.graph.nodes.iter().map(|vertex| &vertex.node);
        let is_provider = |name: &Name| {
            (self.recipes.providers(name)).is_ok_and(|providers| providers.contains(&package))
        };
        if nodes.clone().any(|node| node.name == package) {
            return package;
        }
        let counterpart = nodes.find(|node| node.provides.keys().any(is_provider));
        counterpart.map_or(package, |node| node.name.clone())
    }

    /// Whether the build had it already, in the way that it needs it.
    fn is_declared(&self, MissingDependency { package, types }: &MissingDependency) -> bool {
        let (graph, is_linked) = (self.graph, types.intersects(DepTypes::LINK));
        // The headers and libraries of all that is linked are found, however deep it lies.
        let (dependents, needed) = if is_linked {
            (
                graph.closure(&[self.position], DepTypes::LINK),
                DepTypes::LINK,
            )
        } else {
            (vec![self.position], DepTypes::BUILD)
        };
        let mut edges = dependents.into_iter().flat_map(|at| &graph[at].deps);
        edges.any(|edge| edge.types.intersects(needed) && graph.leads_to(edge, package))
    }

    fn installed(&self, files: &[PathBuf]) -> Vec<Name> {
        let mut entries = if files.is_empty() {
            Vec::new()
        } else {
            self.store.entries().unwrap_or_default()
        };
        entries.retain(|entry| files.iter().any(|file| entry.path().join(file).exists()));
        entries
            .iter()
            .map(|entry| entry.node().name.clone())
            .collect()
    }
}

impl MissingRequirement {
    /// The packages and virtuals whose names suggest that they supply it, likeliest first.
    pub fn likely_packages(&self, recipes: &Recipes) -> Vec<Name> {
        let guessed = guesses(self).into_iter().map(Name::from);
        guessed.filter(|name| recipes.knows(name)).collect()
    }
}

/// Where an entry would keep it.
fn files(missing: &MissingRequirement) -> Vec<PathBuf> {
    let in_libraries = |file: String| ["lib", "lib64", "share"].map(|lib| format!("{lib}/{file}"));
    let files = match missing {
        MissingRequirement::Header(name) => vec![format!("include/{name}")],
        MissingRequirement::Tool(name) => vec![format!("bin/{}", last_part(name))],
        MissingRequirement::Library(name) => ["so", "a"]
            .into_iter()
            .flat_map(|kind| in_libraries(format!("lib{name}.{kind}")))
            .collect(),
        MissingRequirement::Package(name) => in_libraries(format!("pkgconfig/{name}.pc")).into(),
        _ => Vec::new(),
    };
    files.into_iter().map(PathBuf::from).collect()
}

/// Names that its package might have, likeliest first.
fn guesses(missing: &MissingRequirement) -> Vec<String> {
    let stems = match missing {
        MissingRequirement::Header(path) => {
            let path = path.rsplit_once('.').map_or(&**path, |(stem, _)| stem);
            vec![path.split('/').next().unwrap_or(path), last_part(path)]
        }
        MissingRequirement::Tool(name) => vec![without_triplet(last_part(name))],
        MissingRequirement::Library(name)
        | MissingRequirement::Package(name)
        | MissingRequirement::Language(name) => vec![&**name],
        MissingRequirement::PerlModule(name) => {
            return vec![recipe_name(&format!("perl-{}", name.replace("::", "-")))];
        }
        MissingRequirement::PythonModule(name) => {
            return ["py-", "py-py"]
                .map(|lead| recipe_name(&format!("{lead}{name}")))
                .into();
        }
        MissingRequirement::BuildTools(_)
        | MissingRequirement::Network
        | MissingRequirement::Space
        | MissingRequirement::Memory => Vec::new(),
    };
    let mut names = Vec::new();
    for stem in stems.into_iter().map(recipe_name) {
        let unversioned = stem.trim_end_matches(|c: char| c.is_ascii_digit() || ".-".contains(c));
        for stem in [&*stem, unversioned] {
            let known = UNGUESSABLE
                .iter()
                .filter(|(_, supplied)| supplied.contains(&stem));
            names.extend(known.map(|(package, _)| (*package).to_owned()));
            names.push(stem.to_owned());
            names.push(
                stem.strip_prefix("lib")
                    .map_or_else(|| format!("lib{stem}"), str::to_owned),
            );
        }
    }
    names
}

fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// `gcc` for `x86_64-linux-gnu-gcc`, which is how a system's Perl and Python call it.
fn without_triplet(program: &str) -> &str {
    let rest = program
        .split_once("-linux-")
        .map_or(program, |(_, rest)| rest);
    rest.strip_prefix("gnu-").unwrap_or(rest)
}

fn recipe_name(name: &str) -> String {
    name.to_lowercase().replace('_', "-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_guessed() {
        for (missing, package) in [
            (MissingRequirement::Header("zlib.h".into()), "zlib"),
            (
                MissingRequirement::Header("openssl/evp.h".into()),
                "openssl",
            ),
            (MissingRequirement::Header("X11/Xlib.h".into()), "libx11"),
            (MissingRequirement::Library("z".into()), "zlib"),
            (MissingRequirement::Library("fftw3".into()), "fftw"),
            (MissingRequirement::Package("glib-2.0".into()), "glib"),
            (
                MissingRequirement::Tool("x86_64-linux-gnu-gcc-12".into()),
                "c",
            ),
            (MissingRequirement::Tool("aclocal-1.16".into()), "automake"),
            (
                MissingRequirement::Tool("/usr/bin/python3".into()),
                "python",
            ),
            (
                MissingRequirement::PerlModule("XML::Parser".into()),
                "perl-xml-parser",
            ),
            (MissingRequirement::PythonModule("yaml".into()), "py-pyyaml"),
        ] {
            assert!(
                guesses(&missing).iter().any(|name| name == package),
                "{missing:?}"
            );
        }
    }
}
