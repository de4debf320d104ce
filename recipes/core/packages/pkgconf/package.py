from spack.package import *
from spack_repo.core.build_systems.autotools import AutotoolsPackage
from spack_repo.core.build_systems.detection import DetectedByVersion


class Pkgconf(AutotoolsPackage, DetectedByVersion):
    """Tells build systems the flags for a library, as pkg-config does."""

    homepage = "http://pkgconf.org"
    url = "https://distfiles.ariadne.space/pkgconf/pkgconf-1.8.1.tar.xz"
    executables = ["^pkgconf$"]
    tags = ["build-tools"]

    license("ISC")

    version("1.8.1", sha256="644361ada2942be05655d4452eb018791647c31bba429b287f1f68deb2dc6840")

    provides("pkgconfig")

    depends_on("c", type="build")

    @run_after("install")
    def add_traditional_name(self):
        symlink("pkgconf", self.prefix.bin.join("pkg-config"))

    def setup_run_environment(self, env):
        env.append_path("ACLOCAL_PATH", self.prefix.share.aclocal)
