//! What no recipe lists yet: an archive whose checksum is to be learnt, and a page of links.

use std::path::{Path, PathBuf};

use hstore_loader::Checksum;
use hstore_store::disk;
use url::Url;

use crate::checksum::Hasher;
use crate::{FetchError, Fetched, Sources, names};

/// The longest page of links. Those of the largest Python projects have some 5 MiB.
const PAGE_LIMIT: u64 = 32 << 20;

impl Sources {
    /// Brings the file at `url` into the cache, and returns it with its SHA-256 sum.
    pub fn fetch_unlisted(&self, url: &str) -> Result<(Fetched, Checksum), FetchError> {
        let checksum = match names::local_path(url) {
            Some(path) => self.import(&path)?,
            None => self.import_download(self.download(url)?, None)?,
        };
        let path = url.split(['?', '#']).next().unwrap_or(url);
        let fetched = Fetched::File {
            path: self.archive_path(&checksum),
            name: path.rsplit('/').next().unwrap_or(path).to_owned(),
            expand: true,
        };
        Ok((fetched, checksum))
    }

    /// Whether a download with this SHA-256 sum has the other checksum too.
    pub fn agrees(&self, sha256: &Checksum, other: &Checksum) -> Result<bool, FetchError> {
        let Some(mut hasher) = Hasher::for_checksum(other) else {
            return Ok(false);
        };
        hasher.update(&fs_err::read(self.archive_path(sha256))?);
        Ok(hasher.finish() == *other)
    }

    /// The URLs that the page at `url` links to, or those of what a local folder holds.
    /// A folder's ends in `/`.
    pub fn links(&self, url: &str) -> Result<Vec<String>, FetchError> {
        if let Some(folder) = names::local_path(url) {
            let paths = disk::names(&folder)?
                .into_iter()
                .map(|name| folder.join(name));
            let link = |path: PathBuf| file_url(&path) + if path.is_dir() { "/" } else { "" };
            return Ok(paths.map(link).collect());
        }
        let page = self.download(url)?.into_bytes(PAGE_LIMIT)?;
        let page = String::from_utf8_lossy(&page).replace("HREF=", "href=");
        // A server sends whoever asks for a folder on to its name with a slash.
        let is_folder = !url.rsplit('/').next().unwrap_or(url).contains(['.', '?']);
        let slash = if is_folder && !url.ends_with('/') {
            "/"
        } else {
            ""
        };
        let base = Url::parse(&format!("{url}{slash}"));
        let target = |rest: &str| {
            let quoted = rest.trim_start_matches(['"', '\'']);
            let text = quoted.split(['"', '\'', '>', ' ', '#']).next()?;
            let link = base.as_ref().ok()?.join(&text.replace("&amp;", "&")).ok()?;
            // A stranger's page may not lead to the files of this machine.
            matches!(link.scheme(), "ftp" | "http" | "https").then(|| link.into())
        };
        Ok(page.split("href=").skip(1).filter_map(target).collect())
    }
}

/// Whether `url` names something on this machine.
pub fn is_local(url: &str) -> bool {
    names::local_path(url).is_some()
}

/// The URL of an absolute path.
pub fn file_url(path: &Path) -> String {
    Url::from_file_path(path).map_or_else(|()| path.display().to_string(), String::from)
}
