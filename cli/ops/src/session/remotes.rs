//! The way to mirrors and caches.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use hstore_config::{Remote, RemoteKind, variable};
use hstore_diagnostic::{Context as _, Result};
use hstore_store::format::PublicKey;
use hstore_store::transport::{Access, Location, Network, NetworkOptions, Wait};

use super::{Session, once};
use crate::Event;

impl Session {
    /// The way to every server.
    pub(crate) fn network(&self) -> Result<Arc<Network>> {
        once(&self.opened.network, || {
            let in_home = || Some(std::env::home_dir()?.join(".netrc"));
            let reporter = Arc::clone(&self.reporter);
            let on_wait = move |wait| reporter.report(Event::Status("Waiting", describe(wait)));
            let seconds = self.config.network_timeout;
            Ok(Network::new(NetworkOptions {
                offline: self.config.offline,
                ca_file: self.config.ca_file.clone(),
                netrc: variable("NETRC").map(Into::into).or_else(in_home),
                timeout: seconds.map(|seconds| Duration::from_secs(seconds as u64)),
                on_wait: Some(Arc::new(on_wait)),
            }))
        })
    }
}

fn describe(wait: Wait) -> String {
    match wait {
        Wait::Silence { server, limit } => {
            format!("for {server} to answer, for up to {} s", limit.as_secs())
        }
        Wait::Pause { server, length } => format!("{} s, as {server} asks", length.as_secs()),
    }
}

pub(crate) fn location(kind: RemoteKind, remote: &Remote) -> Result<Location> {
    Location::parse(&remote.url, &remote.base)
        .with_context(|| format!("cannot use the {} `{}`", kind.noun(), remote.name))
}

pub(crate) fn access(remote: &Remote) -> Access {
    Access {
        token: remote.token_variable.as_deref().and_then(token),
        endpoint: remote.endpoint.clone(),
        region: remote.region.clone(),
        profile: remote.aws_profile.clone(),
        environment: aws_environment(),
    }
}

pub(crate) fn trusted_keys(cache: &Remote) -> Result<Vec<PublicKey>> {
    let keys = cache.keys.iter().zip(1..).map(|(key, number)| {
        key.parse()
            .with_context(|| format!("cannot use key {number} of the cache `{}`", cache.name))
    });
    keys.collect()
}

pub(crate) fn aws_environment() -> BTreeMap<String, String> {
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    variables
        .filter(|(name, _)| name == "HOME" || name.starts_with("AWS_"))
        .collect()
}

pub(crate) fn token(name: &str) -> Option<String> {
    Some(variable(name)?.to_string_lossy().trim().to_owned())
}
