//! What the index holds for one recipe, in three parts so that a solve decodes only the first two.

pub(crate) mod inputs;

use hstore_diagnostic::Diagnostic;
use hstore_solver::{Rules, VersionRule};
use hstore_spec::{Name, Version};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use self::inputs::Inputs;
use crate::Recipe;

/// The most that one record may decode to. The largest real one takes under 1 MiB.
const DECODED_LIMIT: usize = 128 << 20;

/// The outcome of one evaluation.
#[derive(Debug)]
pub(crate) struct Record {
    pub head: Head,
    bytes: Vec<u8>,
    /// Where the rules begin in `bytes`.
    body: usize,
}

/// What every reader needs.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Head {
    pub name: Name,
    /// The files and host facts that the rules depend on.
    pub inputs: Inputs,
    /// The virtuals, under any condition.
    pub provides: Vec<Name>,
    pub kind: Kind,
    rules_length: usize,
}

/// What a recipe turned out to be.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Kind {
    Package,
    /// It says `virtual = True`, and is there only to hold tests for a virtual's providers.
    Virtual,
    /// It does not load, for this reason.
    Broken(Diagnostic),
}

/// What a search shows of a recipe that loads.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct SearchText {
    pub version: Option<Version>,
    pub description: String,
    pub tags: Vec<Name>,
}

impl SearchText {
    fn of(recipe: &Recipe) -> Self {
        let rank = |rule: &&VersionRule| {
            (
                rule.deprecated,
                !rule.preferred,
                rule.version.is_develop(),
                rule.version.is_prerelease(),
            )
        };
        Self {
            version: recipe
                .rules
                .versions
                .iter()
                .min_by_key(rank)
                .map(|rule| rule.version.clone()),
            description: recipe.about.description.clone(),
            tags: recipe.rules.tags.clone(),
        }
    }
}

impl Record {
    /// `beside` watches the files that matter only to a build.
    pub(crate) fn loaded(inputs: Inputs, recipe: &Recipe, beside: &Inputs) -> Self {
        let virtuals = recipe.rules.provides.iter().flat_map(|rule| &rule.virtuals);
        let mut provides: Vec<_> = virtuals.filter_map(|spec| spec.name.clone()).collect();
        provides.sort_unstable();
        provides.dedup();
        let rules = encode(&*recipe.rules);
        let name = recipe.rules.name.clone();
        let head = Head {
            name,
            inputs,
            provides,
            kind: Kind::Package,
            rules_length: rules.len(),
        };
        Self::join(
            head,
            &[rules, encode(&(SearchText::of(recipe), beside, recipe))],
        )
    }

    /// A record that has only a head.
    pub(crate) fn bare(name: &str, inputs: Inputs, kind: Kind) -> Self {
        Self::join(
            Head {
                name: name.into(),
                inputs,
                provides: Vec::new(),
                kind,
                rules_length: 0,
            },
            &[],
        )
    }

    /// Why the recipe does not load.
    pub(crate) fn failure(&self) -> Option<&Diagnostic> {
        match &self.head.kind {
            Kind::Broken(cause) => Some(cause),
            Kind::Package | Kind::Virtual => None,
        }
    }

    fn join(head: Head, parts: &[Vec<u8>]) -> Self {
        let mut bytes = encode(&head);
        let body = bytes.len();
        parts.iter().for_each(|part| bytes.extend(part));
        Self { head, bytes, body }
    }

    pub(crate) fn from_bytes(bytes: Vec<u8>) -> Option<Self> {
        let (head, body) = decode_start(&bytes)?;
        Some(Self { head, bytes, body })
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(crate) fn rules(&self) -> Option<Rules> {
        decode(&self.bytes[self.body..])
    }

    /// The recipe without its rules, and what that part rests on.
    pub(crate) fn details(&self) -> Option<(Inputs, Recipe)> {
        decode::<(SearchText, _, _)>(self.tail()?).map(|(_, inputs, recipe)| (inputs, recipe))
    }

    pub(crate) fn search_text(&self) -> Option<SearchText> {
        decode(self.tail()?)
    }

    fn tail(&self) -> Option<&[u8]> {
        self.bytes[self.body..].get(self.head.rules_length..)
    }
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    // Only a path that is not UTF-8 could fail, and repositories and their listings have none.
    bincode::serde::encode_to_vec(value, bincode::config::standard())
        .expect("records can be encoded")
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    decode_start(bytes).map(|(value, _)| value)
}

fn decode_start<T: DeserializeOwned>(bytes: &[u8]) -> Option<(T, usize)> {
    let config = bincode::config::standard().with_limit::<DECODED_LIMIT>();
    bincode::serde::borrow_decode_from_slice(bytes, config).ok()
}
