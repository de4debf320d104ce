//! `permissions`, as far as one user can tell: by the modes that it leaves.

use std::path::Path;

use hstore_store::disk;
use insta::assert_snapshot;
use walkdir::WalkDir;

use super::{mode, story};
use crate::profile::Background;
use crate::site::{Recipe, Site, recipe};
use crate::store::truncate;

/// What the source, the log and the installed files of `vasp` hold, and no recipe does.
pub(super) const SECRET: &str = "pseudopotentials";

/// A recipe whose source is not compressed, so that `grep` finds it.
pub(super) fn vasp(site: &Site) -> Recipe {
    let text = format!("#!/bin/sh\necho {SECRET}\n");
    let source = site.write("vendor/vasp", &text);
    let sum = crate::site::sha256(text.as_bytes());
    recipe("vasp")
        .source(
            "1.0",
            &format!(
                "url='file://{}', sha256='{sum}', expand=False",
                source.display()
            ),
        )
        .shell("cat vasp; mkdir $out/bin; install vasp $out/bin")
}

fn site(permissions: &str) -> Site {
    let site = Site::new().with(recipe("app").depends_on("vasp"));
    site.add(vasp(&site));
    restrict(&site, permissions);
    site
}

fn restrict(site: &Site, permissions: &str) {
    site.write("site.toml", format!("[packages]\n{permissions}"));
}

/// The mode of each file below `top` that holds the secret, by the folder of the home that it is in.
fn holders(top: &Path) -> String {
    let files = WalkDir::new(top).sort_by_file_name().into_iter().flatten();
    let mut holders: Vec<_> = files
        .filter(|item| item.file_type().is_file())
        .filter(|item| fs_err::read_to_string(item.path()).is_ok_and(|text| text.contains(SECRET)))
        .map(|item| {
            let parts = item
                .path()
                .strip_prefix(top)
                .unwrap()
                .iter()
                .next()
                .unwrap()
                .to_str()
                .unwrap();
            let part = if ["logs", "sources"].contains(&parts) {
                parts
            } else {
                "store"
            };
            format!("{part} {:o}", mode(item.path()))
        })
        .collect();
    holders.sort();
    holders.join(", ")
}

const BY_GROUP: &str = "vasp.permissions.read = 'group'";
const OPEN: &str = "logs 644, sources 644, store 555";
const CLOSED: &str = "logs 640, sources 640, store 550";

#[test]
fn an_entry_its_source_and_its_log_are_closed_from_the_start_under_the_same_hash() {
    let open = site("").realise("vasp");
    for tier in ["namespaces", "landlock"] {
        let site = site("all.permissions.read = 'user'\napp.permissions.read = 'world'")
            .env("HSTORE_SANDBOX", tier);
        let mut sealing = Background::paused_at(&site, "realise app", "sealing");
        let root = site.home().join("store");
        for name in disk::names(&root)
            .unwrap()
            .iter()
            .filter(|name| name.contains("vasp"))
        {
            assert_eq!(mode(root.join(name)), 0o700, "{tier}");
        }
        assert!(
            holders(&site.home()).starts_with("logs 600, sources 600"),
            "{tier}"
        );
        sealing.succeed();
        assert_eq!(holders(&site.home()), "logs 600, sources 600, store 500");
        let vasp = site.realise("vasp");
        assert_eq!([mode(&vasp), mode(site.realise("app"))], [0o500, 0o555]);
        assert_eq!(vasp.file_name() == open.file_name(), tier == "namespaces");
        site.ok("verify");
    }
}

#[test]
fn what_is_installed_is_closed_by_the_setting_and_opened_only_on_request() {
    let site = site("");
    let vasp = site.realise("vasp");
    assert_eq!(holders(&site.home()), OPEN);
    restrict(&site, BY_GROUP);
    assert!(
        site.run("realise app")
            .stderr
            .contains("Restricted vasp@1.0 to the group")
    );
    assert_eq!(holders(&site.home()), CLOSED);

    restrict(&site, "all.permissions.read = 'world'");
    truncate(&vasp.join("bin/vasp"));
    disk::remove_tree(site.home().join("sources")).unwrap();
    site.ok("verify --repair");
    site.realise("app");
    assert_eq!(holders(&site.home()), CLOSED);

    restrict(&site, "vasp.permissions.read = 'world'");
    assert!(
        site.run("realise app")
            .stderr
            .contains("Opened vasp@1.0 to everybody")
    );
    assert_eq!(holders(&site.home()), "logs 644, sources 640, store 555");
    site.ok("verify");
}

#[test]
fn nothing_restricted_leaves_without_private_and_a_copy_stays_closed() {
    let site = site("");
    site.write(
        "stack/spack.yaml",
        "spack:\n  specs: [app]\n  packages: {vasp: {permissions: {read: group}}}",
    );
    site.ok("sync stack");
    let key = site.ok("key generate ada");
    assert_snapshot!(story(&site, &[
        "cache push cache app",
        "mirror create mirror vasp",
        "cache push cache vasp --private",
    ]), @r"
    $ cache push cache app
    --- stderr
    warning: vasp@1.0/[HASH] is left out, since not everybody may read it
    hint: if this cache stays within your licence, use `--private`
          Pushed app@1.0/[HASH] ([SIZE])
        Finished 1 entry sent to [SITE]/cache, 0 already there
    $ mirror create mirror vasp
    --- stderr
    warning: vasp@1.0 is left out, since not everybody may read it
    hint: if this mirror stays within your licence, use `--private`
        Finished 0 sources added to [SITE]/mirror, 0 already there
    $ cache push cache vasp --private
    --- stderr
          Pushed vasp@1.0/[HASH] ([SIZE])
    warning: vasp@1.0/[HASH] is restricted here, but the mode of [SITE]/cache lets everybody read it there
    hint: `chmod o-rwx [SITE]/cache` closes the whole cache
        Finished 1 entry sent to [SITE]/cache, 0 already there
    ");
    assert!(!site.path("mirror").exists());

    site.ok("key sign ada");
    for (cache, permissions) in [(site.home(), ""), (site.path("cache"), BY_GROUP)] {
        let taker = self::site(permissions);
        taker.ok(&format!("cache add {} --key {key}", cache.display()));
        taker.realise("--no-build --reuse-any app");
        assert_eq!(holders(&taker.home()), "store 550");
    }
}

#[test]
fn a_mistake_in_permissions_stops_the_command_before_anything_is_fetched() {
    let site = site("");
    let attempt = |permissions: &str| {
        restrict(&site, &format!("vasp.permissions = {{ {permissions} }}"));
        story(&site, &["realise app"])
    };
    let mistakes = [
        "read = 'group', group = 'no-such-group'",
        "read = 'staff'",
        "read = 'user', write = 'group'",
        "reed = 'user'",
    ];
    assert_snapshot!(mistakes.map(attempt).concat(), @r"
    $ realise app
    --- stderr
    error: vasp is restricted to the group `no-such-group`, which this machine does not have
    hint: correct `packages.vasp.permissions.group`; it may also be a number
    --- exit 1
    $ realise app
    --- stderr
    error: setting `packages.vasp.permissions.read`: expected `user`, `group` or `world`, found `staff`
    --- exit 1
    $ realise app
    --- stderr
    error: setting `packages.vasp.permissions`: `write` lets in more users than `read` does
    --- exit 1
    $ realise app
    --- stderr
    error: setting `packages.vasp.permissions.reed`: unknown key `reed`
    hint: the keys here are `read`, `write` and `group`
    --- exit 1
    ");
    assert_eq!(holders(&site.home()), "");
}

#[test]
fn modules_are_closed_with_their_entry_in_every_generation_and_tree() {
    let site = site("");
    site.write(
        "hstore.toml",
        "roots = ['app']\nmodules.enable = ['tcl']\nmodules.roots.tcl = 'tcl'",
    );
    let modes = || {
        let files = WalkDir::new(site.home()).into_iter().flatten();
        let modules = files.filter(|file| file.path().ends_with("vasp/1.0"));
        let modes = modules.map(|file| format!("{:o}", mode(file.path())));
        Vec::from_iter(modes).join(" ")
    };
    site.ok("sync");
    assert_eq!(modes(), "444 444");
    restrict(&site, BY_GROUP);
    site.realise("vasp");
    assert_eq!(modes(), "440 440 440");
    assert_eq!(mode(site.path("tcl/app/1.0")), 0o444);

    site.write(
        "hstore.toml",
        "roots = ['vasp']\nmodules.enable = ['tcl']\nmodules.roots.tcl = 'tcl'",
    );
    site.ok("sync --stage");
    site.ok("install vasp");
    site.ok("module refresh -p default --system tcl");
    assert_eq!(modes(), ["440"; 6].join(" "));
    site.ok("verify");
}

#[test]
fn a_source_from_git_or_imported_by_hand_is_closed_too() {
    let site = site("");
    site.commit("project", "echo one > file");
    let git = format!(
        "git = 'file://{}'\nversion('main', branch='main')",
        site.path("project").display()
    );
    site.add(recipe("early").body(&git));
    site.realise("early");
    site.commit("project", "echo two > file");
    site.add(recipe("late").body(&git));
    restrict(&site, "all.permissions.read = 'user'");
    site.ok("realise early late");
    let commits = site.home().join("sources/commits");
    let modes = disk::names(&commits)
        .unwrap()
        .into_iter()
        .map(|name| mode(commits.join(name)));
    assert_eq!(Vec::from_iter(modes), [0o600; 2]);

    for original in [0o600, 0o644] {
        disk::set_mode(site.path("vendor/vasp"), original).unwrap();
        site.ok("mirror import vendor/vasp");
        assert_eq!(holders(&site.home()), "sources 600");
    }
}
