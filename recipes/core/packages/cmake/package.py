from spack.package import *
from spack_repo.core.build_systems.detection import DetectedByVersion
from spack_repo.core.build_systems.makefile import MakefilePackage


class Cmake(MakefilePackage, DetectedByVersion):
    """Generates build files. It takes long to compile: `hstore host add cmake` uses the host's."""

    homepage = "https://cmake.org"
    url = "https://github.com/Kitware/CMake/releases/download/v3.25.1/cmake-3.25.1.tar.gz"
    executables = ["^cmake$"]
    version_pattern = r"cmake version (\d+(?:\.\d+)+)"
    tags = ["build-tools"]

    license("BSD-3-Clause")

    version("3.31.6", sha256="653427f0f5014750aafff22727fb2aa60c6c732ca91808cfb78ce22ddd9e55f0")
    version("3.25.1", sha256="1c511d09516af493694ed9baf13c55947a36389674d657a2d5e0ccedc6b291d8")

    depends_on("c", type="build")
    depends_on("cxx", type="build")

    def edit(self, spec, prefix):
        # Builds have no network, so CMake needs no TLS. Its time goes into other programs, so more
        # optimisation than this would only lengthen its own build.
        settings = ["CMAKE_USE_OPENSSL=OFF", "BUILD_TESTING=OFF", "BUILD_CursesDialog=OFF"]
        settings += ["CMAKE_BUILD_TYPE=None", "CMAKE_C_FLAGS=-O1", "CMAKE_CXX_FLAGS=-O1"]
        bootstrap = Executable("./bootstrap")
        bootstrap(f"--prefix={prefix}", "--no-system-libs", "--", *(f"-D{s}" for s in settings))

    def setup_dependent_package(self, module, dependent_spec):
        for program in ("cmake", "ctest"):
            setattr(module, program, Executable(self.prefix.bin.join(program)))
