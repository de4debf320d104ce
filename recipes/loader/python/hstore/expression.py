"""The `when:` expressions of a `spack.yaml`, such as `arch.satisfies("target=x86_64:")`."""

import re
from typing import Dict

from hstore.spec import Spec


def holds(
    expression: str, platform: str, os: str, target: str, hostname: str, environment: Dict[str, str]
) -> bool:
    """Evaluates an expression about a machine."""
    machine = Spec(f"platform={platform} os={os} target={target}")
    scope = {
        "platform": platform,
        "os": os,
        "target": target,
        "arch": machine,
        "arch_str": f"{platform}-{os}-{target}",
        "architecture": machine,
        "hostname": hostname,
        "env": environment,
        "re": re,
    }
    return bool(eval(expression.strip(), scope))
