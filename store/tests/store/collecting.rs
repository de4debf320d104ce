//! What a collection keeps.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use hstore_spec::DepTypes;
use hstore_store::{Entry, Error, disk, gc, verify};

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
        gc::garbage(&home.store, &gc::Options::default()),
        Err(Error::UnknownReferences(_))
    ));
    home.store.unpin(program.id()).unwrap();
    assert_eq!(home.collect().len(), 2);
}

#[test]
fn what_is_held_stays_whole_under_two_collections_that_never_pause() {
    const MIN_ROUNDS: usize = 150;
    const MAX_ROUNDS: usize = 20_000;
    /// How often each side must have won: a user by holding an entry that a collection had already
    /// retired, and a collection by deleting one between two rounds of a user.
    const MIN_WINS: usize = 10;

    let (home, source) = (Home::new(), Home::new());
    let library = source.add(&package("library", "echo a >file"));
    let program = source.add(&package("program", "echo b >file").needs(&library, DepTypes::LINK));
    let (rescued, deleted) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let wins = || [&rescued, &deleted].map(|count| count.load(Ordering::Relaxed));
    let has_raced = || wins().iter().all(|&count| count >= MIN_WINS);
    let is_retired = |entry: &Entry| {
        let links = disk::names(&home.store.root().join("retired")).unwrap();
        let hash = entry.hash().to_string();
        links.iter().any(|link| link.starts_with(&hash))
    };
    let use_store = || {
        for round in (0..MAX_ROUNDS).take_while(|&round| round < MIN_ROUNDS || !has_raced()) {
            let lease = home.lease();
            let held = [&library, &program].map(|wanted| {
                let was_retired = is_retired(wanted);
                match lease.hold(wanted.id()).unwrap() {
                    Some(entry) => {
                        rescued.fetch_add(was_retired.into(), Ordering::Relaxed);
                        entry
                    }
                    None => lease.copy(wanted).unwrap().publish().unwrap(),
                }
            });
            assert!(held.iter().all(|entry| entry.is_intact().unwrap()));
            drop(lease);
            // Varying the pause lands the next round at every stage of a collection.
            thread::sleep(Duration::from_millis(round as u64 % 12));
        }
    };
    let done = AtomicBool::new(false);
    let collect = |wait| {
        let options = gc::Options {
            cache_lifetime: Some(wait),
            ..gc::Options::default()
        };
        while !done.load(Ordering::Relaxed) {
            let garbage = gc::collect(&home.store, &options, &|_| ()).unwrap();
            deleted.fetch_add(garbage.len(), Ordering::Relaxed);
        }
    };
    thread::scope(|scope| {
        // One waits between retiring and deleting, as on a network filesystem.
        for wait in [Duration::ZERO, Duration::from_millis(2)] {
            scope.spawn(move || collect(wait));
        }
        let users = [scope.spawn(use_store), scope.spawn(use_store)].map(|user| user.join());
        done.store(true, Ordering::Relaxed);
        assert!(users.iter().all(Result::is_ok));
    });
    assert!(has_raced(), "too few races: {:?}", wins());
    home.assert_sound();
}
