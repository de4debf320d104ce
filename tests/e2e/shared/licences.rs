//! A recipe's licence files.

use insta::assert_snapshot;

use super::story;
use crate::site::{Recipe, Site, recipe};

const LICENCE: &str = "FEATURE nag 2031-01-01 SIGN=0123456789\n";

fn nag() -> Recipe {
    recipe("nag").body(
        "has_code = False
license_required = True
license_files = ['lib/nag.key']
license_vars = ['NAG_KUSARI_FILE', 'LM_LICENSE_FILE']
license_url = 'https://nag.test/licence'",
    )
}

fn site() -> Site {
    Site::new().env("HSTORE_LICENSE_DIR", "licences")
}

#[test]
fn a_licence_is_linked_to_and_may_come_after_the_build() {
    let site = site()
        .with(nag().shell("mkdir $out/lib; echo example > $out/lib/nag.key"))
        .with(recipe("served").body("license_required = True\nlicense_vars = ['A', 'B']"));
    assert_snapshot!(story(&site, &["realise nag", "realise served"]), @r"
    $ realise nag
    [STORE]/[HASH]-nag-1.0
    --- stderr
    warning: nag@1.0: it needs a licence to run: put it in [SITE]/licences/nag/nag.key; see https://nag.test/licence
    $ realise served
    [STORE]/[HASH]-served-1.0
    --- stderr
    warning: served@1.0: it needs a licence to run: set A or B to its file or server
    ");
    let licence = site.write("licences/nag/nag.key", LICENCE);
    assert_eq!(
        fs_err::read_link(site.realise("nag").join("lib/nag.key")).unwrap(),
        licence
    );
    let mut run = site.command("run nag -- printenv NAG_KUSARI_FILE LM_LICENSE_FILE");
    let printed = site
        .finish(run.env("LM_LICENSE_FILE", "1700@server"))
        .success();
    assert_eq!(printed, format!("{0}\n1700@server:{0}", licence.display()));
    site.ok("verify");
}

#[test]
fn a_build_reads_its_own_and_its_dependencies_licences_and_no_other() {
    for tier in ["namespaces", "landlock"] {
        let site = site().env("HSTORE_SANDBOX", tier);
        let licence = site.write("licences/nag/nag.key", LICENCE);
        let other = site.write("licences/other/key", LICENCE);
        site.add(nag().install("install(self.global_license_file, prefix.copy)"));
        site.add(recipe("app").needs("nag", "build").shell(&format!(
            "wc -w < $NAG_KUSARI_FILE > $out/words; if cat {}; then exit 1; fi",
            other.display()
        )));
        assert_eq!(
            fs_err::read_to_string(site.realise("app").join("words")).unwrap(),
            "4\n"
        );
        assert_eq!(
            fs_err::read_link(site.realise("nag").join("copy")).unwrap(),
            licence
        );
    }
}

#[test]
fn a_licence_inside_an_installed_file_fails_the_build() {
    let site =
        site().with(nag().shell("(echo '# settings'; cat $NAG_KUSARI_FILE) > $out/settings"));
    site.write("licences/nag/nag.key", LICENCE);
    let outcome = site.run("realise nag");
    let refusal =
        "the build installed `settings`, which holds the licence [SITE]/licences/nag/nag.key";
    assert!(outcome.to_string().contains(refusal), "{outcome}");
    assert_eq!(site.ok("list"), "");
}
