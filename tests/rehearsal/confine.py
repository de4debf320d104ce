"""Keeps recipes from the network and from every file outside the scratch folder.

This guards against accidents, as a recipe that writes to `/usr`. It is no defence against malice.
"""

import ctypes
import os
import struct
import sys

from scratch import Scratch

_libc = ctypes.CDLL(None, use_errno=True)

_CLONE_NEWNS = 0x20000
_MS_BIND = 0x1000
_SYS_MOUNT_SETATTR = 442  # The same on every architecture.
_AT_FDCWD, _AT_RECURSIVE = -100, 0x8000
_MOUNT_ATTR_RDONLY = 1

_INSIDE = "HSTORE_REHEARSAL_CONFINED"


def enter(scratch: Scratch) -> None:
    """Starts this program again, with no network, and able to write only to `scratch`."""
    if os.environ.get(_INSIDE) != scratch.root:
        os.environ[_INSIDE] = scratch.root
        namespaces = ["--map-root-user", "--net", "--mount", "--pid", "--mount-proc"]
        program = [sys.executable, "-B", *sys.argv]
        os.execvp("unshare", ["unshare", *namespaces, "--kill-child", *program])
    _mount(scratch.root, scratch.root, "", _MS_BIND)
    _set_read_only("/", True, _AT_RECURSIVE)
    # hstore's own sandbox writes its id maps under /proc.
    for path in (scratch.root, "/proc"):
        _set_read_only(path, False)
    for path in (scratch.work, scratch.store):
        os.makedirs(path, exist_ok=True)
    # hstore copies a graph's recipes there for every call.
    _mount("tmpfs", scratch.work, "tmpfs")


def own_store(scratch: Scratch) -> None:
    """Gives this process and its children an empty store in memory."""
    _check(_libc.unshare(_CLONE_NEWNS), "unshare")
    _mount("tmpfs", scratch.store, "tmpfs")


def isolate(scratch: Scratch) -> None:
    """From here on, all that this process writes ends with it.

    What it changes in the store can be found under `store_changes`.
    """
    _check(_libc.unshare(_CLONE_NEWNS), "unshare")
    _set_read_only(scratch.root, True)
    _mount("tmpfs", scratch.work, "tmpfs", options="size=512m")
    os.chdir(scratch.work)
    for layer in ("changes", "overlay"):
        os.mkdir(layer)
    # Relative paths, because the options have no way to quote a comma or a colon.
    layers = "lowerdir=../store,upperdir=changes,workdir=overlay"
    _mount("overlay", scratch.store, "overlay", options=layers)


def store_changes(scratch: Scratch) -> str:
    return f"{scratch.work}/changes"


def _mount(source: str, target: str, kind: str, flags: int = 0, options: str = "") -> None:
    names = map(os.fsencode, (source, target, kind))
    _check(_libc.mount(*names, ctypes.c_ulong(flags), options.encode()), f"mount {target}")


def _set_read_only(path: str, on: bool, flags: int = 0) -> None:
    change = struct.pack("4Q", _MOUNT_ATTR_RDONLY * on, _MOUNT_ATTR_RDONLY * (not on), 0, 0)
    arguments = (_AT_FDCWD, os.fsencode(path), flags, change, ctypes.c_size_t(len(change)))
    _check(_libc.syscall(_SYS_MOUNT_SETATTR, *arguments), f"mount_setattr {path}")


def _check(status: int, call: str) -> None:
    if status != 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{call}: {os.strerror(number)} (a rehearsal needs Linux 5.12)")
