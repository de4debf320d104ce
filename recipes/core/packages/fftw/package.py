from spack.package import *
from spack_repo.core.build_systems.autotools import AutotoolsPackage


class Fftw(AutotoolsPackage):
    """Discrete Fourier transforms of any size and dimension."""

    homepage = "https://www.fftw.org"
    url = "https://www.fftw.org/fftw-3.3.10.tar.gz"

    license("GPL-2.0-or-later")

    version("3.3.10", sha256="56c932549852cddcfafdab3820b0200c7742675be92179e59e6215b340e26467")

    variant("mpi", default=True, description="Build transforms of distributed arrays")
    variant("openmp", default=False, description="Build transforms that use OpenMP's threads")
    variant(
        "precision",
        default="double",
        values=("float", "double", "long_double"),
        multi=True,
        description="The floating-point types, each with libraries of its own",
    )

    provides("fftw-api@3")

    depends_on("c", type="build")
    depends_on("mpi", when="+mpi")

    @property
    def libs(self):
        """`spec["fftw:float,mpi"].libs` chooses among them; the default is double, and serial."""
        wanted = self.spec.last_query.extra_parameters
        letters = {"float": "f", "double": "", "long_double": "l"}
        stems = [f"libfftw3{letters[key]}" for key in wanted if key in letters] or ["libfftw3"]
        parts = [part for key, part in (("mpi", "_mpi"), ("openmp", "_omp")) if key in wanted]
        names = [stem + part for stem in stems for part in [*parts, ""]]
        return find_libraries(names, self.prefix, recursive=True)

    def configure_args(self):
        options = ["--enable-shared", "--disable-static", "--enable-threads", "--disable-doc"]
        # The `f77` on PATH only refuses to compile. With none, FFTW uses its default Fortran names.
        options += ["--disable-dependency-tracking", "ac_cv_prog_ac_ct_F77="]
        return options + self.enable_or_disable("mpi") + self.enable_or_disable("openmp")

    def precision_args(self, precision):
        if precision == "long_double":
            return ["--enable-long-double"]
        # One set of vector kernels is enough, since the target is known.
        vectors = [kind for kind in ("avx2", "avx", "sse2") if kind in self.spec.target][:1]
        return [
            f"--enable-{name}" for name in vectors + (["float"] if precision == "float" else [])
        ]

    def configure(self, spec, prefix):
        for precision in spec.variants["precision"].values:
            with working_dir(precision, create=True):
                options = self.configure_args() + self.precision_args(precision)
                configure(f"--prefix={prefix}", *options)

    def build(self, spec, prefix):
        for precision in spec.variants["precision"].values:
            make("-C", precision)

    def install(self, spec, prefix):
        for precision in spec.variants["precision"].values:
            make("-C", precision, "install")
