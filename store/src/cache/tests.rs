//! What only a forger could put in a cache, and the stored format. The rest is tested through the
//! binary.

use std::path::{Path, PathBuf};

use hstore_spec::{Graph, Node, Vertex};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tar::{EntryType, Header};
use tempfile::TempDir;

use super::layout::{Folder, json};
use super::*;
use crate::format::{ArchiveFacts, Digest, Draft, Envelope, HashInputs, SecretKey};
use crate::transport::{Access, Location, Network};
use crate::{Entry, SealOptions, Store, disk};

fn key() -> SecretKey {
    SecretKey::from_seed("fixture", &[7; 32]).unwrap()
}

/// Two homes and a cache. Sealed entries are read-only, so it removes them itself.
struct Scratch(TempDir);

impl Scratch {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn store(&self, name: &str) -> Store {
        Store::open(self.path(name)).unwrap().with_flush(false)
    }

    /// Makes `toy@1.0` in the first home, and pushes it. `fill` gets the prefix as it is staged and as it will be.
    fn push(&self, fill: impl FnOnce(&Path, &str)) -> Entry {
        let (store, node) = (
            self.store("a"),
            Node::new("test", "toy", "1.0".parse().unwrap()),
        );
        let inputs = HashInputs::default();
        let vertex = Vertex {
            hash: Some(inputs.hash(&node, &[])),
            node,
            deps: Vec::new(),
        };
        let id = EntryId::from(&vertex);
        let staging = store.lease().unwrap().stage(&id).unwrap();
        fill(staging.prefix(), store.path_of(&id).to_str().unwrap());
        let graph = Graph {
            roots: vec![0],
            nodes: vec![vertex],
        };
        let draft = Draft {
            graph,
            inputs,
            provenance: Default::default(),
            run_environment: Vec::new(),
            extends: Vec::new(),
        };
        let entry = staging
            .seal(draft, &SealOptions::default())
            .unwrap()
            .publish()
            .unwrap();
        let location = Location::Directory(self.path("cache"));
        let destination =
            Destination::open(&location, &Access::default(), &Network::default()).unwrap();
        let options = PushOptions {
            key: &key(),
            force: false,
            private: false,
            is_restricted: &|_| false,
        };
        destination
            .push_all(std::slice::from_ref(&entry), &options, &drop, &|_, _| {})
            .unwrap();
        entry
    }

    /// Takes `toy` from a cache into the second home. A failure is the first line of its message.
    fn substitute(&self, cache: &Path) -> Result<Entry, String> {
        let store = self.store("the-second-home");
        let options = CacheOptions {
            name: "c".into(),
            location: Location::Directory(cache.to_owned()),
            access: Access::default(),
            keys: vec![key().public()],
            isolated_only: false,
        };
        let caches = Caches::open(&store, vec![options], Network::default());
        let warnings = Mutex::new(String::new());
        let report = |event| {
            if let Event::Warning(message) = event {
                *locked(&warnings) += &message.message;
            }
        };
        let outcome = match caches.offers("toy", &report).first() {
            Some(offer) => caches
                .substitute(&store.lease().unwrap(), offer, &report)
                .map_err(|error| error.to_string()),
            None => Err(locked(&warnings).clone()),
        };
        outcome.map_err(|message| {
            message
                .lines()
                .next()
                .unwrap()
                .replace(cache.to_str().unwrap(), "")
        })
    }

    /// Puts another archive in the cache, with all the signatures that it needs.
    fn forge(&self, entry: &Entry, members: &[(EntryType, &str, &str)]) {
        let mut builder = tar::Builder::new(Vec::new());
        for (kind, name, text) in members {
            let (target, contents) = if kind.is_file() {
                ("", *text)
            } else {
                (*text, "")
            };
            let mut header = Header::new_gnu();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
            header.set_entry_type(*kind);
            header.set_mode(0o644);
            header.set_size(contents.len() as u64);
            header.set_cksum();
            builder.append(&header, contents.as_bytes()).unwrap();
        }
        let bytes = zstd::encode_all(builder.into_inner().unwrap().as_slice(), 1).unwrap();
        let facts = ArchiveFacts {
            serial: 1,
            digest: Digest::of(&bytes),
            size: bytes.len() as u64,
        };
        let (cache, folder) = (self.path("cache"), Folder::of(entry.id()));
        disk::write(cache.join(folder.archive(1)), bytes).unwrap();
        let envelope = json(&Envelope::new(&key(), entry.record(), facts));
        disk::write(cache.join(folder.envelope(&key().public().id())), envelope).unwrap();
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        disk::remove_tree(self.0.path()).unwrap();
    }
}

fn fixture() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures/cache")
}

#[test]
fn even_a_signed_archive_cannot_write_outside_its_entry() {
    use EntryType::{Fifo, Link, Regular, Symlink};
    let scratch = Scratch::new();
    let entry = scratch.push(|prefix, _| disk::write(prefix.join("a"), "ten bytes.").unwrap());
    let outside = scratch.path("outside");
    disk::create_dir(&outside).unwrap();
    let (outside, file) = (outside.to_str().unwrap(), outside.join("x"));
    let messages = [
        &[(Regular, "../../../../../../outside/x", "x")][..],
        &[(Regular, file.to_str().unwrap(), "x")],
        &[(Symlink, "link", outside), (Regular, "link/x", "x")],
        &[(Symlink, "a", file.to_str().unwrap()), (Regular, "a", "x")],
        &[(Link, "a", outside)],
        &[(Fifo, "a", "")],
        &[(Regular, ".hstore/record.json", "x")],
        &[(Regular, "a", "Ten bytes!")],
        &[(Regular, "a", "more than the record allows")],
    ]
    .map(|members| {
        scratch.forge(&entry, members);
        let message = scratch.substitute(&scratch.path("cache")).unwrap_err();
        message
            .split_once("`c`: ")
            .unwrap()
            .1
            .replace(outside, "/outside")
            .replace(&entry.to_string(), "toy")
    });
    insta::assert_snapshot!(messages.join("\n"), @r"
    `../../../../../../outside/x` would lie outside the entry
    `/outside/x` would lie outside the entry
    `link/x` is not in a directory of the entry
    `a` occurs twice
    `a` is not a file, a directory or a symbolic link
    `a` is not a file, a directory or a symbolic link
    `.hstore/record.json` occurs twice
    the contents of toy are not those that its record describes
    the contents of toy are not those that its record describes
    ");
    assert!(disk::names(Path::new(outside)).unwrap().is_empty());
    assert!(
        scratch
            .store("the-second-home")
            .entries()
            .unwrap()
            .is_empty()
    );
}

#[test]
fn a_cache_of_the_first_format_is_read() {
    let scratch = Scratch::new();
    let entry = scratch.substitute(&fixture()).unwrap();
    let text = fs_err::read_to_string(entry.path().join("link")).unwrap();
    assert_eq!(Path::new(&text), entry.path());
    let key =
        SecretKey::parse(&fs_err::read_to_string(fixture().join("../key/fixture.secret")).unwrap());
    assert!(entry.is_signed_by(&[key.unwrap().public()]));
}

#[test]
fn each_file_of_a_newer_format_is_refused_as_such() {
    for ending in ["hstore.json", "toy.json", ".envelope", ".sig"] {
        let scratch = Scratch::new();
        scratch.push(|prefix, _| disk::write(prefix.join("a"), "").unwrap());
        let mut files = walkdir::WalkDir::new(scratch.path("cache"))
            .into_iter()
            .map(|item| item.unwrap().into_path());
        let file = files
            .find(|path| path.to_str().unwrap().ends_with(ending))
            .unwrap();
        disk::write(file, r#"{"format": 2, "all": "different"}"#).unwrap();
        let message = scratch.substitute(&scratch.path("cache")).unwrap_err();
        assert!(
            message.ends_with("it has format 2, and this hstore reads format 1"),
            "{message}"
        );
    }
}

proptest! {
    #![proptest_config(Config { cases: 12, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_tree_arrives_whole_at_another_root(
        files in prop::collection::btree_map("[a-c é\n]{1,60}", (0..3_usize, prop::sample::select(vec![0, 511, 131_000, 5_000_000])), 1..5),
        target in "[a-c./]{1,300}",
    ) {
        let place = |name: &str, depth| format!("{}{name}", "long-directory/".repeat(depth * 9));
        let scratch = Scratch::new();
        scratch.push(|prefix, path| {
            for (name, (depth, size)) in &files {
                disk::write(prefix.join(place(name, *depth)), "x".repeat(*size) + path).unwrap();
            }
            disk::symlink(&target, prefix.join("link")).unwrap();
        });
        let entry = scratch.substitute(&scratch.path("cache")).unwrap();
        for (name, (depth, size)) in &files {
            let text = fs_err::read_to_string(entry.path().join(place(name, *depth))).unwrap();
            prop_assert_eq!(Path::new(&text[*size..]), entry.path());
        }
        prop_assert_eq!(fs_err::read_link(entry.path().join("link")).unwrap().into_os_string(), std::ffi::OsString::from(target));
    }
}
