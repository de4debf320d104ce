//! Every tree and cache of the settings, as one set of builds.

use std::collections::{BTreeSet, HashMap};
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use hstore_diagnostic::{Diagnostic, Error, Result, diagnostic, ensure};
use hstore_fs::{NewFile, PendingFile};
use hstore_project::spack::SpackNode;
use hstore_spec::{EntryHash, LANGUAGES, Name, Version};
use hstore_transport::Network;

use crate::archive::{self, Unpacked};
use crate::blob::{Blob, uncompressed};
use crate::cache::{Cache, CacheOptions, Layout, Vouched};
use crate::database::{self, Kind, MAX_INDEX_SIZE};
use crate::pack::{Block, Pack, PackWriter, Row};
use crate::tree;

/// A tree or a cache, as the settings give it.
pub struct Source {
    /// What messages call it.
    pub name: String,
    /// What it is.
    pub origin: Origin,
}

/// Where builds come from.
pub enum Origin {
    /// An install tree, whose builds are used where they lie.
    Tree(PathBuf),
    /// A build cache.
    Cache(Box<CacheOptions>),
}

/// A node that some index lists. Nothing about one in a cache has been verified.
pub struct Listed {
    /// The node.
    pub spec: SpackNode,
    /// Who has it, unless it is only known as the dependency of another.
    pub supply: Option<Supply>,
}

/// Who has a build.
#[derive(Debug, Clone)]
pub struct Supply {
    /// The name of the tree or cache.
    pub source: Arc<str>,
    /// Where it is installed, if that is a tree.
    pub prefix: Option<PathBuf>,
}

/// A build that a trusted key has signed.
pub struct Signed {
    /// The name of the cache.
    pub source: Arc<str>,
    /// The bytes to download.
    pub size: u64,
}

/// Why a cache does not deliver a build that it lists.
pub struct Refusal {
    /// The name of the cache.
    pub source: Arc<str>,
    /// What is wrong.
    pub error: Error,
}

/// The builds of some trees and caches. Each is opened on first use, and one that cannot be is
/// reported and left out. It may be used from many threads.
pub struct Catalog {
    sources: Vec<Source>,
    /// Holds the packs.
    directory: PathBuf,
    network: Network,
    warn: Box<dyn Fn(Diagnostic) + Send + Sync>,
    indexes: OnceLock<Vec<Index>>,
}

/// One index. A cache has one for each layout that it holds.
struct Index {
    source: Arc<str>,
    /// The cache behind it, unless it is a tree's, or the cache is out of reach.
    cache: Option<(Arc<Cache>, Layout)>,
    pack: Pack,
    pack_file: PathBuf,
    blocks: Mutex<HashMap<Name, Arc<Block>>>,
    vouched: Mutex<HashMap<EntryHash, Arc<Vouched>>>,
}

/// Our locks guard tables that stay whole if a holder panics.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Catalog {
    /// Reads nothing yet. What it learns of each index is kept in `directory`.
    pub fn new(
        mut sources: Vec<Source>,
        directory: PathBuf,
        network: Network,
        warn: impl Fn(Diagnostic) + Send + Sync + 'static,
    ) -> Self {
        // What is installed is preferred to what would be downloaded.
        sources.sort_by_key(|source| matches!(source.origin, Origin::Cache(_)));
        Self {
            sources,
            directory,
            network,
            warn: Box::new(warn),
            indexes: OnceLock::new(),
        }
    }

    /// Whether it has no tree and no cache.
    pub fn is_empty(&self) -> bool {
        self.sources.is_empty()
    }

    /// Fails if one of its trees or caches cannot be read, and else counts their builds.
    pub fn count(&self) -> Result<usize> {
        let mut count = 0;
        for source in &self.sources {
            for index in self.open(source)? {
                for name in index.pack.names() {
                    let block = self.block(&index, name);
                    let rows = block.offered().filter_map(|hash| block.row(hash));
                    count += rows.filter(|row| row.spec.node.external.is_none()).count();
                }
            }
        }
        Ok(count)
    }

    /// The packages that some index knows of, sorted.
    pub fn names(&self) -> BTreeSet<&Name> {
        self.indexes()
            .iter()
            .flat_map(|it| it.pack.names())
            .collect()
    }

    /// The builds of a package, and its externals that builds link or run, each once.
    pub fn hashes(&self, name: &str) -> Vec<EntryHash> {
        let (mut seen, mut hashes) = (BTreeSet::new(), Vec::new());
        for index in self.indexes() {
            hashes.extend(
                self.block(index, name)
                    .offered()
                    .filter(|it| seen.insert(*it)),
            );
        }
        hashes
    }

    /// A node, from the first tree or cache that has it, or else from any that knows of it.
    pub fn get(&self, name: &str, hash: EntryHash) -> Option<Listed> {
        let mut known = None;
        for (index, row) in self.rows(name, hash) {
            let is_there = match &row.prefix {
                Some(prefix) => row.spec.node.external.is_some() || prefix.is_dir(),
                None => index.cache.is_some(),
            };
            if row.is_present && is_there {
                let (source, prefix) = (Arc::clone(&index.source), row.prefix);
                return Some(Listed {
                    spec: row.spec,
                    supply: Some(Supply { source, prefix }),
                });
            }
            known.get_or_insert(row.spec);
        }
        known.map(|spec| Listed { spec, supply: None })
    }

    /// Checks that a trusted key has signed a build of a cache, in the first cache where one has.
    /// That the signature covers the very node that the index describes is left to [`unpack`](Self::unpack).
    pub fn verify(&self, name: &str, hash: EntryHash) -> Result<Signed, Refusal> {
        self.try_each(name, hash, |index, cache, vouched, _| {
            Ok(Signed {
                source: Arc::clone(&index.source),
                size: cache.size(&vouched.archive),
            })
        })
    }

    /// Downloads a build into `workspace`, checks it, and only then unpacks it there.
    pub fn unpack(
        &self,
        (name, hash): (&str, EntryHash),
        workspace: &Path,
        progress: &dyn Fn(u64),
    ) -> Result<Unpacked, Refusal> {
        self.try_each(name, hash, |index, cache, vouched, row| {
            self.compare(index, row, &cache.signed_spec(vouched)?)?;
            let (path, files) = (workspace.join("archive"), workspace.join("files"));
            hstore_fs::remove_file(&path)?;
            hstore_fs::remove_tree(&files)?;
            let mut file = NewFile::create(&path, 0o600)?;
            cache.copy(
                &vouched.archive,
                archive::MAX_ARCHIVE_SIZE,
                &mut file,
                progress,
            )?;
            file.close()?;
            let archive = BufReader::with_capacity(1 << 16, fs_err::File::open(&path)?);
            let unpacked = archive::unpack(uncompressed(archive)?, &files)?;
            hstore_fs::remove_file(&path)?;
            Ok(unpacked)
        })
    }

    /// Fails unless the solver was told the truth about a build, and about all beneath it.
    fn compare(&self, index: &Index, row: &Row, signed: &[SpackNode]) -> Result<()> {
        let root = signed.first().map(|it| (&it.node, it.hash));
        ensure!(
            root.is_some_and(|(_, hash)| hash == row.spec.hash),
            "it was swapped for {}",
            root.map_or("nothing".into(), |(node, hash)| format!(
                "{node} /{hash:.7}"
            )),
            hint = "the cache's owner can mend it with `spack buildcache push --force`"
        );
        let links =
            |it: &SpackNode| BTreeSet::from_iter(it.deps.iter().map(|it| (it.hash, it.types)));
        for signed in signed {
            let Some(Row { spec, .. }) = self.block(index, &signed.node.name).row(signed.hash)
            else {
                ensure!(
                    signed.hash != row.spec.hash,
                    "the index gives it another name"
                );
                continue;
            };
            ensure!(
                (&spec.node, &spec.compiler) == (&signed.node, &signed.compiler)
                    && links(&spec) == links(signed),
                "the index does not match its signed spec, in what it says of {}",
                signed.node,
                hint = "{}",
                Kind::Cache.remedy()
            );
        }
        Ok(())
    }

    /// Gives `take` the signed build from one cache after another, until it accepts one.
    fn try_each<T>(
        &self,
        name: &str,
        hash: EntryHash,
        take: impl Fn(&Index, &Cache, &Vouched, &Row) -> Result<T>,
    ) -> Result<T, Refusal> {
        let mut last: Option<Refusal> = None;
        for (index, row) in self.rows(name, hash).filter(|(_, row)| row.is_present) {
            let Some((cache, layout)) = &index.cache else {
                continue;
            };
            if let Some(Refusal { source, error }) = last.take() {
                let subject = format!("cannot use {} from the cache `{source}`", row.spec.node);
                (self.warn)(error.flatten().about(subject));
            }
            let known = locked(&index.vouched).get(&hash).cloned();
            let vouch = || -> Result<_> {
                let compiler = self.compiler(&row.spec);
                let vouched = Arc::new(cache.vouch(*layout, &row.spec, compiler.as_ref())?);
                locked(&index.vouched).insert(hash, Arc::clone(&vouched));
                Ok(vouched)
            };
            let vouched = known.map_or_else(vouch, Ok);
            match vouched.and_then(|vouched| take(index, cache, &vouched, &row)) {
                Ok(taken) => return Ok(taken),
                Err(error) => {
                    let source = Arc::clone(&index.source);
                    last = Some(Refusal { source, error });
                }
            }
        }
        Err(last.unwrap_or_else(|| Refusal {
            source: "Spack".into(),
            error: diagnostic!("no index lists it any longer").into(),
        }))
    }

    fn compiler(&self, spec: &SpackNode) -> Option<(Name, Version)> {
        spec.compiler.clone().or_else(|| {
            let link = LANGUAGES.iter().find_map(|language| {
                let mut links = spec.deps.iter();
                links.find(|link| link.virtuals.iter().flatten().any(|it| it == language))
            })?;
            let node = self.get(&link.name, link.hash)?.spec.node;
            Some((node.name, node.version))
        })
    }

    fn rows(&self, name: &str, hash: EntryHash) -> impl Iterator<Item = (&Index, Row)> {
        let indexes = self.indexes().iter();
        indexes.filter_map(move |index| Some((index, self.block(index, name).row(hash)?)))
    }

    fn block(&self, index: &Index, name: &str) -> Arc<Block> {
        let mut blocks = locked(&index.blocks);
        let block = blocks.entry(name.into()).or_insert_with(|| {
            Arc::new(index.pack.block(name).unwrap_or_else(|| {
                if hstore_fs::remove_file(&index.pack_file).unwrap_or(true) {
                    (self.warn)(diagnostic!(
                        "{} is damaged, so some builds of `{}` are not seen",
                        index.pack_file.display(),
                        index.source,
                        hint = "run the command again, which makes that file anew"
                    ));
                }
                Block::default()
            }))
        });
        Arc::clone(block)
    }

    fn indexes(&self) -> &[Index] {
        self.indexes.get_or_init(|| {
            let open = |source: &Source| {
                self.open(source).unwrap_or_else(|error| {
                    let subject = format!("cannot use the cache `{}`", source.name);
                    (self.warn)(error.flatten().about(subject));
                    Vec::new()
                })
            };
            self.sources.iter().flat_map(open).collect()
        })
    }

    fn open(&self, source: &Source) -> Result<Vec<Index>> {
        let index = |pack, pack_file, cache| Index {
            source: source.name.as_str().into(),
            cache,
            pack,
            pack_file,
            blocks: Mutex::default(),
            vouched: Mutex::default(),
        };
        let options = match &source.origin {
            Origin::Cache(options) => options,
            Origin::Tree(root) => {
                let file = fs_err::File::open(tree::database(root)?)?;
                let (path, stamp) = (self.pack_file(root.display()), tree::stamp(&file)?);
                let pack = self.pack(source, &path, &stamp, Kind::Tree, || Ok(file))?;
                return Ok(vec![index(pack, path, None)]);
            }
        };
        let (address, mut indexes) = (&options.address, Vec::new());
        let pack_file = |layout| self.pack_file(format_args!("{address} {}", layout as u8));
        if address.is_remote() && self.network.is_offline() {
            // It offers no build then, but still knows the externals of those that are installed.
            for path in address.layouts().iter().map(|layout| pack_file(*layout)) {
                indexes.extend(Pack::open(&path, None).map(|pack| index(pack, path, None)));
            }
            return Ok(indexes);
        }
        let cache = Arc::new(Cache::open(options, &self.network)?);
        for &layout in address.layouts() {
            if let Some(blob) = cache.index(layout)? {
                let path = pack_file(layout);
                let download = || download_index(&cache, &blob, &path);
                let pack = self.pack(source, &path, &blob.checksum, Kind::Cache, download)?;
                indexes.push(index(pack, path, Some((Arc::clone(&cache), layout))));
            }
        }
        ensure!(!indexes.is_empty(), cache.lack_of_index());
        Ok(indexes)
    }

    fn pack_file(&self, address: impl std::fmt::Display) -> PathBuf {
        let digest = blake3::hash(address.to_string().as_bytes());
        self.directory.join(format!("{:.32}.pack", digest.to_hex()))
    }

    /// The pack at `path` if it has this `stamp`, or else a new one of what `open` gives.
    fn pack(
        &self,
        source: &Source,
        path: &Path,
        stamp: &str,
        kind: Kind,
        open: impl FnOnce() -> Result<fs_err::File>,
    ) -> Result<Pack> {
        if let Some(pack) = Pack::open(path, Some(stamp)) {
            return Ok(pack);
        }
        tracing::info!("reading the index of `{}`", source.name);
        let (index, mut rows) = (uncompressed(BufReader::new(open()?))?, PackWriter::new());
        let unreadable = database::read(index, kind, &mut |row| rows.add(&row))?;
        if let Some(first) = unreadable.first() {
            (self.warn)(diagnostic!(
                "passing over {} of the records in the index of `{}`: {first}",
                unreadable.len(),
                source.name
            ));
        }
        let pack = rows.finish(stamp);
        // A home that is full or read-only costs only time.
        if let Err(error) = pack.save(path) {
            tracing::info!("the index of `{}` cannot be kept: {error}", source.name);
        }
        Ok(Pack::open(path, Some(stamp)).unwrap_or(pack))
    }
}

/// An index in a file that has no name any longer.
pub(crate) fn download_index(cache: &Cache, blob: &Blob, beside: &Path) -> Result<fs_err::File> {
    hstore_fs::create_dir_all(beside.parent().unwrap_or(beside))?;
    let mut file = PendingFile::create(beside)?;
    let copied = cache.copy(blob, MAX_INDEX_SIZE, &mut file, &drop);
    copied.map_err(|error| match error.is::<Diagnostic>() {
        true => diagnostic!("{error}", hint = "{}", Kind::Cache.remedy()).into(),
        false => error,
    })?;
    std::io::Write::flush(&mut file)?;
    Ok(fs_err::File::open(file.path())?)
}
