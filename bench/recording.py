"""Measures what recording costs, beside perf and samply in the same run. It needs root.

scripts/bench recording [python|true|loss|switches|calls…]
"""

import contextlib
import json
import os
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
SAMPLY = str(Path(os.environ["TRACESIFT_TOOLS"], "samply/bin/samply"))
RUNS = int(os.environ.get("RUNS", "3"))
NOBODY = 65534
PARANOID = Path("/proc/sys/kernel/perf_event_paranoid")
FOUR_SECONDS_OF_PYTHON = """
import ast, json, re, time
source = open(ast.__file__).read()
while time.process_time() < 4:
    json.loads(json.dumps(re.findall(r"\\w+", ast.unparse(ast.parse(source)))))
"""
PYTHON = [sys.executable, "-c", FOUR_SECONDS_OF_PYTHON]

Command = Sequence[str]


@dataclass
class Cost:
    """What the commands of one tool took together, without the target's own CPU time."""

    cpu_s: float = 0
    wall_s: float = 0
    peak_mb: float = 0
    file_mb: float = 0
    target_cpu_s: float = 0
    added_cpu_s: float = 0
    """The tool's CPU time, plus what the kernel's recording adds to the target's."""


def timed(target: Command) -> list[str]:
    """The target under a shell that writes down its CPU time."""
    return ["bash", "-c", '"$@" >/dev/null; times >target-times', "bash", *target]


def measure_once(commands: Sequence[Command]) -> Cost:
    for old in Path().glob("out*"):
        old.unlink()
    cost, start = Cost(), time.perf_counter()
    for command in commands:
        with Path("log").open("w") as log:
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            sys.exit(f"{command[0]} failed: {Path('log').read_text()}")
        cost.cpu_s += usage.ru_utime + usage.ru_stime
        cost.peak_mb = max(cost.peak_mb, usage.ru_maxrss / 1000)
    cost.wall_s = time.perf_counter() - start
    if (times := Path("target-times")).exists():
        cost.target_cpu_s = sum(60 * int(m) + float(s) for m, s in re.findall(r"(\d+)m([\d.]+)s", times.read_text()))
        cost.cpu_s -= cost.target_cpu_s
        times.unlink()
    cost.file_mb = sum(path.stat().st_size for path in Path().glob("out*")) / 1e6
    return cost


def measure(*commands: Command, runs: int = RUNS) -> Cost:
    costs = [vars(measure_once(commands)) for _ in range(runs)]
    return Cost(**{name: statistics.median(cost[name] for cost in costs) for name in costs[0]})


def compare(title: str, costs: dict[str, Cost], *names: str) -> None:
    """Prints each figure, and the ratio of the first tool's to the last one's."""
    print(f"\n{title:28}" + "".join(f"{tool:>12}" for tool in costs) + f"{'ratio':>8}")
    for name in names:
        values = [getattr(cost, name) for cost in costs.values()]
        print(
            f"  {name:26}" + "".join(f"{value:12.3f}" for value in values) + f"{values[0] / values[-1]:8.3f}",
            flush=True,
        )


@contextlib.contextmanager
def paranoid_at_most(level: int) -> Iterator[None]:
    before = PARANOID.read_text()
    try:
        PARANOID.write_text(str(min(level, int(before))))
        yield
    finally:
        PARANOID.write_text(before)


def ours(*arguments: str) -> list[str]:
    return ["./tracesift", "run", "--no-view", "-o", "out.sift", *arguments]


def perf(*arguments: str) -> list[str]:
    return ["perf", "record", "-N", "-o", "out.data", *arguments]


def three_tools(rate: int, target: Command, runs: int = RUNS) -> dict[str, Cost]:
    samply = [SAMPLY, "record", "--save-only", "--unstable-presymbolicate", "-r", str(rate), "-o", "out.json.gz"]
    report = ["perf", "report", "--stdio", "-i", "out.data"]
    costs = {"tracesift": measure(ours("--rate", str(rate), *target), runs=runs)}
    costs["perf"] = measure(perf("-F", str(rate), "--call-graph", "dwarf", *target), report, runs=1)
    with paranoid_at_most(1):
        return {**costs, "samply": measure([*samply, *target], runs=runs)}


def info() -> dict[str, int]:
    found: dict[str, int] = json.loads(subprocess.check_output(["./tracesift", "info", "--json", "out.sift"]))
    return found


def lost_by_perf() -> int:
    stats = subprocess.check_output(
        ["perf", "report", "--stats", "-i", "out.data"], text=True, stderr=subprocess.DEVNULL
    )
    return sum(map(int, re.findall(r"LOST_SAMPLES events: +(\d+)", stats.partition("\n\n")[2] or stats)[1:]))


def build(workload: str) -> str:
    source = PROJECT / f"workloads/{workload}.c"
    subprocess.run(["cc", "-O2", "-g", "-fomit-frame-pointer", "-pthread", "-o", workload, source], check=True)
    return f"./{workload}"


def python() -> None:
    for rate in map(int, os.environ.get("RATES", "1000 10000").split()):
        compare(f"4 s of CPython, {rate} Hz", three_tools(rate, timed(PYTHON)), "cpu_s", "file_mb", "peak_mb")


def true() -> None:
    compare("true", three_tools(1000, ["true"], runs=21), "wall_s")


def loss() -> None:
    print("\nA user who is not root")
    for locked_kb in (64, 8192):
        for rate in (1000, 10000):

            def limit(most: int = locked_kb * 1024) -> None:
                resource.setrlimit(resource.RLIMIT_MEMLOCK, (most, most))

            Path("out.sift").unlink(missing_ok=True)
            command = ours("--rate", str(rate), "/usr/bin/python3", *PYTHON[1:])
            subprocess.run(command, check=True, capture_output=True, user=NOBODY, preexec_fn=limit, env={})
            found = info()
            counts = f"{found['samples']} samples, {found['lost_events']} lost, {found['truncated_stacks']} cut"
            print(f"  ulimit -l {locked_kb:4}, {rate:5} Hz: {counts}", flush=True)


def beside_perf(title: str, options: Command, peer: Command, target: Command, *then: Command) -> None:
    alone_s = measure(timed(target)).target_cpu_s
    costs = {"tracesift": measure(ours(*options, *timed(target)))}
    lost = info()["lost_events"]
    costs["perf"] = measure(perf(*peer, *timed(target)), *then, runs=1)
    for cost in costs.values():
        cost.added_cpu_s = cost.cpu_s + cost.target_cpu_s - alone_s
    compare(title, costs, "cpu_s", "added_cpu_s", "file_mb")
    print(f"  {'lost':26}{lost:12}{lost_by_perf():12}")


def switches() -> None:
    peer = ["-e", "context-switches", "-c", "1", "--switch-events", "--call-graph", "dwarf"]
    beside_perf("2 s of pipe ping-pong", ["--cswitch"], peer, ["taskset", "-c", "0", build("ping_pong")])


def calls() -> None:
    names = ["sys_enter_lseek", "sys_exit_lseek"]
    options = ["--enable", "+".join(f"syscalls/{name}" for name in names)]
    peer = ["-e", ",".join(f"syscalls:{name}" for name in names)]
    # perf needs tracefs mounted, and this process has its own mounts.
    if not Path("/sys/kernel/tracing/events").exists():
        subprocess.run(["mount", "-t", "tracefs", "none", "/sys/kernel/tracing"], check=True)
    beside_perf("A million system calls", options, peer, [build("calls")], ["perf", "script", "-i", "out.data"])


def main() -> None:
    if os.geteuid() != 0:
        sys.exit("This benchmark needs root.")
    if "OWN_MOUNTS" not in os.environ:
        os.execvpe("unshare", ["unshare", "--mount", sys.executable, *sys.argv], {**os.environ, "OWN_MOUNTS": "1"})
    setup = ". scripts/setup/common.sh; scripts/setup/truth.sh; conda_install samply samply"
    subprocess.run(["bash", "-c", setup], check=True, cwd=PROJECT)
    parts: dict[str, Callable[[], None]] = {part.__name__: part for part in (python, true, loss, switches, calls)}
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(sys.argv[1], Path(folder, "tracesift"))
        os.chmod(folder, 0o777)
        os.chdir(folder)
        for name in sys.argv[2:] or parts:
            parts[name]()


if __name__ == "__main__":
    main()
