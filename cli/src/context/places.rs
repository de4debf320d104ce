//! What the settings of a mirror and of a cache have in common: a name, an address and a way in.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use hstore_diagnostic::{Context as _, Diagnostic, Result, bail, diagnostic, ensure};
use hstore_store::format::PublicKey;
use hstore_store::transport::{Access, Location, Network, NetworkOptions};
use serde::Deserialize;
use toml_edit::DocumentMut;

use super::Context;
use crate::failure::Usage;
use crate::settings;

/// One table under `mirrors` or `caches`.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Place {
    pub(crate) url: String,
    /// Lower numbers are tried first, and names break ties.
    #[serde(default)]
    priority: i64,
    /// Switches off a place that a weaker layer of settings names.
    enabled: Option<bool>,
    token_variable: Option<String>,
    endpoint: Option<String>,
    region: Option<String>,
    aws_profile: Option<String>,
    /// For a cache: the public keys whose signatures are trusted.
    #[serde(default)]
    pub(crate) keys: Vec<String>,
    /// For a cache that is another home: whether its entries are used where they lie.
    #[serde(default)]
    pub(crate) in_place: bool,
    /// For a cache: whether to take only what was built in full isolation.
    #[serde(default)]
    pub(crate) isolated_only: bool,
}

/// How to get in, on the command line.
#[derive(clap::Args)]
#[command(next_help_heading = "Access")]
pub(crate) struct AccessFlags {
    /// The variable that holds a bearer token for a web server
    #[arg(long, value_name = "NAME")]
    token_variable: Option<String>,
    /// The address of an S3 service other than Amazon's
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
    /// The S3 region
    #[arg(long)]
    region: Option<String>,
    /// The section of the AWS files that holds the credentials
    #[arg(long, value_name = "NAME")]
    aws_profile: Option<String>,
}

/// The two tables of places.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Mirror,
    Cache,
}

impl Kind {
    pub(crate) fn table(self) -> &'static str {
        match self {
            Self::Mirror => "mirrors",
            Self::Cache => "caches",
        }
    }

    fn noun(self) -> &'static str {
        self.table().trim_end_matches('s')
    }

    /// The places that are switched on, in the order in which they are tried.
    pub(crate) fn places(self, context: &Context) -> Result<Vec<(String, Place)>> {
        let table: BTreeMap<String, Place> = context.settings.section(self.table())?;
        let mut places: Vec<_> = table
            .into_iter()
            .filter(|(_, place)| place.enabled != Some(false))
            .collect();
        places.sort_by_key(|(_, place)| place.priority);
        Ok(places)
    }

    pub(crate) fn location(self, context: &Context, name: &str, place: &Place) -> Result<Location> {
        let layer = context.settings.layer_of(&[self.table(), name, "url"]);
        let base = layer
            .map(|layer| layer.resolve(Path::new("")))
            .unwrap_or_default();
        Location::parse(&place.url, &base)
            .with_context(|| format!("cannot use the {} `{name}`", self.noun()))
    }

    pub(crate) fn access(self, context: &Context, name: &str, place: &Place) -> Access {
        let strength = |key| {
            let layer = context.settings.layer_of(&[self.table(), name, key])?;
            context
                .settings
                .layers()
                .iter()
                .position(|other| std::ptr::eq(other, layer))
        };
        // A project that points the user's mirror elsewhere must not be sent the user's token.
        let variable = place
            .token_variable
            .as_deref()
            .filter(|_| strength("token_variable") >= strength("url"));
        Access {
            token: variable.and_then(token),
            endpoint: place.endpoint.clone(),
            region: place.region.clone(),
            profile: place.aws_profile.clone(),
            environment: aws_environment(),
        }
    }

    /// The place that a word on the command line stands for, by name or by address.
    pub(crate) fn find(self, context: &Context, word: &str) -> Result<Option<(String, Place)>> {
        let location = typed_location(word).ok();
        let mut places = self.places(context)?;
        let by_name = places.iter().position(|(name, _)| name == word);
        let by_address = || {
            places.iter().position(|(name, place)| {
                place.url == word
                    || location.is_some() && self.location(context, name, place).ok() == location
            })
        };
        Ok(by_name
            .or_else(by_address)
            .map(|position| places.swap_remove(position)))
    }

    /// Where a command is to write: a place of the settings, or any other address.
    pub(crate) fn target(
        self,
        context: &Context,
        word: &str,
        flags: &AccessFlags,
    ) -> Result<(Location, Access)> {
        let (location, known) = match self.find(context, word)? {
            Some((name, place)) => (
                self.location(context, &name, &place)?,
                self.access(context, &name, &place),
            ),
            None => (typed_location(word)?, Access::default()),
        };
        Ok((location, flags.over(known)))
    }

    /// Records a place in the home's settings, after the others, and returns its name. `extend`
    /// writes what only this kind has. Adding an address again changes its place.
    pub(crate) fn add(
        self,
        context: &Context,
        url: &str,
        name: Option<&str>,
        flags: &AccessFlags,
        extend: impl FnOnce(&mut DocumentMut, &str) -> Result<()>,
    ) -> Result<String> {
        let places = self.places(context)?;
        let known = self.find(context, url)?.map(|(name, _)| name);
        let name = name
            .map(str::to_owned)
            .or(known)
            .unwrap_or_else(|| unused_name(url, &places));
        ensure!(
            !name.is_empty(),
            Usage(diagnostic!("a {} needs a name", self.noun()))
        );
        let is_new = places.iter().all(|(other, _)| *other != name);
        let priority = places
            .last()
            .filter(|_| is_new)
            .map(|(_, last)| last.priority.saturating_add(1));
        context.settings.edit(|document| {
            let mut set = |key, value| settings::set(document, &[self.table(), &name, key], value);
            set("url", url.into())?;
            priority
                .map(|priority| set("priority", priority.into()))
                .transpose()?;
            for (key, value) in flags.settings() {
                value.map(|value| set(key, value.into())).transpose()?;
            }
            extend(document, &name)
        })?;
        Ok(name)
    }

    pub(crate) fn remove(self, context: &Context, word: &str) -> Result<()> {
        let noun = self.noun();
        let Some((name, _)) = self.find(context, word)? else {
            bail!(
                "there is no {noun} `{word}`",
                hint = "`hstore {noun} list` shows them"
            );
        };
        let path = [self.table(), &name];
        if !context.settings.unset(&path)? {
            let origin = context
                .settings
                .layer_of(&path)
                .map(|layer| layer.origin.to_string());
            bail!(
                "the {noun} `{name}` is set in {}",
                origin.unwrap_or_default(),
                hint = "`hstore config set {}.{name}.enabled false` switches it off for you",
                self.table()
            );
        }
        context.ui.status("Removed", format!("the {noun} `{name}`"));
        Ok(())
    }
}

impl AccessFlags {
    fn settings(&self) -> [(&'static str, Option<&str>); 4] {
        [
            ("token_variable", self.token_variable.as_deref()),
            ("endpoint", self.endpoint.as_deref()),
            ("region", self.region.as_deref()),
            ("aws_profile", self.aws_profile.as_deref()),
        ]
    }

    pub(crate) fn over(&self, known: Access) -> Access {
        Access {
            token: self
                .token_variable
                .as_deref()
                .and_then(token)
                .or(known.token),
            endpoint: self.endpoint.clone().or(known.endpoint),
            region: self.region.clone().or(known.region),
            profile: self.aws_profile.clone().or(known.profile),
            environment: aws_environment(),
        }
    }
}

fn aws_environment() -> BTreeMap<String, String> {
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    variables
        .filter(|(name, _)| name == "HOME" || name.starts_with("AWS_"))
        .collect()
}

fn token(variable: &str) -> Option<String> {
    Some(
        settings::variable(variable)?
            .to_string_lossy()
            .trim()
            .to_owned(),
    )
}

/// An address from the command line.
pub(crate) fn typed_location(text: &str) -> Result<Location> {
    Location::parse(text, &std::env::current_dir().unwrap_or_default())
        .map_err(|error| Usage(Diagnostic::of(&error)).into())
}

/// How a typed address goes into the settings, where it must not depend on today's directory.
pub(crate) fn setting_for(text: &str, location: &Location) -> String {
    location
        .as_path()
        .map_or_else(|| text.trim().to_owned(), |path| path.display().to_string())
}

/// A name from the last part of an address.
fn unused_name(url: &str, places: &[(String, Place)]) -> String {
    let address = url.split('?').next().unwrap_or(url);
    let last = address
        .trim_end_matches('/')
        .rsplit(['/', '@'])
        .next()
        .unwrap_or_default();
    let stem = last.replace(
        |character: char| !character.is_ascii_alphanumeric() && character != '_',
        "-",
    );
    let numbered = (2..).map(|number| format!("{stem}-{number}"));
    let mut names = std::iter::once(stem.clone()).chain(numbered);
    names
        .find(|name| places.iter().all(|(other, _)| other != name))
        .expect("the numbers never end")
}

impl Context {
    /// The way to every server.
    pub(crate) fn network(&self) -> Result<Arc<Network>> {
        self.component(|| {
            let in_home = || Some(std::env::home_dir()?.join(".netrc"));
            Ok(Network::new(NetworkOptions {
                offline: self.settings.offline(),
                ca_file: self.settings.path("ca_file"),
                netrc: settings::variable("NETRC").map(Into::into).or_else(in_home),
            }))
        })
    }
}

pub(crate) fn trusted_keys(name: &str, place: &Place) -> Result<Vec<PublicKey>> {
    let keys = place.keys.iter().zip(1..).map(|(key, number)| {
        key.parse()
            .with_context(|| format!("cannot use key {number} of the cache `{name}`"))
    });
    keys.collect()
}
