"""Fifty scenarios that each wait two seconds on their service, beside one."""

import json
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from measuring import CANARIUM, ROOT, Comparison, in_turns, process

from canarium.fakes.faults import Kind
from canarium.fakes.tracker import FakeTracker

SCENARIOS = 50
WAIT_SECONDS = 2


def write_project(folder: Path, tracker: FakeTracker, count: int) -> Path:
    """A config that selects `count` copies of the HTTP example: tracker0.round.trip, and so on."""
    heading, scenario = (ROOT / "examples" / "http" / "scenarios.yaml").read_text().split("scenarios:\n")
    copies = (scenario.replace("tracker.", f"tracker{number}.") for number in range(count))
    ids = json.dumps([f"tracker{number}.round.trip" for number in range(count)])
    folder.mkdir()
    (folder / "scenarios.yaml").write_text(f"{heading}scenarios:\n{''.join(copies)}")
    (folder / "canarium.toml").write_text(
        f'[canary]\ntarget_profile = "canary"\nscenario_files = ["scenarios.yaml"]\nscenario_ids = {ids}\n'
        f'[profiles.canary]\ntools = ["tracker"]\n{tracker.tool_table()}'
    )
    return folder


def compare(folder: Path, repeats: int) -> Iterator[Comparison]:
    with FakeTracker() as tracker:
        tracker.on_request = lambda kind: time.sleep(WAIT_SECONDS if kind is Kind.CREATE else 0)
        projects = [write_project(folder / str(count), tracker, count) for count in (SCENARIOS, 1)]
        costs = in_turns([partial(process, each, CANARIUM, "run", "--direct") for each in projects], repeats)
    work = f"{SCENARIOS} scenarios that each wait {WAIT_SECONDS} s, `run --direct`"
    yield Comparison(work, "one of them", *costs, 2)
