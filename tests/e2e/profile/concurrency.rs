//! A profile under several processes at once.

use std::thread;

use super::{Background, profile, program, run_all};
use crate::site::Site;

#[test]
fn a_program_is_never_missing_during_200_switches() {
    let site = Site::new().with(program("hello", &[]).version("1").version("2"));
    site.ok("install hello@1");
    site.ok("install hello@2");
    let hello = profile(&site).join("bin/hello");
    thread::scope(|scope| {
        let switcher = scope.spawn(|| {
            (0..200).for_each(|turn| drop(site.ok(&format!("profile switch {}", 1 + turn % 2))))
        });
        while !switcher.is_finished() {
            assert!(
                site.finish(&mut site.program(&hello))
                    .success()
                    .starts_with("hello ")
            );
            (0..200).for_each(|_| drop(fs_err::File::open(&hello).unwrap()));
        }
    });
}

#[test]
fn twenty_installs_at_once_lose_no_package() {
    let site = Site::new();
    let names: Vec<_> = (10..30).map(|number| format!("p{number}")).collect();
    names.iter().for_each(|name| site.add(program(name, &[])));
    site.ok(&format!("spec {}", names.join(" ")));
    let start = |name| Background::start(&mut site.command(&format!("install {name}")));
    let mut installs: Vec<_> = names.iter().map(start).collect();
    installs
        .iter_mut()
        .for_each(|install| drop(install.succeed()));
    assert_eq!(
        run_all(&site, &profile(&site)),
        names.join(" 1.0, ") + " 1.0"
    );
}

#[test]
fn an_install_that_is_overtaken_starts_again_even_if_its_lock_is_lost() {
    let site = Site::new()
        .with(program("slow", &[]))
        .with(program("quick", &[]));
    for checkpoint in ["profile-prepared", "profile-checked"] {
        let mut slow = Background::paused_at(&site, "install slow", checkpoint);
        fs_err::remove_file(site.home().join("profiles/.generations/default/lock")).unwrap();
        site.ok("install quick");
        slow.succeed();
        assert_eq!(run_all(&site, &profile(&site)), "quick 1.0, slow 1.0");
        site.ok("remove quick slow");
    }
    site.ok("verify");
}
