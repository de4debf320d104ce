"""The pipe to hstore: one JSON object on each line.

hstore calls a function of this package. Until the function returns it may send events, and ask
questions that hstore answers at once. `python/channel.rs` is the other end.
"""

import _thread
import importlib
import json
import os
import sys
from typing import Any, BinaryIO, Dict, Optional

#: The global that marks a module as a recipe or a build system.
RECIPE_MARK = "__hstore__"

_HINT = "__hstore_hint__"

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False, default=os.fspath).encode
_lock = _thread.allocate_lock()
_reader: BinaryIO
_writer: BinaryIO

#: The graph that came with the current call.
graph: Optional[Dict[str, Any]] = None


def emit(event: object) -> None:
    """Tells hstore of something that happened."""
    with _lock:
        _send({"event": event})


def ask(question: str, **details: object) -> Any:
    """Returns hstore's answer, or raises ValueError if the question makes no sense to it."""
    with _lock:
        _send({"ask": {question: details}})
        reply = json.loads(_reader.readline())
    if "refused" in reply:
        raise ValueError(reply["refused"])
    return reply["answer"]


def silence() -> None:
    """Discards all that is printed from now on, where there is no log to keep it."""
    nothing = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nothing, 1)
    os.dup2(nothing, 2)


def with_hint(error: Exception, hint: Optional[str]) -> Exception:
    """Attaches the next step to an exception. hstore shows it apart from the message."""
    vars(error)[_HINT] = hint
    return error


def describe_exception(error: BaseException) -> Dict[str, Any]:
    """An exception as hstore wants it, placed at the innermost line of a recipe."""
    import traceback

    message, file, line = str(error), None, None
    for frame, number in traceback.walk_tb(error.__traceback__):
        if RECIPE_MARK in frame.f_globals:
            file, line = frame.f_code.co_filename, number
    if isinstance(error, MemoryError):
        message = "it needs more memory than it may have"
    if isinstance(error, SyntaxError) and error.filename:
        message, file, line = error.msg, error.filename, error.lineno
    trace = "".join(traceback.format_exception(type(error), error, error.__traceback__))
    return {
        "kind": type(error).__name__,
        "message": printable(message),
        "hint": vars(error).get(_HINT),
        "traceback": printable(trace),
        "file": file,
        "line": line,
    }


def printable(text: str) -> str:
    """Replaces the lone surrogates that stand for undecodable bytes, which JSON cannot carry."""
    return text.encode("utf-8", "replace").decode("utf-8")


def serve() -> None:
    """Runs hstore's calls until it closes the pipe."""
    global graph
    _take_streams()
    for line in _reader:
        call = json.loads(line)
        graph = call["graph"]
        try:
            reply = _encode({"result": _function(call["function"])(**call["arguments"])})
        except BaseException as error:  # A recipe may call sys.exit().
            reply = _encode({"raised": describe_exception(error)})
        sys.stdout.flush()
        _write(reply)
    # Tearing the interpreter down takes longer than a small build.
    os._exit(0)


def _take_streams() -> None:
    """Hides the pipe from recipes and their children, whose output goes to stderr."""
    global _reader, _writer
    _reader, _writer = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    os.dup2(2, 1)
    sys.stdout, sys.stderr = (
        open(descriptor, "w", 1, encoding="utf-8", errors="backslashreplace", closefd=False)
        for descriptor in (1, 2)
    )


def _function(path: str) -> Any:
    module, _, name = ("hstore." + path).rpartition(".")
    return getattr(importlib.import_module(module), name)


def _send(message: Dict[str, Any]) -> None:
    _write(_encode(message))


def _write(line: str) -> None:
    _writer.write(line.encode("ascii") + b"\n")
    _writer.flush()
