import re

from spack.package import *
from spack_repo.core.build_systems.makefile import MakefilePackage


class Zlib(MakefilePackage):
    """The deflate compression library."""

    homepage = "https://zlib.net"
    url = "https://zlib.net/fossils/zlib-1.2.13.tar.gz"
    libraries = [r"^libz\.so\.\d+\.\d+"]

    license("Zlib")

    version(
        "1.3.1-ds",
        sha256="60dd315c07f616887caa029408308a018ace66e3d142726a97db164b3b8f69fb",
        url="",
        extension="tar.gz",
        preferred=True,
    )
    version("1.3.1", sha256="9a93b2b7dfdac77ceba5a558a580e74667dd6fede4585b91eefb60f03b72df23")
    version(
        "1.2.13-ds",
        sha256="71feb7947e3c00ef125f83b79a4e529bde31171e5babe48b391f06758d1ab0a1",
        url="",
        extension="tar.bz2",
        preferred=True,
    )
    version("1.2.13", sha256="b3a24de97a8fdbc835b9833169501030b8977031bcb54b3b3ac13740f846ab30")

    variant("shared", default=True, description="Build the shared library beside the static one")

    provides("zlib-api")

    depends_on("c", type="build")

    @classmethod
    def determine_version(cls, library):
        found = re.search(r"\.so\.(\d+(?:\.\d+)+)", library)
        return found and found.group(1)

    @property
    def libs(self):
        return find_libraries("libz", self.prefix, self.spec.satisfies("+shared"), recursive=True)

    def setup_build_environment(self, env):
        # Dependents put the static library into shared ones of their own.
        env.set("CFLAGS", f"-O2 {self.compiler.cc_pic_flag}")

    def edit(self, spec, prefix):
        configure(f"--prefix={prefix}", "--shared" if spec.satisfies("+shared") else "--static")
