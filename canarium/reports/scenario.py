"""All that the evidence says of one scenario."""

from pydantic import BaseModel, Field

from canarium.evidence.history import RunFilter
from canarium.evidence.leftovers import LeftoverRecord
from canarium.evidence.runs import RunRecord
from canarium.reports.canaries import ScenarioReport, read_canaries
from canarium.reports.history import list_runs
from canarium.reports.incidents import Incident, list_incidents
from canarium.reports.leftovers import read_leftovers
from canarium.reports.view import FlowStates, reading
from canarium.runner.assembly import Assembly

RECENT = 10


class ScenarioDetail(BaseModel):
    id: str
    summary: str
    targets: list[ScenarioReport]
    incidents: list[Incident] = Field(description=f"The latest {RECENT}, open or ended.")
    leftovers: list[LeftoverRecord]
    recent_runs: list[RunRecord]


def summary_of(assembly: Assembly, scenario_id: str) -> str:
    implementation = assembly.catalog.scenarios.get(scenario_id)
    return implementation.summary if implementation else ""


def scenario_detail(
    assembly: Assembly,
    scenario_id: str,
    profile: str | None = None,
    flow_states: FlowStates | None = None,
) -> ScenarioDetail | None:
    """None if it is neither declared nor on record."""
    with reading(assembly.store, flow_states) as (session, view):
        targets = read_canaries(assembly, session, view, [scenario_id], profile, steps=True).entries
        leftovers = read_leftovers(assembly, session, view, scenario_id, profile)
    if not targets:
        return None
    wanted = RunFilter(scenario_id=scenario_id, profile=profile)
    return ScenarioDetail(
        id=scenario_id,
        summary=summary_of(assembly, scenario_id),
        targets=targets,
        incidents=list_incidents(assembly, scenario_id, profile, limit=RECENT, flow_states=flow_states),
        leftovers=leftovers,
        recent_runs=list_runs(assembly, wanted, limit=RECENT, flow_states=flow_states).runs,
    )
