"""A mixin for packages that can use NVIDIA's GPUs."""

from typing import Iterable

from spack.package import *

#: Compute capabilities, by the releases of the toolkit that can compile for them.
_CAPABILITIES = {
    ":10": "30 32",
    ":11": "35 37",
    ":12": "50 52 53",
    "8:12": "60 61 62",
    "9:12": "70 72",
    "10:": "75",
    "11:": "80",
    "11.1:": "86",
    "11.4:": "87",
    "11.8:": "89 90",
    "12:": "90a",
    "12.8:": "100 100a 120 120a",
}


class CudaPackage(PackageBase):
    cuda_arch_values = tuple(" ".join(_CAPABILITIES.values()).split())

    variant("cuda", default=False, description="Use NVIDIA's GPUs")
    variant(
        "cuda_arch",
        values=any_combination_of(*cuda_arch_values),
        sticky=True,
        when="+cuda",
        description="The compute capabilities to compile for",
    )

    depends_on("cuda", when="+cuda")
    for releases, capabilities in _CAPABILITIES.items():
        for capability in capabilities.split():
            depends_on(f"cuda@{releases}", when=f"cuda_arch={capability}")

    @staticmethod
    def cuda_flags(arch_list: Iterable[str]) -> List[str]:
        """nvcc's flags for machine code and for portable code, for each capability."""
        option = "--generate-code arch=compute_{0},code={1}_{0}"
        return [" ".join(option.format(a, kind) for kind in ("sm", "compute")) for a in arch_list]
