//! Ranges of versions, and unions of ranges.

use std::{cmp::Ordering, fmt, str::FromStr};

use super::{InvalidVersion, Version};
use crate::text::{stored_as_text, write_joined};

/// Consecutive versions.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum VersionRange {
    /// `=1.2`: that version, and not `1.2.1`.
    Exact(Version),
    /// `1.2:1.4`, which includes `1.4.9`. Either end may be open, and `1.2` means `1.2:1.2`.
    Between(Option<Version>, Option<Version>),
}

/// The upper end of a range: just above every key that starts with these bytes.
#[derive(PartialEq, Eq)]
struct Ceiling<'a>(&'a [u8]);

impl Ceiling<'_> {
    fn admits(&self, key: &[u8]) -> bool {
        first_difference(key, self.0).is_none_or(Ordering::is_lt)
    }
}

/// How two keys compare, unless one starts with the other. They are short and differ early, so
/// this loop takes a fraction of a call to `memcmp`.
fn first_difference(one: &[u8], other: &[u8]) -> Option<Ordering> {
    let mut pairs = one.iter().zip(other);
    pairs.find(|(a, b)| a != b).map(|(a, b)| a.cmp(b))
}

impl PartialOrd for Ceiling<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        let shared = self.0.len().min(other.0.len());
        let order = self.0[..shared].cmp(&other.0[..shared]);
        Some(order.then(other.0.len().cmp(&self.0.len())))
    }
}

impl VersionRange {
    /// The version that the range starts at, unless it is open below.
    pub fn low(&self) -> Option<&Version> {
        match self {
            Self::Exact(version) => Some(version),
            Self::Between(low, _) => low.as_ref(),
        }
    }

    /// The version that the range ends with, unless it is open above.
    pub fn high(&self) -> Option<&Version> {
        match self {
            Self::Exact(version) => Some(version),
            Self::Between(_, high) => high.as_ref(),
        }
    }

    /// Whether `version` lies in the range.
    pub fn contains(&self, version: &Version) -> bool {
        let (floor, key) = (self.floor(), version.key.as_slice());
        first_difference(floor, key).map_or(floor.len() <= key.len(), Ordering::is_lt)
            && self.ceiling().admits(key)
    }

    fn floor(&self) -> &[u8] {
        self.low().map_or(&[], |low| &low.key)
    }

    fn ceiling(&self) -> Ceiling<'_> {
        match self {
            Self::Exact(version) => Ceiling(&version.key),
            Self::Between(_, high) => Ceiling(high.as_ref().map_or(&[], Version::family)),
        }
    }

    fn covers(&self, other: &Self) -> bool {
        self.floor() <= other.floor() && other.ceiling() <= self.ceiling()
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.ceiling().admits(other.floor()) && other.ceiling().admits(self.floor())
    }

    fn intersection(&self, other: &Self) -> Option<Self> {
        if !self.overlaps(other) {
            return None;
        }
        Some(match (self, other) {
            (exact @ Self::Exact(_), _) | (_, exact @ Self::Exact(_)) => exact.clone(),
            _ => {
                let lower = if self.ceiling() <= other.ceiling() {
                    self
                } else {
                    other
                };
                Self::Between(self.low().max(other.low()).cloned(), lower.high().cloned())
            }
        })
    }
}

impl FromStr for VersionRange {
    type Err = InvalidVersion;

    fn from_str(text: &str) -> Result<Self, InvalidVersion> {
        let end = |text: &str| match text.trim().trim_start_matches('=') {
            "" => Ok(None),
            text => text.parse().map(Some),
        };
        if let Some((low, high)) = text.split_once(':') {
            let range = Self::Between(end(low)?, end(high)?);
            let inhabited = range.ceiling().admits(range.floor());
            return inhabited
                .then_some(range)
                .ok_or_else(|| InvalidVersion::EmptyRange(text.into()));
        }
        if let Some(exact) = text.strip_prefix('=') {
            return exact.parse().map(Self::Exact);
        }
        let version: Version = text.parse()?;
        Ok(Self::Between(Some(version.clone()), Some(version)))
    }
}

impl fmt::Display for VersionRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact(version) => write!(f, "={version}"),
            Self::Between(Some(low), Some(high)) if low == high => write!(f, "{low}"),
            Self::Between(low, high) => {
                let [low, high] = [low, high].map(|end| end.as_ref().map_or("", Version::as_str));
                write!(f, "{low}:{high}")
            }
        }
    }
}

/// The versions that a spec admits, such as `:1.8,1.10.2:`. It is never empty.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct VersionSet {
    /// Sorted and disjoint. No ranges stand for every version, which is the common case.
    ranges: Vec<VersionRange>,
}

static EVERYTHING: [VersionRange; 1] = [VersionRange::Between(None, None)];

impl VersionSet {
    /// Every version.
    pub const fn any() -> Self {
        Self { ranges: Vec::new() }
    }

    /// One version alone.
    pub fn exact(version: Version) -> Self {
        Self {
            ranges: vec![VersionRange::Exact(version)],
        }
    }

    /// The union of `ranges`, or `None` if there are none.
    pub fn from_ranges(mut ranges: Vec<VersionRange>) -> Option<Self> {
        if ranges.is_empty() {
            return None;
        }
        ranges.sort_by(|a, b| a.floor().cmp(b.floor()));
        ranges.dedup_by(|next, kept| {
            let merged = kept.overlaps(next);
            if merged && !kept.covers(next) {
                *kept = VersionRange::Between(kept.low().cloned(), next.high().cloned());
            }
            merged
        });
        Some(if ranges == EVERYTHING {
            Self::any()
        } else {
            Self { ranges }
        })
    }

    /// The ranges, oldest first.
    pub fn ranges(&self) -> &[VersionRange] {
        if self.is_any() {
            &EVERYTHING
        } else {
            &self.ranges
        }
    }

    /// Whether it admits every version.
    pub fn is_any(&self) -> bool {
        self.ranges.is_empty()
    }

    /// The version in `=1.2`.
    pub fn as_exact(&self) -> Option<&Version> {
        match self.ranges.as_slice() {
            [VersionRange::Exact(version)] => Some(version),
            _ => None,
        }
    }

    /// The version in `=1.2` or in `1.2`, for places where people write either to mean the first.
    pub fn as_single(&self) -> Option<&Version> {
        match self.ranges.as_slice() {
            [range] if range.low() == range.high() => range.low(),
            _ => None,
        }
    }

    /// Whether it admits `version`.
    pub fn contains(&self, version: &Version) -> bool {
        self.is_any() || self.ranges.iter().any(|range| range.contains(version))
    }

    /// Whether `other` admits every version that this admits.
    pub fn satisfies(&self, other: &Self) -> bool {
        self.ranges()
            .iter()
            .all(|ours| other.ranges().iter().any(|theirs| theirs.covers(ours)))
    }

    /// Whether some version is in both.
    pub fn intersects(&self, other: &Self) -> bool {
        self.ranges()
            .iter()
            .any(|ours| other.ranges().iter().any(|theirs| theirs.overlaps(ours)))
    }

    /// The versions that are in both, if there are any.
    pub fn intersection(&self, other: &Self) -> Option<Self> {
        let pieces = self.ranges().iter().flat_map(|ours| {
            other
                .ranges()
                .iter()
                .filter_map(move |theirs| ours.intersection(theirs))
        });
        Self::from_ranges(pieces.collect())
    }

    /// The versions that are in either.
    pub fn union(&self, other: &Self) -> Self {
        Self::from_ranges([self.ranges(), other.ranges()].concat()).unwrap_or_default()
    }
}

impl FromStr for VersionSet {
    type Err = InvalidVersion;

    fn from_str(text: &str) -> Result<Self, InvalidVersion> {
        let mut ranges = Vec::with_capacity(1);
        for range in text.split(',') {
            ranges.push(range.trim().parse()?);
        }
        Ok(Self::from_ranges(ranges).unwrap_or_default())
    }
}

impl fmt::Display for VersionSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_joined(f, self.ranges(), ",")
    }
}

stored_as_text!(VersionSet);
