"""Drills of schedules, of a Prefect server that refuses, and of a second `serve`."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from unittest.mock import patch
from uuid import uuid4

import httpx

from benchmarks.fault_campaign.served.cluster import FIRST, PAIRS, SCENARIOS, TARGETS, Cluster
from benchmarks.fault_campaign.served.drills import await_notice, drill
from canarium.evidence.tables import RunRow
from canarium.fakes.server import FakeServer, Response
from canarium.fakes.tracker import FakeTracker
from tests.support.prefect_servers import Command, ask, eventually, trackers_canary

ODD_SCHEDULES = ("0 9 1-7 * */7", "0 5-5 * * *", "0 5 * * 1/2", "0 5 * * SAT-SUN")


class Gateway(FakeServer):
    """In front of the cluster's Prefect server. It can refuse as Prefect Cloud does."""

    def __init__(self, cluster: Cluster, instead):
        super().__init__()
        self._instead = instead
        self._prefect = httpx.Client(
            base_url=cluster.serve.api.endpoint.api_url.removesuffix("/api"), timeout=120
        )

    def handle(self, request):
        if answer := Response(404) if "upgrade" in request.headers else self._instead(request):
            return answer
        reply = self._prefect.request(
            request.method, request.target, headers=request.headers, content=request.body
        )
        return Response(reply.status_code, reply.content, {"Content-Type": "application/json"})


@contextmanager
def _second_serve(cluster: Cluster, *options, instead=lambda request: None) -> Iterator[tuple[Command, str]]:
    """Of the same config and store, as on another machine. Yields it and its state folder."""
    state_dir = f"state-{uuid4().hex[:6]}"
    with Gateway(cluster, instead) as gateway:
        settings = cluster.serve.api.endpoint.settings | {"PREFECT_API_URL": f"{gateway.url}/api"}
        with (
            patch.dict(os.environ, settings, CANARIUM_STATE_DIR=str(cluster.folder / state_dir)),
            Command(cluster.harness, "serve", *options) as serve,
        ):
            yield serve, state_dir
    cluster.past_output += serve.output()


def _due_now() -> dict:
    state = {"type": "SCHEDULED", "state_details": {"scheduled_time": datetime.now(UTC).isoformat()}}
    return {"state": state, "tags": ["catch-up"]}


def _reported(cluster: Cluster, pair) -> dict:
    return next(
        each for each in cluster.serve.report()["scenarios"] if (each["id"], each["target_profile"]) == pair
    )


@drill("deployments")
def prefect_refuses_two_deployments_and_answers_one_429(cluster):
    asked, refusals = [], {SCENARIOS[1]: 403, SCENARIOS[2]: 422}

    def instead(request):
        if (request.method, request.path) != ("POST", "/api/deployments/"):
            return None
        asked.append(time.monotonic())
        if len(asked) == 1:
            return Response(429, b"{}", {"Retry-After": "4"})
        return next(
            (Response(code, b"{}") for name, code in refusals.items() if name.encode() in request.body), None
        )

    told = cluster.troubles()["deployments trouble ended"]
    with _second_serve(cluster, instead=instead) as (_, state_dir):
        others = cluster.deployments(state_dir)
        cluster.expect(
            {name for name, _ in others} == set(SCENARIOS) - refusals.keys(), "the others deployed"
        )
        cluster.expect(asked[1] - asked[0] >= 4, "Retry-After to be obeyed")
        cluster.wait_for(cluster.trigger(others.values()))
        said = "".join(each["message"] for each in cluster.receiver.notices if "deployments" in each["title"])
        cluster.expect(
            all(f"{name} on {TARGETS[0]}: {code}" in said for name, code in refusals.items()), "causes"
        )
        refusals.clear()
        await_notice(cluster, "deployments trouble ended", told)


@drill()
def two_serves_share_the_store(cluster):
    with _second_serve(cluster) as (_, state_dir):
        for _ in range(3):
            before = len(cluster.rows(RunRow))
            both = [*cluster.deployments().values(), *cluster.deployments(state_dir).values()]
            cluster.wait_for(cluster.trigger(both, _due_now()))
            made = len(cluster.rows(RunRow)) - before
            cluster.expect(made == len(PAIRS), f"two serves to make {len(PAIRS)} runs, and they made {made}")


@drill("lateness")
def more_runs_are_due_than_can_be_made(cluster):
    told = cluster.troubles()
    with _second_serve(cluster, "--limit", "1") as (serve, state_dir):
        theirs = cluster.deployments(state_dir)
        with cluster.write_held() as written:
            flows = cluster.trigger([theirs.pop(FIRST)], _due_now())
            written()
            flows += cluster.trigger(theirs.values(), _due_now())
            await_notice(cluster, "lateness trouble", told["lateness trouble"])
            metrics = httpx.get(
                re.search(r"API: (http[\w:/.]+\d)", serve.output())[1] + "/metrics", timeout=60
            )
        gauge = re.search(r"^canarium_schedule_lateness_seconds\S* (.+)", metrics.text, re.MULTILINE)
        cluster.expect(gauge and float(gauge[1]) > 40, "the gauge to show the lateness")
        cluster.wait_for(flows)
        await_notice(cluster, "lateness trouble ended", told["lateness trouble ended"])


@drill()
def schedules_that_are_easily_misread(cluster):
    def first_due(deployment):
        ours = {"deployment_id": {"any_": [deployment["id"]]}, "state": {"type": {"any_": ["SCHEDULED"]}}}
        due = ask(cluster.serve.api, "flow_runs", flow_runs=ours)
        return due and min(datetime.fromisoformat(run["expected_start_time"]) for run in due)

    harness = cluster.harness
    schedules = dict(zip(SCENARIOS, ODD_SCHEDULES, strict=True))
    cluster.edit(
        lambda: harness.configure(scenarios={name: {"schedule": cron} for name, cron in schedules.items()})
    )
    for pair, deployment in cluster.deployments().items():
        theirs, ours = (
            eventually(lambda each=deployment: first_due(each)),
            _reported(cluster, pair)["next_due_at"],
        )
        cluster.expect(
            theirs == datetime.fromisoformat(ours), f"one time for {schedules[pair[0]]}: {theirs}, {ours}"
        )
    (cluster.folder / "odd.toml").write_text(
        harness.path.read_text().replace(ODD_SCHEDULES[0], "0 5 * * 1#1,5")
    )
    (check := cluster.start("check", config="odd")).join()
    cluster.expect(check.status == 2 and "#" in check.printed(".err"), "`check` to refuse 1#1,5 and say why")
    cluster.edit(lambda: harness.configure(scenarios={}))


@drill()
def schedule_paused_in_prefect(cluster):
    def is_shown_paused():
        entry = _reported(cluster, FIRST)
        return entry["paused"] and not entry["next_due_at"]

    def set_active(active):
        deployment = cluster.deployments()[FIRST]
        path = f"/deployments/{deployment['id']}/schedules/{deployment['schedules'][0]['id']}"
        cluster.serve.api.send("PATCH", path, {"active": active})

    set_active(False)
    with suppress(AssertionError):
        eventually(is_shown_paused, 60)
    zone = "UTC" if cluster.harness.document["canary"].get("timezone") == "Etc/UTC" else "Etc/UTC"
    cluster.edit(lambda: cluster.harness.configure(timezone=zone))
    (schedule,) = cluster.deployments()[FIRST]["schedules"]
    cluster.expect(is_shown_paused() and not schedule["active"], "a pause to show, and to outlast an edit")
    set_active(True)


@contextmanager
def _another_installation(cluster: Cluster, scenarios: int):
    """On the cluster's Prefect server, with a store and a tracker of its own."""
    with FakeTracker() as tracker, patch.dict(os.environ, cluster.serve.api.endpoint.settings):
        del os.environ["CANARIUM_DATABASE_URL"]
        names = [f"tracker.trip{number}" for number in range(scenarios)]
        yield trackers_canary(cluster.folder / f"other-{uuid4().hex[:6]}", tracker, names)
        cluster.expect(not tracker.items(), "a serve that stops to leave no item")


@drill()
def sigterm_while_deploying_500(cluster):
    def deployed():
        return cluster.serve.api.send("POST", "/deployments/count", {}).json()

    before = deployed()
    with _another_installation(cluster, 500) as other, Command(other, "serve", until="Prefect UI") as serve:
        eventually(lambda: deployed() > before)
    cluster.past_output += serve.output()
    cluster.expect(
        serve.process.returncode == 0 and deployed() < before + 400, "SIGTERM to stop the deploying"
    )


@drill(is_long=False)
def state_folder_cannot_be_written(cluster):
    with _another_installation(cluster, 1) as other:
        (other.folder / ".canarium/serve.id").mkdir(parents=True)  # Unlike permissions, this stops root too.
        done = other.command("serve")
    cluster.past_output += done.stderr
    cluster.expect(done.returncode == 1 and "state folder" in done.stderr, f"a clear error: {done.stderr}")
