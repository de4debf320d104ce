"""The names of the Package API that concern building a package."""

from hstore.build.builders import (
    BaseBuilder,
    Builder,
    BuilderWithDefaults,
    GenericBuilder,
    create_builder,
    execute_install_time_tests,
    register_builder,
)
from hstore.build.callbacks import on_package_attributes, run_after, run_before
from hstore.build.compilers import (
    CompilerPropertyDetector,
    compiler_spec,
    microarchitecture_flags,
    microarchitecture_flags_from_target,
)
from hstore.build.environment import environment_modifications_for_specs
from hstore.build.package import ConcretePackage, get_cmake_prefix_path
from hstore.build.testing import (
    cache_extra_test_sources,
    check_outputs,
    compare_output,
    compare_output_file,
    compile_c_and_execute,
    get_escaped_text_output,
    install_test_root,
    make_package_test_rpath,
    test_part,
)
from hstore.build.wrapper import filter_compiler_wrappers
from hstore.recipe.modules import ModuleChangePropagator

# Already bound, so that `flag_handler = env_flags` in a class body does not make them methods.
build_system_flags = ConcretePackage.build_system_flags
env_flags = ConcretePackage.env_flags
inject_flags = ConcretePackage.inject_flags

__all__ = [
    "BaseBuilder",
    "Builder",
    "BuilderWithDefaults",
    "CompilerPropertyDetector",
    "GenericBuilder",
    "ModuleChangePropagator",
    "build_system_flags",
    "cache_extra_test_sources",
    "check_outputs",
    "compare_output",
    "compare_output_file",
    "compile_c_and_execute",
    "compiler_spec",
    "create_builder",
    "env_flags",
    "environment_modifications_for_specs",
    "execute_install_time_tests",
    "filter_compiler_wrappers",
    "get_cmake_prefix_path",
    "get_escaped_text_output",
    "inject_flags",
    "install_test_root",
    "make_package_test_rpath",
    "microarchitecture_flags",
    "microarchitecture_flags_from_target",
    "on_package_attributes",
    "register_builder",
    "run_after",
    "run_before",
    "test_part",
]
