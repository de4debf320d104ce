"""Runs whenever a profile's Python starts, and acts only for `pip` and `python -m venv`.

pip heeds no mark that a virtual environment is read-only, and `venv` knows nothing of an
environment beneath another, so both are met here.
"""

import os
import sys

_ADVICE = """\
error: this Python belongs to an hstore profile, which pip cannot change
hint: `hstore install py-NAME` adds a package; in a project, add it to the roots and `hstore sync`
hint: for wheels, make an environment on top, which sees the profile's packages too:
        python -m venv --system-site-packages .venv && . .venv/bin/activate
"""

_CHANGING = ("install", "uninstall")
_NOT_CHANGING = ("cache", "config", "download", "help", "index", "list", "show", "wheel")

#: The options with which pip installs to another place, or nowhere.
_ELSEWHERE = ("--target", "-t", "--prefix", "--root", "--python", "--dry-run", "--help", "-h")


def refuse_pip() -> None:
    sys.stderr.write(_ADVICE)
    sys.stderr.flush()
    # While `site` is being imported, Python takes a SystemExit for a crash.
    os._exit(1)


def _arguments() -> "list[str]":
    """Python's own arguments. At this point `sys.argv` does not name the module that `-m` runs."""
    if hasattr(sys, "orig_argv"):
        return sys.orig_argv[1:]
    try:
        with open("/proc/self/cmdline", "rb") as file:
            return os.fsdecode(file.read()).split("\0")[1:-1]
    except OSError:
        return []


def _command() -> "list[str]":
    """The name of the module or script that is about to run, and its arguments."""
    words = _arguments()
    while words and words[0].startswith("-"):
        option = words.pop(0)
        flags, has_module, module = option.partition("m")
        if option in ("-W", "-X"):
            del words[:1]
        elif option.startswith(("-W", "-X", "--")):
            continue
        elif "c" in flags:
            return []
        elif has_module:
            return [module, *words] if module else words
    return [os.path.basename(word) for word in words[:1]] + words[1:]


def _changes_this_environment(arguments: "list[str]") -> bool:
    action = next((word for word in arguments if word in _CHANGING + _NOT_CHANGING), None)
    return (
        action in _CHANGING
        and not any(word.partition("=")[0] in _ELSEWHERE for word in arguments)
        and not any(os.environ.get(name) for name in ("PIP_TARGET", "PIP_PREFIX", "PIP_ROOT"))
    )


def _start() -> None:
    program, *arguments = _command() or [""]
    is_pip = program.rstrip("0123456789.") in ("pip", "__pip-runner__.py")
    # An environment on top has this folder on its path too, and is the user's to change.
    if not (is_pip or program == "venv") or not __file__.startswith(sys.prefix + os.sep):
        return
    if program == "venv":
        from _hstore import creation

        creation.take_over()
    elif _changes_this_environment(arguments):
        refuse_pip()


_start()
