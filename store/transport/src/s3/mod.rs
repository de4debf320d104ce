//! A bucket in Amazon's S3, or in any service that speaks its protocol.

mod profile;
mod upload;

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use hstore_diagnostic::diagnostic;
use reqwest::blocking::Response;
use reqwest::header::{ETAG, HeaderMap, HeaderValue, IF_MATCH, IF_NONE_MATCH};
use reqwest::{Method, StatusCode};
use rusty_s3::actions::ListObjectsV2;
use rusty_s3::{Bucket, Credentials, S3Action, UrlStyle};
use url::Url;

use self::profile::Profile;
use super::{
    Access, Change, Download, Listed, Network, Result, Transport, TransportError, UPDATE_ATTEMPTS,
    Upload, Writable, http, resume,
};

const SIGNATURE_LIFETIME: Duration = Duration::from_secs(15 * 60);

/// The largest XML answer. A page of a listing holds a thousand keys.
const ANSWER_LIMIT: u64 = 16 << 20;

const CREDENTIALS_HINT: &str = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or name a section of ~/.aws/credentials in AWS_PROFILE";

#[derive(Clone)]
pub(super) struct S3 {
    bucket: Arc<Bucket>,
    credentials: Option<Credentials>,
    prefix: String,
    network: Network,
}

/// One signed request for one key.
struct Call<'a> {
    method: Method,
    url: Url,
    key: &'a str,
    headers: HeaderMap,
    body: Option<&'a [u8]>,
}

impl<'a> Call<'a> {
    fn new<'b>(method: Method, action: impl S3Action<'b>, key: &'a str) -> Self {
        let url = action.sign(SIGNATURE_LIFETIME);
        Self {
            method,
            url,
            key,
            headers: HeaderMap::new(),
            body: None,
        }
    }

    fn with_headers(self, headers: HeaderMap) -> Self {
        Self { headers, ..self }
    }

    fn with_body(self, body: &'a [u8]) -> Self {
        Self {
            body: Some(body),
            ..self
        }
    }
}

impl S3 {
    pub(super) fn new(
        name: &str,
        prefix: &str,
        access: &Access,
        network: &Network,
    ) -> Result<Self> {
        let Profile {
            credentials,
            region,
            endpoint,
        } = Profile::find(access)?;
        // Amazon's certificate does not cover a host name with further dots.
        let style = if endpoint.is_some() || name.contains('.') {
            UrlStyle::Path
        } else {
            UrlStyle::VirtualHost
        };
        let endpoint = endpoint.unwrap_or_else(|| format!("https://s3.{region}.amazonaws.com"));
        let bucket = Url::parse(&format!("{}/", endpoint.trim_end_matches('/')))
            .ok()
            .and_then(|url| Bucket::new(url, style, name.to_owned(), region).ok())
            .ok_or_else(|| {
                TransportError::Settings(diagnostic!(
                    "the S3 endpoint `{endpoint}` is not an http:// or https:// URL"
                ))
            })?;
        Ok(Self {
            bucket: Arc::new(bucket),
            credentials,
            prefix: prefix.to_owned(),
            network: network.clone(),
        })
    }

    fn object(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }

    fn send(&self, call: &Call<'_>) -> Result<Response> {
        self.network.send(
            call.method.clone(),
            &call.url,
            &self.address(call.key),
            &|request| {
                let request = request.headers(call.headers.clone());
                match call.body {
                    Some(body) => request.body(body.to_vec()),
                    None => request,
                }
            },
        )
    }

    /// Sends a request that must succeed.
    fn send_checked(&self, call: &Call<'_>) -> Result<Response> {
        let response = self.send(call)?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        Err(self.failure(call.key, status, &error_code(response)))
    }

    fn request_object(&self, key: &str, headers: HeaderMap) -> Result<Option<Response>> {
        let object = self.object(key);
        let action = self.bucket.get_object(self.credentials.as_ref(), &object);
        let response = self.send(&Call::new(Method::GET, action, key).with_headers(headers))?;
        let status = response.status();
        if status.is_success() {
            return Ok(Some(response));
        }
        match (status, error_code(response).as_str()) {
            (StatusCode::NOT_FOUND, _) => Ok(None),
            // This is how S3 reports a missing key to whoever may read but not list. A wrong key
            // or signature has a code of its own.
            (StatusCode::FORBIDDEN, "AccessDenied") if self.is_readable(key)? => Ok(None),
            (_, code) => Err(self.failure(key, status, code)),
        }
    }

    /// Tells a hidden miss from a refusal, by a file that every cache and mirror has.
    fn is_readable(&self, refused: &str) -> Result<bool> {
        Ok(refused != super::MARKER && self.head(super::MARKER)?.status().is_success())
    }

    fn head(&self, key: &str) -> Result<Response> {
        let object = self.object(key);
        let action = self.bucket.head_object(self.credentials.as_ref(), &object);
        self.send(&Call::new(Method::HEAD, action, key))
    }

    fn failure(&self, key: &str, status: StatusCode, code: &str) -> TransportError {
        let address = self.address(key);
        let is_refusal = matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
        let status = format!("{status}, {code}")
            .trim_end_matches([',', ' '])
            .to_owned();
        if is_refusal {
            TransportError::Denied {
                address,
                status,
                hint: CREDENTIALS_HINT,
            }
        } else {
            TransportError::Failed { address, status }
        }
    }

    /// Sends a request that is answered in XML.
    fn send_and_parse<T, E>(
        &self,
        call: &Call<'_>,
        parse: impl Fn(&str) -> std::result::Result<T, E>,
    ) -> Result<T> {
        let text = text(self.send_checked(call)?);
        parse(&text).map_err(|_| self.failure(call.key, StatusCode::OK, "but not as S3 does"))
    }

    fn put_call<'a>(&self, key: &'a str, bytes: &'a [u8]) -> Call<'a> {
        let object = self.object(key);
        let action = self.bucket.put_object(self.credentials.as_ref(), &object);
        Call::new(Method::PUT, action, key).with_body(bytes)
    }

    /// A file, and the condition under which a write replaces just this version of it.
    fn read_version(&self, key: &str, limit: u64) -> Result<(Option<Vec<u8>>, HeaderMap)> {
        let Some(response) = self.request_object(key, HeaderMap::new())? else {
            return Ok((
                None,
                HeaderMap::from_iter([(IF_NONE_MATCH, HeaderValue::from_static("*"))]),
            ));
        };
        let condition = response
            .headers()
            .get(ETAG)
            .map(|tag| (IF_MATCH, tag.clone()));
        let file = Download {
            address: self.address(key),
            size: response.content_length(),
            reader: Box::new(response),
        };
        Ok((
            Some(file.into_bytes(limit)?),
            condition.into_iter().collect(),
        ))
    }
}

impl Transport for S3 {
    fn address(&self, key: &str) -> String {
        format!("s3://{}/{}", self.bucket.name(), self.object(key))
    }

    fn get(&self, key: &str) -> Result<Option<Download>> {
        let (bucket, owned_key) = (self.clone(), key.to_owned());
        resume::start(
            move |headers| bucket.request_object(&owned_key, headers),
            |_| self.address(key),
        )
    }

    fn size(&self, key: &str) -> Result<Option<u64>> {
        let response = self.head(key)?;
        match response.status() {
            status if status.is_success() => Ok(Some(http::stated_size(&response))),
            StatusCode::NOT_FOUND => Ok(None),
            // Only the answer to a GET has a body that gives the reason.
            _ => Ok(self.get(key)?.map(|file| file.size.unwrap_or(0))),
        }
    }

    fn writable(&self) -> Option<&dyn Writable> {
        Some(self)
    }
}

impl Writable for S3 {
    fn put(&self, key: &str, bytes: &[u8]) -> Result<()> {
        self.send_checked(&self.put_call(key, bytes)).map(drop)
    }

    fn upload(&self, key: &str) -> Result<Box<dyn Upload + '_>> {
        Ok(Box::new(upload::Multipart::new(self, key)))
    }

    fn remove(&self, key: &str) -> Result<()> {
        let object = self.object(key);
        let action = self
            .bucket
            .delete_object(self.credentials.as_ref(), &object);
        self.send_checked(&Call::new(Method::DELETE, action, key))
            .map(drop)
    }

    fn update(&self, key: &str, limit: u64, change: &Change<'_>) -> Result<()> {
        for attempt in 0..UPDATE_ATTEMPTS {
            let (old, condition) = self.read_version(key, limit)?;
            let new = change(old.as_deref());
            if old.as_ref() == Some(&new) {
                return Ok(());
            }
            let response = self.send(&self.put_call(key, &new).with_headers(condition))?;
            match response.status() {
                status if status.is_success() => return Ok(()),
                StatusCode::PRECONDITION_FAILED | StatusCode::CONFLICT => back_off(attempt),
                // An older service knows no conditions. `cache reindex` mends what that loses.
                StatusCode::NOT_IMPLEMENTED => return self.put(key, &new),
                status => return Err(self.failure(key, status, &error_code(response))),
            }
        }
        let address = self.address(key);
        Err(TransportError::Contended { address })
    }

    fn survey(&self, directory: &str) -> Result<Vec<Listed>> {
        let mut files = Vec::new();
        let mut action = self.bucket.list_objects_v2(self.credentials.as_ref());
        action.with_prefix(self.object(&format!("{directory}/")));
        // Our keys are plain text, and services disagree on how to encode them.
        action.query_mut().remove("encoding-type");
        loop {
            let call = Call::new(Method::GET, action.clone(), directory);
            let page = self.send_and_parse(&call, ListObjectsV2::parse_response)?;
            files.extend(page.contents.iter().filter_map(|item| {
                let modified = item
                    .last_modified
                    .as_ref()
                    .and_then(|time| time.parse().ok());
                Some(Listed {
                    key: item.key.strip_prefix(&self.prefix)?.to_owned(),
                    size: item.size.unwrap_or(0),
                    modified: modified.map(jiff::Timestamp::as_second),
                })
            }));
            match page
                .next_continuation_token
                .filter(|token| !token.is_empty())
            {
                Some(token) => action.with_continuation_token(token),
                None => break,
            }
        }
        files.sort_unstable();
        Ok(files)
    }
}

/// Waits for a random time that grows with each lost race, so that rivals spread out.
fn back_off(attempt: u32) {
    let longest = 10 * (attempt + 1);
    let pause = getrandom::u32().unwrap_or(0) % longest;
    std::thread::sleep(Duration::from_millis(pause.into()));
}

/// As much of an answer as arrives. What is cut short then fails to parse.
fn text(response: Response) -> String {
    let mut bytes = Vec::new();
    let _ = response.take(ANSWER_LIMIT).read_to_end(&mut bytes);
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The name that S3 gives to a failure, such as `NoSuchBucket`.
fn error_code(response: Response) -> String {
    let text = text(response);
    let rest = text.split_once("<Code>").map_or("", |(_, rest)| rest);
    rest.chars()
        .take_while(char::is_ascii_alphanumeric)
        .collect()
}
