from spack.package import *
from spack_repo.core.build_systems.detection import DetectedByVersion
from spack_repo.core.build_systems.generic import Package
from spack_repo.core.build_systems.mpi import MpiProvider


class Openmpi(Package, MpiProvider, DetectedByVersion):
    """Open MPI, as the host has installed it: `hstore host add openmpi`."""

    homepage = "https://www.open-mpi.org"
    has_code = False
    executables = ["^ompi_info$"]
    version_pattern = r"Open MPI v(\d+(?:\.\d+)+)"
    compiler_variable_prefix = "OMPI"

    license("BSD-3-Clause-Open-MPI")

    provides("mpi@:3.1")

    def ask_mpicc(self, question):
        """Distributions keep several MPIs apart in directories that only `mpicc` knows."""
        return Executable(self.prefix.bin.mpicc)(f"--showme:{question}", output=str).split()

    @property
    def headers(self):
        headers = find_headers("mpi", self.ask_mpicc("incdirs"))
        headers.directories = self.ask_mpicc("incdirs")
        return headers

    @property
    def libs(self):
        return find_libraries("libmpi", self.ask_mpicc("libdirs"))
