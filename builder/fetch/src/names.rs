//! What files are called, at their URLs and in mirrors. The layout of a mirror is Spack's.

use std::path::{Path, PathBuf};

use hstore_loader::{Archive, Checksum, Git, Submodules};
use hstore_store::transport::Location;

use crate::Source;

/// Longer endings come first.
const EXTENSIONS: [&str; 22] = [
    "tar.gz", "tar.bz2", "tar.xz", "tar.Z", "tar.zst", "tar.lz", "TAR.gz", "TAR.bz2", "TAR.xz",
    "TAR.Z", "tgz", "tbz2", "tbz", "txz", "tar", "TAR", "zip", "whl", "gz", "bz2", "xz", "Z",
];

/// The last part of a URL, query and all: recipes refer to a download by that name.
pub(crate) fn file_name(archive: &Archive) -> &str {
    let last = archive
        .urls
        .first()
        .and_then(|url| url.trim_end_matches('/').rsplit('/').next());
    last.filter(|name| !matches!(*name, "" | "." | ".."))
        .unwrap_or("download")
}

/// The file or repository on this machine that a URL names.
pub(crate) fn local_path(url: &str) -> Option<PathBuf> {
    if !url.starts_with("file://") && !url.starts_with('/') {
        return None;
    }
    Some(
        Location::parse(url, Path::new("/"))
            .ok()?
            .as_path()?
            .to_owned(),
    )
}

/// The endings that an archive may have in a mirror, with their dots, best first.
fn endings(archive: &Archive) -> Vec<String> {
    let dotted = |extension: &str| format!(".{}", extension.trim_start_matches('.'));
    if let Some(extension) = &archive.extension {
        return vec![dotted(extension)];
    }
    match archive.urls.first().and_then(|url| extension(url)) {
        Some(extension) if archive.expand => vec![dotted(extension)],
        // A wheel is never unpacked, but Spack drops its ending only if the recipe says so.
        Some("whl") => vec![dotted("whl"), String::new()],
        // People are apt to keep the ending of a file of settings.
        _ if file_name(archive).ends_with(".yaml") => vec![String::new(), dotted("yaml")],
        _ => vec![String::new()],
    }
}

fn extension(url: &str) -> Option<&'static str> {
    let (path, query) = url.split_once('?').unwrap_or((url, ""));
    let path = path.strip_suffix("/download").unwrap_or(path);
    let of = |text: &str| {
        let ends = |extension: &&str| {
            text.strip_suffix(extension)
                .is_some_and(|stem| stem.ends_with('.'))
        };
        EXTENSIONS.into_iter().find(ends)
    };
    let by_folder = || {
        [("/tarball/", "tar.gz"), ("/zipball/", "zip")]
            .into_iter()
            .find(|pair| path.contains(pair.0))
    };
    of(path)
        .or_else(|| of(query))
        .or_else(|| Some(by_folder()?.1))
}

/// Where a mirror keeps an archive by its checksum, best first.
pub(crate) fn by_checksum(archive: &Archive, checksum: &Checksum) -> Vec<String> {
    let folder = &checksum.hex()[..2];
    let with = |ending| {
        key(&[
            "_source-cache/archive",
            folder,
            &format!("{checksum}{ending}"),
        ])
    };
    endings(archive).into_iter().map(with).collect()
}

/// Where a mirror keeps an archive for people to find, and where old mirrors keep it alone.
pub(crate) fn by_version(source: &Source, archive: &Archive) -> Vec<String> {
    let with = |ending: String| versioned(source, &ending);
    endings(archive).into_iter().map(with).collect()
}

/// Where a mirror keeps whatever a repository held when the mirror was made.
pub(crate) fn snapshot(source: &Source) -> String {
    versioned(source, ".tar.gz")
}

fn versioned(source: &Source, ending: &str) -> String {
    key(&[
        &source.package,
        &format!("{}-{}{ending}", source.name, source.version),
    ])
}

/// Where people put a file that they downloaded into a mirror. wget keeps a URL's query in the
/// name, and curl and browsers drop it.
pub(crate) fn by_file_name(source: &Source, archive: &Archive) -> Vec<String> {
    let name = file_name(archive);
    let plain = name.split_once('?').map(|(plain, _)| plain);
    let names = [name]
        .into_iter()
        .chain(plain.filter(|plain| !plain.is_empty()));
    names
        .flat_map(|name| [key(&[&source.package, name]), key(&[name])])
        .collect()
}

/// Where a mirror keeps a commit, best first. Spack's name for it leaves out which submodules
/// were chosen, so hstore writes such a choice under a name of its own.
pub(crate) fn by_commit(git: &Git, commit: &str) -> Vec<String> {
    let choice = match &git.submodules {
        Submodules::Only(paths) => Some(format!("{commit}-{}", digest(&paths.join("\n")))),
        Submodules::None | Submodules::All => None,
    };
    let stems = choice.into_iter().chain([commit.to_owned()]);
    stems
        .map(|stem| {
            key(&[
                "_source-cache/git",
                repository_path(git),
                &format!("{stem}.tar.gz"),
            ])
        })
        .collect()
}

/// A short name that stands for any text.
pub(crate) fn digest(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..32].to_owned()
}

/// Where a mirror that hstore made says which commit a branch or tag was at.
pub(crate) fn by_reference(git: &Git) -> String {
    key(&[
        "_source-cache/git",
        repository_path(git),
        &format!("{}.commit", reference(git)),
    ])
}

/// The full name of the tag or branch to fetch.
pub(crate) fn reference(git: &Git) -> String {
    match (&git.tag, &git.branch) {
        (Some(tag), _) => format!("refs/tags/{tag}"),
        (None, Some(branch)) => format!("refs/heads/{branch}"),
        (None, None) => "HEAD".into(),
    }
}

/// The folder that `git clone` would make.
pub(crate) fn repository_name(git: &Git) -> &str {
    let url = git
        .url
        .trim_end_matches('/')
        .trim_end_matches(".git")
        .trim_end_matches('/');
    url.rsplit(['/', ':'])
        .next()
        .filter(|name| !name.is_empty() && !name.starts_with('.'))
        .unwrap_or("repository")
}

fn repository_path(git: &Git) -> &str {
    match git.url.split_once("://") {
        Some((_, rest)) => rest.split_once('/').map_or("", |(_, path)| path),
        None => &git.url,
    }
}

/// Joins text from a recipe into a key that cannot leave the mirror.
fn key(parts: &[&str]) -> String {
    let segments = parts.iter().flat_map(|part| part.split('/'));
    segments
        .filter(|segment| !matches!(*segment, "" | "." | ".."))
        .collect::<Vec<_>>()
        .join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_extension_is_found_wherever_a_host_puts_it() {
        for (url, expected) in [
            ("https://a.test/x-1.tar.bz2", Some("tar.bz2")),
            ("https://a.test/x-1.tgz?raw=true", Some("tgz")),
            ("https://a.test/get?file=x-1.zip", Some("zip")),
            ("https://a.test/x-1.tar.gz/download", Some("tar.gz")),
            ("https://a.test/x/tarball/v1", Some("tar.gz")),
            ("https://a.test/guitar", None),
        ] {
            assert_eq!(extension(url), expected, "{url}");
        }
    }

    #[test]
    fn a_key_stays_inside_the_mirror() {
        assert_eq!(key(&["git", "/../../etc//", "./x"]), "git/etc/x");
    }
}
