//! Notes of what users need of a site, and the logs of the site's builds.

use std::path::PathBuf;

use hstore_store::disk;
use insta::assert_snapshot;

use super::story;
use crate::profile::program;
use crate::site::Site;

/// A site whose first generation alone has `lib@1`, and a user whose own `app` needs that.
fn centre_and_user() -> (Site, Site) {
    let with_recipes = || {
        Site::new()
            .with(program("lib", &[]).version("2.0").version("1.0"))
            .with(program("app", &["lib"]))
    };
    let (centre, dora) = (with_recipes(), with_recipes());
    disk::create_dir(centre.path("notes")).unwrap();
    centre.ok(&format!(
        "config set notes_dir {}",
        centre.path("notes").display()
    ));
    let key = centre.ok("key generate centre");
    for arguments in ["key sign centre", "install lib@1", "install lib@2"] {
        centre.ok(arguments);
    }
    dora.ok(&format!(
        "cache add {} --in-place --key {key}",
        centre.home().display()
    ));
    dora.ok("install app ^lib@1");
    (centre, dora)
}

fn note(centre: &Site) -> PathBuf {
    let names = disk::names(&centre.path("notes")).unwrap();
    assert_eq!(names.len(), 1);
    centre.path("notes").join(&names[0])
}

fn kept(centre: &Site) -> usize {
    centre.json("gc --dry-run --json")["kept"]
        .as_array()
        .unwrap()
        .len()
}

#[test]
fn prune_and_gc_keep_what_a_user_needs_and_say_who_unless_overridden() {
    let (centre, dora) = centre_and_user();
    assert!(dora.ok("log lib@1").starts_with("==> building lib@=1.0"));
    let who = format!(
        "{} ({})",
        disk::user_name(nix::unistd::geteuid().as_raw()),
        dora.home().display()
    );
    let steps = [
        "profile prune",
        "profile prune --ignore-notes",
        "gc",
        "gc --ignore-notes",
    ];
    assert_snapshot!(story(&centre, &steps).replace(&who, "[DORA]"), @"
    $ profile prune
    --- stderr
            Kept generation 1, since [DORA] needs lib@1.0
    hint: `--ignore-notes` prunes them all the same; `gc` then keeps only the entries that are needed
          Pruned 0 generations of `default`
    $ profile prune --ignore-notes
    --- stderr
          Pruned 1 generation of `default`
    note: `hstore gc` deletes the packages that nothing needs any more
    $ gc
    --- stderr
            Kept lib@1.0 for [DORA]
    hint: `--ignore-notes` deletes those too
           Freed 0 B in 0 entries
            Kept [SIZE] in 1 entry for the profile `default`
    $ gc --ignore-notes
    --- stderr
         Deleted lib@1.0
    warning: lib@1.0 is still needed by [DORA]
           Freed [SIZE] in 1 entry
            Kept [SIZE] in 1 entry for the profile `default`
    ");
}

#[test]
fn a_note_follows_its_home_expires_and_is_renewed_by_use() {
    let (centre, dora) = centre_and_user();
    centre.ok("profile prune --ignore-notes");
    let days_ago = |days: i64| {
        let now = std::time::UNIX_EPOCH
            .elapsed()
            .unwrap()
            .as_secs()
            .cast_signed();
        disk::set_time(note(&centre), now - days * 24 * 60 * 60).unwrap();
    };
    days_ago(89);
    assert_eq!(kept(&centre), 1);
    days_ago(91);
    assert_eq!(kept(&centre), 0);
    dora.ok("profile env");
    assert_eq!(kept(&centre), 1);

    for (arguments, expected) in [
        ("pin add app", 1),
        ("profile delete default", 1),
        ("pin remove app", 0),
    ] {
        dora.ok(arguments);
        assert_eq!(kept(&centre), expected, "{arguments}");
    }

    disk::remove_tree(centre.path("notes")).unwrap();
    assert!(
        dora.run("pin add app")
            .stderr
            .contains("warning: cannot tell")
    );
    assert_snapshot!(story(&centre, &["gc", "gc --ignore-notes"]), @"
    $ gc
    --- stderr
    error: cannot tell what other homes need, since `[SITE]/notes` cannot be read
      caused by: failed to read directory `[SITE]/notes`: No such file or directory (os error 2)
    hint: `mkdir -m 1777 [SITE]/notes` makes the folder of notes
    hint: or go on without them, with `--ignore-notes`
    --- exit 1
    $ gc --ignore-notes
    --- stderr
         Deleted lib@1.0
           Freed [SIZE] in 1 entry
            Kept [SIZE] in 1 entry for the profile `default`
    ");
}

#[test]
fn nothing_else_in_the_folder_counts_or_does_harm() {
    let (centre, _dora) = centre_and_user();
    centre.ok("profile prune --ignore-notes");
    let (path, elsewhere) = (note(&centre), centre.path("elsewhere"));
    let text = fs_err::read_to_string(&path).unwrap();
    let named = |ending: &str| path.with_extension(ending);
    fs_err::rename(&path, &elsewhere).unwrap();
    disk::symlink(&elsewhere, named("link")).unwrap();
    disk::symlink("/dev/zero", named("endless")).unwrap();
    nix::unistd::mkfifo(&named("fifo"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    disk::create_dir(named("folder")).unwrap();
    fs_err::write(named("large"), text.clone() + &" ".repeat(1 << 20)).unwrap();
    fs_err::File::create(named("sparse"))
        .unwrap()
        .set_len(1 << 40)
        .unwrap();
    fs_err::write(
        named("newer"),
        text.replace(r#""format":1"#, r#""format":9"#),
    )
    .unwrap();
    fs_err::write(named("noise"), [0xff; 100]).unwrap();
    fs_err::write(centre.path("notes/for-another-site"), &text).unwrap();
    assert_eq!(kept(&centre), 0);

    let mut forged: serde_json::Value = serde_json::from_str(&text).unwrap();
    for number in 0..500 {
        forged["home"] = format!("\x1b[2J\n{number}").into();
        fs_err::write(named(&number.to_string()), forged.to_string()).unwrap();
    }
    let answer = centre.json("gc --json");
    let needers = answer["kept"][0]["needed_by"].as_array().unwrap();
    assert!((30..=32).contains(&needers.len()), "{answer}");
    assert!(needers[0]["home"].as_str().unwrap().starts_with("?[2J?"));
    assert!(elsewhere.exists());
}
