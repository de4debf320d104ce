//! What dependencies, compilers and flags contribute to a build.

use insta::assert_snapshot;

use crate::site::{Recipe, Site, recipe};

/// A package with a program, whose every hook leaves its name in a variable.
fn announcing(name: &str) -> Recipe {
    let hooks = r#"
def setup_run_environment(self, env):
    env.append_flags("RUN", self.name)
    env.set("CC", "not-for-builds")
def setup_dependent_build_environment(self, env, dependent_spec):
    env.append_flags("BUILD", self.name)
def setup_dependent_package(self, module, dependent_spec):
    module.offered = [*getattr(module, "offered", []), self.name]
"#;
    recipe(name).body(hooks).shell("mkdir $out/bin")
}

#[test]
fn each_kind_of_dependency_runs_its_own_hooks() {
    let report = r#"
names = lambda variable: [p.split("-")[-2] for p in env[variable].split(":") if "-1.0" in p]
with open(prefix.report, "w") as report:
    print("run hooks:", env["RUN"], file=report)
    print("build hooks:", env["BUILD"], file=report)
    print("globals from:", offered, file=report)
    print("PATH:", names("PATH"), file=report)
    print("CMAKE_PREFIX_PATH:", names("CMAKE_PREFIX_PATH"), file=report)
    print("CC:", env.get("CC"), file=report)
"#;
    let site = Site::new()
        .with(announcing("helper"))
        .with(announcing("hidden"))
        .with(announcing("deep"))
        .with(
            announcing("tool")
                .needs("helper", "run")
                .needs("hidden", "build"),
        )
        .with(announcing("library").needs("deep", "link"))
        .with(
            recipe("app")
                .needs("tool", "build")
                .needs("library", "link")
                .install(report),
        );
    assert_snapshot!(site.build_report("app"), @r"
    run hooks: helper tool
    build hooks: deep tool library
    globals from: ['tool', 'library']
    PATH: ['tool', 'helper']
    CMAKE_PREFIX_PATH: ['library', 'tool', 'deep']
    CC: None
    ");
}

#[test]
fn libraries_and_headers_come_from_the_recipe_or_from_a_search() {
    let provider = r#"
provides("blas")
@property
def blas_libs(self):
    return LibraryList([f"/lib{word}.so" for word in self.spec.last_query.extra_parameters])
"#;
    let report = r#"
with open(prefix.report, "w") as report:
    print(spec["math"].libs.ld_flags, spec["math"].headers.cpp_flags, file=report)
    print(spec["blas:c,f"].libs.link_flags, spec["math"].command.name, file=report)
"#;
    let files = "cd $out; mkdir -p bin lib include/sub
                 touch lib/libmath.a include/sub/math.h bin/math; chmod +x bin/math";
    let site = Site::new()
        .with(recipe("math").body(provider).shell(files))
        .with(recipe("app").depends_on("blas").install(report));
    assert_snapshot!(site.build_report("app"), @r"
    -L[STORE]/[HASH]-math-1.0/lib -lmath -I[STORE]/[HASH]-math-1.0/include
    -lc -lf math
    ");
}

#[test]
fn a_flag_handler_routes_flags_and_wrappers_leave_no_trace() {
    let class = r#"
filter_compiler_wrappers("report")
def flag_handler(self, name, flags):
    if name == "cppflags":
        return flags + ['-DQUOTED="text"'], None, None
    return None, flags, None
"#;
    let install = r#"
with open("main.c", "w") as source:
    source.write("WORD QUOTED\n")
with open(prefix.report, "w") as report:
    print(Executable(spack_cc)("-E", "-P", "main.c", output=str).strip(), file=report)
    print(env["CFLAGS"], self.compiler.c11_flag, self.compiler.fc, file=report)
    print(spack_cc, env["CC"], self.compiler.cc, file=report)
"#;
    let site = Site::new().with(
        recipe("app")
            .needs("c", "build")
            .body(class)
            .install(install),
    );
    let report = site.build_report("app cppflags=-DWORD=word cflags=-g");
    let lines: Vec<_> = report.lines().collect();
    assert_eq!(lines[..2], [r#"word "text""#, "-g -std=c11 None"]);
    let compilers: Vec<_> = lines[2].split(' ').collect();
    assert_eq!(compilers, [compilers[2]; 3]);
}

#[test]
fn a_dependency_sets_up_the_run_environment_of_its_extensions() {
    let interpreter = r#"
extendable = True
def setup_dependent_run_environment(self, env, dependent_spec):
    if dependent_spec.package.extends(self.spec):
        env.prepend_path("PLUGINS", dependent_spec.prefix.lib)
"#;
    let site = Site::new()
        .with(recipe("interpreter").body(interpreter))
        .with(recipe("plugin").body(r#"extends("interpreter")"#));
    let plugin = site.realise("plugin");
    assert_eq!(
        site.ok("run plugin -- printenv PLUGINS"),
        format!("{}/lib", plugin.display())
    );
}

#[test]
fn an_extension_of_perl_finds_the_helpers_in_its_own_tree() {
    let script = "mkdir inc; echo '1;' > inc/Helper.pm
                  perl -e 'use inc::Helper; print qq(found)' > $out/report";
    let site = Site::new()
        .with(recipe("perl").body("extendable = True"))
        .with(recipe("module").body(r#"extends("perl")"#).shell(script));
    assert_eq!(site.build_report("module"), "found");
}
