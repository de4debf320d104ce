from spack.package import *
from spack_repo.core.build_systems.makefile import MakefilePackage


class Netpipe(MakefilePackage):
    """Measures MPI's latency and bandwidth between two ranks: `mpiexec -n 2 NPmpi`."""

    homepage = "https://netpipe.cs.ksu.edu"
    url = "http://bitspjoule.org/netpipe/code/NetPIPE-3.7.2.tar.gz"

    license("GPL-1.0-or-later")

    version("3.7.2", sha256="13dac884ff52951636f651c421f5ff4a853218a95aa28a4a852402ee385a2ab8")

    depends_on("c", type="build")
    depends_on("mpi", type=("build", "link", "run"))

    @property
    def build_targets(self):
        return ["mpi", f"MPICC={self.spec['mpi'].mpicc}", "CFLAGS=-O2"]

    def install(self, spec, prefix):
        mkdirp(prefix.bin)
        install("NPmpi", prefix.bin)
