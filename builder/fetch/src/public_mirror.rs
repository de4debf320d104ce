//! Spack's public source mirror, which keeps what recipes' URLs have lost or replaced.

use std::path::Path;

use hstore_diagnostic::{Diagnostic, diagnostic};
use hstore_loader::Archive;
use hstore_store::transport::{self, Access, Location, Network, TransportError};
use url::{Host, Url};

use crate::mirror::Mirror;

const SPACK_ADDRESS: &str = "https://mirror.spack.io";

/// The last resort for a download. It counts as the internet, and is asked by checksum only.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum PublicMirror {
    /// Spack's own.
    #[default]
    Spack,
    /// Another with the same layout.
    At(Location),
    /// None is asked.
    Off,
}

impl PublicMirror {
    /// Reads a setting's value: `spack`, `none`, a URL or an absolute path.
    pub fn parse(text: &str) -> transport::Result<Self> {
        let text = text.trim();
        match text.to_lowercase().as_str() {
            "spack" => return Ok(Self::Spack),
            "none" | "off" | "false" | "no" | "0" => return Ok(Self::Off),
            _ => {}
        }
        // A mistyped word must not pass for a directory, where nothing would ever be found.
        if !text.contains("://") && !text.starts_with(['/', '~']) {
            return Err(TransportError::Settings(diagnostic!(
                "`{text}` is not `spack`, `none`, a URL or an absolute path"
            )));
        }
        Location::parse(text, Path::new("/"))
            .map(Self::At)
            .map_err(|error| TransportError::Settings(Diagnostic::of(&error)))
    }

    pub(crate) fn open(&self, network: &Network) -> transport::Result<Option<Mirror>> {
        let location = match self {
            Self::Spack => &Location::Web(SPACK_ADDRESS.parse().expect("it is a URL")),
            Self::At(location) => location,
            Self::Off => return Ok(None),
        };
        Mirror::open("public", location, &Access::default(), network).map(Some)
    }

    /// Whether asking is any use. Spack's mirror has only what was once on the internet, so it does
    /// not even learn the checksum of anything else.
    pub(crate) fn may_have(&self, archive: &Archive) -> bool {
        let urls = archive.urls.iter().filter_map(|url| Url::parse(url).ok());
        let mut remote = urls.filter(|url| url.scheme() != "file");
        match self {
            Self::Spack => remote.any(|url| is_on_the_internet(&url)),
            Self::At(_) => remote.next().is_some(),
            Self::Off => false,
        }
    }
}

fn is_on_the_internet(url: &Url) -> bool {
    const RESERVED: [&str; 6] = [
        "localhost",
        "local",
        "internal",
        "test",
        "invalid",
        "example",
    ];
    match url.host() {
        Some(Host::Domain(name)) => name
            .rsplit_once('.')
            .is_some_and(|(_, top)| !RESERVED.contains(&top)),
        Some(Host::Ipv4(address)) => !address.is_loopback() && !address.is_private(),
        Some(Host::Ipv6(address)) => !address.is_loopback() && !address.is_unique_local(),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_is_a_word_or_an_address() {
        let parse = |text| PublicMirror::parse(text).ok();
        assert_eq!(parse("Spack"), Some(PublicMirror::Spack));
        assert_eq!(parse("false"), Some(PublicMirror::Off));
        let directory = Location::Directory("/srv/mirror".into());
        assert_eq!(parse("/srv/mirror"), Some(PublicMirror::At(directory)));
        assert_eq!(parse("nonee"), None);
        assert_eq!(parse("oci://host.test"), None);
    }

    #[test]
    fn spacks_mirror_is_asked_only_for_what_the_internet_had() {
        for (urls, expected) in [
            (&["https://ftp.gnu.org/a.tgz"][..], true),
            (&["file:///a.tgz", "ftp://ftp.gnu.org/a.tgz"], true),
            (&["http://127.0.0.1:8000/a.tgz"], false),
            (&["http://[::1]/a.tgz", "http://localhost/a.tgz"], false),
            (
                &["http://10.1.2.3/a.tgz", "https://git.lab.internal/a"],
                false,
            ),
            (&["https://host.test/a.tgz", "file:///a.tgz"], false),
            (&[], false),
        ] {
            let archive = Archive {
                urls: urls.iter().map(ToString::to_string).collect(),
                checksum: None,
                expand: true,
                extension: None,
            };
            assert_eq!(PublicMirror::Spack.may_have(&archive), expected, "{urls:?}");
        }
    }
}
