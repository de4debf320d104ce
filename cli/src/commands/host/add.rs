//! `hstore host add`: finds packages on the host, and declares them as externals.

use std::path::PathBuf;

use hstore_diagnostic::Result;
use hstore_ops::host::{self, AddOptions};
use hstore_ops::{Session, project};
use hstore_spec::{LANGUAGES, Name};

use crate::arguments::parse_specs;
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Add {
    /// Packages to look for. A version or a variant is taken on trust where the recipe cannot tell
    #[arg(required = true, value_name = "PACKAGE")]
    specs: Vec<String>,
    /// Look only in this prefix
    #[arg(long, value_name = "DIR")]
    prefix: Option<PathBuf>,
    /// Load this module first, and for every build that uses the package
    #[arg(long = "module", value_name = "MODULE")]
    modules: Vec<String>,
    /// Count this file or directory as part of a package in a shared prefix such as /usr
    #[arg(long = "file", value_name = "PATH")]
    files: Vec<PathBuf>,
    /// Use this program for a language, such as `c=cc` or `fortran=ftn`
    #[arg(long = "compiler", value_name = "LANGUAGE=PROGRAM", value_parser = parse_compiler)]
    compilers: Vec<(Name, PathBuf)>,
}

impl Add {
    pub(super) fn run(self, session: &Session, _ui: &Ui) -> Result<()> {
        let options = AddOptions {
            prefix: self.prefix,
            modules: self.modules,
            files: self.files,
            compilers: self.compilers,
        };
        // The recipe that recognises a package may be in a repository that only the lock names.
        let here = project::session_with_recipes_here(session)?;
        host::add(
            here.as_ref().unwrap_or(session),
            &parse_specs(&self.specs)?,
            options,
        )
    }
}

fn parse_compiler(text: &str) -> Result<(Name, PathBuf), String> {
    match text.split_once('=') {
        Some((language, program)) if LANGUAGES.contains(&language) && !program.is_empty() => {
            let program = if program.contains('/') {
                std::path::absolute(program)
            } else {
                Ok(program.into())
            };
            Ok((language.into(), program.map_err(|error| error.to_string())?))
        }
        _ => Err(format!("the languages are {}", LANGUAGES.join(", "))),
    }
}
