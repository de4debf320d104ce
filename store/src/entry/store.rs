//! Reading a store. Nothing here takes a lock or writes.

use std::collections::HashSet;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use hstore_spec::{EntryHash, Version};

use super::layout::{self, Area, STORE_LINK};
use super::{Entry, Relocation, means_closed, open_file};
use crate::disk::{self, parallel};
use crate::format::{
    EntryId, FormatError, MAX_RECORD_SIZE, PublicKey, RECORD_PATH, Record, StoreRoot,
    file_name_part,
};
use crate::{Error, Result};

/// Below this many records, starting threads costs more than it saves.
const MIN_PARALLEL_READS: usize = 64;

/// The entries in one home, and those of the stores that it uses in place. Clones are cheap.
#[derive(Debug, Clone)]
pub struct Store(Arc<Inner>);

#[derive(Debug, Clone)]
struct Inner {
    home: PathBuf,
    root: StoreRoot,
    upstreams: Vec<Store>,
    flush: bool,
    /// If it is somebody else's store, the keys without whose signature an entry is not seen.
    trusted: Option<Vec<PublicKey>>,
    /// Entries of its own that this process has found damaged, and means to make again.
    distrusted: Arc<Mutex<HashSet<EntryHash>>>,
    others: OnceLock<Vec<Store>>,
    normalizer: OnceLock<Relocation>,
}

impl Store {
    /// Opens the store in a home, which need not exist yet, or be writable.
    pub fn open(home: impl AsRef<Path>) -> Result<Self> {
        let home: PathBuf = std::path::absolute(home)?.components().collect();
        let root = layout::find_root(&home)?;
        Ok(Self::new(home, root))
    }

    fn new(home: PathBuf, root: StoreRoot) -> Self {
        let (others, normalizer) = (OnceLock::new(), OnceLock::new());
        Self(Arc::new(Inner {
            home,
            root,
            upstreams: Vec::new(),
            flush: true,
            trusted: None,
            distrusted: Arc::default(),
            others,
            normalizer,
        }))
    }

    /// Also offers the entries of `upstreams`, where they lie. They are never written to.
    #[must_use]
    pub fn with_upstreams(self, mut upstreams: Vec<Self>) -> Self {
        upstreams.retain(|upstream| upstream.root() != self.root());
        let (others, normalizer) = (OnceLock::new(), OnceLock::new());
        Self(Arc::new(Inner {
            upstreams,
            others,
            normalizer,
            ..Arc::unwrap_or_clone(self.0)
        }))
    }

    /// Sets whether new entries are flushed. If not, a power cut may leave damaged ones valid.
    #[must_use]
    pub fn with_flush(self, flush: bool) -> Self {
        Self(Arc::new(Inner {
            flush,
            ..Arc::unwrap_or_clone(self.0)
        }))
    }

    /// Sees only the entries that one of these keys has signed.
    #[must_use]
    pub fn trusting(self, keys: Vec<PublicKey>) -> Self {
        Self(Arc::new(Inner {
            trusted: Some(keys),
            ..Arc::unwrap_or_clone(self.0)
        }))
    }

    pub(super) fn trusted_keys(&self) -> Option<&[PublicKey]> {
        self.0.trusted.as_deref()
    }

    /// Sets whether this process takes a damaged entry for missing. Realising it then replaces it.
    pub fn distrust(&self, hash: EntryHash, distrust: bool) {
        if distrust {
            self.distrusted().insert(hash)
        } else {
            self.distrusted().remove(&hash)
        };
    }

    pub(super) fn distrusted(&self) -> MutexGuard<'_, HashSet<EntryHash>> {
        self.0
            .distrusted
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// The home that the store is in.
    pub fn home(&self) -> &Path {
        &self.0.home
    }

    /// The directory that holds the entries, in the long form.
    pub fn root(&self) -> &Path {
        self.0.root.as_path()
    }

    /// The stores that it uses in place.
    pub fn upstreams(&self) -> &[Self] {
        &self.0.upstreams
    }

    /// Whether anything has ever been stored here.
    pub fn exists(&self) -> bool {
        self.home().join(STORE_LINK).exists()
    }

    /// A character in the root's path that build tools cannot bear, such as a space.
    pub fn awkward_character(&self) -> Option<char> {
        layout::awkward_character(&self.0.root)
    }

    /// Where an entry is, or would be, in this store itself.
    pub fn path(&self, hash: EntryHash, name: &str, version: &Version) -> PathBuf {
        self.path_of(&EntryId::new(hash, name, version))
    }

    /// The same as [`path`](Self::path).
    pub fn path_of(&self, id: &EntryId) -> PathBuf {
        self.root().join(id.directory())
    }

    /// `text` with the short form of each root, for people to read.
    pub fn shorten(&self, text: &str) -> String {
        self.with_its_upstreams()
            .fold(text.to_owned(), |text, store| {
                text.replace(
                    store.0.root.as_str(),
                    &store.home().join(STORE_LINK).to_string_lossy(),
                )
            })
    }

    /// The directory for the signatures of an entry. It is collected with the entry.
    pub fn signatures_dir(&self, hash: EntryHash) -> PathBuf {
        self.area(Area::Signatures).join(hash.to_string())
    }

    /// Whether the entry that a record describes would work if it were put in this store.
    pub fn can_receive(&self, record: &Record) -> bool {
        record
            .bound
            .as_ref()
            .is_none_or(|binding| binding.root == self.0.root.digest())
    }

    /// The valid entry with this hash, here or upstream. One with a damaged record is not valid,
    /// and one that is closed to us is not seen.
    pub fn get(&self, name: &str, hash: EntryHash) -> Result<Option<Entry>> {
        let found = self
            .with_its_upstreams()
            .map(|store| store.get_own(name, hash));
        found.filter_map(Result::transpose).next().transpose()
    }

    /// Every valid build of one package, here or upstream. It reads nothing about any other.
    pub fn builds(&self, name: &str) -> Result<Vec<Entry>> {
        self.gather(|store| {
            Ok(store
                .valid_hashes(name)?
                .map(|hash| (name.into(), hash))
                .collect())
        })
    }

    /// Every valid entry: this store's own by name, then those that are only upstream.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        self.gather(Self::valid_links)
    }

    /// The packages that have a build here or upstream, sorted.
    pub fn names(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for store in self.with_its_upstreams() {
            names.extend(disk::names(&store.area(Area::Valid))?);
        }
        names.sort_unstable();
        names.dedup();
        Ok(names)
    }

    /// The valid entries whose hash starts with `start`.
    pub fn find(&self, start: &str) -> Result<Vec<Entry>> {
        self.gather(|store| {
            let mut links = store.valid_links()?;
            links.retain(|(_, hash)| hash.to_string().starts_with(start));
            Ok(links)
        })
    }

    /// `entries` and all that they refer to, each after its references.
    pub fn closure(&self, entries: &[Entry]) -> Result<Vec<Entry>> {
        self.closure_above(entries, &|_| false)
    }

    /// The same without the references that are `known`, or what lies only beneath those.
    pub(super) fn closure_above(
        &self,
        entries: &[Entry],
        known: &dyn Fn(&EntryId) -> bool,
    ) -> Result<Vec<Entry>> {
        let mut order = Vec::new();
        let mut seen: HashSet<PathBuf> = HashSet::new();
        let mut resolved: HashSet<(StoreRoot, EntryHash)> = HashSet::new();
        let mut stack: Vec<_> = entries
            .iter()
            .rev()
            .map(|entry| (entry.clone(), 0))
            .collect();
        while let Some((entry, next)) = stack.pop() {
            if next == 0 && !seen.insert(entry.directory().to_owned()) {
                continue;
            }
            let Some(id) = entry.record().references.get(next) else {
                order.push(entry);
                continue;
            };
            stack.push((entry.clone(), next + 1));
            if !known(id) && resolved.insert((entry.store().0.root.clone(), id.hash())) {
                let Some(reference) = entry.store().locate(id)? else {
                    entry.store().require_open_anywhere(id)?;
                    return Err(Error::MissingReference {
                        entry: entry.id().clone().into(),
                        reference: id.clone().into(),
                    });
                };
                stack.push((reference, 0));
            }
        }
        Ok(order)
    }

    /// The entry that one of this store's entries means by a reference.
    ///
    /// Unlike [`get`](Self::get), it finds one that a collection has retired for the moment, or
    /// that lies in a store which is no longer an upstream.
    pub fn locate(&self, id: &EntryId) -> Result<Option<Entry>> {
        if let Some(entry) = self.read_own(id)? {
            return Ok(Some(entry));
        }
        let found = self.others()?.iter().map(|store| store.read_own(id));
        found.filter_map(Result::transpose).next().transpose()
    }

    /// The entry in this store's own directory, be it valid or not.
    pub(crate) fn read_own(&self, id: &EntryId) -> Result<Option<Entry>> {
        self.read_entry(&self.path_of(id), id.hash())
    }

    pub(crate) fn owns(&self, entry: &Entry) -> bool {
        entry.store().root() == self.root()
    }

    pub(crate) fn area(&self, area: Area) -> PathBuf {
        area.within(&self.0.root)
    }

    pub(crate) fn typed_root(&self) -> &StoreRoot {
        &self.0.root
    }

    pub(crate) fn flushes(&self) -> bool {
        self.0.flush
    }

    pub(crate) fn valid_link(&self, name: &str, hash: EntryHash) -> PathBuf {
        self.area(Area::Valid)
            .join(file_name_part(name))
            .join(hash.to_string())
    }

    /// The name and hash of each link in `valid/`.
    pub(crate) fn valid_links(&self) -> Result<Vec<(String, EntryHash)>> {
        let mut links = Vec::new();
        for name in disk::names(&self.area(Area::Valid))? {
            links.extend(self.valid_hashes(&name)?.map(|hash| (name.clone(), hash)));
        }
        Ok(links)
    }

    /// Every other store that an entry here may name: today's upstreams, theirs, and former ones.
    pub(crate) fn others(&self) -> Result<&[Self]> {
        if let Some(others) = self.0.others.get() {
            return Ok(others);
        }
        let mut others = self.upstreams().to_vec();
        for store in self.with_its_upstreams() {
            let area = store.area(Area::Upstreams);
            for name in disk::names(&area)? {
                others.extend(
                    StoreRoot::parse(&fs_err::read_link(area.join(name))?)
                        .map(|root| Self::new(root.home().to_owned(), root)),
                );
            }
        }
        let mut seen = HashSet::from([self.0.root.clone()]);
        others.retain(|store| seen.insert(store.0.root.clone()));
        Ok(self.0.others.get_or_init(|| others))
    }

    /// What replaces every root that an entry here may name by the placeholder.
    pub(super) fn normalizer(&self) -> Result<&Relocation> {
        let roots = self
            .others()?
            .iter()
            .chain([self])
            .map(|store| store.0.root.clone());
        Ok(self
            .0
            .normalizer
            .get_or_init(|| Relocation::to_placeholder(roots.collect())))
    }

    /// What replaces each placeholder by the root that holds the entry which it leads to.
    pub(super) fn localizer(&self, references: &[EntryId]) -> Result<Relocation> {
        let others = self.others()?;
        let holds = |store: &Self, id| store.path_of(id).join(RECORD_PATH).exists();
        let elsewhere = references.iter().filter_map(|id| {
            let store = others.iter().find(|store| holds(store, id))?;
            (!holds(self, id)).then(|| (id.hash(), store.0.root.clone()))
        });
        Ok(Relocation::from_placeholder(self.0.root.clone(), elsewhere))
    }

    fn with_its_upstreams(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(self.upstreams())
    }

    pub(super) fn valid_hashes(
        &self,
        name: &str,
    ) -> io::Result<impl Iterator<Item = EntryHash> + use<>> {
        let hashes = disk::names(&self.area(Area::Valid).join(file_name_part(name)))?;
        Ok(hashes.into_iter().filter_map(|hash| hash.parse().ok()))
    }

    fn gather(
        &self,
        links: impl Fn(&Self) -> Result<Vec<(String, EntryHash)>>,
    ) -> Result<Vec<Entry>> {
        let mut entries: Vec<Entry> = Vec::new();
        for store in self.with_its_upstreams() {
            let known: HashSet<_> = entries.iter().map(Entry::hash).collect();
            let mut links = links(store)?;
            links.retain(|(_, hash)| !known.contains(hash));
            let found = read_many(&links, |(name, hash)| store.get_own(name, *hash))?;
            entries.extend(found.into_iter().flatten());
        }
        Ok(entries)
    }

    pub(crate) fn get_own(&self, name: &str, hash: EntryHash) -> Result<Option<Entry>> {
        self.read_entry(&self.valid_link(name, hash), hash)
    }

    fn read_entry(&self, prefix: &Path, hash: EntryHash) -> Result<Option<Entry>> {
        if self.distrusted().contains(&hash) {
            return Ok(None);
        }
        match read_record(prefix) {
            Ok(record) => {
                let record = record.filter(|record| record.build.hash == hash);
                let entry = record.map(|record| Entry::new(self, record));
                let trusted = self.trusted_keys();
                Ok(entry.filter(|entry| trusted.is_none_or(|keys| entry.is_signed_by(keys))))
            }
            Err(Error::Format {
                source: FormatError::Damaged(_),
                ..
            }) => Ok(None),
            Err(Error::Io(error)) if means_closed(&error, prefix) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

/// Reads something for each item, in parallel if there are many, keeping their order.
pub(crate) fn read_many<T: Sync, R: Send>(
    items: &[T],
    read: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    if items.len() < MIN_PARALLEL_READS {
        items.iter().map(read).collect()
    } else {
        parallel::try_map(items, parallel::cpu_threads(), read)
    }
}

/// The record in a prefix, if it has one.
pub(crate) fn read_record(prefix: &Path) -> Result<Option<Record>> {
    let path = prefix.join(RECORD_PATH);
    let mut bytes = Vec::with_capacity(4096);
    let read = open_file(&path).and_then(|file| {
        file.take(MAX_RECORD_SIZE as u64 + 1)
            .read_to_end(&mut bytes)
    });
    if disk::optional(read)?.is_none() {
        return Ok(None);
    }
    Record::parse(bytes)
        .map(Some)
        .map_err(|source| Error::Format { path, source })
}
