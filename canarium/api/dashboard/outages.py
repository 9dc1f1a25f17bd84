"""The canaries that are failing now, each with its story."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from canarium.api.dashboard.visit import Visit
from canarium.evidence.runs import RunRecord
from canarium.reports.canaries import ScenarioReport
from canarium.reports.history import runs_by_id
from canarium.reports.incidents import Incident


@dataclass(frozen=True)
class Outage:
    entry: ScenarioReport
    run: RunRecord
    """Its latest failure."""
    incident: Incident | None
    """None if it has never passed."""

    @property
    def failed_runs(self) -> int:
        if self.incident:
            return self.incident.failed_runs
        # A run that died is counted only once a sweep has settled it.
        return max(sum(count for outcome, count in self.entry.outcomes.items() if outcome.is_failure), 1)


def failing(entries: Iterable[ScenarioReport], incidents: Iterable[Incident]) -> list[Outage]:
    """The newest incident first, since that is the one that woke the reader. Muted ones come last."""
    of_pair = {(each.scenario_id, each.target_profile): each for each in incidents}
    outages = [
        Outage(entry, run, of_pair.get((entry.id, run.target_profile)))
        for entry in entries
        if entry.status in ("regressed", "failing") and (run := entry.evidence)
    ]
    return sorted(
        outages, key=lambda o: (o.entry.muted, -o.incident.started_at.timestamp() if o.incident else 0)
    )


def with_steps(visit: Visit, outages: Sequence[Outage]) -> list[Outage]:
    """Steps are most of a run's size, so they are read only for the outages that are shown."""
    runs = runs_by_id(visit.assembly, [outage.run.run_id for outage in outages], visit.flow_states)
    return [replace(outage, run=runs.get(outage.run.run_id, outage.run)) for outage in outages]
