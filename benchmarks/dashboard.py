"""The dashboard with 1,000 canaries beside 100, and each page over a long history beside a short one."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from long_history import prepare
from measuring import CANARIUM, Comparison, in_turns, process, worst
from projects import Api, api_of, write_project

from canarium.fakes.tracker import FakeTracker

CANARIES = (1000, 100)
RUNS = (200_000, 2000)
MAX_BYTES = 300_000
SCENARIO = "/scenarios/tracker1.round.trip"


def pages(api: Api) -> dict[str, str]:
    return {
        "the front page": "/",
        "a scenario's page": SCENARIO,
        "a scenario's failures": f"{SCENARIO}?outcome=failed",
        "a run's page": f"/runs/{api.latest_run_id(scenario_id='tracker1.round.trip')}",
        "the incidents": "/incidents",
        "a badge": f"{SCENARIO}/badge.svg",
    }


def side_by_side(
    projects: list[Path], sizes: tuple[int, int], unit: str, max_time: float, repeats: int
) -> Iterator[Comparison]:
    with ExitStack() as stack:
        servers = [stack.enter_context(api_of(project)) for project in projects]
        large, small = map(pages, servers)
        for label, path in large.items():
            contenders = [partial(servers[0].request, path), partial(servers[1].request, small[label])]
            if (size := len(servers[0].client.get(path).content)) > MAX_BYTES:
                raise SystemExit(f"{label} is {size:,} bytes with {sizes[0]:,} {unit}.")
            work = f"{label} ({size / 1000:.0f} KB), {sizes[0]:,} {unit}"
            yield Comparison(work, f"{sizes[1]:,} {unit}", *in_turns(contenders, 4 * repeats), max_time)


def compare(folder: Path, repeats: int) -> Iterator[Comparison]:
    with FakeTracker() as tracker:
        projects = [write_project(folder / f"canaries-{size}", tracker, size) for size in CANARIES]
        for project in projects:
            process(project, CANARIUM, "run", "--direct")
    yield worst(side_by_side(projects, CANARIES, "canaries", CANARIES[0] / CANARIES[1], repeats), "the pages")

    projects = [folder / f"runs-{size}" for size in RUNS]
    for project, size in zip(projects, RUNS, strict=True):
        prepare(project, size, "")
    yield worst(side_by_side(projects, RUNS, "runs", 1.5, repeats), "the pages")
