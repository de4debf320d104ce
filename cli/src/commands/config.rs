//! `hstore config`.

use std::path::Path;

use clap::{Args, Subcommand};
use hstore_diagnostic::Result;
use hstore_ops::Session;
use hstore_ops::settings::{self, Setting};
use serde::Serialize;
use toml::Value;

use crate::ui::Ui;

#[derive(Args)]
pub(crate) struct Config {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Action {
    /// Show every setting that is set, and where (the default)
    List,
    /// Print one setting
    Get {
        /// A name such as `jobs` or `packages.hdf5.variants`
        key: String,
    },
    /// Change a setting in the home's file
    Set {
        /// A name such as `jobs` or `packages.hdf5.variants`
        key: String,
        /// Plain text, or a TOML value such as `["mpich", "openmpi"]`
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Remove a setting from the home's file
    Unset {
        /// A name such as `jobs` or `packages.hdf5`
        key: String,
    },
    /// Print the path of the home's file
    Path,
}

#[derive(Serialize)]
struct SettingJson {
    key: String,
    value: Value,
    origin: String,
}

#[derive(Serialize)]
struct PathJson<'a> {
    path: &'a Path,
}

impl Config {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        match self.action.as_ref().unwrap_or(&Action::List) {
            Action::List => self.list(session, ui),
            Action::Get { key } => self.print(ui, settings::get(session, key)?.into()),
            Action::Set { key, value } => settings::set(session, key, value),
            Action::Unset { key } => settings::unset(session, key),
            Action::Path => {
                let path = session.config.settings.home_file();
                if self.json {
                    ui.json(&PathJson { path })
                } else {
                    ui.line(path.display())
                }
            }
        }
    }

    fn list(&self, session: &Session, ui: &Ui) -> Result<()> {
        let settings: Vec<SettingJson> = settings::list(session)
            .into_iter()
            .map(Into::into)
            .collect();
        if self.json {
            return ui.json(&settings);
        }
        if settings.is_empty() {
            ui.note("every setting has its default; `hstore config set KEY VALUE` changes one");
        }
        let row = |setting: SettingJson| {
            [
                format!("{} = {}", setting.key, setting.value),
                format!("# {}", setting.origin),
            ]
        };
        ui.table(settings.into_iter().map(row))
    }

    fn print(&self, ui: &Ui, setting: SettingJson) -> Result<()> {
        if self.json {
            return ui.json(&setting);
        }
        match setting.value {
            Value::String(text) => ui.line(text),
            Value::Table(table) => ui.write(table.to_string().as_bytes()),
            value => ui.line(value),
        }
    }
}

impl From<Setting> for SettingJson {
    fn from(Setting { key, value, origin }: Setting) -> Self {
        Self { key, value, origin }
    }
}
