//! Signing the images that Spack has pushed to a registry, where it signs nothing itself.

use std::io::BufReader;
use std::path::Path;
use std::sync::Arc;

use hstore_diagnostic::{Context as _, Result};
use hstore_fs::PendingFile;
use hstore_transport::oci::{Descriptor, Reference, Registry};
use hstore_transport::{Access, Network};
use serde_json::json;

use crate::blob::{sha256, uncompressed};
use crate::cache::{Address, Cache, CacheOptions, Layout, image_tag, signature_tag, statement};
use crate::catalog::download_index;
use crate::database::{self, Kind};

const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";

/// Has `sign` clear-sign a statement about each build in a registry's index, and stores that beside
/// the build. Returns how many there were. Passing files are made beside `scratch`.
pub fn sign_images(
    (reference, access, network): (&Reference, &Access, &Network),
    scratch: &Path,
    sign: &dyn Fn(&str) -> Result<Vec<u8>>,
) -> Result<usize> {
    let options = CacheOptions {
        address: Address::Registry(reference.clone()),
        access: access.clone(),
        keys: Vec::new(),
    };
    let cache = Cache::open(&options, network)?;
    let index = (cache.index(Layout::Registry)?).with_context(|| cache.lack_of_index())?;
    let index = uncompressed(BufReader::new(download_index(&cache, &index, scratch)?))?;
    let mut tags = Vec::new();
    database::read(index, Kind::Cache, &mut |row| {
        let is_build = row.is_present && row.spec.node.external.is_none();
        tags.extend(is_build.then(|| image_tag(&row.spec)));
    })?;

    let registry = Registry::new(reference, access, network);
    let put = |media_type: &str, bytes: &[u8]| -> Result<Descriptor> {
        let (digest, size) = (format!("sha256:{}", sha256(bytes)), bytes.len() as u64);
        let mut file = PendingFile::create(scratch)?;
        std::io::Write::write_all(&mut file, bytes)?;
        std::io::Write::flush(&mut file)?;
        let opened = Arc::new(fs_err::File::open(file.path())?.into_file());
        registry.put_blob(&digest, &opened, 0..size)?;
        Ok(Descriptor {
            media_type: media_type.into(),
            digest,
            size,
        })
    };
    let config = put("application/vnd.oci.image.config.v1+json", b"{}")?;
    for tag in &tags {
        let image = (registry.manifest(tag)?)
            .with_context(|| format!("its index lists {tag}, which it does not have"))?;
        let layer = put("application/pgp-signature", &sign(&statement(&image))?)?;
        let manifest = json!({"schemaVersion": 2, "mediaType": MANIFEST_TYPE, "config": config, "layers": [layer]});
        registry.put_manifest(
            &signature_tag(&image),
            MANIFEST_TYPE,
            manifest.to_string().as_bytes(),
        )?;
    }
    Ok(tags.len())
}
