//! Builds whose tools download: what their lock files name, and the setting `network`.

mod cargo;
mod go;
mod network;
mod node;

use std::path::{Path, PathBuf};

use crate::cache::server::Server;
use crate::site::{Site, recipe};

/// A prefix that `.ci/tools` names.
fn tool_prefix(variable: &str) -> PathBuf {
    let prefix = std::env::var_os(variable);
    prefix.unwrap_or_else(|| panic!("set {variable}")).into()
}

impl Site {
    /// Adds a recipe of this name, and an external for it.
    fn with_tool(self, name: &str, prefix: &Path) -> Self {
        let earlier = fs_err::read_to_string(self.path("site.toml")).unwrap_or_default();
        let external = format!("[[packages.{name}.externals]]\nspec = '{name}@=1.0'");
        self.write(
            "site.toml",
            format!("{earlier}{external}\nprefix = {prefix:?}\n"),
        );
        self.with(recipe(name))
    }

    /// Packs `files` under the folder `top`, and returns the archive.
    fn pack(&self, top: &str, files: &[(&str, &str)]) -> Vec<u8> {
        self.archive(top, files);
        fs_err::read(self.path(&format!("sources/{top}.tar.gz"))).unwrap()
    }

    /// What the build of `spec` wrote to the file `result`.
    #[track_caller]
    fn result(&self, spec: &str) -> String {
        fs_err::read_to_string(self.realise(spec).join("result")).unwrap()
    }

    /// The package URL of each locked package in the bill of `spec`, and how its contents are named.
    #[track_caller]
    fn locked_in_bill(&self, spec: &str) -> String {
        let bill = self.json(&format!("sbom {spec}"));
        let packages = bill["packages"].as_array().unwrap().iter();
        let locked = packages.filter(|it| it["primaryPackagePurpose"] == "LIBRARY");
        let mut lines = Vec::from_iter(locked.map(|it| {
            let url = it["externalRefs"][0]["referenceLocator"].as_str().unwrap();
            let sum = it["sourceInfo"].as_str().and_then(|it| it.get(..2));
            format!(
                "{url} {}",
                it["checksums"][0]["algorithm"].as_str().or(sum).unwrap()
            )
        }));
        lines.sort();
        lines.join(", ")
    }

    /// The result in a new home that has nothing but a mirror, which this home fills.
    #[track_caller]
    fn result_behind_an_air_gap(self, spec: &str) -> String {
        self.ok(&format!("mirror create ./mirror {spec}"));
        let home = self.path("other");
        let site = self.env("HSTORE_HOME", home).env("HSTORE_OFFLINE", "1");
        site.ok("mirror add ./mirror");
        site.result(spec)
    }
}

impl Server {
    /// The paths that were asked for and have this ending, sorted. They are then forgotten.
    fn asked(&self, ending: &str) -> Vec<String> {
        let log = std::mem::take(&mut self.behaviour().log);
        let paths = log.iter().filter_map(|line| line.split(' ').nth(1));
        let mut paths = Vec::from_iter(paths.filter(|it| it.ends_with(ending)).map(String::from));
        paths.sort();
        paths
    }
}
