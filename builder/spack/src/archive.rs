//! Unpacking the archive of a build, which holds its prefix under the path that it had.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use hstore_diagnostic::{Context as _, Result, bail, diagnostic, ensure};
use hstore_fs::NewFile;
use serde::Deserialize;
use tar::EntryType;

/// The size in bytes of the largest archive, and of all that it holds.
pub(crate) const MAX_ARCHIVE_SIZE: u64 = 64 << 30;
const MAX_UNPACKED_SIZE: u64 = 256 << 30;
const MAX_NAMES: usize = 2_000_000;

/// Where a prefix says what there is to relocate in it.
const BUILD_INFO: &str = ".spack/binary_distribution";
const MAX_BUILD_INFO_SIZE: u64 = 256 << 20;

/// The files of a build, which still name the places where it was built.
pub struct Unpacked {
    pub(crate) prefix: PathBuf,
    pub(crate) info: BuildInfo,
    /// What each name in the prefix is.
    pub(crate) names: HashMap<PathBuf, Kind>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Kind {
    Directory,
    File,
    Symlink,
    /// Another name for this file. It is made last, since relocation replaces files.
    HardLink(PathBuf),
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct BuildInfo {
    /// The root of the tree that it was built in.
    pub(crate) buildpath: String,
    pub(crate) relative_prefix: String,
    pub(crate) sbang_install_path: Option<String>,
    pub(crate) hash_to_prefix: BTreeMap<String, String>,
    /// The same until Spack 0.19.
    pub(crate) prefix_to_hash: BTreeMap<String, String>,
    pub(crate) relocate_binaries: Vec<PathBuf>,
    pub(crate) relocate_textfiles: Vec<PathBuf>,
    pub(crate) relocate_links: Vec<PathBuf>,
}

/// Unpacks into the new folder `top`. Nothing is written outside it, or through a link.
pub(crate) fn unpack(archive: impl Read, top: &Path) -> Result<Unpacked> {
    hstore_fs::create_dir(top)?;
    let (mut names, mut size) = (HashMap::new(), 0u64);
    let mut archive = tar::Archive::new(archive);
    let damaged = |error: io::Error| diagnostic!("its archive is damaged: {error}");
    for entry in archive.entries().map_err(damaged)? {
        let mut entry = entry.map_err(damaged)?;
        let path = inside(&entry.path().map_err(damaged)?)?;
        size = size.saturating_add(entry.size());
        ensure!(
            size <= MAX_UNPACKED_SIZE && names.len() < MAX_NAMES,
            "its archive passes the limit of {} GiB, or of {MAX_NAMES} names",
            MAX_UNPACKED_SIZE >> 30
        );
        let kind = entry.header().entry_type();
        if kind.is_dir() {
            make_folders(top, &path, &mut names)?;
            continue;
        }
        make_folders(top, path.parent().unwrap_or(&path), &mut names)?;
        ensure!(
            !names.contains_key(&path),
            "its archive holds {path:?} twice"
        );
        let target = entry
            .link_name()
            .map_err(damaged)?
            .unwrap_or_default()
            .into_owned();
        let kind = match kind {
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                let is_executable = entry.header().mode().map_err(damaged)? & 0o100 != 0;
                let mode = if is_executable { 0o755 } else { 0o644 };
                let mut file = NewFile::create(&top.join(&path), mode)?;
                io::copy(&mut entry, &mut file)?;
                file.close()?;
                Kind::File
            }
            EntryType::Symlink => {
                hstore_fs::symlink(target, top.join(&path)).map(|_| Kind::Symlink)?
            }
            EntryType::Link => {
                let target = inside(&target)?;
                ensure!(
                    names.get(&target) == Some(&Kind::File),
                    "its archive leaves its folder: {path:?} is a hard link to no file of it"
                );
                Kind::HardLink(target)
            }
            EntryType::XGlobalHeader => continue,
            _ => bail!("its archive holds the special file {path:?}"),
        };
        names.insert(path, kind);
    }
    within_prefix(top, names)
}

fn inside(path: &Path) -> Result<PathBuf> {
    let parts = || path.components().filter(|part| *part != Component::CurDir);
    ensure!(
        parts().all(|part| matches!(part, Component::Normal(_))),
        "its archive leaves its folder, with {path:?}"
    );
    Ok(parts().collect())
}

fn make_folders(top: &Path, folder: &Path, names: &mut HashMap<PathBuf, Kind>) -> Result<()> {
    let is_new =
        |path: &&Path| !path.as_os_str().is_empty() && names.get(*path) != Some(&Kind::Directory);
    let missing = Vec::from_iter(folder.ancestors().take_while(is_new));
    for path in missing.into_iter().rev() {
        ensure!(
            names.insert(path.to_owned(), Kind::Directory).is_none(),
            "its archive leaves its folder: it writes through {path:?}, which is no folder"
        );
        hstore_fs::create_dir(top.join(path))?;
    }
    Ok(())
}

/// Finds the prefix, and fails if anything but the folders that lead to it lies outside.
fn within_prefix(top: &Path, all: HashMap<PathBuf, Kind>) -> Result<Unpacked> {
    let infos =
        (all.iter()).filter(|(path, kind)| **kind == Kind::File && path.ends_with(BUILD_INFO));
    let prefix = infos
        .filter_map(|(path, _)| Some(path.parent()?.parent()?.to_owned()))
        .min_by_key(|prefix| (prefix.as_os_str().len(), prefix.clone()))
        .with_context(|| format!("its archive is none of Spack's: it has no {BUILD_INFO}"))?;
    let within = |path: &Path| {
        let rest = path.strip_prefix(&prefix).ok().map(Path::to_owned);
        rest.with_context(|| format!("its archive leaves its folder, with {path:?}"))
    };
    let mut names = HashMap::new();
    for (path, kind) in all {
        match kind {
            Kind::Directory if prefix.starts_with(&path) => None,
            Kind::HardLink(target) => {
                names.insert(within(&path)?, Kind::HardLink(within(&target)?))
            }
            kind => names.insert(within(&path)?, kind),
        };
    }
    let (prefix, mut text) = (top.join(&prefix), String::new());
    let file = fs_err::File::open(prefix.join(BUILD_INFO))?;
    file.take(MAX_BUILD_INFO_SIZE).read_to_string(&mut text)?;
    let info = parse_build_info(&text).with_context(|| format!("its {BUILD_INFO} is damaged"))?;
    Ok(Unpacked {
        prefix,
        info,
        names,
    })
}

fn parse_build_info(text: &str) -> Option<BuildInfo> {
    // Its lists may name every file of the build, which is more than the parser expects of YAML.
    let mut options = serde_saphyr::Options::default();
    options.budget = None;
    let info: BuildInfo = serde_saphyr::from_str_with_options(text, options).ok()?;
    (info.buildpath.len() > 1 && info.buildpath.starts_with('/')).then_some(info)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The refusal of an archive that has these members beside a sound prefix.
    fn refusal(members: &[(EntryType, &str, &str)]) -> String {
        let mut archive = tar::Builder::new(Vec::new());
        let info = (EntryType::Regular, "opt/p/.spack/binary_distribution", "");
        for (kind, path, target) in [info].iter().chain(members) {
            let text: &[u8] = if kind.is_file() {
                b"buildpath: /opt"
            } else {
                b""
            };
            let mut header = tar::Header::new_old();
            header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
            header.set_link_name_literal(target).unwrap();
            header.set_entry_type(*kind);
            header.set_mode(0o644);
            header.set_size(text.len() as u64);
            header.set_cksum();
            archive.append(&header, text).unwrap();
        }
        let folder = tempfile::tempdir().unwrap();
        let outcome = unpack(&*archive.into_inner().unwrap(), &folder.path().join("top"));
        assert_eq!(hstore_fs::names(folder.path()).unwrap(), ["top"]);
        outcome
            .err()
            .map(|error| error.to_string())
            .unwrap_or_default()
    }

    #[test]
    fn nothing_is_written_outside_the_prefix() {
        use EntryType::{Fifo, Link, Regular, Symlink};
        assert_eq!(refusal(&[(Symlink, "opt/p/up", "../../..")]), "");
        for members in [
            &[(Regular, "../escaped", "")][..],
            &[(Regular, "opt/other/file", "")],
            &[
                (Symlink, "opt/p/up", "../../.."),
                (Regular, "opt/p/up/escaped", ""),
            ],
            &[(Link, "opt/p/copy", "../escaped")],
            &[
                (Symlink, "opt/p/up", ".."),
                (Link, "opt/p/copy", "opt/p/up"),
            ],
        ] {
            let message = refusal(members);
            assert!(
                message.starts_with("its archive leaves its folder"),
                "{members:?}: {message}"
            );
        }
        assert_eq!(
            refusal(&[(Symlink, "opt/p/a", "../../../a"), (Regular, "opt/p/a", "")]),
            r#"its archive holds "opt/p/a" twice"#
        );
        assert_eq!(
            refusal(&[(Fifo, "opt/p/pipe", "")]),
            r#"its archive holds the special file "opt/p/pipe""#
        );
    }
}
