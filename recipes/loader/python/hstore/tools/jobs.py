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


def get_effective_jobs(
    jobs: int, parallel: bool = True, supports_jobserver: bool = False
) -> Optional[int]:
    """As `jobs`, but None when the tool should take its slots from the jobserver."""
    if not parallel or jobs <= 1:
        return 1
    if supports_jobserver and "--jobserver" in os.environ.get("MAKEFLAGS", ""):
        return None
    return jobs
