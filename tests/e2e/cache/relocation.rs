//! Programs that name their prefix, moved between homes of different lengths.

use std::{path::Path, process::Command};

use hstore_store::format::ROOT_WIDTH;
use insta::assert_snapshot;

use super::{complaints, files_in, publisher, user};
use crate::site::{Recipe, Site, recipe};

/// Ada builds and pushes a package, and Bob, whose home is longer, trusts her cache.
fn pushed(recipes: &[Recipe], name: &str) -> (Site, Site, String) {
    let [ada, bob] = [user(), user().with_longer_home()]
        .map(|site| recipes.iter().cloned().fold(site, Site::with));
    ada.realise(name);
    bob.trust(ada.path("cache"), &ada.ok("key generate ada"));
    let outcome = ada.run(&format!("cache push cache {name}"));
    outcome.success();
    (ada, bob, complaints(&outcome))
}

#[test]
fn an_entry_goes_from_a_to_b_to_c_and_keeps_nothing_of_a() {
    let (ada, key) = publisher();
    let (bob, carol) = (user().with_longer_home(), user());
    ada.ok(&format!("cache push {} app", bob.path("first").display()));
    let old_home = ada.home().display().to_string();
    drop(ada);
    bob.trust(bob.path("first"), &key);
    assert_snapshot!(regex::Regex::new(r"[0-9.]+ K?i?B").unwrap().replace_all(&bob.run("realise --dry-run app").to_string(), "[SIZE]"), @r"
    cached  /[HASH]  app@1.0 build_system=generic ([SIZE])
    cached  /[HASH]  └─ lib@1.0 build_system=generic ([SIZE])
    --- stderr
            Plan 2 to download ([SIZE])
    ");
    bob.substitutes_app();
    for file in files_in(&bob.path("")).iter().filter(|file| file.is_file()) {
        assert!(
            !String::from_utf8_lossy(&fs_err::read(file).unwrap()).contains(&old_home),
            "{}",
            file.display()
        );
    }
    carol.trust(bob.path("second"), &bob.ok("key generate bob"));
    bob.ok("cache push second app");
    carol.substitutes_app();
}

/// The linker stores `"foo"` as the end of the path, and languages such as Rust keep a string's
/// length beside it. Padding a shorter root with NULs would damage both.
#[test]
fn strings_that_share_a_suffix_or_carry_a_length_survive() {
    let program = r#"cat > main.c <<'END'
#include <stdio.h>
static volatile const struct { const char *text; size_t length; } counted = {OUT "/lib/foo", sizeof OUT "/lib/foo" - 1};
int main(void) { puts(OUT "/lib/foo"); puts("foo"); fwrite(counted.text, 1, counted.length, stdout); }
END
$CC -O2 -DOUT="\"$out\"" main.c -o $out/program"#;
    let (_ada, bob, _) = pushed(
        &[recipe("strings").needs("c", "build").shell(program)],
        "strings",
    );
    let prefix = bob.realise("--no-build strings");
    let printed = bob
        .finish(&mut bob.program(prefix.join("program")))
        .success();
    assert_eq!(
        printed,
        format!("{0}/lib/foo\nfoo\n{0}/lib/foo", prefix.display())
    );
}

/// The sandbox has no rustc, so the program comes with a blank of its prefix's length to fill in.
#[test]
fn a_rust_program_opens_its_baked_path_under_a_shorter_home() {
    let blank = "@".repeat(ROOT_WIDTH + format!("/{:32}-baked-1.0", "").len());
    let baked = recipe("baked").body("unresolved_libraries = ['*']").install(&format!(
        r#"with open(join_path(self.package_dir, "program"), "rb") as old, open(prefix.program, "wb") as new:
    new.write(old.read().replace(b"{blank}", prefix.encode()))
set_executable(prefix.program)"#
    ));
    let baked = baked.shell("echo found > $out/data");
    let (ada, bob) = (user().with_longer_home().with(baked), user());
    let source = format!(
        r#"fn main() {{ print!("{{}}", std::fs::read_to_string("{blank}/data").unwrap()) }}"#
    );
    let mut rustc = Command::new(Path::new(env!("CARGO")).with_file_name("rustc"));
    rustc
        .args(["-Cstrip=symbols", "-o"])
        .arg(ada.path("repo/packages/baked/program"));
    ada.finish(rustc.arg(ada.write("main.rs", source)))
        .success();
    ada.realise("baked");
    bob.trust(bob.path("cache"), &ada.ok("key generate ada"));
    ada.ok(&format!("cache push {} baked", bob.path("cache").display()));
    fs_err::rename(
        ada.path("repo/packages/baked"),
        bob.path("repo/packages/baked"),
    )
    .unwrap();
    drop(ada);
    let program = bob.realise("--no-build baked").join("program");
    assert_eq!(bob.finish(&mut bob.program(program)).success(), "found");
}

#[test]
fn a_long_shebang_keeps_its_switch_in_builds_and_after_a_move() {
    let interpreter = recipe("interpreter").shell(
        r##"deep=$out/$(printf %0160d 0); mkdir $deep $out/bin; cp /bin/sh $deep/sh
printf '#!%s -e\necho $-\n' $deep/sh > $out/bin/script; chmod +x $out/bin/script"##,
    );
    let dependent = recipe("dependent")
        .needs("interpreter", "build")
        .shell("script > $out/flags");
    let (_ada, bob, _) = pushed(&[interpreter, dependent], "interpreter");
    let script = bob.realise("--no-build interpreter").join("bin/script");
    assert!(bob.finish(&mut bob.program(script)).success().contains('e'));
    assert!(
        fs_err::read_to_string(bob.realise("dependent").join("flags"))
            .unwrap()
            .contains('e')
    );
}

#[test]
fn a_home_past_the_width_is_told_so() {
    let (ada, bob, _) = pushed(&[], "lib");
    let home = bob.path(&"x".repeat(80));
    let bob = bob.env("HSTORE_HOME", home);
    bob.trust(ada.path("cache"), &ada.ok("key list"));
    let message = complaints(&bob.run("realise --no-build lib"));
    assert!(
        message.contains("is too long for a store") && message.contains("hint: "),
        "{message}"
    );
}

#[test]
fn a_bound_entry_is_reported_when_pushed_and_built_elsewhere() {
    let bound = recipe("bound").shell("echo $out | gzip -n > $out/where.gz");
    let (ada, bob, warning) = pushed(&[bound], "bound");
    assert_snapshot!(warning, @"warning: bound@1.0/[HASH] is bound to its store's root, so any other store will build it: `where.gz` names that root in a form that cannot be rewritten");
    assert_eq!(bob.run("realise --no-build bound").code, Some(1));
    let prefix = bob.realise("bound");
    let recorded = bob
        .finish(bob.program("gzip").arg("-dc").arg(prefix.join("where.gz")))
        .success();
    assert_eq!(recorded, prefix.to_str().unwrap());

    // At its own root it is as good as any other.
    ada.trust(ada.path("cache"), &ada.ok("key list"));
    ada.ok("pin remove bound");
    ada.ok("gc");
    ada.realise("--no-build bound");
}
