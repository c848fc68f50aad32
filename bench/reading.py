"""Times every reading command, export and viewer request on real recordings of three sizes.

`reading.py TRACESIFT [FOLDER]` keeps the recordings in FOLDER, and uses those that are there.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any

WORKLOADS = Path(__file__).resolve().parent.parent / "workloads"
PYTHON = """
import ast, json, re, sys, time
source = open(ast.__file__).read()
while time.process_time() < int(sys.argv[1]) / 1000:
    json.loads(json.dumps(re.findall(r"\\w+", ast.unparse(ast.parse(source)))))
"""
# The largest size of each shape, and the recorder's arguments for a size.
SHAPES: dict[str, tuple[int, Callable[[int], list[str]]]] = {
    "threads": (1000, lambda size: ["--cswitch", "--", "./crowd", str(size)]),
    "processes": (10_000, lambda size: ["--", "sh", "-c", f"seq {size} | xargs -n 1 /bin/true"]),
    "frames": (3000, lambda size: ["--", "./deep", str(size)]),
    "ms of CPython at 10 kHz": (
        60_000,
        lambda size: ["--rate", "10000", "--", sys.executable, "-c", PYTHON, str(size)],
    ),
    "system calls": (
        1_000_000,
        lambda size: ["--profile", "FileIO", "--", "dd", "if=/dev/zero", "of=/dev/null", f"count={size // 2}"],
    ),
}
TREES = ["from-root", "from-sample", "callers", "callees"]
GROUPINGS = ["function", "module", "process", "thread", "time", "file"]
FORMATS = ["collapsed", "pprof", "firefox", "speedscope", "chrome", "svg", "html", "parquet", "sift"]


def cpu_ms(*command: str | Path) -> float:
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return (used() - before) * 1000


def time_commands(tracesift: str, file: Path) -> dict[str, float]:
    table = subprocess.check_output([tracesift, "report", file, "--by=function", "--json"], stderr=subprocess.DEVNULL)
    hottest = json.loads(table)["rows"][0]["name"]
    commands = ["info", "events", "events --json", "report", "report --json", "report --fold-recursion"]
    commands += [f"report --tree {tree}" for tree in TREES] + ["report --tree callers --json"]
    commands += [f"report --json --by {by}" for by in GROUPINGS]
    commands += [f"export --format {name}" for name in FORMATS] + ["export --format sift --from 0.001"]
    times = {command: cpu_ms(tracesift, *command.split(), file) for command in commands}
    times["report --lines"] = cpu_ms(tracesift, "report", file, "--lines", hottest)
    times["diff"] = cpu_ms(tracesift, "diff", file, file)
    return times


def time_requests(tracesift: str, file: Path) -> dict[str, float]:
    times: dict[str, float] = {}
    command = [tracesift, "view", "--no-open", str(file)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        assert server.stdout
        address = server.stdout.readline().strip().partition("#")[0]
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def ask(question: str, rest: str = "") -> Any:
            # A range of its own keeps each request from using the sums of the last.
            url = f"{address}api/{question}{'&' if '?' in question else '?'}from={len(times) / 1e6}&{rest}"
            start = time.perf_counter()
            answer = opener.open(url).read()
            times[f"viewer: {question}"] = (time.perf_counter() - start) * 1000
            return json.loads(answer)

        try:
            overview = ask("overview")
            busiest, thread = overview["processes"][:48], overview["processes"][0]["threads"][0]["id"]
            tracks = [f"p{process['id']}" for process in busiest] + [
                f"t{at['id']}" for at in busiest[0]["threads"][:48]
            ]
            view = f"to={overview['end_s']}&pixels=1200&show={','.join(tracks)}&thread={thread}"
            function = [ask(f"tree?tree={tree}", "limit=500") for tree in TREES][1]["path"][0]
            for question in [
                "timeline",
                "highlight",
                "order",
                "flame",
                "flame?tree=from-sample",
                "lines",
                "neighbours",
            ]:
                ask(question, f"{view}&function={function}")
            for question in ["tree?search=a", "tree?fold=true", "events", "events?search=77", "wait"]:
                ask(question, f"limit=400&offset=0&thread={thread}&at=0")
            for by in GROUPINGS:
                ask(f"sheet?by={by}")
        finally:
            server.terminate()
    return times


def measure(tracesift: str, folder: Path) -> None:
    for program in ["crowd", "deep"]:
        subprocess.run(["cc", "-O2", "-g", "-pthread", WORKLOADS / f"{program}.c", "-o", folder / program], check=True)
    for shape, (largest, arguments) in SHAPES.items():
        sizes = [largest // 100, largest // 10, largest]
        columns = []
        for size in sizes:
            file = folder / f"{size}-{shape.replace(' ', '-')}.sift"
            if not file.exists():
                record = [tracesift, "profile", "--children", "-o", file.name, *arguments(size)]
                subprocess.run(record, check=True, cwd=folder, capture_output=True)
            columns.append(time_commands(tracesift, file) | time_requests(tracesift, file))
        print(f"\n{shape:40}{''.join(f'{size:>10,}' for size in sizes)}    growth")
        for name in columns[0]:
            small, usual, large = (column[name] for column in columns)
            print(f"{name:40}{small:10.1f}{usual:10.1f}{large:10.1f}{large / usual:10.1f}", flush=True)


if __name__ == "__main__":
    print("Milliseconds: CPU time for commands, wall time for requests. The growth is for ten times the input.")
    with tempfile.TemporaryDirectory() as scratch:
        measure(sys.argv[1], Path(sys.argv[2] if len(sys.argv) > 2 else scratch).resolve())
