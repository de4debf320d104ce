use insta::assert_snapshot;

use super::{site, tool};
use crate::site::Site;

impl Site {
    /// The files beneath a folder of the site, one a line, with a label for each short hash.
    ///
    /// Hashes differ between machines, so they have no part in the order.
    pub(super) fn files_under(&self, folder: &str) -> String {
        let root = self.path(folder);
        let short_hash = regex::Regex::new(r"(\d)-[a-z2-7]{7}\b").unwrap();
        let line = |file: walkdir::DirEntry| {
            let path = file.path().strip_prefix(&root).unwrap().to_str().unwrap();
            self.steady(&format!("{}\n", short_hash.replace_all(path, "$1-[HASH]")))
        };
        let mut lines: Vec<_> = walkdir::WalkDir::new(&root)
            .into_iter()
            .map(Result::unwrap)
            .filter(|file| file.path().is_file())
            .map(line)
            .collect();
        lines.sort();
        lines.concat()
    }

    /// The text of a module's file, with a label for the digests by which it knows its versions.
    pub(super) fn module(&self, path: &str) -> String {
        let text = fs_err::read_to_string(self.path(path)).unwrap();
        let digest = regex::Regex::new(r#"(_HSTORE_MODULE_)\w{8}|(")[0-9a-f]{12}\b"#).unwrap();
        self.steady(&digest.replace_all(&text, "$1$2[DIGEST]"))
    }

    /// The modules of a flat tree in Tcl that no `.modulerc` hides, on one line.
    pub(super) fn shown(&self, root: &str) -> String {
        let is_shown = |name: &&str| {
            let modulerc = self.path(root).join(name).with_file_name(".modulerc");
            let marks = fs_err::read_to_string(modulerc).unwrap_or_default();
            !name.ends_with(".modulerc") && !marks.contains(&format!("module-hide \"{name}\""))
        };
        Vec::from_iter(self.files_under(root).lines().filter(is_shown)).join(" ")
    }

    fn steady(&self, text: &str) -> String {
        self.run("--version").steady(text)
    }
}

fn stack(site: &Site, specs: &str, settings: &str) {
    let modules =
        format!("{{enable: [tcl], arch_folder: false, roots: {{tcl: tcl}}, tcl: {{{settings}}}}}");
    let start = "spack:\n  view: false\n  concretizer: {unify: false}";
    site.write(
        "spack.yaml",
        format!("{start}\n  specs: {specs}\n  modules:\n    default: {modules}"),
    );
}

#[test]
fn a_profile_gets_readable_names() {
    let site = site();
    site.add(
        tool("lib").body(
            "def setup_run_environment(self, env):\n    env.set('LIB_DATA', self.prefix.share)",
        ),
    );
    site.ok("install app");
    assert_snapshot!(site.run("module refresh"), @r"
    lmod  [SITE]/home/modules/default/default/lmod/Core
    tcl   [SITE]/home/modules/default/default/tcl
    ");
    assert_snapshot!(site.files_under("home/modules/default/default/lmod"), @r"
    Core/lib/1.0.lua
    Core/openmpi/1.0.lua
    openmpi/1.0-[HASH]/Core/app/1.0.lua
    ");
    assert_snapshot!(site.module("home/modules/default/default/lmod/Core/lib/1.0.lua"), @r#"
    -- Written by hstore.
    whatis("lib@=1.0 build_system=generic")
    help("Spec: lib@=1.0 build_system=generic")
    prepend_path("PATH", "[STORE]/[HASH]-lib-1.0/bin", ":")
    prepend_path("CMAKE_PREFIX_PATH", "[STORE]/[HASH]-lib-1.0", ":")
    setenv("LIB_DATA", "[STORE]/[HASH]-lib-1.0/share")
    "#);

    site.ok("remove app");
    site.ok("install mpich");
    site.ok("module refresh --system tcl");
    assert_eq!(
        site.files_under("home/modules/default/default/tcl"),
        "mpich/1.0\n"
    );
}

#[test]
fn names_that_would_clash_get_a_hash_unless_that_is_ruled_out() {
    let site = site();
    stack(&site, "[app ^mpich, app ^openmpi]", "");
    site.ok("sync");
    assert_snapshot!(site.files_under("tcl"), @r"
    app/1.0-[HASH]
    app/1.0-[HASH]
    lib/2.0
    mpich/1.0
    openmpi/1.0
    ");
    stack(&site, "[app ^mpich, app ^openmpi]", "hash_length: 0");
    let refusal = site.told("sync");
    assert!(
        refusal.contains("^mpich@1.0") && refusal.contains("^openmpi@1.0"),
        "{refusal}"
    );
    assert_snapshot!(refusal.replace("mpich", "[MPI]").replace("openmpi", "[MPI]"), @r"
    --- stderr
    error: two packages would be the tcl module app/1.0
      app@=1.0 build_system=generic ^[MPI]@1.0 /[HASH]
      app@=1.0 build_system=generic ^[MPI]@1.0 /[HASH]
    hint: tell them apart with `suffixes`, `projections` or `hash_length`, or `exclude` one
    --- exit 1
    ");
}

#[test]
fn the_settings_shape_names_and_contents() {
    let site = site();
    let settings = "hash_length: 0, exclude: [mpi], hide_implicits: true, defaults: [app],
      projections: {^mpi: '{name}/{version}-{^mpi.name}'},
      all: {suffixes: {+fast: fast}, conflict: ['{name}'], filter: {exclude_env_vars: [CMAKE_PREFIX_PATH]}},
      app: {load: [site], environment: {set: {'{name}_ROOT': '{prefix}'}, unset: [DEBUG]}}";
    stack(&site, "[app ^lib+fast ^mpich]", settings);
    site.ok("sync");
    assert_snapshot!(site.files_under("tcl"), @r"
    app/.modulerc
    app/1.0-mpich
    lib/.modulerc
    lib/2.0-fast
    ");
    assert_snapshot!(site.module("tcl/app/1.0-mpich"), @r#"
    #%Module1.0
    # Written by hstore.
    module-whatis "app@=1.0 build_system=generic"
    proc ModulesHelp {} {
        puts stderr "Spec: app@=1.0 build_system=generic"
    }
    conflict "app"
    if {[llength [info commands depends-on]]} {depends-on "lib/2.0-fast"} else {module load "lib/2.0-fast"}
    if {[llength [info commands depends-on]]} {depends-on "site"} else {module load "site"}
    prepend-path "PATH" "[STORE]/[HASH]-app-1.0/bin"
    setenv "APP_ROOT" "[STORE]/[HASH]-app-1.0"
    unsetenv "DEBUG"
    setenv "_HSTORE_MODULE_[DIGEST]" "[DIGEST]"
    "#);
}

#[test]
fn a_refresh_is_a_generation_and_later_syncs_keep_it_up() {
    let site = site();
    site.write("hstore.toml", "roots = ['lib']\nmodules.roots.tcl = 'tcl'");
    assert_snapshot!(site.run("module refresh"), @r"
    --- stderr
    error: the roots of hstore.toml are not the ones in use
    hint: run `hstore sync`
    --- exit 1
    ");
    site.ok("sync");
    assert_snapshot!(site.told("module refresh --system tcl"), @r"
    [SITE]/tcl
    --- stderr
           Wrote modules in generation 2 of [PROFILE]
    ");
    site.write(
        "hstore.toml",
        "roots = ['lib@1']\nmodules.roots.tcl = 'tcl'",
    );
    site.ok("sync");
    assert_eq!(site.shown("tcl"), "lib/1.0");
    site.ok("profile rollback -p .");
    assert_eq!(site.shown("tcl"), "lib/2.0");
}

#[test]
fn modules_can_name_a_view() {
    let site = site();
    site.write(
        "hstore.toml",
        "roots = ['lib']
view.apps = { root = 'apps', projections.all = '{name}' }
modules = { enable = ['lmod'], roots.lmod = 'lua', use_view = 'apps' }",
    );
    site.ok("sync");
    assert_snapshot!(site.module("lua/Core/lib/2.0.lua"), @r#"
    -- Written by hstore.
    whatis("lib@=2.0~fast build_system=generic")
    help("Spec: lib@=2.0~fast build_system=generic")
    prepend_path("PATH", "[SITE]/apps/lib/bin", ":")
    prepend_path("CMAKE_PREFIX_PATH", "[SITE]/apps/lib", ":")
    setenv("_HSTORE_MODULE_[DIGEST]", "[DIGEST]")
    "#);
}

#[test]
fn what_a_module_cannot_carry_is_refused_by_name() {
    let site = site();
    let refusal = |settings| {
        stack(&site, "[lib]", settings);
        site.told("sync")
            .lines()
            .filter(|line| line.starts_with("error"))
            .collect::<String>()
    };
    assert_snapshot!(refusal(r#"all: {environment: {set: {MOTD: "hello\ntouch oops"}}}"#), @"error: the module lib/2.0 cannot set MOTD, whose value holds a line break or another control character");
    assert_snapshot!(refusal("all: {environment: {set: {'A;B': x}}}"), @r#"error: the module lib/2.0 cannot set "A;B", which is not the name of a variable"#);
    assert_snapshot!(refusal("projections: {all: 'my {name}'}"), @r#"error: "my lib" cannot be the name of a module"#);
    assert!(!site.path("tcl").exists());
}

#[test]
fn a_module_tells_what_its_recipe_says() {
    let about = "'''Solves \"hard\" problems,\n    at $0.'''\nhomepage = 'https://example.org/lib'";
    let site = site().with(tool("lib").body(about));
    stack(&site, "[lib]", "");
    site.ok("sync");
    assert_snapshot!(site.module("tcl/lib/1.0"), @r#"
    #%Module1.0
    # Written by hstore.
    module-whatis "Solves \"hard\" problems, at \$0."
    module-whatis "lib@=1.0 build_system=generic"
    proc ModulesHelp {} {
        puts stderr "Solves \"hard\" problems, at \$0."
        puts stderr ""
        puts stderr "Homepage: https://example.org/lib"
        puts stderr "Spec: lib@=1.0 build_system=generic"
    }
    prepend-path "PATH" "[STORE]/[HASH]-lib-1.0/bin"
    prepend-path "CMAKE_PREFIX_PATH" "[STORE]/[HASH]-lib-1.0"
    setenv "_HSTORE_MODULE_[DIGEST]" "[DIGEST]"
    "#);
}

#[test]
fn an_inspection_may_name_the_package() {
    let site = site().with(tool("my-lib").shell("mkdir $out/lib"));
    let modules = "{ enable = ['tcl'], roots.tcl = 'tcl', prefix_inspections.lib = ['X_{name}'] }";
    site.write(
        "hstore.toml",
        format!("roots = ['my-lib']\nmodules = {modules}"),
    );
    site.ok("sync");
    let expected = r#"prepend-path "X_MY_LIB" "[STORE]/[HASH]-my-lib-1.0/lib""#;
    assert!(site.module("tcl/my-lib/1.0").contains(expected));
}

#[test]
fn a_run_dependency_without_a_module_is_in_its_dependent() {
    let site = site().with(tool("script").needs("lib", "run"));
    stack(&site, "[script]", "exclude_implicits: true");
    site.ok("sync");
    assert_eq!(site.files_under("tcl"), "script/1.0\n");
    let text = site.module("tcl/script/1.0");
    let paths = text.lines().filter(|line| line.contains("\"PATH\""));
    assert_snapshot!(Vec::from_iter(paths).join("\n"), @r#"
    prepend-path "PATH" "[STORE]/[HASH]-lib-2.0/bin"
    prepend-path "PATH" "[STORE]/[HASH]-script-1.0/bin"
    "#);
}

#[test]
fn faulty_names_and_levels_are_refused_before_a_lock_or_a_build() {
    let site = site();
    let refusal = |specs, settings| {
        stack(&site, specs, settings);
        let refusal = site.told("lock");
        assert_eq!(site.told("sync"), refusal);
        assert!(!site.path("hstore.lock").exists());
        assert_eq!(site.ok("list"), "");
        refusal
    };
    assert!(refusal("[lib+fast, lib~fast]", "hash_length: 0").contains("two packages would be"));
    let nested = "projections: {lib: lib/deep/name, openmpi: lib}";
    assert!(refusal("[app]", nested).contains("two packages would be"));
    assert_snapshot!(refusal("[app ^mpich]", "hierarchical: true, hierarchy: [mpi], exclude: [mpich]"), @r"
    --- stderr
    error: nobody could load the tcl module app/1.0: it needs mpich@1.0, which is excluded
      app@=1.0 build_system=generic
    hint: list mpich under `include`
    --- exit 1
    ");
}
