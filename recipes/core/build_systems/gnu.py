"""A mixin for packages that the GNU project publishes."""

from spack.package import *

_SITES = ("https://ftpmirror.gnu.org/", "https://ftp.gnu.org/gnu/")


class GNUMirrorPackage(PackageBase):
    #: One release's archive, relative to the top of a mirror: `m4/m4-1.4.19.tar.xz`.
    gnu_mirror_path = ""

    @property
    def urls(self) -> List[str]:
        return [site + self.gnu_mirror_path for site in _SITES]
