//! `lock`, `sync` and `module`. The forms of a project's file are tested in the project crate.

mod coherence;
mod colleague;
mod daily;
mod follow;
mod includes;
mod lock;
mod modules;
mod release;
mod sharing;
mod site_keys;
mod stack;
mod sync;
mod templates;
mod tools;
mod upgrades;

use crate::site::{Recipe, Site, recipe};

/// A package with a program of its own name, which prints that name and its version.
fn tool(name: &str) -> Recipe {
    recipe(name).shell(&format!(
        r#"mkdir $out/bin; printf '#!/bin/sh\necho {name} %s\n' $version > $out/bin/{name}; chmod +x $out/bin/{name}"#
    ))
}

fn mpi(name: &str) -> Recipe {
    tool(name).body("provides('mpi')")
}

/// `app` needs `lib`, which has two versions and a variant, and one of two MPIs.
fn site() -> Site {
    Site::new()
        .with(tool("app").depends_on("lib").depends_on("mpi"))
        .with(
            tool("lib")
                .version("2.0")
                .version("1.0")
                .body("variant('fast', default=False)"),
        )
        .with(mpi("mpich"))
        .with(mpi("openmpi"))
}

impl Site {
    /// Each package in the lock but the toolchain's, as `name@version`.
    fn locked(&self) -> Vec<String> {
        let lock: toml::Table = self.lock_text().parse().unwrap();
        let field = |package: &toml::Value, key: &str| package[key].as_str().unwrap().to_owned();
        let packages = lock["package"].as_array().unwrap().iter();
        let own = packages.filter(|package| field(package, "namespace") != "core");
        own.map(|package| format!("{}@{}", field(package, "name"), field(package, "version")))
            .collect()
    }

    fn lock_text(&self) -> String {
        fs_err::read_to_string(self.path("hstore.lock")).unwrap()
    }

    /// What a program under the site prints.
    #[track_caller]
    fn output_of(&self, program: &str) -> String {
        self.finish(&mut self.program(self.path(program))).success()
    }

    /// How a command ended, without its lines of progress and with a label for the project's profile.
    fn told(&self, arguments: &str) -> String {
        let progress = regex::Regex::new(r"(?m)^ *(Running|Building|Built|Fetching|Substitut\w+|Download\w+|Indexing|Copying|Realised|Finished) .*\n").unwrap();
        let profile = regex::Regex::new(r"\bhs[A-Za-z0-9]{6}-[0-9a-f]{8}\b").unwrap();
        profile
            .replace_all(
                &progress.replace_all(&self.run(arguments).to_string(), ""),
                "[PROFILE]",
            )
            .into()
    }
}
