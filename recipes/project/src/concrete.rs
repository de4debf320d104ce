//! `include_concrete`: other projects whose roots, and whose answers to them, a project takes over.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::document::Value;
use crate::error::Result;
use crate::interpolation::Scope;
use crate::lock::Lock;
use crate::roots::{Group, RootSpec};
use crate::spack::SpackLock;
use crate::text::{self, FileStates};
use crate::{Project, Unify};

/// The key in a project's file, and among its fingerprints.
pub const INCLUDE_CONCRETE: &str = "include_concrete";

/// The lock of a project that is included.
#[derive(Debug)]
pub enum IncludedLock {
    /// One that Spack wrote.
    Spack(SpackLock),
    /// One of ours.
    Own(Lock),
}

/// Puts a group for each of `items` before `groups`, which may then use its builds. Returns a
/// digest of the locks, unless there are none.
pub(crate) fn include<'a>(
    items: impl Iterator<Item = &'a Value>,
    groups: &mut Vec<Group>,
    scope: Scope<'_>,
    states: &mut FileStates,
) -> Result<Option<String>> {
    let (mut included, mut digests) = (Vec::<Group>::new(), String::new());
    for item in items {
        let name = format!("included {}", item.text()?);
        if included.iter().any(|group| group.name == name) {
            continue;
        }
        let file = find(item, scope, states)?;
        let (lock, specs) = match file.to_string_lossy().ends_with("hstore.lock") {
            true => {
                let lock = Lock::read(&file)?.ok_or_else(|| item.error("its lock has gone"))?;
                digests += &text::digest(&lock.to_text());
                let specs = Vec::from_iter(lock.roots.iter().map(|(_, spec)| spec.clone()));
                (IncludedLock::Own(lock), specs)
            }
            false => {
                let lock = SpackLock::read(&file)?;
                digests += &lock.digest;
                let specs = Vec::from_iter(lock.roots.iter().map(|root| root.spec.clone()));
                (IncludedLock::Spack(lock), specs)
            }
        };
        let mut roots: Vec<RootSpec> = Vec::new();
        for spec in specs {
            if roots.iter().all(|root| root.spec != spec) {
                let place = item.place.clone();
                roots.push(RootSpec { spec, place });
            }
        }
        let mut group = Group {
            name,
            needs: Vec::new(),
            roots,
            included: Some(Arc::new(lock)),
            ..groups[0].clone()
        };
        // A lock does not say whether its roots had to share.
        group.solving.unify = Unify::WhenPossible;
        included.push(group);
    }
    for group in groups.iter_mut() {
        (group.needs).extend(included.iter().map(|other| other.name.clone()));
    }
    groups.splice(..0, included);
    Ok((!digests.is_empty()).then(|| text::digest(&digests)[..12].to_owned()))
}

/// The lock that an item names. In a folder, ours outranks Spack's.
fn find(item: &Value, scope: Scope<'_>, states: &mut FileStates) -> Result<PathBuf> {
    let path = scope.path(item)?;
    let candidates = match path.is_dir() {
        true => vec![
            Project::lock_path(&path.join("spack.yaml")),
            path.join(SpackLock::FILE_NAME),
        ],
        false => vec![path.clone()],
    };
    let mut exists = |file: &&PathBuf| {
        states.insert(Path::to_owned(file), text::state_of(file));
        file.is_file()
    };
    candidates.iter().find(&mut exists).cloned().ok_or_else(|| {
        let error = item.error(format_args!("there is no lock in {}", path.display()));
        error.hint("give the environment's folder, and run `hstore lock` there if it has no lock")
    })
}
