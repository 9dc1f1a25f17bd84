"""What the benchmarks share: peers' environments, measuring in turns, and the rows of the table."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import psutil

ROOT = Path(__file__).resolve().parents[1]
CACHE = ROOT / ".cache"
CANARIUM = Path(sys.executable).with_name("canarium")
HEADING = "| Work | Beside | Canarium | The other | Time | Memory | Target |\n|---|---|--:|--:|--:|--:|---|"


class Cost(NamedTuple):
    seconds: float
    mebibytes: float = 0
    """The peak. Zero where the contenders share a process."""

    def __str__(self) -> str:
        took = f"{self.seconds:.2f} s" if self.seconds >= 1 else f"{self.seconds * 1000:.3g} ms"
        return f"{took}, {self.mebibytes:.0f} MiB" if self.mebibytes else took


@dataclass(frozen=True)
class Comparison:
    work: str
    beside: str
    ours: Cost
    theirs: Cost
    max_time: float | None = None
    max_memory: float | None = None

    @property
    def time(self) -> float:
        return self.ours.seconds / self.theirs.seconds

    @property
    def memory(self) -> float:
        return self.ours.mebibytes / self.theirs.mebibytes if self.theirs.mebibytes else 0

    @property
    def is_met(self) -> bool:
        return self.time <= (self.max_time or self.time) and self.memory <= (self.max_memory or self.memory)

    def __str__(self) -> str:
        limits = {"time": self.max_time, "memory": self.max_memory}
        target = ", ".join(f"{name} ≤ {limit:g}×" for name, limit in limits.items() if limit)
        verdict = f"{target}: {'met' if self.is_met else '**missed**'}" if target else "none"
        ratios = f"{self.time:.2f}×", f"{self.memory:.2f}×" if self.memory else "-"
        return (
            f"| {' | '.join(map(str, (self.work, self.beside, self.ours, self.theirs, *ratios, verdict)))} |"
        )


def worst(rows: Iterable[Comparison], of: str) -> Comparison:
    """One row for several that are alike: one that misses its target, or else the one with the highest ratio."""
    row = max(rows, key=lambda row: (not row.is_met, row.time))
    return replace(row, work=f"The worst of {of}: {row.work}")


def peer(command: str, *pins: str) -> Path:
    """The command, installed in an environment of its own."""
    home = CACHE / "-".join(pins).replace("==", "-")
    if not (path := home / "bin" / command).exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
        subprocess.run([home / "bin" / "pip", "install", "-q", *pins], check=True, stdout=sys.stderr)
    return path


def environment(**extra: str) -> dict[str, str]:
    """Every contender keeps its bytecode, however it was installed and whatever the shell says."""
    inherited = {
        k: value for k, value in os.environ.items() if k == "PYTHONPATH" or not k.startswith("PYTHON")
    }
    return inherited | {"PYTHONPYCACHEPREFIX": str(CACHE / "bytecode")} | extra


def process(
    folder: Path,
    *command: str | Path,
    output: str = "output.txt",
    statuses: Collection[int] = (0,),
    **variables: str,
) -> Cost:
    """The cost of a whole process, which must exit with one of `statuses` and without a traceback."""
    stopwatch = [sys.executable, "-I", "-S", Path(__file__).with_name("stopwatch.py"), output, *command]
    done = subprocess.run(
        stopwatch, cwd=folder, env=environment(**variables), input="", capture_output=True, text=True
    )
    if done.returncode not in statuses or "Traceback" in done.stderr:
        said = (folder / output).read_text() if (folder / output).is_file() else ""
        sys.exit(f"{command} exited with status {done.returncode}:\n{said[-2000:]}{done.stderr[-2000:]}")
    return Cost(*map(float, done.stdout.split()))


def call(work: Callable[[], object]) -> Cost:
    began = time.perf_counter()
    work()
    return Cost(time.perf_counter() - began)


def cpu_seconds(pid: int) -> float:
    """Of this process and its descendants, living or not."""
    root, total = psutil.Process(pid), 0.0
    for each in (root, *root.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(each.cpu_times()[:4])
    return total


def in_turns(contenders: Sequence[Callable[[], Cost]], repeats: int) -> list[Cost]:
    """Each one's median. Taking turns spreads any drift in the machine's load over all of them."""
    # The first round fills the bytecode and page caches, and does not count.
    _, *rounds = ([contender() for contender in contenders] for _ in range(repeats + 1))
    return [Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in zip(*rounds, strict=True)]
