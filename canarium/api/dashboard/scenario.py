"""The page of one scenario."""

from fastapi import Response

from canarium.api.dashboard.charts import CHART_RUNS, Trends
from canarium.api.dashboard.outages import failing, with_steps
from canarium.api.dashboard.visit import Visit
from canarium.api.states import severity
from canarium.evidence.history import RunFilter
from canarium.evidence.mutes import mute_of
from canarium.reports.history import list_runs, recent_marks
from canarium.reports.incidents import list_incidents
from canarium.reports.scenario import summary_of
from canarium.reports.uptime import daily_uptime
from canarium.runner.leftovers import group_leftovers

HISTORY_RUNS = 25
PAST_INCIDENTS = 20


def scenario_page(visit: Visit, scenario_id: str, wanted: RunFilter, cursor: int | None) -> Response:
    """Of one target at a time: the one that is asked for, or else the worst. The history may span them all."""
    assembly, canaries, states = visit.assembly, visit.canaries(scenario_id), visit.flow_states
    shown = canaries.on(wanted.profile)
    # None for a profile that is a target no more. An old notice may link to it, and its runs are on record.
    entry = min(shown, key=severity, default=None)
    profile = (entry.target_profile if entry else wanted.profile) or ""
    with assembly.store.read() as session:
        days = daily_uptime(session, scenario_id, profile, canaries.now)
    (marks,) = recent_marks(assembly, [(scenario_id, profile)], CHART_RUNS, states).values()
    incidents = list_incidents(
        assembly, scenario_id, wanted.profile, limit=PAST_INCIDENTS, flow_states=states
    )
    prefect = visit.prefect if canaries.prefect == "reachable" else None
    return visit.page(
        "scenario.html",
        id=scenario_id,
        summary=summary_of(assembly, scenario_id),
        entries=canaries.entries,
        entry=entry,
        profile=profile,
        settings=assembly.settings(scenario_id, profile),
        mute=mute_of(canaries.mutes, scenario_id, profile),
        outages=with_steps(visit, failing(shown, canaries.incidents)),
        leftovers=group_leftovers(visit.leftovers(scenario_id, wanted.profile)),
        trends=Trends(days, marks[::-1]),
        recovered=[incident for incident in incidents if incident.ended_at],
        wanted=wanted,
        history=list_runs(assembly, wanted, limit=HISTORY_RUNS, cursor=cursor, flow_states=states),
        deployment=prefect and prefect.deployment(assembly.config, scenario_id, profile),
    )
