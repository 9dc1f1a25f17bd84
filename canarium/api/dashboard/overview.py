"""The pages about all canaries: the front page, the incidents and the leftovers."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from fastapi import Response

from canarium.actions.capabilities import Capabilities, State
from canarium.api.canaries import target
from canarium.api.dashboard.charts import STRIP_RUNS, strip
from canarium.api.dashboard.finding import Search, labels_of
from canarium.api.dashboard.outages import failing, with_steps
from canarium.api.dashboard.paging import paged
from canarium.api.dashboard.visit import Visit
from canarium.api.states import severity
from canarium.evidence.unlisted import count_unlisted
from canarium.reports.canaries import ScenarioReport
from canarium.reports.capabilities import CapabilityResolver
from canarium.reports.history import recent_marks
from canarium.reports.incidents import Incident, list_recoveries
from canarium.reports.scenario import summary_of
from canarium.runner.leftovers import group_leftovers

MAX_ROWS, MIN_ROWS, MAX_CELLS = 50, 5, 150
MAX_LABELS = 200
FRONT_INCIDENTS, FRONT_RECOVERIES, FRONT_LEFTOVERS = 10, 3, 3
INCIDENTS, LEFTOVER_GROUPS = 50, 20


@dataclass(frozen=True)
class Row:
    id: str
    summary: str
    cells: dict[str, ScenarioReport]
    """By profile."""


def overview_page(visit: Visit, resolver: CapabilityResolver, search: Search, number: int) -> Response:
    report = visit.report()
    found = _found(visit, report.scenarios, search)
    selected = [entry for entry in report.scenarios if entry.selected]
    targets = [search.profile] if search.profile else report.summary.targets
    size = min(max(MAX_CELLS // max(len(targets), 1), MIN_ROWS), MAX_ROWS)
    rows = paged(_rows(visit, [e for e in selected if e.target_profile in targets], found), number, size)
    pairs = [(row.id, profile) for row in rows.items for profile in row.cells]
    marks = recent_marks(visit.assembly, pairs, STRIP_RUNS, visit.flow_states)
    broken, yesterday = failing(found, report.incidents), report.summary.generated_at - timedelta(days=1)
    recent = _recovered(visit, found, FRONT_RECOVERIES)
    return visit.page(
        "overview.html",
        report=report,
        search=search,
        broken=len(broken),
        outages=with_steps(visit, broken[:FRONT_INCIDENTS]),
        recovered=[each for each in recent if each.ended_at and each.ended_at > yesterday],
        leftovers=paged(group_leftovers(report.leftovers), 1, FRONT_LEFTOVERS),
        paused=[entry for entry in selected if entry.paused],
        unavailable=_unavailable(visit.capabilities(resolver)),
        rows=rows,
        targets=targets,
        strips={pair: strip(runs) for pair, runs in marks.items()},
        labels=sorted({label for entry in selected for label in labels_of(entry)})[:MAX_LABELS],
    )


def incidents_page(visit: Visit, search: Search, number: int) -> Response:
    canaries = visit.canaries()
    found = _found(visit, canaries.entries, search)
    broken = paged(failing(found, canaries.incidents), number, INCIDENTS)
    return visit.page(
        "incidents.html",
        search=search,
        broken=broken,
        outages=with_steps(visit, broken.items),
        recovered=_recovered(visit, found, INCIDENTS),
    )


def leftovers_page(visit: Visit, number: int) -> Response:
    leftovers = visit.leftovers()
    groups = paged(group_leftovers(leftovers), number, LEFTOVER_GROUPS)
    with visit.assembly.store.read() as session:
        unlisted = count_unlisted(session)
    return visit.page("leftovers.html", total=len(leftovers), groups=groups, unlisted=unlisted)


def _found(visit: Visit, entries: Sequence[ScenarioReport], search: Search) -> list[ScenarioReport]:
    target(visit.assembly, search.profile or None)
    selected = (entry for entry in entries if entry.selected)
    return [
        entry
        for entry in selected
        if not search or search.matches(entry, summary_of(visit.assembly, entry.id))
    ]


def _rows(visit: Visit, entries: Sequence[ScenarioReport], found: Sequence[ScenarioReport]) -> list[Row]:
    """The worst first. A canary that was found on one target is shown on all, since the contrast is a clue."""
    cells: dict[str, dict[str, ScenarioReport]] = defaultdict(dict)
    for entry in entries:
        cells[entry.id][entry.target_profile or ""] = entry
    names = dict.fromkeys(entry.id for entry in sorted(found, key=severity))
    return [Row(name, summary_of(visit.assembly, name), cells[name]) for name in names]


def _recovered(visit: Visit, found: Sequence[ScenarioReport], limit: int) -> list[Incident]:
    return list_recoveries(visit.assembly, {(entry.id, entry.target_profile or "") for entry in found}, limit)


def _unavailable(capabilities: Capabilities) -> dict[str, set[str]]:
    """The IDs of those that are unavailable in some workspace, by reason."""
    found = defaultdict(set)
    for snapshot in capabilities.workspaces:
        for capability in snapshot.capabilities:
            if capability.status is State.UNAVAILABLE:
                found[capability.reason].add(capability.id)
    return dict(found)
