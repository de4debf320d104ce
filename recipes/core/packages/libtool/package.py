from spack.package import *
from spack_repo.core.build_systems.autotools import AutotoolsPackage
from spack_repo.core.build_systems.detection import DetectedByVersion
from spack_repo.core.build_systems.gnu import GNUMirrorPackage


class Libtool(AutotoolsPackage, GNUMirrorPackage, DetectedByVersion):
    """Builds shared libraries for Automake, and loads them with libltdl."""

    homepage = "https://www.gnu.org/software/libtool/"
    gnu_mirror_path = "libtool/libtool-2.4.7.tar.gz"
    executables = ["^libtoolize$"]
    tags = ["build-tools"]

    license("GPL-2.0-or-later AND LGPL-2.1-or-later")

    version(
        "2.5.4-ds",
        sha256="d9189031edeaa6aa74695b2aeb80a8c26df50b29d8b72c991667e01adecea42c",
        url="",
        extension="tar.xz",
        preferred=True,
    )
    version("2.5.4", sha256="da8ebb2ce4dcf46b90098daf962cffa68f4b4f62ea60f798d0ef12929ede6adf")
    version(
        "2.4.7-ds",
        sha256="dd637e270439b208907ceead3f163470ed2ce5723ef97ffbda6463c64b57128a",
        url="",
        extension="tar.xz",
        preferred=True,
    )
    version("2.4.7", sha256="04e96c2404ea70c590c546eba4202a4e12722c640016c12b9b2f1ce3d481e9a8")

    depends_on("c", type="build")
    depends_on("m4", type=("build", "run"))

    @property
    def libs(self):
        return find_libraries("libltdl", self.prefix, recursive=True)

    def setup_dependent_package(self, module, dependent_spec):
        module.libtoolize = Executable(self.prefix.bin.libtoolize)

    def setup_run_environment(self, env):
        env.append_path("ACLOCAL_PATH", self.prefix.share.aclocal)
