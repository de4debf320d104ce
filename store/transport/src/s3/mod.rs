//! A bucket in Amazon's S3, or in any service that speaks its protocol.

mod profile;
mod upload;

use std::io::Read;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hstore_diagnostic::diagnostic;
use reqwest::blocking::Response;
use reqwest::header::{ETAG, HeaderMap, HeaderName, HeaderValue, IF_MATCH, IF_NONE_MATCH};
use reqwest::{Method, StatusCode};
use rusty_s3::actions::ListObjectsV2;
use rusty_s3::{Bucket, Credentials, S3Action, UrlStyle};
use url::Url;

use self::profile::Profile;
pub(super) use self::profile::read_section;
use super::wait::Body;
use super::{
    Access, Change, Download, Listed, Network, Result, Transport, TransportError, UPDATE_ATTEMPTS,
    Upload, Writable, http, resume,
};

const SIGNATURE_LIFETIME: Duration = Duration::from_secs(15 * 60);

/// The largest XML answer. A page of a listing holds a thousand keys.
const ANSWER_LIMIT: u64 = 16 << 20;

const CREDENTIALS_HINT: &str = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or name a section of ~/.aws/credentials in AWS_PROFILE";

/// Where S3 says that a bucket is.
const REGION: HeaderName = HeaderName::from_static("x-amz-bucket-region");

#[derive(Clone)]
pub(super) struct S3 {
    name: String,
    endpoint: Option<String>,
    credentials: Option<Credentials>,
    prefix: String,
    network: Network,
    learnt: Arc<Learnt>,
}

/// What the service's answers have shown, for all later requests.
struct Learnt {
    /// The bucket, in the region that it was last said to be in.
    bucket: Mutex<Bucket>,
    /// Whether `If-Match` must leave the quotes off a tag, as older Ceph demands.
    wants_bare_tags: AtomicBool,
}

/// Signs a request for a bucket and the name of an object in it.
type Sign<'a> = dyn Fn(&Bucket, Option<&Credentials>, &str) -> Url + 'a;

/// One request for one key. It is signed when it is sent, since a signature holds for one region.
struct Call<'a> {
    method: Method,
    sign: Box<Sign<'a>>,
    key: &'a str,
    headers: HeaderMap,
    body: Option<&'a [u8]>,
    /// How long the whole answer may take, if the service needs longer than servers usually get.
    timeout: Option<Duration>,
}

impl<'a> Call<'a> {
    fn new(
        method: Method,
        key: &'a str,
        sign: impl Fn(&Bucket, Option<&Credentials>, &str) -> Url + 'a,
    ) -> Self {
        Self {
            method,
            sign: Box::new(sign),
            key,
            headers: HeaderMap::new(),
            body: None,
            timeout: None,
        }
    }

    fn put(key: &'a str, bytes: &'a [u8]) -> Self {
        let call = Self::new(Method::PUT, key, |bucket, user, object| {
            signed(bucket.put_object(user, object))
        });
        call.with_body(bytes)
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
        let learnt = Learnt {
            bucket: bucket(name, endpoint.as_deref(), &region)?.into(),
            wants_bare_tags: false.into(),
        };
        Ok(Self {
            name: name.to_owned(),
            endpoint,
            credentials,
            prefix: prefix.to_owned(),
            network: network.clone(),
            learnt: learnt.into(),
        })
    }

    fn bucket(&self) -> MutexGuard<'_, Bucket> {
        (self.learnt.bucket.lock()).unwrap_or_else(PoisonError::into_inner)
    }

    fn object(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }

    /// Sends a request, and again if the service answers that the bucket is in another region.
    fn send(&self, call: &Call<'_>) -> Result<Response> {
        let assumed = self.bucket().clone();
        let response = self.send_to(&assumed, call)?;
        match stated_region(&response).filter(|region| *region != assumed.region()) {
            Some(region) if !response.status().is_success() => {
                let moved = bucket(&self.name, self.endpoint.as_deref(), region)?;
                *self.bucket() = moved.clone();
                self.send_to(&moved, call)
            }
            _ => Ok(response),
        }
    }

    fn send_to(&self, bucket: &Bucket, call: &Call<'_>) -> Result<Response> {
        let url = (call.sign)(bucket, self.credentials.as_ref(), &self.object(call.key));
        let address = self.address(call.key);
        self.network
            .send(call.method.clone(), &url, &address, &|mut request| {
                if let Some(body) = call.body {
                    request = request.body(body.to_vec());
                }
                if let Some(timeout) = call.timeout {
                    request = request.timeout(timeout);
                }
                request.headers(call.headers.clone())
            })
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
        let call = Call::new(Method::GET, key, |bucket, user, object| {
            signed(bucket.get_object(user, object))
        });
        let response = self.send(&call.with_headers(headers))?;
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
        self.send(&Call::new(Method::HEAD, key, |bucket, user, object| {
            signed(bucket.head_object(user, object))
        }))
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

    /// A file, and the tag of this version of it if the service gives one.
    fn read_version(&self, key: &str, limit: u64) -> Result<Option<(Vec<u8>, Option<String>)>> {
        let Some(response) = self.request_object(key, HeaderMap::new())? else {
            return Ok(None);
        };
        let tag = resume::header(&response, ETAG).map(str::to_owned);
        let file = Download {
            address: self.address(key),
            size: response.content_length(),
            reader: Box::new(Body::of(response)),
        };
        Ok(Some((file.into_bytes(limit)?, tag)))
    }
}

impl Transport for S3 {
    fn address(&self, key: &str) -> String {
        format!("s3://{}/{}", self.name, self.object(key))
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
        self.send_checked(&Call::put(key, bytes)).map(drop)
    }

    fn upload(&self, key: &str) -> Result<Box<dyn Upload + '_>> {
        Ok(Box::new(upload::Multipart::new(self, key)))
    }

    fn remove(&self, key: &str) -> Result<()> {
        let call = Call::new(Method::DELETE, key, |bucket, user, object| {
            signed(bucket.delete_object(user, object))
        });
        self.send_checked(&call).map(drop)
    }

    fn update(&self, key: &str, limit: u64, change: &Change<'_>) -> Result<()> {
        let mut is_bare = self.learnt.wants_bare_tags.load(Ordering::Relaxed);
        let mut refused = None;
        for attempt in 0..UPDATE_ATTEMPTS {
            let (old, tag) = self.read_version(key, limit)?.unzip();
            let (new, tag) = (change(old.as_deref()), tag.flatten());
            if old.as_ref() == Some(&new) {
                return Ok(());
            }
            if tag.is_some() && tag == refused {
                // Nobody else has written, so it was the spelling of the tag that was refused.
                is_bare = !is_bare;
            }
            let condition = match (&old, tag.as_deref()) {
                (None, _) => Some((IF_NONE_MATCH, "*")),
                (_, Some(tag)) if is_bare => Some((IF_MATCH, tag.trim_matches('"'))),
                (_, tag) => tag.map(|tag| (IF_MATCH, tag)),
            };
            let headers = (condition.into_iter())
                .filter_map(|(name, text)| Some((name, HeaderValue::from_str(text).ok()?)));
            let response = self.send(&Call::put(key, &new).with_headers(headers.collect()))?;
            match response.status() {
                status if status.is_success() => {
                    (self.learnt.wants_bare_tags).store(is_bare, Ordering::Relaxed);
                    return Ok(());
                }
                StatusCode::PRECONDITION_FAILED => refused = tag,
                StatusCode::CONFLICT => {}
                // The version that was read has been removed since.
                StatusCode::NOT_FOUND if old.is_some() => {}
                // An older service knows no conditions. `cache reindex` mends what that loses.
                StatusCode::NOT_IMPLEMENTED => return self.put(key, &new),
                status => return Err(self.failure(key, status, &error_code(response))),
            }
            back_off(attempt);
        }
        let address = self.address(key);
        Err(TransportError::Contended { address })
    }

    fn survey(&self, directory: &str) -> Result<Vec<Listed>> {
        let mut files = Vec::new();
        let mut token: Option<String> = None;
        loop {
            let after = token.take();
            let call = Call::new(Method::GET, directory, move |bucket, user, object| {
                let mut action = bucket.list_objects_v2(user);
                action.with_prefix(format!("{object}/"));
                // Our keys are plain text, and services disagree on how to encode them.
                action.query_mut().remove("encoding-type");
                if let Some(token) = &after {
                    action.with_continuation_token(token.clone());
                }
                signed(action)
            });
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
            token = (page.next_continuation_token).filter(|token| !token.is_empty());
            if token.is_none() {
                break;
            }
        }
        files.sort_unstable();
        Ok(files)
    }
}

fn bucket(name: &str, endpoint: Option<&str>, region: &str) -> Result<Bucket> {
    // Amazon's certificate does not cover a host name with further dots.
    let style = if endpoint.is_some() || name.contains('.') {
        UrlStyle::Path
    } else {
        UrlStyle::VirtualHost
    };
    let endpoint = endpoint.map_or_else(|| amazons_endpoint(region), str::to_owned);
    Url::parse(&format!("{}/", endpoint.trim_end_matches('/')))
        .ok()
        .and_then(|url| Bucket::new(url, style, name.to_owned(), region.to_owned()).ok())
        .ok_or_else(|| {
            TransportError::Settings(diagnostic!(
                "the S3 endpoint `{endpoint}` is not an http:// or https:// URL"
            ))
        })
}

fn amazons_endpoint(region: &str) -> String {
    let country = if region.starts_with("cn-") { ".cn" } else { "" };
    format!("https://s3.{region}.amazonaws.com{country}")
}

/// The region that an answer names. It may become part of a host name, so it must be one word.
fn stated_region(response: &Response) -> Option<&str> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-';
    resume::header(response, REGION).filter(|name| !name.is_empty() && name.bytes().all(is_plain))
}

fn signed<'a>(action: impl S3Action<'a>) -> Url {
    action.sign(SIGNATURE_LIFETIME)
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
    let _ = Body::of(response)
        .take(ANSWER_LIMIT)
        .read_to_end(&mut bytes);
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
