//! What an entry was made from, in the terms of a bill of materials.
//!
//! A record has the checksums that were hashed. This adds what no hash covers: licences, addresses,
//! and the packages that lock files inside the source named.

use serde::{Deserialize, Serialize};

use super::{FormatError, parse_versioned};

/// Its name in an entry's metadata.
pub const ORIGINS_FILE: &str = "origins.json";

/// What a recipe said of one build, and what went into it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origins {
    /// The version of the format: [`Origins::FORMAT`].
    pub format: u32,
    /// The licences that hold for this build, as the recipe spells them.
    pub licenses: Vec<String>,
    /// The project's page.
    pub homepage: Option<String>,
    /// The source, then the resources, the patches and the locked packages.
    pub ingredients: Vec<Ingredient>,
}

/// Something that went into a build.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Ingredient {
    /// What it is.
    pub kind: IngredientKind,
    /// What it is called.
    pub name: String,
    /// The version of a locked package.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// Where it is published.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The digest of its file in hexadecimal, whose length tells the function.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checksum: Option<String>,
    /// Go's `h1:` sum in hexadecimal, which is the digest of no single file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub go_sum: Option<String>,
    /// Its commit, if it comes from git.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
}

/// The kinds of [`Ingredient`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum IngredientKind {
    Source,
    Resource,
    Patch,
    Crate,
    GoModule,
    NpmPackage,
}

impl Origins {
    /// The version of the format that this hstore writes.
    pub const FORMAT: u32 = 1;

    /// Reads an entry's file.
    pub fn parse(bytes: &[u8]) -> Result<Self, FormatError> {
        parse_versioned(bytes, Self::FORMAT, |origins: &Self| origins.format)
    }
}

impl Ingredient {
    /// One of which only the name is known.
    pub fn new(kind: IngredientKind, name: &str) -> Self {
        Self {
            kind,
            name: name.into(),
            version: None,
            url: None,
            checksum: None,
            go_sum: None,
            commit: None,
        }
    }

    /// Keeps an address that others could use, less its user, password and query, which may be
    /// secrets. A local path is left out, since it would make one build differ between homes.
    pub fn set_url(&mut self, url: &str) {
        let remote = url
            .split_once("://")
            .filter(|(scheme, _)| *scheme != "file");
        self.url = remote.map(|(scheme, rest)| {
            let rest = rest.split(['?', '#']).next().unwrap_or(rest);
            let authority = rest.split('/').next().unwrap_or(rest);
            let host = authority.rfind('@').map_or(0, |at| at + 1);
            format!("{scheme}://{}", &rest[host..])
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_keeps_no_secret_and_no_local_path() {
        let kept = |url| {
            let mut ingredient = Ingredient::new(IngredientKind::Source, "toy");
            ingredient.set_url(url);
            ingredient.url
        };
        assert_eq!(
            kept("https://me:p@ss@example.org/a@1.tgz?token=x").as_deref(),
            Some("https://example.org/a@1.tgz")
        );
        assert_eq!(kept("file:///home/me/a.tgz"), None);
        assert_eq!(kept("/home/me/a.git"), None);
    }
}
