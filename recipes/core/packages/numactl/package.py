from spack.package import *
from spack_repo.core.build_systems.autotools import AutotoolsPackage


class Numactl(AutotoolsPackage):
    """Places memory and processes on NUMA nodes: libnuma and its tools."""

    homepage = "https://github.com/numactl/numactl"
    url = "https://github.com/numactl/numactl/archive/v2.0.16.tar.gz"

    license("GPL-2.0-only AND LGPL-2.1-only")

    version("2.0.19", sha256="8b84ffdebfa0d730fb2fc71bb7ec96bb2d38bf76fb67246fde416a68e04125e4")
    version("2.0.16", sha256="a35c3bdb3efab5c65927e0de5703227760b1101f5e27ab741d8f32b3d5f0a44c")

    for tool in ("c", "autoconf", "automake", "libtool"):
        depends_on(tool, type="build")

    # Where the archive has a configure script, it lacks the helper scripts that go with it.
    force_autoreconf = True

    @property
    def libs(self):
        return find_libraries("libnuma", self.prefix, recursive=True)
