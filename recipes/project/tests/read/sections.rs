use hstore_project::Unify;
use insta::assert_snapshot;

use crate::{files, texts, yaml};

#[test]
fn unify_old_and_new() {
    let unify = |line| {
        yaml(&format!("spack:\n  {line}")).read().groups[0]
            .solving
            .unify
    };
    assert_eq!(unify("specs: []"), Unify::Always);
    assert_eq!(unify("concretization: together"), Unify::Always);
    assert_eq!(unify("concretization: separately"), Unify::Never);
    assert_eq!(unify("concretizer: {unify: False}"), Unify::Never);
    assert_eq!(
        unify("concretizer: {unify: when_possible}"),
        Unify::WhenPossible
    );
}

#[test]
fn reuse_can_be_filtered() {
    let admitted = |setting: &str| {
        let reuse = yaml(&format!("concretizer:\n  reuse: {setting}"))
            .read()
            .groups
            .remove(0)
            .solving
            .reuse;
        let zlib = |installed| reuse.admits(installed, |spec| spec.to_string() == "zlib");
        (reuse.roots, zlib(true), zlib(false))
    };
    assert_eq!(admitted("true"), (true, true, true));
    assert_eq!(admitted("false"), (false, false, false));
    assert_eq!(admitted("dependencies"), (false, true, true));
    assert_eq!(
        admitted("{roots: false, exclude: [zlib]}"),
        (false, false, false)
    );
    assert_eq!(
        admitted("{from: [{type: local}, {type: external}]}"),
        (true, true, false)
    );
    assert_eq!(
        admitted("{include: [bzip2], from: [{type: local}, {type: buildcache, include: [zlib]}]}"),
        (true, false, true)
    );
}

#[test]
fn externals_can_be_filtered() {
    let text =
        "concretizer: {reuse: {include: [zlib], from: [{type: external, exclude: [cmake]}]}}";
    let reuse = yaml(text).read().groups.remove(0).solving.reuse;
    let admits = |name: &str| reuse.admits_external(|spec| spec.to_string() == name);
    assert_eq!([admits("cmake"), admits("gcc")], [false, true]);
}

#[test]
fn the_concretizer_steers_targets_duplicates_and_externals() {
    let policy = |setting: &str| {
        let mut policy = hstore_solver::Policy {
            cpu: "zen3".into(),
            target: "x86_64_v3".into(),
            ..Default::default()
        };
        let project = yaml(&format!("concretizer: {{{setting}}}")).read();
        project.groups[0].solving.apply(&mut policy);
        policy
    };
    assert_eq!(
        policy("targets: {granularity: generic}").target,
        "x86_64_v3"
    );
    assert_eq!(
        policy("targets: {granularity: microarchitectures}").target,
        "zen3"
    );
    assert!(!policy("externals: {completion: architecture_only}").completes_externals);
    let duplicates = policy("duplicates: {max_dupes: {default: 3, cmake: 1}}");
    assert_eq!(
        (
            duplicates.default_duplicates,
            duplicates.duplicates["cmake"]
        ),
        (3, 1)
    );
}

#[test]
fn views_in_every_form() {
    let views = |file, text| {
        let folder = files(&[(file, text)]);
        let views = folder.read().views;
        folder.steady(
            texts(
                views
                    .iter()
                    .map(|view| format!("{} {:?}", view.name, view.root)),
            )
            .join(", "),
        )
    };
    assert_eq!(
        views("spack.yaml", "spack: {}"),
        r#"default Some(".spack-env/view")"#
    );
    assert_eq!(views("hstore.toml", ""), "default None");
    assert_eq!(views("spack.yaml", "spack: {view: false}"), "");
    assert_eq!(
        views("spack.yaml", "spack: {view: /opt/$user}"),
        r#"default Some("/opt/ada")"#
    );
    assert_eq!(
        views(
            "spack.yaml",
            "spack: {view: {a: {root: ./a}, b: {root: $ENV/b}}}"
        ),
        r#"a Some("a"), b Some("b")"#
    );
}

#[test]
fn repositories_mirrors_and_trees() {
    let old = yaml("spack:\n  repos: [./own, $spack/var/spack/repos/builtin]");
    let new = yaml(
        "spack:
  repos:
    own: recipes
    lab: {git: 'git@example.org:lab.git', branch: main, paths: [repo]}
    builtin:: {commit: 0123456789, tag: ignored}
  mirrors:
    near: file://~/mirror
    far: {fetch: {url: 'https://example.org/m'}}
    registry: oci://example.org/cache
  develop:
    app: {spec: app@main}
    lib: {spec: '@=2', path: ../lib}",
    );
    let describe = |folder: &crate::Folder| {
        let project = folder.read();
        let repositories = project
            .repositories
            .iter()
            .map(|repository| format!("{} {:?}\n", repository.name, repository.source));
        let mirrors = project
            .mirrors
            .iter()
            .map(|(name, url)| format!("{name} {url}\n"));
        let trees = project
            .develop
            .iter()
            .map(|tree| format!("{} {}\n", tree.spec, tree.path.display()));
        folder.steady(repositories.chain(mirrors).chain(trees).collect::<String>())
    };
    assert_snapshot!(describe(&old) + &describe(&new), @r#"
    own Path("own")
    builtin Git { url: None, reference: None, paths: [] }
    own Path("recipes")
    lab Git { url: Some("git@example.org:lab.git"), reference: Some(Branch("main")), paths: ["repo"] }
    builtin Git { url: None, reference: Some(Commit("0123456789")), paths: [] }
    near /home/ada/mirror
    far https://example.org/m
    app@main app
    lib@=2 ../lib
    "#);
}

#[test]
fn one_warning_names_every_ignored_key() {
    let project = yaml(
        "spack:
  config: {install_tree: /opt, deprecated: true}
  concretizer: {targets: {granularity: generic}, splice: {automatic: false}}
  packages:
    all: {compiler: [gcc], permissions: {write: group}}
    a:
      externals: [{spec: a@1, prefix: /usr, buildable: false}]
  view: {default: {root: view, link_type: copy}}
  modules: {tcl: {all: {template: own.tcl}}}
  container: {format: docker}
  caches: {strangers: {url: anywhere}}",
    )
    .read();
    assert!(project.settings.is_empty());
    assert_snapshot!(project.ignored_keys.warning().unwrap(), @"ignoring `config.install_tree`, `packages.all.permissions.write`, `packages.all.compiler`, `packages.a.externals.buildable`, `view.default.link_type`, `container`, `caches`");
}

#[test]
fn what_would_change_the_graph_is_refused() {
    assert_snapshot!(yaml("spack:\n  concretizer: {unfiy: false}").error(), @r"
    spack.yaml:2: `concretizer.unfiy` is not supported, and would change what is built
    hint: the keys here are `unify`, `reuse`, `duplicates`, `targets`, `externals`, `splice` and `compiler_mixing`
    ");
}

#[test]
fn duplicates_and_deprecated_versions_reach_the_solver() {
    let policy = yaml(
        "config: {deprecated: true}\nconcretizer: {duplicates: {max_dupes: {cmake: 1, meson: 3}}}",
    )
    .policy();
    assert!(policy.allow_deprecated);
    assert_eq!(
        (
            policy.duplicates.get("cmake"),
            policy.duplicates.get("meson")
        ),
        (None, Some(&3))
    );
    assert!(
        yaml("concretizer: {duplicates: {strategy: none}}")
            .policy()
            .duplicates
            .is_empty()
    );
}
