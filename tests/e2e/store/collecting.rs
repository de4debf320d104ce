//! Pins, and collection while others use the store.

use insta::assert_snapshot;
use regex::Regex;

use super::{listed, small_stack};
use crate::profile::{Background, run_all};

#[test]
fn what_is_not_pinned_is_collected() {
    let site = small_stack();
    let app = site.realise("app");
    let step = |arguments: &str| format!("$ {arguments}\n{}", site.run(arguments));
    let by_path = format!("pin remove {}", app.display());
    let steps = [
        "list",
        "gc --dry-run",
        "gc",
        "pin add lib",
        &by_path,
        "pin list",
        "pin remove app",
        "pin add tool",
        "gc",
        "list --paths",
    ];
    let story = site.run("list").steady(&steps.map(step).concat());
    assert_snapshot!(Regex::new(r"[.\d]+ (Ki)?B").unwrap().replace_all(&story, "[SIZE]"), @"
    $ list
    /[HASH]  app@1.0   [SIZE]  pinned
    /[HASH]  lib@1.0   [SIZE]
    /[HASH]  tool@1.0  [SIZE]
    $ gc --dry-run
    /[HASH]  tool@1.0  [SIZE]
    --- stderr
      Would free [SIZE] in 1 entry
            Kept [SIZE] in 2 entries for pins (`hstore pin remove --all`)
    $ gc
    --- stderr
         Deleted tool@1.0
           Freed [SIZE] in 1 entry
            Kept [SIZE] in 2 entries for pins (`hstore pin remove --all`)
    $ pin add lib
    --- stderr
          Pinned lib@1.0
    $ pin remove [STORE]/[HASH]-app-1.0
    --- stderr
        Unpinned app@1.0
    $ pin list
    /[HASH]  lib@1.0  [SITE]/home/store/[HASH]-lib-1.0
    $ pin remove app
    --- stderr
    error: no pinned entry meets `app`
    hint: `hstore pin list` shows the pins
    --- exit 1
    $ pin add tool
    --- stderr
    error: no installed entry meets `tool`
    hint: `hstore realise tool` builds and pins it
    --- exit 1
    $ gc
    --- stderr
         Deleted app@1.0
           Freed [SIZE] in 1 entry
            Kept [SIZE] in 1 entry for pins (`hstore pin remove --all`)
    $ list --paths
    /[HASH]  lib@1.0  pinned  [SITE]/home/store/[HASH]-lib-1.0
    ");
    assert!(!app.exists());
}

#[test]
fn the_space_that_is_freed_is_the_size_of_the_files() {
    let site = small_stack()
        .with(crate::site::recipe("big").shell("head -c 3000000 /dev/zero > $out/data"));
    site.realise("--no-pin big");
    let (planned, done) = (site.json("gc --dry-run --json"), site.json("gc --json"));
    assert_eq!(planned["entries"], done["entries"]);
    assert!((3_000_000..3_100_000).contains(&done["size"].as_u64().unwrap()));
}

#[test]
fn an_entry_that_becomes_needed_at_any_moment_of_a_collection_ends_up_whole() {
    let site = small_stack();
    for checkpoint in ["gc-marked", "gc-retired", "gc-checked", "gc-doomed"] {
        site.realise("--no-pin lib");
        let mut gc = Background::paused_at(&site, "gc", checkpoint);
        let mut realise = Background::start(&mut site.command("realise app"));
        // Whoever needs a doomed entry waits for the collection. At any other moment, nobody waits.
        if checkpoint == "gc-doomed" {
            gc.succeed();
            realise.succeed();
        } else {
            assert!(!realise.succeed().contains("Building lib"), "{checkpoint}");
            gc.succeed();
        }
        site.ok("verify");
        assert_eq!(
            run_all(&site, &site.realise("--no-build app")),
            "lib 1.0 < app 1.0"
        );
        site.ok("pin remove --all");
        site.ok("gc");
        assert_eq!(listed(&site), "");
    }
}
