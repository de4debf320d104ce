from spack.package import *
from spack_repo.core.build_systems.makefile import MakefilePackage

#: OpenBLAS's kernels, by the processor feature that they need, the fastest first.
KERNELS = {"avx512vl": "SKYLAKEX", "avx2": "HASWELL", "sse4_2": "NEHALEM", "asimd": "ARMV8"}

#: Debian's repacks leave LAPACK out.
WITH_LAPACK = "@=0.3.21,=0.3.29"


class Openblas(MakefilePackage):
    """The Basic Linear Algebra Subprograms, tuned for each processor."""

    homepage = "https://www.openblas.net"
    url = "https://github.com/OpenMathLib/OpenBLAS/releases/download/v0.3.21/OpenBLAS-0.3.21.tar.gz"

    license("BSD-3-Clause")

    version(
        "0.3.29-ds",
        sha256="eb691e2cff83799400da22aa6ab93ebaa346ad317fea578b7ae119e226ce1b01",
        url="",
        extension="tar.xz",
        preferred=True,
    )
    version("0.3.29", sha256="38240eee1b29e2bde47ebb5d61160207dc68668a54cac62c076bb5032013b1eb")
    version(
        "0.3.21-ds",
        sha256="bbec5cca61c8033b2d57aaecde205d709323a0b35a5f193290081dbb3826848a",
        url="",
        extension="tar.xz",
        preferred=True,
    )
    version("0.3.21", sha256="f36ba3d7a60e7c8bcc54cd9aaa9b1223dd42eaf02c811791c37e8ca707c241ca")

    variant(
        "threads",
        default="none",
        values=("none", "pthreads", "openmp"),
        description="How one call uses several cores",
    )

    provides("blas")
    provides("lapack", when=WITH_LAPACK)

    depends_on("c", type="build")
    depends_on("fortran", type="build", when=WITH_LAPACK)

    @property
    def settings(self):
        spec = self.spec
        kernels = next((k for feature, k in KERNELS.items() if feature in spec.target), "GENERIC")
        switches = {
            "USE_THREAD": not spec.satisfies("threads=none"),
            "USE_OPENMP": spec.satisfies("threads=openmp"),
            "USE_LOCKING": True,
            "NO_STATIC": True,
            "NO_LAPACK": not spec.satisfies(WITH_LAPACK),
            "NOFORTRAN": not spec.satisfies(WITH_LAPACK),
        }
        # Left alone, it would suit the processor and the number of cores that build it.
        fixed = [f"TARGET={kernels}", "NUM_THREADS=256", "MAKE_NB_JOBS=-1", f"CC={spack_cc}"]
        return fixed + [f"{name}={int(on)}" for name, on in switches.items()]

    def build(self, spec, prefix):
        # The default target would run the tests too, and these three do not wait for each other.
        for target in ("libs", "netlib", "shared"):
            make(*self.settings, target)

    @property
    def install_targets(self):
        return [*self.settings, f"PREFIX={self.prefix}", "install"]
