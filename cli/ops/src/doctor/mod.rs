//! What works on this machine, and how to mend the rest.

mod filesystem;
mod machine;
mod redact;
mod trial;

use hstore_builder::host::{Change, Host, Installation, PackageDatabase, Python};
use hstore_builder::sandbox::{self, Refusal, Sandbox, Tier};
use hstore_config::KEYS;
use hstore_diagnostic::{Diagnostic, Error, Result};
use nix::unistd::{AccessFlags, access};

use crate::host::{label, place};
use crate::{Session, settings};

/// With less room than this, the base and one MPI may not fit.
const LITTLE_SPACE: u64 = 1 << 30;

const REPAIR: &str = "`hstore verify --repair` checks the whole home, and mends what it can";

/// Each language as recipes and as people name it, and gcc's program for it.
const LANGUAGES: [(&str, &str, &str); 3] = [
    ("c", "C", "gcc"),
    ("cxx", "C++", "g++"),
    ("fortran", "Fortran", "gfortran"),
];

/// How serious a finding is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    /// All is well.
    Ok,
    /// hstore works, with less than it could.
    Warning,
    /// Nothing can be built until this is mended.
    Error,
}

/// The result of one check.
pub struct Finding {
    /// What was checked, in one word.
    pub subject: &'static str,
    /// The worst that was found.
    pub status: Status,
    /// One line about it.
    pub summary: String,
    /// Each flaw.
    pub details: Vec<String>,
    /// How to mend them.
    pub hints: Vec<String>,
}

/// The results of all checks.
pub struct Report {
    /// The sandbox that builds would have.
    pub tier: Option<Tier>,
    /// The findings, in the order of the checks.
    pub findings: Vec<Finding>,
}

impl Finding {
    fn ok(subject: &'static str, summary: impl ToString) -> Self {
        Self {
            subject,
            status: Status::Ok,
            summary: summary.to_string(),
            details: Vec::new(),
            hints: Vec::new(),
        }
    }

    fn failed(subject: &'static str, error: impl Into<Error>) -> Self {
        let Diagnostic { message, hints } = error.into().describe();
        let mut lines = message
            .lines()
            .map(|line| line.strip_prefix("  ").unwrap_or(line).to_owned());
        Self {
            subject,
            status: Status::Error,
            summary: lines.next().unwrap_or_default(),
            details: lines.collect(),
            hints,
        }
    }

    fn flawed(mut self, status: Status, detail: impl ToString, hint: impl ToString) -> Self {
        self.status = self.status.max(status);
        self.details.push(detail.to_string());
        self.hints
            .extend(Some(hint.to_string()).filter(|hint| !self.hints.contains(hint)));
        self
    }
}

/// Checks the settings, and if they can be used, the machine.
pub fn diagnose(session: &Session) -> Result<Report> {
    let mistakes = KEYS
        .iter()
        .filter_map(|key| settings::check(session, key.name).err());
    let mut findings: Vec<_> = mistakes
        .map(|error| Finding::failed("settings", error))
        .collect();
    let tier = if findings.is_empty() {
        examine(session, &mut findings)?
    } else {
        None
    };
    Ok(Report { tier, findings })
}

/// The same, with a description of the machine and a trial of each compiler, for a bug report.
pub fn report(session: &Session) -> Result<Report> {
    let Report { tier, findings } = diagnose(session)?;
    let can_build = findings.iter().all(|it| it.status != Status::Error);
    let mut findings = Vec::from_iter(machine::describe(session).into_iter().chain(findings));
    if can_build {
        let compilers = compilers(&*session.host()?, &session.declared_externals()?);
        findings.extend(trial::run(session, &compilers));
    }
    redact::redact(&mut findings);
    Ok(Report { tier, findings })
}

/// Adds the findings about this machine, and returns the tier that builds would have.
fn examine(session: &Session, findings: &mut Vec<Finding>) -> Result<Option<Tier>> {
    let sandbox = Sandbox::detect(&session.sandbox_options()?);
    let working = sandbox.as_ref().ok().cloned();
    findings.extend([
        check_home(session),
        check_sandbox(sandbox),
        check_python(session),
    ]);
    let declared = session.declared_externals()?;
    match session.host() {
        Ok(host) => {
            // Linking is what finds the damage in a compiler's copy, so it comes first.
            let compilers = check_compilers(&host, &declared, working.as_ref());
            findings.extend([check_base(&host), compilers]);
            findings.extend(check_externals(&host, &declared));
        }
        Err(error) => findings.push(Finding::failed("base", error)),
    }
    Ok(working.map(|sandbox| sandbox.tier()))
}

fn check_home(session: &Session) -> Finding {
    const ELSEWHERE: &str = "set HSTORE_HOME to another directory";
    let home = session.home();
    let mut finding = Finding::ok("home", home.display());
    match session.store().map(|store| store.awkward_character()) {
        Ok(None) => {}
        Ok(Some(character)) => {
            let detail = format!("many build tools cannot bear the {character:?} in its path");
            finding = finding.flawed(Status::Warning, detail, ELSEWHERE);
        }
        Err(error) => return Finding::failed("home", error),
    }
    if filesystem::seems_purged(home) {
        finding = finding.flawed(
            Status::Warning,
            "it seems to lie on a scratch filesystem, where a purge deletes old files",
            "set HSTORE_HOME to a lasting directory; after a purge, run `hstore verify --repair`",
        );
    }
    let profiles = session.store().and_then(|store| Ok(store.profiles()?));
    for profile in profiles.unwrap_or_default() {
        if let Err(error) = profile.require_link() {
            finding = finding.flawed(Status::Warning, error, REPAIR);
        }
    }
    let nearest = home
        .ancestors()
        .find(|directory| directory.exists())
        .unwrap_or(home);
    if access(nearest, AccessFlags::W_OK).is_err() {
        return finding.flawed(
            Status::Error,
            format!("{} cannot be written", nearest.display()),
            ELSEWHERE,
        );
    }
    match nix::sys::statvfs::statvfs(nearest) {
        Ok(disk) if disk.flags().contains(nix::sys::statvfs::FsFlags::ST_NOEXEC) => finding.flawed(
            Status::Error,
            "its filesystem lets no program run",
            ELSEWHERE,
        ),
        Ok(disk) if disk.blocks_available() * disk.fragment_size() < LITTLE_SPACE => finding
            .flawed(
                Status::Warning,
                "less than 1 GiB is free",
                "`hstore gc` frees what is not in use",
            ),
        _ => finding,
    }
}

fn check_sandbox(sandbox: Result<Sandbox, sandbox::Error>) -> Finding {
    let with_refusals = |finding, status, refusals: &[Refusal]| {
        refusals.iter().fold(
            finding,
            |finding: Finding,
             Refusal {
                 tier,
                 cause,
                 remedy,
             }| { finding.flawed(status, format!("not {tier}: {cause}"), remedy) },
        )
    };
    let sandbox = match sandbox {
        Ok(sandbox) => sandbox,
        Err(sandbox::Error::Refused(refusals)) => {
            let mut finding = with_refusals(
                Finding::ok("sandbox", "unavailable"),
                Status::Error,
                &refusals,
            );
            finding
                .hints
                .push("`--sandbox=none` runs recipes and builds with all of your rights".into());
            return finding;
        }
        Err(error) => return Finding::failed("sandbox", error),
    };
    let effect = match sandbox.tier() {
        Tier::Namespaces => "builds see only what they declare",
        Tier::SharedNetwork => "builds see only what they declare, and can open no socket",
        Tier::Landlock => "builds see the whole system, but no home, and can open no socket",
        Tier::None => "recipes and builds run with all of your rights",
    };
    let mut finding = Finding::ok("sandbox", format!("{}: {effect}", sandbox.tier()));
    if sandbox.tier() == Tier::None {
        finding.status = Status::Warning;
    }
    with_refusals(finding, Status::Warning, sandbox.refusals())
}

fn check_python(session: &Session) -> Finding {
    match Python::find(session.config.python.as_deref()) {
        Ok(python) => Finding::ok("python", python.executable.display()),
        Err(error) => Finding::failed("python", error),
    }
}

fn check_base(host: &Host) -> Finding {
    if let Err(error) = host.check_base() {
        return Finding::failed("base", error);
    }
    let base = host.base();
    let source = match base.database {
        PackageDatabase::None => "with no package database".to_owned(),
        database => format!("through {}", database.name()),
    };
    let mut finding = Finding::ok("base", format!("glibc@{}, found {source}", base.libc));
    for copy in host.take_repaired() {
        let detail = format!("repaired {}, where {}", copy.title, copy.damage);
        finding = finding.flawed(Status::Warning, detail, REPAIR);
    }
    if !base.missing.is_empty() {
        let detail = format!("it lacks {}", base.missing.join(", "));
        finding = finding.flawed(
            Status::Warning,
            detail,
            "install what is missing, then run `hstore host refresh`",
        );
    }
    if base.libc != host.libc_version() {
        let detail = format!("this machine has glibc {}", host.libc_version());
        finding = finding.flawed(
            Status::Warning,
            detail,
            "`hstore host refresh` takes today's system",
        );
    }
    finding
}

fn compilers(host: &Host, declared: &[Installation]) -> Vec<Installation> {
    let mut compilers = [&host.externals(), declared].concat();
    compilers.retain(|installation| !installation.external.compilers.is_empty());
    compilers
}

fn check_compilers(host: &Host, declared: &[Installation], sandbox: Option<&Sandbox>) -> Finding {
    let compilers = compilers(host, declared);
    let names: Vec<_> = compilers.iter().map(label).collect();
    let mut finding = Finding::ok(
        "compilers",
        if names.is_empty() {
            "none".into()
        } else {
            names.join(", ")
        },
    );
    // Without a sandbox, no compiler may be run.
    if let Some(sandbox) = sandbox {
        let hint =
            "if it works in your shell, `hstore host refresh` takes its files as they are today";
        for detail in compilers
            .iter()
            .flat_map(|it| link_failures(host, it, sandbox))
        {
            finding = finding.flawed(Status::Warning, detail, hint);
        }
    }
    let lacking = LANGUAGES.into_iter().filter(|(language, ..)| {
        !compilers
            .iter()
            .any(|compiler| compiler.external.compilers.contains_key(*language))
    });
    lacking.fold(finding, |finding, (_, language, program)| {
        let hint = format!("install {program}, or declare a compiler with `hstore host add`");
        finding.flawed(
            Status::Warning,
            format!("there is none for {language}"),
            hint,
        )
    })
}

fn link_failures(host: &Host, compiler: &Installation, sandbox: &Sandbox) -> Vec<String> {
    let name = label(compiler);
    match host.check_linking(compiler, sandbox) {
        Ok(failures) => failures
            .iter()
            .map(|it| format!("{name} cannot link {}: {}", it.language, it.cause))
            .collect(),
        Err(error) => vec![format!("{name} cannot be tried: {error}")],
    }
}

fn check_externals(host: &Host, declared: &[Installation]) -> Option<Finding> {
    let finding = Finding::ok("externals", format!("{} declared", declared.len()));
    let finding = declared.iter().fold(finding, |finding, installation| {
        let (state, hint) = match host.check(installation) {
            Ok(None) => return finding,
            Ok(Some(Change::Files | Change::Interface)) => (
                "has changed",
                "`hstore host refresh` takes it as it is today, and lists its dependents",
            ),
            Ok(Some(Change::Gone)) | Err(_) => (
                "is not here",
                "`hstore host add` looks again, and `hstore host remove` forgets it",
            ),
        };
        finding.flawed(
            Status::Warning,
            format!(
                "{} {} {state}",
                label(installation),
                place(&installation.external)
            ),
            hint,
        )
    });
    (!declared.is_empty()).then_some(finding)
}
