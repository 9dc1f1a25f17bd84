"""Time `canarium test` beside ActionRail, as whole processes on the same generated files.

    python benchmarks/action_tests.py [--sizes 1 2000 20000] [--repeats 5]

ActionRail is installed into its own environment under .cache/ and used only through its command.
The exit status is 1 if a target is missed or the two disagree on a case.
"""

import argparse
import json
import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
SAMPLE = ROOT / "tests" / "rules" / "conformance"
VERSION = "0.1.0b9"
RECORD_ID = re.compile(r"\b[a-z]{3}-\d{4}\b")
MIN_SPEEDUP = {1: 1 / 1.5, 2000: 4, 20_000: 8}
MAX_MEMORY_RATIO = {20_000: 0.5}


class Cost(NamedTuple):
    wall: float
    cpu: float
    mebibytes: float


def install_actionrail() -> Path:
    environment = ROOT / ".cache" / f"actionrail-{VERSION}"
    if not (command := environment / "bin" / "actionrail").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", environment], check=True)
        subprocess.run([environment / "bin" / "pip", "install", "-q", f"actionrail=={VERSION}"], check=True)
    return command


def write_files(folder: Path, size: int) -> None:
    """The conformance suite's rule file, and its cases repeated under new names up to `size`."""
    (folder / "actionrail.yaml").write_bytes((SAMPLE / "actionrail.yaml").read_bytes())
    opening = '  - name: "'
    heading, *cases = (SAMPLE / "actionrail.cases.yaml").read_text(encoding="utf-8").split(opening)
    with (folder / "actionrail.cases.yaml").open("w", encoding="utf-8") as file:
        file.write(heading)
        for index in range(size):
            # Each round gets its own IDs, so that repeated text flatters no cache.
            round_number, position = divmod(index, len(cases))
            case = RECORD_ID.sub(rf"\g<0>x{round_number}", cases[position])
            file.write(f"{opening}{index} {case}")


def measure(command: Path, folder: Path) -> Cost:
    with (folder / f"{command.name}.json").open("wb") as report:
        start = time.perf_counter()
        child = subprocess.Popen([command, "test", "--format", "json"], cwd=folder, stdout=report)
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - start
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        sys.exit(f"{command.name} exited with status {child.returncode}")
    unit = 1 if sys.platform == "darwin" else 1024
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 2**20)


def answers(report: Path) -> list[tuple[object, ...]]:
    results = json.loads(report.read_bytes())["results"]
    return [(result["name"], result["actual"], result["preview"]) for result in results]


def compare(ours: Path, theirs: Path, folder: Path, size: int, repeats: int) -> bool:
    write_files(folder, size)
    # Taking turns spreads any drift in the machine's load over both.
    rounds = [(measure(ours, folder), measure(theirs, folder)) for _ in range(repeats)]
    us, them = (Cost(*map(statistics.median, zip(*side, strict=True))) for side in zip(*rounds, strict=True))
    met = them.wall / us.wall >= MIN_SPEEDUP.get(size, 0)
    met &= us.mebibytes / them.mebibytes <= MAX_MEMORY_RATIO.get(size, float("inf"))
    target = f"≥ {MIN_SPEEDUP[size]:.2g}× speed" if size in MIN_SPEEDUP else "none"
    target += f", ≤ {MAX_MEMORY_RATIO[size]}× memory" if size in MAX_MEMORY_RATIO else ""
    cells = [
        f"{size:,}",
        f"{us.wall:.2f} / {them.wall:.2f}",
        f"{them.wall / us.wall:.2f}×",
        f"{us.cpu:.2f} / {them.cpu:.2f}",
        f"{them.cpu / us.cpu:.2f}×",
        f"{us.mebibytes:.0f} / {them.mebibytes:.0f}",
        f"{us.mebibytes / them.mebibytes:.2f}×",
        f"{target}: {'met' if met else 'MISSED'}",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sizes", type=int, nargs="+", default=list(MIN_SPEEDUP))
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    ours, theirs = Path(sys.executable).with_name("canarium"), install_actionrail()

    print(f"Canarium / ActionRail {VERSION}, median of {options.repeats}, ", end="")
    print(f"Python {platform.python_version()}, {os.cpu_count()} {platform.machine()} cores\n")
    print("| Cases | Wall (s) | Speed | CPU (s) | Speed by CPU | Peak memory (MiB) | Memory | Target |")
    print("|---:|---:|---:|---:|---:|---:|---:|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folders = {size: Path(tempfile.mkdtemp(dir=scratch)) for size in options.sizes}
        write_files(Path(scratch), 1)
        for command in (ours, theirs):
            measure(command, Path(scratch))  # Fills the bytecode and page caches.
        met = [compare(ours, theirs, folder, size, options.repeats) for size, folder in folders.items()]
        # Reports are read last: a child's peak memory starts from what its parent held at the fork.
        for size, folder in folders.items():
            if answers(folder / "canarium.json") != answers(folder / "actionrail.json"):
                sys.exit(f"The two disagree at {size} cases.")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
