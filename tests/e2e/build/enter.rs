//! `enter` with no preparation: the latest failures stay, and the user's programs come along.

use std::os::unix::fs::PermissionsExt;

use insta::assert_snapshot;

use crate::site::{Site, recipe};

fn fail(site: &Site, name: &str) {
    site.add(recipe(name).shell(&format!("echo {name} > left; false")));
    assert_eq!(site.run(&format!("realise {name}")).code, Some(1));
}

/// With no debugger to be found, which would take seconds to copy.
fn enter(site: &Site, arguments: &str) -> crate::site::Outcome {
    let mut command = site.command(&format!("enter {arguments}"));
    site.finish(command.env("PATH", site.path("bin")))
}

#[test]
fn the_latest_failures_stay_until_they_are_mended() {
    let site = Site::new();
    assert_snapshot!(enter(&site, ""), @"
    --- stderr
    error: there is no failed build
    hint: the last three stay until their packages build, or until `gc`
    --- exit 1
    ");
    for name in ["one", "two", "three", "four"] {
        fail(&site, name);
    }
    assert_eq!(enter(&site, "-- cat left").success(), "four");
    assert_eq!(enter(&site, "two -- cat left").success(), "two");
    assert_eq!(enter(&site, "one -- true").code, Some(1));

    site.add(recipe("four"));
    site.realise("four");
    assert_eq!(enter(&site, "-- cat left").success(), "three");
    site.ok("gc");
    assert_eq!(enter(&site, "-- true").code, Some(1));
}

#[test]
fn the_users_editor_and_its_settings_come_along() {
    let site = Site::new();
    let editor = site.write("own/ed", "#!/bin/sh\necho \"$@\"; cat ~/.vimrc\n");
    fs_err::set_permissions(&editor, PermissionsExt::from_mode(0o755)).unwrap();
    site.write("own/secret", "");
    site.write("user/.vimrc", "set number\n");
    let site = site.env("EDITOR", format!("{} --wait", editor.display()));
    fail(&site, "toy");
    let script = format!(
        "$EDITOR left; test ! -e {}",
        site.path("own/secret").display()
    );
    assert_eq!(
        enter(&site, &format!("-- sh -c '{script}'")).success(),
        "--wait left\nset number"
    );
}
