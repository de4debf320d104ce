import os

from spack.package import *
from spack_repo.core.build_systems.autotools import AutotoolsPackage
from spack_repo.core.build_systems.detection import DetectedByVersion

REPACKS = "@=1.13.1-ds,=1.18.1-ds"


class Ucx(AutotoolsPackage, DetectedByVersion):
    """Unified Communication X, with its transports for shared memory and TCP."""

    homepage = "https://openucx.org"
    url = "https://github.com/openucx/ucx/releases/download/v1.13.1/ucx-1.13.1.tar.gz"
    executables = ["^ucx_info$"]
    version_argument = "-v"

    license("BSD-3-Clause")

    version(
        "1.18.1-ds",
        sha256="82e4e8a7ed2055422f2437dac84b38d7eb36947baec8b8bd1159d6b301f9d8e1",
        url="",
        extension="tar.xz",
        preferred=True,
    )
    version("1.18.1", sha256="8018dd75f11b5e8d6e57dcdb5b798d2c1f000982c353efde1f3170025c6c3b4c")
    version(
        "1.13.1-ds",
        sha256="1a88e09ca1b406c046a469c2ae271d2c330050b5664c0bcd9890e26c6ef09f3c",
        url="",
        extension="tar.xz",
        preferred=True,
    )
    version("1.13.1", sha256="efc37829b68e131d2acc82a3fd4334bfd611156a756837ffeb650ab9a9dd3828")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    for tool in ("autoconf", "automake", "libtool", "pkgconfig"):
        depends_on(tool, type="build", when=REPACKS)
    depends_on("numactl", when="@:1.14")

    @property
    def libs(self):
        return find_libraries(["libucp", "libuct", "libucs", "libucm"], self.prefix, recursive=True)

    @when(REPACKS)
    def autoreconf(self, spec, prefix):
        # configure.ac lists the files of this directory, which the repack has renamed.
        os.rename("debian.upstream", "debian")
        mkdirp("config/aux")
        Executable("autoreconf")("--force", "--install")

    def configure_args(self):
        debugging = ("assertions", "debug", "logging", "params-check")
        absent = ("cuda", "go", "java", "rdmacm", "rocm", "verbs")
        return [
            "--enable-mt",
            "--disable-static",
            "--disable-dependency-tracking",
            *(f"--disable-{feature}" for feature in debugging),
            *(f"--without-{package}" for package in absent),
        ]
