"""Fifty scenarios that each wait two seconds on their service, beside one."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from measuring import CANARIUM, Comparison, in_turns, process
from projects import write_project

from canarium.fakes.faults import Kind
from canarium.fakes.tracker import FakeTracker

SCENARIOS = 50
WAIT_SECONDS = 2


def compare(folder: Path, repeats: int) -> Iterator[Comparison]:
    with FakeTracker() as tracker:
        tracker.on_request = lambda kind: time.sleep(WAIT_SECONDS if kind is Kind.CREATE else 0)
        projects = [write_project(folder / str(count), tracker, count) for count in (SCENARIOS, 1)]
        costs = in_turns([partial(process, each, CANARIUM, "run", "--direct") for each in projects], repeats)
    work = f"{SCENARIOS} scenarios that each wait {WAIT_SECONDS} s, `run --direct`"
    yield Comparison(work, "one of them", *costs, 2)
