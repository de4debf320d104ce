"""What recipes may ask about the machine."""

import os
import re
from typing import List, Optional

from hstore.tools.executable import Executable
from hstore.version import Version

#: Recipes name this only to call Spack from generated scripts.
spack_script = "spack"


class Platform:
    """The kind of machine that this is."""

    name = "linux"

    @property
    def default(self) -> str:
        return os.uname().machine

    @property
    def default_os(self) -> str:
        """The distribution as specs name it: `debian12`, `ubuntu24.04`."""
        try:
            with open("/etc/os-release", encoding="utf-8") as file:
                fields = dict(re.findall(r"""(?m)^(\w+)=["']?([^"'\n]*)""", file.read()))
        except OSError:
            return "unknown"
        name, release = fields.get("ID", "unknown"), fields.get("VERSION_ID", "")
        return name.replace("-", "_") + (release if name == "ubuntu" else release.split(".")[0])

    def default_operating_system(self) -> str:
        return self.default_os

    def default_target(self) -> str:
        return self.default

    def __str__(self) -> str:
        return self.name


def host_platform() -> Platform:
    return Platform()


def kernel_version() -> Version:
    return Version(re.split(r"[^\d.]", os.uname().release)[0].strip("."))


def get_user() -> str:
    import getpass

    return getpass.getuser()


def shared_library_suffix(spec: object) -> str:
    return "so"


def static_library_suffix(spec: object) -> str:
    return "a"


def module_command(*args: str, module_template: Optional[str] = None, **_options: object) -> str:
    """What the site's `module` command prints. Only detection can use it: builds have none."""
    script = module_template or 'module "$@"'
    return Executable("bash")(
        "-c", script, "bash", *args, output=str, error=str, fail_on_error=False
    )


def get_path_args_from_module_line(line: str) -> List[str]:
    """The paths on a line of `module show`, such as `prepend-path PATH /a:/b` or its Lua form."""
    words = re.findall(r'"([^"]*)"', line) if "(" in line else line.split()[1:]
    return words[1].split(":") if len(words) > 1 else []
