//! Opening a store, and who wins when several make one entry.

use std::thread;

use hstore_spec::DepTypes;
use hstore_store::{Error, Store, disk, verify};
use insta::assert_snapshot;

use crate::support::{Home, damage, package, shown};

#[test]
fn reading_an_empty_home_writes_nothing() {
    let home = Home::new();
    assert!(home.store.entries().unwrap().is_empty());
    assert!(home.collect().is_empty());
    home.assert_sound();
    assert!(!home.store.home().exists());
}

#[test]
fn a_long_home_is_refused_but_works_through_a_short_link() {
    let home = Home::new();
    let long = home.scratch(&"long".repeat(20));
    assert!(matches!(Store::open(&long), Err(Error::HomeTooLong { .. })));
    disk::create_dir(&long).unwrap();
    disk::symlink(&long, home.scratch("short")).unwrap();
    let store = Store::open(home.scratch("short")).unwrap();
    store.lease().unwrap();
    assert!(store.root().starts_with(home.scratch("short")));
    assert_eq!(Store::open(&long).unwrap().root(), store.root());
}

#[test]
fn a_moved_home_works_again_once_a_link_is_left_behind() {
    let home = Home::new();
    home.add(&package("toy", ":"));
    disk::rename(home.store.home(), home.scratch("moved")).unwrap();
    let refusal = shown(&Store::open(home.scratch("moved")).unwrap_err());
    assert_snapshot!(refusal.replace(home.scratch("").to_str().unwrap(), ""), @r"
    the home `moved` was made at `home`, and its programs name that place
    hint: `hstore verify --repair --relocate` rewrites them for this place
    hint: or leave a link to this home at `home`
    ");
    disk::symlink("moved", home.store.home()).unwrap();
    assert_eq!(
        Store::open(home.scratch("moved"))
            .unwrap()
            .builds("toy")
            .unwrap()
            .len(),
        1
    );
}

#[test]
fn of_several_publishers_all_get_the_first_one_s_entry() {
    let home = Home::new();
    let publish = |number| {
        home.add(&package("toy", &format!("echo {number} >who")))
            .record()
            .content_hash
    };
    let hashes = thread::scope(|scope| {
        [0, 1, 2, 3]
            .map(|number| scope.spawn(move || publish(number)))
            .map(|thread| thread.join().unwrap())
    });
    assert_eq!(hashes, [hashes[0]; 4]);
    assert_eq!(
        disk::names(home.store.root())
            .unwrap()
            .iter()
            .filter(|name| name.contains('-'))
            .count(),
        1
    );
    home.assert_sound();
}

#[test]
fn any_writer_finishes_a_publication() {
    let home = Home::new();
    let toy = home.add(&package("toy", ":"));
    disk::remove_tree(home.store.root().join("valid/toy")).unwrap();
    assert_eq!(home.store.get("toy", toy.hash()).unwrap(), None);
    assert_eq!(home.lease().hold(toy.id()).unwrap().as_ref(), Some(&toy));
    assert_eq!(home.store.builds("toy").unwrap(), [toy]);
}

#[test]
fn an_entry_is_not_held_without_its_references() {
    let home = Home::new();
    let library = home.add(&package("library", ":"));
    let program = package("program", ":").needs(&library, DepTypes::LINK);
    let (first, second) = (home.add(&program), home.seal(&program).unwrap());
    disk::remove_tree(library.path()).unwrap();
    assert_eq!(home.lease().hold(first.id()).unwrap(), None);
    assert!(matches!(
        second.publish(),
        Err(Error::MissingReference { .. })
    ));
    assert!(
        matches!(&home.problems()[..], [verify::Problem::Missing { id, .. }] if id == library.id())
    );
}

#[test]
fn an_entry_with_a_damaged_record_is_unseen_until_it_is_made_again() {
    let home = Home::new();
    let toy = home.add(&package("toy", ":"));
    damage(&toy.metadata().join("record.json"), "");
    assert!(home.store.builds("toy").unwrap().is_empty());
    assert!(matches!(
        home.problems()[..],
        [verify::Problem::Unreadable(_)]
    ));
    assert_eq!(home.add(&package("toy", ":")).record(), toy.record());
    home.assert_sound();
}

#[test]
fn a_prefix_that_is_built_in_place_has_one_claimant() {
    let home = Home::new();
    let toy = package("toy", "touch file");
    let abandoned = home.lease().claim_prefix(&toy.id()).unwrap();
    assert!(matches!(
        home.lease().claim_prefix(&toy.id()),
        Err(Error::Claimed { .. })
    ));
    assert!(matches!(
        home.seal(&toy).unwrap().publish(),
        Err(Error::Claimed { .. })
    ));
    drop(abandoned);

    let sealed = toy
        .build(home.lease().claim_prefix(&toy.id()).unwrap(), &home.store)
        .unwrap();
    assert_eq!(sealed.path(), home.store.path_of(&toy.id()));
    assert_eq!(home.lease().hold(&toy.id()).unwrap(), None);
    let entry = sealed.publish().unwrap();
    assert!(matches!(
        home.lease().claim_prefix(&toy.id()),
        Err(Error::Occupied(_))
    ));
    assert!(entry.is_intact().unwrap());
}

#[test]
fn another_host_s_claim_is_removed_only_on_request() {
    let home = Home::new();
    let (id, lease) = (package("toy", ":").id(), home.lease());
    let prefix = home.store.path_of(&id);
    disk::write(prefix.join("half"), "").unwrap();
    disk::symlink(
        &prefix,
        home.store
            .root()
            .join(format!("claims/{}.node7_0123456789ab_1_1_0", id.hash())),
    )
    .unwrap();
    home.collect();
    assert_snapshot!(shown(&lease.claim_prefix(&id).unwrap_err()), @r"
    toy@1/eo4bq64 is being built in place on node7
    hint: if that build is dead, `hstore verify --repair` removes what it left
    ");
    assert!(matches!(&home.problems()[..], [verify::Problem::Debris(path)] if *path == prefix));
    verify::remove_debris(&home.store, &prefix).unwrap();
    assert!(lease.claim_prefix(&id).is_ok());
}

#[test]
fn summaries_follow_the_valid_links_whatever_their_file_says() {
    let home = Home::new();
    let tool = home.add(&package("tool", ":"));
    let kept = home.add(&package("toy", ":"));
    home.add(&package("toy", ":").needs(&tool, DepTypes::BUILD));
    let check = |count| {
        let summarised: Vec<_> = home
            .store
            .summaries("toy")
            .unwrap()
            .iter()
            .map(|summary| (*summary.build).clone())
            .collect();
        let read: Vec<_> = home
            .store
            .builds("toy")
            .unwrap()
            .iter()
            .map(|entry| entry.record().build.clone())
            .collect();
        assert_eq!((summarised.len(), summarised), (count, read));
    };
    check(2);
    let file = home.store.root().join("summaries/toy");
    let sound = fs_err::read(&file).unwrap();
    for position in 0..sound.len() {
        let mut bytes = sound.clone();
        bytes[position] ^= 0x55;
        fs_err::write(&file, bytes).unwrap();
        check(2);
    }
    home.store.pin(&kept).unwrap();
    home.collect();
    check(1);
    assert!(fs_err::read(&file).unwrap().len() < sound.len());
}
