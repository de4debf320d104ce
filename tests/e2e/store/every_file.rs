//! One file of each kind in a home is deleted, and one is cut short.

mod slow {
    use std::collections::BTreeMap;
    use std::path::{Path, PathBuf};

    use hstore_store::disk;
    use regex::Regex;

    use crate::profile::{in_shell, program};
    use crate::site::{Site, recipe};

    /// Uses most of what a home can hold.
    const FURNISH: &str = r#"
        hstore repo add "file://$PWD/upstream"; hstore key generate ada; hstore key sign ada
        hstore install lib; hstore install app; hstore install far; hstore profile rollback
        hstore realise tool unpacked; hstore run lib -- lib; hstore module refresh --system lmod
        hstore sync project; hstore doctor
        mkdir tree; (cd tree; hstore develop needy -- true)"#;

    /// All that a user could see of it, and of a build that reads the base, a source and a dependency.
    const OBSERVE: &str = r#"
        "$(hstore profile path)"/bin/app; hstore run app -- app; hstore run -p project -- lib
        hstore pin list; hstore profile history --json; hstore key list; hstore repo list
        hstore config list; hstore spec far; cat $(find home/modules/default/lmod/ -type f | sort)
        probe=$(hstore realise --no-pin probe); echo "$probe"; cat "$probe/report"
        hstore list --paths"#;

    /// What makes two files the same kind.
    const KINDS: [(&str, &str); 13] = [
        (r"^[^/]{40,}", "STORE"),
        (r"[a-z2-7]{32}-[a-z]+-[0-9.]*[0-9]", "ENTRY"),
        (r"[a-z]+@[0-9.]+-[a-z2-7]{32}", "PIN"),
        (r"\b[a-z2-7]{32}\b|\b[0-9a-f]{8,}\b", "HASH"),
        (r"^(host/layers/HASH)/.*?(\.pyc|\.h)?$", "$1/**$2"),
        (r"^(python/HASH)/.*?(\.pyc|\.py)?$", "$1/**$2"),
        (
            r"^(repos/HASH|wrappers/[-HAS]+|host/\w+/HASH)/[^*]*$",
            "$1/**",
        ),
        (r"^host/files/.*", "host/files/HASH"),
        (r"^(modules/[^/]+/default)/\.\w+/", "$1/.TREE/"),
        (r"(\.hstore/[\w.]+)/.*", "$1/**"),
        (r"\b(app|lib|far|tool|unpacked|needed)\b", "NAME"),
        (r"^sources/(\w+)/.*", "sources/$1/**"),
        (r"\b\d+\b", "N"),
    ];

    fn furnished() -> Site {
        let site = crate::store::small_stack();
        let base = site.home().join("host");
        let site = site.env("HSTORE_BASE_DIR", base);
        let source = site.archive("source-1", &[("file", "text")]);
        site.add(recipe("unpacked").source("1", &source));
        site.add(recipe("needy").needs("needed", "build"));
        site.add(recipe("needed"));
        let report = "{ cat file; lib; find /usr/include -type f | sort | xargs cksum | cksum; }";
        let probe = recipe("probe").source("1", &source).needs("lib", "build");
        site.add(probe.shell(&format!("{report} > $out/report")));
        site.write("upstream/repo.yaml", "repo: {namespace: up, api: v2.2}");
        let far = program("far", &[]).text();
        site.write("upstream/packages/far/package.py", far);
        site.commit("upstream", "");
        let project = "roots = ['lib']\n[modules.default]\nenable = ['tcl']";
        site.write("project/hstore.toml", project);
        sh(&site, FURNISH);
        site
    }

    #[track_caller]
    fn sh(site: &Site, script: &str) -> String {
        in_shell(site, &["sh", "-e"], script).success()
    }

    fn one_of_each_kind(home: &Path) -> BTreeMap<String, PathBuf> {
        let kinds = KINDS.map(|(pattern, label)| (Regex::new(pattern).unwrap(), label));
        let mut samples = BTreeMap::new();
        for item in walkdir::WalkDir::new(home).sort_by_file_name() {
            let item = item.unwrap();
            let mut kind = item
                .path()
                .strip_prefix(home)
                .unwrap()
                .display()
                .to_string();
            for (pattern, label) in &kinds {
                kind = pattern.replace_all(&kind, *label).into();
            }
            if item.path_is_symlink() {
                samples.entry(kind + "@").or_insert(item.into_path());
            } else if item.file_type().is_file() {
                samples.entry(kind).or_insert(item.into_path());
            }
        }
        samples
    }

    fn delete(file: &Path) {
        let folder = file.parent().unwrap();
        let mode = fs_err::metadata(folder).unwrap().permissions();
        disk::set_mode(folder, 0o755).unwrap();
        fs_err::remove_file(file).unwrap();
        fs_err::set_permissions(folder, mode).unwrap();
    }

    fn cut_short(file: &Path) {
        let (bytes, found) = (fs_err::read(file).unwrap(), fs_err::metadata(file).unwrap());
        disk::set_mode(file, 0o600).unwrap();
        fs_err::write(file, &bytes[..bytes.len() / 2]).unwrap();
        fs_err::set_permissions(file, found.permissions()).unwrap();
    }

    /// What `profile prune` and `gc` would delete. They may refuse instead.
    fn doomed(site: &Site) -> Vec<String> {
        let commands = ["profile prune --dry-run --json", "gc --dry-run --json"];
        let answers = commands.map(|command| site.run(command).stdout);
        let answers = answers.iter().flat_map(|text| serde_json::from_str(text));
        let lists = answers.flat_map(|answer: serde_json::Value| {
            ["generations", "entries"].map(|key| answer[key].as_array().cloned())
        });
        lists.flatten().flatten().map(|it| it.to_string()).collect()
    }

    /// What became of a home that is damaged, and whose whole self showed `expected`.
    fn verdict(site: &Site, expected: &str, unneeded: &[String]) -> String {
        if doomed(site).iter().any(|it| !unneeded.contains(it)) {
            return "FAULT: more would be deleted".into();
        }
        let mut verdict = "does not matter".to_owned();
        if site.run("verify").code != Some(0) {
            let repair = site.run("verify --repair");
            let is_loss = |line: &&str| line.starts_with("warning") || line.starts_with("error");
            if let Some(loss) = repair.stderr.lines().find(is_loss) {
                return repair.steady(loss);
            }
            verdict = "mended".into();
        }
        let seen = in_shell(site, &["sh", "-e"], OBSERVE);
        if seen.code == Some(0) && seen.stdout.trim_end() == expected {
            verdict
        } else {
            let mut lines = seen.stdout.lines().zip(expected.lines());
            let difference = lines.find(|(one, other)| one != other);
            format!("FAULT: {verdict}, but {difference:?}\n{}", seen.stderr)
        }
    }

    #[test]
    #[ignore = "takes minutes; run by `.ci/run slow`"]
    fn each_loss_is_found_and_mended_or_does_not_matter() {
        let site = furnished();
        let samples = one_of_each_kind(&site.home());
        // The copies of the host are large, so only their records are put back.
        let save = "tar -cf whole.tar --exclude=home/host/files --exclude='home/host/layers/*/*' \
                    --exclude='home/host/layers/*.stamp' home";
        sh(&site, save);
        let put_back = "mv home/host .; chmod -R u+w home; rm -r home; mkdir home; mv host home
                        tar -xpf whole.tar";
        let (unneeded, expected) = (doomed(&site), sh(&site, OBSERVE));

        let mut table = String::new();
        for (kind, file) in samples {
            let damages = [("cut", cut_short as fn(&Path)), ("deleted", delete)];
            for (how, damage) in &damages[usize::from(kind.ends_with('@'))..] {
                sh(&site, put_back);
                damage(&file);
                let verdict = verdict(&site, &expected, &unneeded);
                table += &format!("{kind}, {how}: {verdict}\n");
            }
        }
        assert!(!table.contains("FAULT"), "{table}");
        let project = Regex::new("project-[0-9a-f]{8}").unwrap();
        insta::assert_snapshot!("every_file", project.replace_all(&table, "project-HASH"));
    }
}
