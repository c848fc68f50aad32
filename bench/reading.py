"""Times every reading command, export and viewer request on real traces of three sizes.

scripts/bench reading [threads|processes|frames|python|syscalls|cargo|etl|dotnet…]

With KEEP=FOLDER it keeps the traces there, and uses those that it finds.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dotnet import PWSH, QUIET_POWERSHELL, busy_script, once
from etl import TRACES, example
from recording import build

TRACESIFT = str(Path(sys.argv[1]).resolve())
PYTHON = """
import ast, json, re, sys, time
source = open(ast.__file__).read()
while time.process_time() < int(sys.argv[1]) / 1000:
    json.loads(json.dumps(re.findall(r"\\w+", ast.unparse(ast.parse(source)))))
"""
LIBRARY = """
use std::collections::BTreeMap;
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Row(pub String, pub Vec<u64>);
pub fn count(mut rows: Vec<Row>) -> String {
    rows.sort();
    format!("{:?}", rows.into_iter().zip(0..).collect::<BTreeMap<Row, u32>>())
}
"""
TREES = ["from-root", "from-sample", "callers", "callees"]
GROUPINGS = ["function", "module", "process", "thread", "time", "file"]
FORMATS = ["collapsed", "pprof", "firefox", "speedscope", "chrome", "svg", "html", "parquet", "sift"]


def record(file: Path, *arguments: str) -> None:
    subprocess.run([TRACESIFT, "profile", "--children", "-o", file, *arguments], check=True, capture_output=True)


def record_cargo(file: Path, crates: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "Cargo.toml").write_text('[workspace]\nmembers = ["c*"]\nresolver = "3"\n')
        for name in (f"c{number}" for number in range(crates)):
            Path(folder, name, "src").mkdir(parents=True)
            Path(folder, name, "Cargo.toml").write_text(f'[package]\nname = "{name}"\nedition = "2024"\n')
            Path(folder, name, "src/lib.rs").write_text(LIBRARY)
        record(file, "--", "cargo", "build", "--release", "--offline", "--manifest-path", f"{folder}/Cargo.toml")


def repeat_etl(file: Path, megabytes: int) -> None:
    repeat = example(Path(TRACESIFT), "repeat")
    subprocess.run([repeat, TRACES / "slow-ppt.etl", file, str(megabytes << 20)], check=True)


def trace_dotnet(file: Path, millions: int) -> None:
    command = [TRACESIFT, "dotnet", "trace", "-o", str(file), "--", *PWSH, busy_script(millions)]
    subprocess.run(command, check=True, capture_output=True)


# What each shape's size counts, its largest size, and what makes a trace of a size.
SHAPES: dict[str, tuple[str, int, Callable[[Path, int], None]]] = {
    "threads": ("threads", 1000, lambda file, size: record(file, "--cswitch", "--", build("crowd"), str(size))),
    "processes": (
        "processes",
        10_000,
        lambda file, size: record(file, "--", "sh", "-c", f"seq {size} | xargs -n 1 /bin/true"),
    ),
    "frames": ("frames", 3000, lambda file, size: record(file, "--", build("deep"), str(size))),
    "python": (
        "ms of CPython at 10 kHz",
        60_000,
        lambda file, size: record(file, "--rate", "10000", "--", sys.executable, "-c", PYTHON, str(size)),
    ),
    "syscalls": (
        "system calls",
        1_000_000,
        lambda file, size: record(
            file, "--profile", "FileIO", "--", "dd", "if=/dev/zero", "of=/dev/null", f"count={size // 2}"
        ),
    ),
    "cargo": ("crates in a parallel build", 100, record_cargo),
    "etl": ("MB of .etl, in steps of 34", 2048, repeat_etl),
    "dotnet": ("million .NET calls", 100, trace_dotnet),
}


def time_commands(file: Path, has_calls: bool) -> dict[str, float]:
    table = subprocess.check_output([TRACESIFT, "report", file, "--by=function", "--json"], stderr=subprocess.DEVNULL)
    hottest = json.loads(table)["rows"][0]["name"]
    commands = ["info", "events", "events --json", "report", "report --json", "report --fold-recursion"]
    commands += [f"report --tree {tree}" for tree in TREES] + ["report --tree callers --json"]
    commands += [f"report --json --by {by}" for by in GROUPINGS]
    commands += [f"export --format {name}" for name in FORMATS] + ["export --format sift --from 0.001"]
    commands += ["dotnet methods", "dotnet exceptions", "dotnet show --unique"] if has_calls else []
    costs = {command: once([TRACESIFT, *command.split(), str(file)]) for command in commands}
    costs["report --lines"] = once([TRACESIFT, "report", str(file), "--lines", hottest])
    costs["diff"] = once([TRACESIFT, "diff", str(file), str(file)])
    peaks = {f"{command}: peak MB": costs[command].peak_mb for command in ["report", "events"]}
    return {command: cost.wall_s * 1000 for command, cost in costs.items()} | peaks


def time_requests(file: Path, has_calls: bool) -> dict[str, float]:
    times: dict[str, float] = {}
    command, launched = [TRACESIFT, "view", "--no-open", str(file)], time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        assert server.stdout
        address = server.stdout.readline().strip().partition("#")[0]
        times["viewer: start"] = (time.perf_counter() - launched) * 1000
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
            for question in ["call-chart", "call-tree", "call", "exceptions"] if has_calls else []:
                busiest_caller = overview["call_threads"][0]
                late = f"thread={busiest_caller['id']}&call={busiest_caller['calls'] * 9 // 10}"
                ask(question, f"{late}&to={overview['end_s']}&pixels=1200")
            status = Path(f"/proc/{server.pid}/status").read_text()
            times["viewer: peak MB"] = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
        finally:
            server.terminate()
    return times


def measure(name: str) -> None:
    unit, largest, make = SHAPES[name]
    sizes, columns = [largest // 100, largest // 10, largest], []
    for size in sizes:
        file = Path(f"{size}-{name}.{'etl' if name == 'etl' else 'sift'}")
        if not file.exists():
            make(file, size)
        columns.append(time_commands(file, name == "dotnet") | time_requests(file, name == "dotnet"))
    print(f"\n{unit:40}{''.join(f'{size:>10,}' for size in sizes)}    growth")
    for row in columns[0]:
        small, usual, large = (column[row] for column in columns)
        print(f"{row:40}{small:10.1f}{usual:10.1f}{large:10.1f}{large / usual:10.1f}", flush=True)


if __name__ == "__main__":
    print("Milliseconds of wall time. The growth is for ten times the input.")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(os.environ.get("KEEP", scratch))
        os.environ.update(QUIET_POWERSHELL, TRACESIFT_HOME=str(Path(scratch, "home")))
        for shape in sys.argv[2:] or SHAPES:
            measure(shape)
