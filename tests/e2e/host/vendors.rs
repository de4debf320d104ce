//! The layouts of vendors' compilers: Cray's modules and wrappers, gcc-toolset, oneAPI and nvhpc.

use std::path::Path;

use fs_err::os::unix::fs::symlink;
use insta::assert_snapshot;

use super::externals::with_module_command;
use super::tools::from_variable;
use super::{attempts, read_report};
use crate::site::{Site, recipe};

/// A recipe that reports what a program prints, which the build has compiled from `source`.
fn printing(source: &str) -> crate::site::Recipe {
    let script =
        format!(r#"echo '{source}' | $CC -xc - -o "$out/app"; "$out/app" > "$out/report""#);
    recipe("app").needs("c", "build").shell(&script)
}

impl Site {
    #[track_caller]
    fn sh(&self, script: &str) -> String {
        self.finish(self.program("sh").args(["-ec", script]))
            .success()
    }

    /// Declares a gcc 99.1 in the site's settings.
    fn declare_gcc(&self, prefix: &str, program: &str, more: &str) {
        let (prefix, program) = (self.path(prefix), self.path(program));
        let table = "[[packages.gcc.externals]]\nspec = 'gcc@99.1 languages=c'";
        let place = format!("prefix = {prefix:?}\ncompilers.c = {program:?}");
        self.write("site.toml", format!("{table}\n{place}\n{more}"));
    }
}

#[test]
fn a_bare_name_is_never_taken_for_the_systems_compiler() {
    let site = with_module_command(Site::new().with(recipe("app").needs("c", "build")));
    site.shell_program("vendor/front/bin/other", "");
    assert_snapshot!(site.run("host add gcc@99.1 --module vendor/99 --compiler c=cc"), @"
    --- stderr
    error: cannot find `cc`, a compiler of `gcc@=[VERSION]`
    hint: a bare name is sought in the prefix's `bin` and where its modules lead, never in the system; give `hstore host add` the module that has it, or its whole path
    --- exit 1
    ");

    let external = "spec = 'gcc@99.1 languages=c'\nmodules = ['vendor/99']\ncompilers.c = 'cc'";
    site.write(
        "site.toml",
        format!("[[packages.gcc.externals]]\n{external}"),
    );
    site.ok("spec 'app %gcc@:98'");
    let refusal = site.run("realise 'app %gcc@99.1'");
    assert!(refusal.stderr.contains("cannot find `cc`"), "{refusal}");
}

#[test]
fn a_linker_behind_alternatives_is_used_and_nothing_beside_it_is_shown() {
    let site = Site::new();
    let path = |name: &str| site.path(&format!("toolset/root/{name}"));
    let driver = format!(r#"exec /usr/bin/gcc -B{:?} "$@""#, path("usr/bin/"));
    site.shell_program("toolset/root/usr/bin/gcc", &driver);
    let linker = r#"exec /usr/bin/ld --defsym=by_toolset=0 "$@""#;
    site.shell_program("toolset/root/usr/bin/ld.bfd", linker);
    let beside = site.write("toolset/root/etc/alternatives/other", "");
    symlink(path("usr/bin/ld.bfd"), path("etc/alternatives/ld")).unwrap();
    symlink(path("etc/alternatives/ld"), path("usr/bin/ld")).unwrap();
    site.declare_gcc("toolset/root/usr", "toolset/root/usr/bin/gcc", "");
    let link = "echo 'int main() {}' | $CC -xc - && grep -q by_toolset a.out";
    let uses = [
        ("link with it", link.to_owned()),
        ("see beside it", format!("test -e {beside:?}")),
    ];
    site.add(attempts("app", &uses).needs("c", "build"));
    assert_eq!(
        site.report("'app %gcc@99.1'"),
        "can link with it\ncannot see beside it\n"
    );
}

#[test]
fn links_lead_into_a_home_only_from_the_users_own_external() {
    let site = Site::new().with(recipe("tool"));
    fs_err::create_dir_all(site.path("tool/share")).unwrap();
    let targets = [
        ("file", "data/file", ""),
        ("folder", "data/folder", "/file"),
        ("key", "user/.ssh/key", ""),
        ("keys", "user/.ssh", "/key"),
    ];
    let uses = targets.map(|(name, target, inner)| {
        site.write(&format!("{target}{inner}"), "");
        let link = site.path(&format!("tool/share/{name}"));
        symlink(site.path(target), &link).unwrap();
        (name, format!("cat {}{inner}", link.display()))
    });
    let beside = ("beside", format!("cat {:?}", site.write("data/other", "")));
    site.add(attempts("app", &[&uses[..], &[beside]].concat()).needs("tool", "build"));
    let external = |version| {
        let prefix = site.path("tool");
        format!("[[packages.tool.externals]]\nspec = 'tool@{version}'\nprefix = {prefix:?}")
    };

    site.write("p/hstore.toml", format!("roots = ['app']\n{}", external(1)));
    site.ok("sync p");
    assert_eq!(
        site.sh("cat home/store/*-app-1.0/report | xargs"),
        "can file can folder cannot key cannot keys cannot beside"
    );
    site.write("site.toml", external(2));
    assert_eq!(
        site.report("'app ^tool@2'").replace('\n', " "),
        "can file can folder can key can keys cannot beside "
    );
}

#[test]
fn a_library_that_the_wrapper_adds_from_another_prefix_is_found_when_the_program_runs() {
    let site = Site::new().with(printing(
        "int puts(const char *); char *xpmem(); int main() { puts(xpmem()); }",
    ));
    site.write("xpmem/lib64/x.c", r#"char *xpmem() { return "shared"; }"#);
    site.sh(
        "cd xpmem/lib64; gcc -shared -fPIC -Wl,-soname,libxpmem.so.0 x.c -o libxpmem.so.0
        ln -s libxpmem.so.0 libxpmem.so",
    );
    let wrapper = r#"exec /usr/bin/gcc "$@" $XPMEM_LINK_OPTS -lxpmem"#;
    site.shell_program("craype/bin/cc", wrapper);
    let options = format!("-L{}", site.path("xpmem/lib64").display());
    let variable = format!("environment.set.XPMEM_LINK_OPTS = '{options}'");
    site.declare_gcc("craype", "craype/bin/cc", &variable);
    let app = site.realise("'app %gcc@99.1'");
    assert_eq!(site.sh(&format!("{app:?}/app")), "shared");
}

#[test]
fn what_a_compiler_in_a_nested_prefix_loads_is_shown() {
    let site = Site::new().with(printing(
        r#"int puts(const char *); int main() { puts("built"); }"#,
    ));
    site.write("elsewhere/numa.c", "int numa() { return 0; }");
    let driver = r#"int numa(), execv(const char *, char *const *);
        int main(int count, char **words) { words[0] = "/usr/bin/gcc"; return numa() + execv(*words, words); }"#;
    site.write("oneapi/compiler/2025.0/bin/icx.c", driver);
    let elsewhere = tempfile::tempdir_in("/var/tmp").unwrap();
    site.sh(&format!(
        "lib={:?} icx=oneapi/compiler/2025.0/bin/icx
        gcc -shared -fPIC elsewhere/numa.c -o $lib/libnuma.so
        gcc $icx.c -o $icx -L$lib -lnuma -Wl,-rpath,$lib",
        elsewhere.path()
    ));
    site.declare_gcc("oneapi", "oneapi/compiler/2025.0/bin/icx", "");
    assert_eq!(site.report("'app %gcc@99.1'"), "built\n");
}

/// Adds the compiler of `PrgEnv-b` in a shell that has `PrgEnv-a` loaded. Both load `craype`.
fn is_added_as_from_a_clean_shell(variable: &str, command: &Path) {
    let site = Site::new().env(variable, command).with(printing(
        r#"int printf(const char *, ...); int main() { printf("%d", VENDOR); }"#,
    ));
    site.shell_program(
        "craype/bin/cc",
        r#"exec /usr/bin/gcc -DVENDOR=$VENDOR$LEVEL "$@""#,
    );
    let bin = |name: &str| format!("prepend-path PATH {}/bin", site.path(name).display());
    site.write(
        "modules/craype",
        format!("#%Module\nsetenv LEVEL 0\n{}\n", bin("craype")),
    );
    for (name, number) in [("PrgEnv-a", 1), ("PrgEnv-b", 2)] {
        site.shell_program(&format!("{name}/bin/helper"), "");
        let load = "if {![is-loaded craype]} { module load craype }";
        let text = format!("#%Module\n{load}\nsetenv VENDOR {number}\n{}\n", bin(name));
        site.write(&format!("modules/{name}"), text);
    }
    let modules = site.path("modules");
    let site = site.env("MODULEPATH", modules);
    let hash_after = |setup: &str| {
        let add = "$0 host add gcc@99.1 languages=c --module PrgEnv-b --compiler c=cc";
        let mut shell = site.program("bash");
        shell.args(["-ec", &format!("{setup}; {add}"), crate::site::HSTORE]);
        site.finish(&mut shell).success();
        site.json("spec --json 'app %gcc@99.1'")["nodes"][0]["hash"].clone()
    };
    let clean = hash_after("true");
    let loaded = hash_after(&format!(r#"eval "$(${variable} bash load PrgEnv-a)""#));
    let by_hand = hash_after("export PATH=$PWD/craype/bin:$PATH VENDOR=2");
    assert_eq!([&loaded, &by_hand], [&clean; 2]);
    assert_eq!(read_report(&site.realise("'app %gcc@99.1'")), "20");
}

#[test]
#[ignore = "needs Lmod's program in $HSTORE_TEST_LMOD; run by .ci/run"]
fn what_lmod_has_loaded_does_not_matter() {
    is_added_as_from_a_clean_shell("LMOD_CMD", &from_variable("HSTORE_TEST_LMOD"));
}

#[test]
#[ignore = "needs modulecmd.tcl in $HSTORE_TEST_MODULECMD; run by .ci/run"]
fn what_environment_modules_has_loaded_does_not_matter() {
    is_added_as_from_a_clean_shell("MODULES_CMD", &from_variable("HSTORE_TEST_MODULECMD"));
}
