//! The oldest and the newest Python that hstore supports.

use crate::site::Site;

const RECIPE: &str = r#"
from spack.package import *

class Toy(AutotoolsPackage):
    url = "https://example.invalid/toy-1.0.tar.gz"
    version("1.1", sha256="0" * 64)
    variant("sizes", default="1", values={"1"}, description="Größe")
    depends_on(
        "zlib",
        when="@1:",
    )

    def configure_args(self):
        return [f"--at={self.version[0]!r:>{2}}", str(-1), b"x"[0:1], ...]
"#;

#[test]
#[ignore = "needs Python 3.6 and 3.13; run by .ci/run"]
fn every_python_reads_a_recipe_alike() {
    let [old, new] = ["HSTORE_TEST_OLD_PYTHON", "HSTORE_TEST_NEW_PYTHON"].map(|variable| {
        let site = Site::new().env("HSTORE_PYTHON", std::env::var(variable).expect(variable));
        site.write("repo/packages/toy/package.py", RECIPE);
        ["toy", "mpich"].map(|name| {
            let mut described = site.json(&format!("info --json {name}"));
            described["path"].take();
            described
        })
    });
    assert_eq!(old, new);
}
