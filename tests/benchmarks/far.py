#!/usr/bin/env python3
"""Counts how often hstore waits for a far cache, beside an earlier release.

A server on loopback delays each answer. The waits of a command are its longest chain of requests
in which each began after the one before it had ended.
"""

import argparse
import functools
import http.server
import subprocess
import threading
import time
from pathlib import Path
from typing import Any, Dict, List, Tuple

from bench import hstore_environment, scratch, write_recipe


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 256
    delay = 0.0
    #: When each request began and ended.
    requests: List[Tuple[float, float]] = []


class Handler(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def send_head(self) -> Any:
        began = time.perf_counter()
        time.sleep(Server.delay)
        Server.requests.append((began, time.perf_counter()))
        return super().send_head()

    def log_message(self, *_: Any) -> None:
        pass


def waits(requests: List[Tuple[float, float]]) -> int:
    count, free = 0, 0.0
    for began, ended in sorted(requests, key=lambda request: request[1]):
        if began >= free:
            count, free = count + 1, ended
    return count


def most_at_once(requests: List[Tuple[float, float]]) -> int:
    steps = sorted([(began, 1) for began, _ in requests] + [(ended, -1) for _, ended in requests])
    now = most = 0
    for _, step in steps:
        now += step
        most = max(most, now)
    return most


def run(binary: str, environment: Dict[str, str], *arguments: object) -> str:
    command = [binary, "--quiet", *map(str, arguments)]
    return subprocess.check_output(command, env=environment, text=True).strip()


def write_graph(site: Path, nodes: int) -> None:
    """`top` and the rest, in layers of ten. Each node needs two of the layer below."""
    for node in range(nodes - 1):
        below = node - node % 10 - 10
        needs = [f"p{below + (node + step) % 10}" for step in (0, 1)] if below >= 0 else []
        write_recipe(site, f"p{node}", needs, 'echo "$0" > "$0/file"')
    write_recipe(site, "top", [f"p{n}" for n in range(nodes - 11, nodes - 1)], 'touch "$0/file"')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hstore")
    parser.add_argument("earlier", help="the binary of an earlier release")
    parser.add_argument("--nodes", type=int, default=301)
    parser.add_argument("--delay", type=float, default=0.05, help="of each answer, in seconds")
    options = parser.parse_args()
    binaries = {"today": options.hstore, "earlier": options.earlier}
    with scratch() as site:
        write_graph(site, options.nodes)
        builder = hstore_environment(site)
        run(options.hstore, builder, "realise", "top")
        key = run(options.hstore, builder, "key", "generate", "bench")
        for name, binary in binaries.items():
            run(binary, builder, "cache", "push", site / name, "top")
        Server.delay = options.delay
        server = Server(("127.0.0.1", 0), functools.partial(Handler, directory=str(site)))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for reader, pusher in [("today", "today"), ("today", "earlier"), ("earlier", "today")]:
            binary, home = binaries[reader], hstore_environment(site, f"{reader}-{pusher}")
            url = f"http://127.0.0.1:{server.server_port}/{pusher}"
            run(binary, home, "cache", "add", url, "--key", key)
            run(binary, home, "spec", "--offline", "top")
            for command in (["spec"], ["realise", "--no-build", "--reuse-any"]):
                Server.requests, began = [], time.perf_counter()
                run(binary, home, *command, "top")
                print(
                    f"{reader}'s {command[0]}, {pusher}'s cache: {waits(Server.requests)} waits,",
                    f"{len(Server.requests)} requests, {most_at_once(Server.requests)} at once,",
                    f"{time.perf_counter() - began:.1f} s",
                    flush=True,
                )


if __name__ == "__main__":
    main()
