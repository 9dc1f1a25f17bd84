"""`canarium serve` on SQLite, given more than it may manage: its runs a minute, and the CPU for each.

Beside it is a bare flow of three empty tasks on Prefect's process worker. Both count their server's CPU.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from measuring import CANARIUM, Comparison, Cost, cpu_seconds, environment
from projects import write_project

from canarium.clients.deadline import Cancellation
from canarium.config.document import load_config
from canarium.evidence.history import RunFilter
from canarium.fakes.tracker import FakeTracker
from canarium.flows.rest import PrefectApi
from canarium.flows.server import OwnServer
from canarium.reports.history import list_runs
from canarium.runner.assembly import Assembly

SCENARIOS = 150
"""Each is due every minute."""
WANTED_A_MINUTE = 100
PREFECT = [sys.executable, "-m", "prefect", "--no-prompt"]
BARE = """
from prefect import flow, task

@task
def step(): pass

@flow
def bare():
    step(), step(), step()
"""


def until(condition: Callable[[], object]) -> None:
    give_up = time.monotonic() + 900
    while not condition():
        if time.monotonic() > give_up:
            sys.exit("The benchmark's service stands still.")
        time.sleep(1)


@contextmanager
def started(folder: Path, *command: str | Path, **variables: str) -> Iterator[subprocess.Popen[bytes]]:
    with (
        (folder / "output.txt").open("w") as output,
        subprocess.Popen(
            command, cwd=folder, env=environment(**variables), stdout=output, stderr=output
        ) as process,
    ):
        try:
            yield process
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(60)
            process.kill()  # Prefect's own worker can miss the signal.


def serve(folder: Path, minutes: int) -> tuple[float, float]:
    """Passes a minute, and CPU seconds for each."""
    with FakeTracker() as tracker:
        keys, tables = 'enabled = true\nschedule = "* * * * *"\n', "[server]\nport = 0\nprefect_port = 0\n"
        write_project(folder, tracker, SCENARIOS, keys, tables)
        with started(folder, CANARIUM, "serve") as process:
            until(lambda: "Ready." in (folder / "output.txt").read_text())
            time.sleep(60)  # Each scenario's first run is made at once, and is not a scheduled one.
            began, spent = datetime.now(UTC), cpu_seconds(process.pid)
            time.sleep(60 * minutes)
            ended, spent = datetime.now(UTC), cpu_seconds(process.pid) - spent
    with Assembly.load(folder / "canarium.toml") as assembly:
        pages = [
            list_runs(assembly, RunFilter(scenario_id=name), limit=100).runs for name in assembly.selected
        ]
    runs = [run for page in pages for run in page if run.completed_at and began <= run.completed_at < ended]
    assert {run.outcome for run in runs} == {"passed"} and all(run.prefect_flow_run_id for run in runs)
    return len(runs) / minutes, spent / len(runs)


def bare_flow(folder: Path, count: int) -> float:
    """CPU seconds for each run."""
    (folder / "canarium.toml").write_text("[server]\nprefect_port = 0\n")
    (folder / "bare.py").write_text(BARE)
    with OwnServer(load_config(folder / "canarium.toml"), scheduling=True) as server:
        api = PrefectApi(endpoint := server.start(Cancellation()), 60)
        server.wait(Cancellation())
        settings = endpoint.client_environment() | {"PREFECT_WORKER_QUERY_SECONDS": "2"}
        command = [*PREFECT, "worker", "start", "--pool", "bare", "--type", "process", "--limit", "2"]
        with started(folder, *command, **settings):
            until(lambda: api.send("POST", "/work_pools/filter").json())
            flow_id = api.send("POST", "/flows/", {"name": "bare"}).json()["id"]
            body = {
                "name": "bare",
                "flow_id": flow_id,
                "work_pool_name": "bare",
                "entrypoint": "bare.py:bare",
            }
            here = {"path": str(folder), "job_variables": {"working_dir": str(folder)}}
            deployment = api.send("POST", "/deployments/", body | here).json()["id"]

            def run(more: int, total: int) -> float:
                for _ in range(more):
                    api.send("POST", f"/deployments/{deployment}/create_flow_run", {})
                until(lambda: len(api.flow_runs(state={"type": {"any_": ["COMPLETED"]}})) == total)
                time.sleep(5)  # Until the last process has ended.
                return cpu_seconds(os.getpid()) - time.process_time()

            before = run(1, 1)
            return (run(count, count + 1) - before) / count


def compare(folder: Path, repeats: int) -> Iterator[Comparison]:
    for name in ("ours", "bare"):
        (folder / name).mkdir()
    rate, ours = serve(folder / "ours", (repeats + 1) // 2)
    work = f"Between scheduled runs: `serve` makes {rate:.0f} of {SCENARIOS} a minute"
    yield Comparison(work, f"{WANTED_A_MINUTE} a minute", Cost(60 / rate), Cost(60 / WANTED_A_MINUTE), 1)
    theirs = bare_flow(folder / "bare", 2 * repeats)
    beside = "a bare flow on the process worker"
    yield Comparison("CPU for a scheduled run, with the server's", beside, Cost(ours), Cost(theirs), 0.2)
