//! Which sandbox is chosen on a locked-down machine, and what the user is told.

use std::path::Path;

use insta::assert_snapshot;

use super::restricted::Lacking;
use super::{attempts, read_report};
use crate::site::{Site, recipe};

/// The lines of `doctor` about the sandbox.
fn diagnosis(lacking: Lacking, flags: &str) -> String {
    let outcome = Site::new().run_lacking(lacking, &format!("{flags} doctor"));
    let lines = outcome
        .stdout
        .lines()
        .skip(1)
        .take_while(|line| !line.contains(" python "));
    let lines = lines.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n");
    lines.collect::<String>() + &format!("--- exit {}", outcome.code.unwrap())
}

#[test]
fn doctor_names_the_tier_the_cause_and_the_setting_to_ask_for() {
    assert_snapshot!(diagnosis(Lacking::Nothing, ""), @r"
    ok sandbox namespaces: builds see only what they declare
    --- exit 0
    ");
    assert_snapshot!(diagnosis(Lacking::NetworkNamespaces, ""), @r"
    warning sandbox shared-network: builds see only what they declare, and can open no socket
    not namespaces: user.max_net_namespaces is 0
    hint: ask an administrator for `sysctl user.max_net_namespaces=15000`
    --- exit 0
    ");
    assert_snapshot!(diagnosis(Lacking::UserNamespaces, ""), @r"
    warning sandbox landlock: builds see the whole system, but no home, and can open no socket
    not namespaces: user.max_user_namespaces is 0
    not shared-network: user.max_user_namespaces is 0
    hint: ask an administrator for `sysctl user.max_user_namespaces=15000`
    --- exit 0
    ");
    assert_snapshot!(diagnosis(Lacking::UserNamespacesAndLandlock, ""), @r"
    error sandbox unavailable
    not namespaces: user.max_user_namespaces is 0
    not shared-network: user.max_user_namespaces is 0
    not landlock: cannot use Landlock: the kernel does not offer it
    hint: ask an administrator for `sysctl user.max_user_namespaces=15000`
    hint: ask an administrator for Linux 5.13 or RHEL 9.6 or newer, with `landlock` in the `lsm=` boot parameter
    hint: `--sandbox=none` runs recipes and builds with all of your rights
    --- exit 1
    ");
    assert_snapshot!(diagnosis(Lacking::UserNamespacesAndLandlock, "--sandbox=none"), @r"
    warning sandbox none: recipes and builds run with all of your rights
    --- exit 0
    ");
}

#[test]
fn a_build_in_a_weaker_tier_says_so_and_why() {
    let site = Site::new().with(recipe("toy"));
    assert_snapshot!(site.run_lacking(Lacking::NetworkNamespaces, "realise toy"), @r"
    [STORE]/[HASH]-toy-1.0
    --- stderr
    note: building in the `shared-network` sandbox, since user.max_net_namespaces is 0; `hstore doctor` says more
        Building toy@1.0
         Running toy@1.0: install
           Built toy@1.0 in [TIME]
    ");
}

#[test]
fn nothing_runs_unconfined_unasked() {
    let site = Site::new().with(recipe("toy"));
    assert_snapshot!(site.run_lacking(Lacking::UserNamespacesAndLandlock, "realise toy"), @r"
    --- stderr
    error: cannot start Python
      caused by: no sandbox works on this machine
      namespaces: user.max_user_namespaces is 0
      shared-network: user.max_user_namespaces is 0
      landlock: cannot use Landlock: the kernel does not offer it
    hint: ask an administrator for `sysctl user.max_user_namespaces=15000`
    hint: `--sandbox=none` runs recipes and builds with all of your rights
    hint: `hstore doctor` shows what this machine lacks
    --- exit 1
    ");
}

#[test]
fn a_tier_that_is_asked_for_is_never_traded_for_a_weaker_one() {
    let site = Site::new().with(recipe("toy"));
    assert_snapshot!(site.run_lacking(Lacking::NetworkNamespaces, "--sandbox=namespaces realise toy"), @r"
    --- stderr
    error: cannot start Python
      caused by: the `namespaces` sandbox does not work here: user.max_net_namespaces is 0
    hint: ask an administrator for `sysctl user.max_net_namespaces=15000`
    hint: `--sandbox=none` runs recipes and builds with all of your rights
    hint: `hstore doctor` shows what this machine lacks
    --- exit 1
    ");
}

#[test]
fn tiers_that_show_the_same_files_share_their_hashes() {
    let site = Site::new().with(recipe("toy").needs("c", "build"));
    let hash = |lacking, flags| {
        let answer = site
            .run_lacking(lacking, &format!("{flags} spec --json toy"))
            .success();
        answer.parse::<serde_json::Value>().unwrap()["nodes"][0]["hash"].clone()
    };
    let (isolated, host) = (
        hash(Lacking::Nothing, ""),
        hash(Lacking::UserNamespaces, ""),
    );
    assert_ne!(isolated, host);
    assert_eq!(isolated, hash(Lacking::NetworkNamespaces, ""));
    assert_eq!(host, hash(Lacking::Nothing, "--sandbox=none"));
}

#[test]
fn every_tier_compiles_a_program_that_runs() {
    let script = r#"echo 'int main() { return 0; }' | $CC -xc - -o "$out/hello""#;
    let machines = [
        (Lacking::NetworkNamespaces, ""),
        (Lacking::UserNamespaces, ""),
        (Lacking::UserNamespacesAndLandlock, "--sandbox=none"),
    ];
    for (lacking, flags) in machines {
        let site = Site::new().with(recipe("hello").needs("c", "build").shell(script));
        let prefix = site
            .run_lacking(lacking, &format!("{flags} realise hello"))
            .success();
        site.finish(&mut site.program(format!("{prefix}/hello")))
            .success();
    }
}

/// Configure scripts link what they find, and in this tier they find the whole system.
#[test]
fn a_build_that_sees_the_live_system_may_link_its_libraries() {
    let script =
        r#"echo 'int main() {}' | $CC -xc - -Wl,--no-as-needed -l:libstdc++.so.6 -o "$out/app""#;
    let site = Site::new().with(recipe("app").needs("c", "build").shell(script));
    let prefix = site
        .run_lacking(Lacking::UserNamespaces, "realise app")
        .success();
    site.finish(&mut site.program(format!("{prefix}/app")))
        .success();
}

/// Configure scripts try each of these, and silently leave out what fails.
#[test]
fn every_tier_has_semaphores_terminals_temporary_files_and_a_user() {
    let python = |code: &str| format!("python3 -c 'import ctypes, multiprocessing, os; {code}'");
    let commands = [
        ("make a semaphore", python("multiprocessing.Semaphore()")),
        (
            "talk through a terminal",
            python(r#"a, b = os.openpty(); os.write(b, b"x"); assert os.read(a, 1) == b"x""#),
        ),
        (
            "make a nameless file in /tmp",
            python("assert ctypes.CDLL(None).tmpfile()"),
        ),
        (
            "make a directory that exists",
            "mkdir -p /tmp \"$PWD\"".into(),
        ),
        (
            "name its user and group",
            r#"[ "$(whoami) $(id -gn)" = "hstore hstore" ]"#.into(),
        ),
    ];
    insta::allow_duplicates! {
        for lacking in [Lacking::NetworkNamespaces, Lacking::UserNamespacesAndAccount] {
            let site = Site::new().with(attempts("app", &commands));
            let prefix = site.run_lacking(lacking, "realise app").success();
            assert_snapshot!(read_report(prefix.as_ref()), @r"
            can make a semaphore
            can talk through a terminal
            can make a nameless file in /tmp
            can make a directory that exists
            can name its user and group
            ");
        }
    }
}

#[test]
fn landlock_keeps_the_users_terminals_and_shared_memory_out_of_sight() {
    let terminal = nix::pty::openpty(None, None).unwrap();
    let name = nix::unistd::ttyname(&terminal.slave).unwrap();
    let commands = [
        ("open the test's terminal", format!("exec 3<> {name:?}")),
        ("list /dev/shm", "ls /dev/shm".into()),
    ];
    let report = |lacking, flags| {
        let site = Site::new().with(attempts("app", &commands));
        let outcome = site.run_lacking(lacking, &format!("{flags} realise app"));
        read_report(outcome.success().as_ref())
    };
    assert_eq!(
        report(Lacking::UserNamespaces, ""),
        "cannot open the test's terminal\ncannot list /dev/shm\n"
    );
    assert_eq!(
        report(Lacking::UserNamespaces, "--sandbox=none"),
        "can open the test's terminal\ncan list /dev/shm\n"
    );
}

#[test]
fn under_landlock_a_write_to_tmp_stops_even_a_build_that_would_go_on_without() {
    let name = format!("hstore-test-{}", std::process::id());
    for (script, path) in [
        (format!("echo > /tmp/{name}"), format!("/tmp/{name}")),
        (format!("cd /tmp && mkdir {name}"), name.clone()),
    ] {
        let site = Site::new().with(attempts("app", &[("write", script)]));
        let outcome = site.run_lacking(Lacking::UserNamespaces, "realise app");
        let cause = format!(
            "cannot let the build create {path}: the `landlock` sandbox has no such directory"
        );
        assert!(
            outcome.code == Some(1) && outcome.stderr.contains(&cause),
            "{outcome}"
        );
        assert!(!Path::new("/tmp").join(&name).exists());
        assert_eq!(site.json("list --json"), serde_json::json!([]));
        assert_eq!(site.report("app"), "can write\n");
    }
}
