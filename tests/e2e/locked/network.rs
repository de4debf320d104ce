//! `packages.NAME.network`.

use insta::assert_snapshot;

use crate::cache::server::Server;
use crate::site::{Recipe, Site, recipe};

/// A recipe that tries a server, a file of the user's and a Unix socket, and writes what worked.
fn explorer(name: &str, site: &Site, server: &Server) -> Recipe {
    let (url, secret) = (server.url(), site.write("user/secret", "secret"));
    recipe(name).install(&format!(
        "import socket, urllib.request
attempts = dict(
    server=lambda: urllib.request.urlopen('{url}/file'),
    secret=lambda: open({secret:?}),
    socket=lambda: socket.socket(socket.AF_UNIX).connect(b'\\0{url}'),
)
with open(prefix.result, 'w') as result:
    for name, attempt in attempts.items():
        try:
            attempt()
            result.write(name)
        except OSError:
            pass"
    ))
}

#[test]
fn one_build_has_the_network_and_nothing_else_and_its_record_says_so() {
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::{SocketAddr, UnixListener};

    let site = Site::new();
    let server = Server::start(site.write("served/file", "").parent().unwrap());
    let address = SocketAddr::from_abstract_name(server.url()).unwrap();
    let _desktop = UnixListener::bind_addr(&address).unwrap();
    site.add(explorer("toy", &site, &server));
    site.add(explorer("above", &site, &server).depends_on("toy"));
    let confined = site.realise("toy");
    assert_eq!(site.result("toy"), "");

    site.ok("config set packages.toy.network true");
    assert_eq!(site.result("--fresh toy"), "server");
    assert_eq!(site.result("--fresh --sandbox=landlock toy"), "server");
    assert_eq!(site.result("--fresh above"), "");
    let connected = site.realise("--fresh toy");
    assert_ne!(connected, confined);
    let record = fs_err::read(connected.join(".hstore/record.json")).unwrap();
    let inputs = &serde_json::from_slice::<serde_json::Value>(&record).unwrap()["inputs"];
    assert_eq!(inputs["isolated"], false);
    assert_eq!(inputs["host"]["network"], "the host's");

    site.ok("config unset packages.toy.network");
    assert_eq!(site.realise("toy"), confined);
}

#[test]
fn offline_refuses_it_and_only_the_user_can_allow_it() {
    let site = Site::new().with(recipe("toy"));
    site.write(
        "hstore.toml",
        "specs = ['toy']\npackages.toy.network = true",
    );
    assert_snapshot!(site.run("sync"), @r"
    --- stderr
    error: hstore.toml:2: only your own or the site's settings can give a build the network
    hint: remove the key, and run `hstore config set packages.toy.network true`
    --- exit 1
    ");
    assert_snapshot!(site.run("config set packages.all.network true"), @r"
    --- stderr
    warning: setting `packages.all.network`: the network is given to one package at a time
    hint: run `hstore config set packages.NAME.network true` for each that needs it
    ");

    site.ok("config unset packages.all.network");
    site.write("hstore.toml", "specs = ['toy']");
    site.ok("config set packages.toy.network true");
    assert_snapshot!(site.run("-q --offline sync"), @r"
    --- stderr
    error: the build of toy would have the network, and hstore is offline
    hint: leave out `--offline`, or run `hstore config unset packages.toy.network`
    --- exit 1
    ");
    site.ok("sync");
    site.ok("--offline realise toy");
}

#[test]
fn a_plan_with_maven_in_it_warns_before_the_first_build() {
    let site = Site::new().with(recipe("maven"));
    site.add(recipe("toy").needs("maven", "build"));
    let outcome = site.run("realise toy").to_string();
    assert_snapshot!(Vec::from_iter(outcome.lines().take(5)).join("\n"), @r"
    [STORE]/[HASH]-toy-1.0
    --- stderr
    warning: toy is built with maven, which usually needs the network, and builds have none
    hint: to allow that, run `hstore config set packages.toy.network true`
        Building maven@1.0
    ");
    site.ok("config set packages.toy.network true");
    assert_eq!(site.run("-q realise --fresh toy").stderr, "");
}
