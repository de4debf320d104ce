//! Sending an image to a registry.

use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Method;
use reqwest::blocking::{Body, RequestBuilder, Response};
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, LOCATION};
use url::Url;

use super::Registry;
use crate::location::redact;
use crate::{Result, TransportError, resume};

/// An upload is given this long, and a second for each [`SLOWEST_RATE`] bytes.
const BASE_TIMEOUT: Duration = Duration::from_secs(60);
const SLOWEST_RATE: u64 = 64 << 10;

impl Registry {
    /// Sends `range` of `file` as a blob. Returns `false` if the repository had it already.
    ///
    /// It goes in one request, since registries disagree on the sizes that chunks may have.
    pub fn put_blob(
        &self,
        digest: &str,
        file: &Arc<std::fs::File>,
        range: Range<u64>,
    ) -> Result<bool> {
        let known = self.request(Method::HEAD, &self.url(&["blobs", digest]), &|it| it)?;
        if known.is_some() {
            return Ok(false);
        }
        let start = self.url(&["blobs", "uploads", ""]);
        let session = self.change(Method::POST, &start, &|it| it.header(CONTENT_LENGTH, 0))?;
        let place = resume::header(&session, LOCATION).and_then(|it| session.url().join(it).ok());
        let mut url = place.ok_or_else(|| TransportError::Failed {
            address: redact(&start),
            status: format!("{}, with no address to upload to", session.status()),
        })?;
        url.query_pairs_mut().append_pair("digest", digest);
        let size = range.end - range.start;
        self.change(Method::PUT, &url, &|request| {
            request
                .header(CONTENT_TYPE, "application/octet-stream")
                .timeout(BASE_TIMEOUT + Duration::from_secs(size / SLOWEST_RATE))
                .body(Body::sized(Part(Arc::clone(file), range.clone()), size))
        })?;
        Ok(true)
    }

    /// Gives `tag` to a manifest whose blobs have been sent.
    pub fn put_manifest(&self, tag: &str, media_type: &str, manifest: &[u8]) -> Result<()> {
        let url = self.url(&["manifests", tag]);
        let complete = |request: RequestBuilder| {
            (request.header(CONTENT_TYPE, media_type)).body(manifest.to_vec())
        };
        self.change(Method::PUT, &url, &complete).map(drop)
    }

    /// A request for which "not found" is a failure like any other.
    fn change(
        &self,
        method: Method,
        url: &Url,
        complete: &dyn Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response> {
        let response = self.request(method, url, complete)?;
        response.ok_or_else(|| TransportError::Failed {
            address: redact(url),
            status: "404 Not Found".into(),
        })
    }
}

/// What is left to read of a part of a file.
struct Part(Arc<std::fs::File>, Range<u64>);

impl Read for Part {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self(file, left) = self;
        let wanted = (left.end - left.start).min(buffer.len() as u64) as usize;
        let count = file.read_at(&mut buffer[..wanted], left.start)?;
        left.start += count as u64;
        Ok(count)
    }
}
