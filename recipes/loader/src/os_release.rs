//! Which distribution this machine runs, as its `os-release` file says.

use hstore_spec::Name;

/// The first of these that exists is the one that counts.
const FILES: [&str; 2] = ["/etc/os-release", "/usr/lib/os-release"];

/// The text of `os-release`.
#[derive(Debug)]
pub struct OsRelease(String);

impl OsRelease {
    /// Reads this machine's. Without one, every field is missing.
    pub fn read() -> Self {
        let text = FILES
            .iter()
            .find_map(|file| fs_err::read_to_string(file).ok());
        Self(text.unwrap_or_default())
    }

    /// The value of `key`, without its quotes.
    pub fn get(&self, key: &str) -> Option<&str> {
        let mut fields = self.0.lines().filter_map(|line| line.split_once('='));
        let (_, value) = fields.find(|(name, _)| *name == key)?;
        Some(value.trim().trim_matches(['"', '\'']))
    }

    /// The distribution as specs name it: `rhel8`, `debian12`, `ubuntu22.04`.
    pub fn spec_name(&self) -> Name {
        let name = self.get("ID").unwrap_or("unknown");
        let parts = if name == "ubuntu" { 2 } else { 1 };
        let version = self.get("VERSION_ID").unwrap_or_default();
        let version: Vec<_> = version.split('.').take(parts).collect();
        format!("{name}{}", version.join("."))
            .replace('-', "_")
            .into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distributions_are_named_as_spack_names_them() {
        for (text, expected) in [
            (
                "ID_LIKE=fedora\nID=\"rhel\"\nVERSION_ID=\"8.10\"\n",
                "rhel8",
            ),
            ("VERSION_ID='22.04'\nID=ubuntu\n", "ubuntu22.04"),
            ("ID=opensuse-leap\nVERSION_ID=15.6\n", "opensuse_leap15"),
            ("ID=debian\n", "debian"),
            ("", "unknown"),
        ] {
            assert_eq!(OsRelease(text.into()).spec_name(), expected);
        }
    }
}
