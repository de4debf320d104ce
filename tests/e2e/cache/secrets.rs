//! Signing keys and credentials stay out of builds, messages and whatever is stored.

use super::{files_in, server::Server};
use crate::site::{Site, recipe};

#[test]
fn no_build_message_or_stored_file_has_a_secret() {
    let site = Site::new().env("TOKEN", "hush-token");
    let server = Server::start(site.path("sources"));
    server.behaviour().authorization = Some("Bearer hush-token");
    let public = site.ok("key generate ada");
    site.ok("key sign ada");
    let with_password = server.url().replace("://", "://ada:hush-password@");
    site.ok(&format!("cache add {with_password}/cache --key {public}"));
    site.ok(&format!("mirror add {with_password} --name refusing"));
    site.ok(&format!(
        "mirror add {} --name good --token-variable TOKEN",
        server.url()
    ));
    let files = [
        site.write("user/.netrc", "machine other login ada password hush-netrc"),
        site.home().join("keys/ada.secret"),
        site.home().join("config.toml"),
    ];
    let key = fs_err::read_to_string(&files[1]).unwrap();
    let key = key.trim().rsplit(':').next().unwrap();
    let [netrc, secret, settings] = &files;
    let tell =
        format!("{{ env; cat {netrc:?} {secret:?} {settings:?}; echo told; }} 2>&1 | tee $out/all");
    let tell = format!("set +e; {tell}");
    let source = site.archive_at(&server.url(), "toy-1", &[("file", "")]);
    let archive = fs_err::read(site.path("sources/toy-1.tar.gz")).unwrap();
    site.write("sources/toy/toy-1.tar.gz", archive);
    site.add(recipe("toy").source("1", &source).shell(&tell));

    let mut said = String::new();
    for command in [
        "-vv  realise toy",
        "-vv  realise --sandbox=landlock --fresh toy",
        "log toy",
        "-vv  cache push cache --all",
        "cache list",
        "mirror list",
        "doctor",
    ] {
        let outcome = site.run(command);
        said += &(outcome.stdout + &outcome.stderr);
    }
    assert!(
        said.contains("toy-1.tar.gz: 200 OK after")
            && said.contains("401 Unauthorized")
            && said.contains("told"),
        "{said}"
    );
    let stored = [site.home(), site.path("cache")]
        .map(|top| files_in(&top))
        .concat();
    let stored = stored
        .iter()
        .filter(|file| file.is_file() && !files.contains(file));
    let texts = stored.map(|file| String::from_utf8_lossy(&fs_err::read(file).unwrap()).into());
    for text in texts.chain([said]) {
        assert!(!text.contains("hush-") && !text.contains(key), "{text}");
    }
}
