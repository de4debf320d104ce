//! CPU targets. They form a family tree, in which a CPU runs the code of all its ancestors.

use std::{fmt, str::FromStr, sync::LazyLock};

use archspec::{
    cpu::Microarchitecture,
    schema::{CompilerSet, MicroarchitecturesSchema},
};

use crate::{
    Name, Version, VersionSet,
    text::{stored_as_text, write_joined},
};

/// The highest levels that are chosen unasked, so that a login node's builds run on compute nodes.
/// Arm's is that of ThunderX2, which A64FX and every Neoverse core include.
const HIGHEST_DEFAULTS: [&str; 2] = ["x86_64_v3", "armv8.1a"];

fn find(name: &str) -> Option<&'static Microarchitecture> {
    Microarchitecture::known_targets()
        .get(name)
        .map(|target| &**target)
}

/// The name of every known target, sorted.
pub fn names() -> Vec<&'static str> {
    let mut names: Vec<_> = Microarchitecture::known_targets()
        .keys()
        .map(String::as_str)
        .collect();
    names.sort_unstable();
    names
}

/// Whether `name` is a known target.
pub fn is_known(name: &str) -> bool {
    find(name).is_some()
}

/// This machine's CPU.
pub fn host() -> Name {
    static HOST: LazyLock<Name> = LazyLock::new(|| {
        archspec::cpu::host().map_or(std::env::consts::ARCH.into(), |host| host.name().into())
    });
    HOST.clone()
}

/// `target` and its ancestors, most capable first.
pub fn lineage(target: &str) -> Vec<&'static str> {
    let Some(target) = find(target) else {
        return Vec::new();
    };
    let mut lineage: Vec<_> = target
        .ancestors()
        .iter()
        .map(|other| &**other)
        .chain([target])
        .collect();
    lineage.sort_by_key(|target| std::cmp::Reverse((target.ancestors().len(), target.name())));
    lineage.into_iter().map(Microarchitecture::name).collect()
}

/// The oldest ancestor, such as `x86_64` or `aarch64`.
pub fn family(target: &str) -> &str {
    find(target).map_or(target, |target| target.family().name())
}

/// The maker of the CPU, or `generic` for a level that several makers reach.
pub fn vendor(target: &str) -> &'static str {
    find(target).map_or("generic", Microarchitecture::vendor)
}

/// The instruction sets that the target has, sorted.
pub fn features(target: &str) -> Vec<String> {
    let mut features = Vec::from_iter(find(target).map(|t| t.all_features()).unwrap_or_default());
    features.sort_unstable();
    features
}

/// The target that builds on `host` get unless they ask for another.
pub fn default_for(host: &str) -> Name {
    let too_new = |target: &str| {
        let mut limits = HIGHEST_DEFAULTS.into_iter();
        limits.any(|limit| target != limit && runs(target, limit))
    };
    let mut generic = lineage(host)
        .into_iter()
        .filter(|target| vendor(target) == "generic");
    generic
        .find(|target| !too_new(target))
        .unwrap_or(host)
        .into()
}

/// Whether `cpu` runs code that was built for `target`.
pub fn runs(cpu: &str, target: &str) -> bool {
    cpu == target
        || find(cpu).is_some_and(|cpu| cpu.ancestors().iter().any(|other| other.name() == target))
}

/// The flags that make a compiler package build for `target`. They are empty for a compiler that
/// the tables do not cover, and `None` if this version of it is too old.
pub fn compiler_flags(target: &str, compiler: &str, version: &Version) -> Option<String> {
    let compiler = match compiler {
        "llvm" | "llvm-amdgpu" => "clang",
        "intel-oneapi-compilers" => "oneapi",
        "intel-oneapi-compilers-classic" => "intel",
        "acfl" => "arm",
        other => other,
    };
    let tables = &MicroarchitecturesSchema::schema().microarchitectures;
    let entries = match tables
        .get(target)
        .and_then(|table| table.compilers.as_ref()?.get(compiler))
    {
        Some(CompilerSet::Several(entries)) => entries.as_slice(),
        Some(CompilerSet::Single(entry)) => std::slice::from_ref(entry),
        None => return Some(String::new()),
    };
    let entry = entries.iter().find(|entry| {
        entry
            .versions
            .parse::<VersionSet>()
            .is_ok_and(|versions| versions.contains(version))
    })?;
    Some(
        entry
            .flags
            .replace("{name}", entry.name.as_deref().unwrap_or(target)),
    )
}

/// The targets that a spec admits: `zen3`, `x86_64_v3:` (it and its descendants), `:haswell`, or a
/// list of those.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct TargetSet(Vec<(Option<Name>, Option<Name>)>);

impl TargetSet {
    /// One target alone.
    pub fn single(target: &str) -> Self {
        Self(vec![(Some(target.into()), Some(target.into()))])
    }

    /// The target, if exactly one is named.
    pub fn as_single(&self) -> Option<&str> {
        match self.0.as_slice() {
            [(low, high)] if low == high => low.as_deref(),
            _ => None,
        }
    }

    /// Every target that it spells out.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .flat_map(|(low, high)| [low, high])
            .filter_map(Option::as_deref)
    }

    /// Whether it admits `target`.
    pub fn contains(&self, target: &str) -> bool {
        self.0.iter().any(|(low, high)| {
            low.as_ref().is_none_or(|low| runs(target, low))
                && high.as_ref().is_none_or(|high| runs(high, target))
        })
    }

    fn members(&self) -> Vec<&str> {
        let mut members: Vec<_> = self.names().filter(|name| !is_known(name)).collect();
        members.extend(names());
        members.retain(|target| self.contains(target));
        members
    }

    /// Whether `other` admits every target that this admits.
    pub fn satisfies(&self, other: &Self) -> bool {
        self.members().iter().all(|target| other.contains(target))
    }

    /// The targets that both admit, if there are any.
    pub fn intersection(&self, other: &Self) -> Option<Self> {
        if self.satisfies(other) {
            return Some(self.clone());
        }
        if other.satisfies(self) {
            return Some(other.clone());
        }
        let shared = self
            .members()
            .into_iter()
            .filter(|target| other.contains(target));
        let ranges: Vec<_> = shared.flat_map(|target| Self::single(target).0).collect();
        (!ranges.is_empty()).then_some(Self(ranges))
    }
}

impl FromStr for TargetSet {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let end = |name: &str| (!name.is_empty()).then(|| Name::from(name));
        let well_formed = |name: &str| {
            name.bytes()
                .all(|b| b.is_ascii_alphanumeric() || b"_.-".contains(&b))
        };
        let range = |range: &str| {
            let (low, high) = range.split_once(':').unwrap_or((range, range));
            if range.is_empty() || !well_formed(low) || !well_formed(high) {
                return Err(format!(
                    "`{text}` is not a target, a range of targets or a list of them"
                ));
            }
            Ok((end(low), end(high)))
        };
        text.split(',')
            .map(range)
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

impl fmt::Display for TargetSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ranges = self
            .0
            .iter()
            .map(|(low, high)| match [low, high].map(Option::as_deref) {
                [Some(low), Some(high)] if low == high => low.to_owned(),
                ends => ends.map(Option::unwrap_or_default).join(":"),
            });
        write_joined(f, ranges, ",")
    }
}

stored_as_text!(TargetSet);
