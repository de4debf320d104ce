//! Module files under the real Lmod and Environment Modules.
//!
//! `HSTORE_TEST_LMOD` and `HSTORE_TEST_MODULECMD` name their programs.

use insta::assert_snapshot;

use super::{mpi, stack, tool};
use crate::site::{HSTORE, Site};

/// Each system's variable, and the root of its files in these tests.
const SYSTEMS: [(&str, &str); 2] = [
    ("HSTORE_TEST_LMOD", "lua"),
    ("HSTORE_TEST_MODULECMD", "tcl"),
];

/// `avail` prints the names on one line, sorted and without folders. `$ROOT` is the system's root.
const PRELUDE: &str = r#"
module() { eval "$("$MODULE_COMMAND" bash "$@")"; }
hstore() { "$HSTORE" -q "$@" >/dev/null; }
avail() { module -t avail 2>&1 | grep -v '[:/]$' | sed 's/(.*//; s/ .*//' | sort -u | xargs; }
"#;

impl Site {
    /// Runs `script` in bash under both systems, which must agree, and returns what it prints.
    #[track_caller]
    fn with_modules(&self, level: &str, script: &str) -> String {
        let [lmod, tcl] = SYSTEMS.map(|system| self.with_system(system, level, script));
        assert_eq!(lmod, tcl, "Lmod and Environment Modules disagree");
        lmod
    }

    /// The same under one of them.
    #[track_caller]
    fn with_system(&self, (variable, root): (&str, &str), level: &str, script: &str) -> String {
        let program = std::env::var(variable)
            .unwrap_or_else(|_| panic!("set {variable} to its system's program"));
        let mut bash = self.program("bash");
        bash.env("MODULE_COMMAND", program)
            .env("MODULEPATH", self.path(root).join(level));
        bash.env("HSTORE", HSTORE).env("ROOT", root);
        bash.env("LMOD_IGNORE_CACHE", "1").env("LANG", "C.UTF-8");
        self.finish(bash.args(["-ec", &format!("{PRELUDE}{script}")]))
            .success()
    }
}

/// Templates that put values between their own quotes, as sites' do.
const LUA_TEMPLATE: &str = r#"whatis([[{{ short_description }}]])
help([[{{ long_description | textwrap(72) | join() }}]])
{% for kind, change in environment_modifications %}
{% if kind == "SetEnv" %}
setenv("{{ change.name }}", "{{ change.value }}")
{% else %}
append_path('{{ change.name }}', '{{ change.value }}', '{{ change.separator }}')
{% endif %}
{% endfor %}"#;
const TCL_TEMPLATE: &str = r#"# An odd brace: {
module-whatis "{{ short_description }}"
proc ModulesHelp {} {
{{ long_description | textwrap(72) | curly_quote() | prepend_to_line("puts stderr ") | join() }}
}
{% for kind, change in environment_modifications %}
{% if kind == "SetEnv" %}
setenv {{ change.name }} {{ "{" }}{{ change.value }}}
{% else %}
append-path -d "{{ change.separator }}" {{ change.name }} "{{ change.value }}"
{% endif %}
{% endfor %}"#;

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
    let about = r#"a]] } [exec touch oops] "\ $x"#;
    let hook: String = values.iter().enumerate().map(set).collect();
    let site = Site::new()
        .env("ABOUT", about)
        .with(tool("lib").body(&format!(
            "{about:?}\ndef setup_run_environment(self, env):\n{hook}"
        )));
    let print = "module load lib; printenv V0 V1 V2 V3 V4 V5; echo \"$F2\"";
    site.write("own/modules/modulefile.lua", LUA_TEMPLATE);
    site.write("own/modules/modulefile.tcl", TCL_TEMPLATE);
    for folders in ["[]", "['own']"] {
        let settings = format!("lmod.hierarchical = false, template_dirs = {folders}");
        site.write(
            "hstore.toml",
            format!("roots = ['lib']\n{BOTH}, {settings} }}"),
        );
        site.ok("sync");
        assert_eq!(
            site.with_modules("", print),
            format!("{}\n{}", values.join("\n"), values[2])
        );
        let told = site.with_modules("", "module whatis lib 2>&1 | grep -cF \"$ABOUT\"; module help lib 2>&1 | grep -cF \"$ABOUT\"");
        assert_eq!(told, "1\n1");
    }
    assert!(!site.path("oops").exists());
}

#[test]
#[ignore = "needs lmod and environment-modules; run by .ci/run"]
fn a_module_names_its_users_home_and_an_externals_has_its_recipes_variables() {
    let hook = r#"def setup_run_environment(self, env):
    env.set(self.name.upper(), "%s/%s.d" % (os.environ["HOME"], os.environ["USER"]))"#;
    let hook = format!("global os; import os\n{hook}");
    let site = Site::new()
        .with(tool("lib").body(&hook))
        .with(tool("kit").body(&hook));
    site.write("kit/README", "");
    site.ok("host add kit@1.0 --prefix kit");
    site.write(
        "hstore.toml",
        format!("roots = ['lib', 'kit']\n{BOTH}, lmod.hierarchical = false }}"),
    );
    site.ok("sync");
    let tour = "export USER=bob; module load lib kit; echo ${LIB#$HOME} ${KIT#$HOME}";
    assert_eq!(site.with_modules("", tour), "/bob.d /bob.d");
}

const LEVELS: &str = "tcl = { hierarchical = true, hierarchy = ['mpi'] }";

/// A stack of two generations. The second has another build of one MPI, and no `old`.
fn two_releases() -> Site {
    let mpich = |build: &str| mpi("mpich").shell(&format!("echo echo {build} >> $out/bin/mpich"));
    let site = Site::new()
        .with(tool("old"))
        .with(tool("app").depends_on("mpi"));
    for (build, roots) in [("first", "'app', 'old'"), ("second", "'app'")] {
        site.add(mpich(build));
        site.write(
            "hstore.toml",
            format!("roots = [{roots}]\nview = false\n{BOTH}, {LEVELS} }}"),
        );
        site.ok("sync --fresh");
    }
    site
}

#[test]
#[ignore = "needs lmod and environment-modules; run by .ci/run"]
fn a_shell_keeps_its_mpi_across_a_release_and_a_rollback() {
    let site = two_releases();
    let tour = r#"state() { echo "$PATH $MODULEPATH $CMAKE_PREFIX_PATH"; }; clean=$(state)
for step in '1 2' '2 1'; do
    hstore profile switch ${step% *} -p .; module load mpich
    hstore profile switch ${step#* } -p .; module load app; app; mpich | xargs
    module purge; [ "$(state)" = "$clean" ]
    module load mpich app; mpich | xargs; avail; module load old; old; module purge
done"#;
    assert_snapshot!(site.with_modules("Core", tour), @r"
    app 1.0
    mpich 1.0 first
    mpich 1.0 second
    app/1.0 mpich/1.0
    old 1.0
    app 1.0
    mpich 1.0 second
    mpich 1.0 first
    app/1.0 mpich/1.0 old/1.0
    old 1.0
    ");
    site.ok("profile switch 2 -p .");
    site.ok("profile prune -p .");
    let gone = "module load old/1.0 2>/dev/null || true; type old 2>/dev/null || echo gone";
    assert_eq!(site.with_modules("Core", gone), "gone");
}

#[test]
#[ignore = "needs lmod and environment-modules; run by .ci/run"]
fn a_user_in_a_loop_never_fails() {
    let site = two_releases();
    // Each round makes a generation with a module of its own, leaves it, and prunes it.
    let script = r#"rm -f done
sed "s/'app'/'app', 'extra'/" hstore.toml > more; cp hstore.toml less
( trap 'touch done' EXIT
  for round in 1 2 3 4; do
    cp more hstore.toml; hstore sync; hstore profile rollback -p .; cp less hstore.toml
    hstore profile switch 1 -p .; hstore profile prune 3 -p .; hstore profile switch 2 -p .
  done ) &
until [ -e done ]; do
    module load mpich; module load app old; app; old; module purge; [ "$PATH" = /usr/bin:/bin ]
done | sort -u
[ ${PIPESTATUS[0]} = 0 ]; wait $!"#;
    site.add(tool("extra"));
    assert_eq!(site.with_modules("Core", script), "app 1.0\nold 1.0");
}

#[test]
#[ignore = "needs lmod and environment-modules; run by .ci/run"]
fn a_kept_root_loads_under_the_rebuilt_mpi_and_a_staged_tree_stands_alone() {
    let site = two_releases();
    let project = fs_err::read_to_string(site.path("hstore.toml")).unwrap();
    site.write("hstore.toml", project.replace("'app'", "'app', 'mpich'"));
    site.add(mpi("mpich").shell("echo echo third >> $out/bin/mpich"));
    site.add(tool("app").depends_on("mpi").shell("false"));
    let staged = site.run("sync --fresh --partial --stage");
    assert_eq!(staged.code, Some(1), "{staged}");
    let tour = "module load mpich app; app; mpich | xargs";
    assert_eq!(site.with_modules("Core", tour), "app 1.0\nmpich 1.0 second");
    let trial = "MODULEPATH=$(echo $PWD/home/modules/*/.staged/3/default/${ROOT/lua/lmod}/Core)";
    assert_eq!(
        site.with_modules("Core", &format!("{trial}; {tour}")),
        "app 1.0\nmpich 1.0 third"
    );
    site.ok("profile switch 3 -p .");
    assert_eq!(site.with_modules("Core", tour), "app 1.0\nmpich 1.0 third");
}

#[test]
#[ignore = "needs lmod and environment-modules; run by .ci/run"]
fn a_module_gives_the_environment_of_run() {
    let full = |name: &str| {
        let hook =
            format!("def setup_run_environment(self, env):\n    env.set('V_{name}', self.prefix)");
        let folders =
            "cd $out; mkdir -p include lib/pkgconfig share/pkgconfig share/man share/aclocal";
        tool(name).body(&hook).shell(folders)
    };
    let site = Site::new()
        .with(full("top").needs("helper", "run").needs("library", "link"))
        .with(full("helper").needs("deep", "link"))
        .with(full("library"))
        .with(full("deep"));
    let names = "PATH MANPATH CPATH LIBRARY_PATH LD_RUN_PATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH ACLOCAL_PATH V_top V_helper V_library V_deep";
    // Independent packages may come in either order.
    let print = format!(
        "for name in {names}; do printenv $name | tr : '\\n' | sort | xargs echo $name; done"
    );
    let expected = site
        .finish(site.command("run top -- sh -c").arg(&print))
        .success();
    assert!(expected.contains("-deep-1.0/lib/pkgconfig"), "{expected}");
    for settings in [
        "all.autoload = 'run'",
        "all.autoload = 'none'",
        "exclude_implicits = true",
    ] {
        site.write("hstore.toml", format!("roots = ['top']\n{BOTH}, lmod = {{ hierarchical = false, {settings} }}, tcl.{settings} }}"));
        site.ok("sync");
        assert_eq!(
            site.with_modules("", &format!("module load top; {print}")),
            expected,
            "{settings}"
        );
    }
}

#[test]
#[ignore = "needs lmod and environment-modules; run by .ci/run"]
fn a_vendors_module_is_loaded_for_each_user() {
    let lmod = std::env::var("HSTORE_TEST_LMOD").expect("set HSTORE_TEST_LMOD");
    let site = Site::new()
        .with(mpi("vmpi"))
        .with(tool("vlib"))
        .with(tool("app").depends_on("mpi").depends_on("vlib"));
    let vendor = site.path("vendor");
    let site = site
        .env("LMOD_CMD", lmod)
        .env("MODULEPATH", vendor)
        .env("USER", "admin");
    site.write("opt/bin/vendor", "");
    site.write(
        "vendor/vmpi/9",
        "#%Module\nfamily mpi\nsetenv SCRATCH /scratch/$env(USER)\n",
    );
    site.write("vendor/libs/1", "#%Module\nsetenv WORK /work/$env(USER)\n");
    let external = |name: &str, module: &str| {
        let declared = format!("environment.set.DECLARED_{name} = 'yes'");
        format!(
            "packages.{name}.externals = [{{ spec = '{name}@1.0', prefix = 'opt', modules = ['{module}'], {declared} }}]"
        )
    };
    let externals = [external("vmpi", "vmpi/9"), external("vlib", "libs/1")].join("\n");
    site.write(
        "hstore.toml",
        format!("roots = ['app']\n{externals}\n{BOTH}, {LEVELS} }}"),
    );
    site.ok("sync");
    let tour = r#"export USER=ann MODULEPATH=$MODULEPATH:$PWD/vendor
show() { echo $SCRATCH $WORK $DECLARED_vmpi $DECLARED_vlib .; }
module load vmpi; show; module load app; show; module purge; show"#;
    assert_eq!(
        site.with_modules("Core", tour),
        "/scratch/ann yes .\n/scratch/ann /work/ann yes yes .\n."
    );
}

#[test]
#[ignore = "needs lmod and environment-modules; run by .ci/run"]
fn two_projects_fill_one_hierarchy() {
    let site = super::site();
    let both = BOTH.replace("'lua', tcl = 'tcl'", "'../lua', tcl = '../tcl'");
    for (folder, root) in [("base", "mpich"), ("apps", "app ^mpich")] {
        site.write(
            &format!("{folder}/hstore.toml"),
            format!("roots = ['{root}']\n{both}, {LEVELS} }}"),
        );
        site.ok(&format!("sync {folder}"));
    }
    assert_eq!(
        site.with_modules("Core", "module load mpich app; app; avail"),
        "app 1.0\napp/1.0 lib/2.0 mpich/1.0"
    );
    site.ok("profile delete apps");
    assert_eq!(
        site.with_modules("Core", "module load mpich; avail"),
        "mpich/1.0"
    );
}

#[test]
#[ignore = "needs lmod and environment-modules; run by .ci/run"]
fn lmod_hides_a_superseded_module_in_a_category() {
    let site = super::site();
    let modules = "{ enable = ['lmod'], roots.lmod = 'repo/../lua', lmod.projections.all = 'tools/{name}/{version}' }";
    for root in ["lib@1", "lib@2"] {
        site.write(
            "hstore.toml",
            format!("roots = ['{root}']\nmodules = {modules}"),
        );
        site.ok("sync");
    }
    let seen = site.with_system(SYSTEMS[0], "Core/tools", "avail; module load lib/1.0; lib");
    assert_eq!(seen, "lib/2.0\nlib 1.0");
}
