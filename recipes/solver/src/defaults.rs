//! The choices that hold until a site makes its own. Recipes written for Spack count on them.

use hstore_spec::{Name, Spec};

use crate::{PackagePolicy, Policy, Requirement, Sourced};

const COMPILERS: &[&str] = &["gcc", "llvm", "intel-oneapi-compilers"];

/// Each virtual's providers, best first.
const PROVIDERS: &[(&str, &[&str])] = &[
    ("armci", &["armcimpi"]),
    ("awk", &["gawk"]),
    ("blas", &["openblas"]),
    ("c", COMPILERS),
    ("cuda-lang", &["cuda"]),
    ("cxx", COMPILERS),
    ("daal", &["intel-oneapi-daal"]),
    ("elf", &["elfutils"]),
    ("fftw-api", &["fftw", "amdfftw"]),
    ("flame", &["libflame", "amdlibflame"]),
    ("fortran", COMPILERS),
    ("fuse", &["libfuse"]),
    ("gl", &["glx", "osmesa"]),
    ("glu", &["mesa-glu", "openglu"]),
    ("go-or-gccgo-bootstrap", &["go-bootstrap", "gcc"]),
    ("golang", &["go", "gcc"]),
    ("hip-lang", &["llvm-amdgpu"]),
    ("iconv", &["libiconv"]),
    ("ipp", &["intel-oneapi-ipp"]),
    ("java", &["openjdk", "jdk"]),
    ("jpeg", &["libjpeg-turbo", "libjpeg"]),
    ("lapack", &["openblas"]),
    ("libc", &["glibc", "musl"]),
    ("libglx", &["mesa"]),
    ("libifcore", &["intel-oneapi-runtime"]),
    ("libllvm", &["llvm"]),
    ("lua-lang", &["lua", "lua-luajit-openresty", "lua-luajit"]),
    ("luajit", &["lua-luajit-openresty", "lua-luajit"]),
    ("mariadb-client", &["mariadb-c-client", "mariadb"]),
    ("mkl", &["intel-oneapi-mkl"]),
    ("mpe", &["mpe2"]),
    ("mpi", &["openmpi", "mpich"]),
    ("mysql-client", &["mysql", "mariadb-c-client"]),
    ("onedal", &["intel-oneapi-dal"]),
    ("opencl", &["pocl"]),
    ("pbs", &["openpbs", "torque"]),
    ("pil", &["py-pillow"]),
    ("pkgconfig", &["pkgconf", "pkg-config"]),
    ("qmake", &["qt-base", "qt"]),
    ("rpc", &["libtirpc"]),
    ("scalapack", &["netlib-scalapack", "amdscalapack"]),
    ("sycl", &["hipsycl"]),
    ("szip", &["libaec", "libszip"]),
    ("tbb", &["intel-tbb"]),
    ("unwind", &["libunwind"]),
    ("uuid", &["util-linux-uuid", "libuuid"]),
    ("wasi-sdk", &["wasi-sdk-prebuilt"]),
    ("xkbdata-api", &["xkeyboard-config", "xkbdata"]),
    ("xxd", &["xxd-standalone", "vim"]),
    ("yacc", &["bison", "byacc"]),
    ("ziglang", &["zig"]),
    ("zlib-api", &["zlib-ng", "zlib"]),
];

/// Build tools that may have two nodes in one graph.
const DUPLICATES: &[&str] = &[
    "cmake",
    "gcc",
    "gmake",
    "llvm",
    "py-cython",
    "py-flit-core",
    "py-pip",
    "py-setuptools",
    "py-setuptools-scm",
    "py-versioneer",
    "py-wheel",
    "python",
    "python-venv",
    "xcb-proto",
];

/// What comes with the system or from a vendor.
const NEVER_BUILT: &[&str] = &[
    "cce",
    "cray-fftw",
    "cray-libsci",
    "cray-mpich",
    "cray-mvapich2",
    "cray-pmi",
    "egl",
    "essl",
    "fj",
    "fujitsu-mpi",
    "fujitsu-ssl2",
    "glibc",
    "hpcx-mpi",
    "mpt",
    "musl",
    "opengl",
    "spectrum-mpi",
    "xl",
];

/// Far more dead ends than any request on Spack's repository meets.
const BUDGET: u64 = 200_000;

fn by_default<T>(value: T) -> Sourced<T> {
    Sourced {
        value,
        source: "hstore's defaults".to_owned(),
    }
}

impl Default for Policy {
    fn default() -> Self {
        let never_built = NEVER_BUILT.iter().map(|&name| {
            (
                name.into(),
                PackagePolicy {
                    buildable: Some(by_default(false)),
                    ..Default::default()
                },
            )
        });
        // libc provides iconv too, and would always win, since it needs no build.
        let libiconv = Requirement {
            alternatives: vec![Spec::named("libiconv")],
            ..Default::default()
        };
        let iconv = PackagePolicy {
            prefer: vec![by_default(libiconv)],
            ..Default::default()
        };
        let specs = |names: &[&str]| names.iter().copied().map(Spec::named).collect();
        Self {
            os: Name::default(),
            cpu: Name::default(),
            target: Name::default(),
            host_compatible: true,
            allow_deprecated: false,
            all: PackagePolicy::default(),
            packages: never_built.chain([("iconv".into(), iconv)]).collect(),
            providers: PROVIDERS
                .iter()
                .map(|&(name, order)| (name.into(), specs(order)))
                .collect(),
            keep: Vec::new(),
            duplicates: DUPLICATES.iter().map(|&name| (name.into(), 2)).collect(),
            default_duplicates: 1,
            one_compiler: None,
            hierarchy: None,
            completes_externals: true,
            own_source: Default::default(),
            budget: BUDGET,
        }
    }
}
