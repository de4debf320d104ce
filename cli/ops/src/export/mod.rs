//! Taking packages to machines that have no hstore, and accounting for them.

mod push;
mod selection;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use hstore_builder::host::system_library;
use hstore_diagnostic::{Context as _, Diagnostic, Result, bail, diagnostic, ensure};
use hstore_export::{Codec, Contents, Image, oci, squashfs, tarball};
use hstore_spec::Node;
use hstore_store::disk::{self, PendingFile};
use hstore_store::transport::oci::Reference;

pub use self::push::Pushed;
pub use self::selection::Selection;
use crate::{Session, Usage, permissions};

/// A kind of image.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// An OCI layout in a tar file.
    Oci,
    /// A filesystem for Apptainer.
    Squashfs,
    /// An archive that relocates itself.
    Tar,
}

/// What to write, and where.
pub struct Export {
    /// The kind of image.
    pub format: Format,
    /// The file, or the address of a registry's repository.
    pub output: PathBuf,
    /// Whether to include what is restricted, or what a recipe forbids passing on.
    pub private: bool,
}

impl Export {
    /// Refuses what cannot be written, before anything is built for it.
    pub fn check(&self) -> Result<()> {
        if self.reference()?.is_some() {
            return Ok(());
        }
        let path = &self.output;
        let directory = path.parent().filter(|it| !it.as_os_str().is_empty());
        if let Some(directory) = directory.filter(|it| !it.is_dir()) {
            bail!(
                "there is no directory {}",
                directory.display(),
                hint = "make it, or give `-o` another file"
            );
        }
        let found = disk::optional(fs_err::metadata(path))?;
        if found.is_some_and(|it| !it.is_file()) || path.to_string_lossy().ends_with('/') {
            bail!(Usage(diagnostic!(
                "{} is not a regular file",
                path.display(),
                hint = "give `-o` the name of the file to write"
            )));
        }
        self.codec().map(drop)
    }

    /// The repository to push to, if the output is one.
    fn reference(&self) -> Result<Option<Reference>> {
        let text = self.output.to_string_lossy();
        if !text.contains("://") {
            return Ok(None);
        }
        if self.format != Format::Oci {
            bail!(Usage(diagnostic!(
                "only an OCI image can be pushed to a registry",
                hint = "use `--format oci`, or give `-o` a file"
            )));
        }
        let parsed = text.parse().map_err(|error| Usage(Diagnostic::of(&error)));
        Ok(Some(parsed?))
    }

    /// How the file's name asks a tar to be compressed.
    fn codec(&self) -> Result<Codec> {
        let ending = self.output.extension().and_then(|it| it.to_str());
        Ok(match (self.format, ending.unwrap_or_default()) {
            (Format::Tar, "gz" | "tgz") => Codec::Gzip,
            (Format::Tar, "zst" | "tzst") => Codec::Zstd,
            (_, "gz" | "tgz" | "zst" | "tzst" | "xz" | "bz2" | "zip" | "sif") => {
                bail!(Usage(diagnostic!(
                    "{} would not be what its name says",
                    self.output.display(),
                    hint = "a tar may end in .tar, .tar.gz or .tar.zst, an OCI image in .tar, and a squashfs in .sqfs"
                )))
            }
            _ => Codec::Plain,
        })
    }
}

/// What became of an image.
pub enum Exported {
    /// It is in the file, which has this many bytes.
    Written(u64),
    /// It is in a registry.
    Pushed(Pushed),
}

/// Writes or pushes an image of `selection`.
pub fn export(session: &Session, selection: &Selection, export: &Export) -> Result<Exported> {
    let is_private = require_permission(session, selection, export.private)?;
    let image = assemble(session, selection, export.format)?;
    if let Some(reference) = export.reference()? {
        let pushed = push::push(session, &image, &reference);
        return Ok(Exported::Pushed(
            pushed.with_context(|| format!("cannot push to {reference}"))?,
        ));
    }
    let path = std::path::absolute(&export.output)?;
    let write = || -> Result<Exported> {
        disk::remove_abandoned(path.parent().unwrap_or(&path))?;
        let mut file = match is_private {
            true => PendingFile::with_mode(&path, 0o600)?,
            false => PendingFile::create(&path)?,
        };
        match export.format {
            Format::Oci => drop(oci::write(&image, &mut file)?),
            Format::Squashfs => squashfs::write(&image, &mut file)?,
            Format::Tar => tarball::write(&image, export.codec()?, &mut file)?,
        }
        let size = fs_err::metadata(file.path())?.len();
        file.commit_unflushed()?;
        Ok(Exported::Written(size))
    };
    write().with_context(|| format!("cannot export to {}", export.output.display()))
}

/// Returns whether the selection holds anything that is not for everybody.
fn require_permission(session: &Session, selection: &Selection, private: bool) -> Result<bool> {
    let settings = session.packages()?;
    let mut restricted = Vec::new();
    for entry in selection.packages.closure() {
        if entry.record().provenance.restricted
            || entry.restriction()?.is_some()
            || permissions::is_restricted(&settings.permissions, &entry.node().name)
        {
            restricted.push(entry.node().to_string());
        }
    }
    ensure!(
        private || restricted.is_empty(),
        "{} may not be passed on",
        restricted.join(", "),
        hint = "if the image stays with those who hold the licence, add `--private`"
    );
    Ok(!restricted.is_empty())
}

/// Gathers the image, and says what stays behind.
fn assemble(session: &Session, selection: &Selection, format: Format) -> Result<Image> {
    let mut left_out = Vec::new();
    for (node, is_run) in selection.packages.externals() {
        let directories = directories_of(node);
        // Of the system's other packages, the libraries are all that is needed.
        if !directories.is_empty() || is_run || node.provides.contains_key("mpi") {
            warn_of_external(session, node, &directories, format);
        }
        for directory in directories {
            left_out.extend(fs_err::canonicalize(&directory));
            left_out.push(directory);
        }
    }
    let packages = &selection.packages;
    let contents = Contents {
        name: selection.name.clone(),
        entries: packages.closure(),
        environment: [packages.bare_environment()?, selection.variables.clone()].concat(),
        bill: selection.bill(session)?,
        left_out: &left_out,
        find_library: &system_library,
    };
    let image = Image::new(&session.lease()?, contents)?;
    let joined = |names| Vec::from_iter(BTreeSet::clone(names)).join(", ");
    if !image.missing_libraries().is_empty() {
        session.note(format_args!(
            "the machine that runs it has to supply {}",
            joined(image.missing_libraries())
        ));
    }
    if format != Format::Tar && !image.missing_interpreters().is_empty() {
        session.note(format_args!(
            "some scripts are for {}, which the image lacks",
            joined(image.missing_interpreters())
        ));
    }
    Ok(image)
}

/// The directories that an external does not share with the system.
fn directories_of(node: &Node) -> Vec<PathBuf> {
    let Some(external) = &node.external else {
        return Vec::new();
    };
    let is_system = |path: &Path| {
        let below = |top| path.starts_with(top);
        ["/", "/usr", "/usr/local"].map(Path::new).contains(&path)
            || ["/lib", "/lib64", "/usr/lib", "/usr/lib64"]
                .into_iter()
                .any(below)
    };
    let mut directories: Vec<PathBuf> = Vec::new();
    for path in [&external.prefix].into_iter().chain(&external.extra_rpaths) {
        if !is_system(path) && !directories.iter().any(|known| path.starts_with(known)) {
            directories.push(path.clone());
        }
    }
    directories
}

fn warn_of_external(session: &Session, node: &Node, directories: &[PathBuf], format: Format) {
    let prefix = Vec::from_iter(node.external.iter().map(|it| it.prefix.clone()));
    let (paths, what) = match directories {
        [] => (&prefix[..], "only the libraries that are linked go along"),
        _ => (directories, "it does not go along"),
    };
    let each = |form: fn(&str) -> String| {
        Vec::from_iter(paths.iter().map(|path| form(&path.to_string_lossy()))).join(" ")
    };
    let hint = match format {
        Format::Oci => format!(
            "run the image with `{}`",
            each(|it| format!("-v {it}:{it}:ro"))
        ),
        Format::Squashfs => format!("run the image with `{}`", each(|it| format!("--bind {it}"))),
        Format::Tar => format!("the other machine needs it in {}", each(str::to_owned)),
    };
    session.warn(diagnostic!(
        "{node} is external, so {what}",
        hint = "{hint}"
    ));
}
