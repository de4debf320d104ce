from spack.package import *
from spack_repo.core.build_systems.autotools import AutotoolsPackage
from spack_repo.core.build_systems.detection import DetectedByVersion
from spack_repo.core.build_systems.gnu import GNUMirrorPackage


class M4(AutotoolsPackage, GNUMirrorPackage, DetectedByVersion):
    """The macro processor that Autoconf is written in."""

    homepage = "https://www.gnu.org/software/m4/"
    gnu_mirror_path = "m4/m4-1.4.19.tar.xz"
    executables = ["^m4$"]
    version_pattern = r"GNU M4\) (\S+)"
    tags = ["build-tools"]

    license("GPL-3.0-or-later")

    version("1.4.19", sha256="63aede5c6d33b6d9b13511cd0be2cac046f2e70fd0a07aa9573a04a82783af96")

    depends_on("c", type="build")

    def configure_args(self):
        return ["--disable-dependency-tracking", "--disable-nls"]
