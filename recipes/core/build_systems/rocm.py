"""A mixin for packages that can use AMD's GPUs."""

from typing import Iterable

from spack.package import *

_PROCESSORS = "803 900 906 908 90a 940 941 942 950 1010 1030 1100 1101 1102 1150 1151 1200 1201"


class ROCmPackage(PackageBase):
    amdgpu_targets = tuple(f"gfx{processor}" for processor in _PROCESSORS.split())

    variant("rocm", default=False, description="Use AMD's GPUs")

    with when("+rocm"):
        variant(
            "amdgpu_target",
            values=any_combination_of(*amdgpu_targets),
            sticky=True,
            description="The processors to compile for",
        )
        depends_on("hip")
        conflicts("amdgpu_target=none", msg="name a GPU, such as amdgpu_target=gfx90a")

    @staticmethod
    def hip_flags(amdgpu_target: Iterable[str]) -> str:
        return " ".join(f"--offload-arch={target}" for target in amdgpu_target)
