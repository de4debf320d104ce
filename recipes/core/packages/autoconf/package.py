from spack.package import *
from spack_repo.core.build_systems.autotools import AutotoolsPackage
from spack_repo.core.build_systems.detection import DetectedByVersion
from spack_repo.core.build_systems.gnu import GNUMirrorPackage


class Autoconf(AutotoolsPackage, GNUMirrorPackage, DetectedByVersion):
    """Generates configure scripts."""

    homepage = "https://www.gnu.org/software/autoconf/"
    gnu_mirror_path = "autoconf/autoconf-2.72.tar.xz"
    executables = ["^autoconf$"]
    tags = ["build-tools"]

    license("GPL-3.0-or-later WITH Autoconf-exception-3.0")

    version("2.72", sha256="ba885c1319578d6c94d46e9b0dceb4014caafe2490e437a0dbca3f270a223f5a")
    version(
        "2.71",
        sha256="431075ad0bf529ef13cb41e9042c542381103e80015686222b8a9d4abef42a1c",
        url="https://ftp.gnu.org/gnu/autoconf/autoconf-2.71.tar.gz",
    )

    depends_on("m4@1.4.8:", type=("build", "run"))

    def setup_dependent_package(self, module, dependent_spec):
        for program in ("autoconf", "autoheader", "autoreconf"):
            setattr(module, program, Executable(self.prefix.bin.join(program)))
