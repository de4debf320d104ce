"""Names for macOS and Windows. Recipes import them everywhere, and hstore runs only on Linux.

Those that recipes call unguarded do what they do on any Linux: nothing.
"""

from typing import Any

from hstore.tools.errors import SpackError
from hstore.tools.language import StrPath

LC_ID_DYLIB = 0xD


def _only_on(system: str, name: str) -> Any:
    def refuse(*_arguments: object, **_options: object) -> None:
        raise SpackError(f"{name} works only on {system}")

    return refuse


MachO = _only_on("macOS", "MachO")
macos_version = _only_on("macOS", "macos_version")
WindowsRegistryView = _only_on("Windows", "WindowsRegistryView")


class HKEY:
    """The roots of the Windows registry."""

    HKEY_CLASSES_ROOT, HKEY_CURRENT_USER, HKEY_LOCAL_MACHINE, HKEY_USERS = range(4)
    HKEY_PERFORMANCE_DATA, HKEY_CURRENT_CONFIG = range(4, 6)


def fix_darwin_install_name(path: StrPath) -> None:
    """ELF libraries have no install names."""


def apply_macos_rpath_fixups(builder: object) -> None:
    """ELF libraries get their search paths from the compiler wrapper."""


def windows_sfn(path: StrPath) -> StrPath:
    """Only Windows has short file names."""
    return path
