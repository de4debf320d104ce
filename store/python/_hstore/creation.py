"""Makes `python -m venv --system-site-packages` mean the profile's packages."""

import os
import shutil
import subprocess
import sys
import venv

_HERE = os.path.dirname(__file__)

#: The profile's `site-packages` below its top, which is the same in any environment of this Python.
_SITE = os.path.relpath(os.path.dirname(_HERE), sys.prefix)


class LayeringBuilder(venv.EnvBuilder):
    def create(self, env_dir: str) -> None:  # type: ignore[override]
        if not self.system_site_packages:
            super().create(env_dir)
            return
        settings = _profile_settings()
        # The host's own packages come along only if the profile has them too.
        self.system_site_packages = settings["include-system-site-packages"] == "true"
        super().create(env_dir)
        self.system_site_packages = True
        _attach(os.path.abspath(env_dir), settings["hstore-profile"])


def take_over() -> None:
    # The new environment links to the interpreter itself, and so outlives this generation.
    sys.executable = sys._base_executable = os.path.realpath(sys.executable)  # type: ignore
    venv.EnvBuilder = LayeringBuilder  # type: ignore[misc]


def _profile_settings() -> "dict[str, str]":
    with open(os.path.join(sys.prefix, "pyvenv.cfg"), encoding="utf-8") as file:
        pairs = (line.partition("=") for line in file)
        return {key.strip(): value.strip() for key, _, value in pairs}


def _attach(environment: str, profile: str) -> None:
    site = os.path.join(environment, _SITE)
    shutil.copyfile(os.path.join(_HERE, "layer.py"), os.path.join(site, "_hstore_layer.py"))
    # These files are read in the order of their names, and the user's editable installs come first.
    with open(os.path.join(site, "zz-hstore-layer.pth"), "w") as file:
        beneath = os.path.join(profile, _SITE)
        file.write(f"import _hstore_layer; _hstore_layer.follow({beneath!a})\n")
    # Its first start lists the profile's packages for installers.
    subprocess.check_call([os.path.join(environment, "bin", "python"), "-Ic", ""])
