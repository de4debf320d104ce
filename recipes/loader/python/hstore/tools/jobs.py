"""How many processes a build may run at once."""

import os
from typing import Optional

_budget: Optional[int] = None


def set_budget(jobs: int) -> None:
    """Fixes the count for this build; until then it is the number of usable processors."""
    global _budget
    _budget = jobs


def determine_number_of_jobs(
    *, parallel: bool = False, max_cpus: Optional[int] = None, config: object = None
) -> int:
    """The count to give a tool's `-j`."""
    if not parallel:
        return 1
    jobs = _budget or len(os.sched_getaffinity(0))
    return min(jobs, max_cpus or jobs)


def get_effective_jobs(jobs: int, parallel: bool = True, supports_jobserver: bool = False) -> int:
    """The count for a recipe to pass to a tool.

    Spack answers None if the tool can use its jobserver. Ours is a pair of descriptors, which ninja
    does not read and pip does not pass on, so such a tool would take every processor.
    """
    return max(jobs, 1) if parallel else 1


def make_jobs(jobs: int, parallel: bool, supports_jobserver: bool) -> Optional[int]:
    """The count for a `make` that we start, or None if it takes its slots from the jobserver."""
    count = get_effective_jobs(jobs, parallel)
    shares = supports_jobserver and "--jobserver" in os.environ.get("MAKEFLAGS", "")
    return None if shares and count > 1 else count
