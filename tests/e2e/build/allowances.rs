//! What recipes count on under Spack without saying so, and must have here too.

use std::path::Path;

use insta::assert_snapshot;

use super::{in_c, libanswer};
use crate::site::{Recipe, Site, recipe};

const GREET: &str = r#"echo '#include <iostream>
int main() { std::cout << "hello"; }' > greet.cc"#;

fn output(site: &Site, program: &Path) -> String {
    site.finish(&mut site.program(program)).success()
}

fn read(path: &Path) -> String {
    fs_err::read_to_string(path).unwrap()
}

/// A recipe that installs what `script` makes outside hstore, in `bin`.
fn prebuilt(site: &Site, script: &str) -> Recipe {
    let script = format!("mkdir -p repo/packages/vendor/bin; cd repo/packages/vendor; {script}");
    site.finish(site.program("sh").args(["-ec", &script]))
        .success();
    recipe("vendor").install("install_tree(join_path(self.package_dir, 'bin'), prefix.bin)")
}

#[test]
fn a_recipe_with_no_language_compiles_and_keeps_the_libraries_of_its_compiler() {
    let toy = recipe("toy").shell(&format!("{GREET}\ng++ greet.cc -o $out/greet"));
    let site = Site::new().with(toy);
    assert_eq!(
        site.json("spec --json toy")["nodes"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    let prefix = site.realise("toy");
    assert_eq!(output(&site, &prefix.join("greet")), "hello");
    let libraries = site
        .finish(site.program("ldd").arg(prefix.join("greet")))
        .success();
    let own = format!("libstdc++.so.6 => {}/", prefix.display());
    assert!(libraries.contains(&own), "{libraries}");
    let record = read(&prefix.join(".hstore/record.json"));
    assert!(record.contains("implied cxx compiler"), "{record}");
}

#[test]
fn the_compiler_that_a_recipe_is_given_is_in_its_hash_without_a_sandbox_too() {
    let site = Site::new().with(recipe("toy"));
    let record = read(
        &site
            .realise("--sandbox=none toy")
            .join(".hstore/record.json"),
    );
    assert!(record.contains("implied compiler"), "{record}");
}

#[test]
fn an_undeclared_language_can_be_looked_for_but_not_used() {
    let site = Site::new().with(in_c("toy").shell("command -v g++ > $out/found"));
    site.realise("toy");
    for script in [
        format!("{GREET}\ng++ greet.cc"),
        "echo 'int main;' > a.c; cc a.c -lstdc++".into(),
    ] {
        site.add(in_c("toy").shell(&script));
        let hint = r#"packages.toy.dependencies '[{spec = "cxx", type = "build"}]'"#;
        let outcome = site.run("realise toy");
        assert!(outcome.stderr.contains(hint), "{outcome}");
    }
}

#[test]
fn a_prebuilt_program_installs_and_runs_in_the_build_of_a_dependent() {
    let site = Site::new();
    site.add(prebuilt(
        &site,
        &format!(
            "{GREET}; g++ greet.cc -o bin/greet
         gcc -shared -x c /dev/null -o libtiff.so
         g++ greet.cc -Wl,--no-as-needed -L. -ltiff -o bin/sample; rm libtiff.so"
        ),
    ));
    assert_snapshot!(site.run("realise -q vendor"), @r"
    [STORE]/[HASH]-vendor-1.0
    --- stderr
    warning: vendor@1.0: the installed files need libraries that none of their dependencies gives them
      libtiff.so, needed by bin/sample
    ");
    site.add(
        in_c("user")
            .needs("vendor", "build")
            .shell("greet > $out/said"),
    );
    assert_eq!(read(&site.realise("user").join("said")), "hello");
}

#[test]
fn a_prebuilt_program_finds_a_dependency_through_its_run_environment() {
    let site = Site::new().with(libanswer());
    let vendor = prebuilt(
        &site,
        "echo 'int answer(void) { return 0; }' | gcc -shared -x c - -o libanswer.so
         echo 'int answer(void); int main(void) { return answer(); }' > a.c
         gcc a.c -L. -lanswer -o bin/ask; rm libanswer.so",
    );
    site.add(vendor.depends_on("libanswer").body(
        "def setup_run_environment(self, env):\n    env.prepend_path('LD_LIBRARY_PATH', self.spec['libanswer'].prefix.lib)",
    ));
    assert_eq!(site.run("realise -q vendor").stderr, "");
    assert_eq!(site.run("run vendor -- ask").code, Some(42));
}

#[test]
fn what_a_build_linked_must_find_its_libraries_unless_a_setting_allows_it() {
    let site = Site::new();
    // Renamed, linked past the compiler's wrapper, and with no RPATH.
    for link in [
        "cc $flags -o first; mv first $out/toy",
        "$SPACK_CC $flags -o $out/toy",
        "SPACK_RPATH_DIRS= SPACK_STORE_RPATH_DIRS= cc $flags -o $out/toy",
    ] {
        site.add(in_c("toy").shell(&format!(
            "echo 'int gone(void) {{ return 0; }}' | cc -shared -x c - -o libgone.so
             echo 'int gone(void); int main(void) {{ return gone(); }}' > a.c
             flags='a.c -L. -lgone'; {link}"
        )));
        let outcome = site.run("realise toy");
        assert!(
            outcome.code == Some(1) && outcome.stderr.contains("libgone.so, needed by toy"),
            "{outcome}"
        );
    }
    site.ok("config set packages.all.missing_libraries warn");
    site.ok("config set packages.toy.missing_libraries error");
    assert_eq!(site.run("realise toy").code, Some(1));
    site.ok("config unset packages.toy.missing_libraries");
    assert_snapshot!(site.run("realise -q toy"), @r"
    [STORE]/[HASH]-toy-1.0
    --- stderr
    warning: toy@1.0: the installed files need libraries that none of their dependencies gives them
      libgone.so, needed by toy
    ");
}

#[test]
fn a_script_that_starts_with_sbang_runs_during_the_build_and_after_it() {
    let shell = recipe("shell").shell("cp /bin/sh $out/sh");
    let toy = recipe("toy").needs("shell", "run").install(
        r##"with open(prefix.greet, "w") as script:
    script.write(f"{sbang_shebang_line()}\n#!{spec['shell'].prefix}/sh\necho hello\n")
set_executable(prefix.greet)
assert Executable(prefix.greet)(output=str) == "hello\n""##,
    );
    let site = Site::new().with(shell).with(toy);
    let script = site.realise("toy").join("greet");
    assert_eq!(output(&site, &script), "hello");
    assert!(!read(&script).contains("sbang"));
}

#[test]
fn a_kept_wrapper_is_the_wrapper_for_dependents_and_the_compiler_for_users() {
    let tool = in_c("tool").shell(r#"mkdir $out/bin; printf '#!/bin/sh\nexec %s "$@"\n' $CC > $out/bin/tool-cc; chmod +x $out/bin/tool-cc"#);
    let user = in_c("user")
        .needs("tool", "build")
        .depends_on("libanswer")
        .shell(&format!(
            "echo '{}' > ask.c; tool-cc ask.c -lanswer -o $out/ask",
            super::ASK
        ));
    let site = Site::new().with(libanswer()).with(tool).with(user);
    assert_eq!(output(&site, &site.realise("user").join("ask")), "42");
    let script = read(&site.realise("tool").join("bin/tool-cc"));
    assert!(script.contains("exec /usr/bin/"), "{script}");
    site.ok("verify");
}

#[test]
fn a_copy_of_a_dependencys_file_can_be_changed_and_the_original_cannot() {
    let data = recipe("data").shell("mkdir -p $out/share/sub; echo one > $out/share/sub/file");
    let toy = recipe("toy")
        .needs("data", "build")
        .install("import shutil\nenv['D'] = spec['data'].prefix.share")
        .install(
            "shutil.copy(join_path(env['D'], 'sub/file'), 'a')\nshutil.copytree(env['D'], 'b')",
        )
        .shell(
            "cp $D/sub/file c; /bin/cp -a $D d; mkdir e; cp -R $D/. e
             for copy in a b/sub/file c d/sub/file d/sub/new e/sub/file; do echo two >> $copy; done
             (echo two >> $D/sub/file) || echo refused >> c
             cp c $out/report",
        );
    let site = Site::new().with(data).with(toy);
    assert_eq!(
        read(&site.realise("toy").join("report")),
        "one\ntwo\nrefused\n"
    );
}

#[test]
fn a_new_value_of_a_variant_whose_values_are_all_read_is_a_new_build() {
    let site = Site::new();
    let source = site.archive(
        "toy-1.0",
        &[("configure", "#!/bin/sh\necho \"$@\" > arguments\n")],
    );
    let build = |values: &str| {
        site.write(
            "repo/packages/toy/package.py",
            format!(
                "from spack.package import *
class Toy(AutotoolsPackage):
    version('1.0', {source})
    variant('nets', default='tcp', values={values}, multi=True)
    def configure_args(self): return self.with_or_without('nets')
    def build(self, spec, prefix): pass
    def install(self, spec, prefix): install('arguments', prefix)
"
            ),
        );
        read(&site.realise("toy").join("arguments"))
    };
    assert!(build("('tcp', 'ib')").ends_with(" --with-tcp --without-ib\n"));
    assert!(build("('tcp', 'ib', 'ofi')").ends_with(" --without-ib --without-ofi\n"));
}

#[test]
fn a_script_for_gdb_does_not_bind_its_entry() {
    let site = Site::new().with(recipe("toy").shell(
        "scripts=$out/share/gdb/auto-load$out/lib
         mkdir -p $out/lib $out/share/doc $scripts
         echo printers > $scripts/libtoy.so.1-gdb.py",
    ));
    let entry = site.realise("toy");
    let read = |name| fs_err::read_to_string(entry.join(name)).unwrap();
    assert_eq!(read("lib/libtoy.so.1-gdb.py"), "printers\n");
    assert!(entry.join("share/doc").exists() && !entry.join("share/gdb").exists());
    let record: serde_json::Value = serde_json::from_str(&read(".hstore/record.json")).unwrap();
    assert_eq!(record.get("bound"), Some(&serde_json::Value::Null));
}
