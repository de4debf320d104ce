//! `hstore host list`: the base, the compilers and the externals.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hstore_builder::host::Installation;
use hstore_diagnostic::Result;
use hstore_ops::Session;
use hstore_ops::host::{label, name, place};
use hstore_spec::Name;
use serde::Serialize;

use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct List {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Listing<'a> {
    base: BaseJson<'a>,
    externals: Vec<ExternalJson<'a>>,
}

#[derive(Serialize)]
struct BaseJson<'a> {
    digest: &'a str,
    libc: &'a str,
    python: &'a Path,
    package_database: &'a str,
}

#[derive(Serialize)]
struct ExternalJson<'a> {
    name: &'a str,
    version: Option<&'a str>,
    spec: String,
    prefix: &'a Path,
    modules: &'a [String],
    compilers: &'a BTreeMap<Name, PathBuf>,
    declared: bool,
}

impl List {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let host = session.host()?;
        let (own, declared) = (host.externals(), session.declared_externals()?);
        if !self.json {
            return ui.table(own.iter().chain(&declared).map(row));
        }
        let base = host.base();
        let base = BaseJson {
            digest: &base.digest,
            libc: base.libc.as_str(),
            python: &base.python,
            package_database: base.database.name(),
        };
        let own = own
            .iter()
            .map(|installation| ExternalJson::new(installation, false));
        let declared = declared
            .iter()
            .map(|installation| ExternalJson::new(installation, true));
        ui.json(&Listing {
            base,
            externals: own.chain(declared).collect(),
        })
    }
}

fn row(installation: &Installation) -> [String; 3] {
    let languages: Vec<_> = installation
        .external
        .compilers
        .keys()
        .map(Name::as_str)
        .collect();
    let languages = if languages.is_empty() {
        String::new()
    } else {
        format!("compiles {}", languages.join(", "))
    };
    [
        label(installation),
        place(&installation.external),
        languages,
    ]
}

impl<'a> ExternalJson<'a> {
    fn new(installation: &'a Installation, declared: bool) -> Self {
        let Installation { spec, external } = installation;
        Self {
            name: name(installation),
            version: spec.versions.as_single().map(|version| version.as_str()),
            spec: spec.to_string(),
            prefix: &external.prefix,
            modules: &external.modules,
            compilers: &external.compilers,
            declared,
        }
    }
}
