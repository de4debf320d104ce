"""Takes the place of `hstore/job.py` in the rehearsal's binary, inside hstore's sandbox.

`hstore spec --args` then hands over what a build would get, and answers questions about the graph
for as long as it is asked. Standard error is a socket, whose other end `home.Relay` holds.
"""

import json
import os
from typing import Any, Dict

from hstore import channel


def arguments(**request: Any) -> Dict[str, Any]:
    with open(2, "rb", closefd=False) as reader, open(2, "wb", closefd=False) as writer:

        def send(message: Dict[str, Any]) -> None:
            writer.write(json.dumps(message).encode() + b"\n")
            writer.flush()

        folders = os.environ["PATH"].split(":") if os.path.isdir("/hstore") else []
        shown = {name for folder in folders for name in os.listdir(folder)}
        send({"graph": channel.graph, "request": request, "programs": sorted(shown)})
        for line in reader:
            question, details = json.loads(line)
            try:
                send({"answer": channel.ask(question, **details)})
            except ValueError as error:
                send({"refused": str(error)})
    return {}
