"""A config that selects 2,000 scenarios, beside one that selects 200. Ten times the work may take ten times as long."""

import gc
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from measuring import CANARIUM, Comparison, call, in_turns, process
from projects import api_of, write_project

from canarium.fakes.tracker import FakeTracker
from canarium.runner.assembly import Assembly

SIZES = (2000, 200)


def plan(folder: Path) -> None:
    """With the garbage collector set as the `canarium` command sets it."""
    thresholds = gc.get_threshold()
    gc.set_threshold(50_000)
    with Assembly.load(folder / "canarium.toml") as assembly:
        assembly.plans()
    gc.set_threshold(*thresholds)


def compare(folder: Path, repeats: int) -> Iterator[Comparison]:
    with FakeTracker() as tracker:
        projects = [write_project(folder / f"config-{size}", tracker, size) for size in SIZES]
        for project in projects:
            process(project, CANARIUM, "run", "--direct")
    with ExitStack() as stack:
        servers = [stack.enter_context(api_of(project)) for project in projects]
        works = {
            "`check`": [partial(process, project, CANARIUM, "check") for project in projects],
            "`report`": [partial(process, project, CANARIUM, "report") for project in projects],
            "`/metrics`": [partial(server.request, "/metrics") for server in servers],
            "Loading and planning": [partial(call, partial(plan, project)) for project in projects],
        }
        for work, contenders in works.items():
            costs = in_turns(contenders, repeats)
            yield Comparison(
                f"{work}, {SIZES[0]:,} scenarios", f"{SIZES[1]} scenarios", *costs, SIZES[0] / SIZES[1]
            )
