//! `recipe new`, `recipe checksum` and `recipe edit`.

use insta::assert_snapshot;

use crate::site::{Site, recipe, sha256};

const MIT: &str =
    "Permission is hereby granted, free of charge, ... shall be\nincluded in all copies";

/// What `recipe new` prints for `arguments`, and then the recipe.
fn drafted(site: &Site, arguments: &str) -> String {
    let outcome = site.run(&format!("recipe new {arguments}"));
    let text = fs_err::read_to_string(outcome.success()).unwrap();
    let sums = regex::Regex::new("[0-9a-f]{40,}").unwrap();
    format!(
        "{outcome}---\n{}",
        sums.replace_all(&outcome.steady(&text), "[SUM]")
    )
}

#[test]
fn a_cmake_archive_gets_its_name_licence_languages_and_dependencies() {
    let site = Site::new();
    let lists = r#"cmake_minimum_required(VERSION 3.16...3.27)
project(Heat VERSION 9 DESCRIPTION "Spreads heat (fast)" LANGUAGES C Fortran)
option(HEAT_BUILD_TESTS "Tests" ON)
option(HEAT_MPI "Parallel" ON)
find_package(ZLIB 1.2 REQUIRED)
find_package(Threads REQUIRED)
# find_package(UCX REQUIRED)
if(HEAT_MPI)
  find_package(MPI REQUIRED)
else()
  find_package(HDF5 REQUIRED)
endif()
if(HEAT_BUILD_TESTS)
  find_package(hwloc REQUIRED)
endif()
add_subdirectory(src)"#;
    let inner = "pkg_check_modules(F REQUIRED IMPORTED_TARGET fftw3>=3 unheard-of)";
    let files = [
        ("CMakeLists.txt", lists),
        ("src/CMakeLists.txt", inner),
        ("LICENSE", MIT),
    ];
    site.archive("Heat-1.2", &files);
    assert_snapshot!(drafted(&site, "sources/Heat-1.2.tar.gz"), @r#"
    [SITE]/repo/packages/heat/package.py
    --- stderr
           Wrote heat@1.2, built with cmake
    warning: no recipe is known for `unheard-of`
    hint: `hstore repo add spack` adds many more
    ---
    from spack.package import *
    from spack_repo.builtin.build_systems.cmake import CMakePackage


    class Heat(CMakePackage):
        """Spreads heat (fast)"""

        url = "file://[SITE]/sources/Heat-1.2.tar.gz"

        license("MIT")

        version("1.2", sha256="[SUM]")

        depends_on("c", type="build")
        depends_on("fortran", type="build")

        depends_on("cmake@3.16:", type="build")
        depends_on("pkgconfig", type="build")
        depends_on("fftw")
        depends_on("hwloc", type="test")
        depends_on("mpi")
        depends_on("zlib-api")

        # It can also use these:
        # depends_on("hdf5")

        # It asks for these too, and no recipe is known for them:
        # unheard-of

        def cmake_args(self):
            return [
                self.define("HEAT_BUILD_TESTS", self.run_tests),
            ]
    "#);
    assert_snapshot!(site.run("recipe check heat"), @"
    --- stderr
         Checked 1 recipe, and found no mistake
    ");
    assert_snapshot!(site.run("recipe new sources/Heat-1.2.tar.gz"), @"
    --- stderr
    error: there is already a recipe for heat: [SITE]/repo/packages/heat/package.py
    hint: `hstore recipe checksum heat` adds versions to it, `--name` writes another, and `--force` replaces it
    --- exit 1
    ");
}

#[test]
fn folders_of_autoconf_meson_and_python_are_read_too() {
    let site = ["meson", "python", "py-flit-core", "py-numpy", "py-tomli"]
        .into_iter()
        .fold(Site::new(), |site, name| {
            site.with(recipe(name).version("3.1"))
        });
    site.write(
        "a/configure.ac",
        "AC_INIT([GNU Toy], [0.3])\nAC_PROG_CXX\nAC_CHECK_LIB([m], [sin])\ndnl AX_MPI
AC_CHECK_LIB([z], [inflate], [], [AC_MSG_ERROR([no zlib :-(])])
if test $numa = yes; then\n  PKG_CHECK_MODULES([H], [hwloc >= 2])\nfi",
    );
    site.write(
        "m/meson.build",
        "project('mesh', ['c', 'cpp'], version: '2.0', meson_version: '>=0.60')
z = dependency('zlib')\nh = dependency('hwloc', required: get_option('hwloc'))",
    );
    site.write("m/meson.options", "option('docs', type: 'boolean')");
    site.write(
        "p/pyproject.toml",
        r#"[build-system]
requires = ["flit_core>=3.0,<4"]
[project]
name = "My_Plots"
version = "0.1"
description = 'Draws """ and \'
license = "BSD-3-Clause"
dependencies = ["numpy[all]>=4", "tomli; python_version<'3.11'", "colorama; os_name=='nt'"]"#,
    );
    assert_snapshot!(["a", "m", "p"].map(|folder| drafted(&site, folder)).join("\n"), @r#"
    [SITE]/repo/packages/toy/package.py
    --- stderr
           Wrote toy@0.3, built with autotools
    ---
    from spack.package import *
    from spack_repo.builtin.build_systems.autotools import AutotoolsPackage


    class Toy(AutotoolsPackage):
        """toy"""

        version("0.3", url="file://[SITE]/a")

        depends_on("c", type="build")
        depends_on("cxx", type="build")

        depends_on("autoconf", type="build")
        depends_on("automake", type="build")
        depends_on("libtool", type="build")
        depends_on("pkgconfig", type="build")
        depends_on("zlib-api")

        # It can also use these:
        # depends_on("hwloc")

        def configure_args(self):
            return []

    [SITE]/repo/packages/mesh/package.py
    --- stderr
           Wrote mesh@2.0, built with meson
    warning: the build system `meson` comes with Spack's recipes
    hint: run `hstore repo add spack`, and then this command with `--force`
    ---
    from spack.package import *
    from spack_repo.builtin.build_systems.meson import MesonPackage


    class Mesh(MesonPackage):
        """mesh"""

        version("2.0", url="file://[SITE]/m")

        depends_on("c", type="build")
        depends_on("cxx", type="build")

        depends_on("meson@0.60:", type="build")
        depends_on("pkgconfig", type="build")
        depends_on("zlib-api")

        # It can also use these:
        # depends_on("hwloc")

        def meson_args(self):
            return [
                "-Ddocs=false",
            ]

    [SITE]/repo/packages/py_my_plots/package.py
    --- stderr
           Wrote py-my-plots@0.1, built with python
    warning: the source asks for py-numpy@4:, which its recipe does not have, so any version is taken
    hint: `hstore recipe checksum py-numpy` adds versions
    warning: the build system `python` comes with Spack's recipes
    hint: run `hstore repo add spack`, and then this command with `--force`
    ---
    from spack.package import *
    from spack_repo.builtin.build_systems.python import PythonPackage


    class PyMyPlots(PythonPackage):
        """Draws \"\"\" and \\"""

        license("BSD-3-Clause")

        version("0.1", url="file://[SITE]/p")

        depends_on("py-flit-core@3:3", type="build")
        depends_on("py-numpy", type=("build", "run"))
        depends_on("py-tomli", when="^python@:3.10", type=("build", "run"))
    "#);
}

#[test]
fn a_build_adds_what_it_lacks_to_the_recipe_and_says_what_it_cannot() {
    let tool =
        "mkdir $out/bin; echo '#!/bin/sh\necho made' > $out/bin/maker; chmod +x $out/bin/maker";
    let site = Site::new().with(recipe("maker").shell(tool));
    let makefile = |tool| format!("all:\n\t{tool} > made\ninstall:\n\tcp made $(PREFIX)\n");
    site.archive("toy-1.0", &[("Makefile", &makefile("maker"))]);
    assert_snapshot!(site.run("recipe new --build sources/toy-1.0.tar.gz"), @r#"
    [SITE]/repo/packages/toy/package.py
    --- stderr
           Wrote toy@1.0, built with makefile
        Building gcc-runtime@[VERSION]
         Running gcc-runtime@[VERSION]: install
           Built gcc-runtime@[VERSION] in [TIME]
        Building toy@1.0
         Running toy@1.0: edit
         Running toy@1.0: build
          Failed toy@1.0
           Added depends_on("maker", type="build"), for the program `maker`
        Building maker@1.0
         Running maker@1.0: install
           Built maker@1.0 in [TIME]
        Building toy@1.0
         Running toy@1.0: edit
         Running toy@1.0: build
         Running toy@1.0: install
           Built toy@1.0 in [TIME]
    note: the recipe works; `hstore install toy` puts it in your profile
    "#);
    let made = site.realise("--no-build toy").join("made");
    assert_eq!(fs_err::read_to_string(made).unwrap(), "made\n");
    site.archive("odd-1.0", &[("Makefile", &makefile("unheard-of"))]);
    let failure = site
        .run("-q recipe new --build sources/odd-1.0.tar.gz")
        .to_string();
    let lines = failure.lines().filter(|line| !line.starts_with(' '));
    assert_snapshot!(Vec::from_iter(lines).join("\n"), @r#"
    [SITE]/repo/packages/odd/package.py
    --- stderr
    error: cannot build odd@1.0: its build phase failed
    hint: odd needs the program `unheard-of`, which no dependency gives it; `hstore search` may find a package that does
    hint: declare it in the recipe, or run `hstore config set packages.odd.dependencies '[{spec = "PACKAGE", type = "build"}]'`
    hint: the recipe stays: change it with `hstore recipe edit odd`, and try it with `hstore realise odd`
    --- exit 1
    "#);
}

#[test]
fn bad_input_writes_nothing() {
    let site = Site::new();
    site.archive("nameless", &[("Makefile", "")]);
    site.write("page-1.0", "<!DOCTYPE html>");
    let arguments = [
        "absent.tgz",
        "sources/nameless.tar.gz",
        "page-1.0",
        "--name A_b .",
        "--repo nope --name a sources",
    ];
    assert_snapshot!(arguments.map(|it| site.run(&format!("recipe new {it}")).to_string()).concat(), @"
    --- stderr
    error: absent.tgz does not exist
    hint: give the URL or the path of an archive, or a folder
    --- exit 1
    --- stderr
    error: neither the source nor its URL shows a version
    hint: give one with `--version`
    --- exit 1
    --- stderr
    error: page-1.0 is a web page, and no archive
    hint: give the URL of a release's file, or of a repository with `.git` at its end
    --- exit 1
    --- stderr
    error: `A_b` cannot name a package
    hint: use small letters, digits and `-`
    --- exit 2
    --- stderr
    error: there is no repository `nope`
    hint: `--repo ./nope` makes one in that folder
    --- exit 1
    ");
    assert_eq!(
        fs_err::read_dir(site.path("repo/packages"))
            .unwrap()
            .count(),
        0
    );
}

#[test]
fn newer_versions_are_found_and_a_changed_file_is_not_accepted() {
    let site = Site::new();
    let sum = |version: &str| sha256(version.as_bytes());
    for version in ["0.9", "1.0", "1.1", "1.10", "2.0rc1"] {
        let series = &version[..3];
        site.write(&format!("dist/v{series}/toy-{version}.tar.gz"), version);
    }
    let body = format!(
        r#"def url_for_version(self, version):
    return f"file://{}/v{{str(version)[:3]}}/toy-{{version}}.tar.gz"
# The first.
version("1.0", sha256="TODO")"#,
        site.path("dist").display()
    );
    site.add(recipe("toy").body(&body));
    let file = site.path("repo/packages/toy/package.py");
    let text = || fs_err::read_to_string(&file).unwrap();
    let before = text();
    assert_eq!(
        site.ok("recipe checksum --dry-run --all toy")
            .lines()
            .count(),
        5
    );
    assert_eq!(text(), before);
    assert_snapshot!(site.run("recipe checksum toy"), @r#"
    version("1.10", sha256="aa672d37ec3c3f8002f2a87bba68fd3c2281f1935020cc0e2840276a9de14d78")
    version("1.1", sha256="b05e244762b1e472be89a93800cc3ee326743cecb55984bf12813addb8de66d0")
    version("1.0", sha256="d0ff5974b6aa52cf562bea5921840c032a860a91a3512f7fe8f768f6bbe005f6")
    --- stderr
        Fetching toy@1.10 from file://[SITE]/dist/v1.1/toy-1.10.tar.gz
        Fetching toy@1.1 from file://[SITE]/dist/v1.1/toy-1.1.tar.gz
        Fetching toy@1.0 from file://[SITE]/dist/v1.0/toy-1.0.tar.gz
           Added toy@1.10,1.1,1.0 to [SITE]/repo/packages/toy/package.py
    "#);
    let line = |version| format!("    version(\"{version}\", sha256=\"{}\")\n", sum(version));
    let added = format!("{}{}    # The first", line("1.10"), line("1.1"));
    let after = before
        .replace("TODO", &sum("1.0"))
        .replace("    # The first", &added);
    assert_eq!(text(), after);
    site.write("dist/v1.0/toy-1.0.tar.gz", "other");
    assert_snapshot!(site.run("-q recipe checksum toy 1.0 1.1 7.0"), @"
    --- stderr
    error: cannot fetch toy@7.0
      caused by: `[SITE]/dist/v7.0/toy-7.0.tar.gz` is not a file
    error: the file of toy@1.0 has the SHA-256 sum d9298a10d1b0735837dc4bd85dac641b0f3cef27a47e5d53a54f2f3f5b2fcffa, and the recipe says d0ff5974b6aa52cf562bea5921840c032a860a91a3512f7fe8f768f6bbe005f6
    hint: if the file is right, delete the checksum from the recipe and run this again
    error: 2 versions of toy could not be added
    --- exit 1
    ");
    assert_eq!(text(), after);
}

#[test]
fn a_pinned_recipe_is_copied_once_into_a_repository_that_is_made_for_it() {
    let site = Site::new().env("EDITOR", r#"sed -i '$ a\    depends_on("zlibb")'"#);
    site.write("user/.config/hstore/config.toml", "");
    assert_snapshot!(site.run("recipe edit pkgconf"), @"
    [SITE]/home/recipes/local/packages/pkgconf/package.py
    --- stderr
           Added the repository local, in [SITE]/home/recipes/local
          Copied pkgconf from core to local
    note: the copy shadows the original until you delete its folder
    warning: [SITE]/home/recipes/local/packages/pkgconf/package.py:28: no repository has a recipe `zlibb`; did you mean `zlib`?
    ");
    let site = site.env("EDITOR", "sed -i /zlibb/d");
    assert_snapshot!(site.run("recipe edit pkgconf"), @"[SITE]/home/recipes/local/packages/pkgconf/package.py");
    assert_eq!(site.json("info --json pkgconf")["namespace"], "local");
}
