//! Project files, Spack's settings files and lock files.
