//! Splicing compiled code: sonames, symbols, archives and MPI's binary interfaces.

use insta::assert_snapshot;

use super::{said, told};
use crate::site::{Recipe, Site, recipe};

fn compiled(name: &str, script: &str) -> Recipe {
    let script = format!("mkdir $out/bin $out/lib\n{script}");
    recipe(name).needs("c", "build").shell(&script)
}

/// An MPI with one library, whose `MPI_Init` returns `rank`.
fn mpi(name: &str, soname: &str, code: &str) -> Recipe {
    let script = format!(
        "echo '{code}' > m.c; $CC -c -fPIC m.c; ar rc $out/lib/libmpi.a m.o
$CC -shared m.o -Wl,-soname,{soname} -o $out/lib/{soname}; ln -s {soname} $out/lib/libmpi.so"
    );
    compiled(name, &script).body("provides('mpi')")
}

#[test]
fn a_program_runs_on_another_library_if_that_has_all_its_symbols() {
    let mpich = "int MPIR_Dup_fn; int MPI_Init() { return 1; } int MPI_New() { return 0; }";
    let main = r#"echo 'int printf(const char *, ...), MPI_Init(), MPI_New();
int main() { printf("%d", MPI_Init() + MPI_New()); }' > a.c"#;
    let site = Site::new()
        .with(mpi("ours", "libmpi.so.0", mpich))
        .with(mpi(
            "older",
            "libmpi.so.0",
            &mpich.replace("MPI_New", "MPI_Old"),
        ))
        .with(mpi(
            "open",
            "libmpi.so.40",
            &mpich.replace("MPIR_Dup_fn", "ompi_mpi_comm_world"),
        ))
        .with(recipe("vendor").body("provides('mpi')"))
        .with(compiled("app", &format!("{main}; $CC a.c -lmpi -o $out/bin/app")).depends_on("mpi"))
        .with(
            compiled(
                "fixed",
                &format!("{main}; $CC a.c -l:libmpi.a -o $out/bin/fixed"),
            )
            .depends_on("mpi"),
        );
    site.ok("realise app ^ours fixed ^ours older open");

    site.write("opt/m.c", mpich.replace("return 1", "return 2"));
    let script =
        "mkdir opt/lib; gcc -shared -fPIC opt/m.c -Wl,-soname,libv.so.12 -o opt/lib/libv.so.12";
    site.finish(site.program("sh").args(["-ec", script]))
        .success();
    let external = format!("{{ spec = 'vendor@8.1', prefix = {:?} }}", site.path("opt"));
    site.write(
        "site.toml",
        format!("[packages.vendor]\nbuildable = false\nexternals = [{external}]\n"),
    );
    let app = site.realise("--no-build app --splice mpi=vendor");
    assert_eq!(said(&site, app.join("bin/app")), "2");

    assert_snapshot!(told(&site, "realise app --splice mpi=older"), @"
    --- stderr
    error: older@1.0 /[HASH] cannot replace ours@1.0 /[HASH] in app@1.0, which needs:
      bin/app: MPI_New
    hint: to build against the replacement, ask for it with `^` and not as a splice
    --- exit 1
    ");
    assert_snapshot!(told(&site, "realise app --splice mpi=open"), @"
    --- stderr
    error: open@1.0 /[HASH] cannot replace ours@1.0 /[HASH]: it has Open MPI's ABI, and the dependents were compiled for MPICH's ABI
      The functions have the same names, but MPI_Comm and the other handles and constants differ.
    hint: to build against the replacement, ask for it with `^` and not as a splice
    --- exit 1
    ");
    assert_snapshot!(told(&site, "realise fixed --splice mpi=vendor"), @"
    [STORE]/[HASH]-fixed-1.0
    --- stderr
    warning: fixed@1.0: it may have linked ours@1.0 /[HASH] statically, and then still holds that code
         Spliced fixed@1.0 in [TIME]
    ");
}
