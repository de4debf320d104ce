//! What a build leaves is made harmless, and what is published has reached the disk.

use std::{os::unix::fs::PermissionsExt, path::Path};

use hstore_store::disk;
use insta::assert_snapshot;

use crate::{
    profile::Background,
    site::{Recipe, Site, recipe},
    store::listed,
};

fn mode(path: &Path) -> u32 {
    fs_err::metadata(path).unwrap().permissions().mode() & 0o7777
}

/// A recipe that makes the file at `path`, a Python expression, setuid and open to another user.
fn generous(path: &str) -> Recipe {
    recipe("toy").install(&format!(
        r#"import os, struct
rights = [(1, 7, -1), (2, 7, os.getuid()), (4, 5, -1), (16, 7, -1), (32, 5, -1)]
rights = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *right) for right in rights)
touch({path})
os.setxattr({path}, "system.posix_acl_access", rights)
os.chmod({path}, 0o4755)"#
    ))
}

fn has_access_list(site: &Site, file: &Path) -> bool {
    let list = "import os, sys; print(os.listxattr(sys.argv[1]))";
    let names = site.finish(site.program("python3").args(["-c", list]).arg(file));
    names.success().contains("posix_acl")
}

#[test]
fn setuid_bits_and_access_lists_go_whether_or_not_the_build_succeeds() {
    let site = Site::new().with(generous("prefix.tool"));
    let installed = site.realise("toy").join("tool");
    site.add(generous("'tool'").shell("false"));
    assert_eq!(site.run("realise --keep-failed toy").code, Some(1));
    let kept = site.home().join("build/toy-1/build/stage/spack-src/tool");
    let rights = [installed, kept].map(|file| (mode(&file), has_access_list(&site, &file)));
    assert_eq!(rights, [(0o555, false), (0o755, false)]);
}

#[test]
fn a_socket_is_not_installed() {
    let bind = "import os, socket; os.chdir(prefix); socket.socket(socket.AF_UNIX).bind('door')";
    let site = Site::new().with(recipe("toy").install(bind));
    let outcome = site.run("realise toy");
    let refusal = "the build installed `door`, which is a socket";
    assert!(outcome.stderr.contains(refusal), "{outcome}");
    assert_eq!(listed(&site), "");
}

#[test]
fn a_process_that_still_writes_to_the_prefix_ends_before_it_is_hashed() {
    let script = r#"import os
started, start = os.pipe()
if os.fork() == 0:
    os.setsid()
    file = os.open(prefix.file, os.O_CREAT | os.O_WRONLY)
    os.write(start, b"!")
    while True:
        os.pwrite(file, os.urandom(8), 0)
os.close(start)
assert os.read(started, 1)"#;
    for tier in ["namespaces", "landlock", "none"] {
        let site = Site::new().with(recipe("toy").install(script));
        site.realise(&format!("--sandbox={tier} toy"));
        site.ok("verify");
    }
}

#[test]
fn in_a_shared_directory_a_build_gets_a_fresh_private_parent() {
    let toy = recipe("toy").shell("chmod 777 $HOME/.. $HOME/../.. || true; false");
    let site = Site::new().with(toy).env("HSTORE_BUILD_DIR", "shared");
    let (shared, planted) = (site.path("shared"), site.path("planted"));
    for directory in [&shared, &planted] {
        disk::create_dir(directory).unwrap();
        disk::set_mode(directory, 0o1777).unwrap();
    }
    disk::symlink(&planted, shared.join("toy-1")).unwrap();
    assert_eq!(site.run("realise --keep-failed toy").code, Some(1));
    assert_eq!(mode(&shared.join("toy-2")), 0o700);
    assert_eq!(disk::names(&planted).unwrap(), [""; 0]);

    site.add(recipe("toy").shell("chmod 777 $HOME/.. $HOME/../.. || true; touch $out/file"));
    let mut sealing = Background::paused_at(&site, "realise toy", "sealing");
    let names = disk::names(&shared).unwrap();
    let passing = names.iter().filter(|name| !name.starts_with("toy-"));
    let modes: Vec<_> = passing.map(|name| mode(&shared.join(name))).collect();
    assert_eq!(modes, [0o700]);
    sealing.succeed();
}

/// The steps of a command, each as its verb and its path within the site.
fn steps(site: &Site, arguments: &str) -> Vec<String> {
    let log = site.write("steps", "");
    let outcome = site.finish(site.command(arguments).env("HSTORE_FAULT_LOG", &log));
    outcome.success();
    let temporary = regex::Regex::new(r"\.partial-[^/\n]*").unwrap();
    let text = outcome.steady(&fs_err::read_to_string(log).unwrap());
    let text = temporary.replace_all(&text, "[NEW]");
    let step = |line: &str| line.split_once('\t').unwrap().1.replace('\t', " ");
    text.lines().map(step).collect()
}

#[test]
fn an_entry_is_flushed_then_published_then_its_directory_is_flushed() {
    let site = Site::new().with(recipe("toy")).env("HSTORE_FLUSH", "1");
    let mut steps = steps(&site, "realise --no-pin toy").into_iter();
    for expected in [
        "flush [STORE]/[NEW]/toy",
        "flush [STORE]/[NEW]",
        "rename [STORE]/[NEW]",
        "flush [STORE]",
        "link [STORE]/valid/toy/[HASH]",
        "flush [STORE]/valid/toy",
    ] {
        assert!(steps.any(|step| step == expected), "{expected}");
    }
}

#[test]
fn a_file_is_flushed_and_closed_before_it_is_published_and_a_failed_close_counts() {
    let site = Site::new();
    site.ok("config set jobs 1");
    let steps = steps(&site, "config set jobs 2");
    // The second write is the close.
    assert_snapshot!(steps.join("\n"), @"
    link [SITE]/home/config.lock
    create [SITE]/home/[NEW]
    set the mode of [SITE]/home/config.toml
    write [SITE]/home/config.toml
    flush [SITE]/home/config.toml
    write [SITE]/home/config.toml
    rename [SITE]/home/[NEW]
    flush [SITE]/home
    create [SITE]/home/[NEW]
    set the mode of [SITE]/home/.config.copy
    write [SITE]/home/.config.copy
    flush [SITE]/home/.config.copy
    write [SITE]/home/.config.copy
    rename [SITE]/home/[NEW]
    flush [SITE]/home
    remove [SITE]/home/config.lock
    ");
    let outcome = site.finish(
        site.command("config set jobs 3")
            .env("HSTORE_FAULT", "EDQUOT@6"),
    );
    assert!(
        outcome.code == Some(1) && outcome.stderr.contains("quota"),
        "{outcome}"
    );
    assert_eq!(site.ok("config get jobs"), "2");
}
