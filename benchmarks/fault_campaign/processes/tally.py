"""How many runs really met each kind of trouble, as opposed to being scheduled for it."""

import signal
from collections import Counter, defaultdict

from benchmarks.fault_campaign.counts import STRUCK
from benchmarks.fault_campaign.processes.installation import Installation
from benchmarks.fault_campaign.witness import OUR_TAG
from benchmarks.fault_campaign.workers import send
from canarium.evidence.tables import RunRow
from canarium.runner.phases import CANCELLED


def tally(sites: list[Installation]) -> dict[str, dict[str, int]]:
    figures = defaultdict(Counter)
    for site in sites:
        for run in site.rows(RunRow):
            witness = site.services.scenarios[run.scenario_id]
            start = run.started_at.timestamp()
            # A dead run gets its verdict later, but lived no longer than its round.
            end = min(at for at in site.round_ends if at > start)
            end = min(end, run.completed_at.timestamp()) if run.completed_at else end
            faults = witness.faults_between(start, end)
            figures["runs by store"]["PostgreSQL" if site.url else "SQLite"] += 1
            figures["runs by service"][witness.name] += 1
            figures["passes by service"][witness.name] += run.outcome == "passed"
            figures["runs by outcome"][str(run.outcome)] += 1
            figures[STRUCK].update(dict.fromkeys(witness.possible_faults, 0) | dict.fromkeys(faults, 1))
            figures["runs that met"].update(
                {"a provider fault": int(bool(faults))} | _trouble(site, run, start, end)
            )
        figures["other"].update(_other(site))
    return {title: dict(sorted(counts.items())) for title, counts in figures.items()}


def _trouble(site, run, start, end):
    commands = Counter(w.job.arguments[0] for w in site.workers if w.started < end and start < w.ended)
    is_flow = run.prefect_flow_run_id is not None

    def met(outages):
        return is_flow and any(down < end and start < up for down, up in outages)

    found = {
        "SIGKILL": run.error_class == "Crashed",
        "SIGTERM": run.hint == CANCELLED.hint,
        "a PostgreSQL outage": any(down < end and start < up for down, up in site.store_outages),
        "a competing runner": commands["run"] > 1,
        "a competing sweep": commands["sweep"] > 0,
        "Prefect, as flows": is_flow,
        "Prefect cut off": met(site.relay.outages),
        "Prefect killed": met(site.relay.prefect.outages),
        "a receiver outage": any(
            sum(run.run_id.encode() in request.body for request in receiver.requests) > 1
            for receiver in site.services.receivers
        ),
    }
    return {name: int(happened) for name, happened in found.items()}


def _other(site):
    services, agents = site.services, [worker for worker in site.workers if worker.job.work is send]
    notices = [notice["message"] + notice["title"] for notice in services.receivers[0].notices]
    return {
        "processes": len(site.workers),
        "processes killed": sum(worker.status == -signal.SIGKILL for worker in site.workers),
        "starts refused as busy": sum(w.printed(".err").count("is already running") for w in site.workers),
        "strangers' items": sum(
            not OUR_TAG.search(item) for w in services.scenarios.values() for item in w.journal[-1].items
        ),
        "leftovers still on record": len(site.on_record()),
        "notices": len(set(notices)),
        "agents' messages": len({worker.job.arguments[-1] for worker in agents}),
        "agents' messages that arrived": sum(len(witness.writes()) for witness in services.agents.values()),
        "agent processes": len(agents),
        "agent processes killed": sum(worker.status == -signal.SIGKILL for worker in agents),
    }
