"""The HTTP example under `run --direct`, beside Tavern making the same calls on the same tracker."""

import re
import shutil
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from measuring import CANARIUM, ROOT, Comparison, Cost, in_turns, peer, process

from canarium.fakes.tracker import FakeTracker

TAVERN = "3.7.1"
CALLS = ["POST /issues", "GET /issues/ID", "GET /issues", "DELETE /issues/ID", "GET /issues"]
LIBRARIES = "click, httpcore, httpx, jmespath, pluggy, sqlalchemy.dialects.sqlite, sqlmodel, yaml"


def compare(folder: Path, repeats: int) -> Iterator[Comparison]:
    pytest = peer("pytest", f"tavern=={TAVERN}", "pytest==9.0.3")
    for name in ("used", "new"):
        shutil.copytree(ROOT / "examples" / "http", folder / name, ignore=shutil.ignore_patterns(".*"))
    shutil.copy(Path(__file__).with_suffix(".tavern.yaml"), folder / "test_tracker.tavern.yaml")

    with FakeTracker() as tracker:

        def round_trip(where: Path, *command: str | Path) -> Cost:
            tracker.requests.clear()
            cost = process(where, *command, TRACKER_URL=tracker.url, TRACKER_TOKEN=tracker.secret)
            calls = [re.sub(r"\d+", "ID", f"{sent.method} {sent.path}") for sent in tracker.requests]
            if calls != CALLS or tracker.items():
                sys.exit(f"{command[0]} made the calls {calls} and left {tracker.items()}.")
            return cost

        def first_run() -> Cost:
            shutil.rmtree(folder / "new" / ".canarium", ignore_errors=True)
            return round_trip(folder / "new", CANARIUM, "run", "--direct")

        contenders = [
            partial(round_trip, folder / "used", CANARIUM, "run", "--direct"),
            partial(round_trip, folder, pytest, "-q", "test_tracker.tavern.yaml"),
            first_run,
            partial(process, folder, sys.executable, "-c", f"import {LIBRARIES}"),
        ]
        ours, theirs, first, imports = in_turns(contenders, 3 * repeats)
    beside = f"Tavern {TAVERN}"
    yield Comparison("One HTTP round trip, `run --direct`", beside, ours, theirs, 1.0, 1.5)
    yield Comparison("The same as a first run, which creates the database", beside, first, theirs)
    yield Comparison("Only importing the libraries that this run needs", beside, imports, theirs)
