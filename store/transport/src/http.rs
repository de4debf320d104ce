//! A static web server, which can only be read.

use reqwest::blocking::Response;
use reqwest::header::{CONTENT_LENGTH, HeaderMap};
use reqwest::{Method, StatusCode};
use url::Url;

use super::location::redact;
use super::{Access, Download, MARKER, Network, Result, Transport, TransportError, resume};

const CREDENTIALS_HINT: &str =
    "put a login for this host in ~/.netrc, or set `token_variable` for the cache or mirror";

pub(super) struct WebServer {
    base: Url,
    token: Option<String>,
    network: Network,
}

impl WebServer {
    pub(super) fn new(base: &Url, access: &Access, network: &Network) -> Self {
        Self {
            base: base.clone(),
            token: access.token.clone(),
            network: network.clone(),
        }
    }

    fn url(&self, key: &str) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(key.split('/'));
        }
        url
    }
}

impl Transport for WebServer {
    fn address(&self, key: &str) -> String {
        redact(&self.url(key))
    }

    fn get(&self, key: &str) -> Result<Option<Download>> {
        download(&self.network, self.url(key), self.token.clone())
    }

    fn size(&self, key: &str) -> Result<Option<u64>> {
        let token = self.token.as_deref();
        let response = request(
            &self.network,
            Method::HEAD,
            &self.url(key),
            token,
            HeaderMap::new(),
        )?;
        Ok(response.as_ref().map(stated_size))
    }
}

impl Network {
    /// Starts to download one URL. `None` means that the server does not have it.
    pub fn get(&self, url: &Url) -> Result<Option<Download>> {
        download(self, url.clone(), None)
    }
}

fn download(network: &Network, url: Url, token: Option<String>) -> Result<Option<Download>> {
    let network = network.clone();
    resume::start(
        move |headers| request(&network, Method::GET, &url, token.as_deref(), headers),
        |response| redact(response.url()),
    )
}

/// The size that the answer to a HEAD request states.
pub(super) fn stated_size(response: &Response) -> u64 {
    let header = response.headers().get(CONTENT_LENGTH);
    header
        .and_then(|value| value.to_str().ok()?.parse().ok())
        .unwrap_or(0)
}

fn request(
    network: &Network,
    method: Method,
    url: &Url,
    token: Option<&str>,
    headers: HeaderMap,
) -> Result<Option<Response>> {
    let anonymous = token.is_none() && url.username().is_empty();
    let login = match url.host_str() {
        Some(host) if anonymous => network.login(host),
        _ => None,
    };
    let response = network.send(method, url, &redact(url), &|request| {
        let request = request.headers(headers.clone());
        match (token, &login) {
            (Some(token), _) => request.bearer_auth(token),
            (None, Some(login)) => request.basic_auth(&login.user, Some(&login.password)),
            (None, None) => request,
        }
    })?;
    check_status(response)
}

fn check_status(response: Response) -> Result<Option<Response>> {
    let address = redact(response.url());
    let status = response.status().to_string();
    match response.status() {
        code if code.is_success() => Ok(Some(response)),
        StatusCode::NOT_FOUND | StatusCode::GONE => Ok(None),
        StatusCode::FORBIDDEN if hides_a_miss(&response) => Ok(None),
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(TransportError::Denied {
            address,
            status,
            hint: CREDENTIALS_HINT,
        }),
        _ => Err(TransportError::Failed { address, status }),
    }
}

/// A public bucket that may not be listed will not admit that a key is missing. One that refuses
/// even its marker is not public.
fn hides_a_miss(response: &Response) -> bool {
    response.headers().contains_key("x-amz-request-id") && !response.url().path().ends_with(MARKER)
}
