//! Splices in profiles and projects.

use insta::assert_snapshot;

use super::{caller, said, stack, told, zed};
use crate::profile::profile;

#[test]
fn a_splice_holds_for_a_whole_profile_until_it_is_rolled_back() {
    let site = stack()
        .with(caller("other", "", &["zed"]))
        .with(caller("late", "", &["lib"]));
    site.ok("install app other");
    let says = |name: &str| said(&site, profile(&site).join("bin").join(name));
    site.add(zed("patched"));
    site.ok("install --splice zed=zed");
    assert_eq!(says("app"), "app 1.0, lib 1.0, zed 1.0.1 patched");
    assert_eq!(says("other"), "other 1.0, zed 1.0.1 patched");
    site.ok("profile rollback");
    assert_eq!(says("app"), "app 1.0, lib 1.0, zed 1.0.1");

    site.ok("install --no-build --splice zed=zed");
    site.ok("install --no-build app");
    assert_eq!(says("app"), "app 1.0, lib 1.0, zed 1.0.1 patched");
    site.ok("install --splice zed=@=1.0");
    site.ok("install late");
    assert_eq!(says("late"), "late 1.0, lib 1.0, zed 1.0 patched");
    site.ok("install --no-build --splice zed=@1.0.1");
    assert_eq!(says("late"), "late 1.0, lib 1.0, zed 1.0.1 patched");
    assert_snapshot!(told(&site, "install --splice nothing=zed"), @"
    --- stderr
    error: `--splice` names `nothing`, which nothing here links or runs
    hint: `hstore spec` shows the names in the graph
    --- exit 1
    ");
    site.ok("verify");
}
