//! Servers that stall, trickle or ask for a pause.

use std::time::Duration;

use insta::assert_snapshot;

use super::server::{Server, Stall};
use super::{complaints, found, listing, publisher, user};
use crate::site::Site;

fn waiting_lines(said: &str, server: &Server) -> String {
    let lines = said.lines().map(str::trim);
    let lines: Vec<_> = lines.filter(|line| line.starts_with("Waiting")).collect();
    let host = server.url().replace("http://", "");
    lines.join("\n").replace(&host, "[SERVER]")
}

#[test]
fn a_cache_that_stalls_is_named_while_it_is_waited_for_and_the_next_one_serves() {
    let (ada, key) = publisher();
    ada.ok("cache push cache app");
    let [slow, good] = [(); 2].map(|()| Server::start(ada.path("cache")));
    for stall in [Stall::Silent, Stall::Trickles] {
        slow.behaviour().stall = Some(stall);
        let bob = user().env("HSTORE_NETWORK_TIMEOUT", "2");
        bob.ok(&format!("cache add {} --name a --key {key}", slow.url()));
        bob.ok(&format!("cache add {} --name b --key {key}", good.url()));
        let outcome = bob.run("realise --no-build app");
        outcome.success();
        insta::allow_duplicates! {
            assert_snapshot!(waiting_lines(&outcome.stderr, &slow), @"Waiting for [SERVER] to answer, for up to 2 s");
            assert_snapshot!(complaints(&outcome), @"
            warning: cannot use the cache `a`: gave up on http://[SERVER]/hstore.json: the server sent next to nothing for [TIME]
            hint: if it is only slow, raise the `network_timeout` setting
            ");
        }
    }
}

#[test]
fn a_mirror_that_trickles_is_given_up_for_the_next() {
    let site = Site::new();
    let source = site.archive("toy-1", &[("file", "text")]);
    let site = site.with(listing("toy").source("1", &source));
    site.ok("mirror create mirror toy");
    let [slow, good] = [(); 2].map(|()| Server::start(site.path("mirror")));
    slow.behaviour().stall = Some(Stall::Trickles);
    let source = source.replace("file://", "https://example.invalid");
    let home = site.path("other");
    let site = (site.env("HSTORE_HOME", home))
        .env("HSTORE_NETWORK_TIMEOUT", "2")
        .with(listing("toy").source("1", &source));
    site.ok(&format!("mirror add --name a {}", slow.url()));
    site.ok(&format!("mirror add --name b {}", good.url()));
    let outcome = site.run("realise toy");
    assert_eq!(found(outcome.success().as_ref()), "./file:text\n");
    assert_snapshot!(complaints(&outcome), @"
    warning: gave up on http://[SERVER]/_source-cache/archive/[SUM].tar.gz: the server sent next to nothing for [TIME]
    hint: if it is only slow, raise the `network_timeout` setting
    ");
}

#[test]
fn a_pause_that_a_server_asks_for_is_shown() {
    let (ada, key) = publisher();
    ada.ok("cache push cache app");
    let server = Server::start(ada.path("cache"));
    server.behaviour().rate_limit = Some(Duration::from_secs(1));
    let bob = user();
    bob.trust(server.url(), &key);
    let said = bob.run("spec app").stderr;
    assert_snapshot!(waiting_lines(&said, &server), @"Waiting 1 s, as [SERVER] asks");
}
