//! The compiler wrapper, with real compilers.

use super::{ASK, in_c, libanswer};
use crate::site::{Recipe, Site};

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
