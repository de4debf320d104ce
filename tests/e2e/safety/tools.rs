//! A store that two hosts share.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use super::{stress, succeed};
use crate::site::Site;

/// One host's view of the site's `shared` directory, with caches of its own. Dropping it unmounts it.
struct Mount(PathBuf);

impl Mount {
    fn new(site: &Site, host: &str) -> Self {
        let point = site.path(host);
        fs_err::create_dir(&point).unwrap();
        let mut bindfs = site.program("bindfs");
        bindfs.args(["-o", "attr_timeout=2,entry_timeout=2,negative_timeout=2"]);
        site.finish(bindfs.arg(site.path("shared")).arg(&point))
            .success();
        Self(point)
    }

    /// Runs a program under this host's name, with this mount in place of `shared`.
    fn launch(&self, site: &Site, program: &Path) -> Command {
        let script = r#"mount --bind "$0" shared; hostname "${0##*/}"; exec "$@""#;
        let mut command = site.program("unshare");
        command
            .args(["--mount", "--uts", "sh", "-ec", script])
            .arg(&self.0)
            .arg(program);
        command
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        // A failure here would hide the test's own.
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

#[test]
#[ignore = "needs bindfs and root; run by .ci/run"]
fn two_hosts_with_stale_caches_lose_nothing() {
    let site = stress::site();
    let mounts = ["node1", "node2"].map(|host| Mount::new(&site, host));
    stress::run(
        &site,
        &|worker, program| mounts[worker as usize % 2].launch(&site, program),
        480,
    );
}

#[test]
#[ignore = "needs bindfs and root; run by .ci/run"]
fn a_host_that_remembers_an_entrys_absence_looks_again() {
    let site = stress::site();
    let node = Mount::new(&site, "node");
    let on_node = |program: &Path, arguments: &[&str]| {
        site.finish(node.launch(&site, program).args(arguments))
            .success()
    };
    succeed(&site, "realise pa");
    let entry = succeed(&site, "realise pb");
    succeed(&site, "install pb");

    let aside = format!("{entry}.aside");
    fs_err::rename(&entry, &aside).unwrap();
    on_node("test".as_ref(), &["!", "-e", &entry]);
    fs_err::rename(&aside, &entry).unwrap();
    on_node(super::binary().as_ref(), &["install", "pa"]);
    assert!(site.home().join("profiles/default/bin/pb").exists());
}
