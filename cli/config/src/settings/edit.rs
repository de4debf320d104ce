//! Changing the home's settings file, with its comments and layout kept.

use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hstore_diagnostic::{Error, Result, bail};
use hstore_fs::PendingFile;
use toml_edit::{DocumentMut, Formatted, Item, Table, TableLike, visit_mut::VisitMut};
use url::Url;

use super::{Layer, Settings, layer::read_text};

/// Beside the home's file, its text as a command last left it.
pub(super) const COPY: &str = ".config.copy";

impl Settings {
    /// Sets the value at `path`, such as `["repos", "site", "path"]`, in the home's file.
    pub fn set(&self, path: &[&str], value: impl Into<toml_edit::Value>) -> Result<()> {
        self.edit(|document| set(document, path, value.into()))
    }

    /// Removes a value or a table from the home's file, and returns whether it was there.
    pub fn unset(&self, path: &[&str]) -> Result<bool> {
        self.edit(|document| {
            let Some((last, parents)) = path.split_last() else {
                return Ok(false);
            };
            let root: &mut dyn TableLike = document.as_table_mut();
            let parent = parents
                .iter()
                .try_fold(root, |table, key| table.get_mut(key)?.as_table_like_mut());
            Ok(parent.and_then(|table| table.remove(last)).is_some())
        })
    }

    /// Makes any change to the home's file in one atomic step. `self` keeps the old values.
    pub fn edit<T>(&self, change: impl FnOnce(&mut DocumentMut) -> Result<T>) -> Result<T> {
        // People keep this file among their dotfiles, behind a link that must stay a link.
        let file = fs_err::canonicalize(&self.home_file).unwrap_or_else(|_| self.home_file.clone());
        if let Some(home) = self.home_file.parent() {
            hstore_fs::create_dir_all(home)?;
        }
        let _lock = hstore_fs::Lock::acquire(self.home_file.with_extension("lock"))?;
        let before = read_text(&file)?;
        let mut document: DocumentMut = before.parse().map_err(Error::foreign)?;
        let outcome = change(&mut document)?;
        let after = document.to_string();
        if after != before {
            Layer::parse(&self.home_file, after.clone())?;
            hstore_fs::write(&file, after.as_bytes())?;
            WithoutLogins.visit_document_mut(&mut document);
            // The change stands without its copy.
            let _ = write_like(&file, &self.copy_file(), &document.to_string());
        }
        Ok(outcome)
    }

    /// Whether the home's file is gone or empty, though a command last left settings in it.
    pub fn has_lost_home_file(&self) -> bool {
        let size = |path: &Path| fs_err::symlink_metadata(path).map_or(0, |found| found.len());
        size(&self.home_file) == 0 && size(&self.copy_file()) > 0
    }

    /// Puts the home's file back as a command last left it, but for the logins in its URLs.
    pub fn restore_home_file(&self) -> Result<()> {
        let copy = self.copy_file();
        Ok(write_like(&copy, &self.home_file, &read_text(&copy)?)?)
    }

    fn copy_file(&self) -> PathBuf {
        self.home_file.with_file_name(COPY)
    }
}

/// Writes a file that is no more open than `model`.
fn write_like(model: &Path, path: &Path, text: &str) -> io::Result<()> {
    let mut file = PendingFile::with_mode(path, fs_err::metadata(model)?.mode() & 0o777)?;
    file.write_all(text.as_bytes())?;
    file.commit()
}

/// Takes the login and the query out of each web URL: a secret stays where its user put it.
struct WithoutLogins;

impl VisitMut for WithoutLogins {
    fn visit_string_mut(&mut self, text: &mut Formatted<String>) {
        if let Ok(mut url) = Url::parse(text.value())
            && url.scheme().starts_with("http")
            && (url.authority().contains('@') || url.query().is_some())
        {
            let _ = (url.set_username(""), url.set_password(None));
            url.set_query(None);
            let decor = text.decor().clone();
            *text = Formatted::new(url.into());
            *text.decor_mut() = decor;
        }
    }
}

/// Sets the value at `path`, making the tables above it. A comment beside the old value stays.
pub fn set(document: &mut DocumentMut, path: &[&str], mut value: toml_edit::Value) -> Result<()> {
    let Some((last, parents)) = path.split_last() else {
        bail!("a setting needs a name")
    };
    let mut table: &mut dyn TableLike = document.as_table_mut();
    for key in parents {
        let mut implicit = Table::new();
        implicit.set_implicit(true);
        if !table.contains_key(key) {
            table.insert(key, Item::Table(implicit));
        }
        match table.get_mut(key).and_then(Item::as_table_like_mut) {
            Some(child) => table = child,
            None => bail!(
                "`{key}` is not a table, so `{}` cannot be set",
                path.join(".")
            ),
        }
    }
    match table.get_mut(last).and_then(Item::as_value_mut) {
        Some(old) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        None => drop(table.insert(last, Item::Value(value))),
    }
    Ok(())
}
