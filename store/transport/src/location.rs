//! The addresses that users give for caches and mirrors.

use std::fmt;
use std::path::{Path, PathBuf};

use hstore_diagnostic::{Hint, hints};
use percent_encoding::percent_decode_str;
use url::Url;

/// Where a set of files is.
#[derive(Clone, PartialEq, Eq)]
pub enum Location {
    /// An absolute path on this machine.
    Directory(PathBuf),
    /// An HTTP or HTTPS address, which may hold a user and a password.
    Web(Url),
    /// Objects in an S3 bucket.
    S3 {
        /// The bucket's name.
        bucket: String,
        /// What every key starts with: nothing, or a path that ends in a slash.
        prefix: String,
    },
}

/// Why a text is not a location.
#[derive(Debug, thiserror::Error)]
#[error("`{text}` {reason}")]
pub struct LocationError {
    text: String,
    reason: String,
}

impl Hint for LocationError {
    fn hints(&self) -> Vec<String> {
        hints!["give a directory, or a file://, http://, https:// or s3:// URL"]
    }
}

impl Location {
    /// Reads a URL or a path. A relative path starts at `base`, and `~` is the user's home.
    pub fn parse(text: &str, base: &Path) -> Result<Self, LocationError> {
        let text = text.trim();
        Self::recognise(text, base).map_err(|reason| LocationError {
            text: text.to_owned(),
            reason,
        })
    }

    fn recognise(text: &str, base: &Path) -> Result<Self, String> {
        let Some((scheme, rest)) = text.split_once("://") else {
            return directory(text, base);
        };
        match scheme.to_ascii_lowercase().as_str() {
            "file" => directory(&file_url_path(rest), base),
            "http" | "https" => Url::parse(text)
                .map(Self::Web)
                .map_err(|error| format!("is not a URL: {error}")),
            "s3" => bucket(rest),
            other => Err(format!("has the unknown scheme `{other}`")),
        }
    }

    /// The path, if the files are on this machine.
    pub fn as_path(&self) -> Option<&Path> {
        match self {
            Self::Directory(path) => Some(path),
            _ => None,
        }
    }
}

/// The path of a `file://` URL, with its escapes decoded. People write `file://` before any path,
/// so it may be relative, and a `%` that starts no escape stands for itself.
fn file_url_path(rest: &str) -> String {
    let path = rest
        .strip_prefix("localhost/")
        .map_or_else(|| rest.to_owned(), |path| format!("/{path}"));
    percent_decode_str(&path).decode_utf8_lossy().into_owned()
}

fn directory(text: &str, base: &Path) -> Result<Location, String> {
    if text.is_empty() {
        return Err("names no directory".into());
    }
    let home = std::env::home_dir();
    let path = hstore_fs::expand_tilde(Path::new(text), home.as_deref()).ok_or(match home {
        Some(_) => "names another user's home with `~`, which only a shell expands",
        None => "starts with `~`, but there is no home directory",
    })?;
    let path = base.join(path);
    Ok(Location::Directory(path.components().collect()))
}

fn bucket(rest: &str) -> Result<Location, String> {
    let (bucket, path) = rest.split_once('/').unwrap_or((rest, ""));
    if bucket.is_empty() {
        return Err("names no bucket".into());
    }
    let segments = path.split('/').filter(|segment| !segment.is_empty());
    Ok(Location::S3 {
        bucket: bucket.to_owned(),
        prefix: segments.map(|segment| format!("{segment}/")).collect(),
    })
}

/// A URL without the parts that may hold a secret.
pub fn redact(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// Shows no credentials, so the text does not always lead back to the same location.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Directory(path) => path.display().fmt(f),
            Self::Web(url) => f.write_str(redact(url).trim_end_matches('/')),
            Self::S3 { bucket, prefix } => {
                f.write_str(format!("s3://{bucket}/{prefix}").trim_end_matches('/'))
            }
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<String, String> {
        Location::parse(text, Path::new("/base"))
            .map(|location| location.to_string())
            .map_err(|error| error.reason)
    }

    #[test]
    fn every_spelling_of_a_directory_gives_an_absolute_path() {
        for text in [
            "/base/a b/",
            "a b",
            "./a b",
            "file:///base/a%20b",
            "file://a b",
            " FILE://localhost/base/a b ",
        ] {
            assert_eq!(parse(text).as_deref(), Ok("/base/a b"), "{text}");
        }
    }

    #[test]
    fn escapes_are_decoded_in_a_url_and_never_in_a_path() {
        assert_eq!(parse("file:///a%2520b/#1%").as_deref(), Ok("/a%20b/#1%"));
        assert_eq!(parse("/a%20b").as_deref(), Ok("/a%20b"));
    }

    #[test]
    fn a_tilde_is_the_home_directory_even_in_a_url() {
        let expected = std::env::home_dir().unwrap().join("mirror");
        assert_eq!(
            parse("file://~/mirror").unwrap(),
            expected.to_str().unwrap()
        );
        assert!(parse("~ada/mirror").unwrap_err().contains("only a shell"));
    }

    #[test]
    fn credentials_are_never_shown() {
        let shown = parse("https://ada:secret@example.org:8443/cache/?token=secret");
        assert_eq!(shown.as_deref(), Ok("https://example.org:8443/cache"));
    }

    #[test]
    fn buckets_need_a_name() {
        assert_eq!(parse("s3://bucket//a/b/").as_deref(), Ok("s3://bucket/a/b"));
        assert_eq!(parse("s3:///a").unwrap_err(), "names no bucket");
        assert_eq!(
            parse("oci://a").unwrap_err(),
            "has the unknown scheme `oci`"
        );
    }
}
