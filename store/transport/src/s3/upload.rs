//! Uploads that are sent part by part as they are written, so none is held in memory or on disk.

use std::io::{self, Write};
use std::time::Duration;

use reqwest::header::ETAG;
use reqwest::{Method, StatusCode};
use rusty_s3::actions::CreateMultipartUpload;

use super::{Call, S3, signed, text};
use crate::{Result, Upload, Writable, resume};

/// S3 takes at most 10,000 parts, so their size doubles after each [`PARTS_PER_DOUBLING`].
const FIRST_PART_SIZE: usize = 8 << 20;
const PARTS_PER_DOUBLING: usize = 2000;

/// How long the service may take to join the parts. Amazon speaks of several minutes.
const JOIN_TIMEOUT: Duration = Duration::from_secs(600);

/// A file smaller than one part becomes a single request.
pub(super) struct Multipart<'a> {
    s3: &'a S3,
    key: String,
    part: Vec<u8>,
    /// The service's name for the upload, from its first part until it is complete.
    id: Option<String>,
    tags: Vec<String>,
}

impl<'a> Multipart<'a> {
    pub(super) fn new(s3: &'a S3, key: &str) -> Self {
        Self {
            s3,
            key: key.to_owned(),
            part: Vec::new(),
            id: None,
            tags: Vec::new(),
        }
    }

    fn part_size(&self) -> usize {
        FIRST_PART_SIZE << (self.tags.len() / PARTS_PER_DOUBLING)
    }

    fn begin(&mut self) -> Result<String> {
        if let Some(id) = &self.id {
            return Ok(id.clone());
        }
        let call = Call::new(Method::POST, &self.key, |bucket, user, object| {
            signed(bucket.create_multipart_upload(user, object))
        });
        let parse = CreateMultipartUpload::parse_response;
        let created = self.s3.send_and_parse(&call.with_body(b""), parse)?;
        Ok(self.id.insert(created.upload_id().to_owned()).clone())
    }

    fn send_part(&mut self) -> Result<()> {
        let id = self.begin()?;
        let number = self.tags.len() as u16 + 1;
        let call = Call::new(Method::PUT, &self.key, |bucket, user, object| {
            signed(bucket.upload_part(user, object, number, &id))
        });
        let response = self.s3.send_checked(&call.with_body(&self.part))?;
        self.tags.push(
            resume::header(&response, ETAG)
                .unwrap_or_default()
                .to_owned(),
        );
        self.part.clear();
        Ok(())
    }

    fn complete(&self, id: &str) -> Result<()> {
        let (s3, tags) = (self.s3, || self.tags.iter().map(String::as_str));
        let body = (s3.bucket().complete_multipart_upload(None, "", id, tags())).body();
        let mut call = Call::new(Method::POST, &self.key, |bucket, user, object| {
            signed(bucket.complete_multipart_upload(user, object, id, tags()))
        });
        call.timeout = Some(JOIN_TIMEOUT.max(s3.network.timeout()));
        let response = s3.send_checked(&call.with_body(body.as_bytes()))?;
        // S3 sends its status before it joins the parts, so only the body tells whether it could.
        if !text(response).contains("CompleteMultipartUploadResult") {
            return Err(s3.failure(&self.key, StatusCode::OK, "but did not join the parts"));
        }
        Ok(())
    }
}

impl Write for Multipart<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.part.len() == self.part_size() {
            self.send_part().map_err(io::Error::other)?;
        }
        let count = bytes.len().min(self.part_size() - self.part.len());
        self.part.extend_from_slice(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Upload for Multipart<'_> {
    fn finish(mut self: Box<Self>) -> Result<()> {
        let Some(id) = self.id.clone() else {
            return self.s3.put(&self.key, &self.part);
        };
        self.send_part()?;
        self.complete(&id)?;
        self.id = None;
        Ok(())
    }
}

impl Drop for Multipart<'_> {
    /// Parts that are never joined are invisible, but are charged for.
    fn drop(&mut self) {
        if let Some(id) = &self.id {
            let call = Call::new(Method::DELETE, &self.key, |bucket, user, object| {
                signed(bucket.abort_multipart_upload(user, object, id))
            });
            let _ = self.s3.send(&call);
        }
    }
}
