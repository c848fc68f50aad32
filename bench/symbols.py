"""Names a recording of a program with over 500 MB of debugging data, beside llvm-symbolizer.

scripts/bench symbols [FOLDER_TO_KEEP_THE_PROGRAMS_IN]
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from recording import compare, measure

DEBUG_BYTES = 550_000_000
UNITS_THAT_RUN = 40
UNIT = r"""
#include <map>
#include <regex>
extern "C" int work(int turns) {
    std::map<std::string, int> counts;
    for (int turn = 0; turn < turns; turn++)
        counts[std::to_string(turn)] += std::regex_search(std::to_string(turn), std::regex("(1|2)+[3-7]*"));
    return counts.size();
}
"""


def run(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def build(compiler: str, name: str) -> None:
    """Links many copies of one unit. Each keeps its own code, as the units of a large program do."""
    Path("unit.cpp").write_text(UNIT)
    run(compiler, "-O2", "-g", "-fPIC", "-c", "unit.cpp")
    sizes = re.findall(r"^\.debug_(?!str )\w+ +(\d+)", run("size", "-A", "unit.o"), re.MULTILINE)
    # The linker merges the copies' strings.
    copies = DEBUG_BYTES // sum(map(int, sizes))
    objects = [f"copy{number}.o" for number in range(copies)]
    for number, copy in enumerate(objects):
        run("objcopy", f"--redefine-sym=work=work{number}", "-G", f"work{number}", "-R", ".group", "unit.o", copy)
    called = [f"work{number}" for number in range(copies - 1, 0, -copies // UNITS_THAT_RUN)]
    declarations = "".join(f'extern "C" int {function}(int);' for function in called)
    Path("main.cpp").write_text(f"{declarations} int main() {{ {'(2000); '.join(called)}(2000); }}")
    run(compiler, "-fuse-ld=lld", "-Wl,--build-id,-z,muldefs", "main.cpp", *objects, "-o", f"{name}.debug")
    run("strip", f"{name}.debug", "-o", name)
    for copy in objects:
        Path(copy).unlink()


def name_it(tracesift: str, name: str, debug_file: str) -> None:
    run(tracesift, "profile", "-o", "unnamed.sift", "--", f"./{name}")
    stacks = run(tracesift, "export", "unnamed.sift", "--format=collapsed")
    text = re.search(r"\.text +\w+ +(\w+) (\w+)", run("readelf", "-SW", name))
    assert text
    bias = int(text[1], 16) - int(text[2], 16)
    # The peer gets one address for each function, and tracesift all that were sampled.
    starts = {hex(int(offset, 16) + bias) for offset in re.findall(rf"{name}\+(0x\w+)", stacks)}
    ours = [tracesift, "export", "unnamed.sift", "--symbols", debug_file, "-o", "out.sift"]
    costs = {"tracesift": measure(ours)}
    print(run(tracesift, "symbolize", "out.sift"))
    costs["llvm"] = measure(["llvm-symbolizer", f"--obj={debug_file}", *sorted(starts)], runs=1)
    compare(f"{debug_file}, {Path(debug_file).stat().st_size // 10**6} MB", costs, "wall_s", "cpu_s", "peak_mb")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(sys.argv[2] if sys.argv[2:] else folder)
        for compiler, name in [("g++", "gcc"), ("clang++", "clang")]:
            if not Path(name).exists():
                build(compiler, name)
            name_it(sys.argv[1], name, f"{name}.debug")


if __name__ == "__main__":
    main()
