//! Checking every recipe of a repository, and writing its pack again.

use std::{
    fs::TryLockError,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use hstore_spec::Name;

use super::{Index, OVERVIEW, Overview, SMALL, SUMMARIES, Summary, change_path, pack::Pack};
use crate::{
    Error, Event, Repository,
    evaluate::Evaluator,
    record::{self, Kind, Record, inputs::Stamp},
};

/// How long to wait for another process's sweep, which may have been suspended, before repeating it.
const LOCK_TIMEOUT: Duration = Duration::from_secs(120);

/// Which recipes a sweep evaluates.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Depth {
    /// Those that are new or out of date.
    Changes,
    /// Also those that failed, since time and memory may have been short.
    Failures,
}

/// The recipes of a repository, by what there is to do for them.
#[derive(Default)]
struct SweepPlan {
    overview: Overview,
    current: Vec<Record>,
    stale: Vec<(Name, PathBuf)>,
}

impl Index {
    pub(super) fn sweep(
        dir: &Path,
        repository: &Repository,
        evaluator: &Evaluator,
        depth: Depth,
    ) -> Result<Self, Error> {
        // A bundled recipe that is missing now would be missing from the index for good.
        if repository.root().starts_with(evaluator.runtime.dir()) {
            evaluator.check_runtime()?;
        }
        let look = || -> Result<_, Error> {
            let old = Self::read(dir, repository);
            let plan = SweepPlan::take(repository, old.as_ref(), evaluator, depth)?;
            Ok((old, plan))
        };
        let (mut old, mut plan) = look()?;
        let lock = (plan.stale.len() > SMALL).then(|| lock_index(dir, repository, evaluator));
        if lock.as_ref().is_some_and(|(_, waited)| *waited) {
            (old, plan) = look()?;
        }
        let SweepPlan {
            mut overview,
            current: mut records,
            stale,
        } = plan;
        records.extend(evaluator.evaluate_all(repository, &stale)?);
        records.sort_unstable_by(|a, b| a.head.name.cmp(&b.head.name));
        records.iter().for_each(|record| overview.add(record));
        overview.recipes = records.len();

        let changed = old
            .as_ref()
            .map(|old| old.changed.clone())
            .unwrap_or_default();
        let unchanged = |old: &Self| {
            stale.is_empty()
                && changed.is_empty()
                && old.overview == overview
                && old.pack.get(SUMMARIES).is_some()
        };
        if let Some(old) = old.filter(unchanged) {
            return Ok(old);
        }
        let bytes = encode_pack(repository, &overview, &records);
        if hstore_fs::write_unflushed(dir.join("pack"), &bytes).is_ok() {
            changed
                .iter()
                .for_each(|name| drop(hstore_fs::remove_file(change_path(dir, name))));
        }
        let pack = Pack::from_bytes(bytes).expect("it has just been encoded");
        Ok(Self {
            repository: repository.clone(),
            dir: dir.to_owned(),
            pack,
            overview,
            changed: [].into(),
        })
    }
}

impl SweepPlan {
    fn take(
        repository: &Repository,
        old: Option<&Index>,
        evaluator: &Evaluator,
        depth: Depth,
    ) -> Result<Self, Error> {
        let mut plan = Self::default();
        let stamp = Stamp::of(&repository.packages()).filter(Stamp::is_settled);
        let names = repository.names()?;
        if names.len() > SMALL {
            plan.overview.folder = stamp;
        }
        let usable = |record: &Record| {
            (depth == Depth::Changes || record.failure().is_none())
                && evaluator.is_current(&record.head.inputs)
        };
        for name in names {
            if let Some(record) = old.and_then(|old| old.stored(&name).find(usable)) {
                plan.current.push(record);
            } else if let Some(file) = repository.locate(&name) {
                plan.stale.push((name, file));
            } else {
                plan.overview.without_recipe.push(name);
            }
        }
        Ok(plan)
    }
}

fn encode_pack(repository: &Repository, overview: &Overview, records: &[Record]) -> Vec<u8> {
    let packages = records
        .iter()
        .filter(|record| record.head.kind != Kind::Virtual);
    let summaries: Vec<_> = packages
        .map(|record| summarise(repository, record))
        .collect();
    let (overview, summaries) = (record::encode(overview), record::encode(&summaries));
    let mut values = vec![(OVERVIEW, &overview[..]), (SUMMARIES, &summaries[..])];
    values.extend(
        records
            .iter()
            .map(|record| (record.head.name.as_str(), record.as_bytes())),
    );
    Pack::encode(values)
}

fn summarise(repository: &Repository, record: &Record) -> Summary {
    let search_text = record.search_text().unwrap_or_default();
    Summary {
        name: record.head.name.clone(),
        namespace: repository.namespace().into(),
        version: search_text.version,
        description: search_text.description,
        keywords: [search_text.tags, record.head.provides.clone()].concat(),
        failure: record.failure().cloned(),
    }
}

/// Takes the lock on sweeping, and returns it with whether another process held it first.
/// The lock only saves work, so a filesystem without locks is no obstacle.
fn lock_index(
    dir: &Path,
    repository: &Repository,
    evaluator: &Evaluator,
) -> (Option<fs_err::File>, bool) {
    #[expect(
        clippy::disallowed_methods,
        reason = "the file stays empty, and is only locked"
    )]
    let open = || {
        fs_err::OpenOptions::new()
            .create(true)
            .append(true)
            .open(dir.join("lock"))
    };
    let Ok(file) = hstore_fs::create_dir_all(dir).and_then(|()| open()) else {
        return (None, false);
    };
    let is_held = || matches!(file.file().try_lock(), Err(TryLockError::WouldBlock));
    let (started, waited) = (Instant::now(), is_held());
    if waited {
        evaluator.report(Event::Waiting(repository.namespace().into()));
        while is_held() && started.elapsed() < LOCK_TIMEOUT {
            std::thread::sleep(Duration::from_millis(100));
        }
    }
    (Some(file), waited)
}
