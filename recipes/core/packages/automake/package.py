from spack.package import *
from spack_repo.core.build_systems.autotools import AutotoolsPackage
from spack_repo.core.build_systems.detection import DetectedByVersion
from spack_repo.core.build_systems.gnu import GNUMirrorPackage


class Automake(AutotoolsPackage, GNUMirrorPackage, DetectedByVersion):
    """Generates makefiles for configure scripts to fill in."""

    homepage = "https://www.gnu.org/software/automake/"
    gnu_mirror_path = "automake/automake-1.16.5.tar.xz"
    executables = ["^automake$"]
    tags = ["build-tools"]

    license("GPL-2.0-or-later")

    version("1.17", sha256="8920c1fc411e13b90bf704ef9db6f29d540e76d232cb3b2c9f4dc4cc599bd990")
    version("1.16.5", sha256="f01d58cd6d9d77fbdca9eb4bbd5ead1988228fdb73d6f7a201f5f8d6b118b469")

    depends_on("autoconf@2.65:", type=("build", "run"))

    def setup_dependent_package(self, module, dependent_spec):
        for program in ("aclocal", "automake"):
            setattr(module, program, Executable(self.prefix.bin.join(program)))
