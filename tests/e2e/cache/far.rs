//! How often a command waits for a server. On a slow link that is all of its time.

use serde_json::Value;

use super::files_in;
use super::server::Server;
use crate::site::{Site, recipe};

const LENGTH: usize = 12;

/// A user whose `top` stands on a chain of packages, in which each tells only of the next.
fn user() -> Site {
    let site = Site::new().with(recipe("link0"));
    for number in 1..LENGTH {
        site.add(recipe(&format!("link{number}")).depends_on(&format!("link{}", number - 1)));
    }
    site.with(recipe("top").depends_on(&format!("link{}", LENGTH - 1)))
}

/// Changes the copy of the envelope in each index.
fn set_envelopes(site: &Site, envelope: Option<&str>) {
    for file in files_in(&site.path("cache/index")) {
        let mut index: Value = serde_json::from_slice(&fs_err::read(&file).unwrap()).unwrap();
        index["entries"][0]["envelope"] = envelope.into();
        fs_err::write(file, index.to_string()).unwrap();
    }
}

#[test]
fn a_whole_chain_is_asked_for_at_once() {
    let (ada, bob) = (user(), user());
    ada.realise("top");
    let key = ada.ok("key generate ada");
    ada.ok("cache push cache top");
    let server = Server::start(ada.path("cache"));
    bob.trust(server.url(), &key);
    let downloads = || bob.ok("spec top").matches("cached").count();
    let waits = |work: &dyn Fn()| server.waits("/link", LENGTH, work);

    // The indexes, and then the records.
    assert_eq!(waits(&|| assert_eq!(downloads(), LENGTH + 1)), 2);
    // The first release wrote no envelope into an index.
    set_envelopes(&ada, None);
    assert_eq!(waits(&|| assert_eq!(downloads(), LENGTH + 1)), 3);
    // The indexes, the four files of each entry, and the archives.
    assert_eq!(waits(&|| drop(bob.realise("--no-build top"))), 6);
}

#[test]
fn an_envelope_in_an_index_counts_only_with_a_trusted_signature() {
    let (ada, bob) = (user(), user());
    ada.realise("link0");
    let key = ada.ok("key generate ada");
    ada.ok("key generate eve");
    let envelope_of = |cache: &str| {
        ada.ok(&format!(
            "cache push {cache} link0 --key {}",
            cache.replace("cache", "ada")
        ));
        let mut files = files_in(&ada.path(cache)).into_iter();
        let file = files
            .find(|file| file.extension().is_some_and(|it| it == "envelope"))
            .unwrap();
        let text = fs_err::read_to_string(&file).unwrap();
        fs_err::remove_file(file).unwrap();
        text
    };
    let (own, foreign) = (envelope_of("cache"), envelope_of("eve"));
    let server = Server::start(ada.path("cache"));
    bob.trust(server.url(), &key);
    let altered = own.replace("\"size\":", "\"size\":1");
    for (envelope, action) in [(own, "cached"), (altered, "build"), (foreign, "build")] {
        set_envelopes(&ada, Some(&envelope));
        assert!(bob.ok("spec link0").starts_with(action), "{envelope}");
    }
}

#[test]
fn a_mirror_is_asked_for_every_version_at_once_and_not_at_all_for_what_is_installed() {
    let site = Site::new();
    let mut toy = recipe("toy");
    for version in 1..=LENGTH {
        let (name, version) = (format!("toy-{version}"), version.to_string());
        let source = site.archive(&name, &[("version", &version)]);
        let sum = source.split_once(", ").unwrap().1;
        toy = toy.source(
            &version,
            &format!("url='https://toy.invalid/{name}.tar.gz', {sum}"),
        );
    }
    site.add(toy);
    site.write(
        "mirror/toy/toy-3.tar.gz",
        fs_err::read(site.path("sources/toy-3.tar.gz")).unwrap(),
    );
    let server = Server::start(site.path("mirror"));
    site.ok(&format!("mirror add {}", server.url()));

    // By checksum, and then by name.
    assert_eq!(
        server.waits("HEAD", LENGTH, &|| assert!(
            site.ok("spec toy").contains("toy@3")
        )),
        2
    );
    site.realise("toy");
    assert_eq!(server.waits("", 1, &|| drop(site.ok("spec toy"))), 0);
}
