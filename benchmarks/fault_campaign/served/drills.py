"""The table of what befalls the installation itself, and its edits and outages."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from uuid import uuid4

import psutil

from benchmarks.fault_campaign.served.cluster import FIRST, SCENARIOS, TARGETS, Cluster, save_scenarios
from canarium.evidence.lease_tables import LeaseRow
from canarium.evidence.tables import RunRow
from tests.support.prefect_servers import eventually

NOTICE_SECONDS = 240
"""Several rounds of housekeeping."""


@dataclass(frozen=True)
class Drill:
    name: str
    play: Callable[[Cluster], None]
    trouble: str | None
    """The cause for which it is owed one notice, and one more when it ends. It is owed no other."""
    is_long: bool


DRILLS: list[Drill] = []


def drill(trouble: str | None = None, *, is_long=True):
    return lambda play: DRILLS.append(Drill(play.__name__, play, trouble, is_long))


def await_notice(cluster: Cluster, title: str, told: int):
    with suppress(AssertionError):  # The judge finds it missing.
        eventually(lambda: cluster.troubles()[title] > told, NOTICE_SECONDS)


@drill(is_long=False)
def direct_runs_of_both_configs(cluster):
    cluster.in_both_configs("run", "--direct")


@drill(is_long=False)
def receiver_down(cluster):
    _with_receiver(cluster, "down")


@drill()
def receiver_loses_its_answers(cluster):
    _with_receiver(cluster, "mute")


@drill()
def receiver_slow(cluster):
    _with_receiver(cluster, "slow")


@drill()
def edit_during_a_run(cluster):
    timeout = cluster.harness.document["canary"]["timeout"] + 1
    cluster.wait_for(
        cluster.begin_wave(lambda: cluster.edit(lambda: cluster.harness.configure(timeout=timeout)))
    )


@drill()
def secret_rotated(cluster):
    def rotate():
        cluster.secrets.append(secret := f"rotated-{uuid4().hex}")
        (cluster.folder / "token").write_text(secret)
        for (config, *_), witness in cluster.witnesses.items():
            witness.fake.secret = secret if config == "canarium" else witness.fake.secret

    cluster.edit(rotate)
    cluster.wave()


@drill("config", is_long=False)
def typo_in_a_scenario_file(cluster):
    _broken(cluster, "scenarios.yaml", lambda text: text.replace('"exercise"', '"exercize"', 1))


@drill("config")
def typo_in_the_config(cluster):
    _broken(cluster, "canarium.toml", lambda text: text + "[[\n")


@drill("config")
def secret_emptied(cluster):
    _broken(cluster, "token", lambda text: "")


@drill("config")
def typo_in_a_new_file_that_is_then_mended(cluster):
    name, file, told = f"new.read{uuid4().hex[:6]}", cluster.folder / "new.yaml", cluster.troubles()
    step = {"tool": "one-production", "get": "/openapi.yaml", "status": 200}
    file.write_text("scenarios: [")
    cluster.harness.configure(scenario_files=["scenarios.yaml", file.name], scenario_ids=[*SCENARIOS, name])
    await_notice(cluster, "config trouble", told["config trouble"])
    cluster.wave()
    for witness in cluster.witnesses.values():
        witness.heal()
    cluster.edit(lambda: save_scenarios(file, {name: {"read_only": True, "verify": step}}))
    passes = (RunRow.scenario_id == name, RunRow.outcome == "passed")
    eventually(lambda: len(cluster.rows(RunRow, *passes)) == len(TARGETS))
    cluster.edit(
        lambda: cluster.harness.configure(scenario_files=["scenarios.yaml"], scenario_ids=list(SCENARIOS))
    )
    cluster.expect((name, TARGETS[0]) not in cluster.deployments(), "its deployments to go with a scenario")


@drill(is_long=False)
def postgresql_away_for_3_seconds(cluster):
    cluster.wait_for(cluster.begin_wave(lambda: cluster.cable.cut_for(3)))


@drill("store")
def postgresql_away_for_2_minutes(cluster):
    began, told = time.monotonic(), cluster.troubles()["store trouble"]
    flows = cluster.begin_wave(cluster.cable.cut)
    await_notice(cluster, "store trouble", told)
    time.sleep(max(began + 120 - time.monotonic(), 0))
    cluster.cable.mend()
    cluster.wait_for(flows)


@drill(is_long=False)
def flow_killed(cluster):
    began = time.time()
    cluster.wait_for(cluster.begin_wave(lambda: _flow_process(cluster).kill()))
    cluster.note_killing(began)


@drill()
def worker_killed(cluster):
    """With all of its processes, as when its machine dies. It is the one with the run, if that is not `serve`."""
    began, dead = time.time(), []

    def kill():
        flow = _flow_process(cluster)
        dead.append(next((each for each in cluster.workers if flow in each.family()), cluster.workers[0]))
        for process in dead[0].family():
            with suppress(psutil.NoSuchProcess):
                process.kill()

    flows = cluster.begin_wave(kill)
    cluster.restart(dead[0])
    cluster.wait_for(flows)
    cluster.note_killing(began)


@drill()
def worker_stopped_and_started(cluster):
    flows = cluster.begin_wave(cluster.workers[1].process.terminate)
    cluster.wait_for(flows)
    cluster.wave()
    cluster.restart(cluster.workers[1])


_LEASE = "lease of {} on {}".format(*FIRST)


@drill(_LEASE)
def flow_frozen_past_its_lease(cluster):
    def freeze():
        told, flow = cluster.troubles()[f"{_LEASE} trouble"], _flow_process(cluster)
        flow.suspend()
        try:
            await_notice(cluster, f"{_LEASE} trouble", told)
        finally:
            flow.resume()

    cluster.wait_for(cluster.begin_wave(freeze))
    cluster.wave()


def _with_receiver(cluster, state):
    cluster.receiver.state = state
    for _ in range(2):
        cluster.wave()
    cluster.receiver.state = "up"


def _broken(cluster: Cluster, name: str, spoil):
    file, told = cluster.folder / name, cluster.troubles()["config trouble"]
    file.write_text(spoil(text := file.read_text()))
    await_notice(cluster, "config trouble", told)
    cluster.wave()
    cluster.edit(lambda: file.write_text(text))


def _flow_process(cluster: Cluster) -> psutil.Process:
    """Of `FIRST`'s run. It is a descendant of `serve` or of a worker."""
    ours = {process.pid: process for service in cluster.services for process in service.family()}
    leases = (
        lease for lease in cluster.rows(LeaseRow) if lease.purpose == "run" and " ".join(FIRST) in lease.name
    )
    return next(ours[lease.pid] for lease in leases if lease.pid in ours)
