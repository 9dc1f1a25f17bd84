"""`canarium worker` with `prefect deploy --all`, on a stock Prefect server and a PostgreSQL store."""

import json
import os
import signal
import subprocess
import sys
import time
import tomllib
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

import psutil
import pytest

from canarium.fakes.server import Response
from canarium.fakes.tracker import FakeTracker
from canarium.flows.endpoint import Endpoint
from canarium.flows.naming import HOUSEKEEPING
from canarium.flows.rest import PrefectApi, PrefectUnavailable
from canarium.ports import free_port
from tests.support.postgres import postgres_server
from tests.support.prefect_servers import (
    Command,
    ask,
    deploy,
    ended,
    eventually,
    held_write,
    run_of,
    running_process,
    task_runs,
    task_states,
    trackers_canary,
    trigger,
)
from tests.support.programs import ROOT
from tests.support.trackers import intercept

pytestmark = pytest.mark.slow

ONE, TWO, GONE = NAMES = ["tracker.one.trip", "tracker.two.some-day_too", "tracker.gone.trip"]


class StockServer:
    """`prefect server start`, with nothing of Canarium's in it."""

    def __init__(self, folder):
        self._folder, self._port = folder, free_port()
        self.api = PrefectApi(Endpoint({"PREFECT_API_URL": f"http://127.0.0.1:{self._port}/api"}), 60)

    def start(self):
        command = [sys.executable, "-m", "prefect", "server", "start", "--no-ui", "--port", str(self._port)]
        with (self._folder / "server.log").open("a") as log:
            self.process = subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log)
        eventually(self._answers)

    def signal(self, number):
        for process in [*psutil.Process(self.process.pid).children(recursive=True), self.process]:
            process.send_signal(number)

    def kill(self):
        self.signal(signal.SIGKILL)
        self.process.wait()

    def _answers(self):
        with suppress(PrefectUnavailable):
            return self.api.send("GET", "/health")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = StockServer(folder := tmp_path_factory.mktemp("prefect"))
    with postgres_server() as port, pytest.MonkeyPatch.context() as patch:
        patch.setenv("CANARIUM_DATABASE_URL", f"postgresql://postgres@127.0.0.1:{port}/postgres")
        patch.setenv("PREFECT_HOME", str(folder))
        patch.setenv("PREFECT_API_URL", server.api.endpoint.api_url)
        patch.setenv("PREFECT_WORKER_QUERY_SECONDS", "1")
        server.start()
        yield server
        server.kill()


@pytest.fixture
def api(server):
    return server.api


@pytest.fixture(scope="module")
def tracker():
    with FakeTracker() as tracker:
        yield tracker


@pytest.fixture(scope="module")
def canary(tmp_path_factory, tracker, server):
    return trackers_canary(tmp_path_factory.mktemp("my project"), tracker, NAMES)


@pytest.fixture(scope="module", autouse=True)
def worker(canary, server):
    assert canary.command("init", "--prefect").returncode == 0
    canary.configure(scenario_ids=[ONE, TWO])
    with Command(canary, "worker", "--log-format", "json") as worker:
        deploy(canary)
        (housekeeping,) = ask(server.api, "deployments", flows={"name": {"any_": [HOUSEKEEPING]}})
        server.api.send("POST", f"/deployments/{housekeeping['id']}/pause_deployment")
        yield worker
    assert worker.process.returncode == 0


@contextmanager
def answered(tracker, is_meant, answer, count):
    answers = [answer] * count
    intercept(tracker, lambda request: is_meant(request) and answers and answers.pop())
    try:
        yield
    finally:
        del tracker.serve


def refused_deletes(tracker, count):
    refusal = Response(503, b"provider-text", {"Retry-After": "0"})
    return answered(tracker, lambda request: request.method == "DELETE", refusal, count)


def cleanup_task(api, flow_run_id):
    def finished():
        tasks = task_runs(api, flow_run_id)
        return next((t for t in tasks if t["name"] == "cleanup" and t["end_time"]), None)

    return eventually(finished)


def test_prefect_retries_a_cleanup_and_its_log_says_why(canary, api, tracker):
    with refused_deletes(tracker, 2):
        flow_run_id = trigger(api, ONE)
        assert (run_of(canary, flow_run_id).outcome, tracker.items()) == ("passed", [])
    cleanup = cleanup_task(api, flow_run_id)
    assert (cleanup["run_count"], cleanup["state_type"]) == (3, "COMPLETED")

    def log():
        lines = ask(api, "logs", logs={"task_run_id": {"any_": [cleanup["id"]]}})
        return "\n".join(line["message"] for line in lines)

    eventually(lambda: "Finished in state" in log())
    assert log().count("DELETE /issues/${id}") == 3 and log().count("HTTP 503") >= 2
    assert "provider-text" not in log() and tracker.secret not in log()
    assert [pool["type"] for pool in ask(api, "work_pools")] == ["canarium"]


def test_the_task_that_failed_is_the_one_that_prefect_shows_as_failed(canary, api, tracker):
    with answered(tracker, lambda r: r.method == "GET" and r.path != "/issues", Response(500), 1):
        flow_run_id = trigger(api, ONE)
        assert ended(api, flow_run_id).message.startswith("failed: ProviderError in verify.")
    states = [("exercise", "COMPLETED"), ("verify", "FAILED"), ("cleanup", "COMPLETED")]
    eventually(lambda: task_states(api, flow_run_id) == states)


def test_every_line_is_json_and_a_run_has_one(canary, api, worker):
    run = run_of(canary, trigger(api, TWO))
    eventually(lambda: run.run_id in worker.output())
    lines = [json.loads(line) for line in worker.output().splitlines()]
    (line,) = [line for line in lines if line.get("event") == "run" and line["run_id"] == run.run_id]
    assert (line["scenario_id"], line["outcome"], line["level"]) == (TWO, "passed", "info")


def test_a_deployment_that_the_config_no_longer_selects_runs_nothing(api):
    assert ended(api, trigger(api, GONE)).name == "NotSelected"


def test_the_housekeeping_flow_runs_on_it_too(api):
    assert ended(api, trigger(api, HOUSEKEEPING)).type == "COMPLETED"


def test_a_frozen_or_killed_run_costs_no_other_its_verdict(canary, api, tracker):
    with held_write(tracker) as written:
        stuck = trigger(api, ONE)
        written()
        (process := running_process(canary)).suspend()
        assert run_of(canary, trigger(api, TWO)).outcome == "passed"
    with held_write(tracker) as written:
        other = trigger(api, TWO)
        written()
        process.kill()
        assert ended(api, stuck).type == "CRASHED"
    assert (run_of(canary, stuck).error_class, run_of(canary, other).outcome) == ("Crashed", "passed")
    eventually(lambda: not tracker.items())


@pytest.mark.long
@pytest.mark.parametrize("how", ["frozen", "killed"])
def test_cleanup_and_verdict_do_not_wait_for_prefect(canary, server, api, tracker, how):
    with refused_deletes(tracker, 2):
        with held_write(tracker) as written:
            flow_run_id = trigger(api, ONE)
            written()
            server.signal(signal.SIGSTOP) if how == "frozen" else server.kill()
        released = time.monotonic()
        try:
            assert (run_of(canary, flow_run_id).outcome, tracker.items()) == ("passed", [])
            assert time.monotonic() - released < 30  # Any one request to a frozen Prefect takes a minute.
        finally:
            server.signal(signal.SIGCONT) if how == "frozen" else server.start()
    assert ended(api, flow_run_id).type == "COMPLETED"
    if how == "frozen":
        assert cleanup_task(api, flow_run_id)["run_count"] == 3
    assert cleanup_task(api, trigger(api, TWO))["state_type"] == "COMPLETED"


@pytest.mark.long
def test_two_workers_share_the_work_and_killing_one_loses_nothing(canary, api, tracker, worker, tmp_path):
    other_machine = trackers_canary(tmp_path, tracker, [ONE, TWO])
    with Command(other_machine, "worker") as second:
        before = len(canary.runs())
        for _ in range(3):
            both = [trigger(api, name) for name in (ONE, TWO)]
            assert [ended(api, each).type for each in both] == ["COMPLETED"] * 2
        assert len(canary.runs()) == before + 6

        for process in (first := worker.family()):
            process.suspend()
        try:
            with held_write(tracker) as written:
                lost = trigger(api, ONE)
                written()
                waiting = trigger(api, ONE)
                for process in second.family():
                    process.kill()
        finally:
            for process in first:
                process.resume()
    assert (run_of(canary, lost).error_class, run_of(canary, waiting).outcome) == ("Crashed", "passed")
    trigger(api, HOUSEKEEPING)  # Sooner than the worker's own next round.
    assert ended(api, lost).type == "CRASHED"
    eventually(lambda: not tracker.items() and not canary.leftovers())


@pytest.mark.parametrize("seconds_apart", ["0", "0.2"], ids=["in turn", "at once"])
def test_a_flow_run_that_two_workers_were_given_runs_once(canary, api, tracker, seconds_apart):
    tracker.on_request = lambda kind: time.sleep(0.3)
    command = [sys.executable, "-m", "tests.support.two_launchers", canary.path, ONE, seconds_apart]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    tracker.on_request = lambda kind: None
    flow_run_id = done.stdout.split()[-1]
    outcomes = [run.outcome for run in canary.runs() if run.prefect_flow_run_id == flow_run_id]
    assert (outcomes, ended(api, flow_run_id).name) == (["passed"], "Completed")


def test_a_flow_that_died_by_prefects_account_alone_is_a_crashed_run(canary, api):
    def crashed_flow_run(name, *tags):
        flow_id = api.send("POST", "/flows/", {"name": name}).json()["id"]
        tags = ["canarium", "by:worker", f"scenario:{name}", *tags]
        body = {"flow_id": flow_id, "tags": tags, "state": {"type": "CRASHED"}}
        return api.send("POST", "/flow_runs/", body).json()["id"]

    assert run_of(canary, trigger(api, TWO)).outcome == "passed"
    crashed = crashed_flow_run(TWO)
    strangers = crashed_flow_run(ONE, "config:another")
    assert ended(api, trigger(api, HOUSEKEEPING)).type == "COMPLETED"
    run = run_of(canary, crashed)
    assert (run.outcome, run.error_class, run.starts_regression) == ("failed", "Crashed", True)
    assert strangers not in [run.prefect_flow_run_id for run in canary.runs()]


def test_flow_runs_that_a_dead_worker_left_are_ended_or_handed_back(canary, api, monkeypatch):
    from prefect.client.orchestration import SyncPrefectClient

    from canarium.flows.settling import TAKEN, settle_flow_runs

    def flow_run(state, *tags):
        flow_id = api.send("POST", "/flows/", {"name": ONE}).json()["id"]
        body = {"flow_id": flow_id, "tags": ["canarium", f"scenario:{ONE}", *tags], "state": state}
        return api.send("POST", "/flow_runs/", body).json()["id"]

    unreported, strangers = (flow_run({"type": "RUNNING"}) for _ in range(2))
    taken = flow_run({"type": "PENDING", "message": TAKEN}, "by:worker")
    canary.run(prefect_flow_run_id=unreported)
    monkeypatch.setattr(canary, "now", lambda: datetime.now(UTC) + timedelta(minutes=5))
    with canary.assembly() as assembly, SyncPrefectClient(api.endpoint.api_url) as client:
        settle_flow_runs(client, assembly, "by:worker")
    states = [api.flow_run(each).state_type for each in (unreported, strangers, taken)]
    assert states == ["COMPLETED", "RUNNING", "SCHEDULED"]


@pytest.mark.long
def test_prefects_own_command_starts_the_worker_by_its_type(canary, api, tracker, tmp_path, monkeypatch):
    """The entry point is taken from pyproject.toml, since an editable installation's may be older."""
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]
    (info := tmp_path / "declared-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: declared\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        f"[prefect.collections]\nc = {declared['prefect.collections']['canarium']}"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    start = ("worker", "start", "--pool", "second", "--type", "canarium")
    with held_write(tracker) as written, Command(canary, *start, program="prefect", until="started!"):
        body = {"name": "second", "work_pool_name": "second", "tags": ["canarium", f"scenario:{GONE}"]}
        body |= {"flow_id": api.send("POST", "/flows/", {"name": "other"}).json()["id"]}
        api.send(
            "POST",
            "/deployments/",
            body | {"parameters": {"scenario_id": ONE}, "enforce_parameter_schema": False},
        )
        flow_run_id = trigger(api, "other")
        written()
    assert (run_of(canary, flow_run_id).outcome, tracker.items()) == ("skipped", [])
