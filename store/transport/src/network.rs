//! The one HTTP client, and the rules for trying again.

use std::error::Error;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use hstore_diagnostic::Diagnostic;
use reqwest::blocking::{Client, Request, RequestBuilder, Response};
use reqwest::header::RETRY_AFTER;
use reqwest::{Method, StatusCode};
use url::Url;

use super::error::root_cause;
use super::netrc::{self, Login};
use super::wait::{Deadline, OnWait, Wait, Waits};
use super::{Result, TransportError, trust};
use crate::location::redact;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// How long a server may stay silent, unless the settings say otherwise.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// The slowest upload that is waited for, in bytes a second. Its progress cannot be seen.
const MIN_UPLOAD_RATE: u64 = 64 << 10;

/// The pauses before each further attempt at a request that failed in a way that may pass.
pub(super) const RETRY_PAUSES: [Duration; 3] = [
    Duration::from_millis(100),
    Duration::from_millis(400),
    Duration::from_millis(1600),
];

/// A server that asks for a longer pause than this is not asked again.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);

/// How this machine reaches servers. Proxies come from the usual variables.
#[derive(Clone, Default)]
pub struct NetworkOptions {
    /// Refuse every request.
    pub offline: bool,
    /// Certificate authorities to trust beside the system's, as a PEM file.
    pub ca_file: Option<PathBuf>,
    /// The `.netrc` file, which need not exist.
    pub netrc: Option<PathBuf>,
    /// How long a server may send nothing, or next to nothing.
    pub timeout: Option<Duration>,
    /// Is told whenever a server keeps the user waiting.
    pub on_wait: Option<OnWait>,
}

impl NetworkOptions {
    fn timeout(&self) -> Duration {
        /// Adding more than this to the clock could overflow it.
        const FOR_EVER: Duration = Duration::from_secs(u32::MAX as u64);
        self.timeout.unwrap_or(DEFAULT_TIMEOUT).min(FOR_EVER)
    }
}

/// A pool of connections, cheap to clone. Most commands need none, so it is made on first use.
#[derive(Clone, Default)]
pub struct Network(Arc<Shared>);

#[derive(Default)]
struct Shared {
    options: NetworkOptions,
    client: OnceLock<std::result::Result<Client, String>>,
    netrc: OnceLock<String>,
    waits: Arc<Waits>,
}

impl Network {
    /// Prepares a network without touching it.
    pub fn new(options: NetworkOptions) -> Self {
        Self(Arc::new(Shared {
            waits: Waits::new(options.on_wait.clone()),
            options,
            ..Shared::default()
        }))
    }

    /// Whether every request is refused.
    pub fn is_offline(&self) -> bool {
        self.0.options.offline
    }

    /// How long a server may send nothing, or next to nothing.
    pub fn timeout(&self) -> Duration {
        self.0.options.timeout()
    }

    /// The PEM file of the authorities that are trusted beside the system's.
    pub fn ca_file(&self) -> Option<&PathBuf> {
        self.0.options.ca_file.as_ref()
    }

    /// A `.netrc` file with the user's login for the host of `url`, and no other.
    pub fn netrc_entry(&self, url: &str) -> Option<String> {
        let url = Url::parse(url).ok()?;
        let Login { user, password } = self.login(url.host_str()?)?;
        let port = url.port().map(|port| format!(":{port}"));
        // Some programs look a host up with its port.
        let hosts = [None, port].map(|port| {
            format!(
                "{}{}",
                url.host_str().unwrap_or_default(),
                port.unwrap_or_default()
            )
        });
        let entries =
            hosts.map(|host| format!("machine {host} login {user} password {password}\n"));
        Some(entries.concat())
    }

    pub(super) fn login(&self, host: &str) -> Option<Login> {
        let text = self.0.netrc.get_or_init(|| {
            let path = self.0.options.netrc.as_ref();
            let bytes = path.and_then(|path| fs_err::read(path).ok());
            String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
        });
        netrc::find(text, host)
    }

    /// Sends a request, again if the server is overloaded or hangs up. A server that cannot be
    /// reached is not tried again: that is the usual state of a cluster, and should be quick.
    pub(super) fn send(
        &self,
        method: Method,
        url: &Url,
        address: &str,
        complete: &dyn Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response> {
        let client = self.client(address)?;
        let mut pauses = RETRY_PAUSES.iter();
        loop {
            let started = Instant::now();
            let mut request = complete(client.request(method.clone(), url.clone()))
                .build()
                .map_err(|error| unreachable(address, error))?;
            let deadline = self.deadline_for(&mut request);
            let outcome = deadline.watch(Duration::ZERO, || client.execute(request));
            let answer = outcome.as_ref().map_or_else(
                |_| "no answer".into(),
                |response| response.status().to_string(),
            );
            tracing::debug!(
                "{method} {}: {answer} after {:.1?}",
                redact(url),
                started.elapsed()
            );
            let is_transient = match &outcome {
                Ok(response) => is_temporary(response.status()),
                Err(error) => error.is_request() && !error.is_connect() && !error.is_timeout(),
            };
            let asked = outcome.as_ref().ok().and_then(retry_after);
            match pauses
                .next()
                .map(|pause| asked.unwrap_or_default().max(*pause))
            {
                Some(pause) if is_transient && pause <= MAX_RETRY_AFTER => {
                    if let Some(length) = asked.filter(|length| length.as_secs() > 0) {
                        let server = deadline.server;
                        self.0.waits.tell(Wait::Pause { server, length });
                    }
                    std::thread::sleep(pause)
                }
                _ => return conclude(outcome, deadline, address),
            }
        }
    }

    /// Allows an upload the time that its size needs. A request may also bring a limit of its own.
    fn deadline_for(&self, request: &mut Request) -> Deadline {
        let body = request.body().and_then(|body| body.as_bytes());
        let sending = Duration::from_secs(body.map_or(0, <[u8]>::len) as u64 / MIN_UPLOAD_RATE);
        if !sending.is_zero() {
            request
                .timeout_mut()
                .get_or_insert(self.timeout() + sending);
        }
        Deadline {
            waits: Arc::clone(&self.0.waits),
            server: server_of(request.url()),
            limit: request.timeout().copied().unwrap_or(self.timeout()),
        }
    }

    fn client(&self, address: &str) -> Result<&Client> {
        if self.is_offline() {
            let address = address.to_owned();
            return Err(TransportError::Offline { address });
        }
        let client = self.0.client.get_or_init(|| build_client(&self.0.options));
        client
            .as_ref()
            .map_err(|cause| TransportError::Settings(Diagnostic::new(cause)))
    }
}

fn build_client(options: &NetworkOptions) -> std::result::Result<Client, String> {
    Client::builder()
        .user_agent(concat!("hstore/", env!("CARGO_PKG_VERSION")))
        .referer(false)
        .connect_timeout(CONNECT_TIMEOUT)
        // This bounds the wait for the headers and then each read, not the whole transfer.
        .timeout(options.timeout())
        .tls_backend_preconfigured(trust::settings(options.ca_file.as_deref())?)
        .build()
        .map_err(|error| format!("cannot set up HTTP: {}", root_cause(&error)))
}

/// The host and port, which hold no credential.
fn server_of(url: &Url) -> String {
    url[url::Position::BeforeHost..url::Position::AfterPort].to_owned()
}

fn is_temporary(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 429 | 500 | 502 | 503 | 504)
}

fn retry_after(response: &Response) -> Option<Duration> {
    let text = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    parse_retry_after(text.trim(), SystemTime::now())
}

/// The pause that a server asks for, in seconds or as a date.
pub(super) fn parse_retry_after(text: &str, now: SystemTime) -> Option<Duration> {
    match text.parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => httpdate::parse_http_date(text)
            .ok()?
            .duration_since(now)
            .ok(),
    }
}

fn conclude(
    outcome: reqwest::Result<Response>,
    deadline: Deadline,
    address: &str,
) -> Result<Response> {
    match outcome {
        Ok(mut response) => {
            let server = server_of(response.url());
            (response.extensions_mut()).insert(Deadline { server, ..deadline });
            Ok(response)
        }
        Err(error) if error.is_timeout() && !error.is_connect() => Err(TransportError::Stalled {
            address: address.to_owned(),
            limit: deadline.limit,
        }),
        Err(error) => Err(unreachable(address, error)),
    }
}

fn unreachable(address: &str, error: reqwest::Error) -> TransportError {
    let address = address.to_owned();
    let is_certificate = is_certificate_error(&error);
    let cause = root_cause(&error.without_url());
    if is_certificate {
        TransportError::Certificate { address, cause }
    } else {
        TransportError::Unreachable { address, cause }
    }
}

fn is_certificate_error(error: &(dyn Error + 'static)) -> bool {
    if let Some(error) = error.downcast_ref::<rustls::Error>() {
        return matches!(error, rustls::Error::InvalidCertificate(_));
    }
    // The `source` of an `io::Error` skips the error that it wraps.
    match error.downcast_ref::<io::Error>() {
        Some(error) => error
            .get_ref()
            .is_some_and(|inner| is_certificate_error(inner)),
        None => error.source().is_some_and(is_certificate_error),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_is_given_in_seconds_or_as_a_date() {
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(10);
        let seconds = |text| parse_retry_after(text, now).map(|pause| pause.as_secs());
        assert_eq!(seconds("7"), Some(7));
        assert_eq!(seconds("Thu, 01 Jan 1970 00:00:40 GMT"), Some(30));
        assert_eq!(seconds("Thu, 01 Jan 1970 00:00:01 GMT"), None);
        assert_eq!(seconds("soon"), None);
    }
}
