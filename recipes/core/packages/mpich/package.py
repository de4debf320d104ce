from spack.package import *
from spack_repo.core.build_systems.autotools import AutotoolsPackage
from spack_repo.core.build_systems.detection import DetectedByVersion
from spack_repo.core.build_systems.mpi import MpiProvider


class Mpich(AutotoolsPackage, MpiProvider, DetectedByVersion):
    """A portable implementation of the Message Passing Interface, over shared memory and TCP."""

    homepage = "https://www.mpich.org"
    url = "https://www.mpich.org/static/downloads/4.0.2/mpich-4.0.2.tar.gz"
    executables = ["^mpichversion$"]
    compiler_variable_prefix = "MPICH"

    license("mpich2")

    version(
        "4.2.1-ds",
        sha256="336c6609d6f9f5b6a668d9d8654f26eb381552de08ff853f41e6af27f5a99b9f",
        url="",
        extension="tar.xz",
        preferred=True,
    )
    version("4.2.1", sha256="23331b2299f287c3419727edc2df8922d7e7abbb9fd0ac74e03b9966f9ad42d7")
    version(
        "4.0.2-ds",
        sha256="b27039f964afeb6b8a3e009c56b441cbe368c26d6d6476ad3bb7190996875860",
        url="",
        extension="tar.xz",
        preferred=True,
    )
    version("4.0.2", sha256="5a42f1a889d4a2d996c26e48cbf9c595cbf4316c6814f7c181e3320d21dedd42")

    variant("fortran", default=True, description="Build the Fortran bindings and mpifort")
    variant("hwloc", default=True, description="Use the hwloc package, not the copy in the source")
    variant("hydra", default=True, description="Build mpiexec")
    variant("romio", default=True, description="Build MPI-IO")

    provides("mpi@:4.0")
    provides("mpi@:4.1", when="@4.2:")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("fortran", type="build", when="+fortran")
    depends_on("hwloc@2:", when="+hwloc")

    sanity_check_is_file = ["bin/mpicc", "include/mpi.h", "lib/libmpi.so"]

    filter_compiler_wrappers("mpicc", "mpicxx", "mpifort", relative_root="bin")

    @property
    def libs(self):
        extras = {"cxx": "libmpicxx", "fortran": "libmpifort"}
        wanted = [extras[key] for key in self.spec.last_query.extra_parameters if key in extras]
        return find_libraries([*wanted, "libmpi"], self.prefix, recursive=True)

    def setup_build_environment(self, env):
        # Where /bin/sh is dash, this spares a thousand start-ups of bash for libtool.
        env.set("CONFIG_SHELL", "/bin/sh")
        # The `mpi` module passes buffers of any type to one routine.
        if self.spec.satisfies("+fortran %fortran=gcc@10:"):
            env.append_flags("FFLAGS", "-fallow-argument-mismatch")
            env.append_flags("FCFLAGS", "-fallow-argument-mismatch")

    def configure_args(self):
        spec = self.spec
        return [
            "--enable-shared",
            "--disable-static",
            "--with-device=ch3:nemesis:tcp",
            f"--with-hwloc={spec['hwloc'].prefix if spec.satisfies('+hwloc') else 'embedded'}",
            f"--with-pm={'hydra' if spec.satisfies('+hydra') else 'no'}",
            *self.enable_or_disable("romio"),
            *self.enable_or_disable("fortran"),
            "--disable-dependency-tracking",
            "--disable-maintainer-mode",
            # The only script that configure would run last is the test suite's.
            "--no-recursion",
        ]
