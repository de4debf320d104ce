//! The `[slurm]` table.

use std::num::NonZeroUsize;

use serde::Deserialize;

/// What each job asks of Slurm. Whatever is left out takes the site's default.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// `--partition`.
    pub partition: Option<String>,
    /// `--account`.
    pub account: Option<String>,
    /// `--time`.
    pub time: Option<Amount>,
    /// `--mem`.
    pub memory: Option<Amount>,
    /// `--cpus-per-task`.
    pub cpus: Option<NonZeroUsize>,
    /// More options for `sbatch`.
    pub options: Vec<String>,
    /// How many of our jobs may be queued or running at once.
    pub max_jobs: NonZeroUsize,
}

/// A quantity as Slurm writes it: a number in its usual unit, or text such as `2:00:00` or `8G`.
#[derive(Clone, Debug, Deserialize)]
#[serde(
    untagged,
    expecting = "expected a number, or text between quotes such as \"2:00:00\" or \"8G\""
)]
pub enum Amount {
    /// Minutes or megabytes.
    Number(u64),
    /// Anything else that Slurm understands.
    Text(String),
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            partition: None,
            account: None,
            time: None,
            memory: None,
            cpus: None,
            options: Vec::new(),
            max_jobs: const { NonZeroUsize::new(100).unwrap() },
        }
    }
}

impl Settings {
    pub(super) fn sbatch_options(&self) -> Vec<String> {
        let amount = |amount: &Amount| match amount {
            Amount::Number(number) => number.to_string(),
            Amount::Text(text) => text.clone(),
        };
        let named = [
            ("nodes", Some("1".to_owned())),
            ("ntasks", Some("1".to_owned())),
            ("partition", self.partition.clone()),
            ("account", self.account.clone()),
            ("time", self.time.as_ref().map(amount)),
            ("mem", self.memory.as_ref().map(amount)),
            ("cpus-per-task", self.cpus.map(|cpus| cpus.to_string())),
        ];
        let named = named
            .into_iter()
            .filter_map(|(name, value)| Some(format!("--{name}={}", value?)));
        named.chain(self.options.iter().cloned()).collect()
    }
}
