"""Times reading and filtering .etl files beside dissect.etl, and filters a 2 GB trace in 128 MB.

With the argument `large` or `small` it runs only that half.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
TRACES = PROJECT.parent / "shared/traces/etl"
# Each with the process that the filter keeps.
SAMPLED = {"net.4.5.2.x64.etl": 3676, "slow-ppt.etl": 5100}
HEAP_BYTES = 128_000_000
COUNT_WITH_DISSECT = """
import sys, time
from dissect.etl import ETL
start = time.perf_counter()
print(sum(1 for _ in ETL(open(sys.argv[1], "rb"))), time.perf_counter() - start)
"""

Command = list[str | Path]


def output(command: Command) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def best_seconds(command: Command) -> float:
    def once() -> float:
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        return time.perf_counter() - start

    return min(once() for _ in range(30))


def counted(command: Command) -> tuple[int, float]:
    """The records and the seconds that a program reports itself, which leaves its start out."""
    records, seconds = output(command).split()
    return int(records), float(seconds)


def example(tracesift: Path, name: str) -> Path:
    build = ["cargo", "build", "-q", "--release", "-p", "tracesift-etl", "--example", name]
    subprocess.run(build, check=True, cwd=PROJECT)
    return tracesift.parent / "examples" / name


def time_real_traces(tracesift: Path, folder: Path) -> None:
    python, scan = Path(os.environ["TRACESIFT_TOOLS"], "venv/bin/python"), example(tracesift, "scan")
    for name, pid in SAMPLED.items():
        trace = TRACES / name
        records, theirs = counted([python, "-c", COUNT_WITH_DISSECT, trace])
        decoding = min(counted([scan, trace])[1] for _ in range(30))
        info = best_seconds([tracesift, "info", trace])
        filtering = best_seconds([tracesift, "profile", "--emulate", trace, "-t", str(pid), "-o", folder / "out.etl"])
        print(f"{name}: {records:,} records, dissect.etl {theirs:.2f} s")
        print(f"  decoding {records / decoding / 1e6:.1f} million records a second")
        print(f"  info {info * 1000:.1f} ms, {theirs / info:.0f} times as fast (target 300)")
        print(f"  filter {filtering * 1000:.1f} ms, {theirs / filtering:.0f} times as fast (target 100)", flush=True)


def filter_a_large_trace(tracesift: Path, folder: Path) -> None:
    large, small = folder / "large.etl", folder / "small.etl"
    subprocess.run([example(tracesift, "repeat"), TRACES / "slow-ppt.etl", large, str(2 << 30)], check=True)
    start = time.perf_counter()
    # The limit covers the heap and every other private mapping that can be written.
    process = subprocess.Popen(
        [tracesift, "profile", "--emulate", large, "-t", "5100", "--cswitch", "-o", small],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (HEAP_BYTES, HEAP_BYTES)),
    )
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status != 0:
        sys.exit(f"filtering failed within {HEAP_BYTES:,} bytes")
    gigabytes, resident_mb = large.stat().st_size / 1e9, usage.ru_maxrss * 1024 / 1e6
    print(f"{gigabytes:.2f} GB filtered in {seconds:.2f} s, with {resident_mb:.0f} MB resident")
    start = time.perf_counter()
    records = json.loads(output([tracesift, "info", "--json", large]))["events"]
    print(f"info on its {records:,} records {time.perf_counter() - start:.2f} s")


def main() -> None:
    tracesift, halves = Path(sys.argv[1]), sys.argv[2:] or ["small", "large"]
    if not TRACES.is_dir():
        sys.exit(f"this benchmark needs the real traces in {TRACES}")
    subprocess.run([PROJECT / "scripts/setup/etl.sh"], check=True)
    with tempfile.TemporaryDirectory() as folder:
        for half in halves:
            {"small": time_real_traces, "large": filter_a_large_trace}[half](tracesift, Path(folder))


if __name__ == "__main__":
    main()
