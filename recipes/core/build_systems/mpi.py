"""A mixin for packages that provide `mpi`: how dependents and users find their compilers."""

from typing import Any

from spack.package import *

#: Each compiler of an MPI: the attribute that dependents read, its program, and its variable.
_COMPILERS = [
    ("mpicc", "mpicc", "MPICC"),
    ("mpicxx", "mpicxx", "MPICXX"),
    ("mpif77", "mpif77", "MPIF77"),
    ("mpifc", "mpif90", "MPIF90"),
]


class MpiProvider(PackageBase):
    #: What starts the variables, such as `MPICH_CC`, that choose the compiler behind `mpicc`.
    compiler_variable_prefix = ""

    def setup_dependent_package(self, module: Any, dependent_spec: Spec) -> None:
        for attribute, program, _ in _COMPILERS:
            setattr(self.spec, attribute, self.prefix.bin.join(program))

    def setup_run_environment(self, env: EnvironmentModifications) -> None:
        for _, program, variable in _COMPILERS:
            if is_exe(self.prefix.bin.join(program)):
                env.set(variable, self.prefix.bin.join(program))

    def setup_dependent_build_environment(
        self, env: EnvironmentModifications, dependent_spec: Spec
    ) -> None:
        """Makes `mpicc` call the dependent's wrappers, so that it gets its flags and RPATHs."""
        MpiProvider.setup_run_environment(self, env)
        for role in ("cc", "cxx", "f77", "fc"):
            wrapper = getattr(dependent_spec.package.module, f"spack_{role}", None)
            if wrapper:
                env.set(f"{self.compiler_variable_prefix}_{role.upper()}", wrapper)
