//! What those who may not read an entry see of it.

use insta::assert_snapshot;

use super::permissions::{SECRET, vasp};
use super::{ADA, BOB, Centre, EVE, LIA, LICENSEES};
use crate::profile::program;
use crate::site::Site;

impl Centre {
    /// Adds `vasp`, which links `lib`, and whose source only the licensees can fetch.
    pub(super) fn add_vasp(&self) -> String {
        self.0.add(vasp(&self.0).depends_on("lib"));
        std::os::unix::fs::chown(self.0.path("vendor"), None, Some(LICENSEES)).unwrap();
        hstore_store::disk::set_mode(self.0.path("vendor"), 0o750).unwrap();
        format!("packages.vasp.permissions = {{ read = 'group', group = '{LICENSEES}' }}\n")
    }

    /// The files of the whole site in which `user` can read the secret.
    pub(super) fn leaks(&self, user: super::User) -> String {
        self.ok(
            user,
            &format!("grep -rls --exclude-dir=host --exclude=hstore {SECRET} . || true"),
        )
    }
}

#[test]
#[ignore = "needs root; run by .ci/run"]
fn only_the_licensees_see_a_restricted_entry_and_every_administrator_can_collect() {
    let centre = Centre::new(
        Site::new()
            .with(program("lib", &[]))
            .with(program("app", &["vasp"])),
    );
    let permissions = centre.add_vasp();
    centre.offer();
    centre.0.write(
        "stack/hstore.toml",
        format!("roots = ['app', 'vasp']\n{permissions}"),
    );
    assert_snapshot!(centre.story(&[
        (BOB, "hstore sync stack"),
        (ADA, "hstore sync stack; hstore pin add vasp"),
        (LIA, "hstore list; hstore run --no-build vasp -- vasp; hstore log vasp | tail -1"),
        (EVE, "hstore list; hstore log vasp"),
        (EVE, "hstore install --no-build app"),
        (EVE, "hstore key generate eve >/dev/null; hstore cache push eve/cache app --private"),
        (BOB, "hstore list; hstore verify; hstore sync stack"),
    ]), @"
    bob$ hstore sync stack
    --- stderr
    error: cannot lock the root at stack/hstore.toml:1
      caused by: cannot solve `app`
      app depends on `vasp` ([SITE]/repo/packages/app/package.py:5)
      no mirror has a source of vasp
    hint: `hstore mirror add URL` adds a mirror
    --- exit 1
    ada$ hstore sync stack; hstore pin add vasp
    [SITE]/home/profiles/stack
    --- stderr
          Locked 2 roots and 3 packages in stack/hstore.lock
          Synced 2 roots in generation 1 of stack
          Pinned vasp@1.0
    lia$ hstore list; hstore run --no-build vasp -- vasp; hstore log vasp | tail -1
    /[HASH]  app@1.0   [SIZE]  upstream
    /[HASH]  lib@1.0   [SIZE]  upstream
    /[HASH]  vasp@1.0  [SIZE]  upstream
    pseudopotentials
    echo pseudopotentials
    eve$ hstore list; hstore log vasp
    /[HASH]  app@1.0  [SIZE]  upstream
    /[HASH]  lib@1.0  [SIZE]  upstream
    --- stderr
    error: there is no log of `vasp`
    hint: a log stays in the home that built its entry, and is not sent to a cache
    --- exit 1
    eve$ hstore install --no-build app
    --- stderr
    error: cannot solve `app`
      app depends on `vasp` ([SITE]/repo/packages/app/package.py:5)
      no mirror has a source of vasp
    hint: `hstore mirror add URL` adds a mirror
    --- exit 1
    eve$ hstore key generate eve >/dev/null; hstore cache push eve/cache app --private
    --- stderr
    error: vasp@1.0/[HASH] belongs to user 61001, and is restricted to the group 62001
    hint: ask user 61001 for access, or to do this for you
    --- exit 1
    bob$ hstore list; hstore verify; hstore sync stack
    /[HASH]  app@1.0  [SIZE]
    /[HASH]  lib@1.0  [SIZE]
    --- stderr
    note: passing over 1 entry that you may not read
        Verified 2 entries and 1 generation
    error: vasp@1.0/[HASH] belongs to user 61001, and is restricted to the group 62001
    hint: ask user 61001 for access, or to do this for you
    --- exit 1
    ");
    assert_eq!([centre.leaks(EVE), centre.leaks(BOB)], ["", ""]);
    assert_eq!(
        centre.leaks(LIA).lines().count(),
        4,
        "the vendor's file, the source, the log and the entry"
    );

    // Only the label tells bob that the pinned vasp needs lib.
    assert_snapshot!(centre.story(&[
        (BOB, "hstore profile delete stack/; hstore gc; hstore pin remove --all; hstore gc"),
        (ADA, "hstore gc; ls home/store/restricted"),
    ]), @"
    bob$ hstore profile delete stack/; hstore gc; hstore pin remove --all; hstore gc
    --- stderr
         Deleted the profile `stack`
        Withdrew app@1.0 of user 61001
           Freed 0 B in 0 entries
            Left [SIZE] in 1 entry for the next `gc` of user 61001
            Kept [SIZE] in 2 entries for pins (`hstore pin remove --all`)
        Unpinned vasp@1.0
        Withdrew vasp@1.0 of user 61001
        Withdrew lib@1.0 of user 61001
           Freed 0 B in 0 entries
            Left [SIZE] in 2 entries for the next `gc` of user 61001
    ada$ hstore gc; ls home/store/restricted
    --- stderr
         Deleted vasp@1.0
         Deleted lib@1.0
         Deleted app@1.0
           Freed [SIZE] in 3 entries
    ");
}

#[test]
#[ignore = "needs root; run by .ci/run"]
fn an_entry_that_is_closed_by_hand_is_not_seen_by_outsiders() {
    let centre = Centre::new(
        Site::new()
            .with(program("lib", &[]))
            .with(program("tool", &[])),
    );
    centre.offer();
    centre.ok(
        ADA,
        "hstore realise lib; chmod -R o-rwx $(hstore realise tool)",
    );
    assert_snapshot!(centre.story(&[
        (EVE, "hstore list; HSTORE_HOME=$PWD/home hstore list"),
        (EVE, "hstore install -q --no-build lib; hstore realise --no-build tool"),
        (BOB, "hstore list; hstore gc; hstore cache push bob/cache tool"),
        (ADA, "chmod -R g-rwx $(hstore realise tool)"),
        (BOB, "hstore gc"),
    ]), @"
    eve$ hstore list; HSTORE_HOME=$PWD/home hstore list
    /[HASH]  lib@1.0  [SIZE]  upstream
    /[HASH]  lib@1.0  [SIZE]  pinned
    eve$ hstore install -q --no-build lib; hstore realise --no-build tool
    --- stderr
    error: neither the store nor a cache has tool@1.0
    hint: leave out `--no-build`
    --- exit 1
    bob$ hstore list; hstore gc; hstore cache push bob/cache tool
    /[HASH]  lib@1.0   [SIZE]  pinned
    /[HASH]  tool@1.0  [SIZE]  pinned
    --- stderr
           Freed 0 B in 0 entries
            Kept [SIZE] in 2 entries for pins (`hstore pin remove --all`)
    warning: tool@1.0/[HASH] is left out, since not everybody may read it
    hint: if this cache stays within your licence, use `--private`
        Finished 0 entries sent to [SITE]/bob/cache, 0 already there
    ada$ chmod -R g-rwx $(hstore realise tool)
    bob$ hstore gc
    --- stderr
    error: tool@1.0/[HASH] belongs to user 61001, and is restricted to its owner
    hint: ask user 61001 for access, or to do this for you
    --- exit 1
    ");
}

#[test]
#[ignore = "needs root; run by .ci/run"]
fn only_the_administrator_who_built_an_entry_can_close_it() {
    let centre = Centre::new(Site::new().with(program("lib", &[])));
    centre.ok(BOB, "hstore realise lib");
    centre.ok(ADA, "hstore config set packages.lib.permissions.read group");
    assert_snapshot!(centre.story(&[(ADA, "hstore realise lib"), (BOB, "hstore realise lib"), (ADA, "hstore list")]), @"
    ada$ hstore realise lib
    --- stderr
    error: cannot change who may read lib@1.0
      caused by: it belongs to user 61002, and nobody else can change its modes
    hint: ask user 61002 to run this command
    --- exit 1
    bob$ hstore realise lib
    [STORE]/[HASH]-lib-1.0
    --- stderr
      Restricted lib@1.0 to the group 62000
    ada$ hstore list
    /[HASH]  lib@1.0  [SIZE]  pinned
    ");
}
