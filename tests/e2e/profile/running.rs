//! `run` and `shell`.

use insta::assert_snapshot;
use nix::sys::signal::Signal;

use super::{Background, profile, program, sets, wait_until};
use crate::site::Site;

#[test]
fn a_command_gets_its_packages_and_keeps_its_exit_status() {
    let hook = r#"def setup_dependent_run_environment(self, env, dependent_spec):
    env.append_path("USERS", dependent_spec.name)"#;
    let site = Site::new()
        .with(program("helper", &[]).body(hook))
        .env("SHELL", "/bin/sh");
    let site = site.with(sets(
        program("app", &[]).needs("helper", "run"),
        r#"env.set("APP", self.prefix)"#,
    ));
    site.ok("run app -- true");
    // All that is needed is in the records, and Python would fail.
    site.ok("install -p other app");
    let mut command = site.command("run -p other -- printenv USERS");
    assert_eq!(
        site.finish(command.env("HSTORE_PYTHON", "/bin/false"))
            .success(),
        "app"
    );

    assert_snapshot!(site.run("run app -- sh -c 'app; helper; echo $APP $USERS; exit 7'"), @r"
    app 1.0
    helper 1.0
    [STORE]/[HASH]-app-1.0 app
    --- exit 7
    ");
    assert_snapshot!(site.run("run app -- nonesuch"), @r"
    --- stderr
    error: cannot run `nonesuch`
      caused by: No such file or directory (os error 2)
    --- exit 127
    ");
    assert_eq!(site.ok("shell app -- -c app"), "app 1.0");
    assert!(!profile(&site).exists() && site.ok("pin list").is_empty());
}

#[test]
fn a_running_command_is_a_root_and_gets_the_signals_that_are_meant_for_it() {
    let site = Site::new()
        .with(program("app", &["lib"]))
        .with(program("lib", &[]));
    let script =
        "trap 'app > said; exit 3' TERM; touch started; while [ -e started ]; do sleep 0.02; done";
    let mut running = Background::start(site.command("run app -- sh -c").arg(script));
    wait_until("the command starts", || site.path("started").exists());
    assert_eq!(site.json("gc --json")["entries"], serde_json::json!([]));
    running.signal(Signal::SIGTERM);
    assert_eq!(running.end().0, Some(3));
    assert_eq!(
        fs_err::read_to_string(site.path("said")).unwrap(),
        "lib 1.0\napp 1.0\n"
    );
    site.ok("gc");
    assert_eq!(site.ok("list"), "");
}

#[test]
fn a_profile_runs_with_no_entry_on_path_and_no_record_read_and_with_no_lease() {
    let site = Site::new()
        .with(program("app", &["lib"]))
        .with(program("lib", &[]));
    site.ok("install app");
    let app = site.realise("app");
    let metadata = app.join(".hstore");
    site.finish(site.program("chmod").arg("u+w").arg(&metadata))
        .success();
    fs_err::remove_file(metadata.join("record.json")).unwrap();
    // Not even root can make a directory in a file.
    let work = app.with_file_name("work");
    fs_err::remove_dir_all(&work).unwrap();
    fs_err::write(work, "").unwrap();
    assert_snapshot!(site.run("run -- sh -c 'app; echo $PATH'"), @r"
    lib 1.0
    app 1.0
    [SITE]/home/profiles/.generations/default/1/bin:/usr/bin:/bin
    ");
}
