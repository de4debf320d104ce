//! A repository in an OCI registry: manifests by tag, and blobs by digest.

mod push;

use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, Mutex, PoisonError};

use hstore_diagnostic::{Hint, hints};
use reqwest::blocking::{RequestBuilder, Response};
use reqwest::header::{ACCEPT, WWW_AUTHENTICATE};
use reqwest::{Method, StatusCode};
use serde::{Deserialize, Serialize};
use url::Url;

use super::location::redact;
use super::netrc::Login;
use super::{Access, Download, Network, Result, TransportError, resume};

/// The size of the largest manifest, which is the least that a registry must accept.
pub const MAX_MANIFEST_SIZE: u64 = 4 << 20;

const MANIFEST_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json";

const CREDENTIALS_HINT: &str = "put a login for this registry in ~/.netrc";

/// `oci://HOST/REPOSITORY[:TAG]`. With `oci+http://`, the registry is asked without TLS.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reference {
    /// The registry, which may hold a user and a password.
    origin: Url,
    repository: String,
    /// The tag, if one was given.
    pub tag: Option<String>,
}

/// Why a text is not a [`Reference`].
#[derive(Debug, thiserror::Error)]
#[error("the address of the registry {0}")]
pub struct ReferenceError(&'static str);

impl Hint for ReferenceError {
    fn hints(&self) -> Vec<String> {
        hints!["write oci://HOST/REPOSITORY, or oci+http://HOST/REPOSITORY for one without TLS"]
    }
}

impl Reference {
    /// Whether `text` has one of the two schemes, whatever follows.
    pub fn is_meant(text: &str) -> bool {
        ["oci://", "oci+http://"]
            .iter()
            .any(|scheme| text.trim().starts_with(scheme))
    }
}

impl FromStr for Reference {
    type Err = ReferenceError;

    fn from_str(text: &str) -> std::result::Result<Self, ReferenceError> {
        let (scheme, rest) = match text.trim().split_once("://") {
            Some(("oci", rest)) => ("https", rest),
            Some(("oci+http", rest)) => ("http", rest),
            _ => return Err(ReferenceError("has another scheme")),
        };
        let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
        let mut origin = Url::parse(&format!("{scheme}://{host}"))
            .map_err(|_| ReferenceError("names no host"))?;
        // Docker Hub is known by one name and answers at another.
        if origin.host_str() == Some("docker.io") {
            let _ = origin.set_host(Some("registry-1.docker.io"));
        }
        let path = path.trim_end_matches('/');
        let (repository, tag) = match path.split_once(':') {
            Some((repository, tag)) => (repository, Some(tag)),
            None => (path, None),
        };
        if !repository.split('/').all(is_word) {
            return Err(ReferenceError("names no repository"));
        }
        if tag.is_some_and(|tag| !is_word(tag) || tag.len() > 128) {
            return Err(ReferenceError("has a tag that no registry accepts"));
        }
        Ok(Self {
            origin,
            repository: repository.to_ascii_lowercase(),
            tag: tag.map(str::to_owned),
        })
    }
}

fn is_word(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    !text.is_empty() && !text.starts_with(['.', '-']) && text.bytes().all(is_allowed)
}

/// Shows no credentials.
impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let origin = self.origin.origin().ascii_serialization();
        match origin.strip_prefix("https") {
            Some(rest) => write!(f, "oci{rest}/{}", self.repository)?,
            None => write!(f, "oci+{origin}/{}", self.repository)?,
        }
        self.tag.iter().try_for_each(|tag| write!(f, ":{tag}"))
    }
}

/// A blob, as a manifest names it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Descriptor {
    /// What it holds.
    pub media_type: String,
    /// `sha256:` and the checksum of its bytes.
    pub digest: String,
    /// Its length in bytes.
    pub size: u64,
}

/// The blobs of an image.
#[derive(Debug, Clone, Deserialize)]
pub struct Manifest {
    /// Its description.
    pub config: Descriptor,
    /// Its files, the lowest layer first.
    pub layers: Vec<Descriptor>,
}

/// One repository. Clones share the login, and nothing is contacted until something is asked for.
#[derive(Clone)]
pub struct Registry {
    reference: Reference,
    network: Network,
    login: Option<Login>,
    /// What the registry last accepted, or the settings' token.
    credential: Arc<Mutex<Option<Credential>>>,
}

#[derive(Clone)]
enum Credential {
    Basic(Login),
    Bearer(String),
}

impl Registry {
    /// The login is the one in the address, or else the host's in `.netrc`.
    pub fn new(reference: &Reference, access: &Access, network: &Network) -> Self {
        let mut reference = reference.clone();
        let origin = &mut reference.origin;
        let decoded = |text| {
            percent_encoding::percent_decode_str(text)
                .decode_utf8_lossy()
                .into_owned()
        };
        let login = match origin.username() {
            "" => origin.host_str().and_then(|host| network.login(host)),
            user => Some(Login {
                user: decoded(user),
                password: decoded(origin.password().unwrap_or_default()),
            }),
        };
        // These fail only for an address with no host.
        let _ = (origin.set_username(""), origin.set_password(None));
        Self {
            reference,
            network: network.clone(),
            login,
            credential: Arc::new(Mutex::new(access.token.clone().map(Credential::Bearer))),
        }
    }

    /// The bytes of the manifest with this tag or digest, which parse as a [`Manifest`].
    pub fn manifest(&self, tag: &str) -> Result<Option<Vec<u8>>> {
        let found = self.download(self.url(&["manifests", tag]), MANIFEST_TYPES)?;
        found
            .map(|manifest| manifest.into_bytes(MAX_MANIFEST_SIZE))
            .transpose()
    }

    /// Starts to read a blob. The caller checks it against its digest.
    pub fn blob(&self, digest: &str) -> Result<Option<Download>> {
        self.download(self.url(&["blobs", digest]), "*/*")
    }

    fn download(&self, url: Url, accept: &'static str) -> Result<Option<Download>> {
        let (registry, address) = (self.clone(), redact(&url));
        resume::start(
            move |headers| {
                registry.request(Method::GET, &url, &|request| {
                    request.headers(headers.clone()).header(ACCEPT, accept)
                })
            },
            // A blob often comes from a signed address elsewhere, which tells the user nothing.
            |_| address,
        )
    }

    /// The address of `segments` beneath the repository.
    fn url(&self, segments: &[&str]) -> Url {
        let mut url = self.reference.origin.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.clear()
                .push("v2")
                .extend(self.reference.repository.split('/'))
                .extend(segments);
        }
        url
    }

    /// Sends a request, and again after logging in if the registry asks for that. `None` means
    /// that it has no such thing.
    fn request(
        &self,
        method: Method,
        url: &Url,
        complete: &dyn Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Option<Response>> {
        let address = redact(url);
        let is_ours = |url: &Url| url.origin() == self.reference.origin.origin();
        let send = |credential: Option<Credential>| {
            let credential = credential.filter(|_| is_ours(url));
            self.network
                .send(method.clone(), url, &address, &|request| {
                    authorised(complete(request), credential.as_ref())
                })
        };
        let known = || {
            self.credential
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        let credential = known().clone();
        let mut response = send(credential)?;
        if response.status() == StatusCode::UNAUTHORIZED
            && is_ours(response.url())
            && let Some(challenge) = resume::header(&response, WWW_AUTHENTICATE)
            && let Some(credential) = self.answer(challenge)?
        {
            *known() = Some(credential.clone());
            response = send(Some(credential))?;
        }
        match response.status() {
            StatusCode::NOT_FOUND => Ok(None),
            _ => successful(response, address).map(Some),
        }
    }

    /// What a challenge asks for: the login itself, or a token from the service that it names.
    fn answer(&self, challenge: &str) -> Result<Option<Credential>> {
        #[derive(Deserialize)]
        struct Granted {
            token: Option<String>,
            access_token: Option<String>,
        }
        let basic = self.login.clone().map(Credential::Basic);
        let Some(service) = token_service(challenge) else {
            return Ok(basic);
        };
        // A registry with TLS must not have the password sent without it.
        let basic = basic
            .filter(|_| service.scheme() == "https" || self.reference.origin.scheme() == "http");
        let address = redact(&service);
        let response = self
            .network
            .send(Method::GET, &service, &address, &|request| {
                authorised(request, basic.as_ref())
            })?;
        let body = std::io::Read::take(successful(response, address)?, MAX_MANIFEST_SIZE);
        let granted: Option<Granted> = serde_json::from_reader(body).ok();
        Ok(granted
            .and_then(|granted| granted.token.or(granted.access_token))
            .map(Credential::Bearer))
    }
}

fn authorised(request: RequestBuilder, credential: Option<&Credential>) -> RequestBuilder {
    match credential {
        Some(Credential::Basic(login)) => request.basic_auth(&login.user, Some(&login.password)),
        Some(Credential::Bearer(token)) => request.bearer_auth(token),
        None => request,
    }
}

fn successful(response: Response, address: String) -> Result<Response> {
    let status = response.status().to_string();
    match response.status() {
        code if code.is_success() => Ok(response),
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(TransportError::Denied {
            address,
            status,
            hint: CREDENTIALS_HINT,
        }),
        _ => Err(TransportError::Failed { address, status }),
    }
}

/// Where to ask for a token, from `Bearer realm="URL",service="NAME",scope="SCOPE"`.
pub(super) fn token_service(challenge: &str) -> Option<Url> {
    let (scheme, mut rest) = challenge.trim().split_once(' ')?;
    let mut parameters = Vec::new();
    while let Some((key, after)) = rest.split_once('=') {
        let value;
        (value, rest) = match after.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => after.split_once(',').unwrap_or((after, "")),
        };
        parameters.push((key.trim_matches([',', ' ']), value));
    }
    let (_, realm) = parameters.iter().find(|(key, _)| *key == "realm")?;
    let mut url = Url::parse(realm).ok()?;
    let asked = parameters
        .iter()
        .filter(|(key, _)| ["service", "scope"].contains(key));
    url.query_pairs_mut().extend_pairs(asked);
    scheme.eq_ignore_ascii_case("bearer").then_some(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_is_shown_without_its_login() {
        for (text, shown) in [
            ("oci://ada:secret@h.org/A/b/", Ok("oci://h.org/a/b")),
            ("oci+http://h:5000/a:v1.0", Ok("oci+http://h:5000/a:v1.0")),
            ("oci://h.org", Err("names no repository")),
            ("oci://h.org/a/../b", Err("names no repository")),
            ("oci://h/a:b/c", Err("has a tag that no registry accepts")),
        ] {
            let parsed = text.parse::<Reference>().map(|it| it.to_string());
            assert_eq!(parsed.as_deref().map_err(|it| it.0), shown, "{text}");
        }
    }

    #[test]
    fn a_bearer_challenge_names_the_service_that_grants_tokens() {
        let challenge =
            r#"Bearer realm="https://h/token", service=h,scope="repository:a:pull,push""#;
        assert_eq!(
            token_service(challenge).unwrap().as_str(),
            "https://h/token?service=h&scope=repository%3Aa%3Apull%2Cpush"
        );
        assert_eq!(token_service(r#"Basic realm="https://h""#), None);
    }
}
