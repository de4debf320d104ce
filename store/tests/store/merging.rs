//! The trees of generations.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use hstore_spec::DepTypes;
use hstore_store::profile::{Draft, Packages};
use hstore_store::verify::Problem;
use hstore_store::{Error, disk};
use insta::assert_snapshot;
use walkdir::WalkDir;

use crate::support::{Home, damage, package, shown};

/// Every link in a generation, with `NAME:` for the prefix of an entry.
fn links(home: &Home, generation: &Path) -> String {
    let found = WalkDir::new(generation)
        .sort_by_file_name()
        .into_iter()
        .map(Result::unwrap);
    let lines = found
        .filter(walkdir::DirEntry::path_is_symlink)
        .map(|found| {
            let target = fs_err::read_link(found.path()).unwrap();
            format!(
                "{} -> {}\n",
                found.path().strip_prefix(generation).unwrap().display(),
                target.display()
            )
        });
    home.store
        .entries()
        .unwrap()
        .iter()
        .fold(lines.collect(), |text: String, entry| {
            text.replace(
                &format!("{}/", entry.path().display()),
                &format!("{}:", entry.id().name()),
            )
        })
}

#[test]
fn harmless_clashes_merge_and_lone_directories_are_linked_whole() {
    let home = Home::new();
    let hidden = home.add(&package(
        "hidden",
        "mkdir -p bin lib/pkgconfig; touch bin/hidden lib/pkgconfig/hidden.pc",
    ));
    let common = "mkdir -p bin lib share/info; ln -s lib lib64; echo same >bin/same; echo $out | tee README >share/info/dir";
    let a = home.add(
        &package(
            "a",
            &format!("{common}; mkdir -p include/a man; touch bin/a lib/a include/a/h man/a"),
        )
        .needs(&hidden, DepTypes::LINK),
    );
    let b = home.add(&package(
        "b",
        &format!("{common}; mkdir share/man; ln -s share/man man; touch bin/b lib/b man/b"),
    ));
    assert_snapshot!(links(&home, home.install(&[&a, &b]).unwrap().to.path()), @r"
    .hstore/pkgconfig/hidden.pc -> hidden:lib/pkgconfig/hidden.pc
    README -> a:README
    bin/a -> a:bin/a
    bin/b -> b:bin/b
    bin/same -> a:bin/same
    include -> a:include
    lib/a -> a:lib/a
    lib/b -> b:lib/b
    lib64 -> lib
    man/a -> a:man/a
    man/b -> b:man/b
    share/info/dir -> a:share/info/dir
    share/man -> b:share/man
    ");
    home.assert_sound();
}

#[test]
fn a_real_clash_names_both_owners_and_changes_nothing() {
    let home = Home::new();
    let a = home.add(&package("a", "mkdir -p bin etc/y; echo a >bin/x"));
    let b = home.add(&package("b", "mkdir bin etc; echo b >bin/x; touch etc/y"));
    home.install(&[&a]).unwrap();
    assert_snapshot!(shown(&home.install(&[&a, &b]).unwrap_err()), @r"
    these packages cannot be in one profile
      a@1 and b@1 each have their own `bin/x`
      a@1 and b@1 each have their own `etc/y`
    hint: remove one of them, or put it in another profile with `-p NAME`
    ");
    assert_eq!(
        home.store.profile("default").unwrap().numbers().unwrap(),
        [1]
    );
}

#[test]
fn a_loop_of_links_ends_in_a_clash() {
    let home = Home::new();
    let [a, b] = ["a", "b"].map(|name| home.add(&package(name, r#"ln -s "$out" again"#)));
    assert!(matches!(home.install(&[&a, &b]), Err(Error::Clashes(_))));
}

#[test]
fn a_generation_shares_its_links_with_its_parent() {
    let home = Home::new();
    let [a, b, c] = ["a", "b", "c"]
        .map(|name| home.add(&package(name, &format!("mkdir bin; touch bin/{name}"))));
    let [old, new] =
        [&[&a, &b][..], &[&a, &b, &c]].map(|entries| home.install(entries).unwrap().to);
    let inode = |generation: &Path| {
        fs_err::symlink_metadata(generation.join("bin/a"))
            .unwrap()
            .ino()
    };
    assert_eq!(inode(old.path()), inode(new.path()));
    assert!(home.install(&[&a, &b, &c]).unwrap().is_idle());
}

#[test]
fn a_rollback_follows_parents_and_not_numbers() {
    let home = Home::new();
    let [a, b, c] = ["a", "b", "c"].map(|name| home.add(&package(name, ":")));
    let profile = home.store.profile("default").unwrap();
    home.install(&[&a]).unwrap();
    home.install(&[&b]).unwrap();
    assert_eq!(profile.rollback().unwrap().to.number(), 1);
    assert_eq!(home.install(&[&c]).unwrap().to.number(), 3);
    assert_eq!(profile.rollback().unwrap().to.number(), 1);
    assert!(matches!(profile.rollback(), Err(Error::NothingEarlier(_))));
}

#[test]
fn a_generation_is_mended_from_whatever_is_left_of_it() {
    let home = Home::new();
    let tool = home.add(&package("tool", "mkdir bin; touch bin/tool"));
    let toy = home.add(&package("toy", "mkdir bin; touch bin/toy").needs(&tool, DepTypes::RUN));
    let before = home.install(&[&toy]).unwrap().to;
    let (profile, tree) = (
        home.store.profile("default").unwrap(),
        links(&home, before.path()),
    );
    let truncate = |name: &str| damage(&before.path().join(".hstore").join(name), "");
    let damages: [&dyn Fn(); 3] = [
        &|| truncate("generation.json"),
        &|| {
            disk::set_mode(before.path().join("bin"), 0o755).unwrap();
            disk::remove_file(before.path().join("bin/tool")).unwrap();
        },
        &|| {
            ["generation.json", "generation.copy"]
                .into_iter()
                .for_each(truncate)
        },
    ];
    for damage in damages {
        damage();
        assert!(matches!(home.problems()[..], [Problem::Generation(_, 1)]));
        profile.repair(&home.lease(), 1).unwrap();
        assert_eq!(links(&home, before.path()), tree);
        assert_eq!(profile.current().unwrap().unwrap().roots, before.roots);
        home.assert_sound();
    }
}

#[test]
fn a_draft_may_hold_several_views_and_files_but_none_outside() {
    let home = Home::new();
    let [a, b] = ["a", "b"].map(|name| {
        home.add(&package(
            name,
            &format!("mkdir share; echo {name} >share/x"),
        ))
    });
    let mut draft = Draft::new("sync");
    draft.link(
        "views/b",
        Packages::exactly(&home.store, &[b], &[]).unwrap(),
    );
    draft.link("", Packages::exactly(&home.store, &[a], &[]).unwrap());
    draft.write("share/modules/a.lua", "-- a");
    let profile = home.store.profile("stack").unwrap();
    assert_snapshot!(links(&home, profile.commit(&draft).unwrap().to.path()), @r"
    share/x -> a:share/x
    views/b/share -> b:share
    ");
    assert_eq!(
        fs_err::read_to_string(profile.path().join("share/modules/a.lua")).unwrap(),
        "-- a"
    );
    draft.write("../outside", "");
    assert!(matches!(
        profile.commit(&draft),
        Err(Error::UnsafePath { .. })
    ));
}

#[test]
fn a_large_folder_that_a_change_leaves_alone_is_borrowed_and_outlives_its_lender() {
    let home = Home::new();
    let many = |name| {
        let script =
            format!("mkdir -p share/data; cd share/data; seq -f {name}%g 1001 | xargs touch");
        home.add(&package(name, &script))
    };
    let (a, b) = (many("a"), many("b"));
    let tool = home.add(&package("tool", "mkdir bin; touch bin/tool"));
    let profile = home.store.profile("default").unwrap();
    let names = || {
        disk::names(&profile.path().join("share/data"))
            .unwrap()
            .len()
    };

    let first = home.install(&[&a, &b]).unwrap().to;
    let second = home.install(&[&a, &b, &tool]).unwrap().to;
    assert_eq!((first.format, second.format), (1, 2));
    assert_snapshot!(links(&home, second.path()), @r"
    .hstore/lender -> ../../1
    bin -> tool:bin
    share -> .hstore/lender/share
    ");
    assert_eq!(profile.prune(&[1]).unwrap(), [1]);
    assert_eq!(profile.numbers().unwrap(), [2]);
    assert!(home.collect().is_empty() && names() == 2002);
    home.assert_sound();

    let data = home.add(&package("data", "mkdir -p share/data; touch share/data/c"));
    assert_eq!(home.install(&[&a, &b, &data]).unwrap().to.format, 1);
    profile.prune(&[2]).unwrap();
    assert!(!first.path().exists() && names() == 2003);
    home.assert_sound();
}
