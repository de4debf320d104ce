//! Makes a record of what Python said, and of the files that it read.

use std::{
    io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use hstore_diagnostic::Diagnostic;
use hstore_spec::Spec;
use rustc_hash::FxHashMap;
use sha2::{Digest as _, Sha256};

use super::{
    declarations::declarations,
    description::{self, Description, Directive, Evaluation, Module},
    rules::{self, Fault},
};
use crate::{
    About, Archive, CanSplice, Checksum, DependencyPatch, Digest, LOOSE, Patch, PatchSource,
    Recipe, Repository, Resource, Snapshot, files,
    record::{
        Kind, Record,
        inputs::{self, Inputs, Stamp, Watched},
    },
    snapshot,
};

/// The most files that may lie beside a recipe.
const FILE_LIMIT: usize = 10_000;

/// A Python file, read and hashed.
#[derive(Clone)]
pub(super) struct Code {
    stamp: Option<Stamp>,
    watched: Watched,
    digest: Digest,
    lists_variant_values: bool,
}

/// The build systems and recipes that others have imported, which need hashing only once.
pub(super) type Imports = FxHashMap<PathBuf, Code>;

impl Code {
    fn read(path: &Path) -> Self {
        let stamp = Stamp::of(path);
        match files::read_at_most(path, super::CODE_LIMIT) {
            Ok(bytes) => {
                let watched = Watched::new(path, stamp, Digest::of_bytes(&bytes));
                Self {
                    stamp,
                    watched,
                    digest: Digest::of_code(&bytes),
                    lists_variant_values: crate::digest::lists_variant_values(&bytes),
                }
            }
            // Python has failed on it too, and has said why.
            Err(_) => Self {
                stamp,
                watched: Watched::now(path),
                digest: Digest::of_bytes(&[]),
                lists_variant_values: false,
            },
        }
    }
}

/// The record of an evaluation, unless a file has changed since Python read it.
pub(super) fn record(
    name: &str,
    evaluation: Evaluation,
    home: &Repository,
    repositories: &[Repository],
    imports: &mut Imports,
) -> Option<Record> {
    let Evaluation {
        outcome,
        modules,
        mut namespaces,
        probes,
    } = evaluation;
    let mut assembly = Assembly::default();
    for (position, module) in modules.iter().enumerate() {
        let mut known = std::iter::once(home).chain(repositories);
        let repository = known.find(|known| {
            known.namespace() == module.namespace && module.path.starts_with(known.root())
        })?;
        let code = match position {
            0 => Code::read(&module.path),
            _ => imports
                .entry(module.path.clone())
                .or_insert_with(|| Code::read(&module.path))
                .clone(),
        };
        if module.stamp.is_some()
            && module.stamp != code.stamp.map(|stamp| stamp.as_python_sees_it())
        {
            return None;
        }
        assembly.add_code(repository, module, code);
    }
    let is_virtual = outcome.as_ref().is_ok_and(|found| found.stands_for_virtual);
    let recipe = outcome
        .map_err(|error| Diagnostic::of(&error))
        .and_then(|found| assembly.recipe(&found).map_err(Diagnostic::from));
    namespaces.retain(|namespace| namespace != home.namespace());
    let root = |namespace| inputs::root_of(namespace, repositories).map(str::to_owned);
    let namespaces = namespaces
        .iter()
        .map(|namespace| (namespace.clone(), root(namespace)))
        .collect();
    let mut inputs = Inputs {
        files: assembly.code,
        probes,
        namespaces,
    };
    Some(match recipe {
        Ok(_) if is_virtual => Record::bare(name, inputs, Kind::Virtual),
        Ok(recipe) => Record::loaded(
            inputs,
            &recipe,
            &Inputs {
                files: assembly.beside,
                ..Inputs::default()
            },
        ),
        Err(cause) => {
            inputs.files.extend(assembly.beside);
            Record::bare(name, inputs, Kind::Broken(cause))
        }
    })
}

#[derive(Default)]
struct Assembly<'a> {
    /// The repositories that the files are in, the recipe's own first.
    repositories: Vec<&'a Repository>,
    /// The folder of the recipe and of each that it imports, with its repository.
    folders: Vec<(PathBuf, &'a Repository)>,
    files: Vec<snapshot::File>,
    /// The files that need no further look: code and patches.
    taken: Vec<PathBuf>,
    code: Vec<Watched>,
    beside: Vec<Watched>,
    lists_variant_values: bool,
}

impl<'a> Assembly<'a> {
    fn add_code(&mut self, repository: &'a Repository, module: &Module, code: Code) {
        self.code
            .extend((!repository.pinned).then_some(code.watched));
        self.lists_variant_values |= code.lists_variant_values;
        self.add_file(repository, &module.path, code.digest, true, false);
        if (module.is_recipe || self.folders.is_empty())
            && let Some(folder) = module.path.parent()
        {
            self.folders.push((folder.to_owned(), repository));
        }
    }

    fn add_file(
        &mut self,
        repository: &'a Repository,
        path: &Path,
        digest: Digest,
        code: bool,
        executable: bool,
    ) {
        let position = self
            .repositories
            .iter()
            .position(|known| *known == repository)
            .unwrap_or_else(|| {
                self.repositories.push(repository);
                self.repositories.len() - 1
            });
        let relative = path
            .strip_prefix(repository.root())
            .expect("it was found beneath the root");
        self.taken.push(path.to_owned());
        self.files.push(snapshot::File {
            repository: position,
            path: relative.into(),
            code,
            executable,
            digest: digest.to_string(),
        });
    }

    fn recipe(&mut self, found: &Description) -> Result<Recipe, Fault> {
        let home = *self.repositories.first().ok_or("Python read no file")?;
        let rules = Arc::new(found.rules(home.namespace())?);
        let mut sources = found.each(&found.versions, |content, _, origin| {
            let version: hstore_spec::Version = content
                .version
                .parse()
                .map_err(|error| format!("{error}"))?;
            Ok((version, content.source.to_fetch(|| found.locate(origin))))
        })?;
        sources.sort_by(|a, b| b.0.cmp(&a.0));
        let restrictions = found.each(&found.redistribution, |allowed, when, _| {
            Ok((*allowed, when))
        })?;
        let restricted = |allowed: fn(&(bool, bool)) -> bool| {
            restrictions
                .iter()
                .filter(|(flags, _)| !allowed(flags))
                .map(|(_, when)| when.clone())
                .collect()
        };
        let patches = self.patches(found, &found.patches)?;
        let dependency_patches = self.dependency_patches(found)?;
        let resources = resources(found)?;
        self.add_files_beside().map_err(|error| error.to_string())?;
        let (mut licenses, mut license_rules, mut splices) = (Vec::new(), Vec::new(), Vec::new());
        // Neither shapes a build, so one that cannot be read is no reason to refuse the recipe.
        for directive in &found.licenses {
            let rule = |license: &String, when, _| Ok((license.clone(), when));
            let rules = found.each(std::slice::from_ref(directive), rule);
            license_rules.extend(rules.unwrap_or_default());
            if !licenses.contains(&directive.3) {
                licenses.push(directive.3.clone());
            }
        }
        for directive in &found.splices {
            let rule = |(target, variants): &(String, Vec<_>), when, _| {
                Ok(CanSplice {
                    target: rules::named(target)?,
                    when,
                    match_variants: variants.clone(),
                })
            };
            let rules = found.each(std::slice::from_ref(directive), rule);
            splices.extend(rules.unwrap_or_default());
        }
        let variants = || found.variants.iter().map(|directive| &directive.3);
        Ok(Recipe {
            declarations: declarations(&rules, &patches, &dependency_patches, &resources),
            rules,
            digest: self.digest(),
            lists_variant_values: self.lists_variant_values,
            editable: self
                .repositories
                .iter()
                .any(|repository| !repository.pinned),
            snapshot: Snapshot::new(
                found.name.clone(),
                self.repositories
                    .iter()
                    .map(|repository| repository.layout.clone())
                    .collect(),
                self.files.clone(),
            ),
            about: About {
                description: found.description.clone(),
                homepage: found.homepage.clone(),
                licenses,
                maintainers: found.maintainers.clone(),
                variants: variants()
                    .map(|variant| (variant.name.clone(), variant.description.clone()))
                    .collect(),
            },
            sources,
            git: found.git.clone(),
            manual_download: found.manual_download.clone(),
            resources,
            patches,
            dependency_patches,
            restricted_source: restricted(|flags| flags.0),
            restricted_binary: restricted(|flags| flags.1),
            license_rules,
            splices,
            detectable: found.detectable,
            judged_variants: variants()
                .filter(|variant| variant.judged)
                .map(|variant| variant.name.clone())
                .collect(),
        })
    }

    fn dependency_patches(&mut self, found: &Description) -> Result<Vec<DependencyPatch>, Fault> {
        let mut all = Vec::new();
        for directive in found
            .dependencies
            .iter()
            .filter(|directive| !directive.3.patches.is_empty())
        {
            let patches = self.patches(found, &directive.3.patches)?;
            let ends = |content: &description::Dependency, when, _| {
                Ok((rules::named(&content.spec)?, when))
            };
            for (dependency, when) in found.each(std::slice::from_ref(directive), ends)? {
                let for_it = |patch: &Patch| DependencyPatch {
                    dependency: dependency.clone(),
                    when: when.clone(),
                    patch: patch.clone(),
                };
                all.extend(patches.iter().map(for_it));
            }
        }
        Ok(all)
    }

    fn patches(
        &mut self,
        found: &Description,
        directives: &[Directive<description::Patch>],
    ) -> Result<Vec<Patch>, Fault> {
        found.each(directives, |patch, when: Spec, origin| {
            let (source, sha256) = match patch.location.contains("://") {
                true => download(patch)?,
                false => self
                    .local_patch(&patch.location)
                    .map_err(|error| error.to_string())?,
            };
            let (level, working_dir, reverse) =
                (patch.level, patch.working_dir.clone(), patch.reverse);
            Ok(Patch {
                when,
                source,
                sha256,
                level,
                working_dir,
                reverse,
                declared_at: found.locate(origin),
            })
        })
    }

    /// Looks beside the recipe, then beside those that it may have inherited the patch from.
    fn local_patch(&mut self, name: &str) -> io::Result<(PatchSource, String)> {
        for (folder, repository) in self.folders.clone() {
            let path = folder.join(name);
            if path.is_file() {
                let checksum = Sha256::digest(self.read(repository, &path)?);
                self.taken.push(path.clone());
                return Ok((
                    PatchSource::File(path),
                    data_encoding::HEXLOWER.encode(&checksum),
                ));
            }
            self.beside
                .extend((!repository.pinned).then(|| Watched::now(&path)));
        }
        Ok((
            PatchSource::Missing(self.folders[0].0.join(name)),
            String::new(),
        ))
    }

    fn read(&mut self, repository: &Repository, path: &Path) -> io::Result<Vec<u8>> {
        let stamp = Stamp::of(path);
        let bytes = self
            .check_inside(repository, path)
            .and_then(|()| files::read_at_most(path, files::SIZE_LIMIT));
        self.beside
            .extend((!repository.pinned).then(|| match &bytes {
                Ok(bytes) => Watched::new(path, stamp, Digest::of_bytes(bytes)),
                Err(_) => Watched::now(path),
            }));
        bytes
    }

    /// What is read here reaches a build and its store entry, so a link must not lead it to, say,
    /// the user's keys.
    fn check_inside(&self, repository: &Repository, path: &Path) -> io::Result<()> {
        let real = fs_err::canonicalize(path)?;
        let mut folders = self
            .folders
            .iter()
            .filter_map(|(folder, _)| fs_err::canonicalize(folder).ok());
        if real.starts_with(repository.root()) || folders.any(|folder| real.starts_with(folder)) {
            return Ok(());
        }
        Err(io::Error::other(format!(
            "{} leads out of the recipe's repository",
            path.display()
        )))
    }

    /// A build may read any file of a recipe's folder.
    fn add_files_beside(&mut self) -> io::Result<()> {
        for (position, (folder, repository)) in self.folders.clone().into_iter().enumerate() {
            let mut paths = Vec::new();
            match repository.namespace() {
                LOOSE => paths = self.files_named_in_recipe(&folder)?,
                _ => self.list(repository, &folder, &mut paths)?,
            }
            for path in paths {
                let is_patch = path
                    .extension()
                    .is_some_and(|end| end == "patch" || end == "diff");
                let is_anothers_patch = is_patch && position > 0;
                if !self.taken.contains(&path) && !is_anothers_patch {
                    let digest = Digest::of_bytes(&self.read(repository, &path)?);
                    let executable = fs_err::metadata(&path)?.permissions().mode() & 0o100 != 0;
                    self.add_file(repository, &path, digest, false, executable);
                }
            }
        }
        Ok(())
    }

    fn list(
        &mut self,
        repository: &Repository,
        folder: &Path,
        paths: &mut Vec<PathBuf>,
    ) -> io::Result<()> {
        let stamp = Stamp::of(folder);
        let entries = inputs::listing(folder)?;
        self.beside.extend(
            (!repository.pinned)
                .then(|| Watched::new(folder, stamp, inputs::digest_listing(&entries))),
        );
        for entry in entries {
            if entry.is_file() {
                paths.push(entry);
            } else if !entry.is_symlink() && entry.is_dir() {
                self.list(repository, &entry, paths)?;
            }
        }
        if paths.len() > FILE_LIMIT {
            return Err(io::Error::other(format!(
                "{} holds over {FILE_LIMIT} files",
                folder.display()
            )));
        }
        Ok(())
    }

    /// A loose recipe may lie anywhere, so only what it names in quotes belongs to it, and only if
    /// it asks where it is.
    fn files_named_in_recipe(&mut self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let source = files::read_at_most(&self.taken[0], super::CODE_LIMIT)?;
        let strings = crate::digest::strings_if_mentioned(&source, &["package_dir", "__file__"]);
        let names = strings.iter().filter_map(|text| str::from_utf8(text).ok());
        let inside = |name: &&str| {
            !name.is_empty()
                && Path::new(name)
                    .components()
                    .all(|part| matches!(part, std::path::Component::Normal(_)))
        };
        let mut paths: Vec<_> = names.filter(inside).map(|name| folder.join(name)).collect();
        paths.sort_unstable();
        paths.dedup();
        self.beside.extend(
            paths
                .iter()
                .filter(|path| !path.exists())
                .map(|path| Watched::now(path)),
        );
        paths.retain(|path| path.is_file());
        Ok(paths)
    }

    /// Names no absolute path and no namespace, so that a recipe may move.
    fn digest(&self) -> Digest {
        let line = |file: &snapshot::File| match file.code {
            true => format!("code {}\n", file.digest),
            false => {
                let path = self.repositories[file.repository].root().join(&file.path);
                let name = self
                    .folders
                    .iter()
                    .find_map(|(folder, _)| path.strip_prefix(folder).ok());
                let name = name.unwrap_or(&file.path).to_string_lossy();
                format!(
                    "file {} {} {}:{name}\n",
                    file.digest,
                    u8::from(file.executable),
                    name.len()
                )
            }
        };
        let mut lines: Vec<_> = self.files.iter().map(line).collect();
        lines[1..].sort_unstable();
        Digest::of_bytes(lines.concat().as_bytes())
    }
}

fn download(patch: &description::Patch) -> Result<(PatchSource, String), String> {
    let parse = |text: &String| text.parse::<Checksum>().map_err(|error| error.to_string());
    let own = parse(
        patch
            .sha256
            .as_ref()
            .ok_or("a patch from a URL needs its `sha256`")?,
    )?;
    let packed = patch.archive_sha256.as_ref().map(parse).transpose()?;
    let sha256 = own.to_string();
    let archive = Archive {
        urls: vec![patch.location.clone()],
        expand: packed.is_some(),
        checksum: packed.or(Some(own)),
        extension: None,
    };
    Ok((PatchSource::Download(archive), sha256))
}

fn resources(found: &Description) -> Result<Vec<Resource>, Fault> {
    found.each(&found.resources, |resource, when, origin| {
        Ok(Resource {
            name: resource.name.clone(),
            when,
            fetch: resource.fetch.to_fetch(|| found.locate(origin)),
            destination: resource.destination.clone(),
            placement: resource.placement.clone(),
        })
    })
}
