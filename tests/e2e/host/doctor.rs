//! `doctor --report`, and what `doctor` says of a home.

use insta::assert_snapshot;

use crate::site::Site;

fn lines_about(said: &str, words: &str) -> String {
    let lines = said.lines().filter(|line| line.contains(words));
    let squeezed = lines.map(|line| Vec::from_iter(line.split_whitespace()).join(" ") + "\n");
    let mut lines = Vec::from_iter(squeezed);
    // A machine may have several gccs.
    lines.dedup();
    lines.concat()
}

#[test]
fn a_report_tries_each_compiler_and_has_no_secret() {
    let site = Site::new().env("https_proxy", "http://ada:hush@127.0.0.1:1");
    let home = site.path("user/hstore");
    let site = site.env("HSTORE_HOME", &home);
    // It links, so only a run shows what is wrong with it.
    site.write(
        "vendor/exit.c",
        "void _exit(int); void __attribute__((constructor)) f() { _exit(9); }",
    );
    let source = site.path("vendor/exit.c");
    let cc = site.shell_program("vendor/bin/cc", &format!(r#"exec gcc "$@" {source:?}"#));
    let (prefix, cache) = (site.path("vendor"), site.path("cache"));
    let key = site.ok("key generate ada");
    site.write(
        "site.toml",
        format!(
            "jobs = 3\nmirrors.site.url = 'http://ada:hush@127.0.0.1:1'\n\
             caches.site = {{ url = {cache:?}, keys = [{key:?}], autopush = true }}\n\
             [[packages.gcc.externals]]\nspec = 'gcc@=99 languages=c'\nprefix = {prefix:?}\n\
             compilers.c = {cc:?}\nenvironment.set.LICENCE = 'hush'"
        ),
    );
    let report = site.run("doctor --report");
    let said = report.steady(&report.stdout);
    let about = [
        " home  ",
        " settings ",
        " variables ",
        " C with ",
        " C++ with ",
    ];
    assert_snapshot!(about.map(|words| lines_about(&said, words)).concat(), @"
    ok home ~/hstore
    ok settings apt = false, base_dir, caches (1), flush = false, jobs = 3, mirrors (1), mirrors_only = true, packages (1), public_mirror, repos (1)
    ok variables https_proxy
    ok trial C with gcc@[VERSION]: built, sealed, moved and ran
    error trial C with gcc@[VERSION]: the moved program ended with exit status: 9
    ok trial C++ with gcc@[VERSION]: built, sealed, moved and ran
    ");
    assert_eq!(report.code, Some(1));
    assert!(!report.to_string().contains("hush"), "{report}");

    assert!(!cache.exists() && site.ok("list").is_empty());
    let left = hstore_store::disk::names(&home).unwrap();
    assert!(!left.iter().any(|name| name.starts_with("try")), "{left:?}");
}

#[test]
fn a_home_in_scratch_space_gets_a_warning() {
    let warnings = |site: Site| lines_about(&site.ok("doctor"), "purge");
    let site = Site::new();
    let space = site.path("");
    let by_variable = warnings(site.env("SCRATCH", space));
    assert_snapshot!(by_variable, @"
    it seems to lie on a scratch filesystem, where a purge deletes old files
    hint: set HSTORE_HOME to a lasting directory; after a purge, run `hstore verify --repair`
    ");
    let site = Site::new();
    let home = site.path("Scratch/ada");
    assert_eq!(warnings(site.env("HSTORE_HOME", home)), by_variable);
}
