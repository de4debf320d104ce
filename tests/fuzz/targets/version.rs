//! Versions and sets of them print back equal, and operations on sets agree with membership.

use hstore_spec::{Version, VersionSet};

pub(crate) fn check(bytes: &[u8]) {
    let text = &*String::from_utf8_lossy(bytes);
    let words = || text.split(' ').take(6);
    let versions: Vec<Version> = words().flat_map(str::parse).collect();
    let sets: Vec<VersionSet> = words().flat_map(str::parse).collect();
    for version in &versions {
        assert_eq!(version.to_string().parse().as_ref(), Ok(version));
        let alone = VersionSet::exact(version.clone());
        for other in &versions {
            assert_eq!(alone.contains(other), version == other);
        }
    }
    for first in &sets {
        for second in &sets {
            check_sets(first, second, &versions);
        }
    }
}

fn check_sets(first: &VersionSet, second: &VersionSet, versions: &[Version]) {
    let (both, either) = (first.intersection(second), first.union(second));
    assert_eq!(both.is_some(), first.intersects(second));
    assert!(first.satisfies(&either), "{first} in {either}");
    for set in both.iter().chain([first, &either]) {
        assert_eq!(set.to_string().parse().as_ref(), Ok(set));
    }
    for version in versions {
        let (in_first, in_second) = (first.contains(version), second.contains(version));
        let in_both = both.as_ref().is_some_and(|both| both.contains(version));
        assert_eq!(in_both, in_first && in_second, "{version}");
        assert_eq!(either.contains(version), in_first || in_second, "{version}");
        assert!(in_second || !in_first || !first.satisfies(second));
    }
}
