"""Which address shows which page."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BeforeValidator

from canarium.api.canaries import Cursor, Name, moment
from canarium.api.dashboard.badge import badge
from canarium.api.dashboard.finding import Search, StatusFilter
from canarium.api.dashboard.overview import incidents_page, leftovers_page, overview_page
from canarium.api.dashboard.run import run_page
from canarium.api.dashboard.scenario import scenario_page
from canarium.api.dashboard.visit import Visit
from canarium.evidence.history import RunFilter
from canarium.evidence.verdicts import Outcome
from canarium.reports.capabilities import CapabilityResolver

# A form sends the fields that were left empty, too.
_Blank = BeforeValidator(lambda value: value or None)
PageNumber = Annotated[int, Query(ge=1, le=1_000_000)]


def _search(
    q: Name = None,
    label: Name = None,
    profile: Name = None,
    status: Annotated[StatusFilter | None, _Blank] = None,
) -> Search:
    return Search((q or "").strip(), label or "", profile or "", status or "")


def _visit(request: Request, refresh: Annotated[int | None, Query(ge=10, le=3600)] = None) -> Visit:
    return Visit(request.app.state.assembly, request, refresh)


Visiting = Annotated[Visit, Depends(_visit)]
Searching = Annotated[Search, Depends(_search)]


def dashboard_routes(resolver: CapabilityResolver) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    @router.get("/")
    def overview(visit: Visiting, search: Searching, page: PageNumber = 1) -> Response:
        return overview_page(visit, resolver, search, page)

    @router.get("/incidents")
    def incidents(visit: Visiting, search: Searching, page: PageNumber = 1) -> Response:
        return incidents_page(visit, search, page)

    @router.get("/leftovers")
    def leftovers(visit: Visiting, page: PageNumber = 1) -> Response:
        return leftovers_page(visit, page)

    @router.get("/scenarios/{scenario_id}")
    def scenario(
        visit: Visiting,
        scenario_id: str,
        profile: Name = None,
        outcome: Annotated[Outcome | None, _Blank] = None,
        since: Name = None,
        until: Name = None,
        cursor: Cursor = None,
    ) -> Response:
        wanted = RunFilter(
            scenario_id=scenario_id,
            profile=profile or None,
            outcome=outcome,
            since=moment(visit.assembly, "since", since or None),
            until=moment(visit.assembly, "until", until or None),
        )
        return scenario_page(visit, scenario_id, wanted, int(cursor) if cursor else None)

    @router.get("/scenarios/{scenario_id}/badge.svg")
    def scenario_badge(visit: Visiting, scenario_id: str, profile: Name = None) -> Response:
        return badge(visit, scenario_id, profile or None)

    @router.get("/runs/{run_id}")
    def run(visit: Visiting, run_id: str) -> Response:
        return run_page(visit, run_id)

    return router
