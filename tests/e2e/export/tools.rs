//! Images and bills, as other people's programs read them.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use super::{bill, sh, site};
use crate::profile::wait_until;
use crate::site::Site;

/// Runs `app` in an unpacked image, where nothing else can be seen.
#[track_caller]
fn runs_in(site: &Site, root: &str) {
    let script = format!("unshare -r chroot {root} /bin/sh -c '. /opt/hstore/env.sh; app'");
    let printed = sh(site, &script);
    assert!(printed.starts_with("it's $5 /opt/hstore/"), "{printed}");
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

#[test]
#[ignore = "needs docker-registry, skopeo and umoci"]
fn a_registry_takes_an_image_that_skopeo_and_umoci_read() {
    let site = site();
    let address = (TcpListener::bind("127.0.0.1:0").and_then(|it| it.local_addr())).unwrap();
    // The password is `secret`.
    let logins = site.write(
        "logins",
        "ada:$2b$04$abcdefghijklmnopqrstuu2r9OfJnfCsdneAXAGHnS4UpFFP8WIrW\n",
    );
    let settings = format!(
        "{{version: 0.1, http: {{addr: '{address}'}}, storage: {{filesystem: {{rootdirectory: {:?}}}}}, \
         auth: {{htpasswd: {{realm: test, path: {logins:?}}}}}}}",
        site.path("registry")
    );
    let mut command = site.program("docker-registry");
    command.env("PATH", std::env::var_os("PATH").unwrap());
    command
        .arg("serve")
        .arg(site.write("registry.yml", settings));
    let _server = Server(
        command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    wait_until("the registry listens", || {
        TcpStream::connect(address).is_ok()
    });

    let push = format!("export app --format oci -o oci+http://{address}/team/app:v1");
    let refused = site.run(&push);
    assert!(refused.stderr.contains("refused access (401"), "{refused}");
    site.write(
        "user/.netrc",
        "machine 127.0.0.1 login ada password secret\n",
    );
    assert!(site.run(&push).stderr.contains("sent, 0 B there already"));
    assert!(site.run(&push).stderr.contains("(0 B sent"));

    site.ok("export app --format oci -o app.tar");
    let copy = "skopeo --insecure-policy copy -q --src-tls-verify=false --src-creds ada:secret";
    sh(
        &site,
        &format!("{copy} docker://{address}/team/app:v1 oci:pulled:v1"),
    );
    let [pulled, written] = ["oci:pulled:v1", "oci-archive:app.tar"].map(|image| {
        sh(
            &site,
            &format!("skopeo --tmpdir $PWD inspect --raw {image}"),
        )
    });
    assert_eq!(pulled, written);
    sh(&site, "umoci unpack --rootless --image pulled:v1 bundle");
    runs_in(&site, "bundle/rootfs");
}

#[test]
#[ignore = "needs unsquashfs"]
fn a_squashfs_holds_the_files_of_the_entries() {
    let site = site();
    site.ok("export app --format squashfs -o app.sqfs");
    sh(&site, "unsquashfs -q -d root app.sqfs");
    runs_in(&site, "root");
    let lib = site.realise("lib");
    let same = "diff -r -x .hstore -x where root/opt/hstore/store/*-lib-1.0";
    sh(&site, &format!("{same} {}", lib.display()));
}

#[test]
#[ignore = "needs SPDX's validator"]
fn a_bill_passes_the_validator() {
    let (site, bill) = bill::spliced_app();
    site.write("bill.spdx.json", bill);
    sh(&site, "pyspdxtools -i bill.spdx.json");
}
