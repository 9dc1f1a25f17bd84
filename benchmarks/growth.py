"""Every command and every address, on a large installation beside one a hundredth its size. The worst come first."""

import json
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from bad_month import LITTERING, install
from measuring import CANARIUM, Comparison, Cost, in_turns, process
from projects import Api, api_of

from canarium.cli import COMMANDS
from canarium.fakes.matrix import FakeMatrix
from canarium.fakes.notices import NoticeReceiver
from canarium.fakes.tracker import FakeTracker

SCALES = (100, 1)
SCENARIO = "tracker1.round.trip"
PAGES = """
    / /?status=failing /incidents /leftovers /status /scenarios/{scenario} /scenarios/{scenario}?outcome=failed
    /scenarios/{littering} /scenarios/{scenario}/badge.svg /runs/{run} /runs/{littering_run}"""
ENDPOINTS = """
    /health /status /metrics /capabilities /actions /canaries/report /canaries/runs /canaries/runs/{run}
    /canaries/scenarios/{scenario} /canaries/incidents"""
LISTINGS = ("report", "leftovers", "notify list", "scenarios")
"""These are timed on a terminal too, where they draw tables."""
# In this order each leaves work for the next. The receiver of notices is down throughout.
LINES = (
    *LISTINGS,
    "check",
    "init --prefect",
    "report --json",
    "runs",
    "show {run}",
    "show {scenario}",
    "doctor --url {url}",
    "mcp --workspace assistant",
    "actions",
    "actions --all",
    "actions deny {held}",
    "actions approve {other_held}",
    "mute tracker* --for 1h",
    "unmute tracker*",
    "notify test --dry-run",
    "leftovers forget {leftover}",
    "sweep",
    "run --direct {scenario}",
)
NOT_GROWING = {"demo", "login"}
IN_OTHER_BENCHMARKS = {"draft", "serve", "worker", "test"}


def names(folder: Path, api: Api) -> dict[str, str]:
    """What the addresses and command lines refer to."""
    process(folder, CANARIUM, "actions", "--json")
    actions = json.loads((folder / "output.txt").read_text())["actions"]
    return {
        "scenario": SCENARIO,
        "littering": LITTERING,
        "run": api.latest_run_id(scenario_id=SCENARIO, outcome="failed"),
        "littering_run": api.latest_run_id(scenario_id=LITTERING, profile="canary"),
        "leftover": api.client.get("/canaries/report").json()["leftovers"][0]["id"],
        "held": actions[0]["id"],
        "other_held": actions[1]["id"],
        "url": str(api.client.base_url),
    }


def command(folder: Path, line: str, output: str = "output.txt") -> Cost:
    """Exit status 1 is how a command says that the installation is unwell, as this one is."""
    return process(folder, CANARIUM, *line.split(), output=output, statuses=(0, 1), COLUMNS="120")


def on_a_terminal(folder: Path, line: str) -> Cost:
    screen, terminal = os.openpty()

    def watch() -> None:
        with (
            suppress(OSError),
            os.fdopen(screen, "rb") as shown,
        ):  # Linux ends a terminal's output with an error.
            shown.read()

    threading.Thread(target=watch).start()
    with os.fdopen(terminal, "wb"):
        return command(folder, line, os.ttyname(terminal))


def shown(line: str) -> str:
    return line.replace("{", "<").replace("}", ">")


def measure(folders: list[Path], receiver: NoticeReceiver, repeats: int) -> Iterator[tuple[str, list[Cost]]]:
    with ExitStack() as stack:
        apis = [stack.enter_context(api_of(folder)) for folder in folders]
        sites = [(folder, api, names(folder, api)) for folder, api in zip(folders, apis, strict=True)]
        for kind, accept, paths in (("The page", "text/html", PAGES), ("GET", "*/*", ENDPOINTS)):
            for path in paths.split():
                asks = [partial(api.request, path.format(**known), accept) for _, api, known in sites]
                yield f"{kind} `{shown(path)}`", in_turns(asks, repeats)
        for line in LISTINGS:
            yield f"`{line}`, on a terminal", [on_a_terminal(folder, line) for folder in folders]
        for line in LINES:
            yield f"`{shown(line)}`", [command(folder, line.format(**known)) for folder, _, known in sites]
    receiver.down = False
    yield "`notify retry`, once the receiver is back", [command(folder, "notify retry") for folder in folders]
    for folder in folders:
        process(folder, CANARIUM, "notify", "list")  # It exits 0 only if all were delivered.


def compare(folder: Path, repeats: int) -> Iterator[Comparison]:
    timed = {line.split()[0] for line in LINES} | {"api"}
    if missing := COMMANDS.keys() - timed - NOT_GROWING - IN_OTHER_BENCHMARKS:
        raise SystemExit(f"These commands are not timed: {missing}.")
    folders = [folder / str(scale) for scale in SCALES]
    with FakeTracker() as tracker, FakeMatrix() as matrix, NoticeReceiver() as receiver:
        receiver.down = True
        for each, scale in zip(folders, SCALES, strict=True):
            install(each, scale, tracker, matrix, receiver)
        rows = [
            Comparison(work, "a hundredth", *costs) for work, costs in measure(folders, receiver, repeats)
        ]
    yield from sorted(rows, key=lambda row: row.time, reverse=True)
