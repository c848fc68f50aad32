"""Replays a real trace through the Windows recorder under Wine, and prints the events it takes a second.

scripts/bench etw [TRACE.etl PID]
"""

import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
TARGET = "x86_64-pc-windows-msvc"
ROUNDS = 40
RUNS = 3
# Only these crates are optimised, which spares a whole second release build and can only lower the figures.
ON_THE_PATH = ["tracesift-etw", "tracesift-etl", "tracesift-trace", "tracesift-plan", "zstd-sys", "crc32fast"]
AS_IN_A_RELEASE = ["opt-level=3", "debug-assertions=false", "overflow-checks=false", "incremental=false"]
GOAL = 5_000_000


def with_toolchain(*command: str | Path) -> list[str | Path]:
    script = '. "$0"; WINEDLLOVERRIDES+=";advapi32,tdh=n,b"; exec "$@"'
    return ["bash", "-ec", script, Path(os.environ["TRACESIFT_TOOLS"], "windows/env.sh"), *command]


def replay(installed: Path, trace: Path, recorded_pid: str, options: list[str]) -> float:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        state, pid_file = folder / "etw", folder / "pid"
        (state / "sessions").mkdir(parents=True)
        (state / "replay.etl").symlink_to(trace)
        (state / "calls").touch()
        target = subprocess.Popen(with_toolchain("wine", installed / "programs/target.exe"), cwd=folder)
        while not pid_file.exists() or pid_file.stat().st_size < 4:
            time.sleep(0.05)
        pid = int.from_bytes(pid_file.read_bytes(), "little")
        (state / "replay").write_text(f"{recorded_pid} {pid} {ROUNDS}")
        command = with_toolchain("wine", installed / "tracesift.exe", "profile", f"-t={pid}", *options)
        environment = {**os.environ, "STANDIN": f"Z:{state}"}
        with (folder / "log").open("w") as log:
            recorder = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        found = None
        while not found and recorder.poll() is None:
            time.sleep(0.1)
            found = re.search(r"replayed (\d+) events in ([\d.]+)", (state / "calls").read_text())
        (folder / "quit").touch()
        target.wait()
        if recorder.wait() != 0 or not found or "lost" in (folder / "log").read_text():
            sys.exit((folder / "log").read_text())
        return int(found[1]) / float(found[2])


def main() -> None:
    given = sys.argv[2:] or [str(PROJECT.parent / "shared/traces/etl/slow-ppt.etl"), "5100"]
    trace = Path(given[0]).resolve(strict=True)
    build = ["cargo", "build", "--quiet", "--package=tracesift", f"--target={TARGET}", "--config=scripts/windows.toml"]
    for crate in ON_THE_PATH:
        build += [f"--config=profile.dev.package.{crate}.{setting}" for setting in AS_IN_A_RELEASE]
    subprocess.run(with_toolchain(*build), cwd=PROJECT, check=True)
    with tempfile.TemporaryDirectory() as name:
        installed = Path(name)
        subprocess.run([PROJECT / "crates/cli/tests/wine/standin/build.sh", installed], check=True)
        shutil.copy(Path(sys.argv[1]).parent.parent / TARGET / "debug/tracesift.exe", installed)
        for options in (["-o=out.etl"], ["-o=out.sift"], ["-o=out.etl", "--cswitch"], ["-o=out.sift", "--cswitch"]):
            rate = statistics.median(replay(installed, trace, given[1], options) for _ in range(RUNS))
            print(f"{' '.join(options):24} {rate / 1e6:6.1f} million events a second, {rate / GOAL:.1f} times the goal")


if __name__ == "__main__":
    main()
