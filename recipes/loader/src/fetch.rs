//! Where a source, a resource or a patch comes from.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How to get one source.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fetch {
    /// There is nothing to get: the package only gathers others.
    Nothing,
    /// A file.
    Archive(Archive),
    /// A git repository.
    Git(Git),
    /// The recipe gives no way that hstore can follow, for this reason.
    Unsupported(String),
}

/// A file to download, which is usually unpacked.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Archive {
    /// Where it is, best first. A file in the user's working directory is under
    /// `file:///proc/self/cwd`. There may be none, and then only a mirror can have it.
    pub urls: Vec<String>,
    /// What it must hash to. A few recipes give none.
    pub checksum: Option<Checksum>,
    /// Whether it is unpacked, or handed to the build as it is.
    pub expand: bool,
    /// Its kind, such as `tar.gz`, where the URL does not show it.
    pub extension: Option<String>,
}

/// A state of a git repository. With no commit, tag or branch it is the default branch.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Git {
    /// The repository.
    pub url: String,
    /// The commit, perhaps abbreviated. It overrules the tag and the branch.
    pub commit: Option<String>,
    /// The tag.
    pub tag: Option<String>,
    /// The branch.
    pub branch: Option<String>,
    /// The submodules that the build needs.
    pub submodules: Submodules,
    /// Whether the build needs the history, as for `git describe`.
    pub full_history: bool,
    /// If there are any, the only folders that the build needs.
    pub sparse_paths: Vec<String>,
}

/// Which submodules to check out.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Submodules {
    /// None.
    #[default]
    None,
    /// All, recursively.
    All,
    /// Those at these paths, recursively.
    Only(Vec<String>),
}

/// A digest of a file. It displays as its hexadecimal digits.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Checksum {
    algorithm: Algorithm,
    hex: String,
}

/// The hash functions that recipes use.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Algorithm {
    Md5,
    Sha1,
    Sha224,
    Sha256,
    Sha384,
    Sha512,
}

/// Text that no hash function gives.
#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a checksum: a SHA-256 sum has 64 hexadecimal digits")]
pub struct InvalidChecksum(String);

impl Checksum {
    /// The function, which is known by the number of digits.
    pub fn algorithm(&self) -> Algorithm {
        self.algorithm
    }

    /// The digits, in lower case.
    pub fn hex(&self) -> &str {
        &self.hex
    }
}

impl std::str::FromStr for Checksum {
    type Err = InvalidChecksum;

    fn from_str(text: &str) -> Result<Self, InvalidChecksum> {
        if !text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(InvalidChecksum(text.into()));
        }
        let algorithm = match text.len() {
            32 => Some(Algorithm::Md5),
            40 => Some(Algorithm::Sha1),
            56 => Some(Algorithm::Sha224),
            64 => Some(Algorithm::Sha256),
            96 => Some(Algorithm::Sha384),
            128 => Some(Algorithm::Sha512),
            _ => None,
        };
        let algorithm = algorithm.ok_or_else(|| InvalidChecksum(text.to_owned()))?;
        Ok(Self {
            algorithm,
            hex: text.to_ascii_lowercase(),
        })
    }
}

impl TryFrom<String> for Checksum {
    type Error = InvalidChecksum;

    fn try_from(text: String) -> Result<Self, InvalidChecksum> {
        text.parse()
    }
}

impl From<Checksum> for String {
    fn from(checksum: Checksum) -> Self {
        checksum.hex
    }
}

impl fmt::Display for Checksum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.hex)
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Md5 => "md5",
            Self::Sha1 => "sha1",
            Self::Sha224 => "sha224",
            Self::Sha256 => "sha256",
            Self::Sha384 => "sha384",
            Self::Sha512 => "sha512",
        })
    }
}
