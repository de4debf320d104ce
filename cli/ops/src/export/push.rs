//! Sending an image to a registry.

use std::sync::Arc;

use hstore_diagnostic::Result;
use hstore_export::{Image, oci};
use hstore_store::disk::parallel;
use hstore_store::transport::Access;
use hstore_store::transport::oci::{Reference, Registry};

use crate::Session;

/// How many blobs are sent at once.
const UPLOADS: usize = 4;

/// An image in a registry.
pub struct Pushed {
    /// Its repository and tag.
    pub reference: Reference,
    /// The digest of its manifest.
    pub digest: String,
    /// The bytes that were sent.
    pub sent: u64,
    /// The bytes that the repository had already.
    pub shared: u64,
}

/// The manifest goes last, so the tag never names an image that is not whole.
pub(super) fn push(session: &Session, image: &Image, reference: &Reference) -> Result<Pushed> {
    let registry = Registry::new(reference, &Access::default(), &*session.network()?);
    let mut reference = reference.clone();
    let tag = reference.tag.get_or_insert_with(|| "latest".into()).clone();
    // A blob's digest has to be known before it is sent.
    let mut file = tempfile::tempfile()?;
    let written = oci::write(image, &mut file)?;
    let file = Arc::new(file);
    let sent = parallel::try_map(&written.blobs, UPLOADS, |blob| {
        let is_new = registry.put_blob(&blob.digest, &file, blob.offset..blob.offset + blob.size);
        is_new.map(|is_new| if is_new { blob.size } else { 0 })
    })?;
    registry.put_manifest(&tag, oci::MANIFEST_TYPE, &written.manifest)?;
    let sent = sent.iter().sum();
    Ok(Pushed {
        reference,
        digest: written.digest,
        sent,
        shared: written.blobs.iter().map(|blob| blob.size).sum::<u64>() - sent,
    })
}
