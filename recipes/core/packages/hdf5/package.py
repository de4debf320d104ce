from spack.package import *
from spack_repo.core.build_systems.autotools import AutotoolsPackage


class Hdf5(AutotoolsPackage):
    """A file format and library for large, structured arrays."""

    homepage = "https://www.hdfgroup.org/solutions/hdf5/"

    license("BSD-3-Clause")

    version(
        "1.14.5-ds",
        sha256="71cdb04c151ef4e8a7f88907adfc4f3b75afd44e96fbd55775e1c9d7c4e7c112",
        url="",
        extension="tar.gz",
        preferred=True,
    )
    version("1.14.5", sha256="ec2e13c52e60f9a01491bb3158cb3778c985697131fc6a342262d32a26e58e44")
    version(
        "1.10.8-ds",
        sha256="7b38e58ff83b13fd8959a90b13bf896bc318ba096c940ab0847abf3ad41a0b31",
        url="",
        extension="tar.gz",
        preferred=True,
    )
    version("1.10.8", sha256="d341b80d380dd763753a0ebe22915e11e87aac4e44a084a850646ff934d19c80")

    variant("mpi", default=True, description="Read and write one file from many processes")
    variant("hl", default=False, description="Build the high-level interfaces")
    variant("tools", default=True, description="Build h5dump and the other programs")

    depends_on("c", type="build")
    # Its configure script insists on a C++ compiler, though nothing here is built with one.
    depends_on("cxx", type="build")
    depends_on("zlib-api")
    depends_on("mpi", when="+mpi")

    def url_for_version(self, version):
        site, file = "https://support.hdfgroup.org", f"hdf5-{version}.tar.gz"
        series = version.up_to(2)
        if version >= Version("1.14.5"):
            release = f"v{series.underscored}/v{version.underscored}"
            return f"{site}/releases/hdf5/{release}/downloads/{file}"
        return f"{site}/archive/support/ftp/HDF5/releases/hdf5-{series}/hdf5-{version}/src/{file}"

    @property
    def libs(self):
        high_level = ["libhdf5_hl"] if "hl" in self.spec.last_query.extra_parameters else []
        return find_libraries([*high_level, "libhdf5"], self.prefix, recursive=True)

    def configure_args(self):
        options = [
            f"--with-zlib={self.spec['zlib-api'].prefix}",
            *self.enable_or_disable("parallel", variant="mpi"),
            *self.enable_or_disable("hl"),
            *self.enable_or_disable("tools"),
            "--disable-static",
            "--disable-tests",
            "--disable-dependency-tracking",
        ]
        if self.spec.satisfies("+mpi"):
            options.append(f"CC={self.spec['mpi'].mpicc}")
        return options
