//! `hstore key`, and the settings that `hstore cache` writes.

use std::os::unix::fs::PermissionsExt;

use insta::assert_snapshot;

use super::complaints;
use crate::site::Site;

#[test]
fn a_key_is_private_and_never_replaced() {
    let site = Site::new();
    let public = site.ok("key generate ada");
    let mode = |path| {
        fs_err::metadata(site.home().join(path))
            .unwrap()
            .permissions()
            .mode()
            & 0o777
    };
    assert_eq!((mode("keys"), mode("keys/ada.secret")), (0o700, 0o600));
    assert_snapshot!(site.run("key generate ada"), @r"
    --- stderr
    error: there is already a key `ada`
    hint: `hstore key list` shows its public half
    --- exit 1
    ");
    assert_eq!(site.ok("key list"), public);
}

#[test]
fn mistakes_with_keys_are_explained_without_showing_a_secret() {
    let site = Site::new();
    let mut messages = vec![complaints(&site.run("cache push cache --all"))];
    let public = site.ok("key generate ada");
    site.ok("key generate bob");
    site.ok("key sign ada");
    let commands = [
        "key generate ../ada",
        "key sign eve",
        "cache push cache --all",
        "cache push cache zlib --key ada",
        "cache push home --all --key ada",
        "cache add cache --key home/keys/ada.secret",
        &format!("cache add cache --key {}", &public[..20]),
        &format!("cache add repo --in-place --key {public}"),
        &format!("cache add ftp://127.0.0.1/cache --key {public}"),
        "cache remove cache",
    ];
    messages.extend(commands.map(|command| complaints(&site.run(command))));
    assert_snapshot!(messages.join("\n\n"), @r"
    error: a push must be signed, and you have no key
    hint: `hstore key generate NAME` makes one

    error: cannot use the key `../ada`
      caused by: a key's name has 1 to 64 letters, digits and `-_.@`, and starts with a letter or digit

    error: there is no key `eve`
    hint: `hstore key generate eve` makes it

    error: you have several keys: ada, bob
    hint: choose one with `--key`

    error: nothing installed meets `zlib`
    hint: `hstore realise` builds it, and `hstore list` shows what is there

    error: cannot use the cache `[SITE]/home`: it is a home, which only its owner's builds write
    hint: to share a home, run `hstore key sign` in it

    error: cannot use the value of `--key`
      caused by: it is a secret key, which must stay with its owner
    hint: `hstore key list` shows the public half

    error: cannot use the value of `--key`
      caused by: it is not a public key
    hint: give the whole line that `hstore key generate` printed, or that `hstore key list` shows

    error: [SITE]/repo is not a home with a store, so it cannot be used in place
    hint: leave out `--in-place` to copy from a cache

    error: `ftp://127.0.0.1/cache` has the unknown scheme `ftp`
    hint: give a directory, or a file://, http://, https:// or s3:// URL

    error: there is no cache `cache`
    hint: `hstore cache list` shows them
    ");
}

#[test]
fn caches_keep_their_order_and_gather_keys() {
    let site = Site::new();
    let [ada, bob] = ["ada", "bob"].map(|name| site.ok(&format!("key generate {name}")));
    site.write("bob.txt", format!("{bob}\r\n"));
    site.write(
        "site.toml",
        format!("[caches.centre]\nurl = 'centre'\nkeys = ['{ada}']\n"),
    );
    site.ok(&format!(
        "cache add s3://bucket/zeta --key {ada} --isolated-only"
    ));
    site.ok(&format!("cache add file://~/alpha --key {ada}"));
    site.ok("cache add user/alpha --key bob.txt");
    assert_snapshot!(site.ok("cache list").split_whitespace().collect::<Vec<_>>().join(" ").replace(site.path("").to_str().unwrap(), ""), @"centre centre trusts `ada` zeta s3://bucket/zeta trusts `ada`, isolated only alpha user/alpha trusts `ada`, trusts `bob`");
    site.ok("cache remove s3://bucket/zeta");
    site.ok("cache remove alpha");
    assert_snapshot!(site.run("cache remove centre"), @r"
    --- stderr
    error: the cache `centre` is set in [SITE]/site.toml
    hint: `hstore config set caches.centre.enabled false` switches it off for you
    --- exit 1
    ");
    site.ok("config set caches.centre.enabled false");
    assert_eq!(site.ok("cache list"), "");
}
