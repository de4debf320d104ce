//! `Cargo.lock`, with a real cargo and a registry on loopback.

use std::path::Path;

use insta::assert_snapshot;
use serde_json::json;

use crate::cache::server::Server;
use crate::site::{Recipe, Site, recipe, sha256};

/// What `Cargo.lock` calls the default registry. The tests replace it, and never ask it.
fn default_source() -> &'static str {
    let lock = include_str!("../../../Cargo.lock");
    let mut sources = lock.lines().filter_map(|it| it.strip_prefix("source = "));
    sources.next().unwrap().trim_matches('"')
}

struct Registry {
    site: Site,
    server: Server,
}

impl Registry {
    /// The user's settings replace the default registry by this one.
    fn new() -> Self {
        let toolchain = Path::new(env!("CARGO")).ancestors().nth(2).unwrap();
        let site = Site::new().with_tool("rust", toolchain);
        let server = Server::start(site.path("registry"));
        let url = server.url();
        let downloads = format!("{url}/files/{{crate}}-{{version}}.crate");
        site.write("registry/config.json", json!({"dl": downloads}).to_string());
        site.write(
            "user/.cargo/config.toml",
            format!(
                "source.crates-io.replace-with = 'site'\nregistries.site.index = 'sparse+{url}/'"
            ),
        );
        Self { site, server }
    }

    /// Publishes a crate whose `text()` gives its version, and returns its item for a lock file.
    fn publish(&self, name: &str, version: &str, dependencies: &[&str]) -> String {
        let needs = dependencies.iter().map(|name| format!("{name} = '1'\n"));
        let needs = String::from_iter(needs);
        let manifest =
            format!("[package]\nname = '{name}'\nversion = '{version}'\n[dependencies]\n{needs}");
        let code = format!("pub fn text() -> &'static str {{ \"{name} {version}\" }}");
        let top = format!("{name}-{version}");
        let archive = (self.site).pack(&top, &[("Cargo.toml", &manifest), ("src/lib.rs", &code)]);
        self.site
            .write(&format!("registry/files/{top}.crate"), &archive);

        let sum = sha256(&archive);
        let needs = dependencies.iter().map(|name| {
            json!({"name": name, "req": "1", "features": [], "optional": false, "default_features": true})
        });
        let line = json!({
            "name": name, "vers": version, "deps": Vec::from_iter(needs), "cksum": sum, "features": {},
        });
        let index = format!("registry/{}/{}/{name}", &name[..2], &name[2..4]);
        let earlier = fs_err::read_to_string(self.site.path(&index)).unwrap_or_default();
        self.site.write(&index, format!("{earlier}{line}\n"));
        format!(
            "[[package]]\nname = '{name}'\nversion = '{version}'\nsource = '{}'\n\
             checksum = '{sum}'\ndependencies = {dependencies:?}\n",
            default_source()
        )
    }

    /// A program that prints the text of the crate `library`. As in Spack, its build is not `--locked`.
    fn program(&self, name: &str, (library, from): (&str, &str), files: &[(&str, &str)]) -> Recipe {
        let manifest = format!(
            "[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n\
             [dependencies]\n{library} = {from}"
        );
        let code = format!("fn main() {{ print!(\"{{}}\", {library}::text()) }}");
        let own = [("Cargo.toml", &*manifest), ("src/main.rs", &code)];
        recipe(name)
            .source("1.0", &self.site.archive(name, &[&own, files].concat()))
            .needs("c", "build")
            .needs("rust", "build")
            .install(r#"which("cargo")("install", "--debug", "--root", "out", "--path", ".")"#)
            .shell(&format!("out/bin/{name} > $out/result"))
    }

    fn add_program(&self, name: &str, library: &str, lock: &str) {
        let files = [("Cargo.lock", lock)];
        self.site.add(self.program(name, (library, "'1'"), &files));
    }
}

#[test]
#[ignore = "runs cargo in the sandbox; run by .ci/run"]
fn a_build_sees_just_its_locked_crates_and_each_is_downloaded_once() {
    let registry = Registry::new();
    let (old, new) = (
        registry.publish("greet", "1.0.0", &[]),
        registry.publish("greet", "1.1.0", &[]),
    );
    let above = registry.publish("shout", "1.0.0", &["greet"]);
    registry.add_program("newer", "greet", &new);
    registry.add_program("older", "greet", &old);
    registry.add_program("louder", "shout", &(old + &above));
    let Registry { site, server } = registry;

    assert_eq!(site.result("--sandbox=shared-network newer"), "greet 1.1.0");
    assert_eq!(site.result("--sandbox=landlock older"), "greet 1.0.0");
    assert_eq!(site.result("louder"), "shout 1.0.0");
    assert_eq!(
        site.locked_in_bill("louder"),
        "pkg:cargo/greet@1.0.0 SHA256, pkg:cargo/shout@1.0.0 SHA256"
    );
    assert_eq!(
        server.asked(".crate"),
        [
            "/files/greet-1.0.0.crate",
            "/files/greet-1.1.0.crate",
            "/files/shout-1.0.0.crate"
        ]
    );
    assert_eq!(site.result_behind_an_air_gap("louder"), "shout 1.0.0");
    assert_eq!(server.asked(""), [""; 0]);
}

#[test]
#[ignore = "runs cargo in the sandbox; run by .ci/run"]
fn the_users_token_reaches_the_registry_but_no_build_and_the_sources_settings_reach_no_download() {
    let registry = Registry::new();
    let lock = registry.publish("greet", "1.0.0", &[]);
    let Registry { site, server } = &registry;
    let downloads = format!("{}/files/{{crate}}-{{version}}.crate", server.url());
    let about = json!({"dl": downloads, "auth-required": true});
    site.write("registry/config.json", about.to_string());
    server.behaviour().authorization = Some("t0ken");
    site.write(
        "user/.cargo/credentials.toml",
        "registries.site.token = 't0ken'",
    );
    let files = [
        ("Cargo.lock", &*lock),
        (".cargo/config.toml", "http.proxy = '127.0.0.1:1'"),
        ("tests/broken/Cargo.lock", "not a lock"),
    ];
    let search = "! (env; grep -rs . $HOME $CARGO_HOME /tmp) | grep t0[k]en";
    site.add(
        registry
            .program("toy", ("greet", "'1'"), &files)
            .shell(search),
    );
    let site = (registry.site).env("CARGO_REGISTRY_GLOBAL_CREDENTIAL_PROVIDERS", "cargo:token");
    assert_eq!(site.result("toy"), "greet 1.0.0");
}

#[test]
#[ignore = "runs cargo in the sandbox; run by .ci/run"]
fn a_crate_that_cannot_be_trusted_or_had_is_named_before_any_build() {
    let registry = Registry::new();
    let lock = registry.publish("greet", "1.0.0", &[]);
    let unchecked = lock.lines().filter(|line| !line.starts_with("checksum"));
    registry.add_program("unchecked", "greet", &Vec::from_iter(unchecked).join("\n"));
    registry.add_program("toy", "greet", &lock);
    let site = &registry.site;
    assert_snapshot!(site.run("-q realise unchecked"), @r"
    --- stderr
    error: cannot use Cargo.lock of unchecked@1.0: it has no checksum for greet 1.0.0
    hint: to let its build download for itself, run `hstore config set packages.unchecked.network true`
    --- exit 1
    ");

    site.write("registry/files/greet-1.0.0.crate", "something else");
    assert_snapshot!(site.run("-q realise toy").to_string().replace(&registry.server.url(), "[URL]"), @r"
    --- stderr
    error: cannot fetch the packages in Cargo.lock of toy@1.0: cargo failed
      | error: failed to download replaced source registry `crates-io`
      | Caused by:
      |   failed to verify the checksum of `greet v1.0.0 (registry `site`)`
    --- exit 1
    ");

    fs_err::remove_file(site.path("user/.cargo/config.toml")).unwrap();
    assert_snapshot!(site.run("-q realise toy"), @r"
    --- stderr
    error: cannot fetch the packages in Cargo.lock of toy@1.0: no mirror has greet 1.0.0
    hint: `hstore mirror create` fills a mirror on a machine with internet
    hint: with `--mirrors-only`, cargo asks only a registry that you name in its own settings
    --- exit 1
    ");
}

#[test]
#[ignore = "runs cargo in the sandbox; run by .ci/run"]
fn a_crate_from_git_is_the_locked_commit_and_inherits_from_its_workspace() {
    let registry = Registry::new();
    let site = &registry.site;
    let workspace = "[workspace]\nmembers = ['crates/greet']\npackage.version = '1.0.0'";
    site.write("upstream/Cargo.toml", workspace);
    let manifest = "[package]\nname = 'greet'\nversion.workspace = true";
    site.write("upstream/crates/greet/Cargo.toml", manifest);
    let code = r#"pub fn text() -> &'static str { include_str!("../../../NOTE") }"#;
    site.write("upstream/crates/greet/src/lib.rs", code);
    let commit = site.commit("upstream", "printf locked > NOTE");
    site.commit("upstream", "printf later > NOTE");

    let url = format!("file://{}", site.path("upstream").display());
    let lock = format!(
        "version = 3\n[[package]]\nname = 'greet'\nversion = '1.0.0'\n\
         source = 'git+{url}?branch=main#{commit}'\n\
         [[package]]\nname = 'toy'\nversion = '1.0.0'\ndependencies = ['greet']"
    );
    let from = format!("{{ git = '{url}', branch = 'main' }}");
    site.add(registry.program("toy", ("greet", &from), &[("Cargo.lock", &lock)]));
    assert_eq!(site.result("toy"), "locked");
}

#[test]
#[ignore = "runs cargo in the sandbox; run by .ci/run"]
fn a_patched_lock_is_fetched_with_a_cargo_that_is_built_first() {
    let registry = Registry::new();
    let (old, new) = (
        registry.publish("greet", "1.0.0", &[]),
        registry.publish("greet", "1.1.0", &[]),
    );
    let lines =
        |mark, text: &str| String::from_iter(text.lines().map(|it| format!("{mark}{it}\n")));
    let site = &registry.site;
    site.write(
        "repo/packages/toy/newer.patch",
        format!(
            "--- a/Cargo.lock\n+++ b/Cargo.lock\n@@ -1,6 +1,6 @@\n{}{}",
            lines('-', &old),
            lines('+', &new)
        ),
    );
    let toy = registry.program("toy", ("greet", "'1'"), &[("Cargo.lock", &old)]);
    site.add(toy.body("patch('newer.patch')"));
    let settings = fs_err::read_to_string(site.path("site.toml")).unwrap();
    site.write(
        "site.toml",
        settings
            .replace("packages.rust", "packages.toolchain")
            .replace("'rust@", "'toolchain@"),
    );
    site.add(recipe("toolchain"));
    site.add(
        recipe("rust")
            .depends_on("toolchain")
            .install("mkdirp(prefix.bin)\nfor name in ('cargo', 'rustc'):")
            .install("    symlink(join_path(spec['toolchain'].prefix.bin, name), join_path(prefix.bin, name))"),
    );
    assert_eq!(site.result("toy"), "greet 1.1.0");
}

#[test]
#[ignore = "runs cargo in the sandbox; run by .ci/run"]
fn a_source_with_no_lock_is_warned_of_first_and_its_failure_names_the_way_out() {
    let registry = Registry::new();
    let site = &registry.site;
    site.add(registry.program("toy", ("greet", "'1'"), &[]));
    let outcome = site.run("-q realise toy").to_string();
    let lines = outcome.lines().filter(|it| it.starts_with(['w', 'h']));
    assert_snapshot!(Vec::from_iter(lines).join("\n"), @r"
    warning: toy@1.0 has dependencies in Cargo.toml and no lock file, so its build may need the network
    hint: to allow that, run `hstore config set packages.toy.network true`
    hint: the build tried to use the network, which builds cannot reach; declare the download in the recipe, as a `resource` or a dependency
    hint: or give this one build the network: `hstore config set packages.toy.network true`
    ");
}
