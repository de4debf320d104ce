//! Builds that repeat, and `--check`.

use insta::assert_snapshot;

use super::libanswer;
use crate::site::{Site, recipe};

#[test]
fn every_build_has_the_same_surroundings() {
    let site = Site::new().with(recipe("toy").shell(
        "(pwd; umask; id -un; uname -n; echo $HOME $TZ $LC_ALL $SOURCE_DATE_EPOCH) > $out/seen",
    ));
    assert_snapshot!(fs_err::read_to_string(site.realise("toy").join("seen")).unwrap(), @r"
    /build/stage/spack-src
    0022
    hstore
    localhost
    /build/home UTC C.UTF-8 315619200
    ");
}

#[test]
fn a_compiled_library_is_reproduced() {
    let site = Site::new().with(libanswer());
    site.realise("libanswer cflags=-g");
    assert_snapshot!(site.run("realise --check libanswer cflags=-g"), @r"
    [STORE]/[HASH]-libanswer-1.0
    --- stderr
        Building libanswer@1.0
         Running libanswer@1.0: install
      Reproduced libanswer@1.0 in [TIME]
    ");
}

#[test]
fn the_files_that_differ_are_named_and_the_entry_stays() {
    let site =
        Site::new().with(recipe("toy").shell("echo same > $out/steady; date +%s%N > $out/stamp"));
    let stamp = site.realise("toy").join("stamp");
    let before = fs_err::read(&stamp).unwrap();
    assert_snapshot!(site.run("realise --check toy"), @r"
    --- stderr
        Building toy@1.0
         Running toy@1.0: install
         Rebuilt toy@1.0 in [TIME]
    error: a second build of toy@1.0 differs
      changed stamp
    hint: the usual causes are a time, a random number or the order of a directory
    --- exit 1
    ");
    assert_eq!(fs_err::read(&stamp).unwrap(), before);
}
