//! Build caches on real servers, and keys from the real gpg.

use std::collections::BTreeMap;
use std::net::TcpStream;
use std::path::Path;
use std::sync::Arc;

use hstore_store::transport::oci::Registry;
use hstore_store::transport::{self, Access, Location, Network};
use insta::assert_snapshot;
use serde_json::json;

use super::caches::{assert_is_relocated, complaints};
use super::toy::{Signer, contents, stem};
use super::{site, spack};
use crate::cache::tools::{Daemon, free_ports};
use crate::site::{Site, sha256};

/// Takes builds from the S3 service that `variables` lead to. One takes long to start, so this is
/// part of the test that has one.
pub(crate) fn check_bucket(variables: &BTreeMap<String, String>) {
    let site = (variables.iter()).fold(site(), |site, (name, value)| site.env(name, value));
    let spack = spack(&site, true);
    spack.push(&Signer::new(&site, "site"));
    spack.delete_tree();
    let access = Access {
        environment: variables.clone(),
        ..Access::default()
    };
    let location = Location::parse("s3://bucket/spack", Path::new("/")).unwrap();
    let bucket = transport::open(&location, &access, &Network::default()).unwrap();
    for (path, bytes) in contents(&site.path("cache")) {
        let key = path
            .strip_prefix(site.path("cache"))
            .unwrap()
            .to_str()
            .unwrap();
        bucket.writable().unwrap().put(key, &bytes).unwrap();
    }
    site.ok("cache add s3://bucket/spack --spack --key site.pub");
    assert_is_relocated(&site);
}

/// Pushes an image of one layer, as Spack does.
fn push(site: &Site, registry: &Registry, tag: &str, config: &str, layer: &[u8]) {
    let put = |kind: &str, bytes: &[u8]| {
        let digest = format!("sha256:{}", sha256(bytes));
        let file = fs_err::File::open(site.write("blob", bytes))
            .unwrap()
            .into_file();
        registry
            .put_blob(&digest, &Arc::new(file), 0..bytes.len() as u64)
            .unwrap();
        json!({"mediaType": format!("application/vnd.oci.image.{kind}"), "digest": digest, "size": bytes.len()})
    };
    let kind = "application/vnd.oci.image.manifest.v1+json";
    let (config, layer) = (
        put("config.v1+json", config.as_bytes()),
        put("layer.v1.tar+gzip", layer),
    );
    let manifest =
        json!({"schemaVersion": 2, "mediaType": kind, "config": config, "layers": [layer]});
    registry
        .put_manifest(tag, kind, manifest.to_string().as_bytes())
        .unwrap();
}

#[test]
#[ignore = "needs docker-registry and gpg; run by .ci/run"]
fn a_registry_delivers_what_its_owner_has_signed_with_gpg() {
    let (site, [port]) = (site(), free_ports());
    let keyring = site.path("spack/opt/gpg");
    let site = site
        .env("GNUPGHOME", &keyring)
        .env("SPACK_GNUPGHOME", &keyring);
    let settings = json!({
        "version": "0.1", "http": {"addr": format!("127.0.0.1:{port}")},
        "storage": {"filesystem": {"rootdirectory": site.path("registry")}},
    });
    let mut server = site.program("docker-registry");
    server.env("PATH", std::env::var_os("PATH").unwrap());
    server
        .arg("serve")
        .arg(site.write("registry.yml", settings.to_string()));
    let _server = Daemon::start(&mut server, || {
        TcpStream::connect(("127.0.0.1", port)).is_ok()
    });
    let url = format!("oci+http://127.0.0.1:{port}/site/cache");
    let registry = Registry::new(
        &url.parse().unwrap(),
        &Access::default(),
        &Network::default(),
    );

    let mut spack = spack(&site, true);
    for node in spack.builds() {
        let (tag, spec) = (
            format!("{}.spack", stem(node)),
            spack.spec(node).to_string(),
        );
        push(&site, &registry, &tag, &spec, &spack.archive(node));
    }
    push(
        &site,
        &registry,
        "index.spack",
        "{}",
        spack.cache_index().as_bytes(),
    );
    spack.delete_tree();
    // gpg's agent ends by itself once its folder has gone.
    let script =
        "mkdir -m 700 $GNUPGHOME; gpg -q --batch --passphrase= --quick-generate-key site rsa2048";
    site.finish(site.program("sh").args(["-ec", script]))
        .success();
    site.write(
        "spack/etc/spack/mirrors.yaml",
        format!("mirrors: {{registry: '{url}'}}"),
    );
    site.ok("import spack spack --yes");
    let refusal = || complaints(&site, &site.run("spec lib").stderr);
    assert_snapshot!(refusal(), @"
    warning: cannot use lib@1.0 from the cache `registry`: its image is not signed, or was altered after it was signed
    hint: Spack signs nothing in a registry; the cache's owner can with `hstore cache sign`
    ");

    site.ok("cache sign registry --key site");
    assert!(!refusal().contains("warning"));
    let lib = spack.node("lib").clone();
    let tag = format!("{}.spack", stem(&lib));
    let sound = registry.manifest(&tag).unwrap().unwrap();
    push(
        &site,
        &registry,
        &tag,
        &spack.spec(&lib).to_string(),
        b"altered",
    );
    assert!(refusal().contains("or was altered after it was signed"));
    (registry.put_manifest(&tag, "application/vnd.oci.image.manifest.v1+json", &sound)).unwrap();
    assert_is_relocated(&site);
}
