//! Finding a package's other releases, by analogy with the URL of one.

use hstore_spec::Version;
use regex::Regex;

use crate::names::{file_of, stem};

/// What a version looks like in a file's name.
const VERSION: &str = r"(\d+(?:[._-]\d+)*(?:[a-z]|[._-]?(?:a|b|rc|alpha|beta|pre|p|post)\.?\d*)?)";

/// The URL of one release, as a pattern for the others.
pub struct Sample<'a> {
    url: &'a str,
    /// The version as the URL spells it, and what stands there for each dot.
    spelt: String,
    separator: &'static str,
    /// Matches the name of a release's file, without its ending.
    file: Option<Regex>,
}

impl<'a> Sample<'a> {
    /// `None` if the URL does not show the version.
    pub fn new(url: &'a str, version: &Version) -> Option<Self> {
        let spell = |separator| (version.as_str().replace('.', separator), separator);
        let mut spellings = [".", "_", "-"].into_iter().map(spell);
        let (spelt, separator) = spellings.find(|(spelt, _)| url.contains(spelt))?;
        let name = file_of(url);
        let file = stem(name)
            .unwrap_or(name)
            .rsplit_once(&spelt)
            .and_then(|(before, after)| {
                // PyPI has come to write `_` for `-` and `.`, and in small letters.
                let loose = |text| {
                    pattern!(r"\\?[-_.]")
                        .replace_all(&regex::escape(text), "[-_.]")
                        .into_owned()
                };
                Regex::new(&format!("(?i)^{}{VERSION}{}$", loose(before), loose(after))).ok()
            });
        Some(Self {
            url,
            spelt,
            separator,
            file,
        })
    }

    /// The pages that may link to releases, and how many folders lie between those and the files.
    pub fn listings(&self) -> (Vec<String>, usize) {
        let forge = pattern!(r"^(https?://[^/]+/.+?)/(-/)?(?:archive|releases/download)/");
        if let Some(found) = forge
            .captures(self.url)
            .filter(|found| found[1].contains("git"))
        {
            let project = format!(
                "{}/{}",
                &found[1],
                found.get(2).map_or("", |it| it.as_str())
            );
            return (
                vec![format!("{project}tags"), format!("{project}releases")],
                0,
            );
        }
        let url = self.url.split('?').next().unwrap_or(self.url);
        let mut folders: Vec<_> = url.trim_end_matches("/download").split('/').collect();
        folders.pop();
        // A folder is named after the version, or after its first two numbers.
        let series = Vec::from_iter(self.spelt.split(self.separator).take(2)).join(self.separator);
        let first = (3..folders.len()).find(|&at| folders[at].contains(&series));
        let first = first.unwrap_or(folders.len());
        (
            vec![folders[..first].join("/") + "/"],
            folders.len() - first,
        )
    }

    /// The version that a link leads to, and whether it is the link of its file and not of its tag.
    pub fn version_in(&self, link: &str) -> Option<(Version, bool)> {
        let name = file_of(link);
        let of_file = || {
            let is_like = stem(name).is_some() == stem(file_of(self.url)).is_some();
            self.file
                .as_ref()
                .filter(|_| is_like)?
                .captures(stem(name).unwrap_or(name))
        };
        let of_tag = || {
            let tag = Regex::new(&format!(r"/(?:releases/tag|-/tags)/[A-Za-z_-]*{VERSION}$"));
            tag.ok()?.captures(link)
        };
        let (found, is_file) = match of_file() {
            Some(found) => (found, true),
            None => (of_tag()?, false),
        };
        Some((found[1].replace(self.separator, ".").parse().ok()?, is_file))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_are_read_by_analogy() {
        let (old, url) = (
            "1.2.0".parse().unwrap(),
            "https://a.test/d/v1_2/A-b_1_2_0.tar.gz",
        );
        let sample = Sample::new(url, &old).unwrap();
        assert_eq!(sample.listings(), (vec!["https://a.test/d/".into()], 1));
        let version = |link| sample.version_in(link).map(|found| found.0.to_string());
        assert_eq!(version("x/a_b_1_10_0.tar.xz#sha256=1").unwrap(), "1.10.0");
        assert_eq!(version("x/releases/tag/v2_0").unwrap(), "2.0");
        for other in [
            "A-b_1_3.tar.gz.sig",
            "A-b_1_3-win32.zip",
            "A-b-doc_1_3.tar.gz",
        ] {
            assert_eq!(version(other), None, "{other}");
        }
        let url = "https://github.com/me/a/archive/refs/tags/v1.2.0.tar.gz";
        let (pages, _) = Sample::new(url, &old).unwrap().listings();
        assert_eq!(pages[0], "https://github.com/me/a/tags");
    }
}
