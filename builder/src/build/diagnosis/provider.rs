//! Finds the package that would supply what a build lacked.

use std::path::PathBuf;

use hstore_loader::Recipes;
use hstore_spec::Name;
use hstore_store::Store;

use super::Lack;

/// Packages whose names cannot be guessed from their headers', libraries' or programs' names.
const UNGUESSABLE: &[(&str, &[&str])] = &[
    ("autoconf", &["autoheader", "autom4te", "autoreconf"]),
    ("automake", &["aclocal"]),
    ("bison", &["yacc"]),
    ("bzip2", &["bz2", "bzlib"]),
    ("c", &["cc", "gcc", "clang"]),
    (
        "cxx",
        &["c++", "g++", "clang++", "stdc++", "stdc++fs", "supc++"],
    ),
    ("elfutils", &["dw", "elf", "gelf", "libelf"]),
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
    ("groff", &["nroff", "soelim"]),
    ("libtool", &["libtoolize", "ltdl"]),
    ("libxml2", &["libxml", "xmllint"]),
    ("libxslt", &["xsltproc"]),
    ("mpi", &["mpic++", "mpicc", "mpicxx", "mpif90", "mpifort"]),
    (
        "ncurses",
        &["curses", "ncursesw", "term", "termcap", "tinfo"],
    ),
    ("numactl", &["numa", "numaif"]),
    ("openssl", &["crypto", "libcrypto", "libssl", "ssl"]),
    ("pkgconfig", &["pkg-config"]),
    ("rdma-core", &["ibverbs", "infiniband", "rdmacm"]),
    ("rust", &["cargo", "rustc"]),
    ("texinfo", &["makeinfo", "texi2any"]),
    ("xz", &["liblzma", "lzma"]),
    ("zlib", &["z", "zconf"]),
];

/// Where to look for a provider.
#[derive(Clone, Copy)]
pub(crate) struct Catalogue<'a> {
    /// An installed entry that has the very file is the best evidence.
    pub(crate) store: &'a Store,
    /// Otherwise a recipe with a likely name will do.
    pub(crate) recipes: &'a Recipes,
}

impl Catalogue<'_> {
    /// The package or virtual that most likely supplies `lack`, other than `asker` itself.
    pub(crate) fn provider(&self, lack: &Lack, asker: &str) -> Option<Name> {
        let installed = self.installed(&files(lack)).into_iter();
        let guessed = guesses(lack).into_iter().filter(|name| self.is_known(name));
        installed
            .chain(guessed.map(Name::from))
            .find(|name| name != asker)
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

    fn is_known(&self, name: &str) -> bool {
        matches!(self.recipes.get(name), Ok(Some(_)))
            || self
                .recipes
                .providers(name)
                .is_ok_and(|providers| !providers.is_empty())
    }
}

/// Where an entry would keep it.
fn files(lack: &Lack) -> Vec<PathBuf> {
    let in_libraries = |file: String| ["lib", "lib64", "share"].map(|lib| format!("{lib}/{file}"));
    let files = match lack {
        Lack::Header(name) => vec![format!("include/{name}")],
        Lack::Tool(name) => vec![format!("bin/{}", last_part(name))],
        Lack::Library(name) => ["so", "a"]
            .into_iter()
            .flat_map(|kind| in_libraries(format!("lib{name}.{kind}")))
            .collect(),
        Lack::Package(name) => in_libraries(format!("pkgconfig/{name}.pc")).into(),
        _ => Vec::new(),
    };
    files.into_iter().map(PathBuf::from).collect()
}

/// Names that its package might have, likeliest first.
fn guesses(lack: &Lack) -> Vec<String> {
    let stems = match lack {
        Lack::Header(path) => {
            let path = path.rsplit_once('.').map_or(&**path, |(stem, _)| stem);
            vec![path.split('/').next().unwrap_or(path), last_part(path)]
        }
        Lack::Tool(name) => vec![without_triplet(last_part(name))],
        Lack::Library(name) | Lack::Package(name) | Lack::Language(name) => vec![&**name],
        Lack::PerlModule(name) => {
            return vec![recipe_name(&format!("perl-{}", name.replace("::", "-")))];
        }
        Lack::PythonModule(name) => {
            return ["py-", "py-py"]
                .map(|lead| recipe_name(&format!("{lead}{name}")))
                .into();
        }
        Lack::BuildTools(_) | Lack::Network | Lack::Space | Lack::Memory => Vec::new(),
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
        for (lack, package) in [
            (Lack::Header("zlib.h".into()), "zlib"),
            (Lack::Header("openssl/evp.h".into()), "openssl"),
            (Lack::Header("X11/Xlib.h".into()), "libx11"),
            (Lack::Library("z".into()), "zlib"),
            (Lack::Library("fftw3".into()), "fftw"),
            (Lack::Package("glib-2.0".into()), "glib"),
            (Lack::Tool("x86_64-linux-gnu-gcc-12".into()), "c"),
            (Lack::Tool("aclocal-1.16".into()), "automake"),
            (Lack::Tool("/usr/bin/python3".into()), "python"),
            (Lack::PerlModule("XML::Parser".into()), "perl-xml-parser"),
            (Lack::PythonModule("yaml".into()), "py-pyyaml"),
        ] {
            assert!(
                guesses(&lack).iter().any(|name| name == package),
                "{lack:?}"
            );
        }
    }
}
