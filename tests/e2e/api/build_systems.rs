//! The bundled build systems and recipes.

use insta::assert_snapshot;

use crate::site::{Site, recipe};

const CONFIGURE: &str = r#"#!/bin/sh
for word; do case $word in --prefix=*) prefix=${word#*=};; esac; echo "$word"; done > report
printf 'all:\ninstall:\n\tcp report %s/report\n\ttouch %s/libtoy.la\n' $prefix $prefix > Makefile
"#;

const AUTOTOOLS: &str = r#"
from spack.package import *
from spack_repo.builtin.build_systems.autotools import AutotoolsPackage

class Toy(AutotoolsPackage):
    version("1.0", SOURCE)
    variant("shared", default=True)
    variant("future", default=True, when="@2:")
    variant("fabrics", values=any_combination_of("shm", "tcp", "verbs").with_default("shm,verbs"))
    depends_on("shm")
    build_directory = "elsewhere"
    flag_handler = build_system_flags

    def with_or_without_verbs(self, activated):
        return f"--verbs={activated}"

    def configure_args(self):
        switches = self.enable_or_disable("shared") + self.enable_or_disable("future")
        return switches + self.with_or_without("fabrics", activation_value="prefix")
"#;

const CMAKE: &str = r#"
from spack.package import *
from spack_repo.builtin.build_systems.cmake import CMakePackage
from spack_repo.builtin.build_systems.cuda import CudaPackage

class Toy(CMakePackage, CudaPackage):
    has_code = False
    version("1.0")
    variant("kinds", default="a,b", values=("a", "b", "c"), multi=True)

    def cmake_args(self):
        names = [("WITH_CUDA", "cuda"), ("ARCH", "cuda_arch"), ("KINDS",)]
        return [self.define("JOBS", 2), *(self.define_from_variant(*pair) for pair in names)]
"#;

#[test]
fn autotools_turns_variants_and_flags_into_arguments() {
    let site = Site::new().with(recipe("shm"));
    let source = site.archive("toy-1.0", &[("configure", CONFIGURE)]);
    let site = site.with_text("toy", &AUTOTOOLS.replace("SOURCE", &source));
    assert_snapshot!(site.build_report("toy ldlibs=-lm"), @r"
    LIBS=-lm
    --prefix=[STORE]/[HASH]-toy-1.0
    --enable-shared
    --with-shm=[STORE]/[HASH]-shm-1.0
    --without-tcp
    --verbs=True
    ");
    assert!(!site.realise("toy ldlibs=-lm").join("libtoy.la").exists());
}

#[test]
fn cmake_arguments_need_nothing_to_be_built() {
    let site = Site::new().with(recipe("cmake")).with_text("toy", CMAKE);
    assert_snapshot!(site.json("spec --json --args toy")["build_args"], @r#"{"cmake_args":["-DJOBS:STRING=2","-DWITH_CUDA:BOOL=OFF","","-DKINDS:STRING=a;b"]}"#);
}

#[test]
fn cmake_configures_outside_the_source_and_make_follows() {
    // Stands in for CMake: the makefile that it writes installs its arguments.
    let cmake = r#"mkdir $out/bin; cat > $out/bin/cmake <<'END'
#!/bin/sh
for word; do case $word in *INSTALL_PREFIX*) prefix=${word#*=};; esac; echo "$word"; done > report
pwd >> report
printf 'all:\ninstall:\n\tcp report %s\n' $prefix > Makefile
END
chmod +x $out/bin/cmake"#;
    let site = Site::new()
        .with(recipe("cmake").shell(cmake))
        .with_text("toy", CMAKE);
    assert_snapshot!(site.build_report("toy build_type=Debug"), @r"
    -G
    Unix Makefiles
    -DCMAKE_INSTALL_PREFIX:STRING=[STORE]/[HASH]-toy-1.0
    -DCMAKE_PREFIX_PATH:STRING=[STORE]/[HASH]-cmake-1.0;[STORE]/[HASH]-gcc-runtime-[VERSION]
    -DCMAKE_BUILD_TYPE:STRING=Debug
    -DCMAKE_INTERPROCEDURAL_OPTIMIZATION:BOOL=OFF
    -DCMAKE_INSTALL_RPATH:STRING=[STORE]/[HASH]-toy-1.0/lib;[STORE]/[HASH]-toy-1.0/lib64
    -DCMAKE_INSTALL_RPATH_USE_LINK_PATH:BOOL=ON
    -DCMAKE_VERBOSE_MAKEFILE:BOOL=ON
    -DJOBS:STRING=2
    -DWITH_CUDA:BOOL=OFF
    -DKINDS:STRING=a;b
    /build/stage/spack-src
    /build/stage/build
    ");
}

#[test]
fn every_bundled_recipe_solves() {
    // OpenBLAS needs a Fortran compiler, which this machine may lack.
    let site = Site::new()
        .env("HSTORE_MIRRORS_ONLY", "")
        .with(recipe("toyfc").body("provides('fortran')"));
    let compiler = site.write("toyfc/bin/fc", "");
    let external = format!(
        "{{ spec = 'toyfc@1.0', prefix = {:?}, compilers = {{ fortran = {compiler:?} }} }}",
        site.path("toyfc")
    );
    site.write(
        "home/config.toml",
        format!("packages.toyfc.externals = [{external}]"),
    );
    let built = "autoconf automake cmake fftw gmake hdf5 hwloc libtool m4 mpich netpipe numactl \
                 openblas pkgconf ucx zlib";
    for name in built.split(' ') {
        let graph = site.json(&format!("spec --json {name}"));
        assert_eq!(graph["nodes"][0]["name"], name);
    }
}

#[test]
fn mpich_is_configured_against_its_own_hwloc() {
    let site = Site::new().env("HSTORE_MIRRORS_ONLY", "");
    let graph = site.json("spec --json --args mpich~fortran");
    let nodes = graph["nodes"].as_array().unwrap();
    let hwloc = nodes.iter().find(|node| node["name"] == "hwloc").unwrap();
    let switch = format!("--with-hwloc={}", hwloc["path"].as_str().unwrap());
    let arguments = graph["build_args"]["configure_args"].as_array().unwrap();
    assert!(arguments.contains(&switch.into()), "{arguments:?}");
    assert!(arguments.contains(&"--disable-fortran".into()));
}

#[test]
fn a_build_system_that_compiles_implies_the_languages_that_a_recipe_forgot() {
    let text = r#"
from spack.package import *
from spack_repo.builtin.build_systems.makefile import MakefilePackage

class Toy(MakefilePackage):
    version("1.0", SOURCE)
    install_targets = property(lambda self: ["install", f"PREFIX={self.prefix}"])
"#;
    let makefile = "all:\n\t$(CC) -E -P -DWORD=c word.c > report\n\
                    \t$(CXX) -E -P -DWORD=cxx word.c >> report\n\
                    install:\n\tcp report $(PREFIX)\n";
    let site = Site::new();
    let source = site.archive("toy-1.0", &[("Makefile", makefile), ("word.c", "WORD\n")]);
    let site = site.with_text("toy", &text.replace("SOURCE", &source));
    assert_eq!(site.build_report("toy"), "c\ncxx\n");
}
