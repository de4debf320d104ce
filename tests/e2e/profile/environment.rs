//! What `profile env` does to a shell, and what works with no environment at all.

use insta::assert_snapshot;

use super::{in_shell, profile, program, sets};
use crate::site::{Site, recipe};

const AWKWARD: &str = " a  b 'c' \"d\" $HOME `e` $(f) \\ \\n !g * {h,i} ; é\n\nj\\\n";

/// Loads a profile twice with `load`, and checks that every value arrives as the recipe gave it.
pub(super) fn values_arrive_unchanged(shell: &[&str], load: &str) {
    let value = serde_json::to_string(AWKWARD).unwrap();
    let python = format!(
        r#"env.set("PLAIN", {value}); env.prepend_path("OLD_LIST", "a b'$c"); env.append_flags("FLAGS", "-D!x"); env.unset("GONE"); env.set("no;name", "x")"#
    );
    let site = Site::new()
        .with(sets(program("hello", &[]), &python))
        .env("OLD_LIST", "x  y:\"z\"")
        .env("GONE", "here");
    site.ok("install hello");
    let show = "hello\nenv printenv PLAIN OLD_LIST FLAGS\nenv | grep -c '^GONE='\n";
    let outcome = in_shell(&site, shell, &format!("{load}\n{show}{load}\n{show}true\n"));
    let expected = format!("hello 1.0\n{AWKWARD}\na b'$c:x  y:\"z\"\n-D!x\n0\n");
    assert_eq!(
        (outcome.stdout, outcome.stderr),
        (expected.repeat(2), String::new())
    );
}

#[test]
fn values_arrive_unchanged_in_bash() {
    values_arrive_unchanged(&["bash", "-u"], r#"eval "$(hstore profile env)""#);
}

#[test]
fn a_shell_follows_a_rollback_and_is_told_of_stale_variables() {
    let python = r#"env.prepend_path("PATH", self.prefix.bin); env.set("ONLY_IN_%s" % self.spec.version, "yes")"#;
    let site = Site::new().with(sets(
        program("hello", &[]).version("1").version("2"),
        python,
    ));
    site.ok("install hello@1");
    site.ok("install hello@2");
    let script = r#"eval "$(hstore profile env)"; hello; before=$PATH
        hstore profile rollback; hello; env | grep ^ONLY
        eval "$(hstore profile env)"; env | grep ^ONLY; [ "$PATH" = "$before" ]"#;
    assert_snapshot!(in_shell(&site, &["bash", "-e"], script), @r#"
    hello 2
    hello 1
    ONLY_IN_2=yes
    ONLY_IN_1=yes
    --- stderr
         Changed hello@2 to hello@1
        Switched `default` to generation 1
    note: a shell that uses this profile is out of date in ONLY_IN_1, ONLY_IN_2; run `eval "$(hstore profile env)"` again
    "#);
}

#[test]
fn a_library_is_usable_through_the_profile() {
    let library = recipe("answer").needs("c", "build").shell(
        "mkdir -p $out/include $out/lib/pkgconfig $out/share/man/man3
         echo 'int answer(void);' > $out/include/answer.h
         echo 'int answer(void) { return 42; }' | cc -shared -fPIC -xc - -o $out/lib/libanswer.so
         touch $out/lib/pkgconfig/answer.pc $out/share/man/man3/answer.3",
    );
    let site = Site::new().with(library);
    site.write(
        "ask.c",
        "#include <answer.h>\nint main(void) { return answer(); }\n",
    );
    // The profile is loaded before it has a generation.
    let script = r#"eval "$(hstore profile env)"; hstore -q install answer
        cc ask.c -lanswer -o ask; env -i ./ask; echo $?
        ls "${PKG_CONFIG_PATH%%:*}" "${MANPATH%%:*}/man3" | grep answer"#;
    assert_eq!(
        in_shell(&site, &["bash"], script).success(),
        "42\nanswer.pc\nanswer.3"
    );
}

#[test]
fn an_interpreter_finds_its_extensions_in_an_empty_environment() {
    let interpreter = recipe("python").body(
        r#"extendable = True
def setup_dependent_run_environment(self, env, dependent_spec):
    env.prepend_path("PYTHONPATH", dependent_spec.prefix.lib.modules)"#,
    );
    let interpreter = interpreter.shell(r#"mkdir $out/bin; printf '#!/bin/sh\nexec python3 -B "$@"\n' > $out/bin/toy; chmod +x $out/bin/toy"#);
    let extension = |name: &str| {
        let module = format!(
            "mkdir -p $out/lib/modules; echo 'name = \"{name}\"' > $out/lib/modules/{name}.py"
        );
        recipe(name).body(r#"extends("python")"#).shell(&module)
    };
    let script = r##"mkdirp(prefix.bin)
with open(prefix.bin.greet, "w") as file:
    file.write("#!%s\nimport first, second; print(first.name, second.name)\n" % spec["python"].prefix.bin.toy)
set_executable(prefix.bin.greet)"##;
    let site = Site::new()
        .with(interpreter)
        .with(recipe("python-venv"))
        .with(extension("first"));
    let site = site.with(extension("second").needs("first", "run").install(script));
    site.ok("install second");
    let bare = |name: &str, arguments: &[&str]| {
        let mut command = site.program(profile(&site).join("bin").join(name));
        site.finish(
            command
                .args(arguments)
                .env_clear()
                .env("PATH", "/usr/bin:/bin"),
        )
        .success()
    };
    assert_eq!(bare("greet", &[]), "first second");
    assert_eq!(
        bare("toy", &["-c", "import second; print(second.name)"]),
        "second"
    );
    assert_eq!(site.ok("run second -- greet"), "first second");
    site.ok("verify");
}

#[test]
fn a_script_whose_first_line_has_moved_keeps_the_functions_that_a_shell_exports() {
    let bash = recipe("bash").shell("mkdir $out/bin; ln -s /bin/bash $out/bin/own-bash");
    let script = r##"mkdirp(prefix.bin)
with open(prefix.bin.job, "w") as file:
    file.write("#!%s/own-bash\nmodule load\n" % spec["bash"].prefix.bin)
set_executable(prefix.bin.job)"##;
    let site = Site::new()
        .with(bash)
        .with(recipe("job").needs("bash", "run").install(script));
    let script = r#"module() { echo "module $1"; }; export -f module; hstore -q run job -- job"#;
    assert_eq!(in_shell(&site, &["bash"], script).success(), "module load");
}
