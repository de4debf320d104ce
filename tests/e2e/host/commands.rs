//! `host add`, `list`, `remove`, `import` and `refresh`, and the settings that they write.

use insta::assert_snapshot;

use super::detectable;
use crate::site::{Site, recipe};

fn site_with_tool(version: &str) -> Site {
    let site = Site::new().with(detectable("tool"));
    site.shell_program("apps/tool/bin/tool", &format!("echo tool {version}"));
    site
}

fn settings(site: &Site) -> String {
    let text = fs_err::read_to_string(site.home().join("config.toml")).unwrap();
    text.replace(site.path("").to_str().unwrap(), "[SITE]/")
}

/// The lines of `host list` for what has been declared.
fn declared(site: &Site) -> String {
    let outcome = site.run("host list");
    let lines = outcome
        .stdout
        .lines()
        .skip_while(|line| !line.starts_with("glibc"))
        .skip(1);
    let lines: Vec<_> = lines
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect();
    outcome.steady(&lines.join("\n"))
}

#[test]
fn the_systems_compiler_and_libc_need_no_declaration() {
    let site = Site::new();
    let listing = site.json("host list --json");
    let externals = listing["externals"].as_array().unwrap();
    assert_eq!(externals[0]["compilers"]["cxx"], "/usr/bin/g++");
    assert_eq!(externals.last().unwrap()["name"], "glibc");
    assert!(
        externals
            .iter()
            .all(|external| external["declared"] == false)
    );
}

#[test]
fn a_package_is_added_listed_and_removed() {
    let site = site_with_tool("2.5");
    assert_snapshot!(site.run("host add tool --prefix apps/tool/"), @r"
    --- stderr
           Added tool@=2.5 in [SITE]/apps/tool
    ");
    assert_snapshot!(settings(&site), @r#"
    [[packages.tool.externals]]
    spec = "tool@=2.5"
    prefix = "[SITE]/apps/tool"
    "#);
    assert_snapshot!(declared(&site), @"tool@2.5 in [SITE]/apps/tool");
    site.ok("host remove tool");
    assert_eq!(declared(&site), "");
    assert_snapshot!(site.run("host remove tool"), @r"
    --- stderr
    error: `tool` is not declared as an external
    hint: `hstore host list` shows those that are
    --- exit 1
    ");
}

#[test]
fn one_version_is_removed_and_the_others_stay() {
    let site = site_with_tool("2.5");
    site.shell_program("apps/new/bin/tool", "echo tool 3.1");
    site.ok("host add tool --prefix apps/tool");
    site.ok("host add tool --prefix apps/new");
    assert_eq!(site.run("host remove tool@4").code, Some(1));
    site.ok("host remove tool@2");
    assert_snapshot!(declared(&site), @"tool@3.1 in [SITE]/apps/new");
}

#[test]
fn rustup_is_asked_where_its_toolchain_is() {
    let site = site_with_tool("2.5");
    let answer = format!("echo {}", site.path("apps/tool/bin/rustc").display());
    site.shell_program("user/.cargo/bin/rustup", &answer);
    let path = site.path("user/.cargo/bin");
    let site = site.env("PATH", path);
    site.ok("host add tool");
    assert_snapshot!(declared(&site), @"tool@2.5 in [SITE]/apps/tool");
}

#[test]
fn path_is_searched_but_for_shims() {
    let site = site_with_tool("2.5");
    site.shell_program("user/.pyenv/shims/tool", "echo tool 6.6");
    let path = std::env::join_paths([
        site.path("user/.pyenv/shims"),
        site.path("apps/tool/bin"),
        "/usr/bin".into(),
    ]);
    let site = site.env("PATH", path.unwrap());
    site.ok("host add tool");
    assert_snapshot!(declared(&site), @"tool@2.5 in [SITE]/apps/tool");
}

#[test]
fn adding_again_keeps_what_was_written_by_hand_until_the_version_changes() {
    let site = site_with_tool("2.5");
    site.ok("host add tool --prefix apps/tool");
    let file = site.home().join("config.toml");
    let edited = format!(
        "# Ours.\n{}extra_rpaths = [\"/opt/lib\"] # needed\n",
        fs_err::read_to_string(&file).unwrap()
    );
    fs_err::write(&file, &edited).unwrap();
    site.ok("host add tool --prefix apps/tool");
    assert_eq!(fs_err::read_to_string(&file).unwrap(), edited);

    site.shell_program("apps/tool/bin/tool", "echo tool 2.6");
    site.ok("host add tool --prefix apps/tool");
    assert_snapshot!(declared(&site), @"tool@2.6 in [SITE]/apps/tool");
}

#[test]
fn the_sites_externals_survive_the_users() {
    let site = site_with_tool("2.5");
    site.write(
        "site.toml",
        "[packages.tool]\nexternals = [{ spec = \"tool@1.0\", prefix = \"/opt/tool\" }]\n",
    );
    site.ok("host add tool --prefix apps/tool");
    assert_snapshot!(declared(&site), @r"
    tool@1.0 in /opt/tool
    tool@2.5 in [SITE]/apps/tool
    ");
}

#[test]
fn a_recipe_that_detects_nothing_takes_the_version_from_the_user_or_pkg_config() {
    let site = Site::new().with(recipe("plain"));
    site.write("apps/plain/include/plain.h", "");
    assert_snapshot!(site.run("host add plain --prefix apps/plain"), @r"
    --- stderr
    error: cannot tell which version of `plain` is in [SITE]/apps/plain
    hint: name it, as in `plain@1.2.3`
    --- exit 1
    ");
    site.ok("host add plain@3.1 --prefix apps/plain");
    assert_snapshot!(declared(&site), @"plain@3.1 in [SITE]/apps/plain");
    site.write(
        "apps/plain/lib/pkgconfig/plain.pc",
        "Name: plain\nVersion: 3.2\n",
    );
    site.ok("host add plain --prefix apps/plain");
    assert_snapshot!(declared(&site), @"plain@3.2 in [SITE]/apps/plain");
}

#[test]
fn what_cannot_be_found_is_named_with_the_next_step() {
    let site = Site::new().with(detectable("absent-tool"));
    assert_snapshot!(site.run("host add absent-tool"), @r"
    --- stderr
    error: cannot find `absent-tool` on this machine
    hint: say where it is with `--prefix DIR` or `--module MODULE`
    --- exit 1
    ");
    assert_snapshot!(site.run("host add absent-tol"), @r"
    --- stderr
    error: no repository has a recipe for `absent-tol`
    hint: did you mean `absent-tool`?
    --- exit 1
    ");
    assert_snapshot!(site.run("host add absent-tool --prefix nowhere"), @r"
    --- stderr
    error: [SITE]/nowhere does not exist
    --- exit 1
    ");
    assert!(!site.home().join("config.toml").exists());
}

#[test]
fn spacks_settings_are_imported_once() {
    let site = Site::new();
    site.write(
        "packages.yaml",
        "packages:
  all:
    providers: {mpi: [cray-mpich]}
  cray-mpich:
    buildable: false
    externals:
    - spec: cray-mpich@8.1.28 +wrappers
      modules: [craype, cray-mpich/8.1.28]
  cce:
    externals:
    - spec: cce@17.0.1
      prefix: /opt/cray/pe/cce/17.0.1
      extra_attributes:
        compilers: {c: cc, fortran: ftn}
        flags: {cflags: -O2 -g}
        environment: {set: {PE_ENV: CRAY}, unset: [CPATH]}
        extra_rpaths: [/opt/cray/lib64]
",
    );
    assert_snapshot!(site.run("host import packages.yaml"), @r"
    --- stderr
           Added cray-mpich@8.1.28+wrappers from the modules craype, cray-mpich/8.1.28
           Added cce@17.0.1 in /opt/cray/pe/cce/17.0.1
        Imported the preferences for all, cray-mpich
    ");
    let first = settings(&site);
    assert_snapshot!(first, @r#"
    [packages.all]
    providers = { mpi = ["cray-mpich"] }

    [packages.cray-mpich]
    buildable = false

    [[packages.cray-mpich.externals]]
    spec = "cray-mpich@8.1.28+wrappers"
    modules = ["craype", "cray-mpich/8.1.28"]

    [[packages.cce.externals]]
    spec = "cce@17.0.1"
    prefix = "/opt/cray/pe/cce/17.0.1"
    compilers = { c = "cc", fortran = "ftn" }
    flags = { cflags = "-O2 -g" }
    environment = { set = { PE_ENV = "CRAY" }, unset = ["CPATH"] }
    extra_rpaths = ["/opt/cray/lib64"]
    "#);
    site.ok("host import packages.yaml");
    assert_eq!(settings(&site), first);
}

#[test]
fn refresh_lists_each_changed_external_with_its_dependents() {
    // The base that other tests share must stay as it is, and without a sandbox none is copied.
    let site = site_with_tool("2.5")
        .env("HSTORE_BASE_DIR", "")
        .env("HSTORE_SANDBOX", "none");
    site.add(recipe("app").needs("tool", "build"));
    site.ok("host add tool --prefix apps/tool");
    let app = site.realise("app");
    assert_snapshot!(site.run("host refresh"), @r"
    --- stderr
       Refreshed nothing has changed
    ");

    site.shell_program("apps/tool/bin/tool", "echo patched tool 2.5");
    let changed = format!(
        "tool@2.5 in {} has changed",
        site.path("apps/tool").display()
    );
    assert!(site.ok("doctor").contains(&changed));
    assert_snapshot!(site.run("host refresh"), @r"
    tool@2.5 has changed files, and what was built with it stays valid
      used by app@1.0
    ");
    assert_eq!(site.realise("--fresh app"), app);

    fs_err::remove_dir_all(site.path("apps")).unwrap();
    assert_snapshot!(site.run("host refresh"), @r"
    tool@2.5 is no longer there
      used by app@1.0
    ");
}

#[test]
fn a_python_that_will_not_do_is_named() {
    let site = Site::new()
        .env("HSTORE_PYTHON", "/bin/false")
        .with(recipe("toy"));
    assert_snapshot!(site.run("info toy"), @r"
    --- stderr
    error: cannot start Python
      caused by: /bin/false is not Python 3.6 or newer
    hint: correct HSTORE_PYTHON or the setting `python`
    hint: `hstore doctor` shows what this machine lacks
    --- exit 1
    ");
}

#[test]
fn doctor_names_each_language_that_a_compiler_cannot_link() {
    let site = Site::new();
    let c = site.shell_program("vendor/bin/cc", r#"exec gcc "$@""#);
    let cxx = site.shell_program("vendor/bin/CC", r#"exec g++ "$@" -labsent"#);
    let prefix = site.path("vendor");
    site.write(
        "site.toml",
        format!(
            "[[packages.llvm.externals]]\nspec = 'llvm@=99'\nprefix = {prefix:?}\n\
             compilers = {{ c = {c:?}, cxx = {cxx:?} }}\n"
        ),
    );
    let finding = super::compilers_finding(&site);
    let details = finding["details"].as_array().unwrap().iter();
    let failures: Vec<_> = details
        .map(|detail| detail.as_str().unwrap())
        .filter(|detail| detail.contains("cannot link"))
        .collect();
    assert_eq!(finding["status"], "warning");
    assert!(
        matches!(failures[..], [only] if only.starts_with("llvm@99 cannot link C++: ") && only.contains("-labsent")),
        "{finding}"
    );
}
