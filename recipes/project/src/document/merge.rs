//! Laying one file over another.

use std::collections::HashMap;

use super::{Entry, Kind, Value};

/// How a key meets the same key of a weaker layer. Spack marks this at the end of the key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Merge {
    /// `key:`. Maps merge, the stronger list goes first, and the stronger text wins.
    Usual,
    /// `key::`
    Replace,
    /// `key+:`. Text too goes before the weaker text.
    Prepend,
    /// `key-:`
    Append,
}

impl Merge {
    /// Splits a key as written into the key itself and its merge mark.
    pub(super) fn split(written: &str) -> (&str, Self) {
        // A key that is a spec may itself end in a mark, as `zlib@1.2:` and `languages=c++` do.
        if written.contains(['@', '=']) {
            return (written, Self::Usual);
        }
        let merge = match written.as_bytes() {
            [_, .., b':'] => Self::Replace,
            [_, .., b'+'] => Self::Prepend,
            [_, .., b'-'] => Self::Append,
            _ => return (written, Self::Usual),
        };
        (&written[..written.len() - 1], merge)
    }
}

impl Value {
    /// This value laid over a weaker one.
    pub(crate) fn over(self, weaker: Value) -> Value {
        self.merged(weaker, Merge::Usual)
    }

    fn merged(self, weaker: Value, merge: Merge) -> Value {
        let kind = match (self.kind, weaker.kind, merge) {
            (strong, _, Merge::Replace) => strong,
            (Kind::Empty, kind, _) => {
                return Value {
                    kind,
                    place: weaker.place,
                    is_quoted: weaker.is_quoted,
                };
            }
            (Kind::Map(strong), Kind::Map(weak), _) => Kind::Map(merge_maps(strong, weak)),
            (Kind::List(strong), Kind::List(weak), Merge::Append) => {
                Kind::List([weak, strong].concat())
            }
            (Kind::List(strong), Kind::List(weak), _) => Kind::List([strong, weak].concat()),
            (Kind::Text(strong), Kind::Text(weak), Merge::Prepend) => Kind::Text(strong + &weak),
            (Kind::Text(strong), Kind::Text(weak), Merge::Append) => Kind::Text(weak + &strong),
            (strong, _, _) => strong,
        };
        Value {
            kind,
            place: self.place,
            is_quoted: self.is_quoted,
        }
    }
}

/// The stronger map's keys come first, since order ranks repositories and projections.
fn merge_maps(strong: Vec<Entry>, weak: Vec<Entry>) -> Vec<Entry> {
    let keys = weak.iter().map(|entry| entry.key.clone());
    let positions: HashMap<_, _> = keys.zip(0..).collect();
    let mut weak: Vec<_> = weak.into_iter().map(Some).collect();
    let mut merged = Vec::with_capacity(strong.len() + weak.len());
    for mut entry in strong {
        if let Some(other) = positions
            .get(&entry.key)
            .and_then(|&at: &usize| weak[at].take())
        {
            entry.value = entry.value.merged(other.value, entry.merge);
            // What the weaker layer hid stays hidden from still weaker ones.
            if other.merge == Merge::Replace {
                entry.merge = Merge::Replace;
            }
        }
        merged.push(entry);
    }
    merged.extend(weak.into_iter().flatten());
    merged
}
