import unittest

import support  # noqa: F401
from hstore.recipe.urls import split_at_version


def url_of(version, sample, declared):
    return version.join(split_at_version(sample, declared))


class Extrapolation(unittest.TestCase):
    def test_a_number_in_a_query_is_a_version_only_if_it_is_declared_or_dotted(self):
        sample = "http://example.invalid/file.php?id=3454&sid=3dfae182"
        self.assertEqual(url_of("8.4", sample, ("8.4",)), sample)
        self.assertEqual(url_of("8", "http://a.invalid/?v=7", ("7", "8")), "http://a.invalid/?v=8")
        self.assertEqual(url_of("2.0", "http://a.invalid/?v=1.0", ()), "http://a.invalid/?v=2.0")

    def test_a_recipe_may_leave_out_a_leading_zero(self):
        sample = "http://example.invalid/Toy_V0.0.7.tar.gz"
        self.assertEqual(url_of("0.7", sample, ("0.7",)), sample)
        self.assertEqual(url_of("0.8", sample, ("0.7", "0.8")), sample.replace("7", "8"))
        self.assertEqual(url_of("0.7", sample, ("0.0.7", "0.7")), sample.replace("0.0.", "0."))
