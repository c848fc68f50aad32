"""Measures what a named profile of a managed program costs, beside perf and samply in the same run. It needs root.

scripts/bench runtimes
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from recording import PROJECT, SAMPLY, Command, compare, measure, ours, paranoid_at_most, perf, timed

TOOLS = Path(os.environ["TRACESIFT_TOOLS"])
PROGRAMS = PROJECT / "crates/cli/tests/runtimes/programs"
POWERSHELL = [str(TOOLS / "dotnet10/powershell/pwsh"), "-NoProfile"]
# Without these, the peers name no compiled method.
FOR_PEERS = ["env", "DOTNET_PerfMapEnabled=1", "DOTNET_EnableWriteXorExecute=0"]


def beside_peers(title: str, target: Command, for_peers: Command = ()) -> None:
    before = set(Path("/tmp").iterdir())
    theirs = timed([*for_peers, *target])
    samply = [SAMPLY, "record", "--save-only", "--unstable-presymbolicate", "-o", "out.json.gz"]
    report = ["perf", "report", "--stdio", "-i", "out.data"]
    costs = {"tracesift": measure(ours(*timed(target))), "unrecorded": measure(timed(target))}
    costs["perf"] = measure(perf("-F", "1000", "--call-graph", "dwarf", *theirs), report, runs=1)
    with paranoid_at_most(1):
        costs["samply"] = measure([*samply, *theirs])
    compare(title, costs, "cpu_s", "target_cpu_s", "wall_s", "peak_mb", "file_mb")
    for path in set(Path("/tmp").iterdir()) - before:
        if path.match("perf*.map") or path.match("jit-*.dump"):
            path.unlink(missing_ok=True)


def main() -> None:
    setup = ". scripts/setup/common.sh; for area in truth dotnet runtimes; do bash scripts/setup/$area.sh; done"
    subprocess.run(["bash", "-c", f"{setup}; conda_install samply samply"], check=True, cwd=PROJECT)
    os.environ.update(POWERSHELL_TELEMETRY_OPTOUT="1", POWERSHELL_UPDATECHECK="Off")
    os.environ.update(DOTNET_SYSTEM_GLOBALIZATION_INVARIANT="1")
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(sys.argv[1], Path(folder, "tracesift"))
        os.chdir(folder)
        beside_peers("PowerShell", [*POWERSHELL, "-File", str(PROGRAMS / "work.ps1")], FOR_PEERS)
        beside_peers("PowerShell's start", [*POWERSHELL, "-Command", "1"], FOR_PEERS)
        beside_peers("Node.js", ["node", "--perf-basic-prof", str(PROGRAMS / "work.js")])


if __name__ == "__main__":
    main()
