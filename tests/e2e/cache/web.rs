//! Caches on servers that want credentials, or misbehave.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use insta::assert_snapshot;

use super::{
    complaints, publisher,
    server::{DeadEnd, Server},
    user,
};
use crate::site::Site;

/// A server with `app` in its cache, the user who pushed it, and her key.
fn served() -> (Server, Site, String) {
    let (ada, key) = publisher();
    ada.ok("cache push cache app");
    (Server::start(ada.path("cache")), ada, key)
}

#[test]
fn a_refusal_is_shown_and_each_kind_of_credential_lifts_it() {
    let (server, _ada, key) = served();
    server.behaviour().authorization = Some("Basic Ym9iOnNlY3JldA==");
    let bob = user();
    bob.trust(server.url(), &key);
    assert_snapshot!(complaints(&bob.run("spec app")), @r"
    warning: cannot use the cache `shared`: http://[SERVER]/hstore.json refused access (401 Unauthorized)
    hint: put a login for this host in ~/.netrc, or set `token_variable` for the cache or mirror
    ");
    bob.write("user/.netrc", "machine 127.0.0.1 login bob password secret");
    bob.substitutes_app();

    let in_url = user();
    in_url.trust(server.url().replace("://", "://bob:secret@"), &key);
    assert!(!in_url.ok("cache list --json").contains("secret"));
    in_url.substitutes_app();

    server.behaviour().authorization = Some("Bearer t0ken");
    let with_token = user().env("TOKEN", "t0ken\n");
    with_token.ok(&format!(
        "cache add {} --key {key} --token-variable TOKEN",
        server.url()
    ));
    with_token.substitutes_app();
}

#[test]
fn a_bucket_that_may_not_be_listed_refuses_a_miss_and_still_serves() {
    let (ada, key) = publisher();
    ada.ok("cache push bucket app");
    let server = Server::start(ada.path(""));
    server.behaviour().hides_misses = true;
    for address in [format!("{}/bucket", server.url()), "s3://bucket".into()] {
        let bob = user().env("AWS_ENDPOINT_URL", server.url());
        bob.trust(address, &key);
        assert_eq!(complaints(&bob.run("spec tool")), "");
        bob.substitutes_app();
    }
}

#[test]
fn a_proxy_is_used() {
    let (proxy, _ada, key) = served();
    let unreachable = DeadEnd::new();
    let bob = user().env("http_proxy", proxy.url());
    bob.trust(unreachable.url(), &key);
    bob.substitutes_app();
}

/// Takes one SOCKS 5 client, which must ask for the name `localhost`, to the server at `address`.
fn relay(mut client: TcpStream, address: &str) {
    let (mut greeting, mut request) = ([0; 3], [0; 16]);
    client.read_exact(&mut greeting).unwrap();
    client.write_all(&[5, 0]).unwrap();
    client.read_exact(&mut request).unwrap();
    assert_eq!(&request[..14], b"\x05\x01\x00\x03\x09localhost");
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
    let server = TcpStream::connect(address).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| std::io::copy(&mut &client, &mut &server));
        let _ = std::io::copy(&mut &server, &mut &client);
    });
}

#[test]
fn a_socks_proxy_is_used_and_resolves_the_name() {
    let (server, _ada, key) = served();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy = format!("socks5h://{}", listener.local_addr().unwrap());
    let address = server.url().replace("http://", "");
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let address = address.clone();
            std::thread::spawn(move || relay(client, &address));
        }
    });
    let unreachable = DeadEnd::new();
    let bob = user().env("all_proxy", proxy);
    bob.trust(unreachable.url().replace("127.0.0.1", "localhost"), &key);
    bob.substitutes_app();
}

#[test]
fn a_broken_download_resumes_whether_or_not_the_server_knows_ranges() {
    let (server, _ada, key) = served();
    for ignores_ranges in [false, true] {
        *server.behaviour() = super::server::Behaviour {
            overloads: 1,
            breaks: 1,
            ignores_ranges,
            ..Default::default()
        };
        let bob = user();
        bob.trust(server.url(), &key);
        bob.substitutes_app();
        let log = &server.behaviour().log;
        assert_eq!(
            log.iter()
                .filter(|request| request.ends_with(|last: char| last.is_ascii_digit()))
                .count(),
            1
        );
    }
}

#[test]
fn a_download_that_keeps_breaking_says_so_and_registers_nothing() {
    let (server, _ada, key) = served();
    server.behaviour().breaks = usize::MAX;
    server.behaviour().ignores_ranges = true;
    let bob = user();
    bob.trust(server.url(), &key);
    let message = complaints(&bob.run("realise --no-build lib"));
    assert!(
        message.contains(".tar.zst broke off after [SIZE]"),
        "{message}"
    );
    assert!(bob.names().is_empty());
}

#[test]
fn a_server_is_left_alone_offline_and_mentioned_once_when_down() {
    let (server, _ada, key) = served();
    let bob = user();
    bob.trust(server.url(), &key);
    assert_eq!(complaints(&bob.run("spec --offline app")), "");
    assert!(server.behaviour().log.is_empty());

    let down = DeadEnd::new();
    bob.trust(down.url(), &key);
    let outcome = bob.run("realise app");
    outcome.success();
    assert_snapshot!(complaints(&outcome), @"warning: cannot use the cache `shared`: cannot reach http://[SERVER]/hstore.json: Connection refused (os error 111)");
}
