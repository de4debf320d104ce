//! What a bill of materials says.

use insta::assert_snapshot;
use serde_json::Value;

use crate::site::{Site, recipe};

/// `app` has a source, a patch and a tool, and has been spliced onto another `lib`.
pub(super) fn spliced_app() -> (Site, String) {
    let site = Site::new().with(recipe("tool"));
    let source = site.archive("app", &[("a", "old\n")]);
    site.write(
        "repo/packages/app/fix.patch",
        "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-old\n+new\n",
    );
    let licences = "license('MIT', when='@1')\nlicense('GPL-2.0+ or custom', when='@2')";
    site.add(recipe("lib").version("1.0").version("2.0").body(licences));
    let app = recipe("app").source("1.0", &source).needs("tool", "build");
    site.add(
        app.depends_on("lib")
            .body("license('bsd-3-clause')\npatch('fix.patch')"),
    );
    let path = site.realise("app ^lib@1.0 --splice lib=@2.0");
    let bill = site.ok(&format!("sbom {}", path.display()));
    (site, bill)
}

#[test]
fn a_bill_has_sources_patches_licences_and_both_sides_of_a_splice() {
    let bill: Value = serde_json::from_str(&spliced_app().1).unwrap();
    let list = |key: &str| bill[key].as_array().unwrap().iter();
    let label = |id: &Value| {
        let Some(package) = list("packages").find(|it| it["SPDXID"] == *id) else {
            return "the bill".into();
        };
        let facts = [
            "/name",
            "/versionInfo",
            "/licenseDeclared",
            "/checksums/0/algorithm",
        ];
        let facts = facts.iter().filter_map(|it| package.pointer(it)?.as_str());
        let absent = package.get("comment").map(|_| "absent");
        let words = Vec::from_iter(facts.chain(absent).filter(|it| *it != "NOASSERTION"));
        format!("[{}]", words.join(" "))
    };
    let mut lines = Vec::from_iter(list("relationships").map(|it| {
        let [from, to] = ["spdxElementId", "relatedSpdxElement"].map(|key| label(&it[key]));
        format!("{from} {} {to}", it["relationshipType"].as_str().unwrap())
    }));
    lines.sort();
    assert_snapshot!(lines.join("\n"), @"
    [app 1.0 BSD-3-Clause] DEPENDS_ON [lib 2.0 GPL-2.0-or-later OR LicenseRef-custom]
    [app 1.0 BSD-3-Clause] GENERATED_FROM [app-source 1.0 SHA256]
    [app 1.0 BSD-3-Clause] VARIANT_OF [app 1.0 BSD-3-Clause absent]
    [fix.patch SHA256] PATCH_APPLIED [app 1.0 BSD-3-Clause]
    [lib 1.0 MIT absent] BUILD_DEPENDENCY_OF [app 1.0 BSD-3-Clause]
    [tool 1.0 absent] BUILD_DEPENDENCY_OF [app 1.0 BSD-3-Clause]
    the bill DESCRIBES [app 1.0 BSD-3-Clause]
    ");
}
