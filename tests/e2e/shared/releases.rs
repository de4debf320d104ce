//! Two administrators release a stack while others use its modules.

use insta::assert_snapshot;

use super::permissions::SECRET;
use super::{ADA, BOB, Centre, EVE, LIA, User};
use crate::profile::{Background, program, wait_until};
use crate::site::Site;

/// Runs a script under each module system in turn.
fn with_modules(script: &str) -> String {
    let system = |(variable, root): (&str, &str)| {
        let program = std::env::var(variable)
            .unwrap_or_else(|_| panic!("set {variable} to its system's program"));
        format!(
            r#"(export MODULEPATH=$PWD/stack/{root} LMOD_IGNORE_CACHE=1
module() {{ eval "$({program} bash "$@" || echo false)"; }}
{script})
"#
        )
    };
    [
        ("HSTORE_TEST_LMOD", "lua"),
        ("HSTORE_TEST_MODULECMD", "tcl"),
    ]
    .map(system)
    .concat()
}

const MODULES: &str = "view = false
modules.enable = ['lmod', 'tcl']
modules.roots = { lmod = '../lua', tcl = '../tcl' }
modules.lmod.hierarchical = false
";

#[test]
#[ignore = "needs root, lmod and environment-modules; run by .ci/run"]
fn a_user_runs_from_modules_through_every_release_and_cannot_read_what_is_restricted() {
    let lib = ["4.0", "3.0", "2.0", "1.0"]
        .iter()
        .fold(program("lib", &[]), |lib, version| lib.version(version));
    let centre = Centre::new(
        Site::new()
            .with(lib)
            .with(program("app", &["lib"]))
            .with(program("tool", &[])),
    );
    let permissions = centre.add_vasp();
    centre.offer();
    // The two stacks share their roots, so each release writes the restricted module again.
    let write = |stack: &str, text: String| {
        centre
            .0
            .write(&format!("stack/{stack}/hstore.toml"), text + MODULES);
        hstore_store::disk::set_mode(centre.0.path("stack").join(stack), 0o2775).unwrap();
    };
    let open = |version: u32| write("open", format!("roots = ['app ^lib@{version}']\n"));
    let licensed = |roots: &str| {
        let others = "modules.lmod.exclude = ['lib']\nmodules.tcl.exclude = ['lib']\n";
        write(
            "licensed",
            format!("roots = [{roots}]\n{permissions}{others}"),
        );
    };
    open(1);
    licensed("'vasp ^lib@1'");
    centre.ok(ADA, "hstore sync stack/open; hstore sync stack/licensed");

    let round = with_modules(
        "module load app; app | xargs >> eve/runs; module unload app; if command -v app; then exit 1; fi",
    );
    let script = format!("until [ -e ada/done ]; do\n{round}echo >> eve/rounds; done");
    let mut using = Background::start(&mut centre.command(EVE, &script));
    let rounds = || {
        fs_err::read(centre.0.path("eve/rounds"))
            .unwrap_or_default()
            .len()
    };
    let mut act = |user: User, script: &str| {
        centre.ok(user, script);
        let before = rounds();
        wait_until("the user has run again", || {
            rounds() >= before + 2 || using.has_ended()
        });
        assert_eq!(centre.leaks(EVE), "", "after `{script}`");
    };
    open(2);
    act(BOB, "hstore sync stack/open");
    act(ADA, "hstore profile rollback -p stack/open");
    open(3);
    act(ADA, "hstore sync --stage stack/open");
    act(BOB, "hstore profile switch 3 -p stack/open");
    licensed("'vasp ^lib@3', 'tool'");
    act(ADA, "hstore sync stack/licensed");
    act(BOB, "hstore profile rollback -p stack/licensed");
    act(
        BOB,
        "hstore profile prune -p stack/open; hstore profile prune -p stack/licensed; hstore gc",
    );
    act(ADA, "hstore gc; hstore verify");
    centre.ok(ADA, "touch ada/done");
    using.succeed();
    let runs = fs_err::read_to_string(centre.0.path("eve/runs")).unwrap();
    let mut seen = Vec::from_iter(runs.lines().map(|line| line.trim_end_matches(" app 1.0")));
    seen.dedup();
    assert_eq!(seen, ["lib 1.0", "lib 2.0", "lib 1.0", "lib 3.0"]);

    // Bob, who has no licence, wrote the tree last.
    let vasp = with_modules("module load vasp; vasp");
    assert_eq!(centre.ok(LIA, &vasp), [SECRET; 2].join("\n"));
    let look = with_modules(
        "module -t avail 2>&1 | grep -v '[:/]$' | sed 's/(.*//' | xargs; module load vasp 2>/dev/null || echo refused",
    );
    assert_snapshot!(centre.ok(EVE, &look), @r"
    app/1.0 lib/3.0 vasp/1.0
    refused
    app/1.0 lib/3.0
    refused
    ");
    let prefixes = "grep -RlsE 'prepend.path.*-vasp-1.0' home/modules home/profiles stack || true";
    assert_eq!(centre.ok(EVE, prefixes), "");
    assert_ne!(centre.ok(LIA, prefixes), "");
    centre.ok(ADA, "hstore sync stack/open");
    assert_eq!(centre.ok(LIA, &vasp), [SECRET; 2].join("\n"));
    assert_eq!(centre.ok(EVE, prefixes), "");
}
