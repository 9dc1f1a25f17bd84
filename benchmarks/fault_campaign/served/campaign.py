"""Drills in a random order, with waves of runs between them and provider faults throughout."""

import sys
import threading
import time
from collections import Counter, defaultdict
from contextlib import ExitStack
from pathlib import Path
from random import Random

from benchmarks.fault_campaign.counts import STRUCK, Count, Findings, Result
from benchmarks.fault_campaign.leaks import Leaks
from benchmarks.fault_campaign.notices import misdelivered
from benchmarks.fault_campaign.served import scheduling  # noqa: F401  It adds to the table.
from benchmarks.fault_campaign.served.cluster import NEIGHBOUR, SETTLE_SECONDS, Cluster
from benchmarks.fault_campaign.served.drills import DRILLS, Drill, await_notice
from benchmarks.fault_campaign.testimony import testimony, unrecorded
from canarium.evidence.tables import RunRow
from canarium.fakes.faults import Fault

# An outage stops a run before its write, at which the drills strike. The others would wait out `timeout`.
FAULTS = sorted(
    set(Fault) - {Fault.OUTAGE, Fault.HANG_AFTER_WRITE, Fault.DRIP_AFTER_WRITE, Fault.SLOW_DELETE}
)
FAULTY_SHARE = 0.4


def campaign(
    stack: ExitStack, folder: Path, seed, runs, stop: threading.Event, *, only=lambda drill: True
) -> Result:
    """Each drill comes once. `runs` counts flows alone."""
    cluster, random = Cluster(stack, folder / "served"), Random(seed)
    drills = sorted(filter(only, DRILLS), key=lambda _: random.random())
    struck = Counter(dict.fromkeys([*(drill.name for drill in drills), *FAULTS], 0))
    wave_with(cluster, Fault.STRANGER)
    for number, drill in enumerate(drills, 1):
        if stop.is_set():
            break
        print(f"{_flows(cluster)} of {runs} runs; {drill.name}", file=sys.stderr, flush=True)
        _arm(cluster, random)
        play(cluster, drill)
        struck[drill.name] += 1
        while _flows(cluster) < runs * number / len(drills) and not stop.is_set():
            _arm(cluster, random)
            play(cluster, Drill("a wave", Cluster.wave, None, is_long=False))
    findings, figures = judged(cluster), defaultdict(Counter, {STRUCK: struck})
    for key, witness in cluster.witnesses.items():
        for run in cluster.runs_on(key):
            figures["runs"]["as flows" if run.prefect_flow_run_id else "direct"] += 1
            figures["runs by config and target"][f"{key[0]} {key[2]}"] += 1
            figures["runs by outcome"][str(run.outcome)] += 1
            ending = run.completed_at or run.started_at
            struck.update(faults := witness.faults_between(run.started_at.timestamp(), ending.timestamp()))
            figures["other"]["runs that met a provider fault"] += bool(faults)
    figures["trouble notices"] = cluster.troubles()
    figures["other"]["notices"] = sum(len(receiver.acknowledged) for receiver in cluster.receivers.values())
    return Result(findings, figures)


def wave_with(cluster: Cluster, fault: Fault):
    for witness in cluster.witnesses.values():
        witness.arm(fault, after=0, lag=1)
    cluster.wave()
    for witness in cluster.witnesses.values():
        witness.heal()


def play(cluster: Cluster, drill: Drill):
    before, owed = cluster.troubles(), Counter[str]()
    drill.play(cluster)
    if drill.trouble:
        owed.update([f"{drill.trouble} trouble", ending := f"{drill.trouble} trouble ended"])
        await_notice(cluster, ending, before[ending])
    if (got := cluster.troubles() - before) != owed:
        cluster.findings[Count.NOTICES].append(f"{drill.name} brought {dict(got)}, and not {dict(owed)}")


def judged(cluster: Cluster) -> Findings:
    _calm(cluster)
    found, leaks = cluster.findings, Leaks(cluster.secrets)
    for key, witness in cluster.witnesses.items():
        (config, scenario, target), runs = key, cluster.runs_on(key)
        found.add(testimony(witness, runs, cluster.on_record(), cluster.killings))
        found[Count.NOTICES] += misdelivered(
            cluster.receivers[config],
            scenario if config == NEIGHBOUR else f"{scenario} on {target}",
            runs,
            lambda notice: any(since <= notice["at"] <= until for since, until in cluster.killings),
        )
        (other,) = (str(each.notices) for name, each in cluster.receivers.items() if name != config)
        found[Count.NOTICES] += [
            f"the other config was told of {run.run_id}" for run in runs if run.run_id in other
        ]
    for receiver in cluster.receivers.values():
        leaks.search("a notice", b"".join(request.body for request in receiver.requests))
    output = {
        "serve and the workers": cluster.past_output + "".join(each.output() for each in cluster.services)
    }
    output |= {each.job.output: each.printed() + each.printed(".err") for each in cluster.commands}
    for place, text in output.items():
        leaks.search(place, text.encode())
        found[Count.IRREGULARITIES] += [f"{place} printed a traceback"] * ("Traceback" in text)
    for place in (cluster.folder / ".canarium", *cluster.folder.glob("state-*"), cluster.postgres.log_folder):
        leaks.search_folder(place)
    found[Count.SECRETS] += sorted(leaks.places)
    return found


def _flows(cluster: Cluster) -> int:
    return len(cluster.rows(RunRow.id, RunRow.prefect_flow_run_id.is_not(None)))


def _arm(cluster: Cluster, random: Random):
    for witness in cluster.witnesses.values():
        witness.heal()
        if random.random() < FAULTY_SHARE:
            fault = random.choice(FAULTS)
            witness.arm(fault, after=witness.moment_for(fault), lag=random.uniform(0.2, 4))


def _calm(cluster: Cluster):
    for witness in cluster.witnesses.values():
        witness.come_to_rest()
    time.sleep(SETTLE_SECONDS)
    for _ in range(6):  # Each run looks for the twins of a few earlier ones.
        cluster.in_both_configs("run", "--direct")
        cluster.in_both_configs("sweep")
        if not any(unrecorded(witness, cluster.on_record()) for witness in cluster.witnesses.values()):
            break
