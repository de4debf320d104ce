//! The lock files of npm and both kinds of yarn, with the real tools and a registry on loopback.

use data_encoding::BASE64;
use insta::assert_snapshot;
use serde_json::{Value, json};
use sha2::{Digest, Sha512};

use super::tool_prefix;
use crate::cache::server::Server;
use crate::site::{Site, recipe};

const NAME: &str = "@toy/greet";
const MANIFEST: &str =
    r#"{"name": "toy", "version": "1.0.0", "dependencies": {"@toy/greet": "^1.0.0"}}"#;
const PRINT: &str = r#"node -p 'require("@toy/greet")' > $out/result"#;

struct Registry {
    site: Site,
    server: Server,
    /// That of version 1.0.0, which is the locked one.
    integrity: String,
}

impl Registry {
    /// It has two versions of one package, and demands the token in the user's settings.
    fn new(tool: &str, prefix: &str) -> Self {
        let node = tool_prefix("HSTORE_TEST_LANGUAGES");
        let site = Site::new().with_tool("node-js", &node);
        let site = site.with_tool(tool, &tool_prefix(prefix));
        let server = Server::start(site.path("registry"));
        server.behaviour().authorization = Some("Bearer t0ken");
        let url = server.url();
        let mut versions = json!({});
        for version in ["1.0.0", "1.1.0"] {
            // Only a build may run this, and none has a network on which to tell the server.
            let script = format!("node -e \"fetch('{url}/script').catch(() => 0)\"");
            let manifest =
                json!({"name": NAME, "version": version, "scripts": {"install": script}});
            let code = format!("module.exports = '{version}'");
            let files = [
                ("package.json", &*manifest.to_string()),
                ("index.js", &code),
            ];
            let archive = site.pack("package", &files);
            let path = format!("{NAME}/-/greet-{version}.tgz");
            site.write(&format!("registry/{path}"), &archive);
            let integrity = format!("sha512-{}", BASE64.encode(&Sha512::digest(archive)));
            versions[version] = manifest;
            versions[version]["dist"] =
                json!({"tarball": format!("{url}/{path}"), "integrity": integrity});
        }
        let integrity = versions["1.0.0"]["dist"]["integrity"]
            .as_str()
            .unwrap()
            .into();
        let all = json!({"name": NAME, "dist-tags": {"latest": "1.1.0"}, "versions": versions});
        site.write("registry/@toy%2fgreet", all.to_string());
        let host = url.trim_start_matches("http:");
        site.write(
            "user/.npmrc",
            format!("registry = {url}/\n{host}/:_authToken=${{TOKEN}}\n"),
        );
        let berry = json!({
            "npmRegistryServer": url, "npmAuthToken": "${TOKEN}", "unsafeHttpWhitelist": ["127.0.0.1"],
        });
        site.write("user/.yarnrc.yml", berry.to_string());
        let site = site.env("TOKEN", "t0ken");
        Self {
            site,
            server,
            integrity,
        }
    }

    fn add(&self, name: &str, tool: &str, files: &[(&str, &str)], script: &str) {
        let source = self
            .site
            .archive(name, &[&[("package.json", MANIFEST)], files].concat());
        let recipe = recipe(name).source("1.0", &source).shell(script);
        self.site
            .add(recipe.needs(tool, "build").needs("node-js", "build"));
    }

    /// `spec` gets the locked version with one download, and again from a mirror.
    fn check(self, spec: &str) {
        assert_eq!(self.site.result(spec), "1.0.0\n");
        let mut asked = self.server.asked("");
        asked.retain(|path| !path.starts_with("/@toy%2fgreet"));
        assert_eq!(asked, ["/@toy/greet/-/greet-1.0.0.tgz"]);
        assert_eq!(self.site.result_behind_an_air_gap(spec), "1.0.0\n");
        assert_eq!(self.server.asked(""), [""; 0]);
    }
}

fn npm_lock(item: Value) -> String {
    let root: Value = serde_json::from_str(MANIFEST).unwrap();
    let elsewhere = json!({"version": "1.0.0", "optional": true, "os": ["darwin"]});
    let packages =
        json!({"": root, "node_modules/@toy/greet": item, "node_modules/mac": elsewhere});
    json!({"name": "toy", "lockfileVersion": 3, "packages": packages}).to_string()
}

#[test]
#[ignore = "needs npm; run by .ci/run"]
fn npm_installs_the_locked_version_even_where_it_ignores_the_lock() {
    let registry = Registry::new("npm", "HSTORE_TEST_LANGUAGES");
    let lock = npm_lock(json!({"version": "1.0.0", "integrity": registry.integrity}));
    let script = format!(
        "npm ci; rm -r node_modules; npm install --global --install-links --prefix=$out
        cd $out/lib/node_modules/toy; {PRINT}"
    );
    registry.add("toy", "npm", &[("package-lock.json", &lock)], &script);
    registry.site.realise("toy");
    assert_eq!(
        registry.site.locked_in_bill("toy"),
        "pkg:npm/%40toy/greet@1.0.0 SHA512"
    );
    registry.check("toy");
}

#[test]
#[ignore = "needs npm; run by .ci/run"]
fn npm_packages_from_git_or_with_another_checksum_are_refused() {
    let registry = Registry::new("npm", "HSTORE_TEST_LANGUAGES");
    let from_git =
        npm_lock(json!({"version": "1.0.0", "resolved": "git+ssh://example.org/a.git#1234"}));
    registry.add("cloned", "npm", &[("package-lock.json", &from_git)], "");
    let other = npm_lock(json!({"version": "1.1.0", "integrity": registry.integrity}));
    registry.add("replaced", "npm", &[("package-lock.json", &other)], "");
    assert_snapshot!(registry.site.run("-q realise cloned"), @r"
    --- stderr
    error: cannot use package-lock.json of cloned@1.0: @toy/greet does not come from a registry, and fetching it would run its code
    hint: to let its build download for itself, run `hstore config set packages.cloned.network true`
    --- exit 1
    ");
    assert_snapshot!(registry.site.run("-q realise replaced"), @r"
    --- stderr
    error: cannot fetch the packages in package-lock.json of replaced@1.0: the registry's @toy/greet 1.1.0 has another checksum than the lock file gives
    hint: the registry's copy was replaced or damaged; try another registry
    --- exit 1
    ");
}

#[test]
#[ignore = "needs yarn; run by .ci/run"]
fn classic_yarn_takes_the_users_registry_for_the_one_in_its_lock() {
    let registry = Registry::new("yarn", "HSTORE_TEST_OLD_YARN");
    let lock = format!(
        "# yarn lockfile v1\n\n\"{NAME}@^1.0.0\":\n  version \"1.0.0\"\n  \
         resolved \"https://registry.invalid/{NAME}/-/greet-1.0.0.tgz\"\n  integrity {}\n",
        registry.integrity
    );
    registry.add(
        "toy",
        "yarn",
        &[("yarn.lock", &lock)],
        &format!("yarn; {PRINT}"),
    );
    registry.check("toy");
}

#[test]
#[ignore = "needs yarn; run by .ci/run"]
fn modern_yarn_installs_from_the_lock_that_it_wrote() {
    let registry = Registry::new("yarn", "HSTORE_TEST_NEW_YARN");
    let site = &registry.site;
    site.write("user/toy/package.json", MANIFEST.replace('^', ""));
    let mut yarn = site.program(tool_prefix("HSTORE_TEST_NEW_YARN").join("bin/yarn"));
    yarn.env("PATH", tool_prefix("HSTORE_TEST_LANGUAGES").join("bin"));
    yarn.env("YARN_ENABLE_TELEMETRY", "0")
        .current_dir(site.path("user/toy"));
    site.finish(yarn.args(["install", "--mode=skip-build"]))
        .success();
    registry.server.asked("");

    let lock = fs_err::read_to_string(site.path("user/toy/yarn.lock")).unwrap();
    let lock = lock
        .replace("npm:1.0.0\":", "npm:^1.0.0\":")
        .replace(": \"npm:1", ": \"npm:^1");
    let script = format!("yarn install --immutable; yarn {PRINT}");
    registry.add("toy", "yarn", &[("yarn.lock", &lock)], &script);
    registry.check("toy");
}
