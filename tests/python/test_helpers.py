import os
import sys

from hstore.loading import helpers
from hstore.recipe.modules import Module, Repository
from support import InScratch


class Helpers(InScratch):
    def test_only_folders_that_a_recipe_added_hold_helpers(self):
        # Everything lies beneath the folder of this loose recipe, Python's own library too.
        module = Module("toy", "/toy.py", Repository("loose", 1, "/", ""), "toy")
        self.write("common.py")
        before = sys.path[:]
        with helpers.own_search_path(module):
            sys.path.append(self.root)
        self.assertEqual(sys.path, before)
        self.assertEqual(helpers.find(module, "common"), self.root.split(os.sep)[1:])
        self.assertNotIn("colorsys", sys.modules)
        self.assertIsNone(helpers.find(module, "colorsys"))
