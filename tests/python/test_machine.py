"""What recipes ask of a CPU."""

from unittest import mock

from support import InScratch

# isort: split
from hstore.spec import machine


class Features(InScratch):
    def features(self, family: str, *listed: str) -> list:
        asked = ["sse3", "ssse3", "sse4.2", "avx", "avx512", "fma", "neon", "vsx", "aarch64"]
        facts = {"family": family, "features": listed}
        with mock.patch.object(machine, "_facts", return_value=facts):
            return [feature for feature in asked if feature in machine.Target("toy")]

    def test_a_feature_follows_from_a_stronger_one_or_from_the_family(self) -> None:
        self.assertEqual(self.features("x86_64"), [])
        self.assertEqual(self.features("x86_64", "ssse3", "sse4_2"), ["sse3", "ssse3", "sse4.2"])
        self.assertEqual(self.features("x86_64", "avx512f", "fma"), ["avx512", "fma"])
        self.assertEqual(self.features("aarch64"), ["neon"])
        self.assertEqual(self.features("ppc64le"), ["fma", "vsx"])
