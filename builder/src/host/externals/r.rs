//! The libraries that an R tells its packages to link, though their recipes declare none of them.

use std::path::{Path, PathBuf};

use crate::host::probe;

/// The variables of R's `Makeconf` that a package's `Makevars` is meant to use.
const VARIABLES: [&str; 3] = ["BLAS_LIBS", "LAPACK_LIBS", "FLIBS"];

/// The file that the linker takes for each library which the R in `prefix` names there.
pub(super) fn offered_libraries(prefix: &Path) -> Vec<PathBuf> {
    let mut files = ["lib", "lib64", "rlib"]
        .into_iter()
        .map(|folder| prefix.join(folder).join("R/etc/Makeconf"));
    let text = files.find_map(|file| fs_err::read_to_string(file).ok());
    let lines = text.iter().flat_map(|text| text.lines());
    let words: Vec<_> = lines
        .filter_map(|line| line.split_once('='))
        .filter(|(name, _)| VARIABLES.contains(&name.trim()))
        .flat_map(|(_, value)| value.split_whitespace())
        .collect();
    let after = |flag| words.iter().filter_map(move |word| word.strip_prefix(flag));

    let system = Path::new("/usr");
    let mut folders: Vec<_> = after("-L").map(PathBuf::from).collect();
    folders.extend(probe::library_directories(system));
    let compilers = probe::children(system.join("lib/gcc")).into_iter();
    folders.extend(compilers.flat_map(probe::children));
    let everywhere = |name| {
        folders
            .iter()
            .map(move |it| it.join(format!("lib{name}.so")))
    };
    after("-l")
        .flat_map(everywhere)
        .filter(|file| file.is_absolute() && file.is_file())
        .collect()
}
