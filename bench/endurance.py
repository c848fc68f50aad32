"""Tries the recording commands on long, crowded and killed recordings.

scripts/bench endurance [scale|kills|loop…]

`loop` takes ten minutes, or MINUTES. It and `kills` fail if a promise of docs/recording.md is broken.
"""

import contextlib
import json
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from recording import PROJECT, build

TRACESIFT = str(Path(sys.argv[1]).resolve())
KILLS = 100
LOOP_MB = 16
# What the recorder takes beside the window and the kernel's buffers.
BASE_MB = 16


def tracesift(*arguments: str) -> float:
    """Runs a command that must succeed, and gives its wall time."""
    start = time.perf_counter()
    done = subprocess.run([TRACESIFT, *arguments], capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"tracesift {' '.join(arguments)} failed: {done.stderr}")
    return time.perf_counter() - start


def ask(*arguments: str) -> Any:
    return json.loads(subprocess.check_output([TRACESIFT, *arguments, "--json"], stderr=subprocess.DEVNULL))


def status(name: str = "default") -> Any:
    return ask("status", "--name", name)["recordings"][0]


def has_function(file: str, function: str) -> bool:
    return any(row["name"] == function for row in ask("report", file, "--by", "function")["rows"])


def megabytes(pid: int, field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 1e6


def own_cpu_s(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextlib.contextmanager
def running(*command: str) -> Iterator[int]:
    """A workload that prints a line once it is under way."""
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout and process.stdout.readline()
            yield process.pid
        finally:
            process.kill()


def describe(file: str) -> str:
    info = ask("info", file)
    return f"{info['samples']} samples, {info['lost_events']} lost, {Path(file).stat().st_size / 1e6:.2f} MB"


def launch(title: str, *command: str) -> None:
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    alone_s, start = time.perf_counter() - start, time.perf_counter()
    quiet = subprocess.DEVNULL
    with subprocess.Popen([TRACESIFT, "run", "-o", "a.sift", *command], stdout=quiet, stderr=quiet) as recorder:
        os.waitid(os.P_PID, recorder.pid, os.WEXITED | os.WNOWAIT)
        wall_s, cpu_s = time.perf_counter() - start, own_cpu_s(recorder.pid)
    print(f"run, {title}: {wall_s:.2f} s, alone {alone_s:.2f} s; tool CPU {cpu_s:.2f} s; {describe('a.sift')}")


def save(title: str, name: str) -> None:
    times = [f"status {tracesift('status', '--name', name):.3f} s"]
    for command in ["snapshot", "stop"]:
        times.append(f"{command} {tracesift(command, '--name', name, '-o', f'{name}.sift'):.3f} s")
    print(f"{title}: {', '.join(times)}; {describe(f'{name}.sift')}")


def scale() -> None:
    maze, cpus = build("maze"), os.sched_getaffinity(0)
    for threads in ["100", "1000"]:
        launch(f"{threads} threads", maze, threads, "2000")
        with running(maze, threads) as pid:
            # The crowd gets one CPU to itself, or the commands would be timed waiting for their turn.
            for task in Path(f"/proc/{pid}/task").iterdir():
                os.sched_setaffinity(int(task.name), {min(cpus)})
            os.sched_setaffinity(0, cpus - {min(cpus)} or cpus)
            start_s = tracesift("start", "-t", str(pid))
            time.sleep(2)
            save(f"attach, {threads} threads: start {start_s:.3f} s", "default")
            os.sched_setaffinity(0, cpus)
    for processes in [1000, 10000]:
        launch(f"{processes} processes", "sh", "-c", f"for i in $(seq {processes}); do /bin/true; done")
    build_in_new_folder = (
        'cargo build -q --release -p tracesift-plan --manifest-path "$0" --target-dir "$(mktemp -dp .)"'
    )
    launch("a parallel cargo build", "sh", "-c", build_in_new_folder, str(PROJECT / "Cargo.toml"))


def kills() -> None:
    """Kills a foreground, a background and a circular recorder in turn."""
    chance, worst_s, unborn = random.Random(1), 0.0, 0
    with running(build("maze"), "1") as pid:
        for attempt in range(KILLS):
            Path("a.sift").unlink(missing_ok=True)
            delay_s = chance.uniform(0, chance.choice([0.05, 2.5, 2.5]))
            if attempt % 3 == 0:
                command = [TRACESIFT, "profile", "-t", str(pid), "--duration", "2", "-o", "a.sift"]
                with subprocess.Popen(command, stderr=subprocess.DEVNULL) as recorder:
                    time.sleep(delay_s)
                    recorder.kill()
                    killed = time.time()
                if not Path("a.sift").exists() or Path("a.sift").stat().st_size == 0:
                    unborn += 1
                    continue
            else:
                tracesift("start", "-t", str(pid), *(["--loop", "1MB"] if attempt % 3 == 2 else []))
                recorder_pid = status()["recorder_pid"]
                time.sleep(delay_s)
                os.kill(recorder_pid, signal.SIGKILL)
                killed = time.time()
                tracesift("stop", "-o", "a.sift")
            info = ask("info", "a.sift")
            if info["samples"] > 10 and not has_function("a.sift", "turn_left"):
                sys.exit(f"kill {attempt} left a file without names")
            if not info["complete"] and info["started_unix_ns"]:
                worst_s = max(worst_s, killed - info["started_unix_ns"] / 1e9 - info["duration_s"])
    print(
        f"{KILLS} kills: {unborn} came before the recording; every other file opens, and lacks {worst_s:.2f} s at most"
    )
    if worst_s > 1:
        sys.exit("that is more than a second")


def loop() -> None:
    """Nearly every sample has a new stack, which is the worst case. A plain recording runs beside it."""
    minutes, peak_mb, peak_disk_mb = float(os.environ.get("MINUTES", "10")), 0.0, 0.0
    with running(build("maze"), "1") as pid:
        tracesift("start", "--name", "loop", "--loop", f"{LOOP_MB}MB", "--rate", "10000", "-t", str(pid))
        tracesift("start", "--name", "plain", "-t", str(pid))
        recorder, start = status("loop")["recorder_pid"], time.monotonic()
        for minute in [minutes * tenth / 10 for tenth in range(1, 11)]:
            while time.monotonic() < start + 60 * minute:
                time.sleep(0.25)
                peak_mb = max(peak_mb, megabytes(recorder, "RssAnon"))
                with contextlib.suppress(FileNotFoundError):
                    files = Path("home/recordings/loop").rglob("*")
                    peak_disk_mb = max(peak_disk_mb, sum(file.stat().st_size for file in files) / 1e6)
            held = status("loop")
            print(
                f"{minute:4.1f} min: heap {megabytes(recorder, 'RssAnon'):.1f} MB,",
                f"resident {megabytes(recorder, 'VmRSS'):.1f} MB,",
                f"window {held['bytes'] / 1e6:.1f} MB, {held['samples']} samples from {held['kept_from_s']:.0f} s",
                flush=True,
            )
        print(
            f"the target ran for {own_cpu_s(pid):.0f} s; peak heap {peak_mb:.1f} MB, peak files {peak_disk_mb:.1f} MB"
        )
        tracesift("snapshot", "--name", "loop", "-o", "loop.sift")
        print(f"peak resident memory, with a snapshot: {megabytes(recorder, 'VmHWM'):.1f} MB")
        for name in ["loop", "plain"]:
            save(name, name)
    if peak_mb + peak_disk_mb > LOOP_MB + BASE_MB or not has_function("loop.sift", "turn_left"):
        sys.exit("the loop outgrew its size, or lost its names")


def main() -> None:
    parts = {part.__name__: part for part in [scale, kills, loop]}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["TRACESIFT_HOME"] = f"{folder}/home"
        try:
            for name in sys.argv[2:] or parts:
                parts[name]()
        finally:
            for recording in ask("status")["recordings"]:
                tracesift("cancel", "--name", recording["name"])


if __name__ == "__main__":
    main()
