prefix_inspections:
  ./bin: [PATH]
  ./man: [MANPATH]
  ./share/man: [MANPATH]
  ./share/aclocal: [ACLOCAL_PATH]
  ./lib/pkgconfig: [PKG_CONFIG_PATH]
  ./lib64/pkgconfig: [PKG_CONFIG_PATH]
  ./share/pkgconfig: [PKG_CONFIG_PATH]
  ./: [CMAKE_PREFIX_PATH]
default:
  lmod: {all: {autoload: direct}, hierarchy: [mpi]}
  tcl: {all: {autoload: direct}}
