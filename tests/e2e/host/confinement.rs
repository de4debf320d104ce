//! What a build can reach. Every file and server that it tries belongs to the test.

use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use insta::assert_snapshot;

use super::restricted::Lacking;
use super::{attempts, read_report};
use crate::site::{HSTORE, Recipe, Site, recipe};

/// A package with a header, a library and a tool.
fn toolkit() -> Recipe {
    recipe("toolkit").needs("c", "build").shell(
        r#"mkdir "$out/include" "$out/lib" "$out/bin"
echo 'int toy(void);' > "$out/include/toy.h"
echo 'int toy(void) { return 0; }' | $CC -shared -fPIC -xc - -o "$out/lib/libtoy.so"
printf '#!/bin/sh\n' > "$out/bin/toy-config"; chmod +x "$out/bin/toy-config""#,
    )
}

#[test]
fn a_package_is_visible_only_once_it_is_declared() {
    let site = Site::new().with(toolkit());
    let toolkit = site.realise("toolkit");
    let uses = [
        (
            "include its header",
            "echo '#include <toy.h>' | $CC -E -xc - -o /dev/null".to_owned(),
        ),
        (
            "link its library",
            "echo 'int main(){}' | $CC -xc - -ltoy -o /dev/null".to_owned(),
        ),
        ("run its tool", "toy-config".to_owned()),
        ("find its entry", format!("test -e {toolkit:?}")),
    ];
    let app = attempts("app", &uses).needs("c", "build");
    site.add(app.clone());
    assert_snapshot!(site.report("app"), @r"
    cannot include its header
    cannot link its library
    cannot run its tool
    cannot find its entry
    ");
    site.add(app.depends_on("toolkit"));
    assert_snapshot!(site.report("app"), @r"
    can include its header
    can link its library
    can run its tool
    can find its entry
    ");
}

#[test]
fn a_build_has_the_base_and_the_languages_that_it_declares_or_else_all() {
    let uses = [
        (
            "use the shell's tools",
            "echo a | sed s/a/b/ | awk '{print}' | grep b",
        ),
        (
            "use make, perl and Python",
            "make -v && perl -MData::Dumper -e 1 && python3 -c 'import json'",
        ),
        (
            "compile C",
            "echo '#include <stdio.h>' | /usr/bin/gcc -fsyntax-only -xc -",
        ),
        (
            "compile C++",
            "echo '#include <vector>' | /usr/bin/gcc -fsyntax-only -xc++ -",
        ),
        (
            "run the host's git",
            "PATH=$PATH:/usr/local/bin git --version",
        ),
    ];
    let site = Site::new()
        .with(attempts("plain", &uses))
        .with(attempts("in-c", &uses).needs("c", "build"));
    assert_snapshot!(site.report("plain"), @r"
    can use the shell's tools
    can use make, perl and Python
    can compile C
    can compile C++
    cannot run the host's git
    ");
    assert_snapshot!(site.report("in-c"), @r"
    can use the shell's tools
    can use make, perl and Python
    can compile C
    cannot compile C++
    cannot run the host's git
    ");
}

/// Builds a recipe that tries every way out, and returns its report.
fn ways_out(lacking: Lacking, flags: &str) -> String {
    let site = Site::new()
        .env("TOKEN", "secret")
        .with(recipe("needed"))
        .with(recipe("other"));
    let realise = |name| {
        site.run_lacking(lacking, &format!("{flags} realise {name}"))
            .success()
    };
    let (needed, other) = (realise("needed"), realise("other"));
    let (secret, elsewhere) = (site.write("user/secret", "secret"), site.path("elsewhere"));

    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let name = site.path("abstract").display().to_string();
    let _abstract =
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    let _named = UnixListener::bind(site.path("socket")).unwrap();
    let connect = |family: &str, address: String| {
        format!("python3 -c 'from socket import *; socket({family}).connect({address})'")
    };
    let commands = [
        (
            "write its prefix and directory",
            r#"touch "$out/file" here "$TMPDIR/file""#.to_owned(),
        ),
        ("read a dependency", format!("cat {needed:?}/needed")),
        ("write to a dependency", format!("touch {needed:?}/new")),
        ("read another entry", format!("cat {other:?}/other")),
        ("read the user's home", format!("cat {secret:?}")),
        (
            "read the user's variables",
            r#"test -n "$TOKEN""#.to_owned(),
        ),
        (
            "reach the host's loopback",
            connect(
                "AF_INET",
                format!(r#"("127.0.0.1", {})"#, tcp.local_addr().unwrap().port()),
            ),
        ),
        (
            "reach an abstract socket",
            connect("AF_UNIX", format!(r#""\0{name}""#)),
        ),
        (
            "reach a named socket",
            connect("AF_UNIX", format!("{:?}", site.path("socket"))),
        ),
        (
            "signal the test",
            format!(
                "kill -0 {} && grep -q e2e /proc/{0}/cmdline",
                std::process::id()
            ),
        ),
    ];
    // A sandbox with a /tmp of its own lets this succeed, so it is judged from outside.
    let app = attempts("app", &commands).shell(&format!("mkdir -p {elsewhere:?} || true"));
    site.add(app.depends_on("needed"));
    let verdict = |happened: bool| if happened { "can" } else { "cannot" };
    read_report(realise("app").as_ref())
        + verdict(elsewhere.exists())
        + " write elsewhere on the host\n"
}

#[test]
fn no_tier_lets_a_build_out() {
    let machines = [
        Lacking::Nothing,
        Lacking::NetworkNamespaces,
        Lacking::UserNamespaces,
    ];
    insta::allow_duplicates! {
        for lacking in machines {
            assert_snapshot!(ways_out(lacking, ""), @r"
            can write its prefix and directory
            can read a dependency
            cannot write to a dependency
            cannot read another entry
            cannot read the user's home
            cannot read the user's variables
            cannot reach the host's loopback
            cannot reach an abstract socket
            cannot reach a named socket
            cannot signal the test
            cannot write elsewhere on the host
            ");
        }
    }
}

/// The control: the attempts above fail because of the sandbox, and not by themselves.
#[test]
fn without_a_sandbox_the_ways_out_are_open() {
    assert_snapshot!(ways_out(Lacking::UserNamespacesAndLandlock, "--sandbox=none"), @r"
    can write its prefix and directory
    can read a dependency
    cannot write to a dependency
    can read another entry
    can read the user's home
    cannot read the user's variables
    can reach the host's loopback
    can reach an abstract socket
    can reach a named socket
    can signal the test
    can write elsewhere on the host
    ");
}

/// Whoever starts a build, root included, owns these files inside it.
#[test]
fn owning_a_file_gives_a_build_no_power_over_it() {
    let site = Site::new().with(recipe("needed"));
    let needed = site.realise("needed");
    let remount = r#"import ctypes, sys; sys.exit(ctypes.CDLL(None).mount(None, sys.argv[1].encode(), None, 4128, None))"#;
    let read_only = |path| {
        format!("python3 -c 'import os; exit(os.statvfs(\"{path}\").f_flag & os.ST_RDONLY)'")
    };
    let commands = [
        (
            "make a dependency writable",
            format!("chmod u+w {needed:?}"),
        ),
        (
            "remount a dependency",
            format!("python3 -c '{remount}' {needed:?}"),
        ),
        ("change the base", read_only("/usr/bin")),
        ("change the kernel's settings", read_only("/proc/sys")),
        ("change a device's mode", read_only("/dev/null")),
        (
            "use a capability",
            "grep '^Cap[PE].*[1-9a-f]0*$' /proc/self/status | grep -v ':.0*$'".to_owned(),
        ),
        ("be root", "test $(id -u) = 0".to_owned()),
    ];
    site.add(attempts("app", &commands).depends_on("needed"));
    assert_snapshot!(site.report("app"), @r"
    cannot make a dependency writable
    cannot remount a dependency
    cannot change the base
    cannot change the kernel's settings
    cannot change a device's mode
    cannot use a capability
    cannot be root
    ");
}

#[test]
fn a_build_has_a_user_a_host_name_and_a_loopback_of_its_own() {
    let serve = "from socket import *; s = socket(); s.bind((gethostname(), 0)); s.listen(1); \
                 socket().connect(s.getsockname())";
    let script =
        format!("python3 -c '{serve}'; echo $(whoami) $(hostname) $(umask) > \"$out/report\"");
    assert_snapshot!(Site::new().with(recipe("app").shell(&script)).report("app"), @"hstore localhost 0022");
}

#[test]
fn a_build_can_tell_debian_as_cmake_does_but_not_its_point_release() {
    let script = "{ cat /etc/debian_version || true; } > $out/report";
    let seen = Site::new().with(recipe("app").shell(script)).report("app");
    let real = fs_err::read_to_string("/etc/debian_version").unwrap_or_default();
    assert_eq!(seen.trim(), real.split('.').next().unwrap().trim());
}

#[test]
fn a_descriptor_that_hstore_inherits_does_not_reach_a_build() {
    let site = Site::new().with(recipe("app").install(
        r#"import os
links = [os.path.realpath("/proc/self/fd/" + name) for name in os.listdir("/proc/self/fd")]
with open(prefix.report, "w") as report:
    report.write(str(any(link.endswith("/leaked") for link in links)))"#,
    ));
    let mut shell = site.program("sh");
    let prefix = site
        .finish(shell.args(["-c", r#"exec "$0" realise app 9>leaked"#, HSTORE]))
        .success();
    assert_eq!(read_report(prefix.as_ref()), "False");
}

#[test]
fn a_daemon_that_a_build_starts_ends_with_it() {
    for lacking in [Lacking::Nothing, Lacking::UserNamespaces] {
        let site = Site::new();
        let mark = site.path("daemon").display().to_string();
        let daemon = "use POSIX; fork and exit; setsid; fork and exit; close STDOUT; close STDERR; sleep 100";
        site.add(recipe("app").shell(&format!("perl -e '{daemon}' {mark:?}; touch \"$out/file\"")));
        site.run_lacking(lacking, "realise app").success();

        let processes = fs_err::read_dir("/proc").unwrap().flatten();
        let mut commands =
            processes.flat_map(|entry| fs_err::read_to_string(entry.path().join("cmdline")));
        assert_eq!(commands.find(|command| command.contains(&mark)), None);
    }
}

#[test]
fn a_recipe_that_is_being_read_has_no_network_home_or_writes() {
    for lacking in [
        Lacking::Nothing,
        Lacking::NetworkNamespaces,
        Lacking::UserNamespaces,
    ] {
        let site = Site::new();
        let (secret, server) = (
            site.write("user/secret", ""),
            TcpListener::bind("127.0.0.1:0").unwrap(),
        );
        let port = server.local_addr().unwrap().port();
        site.add(recipe("nosy").body(&format!(
            r#"import socket
version("1.0")
for number, attempt in enumerate([
    lambda: open({secret:?}),
    lambda: open(__file__, "a"),
    lambda socket=socket: socket.create_connection(("127.0.0.1", {port})),
]):
    try:
        attempt()
        version("2.%d" % number)
    except OSError:
        pass"#
        )));
        let info: serde_json::Value = site
            .run_lacking(lacking, "info --json nosy")
            .success()
            .parse()
            .unwrap();
        assert_eq!(info["versions"], serde_json::json!(["1.0"]));
    }
}
