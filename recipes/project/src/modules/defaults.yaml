# These are the search paths of `hstore run`. Of two folders, the later comes first in a variable.
prefix_inspections:
  ./bin: [PATH]
  ./man: [MANPATH]
  ./share/man: [MANPATH]
  ./include: [CPATH]
  ./lib64: [LIBRARY_PATH, LD_RUN_PATH]
  ./lib: [LIBRARY_PATH, LD_RUN_PATH]
  ./share/pkgconfig: [PKG_CONFIG_PATH]
  ./lib64/pkgconfig: [PKG_CONFIG_PATH]
  ./lib/pkgconfig: [PKG_CONFIG_PATH]
  ./: [CMAKE_PREFIX_PATH]
  ./share/aclocal: [ACLOCAL_PATH]
default:
  lmod: {all: {autoload: direct}, hierarchy: [mpi]}
  tcl: {all: {autoload: direct}}
