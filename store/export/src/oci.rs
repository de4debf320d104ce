//! An image in the OCI layout, as one tar file.

use std::io::{self, BufWriter, Seek, SeekFrom, Write};

use data_encoding::HEXLOWER;
use hstore_diagnostic::Result;
use hstore_store::Entry;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tar::EntryType;

use crate::compress::{Codec, Encoder};
use crate::members::{Members, header};
use crate::{Image, sbom};

/// The media type of the manifest.
pub const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
const CONFIG_TYPE: &str = "application/vnd.oci.image.config.v1+json";
const LAYER_TYPE: &str = "application/vnd.oci.image.layer.v1.tar+gzip";

/// A smaller entry shares a layer with the other small ones.
const LARGE_ENTRY: u64 = 1 << 20;

/// Docker refuses an image with over 125 layers, and its users may want to add some.
const MAX_LARGE_ENTRIES: usize = 96;

const BLOCK: u64 = 512;

/// What was written, for sending it to a registry.
pub struct Written {
    /// The layers, then the configuration.
    pub blobs: Vec<Blob>,
    /// The manifest.
    pub manifest: Vec<u8>,
    /// The manifest's digest, by which the image is known.
    pub digest: String,
}

/// A part of the file.
pub struct Blob {
    /// `sha256:` and the digits.
    pub digest: String,
    /// Where it starts.
    pub offset: u64,
    /// Its length in bytes.
    pub size: u64,
}

/// Writes the archive, with the tag `latest`.
pub fn write(image: &Image, output: &mut (impl Write + Seek)) -> Result<Written> {
    // Left to make these itself, skopeo tries to give them to the superuser.
    for name in ["blobs/", "blobs/sha256/"] {
        let mut header = header(EntryType::Directory, 0o755, 0);
        header.set_path(name)?;
        header.set_cksum();
        output.write_all(header.as_bytes())?;
    }
    let (mut blobs, mut layers, mut diff_ids, mut history) = (vec![], vec![], vec![], vec![]);
    let mut add_layer = |members: Members<'_>, title: String| -> Result<()> {
        let (blob, diff_id) = add_blob(output, |output| {
            let mut archive = tar::Builder::new(Hashed::new(Encoder::new(output, Codec::Gzip)?));
            members.append_to(&mut archive, |_, _| ())?;
            let (encoder, diff_id) = archive.into_inner()?.finish();
            encoder.finish()?;
            Ok(diff_id)
        })?;
        layers.push(blob.descriptor(LAYER_TYPE));
        blobs.push(blob);
        diff_ids.push(diff_id);
        history.push(json!({ "created_by": title }));
        Ok(())
    };

    let mut host = Members::default();
    image.host.add_to(&mut host)?;
    add_layer(host, "the host's libraries".into())?;
    let (large, small) = by_size(&image.entries);
    for entry in large {
        let mut members = Members::default();
        image.add_entry(&mut members, entry, image.root.as_path())?;
        add_layer(members, entry.to_string())?;
    }
    let mut rest = Members::default();
    for entry in small {
        image.add_entry(&mut rest, entry, image.root.as_path())?;
    }
    image.add_scaffolding(&mut rest);
    add_layer(rest, "small packages, and the environment".into())?;

    let variables = image.variables().into_iter();
    let config = json!({
        "created": sbom::timestamp(hstore_store::disk::FIXED_TIME),
        "architecture": architecture(),
        "os": "linux",
        "config": {
            "Env": Vec::from_iter(variables.map(|(name, value)| format!("{name}={value}"))),
            "Cmd": ["/bin/sh"],
            "Labels": { "org.opencontainers.image.title": image.name },
        },
        "rootfs": { "type": "layers", "diff_ids": diff_ids },
        "history": history,
    });
    let config = add_json(output, &config)?;
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": MANIFEST_TYPE,
        "config": config.descriptor(CONFIG_TYPE),
        "layers": layers,
    });
    blobs.push(config);
    let stored = add_json(output, &manifest)?;
    let mut listed = stored.descriptor(MANIFEST_TYPE);
    listed["annotations"] = json!({ "org.opencontainers.image.ref.name": "latest" });
    let mut archive = tar::Builder::new(output);
    for (name, value) in [
        (
            "index.json",
            json!({ "schemaVersion": 2, "manifests": [listed] }),
        ),
        ("oci-layout", json!({ "imageLayoutVersion": "1.0.0" })),
    ] {
        let text = value.to_string();
        let mut header = header(EntryType::Regular, 0o644, text.len() as u64);
        archive.append_data(&mut header, name, text.as_bytes())?;
    }
    archive.finish()?;
    Ok(Written {
        blobs,
        manifest: manifest.to_string().into_bytes(),
        digest: stored.digest,
    })
}

/// The entries that get a layer each, the largest first, and the others.
fn by_size(entries: &[Entry]) -> (Vec<&Entry>, Vec<&Entry>) {
    let mut large = Vec::from_iter(entries);
    large.sort_by_key(|entry| std::cmp::Reverse(entry.record().size));
    let count = large.partition_point(|entry| entry.record().size >= LARGE_ENTRY);
    let small = large.split_off(count.min(MAX_LARGE_ENTRIES));
    (large, small)
}

fn architecture() -> &'static str {
    match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "powerpc64" => "ppc64le",
        other => other,
    }
}

fn add_json(output: &mut (impl Write + Seek), value: &Value) -> Result<Blob> {
    let write = |output: &mut dyn Write| Ok(output.write_all(value.to_string().as_bytes())?);
    Ok(add_blob(output, write)?.0)
}

/// A blob is named by its digest, so its header is written after it.
fn add_blob<T>(
    output: &mut (impl Write + Seek),
    write: impl FnOnce(&mut dyn Write) -> Result<T>,
) -> Result<(Blob, T)> {
    let offset = output.seek(SeekFrom::Current(BLOCK as i64))?;
    let mut hashed = Hashed::new(BufWriter::new(&mut *output));
    let outcome = write(&mut hashed)?;
    let (buffered, digest) = hashed.finish();
    buffered.into_inner().map_err(io::Error::from)?;
    let size = output.stream_position()? - offset;
    let mut header = header(EntryType::Regular, 0o644, size);
    header.set_path(format!("blobs/{}", digest.replace(':', "/")))?;
    header.set_cksum();
    output.seek(SeekFrom::Start(offset - BLOCK))?;
    output.write_all(header.as_bytes())?;
    output.seek(SeekFrom::Start(offset + size.next_multiple_of(BLOCK)))?;
    let blob = Blob {
        digest,
        offset,
        size,
    };
    Ok((blob, outcome))
}

impl Blob {
    fn descriptor(&self, media_type: &str) -> Value {
        json!({ "mediaType": media_type, "digest": self.digest, "size": self.size })
    }
}

/// Hashes what is written through it.
struct Hashed<W>(W, Sha256);

impl<W> Hashed<W> {
    fn new(output: W) -> Self {
        Self(output, Sha256::new())
    }

    fn finish(self) -> (W, String) {
        let digits = HEXLOWER.encode(&self.1.finalize());
        (self.0, format!("sha256:{digits}"))
    }
}

impl<W: Write> Write for Hashed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.0.write(bytes)?;
        self.1.update(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
