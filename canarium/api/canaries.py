"""The routes under /canaries: the evidence, as JSON."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from pydantic import BaseModel

from canarium.errors import ConfigError, did_you_mean
from canarium.evidence.history import RunFilter
from canarium.evidence.runs import RunRecord
from canarium.evidence.verdicts import Outcome
from canarium.flows.states import flow_states
from canarium.reports.history import DEFAULT_LIMIT, MAX_LIMIT, RunsPage, find_run, list_runs
from canarium.reports.incidents import Incident, list_incidents
from canarium.reports.moments import parse_moment
from canarium.reports.report import Report, build_report
from canarium.reports.scenario import ScenarioDetail, scenario_detail
from canarium.reports.view import FlowStates
from canarium.runner.assembly import Assembly

Limit = Annotated[int, Query(ge=1, le=MAX_LIMIT)]
Name = Annotated[str | None, Query(max_length=200, pattern=r"^[^\x00-\x1f]*$")]
Cursor = Annotated[
    str | None, Query(pattern=r"^[0-9]{1,18}$", description="The `next_cursor` of the page before.")
]
Moment = Annotated[
    str | None, Query(max_length=200, description="An RFC 3339 time, a date, or how long ago, such as `2h`.")
]


class Incidents(BaseModel):
    incidents: list[Incident]


def target(assembly: Assembly, profile: str | None) -> str | None:
    try:
        return None if profile is None else assembly.target(profile)
    except ConfigError as error:
        raise HTTPException(404, str(error)) from None


def no_such_scenario(assembly: Assembly, scenario_id: str) -> HTTPException:
    return HTTPException(
        404, f"There is no such scenario.{did_you_mean(scenario_id, assembly.catalog.declared)}"
    )


def known_run(assembly: Assembly, run_id: str, states: FlowStates | None) -> RunRecord:
    if found := find_run(assembly, run_id, states):
        return found
    raise HTTPException(404, "There is no such run. It may have been pruned.")


def current_report(
    assembly: Assembly, limit: int = 1, profile: str | None = None, *, steps: bool = True
) -> Report:
    profile = target(assembly, profile)
    # Looked up each time, since `serve` may start or stop while this process lives.
    return build_report(
        assembly, limit=limit, profile=profile, steps=steps, flow_states=flow_states(assembly.config)
    )


def moment(assembly: Assembly, name: str, text: str | None) -> datetime | None:
    try:
        return None if text is None else parse_moment(text, assembly.store.now())
    except ValueError as error:
        raise HTTPException(400, f"{name} {error}") from None


def canary_routes(assembly: Assembly) -> APIRouter:
    router = APIRouter(prefix="/canaries")

    @router.get("/report")
    def report(limit: Limit = DEFAULT_LIMIT, profile: Name = None) -> Report:
        """Where each scenario stands on each target, what is broken or left over, and the `limit` latest runs."""
        return current_report(assembly, limit, profile)

    @router.get("/runs")
    def runs(
        scenario_id: Name = None,
        profile: Name = None,
        outcome: Outcome | None = None,
        since: Moment = None,
        until: Moment = None,
        limit: Limit = DEFAULT_LIMIT,
        cursor: Cursor = None,
    ) -> RunsPage:
        """Runs, newest first. `since` and `until` go by when a run started."""
        wanted = RunFilter(
            scenario_id=scenario_id,
            profile=profile,
            outcome=outcome,
            since=moment(assembly, "since", since),
            until=moment(assembly, "until", until),
        )
        before, states = int(cursor) if cursor else None, flow_states(assembly.config)
        return list_runs(assembly, wanted, limit=limit, cursor=before, flow_states=states)

    @router.get("/runs/{run_id}")
    def run(run_id: str) -> RunRecord:
        """One run, with its steps."""
        return known_run(assembly, run_id, flow_states(assembly.config))

    @router.get("/scenarios/{scenario_id}")
    def scenario(scenario_id: str, profile: Name = None) -> ScenarioDetail:
        """One scenario on each of its targets, with its latest incidents and runs."""
        states = flow_states(assembly.config)
        if found := scenario_detail(assembly, scenario_id, target(assembly, profile), states):
            return found
        raise no_such_scenario(assembly, scenario_id)

    @router.get("/incidents")
    def incidents(scenario_id: Name = None, profile: Name = None, limit: Limit = DEFAULT_LIMIT) -> Incidents:
        """Incidents, open or ended, newest first."""
        states = flow_states(assembly.config)
        return Incidents(
            incidents=list_incidents(assembly, scenario_id, profile, limit=limit, flow_states=states)
        )

    return router
