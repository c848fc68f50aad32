"""Checks that each dependency is used and has a licence that we can ship, or prints the licences' texts.

python3 scripts/dependencies.py check|notices
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PROJECT = Path(__file__).resolve().parent.parent
TARGETS = ["x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu", "x86_64-pc-windows-msvc"]
# None asks for more than that its notice comes along.
PERMISSIVE = {"0BSD", "Apache-2.0", "BSD-2-Clause", "BSD-3-Clause", "ISC", "MIT", "Unicode-3.0", "Unlicense", "Zlib"}
NOTICE_FILE = re.compile(r"licen[cs]e|copying|copyright|notice", re.IGNORECASE)

Package = dict[str, Any]


def cargo(*arguments: str) -> str:
    return subprocess.check_output(["cargo", "--quiet", "--locked", *arguments], cwd=PROJECT, encoding="utf-8")


def packages() -> tuple[list[Package], list[Package]]:
    """Our own crates, and those of others that go into an executable."""
    platforms = [f"--filter-platform={target}" for target in TARGETS]
    known = json.loads(cargo("metadata", "--format-version=1", *platforms))["packages"]
    targets = [f"--target={target}" for target in TARGETS]
    tree = cargo("tree", "--package=tracesift", "--edges=normal,no-proc-macro", "--prefix=none", *targets)
    linked = set(re.findall(r"^(\S+) v(\S+)", tree, re.MULTILINE))
    ours = [package for package in known if not package["source"]]
    return ours, [package for package in known if package["source"] and (package["name"], package["version"]) in linked]


def is_permissive(expression: str) -> bool:
    """Evaluates an SPDX expression, in which the old form `A/B` means `A OR B`."""
    while inner := re.search(r"\(([^()]*)\)", expression):
        expression = expression.replace(inner[0], "MIT" if is_permissive(inner[1]) else "other")
    choices = re.split(" OR |/", expression)
    return any(all(part.strip() in PERMISSIVE for part in choice.split(" AND ")) for choice in choices)


def unused(package: Package) -> Iterator[str]:
    files = Path(package["manifest_path"]).parent.rglob("*.rs")
    words = {word for file in files for word in re.findall(r"\b(\w+)(?:::| as |;)", file.read_text(encoding="utf-8"))}
    for dependency in package["dependencies"]:
        if (dependency["rename"] or dependency["name"]).replace("-", "_") not in words:
            yield dependency["name"]


def check() -> None:
    ours, others = packages()
    faults = [f"{package['name']} does not use {name}" for package in ours for name in unused(package)]
    for package in others:
        if not is_permissive(package["license"] or "none"):
            faults.append(f"{package['name']} is under {package['license']}")
    sys.exit("\n".join(faults) or None)


def notices() -> None:
    print("tracesift contains the following crates.")
    for package in packages()[1]:
        authors = ", ".join(package["authors"]) or package["repository"]
        print(f"\n{'=' * 80}\n{package['name']} {package['version']}, by {authors}: {package['license']}")
        # Crates that bundle a C library keep its licence one folder down.
        folder = Path(package["manifest_path"]).parent
        for file in sorted([*folder.glob("*"), *folder.glob("*/LICENSE")]):
            if file.is_file() and NOTICE_FILE.match(file.name):
                print(f"\n{file.read_text(encoding='utf-8', errors='replace')}")


if __name__ == "__main__":
    {"check": check, "notices": notices}.get(" ".join(sys.argv[1:]), lambda: sys.exit(__doc__))()
