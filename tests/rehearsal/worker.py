"""What the two sides share: a warm process that forks once for each recipe."""

import collections
import contextlib
import gc
import json
import os
import resource
import signal
import sys
import traceback
from typing import Any, Callable, Counter, Dict, Iterable, Iterator, Tuple

import confine
from scratch import Record, Scratch

#: The most processor seconds that one recipe may take, and the most that it may last.
_MAX_CPU, _TIMEOUT = 20, 300

#: A dependency's recipe is imported before the fork once this many graphs have held it.
_POPULAR = 2

_uses: Counter[Tuple[str, str]] = collections.Counter()


def settings() -> Dict[str, Any]:
    """What `rehearse.py` was told."""
    return json.loads(sys.argv[1])


def requests(scratch: Scratch) -> Iterator[str]:
    """The names on standard input. Each is acknowledged when the next is wanted."""
    confine.own_store(scratch)
    acknowledgements = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    for line in sys.stdin:
        yield line.strip()
        acknowledgements.write(line)


def warm(nodes: Iterable[Record], load: Callable[[Record], Any]) -> None:
    """Imports the recipes that many graphs need, so that each fork need not."""
    for node in nodes:
        key = (node["namespace"], node["name"])
        _uses[key] += 1
        if _uses[key] == _POPULAR:
            with contextlib.suppress(Exception):  # It fails again in the fork, on the record.
                load(node)


def in_fork(scratch: Scratch, rehearse: Callable[[], Record]) -> Record:
    """Runs one rehearsal, of which only the result is left."""
    reader, writer = os.pipe()
    gc.freeze()  # A collection would copy every page of the warm process.
    child = os.fork()
    if child == 0:
        try:
            gc.disable()
            _restrain(scratch)
            result = json.dumps(rehearse())
        except BaseException:
            result = json.dumps(_failure(traceback.format_exc()))
        try:
            with open(writer, "w") as pipe:
                pipe.write(result)
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader) as pipe:
        result = pipe.read()
    _, status = os.waitpid(child, 0)
    return json.loads(result) if result else _failure(f"the process ended with status {status}")


def _restrain(scratch: Scratch) -> None:
    confine.isolate(scratch)
    resource.setrlimit(resource.RLIMIT_CPU, (_MAX_CPU, _MAX_CPU))
    signal.alarm(_TIMEOUT)
    nothing = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nothing, stream)


def _failure(message: str) -> Record:
    raised = {"kind": "NotRehearsed", "message": message[-1500:], "at": "", "trace": []}
    return {"environment": None, "steps": [], "files": {}, "dependency_files": {}, "raised": raised}
