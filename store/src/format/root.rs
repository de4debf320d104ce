//! Store roots, which all have the same length.

use std::fmt;
use std::path::Path;
use std::sync::LazyLock;

use super::Digest;

/// The length in bytes of the path of every store's root.
pub const ROOT_WIDTH: usize = 96;

/// How many bytes at the end are the same in every root, so that one search finds them all.
pub(crate) const MARK_LENGTH: usize = 16;

/// The length in bytes of the longest home that leaves room for the padding.
pub const MAX_HOME_LENGTH: usize = ROOT_WIDTH - MARK_LENGTH - 1;

/// A root is a home and as much of the end of this as it takes. No three letters occur twice, so
/// any piece of it is evidence of a path that a compiler has split.
pub(crate) const PADDING: &str = "twg198d9wbs1j18bqr19wdmcrhd81fdwb1r8zsqk9rqjmzs1nzrs1mztk1hc1x91mv1sxds1b0ctr0m09cfwv9sxnrc0n8q";

/// The absolute path, [`ROOT_WIDTH`] bytes long, of a directory that holds entries.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct StoreRoot(String);

impl StoreRoot {
    /// The root in a home, unless the home's path is too long.
    pub fn in_home(home: &str) -> Option<Self> {
        let home = home.trim_end_matches('/');
        (home.len() <= MAX_HOME_LENGTH).then(|| Self(format!("{home}/{}", &PADDING[home.len()..])))
    }

    /// Accepts the path of a root.
    pub fn parse(path: &Path) -> Option<Self> {
        let root = Self::in_home(path.parent()?.to_str()?)?;
        (path.is_absolute() && root.as_path().as_os_str() == path).then_some(root)
    }

    /// What stands for every root in content hashes, records and archives.
    pub fn placeholder() -> &'static Self {
        static PLACEHOLDER: LazyLock<StoreRoot> =
            LazyLock::new(|| StoreRoot(format!("/{:e>1$}", "/hstore-root-end", ROOT_WIDTH - 1)));
        &PLACEHOLDER
    }

    /// The root as a path.
    pub fn as_path(&self) -> &Path {
        Path::new(&self.0)
    }

    /// The root as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Identifies the root without naming it.
    pub fn digest(&self) -> Digest {
        Digest::of(&self.0)
    }

    /// The home that it is in.
    pub(crate) fn home(&self) -> &Path {
        self.as_path()
            .parent()
            .expect("a root is an absolute path with a last component")
    }

    /// Its last [`MARK_LENGTH`] bytes.
    pub(crate) fn mark(&self) -> &[u8] {
        &self.0.as_bytes()[ROOT_WIDTH - MARK_LENGTH..]
    }
}

impl fmt::Display for StoreRoot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_root_has_the_same_width_and_mark() {
        let first = StoreRoot::in_home("/").unwrap();
        for home in [
            "/".into(),
            "/home/zoë".into(),
            "/".to_owned() + &"h".repeat(MAX_HOME_LENGTH - 1),
        ] {
            let root = StoreRoot::in_home(&home).unwrap();
            assert_eq!(
                (root.as_str().len(), root.mark()),
                (ROOT_WIDTH, first.mark())
            );
            assert_eq!(StoreRoot::parse(root.as_path()), Some(root));
        }
        assert_eq!(
            StoreRoot::in_home(&("/".to_owned() + &"h".repeat(MAX_HOME_LENGTH))),
            None
        );
        assert_eq!(StoreRoot::placeholder().as_str().len(), ROOT_WIDTH);
    }

    #[test]
    fn the_padding_never_repeats() {
        let windows = PADDING.as_bytes().windows(3);
        assert_eq!(windows.len(), windows.collect::<HashSet<_>>().len());
    }
}
