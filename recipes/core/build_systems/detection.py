"""A mixin for packages that `hstore host add` can recognise by running one of their programs."""

import re

from spack.package import *


class DetectedByVersion(PackageBase):
    """Finds the version in the output of any program that matches `executables`."""

    version_argument = "--version"
    #: Its group is the version. A pattern that names the package rules look-alikes out.
    version_pattern = r"(\d+(?:\.\d+)+)"

    @classmethod
    def determine_version(cls, exe: str) -> Optional[str]:
        output = Executable(exe)(cls.version_argument, output=str, error=str, fail_on_error=False)
        found = re.search(cls.version_pattern, output)
        return found.group(1) if found else None
