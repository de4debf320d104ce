//! The compiler wrapper, with real compilers.

use super::{ASK, in_c, libanswer};
use crate::site::{Recipe, Site, recipe};

fn asker(site: &Site) -> Recipe {
    let source = site.archive("ask-1.0", &[("ask.c", ASK)]);
    in_c("ask").source("1.0", &source).depends_on("libanswer")
}

#[test]
fn a_program_finds_its_library_whatever_the_environment_says() {
    let site = Site::new().with(libanswer());
    site.add(asker(&site).shell(
        "cc -v; cc -Werror -Wall -Wmissing-prototypes -c ask.c
         ln -s $CC any-name; ./any-name ask.o -Wl,--enable-new-dtags -lanswer -o $out/ask
         echo \"exec $CC\" > $out/script",
    ));
    let prefix = site.realise("ask");
    site.write("decoy/libanswer.so", "no library");
    let mut ask = site.program(prefix.join("ask"));
    assert_eq!(
        site.finish(ask.env("LD_LIBRARY_PATH", site.path("decoy")))
            .success(),
        "42"
    );
    let script = fs_err::read_to_string(prefix.join("script")).unwrap();
    assert!(
        script.starts_with("exec /usr/bin/") && script.contains("gcc"),
        "{script}"
    );
}

#[test]
fn a_verbose_link_works_and_its_echo_names_no_library_folder_of_ours() {
    let site = Site::new().with(libanswer());
    site.add(asker(&site).shell(
        "cc -v ask.c -lanswer -o $out/ask 2> echo
         grep -c 'libanswer-1.0/lib' echo > $out/mentions || true",
    ));
    let prefix = site.realise("ask");
    assert_eq!(
        site.finish(&mut site.program(prefix.join("ask"))).success(),
        "42"
    );
    assert_eq!(
        fs_err::read_to_string(prefix.join("mentions")).unwrap(),
        "0\n"
    );
}

#[test]
fn flags_of_the_spec_reach_the_compiler() {
    let toy = in_c("toy").shell("echo 'int main(void) { return CODE; }' > a.c; cc a.c -o $out/toy");
    let site = Site::new().with(toy);
    let prefix = site.realise("toy 'cflags=-g -DCODE=7'");
    assert_eq!(
        site.finish(&mut site.program(prefix.join("toy"))).code,
        Some(7)
    );
}

#[test]
fn hundreds_of_dependencies_fit_on_a_command_line() {
    let site = Site::new().with(libanswer());
    site.add(asker(&site).shell(
        "many=$(seq -f $out/a-dependency-%g -s : 600)
         export SPACK_INCLUDE_DIRS=$many:$SPACK_INCLUDE_DIRS SPACK_LINK_DIRS=$many:$SPACK_LINK_DIRS
         SPACK_RPATH_DIRS=$many:$SPACK_RPATH_DIRS cc ask.c -lanswer -o $out/ask",
    ));
    assert_eq!(
        site.finish(&mut site.program(site.realise("ask").join("ask")))
            .success(),
        "42"
    );
}

#[test]
fn a_library_that_the_recipe_injects_follows_the_objects() {
    let toy = in_c("toy")
        .body("def flag_handler(self, name, flags):\n    more = {'ldflags': ['-lm'], 'cflags': ['-std=gnu99']}\n    return flags + more.get(name, []), None, None")
        .shell(
            "echo '#include <math.h>
                   int main(int n, char **v) { return __STDC_VERSION__ / 10000 + (int) cos(n - 1); }' > a.c
             cc -std=c11 -Wl,--as-needed '' a.c -o $out/toy
             cc -static-pie a.c -o $out/static",
        );
    let site = Site::new().with(toy);
    let prefix = site.realise("toy");
    for program in ["toy", "static"] {
        let outcome = site.finish(&mut site.program(prefix.join(program)));
        assert_eq!(outcome.code, Some(20), "{program}");
    }
}

#[test]
fn a_system_folder_in_the_rpath_hides_no_dependency() {
    let library = in_c("m").shell(
        "mkdir $out/lib; echo 'int answer(void) { return 42; }' > a.c
         cc -shared -fPIC -Wl,-soname,libm.so.6 a.c -o $out/lib/libm.so.6",
    );
    let toy = in_c("toy").depends_on("m").shell(
        "echo 'int answer(void); int main(void) { return answer(); }' > a.c
         system=$(dirname $(realpath $(cc -print-file-name=libm.so.6)))
         cc a.c -Wl,-rpath,$system -l:libm.so.6 -o $out/toy",
    );
    let site = Site::new().with(library).with(toy);
    let program = site.realise("toy").join("toy");
    assert_eq!(site.finish(&mut site.program(program)).code, Some(42));
}

#[test]
fn a_recipe_chooses_which_werror_flags_stay() {
    let site = Site::new();
    for (kept, expected) in [
        ("None", "passed passed"),
        ("'specific'", "failed passed"),
        ("'all'", "failed failed"),
    ] {
        site.add(in_c("toy").body(&format!("keep_werror = {kept}")).shell(
            "echo 'int f(void) { int unused; return 0; }' > a.c
             probe() { cc -Wall $1 -c a.c && echo passed || echo failed; }
             echo $(probe -Werror=unused-variable) $(probe -Werror) > $out/report",
        ));
        let report = fs_err::read_to_string(site.realise("toy").join("report")).unwrap();
        assert_eq!(report.trim(), expected, "{kept}");
    }
}

#[test]
fn search_paths_are_in_the_order_that_spack_gives() {
    let library = |name| recipe(name).shell("mkdir $out/include $out/bin");
    let site = Site::new()
        .with(library("a").depends_on("deep"))
        .with(library("b"))
        .with(library("deep"))
        .with(recipe("toy").depends_on("b").depends_on("a").shell(
            "echo $SPACK_INCLUDE_DIRS $CMAKE_PREFIX_PATH | sed 's,[^ :]*-\\([a-z]*\\)-1.0[^ :]*,\\1,g' > $out/report",
        ));
    let report = fs_err::read_to_string(site.realise("toy").join("report")).unwrap();
    assert_eq!(report, "deep:b:a a:b:deep\n");
}
