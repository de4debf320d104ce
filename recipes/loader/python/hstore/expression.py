"""The `when:` expressions of a `spack.yaml`, such as `arch.satisfies("target=x86_64:")`."""

import re
from typing import Dict

from hstore.spec import Spec


def holds(
    expression: str, platform: str, os: str, target: str, hostname: str, environment: Dict[str, str]
) -> bool:
    """Evaluates an expression about a machine."""
    triple = f"{platform}-{os}-{target}"
    scope = {
        "platform": platform,
        "os": os,
        "target": target,
        "arch": Spec(f"platform={platform} os={os} target={target}"),
        "arch_str": triple,
        "architecture": triple,
        "hostname": hostname,
        "env": environment,
        "re": re,
    }
    return bool(eval(expression.strip(), scope))
