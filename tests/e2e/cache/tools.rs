//! The contract on real servers, which each test starts on loopback.

use std::{
    collections::BTreeMap,
    net::{TcpListener, TcpStream},
    path::Path,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use hstore_store::transport::{self, Access, Location, Network};

use super::{complaints, contract::Backend, publisher, user};
use crate::site::{Site, recipe};

const START_TIME_LIMIT: Duration = Duration::from_secs(120);

/// A server's process, which is killed with the test.
pub(crate) struct Daemon(Child);

impl Daemon {
    pub(crate) fn start(command: &mut Command, is_ready: impl Fn() -> bool) -> Self {
        let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let mut daemon =
            Self(child.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}")));
        let start = Instant::now();
        while !is_ready() {
            assert!(
                daemon.0.try_wait().unwrap().is_none() && start.elapsed() < START_TIME_LIMIT,
                "{command:?} did not start"
            );
            std::thread::sleep(Duration::from_millis(100));
        }
        daemon
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub(crate) fn free_ports<const N: usize>() -> [u16; N] {
    let listeners = [(); N].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    listeners.map(|listener| listener.local_addr().unwrap().port())
}

fn variables(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs
        .iter()
        .map(|(name, value)| (name.to_string(), value.to_string()))
        .collect()
}

/// Makes `ca.pem`, and a certificate from it for loopback.
fn make_certificates(site: &Site) {
    let script =
        "new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
        $new -subj /CN=authority -keyout ca.key -out ca.pem
        $new -subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    site.finish(site.program("sh").args(["-ec", script]))
        .success();
}

/// Serves `www` over TLS, to the user `bob` alone.
fn start_nginx(site: &Site, port: u16) -> Daemon {
    make_certificates(site);
    start_nginx_with_certificate(site, port)
}

fn start_nginx_with_certificate(site: &Site, port: u16) -> Daemon {
    site.write("passwords", "bob:{PLAIN}secret\n");
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path .;"))
        .join(" ");
    let settings = format!(
        "daemon off; master_process off; pid nginx.pid; events {{}}
        http {{ access_log off; {temporary} server {{
            listen 127.0.0.1:{port} ssl; ssl_certificate server.pem; ssl_certificate_key server.key;
            root www; auth_basic cache; auth_basic_user_file passwords;
        }} }}"
    );
    site.write("nginx.conf", settings);
    let mut command = Command::new("nginx");
    command.env(
        "PATH",
        format!("{}:/usr/sbin", std::env::var("PATH").unwrap()),
    );
    command
        .args(["-e", "stderr", "-c", "nginx.conf", "-p"])
        .arg(site.path(""));
    Daemon::start(&mut command, || {
        TcpStream::connect(("127.0.0.1", port)).is_ok()
    })
}

#[test]
#[ignore = "needs nginx and openssl; run by .ci/run"]
fn nginx_with_tls_keeps_the_contract() {
    let (site, [port]) = (Site::new(), free_ports());
    let _nginx = start_nginx(&site, port);
    let text = |name| site.path(name).display().to_string();
    site.write("netrc", "machine 127.0.0.1 login bob password secret\n");
    let environment = variables(&[
        ("HSTORE_CA_FILE", &text("ca.pem")),
        ("NETRC", &text("netrc")),
    ]);
    let backend = Backend {
        writable: text("www"),
        readable: format!("https://127.0.0.1:{port}"),
        environment,
    };
    backend.check_contract();

    let bob = user();
    bob.trust(
        format!("{}/miss", backend.readable),
        &bob.ok("key generate any"),
    );
    insta::assert_snapshot!(complaints(&bob.run("spec app")), @r"
    warning: cannot use the cache `shared`: cannot trust the server of https://[SERVER]/miss/hstore.json: invalid peer certificate: UnknownIssuer
    hint: if your site has its own certificate authority, name its PEM file in the `ca_file` setting
    ");

    // A known checksum is no reason to talk to an unknown server.
    let source = bob.archive_at(&backend.readable, "toy-1", &[("file", "text")]);
    fs_err::rename(
        bob.path("sources/toy-1.tar.gz"),
        site.path("www/toy-1.tar.gz"),
    )
    .unwrap();
    let bob = bob.with(recipe("toy").source("1", &source));
    let bob = bob
        .env("HSTORE_MIRRORS_ONLY", "")
        .env("NETRC", text("netrc"));
    bob.ok("cache remove shared");
    let outcome = bob.run("realise toy");
    assert!(
        outcome.code == Some(1) && outcome.stderr.contains("UnknownIssuer"),
        "{outcome}"
    );
    bob.env("HSTORE_CA_FILE", text("ca.pem")).realise("toy");
}

#[test]
#[ignore = "needs nginx and openssl; run by .ci/run"]
fn a_repository_on_a_server_with_the_sites_own_authority_is_added() {
    let (site, [port]) = (Site::new(), free_ports());
    let _nginx = start_nginx(&site, port);
    site.write("work/repo.yaml", "repo: {namespace: more, api: v2.2}");
    site.write("work/packages/far/package.py", recipe("far").text());
    site.commit("work", "");
    let publish = "git clone -q --bare work www/more.git; git -C www/more.git update-server-info";
    site.finish(site.program("sh").args(["-ec", publish]))
        .success();
    let add = format!("repo add https://bob:secret@127.0.0.1:{port}/more.git");
    let refusal = site.run(&add);
    assert!(
        refusal.code == Some(1) && refusal.stderr.contains("certificate"),
        "{refusal}"
    );
    assert!(!refusal.stderr.contains("secret"), "{refusal}");
    let authority = site.path("ca.pem");
    let site = site.env("HSTORE_CA_FILE", authority);
    site.ok(&add);
    assert_eq!(site.json("info --json far")["namespace"], "more");
}

#[test]
#[ignore = "needs nginx and openssl; run by .ci/run"]
fn a_self_signed_server_is_accepted_if_it_is_named_and_its_certificate_fits() {
    let complaint = |subject: &str, ca_file: &str| {
        let (site, [port]) = (user(), free_ports());
        let script = format!(
            "new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes {subject}'
            $new -keyout other.key -out other.pem; $new -keyout server.key -out server.pem"
        );
        site.finish(site.program("sh").args(["-ec", &script]))
            .success();
        let _nginx = start_nginx_with_certificate(&site, port);
        let ca_file = site.path(ca_file);
        let site = site.env("HSTORE_CA_FILE", ca_file);
        let key = site.ok("key generate any");
        site.trust(format!("https://bob:secret@127.0.0.1:{port}"), &key);
        complaints(&site.run("spec app"))
    };
    let listed = "-subj /CN=server -addext subjectAltName=IP:127.0.0.1";
    assert_eq!(complaint(listed, "server.pem"), "");
    assert_eq!(complaint("-subj /O=site/CN=127.0.0.1", "server.pem"), "");
    assert!(complaint(listed, "other.pem").contains("UnknownIssuer"));
    for other in [
        "-subj /CN=127.0.0.11",
        "-subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.2",
    ] {
        assert!(complaint(other, "server.pem").contains("not valid for name"));
    }
}

/// Starts an S3 service with the bucket `bucket`, and returns the variables that lead to it.
fn start_seaweedfs(site: &Site) -> (Daemon, BTreeMap<String, String>) {
    let identity = r#"{"name": "t", "credentials": [{"accessKey": "K", "secretKey": "S"}], "actions": ["Admin", "Read", "Write", "List"]}"#;
    site.write("s3.json", format!(r#"{{"identities": [{identity}]}}"#));
    let ports: [u16; 8] = free_ports();
    let mut command = Command::new("weed");
    command.current_dir(site.path("")).args([
        "server",
        "-dir=.",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
    ]);
    command.args([
        "-master.telemetry=false",
        "-master.volumeSizeLimitMB=64",
        "-volume.max=100",
    ]);
    command.args(["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"]);
    for (service, [port, grpc]) in ["s3", "master", "volume", "filer"]
        .into_iter()
        .zip(ports.as_chunks().0)
    {
        command.args([
            format!("-{service}.port={port}"),
            format!("-{service}.port.grpc={grpc}"),
        ]);
    }
    let endpoint = format!("http://127.0.0.1:{}", ports[0]);
    let environment = variables(&[
        ("AWS_ENDPOINT_URL", &endpoint),
        ("AWS_ACCESS_KEY_ID", "K"),
        ("AWS_SECRET_ACCESS_KEY", "S"),
    ]);
    let access = Access {
        environment: environment.clone(),
        ..Access::default()
    };
    let location = Location::parse("s3://bucket", Path::new("/")).unwrap();
    let bucket = transport::open(&location, &access, &Network::default()).unwrap();
    // This service makes a bucket when it is first written to.
    let daemon = Daemon::start(&mut command, || {
        bucket.writable().unwrap().put("ready", b"yes").is_ok()
    });
    (daemon, environment)
}

#[test]
#[ignore = "needs seaweedfs; run by .ci/run"]
fn s3_keeps_the_contract() {
    let site = Site::new();
    let (_seaweedfs, environment) = start_seaweedfs(&site);
    let address = "s3://bucket/some/prefix";
    let endpoint = environment["AWS_ENDPOINT_URL"].clone();
    let variables_for_spack = environment.clone();
    Backend {
        writable: address.into(),
        readable: address.into(),
        environment,
    }
    .check_contract();

    let (ada, _) = publisher();
    let credentials = "[default]\naws_access_key_id = K\naws_secret_access_key = wrong\n\
        [site]\naws_access_key_id = K\naws_secret_access_key = S\n";
    ada.write("user/.aws/credentials", credentials);
    let push = format!("cache push s3://bucket/files app --endpoint {endpoint}");
    insta::assert_snapshot!(complaints(&ada.run(&push)), @r"
    error: cannot use the cache `s3://bucket/files`: s3://bucket/files/hstore.json refused access (403 Forbidden, SignatureDoesNotMatch)
    hint: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or name a section of ~/.aws/credentials in AWS_PROFILE
    ");
    ada.ok(&format!("{push} --aws-profile site"));
    crate::spack::check_bucket(&variables_for_spack);
}

mod machines {
    use std::io::{BufRead, BufReader};

    use super::*;

    #[test]
    #[ignore = "needs Ceph and its gateway; run by `.ci/run machines`"]
    fn ceph_keeps_the_contract() {
        let (site, [monitor, port]) = (Site::new(), free_ports());
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/machines/ceph");
        let mut command = site.program(script);
        command.arg(site.path("ceph"));
        command.args([monitor, port].map(|port| port.to_string()));
        let mut ceph = (command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()).unwrap();
        let answer = BufReader::new(ceph.stdout.take().unwrap()).lines().next();
        let log = fs_err::read_to_string(site.path("ceph/output")).unwrap();
        assert_eq!(answer.expect(&log).unwrap(), "ready");
        let address = "s3://bucket/some/prefix";
        Backend {
            writable: address.into(),
            readable: address.into(),
            environment: variables(&[
                ("AWS_ENDPOINT_URL", &format!("http://127.0.0.1:{port}")),
                ("AWS_ACCESS_KEY_ID", "K"),
                ("AWS_SECRET_ACCESS_KEY", "S"),
            ]),
        }
        .check_contract();
        // Waiting closes its input first, which ends it.
        ceph.wait().unwrap();
    }
}
