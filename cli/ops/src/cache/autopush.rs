//! Pushing each entry as soon as it is built, to the caches that ask for that.
//!
//! The builds go on meanwhile, and no failure to push fails one.

use std::sync::mpsc::{self, Receiver};
use std::thread;

use hstore_builder::{build::CancelToken, plan::Plan, schedule};
use hstore_config::RemoteKind;
use hstore_diagnostic::{Diagnostic, Result, diagnostic};
use hstore_store::cache::{Destination, Keys, PushOptions, Pushed};
use hstore_store::{Entry, EntryId, format::SecretKey};

use crate::session::remotes::{access, location};
use crate::{Event, Session, WorkEvent, permissions};

type Report<'a> = &'a (dyn Fn(WorkEvent) + Sync);

/// The caches to fill. There may be none.
pub(crate) struct Autopush<'a> {
    session: &'a Session,
    caches: Vec<Target>,
}

struct Target {
    name: String,
    destination: Destination,
    key: SecretKey,
}

impl<'a> Autopush<'a> {
    /// Opens each cache that has `autopush`, if there are builds. One that fails gets a warning.
    pub(crate) fn open(session: &'a Session, has_builds: bool) -> Result<Self> {
        let mut caches = Vec::new();
        let remotes = session.config.remotes(RemoteKind::Cache)?;
        for cache in remotes.iter().filter(|cache| cache.autopush && has_builds) {
            let open = || -> Result<Target> {
                let key = key_for(session, &cache.keys)?;
                let location = location(RemoteKind::Cache, cache)?;
                Ok(Target {
                    name: cache.name.clone(),
                    destination: Destination::open(
                        &location,
                        &access(cache),
                        &*session.network()?,
                    )?,
                    key,
                })
            };
            match open() {
                Ok(target) => caches.push(target),
                Err(error) => {
                    session.warn(
                        error
                            .flatten()
                            .about(format_args!("not pushing to `{}`", cache.name)),
                    );
                }
            }
        }
        Ok(Self { session, caches })
    }

    /// Runs `work`, which must send its events to the function that it is given in place of
    /// `report`, and returns once all that it built has been pushed.
    pub(crate) fn beside<T>(
        &self,
        plan: &Plan,
        stop: &CancelToken,
        report: Report<'_>,
        work: impl FnOnce(Report<'_>) -> Result<T>,
    ) -> Result<T> {
        if self.caches.is_empty() {
            return work(report);
        }
        thread::scope(|scope| {
            let (sender, built) = mpsc::channel();
            thread::Builder::new().spawn_scoped(scope, || self.push_each(built, stop))?;
            work(&move |event| {
                let position = match event {
                    WorkEvent::Node(
                        position,
                        schedule::Event::Built | schedule::Event::Spliced,
                    ) => Some(position),
                    _ => None,
                };
                report(event);
                if let Some(position) = position {
                    // The receiver is gone only if the command is being stopped.
                    let _ = sender.send(EntryId::from(&plan.graph[position]));
                }
            })
        })
    }

    fn push_each(&self, built: Receiver<EntryId>, stop: &CancelToken) {
        for id in built.into_iter().take_while(|_| !stop.is_requested()) {
            for cache in &self.caches {
                if let Err(error) = self.push(&id, cache) {
                    let again = format!(
                        "`hstore cache push {} /{}` tries again",
                        cache.name,
                        id.hash().short()
                    );
                    self.session.warn(error.flatten().with_hints([again]));
                }
            }
        }
    }

    fn push(&self, id: &EntryId, cache: &Target) -> Result<()> {
        let (session, packages) = (self.session, self.session.packages()?);
        let built = session.lease()?.require(std::slice::from_ref(id))?;
        let options = PushOptions {
            key: &cache.key,
            force: false,
            private: false,
            is_restricted: &|name| permissions::is_restricted(&packages.permissions, name),
        };
        let finished = |entry: &Entry, pushed| match pushed {
            Pushed::Sent(_) => session.status("Pushed", format!("{entry} to `{}`", cache.name)),
            Pushed::Restricted | Pushed::Closed if entry.id() == id => session.note(format!(
                "{entry} is restricted, so only `cache push --private` sends it to `{}`",
                cache.name
            )),
            _ => {}
        };
        let report = |event| {
            if !matches!(event, hstore_store::cache::Event::Started { .. }) {
                session.report(Event::Cache(event));
            }
        };
        let closure = session.store()?.closure(&built)?;
        cache
            .destination
            .push_all(&closure, &options, &report, &finished)?;
        Ok(())
    }
}

/// The first of our keys that the cache's settings trust, or else our only one.
fn key_for(session: &Session, trusted: &[String]) -> Result<SecretKey> {
    let keys = Keys::in_home(session.home());
    let names = keys.names()?;
    for name in &names {
        let key = keys.secret(name)?;
        if names.len() == 1 || trusted.contains(&key.public().to_string()) {
            return Ok(key);
        }
    }
    let failure: Diagnostic = if names.is_empty() {
        diagnostic!(
            "a push must be signed, and you have no key",
            hint = "`hstore key generate NAME` makes one"
        )
    } else {
        diagnostic!(
            "you have several keys, and it trusts none of them",
            hint = "give one to `hstore cache add --key`"
        )
    };
    Err(failure.into())
}
