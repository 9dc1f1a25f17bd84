"""`canarium test` beside ActionRail's command on the same generated files. The two must agree on each case."""

import json
import re
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from measuring import CANARIUM, ROOT, Comparison, in_turns, peer, process

SAMPLE = ROOT / "tests" / "rules" / "conformance"
VERSION = "0.1.0b9"
RECORD_ID = re.compile(r"\b[a-z]{3}-\d{4}\b")
TARGETS = {1: (1.5, None), 2000: (1 / 4, None), 20_000: (1 / 8, 0.5)}
"""For each number of cases, the highest ratios of time and memory."""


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


def answers(report: Path) -> list[tuple[object, ...]]:
    results = json.loads(report.read_bytes())["results"]
    return [(result["name"], result["actual"], result["preview"]) for result in results]


def compare(folder: Path, repeats: int) -> Iterator[Comparison]:
    contenders = [
        partial(process, folder, command, "test", "--format", "json", output=f"{command.name}.json")
        for command in (CANARIUM, peer("actionrail", f"actionrail=={VERSION}"))
    ]
    for size, targets in TARGETS.items():
        write_files(folder, size)
        costs = in_turns(contenders, repeats)
        if answers(folder / "canarium.json") != answers(folder / "actionrail.json"):
            sys.exit(f"The two disagree at {size} cases.")
        work = f"Action Tests, {size:,} {'cases' if size > 1 else 'case'}"
        yield Comparison(work, f"ActionRail {VERSION}", *costs, *targets)
