//! `unify = "when_possible"`.

use insta::assert_snapshot;

use super::{mpi, tool};
use crate::site::Site;

/// `sim` needs an FFT library. `fftw` is the usual one, and with `+mpi` it needs an MPI.
fn site() -> Site {
    let fft = |name: &str| tool(name).body("provides('fftw-api')");
    super::site()
        .with(fft("fftw").body("variant('mpi', default=True)\ndepends_on('mpi', when='+mpi')"))
        .with(fft("amdfftw"))
        .with(tool("sim").depends_on("fftw-api").depends_on("mpi"))
        .with(tool("quick").depends_on("lib+fast"))
        .with(tool("slow").depends_on("lib~fast"))
        .with(tool("old").depends_on("lib@1"))
}

/// Each root, with all that lies beneath it and the variants that are on.
fn locked(site: &Site, roots: &str, flags: &str) -> String {
    site.write(
        "hstore.toml",
        format!("view = false\nunify = 'when_possible'\nroots = {roots}"),
    );
    let graph = site.json(&format!("lock --json {flags}"));
    let nodes = graph["nodes"].as_array().unwrap();
    let line = |root: &serde_json::Value| {
        let (mut found, mut words) = (vec![root.as_u64().unwrap()], Vec::new());
        while let Some(&position) = found.get(words.len()) {
            let node = &nodes[position as usize];
            let variants = node["variants"].as_object().unwrap().iter();
            let on: String = variants
                .filter(|(_, value)| **value == true)
                .map(|(name, _)| format!("+{name}"))
                .collect();
            let version = node["version"].as_str().unwrap();
            words.push(format!(
                "{}@{}{on}",
                node["name"].as_str().unwrap(),
                &version[..1]
            ));
            for edge in node["deps"].as_array().unwrap() {
                let below = edge["node"].as_u64().unwrap();
                found.extend((!found.contains(&below)).then_some(below));
            }
        }
        words.join(" ") + "\n"
    };
    graph["roots"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

#[test]
fn no_root_takes_a_provider_because_sharing_would_be_cheaper() {
    assert_snapshot!(locked(&site(), "['sim ^mpich', 'sim ^openmpi']", ""), @r"
    sim@1 fftw@1+mpi mpich@1
    sim@1 fftw@1+mpi openmpi@1
    ");
}

#[test]
fn a_root_meets_what_another_requires_in_any_order() {
    let site = site();
    assert_snapshot!(locked(&site, "['app', 'quick', 'sim ^mpich', 'old']", ""), @r"
    app@1 lib@1+fast mpich@1
    quick@1 lib@1+fast
    sim@1 fftw@1+mpi mpich@1
    old@1 lib@1+fast
    ");
    let forwards = site.locked();
    locked(&site, "['old', 'sim ^mpich', 'quick', 'app']", "--upgrade");
    assert_eq!(site.locked(), forwards);
}

#[test]
fn a_root_stays_as_it_is_where_others_disagree() {
    assert_snapshot!(locked(&site(), "['quick', 'app', 'slow', 'mpich', 'openmpi']", ""), @r"
    quick@1 lib@2+fast
    app@1 lib@2 openmpi@1
    slow@1 lib@2
    mpich@1
    openmpi@1
    ");
}

#[test]
fn a_root_gives_up_no_default_of_its_own_in_order_to_share() {
    let body =
        "variant('extra', default=True)\ndepends_on('lib')\nconflicts('^lib@1', when='+extra')";
    assert_snapshot!(locked(&site().with(tool("picky").body(body)), "['picky', 'old', 'quick']", ""), @r"
    picky@1+extra lib@2+fast
    old@1 lib@1+fast
    quick@1 lib@1+fast
    ");
}

#[test]
fn a_root_is_not_held_back_for_what_only_a_default_needs() {
    let body = "variant('compat', default=True)\ndepends_on('lib@1', when='+compat')";
    let site = site().with(tool("viewer").body(body));
    assert_eq!(
        locked(&site, "['lib', 'viewer']", ""),
        "lib@2\nviewer@1+compat lib@1\n"
    );
    assert_eq!(
        locked(&site, "['lib', 'viewer+compat']", "--upgrade"),
        "lib@1\nviewer@1+compat lib@1\n"
    );
}

#[test]
fn builds_that_differ_only_in_their_tools_are_one() {
    let site = site()
        .with(tool("maker").version("2.0").version("1.0"))
        .with(tool("base").needs("maker", "build"))
        .with(tool("first").depends_on("base").needs("maker@1", "build"))
        .with(tool("second").depends_on("base").needs("maker@2", "build"));
    locked(&site, "['first', 'second']", "");
    assert_eq!(
        site.locked().join(" "),
        "base@1.0 first@1.0 maker@1.0 maker@2.0 second@1.0"
    );
    site.ok("sync --locked");
    assert_snapshot!(locked(&site, "['base ^maker@1', 'base ^maker@2']", "--upgrade"), @r"
    base@1 maker@1
    base@1 maker@2
    ");
}

#[test]
fn a_new_root_changes_no_other() {
    let site = site().with(mpi("mvapich"));
    let hashes = |roots: &str, flags: &str| {
        locked(&site, roots, flags);
        let lock: toml::Table = site.lock_text().parse().unwrap();
        let roots = lock["root"].as_array().unwrap().iter();
        let old = roots.filter(|root| {
            ["sim", "app"]
                .iter()
                .any(|name| root["spec"].as_str().unwrap().starts_with(name))
        });
        old.map(|root| root["hashes"].clone()).collect::<Vec<_>>()
    };
    let matrix = "{matrix = [['sim', 'app'], ['^mpich', '^openmpi']]}";
    let before = hashes(&format!("[{matrix}]"), "");
    assert_eq!(before.len(), 4);
    for flags in ["", "--upgrade"] {
        assert_eq!(
            hashes(&format!("['amdfftw', 'mvapich', {matrix}]"), flags),
            before
        );
    }
    // Even one that it could share with stays until an upgrade.
    assert_eq!(hashes(&format!("['quick', {matrix}]"), ""), before);
    assert_ne!(hashes(&format!("['quick', {matrix}]"), "--upgrade"), before);
}

#[test]
fn a_root_with_no_answer_is_named() {
    let site = site();
    site.write(
        "spack.yaml",
        "spack:\n  concretizer: {unify: when_possible}\n  specs:\n  - app\n  - lib@3",
    );
    let told = site.told("lock");
    assert!(
        told.contains(
            "error: cannot lock the root at spack.yaml:5\n  caused by: cannot solve `lib@3`"
        ),
        "{told}"
    );
}
