//! Any build file can be surveyed, and an edit to any recipe only adds what it was given.

use hstore_author::survey::{BuildSystem, Survey};
use hstore_author::{names, releases::Sample, text};

const FILES: [(BuildSystem, &[&str]); 4] = [
    (BuildSystem::Autotools, &["configure.ac", "configure"]),
    (BuildSystem::CMake, &["CMakeLists.txt", "LICENSE"]),
    (BuildSystem::Meson, &["meson.build", "meson.options"]),
    (
        BuildSystem::Python,
        &["pyproject.toml", "PKG-INFO", "setup.py", "setup.cfg"],
    ),
];

pub(crate) fn check(bytes: &[u8]) {
    let scratch = tempfile::tempdir().unwrap();
    for (system, files) in FILES {
        for file in files {
            fs_err::write(scratch.path().join(file), bytes).unwrap();
        }
        let survey = Survey::of(scratch.path(), Some(system));
        assert!((survey.needs.iter()).all(|need| !need.name.contains(['"', '\\', '\n'])));
    }

    let (recipe, version) = (&*String::from_utf8_lossy(bytes), "1.2".parse().unwrap());
    if let Some(edited) = text::add_version(recipe, &version, "NEW") {
        let kept = edited.lines().filter(|line| line.trim() != "NEW");
        assert!(kept.count() <= recipe.lines().count() + 1 && edited.contains("NEW"));
    }
    if let Some(edited) = text::set_checksum(recipe, "1.2", "abc") {
        assert!(edited.contains("sha256=\"abc\""));
    }
    let (url, link) = recipe.split_once('\n').unwrap_or((recipe, recipe));
    names::in_url(url);
    if let Some(sample) = Sample::new(url, &version) {
        assert!(!sample.listings().0.is_empty());
        sample.version_in(link);
    }
}
