"""Times `report` beside `perf report` on the same fresh perf.data files."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

WORKLOAD = """
import ast, json, re, time
source = open(ast.__file__).read()
while time.process_time() < 3:
    json.loads(json.dumps(re.findall(r"\\w+", ast.unparse(ast.parse(source)))))
"""
RECORDINGS = ["-g", "--call-graph=dwarf", "--call-graph=dwarf -z"]


def best_seconds(*command: str | Path) -> float:
    times: list[float] = []
    while len(times) < 10 and sum(times) < 3:
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "perf.data")
        for options in RECORDINGS:
            record = ["perf", "record", "-q", "-F", "4000", *options.split(), "-o", str(data)]
            subprocess.run([*record, sys.executable, "-c", WORKLOAD], check=True)
            ours = best_seconds(sys.argv[1], "report", data)
            # Only tracesift also finds the inlined calls and the source lines.
            theirs = best_seconds("perf", "report", "--stdio", "--no-inline", "-i", data)
            print(
                f"{options}, {data.stat().st_size / 1e6:.1f} MB: report {ours * 1000:.0f} ms, "
                f"perf report {theirs * 1000:.0f} ms, {theirs / ours:.1f} times as fast (target 2)",
                flush=True,
            )


if __name__ == "__main__":
    main()
