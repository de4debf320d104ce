//! R's packages, which keep their prefix in compressed records.

use insta::assert_snapshot;

use super::user;
use crate::profile::in_shell;
use crate::site::{Site, recipe};

#[test]
fn a_prefix_in_a_zlib_record_binds_an_entry() {
    let with_record = |name: &str, text: &str| {
        recipe(name).install(&format!(
            r#"import zlib
with open(prefix.data, "wb") as file:
    file.write(b"\0x\x9c not a stream" + zlib.compress(b"first") + zlib.compress({text}.encode() * 9))"#
        ))
    };
    let site = Site::new()
        .with(with_record("bound", "prefix"))
        .with(with_record("free", "'/elsewhere'"));
    site.ok("realise bound free");
    let is_relocatable = |name| site.json(&format!("list --json {name}"))[0]["relocatable"].clone();
    assert_eq!(["bound", "free"].map(is_relocatable), [false, true]);
}

#[test]
#[ignore = "needs gfortran; run by .ci/run"]
fn a_package_links_the_blas_and_fortran_libraries_of_a_built_r_without_declaring_them() {
    let blas = recipe("toyblas").body("provides('blas')").needs("c", "build").shell(
        "mkdir $out/lib; echo 'int dot(void) { return 0; }' | cc -shared -fPIC -xc - -o $out/lib/libtoyblas.so",
    );
    let r = recipe("r").body("extendable = True").depends_on("blas");
    let package = recipe("r-toy").body(r#"extends("r")"#).needs("c", "build");
    let package = package
        .install("env['BLAS'] = spec['r']['blas'].prefix.lib")
        .shell(
            "echo 'int dot(void); int main(void) { return dot(); }' |
         cc -xc - -Wl,--no-as-needed -L$BLAS -ltoyblas -lgfortran -lquadmath -o $out/program",
        );
    let site = Site::new()
        .with(blas)
        .with(r.needs("c", "build").needs("fortran", "build"))
        .with(package);
    let program = site.realise("r-toy").join("program");
    assert_eq!(site.finish(&mut site.program(program)).code, Some(0));
}

/// As R's real recipe does, it takes R to lie in `rlib`.
const R_RECIPE: &str = r#"extendable = True
def setup_dependent_build_environment(self, env, dependent_spec):
    env.set("R_HOME", self.prefix.rlib.R)
def setup_dependent_run_environment(self, env, dependent_spec):
    env.set("R_HOME", self.prefix.rlib.R)
    env.prepend_path("R_LIBS", dependent_spec.prefix.rlib.R.library)"#;

/// Writes the source of an R package that calls BLAS, and remembers where it was installed.
const SOURCE: &str = r#"mkdir -p $name/R $name/src
printf "Package: $name\nVersion: 1.0\nStagedInstall: no\n" > $name/DESCRIPTION
echo "useDynLib($name); export(twice, home)" > $name/NAMESPACE
echo "twice <- function(x) .C('twice', x)[[1]]; home <- Sys.getenv('R_PACKAGE_DIR')" > $name/R/all.R
echo 'PKG_LIBS = $(BLAS_LIBS) $(FLIBS)' > $name/src/Makevars
echo 'void dscal_(int *, double *, double *, int *);
void twice(double *x) { int one = 1; double two = 2; dscal_(&one, &two, x, &one); }' > $name/src/twice.c"#;

#[test]
#[ignore = "needs R and BLAS; run by .ci/run"]
fn a_package_for_the_hosts_r_loads_after_a_move_and_takes_others_on_top() {
    let package = recipe("r-toy")
        .body(r#"extends("r")"#)
        .needs("c", "build")
        .shell(&format!(
            "name=toy; {SOURCE}
             mkdir -p $out/rlib/R/library; R CMD INSTALL -l $out/rlib/R/library toy"
        ));
    let [ada, bob] = [user(), user().with_longer_home()].map(|site| {
        let site = site.with(recipe("r").body(R_RECIPE)).with(package.clone());
        site.ok("host add r@1.0 --prefix /usr --file /usr/bin/R");
        site
    });
    ada.realise("r-toy");
    bob.trust(ada.path("cache"), &ada.ok("key generate ada"));
    ada.ok("cache push cache r-toy");
    let script = format!(
        r#"hstore -q install --no-build r-toy; eval "$(hstore profile env)"
        Rscript -e 'cat(toy::twice(21), toy::home, fill = TRUE)' | tr '\n' ' '; echo
        name=own; {SOURCE}
        Rscript -e 'install.packages("own", repos = NULL, quiet = TRUE)'
        Rscript -e 'cat(own::twice(2), startsWith(own::home, Sys.getenv("HOME")), fill = TRUE)'
        R_PROFILE=/own hstore run -- printenv R_PROFILE; hstore -q verify"#
    );
    let outcome = in_shell(&bob, &["bash", "-e"], &script).to_string();
    assert_snapshot!(outcome.split_whitespace().collect::<Vec<_>>().join(" "), @"42 [STORE]/[HASH]-r-toy-1.0/rlib/R/library/toy 4 TRUE /own");
}
