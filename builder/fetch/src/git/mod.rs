//! Running git. Every run goes through a [`Runner`], so all get the same settings.

mod checkouts;
mod remote;
mod work_tree;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use hstore_store::transport::{self, Network};
use tempfile::NamedTempFile;

pub use self::checkouts::{CheckoutError, Checkouts};
pub(crate) use self::remote::Remote;
pub use self::work_tree::WorkTree;
use crate::tool::{self, ToolError};

/// The user's own settings still give proxies and logins. These would change the files of a
/// checkout, run programs, or wait for ever.
const FIXED_SETTINGS: [&str; 8] = [
    "core.autocrlf=false",
    "core.eol=lf",
    "core.symlinks=true",
    "core.attributesFile=/dev/null",
    "core.hooksPath=/dev/null",
    "core.fsmonitor=",
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=60",
];

/// What points git at another repository, in whose hook hstore may be running.
const REPOSITORY_VARIABLES: [&str; 4] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
];

const AUTHORITIES_VARIABLE: &str = "GIT_SSL_CAINFO";

/// Whether `text` is the full name of a commit.
pub fn is_full_commit(text: &str) -> bool {
    matches!(text.len(), 40 | 64)
        && text
            .bytes()
            .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// Whether `text` is a commit's name, in full or cut short.
pub(crate) fn is_commit(text: &str) -> bool {
    (4..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// A repository's address without any login in it.
pub fn redact(address: &str) -> String {
    match url::Url::parse(address) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => transport::redact(&url),
        _ => address.to_owned(),
    }
}

/// Where git may go. Addresses come from strangers, and some of git's protocols run programs.
#[derive(Clone, Copy)]
pub(crate) enum Reach {
    ThisMachine,
    Servers,
    Anywhere,
}

/// The settings of some runs of git.
pub(crate) struct Runner {
    reach: Reach,
    may_prompt: bool,
    /// git takes one file of authorities in place of the system's, so this one holds both.
    authorities: Option<NamedTempFile>,
}

impl Runner {
    /// For repositories on this machine.
    pub(crate) fn local() -> Self {
        Self {
            reach: Reach::ThisMachine,
            may_prompt: false,
            authorities: None,
        }
    }

    pub(crate) fn new(network: &Network, reach: Reach) -> Result<Self, ToolError> {
        let mut runner = Self::local();
        if network.is_offline() || matches!(reach, Reach::ThisMachine) {
            return Ok(runner);
        }
        if let Some(file) = network.ca_file() {
            runner.authorities = Some(runner.authorities_with(file)?);
        }
        Ok(Self { reach, ..runner })
    }

    /// Lets git ask for a login on the terminal, which only suits one run at a time.
    pub(crate) fn with_prompts(self) -> Self {
        Self {
            may_prompt: true,
            ..self
        }
    }

    /// Runs git in `directory`, and returns what it printed.
    pub(crate) fn run(&self, directory: &Path, arguments: &[&str]) -> Result<String, ToolError> {
        tool::run(self.command(directory).args(arguments))
    }

    pub(crate) fn command(&self, directory: &Path) -> Command {
        let mut command = Command::new("git");
        command.current_dir(directory);
        for variable in REPOSITORY_VARIABLES {
            command.env_remove(variable);
        }
        let protocols = match self.reach {
            Reach::ThisMachine => "file",
            Reach::Servers => "git:http:https:ssh",
            Reach::Anywhere => "file:git:http:https:ssh",
        };
        command.env("GIT_ALLOW_PROTOCOL", protocols);
        if !self.may_prompt {
            command.env("GIT_TERMINAL_PROMPT", "0");
        }
        if let Some(file) = &self.authorities {
            command.env(AUTHORITIES_VARIABLE, file.path());
        }
        command.args(FIXED_SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        command
    }

    /// A file of the authorities that git would trust anyway, and of those in `ca_file`.
    fn authorities_with(&self, ca_file: &Path) -> Result<NamedTempFile, ToolError> {
        let configured = || {
            let query = ["config", "--path", "--get", "http.sslCAInfo"];
            self.run(Path::new("/"), &query).ok().map(PathBuf::from)
        };
        let own = std::env::var_os(AUTHORITIES_VARIABLE).map(PathBuf::from);
        let mut bundle = NamedTempFile::new()?;
        bundle.write_all(&crate::authorities(Some(ca_file), own.or_else(configured))?)?;
        Ok(bundle)
    }
}
