"""Proof that each part of the campaign can fail: with a safeguard disabled, its count must rise."""

import os
import threading
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from random import Random
from unittest.mock import patch

from benchmarks.fault_campaign import safeguards
from benchmarks.fault_campaign.counts import Count, Findings, Result
from benchmarks.fault_campaign.drills import campaign as drilling
from benchmarks.fault_campaign.processes.campaign import without
from benchmarks.fault_campaign.proxied.places import Servers
from benchmarks.fault_campaign.proxied.site import Site
from benchmarks.fault_campaign.served import campaign as serving
from benchmarks.fault_campaign.served.cluster import Cluster
from canarium.fakes.faults import Fault

SCENARIO = "kinto.by.id"
MAX_STORMS = 120
"""The rarest violation comes about once in 15 storms, so this many seldom all miss it."""

_DISABLING = Path(__file__).parent / "served" / "disabling"


def proxied(stack: ExitStack, folder: Path, seed, runs, stop: threading.Event) -> Result:
    servers, risen = Servers(stack, folder), {}
    for safeguard, count in safeguards.BEHIND_THE_PROXY.items():
        with ExitStack() as own, safeguard():
            site = Site(own, folder / safeguard.__name__, SCENARIO, servers.place_for(SCENARIO), seed)
            for _ in range(MAX_STORMS):
                site.storm(15)
                if found := site.judged()[count]:
                    break
        risen[f"{count} without {safeguard.__name__}, in {site.tampered} runs"] = len(found)
    return _result(risen)


def drills(stack: ExitStack, folder: Path, seed, runs, stop: threading.Event) -> Result:
    servers, risen, by_name = Servers(stack, folder), {}, {drill.name: drill for drill in drilling.DRILLS}
    for safeguard, (count, name) in safeguards.IN_DRILLS.items():
        drill = replace(by_name[name], scenarios=by_name[name].scenarios[-1:])
        with safeguard():
            played = drilling.play(drill, folder / safeguard.__name__, servers, Random(seed), is_stormy=False)
        risen[f"{count} without {safeguard.__name__}"] = len(played.findings[count])
    return _result(risen)


def processes(stack: ExitStack, folder: Path, seed, runs, stop: threading.Event) -> Result:
    findings = without(list(safeguards.IN_PROCESSES), stack, folder)
    pairs = zip(safeguards.IN_PROCESSES.items(), findings, strict=True)
    return _result(
        {f"{count} without {guard.__name__}": len(found[count]) for (guard, count), found in pairs}
    )


def served(stack: ExitStack, folder: Path, seed, runs, stop: threading.Event) -> Result:
    """Only `serve` and the workers lack the safeguard, so whatever is found is theirs."""
    risen, by_name = {}, {drill.name: drill for drill in serving.DRILLS}
    for safeguard, (count, trial) in safeguards.UNDER_SERVE.items():
        path = os.pathsep.join([str(_DISABLING), os.environ["PYTHONPATH"]])
        with ExitStack() as own, patch.dict(os.environ, PYTHONPATH=path, CAMPAIGN_WITHOUT=safeguard.__name__):
            cluster = Cluster(own, folder / safeguard.__name__)
            if isinstance(trial, Fault):
                serving.wave_with(cluster, trial)
            else:
                serving.play(cluster, by_name[trial])
            risen[f"{count} without {safeguard.__name__}"] = len(serving.judged(cluster)[count])
    return _result(risen)


def _result(risen: dict[str, int]) -> Result:
    findings = Findings()
    findings[Count.IRREGULARITIES] = [f"no {name}" for name, number in risen.items() if not number]
    return Result(findings, {"controls": risen})
