//! What a build sees of an external.

use insta::assert_snapshot;

use super::{attempts, detectable, read_report};
use crate::site::{Site, recipe};

#[test]
fn a_prefix_of_its_own_is_shown_whole_and_only_to_dependents() {
    let site = Site::new().with(detectable("tool"));
    site.shell_program("apps/my tool/bin/tool", "echo tool 2.5");
    let data = site.write("apps/my tool/share/data", "");
    let neighbour = site.write("apps/other/data", "");
    site.ok("host add tool --prefix 'apps/my tool'");
    let uses = [
        ("run it", "tool".to_owned()),
        ("read its data", format!("cat {data:?}")),
        ("change its data", format!("touch {data:?}")),
        ("read its neighbour", format!("cat {neighbour:?}")),
    ];
    site.add(attempts("stranger", &uses));
    site.add(attempts("dependent", &uses).needs("tool", "build"));
    assert!(
        site.report("stranger")
            .lines()
            .all(|line| line.starts_with("cannot"))
    );
    assert_snapshot!(site.report("dependent"), @r"
    can run it
    can read its data
    cannot change its data
    cannot read its neighbour
    ");
}

#[test]
fn one_external_in_a_shared_prefix_does_not_bring_the_rest() {
    let builder = recipe("builder").shell(r#"mkdir "$out/bin"; printf '#!/bin/sh\necho new' > "$out/bin/builder"; chmod +x "$out/bin/builder""#);
    let site = Site::new().with(detectable("tool")).with(builder);
    site.shell_program("shared/bin/tool", "echo tool 2.5");
    let data = site.write("shared/share/tool-2.5/data", "");
    let old = site.shell_program("shared/bin/builder", "echo old");
    site.write(
        "site.toml",
        format!("[host]\nshared_prefixes = [{:?}]\n", site.path("shared")),
    );
    site.ok("host add tool --prefix shared");
    let uses = [
        ("run the external", format!("tool && cat {data:?}")),
        ("run the declared builder", "builder | grep new".to_owned()),
        (
            "see the builder beside the external",
            format!("test -e {old:?}"),
        ),
    ];
    site.add(
        attempts("app", &uses)
            .needs("tool", "build")
            .needs("builder", "build"),
    );
    assert_snapshot!(site.report("app"), @r"
    can run the external
    can run the declared builder
    cannot see the builder beside the external
    ");
}

#[test]
fn a_program_of_the_system_works_once_it_is_declared() {
    let script =
        "git init -q . && git -c user.name=a -c user.email=a@localhost commit --allow-empty -m a";
    let app = attempts("app", &[("commit", script)]).needs("git", "build");
    let site = Site::new()
        .with(detectable("git").body("has_code = False"))
        .with(app.body("has_code = False"));
    site.ok("host add git");
    assert_eq!(site.report("app"), "can commit\n");
}

#[test]
fn an_external_that_has_gone_stops_only_the_build() {
    let site = Site::new()
        .with(recipe("tool"))
        .with(recipe("app").depends_on("tool"));
    site.write(
        "site.toml",
        format!(
            "[[packages.tool.externals]]\nspec = \"tool@1.0\"\nprefix = {:?}\n",
            site.path("gone")
        ),
    );
    site.ok("spec app");
    assert_snapshot!(site.run("realise app"), @r"
    --- stderr
          Failed app@1.0
    error: cannot build app@1.0: `tool@1.0` is not at [SITE]/gone
    hint: `hstore host list` shows what is declared; `hstore host add` looks again
    --- exit 1
    ");
}

#[test]
fn a_new_soname_changes_the_hash_of_dependents() {
    let site = Site::new()
        .with(recipe("shape"))
        .with(recipe("app").depends_on("shape"));
    let source = site.write("apps/shape/lib/shape.c", "");
    let hash_with = |soname: &str| {
        let mut compile = site.program("gcc");
        compile.args(["-shared", &format!("-Wl,-soname,{soname}"), "-o"]);
        site.finish(
            compile
                .arg(source.with_file_name("libshape.so"))
                .arg(&source),
        )
        .success();
        site.ok("host add shape@1.0 --prefix apps/shape");
        site.json("spec --json app")["nodes"][0]["hash"].clone()
    };
    let first = hash_with("libshape.so.1");
    assert_ne!(hash_with("libshape.so.2"), first);
    assert_eq!(hash_with("libshape.so.1"), first);
}

/// Installs a gcc 99.1 in `vendor/front` that runs a second program in `vendor/back`, which only a
/// variable names.
pub(super) fn install_wrapper_compiler(site: &Site) {
    site.shell_program(
        "vendor/front/bin/gcc",
        r#"exec "${VENDOR_ROOT:?load the module}/libexec/compile" "$@""#,
    );
    site.shell_program(
        "vendor/back/libexec/compile",
        r#"case $1 in -dump*version) echo 99.1 ;; --version) echo 'gcc (GCC) 99.1' ;; *) exec /usr/bin/gcc -DVENDOR=42 "$@" ;; esac"#,
    );
    let script = r#"echo 'int main() { return VENDOR; }' | $CC -xc - -o "$out/app"; "$out/app" || echo $? > "$out/report""#;
    site.add(recipe("app").needs("c", "build").shell(script));
}

/// Stands in for Lmod, by the one thing that hstore asks of it: shell code on stdout.
pub(super) fn with_module_command(site: Site) -> Site {
    let script = format!(
        r#"case $2:$3 in
load:vendor/99) echo 'export VENDOR_ROOT={0}/back PATH={0}/front/bin:$PATH' ;;
load:*) echo "there is no module $3" >&2; echo false ;;
esac"#,
        site.path("vendor").display()
    );
    let command = site.shell_program("lmod", &script);
    site.env("LMOD_CMD", command)
}

#[test]
fn a_compiler_that_needs_a_module_builds_without_the_module_system() {
    let site = with_module_command(Site::new());
    install_wrapper_compiler(&site);
    let before = site.json("spec --json 'app %gcc@:98'")["nodes"][0]["hash"].clone();
    assert_snapshot!(site.run("host add gcc --module vendor/99"), @r"
    --- stderr
           Added gcc@=[VERSION] languages:=c from the module vendor/99
    ");

    let site = site.env("LMOD_CMD", "");
    assert_eq!(read_report(&site.realise("'app %gcc@99.1'")), "42\n");
    assert_eq!(
        site.json("spec --json 'app %gcc@:98'")["nodes"][0]["hash"],
        before
    );
}

#[test]
fn a_declaration_runs_nothing_outside_the_sandbox() {
    let site = Site::new().with(recipe("app").needs("c", "build"));
    let (compiler, mark) = (site.path("vendor/bin/gcc"), site.path("mark"));
    site.shell_program("vendor/bin/gcc", &format!("touch {mark:?}"));
    let declare = |place: String| {
        let spec = "spec = 'gcc@99.1 languages=c'";
        site.write(
            "site.toml",
            format!("[[packages.gcc.externals]]\n{spec}\ncompilers.c = {compiler:?}\n{place}"),
        );
    };
    declare(format!("prefix = {:?}", site.path("vendor")));
    site.ok("spec 'app %gcc@99.1'");
    assert!(!mark.exists());
    declare("modules = ['./module']".into());
    assert_snapshot!(site.run("spec 'app %gcc@99.1'"), @r"
    --- stderr
    error: `./module` is not the name of a module
    hint: put its folder on MODULEPATH, and name it from there
    --- exit 1
    ");
}

#[test]
fn a_module_that_does_not_load_is_named() {
    assert_snapshot!(with_module_command(Site::new()).run("host add gcc --module vendor/1"), @r"
    --- stderr
    error: cannot load the module `vendor/1`: there is no module vendor/1
    hint: run hstore in a shell where `module purge; module load vendor/1` works
    hint: if it needs other modules, name those first, each with its own `--module`
    --- exit 1
    ");
}
