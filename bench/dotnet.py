"""The cost of tracing .NET calls, beside uftrace on the same function in C.

Usage: scripts/bench dotnet [calls|attach|startup|analysis]...
Needs scripts/setup/dotnet.sh, and gcc and uftrace from the system's packages.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

TOOLS = Path(os.environ["TRACESIFT_TOOLS"])
DOTNET = str(TOOLS / "dotnet10/lib/dotnet/dotnet")
PWSH = [str(TOOLS / "dotnet10/powershell/pwsh"), "-NoProfile", "-Command"]
CALLS = 10_000_000

C_SOURCE = """
#include <stdlib.h>
__attribute__((noipa)) int add(int left, int right) { return left + right; }
int main(int argc, char **argv) {
    int sum = 0;
    for (int count = atoi(argv[1]), index = 0; index < count; index++) sum = add(sum, index);
    return sum == 1;
}
"""

CSHARP_SOURCE = """
using System;
using System.Diagnostics;
using System.Runtime.CompilerServices;
static class Program {
    const MethodImplOptions Optimised = MethodImplOptions.AggressiveOptimization | MethodImplOptions.NoInlining;
    [MethodImpl(Optimised)]
    static int Add(int left, int right) => left + right;
    [MethodImpl(Optimised)]
    static void Loop(int count) {
        for (int sum = 0, index = 0; index < count; index++) sum = Add(sum, index);
    }
    // Without an argument, it times a loop for each line of input.
    static void Main(string[] args) {
        if (args.Length > 0) Loop(int.Parse(args[0]));
        else while (Console.ReadLine() is string line) {
            Stopwatch watch = Stopwatch.StartNew();
            Loop(int.Parse(line));
            Console.WriteLine(watch.Elapsed.TotalNanoseconds / int.Parse(line));
        }
    }
}
"""

QUIET_POWERSHELL = {
    "POWERSHELL_TELEMETRY_OPTOUT": "1",
    "POWERSHELL_UPDATECHECK": "Off",
    "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
}


def busy_script(millions: int) -> str:
    """Makes about that many calls in PowerShell's engine."""
    pipeline = "ForEach-Object { f $_ } | Where-Object { $_ } | Sort-Object"
    return f"function f($n) {{ $n % 7 }}; $null = 1..{190 * millions} | {pipeline}"


@dataclass
class Cost:
    wall_s: float
    cpu_s: float
    peak_mb: float


def once(command: list[str]) -> Cost:
    started = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"{command} ended with {status}")
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def best(command: list[str], runs: int = 3) -> Cost:
    costs = []
    for _ in range(runs):
        shutil.rmtree("uftrace.data", ignore_errors=True)
        Path("calls.sift").unlink(missing_ok=True)
        costs.append(once(command))
    return Cost(min(c.wall_s for c in costs), min(c.cpu_s for c in costs), max(c.peak_mb for c in costs))


def build() -> None:
    Path("add.c").write_text(C_SOURCE)
    subprocess.run(["gcc", "-O2", "-pg", "add.c", "-o", "add"], check=True)
    root = TOOLS / "dotnet8/lib/dotnet"
    references = [f"-r:{path}" for path in root.glob("packs/Microsoft.NETCore.App.Ref/*/ref/*/*.dll")]
    compiler = [str(root / "dotnet"), str(next(root.glob("sdk/*/Roslyn/bincore/csc.dll")))]
    Path("Add.cs").write_text(CSHARP_SOURCE)
    subprocess.run([*compiler, "-nologo", "-optimize", "-out:Add.dll", *references, "Add.cs"], check=True)
    framework = '"framework":{"name":"Microsoft.NETCore.App","version":"10.0.0"}'
    Path("Add.runtimeconfig.json").write_text(f'{{"runtimeOptions":{{{framework}}}}}')


def per_call(name: str, command: list[str], calls: int = CALLS) -> tuple[float, float]:
    """Prints and gives the wall and CPU nanoseconds of a call, without the start and with all writing."""
    idle, busy = best([*command, "0"]), best([*command, str(calls)])
    size = sum(path.stat().st_size for path in [*Path().glob("uftrace.data/*"), *Path().glob("calls.sift")])
    wall_ns, cpu_ns = (busy.wall_s - idle.wall_s) * 1e9 / calls, (busy.cpu_s - idle.cpu_s) * 1e9 / calls
    print(f"{name:32} {wall_ns:6.1f} ns wall {cpu_ns:6.1f} ns CPU {size / calls:6.2f} bytes", flush=True)
    return wall_ns, cpu_ns


def bench_calls(tracesift: str) -> None:
    program = [DOTNET, "Add.dll"]
    per_call("untraced", program, 10 * CALLS)
    variables = subprocess.check_output([tracesift, "dotnet", "env", "--format", "plain"], text=True)
    per_call("hooks, recording off", ["env", *variables.splitlines(), *program], 10 * CALLS)
    uftrace_values = ["-A", "add@arg1/i32,arg2/i32", "-R", "add@retval/i32"]
    for name, theirs, ours in [("", [], []), (" with values", uftrace_values, ["--detailed"])]:
        peer = per_call(f"uftrace{name}", ["uftrace", "record", "--no-libcall", "--no-event", *theirs, "./add"])
        own = per_call(f"tracesift{name}", [tracesift, "dotnet", "trace", *ours, "-o", "calls.sift", "--", *program])
        print(f"{'  ratio':32} {own[0] / peer[0]:6.2f}    wall {own[1] / peer[1]:6.2f}    CPU")


def bench_attach(tracesift: str) -> None:
    """The program times its own loop, which is far longer than the buffer, so writing has to keep up."""
    with subprocess.Popen([DOTNET, "Add.dll"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as program:

        def report(name: str) -> None:
            assert program.stdin and program.stdout
            print(f"{CALLS}\n" * 3, end="", file=program.stdin, flush=True)
            print(f"{name:32} {min(float(program.stdout.readline()) for _ in range(3)):6.1f} ns wall", flush=True)

        report("before attaching")
        for name, options in [("attached", []), ("attached, with values", ["--detailed"])]:
            command = [tracesift, "dotnet", "trace", "-t", str(program.pid), *options, "-o", "calls.sift"]
            with subprocess.Popen(command, stderr=subprocess.PIPE) as recorder:
                assert recorder.stderr and recorder.stderr.readline().startswith(b"Recording")
                report(name)
                recorder.send_signal(signal.SIGINT)
                recorder.communicate()
        report("afterwards")


def bench_startup(tracesift: str) -> None:
    plain = best([*PWSH, "1"], 7)
    print(f"{'PowerShell, untraced':32} {plain.wall_s:6.3f} s wall {plain.cpu_s:6.3f} s CPU")
    for name, options in [
        ("one small module", ["--blacklist", "*", "--whitelist", "pwsh"]),
        ("the same with values", ["--blacklist", "*", "--whitelist", "pwsh", "--detailed"]),
        ("the default modules", []),
        ("everything", ["--ignore-default-blacklist"]),
    ]:
        cost = best([tracesift, "dotnet", "trace", *options, "-o", "calls.sift", "--", *PWSH, "1"], 7)
        print(f"  {name:30} {cost.wall_s / plain.wall_s:6.2f} x wall {cost.cpu_s / plain.cpu_s:6.2f} x CPU", flush=True)


def bench_analysis(tracesift: str) -> None:
    programs = {"one method": [DOTNET, "Add.dll", str(10 * CALLS)], "PowerShell": [*PWSH, busy_script(100)]}
    for name, program in programs.items():
        once([tracesift, "dotnet", "trace", "-o", "large.sift", "--", *program])
        methods = json.loads(subprocess.check_output([tracesift, "dotnet", "methods", "large.sift", "--json"]))
        calls = sum(method["calls"] for method in methods["methods"])
        print(f"{name}: {calls / 1e6:.0f} million calls, {Path('large.sift').stat().st_size / calls:.2f} bytes each")
        for command in ["dotnet methods", "dotnet show --unique", "report"]:
            cost = once([tracesift, *command.split(), "large.sift"])
            print(
                f"  {command:30} {cost.wall_s:6.2f} s wall {cost.cpu_s:6.2f} s CPU {cost.peak_mb:6.0f} MB", flush=True
            )


def main() -> None:
    tracesift = str(Path(sys.argv[1]).resolve())
    parts = {"calls": bench_calls, "attach": bench_attach, "startup": bench_startup, "analysis": bench_analysis}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["TRACESIFT_HOME"] = str(Path(folder, "home"))
        os.environ.update(QUIET_POWERSHELL)
        build()
        for name in sys.argv[2:] or parts:
            parts[name](tracesift)


if __name__ == "__main__":
    main()
