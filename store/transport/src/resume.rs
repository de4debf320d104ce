//! A download that carries on where a broken connection left it.

use std::io::{self, Read};

use reqwest::StatusCode;
use reqwest::blocking::Response;
use reqwest::header::{CONTENT_RANGE, HeaderMap, HeaderName, HeaderValue, RANGE};

use super::error::root_cause;
use super::network::RETRY_PAUSES;
use super::wait::Body;
use super::{Download, Result, TransportError};

/// Starts a download. `request` asks for the file with the given extra headers, and `address`
/// says where an answer came from.
pub(super) fn start<R>(
    request: R,
    address: impl FnOnce(&Response) -> String,
) -> Result<Option<Download>>
where
    R: Fn(HeaderMap) -> Result<Option<Response>> + Send + 'static,
{
    let Some(response) = request(HeaderMap::new())? else {
        return Ok(None);
    };
    let address = address(&response);
    let size = response.content_length();
    let reader = Box::new(Resuming {
        address: address.clone(),
        tag: header(&response, reqwest::header::ETAG).map(str::to_owned),
        request,
        body: Body::of(response),
        received: 0,
        failures: 0,
    });
    Ok(Some(Download {
        address,
        size,
        reader,
    }))
}

struct Resuming<R> {
    address: String,
    /// The version of the file that the first answer began.
    tag: Option<String>,
    request: R,
    body: Body,
    received: u64,
    /// How many attempts in a row have brought nothing new.
    failures: usize,
}

impl<R: Fn(HeaderMap) -> Result<Option<Response>>> Resuming<R> {
    /// Replaces the broken response by one that stands at the same byte.
    fn recover(&mut self, mut error: io::Error) -> io::Result<()> {
        // A connection that worked may have died unnoticed, and deserves a successor.
        if error.kind() == io::ErrorKind::TimedOut && !self.body.has_progressed() {
            return Err(self.stalled());
        }
        while let Some(pause) = RETRY_PAUSES.get(self.failures) {
            self.failures += 1;
            std::thread::sleep(*pause);
            match self.request_rest() {
                Ok(body) => {
                    self.body = body;
                    return Ok(());
                }
                Err(next) if next.kind() == io::ErrorKind::TimedOut => return Err(self.stalled()),
                Err(next) => error = next,
            }
        }
        Err(io::Error::other(TransportError::BrokenOff {
            address: self.address.clone(),
            received: self.received,
            cause: root_cause(&error),
        }))
    }

    fn stalled(&self) -> io::Error {
        io::Error::other(TransportError::Stalled {
            address: self.address.clone(),
            limit: self.body.limit(),
        })
    }

    fn request_rest(&self) -> io::Result<Body> {
        let range = HeaderValue::try_from(format!("bytes={}-", self.received));
        let headers = HeaderMap::from_iter([(RANGE, range.map_err(io::Error::other)?)]);
        let response = (self.request)(headers).map_err(|error| match error {
            TransportError::Stalled { .. } => io::ErrorKind::TimedOut.into(),
            error => io::Error::other(error),
        })?;
        let response = response
            .filter(|response| header(response, reqwest::header::ETAG) == self.tag.as_deref())
            .ok_or_else(|| io::Error::other("the file changed on the server"))?;
        if response.status() == StatusCode::PARTIAL_CONTENT {
            let range = header(&response, CONTENT_RANGE).unwrap_or_default();
            if !range.starts_with(&format!("bytes {}-", self.received)) {
                return Err(io::Error::other("the server sent another part of the file"));
            }
            return Ok(self.body.followed_by(response));
        }
        // The server knows no ranges, and has started over.
        let mut body = self.body.followed_by(response);
        if io::copy(&mut body.by_ref().take(self.received), &mut io::sink())? < self.received {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(body.without_progress())
    }
}

impl<R: Fn(HeaderMap) -> Result<Option<Response>>> Read for Resuming<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.body.read(buffer) {
                Ok(count) => {
                    self.received += count as u64;
                    self.failures = 0;
                    return Ok(count);
                }
                Err(error) => self.recover(error)?,
            }
        }
    }
}

pub(super) fn header(response: &Response, name: HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}
