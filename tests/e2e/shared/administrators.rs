//! Several users who write one home.

use insta::assert_snapshot;

use super::{ADA, BOB, Centre, EVE, mode};
use crate::profile::{in_shell, program};
use crate::site::Site;
use crate::store::small_stack;

#[test]
fn only_a_home_that_its_group_may_write_is_opened_to_the_group() {
    let modes = |prepare: &str| {
        let site = small_stack().env("HSTORE_HOME", "project/home");
        let script = format!("umask 027; {prepare}; hstore install lib; hstore config set jobs 1");
        in_shell(&site, &["sh", "-e"], &script).success();
        let parts = [
            "",
            "store/valid/lib",
            "index",
            "config.toml",
            "profiles/.generations",
        ];
        parts
            .map(|part| format!("{:o}", mode(site.path("project/home").join(part))))
            .join(" ")
    };
    assert_eq!(modes("mkdir -m 2775 project"), "2750 2755 2750 640 2755");
    assert_eq!(
        modes("mkdir -p -m 2775 project/home"),
        "2775 2775 2775 664 2775"
    );
}

#[test]
#[ignore = "needs root; run by .ci/run"]
fn a_second_administrator_syncs_with_their_own_key_and_frees_only_their_own_entries() {
    let tool = |name| program(name, &[]).version("2.0").version("1.0");
    let centre = Centre::new(Site::new().with(tool("one")).with(tool("two")));
    let roots = |roots: &str| {
        drop(
            centre
                .0
                .write("stack/hstore.toml", format!("roots = [{roots}]")),
        )
    };
    roots("'one@1'");
    let first = centre.ok(
        ADA,
        "hstore key generate ada; hstore key sign ada; hstore sync -q stack >/dev/null",
    );
    roots("'one@2', 'two@1'");
    assert_snapshot!(centre.story(&[
        (BOB, "hstore sync stack"),
        (BOB, "hstore key generate bob | tee bob/key; hstore sync stack"),
        (BOB, "hstore key sign bob; hstore sync stack; hstore key list"),
        (ADA, "hstore key list; hstore profile rollback -p stack/"),
        (BOB, "hstore profile switch 2 -p stack/; hstore profile prune -p stack/"),
        (BOB, "hstore gc --dry-run; hstore gc; hstore gc; hstore list; hstore verify"),
        (ADA, "hstore gc --dry-run; hstore gc; hstore gc"),
    ]), @"
    bob$ hstore sync stack
    --- stderr
          Locked 2 roots and 2 packages in stack/hstore.lock
    error: the others who build in this home sign their entries, and yours would be unsigned
    hint: run `hstore key generate NAME`, and then `hstore key sign NAME`
    --- exit 1
    bob$ hstore key generate bob | tee bob/key; hstore sync stack
    bob:[KEY]
    --- stderr
    error: the others who build in this home sign their entries, and yours would be unsigned
    hint: run `hstore key sign bob`
    --- exit 1
    bob$ hstore key sign bob; hstore sync stack; hstore key list
    [SITE]/home/profiles/stack
    bob:[KEY]  signs new entries
    --- stderr
          Signed 1 entry with `bob`, which will sign each new one
    note: those who use this home need bob:[KEY] among their `keys` to see what you build
          Synced 2 roots in generation 2 of stack
    ada$ hstore key list; hstore profile rollback -p stack/
    ada:[KEY]  signs new entries
    --- stderr
         Changed one@2.0 to one@1.0
         Removed two@1.0
        Switched `stack` to generation 1
    bob$ hstore profile switch 2 -p stack/; hstore profile prune -p stack/
    --- stderr
         Changed one@1.0 to one@2.0
           Added two@1.0
        Switched `stack` to generation 2
          Pruned 1 generation of `stack`
    note: `hstore gc` deletes the packages that nothing needs any more
    bob$ hstore gc --dry-run; hstore gc; hstore gc; hstore list; hstore verify
    /[HASH]  one@1.0  [SIZE]
    /[HASH]  one@2.0  [SIZE]
    /[HASH]  two@1.0  [SIZE]
    --- stderr
      Would free 0 B in 0 entries
     Would leave [SIZE] in 1 entry for the next `gc` of user 61001
            Kept [SIZE] in 2 entries for the project [SITE]/stack/hstore.toml (`hstore profile delete stack`)
        Withdrew one@1.0 of user 61001
           Freed 0 B in 0 entries
            Left [SIZE] in 1 entry for the next `gc` of user 61001
            Kept [SIZE] in 2 entries for the project [SITE]/stack/hstore.toml (`hstore profile delete stack`)
           Freed 0 B in 0 entries
            Kept [SIZE] in 2 entries for the project [SITE]/stack/hstore.toml (`hstore profile delete stack`)
        Verified 2 entries and 1 generation
    ada$ hstore gc --dry-run; hstore gc; hstore gc
    /[HASH]  one@1.0  [SIZE]
    --- stderr
      Would free [SIZE] in 1 entry
            Kept [SIZE] in 2 entries for the project [SITE]/stack/hstore.toml (`hstore profile delete stack`)
         Deleted one@1.0
           Freed [SIZE] in 1 entry
            Kept [SIZE] in 2 entries for the project [SITE]/stack/hstore.toml (`hstore profile delete stack`)
           Freed 0 B in 0 entries
            Kept [SIZE] in 2 entries for the project [SITE]/stack/hstore.toml (`hstore profile delete stack`)
    ");

    let second = fs_err::read_to_string(centre.0.path("bob/key")).unwrap();
    let add = |key: &str| {
        format!(
            "hstore cache add -q $PWD/home --in-place --key {}; hstore list",
            key.trim()
        )
    };
    assert_eq!(centre.ok(EVE, &add(&first)), "", "ada has signed neither");
    assert_eq!(centre.ok(EVE, &add(&second)).lines().count(), 2);
    assert!(
        centre
            .ok(EVE, "hstore log two")
            .starts_with("==> building two")
    );

    // Whoever deletes the stack, each owner's next collection leaves nothing of theirs.
    centre.ok(ADA, "hstore profile delete stack/; hstore gc");
    assert_eq!(
        centre.ok(BOB, "hstore gc; hstore profile list; hstore list"),
        ""
    );
    let left = "find home/ -name '.trash-*' -o -name '.partial-*' -o -name '*-two-*'";
    assert_eq!(
        centre
            .0
            .finish(centre.0.program("sh").args(["-c", left]))
            .success(),
        ""
    );
}

#[test]
#[ignore = "needs root; run by .ci/run"]
fn what_another_administrator_is_running_is_not_collected() {
    let centre = Centre::new(small_stack());
    centre.ok(BOB, "hstore realise --no-pin app");
    let script = "hstore run app -- sh -c 'touch bob/running; until [ -e ada/done ]; do sleep 0.05; done; app'";
    let mut running = crate::profile::Background::start(&mut centre.command(BOB, script));
    crate::profile::wait_until("bob's command runs", || {
        centre.0.path("bob/running").exists()
    });
    assert_snapshot!(centre.story(&[(ADA, "hstore gc; touch ada/done")]), @"
    ada$ hstore gc; touch ada/done
    --- stderr
        Withdrew tool@1.0 of user 61002
           Freed 0 B in 0 entries
            Left [SIZE] in 1 entry for the next `gc` of user 61002
            Kept [SIZE] in 2 entries for commands that are running
    ");
    running.succeed();
}
