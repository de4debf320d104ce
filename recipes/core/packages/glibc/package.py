from spack.package import *
from spack_repo.core.build_systems.generic import Package


class Glibc(Package):
    """The host's C library. Every compiled package links it, and none is built against another."""

    homepage = "https://www.gnu.org/software/libc/"
    has_code = False
    tags = ["runtime"]

    license("LGPL-2.1-or-later")

    provides("libc")
    provides("iconv")

    # Compilers find both unasked.
    libs = LibraryList([])
    headers = HeaderList([])
