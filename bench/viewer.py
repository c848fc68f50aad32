"""Times the viewer on ten million samples and on a real recording, and `report` beside `perf report`."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
RUNS = 5
FIVE_SECONDS_OF_PYTHON = """
import ast, json, re, time
source = open(ast.__file__).read()
while time.process_time() < 5:
    json.loads(json.dumps(re.findall(r"\\w+", ast.unparse(ast.parse(source)))))
"""


def quietly(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def median_seconds(*command: str | Path) -> float:
    def once() -> float:
        start = time.perf_counter()
        quietly(*command)
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(RUNS))


def main() -> None:
    tracesift = sys.argv[1]
    subprocess.run([PROJECT / "scripts/setup/viewer.sh"], check=True)
    with tempfile.TemporaryDirectory() as folder:
        large, real, peer = (Path(folder, name) for name in ("large.sift", "python.sift", "perf.data"))
        example = ["cargo", "run", "--quiet", "--release", "--package", "tracesift-viewer", "--example", "large_trace"]
        subprocess.run([*example, large], check=True, cwd=PROJECT)
        workload = [sys.executable, "-c", FIVE_SECONDS_OF_PYTHON]
        quietly(tracesift, "profile", "-o", real, "--", *workload)
        quietly("perf", "record", "-F", "1000", "--call-graph", "dwarf", "-o", peer, "--", *workload)

        ours = median_seconds(tracesift, "report", real)
        theirs = median_seconds("perf", "report", "--stdio", "-i", peer)
        print(f"report {ours * 1000:.1f} ms, perf report {theirs * 1000:.0f} ms: {theirs / ours:.0f} times as fast")
        print(f"report on ten million samples {median_seconds(tracesift, 'report', large) * 1000:.0f} ms", flush=True)
        page = ["node", str(PROJECT / "crates/viewer/browser/bench.js"), large.name, real.name]
        subprocess.run(page, check=True, cwd=folder, env={**os.environ, "TRACESIFT": tracesift})


if __name__ == "__main__":
    main()
