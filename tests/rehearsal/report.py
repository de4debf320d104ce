"""Prints the counts, and then each kind of finding with a few examples."""

import collections
import re
from typing import Counter, Dict, Iterable, Iterator, Tuple

import blind_spots
from compare import Outcome, Verdict

_UNSOLVED = (Verdict.NOT_RUN, Verdict.REFUSED)
_AREAS = ("commands", "edits", "files", "variables")
_SECTIONS = (
    *(verdict.value for verdict in Verdict if "raise" in verdict.value),
    *(f"{area} differ" for area in _AREAS),
    "programs that the sandbox would not show",
    "writes that name /build",
    "writes to a dependency",
)


def write(outcomes: Iterable[Outcome], examples: int) -> Counter[Verdict]:
    verdicts: Counter[Verdict] = collections.Counter()
    #: The detail by section, kind and recipe.
    findings: Dict[str, Dict[str, Dict[str, str]]] = {section: {} for section in _SECTIONS}
    for outcome in outcomes:
        verdicts[outcome.verdict] += 1
        for section, kind, detail in _findings(outcome):
            findings[section].setdefault(kind, {}).setdefault(outcome.name, detail)
    affected = {section: len(set().union(*kinds.values())) for section, kinds in findings.items()}

    solved = sum(count for verdict, count in verdicts.items() if verdict not in _UNSOLVED)
    print(f"{sum(verdicts.values())} recipes")
    for verdict in filter(verdicts.get, Verdict):
        share = "" if verdict in _UNSOLVED else f" ({verdicts[verdict] / solved:.1%})"
        print(f"{verdicts[verdict]:6} {verdict.value}{share}")
    compared = verdicts[Verdict.COMPARED]
    for area in _AREAS if compared else ():
        agreed = compared - affected[f"{area} differ"]
        print(f"{agreed:6} agree in {area} ({agreed / compared:.1%} of those compared)")

    for section in filter(findings.get, _SECTIONS):
        print(f"\n{section[0].upper()}{section[1:]}: {affected[section]}")
        for kind, recipes in sorted(findings[section].items(), key=lambda i: (-len(i[1]), i[0])):
            print(f"{len(recipes):6} {kind}")
            for name in sorted(recipes)[:examples]:
                print(f"         {name}: {recipes[name]}".rstrip(": "))
    return verdicts


def _findings(outcome: Outcome) -> Iterator[Tuple[str, str, str]]:
    if outcome.verdict in _UNSOLVED:
        return
    raised = outcome.raised
    if raised:
        message = re.sub(r"\s+", " ", raised["message"])[:160]
        yield outcome.verdict.value, f"{raised['kind']} at {raised['at']}", message
    for difference in outcome.differences():
        yield f"{difference.area} differ", difference.kind, difference.detail
    for program in blind_spots.unseen_programs(outcome.case, outcome.ours):
        yield "programs that the sandbox would not show", program, ""
    for kind, path in blind_spots.build_paths(outcome.ours):
        yield "writes that name /build", kind, path
    for path in outcome.ours["dependency_files"]:
        yield "writes to a dependency", path.split("/")[2], path.split("/", 3)[-1]
