use insta::assert_snapshot;

use crate::{files, texts, yaml};

#[test]
fn the_includer_then_the_earlier_include_wins() {
    let policy = files(&[
        (
            "spack.yaml",
            "spack:\n  include: [$SITE, '${os}.yaml']\n  packages:\n    a: {version: [1]}",
        ),
        (
            "site/packages.yaml",
            "packages:\n  a: {version: [2], variants: +first}",
        ),
        ("site/notes.yaml", "not: [settings"),
        (
            "rhel8.yaml",
            "include: [deep/more.yaml]\npackages:\n  a: {version: [3], variants: +second}",
        ),
        (
            "deep/more.yaml",
            "packages:\n  a: {version: [4], buildable: no}",
        ),
    ])
    .policy();
    let own = &policy.packages["a"];
    assert_eq!(texts(&own.versions), ["1", "2", "3", "4"]);
    assert_eq!(own.variants.to_string(), "+first");
    assert!(!own.buildable.as_ref().unwrap().value);
}

#[test]
fn marks_on_a_key_replace_prepend_and_append() {
    let policy = files(&[
        (
            "spack.yaml",
            "spack:
  include: [site.yaml]
  packages:
    a::
      version: [1]
    b:
      'version:': [1]
    c:
      version-: [1]
      variants+: '+own '",
        ),
        (
            "site.yaml",
            "packages:\n  a: &site {version: [2], variants: +site}\n  b: *site\n  c: {<<: *site}",
        ),
    ])
    .policy();
    let describe = |name| {
        format!(
            "{} {}",
            texts(&policy.packages[name].versions).join(","),
            policy.packages[name].variants
        )
    };
    assert_eq!(
        ["a", "b", "c"].map(describe),
        ["1 ", "1 +site", "2,1 +own+site"]
    );
}

#[test]
fn includes_may_be_optional_or_conditional_and_hold_definitions() {
    let folder = files(&[
        (
            "spack.yaml",
            "spack:
  include:
  - {path: absent.yaml, optional: true}
  - {path: absent.yaml, when: fails}
  - {path: absent, path_override_env_var: SITE}
  specs: [$apps]",
        ),
        ("site/definitions.yaml", "definitions:\n- apps: [zlib]"),
    ]);
    assert_eq!(folder.roots(), ["zlib"]);
}

#[test]
fn a_project_lies_over_the_users_settings() {
    let mut folder = files(&[("hstore.toml", "[packages.a]\nversion = [1.10]")]);
    folder.settings = "[packages.a]\nversion = ['2']\nvariants = '+user'"
        .parse()
        .unwrap();
    let own = &folder.policy().packages["a"];
    assert_eq!(
        (texts(&own.versions), own.variants.to_string()),
        (texts(["1.10"]), "+user".into())
    );
    assert_eq!(texts(folder.read().fingerprints.keys()), ["packages.a"]);
}

#[test]
fn includes_that_cannot_be_followed_are_named() {
    let items = [
        "absent.yaml",
        "spack.yaml",
        "https://example.org/packages.yaml",
        "{path: a, when: '1 +'}",
    ];
    assert_snapshot!(items.map(|item| yaml(&format!("spack:\n  include:\n  - {item}")).error()).join("\n"), @r"
    spack.yaml:3: the included `absent.yaml` does not exist
    hint: mend the path, or write the item as `path:` with `optional: true`
    spack.yaml:3: `spack.yaml` includes itself
    spack.yaml:3: including `https://example.org/packages.yaml` needs its `sha256`
    hint: write the item as `path:`, with `sha256:` beside it
    spack.yaml:3: cannot evaluate `1 +`: it is not Python
    ");
}
