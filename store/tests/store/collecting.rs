//! What a collection keeps.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use hstore_spec::DepTypes;
use hstore_store::{Error, disk, gc, verify};

use crate::support::{Home, damage, package};

#[test]
fn pins_generations_and_leases_keep_their_closures() {
    let home = Home::new();
    let [pinned, installed, held] = ["pinned", "installed", "held"].map(|name| {
        let library = home.add(&package(&format!("lib{name}"), ":"));
        let tool = home.add(&package("tool", ":"));
        home.add(
            &package(name, ":")
                .needs(&library, DepTypes::LINK)
                .needs(&tool, DepTypes::BUILD),
        )
    });
    home.store.pin(&pinned).unwrap();
    home.install(&[&installed]).unwrap();
    home.install(&[]).unwrap();
    let lease = home.lease();
    lease.hold(held.id()).unwrap();
    assert_eq!(home.collect(), ["tool"]);
    drop(lease);
    assert_eq!(home.collect(), ["held", "libheld"]);
    home.store.unpin(pinned.id()).unwrap();
    assert_eq!(home.collect(), ["pinned", "libpinned"]);
    assert_eq!(
        home.store
            .profile("default")
            .unwrap()
            .prune(&[1, 2])
            .unwrap(),
        [1]
    );
    assert_eq!(home.collect(), ["installed", "libinstalled"]);
    assert!(home.store.names().unwrap().is_empty());
    home.assert_sound();
}

#[test]
fn a_listing_loses_what_was_collected_since_but_does_not_hide_damage() {
    let home = Home::new();
    let library = home.add(&package("library", ":"));
    let program = home.add(&package("program", ":").needs(&library, DepTypes::LINK));
    let listed = [home.add(&package("unwanted", ":")), program.clone()];
    home.store.pin(&program).unwrap();
    assert_eq!(home.collect(), ["unwanted"]);
    assert_eq!(home.lease().hold_survivors(&listed).unwrap(), listed[1..]);
    let findings = verify::check_entries(&listed).unwrap();
    assert_eq!((findings.entries, findings.problems.len()), (1, 0));

    disk::remove_tree(library.path()).unwrap();
    assert!(matches!(
        home.lease().hold_survivors(&listed),
        Err(Error::Missing(id)) if *id == *program.id()
    ));
}

#[test]
fn another_host_s_lease_counts_until_the_filesystem_says_it_has_expired() {
    let home = Home::new();
    let toy = home.add(&package("toy", ":"));
    let lease = home.store.root().join("work/node7_0123456789ab_1_1_0");
    disk::write(lease.join("roots"), toy.hash().to_string()).unwrap();
    // A time in the future is what a host with a fast clock would write.
    disk::set_time(&lease, 4_000_000_000).unwrap();
    assert!(home.collect().is_empty());
    disk::set_time(&lease, 1_000_000_000).unwrap();
    assert_eq!(home.collect(), ["toy"]);
    assert!(!lease.exists());
}

#[test]
fn nothing_goes_while_the_references_of_a_root_are_unknown() {
    let home = Home::new();
    let library = home.add(&package("library", ":"));
    let program = home.add(&package("program", ":").needs(&library, DepTypes::LINK));
    home.store.pin(&program).unwrap();
    damage(&program.metadata().join("record.json"), "{");
    assert!(matches!(
        gc::garbage(&home.store),
        Err(Error::UnknownReferences(_))
    ));
    home.store.unpin(program.id()).unwrap();
    assert_eq!(home.collect().len(), 2);
}

#[test]
fn what_is_held_stays_whole_under_two_collections_that_never_pause() {
    let (home, source) = (Home::new(), Home::new());
    let library = source.add(&package("library", "echo a >file"));
    let program = source.add(&package("program", "echo b >file").needs(&library, DepTypes::LINK));
    let done = AtomicBool::new(false);
    let use_store = || {
        for _ in 0..150 {
            let lease = home.lease();
            let held = [&library, &program].map(|wanted| match lease.hold(wanted.id()).unwrap() {
                Some(entry) => entry,
                None => lease.copy(wanted).unwrap().publish().unwrap(),
            });
            assert!(held.iter().all(|entry| entry.is_intact().unwrap()));
            drop(lease);
            thread::sleep(std::time::Duration::from_millis(4));
        }
    };
    let collect = || {
        std::iter::from_fn(|| (!done.load(Ordering::Relaxed)).then(|| home.collect().len()))
            .sum::<usize>()
    };
    let deleted: usize = thread::scope(|scope| {
        let collectors = [scope.spawn(collect), scope.spawn(collect)];
        let users = [scope.spawn(use_store), scope.spawn(use_store)].map(|user| user.join());
        done.store(true, Ordering::Relaxed);
        assert!(users.iter().all(Result::is_ok));
        collectors
            .map(|collector| collector.join().unwrap())
            .iter()
            .sum()
    });
    assert!(deleted + home.collect().len() >= 2);
    home.assert_sound();
}
