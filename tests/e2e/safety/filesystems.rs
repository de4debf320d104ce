//! Full disks, filesystems that lack features, and users without privilege.

use insta::assert_snapshot;

use crate::{
    profile::{in_shell, program},
    site::{Site, recipe},
    store::small_stack,
};

/// Fails the calls that some NFS, Lustre and FUSE mounts fail.
const SHIM: &str = r#"
#define _GNU_SOURCE
#include <errno.h>
#include <stdarg.h>
long syscall(long, ...);
#include <sys/syscall.h>
#define REFUSE(call, code) int call() { errno = code; return -1; }
REFUSE(flock, ENOSYS) REFUSE(lockf, ENOSYS) REFUSE(lockf64, ENOSYS)
REFUSE(link, EPERM) REFUSE(linkat, EPERM) REFUSE(renameat2, EINVAL)
REFUSE(removexattr, EIO) REFUSE(lremovexattr, EIO) REFUSE(fremovexattr, EIO)
int fcntl(int file, int command, long argument) {
    int is_lock = (command >= 5 && command <= 7) || (command >= 36 && command <= 38);
    return is_lock ? (errno = ENOSYS, -1) : syscall(SYS_fcntl, (long)file, (long)command, argument);
}
int fcntl64(int file, int command, long argument) { return fcntl(file, command, argument); }
"#;

/// Every kind of write, and what a user would then see.
const ROUND_TRIP: &str = r#"
    hstore install lib; hstore install app; hstore profile rollback; hstore profile switch 2
    hstore cache add cache --key "$(hstore key generate ada)"; hstore cache push cache app
    file=$(hstore realise --no-pin lib)/bin/lib; chmod u+w "$file"; : > "$file"
    hstore verify --repair; hstore profile prune; hstore gc; hstore verify
    "$(hstore profile path)"/bin/app
    hstore remove app lib; hstore profile prune; hstore gc; hstore list"#;

#[test]
fn nothing_needs_locks_hard_links_or_attributes() {
    let site = small_stack();
    site.write("shim.c", SHIM);
    let script = format!(
        "cc -w -shared -fPIC shim.c -o shim.so; export LD_PRELOAD=$PWD/shim.so\n{ROUND_TRIP}"
    );
    assert_eq!(
        in_shell(&site, &["sh", "-e"], &script).success(),
        "lib 1.0\napp 1.0"
    );
}

#[test]
fn nothing_needs_privilege_a_passwd_entry_or_a_kind_umask() {
    let user = [
        "unshare",
        "--map-user=54321",
        "--map-group=54321",
        "sh",
        "-e",
    ];
    assert_eq!(
        in_shell(&small_stack(), &user, &format!("umask 077\n{ROUND_TRIP}")).success(),
        "lib 1.0\napp 1.0"
    );
}

/// Fills a small filesystem with `fill`, tries to install, collects, and tries again.
fn on_a_full_disk(fill: &str) -> String {
    let big =
        recipe("big").shell("head -c 2000000 /dev/zero > $out/data; cd $out; touch $(seq 300)");
    let site = Site::new()
        .with(big)
        .with(program("old", &[]))
        .with(program("new", &[]));
    let script = format!(
        r#"mkdir home; mount -t tmpfs -o size=12m,nr_inodes=2000 none home
        {{ hstore install big; hstore install old; hstore remove big; hstore spec new; }} >/dev/null 2>&1
        mkdir home/filler; (cd home/filler; {fill}) 2>/dev/null || true
        hstore install new 2>said || echo "exit $?"; grep -o 'No space left on device' said | uniq; tail -1 said
        home/profiles/default/bin/old; hstore -q verify; hstore list | wc -l
        hstore -q profile prune; (cd home/filler; {fill}) 2>/dev/null || true
        hstore -q gc; hstore -q install new; home/profiles/default/bin/new; hstore -q verify"#
    );
    in_shell(
        &site,
        &["unshare", "--map-root-user", "--mount", "sh", "-e"],
        &script,
    )
    .to_string()
}

#[test]
fn a_disk_that_is_full_of_bytes_can_be_collected() {
    assert_snapshot!(on_a_full_disk("cat /dev/zero >> bytes"), @r"
    exit 1
    No space left on device
    hint: `hstore profile prune` and `hstore gc` free space, and need none to do it
    old 1.0
    2
    new 1.0
    ");
}

#[test]
fn a_disk_that_is_full_of_inodes_can_be_collected() {
    assert_snapshot!(on_a_full_disk("touch $(seq 2000)"), @r"
    exit 1
    No space left on device
    hint: `hstore profile prune` and `hstore gc` free space, and need none to do it
    old 1.0
    2
    new 1.0
    ");
}

#[test]
fn what_is_installed_runs_from_a_home_that_is_full_or_read_only() {
    let script = r#"mkdir home; mount -t tmpfs -o size=12m,nr_inodes=2000 none home
        hstore -q install app
        run() { hstore run -- app; hstore run lib -- lib; echo lib | hstore shell lib; }
        mkdir home/filler; (cd home/filler; cat /dev/zero > bytes || touch $(seq 2000)) 2>/dev/null || run
        rm -r home/filler; mount -o remount,ro home; run

        # A new release finds no Python package or index of its own.
        mount -o remount,rw home; rm -r home/python home/index; mount -o remount,ro home
        hstore run lib -- lib"#;
    let shell = ["unshare", "--map-root-user", "--mount", "sh", "-e"];
    assert_snapshot!(in_shell(&small_stack(), &shell, script), @"
    lib 1.0
    app 1.0
    lib 1.0
    lib 1.0
    lib 1.0
    app 1.0
    lib 1.0
    lib 1.0
    lib 1.0
    --- stderr
    note: the home cannot be written, so this takes the newest that is installed: lib@1.0
    ");
}

#[test]
fn a_default_access_list_above_the_home_does_not_reach_a_build() {
    /// `u::rwx,u:4242:r-x,g::r-x,m::r-x,o::r-x`, as the kernel takes it.
    const INHERIT: &str = r#"import os, struct
entries = [(1, 7, -1), (2, 5, 4242), (4, 5, -1), (16, 5, -1), (32, 5, -1)]
packed = b"".join(struct.pack("<HHi", *entry) for entry in entries)
os.setxattr(".", "system.posix_acl_default", struct.pack("<I", 2) + packed)"#;
    let site = small_stack();
    let source = site.archive("toy-1", &[("file", "")]);
    let copy =
        "/bin/cp -p file $(command -v lib) $out; /bin/cp -a . $out/all; /bin/cp -p $out/file /tmp";
    site.add((recipe("toy").source("1", &source).needs("lib", "build")).shell(copy));
    site.finish(site.program("python3").args(["-c", INHERIT]))
        .success();
    assert!(site.realise("toy").join("all/file").exists());
}
