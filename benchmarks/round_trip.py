"""The HTTP example under `run --direct`, once and 300 times, beside Tavern on the same tracker."""

import re
import shutil
import sys
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import yaml
from measuring import CANARIUM, ROOT, Comparison, Cost, in_turns, peer, process
from projects import write_project

from canarium.fakes.tracker import FakeTracker

TAVERN = "3.7.1"
MANY = 300
FIND, READ = "GET /issues", "GET /issues/ID"
USUAL_CALLS = ["POST /issues", READ, FIND, "DELETE /issues/ID", FIND]
"""What someone would write for Tavern."""
CALLS = [FIND, *USUAL_CALLS, READ]
"""A run also looks first, and reads by ID last."""
LIBRARIES = "click, httpcore, httpx, jmespath, pluggy, sqlalchemy.dialects.sqlite, sqlmodel, yaml"
ONLY_IMPORT = f"from canarium.cli import start_lightly; start_lightly(); import {LIBRARIES}"
"""With the same settings as the command, so that no run can be quicker."""


def write_tavern_tests(folder: Path, count: int, stages: slice) -> Path:
    test = yaml.safe_load(Path(__file__).with_suffix(".tavern.yaml").read_text())
    text = yaml.safe_dump(test | {"stages": test["stages"][stages]})
    # Tavern remembers anchors from one test to the next, so each needs names of its own.
    copies = (re.sub(r"round trip|[&*]id", rf"\g<0>{number}-", text) for number in range(count))
    folder.mkdir()
    (folder / "test_tracker.tavern.yaml").write_text("---\n".join(copies))
    return folder


def compare(folder: Path, repeats: int) -> Iterator[Comparison]:
    pytest = peer("pytest", f"tavern=={TAVERN}", "pytest==9.0.3")
    for name in ("used", "new"):
        shutil.copytree(ROOT / "examples" / "http", folder / name, ignore=shutil.ignore_patterns(".*"))

    with FakeTracker() as tracker:

        def round_trips(where: Path, expected: list[str], *command: str | Path) -> Cost:
            tracker.requests.clear()
            cost = process(where, *command, TRACKER_URL=tracker.url, TRACKER_TOKEN=tracker.secret)
            calls = Counter(re.sub(r"\d+", "ID", f"{sent.method} {sent.path}") for sent in tracker.requests)
            if calls != Counter(expected) or tracker.items():
                sys.exit(f"{command[0]} made the calls {calls} and left {tracker.items()}.")
            return cost

        def canarium(where: Path, count: int) -> Cost:
            calls = CALLS if (where / ".canarium").exists() else [*CALLS, READ]  # It asks for an unused ID.
            return round_trips(where, calls * count, CANARIUM, "run", "--direct")

        def first_run() -> Cost:
            shutil.rmtree(folder / "new" / ".canarium", ignore_errors=True)
            return canarium(folder / "new", 1)

        def contenders(where: Path, count: int) -> list[partial[Cost]]:
            same = write_tavern_tests(folder / f"same-{count}", count, slice(None))
            usual = write_tavern_tests(folder / f"usual-{count}", count, slice(1, -1))
            return [
                partial(canarium, where, count),
                partial(round_trips, same, CALLS * count, pytest, "-q"),
                partial(round_trips, usual, USUAL_CALLS * count, pytest, "-q"),
            ]

        only_import = partial(process, folder, sys.executable, "-c", ONLY_IMPORT)
        ours, same, usual, first, imports = in_turns(
            [*contenders(folder / "used", 1), first_run, only_import], 3 * repeats
        )
        beside = f"Tavern {TAVERN}, the same {len(CALLS)} calls"
        beside_usual = f"Tavern, only the usual {len(USUAL_CALLS)} calls"
        work = "One HTTP round trip, `run --direct`"
        yield Comparison(work, beside, ours, same, 0.89, 1.5)
        yield Comparison(work, beside_usual, ours, usual)
        yield Comparison("The same as a first run, which creates the database", beside, first, same)
        yield Comparison("Only importing the libraries that this run needs", beside, imports, same)

        ours, same, usual = in_turns(contenders(write_project(folder / "many", tracker, MANY), MANY), repeats)
        work = f"{MANY} HTTP round trips in one `run --direct`"
        yield Comparison(work, beside, ours, same, 0.5)
        yield Comparison(work, beside_usual, ours, usual)
