from spack.package import *
from spack_repo.core.build_systems.autotools import AutotoolsPackage
from spack_repo.core.build_systems.detection import DetectedByVersion


class Hwloc(AutotoolsPackage, DetectedByVersion):
    """Describes a machine's cores, caches and memory, and binds processes to them."""

    homepage = "https://www.open-mpi.org/projects/hwloc/"
    executables = ["^hwloc-info$"]

    license("BSD-3-Clause")

    version("2.12.0", sha256="06a0a2bdc0a5714e839164683846a0e936a896213758e9d37e49e232b89c58d4")
    version(
        "2.9.0-ds",
        sha256="b3fb1a43a14d8fbcd8e976de5ede2ea7ce1d768ed173adb33c7ceaaf098dc970",
        url="",
        extension="tar.bz2",
        preferred=True,
    )
    version("2.9.0", sha256="2070e963596a2421b9af8eca43bdec113ee1107aaf7ccb475d4d3767a8856887")

    depends_on("c", type="build")

    sanity_check_is_file = ["include/hwloc.h", "lib/libhwloc.so"]

    def url_for_version(self, version):
        releases = "https://download.open-mpi.org/release/hwloc"
        return f"{releases}/v{version.up_to(2)}/hwloc-{version}.tar.bz2"

    def configure_args(self):
        # Named one by one, so that a build without a sandbox does not pick them up from the host.
        optional = "cairo cuda gl levelzero libudev libxml2 nvml opencl pci rsmi".split()
        return ["--disable-dependency-tracking", *(f"--disable-{name}" for name in optional)]
