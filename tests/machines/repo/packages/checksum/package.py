from spack.package import *
from spack_repo.core.build_systems.generic import Package

SOURCE = """
program checksum
  use iso_c_binding
  interface
    integer(c_long) function crc32(crc, bytes, length) bind(c)
      import
      integer(c_long), value :: crc
      character(kind=c_char) :: bytes(*)
      integer(c_int), value :: length
    end function
  end interface
  print '(z8)', crc32(0_c_long, '123456789', 9)
end program
"""


class Checksum(Package):
    """A Fortran program that prints CRC-32's check value, CBF43926, as zlib computes it."""

    has_code = False

    version("1.0")

    depends_on("fortran", type="build")
    depends_on("zlib")

    def install(self, spec: Spec, prefix: Prefix) -> None:
        with open("checksum.f90", "w") as file:
            file.write(SOURCE)
        mkdirp(prefix.bin)
        Executable(env["FC"])("checksum.f90", "-lz", "-o", prefix.bin.checksum)
