//! Where a store is, and what is in its root besides entries.

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::disk::{self, PendingFile};
use crate::format::{FormatError, ROOT_WIDTH, StoreRoot, parse_versioned};
use crate::{Error, Result};

/// The link in a home that records the root, and is its short form.
pub(crate) const STORE_LINK: &str = "store";

const HEADER: &str = "store.json";
const FORMAT: u32 = 1;

/// The directories in a root that are not entries.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Area {
    /// `<name>/<hash>`: a link for each valid entry.
    Valid,
    /// Links that a collection has withdrawn. Anybody may put them back.
    Retired,
    /// Links whose entries a collection is about to delete.
    Doomed,
    /// A directory for each lease.
    Work,
    /// Advisory locks, which save duplicate builds.
    Locks,
    /// Who is building at an entry's final path.
    Claims,
    /// A link to the root of each other store that an entry here may name.
    Upstreams,
    /// `<hash>/<key>`: signatures.
    Signatures,
    /// `<name>`: a shortcut to the builds of each package.
    Summaries,
    /// `<hash>`: the label of each restricted entry. It is made with the first.
    Restricted,
    /// A second link for each pin. It is made with the first.
    Pinned,
}

impl Area {
    const INITIAL: [Self; 9] = [
        Self::Valid,
        Self::Retired,
        Self::Doomed,
        Self::Work,
        Self::Locks,
        Self::Claims,
        Self::Upstreams,
        Self::Signatures,
        Self::Summaries,
    ];

    pub(crate) fn within(self, root: &StoreRoot) -> PathBuf {
        root.as_path().join(match self {
            Self::Valid => "valid",
            Self::Retired => "retired",
            Self::Doomed => "doomed",
            Self::Work => "work",
            Self::Locks => "locks",
            Self::Claims => "claims",
            Self::Upstreams => "upstreams",
            Self::Signatures => "signatures",
            Self::Summaries => "summaries",
            Self::Restricted => "restricted",
            Self::Pinned => "pinned",
        })
    }
}

#[derive(Serialize, Deserialize)]
struct Header {
    format: u32,
    width: usize,
}

/// The root that a home has, or will have once something is stored.
pub(super) fn find_root(home: &Path) -> Result<StoreRoot> {
    let link = home.join(STORE_LINK);
    let recorded = match disk::optional(fs_err::read_link(&link)) {
        Ok(None) => return choose_root(home),
        Ok(Some(recorded)) => recorded,
        Err(error) if error.kind() == std::io::ErrorKind::InvalidInput => {
            return Err(Error::NotAStore(link));
        }
        Err(error) => return Err(error.into()),
    };
    check_header(&link)?;
    let root = StoreRoot::parse(&recorded).ok_or(Error::NotAStore(link))?;
    let identity = |path| {
        fs_err::metadata(path)
            .ok()
            .map(|found| (found.dev(), found.ino()))
    };
    if identity(home) != identity(root.home()) && !is_second_mount(home, &root) {
        return Err(Error::HomeMoved {
            home: home.to_owned(),
            original: root.home().to_owned(),
        });
    }
    Ok(root)
}

/// Whether `home` is the root's own home, reached through another mount and not a copy of it.
fn is_second_mount(home: &Path, root: &StoreRoot) -> bool {
    let stamp = |home: &Path| {
        let link = fs_err::symlink_metadata(home.join(STORE_LINK)).ok()?;
        Some((link.ctime(), link.ctime_nsec()))
    };
    stamp(home).is_some_and(|ours| stamp(root.home()) == Some(ours))
}

/// Prefers the home's real path. The path as given is the way out for one that will not do.
pub(super) fn choose_root(home: &Path) -> Result<StoreRoot> {
    let real = resolve(home);
    let spellings = [real.as_path(), home].map(Path::to_str);
    let roots: Vec<_> = spellings
        .into_iter()
        .flatten()
        .filter_map(StoreRoot::in_home)
        .collect();
    let plain = roots.iter().find(|root| awkward_character(root).is_none());
    // The link that records the root may have been lost.
    let used = roots.iter().find(|root| root.as_path().is_dir());
    used.or(plain)
        .or(roots.first())
        .cloned()
        .ok_or_else(|| match home.to_str() {
            Some(_) => Error::HomeTooLong {
                home: home.to_owned(),
            },
            None => Error::HomeNotText(home.to_owned()),
        })
}

/// The real path of something that may not exist yet.
fn resolve(path: &Path) -> PathBuf {
    match (fs_err::canonicalize(path), path.parent(), path.file_name()) {
        (Ok(real), ..) => real,
        (Err(_), Some(parent), Some(name)) => resolve(parent).join(name),
        _ => path.to_owned(),
    }
}

/// The first character of a root that make, the shell or a list of paths would misread.
pub(super) fn awkward_character(root: &StoreRoot) -> Option<char> {
    let plain = |letter: char| letter.is_alphanumeric() || "/._-+@~".contains(letter);
    root.as_str().chars().find(|&letter| !plain(letter))
}

fn check_header(root: &Path) -> Result<()> {
    let path = root.join(HEADER);
    let Some(bytes) = disk::optional(fs_err::read(&path))? else {
        return Ok(());
    };
    let source = match parse_versioned(&bytes, FORMAT, |header: &Header| header.format) {
        Ok(Header { width, .. }) if width != ROOT_WIDTH => FormatError::Damaged(format!(
            "its root is {width} bytes wide, and not {ROOT_WIDTH}"
        )),
        Err(newer @ FormatError::Newer { .. }) => newer,
        // It holds nothing that could be lost, and every record gives its own version.
        Ok(_) | Err(FormatError::Damaged(_)) => return Ok(()),
    };
    Err(Error::Format { path, source })
}

/// Makes whatever part of an empty store is missing. The link that records the root comes last.
pub(super) fn create(home: &Path, root: &StoreRoot) -> Result<()> {
    let (link, header) = (home.join(STORE_LINK), root.as_path().join(HEADER));
    if disk::exists(&link)? && disk::exists(&header)? {
        return Ok(());
    }
    disk::create_dir_all(home)?;
    for area in Area::INITIAL {
        disk::create_public_dir_all(area.within(root))?;
    }
    let mut file = PendingFile::with_mode(header, 0o644)?;
    let text = serde_json::to_string(&Header {
        format: FORMAT,
        width: ROOT_WIDTH,
    });
    file.write_all(format!("{}\n", text.map_err(std::io::Error::from)?).as_bytes())?;
    file.commit()?;
    if !disk::symlink(root.as_path(), &link)? {
        return Err(Error::NotAStore(link));
    }
    Ok(disk::flush(home)?)
}
