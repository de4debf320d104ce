//! Running recipes in a confined Python. A recipe that fails, hangs or crashes does so alone.

mod assemble;
mod declarations;
mod description;
mod rules;

use std::{
    io::Read,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use hstore_diagnostic::{Diagnostic, diagnostic};
use hstore_fs::parallel;
use hstore_spec::Name;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;

use crate::{
    Confine, Error, Event, Recipe, Repository, Runtime,
    attributes::Attributes,
    python::{self, Channel},
    record::{
        Kind, Record,
        inputs::{Checker, Inputs, Watched},
    },
};

/// The most that a Python file may hold. `library.py` enforces it.
const CODE_LIMIT: u64 = 2 << 20;
/// Starting a worker costs about as much as this many recipes.
const RECIPES_PER_WORKER: usize = 100;

/// What one recipe may use while it is evaluated. The largest real ones need 0.3 s and 40 MiB.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// Processor time.
    pub processor_time: Duration,
    /// Time in all, for a recipe that waits.
    pub time: Duration,
    /// Memory, in bytes.
    pub memory: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            processor_time: Duration::from_secs(5),
            time: Duration::from_secs(60),
            memory: 1 << 30,
        }
    }
}

/// Evaluates recipes against a set of repositories, and knows when an evaluation is out of date.
pub(crate) struct Evaluator {
    pub runtime: Runtime,
    /// Whether the runtime's files have been compared with those in the binary.
    pub is_runtime_checked: Mutex<bool>,
    pub confine: Arc<dyn Confine>,
    /// Those that recipes can import from.
    pub repositories: Vec<Repository>,
    /// What else Python must be able to read.
    pub readable: Vec<PathBuf>,
    pub limits: Limits,
    pub report: Arc<dyn Fn(Event) + Send + Sync>,
    pub checker: Checker,
    /// Kept between recipes, since an edit to a build system makes a solve evaluate many.
    pub idle: Mutex<Option<Worker>>,
}

/// A Python that is ready to evaluate.
pub(crate) struct Worker {
    channel: Channel,
    imports: assemble::Imports,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Evaluator {
    pub(crate) fn is_current(&self, inputs: &Inputs) -> bool {
        self.checker.hold(inputs, &self.repositories)
    }

    /// Repairs the runtime before its first use, and returns whether that was needed just now.
    pub(crate) fn check_runtime(&self) -> Result<bool, Error> {
        let mut is_checked = locked(&self.is_runtime_checked);
        if *is_checked {
            return Ok(false);
        }
        let was_damaged = self.runtime.repair().map_err(Error::DamagedRuntime)?;
        if was_damaged {
            self.report(Event::RepairedRuntime);
        }
        *is_checked = true;
        Ok(was_damaged)
    }

    pub(crate) fn report(&self, event: Event) {
        (self.report)(event);
    }

    pub(crate) fn evaluate(
        &self,
        repository: &Repository,
        file: &Path,
        name: &str,
    ) -> Result<Record, Error> {
        let mut worker = locked(&self.idle);
        self.evaluate_with(&mut worker, repository, file, name)
    }

    /// The same with `attributes` set on its class. That takes a Python of its own, since other
    /// recipes may inherit from the class.
    pub(crate) fn evaluate_altered(
        &self,
        repository: &Repository,
        file: &Path,
        name: &str,
        attributes: &Attributes,
    ) -> Result<Record, Error> {
        let arguments = json!({ "repository": repository.layout, "path": file, "name": name, "attributes": attributes });
        self.evaluate_afresh(repository, file, name, &arguments)
    }

    /// Evaluates many recipes, with one Python for each thread.
    pub(crate) fn evaluate_all(
        &self,
        repository: &Repository,
        recipes: &[(Name, PathBuf)],
    ) -> Result<Vec<Record>, Error> {
        let total = recipes.len();
        if total == 0 {
            return Ok(Vec::new());
        }
        let progress = |done| {
            self.report(Event::Indexing {
                namespace: repository.namespace().into(),
                done,
                total,
            })
        };
        progress(0);
        let idle = Mutex::new(Vec::from_iter(locked(&self.idle).take()));
        let done = Mutex::new(0);
        let threads = parallel::cpu_threads().min(1 + total / RECIPES_PER_WORKER);
        let records = parallel::try_map(recipes, threads, |(name, file)| {
            let mut worker = locked(&idle).pop();
            let record = self.evaluate_with(&mut worker, repository, file, name)?;
            locked(&idle).extend(worker);
            let mut done = locked(&done);
            *done += 1;
            progress(*done);
            Ok(record)
        });
        *locked(&self.idle) = locked(&idle).pop();
        records
    }

    /// A worker that dies may have been harmed by an earlier recipe, so a new one gets a second try.
    fn evaluate_with(
        &self,
        worker: &mut Option<Worker>,
        repository: &Repository,
        file: &Path,
        name: &str,
    ) -> Result<Record, Error> {
        let arguments = json!({ "repository": repository.layout, "path": file, "name": name });
        let mut cause = Diagnostic::default();
        for _attempt in 0..2 {
            let mut taken = worker.take().map_or_else(|| self.start_worker(), Ok)?;
            let answer = taken
                .channel
                .call("loading.evaluate.recipe", &arguments, None, &mut drop);
            match answer.map(|answer| {
                assemble::record(
                    name,
                    answer,
                    repository,
                    &self.repositories,
                    &mut taken.imports,
                )
            }) {
                Ok(Some(record)) => {
                    *worker = Some(taken);
                    return Ok(record);
                }
                Ok(None) => return self.evaluate_afresh(repository, file, name, &arguments),
                Err(error) => {
                    cause = diagnostic!(
                        "{}: {error}",
                        file.display(),
                        hint = "`hstore repo update` tries it again"
                    );
                    if matches!(error, python::Error::TimedOut(_)) {
                        break;
                    }
                }
            }
        }
        let inputs = Inputs {
            files: vec![Watched::now(file)],
            ..Inputs::default()
        };
        Ok(Record::bare(name, inputs, Kind::Broken(cause)))
    }

    /// For a recipe that was edited while it was read, or since a worker imported it.
    fn evaluate_afresh(
        &self,
        repository: &Repository,
        file: &Path,
        name: &str,
        arguments: &serde_json::Value,
    ) -> Result<Record, Error> {
        let mut worker = self.start_worker()?;
        let answer = worker
            .channel
            .call("loading.evaluate.recipe", arguments, None, &mut drop)?;
        assemble::record(
            name,
            answer,
            repository,
            &self.repositories,
            &mut worker.imports,
        )
        .ok_or_else(|| Error::Broken {
            name: name.into(),
            cause: diagnostic!(
                "{}, or a file that it imports, keeps changing",
                file.display()
            ),
        })
    }

    /// Asks the recipe's own function whether a variant may take a value.
    pub(crate) fn accepts(
        &self,
        recipe: &Recipe,
        variant: &str,
        value: &str,
    ) -> Result<bool, Error> {
        let arguments = json!({
            "repository": recipe.snapshot.home(),
            "path": recipe.path(),
            "name": recipe.rules.name,
            "variant": variant,
            "value": value,
        });
        self.call("loading.evaluate.accepts", &arguments)
    }

    /// Calls a function in a worker. If the idle one fails, it may only have ended meanwhile.
    pub(crate) fn call<T: DeserializeOwned>(
        &self,
        function: &str,
        arguments: &impl Serialize,
    ) -> Result<T, Error> {
        let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let mut ask = |mut worker: Worker| {
            let answer = worker.channel.call(function, arguments, None, &mut drop);
            answer.map(|answer| (answer, worker))
        };
        let (answer, worker) = match idle.take().map(&mut ask) {
            Some(Ok(answered)) => answered,
            _ => ask(self.start_worker()?)?,
        };
        *idle = Some(worker);
        Ok(answer)
    }

    fn start_worker(&self) -> Result<Worker, Error> {
        let roots = self.repositories.iter().flat_map(Repository::folders);
        let mut channel =
            self.start_python(&*self.confine, roots.chain(self.readable.clone()).collect())?;
        let arguments = json!({
            "repositories": Vec::from_iter(self.repositories.iter().map(|repository| &repository.layout)),
            "seconds": self.limits.processor_time.as_secs_f64(),
            "memory": self.limits.memory,
        });
        channel.call::<()>("loading.evaluate.start", &arguments, None, &mut drop)?;
        channel.limit_time(self.limits.time);
        Ok(Worker {
            channel,
            imports: assemble::Imports::default(),
        })
    }

    /// Starts our Python package, and byte-compiles it if this interpreter has not yet.
    pub(crate) fn start_python(
        &self,
        confine: &dyn Confine,
        mut readable: Vec<PathBuf>,
    ) -> Result<Channel, Error> {
        self.check_runtime()?;
        readable.retain(|path| !path.starts_with(self.runtime.dir()));
        readable.push(self.runtime.dir().to_owned());
        let (mut complaints, stderr) = std::io::pipe()?;
        let mut command: Command = confine.python(&readable).map_err(python::Error::Start)?;
        // Python 3.6 takes the encoding of file names from the locale.
        command
            .args(self.runtime.arguments())
            .env("LC_ALL", "C.UTF-8")
            .stderr(stderr);
        let mut channel = Channel::spawn(command)?;
        channel.limit_time(Limits::default().time);
        match self.runtime.compile(&mut channel) {
            Err(python::Error::Ended(status)) => {
                let mut text = String::new();
                complaints.read_to_string(&mut text)?;
                let last = text.lines().rfind(|line| !line.trim().is_empty());
                Err(Error::Interpreter(
                    last.map_or(status.to_string(), str::to_owned),
                ))
            }
            result => {
                result?;
                channel.call::<()>("channel.silence", &json!({}), None, &mut drop)?;
                Ok(channel)
            }
        }
    }
}
