//! A static web server on loopback that can be told to misbehave.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, Weak},
    thread,
    time::{Duration, Instant},
};

/// How the server treats requests from now on.
#[derive(Default)]
pub(crate) struct Behaviour {
    /// The `Authorization` header that it demands.
    pub(crate) authorization: Option<&'static str>,
    /// How many more requests it answers with 503.
    pub(crate) overloads: usize,
    /// How long after the next request it goes on answering 429, with a `Retry-After` to match.
    pub(crate) rate_limit: Option<Duration>,
    pub(crate) limited_since: Option<Instant>,
    /// How many more compressed files it breaks off halfway through what it was to send.
    pub(crate) breaks: usize,
    pub(crate) ignores_ranges: bool,
    /// Whether it refuses a missing file, as S3 does for whoever may read but not list.
    pub(crate) hides_misses: bool,
    /// Where it sends every request but those that are there already.
    pub(crate) redirect: Option<&'static str>,
    /// Requests with this text in them get no answer until this many are waiting.
    pub(crate) gathers: Option<(&'static str, usize)>,
    /// How often that many were.
    pub(crate) gatherings: usize,
    pub(crate) stall: Option<Stall>,
    /// Each request's first line, and its range.
    pub(crate) log: Vec<String>,
}

/// How a server keeps its client waiting for as long as the client lets it.
#[derive(Clone, Copy)]
pub(crate) enum Stall {
    Silent,
    /// It sends the headers, and then a byte now and then.
    Trickles,
}

impl Stall {
    fn keep_waiting(self, mut stream: TcpStream) {
        match self {
            Self::Silent => _ = stream.read_to_end(&mut Vec::new()),
            Self::Trickles => {
                let mut next = &b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n"[..];
                while stream.write_all(next).is_ok() {
                    next = b" ";
                    thread::sleep(Duration::from_millis(200));
                }
            }
        }
    }
}

pub(crate) struct Server {
    port: u16,
    behaviour: Option<Arc<Mutex<Behaviour>>>,
}

impl Server {
    pub(crate) fn start(root: impl Into<PathBuf>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let behaviour = Arc::default();
        let (root, weak): (PathBuf, Weak<Mutex<Behaviour>>) =
            (root.into(), Arc::downgrade(&behaviour));
        thread::spawn(move || {
            let mut waiting = Vec::new();
            while let (Ok((stream, _)), Some(behaviour)) = (listener.accept(), weak.upgrade()) {
                let behaviour = &mut *behaviour.lock().unwrap();
                let Some((_, count)) = behaviour
                    .gathers
                    .filter(|(text, _)| mentions(&stream, text))
                else {
                    answer(&stream, &root, behaviour);
                    continue;
                };
                waiting.push(stream);
                if waiting.len() == count {
                    behaviour.gatherings += 1;
                    waiting
                        .drain(..)
                        .for_each(|stream| answer(&stream, &root, behaviour));
                }
            }
        });
        Self {
            port,
            behaviour: Some(behaviour),
        }
    }

    pub(crate) fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// How many times `work` has `count` requests with `text` in them on their way at once. If it
    /// sends fewer, it waits until it gives the server up.
    pub(crate) fn waits(&self, text: &'static str, count: usize, work: &dyn Fn()) -> usize {
        self.behaviour().gathers = Some((text, count));
        work();
        self.behaviour().gathers = None;
        std::mem::take(&mut self.behaviour().gatherings)
    }

    pub(crate) fn behaviour(&self) -> std::sync::MutexGuard<'_, Behaviour> {
        self.behaviour.as_ref().unwrap().lock().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.behaviour = None;
        // The thread ends when it next wakes.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

/// An address at which nothing listens for as long as this lives: the near end of a connection.
pub(crate) struct DeadEnd(
    TcpStream,
    #[expect(dead_code, reason = "it keeps the connection up")] TcpListener,
);

impl DeadEnd {
    pub(crate) fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        Self(
            TcpStream::connect(listener.local_addr().unwrap()).unwrap(),
            listener,
        )
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}", self.0.local_addr().unwrap())
    }
}

fn mentions(stream: &TcpStream, text: &str) -> bool {
    let mut start = [0; 256];
    let length = stream.peek(&mut start).unwrap_or_default();
    String::from_utf8_lossy(&start[..length]).contains(text)
}

fn answer(mut stream: &TcpStream, root: &Path, behaviour: &mut Behaviour) {
    let lines = BufReader::new(stream).lines().map_while(Result::ok);
    let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| {
        let mut lines = request
            .iter()
            .flat_map(|line| line.split_at_checked(name.len()));
        lines.find_map(|(start, value)| start.eq_ignore_ascii_case(name).then_some(value))
    };
    let first = request.first().map_or("", String::as_str);
    let [method, target, _] = first.split(' ').collect::<Vec<_>>()[..] else {
        return;
    };
    let range = header("range: bytes=").map(|range| range.trim_end_matches('-'));
    behaviour
        .log
        .push(format!("{method} {target} {}", range.unwrap_or_default()));
    if let Some(stall) = behaviour.stall.filter(|_| method == "GET") {
        let stream = stream.try_clone().unwrap();
        thread::spawn(move || stall.keep_waiting(stream));
        return;
    }
    // A proxy is asked for a whole URL.
    let path = target
        .strip_prefix("http://")
        .map_or(target, |rest| &rest[rest.find('/').unwrap()..]);
    let range = if behaviour.ignores_ranges {
        None
    } else {
        range
    };
    let start = range.map(|start| start.parse().unwrap());
    let (status, body) = behaviour.respond(root, path, header("authorization: "), start);
    let head = format!(
        "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
        body.len()
    );
    let is_compressed = [".zst", ".gz"].iter().any(|ending| path.ends_with(ending));
    let sent = if method == "HEAD" {
        0
    } else if is_compressed && use_one(&mut behaviour.breaks) {
        body.len() / 2
    } else {
        body.len()
    };
    // The client may have seen enough.
    let _ = stream.write_all(&[head.as_bytes(), &body[..sent]].concat());
}

impl Behaviour {
    /// The status, with any further header, and the body.
    fn respond(
        &mut self,
        root: &Path,
        path: &str,
        authorization: Option<&str>,
        start: Option<usize>,
    ) -> (String, Vec<u8>) {
        let refusal = |status: &str| (status.to_owned(), Vec::new());
        if let Some(limit) = self.rate_limit
            && self
                .limited_since
                .get_or_insert_with(Instant::now)
                .elapsed()
                < limit
        {
            let seconds = limit.as_secs();
            return refusal(&format!("429 Too Many Requests\r\nRetry-After: {seconds}"));
        }
        if use_one(&mut self.overloads) {
            return refusal("503 Service Unavailable");
        }
        if self.authorization.is_some() && self.authorization != authorization {
            return refusal("401 Unauthorized");
        }
        match (self.redirect, fs_err::read(root.join(&path[1..])), start) {
            (Some(other), ..) if other != path => {
                refusal(&format!("302 Found\r\nLocation: {other}"))
            }
            (_, Err(_), _) if self.hides_misses => (
                "403 Forbidden\r\nx-amz-request-id: 1".into(),
                "<Error><Code>AccessDenied</Code></Error>".into(),
            ),
            (_, Err(_), _) => refusal("404 Not Found"),
            (_, Ok(bytes), None) => ("200 OK".into(), bytes),
            (_, Ok(bytes), Some(start)) => {
                let range = format!("bytes {start}-{}/{}", bytes.len() - 1, bytes.len());
                (
                    format!("206 Partial Content\r\nContent-Range: {range}"),
                    bytes[start..].to_vec(),
                )
            }
        }
    }
}

fn use_one(left: &mut usize) -> bool {
    left.checked_sub(1).map(|fewer| *left = fewer).is_some()
}
