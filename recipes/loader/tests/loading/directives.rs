//! What each directive becomes.

use hstore_loader::{Facts, Fetch, PatchSource, Search, Submodules, Unconfined};
use insta::assert_snapshot;

use crate::Bench;

fn lines<T>(items: &[T], show: impl Fn(&T) -> String) -> String {
    items
        .iter()
        .map(|item| show(item).trim_end().to_owned() + "\n")
        .collect()
}

#[test]
fn conditions_and_default_arguments_nest() {
    let bench = Bench::new();
    bench.recipe(
        "toy",
        r#"
with when("@2:"), default_args(type="build", when="+a"):
    depends_on("one")
    depends_on("two@3", "toy+b", "run")
    with when("@:1"):
        depends_on("never")
depends_on("dropped", when=False)
for name in "xy":
    extends(name, when="other@1")"#,
    );
    let rules = &bench.get("toy").rules;
    assert_snapshot!(lines(&rules.dependencies, |it| format!("{} | {} | {} | line {}", it.spec, it.types, it.when, it.origin.line)), @r"
    one | build | @2:+a | line 4
    two@3 | run | @2:+b | line 5
    x | build,run | ^other@1 | line 10
    y | build,run | ^other@1 | line 10
    ");
}

#[test]
fn variants_take_every_form() {
    let bench = Bench::new();
    bench.recipe("toy", r#"
variant("flag", default=True)
variant("text", default="/tmp")
variant("std", default=11, values=(11, conditional("17", when="@2:"), conditional("20", when=False)))
variant("parts", values=any_combination_of("a", "b").with_default("b,a"))
variant("size", default="1", values=lambda value: int(value) > 0)
conflicts("size=8", when="size=0")
def alone(package, name, values):
    assert "off" not in values or len(values) == 1
variant("io", default="off", values=("off", "disk"), multi=True, validator=alone)"#);
    let rules = &bench.get("toy").rules;
    let show = |it: &hstore_solver::VariantRule| {
        let values: Vec<_> = it
            .values
            .iter()
            .map(|value| format!("{}{}", value.value, value.when))
            .collect();
        format!(
            "{} {:?} {values:?} {:?} open={}",
            it.name, it.default, it.disjoint_sets, it.open
        )
    };
    assert_snapshot!(lines(&rules.variants, show), @r#"
    build_system One("generic") ["generic"] [] open=false
    flag Bool(true) [] [] open=false
    text One("/tmp") [] [] open=true
    std One("11") ["11", "17@2:"] [] open=false
    parts Many(["a", "b"]) ["none", "a", "b"] [["none"], ["a", "b"]] open=false
    size One("1") ["1", "8"] [] open=true
    io Many(["off"]) ["off", "disk"] [] open=false
    "#);
    assert_eq!(rules.conflicts[1].spec.to_string(), "io=disk,off");

    let verdicts =
        || ["3", "-3", "many"].map(|value| bench.open().accepts("toy", "size", value).unwrap());
    assert_eq!(verdicts(), [true, false, false]);
    bench.starts();
    assert_eq!(verdicts(), [true, false, false]);
    assert!(bench.open().accepts("toy", "text", "anything").unwrap());
    assert_eq!(bench.starts(), 0);
}

#[test]
fn each_version_finds_its_source() {
    let bench = Bench::new();
    bench.recipe(
        "toy",
        r#"
url = "https://example.invalid/1.2/toy-1.2-src.tar.bz2"
git = "https://example.invalid/toy.git"
version("main", submodules=lambda package: ["only"] if package.spec.satisfies("@9:") else [])
version("2", md5="0" * 32)
version("1.2", sha256="0" * 64, url="https://example.invalid/own.zip")
version("1.1", sha256="short")
version("1.0", svn="https://example.invalid/svn")
version("0.9", tag="v0.9", submodules=lambda package: ["x"] if "+x" in package.spec else [])"#,
    );
    bench.recipe("own", r#"
version("1.20.3", sha256="0" * 64)
def url_for_version(self, version):
    return f"https://example.invalid/{version.up_to(2)}/{version.underscored}-{version[1] + 1}.tgz""#);
    let show = |(version, fetch): &(_, Fetch)| match fetch {
        Fetch::Archive(archive) => format!(
            "{version} {:?} {}",
            archive.urls,
            archive.checksum.as_ref().unwrap().algorithm()
        ),
        Fetch::Git(git) => format!("{version} {} {:?} {:?}", git.url, git.tag, git.submodules),
        other => format!("{version} {other:?}").replace(bench.path("").to_str().unwrap(), ""),
    };
    assert_snapshot!(lines(&bench.get("toy").sources, show) + &lines(&bench.get("own").sources, show), @r#"
    main https://example.invalid/toy.git None Only(["only"])
    2 ["https://example.invalid/2/toy-2-src.tar.bz2"] md5
    1.2 ["https://example.invalid/own.zip"] sha256
    1.1 Unsupported("repo/packages/toy/package.py:8: `short` is not a checksum: a SHA-256 sum has 64 hexadecimal digits")
    1.0 Unsupported("its source is in Subversion, which hstore does not fetch")
    0.9 https://example.invalid/toy.git Some("v0.9") All
    1.20.3 ["https://example.invalid/1.20/1_20_3-21.tgz"] sha256
    "#);
    assert_eq!(
        bench.get("toy").git.as_ref().unwrap().submodules,
        Submodules::None
    );
}

#[test]
fn a_missing_patch_is_no_failure_and_a_dependency_keeps_its_own() {
    let bench = Bench::new();
    bench.recipe(
        "toy",
        r#"
patch("absent.patch", when="@0")
depends_on("lib@1", patches=[patch("lib.patch", level=0), "lib.patch"], when="@2")"#,
    );
    bench.write("repo/packages/toy/lib.patch", "");
    let recipe = bench.get("toy");
    let sources: Vec<_> = recipe.patches.iter().map(|patch| &patch.source).collect();
    assert_eq!(
        sources,
        [&PatchSource::Missing(
            bench.path("repo/packages/toy/absent.patch")
        )]
    );
    let show = |it: &hstore_loader::DependencyPatch| {
        format!(
            "{} {} -p{} {}",
            it.dependency,
            it.when,
            it.patch.level,
            &it.patch.sha256[..8]
        )
    };
    assert_eq!(
        lines(&recipe.dependency_patches, show),
        "lib@1 @2 -p0 e3b0c442\nlib@1 @2 -p1 e3b0c442\n"
    );
}

#[test]
fn the_recipe_of_a_virtual_is_no_package() {
    let bench = Bench::new();
    bench.recipe("api", "virtual = True");
    bench.recipe("lib", r#"provides("api@2")"#);
    let recipes = bench.open();
    assert!(recipes.get("api").unwrap().is_none());
    assert_eq!(recipes.providers("api").unwrap(), ["lib"]);
}

#[test]
fn a_recipe_recognises_installed_copies() {
    let bench = Bench::new();
    bench.recipe(
        "tool",
        r#"
executables = ["^tool"]
@classmethod
def determine_version(cls, exe):
    return Executable(exe)("--version", output=str).split()[1]
@classmethod
def determine_variants(cls, exes, version):
    return "+found", {"count": len(exes)}"#,
    );
    for (name, says) in [
        ("tool", "tool 1.2"),
        ("tool-1", "tool 1.2"),
        ("toolbox", "nonsense"),
    ] {
        bench.write(
            &format!("opt/bin/{name}"),
            &format!("#!/bin/sh\necho {says}\n"),
        );
        let executable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
        fs_err::set_permissions(bench.path("opt/bin").join(name), executable).unwrap();
    }
    let search = Search {
        directories: vec![bench.path("nowhere"), bench.path("opt/bin")],
        ..Search::default()
    };
    let found = bench
        .open()
        .detect("tool", &search, &Unconfined("python3".into()))
        .unwrap();
    let own = ["opt/bin/tool", "opt/bin/tool-1"].map(|name| bench.path(name));
    assert_eq!(found[0].files, own);
    let found: Vec<_> = found
        .iter()
        .map(|it| {
            (
                it.spec.to_string(),
                &it.prefix,
                it.attributes["count"].as_u64(),
            )
        })
        .collect();
    assert_eq!(
        found,
        [("tool@=1.2+found".to_owned(), &bench.path("opt"), Some(2))]
    );
}

#[test]
fn a_when_expression_sees_the_facts() {
    let bench = Bench::new();
    let recipes = bench.open();
    let facts = Facts {
        platform: "linux".into(),
        os: "rhel8".into(),
        target: "zen3".into(),
        hostname: "login1".into(),
        environment: [("STAGE".into(), "test".into())].into(),
    };
    let holds = |expression| {
        recipes
            .holds(expression, &facts)
            .map_err(|error| error.to_string())
    };
    assert_eq!(
        holds("arch.satisfies('target=x86_64:') and re.match('login', hostname)"),
        Ok(true)
    );
    assert_eq!(
        holds("env.get('STAGE') == 'live' or arch_str != 'linux-rhel8-zen3'"),
        Ok(false)
    );
    assert_eq!(
        holds("stage"),
        Err("NameError: name 'stage' is not defined".into())
    );
}
