//! Versions, their checksums and URLs, and patches.

use hstore_loader::{Archive, Fetch, Patch, PatchSource};
use hstore_spec::Version;

use super::{Checker, did_you_mean, is_runtime, own};
use crate::names::file_of;

impl Checker<'_> {
    /// `class_line` is where the recipe's class starts.
    pub(super) fn check_sources(&self, class_line: u32) {
        let (recipe, name) = (self.recipe, &self.recipe.rules.name);
        // Some recipes stand only for what the host has.
        let is_for_host = recipe.detectable
            || recipe.manual_download.is_some()
            || !recipe.rules.provides.is_empty()
            || is_runtime(&recipe.rules);
        if recipe.sources.is_empty() && !is_for_host {
            self.report(class_line, "it declares no version".into(), None);
        }
        let mut earlier: Vec<(&Version, &Archive)> = Vec::new();
        for rule in &recipe.rules.versions {
            let (Some(line), version) = (own(rule.origin), &rule.version) else {
                continue;
            };
            let mend = || {
                Some(format!(
                    "`hstore recipe checksum {name} {version}` writes the right one"
                ))
            };
            match recipe.source(version) {
                Some(Fetch::Unsupported(cause)) if cause.contains("does not fetch") => {}
                Some(Fetch::Unsupported(cause)) => {
                    match cause.strip_prefix(&format!("{}: ", recipe.locate(rule.origin))) {
                        Some(cause) => self.report(line, cause.into(), mend()),
                        None => self.report(
                            line,
                            format!("version {version} has no source: {cause}"),
                            None,
                        ),
                    }
                }
                Some(Fetch::Archive(archive)) if recipe.manual_download.is_none() => {
                    let is_remote =
                        |url: &String| !url.starts_with("file:") && !url.starts_with('/');
                    let Some(url) = archive.urls.first() else {
                        continue;
                    };
                    if archive.checksum.is_none() {
                        // A moving version, such as `nightly`, can have none.
                        if is_remote(url) && version.as_str().contains(|c: char| c.is_ascii_digit())
                        {
                            self.report(line, format!("version {version} has no checksum"), mend());
                        }
                        continue;
                    }
                    let has_url = |(_, other): &&(_, &Archive)| other.urls == archive.urls;
                    let has_sum = |(_, other): &&(_, &Archive)| {
                        let is_same_file =
                            other.urls.iter().any(|its| file_of(its) == file_of(url));
                        other.checksum == archive.checksum && !is_same_file
                    };
                    match (
                        earlier
                            .iter()
                            .find(has_url)
                            .filter(|(_, other)| other.checksum != archive.checksum),
                        earlier.iter().find(has_sum),
                    ) {
                        (Some((other, _)), None) => {
                            let hint =
                                "one file has one checksum; give the version a `url=` of its own";
                            self.report(
                                line,
                                format!("version {version} has the URL of {other}"),
                                Some(hint.into()),
                            );
                        }
                        (None, Some((other, _))) => {
                            self.report(
                                line,
                                format!(
                                    "version {version} has the checksum of {other}, and another URL"
                                ),
                                mend(),
                            );
                        }
                        _ => {}
                    }
                    earlier.push((version, archive));
                }
                _ => {}
            }
        }
        for patch in recipe
            .patches
            .iter()
            .chain(recipe.dependency_patches.iter().map(|it| &it.patch))
        {
            if let (Some(line), PatchSource::Missing(path)) = (self.line_of(patch), &patch.source) {
                let file = path.file_name().unwrap_or_default().to_string_lossy();
                let beside = path
                    .parent()
                    .and_then(|folder| fs_err::read_dir(folder).ok());
                let beside = beside
                    .into_iter()
                    .flatten()
                    .flatten()
                    .filter_map(|item| item.file_name().into_string().ok());
                self.report(
                    line,
                    format!("there is no patch `{file}` beside the recipe"),
                    did_you_mean(&file, beside),
                );
            }
        }
    }

    /// The line of a patch that the recipe's own file declares.
    pub(super) fn line_of(&self, patch: &Patch) -> Option<u32> {
        let (file, line) = patch.declared_at.rsplit_once(':')?;
        line.parse()
            .ok()
            .filter(|_| file == self.recipe.rules.files[0])
    }
}
