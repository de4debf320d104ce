"""The call with which hstore looks for externals. `detect.rs` makes it."""

import os
from typing import Any, Dict, List

from hstore.loading.importer import package_class
from hstore.recipe import detection


def detect(
    recipe: Dict[str, Any], directories: List[str], environment: Dict[str, str]
) -> List[Dict[str, Any]]:
    """Each copy of a package whose programs or libraries are in `directories`."""
    os.environ.update(environment)
    return detection.detect(package_class(recipe, recipe["name"], ""), directories)
