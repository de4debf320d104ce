//! Services that speak S3 with an accent, played by a bucket in memory.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::{Arc, Mutex};

use hstore_store::transport::{self, Access, Location, Network, Transport};

use crate::site::sha256;

#[derive(Default)]
struct Service {
    /// Where the bucket is. A request that was signed for another region gets 301.
    region: &'static str,
    /// Whether `If-Match` is compared with the tag without its quotes, as by Ceph 16.
    wants_bare_tags: bool,
    files: BTreeMap<String, Vec<u8>>,
    /// The method and status of each request.
    log: Vec<String>,
}

impl Service {
    /// Serves until the tests end, and returns a client for it.
    fn start(self) -> (Arc<Mutex<Self>>, Box<dyn Transport>) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let keys = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"];
        let access = Access {
            endpoint: Some(format!("http://{}", listener.local_addr().unwrap())),
            environment: keys.map(|name| (name.into(), "x".into())).into(),
            ..Access::default()
        };
        let service = Arc::new(Mutex::new(self));
        let shared = Arc::clone(&service);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                shared.lock().unwrap().answer(&stream);
            }
        });
        let location = Location::parse("s3://bucket", Path::new("/")).unwrap();
        let client = transport::open(&location, &access, &Network::default()).unwrap();
        (service, client)
    }

    fn answer(&mut self, mut stream: &TcpStream) {
        let mut reader = BufReader::new(stream);
        let lines = reader.by_ref().lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let header = |name| head.iter().find_map(|line| line.strip_prefix(name));
        let mut sent = vec![0; header("content-length: ").map_or(0, |it| it.parse().unwrap())];
        reader.read_exact(&mut sent).unwrap();
        let [method, path, query, _] = head[0].split([' ', '?']).collect::<Vec<_>>()[..] else {
            panic!("{head:?} is not signed");
        };
        let old = self.files.get(path).cloned();
        let bare = sha256(old.as_deref().unwrap_or_default());
        let quoted = format!("\"{bare}\"");
        let expected = if self.wants_bare_tags { &bare } else { &quoted };
        let (status, body) = match (method, old) {
            _ if !query.contains(&format!("%2F{}%2Fs3", self.region)) => (301, Vec::new()),
            ("GET", Some(bytes)) => (200, bytes),
            ("GET", None) => (404, Vec::new()),
            _ if header("if-match: ").is_some_and(|tag| tag != expected) => (412, Vec::new()),
            _ => {
                self.files.insert(path.into(), sent);
                (200, Vec::new())
            }
        };
        self.log.push(format!("{method} {status}"));
        let head = format!(
            "HTTP/1.1 {status} \r\nETag: {quoted}\r\nx-amz-bucket-region: {}\r\n\
             Content-Length: {}\r\nConnection: close\r\n\r\n",
            self.region,
            body.len()
        );
        stream
            .write_all(&[head.as_bytes(), &body].concat())
            .unwrap();
    }
}

/// Appends to a file three times, and returns the requests that it took.
fn requests_of_three_updates(service: Service) -> String {
    let (service, client) = service.start();
    let append = |old: Option<&[u8]>| [old.unwrap_or_default(), b"x"].concat();
    for _ in 0..3 {
        client.writable().unwrap().update("f", 9, &append).unwrap();
    }
    let service = service.lock().unwrap();
    assert_eq!(service.files["/bucket/f"], b"xxx");
    service.log.join(", ")
}

#[test]
fn a_bucket_in_another_region_is_sought_there_from_then_on() {
    let requests = requests_of_three_updates(Service {
        region: "eu-north-1",
        ..Service::default()
    });
    assert_eq!(
        requests,
        "GET 301, GET 404, PUT 200, GET 200, PUT 200, GET 200, PUT 200"
    );
}

#[test]
fn a_service_that_refuses_a_quoted_tag_gets_bare_ones_from_then_on() {
    let requests = requests_of_three_updates(Service {
        region: "us-east-1",
        wants_bare_tags: true,
        ..Service::default()
    });
    assert_eq!(
        requests,
        "GET 404, PUT 200, GET 200, PUT 412, GET 200, PUT 200, GET 200, PUT 200"
    );
}
