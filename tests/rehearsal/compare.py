"""Sets one recipe's two records side by side."""

import enum
import itertools
import json
import os
import re
from typing import Dict, Iterator, List, Match, NamedTuple, Optional

from scratch import Record, Scratch


class Verdict(enum.Enum):
    NOT_RUN = "not rehearsed yet"
    REFUSED = "do not solve, or are external"
    COMPARED = "run to the end under both"
    HSTORE_RAISES = "raise under hstore alone"
    SPACK_RAISES = "raise under Spack alone"
    BOTH_RAISE = "raise under both, at one line"
    BOTH_RAISE_APART = "raise under both, at different lines"
    RUNS = "run to the end, with no Spack to compare"
    RAISES = "raise, with no Spack to compare"


class Difference(NamedTuple):
    #: `commands`, `edits`, `files` or `variables`.
    area: str
    #: The same for all recipes that differ for one cause, as far as that can be told.
    kind: str
    detail: str


#: Spack keeps its wrappers in a package, with a folder for each vendor.
_WRAPPERS = re.compile(r"/store/compiler-wrapper/libexec/spack(/gcc(?=[/:]))?")

#: What only one wrapper reads, or only one tool sets for every build.
_PRIVATE = re.compile(
    r"SPACK_(\w+_(RPATH_ARG|HAS_FRANDOM_SEED)|\w*DTAGS\w*|DEBUG_\w+|SHORT_SPEC|MANAGED_DIRS"
    r"|COMPILER_WRAPPER_PATH|COMPILER_FLAGS_\w+|SYSTEM_DIRS)|HSTORE_\w+"
    r"|LC_ALL|PYTHONHASHSEED|PERL_HASH_SEED"
)

_OF_WRAPPER = re.compile(r"SPACK_((CC|CXX|F77|FC)(_LINKER_ARG)?|\w+_DIRS|COMPILER_\w+)")


class Outcome:
    """All that is known of one recipe."""

    def __init__(self, scratch: Scratch, name: str) -> None:
        self.name = name
        self.case = scratch.load("cases", name) or {}
        self.ours = _current(scratch.load("hstore", name), self.case)
        self.theirs = _current(scratch.load("spack", name), self.case)
        #: What either side raised, hstore's first.
        self.raised = self.ours.get("raised") or self.theirs.get("raised")
        self.verdict = self._verdict()

    def _verdict(self) -> Verdict:
        if not self.ours:
            return Verdict.REFUSED if "refused" in self.case else Verdict.NOT_RUN
        if self.case["graph"]["nodes"][0]["node"]["external"]:
            return Verdict.REFUSED
        if not self.theirs:
            return Verdict.RAISES if self.ours["raised"] else Verdict.RUNS
        ours, theirs = self.ours["raised"], self.theirs["raised"]
        if ours and theirs:
            return Verdict.BOTH_RAISE if ours["at"] == theirs["at"] else Verdict.BOTH_RAISE_APART
        if ours or theirs:
            return Verdict.HSTORE_RAISES if ours else Verdict.SPACK_RAISES
        return Verdict.COMPARED

    def differences(self) -> Iterator[Difference]:
        if self.verdict is not Verdict.COMPARED:
            return
        ours, theirs = _level(self.ours), _level(self.theirs)
        for area, kind in (("commands", "command"), ("edits", "edit")):
            yield from _steps(
                area, *([s for s in r["steps"] if s["kind"] == kind] for r in (ours, theirs))
            )
        yield from _files(ours["files"], theirs["files"])
        yield from _environments(ours, theirs)


def _current(record: Optional[Record], case: Record) -> Record:
    return record if record and record["digest"] == case.get("digest") else {}


def _level(record: Record) -> Record:
    """Removes what differs by design: where the wrappers are, and that they are no package."""
    text = _WRAPPERS.sub("/build/wrappers/bin", json.dumps(record))
    text = re.sub(r"[:;]/store/compiler-wrapper\b(?!/)|/store/compiler-wrapper[:;]", "", text)
    # Every gcc-runtime node has the same prefix here, so Spack's lists name it several times.
    text = re.sub(r"(?<=[='\"])/store/[-+.\w/]+(;/[-+.\w/]+)+", _without_repeats, text)
    return json.loads(text.replace('"./../', '"../'))


def _without_repeats(paths: Match[str]) -> str:
    return ";".join(dict.fromkeys(paths.group().split(";")))


def _steps(area: str, ours: List[Record], theirs: List[Record]) -> Iterator[Difference]:
    """The first difference, since the rest may follow from it."""
    for mine, other in itertools.zip_longest(ours, theirs):
        step = mine or other
        program = os.path.basename(step["words"][0])
        if not mine or not other or mine["words"][0] != other["words"][0]:
            kind, detail = "another step", _both(*(s and s["words"][:3] for s in (mine, other)))
        elif mine["words"] != other["words"]:
            pairs = itertools.zip_longest(mine["words"], other["words"], fillvalue="")
            word, against = next((pair for pair in pairs if pair[0] != pair[1]), ("", ""))
            option = re.match(r"-[-\w]+|\w+(?==)", word or against)
            kind = f"{option.group() if option else 'an argument'} {_how(word, against)}"
            detail = _both(word, against)
        elif mine["cwd"] != other["cwd"]:
            kind, detail = "another folder", _both(mine["cwd"], other["cwd"])
        else:
            continue
        yield Difference(area, f"{program}: {kind}", f"{step['at']}: {detail}")
        return


def _files(ours: Dict[str, str], theirs: Dict[str, str]) -> Iterator[Difference]:
    for path in sorted({*ours, *theirs}):
        mine, other = ours.get(path, ""), theirs.get(path, "")
        if mine != other and not path.startswith(("/build/wrappers/", "/build/tmp/")):
            lines = itertools.zip_longest(mine.split("\n"), other.split("\n"), fillvalue="")
            line, against = next((pair for pair in lines if pair[0] != pair[1]), ("", ""))
            yield Difference(
                "files", f"a line {_how(line, against)}", f"{path}: {_both(line, against)}"
            )
            return


def _environments(ours: Record, theirs: Record) -> Iterator[Difference]:
    """Each variable once: at the first phase, or else at the first command where it differs."""
    seen = set()
    for mine, other in zip(_variables(ours), _variables(theirs)):
        for name in sorted({*mine, *other} - seen):
            value, against = mine.get(name, ""), other.get(name, "")
            if value != against and not _PRIVATE.fullmatch(name):
                seen.add(name)
                yield Difference(
                    "variables", f"{name} {_how(value, against)}", _both(value, against)
                )


def _variables(record: Record) -> Iterator[Dict[str, str]]:
    changes = (step["changes"] for step in record["steps"] if step.get("changes"))
    for change in ({}, *changes):
        variables = {k: v for k, v in {**record["environment"], **change}.items() if v}
        # Spack's wrapper takes each list in two parts.
        for kind in ("INCLUDE", "LINK", "RPATH"):
            parts = (variables.pop(f"SPACK_{part}{kind}_DIRS", "") for part in ("STORE_", ""))
            variables[f"SPACK_{kind}_DIRS"] = ":".join(filter(None, parts))
        rpath = sorted(variables["SPACK_RPATH_DIRS"].split(":"), key=_rpath_group)
        variables["SPACK_RPATH_DIRS"] = ":".join(rpath)
        if not any(name.startswith("SPACK_TARGET_ARGS_") for name in variables):
            # A recipe that declares no language has a wrapper under hstore alone.
            variables = {k: v for k, v in variables.items() if not _OF_WRAPPER.fullmatch(k)}
            variables["PATH"] = variables.get("PATH", "").replace("/build/wrappers/bin:", "")
        # A folder that a search path names again changes nothing.
        for name in variables:
            if name.endswith(("PATH", "_DIRS")):
                variables[name] = ":".join(dict.fromkeys(variables[name].split(":")))
        yield variables


def _rpath_group(folder: str) -> int:
    """Spack would have the root's prefix in its store, and keeps one of several gcc-runtimes."""
    return 0 if folder.startswith("/prefix/") else 2 if "/gcc-runtime-" in folder else 1


def _how(ours: str, theirs: str) -> str:
    if not ours or not theirs:
        return "is only under hstore" if ours else "is only under Spack"
    members = [set(re.split(r"[:;=\s\"]", text)) for text in (ours, theirs)]
    return "has another order" if members[0] == members[1] else "differs"


def _both(ours: object, theirs: object) -> str:
    """Two values, from shortly before the place where they part."""
    texts = [str(ours), str(theirs)]
    start = max(0, len(os.path.commonprefix(texts)) - 30)
    return "hstore {!r}, Spack {!r}".format(*(text[start : start + 110] for text in texts))
