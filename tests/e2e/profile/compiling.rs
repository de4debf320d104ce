//! Compiling one's own program against packages, and running it.

use super::in_shell;
use crate::site::{Site, recipe};

/// The two ways to run the script `build` with `outer` in use.
const WAYS: [&str; 2] = [
    r#"hstore -q install outer; eval "$(hstore profile env)"; sh -e build"#,
    "hstore -q run outer -- sh -e build",
];

#[track_caller]
fn builds_both_ways(site: &Site, script: &str, expected: &str) {
    site.write("build", script);
    for way in WAYS {
        assert_eq!(in_shell(site, &["bash", "-e"], way).success(), expected);
    }
}

#[test]
fn a_program_finds_its_libraries_even_if_its_compiler_adds_an_rpath() {
    let library = |name: &str| {
        recipe(name).needs("c", "build").shell(&format!(
            "mkdir $out/lib
             echo 'int {name}(void) {{ return 21; }}' | cc -shared -fPIC -xc - -o $out/lib/lib{name}.so"
        ))
    };
    let site = Site::new()
        .with(library("inner"))
        .with(library("outer").depends_on("inner"));
    site.write(
        "main.c",
        "int inner(void), outer(void); int main(void) { return inner() + outer(); }",
    );
    // The flags are those of mpicc, and of pkg-config for a library that is not on view.
    let script = format!(
        "cc main.c -Wl,-rpath,/mpi/lib -louter -L{}/lib -linner; env -i ./a.out || echo $?
         echo 'int main(void) {{ return 7; }}' | cc -xc - -static-pie; ./a.out || echo $?",
        site.realise("inner").display()
    );
    builds_both_ways(&site, &script, "42\n7");
}

#[test]
#[ignore = "needs gfortran and pkg-config; run by .ci/run"]
fn gfortran_finds_a_module_through_pkg_config() {
    let outer = recipe("outer").needs("fortran", "build").shell(
        r#"mkdir -p $out/include $out/lib/pkgconfig
        printf 'module outer\ninteger, parameter :: answer = 42\nend module\n' > outer.f90
        $FC -c outer.f90 -J $out/include
        printf "Name: outer\nDescription: x\nVersion: 1\nCflags: -I$out/include\n" > $out/lib/pkgconfig/outer.pc"#,
    );
    let site = Site::new().with(outer);
    site.write("main.f90", "use outer\nprint '(i0)', answer\nend\n");
    let script = r#"gfortran $(pkg-config --cflags outer) main.f90; ./a.out; ls "${CPATH%%:*}""#;
    builds_both_ways(&site, script, "42\nouter.mod");
}
