"""Has the given tracesift profile known_answer.rs, into each kind of file that this system records."""

import subprocess
import sys
import tempfile
from pathlib import Path

SHARES = {"sixty": 60, "thirty": 30, "ten": 10}
TOLERANCE = 3


def check(tracesift: Path, program: Path, trace: Path) -> None:
    subprocess.run([tracesift, "profile", "-o", trace, "--", program], check=True)
    export = [str(tracesift), "export", str(trace), "--format", "collapsed"]
    lines = subprocess.check_output(export, encoding="utf-8").splitlines()
    stacks = [(stack.split(";"), int(count)) for stack, count in (line.rsplit(" ", 1) for line in lines)]
    total = sum(count for _, count in stacks)
    for name, expected in SHARES.items():
        under_main = {"known_answer::main", f"known_answer::{name}"}
        share = 100 * sum(count for frames, count in stacks if under_main <= set(frames)) / total
        print(f"{trace.name}: {name} has {share:.1f}% of {total} samples")
        if abs(share - expected) > TOLERANCE:
            sys.exit(f"it should have {expected}%")


def main() -> None:
    on_windows = sys.platform == "win32"
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "known_answer.exe")
        subprocess.run(["rustc", "-O", "-g", Path(__file__).with_suffix(".rs"), "-o", program], check=True)
        for name in ["trace.sift", "trace.etl"] if on_windows else ["trace.sift"]:
            check(Path(sys.argv[1]).resolve(), program, Path(folder, name))


if __name__ == "__main__":
    main()
