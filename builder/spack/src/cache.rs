//! Where a build cache keeps its index, and what vouches for each of its builds.
//!
//! | Layout | Signed | Which names |
//! |---|---|---|
//! | 2 | `build_cache/*.spec.json.sig`: the spec | the archive's checksum |
//! | 3 | `v3/manifests/spec/NAME/*.spec.manifest.json` | the blobs of the spec and the archive |
//! | A registry | The tag `sha256-DIGEST.asc`: an image's digest | its spec, and its last layer |

use std::io::{Read, Write};
use std::path::PathBuf;
use std::sync::OnceLock;

use hstore_diagnostic::{Context as _, Diagnostic, Result, bail, diagnostic, ensure};
use hstore_project::spack::SpackNode;
use hstore_spec::{Name, Version};
use hstore_transport::oci::{Descriptor, Manifest as Image, Reference, Registry};
use hstore_transport::{Access, Location, Network, Transport};
use serde::Deserialize;
use serde_json::Value as Json;

use crate::blob::{Blob, sha256, uncompressed};
use crate::database::{self, Kind};
use crate::keys::{self, Key};

/// The size in bytes of the largest manifest or spec, once it is uncompressed.
const MAX_METADATA_SIZE: u64 = 64 << 20;

/// The newest version of a spec, and of an archive, that is read.
const SPEC_FORMAT: u32 = 5;
const ARCHIVE_FORMAT: u32 = 2;

/// Where a build cache is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Address {
    /// In a folder, on a web server or in a bucket.
    Files(Location),
    /// In an OCI registry.
    Registry(Reference),
}

/// A build cache as the settings give it.
pub struct CacheOptions {
    /// Where it is.
    pub address: Address,
    /// Credentials, and for S3 the endpoint and region.
    pub access: Access,
    /// The files of the keys whose signatures count.
    pub keys: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    V2,
    V3,
    Registry,
}

pub(crate) struct Cache {
    server: Server,
    key_files: Vec<PathBuf>,
    keys: OnceLock<Result<Vec<Key>, Diagnostic>>,
}

enum Server {
    Files(Box<dyn Transport>),
    Registry(Registry),
}

/// What a trusted key has signed of one build.
pub(crate) struct Vouched {
    pub(crate) archive: Blob,
    spec: SignedSpec,
}

enum SignedSpec {
    Text(String),
    Blob(Blob),
}

/// A manifest of layout 3.
#[derive(Deserialize)]
struct Manifest {
    data: Vec<Part>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Part {
    media_type: String,
    content_length: u64,
    checksum_algorithm: String,
    checksum: String,
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Files(location) => location.fmt(f),
            Self::Registry(reference) => reference.fmt(f),
        }
    }
}

impl Address {
    /// Whether it takes the network.
    pub fn is_remote(&self) -> bool {
        !matches!(self, Self::Files(Location::Directory(_)))
    }

    pub(crate) fn layouts(&self) -> &'static [Layout] {
        match self {
            Self::Files(_) => &[Layout::V3, Layout::V2],
            Self::Registry(_) => &[Layout::Registry],
        }
    }
}

impl CacheOptions {
    /// Whether there is an index at its address. A mirror of sources has none.
    pub fn has_index(&self, network: &Network) -> Result<bool> {
        let cache = Cache::open(self, network)?;
        for &layout in self.address.layouts() {
            if cache.index(layout)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Cache {
    pub(crate) fn open(options: &CacheOptions, network: &Network) -> Result<Self> {
        let access = &options.access;
        Ok(Self {
            server: match &options.address {
                Address::Files(place) => {
                    Server::Files(hstore_transport::open(place, access, network)?)
                }
                Address::Registry(place) => Server::Registry(Registry::new(place, access, network)),
            },
            key_files: options.keys.clone(),
            keys: OnceLock::new(),
        })
    }

    /// What its index is today, or `None` if it has none of this layout.
    pub(crate) fn index(&self, layout: Layout) -> Result<Option<Blob>> {
        let key = match layout {
            Layout::V2 => "build_cache/index.json.hash",
            Layout::V3 => "v3/manifests/index/index.manifest.json",
            Layout::Registry => "index.spack",
        };
        let Some(bytes) = self.read(key)? else {
            return Ok(None);
        };
        Ok(Some(match layout {
            Layout::V2 => Blob {
                key: "build_cache/index.json".into(),
                ..Blob::new(
                    "index",
                    "sha256",
                    String::from_utf8_lossy(&bytes).trim(),
                    None,
                )?
            },
            Layout::V3 => {
                Manifest::parse(&keys::any_text(bytes))?.blob("index", "db", database::FORMAT)?
            }
            Layout::Registry => last_layer("index", &image(&bytes)?)?,
        }))
    }

    /// Why no index was found.
    pub(crate) fn lack_of_index(&self) -> Diagnostic {
        match &self.server {
            Server::Files(files) if matches!(files.size("v4/layout.json"), Ok(Some(_))) => {
                diagnostic!(
                    "it has layout 4, and this hstore reads Spack's layouts 2 and 3",
                    hint = "upgrade hstore"
                )
            }
            _ => diagnostic!("it has no index", hint = "{}", Kind::Cache.remedy()),
        }
    }

    /// Checks the signature of a build. `compiler` is part of the file names of layout 2.
    pub(crate) fn vouch(
        &self,
        layout: Layout,
        spec: &SpackNode,
        compiler: Option<&(Name, Version)>,
    ) -> Result<Vouched> {
        let (name, hash) = (&spec.node.name, spec.hash);
        let version = polite(&spec.spelt_version, "_+.-");
        match layout {
            Layout::V2 => self.vouch_in_layout_2(spec, compiler),
            Layout::V3 => {
                let key =
                    format!("v3/manifests/spec/{name}/{name}-{version}-{hash}.spec.manifest.json");
                let text = self.signed(self.read(&key)?, "manifest")?;
                let manifest = Manifest::parse(text.as_bytes())?;
                Ok(Vouched {
                    archive: manifest.blob("archive", "install", ARCHIVE_FORMAT)?,
                    spec: SignedSpec::Blob(manifest.blob("spec", "spec", SPEC_FORMAT)?),
                })
            }
            Layout::Registry => self.vouch_in_registry(spec),
        }
    }

    fn vouch_in_layout_2(
        &self,
        spec: &SpackNode,
        compiler: Option<&(Name, Version)>,
    ) -> Result<Vouched> {
        let node = &spec.node;
        let machine = format!("{}-{}-{}", node.platform, node.os, node.target);
        let compiler = compiler.map(|(name, version)| format!("{name}-{version}"));
        let package = format!("{}-{}", node.name, spec.spelt_version);
        let parts = [Some(machine), compiler, Some(package)]
            .into_iter()
            .flatten();
        let parts = Vec::from_iter(parts.map(|part| polite(&part, "_+.-")));
        let stem = format!("{}-{}", parts.join("-"), spec.hash);
        let file = match self.read(&format!("build_cache/{stem}.spec.json.sig"))? {
            None => self.read(&format!("build_cache/{stem}.spec.json"))?,
            signed => signed,
        };
        let text = self.signed(file, "spec")?;
        let json: Json = serde_json::from_str(&text)
            .ok()
            .context("its spec is not JSON")?;
        match json["buildcache_layout_version"].as_u64().unwrap_or(0) {
            1 | 2 => {}
            0 => bail!(
                "it has the layout of Spack 0.17 and before",
                hint = "the cache's owner can push it again with a later Spack"
            ),
            found => bail!(newer("spec", found, 2)),
        }
        let field = |key| {
            json["binary_cache_checksum"][key]
                .as_str()
                .unwrap_or_default()
        };
        Ok(Vouched {
            archive: Blob {
                key: format!("build_cache/{}/{stem}.spack", parts.join("/")),
                ..Blob::new("archive", field("hash_algorithm"), field("hash"), None)?
            },
            spec: SignedSpec::Text(text),
        })
    }

    fn vouch_in_registry(&self, spec: &SpackNode) -> Result<Vouched> {
        let bytes = self
            .read(&image_tag(spec))?
            .context("its image is missing")?;
        let holder = self.read(&signature_tag(&bytes))?.context(diagnostic!(
            "its image is not signed, or was altered after it was signed",
            hint =
                "Spack signs nothing in a registry; the cache's owner can with `hstore cache sign`"
        ))?;
        let signature = self.read_blob(&last_layer("signature", &image(&holder)?)?)?;
        ensure!(
            self.signed(Some(signature), "image")?.trim() == statement(&bytes),
            "its signature is that of another image"
        );
        let image = image(&bytes)?;
        Ok(Vouched {
            archive: last_layer("archive", &image)?,
            spec: SignedSpec::Blob(described("spec", &image.config)?),
        })
    }

    /// The nodes of the spec that was signed, the build's own first.
    pub(crate) fn signed_spec(&self, vouched: &Vouched) -> Result<Vec<SpackNode>> {
        let bytes = match &vouched.spec {
            SignedSpec::Text(text) => text.clone().into_bytes(),
            SignedSpec::Blob(blob) => self.read_blob(blob)?,
        };
        let mut text = Vec::new();
        (uncompressed(bytes.as_slice())?.take(MAX_METADATA_SIZE)).read_to_end(&mut text)?;
        let json: Json = serde_json::from_slice(&text)
            .ok()
            .context("its spec is not JSON")?;
        let format = json["spec"]["_meta"]["version"].as_u64().unwrap_or(0);
        ensure!(
            format <= SPEC_FORMAT.into(),
            newer("spec", format, SPEC_FORMAT)
        );
        let nodes = json["spec"]["nodes"].as_array().into_iter().flatten();
        let nodes: Result<_, String> = nodes.map(|node| SpackNode::parse(None, node)).collect();
        nodes.map_err(|cause| diagnostic!("its spec is damaged: {cause}").into())
    }

    /// The bytes to download for a blob, as far as can be told.
    pub(crate) fn size(&self, blob: &Blob) -> u64 {
        let stated = || match &self.server {
            Server::Files(files) => files.size(&blob.key).ok()?,
            Server::Registry(_) => None,
        };
        blob.size.or_else(stated).unwrap_or(0)
    }

    /// Copies a blob of at most `limit` bytes, and fails unless it has its checksum.
    pub(crate) fn copy(
        &self,
        blob: &Blob,
        limit: u64,
        destination: &mut dyn Write,
        progress: &dyn Fn(u64),
    ) -> Result<()> {
        let download = match &self.server {
            Server::Files(files) => files.get(&blob.key)?,
            Server::Registry(registry) => registry.blob(&format!("sha256:{}", blob.checksum))?,
        };
        blob.copy(download, limit, destination, progress)
    }

    fn read_blob(&self, blob: &Blob) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.copy(blob, MAX_METADATA_SIZE, &mut bytes, &drop)?;
        Ok(bytes)
    }

    /// A small file, or in a registry the manifest with this tag.
    fn read(&self, key: &str) -> Result<Option<Vec<u8>>> {
        Ok(match &self.server {
            Server::Files(files) => files.read(key, MAX_METADATA_SIZE)?,
            Server::Registry(registry) => registry.manifest(key)?,
        })
    }

    fn signed(&self, file: Option<Vec<u8>>, what: &str) -> Result<String> {
        let file = file.with_context(|| {
            diagnostic!("its {what} is missing", hint = "{}", Kind::Cache.remedy())
        })?;
        let keys = self.keys.get_or_init(|| {
            let keys: Result<Vec<_>> = self.key_files.iter().map(|path| Key::read(path)).collect();
            Ok(keys.map_err(|error| error.flatten())?.concat())
        });
        keys::signed_text(&file, keys.as_ref().map_err(Clone::clone)?, what)
    }
}

impl Manifest {
    fn parse(bytes: &[u8]) -> Result<Self> {
        let damaged = |error| diagnostic!("its manifest is damaged: {error}");
        let json: Json = serde_json::from_slice(bytes).map_err(damaged)?;
        let version = json["version"].as_u64().unwrap_or(0);
        ensure!(version <= 3, newer("manifest", version, 3));
        Ok(serde_json::from_value(json).map_err(damaged)?)
    }

    /// Its `application/vnd.spack.KIND.vN`, with the highest N up to `known`.
    fn blob(&self, what: &'static str, kind: &str, known: u32) -> Result<Blob> {
        let start = format!("application/vnd.spack.{kind}.v");
        let version = |part: &Part| {
            let mut fields = part.media_type.strip_prefix(&start)?.split(['.', '+']);
            fields.next()?.parse::<u32>().ok()
        };
        let parts = self.data.iter().filter_map(|it| Some((version(it)?, it)));
        let (found, part) = parts
            .min_by_key(|(found, _)| (*found > known, found.abs_diff(known)))
            .with_context(|| format!("its manifest names no {what}"))?;
        ensure!(found <= known, newer(what, found.into(), known));
        let size = Some(part.content_length);
        Blob::new(what, &part.checksum_algorithm, &part.checksum, size)
    }
}

fn newer(what: &str, found: u64, known: u32) -> Diagnostic {
    diagnostic!(
        "its {what} has format {found}, and this hstore reads Spack's up to format {known}",
        hint = "upgrade hstore"
    )
}

/// `text` with an underscore for all but letters, digits and those `kept`, as in Spack's names.
fn polite(text: &str, kept: &str) -> String {
    text.replace(
        |it: char| !it.is_ascii_alphanumeric() && !kept.contains(it),
        "_",
    )
}

/// The tag under which Spack pushes a build.
pub(crate) fn image_tag(spec: &SpackNode) -> String {
    let tag = format!(
        "{}-{}-{}.spack",
        spec.node.name, spec.spelt_version, spec.hash
    );
    let mut tag = polite(&tag, "_.-");
    if tag.len() > 128 {
        tag.drain(64..tag.len() - 64);
    }
    tag
}

/// The tag of the image whose one layer is the signed [`statement`] about `manifest`.
pub(crate) fn signature_tag(manifest: &[u8]) -> String {
    format!("sha256-{}.asc", sha256(manifest))
}

/// What is signed for an image.
pub(crate) fn statement(manifest: &[u8]) -> String {
    format!("spack build sha256:{}", sha256(manifest))
}

fn image(manifest: &[u8]) -> Result<Image> {
    let image = serde_json::from_slice(manifest);
    Ok(image.map_err(|error| diagnostic!("its manifest is damaged: {error}"))?)
}

fn last_layer(what: &'static str, image: &Image) -> Result<Blob> {
    let layer = image.layers.last();
    described(
        what,
        layer.with_context(|| format!("its manifest names no {what}"))?,
    )
}

fn described(what: &'static str, blob: &Descriptor) -> Result<Blob> {
    let (algorithm, checksum) = blob.digest.split_once(':').unwrap_or_default();
    Blob::new(what, algorithm, checksum, Some(blob.size))
}
