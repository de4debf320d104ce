//! Recipes that import Spack's older and private modules, and helpers of their own.

use insta::assert_snapshot;

use crate::site::{Site, recipe};

/// A site with the version 1 repository `old`, which has these files.
fn old_repository(files: &[(&str, &str)]) -> Site {
    let site = Site::new();
    site.write("old/repo.yaml", "repo: {namespace: old}");
    for (path, text) in files {
        site.write(&format!("old/{path}"), text);
    }
    site.ok("repo add old");
    site
}

/// What the build of `spec` wrote to its file `report`.
#[track_caller]
fn report(site: &Site, spec: &str) -> String {
    fs_err::read_to_string(site.realise(spec).join("report")).unwrap()
}

#[test]
fn directives_come_from_any_old_import_or_from_none() {
    let imports = [
        "from spack import *",
        "from spack.pkgkit import *",
        "from spack import version, variant, patch, BundlePackage",
        "from spack.directives import *\nfrom spack.package import BundlePackage",
        "from spack.package import *\nfrom spack.version import *\nimport spack.version",
        "",
    ];
    for import in imports {
        let text = format!(
            "{import}\nclass Toy(BundlePackage):\n  version('3')\n  variant('fast', default=True)\n  \
             patch('a.patch', when='@2')\n"
        );
        let site = old_repository(&[("packages/toy/package.py", &text)]);
        let info = site.json("info --json toy");
        assert_eq!(
            format!("{} {}", info["versions"], info["variants"]),
            r#"["3"] ["build_system","fast"]"#,
            "{import}"
        );
    }
}

#[test]
fn spacks_modules_resolve_however_they_are_reached() {
    let toy = r#"
import importlib
import spack
import spack.llnl.util.tty as new_tty
import spack.util.spack_json as sjson
from six import iteritems
from six.moves.urllib.parse import urlparse
from spack.build_environment import dso_suffix
from spack.util.environment import PrependPath
from .base import Base

class Mixin(metaclass=spack.builder.PhaseCallbacksMeta):
    @run_after("install")
    def sign(self):
        touchp(self.prefix.share.signed)

class Toy(Base, Mixin):
    def install(self, spec, prefix):
        changes = spack.util.environment.EnvironmentModifications()
        changes.set("A", "1")
        changes.prepend_path("B", "/b")
        with open(prefix.report, "w") as report:
            print(new_tty is llnl.util.tty, spack.version.Version("1.2").dashed, file=report)
            print(sjson.load("[1]"), list(iteritems({1: 2})), urlparse("a://b").netloc, file=report)
            print(dso_suffix, "gcc" in spack.compilers.supported_compilers(), file=report)
            print([each.name for each in changes if type(each) == PrependPath], file=report)
            print(importlib.import_module("spack.util.prefix").Prefix("/a").b, file=report)
            print(spack.pkg.old.other.WORD, file=report)
"#;
    let site = old_repository(&[
        ("packages/toy/package.py", toy),
        (
            "packages/base/package.py",
            "class Base(Package):\n  has_code = False\n  version('1')",
        ),
        (
            "packages/other/package.py",
            "WORD = 'mint'\nclass Other(Package): pass",
        ),
    ]);
    assert_snapshot!(report(&site, "toy"), @r"
    True 1-2
    [1] [(1, 2)] b
    so True
    ['B']
    /a/b
    mint
    ");
    assert!(site.realise("toy").join("share/signed").exists());
}

#[test]
fn what_hstore_lacks_fails_only_when_it_is_used_and_is_named() {
    let imports = "import spack.compilers, spack.cmd\nfrom spack.store import STORE\n\
                   from spack import fetch_strategy\nfrom spack.stage import Stage\n\
                   class Unused(Stage): pass";
    let site = Site::new().with(recipe("idle").body(imports));
    site.realise("idle");
    let uses = [
        "spack.cmd.parse_specs('a')",
        "f'{STORE.root}'",
        "version('2') if spack.compilers.arm else None",
        "Unused()",
    ];
    let failures = uses.map(|code| {
        site.add(recipe("user").body(&format!("{imports}\n{code}\nversion('1')")));
        let stderr = site.run("info user").stderr;
        stderr.split_once("package.py:").unwrap().1.to_owned()
    });
    assert_snapshot!(failures.map(|text| text.trim().to_owned()).join("\n"), @r"
    10: UnsupportedError: the recipe uses spack.cmd.parse_specs, which hstore does not have
    10: UnsupportedError: the recipe uses spack.store.STORE.root, which hstore does not have
    10: UnsupportedError: the recipe uses spack.compilers.arm, which hstore does not have
    10: UnsupportedError: the recipe uses spack.stage.Stage, which hstore does not have
    ");
}

#[test]
fn a_recipe_that_tests_for_a_name_takes_its_other_way() {
    let body = r#"
import spack.util.executable
try:
    import spack.brand_new
except ImportError:
    version("1")
try:
    from spack.util.executable import brand_new
except ImportError:
    version("2")
if not hasattr(spack.util, "brand_new"):
    version("3")
try:
    from spack.platforms import host
except ImportError:
    version("4")
"#;
    let site = Site::new().with(recipe("toy").body(body));
    assert_eq!(
        site.json("info --json toy")["versions"].to_string(),
        r#"["3","2","1"]"#
    );
}

#[test]
fn a_helper_on_sys_path_is_its_recipes_own_and_is_hashed_with_it() {
    let text = |class: &str, folder: &str| {
        format!(
            "import os, sys\n\
             sys.path.append(os.path.join(os.path.dirname(__file__), '{folder}'))\n\
             from common import *\n\
             class {class}(Base):\n  version('1')\n"
        )
    };
    let helper = |word: &str| {
        format!(
            "from spack import *\n\
             class Base(Package):\n  has_code = False\n  def install(self, spec, prefix):\n    \
             with open(prefix.report, 'w') as report: report.write('{word}')\n"
        )
    };
    let site = old_repository(&[
        ("packages/near/package.py", &text("Near", ".")),
        ("packages/near/common.py", &helper("beside")),
        ("packages/far/package.py", &text("Far", "../../lib")),
        ("lib/common.py", &helper("shared")),
    ]);
    assert_eq!(report(&site, "near"), "beside");
    assert_eq!(report(&site, "far"), "shared");
    site.write("old/lib/common.py", helper("edited"));
    assert_eq!(report(&site, "far"), "edited");
}

#[test]
fn a_recipe_may_make_a_path_of_spack_root() {
    let body = "import os\nlibrary = os.environ['SPACK_ROOT'] + '/lib'";
    let install =
        "with open(prefix.report, 'w') as f: print(self.library, env.get('SPACK_ROOT'), file=f)";
    let site = Site::new().with(recipe("toy").body(body).install(install));
    assert_eq!(report(&site, "toy"), "/nonexistent/spack/lib None\n");
}
