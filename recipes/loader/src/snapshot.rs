//! The files that one recipe needs in order to be imported.
//!
//! A store entry keeps a copy, so that its dependents run the hooks that it was built with. The
//! copy is a set of small repositories, which Python imports as it does the real ones.

use std::{
    io,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use hstore_diagnostic::{Diagnostic, diagnostic, io_error};
use hstore_spec::Name;
use serde::{Deserialize, Serialize};

use crate::{Digest, files, repository::Layout};

const MANIFEST: &str = "snapshot.json";
const FORMAT: u32 = 1;

/// A recipe with the recipes and build systems that it imports, and the files beside them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    format: u32,
    name: Name,
    /// The first holds the recipe.
    repositories: Vec<Layout>,
    /// The first is the recipe.
    files: Vec<File>,
    /// The attributes that settings give the recipe's class, as JSON.
    #[serde(default)]
    pub(crate) attributes: Option<String>,
    /// The contents of `files`, once they are [retained](Self::retain). Clones share them.
    #[serde(skip)]
    retained: Arc<OnceLock<Vec<Vec<u8>>>>,
}

/// One file of a snapshot.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct File {
    /// A position in the snapshot's repositories.
    pub repository: usize,
    /// Its path from that repository's root.
    pub path: PathBuf,
    /// Whether it is imported, and so hashed in its normal form.
    pub code: bool,
    pub executable: bool,
    /// In hexadecimal.
    pub digest: String,
}

impl Snapshot {
    pub(crate) fn new(name: Name, repositories: Vec<Layout>, files: Vec<File>) -> Self {
        Self {
            format: FORMAT,
            name,
            repositories,
            files,
            attributes: None,
            retained: Arc::default(),
        }
    }

    /// The namespaces of the repositories that its files are in.
    pub fn namespaces(&self) -> impl Iterator<Item = &Name> {
        self.repositories.iter().map(|layout| &layout.namespace)
    }

    /// Reads a folder that [`copy_to`](Self::copy_to) wrote.
    pub fn open(dir: &Path) -> io::Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let path = dir.join(MANIFEST);
        let bytes = fs_err::read(&path)?;
        let invalid = |cause: Diagnostic| {
            let error = cause.about(format_args!("cannot read {}", path.display()));
            io_error(io::ErrorKind::InvalidData, error)
        };
        let Versioned { format } =
            serde_json::from_slice(&bytes).map_err(|error| invalid(Diagnostic::new(error)))?;
        if format > FORMAT {
            return Err(invalid(diagnostic!(
                "it has format {format}, and this hstore reads format {FORMAT}",
                hint = "upgrade hstore"
            )));
        }
        let snapshot: Self =
            serde_json::from_slice(&bytes).map_err(|error| invalid(Diagnostic::new(error)))?;
        let inside = |path: &Path| {
            path.components()
                .all(|part| matches!(part, std::path::Component::Normal(_)))
        };
        let sound =
            |file: &File| file.repository < snapshot.repositories.len() && inside(&file.path);
        if snapshot.files.is_empty()
            || !snapshot.files.iter().all(sound)
            || !snapshot
                .repositories
                .iter()
                .all(|layout| inside(layout.namespace.as_str().as_ref()))
        {
            return Err(invalid("it names a file outside itself".into()));
        }
        Ok(snapshot.at(dir))
    }

    /// The same snapshot, as seen by a process that has its copy at `dir`.
    #[must_use]
    pub fn at(&self, dir: &Path) -> Self {
        let mut moved = self.clone();
        for layout in &mut moved.repositories {
            layout.root = dir.join(&layout.namespace);
        }
        moved
    }

    /// The folders that Python must be able to read to import it where it is.
    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        self.repositories.iter().map(|layout| layout.root.as_path())
    }

    /// Reads its files now, so that no later edit changes a [copy](Self::copy_to).
    pub fn retain(&self) -> io::Result<()> {
        if self.retained.get().is_none() {
            let contents = self.files.iter().map(|file| self.read(file));
            let contents = contents.collect::<io::Result<_>>()?;
            self.retained.get_or_init(|| contents);
        }
        Ok(())
    }

    /// What the file at `path` held, if it is one of those that were [retained](Self::retain).
    pub fn retained(&self, path: &Path) -> Option<&[u8]> {
        let position = self.files.iter().position(|it| self.source(it) == path)?;
        Some(&self.retained.get()?[position])
    }

    /// Writes a copy into `dir`, which nothing may be reading yet. It fails if a file has changed
    /// since it was hashed, unless that was [retained](Self::retain).
    pub fn copy_to(&self, dir: &Path) -> io::Result<Self> {
        let copy = self.at(dir);
        for (position, file) in self.files.iter().enumerate() {
            let target = copy.source(file);
            match self.retained.get() {
                Some(contents) => files::create(&target, &contents[position])?,
                None => files::create(&target, &self.read(file)?)?,
            }
            let mode = if file.executable { 0o755 } else { 0o644 };
            hstore_fs::set_mode(&target, mode)?;
        }
        files::create(&dir.join(MANIFEST), &self.at(Path::new("")).manifest()?)?;
        Ok(copy)
    }

    /// The recipe's file, and those that it imports.
    pub fn code(&self) -> impl Iterator<Item = PathBuf> {
        let code = self.files.iter().filter(|file| file.code);
        code.map(|file| self.source(file))
    }

    /// The text of the recipe's own `package.py`.
    pub fn text(&self) -> io::Result<String> {
        let bytes = fs_err::read(self.source(&self.files[0]))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Whether one of `words` occurs in its code. A file that cannot be read may hold anything.
    pub fn mentions(&self, words: &[&str]) -> bool {
        self.files.iter().filter(|file| file.code).any(|file| {
            let text = fs_err::read_to_string(self.source(file)).ok();
            text.is_none_or(|text| words.iter().any(|word| text.contains(word)))
        })
    }

    /// Its JSON, without `attributes` unless it has some. The index's encoding cannot skip a field.
    fn manifest(&self) -> serde_json::Result<Vec<u8>> {
        #[derive(Serialize)]
        struct Manifest<'a> {
            format: u32,
            name: &'a Name,
            repositories: &'a [Layout],
            files: &'a [File],
            #[serde(skip_serializing_if = "Option::is_none")]
            attributes: Option<&'a str>,
        }
        serde_json::to_vec(&Manifest {
            format: self.format,
            name: &self.name,
            repositories: &self.repositories,
            files: &self.files,
            attributes: self.attributes.as_deref(),
        })
    }

    pub(crate) fn home(&self) -> &Layout {
        &self.repositories[0]
    }

    fn read(&self, file: &File) -> io::Result<Vec<u8>> {
        let source = self.source(file);
        let bytes = fs_err::read(&source)?;
        let digest = if file.code {
            Digest::of_code(&bytes)
        } else {
            Digest::of_bytes(&bytes)
        };
        if digest.to_string() != file.digest {
            let changed = diagnostic!(
                "{} has changed since this build was planned",
                source.display(),
                hint = "run the command again"
            );
            return Err(io_error(io::ErrorKind::Other, changed));
        }
        Ok(bytes)
    }

    fn source(&self, file: &File) -> PathBuf {
        self.repositories[file.repository].root.join(&file.path)
    }
}
