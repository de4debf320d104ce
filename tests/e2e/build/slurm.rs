//! `--executor slurm`.

use insta::assert_snapshot;

use crate::site::{Site, recipe};

#[test]
fn a_refusal_by_sbatch_is_passed_on_with_the_options_that_it_got() {
    let site = Site::new().with(recipe("toy"));
    let sbatch = site.write(
        "bin/sbatch",
        "#!/bin/sh\necho \"invalid account in $*\" >&2; exit 1\n",
    );
    fs_err::set_permissions(sbatch, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    site.write("home/config.toml", "executor = 'slurm'\n[slurm]\naccount = 'a b'\ntime = 30\nmemory = '8G'\noptions = ['--qos=low']\n");
    let path = format!("{}:/usr/bin:/bin", site.path("bin").display());
    assert_snapshot!(site.env("PATH", path).run("realise -j3 toy"), @r"
    --- stderr
          Failed toy@1.0
    error: cannot build toy@1.0: sbatch failed: invalid account in --nodes=1 --ntasks=1 --account=a b --time=30 --mem=8G --cpus-per-task=3 --qos=low --job-name=hstore-toy --output=output --open-mode=append --parsable --chdir [SITE]/home/jobs/[HASH]
    hint: the `[slurm]` settings name the partition, account and limits
    --- exit 1
    ");
}

#[test]
fn a_node_restricts_what_it_builds_though_it_has_not_read_the_project() {
    let site = Site::new().with(recipe("toy"));
    site.write(
        "stack/hstore.toml",
        "roots = ['toy']\npackages.toy.permissions.read = 'user'",
    );
    // It runs the job at once, and then fails, so that the submitter can mend nothing afterwards.
    let script = "#!/bin/sh\nfor last; do :; done; stat -c %a \"$last\" > folder; sh; exit 1\n";
    hstore_store::disk::set_mode(site.write("bin/sbatch", script), 0o755).unwrap();
    let path = format!("{}:/usr/bin:/bin", site.path("bin").display());
    let site = site.env("PATH", path);
    assert_eq!(site.run("sync --executor slurm stack").code, Some(1));
    let modes = "cat folder; stat -c %a home/store/*-toy-1.0 home/logs/*";
    assert_eq!(
        site.finish(site.program("sh").args(["-ec", modes]))
            .success(),
        "700\n500\n600"
    );
}

/// A site whose `sbatch`, `squeue` and `scancel` are scripts. Each call is noted in `calls`.
fn with_commands(site: Site, scripts: [&str; 3]) -> Site {
    for (name, script) in ["sbatch", "squeue", "scancel"].into_iter().zip(scripts) {
        let note = format!(
            "echo {name} $(printf '%s\\n' \"$@\" | grep -E '^(--clusters|[0-9])') >> calls"
        );
        let path = site.write(
            &format!("bin/{name}"),
            format!("#!/bin/sh\n{note}\n{script}\n"),
        );
        hstore_store::disk::set_mode(path, 0o755).unwrap();
    }
    let path = format!("{}:/usr/bin:/bin", site.path("bin").display());
    site.env("PATH", path)
}

#[test]
fn a_job_on_another_cluster_is_followed_and_cancelled_there() {
    let squeue = r#"case $* in *--clusters=gpu*) printf 'CLUSTER: gpu\n7 PENDING /\n' ;; esac"#;
    let site = with_commands(
        Site::new().with(recipe("toy")),
        ["echo '7;gpu'", squeue, ""],
    );
    site.write("site.toml", "slurm.options = ['--clusters=gpu']");
    let mut run = site.start_in_background("realise --executor slurm toy");
    let calls = || fs_err::read_to_string(site.path("calls")).unwrap_or_default();
    super::eventually("a listing", || calls().contains("squeue").then_some(()));
    run.signal(nix::sys::signal::Signal::SIGINT);
    run.end();
    let mut calls: Vec<_> = calls().lines().map(String::from).collect();
    calls.dedup();
    assert_eq!(
        calls,
        [
            "sbatch --clusters=gpu",
            "squeue --clusters=gpu",
            "scancel --clusters=gpu 7"
        ]
    );
}

#[test]
fn a_full_queue_is_waited_for() {
    let sbatch = "[ -e refused ] && { sh >&2; echo 7; exit; }
        touch refused; echo 'sbatch: error: QOSMaxSubmitJobPerUserLimit' >&2; exit 1";
    let site = with_commands(Site::new().with(recipe("toy")), [sbatch, "", ""]);
    let outcome = site.run("realise --executor slurm toy");
    outcome.success();
    let said: Vec<_> = outcome.stderr.lines().map(str::trim).take(2).collect();
    assert_eq!(
        said,
        [
            "Waiting for room in Slurm's queue (QOSMaxSubmitJobPerUserLimit)",
            "Queued toy@1.0 as job 7"
        ]
    );
}

mod tools {
    use std::io::{BufRead, BufReader};
    use std::process::{Child, Stdio};

    use nix::sys::signal::Signal;

    use super::super::{Running, children, eventually, gated};
    use crate::site::{Site, recipe};

    /// A site with a cluster, on which each job takes a whole node.
    struct Cluster {
        daemons: Child,
        site: Site,
    }

    impl Cluster {
        fn new(site: Site) -> Self {
            let mut command = site.program(concat!(
                env!("CARGO_MANIFEST_DIR"),
                "/../tests/slurm/cluster"
            ));
            command
                .arg(site.path("slurm"))
                .stdin(Stdio::piped())
                .stdout(Stdio::piped());
            let mut daemons = command.spawn().unwrap();
            let answer = BufReader::new(daemons.stdout.take().unwrap())
                .lines()
                .next();
            assert_eq!(answer.expect("Slurm starts").unwrap(), "ready");
            let path = format!("{}:/usr/bin:/bin", site.path("slurm/bin").display());
            Self {
                daemons,
                site: site.env("PATH", path),
            }
        }

        fn realise(&self, spec: &str) -> Running {
            self.site
                .start_in_background(&format!("realise --executor slurm -j4 {spec}"))
        }

        #[track_caller]
        fn ask(&self, line: &str) -> String {
            self.site
                .finish(self.site.program("sh").args(["-c", line]))
                .success()
        }

        fn await_queue(&self, names: &str) {
            eventually("the queue to settle", || {
                (self.ask("squeue --noheader --format=%j") == names).then_some(())
            });
        }
    }

    impl Drop for Cluster {
        fn drop(&mut self) {
            // Waiting closes its input first, which ends it.
            self.daemons.wait().unwrap();
        }
    }

    fn last_word(line: &str) -> &str {
        line.rsplit(' ').next().unwrap()
    }

    #[test]
    #[ignore = "needs Slurm and root; run by .ci/run"]
    fn a_graph_is_built_across_both_nodes_as_it_is_locally() {
        let top = super::super::libanswer().depends_on("a").depends_on("b");
        let cluster = Cluster::new(Site::new().with(gated("a")).with(gated("b")).with(top));
        let mut run = cluster.realise("libanswer");
        cluster.site.await_gate("a");
        cluster.site.open_gate("b");
        cluster.site.open_gate("a");
        let said = run.succeed();
        assert!(
            said.contains(" on n1\n") && said.contains(" on n2\n"),
            "{said}"
        );
        assert!(cluster.site.ok("log libanswer").contains("phase: install"));
        assert!(children(&cluster.site.home().join("jobs")).is_empty());
        let checked = cluster.site.run("realise --check libanswer");
        assert!(
            checked.code == Some(0) && checked.stderr.contains("Reproduced libanswer"),
            "{checked}"
        );
    }

    #[test]
    #[ignore = "needs Slurm and root; run by .ci/run"]
    fn a_failed_build_reads_as_it_does_locally() {
        let cluster = Cluster::new(Site::new().with(recipe("toy").shell("frobnicate")));
        let error = |said: String| said[said.find("error: ").unwrap()..].to_owned();
        let (status, said) = cluster.realise("toy").end();
        assert_eq!(status.code(), Some(1));
        assert_eq!(error(said), error(cluster.site.run("realise toy").stderr));
    }

    #[test]
    #[ignore = "needs Slurm and root; run by .ci/run"]
    fn a_cancelled_job_is_not_retried() {
        let cluster = Cluster::new(Site::new().with(gated("toy")));
        let mut run = cluster.realise("toy");
        let job = last_word(&run.await_line("Queued toy")).to_owned();
        cluster.site.await_gate("toy");
        cluster.ask(&format!("scancel {job}"));
        let (status, said) = run.end();
        assert!(
            status.code() == Some(1) && said.contains(&format!("Slurm job {job} was cancelled")),
            "{said}"
        );
        assert!(cluster.site.installed_names().is_empty());
    }

    #[test]
    #[ignore = "needs Slurm and root; run by .ci/run"]
    fn ctrl_c_cancels_our_jobs_and_no_others() {
        let top = recipe("top").depends_on("a").depends_on("b");
        let cluster = Cluster::new(Site::new().with(gated("a")).with(gated("b")).with(top));
        cluster.ask("sbatch --job-name=bystander --output=/dev/null --wrap 'sleep 600'");
        let mut run = cluster.realise("top");
        // One of ours runs, and one waits for the bystander's node.
        eventually("a full queue", || {
            (cluster.ask("squeue --noheader --format=%t | sort | xargs") == "PD R R").then_some(())
        });
        run.signal(Signal::SIGINT);
        assert!(!run.end().0.success());
        cluster.await_queue("bystander");
    }

    #[test]
    #[ignore = "needs Slurm and root; run by .ci/run"]
    fn a_build_survives_its_node_being_taken_down() {
        let cluster = Cluster::new(Site::new().with(gated("toy")));
        let mut run = cluster.realise("toy");
        let node = last_word(&run.await_line("Building toy")).to_owned();
        cluster.site.await_gate("toy");
        cluster.ask(&format!(
            "scontrol update nodename={node} state=down reason=test"
        ));
        assert_ne!(last_word(&run.await_line("Building toy")), node);
        cluster.site.open_gate("toy");
        run.succeed();
    }

    #[test]
    #[ignore = "needs Slurm and root; run by .ci/run"]
    fn a_lost_nodes_job_may_run_on_beside_its_retry() {
        let cluster = Cluster::new(Site::new().with(gated("toy")));
        let mut run = cluster.realise("toy");
        let node = last_word(&run.await_line("Building toy")).to_owned();
        cluster.site.await_gate("toy");
        cluster.ask(&format!(
            "kill-slurmd {node}; scontrol update nodename={node} state=down reason=lost"
        ));
        let gates = eventually("both builds", || {
            Some(cluster.site.gates("toy")).filter(|gates| gates.len() == 2)
        });
        for gate in gates {
            // The winner's submitter may have cancelled the other already.
            let _ = fs_err::write(gate.join("go"), "");
        }
        run.succeed();
        cluster.await_queue("");
        assert_eq!(cluster.site.installed_names(), ["toy"]);
        cluster.site.ok("verify");
    }

    #[test]
    #[ignore = "needs Slurm and root; run by .ci/run"]
    fn the_job_of_a_killed_submitter_is_taken_over() {
        let site = Site::new()
            .with(recipe("low"))
            .with(gated("mid").depends_on("low"));
        let cluster = Cluster::new(site.with(recipe("top").depends_on("mid")));
        let mut first = cluster.realise("top");
        let queued = first.await_line("Queued mid");
        cluster.site.await_gate("mid");
        drop(first);
        let mut second = cluster.realise("top");
        assert_eq!(second.await_line("Queued"), queued);
        cluster.site.open_gate("mid");
        second.succeed();
        assert_eq!(cluster.ask("squeue --noheader --states=all | wc -l"), "3");
    }
}
