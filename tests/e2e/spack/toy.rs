//! A stand-in for Spack: it builds toys into a tree, and writes the database, caches and locks that
//! Spack would.

use std::path::{Path, PathBuf};

use data_encoding::{BASE32, BASE32_NOPAD};
use pgp::composed::{CleartextSignedMessage, KeyType, SecretKeyParamsBuilder, SignedSecretKey};
use pgp::types::{KeyDetails, Password};
use rand::{SeedableRng, rngs::StdRng};
use serde_json::{Value, json};
use sha2::Digest;

use crate::site::{Site, sha256};

const PADDING: &str = "__spack_path_placeholder__/";

/// An OpenPGP key.
pub(super) struct Signer(SignedSecretKey);

impl Signer {
    /// Makes one, and writes its public half to `NAME.pub`.
    pub(super) fn new(site: &Site, name: &str) -> Self {
        let mut parameters = SecretKeyParamsBuilder::default();
        parameters
            .key_type(KeyType::Ed25519Legacy)
            .can_certify(true)
            .can_sign(true);
        let parameters = parameters.primary_user_id(name.into()).build().unwrap();
        let seed = sha2::Sha256::digest(name).into();
        let key = parameters.generate(&mut StdRng::from_seed(seed)).unwrap();
        let public = key.to_public_key().to_armored_string(Default::default());
        site.write(&format!("{name}.pub"), public.unwrap());
        Self(key)
    }

    pub(super) fn fingerprint(&self) -> String {
        format!("{:X}", self.0.fingerprint())
    }

    pub(super) fn sign(&self, text: &str) -> String {
        let (random, key) = (&mut StdRng::seed_from_u64(0), &self.0.primary_key);
        let signed = CleartextSignedMessage::sign(random, text, key, &Password::empty());
        signed
            .unwrap()
            .to_armored_string(Default::default())
            .unwrap()
    }
}

pub(super) struct Spack<'a> {
    site: &'a Site,
    /// What the settings call its tree.
    top: PathBuf,
    /// The same with its padding.
    root: PathBuf,
    /// Each node as Spack 1 writes it, with dependencies before their dependents.
    pub(super) nodes: Vec<Value>,
}

pub(super) fn text(json: &Value) -> &str {
    json.as_str().unwrap()
}

/// A node with no dependency.
pub(super) fn node(name: &str, version: &str, parameters: Value) -> Value {
    let digest = sha2::Sha256::digest(format!("{name} {version} {parameters}"));
    json!({
        "name": name, "version": version, "namespace": "toy", "parameters": parameters,
        "arch": {"platform": "linux", "platform_os": "centos7", "target": std::env::consts::ARCH},
        "hash": BASE32_NOPAD.encode(&digest[..20]).to_lowercase(), "dependencies": [],
    })
}

pub(super) fn depend(node: &mut Value, on: &Value, types: &[&str], virtuals: &[&str]) {
    let parameters = json!({"deptypes": types, "virtuals": virtuals});
    let link = json!({"name": on["name"], "hash": on["hash"], "parameters": parameters});
    node["dependencies"].as_array_mut().unwrap().push(link);
}

impl<'a> Spack<'a> {
    /// A Spack in `spack`, whose tree has only the host's libc and a compiler.
    pub(super) fn new(site: &'a Site, is_padded: bool) -> Self {
        let top = site.path("spack/opt/spack");
        let mut root = top.display().to_string();
        if is_padded {
            root = format!("{root}/{}", PADDING.repeat(10))[..256]
                .trim_end_matches('/')
                .into();
        }
        site.write("spack/etc/spack/defaults/config.yaml", "");
        let sbang = site.write(
            "spack/opt/spack/bin/sbang",
            "#!/bin/sh\nexec $(sed -n '2s/^#!//p' \"$1\") \"$@\"\n",
        );
        site.finish(site.program("chmod").arg("+x").arg(sbang))
            .success();
        let mut nodes = vec![
            node("glibc", "2.17", json!({})),
            node("gcc", "4.8.5", json!({})),
        ];
        for external in &mut nodes {
            external["external"] = json!({"path": "/usr", "module": null});
        }
        Self {
            site,
            top,
            root: root.into(),
            nodes,
        }
    }

    pub(super) fn node(&mut self, name: &str) -> &mut Value {
        self.nodes
            .iter_mut()
            .find(|node| node["name"] == name)
            .unwrap()
    }

    pub(super) fn prefix(&self, name: &str) -> PathBuf {
        let node = self.nodes.iter().find(|node| node["name"] == name).unwrap();
        match node["external"]["path"].as_str() {
            Some(path) => path.into(),
            None => self.root.join("linux").join(stem(node)),
        }
    }

    /// Runs `script` with the prefix in `$out`, sbang in `$sbang`, and each dependency's under its name.
    pub(super) fn install(&mut self, mut node: Value, deps: &[&str], script: &str) {
        depend(&mut node, &self.nodes[0], &["link"], &["libc"]);
        depend(&mut node, &self.nodes[1], &["build"], &["c"]);
        let mut shell = self.site.program("sh");
        for name in deps {
            depend(&mut node, self.node(name), &["build", "link"], &[]);
            shell.env(name, self.prefix(name));
        }
        self.nodes.push(node.clone());
        let prefix = self.prefix(text(&node["name"]));
        fs_err::create_dir_all(prefix.join(".spack")).unwrap();
        shell
            .env("out", &prefix)
            .env("sbang", self.top.join("bin/sbang"));
        self.site
            .finish(shell.current_dir(&prefix).args(["-ec", script]))
            .success();
        let files = contents(&prefix)
            .into_iter()
            .filter(|(path, _)| !path.is_symlink());
        let files = files.map(|(path, bytes)| {
            let hash = BASE32.encode(&sha1::Sha1::digest(bytes));
            (path.display().to_string(), json!({"hash": hash}))
        });
        let manifest = Value::Object(files.collect()).to_string();
        fs_err::write(prefix.join(".spack/install_manifest.json"), manifest).unwrap();
        self.write_database();
    }

    pub(super) fn uninstall(&mut self, name: &str) {
        fs_err::remove_dir_all(self.prefix(name)).unwrap();
        self.write_database();
    }

    pub(super) fn database(&self) -> PathBuf {
        self.root.join(".spack-db/index.json")
    }

    pub(super) fn write_database(&self) {
        let index = self.index(8, |node| {
            let prefix = self.prefix(text(&node["name"]));
            json!({"spec": node, "installed": prefix.exists(), "path": prefix})
        });
        write(&self.database(), index);
    }

    fn index(&self, version: u32, record: impl Fn(&Value) -> Value) -> String {
        let installs = (self.nodes.iter()).map(|node| (text(&node["hash"]).into(), record(node)));
        let installs = Value::Object(installs.collect());
        json!({"database": {"version": version.to_string(), "installs": installs}}).to_string()
    }

    pub(super) fn cache_index(&self) -> String {
        self.index(
            8,
            |node| json!({"spec": node, "in_buildcache": node["external"].is_null()}),
        )
    }

    pub(super) fn builds(&self) -> impl Iterator<Item = &Value> {
        self.nodes.iter().filter(|node| node["external"].is_null())
    }

    /// The spec of a build, which lists it first.
    pub(super) fn spec(&self, node: &Value) -> Value {
        let earlier = self.nodes.iter().take_while(|other| *other != node);
        let nodes = Vec::from_iter([node].into_iter().chain(earlier));
        json!({"spec": {"_meta": {"version": 5}, "nodes": nodes}})
    }

    pub(super) fn archive(&self, node: &Value) -> Vec<u8> {
        let prefix = self.prefix(text(&node["name"]));
        let (mut binaries, mut texts, mut links) = (Vec::new(), Vec::new(), Vec::new());
        for (path, bytes) in contents(&prefix) {
            let list = match path.is_symlink() {
                true => &mut links,
                false if bytes.starts_with(b"\x7fELF") => &mut binaries,
                false => &mut texts,
            };
            list.push(path.strip_prefix(&prefix).unwrap().to_owned());
        }
        let prefixes = self.builds().map(|it| {
            (
                text(&it["hash"]).into(),
                json!(self.prefix(text(&it["name"]))),
            )
        });
        let info = json!({
            "buildpath": self.root, "relative_prefix": prefix.strip_prefix(&self.root).unwrap(),
            "sbang_install_path": self.top.join("bin/sbang"), "hash_to_prefix": Value::Object(prefixes.collect()),
            "relocate_binaries": binaries, "relocate_textfiles": texts, "relocate_links": links,
        });
        write(&prefix.join(".spack/binary_distribution"), info.to_string());
        let compressor = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        let mut archive = tar::Builder::new(compressor);
        archive.follow_symlinks(false);
        archive
            .append_dir_all(prefix.strip_prefix("/").unwrap(), &prefix)
            .unwrap();
        archive.into_inner().unwrap().finish().unwrap()
    }

    /// Writes a cache of layout 3 to `cache`.
    pub(super) fn push(&self, signer: &Signer) {
        for node in self.builds() {
            self.push_one(node, &self.archive(node), signer);
        }
        let index = self.blob("db.v8+json", self.cache_index().as_bytes());
        let manifest = json!({"version": 3, "data": [index]}).to_string();
        self.site
            .write("cache/v3/manifests/index/index.manifest.json", manifest);
        self.site
            .write("cache/v3/layout.json", r#"{"signing": "gpg"}"#);
    }

    pub(super) fn push_one(&self, node: &Value, archive: &[u8], signer: &Signer) {
        let spec = self.blob("spec.v5+json", self.spec(node).to_string().as_bytes());
        let parts = [self.blob("install.v2.tar+gzip", archive), spec];
        let manifest = format!("{:#}", json!({"version": 3, "data": parts}));
        write(&self.manifest(text(&node["name"])), signer.sign(&manifest));
    }

    pub(super) fn manifest(&self, name: &str) -> PathBuf {
        let stem = stem(self.nodes.iter().find(|node| node["name"] == name).unwrap());
        (self.site).path(&format!(
            "cache/v3/manifests/spec/{name}/{stem}.spec.manifest.json"
        ))
    }

    pub(super) fn blob_path(&self, bytes: &[u8]) -> PathBuf {
        let checksum = sha256(bytes);
        (self.site).path(&format!("cache/blobs/sha256/{}/{checksum}", &checksum[..2]))
    }

    fn blob(&self, kind: &str, bytes: &[u8]) -> Value {
        write(&self.blob_path(bytes), bytes);
        json!({
            "mediaType": format!("application/vnd.spack.{kind}"), "contentLength": bytes.len(),
            "checksumAlgorithm": "sha256", "checksum": sha256(bytes),
        })
    }

    /// Writes a cache of layout 2 to `cache`, as Spack did while a compiler was no dependency.
    pub(super) fn push_in_layout_2(&mut self, signer: &Signer) {
        self.nodes = self.nodes.iter().map(|node| in_format(node, 4)).collect();
        for node in self.builds() {
            let machine = format!("linux-centos7-{}", std::env::consts::ARCH);
            let file = format!("{machine}-gcc-4.8.5-{}", stem(node));
            let (archive, mut spec) = (self.archive(node), self.spec(node));
            spec["buildcache_layout_version"] = 2.into();
            spec["binary_cache_checksum"] =
                json!({"hash_algorithm": "sha256", "hash": sha256(&archive)});
            let folder = format!(
                "{machine}/gcc-4.8.5/{}-{}",
                text(&node["name"]),
                text(&node["version"])
            );
            self.site
                .write(&format!("cache/build_cache/{folder}/{file}.spack"), archive);
            self.site.write(
                &format!("cache/build_cache/{file}.spec.json.sig"),
                signer.sign(&spec.to_string()),
            );
        }
        let index = self.index(7, |node| json!({"spec": node, "in_buildcache": true}));
        self.site.write(
            "cache/build_cache/index.json.hash",
            sha256(index.as_bytes()),
        );
        self.site.write("cache/build_cache/index.json", index);
    }

    pub(super) fn delete_tree(&self) {
        fs_err::remove_dir_all(&self.top).unwrap();
    }
}

/// A `spack.lock` of any version, whose one root is the last of `nodes`.
pub(super) fn lock(version: u32, request: &str, nodes: &[Value]) -> String {
    let format = version.saturating_sub(1).clamp(1, 5);
    let specs = (nodes.iter()).map(|node| (text(&node["hash"]).into(), in_format(node, format)));
    let roots = [json!({"hash": nodes.last().unwrap()["hash"], "spec": request})];
    let meta = json!({"file-type": "spack-lockfile", "lockfile-version": version});
    json!({"_meta": meta, "roots": roots, "concrete_specs": Value::Object(specs.collect())})
        .to_string()
}

/// A node as an earlier version of the format of specs had it.
fn in_format(node: &Value, format: u32) -> Value {
    let mut node = node.clone();
    let mut links = node["dependencies"].as_array().unwrap().clone();
    if format < 5 {
        links.retain(|link| link["name"] != "gcc");
        node["compiler"] = json!({"name": "gcc", "version": "4.8.5"});
    }
    for link in links.iter_mut().filter(|_| format < 4) {
        let key = if format == 2 { "build_hash" } else { "hash" };
        *link = json!({"name": link["name"], key: link["hash"], "type": link["parameters"]["deptypes"]});
    }
    if format > 1 {
        node["dependencies"] = links.into();
        return node;
    }
    let by_name = links
        .into_iter()
        .map(|link| (text(&link["name"]).into(), link));
    node["dependencies"] = Value::Object(by_name.collect());
    let name = node.as_object_mut().unwrap().remove("name").unwrap();
    json!({text(&name): node})
}

pub(super) fn stem(node: &Value) -> String {
    ["name", "version", "hash"]
        .map(|key| text(&node[key]))
        .join("-")
}

/// Every file and link beneath `folder`, with what it holds.
pub(super) fn contents(folder: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let all = walkdir::WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter();
    let files = all
        .map(Result::unwrap)
        .filter(|found| !found.file_type().is_dir());
    files
        .map(|found| {
            (
                found.path().to_owned(),
                fs_err::read(found.path()).unwrap_or_default(),
            )
        })
        .collect()
}

fn write(path: &Path, contents: impl AsRef<[u8]>) {
    fs_err::create_dir_all(path.parent().unwrap()).unwrap();
    fs_err::write(path, contents).unwrap();
}
