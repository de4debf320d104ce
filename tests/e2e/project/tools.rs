//! Module files under the real Lmod and Environment Modules.
//!
//! `HSTORE_TEST_LMOD` and `HSTORE_TEST_MODULECMD` name their programs.

use insta::assert_snapshot;

use super::{stack, tool};
use crate::site::Site;

/// Each system's variable, and the root of its files in these tests.
const SYSTEMS: [(&str, &str); 2] = [
    ("HSTORE_TEST_LMOD", "lua"),
    ("HSTORE_TEST_MODULECMD", "tcl"),
];

/// `avail` prints the names on one line, sorted and without folders.
const PRELUDE: &str = r#"
module() { eval "$("$MODULE_COMMAND" bash "$@")"; }
avail() { module -t avail 2>&1 | grep -v '[:/]$' | sed 's/(.*//; s/ .*//' | sort -u | xargs; }
"#;

impl Site {
    /// Runs `script` in bash under both systems, which must agree, and returns what it prints.
    #[track_caller]
    fn with_modules(&self, level: &str, script: &str) -> String {
        let [lmod, tcl] = SYSTEMS.map(|(variable, root)| {
            let program = std::env::var(variable)
                .unwrap_or_else(|_| panic!("set {variable} to its system's program"));
            let mut bash = self.program("bash");
            bash.env("MODULE_COMMAND", program)
                .env("MODULEPATH", self.path(root).join(level));
            bash.env("LMOD_IGNORE_CACHE", "1").env("LANG", "C.UTF-8");
            self.finish(bash.args(["-ec", &format!("{PRELUDE}{script}")]))
                .success()
        });
        assert_eq!(lmod, tcl, "Lmod and Environment Modules disagree");
        lmod
    }
}

const BOTH: &str = "modules = { enable = ['lmod', 'tcl'], roots = { lmod = 'lua', tcl = 'tcl' }";

#[test]
#[ignore = "needs lmod and environment-modules; run by .ci/run"]
fn a_compiler_and_an_mpi_show_exactly_their_packages() {
    let site = stack::site();
    site.write("spack.yaml", stack::project("2.0"));
    site.ok("sync");
    let tour = "avail
module load mpich; avail; module load parallel; parallel; module purge; avail
module load toycc; avail
module load openmpi; avail; module load parallel; parallel; openmpi; serial";
    let before = site.with_modules("Core", tour);
    assert_snapshot!(before, @r"
    mpich/1.0 serial/2.0 toycc/1.0
    mpich/1.0 parallel/1.0 serial/2.0 toycc/1.0
    parallel by gcc
    mpich/1.0 serial/2.0 toycc/1.0
    mpich/1.0 openmpi/1.0 serial/2.0 toycc/1.0
    mpich/1.0 openmpi/1.0 parallel/1.0 serial/2.0 toycc/1.0
    parallel by toycc
    openmpi 1.0
    serial by gcc
    ");

    site.write("spack.yaml", stack::project("1.0"));
    site.ok("sync");
    assert_eq!(
        site.with_modules("Core", tour),
        before.replace("serial/2.0", "serial/1.0")
    );
    site.ok("profile rollback -p .");
    assert_eq!(site.with_modules("Core", tour), before);
}

#[test]
#[ignore = "needs lmod and environment-modules; run by .ci/run"]
fn two_levels_open_in_either_order() {
    let site = super::site()
        .with(tool("blis").body("provides('blas')"))
        .with(tool("solver").depends_on("mpi").depends_on("blas"));
    let levels = "{ hierarchical = true, hierarchy = ['mpi', 'blas'] }";
    site.write(
        "hstore.toml",
        format!("roots = ['solver']\n{BOTH}, lmod = {levels}, tcl = {levels} }}"),
    );
    site.ok("sync");
    let tour = "module load blis; avail; module load openmpi; avail; module unload blis; avail; module load blis solver; solver";
    assert_snapshot!(site.with_modules("Core", tour), @r"
    blis/1.0 openmpi/1.0
    blis/1.0 openmpi/1.0 solver/1.0
    blis/1.0 openmpi/1.0
    solver 1.0
    ");
}

#[test]
#[ignore = "needs lmod and environment-modules; run by .ci/run"]
fn hidden_modules_load_and_defaults_hold() {
    let site = super::site();
    let settings = "{ hierarchical = false, hide_implicits = true, defaults = ['lib@1'] }";
    let roots = "roots = ['app', 'lib@1', 'lib@2']\nunify = false\nview = false";
    site.write(
        "hstore.toml",
        format!("{roots}\n{BOTH}, lmod = {settings}, tcl = {settings} }}"),
    );
    site.ok("sync");
    let tour = "avail; module load lib; lib; module purge; module load app; openmpi";
    assert_eq!(
        site.with_modules("", tour),
        "app/1.0 lib/1.0 lib/2.0\nlib 1.0\nopenmpi 1.0"
    );
}

#[test]
#[ignore = "needs lmod and environment-modules; run by .ci/run"]
fn awkward_values_arrive_unchanged() {
    let values = [
        "two  words ",
        r#"it's "quoted""#,
        "$HOME ${HOME} $(touch oops) `touch oops`",
        r"back\slash \n [exec touch oops] {a} }{ ]]",
        "a;b & c | d > oops # ! * ~",
        "-café\tà",
    ];
    let set = |(number, value): (usize, &&str)| {
        format!(
            "    env.set('V{number}', {value:?})\n    env.append_flags('F{number}', {value:?})\n"
        )
    };
    let hook: String = values.iter().enumerate().map(set).collect();
    let site = Site::new()
        .with(tool("lib").body(&format!("def setup_run_environment(self, env):\n{hook}")));
    site.write(
        "hstore.toml",
        format!("roots = ['lib']\n{BOTH}, lmod.hierarchical = false }}"),
    );
    site.ok("sync");
    let print = "module load lib; printenv V0 V1 V2 V3 V4 V5; echo \"$F2\"";
    assert_eq!(
        site.with_modules("", print),
        format!("{}\n{}", values.join("\n"), values[2])
    );
    assert!(!site.path("oops").exists());
}
