//! Checking a home, and mending it.
//!
//! A damaged entry is taken for missing, and realised again under the same hash. It stays where it
//! is until its replacement is ready.

mod entries;
mod in_place;
mod inputs;
mod keys;
mod modules;
mod relocate;

use hstore_diagnostic::{Context as _, Result, diagnostic, ensure};
use hstore_spec::Spec;
use hstore_store::profile::Profile;
use hstore_store::uninstalled::Uninstalled;
use hstore_store::verify::{self, Problem};
use hstore_store::{EntryId, Store};

pub use self::relocate::relocate;
use crate::profile::flag_for;
use crate::realise::BuildOptions;
use crate::words::{count, label};
use crate::{Session, query};

/// What was looked at, and what was found.
#[derive(Default)]
pub struct Findings {
    /// How many entries were read.
    pub entries: usize,
    /// How many generations were read.
    pub generations: usize,
    /// How many entries were passed over, since their owners have closed them to us.
    pub closed: usize,
    /// What is wrong, each after what it is mended from.
    pub flaws: Vec<Flaw>,
}

/// Something that is wrong.
pub struct Flaw {
    /// Its kind, in one word.
    pub kind: &'static str,
    /// What it is about.
    pub subject: String,
    /// What is wrong with that.
    pub message: String,
    remedy: Remedy,
}

enum Remedy {
    /// Download or build an entry.
    Restore(EntryId),
    /// Make the store's links again, which is done once for all of them.
    Link,
    /// Give another build to what needs one that is gone, which is done once for each pin and profile.
    Replace(Uninstalled),
    /// Anything else.
    Run(Box<Mend>),
}

type Mend = dyn Fn(&Session) -> Result<()>;

impl Flaw {
    fn new(
        kind: &'static str,
        subject: impl ToString,
        message: impl ToString,
        mend: impl Fn(&Session) -> Result<()> + 'static,
    ) -> Self {
        Self {
            kind,
            subject: subject.to_string(),
            message: message.to_string(),
            remedy: Remedy::Run(Box::new(mend)),
        }
    }
}

/// Checks the entries that meet `specs` and what they refer to, or with no specs the whole home.
pub fn verify(session: &Session, specs: &[Spec]) -> Result<Findings> {
    let store = session.store()?;
    if !specs.is_empty() {
        let mut entries = Vec::new();
        for spec in specs {
            let found = query::installed(session, spec)?;
            ensure!(
                !found.is_empty(),
                "no installed entry meets `{spec}`",
                hint = "`hstore verify` checks the whole store"
            );
            entries.extend(found);
        }
        let entries = store.closure(&entries)?;
        return Ok(in_place::check(verify::check_entries(&entries)?, &entries).into());
    }
    let mut found = verify::check(&store)?;
    if !session.spack()?.is_empty() {
        found = in_place::check(found, &store.entries()?);
    }
    let mut findings = Findings::from(found);
    findings.flaws.splice(0..0, inputs::check(session)?);
    findings.flaws.extend(keys::check(session)?);
    findings.flaws.extend(modules::check(session));
    Ok(findings)
}

/// The same, but mends what it can first. Returns what is left.
pub fn repair(session: &Session, specs: &[Spec], options: &BuildOptions) -> Result<Findings> {
    // All else is judged by the settings.
    if session.config.settings.has_lost_home_file() {
        let settings = &session.config.settings;
        settings.restore_home_file()?;
        let file = settings.home_file().display();
        session.status("Repaired", format!("{file}, as a command last left it"));
        return repair(&session.reloaded()?, specs, options);
    }
    let mut findings = verify(session, specs)?;
    // Restoring an entry can bring to light what only its record knew of.
    while mend_all(session, &findings.flaws, options)? {
        let earlier = std::mem::replace(&mut findings, verify(session, specs)?);
        let describe = |flaw: &Flaw| (flaw.kind, flaw.subject.clone());
        if (earlier.flaws.iter().map(describe)).eq(findings.flaws.iter().map(describe)) {
            break;
        }
    }
    if specs.is_empty() && findings.entries > 0 {
        // What was missing did no harm yet, and a home that cannot be written is sound without it.
        if let Err(error) = restore_copies(session) {
            tracing::info!("the second copies of links stay as they are: {error}");
        }
    }
    Ok(findings)
}

/// Mends what it can, says why it cannot mend the rest, and returns whether it mended anything.
fn mend_all(session: &Session, flaws: &[Flaw], options: &BuildOptions) -> Result<bool> {
    let store = session.store()?;
    if flaws.iter().any(|it| matches!(it.remedy, Remedy::Link)) {
        restore_links(session)?;
    }
    // The graphs come first: an entry that is distrusted no longer shows its record.
    let mut graphs = Vec::new();
    for id in flaws.iter().filter_map(lost_entry) {
        graphs.push(entries::recorded_graph(&store, id)?);
    }
    distrust(&store, flaws, true);
    let (mut graphs, mut mended) = (graphs.into_iter(), false);
    let mut report = |subject: String, outcome: Result<()>| match outcome {
        Ok(()) => {
            session.status("Repaired", subject);
            mended = true;
        }
        Err(error) => session.error(&error),
    };
    let mut uninstalled = Vec::new();
    for flaw in flaws {
        let (subject, outcome) = match &flaw.remedy {
            Remedy::Restore(id) => {
                let outcome = entries::restore(session, id, graphs.next().flatten(), options);
                if graphs.len() == 0 {
                    distrust(&store, flaws, false);
                }
                let name = label(id);
                let outcome = outcome.with_context(|| format!("cannot restore {name}"));
                (name, outcome)
            }
            Remedy::Link => (format!("the link of {}", flaw.subject), Ok(())),
            Remedy::Run(mend) => (flaw.subject.clone(), mend(session)),
            Remedy::Replace(gone) => {
                uninstalled.push(gone);
                continue;
            }
        };
        report(subject, outcome);
    }
    in_place::replace_uninstalled(session, &uninstalled, options, report);
    Ok(mended)
}

fn restore_copies(session: &Session) -> Result<()> {
    restore_links(session)?;
    for profile in session.store()?.profiles()? {
        profile.repair_copy_of_link()?;
    }
    keys::announce(session)
}

fn restore_links(session: &Session) -> Result<()> {
    Ok(verify::restore_links(&session.lease()?)?)
}

fn distrust(store: &Store, flaws: &[Flaw], is_distrusted: bool) {
    for id in flaws.iter().filter_map(lost_entry) {
        store.distrust(id.hash(), is_distrusted);
    }
}

fn lost_entry(flaw: &Flaw) -> Option<&EntryId> {
    match &flaw.remedy {
        Remedy::Restore(id) => Some(id),
        _ => None,
    }
}

fn title(id: &EntryId) -> String {
    format!("{} /{}", label(id), id.hash().short())
}

impl From<verify::Findings> for Findings {
    fn from(found: verify::Findings) -> Self {
        Self {
            entries: found.entries,
            generations: found.generations,
            closed: found.closed,
            flaws: found.problems.into_iter().map(Flaw::from).collect(),
        }
    }
}

impl From<Problem> for Flaw {
    fn from(problem: Problem) -> Self {
        let lost = |kind, id: EntryId, message: &str| Self {
            kind,
            subject: title(&id),
            message: message.into(),
            remedy: Remedy::Restore(id),
        };
        let unlinked = |subject, message: &str| Self {
            kind: "link",
            subject,
            message: message.into(),
            remedy: Remedy::Link,
        };
        match problem {
            Problem::Altered(id) => lost("altered", id, "its files have changed"),
            Problem::Unreadable(id) => lost("unreadable", id, "its record is damaged"),
            Problem::Missing { id, needed_by } => lost(
                "missing",
                id,
                &format!("it is gone, and {needed_by} needs it"),
            ),
            Problem::Unlinked(id) => unlinked(title(&id), "the link that makes it valid is gone"),
            Problem::Pin(id) => unlinked(format!("the pin {}", title(&id)), "its link is gone"),
            Problem::StoreLink(link) => {
                unlinked("the store".into(), &format!("{} is gone", link.display()))
            }
            Problem::Uninstalled(gone) => Self {
                kind: "uninstalled",
                subject: title(gone.entry.id()),
                message: format!(
                    "Spack has uninstalled it, and it is needed by {}",
                    gone.holders()
                ),
                remedy: Remedy::Replace(gone),
            },
            Problem::ChangedInPlace(entry, file) => Self::new(
                "altered",
                title(entry.id()),
                format!("{} is not as Spack installed it", file.display()),
                move |_| Err(in_place::beyond_repair(&entry)),
            ),
            Problem::Stranded(entry) => Self::new(
                "stranded",
                title(entry.id()),
                "it names an entry that another store has collected",
                move |session| Ok(session.lease()?.copy(&entry)?.replace().map(drop)?),
            ),
            Problem::Generation(profile, number) => Self::new(
                "generation",
                format!("generation {number} of `{}`", profile.name()),
                "its manifest or its links are damaged",
                move |session| repair_generation(session, &profile, number),
            ),
            Problem::Dangling(profile) => Self::new(
                "profile",
                format!("the profile `{}`", profile.name()),
                match profile.current_number() {
                    Ok(None) => "the link to its current generation is gone",
                    _ => "its current generation is gone",
                },
                move |session| repair_profile(session, &profile),
            ),
            Problem::Debris(path) => Self::new(
                "debris",
                path.display().to_string(),
                "it is no entry, and nobody is building it",
                move |session| Ok(verify::remove_debris(&session.store()?, &path)?),
            ),
        }
    }
}

fn repair_generation(session: &Session, profile: &Profile, number: u64) -> Result<()> {
    let lost = profile.repair(&session.lease()?, number)?;
    if let Some(first) = lost.first() {
        session.warn(diagnostic!(
            "generation {number} of `{}` has lost {} that its project wrote, such as {}",
            profile.name(),
            count(lost.len(), "file", "files"),
            first.display(),
            hint = "`hstore module refresh{}` writes a generation that has them",
            flag_for(profile)
        ));
    }
    Ok(())
}

fn repair_profile(session: &Session, profile: &Profile) -> Result<()> {
    let (name, gone) = (profile.name(), profile.current_number()?);
    let state = match profile.repair_link()? {
        Some(number) => format!("`{name}` is at generation {number}"),
        None => format!("`{name}` is empty"),
    };
    match gone {
        Some(number) => session.warn(format!("generation {number} is lost, so {state}")),
        None => session.note(state),
    }
    Ok(())
}
