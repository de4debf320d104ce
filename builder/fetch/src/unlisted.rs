//! What no recipe lists yet: an archive whose checksum is to be learnt, and a page of links.

use hstore_loader::Checksum;
use hstore_store::disk;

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

    /// Where the page at `url` links to, as it spells that, or the names in a local folder.
    pub fn links(&self, url: &str) -> Result<Vec<String>, FetchError> {
        if let Some(folder) = names::local_path(url) {
            return Ok(disk::names(&folder)?);
        }
        let page = self.download(url)?.into_bytes(PAGE_LIMIT)?;
        let page = String::from_utf8_lossy(&page).replace("HREF=", "href=");
        let target = |rest: &str| {
            let mut ends = rest
                .trim_start_matches(['"', '\''])
                .split(['"', '\'', '>', ' ']);
            ends.next().map(str::to_owned)
        };
        Ok(page.split("href=").skip(1).filter_map(target).collect())
    }
}
