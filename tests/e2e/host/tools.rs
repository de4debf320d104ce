//! Real compilers, libraries and module systems as externals.

use std::path::{Path, PathBuf};

use super::externals::install_wrapper_compiler;
use super::{attempts, compilers_finding, detectable, read_report};
use crate::site::{Recipe, Site, recipe};

/// A C and a C++ program that print what compiled them.
fn hello() -> Recipe {
    recipe("hello").needs("c", "build").needs("cxx", "build").shell(
        r#"printf '#include <stdio.h>\nint main() { puts(__VERSION__); }' | $CC -xc - -o "$out/c"
printf '#include <iostream>\nint main() { std::cout << __VERSION__; }' | $CXX -xc++ - -o "$out/cxx""#,
    )
}

fn output_of(site: &Site, prefix: &Path, programs: [&str; 2]) -> [String; 2] {
    programs.map(|name| site.finish(&mut site.program(prefix.join(name))).success())
}

pub(super) fn from_variable(name: &str) -> PathBuf {
    std::env::var_os(name)
        .unwrap_or_else(|| panic!("{name} is not set"))
        .into()
}

fn zlib_user(name: &str) -> Recipe {
    let program = r"printf '#include <zlib.h>\nint main() { return !zlibVersion(); }'";
    let script = format!("{program} | $CC -xc - -lz -o program && ./program");
    attempts(name, &[("use zlib", script)]).needs("c", "build")
}

#[test]
#[ignore = "needs zlib's headers; run by .ci/run"]
fn a_library_of_the_system_is_hidden_until_it_is_declared() {
    let site = Site::new()
        .with(zlib_user("careless"))
        .with(zlib_user("careful").depends_on("zlib"));
    assert!(Path::new("/usr/include/zlib.h").exists());
    site.ok("host add zlib");
    assert_eq!(site.report("careless"), "cannot use zlib\n");
    assert_eq!(site.report("careful"), "can use zlib\n");
}

#[test]
#[ignore = "needs zlib's headers; run by .ci/run"]
fn an_external_that_is_found_by_a_header_does_not_take_the_version_of_libc() {
    // No package has this name, but zlib has such a header, which includes some of libc's.
    let site = Site::new().with(recipe("zconf"));
    let added = |name| {
        site.run(&format!("host add {name}"))
            .stderr
            .replace(name, "")
    };
    assert_eq!(added("zconf"), added("zlib"));
}

#[test]
#[ignore = "needs zlib's headers, and copies a base of its own; run by .ci/run"]
fn the_base_compilers_and_externals_are_found_with_no_package_database() {
    let site = Site::new().env("HSTORE_BASE_DIR", "").with(hello());
    site.add(zlib_user("careless"));
    site.add(zlib_user("careful").depends_on("zlib"));
    site.write("site.toml", "[host]\npackage_database = \"none\"\n");
    site.ok("host add zlib");
    assert_eq!(
        site.json("host list --json")["base"]["package_database"],
        "none"
    );
    assert_eq!(site.report("careless"), "cannot use zlib\n");
    assert_eq!(site.report("careful"), "can use zlib\n");
    let [c, cxx] = output_of(&site, &site.realise("hello"), ["c", "cxx"]);
    assert_eq!(c, cxx);
}

#[test]
#[ignore = "needs clang; run by .ci/run"]
fn clang_in_usr_builds() {
    let site = Site::new().with(hello());
    site.ok("host add llvm");
    let versions = output_of(&site, &site.realise("'hello %c,cxx=llvm'"), ["c", "cxx"]);
    assert!(
        versions.iter().all(|version| version.contains("Clang")),
        "{versions:?}"
    );
}

#[test]
#[ignore = "needs conda-forge's gcc and gxx in $HSTORE_TEST_GCC_PREFIX; run by .ci/run"]
fn a_gcc_in_a_prefix_of_its_own_builds() {
    let (site, prefix) = (
        Site::new().with(hello()),
        from_variable("HSTORE_TEST_GCC_PREFIX"),
    );
    let version = site
        .finish(site.program(prefix.join("bin/gcc")).arg("-dumpfullversion"))
        .success();
    site.ok(&format!("host add gcc --prefix {prefix:?}"));
    let hello = site.realise(&format!("'hello %gcc@{version}'"));
    assert_eq!(
        output_of(&site, &hello, ["c", "cxx"]),
        [version.clone(), version]
    );
}

#[test]
#[ignore = "needs Open MPI; run by .ci/run"]
fn the_systems_mpi_builds_a_program_that_runs() {
    let site = Site::new().with(recipe("ring").needs("c", "build").depends_on("mpi").shell(
        r#"printf '#include <mpi.h>\nint main() { MPI_Init(0, 0); return MPI_Finalize(); }' > ring.c
"$MPICC" ring.c -o "$out/ring""#,
    ));
    site.ok("host add openmpi");
    let ring = site.realise("'ring ^openmpi'").join("ring");
    let mut run = site.program("mpiexec.openmpi");
    run.args([
        "--allow-run-as-root",
        "--oversubscribe",
        "--mca",
        "btl",
        "self,vader",
        "-n",
        "2",
    ]);
    site.finish(run.arg(ring)).success();
}

#[test]
#[ignore = "copies a base of its own; run by .ci/run"]
fn the_compiler_wrapper_brings_its_libraries_to_an_older_base() {
    let commands = [
        ("compile", "$CC -c -xc /dev/null"),
        ("see them", "ls /.hstore-runtime/libc.so.6"),
    ];
    let site = Site::new()
        .env("HSTORE_BASE_DIR", "")
        .with(attempts("app", &commands).needs("c", "build"));
    let version = site.json("host list --json")["base"]["libc"].to_string();
    let survey = fs_err::read_to_string(site.path("home/host/system.json")).unwrap();
    site.write(
        "home/host/system.json",
        survey.replace(&version, r#""2.17""#),
    );
    assert_eq!(site.report("app"), "can compile\ncan see them\n");
}

fn use_scratch_rpm_database(site: &Site) {
    site.write(
        "user/.rpmmacros",
        format!(
            "%_dbpath {}\n%_topdir {}\n",
            site.path("rpmdb").display(),
            site.path("rpms").display()
        ),
    );
}

#[test]
#[ignore = "needs rpm and rpmbuild, and copies a base of its own; run by .ci/run"]
fn rpm_says_which_files_an_external_needs() {
    let site = Site::new()
        .env("HSTORE_BASE_DIR", "")
        .with(detectable("tool"));
    let tool = site.shell_program("shared/bin/tool", "echo tool 2.5");
    let (needed, other) = (
        site.write("shared/share/needed", ""),
        site.write("shared/share/other", ""),
    );
    use_scratch_rpm_database(&site);
    let packages = [
        ("shell", Path::new("/bin/sh"), "shell"),
        ("tool", &tool, "data"),
        ("data", &needed, "shell"),
        ("other", &other, "shell"),
    ];
    for (name, file, required) in packages {
        let file = file.display();
        let spec = format!(
            "Name: {name}\nVersion: 1\nRelease: 1\nSummary: none\nLicense: none\nBuildArch: noarch\n\
             Requires: {required}\n%description\n%install\ninstall -D /dev/null %buildroot{file}\n%files\n{file}\n"
        );
        site.finish(
            site.program("rpmbuild")
                .arg("-bb")
                .arg(site.write("package.spec", spec)),
        )
        .success();
        let built = site.path(&format!("rpms/RPMS/noarch/{name}-1-1.noarch.rpm"));
        site.finish(
            site.program("rpm")
                .args(["--install", "--justdb", "--nodeps"])
                .arg(built),
        )
        .success();
    }
    site.write(
        "site.toml",
        format!(
            "[host]\npackage_database = 'rpm'\nshared_prefixes = [{:?}]\n",
            site.path("shared")
        ),
    );
    site.ok("host add tool --prefix shared");
    let uses = [
        ("see what it requires", format!("tool && cat {needed:?}")),
        ("see another package", format!("cat {other:?}")),
    ];
    site.add(attempts("app", &uses).needs("tool", "build"));
    assert_eq!(
        site.report("app"),
        "can see what it requires\ncannot see another package\n"
    );
}

/// Red Hat's packages of gcc: the name, what it requires, and how the names of its files start.
/// `gcc` has whatever is left.
const RED_HAT_SPLIT: [(&str, &str, &str); 6] = [
    ("libquadmath-devel", "gcc", "libquadmath quadmath"),
    ("libstdc++-devel", "gcc", "libstdc++fs.a"),
    ("static", "gcc", "libstdc++.a libsupc++.a libgfortran.a"),
    ("gcc-c++", "gcc, libstdc++-devel", "cc1plus g++ libstdc++"),
    (
        "gcc-gfortran",
        "gcc, libquadmath-devel",
        "f951 gfortran libgfortran libcaf",
    ),
    ("gcc", "shell", ""),
];

/// A machine whose rpm lists this one's gcc as Red Hat would have packaged it.
fn split_as_by_red_hat(edit: impl Fn(&str) -> &str) -> Site {
    let site = Site::new().env("HSTORE_BASE_DIR", "");
    let script = r#"for name in gcc g++ gfortran cpp; do realpath /usr/bin/$name; done
        for file in $(gcc -print-prog-name=cc1) $(gcc -print-libgcc-file-name); do
            find "$(dirname "$file")" ! -type d ! -name 'lto*1'
        done | sort -u"#;
    let listing = site.finish(site.program("sh").args(["-ec", script]));
    let listing = listing.success();
    let mut files: Vec<_> = listing.lines().collect();
    let mut spec =
        "Name: shell\nVersion: 1\nRelease: 1\nSummary: none\nLicense: none\nAutoReqProv: no\n\
                    %description\n%files\n%ghost /bin/sh\n"
            .to_owned();
    for (name, required, starts) in RED_HAT_SPLIT {
        let is_its = |file: &mut &str| {
            let name = file.rsplit('/').next().unwrap();
            let name = name.rsplit("-gnu-").next().unwrap();
            starts.split(' ').any(|start| name.starts_with(start))
        };
        spec += &format!(
            "%package -n {name}\nSummary: none\nAutoReqProv: no\nRequires: {}\n%description -n {name}\n%files -n {name}\n",
            edit(required)
        );
        spec.extend(
            files
                .extract_if(.., is_its)
                .map(|file| format!("%ghost {file}\n")),
        );
    }
    site.write("package.spec", spec);
    use_scratch_rpm_database(&site);
    let install = "rpmbuild -bb package.spec; rpm --install --justdb --nodeps rpms/RPMS/*/*.rpm";
    site.finish(site.program("sh").args(["-ec", install]))
        .success();
    site.write("site.toml", "[host]\npackage_database = 'rpm'\n");
    site
}

#[test]
#[ignore = "needs gfortran, rpm and rpmbuild, and copies a base of its own; run by .ci/run"]
fn every_language_links_with_red_hats_split_of_gcc() {
    let site = split_as_by_red_hat(|required| required);
    let script = r#"echo 'int main() { return 0; }' > main.c
$CC -fopenmp main.c -o "$out/c"
$CXX -xc++ main.c -lstdc++fs -o "$out/cxx"
echo 'print *, nint(sqrt(4.0_16)); end' > main.f90
$FC main.f90 -o "$out/fortran""#;
    let languages = ["c", "cxx", "fortran"];
    let app = languages
        .iter()
        .fold(recipe("app"), |app, it| app.needs(it, "build"));
    site.add(app.shell(script));
    let app = site.realise("app");
    let printed = languages.map(|name| site.finish(&mut site.program(app.join(name))).success());
    assert_eq!(printed.concat().trim(), "2");
    assert_eq!(compilers_finding(&site)["status"], "ok");
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs gfortran, rpm and rpmbuild, and copies a base of its own; run by .ci/run"]
fn doctor_notices_a_layer_that_lacks_a_library() {
    let site = split_as_by_red_hat(|required| required.trim_end_matches(", libquadmath-devel"));
    let finding = compilers_finding(&site);
    let details = finding["details"].as_array().unwrap();
    assert!(
        details.len() == 1 && details[0].as_str().unwrap().contains("cannot link Fortran"),
        "{finding}"
    );
}

fn builds_through(variable: &str, command: PathBuf) {
    let site = Site::new().env(variable, command);
    install_wrapper_compiler(&site);
    let module = format!(
        "#%Module\nsetenv VENDOR_ROOT {0}/back\nprepend-path PATH {0}/front/bin\n",
        site.path("vendor").display()
    );
    site.write("modules/vendor/99", module);
    let modules = site.path("modules");
    let site = site.env("MODULEPATH", modules);
    assert_eq!(site.run("host add gcc --module vendor/1").code, Some(1));
    site.ok("host add gcc --module vendor/99");
    assert_eq!(read_report(&site.realise("'app %gcc@99.1'")), "42\n");
}

#[test]
#[ignore = "needs Lmod's program in $HSTORE_TEST_LMOD; run by .ci/run"]
fn a_compiler_is_added_through_lmod() {
    builds_through("LMOD_CMD", from_variable("HSTORE_TEST_LMOD"));
}

#[test]
#[ignore = "needs modulecmd.tcl in $HSTORE_TEST_MODULECMD; run by .ci/run"]
fn a_compiler_is_added_through_environment_modules() {
    builds_through("MODULES_CMD", from_variable("HSTORE_TEST_MODULECMD"));
}
