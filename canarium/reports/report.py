"""What the evidence says now. Reading never writes, and takes no longer as history grows."""

from datetime import datetime

from pydantic import BaseModel, Field

from canarium.alerts.backlog import backlog
from canarium.alerts.journal import Trouble
from canarium.alerts.trouble import open_troubles
from canarium.evidence.history import RunFilter, find_runs
from canarium.evidence.leftovers import LeftoverRecord
from canarium.evidence.mutes import Mute
from canarium.evidence.runs import RunRecord
from canarium.reports.canaries import ScenarioReport, read_canaries
from canarium.reports.history import DEFAULT_LIMIT
from canarium.reports.incidents import Incident
from canarium.reports.leftovers import read_leftovers
from canarium.reports.view import FlowStates, PrefectStatus, reading
from canarium.runner.assembly import Assembly
from canarium.runner.schedule_status import schedule_status


class Summary(BaseModel):
    """Where it counts scenarios, it counts one for each target that selects it."""

    healthy: bool = Field(
        description="Every selected scenario has a fresh pass, and no leftover raises an alarm."
    )
    enabled: bool
    target_profile: str | None = Field(description="The first of `targets`.")
    targets: list[str]
    generated_at: datetime
    declared_scenarios: int
    selected_scenarios: int
    passing: int
    stale: int
    unproven: int = Field(description="Selected, but never run or only declared.")
    establishment_failures: int
    unresolved_regressions: int
    open_leftovers: int
    undelivered_notices: int
    set_aside_notices: int = Field(description="Those of them that a destination refuses.")
    running: int
    prefect: PrefectStatus
    schedule_lateness_seconds: float | None = Field(description="How long the oldest due run has waited.")


class Report(BaseModel):
    summary: Summary
    scenarios: list[ScenarioReport] = Field(description="A scenario has one entry for each of its targets.")
    incidents: list[Incident] = Field(description="The open ones of selected scenarios, oldest first.")
    establishment_failures: list[RunRecord]
    unresolved_regressions: list[RunRecord]
    leftovers: list[LeftoverRecord] = Field(description="Those of runs that have ended.")
    mutes: list[Mute]
    troubles: list[Trouble] = Field(description="What is wrong with Canarium itself.")
    recent_runs: list[RunRecord]


def build_report(
    assembly: Assembly,
    *,
    limit: int = DEFAULT_LIMIT,
    profile: str | None = None,
    steps: bool = True,
    flow_states: FlowStates | None = None,
) -> Report:
    """Of every target, or of `profile` alone. Without `steps` it is quicker, and its runs may lack theirs."""
    config = assembly.config
    with reading(assembly.store, flow_states) as (session, view):
        canaries = read_canaries(assembly, session, view, profile=profile, steps=steps)
        recent = view.records(find_runs(session, RunFilter(profile=profile), limit))
        leftovers = read_leftovers(assembly, session, view, profile=profile)
        notices = backlog(config, session, canaries.now)

    selected = [scenario for scenario in canaries.entries if scenario.selected]
    regressions = [s.evidence for s in selected if s.evidence and s.status == "regressed"]
    never_passed = [s.evidence for s in selected if s.evidence and s.status == "failing"]
    passing = sum(scenario.status == "passing" for scenario in selected)
    summary = Summary(
        healthy=passing == len(selected) and not any(left.raises_alarm for left in leftovers),
        enabled=config.canary.enabled,
        target_profile=next(iter(canaries.targets), None),
        targets=canaries.targets,
        generated_at=canaries.now,
        declared_scenarios=len(assembly.catalog.declared),
        selected_scenarios=len(selected),
        passing=passing,
        stale=sum(scenario.stale for scenario in selected),
        unproven=sum(scenario.status in ("never_run", "not_established") for scenario in selected),
        establishment_failures=len(never_passed),
        unresolved_regressions=len(regressions),
        open_leftovers=len(leftovers),
        undelivered_notices=notices.undelivered,
        set_aside_notices=notices.set_aside,
        running=sum(profile in (None, on) for on in view.running.values()),
        prefect=view.prefect,
        schedule_lateness_seconds=schedule_status(config).lateness_seconds,
    )
    return Report(
        summary=summary,
        scenarios=canaries.entries,
        incidents=canaries.incidents,
        establishment_failures=never_passed,
        unresolved_regressions=regressions,
        leftovers=leftovers,
        mutes=canaries.mutes,
        troubles=open_troubles(config),
        recent_runs=recent,
    )
