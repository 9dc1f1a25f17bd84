"""Where each canary stands. A canary is one scenario on one target."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field
from sqlmodel import Session

from canarium.evidence.history import standing_runs
from canarium.evidence.leftovers import Pair
from canarium.evidence.mutes import Mute, active_mutes, mute_of
from canarium.evidence.runs import RunRecord, standings
from canarium.evidence.scope import Names
from canarium.evidence.staleness import next_due
from canarium.evidence.tables import StandingRow
from canarium.evidence.verdicts import EvidenceKind, Outcome
from canarium.reports.incidents import Incident, incident_of
from canarium.reports.uptime import NO_UPTIME, Uptime, uptimes
from canarium.reports.view import PrefectStatus, View, pair_of
from canarium.runner.assembly import Assembly
from canarium.runner.freshness import is_overdue
from canarium.runner.schedule_status import ScheduleStatus, schedule_status

Status = Literal["regressed", "failing", "stale", "passing", "not_established", "never_run"]


class ScenarioReport(BaseModel):
    """One scenario on one target."""

    id: str
    target_profile: str | None = Field(description="Null if the config has no target.")
    action_ids: list[str]
    evidence_kind: EvidenceKind
    selected: bool
    stale: bool
    status: Status = Field(description="`failing` means that it has never passed.")
    paused: bool = Field(description="The operator has paused its schedule in Prefect.")
    muted: bool
    labels: dict[str, str]
    runbook: str | None
    next_due_at: datetime | None = Field(description="Null unless it is scheduled.")
    last_passed_at: datetime | None
    latest_runs: list[RunRecord] = Field(description="The latest finished run on each profile, newest first.")
    evidence: RunRecord | None = Field(description="The latest pass or failure on this target.")
    uptime: dict[str, Uptime] = Field(description="Over `24h`, `7d` and `30d`.")
    outcomes: dict[Outcome, int] = Field(description="How many runs have ever ended in each way.")


@dataclass(frozen=True)
class Canaries:
    now: datetime
    prefect: PrefectStatus
    targets: list[str]
    entries: list[ScenarioReport]
    incidents: list[Incident]
    """The open ones of selected scenarios, oldest first."""
    mutes: list[Mute]

    def on(self, profile: str | None) -> list[ScenarioReport]:
        """None stands for every target."""
        return [entry for entry in self.entries if profile in (None, entry.target_profile)]


@dataclass(frozen=True)
class _Facts:
    now: datetime
    standings: dict[str, dict[str, StandingRow]]
    """By scenario, then by profile."""
    runs: dict[str, RunRecord]
    uptimes: dict[Pair, dict[str, Uptime]]
    mutes: list[Mute]
    schedule: ScheduleStatus


def read_canaries(
    assembly: Assembly,
    session: Session,
    view: View,
    names: Names = None,
    profile: str | None = None,
    *,
    steps: bool,
) -> Canaries:
    """`names` and `profile` narrow them down. Without `steps` it is quicker, and runs may lack theirs."""
    targets = list(assembly.targets) if profile is None else [assembly.target(profile)]
    now = assembly.store.now()
    current = {pair_of(standing): standing for standing in standings(session, names)} | view.standings
    runs = [*standing_runs(session, names, steps=steps), *view.records(view.dead.values())]
    facts = _Facts(
        now,
        defaultdict(dict),
        {run.run_id: run for run in runs},
        uptimes(session, current.values(), now, names),
        active_mutes(session, now),
        schedule_status(assembly.config),
    )
    for (name, on), standing in current.items():
        facts.standings[name][on] = standing
    entries = [
        _scenario(assembly, facts, name, target)
        for name in sorted({*assembly.catalog.declared, *facts.standings})
        if names is None or name in names
        for target in _targets_of(assembly, facts, name, targets)
    ]
    incidents = [
        incident_of(row, facts.mutes)
        for row in view.open_incidents(session, names)
        if row.target_profile in targets and assembly.is_watched(*pair_of(row))
    ]
    mutes = [mute for mute in facts.mutes if profile is None or mute.profile in (None, profile)]
    return Canaries(now, view.prefect, targets, entries, incidents, mutes)


def _targets_of(assembly: Assembly, facts: _Facts, name: str, targets: list[str]) -> list[str]:
    """Where it is selected. Failing that, where it has run, or else the first target."""
    return (
        [target for target in targets if assembly.is_watched(name, target)]
        or [target for target in targets if target in facts.standings[name]]
        or targets[:1]
        or [""]
    )


def _scenario(assembly: Assembly, facts: _Facts, name: str, profile: str) -> ScenarioReport:
    pair, everywhere = (name, profile), facts.standings[name]
    latest = [facts.runs[s.latest_run_id] for s in everywhere.values() if s.latest_run_id in facts.runs]
    latest.sort(key=lambda run: run.started_at, reverse=True)
    standing = everywhere.get(profile)
    evidence = facts.runs.get(standing.evidence_run_id or "") if standing else None
    stale = standing is not None and is_overdue(assembly, standing, facts.now)
    implementation = assembly.catalog.scenarios.get(name)

    status: Status
    if evidence and evidence.outcome is not Outcome.PASSED:
        status = "regressed" if evidence.is_regression else "failing"
    elif stale:
        status = "stale"
    elif implementation is None:
        status = "not_established"
    else:
        status = "passing" if evidence else "never_run"

    settings, selected = assembly.settings(*pair), assembly.is_watched(*pair)
    scheduled = assembly.config.canary.enabled and selected
    paused = scheduled and pair in facts.schedule.paused
    return ScenarioReport(
        id=name,
        target_profile=profile or None,
        action_ids=list(assembly.catalog.declared.get(name, latest[0].action_ids if latest else ())),
        evidence_kind=implementation.evidence_kind if implementation else EvidenceKind.OPERATIONAL,
        selected=selected,
        stale=stale,
        status=status,
        paused=paused,
        muted=mute_of(facts.mutes, *pair) is not None,
        labels=settings.labels,
        runbook=settings.runbook,
        next_due_at=next_due(settings, facts.now) if scheduled and not paused else None,
        last_passed_at=standing.last_passed_at if standing else None,
        latest_runs=latest,
        evidence=evidence,
        uptime=facts.uptimes.get(pair, NO_UPTIME),
        outcomes={outcome: standing.outcomes.get(outcome, 0) if standing else 0 for outcome in Outcome},
    )
