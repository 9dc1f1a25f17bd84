"""Past runs: a page of them, or one with what led up to it."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import datetime
from operator import attrgetter
from typing import NamedTuple

from pydantic import BaseModel, Field

from canarium.evidence.history import RunFilter, find_runs, latest_runs, pass_before, runs_named
from canarium.evidence.leftovers import Pair
from canarium.evidence.runs import RunRecord
from canarium.reports.view import FlowStates, reading
from canarium.runner.assembly import Assembly

DEFAULT_LIMIT = 50
MAX_LIMIT = 200

_RUN_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f-]{0,27})?")


class RunsPage(BaseModel):
    runs: list[RunRecord]
    next_cursor: str | None = Field(description="Pass it as `cursor` for the next, older page.")


class Mark(NamedTuple):
    """As much of a run as a chart needs."""

    run_id: str
    started_at: datetime
    outcome: str | None
    hint: str | None
    phase_seconds: dict[str, float]
    prefect_flow_run_id: str | None

    @property
    def seconds(self) -> float:
        return sum(self.phase_seconds.values())


_MARKED = attrgetter(*Mark._fields)


def list_runs(
    assembly: Assembly,
    wanted: RunFilter | None = None,
    *,
    limit: int = DEFAULT_LIMIT,
    cursor: int | None = None,
    flow_states: FlowStates | None = None,
) -> RunsPage:
    wanted = wanted or RunFilter()
    with reading(assembly.store, flow_states) as (session, view):
        rows = find_runs(session, wanted, limit + 1, cursor)
        # A dead run has no outcome in the store until a sweep settles it.
        if dead := [name for name, run in view.dead.items() if run.outcome == wanted.outcome]:
            rows += find_runs(session, replace(wanted, outcome=None), limit + 1, cursor, among=dead)
            rows.sort(key=lambda row: (wanted.is_by_time and row.started_at, row.id), reverse=True)
        next_cursor = str(rows[limit - 1].id) if len(rows) > limit else None
        return RunsPage(runs=view.records(rows[:limit]), next_cursor=next_cursor)


def recent_marks(
    assembly: Assembly, pairs: Iterable[Pair], limit: int, flow_states: FlowStates | None = None
) -> dict[Pair, list[Mark]]:
    """Each pair's latest runs, newest first."""
    with reading(assembly.store, flow_states) as (session, view):
        return {
            pair: [Mark(*_MARKED(view.dead.get(row.run_id, row))) for row in rows]
            for pair, rows in latest_runs(session, pairs, limit, Mark._fields).items()
        }


def runs_by_id(
    assembly: Assembly, run_ids: Collection[str], flow_states: FlowStates | None = None
) -> dict[str, RunRecord]:
    with reading(assembly.store, flow_states) as (session, view):
        rows = find_runs(session, RunFilter(), len(run_ids), among=run_ids)
        return {run.run_id: run for run in view.records(rows)}


def find_run(assembly: Assembly, run_id: str, flow_states: FlowStates | None = None) -> RunRecord | None:
    """By its ID, or by eight or more of its first characters if no other run shares them."""
    if not _RUN_ID.fullmatch(run_id := run_id.strip().lower()):
        return None
    with reading(assembly.store, flow_states) as (session, view):
        rows = runs_named(session, run_id, limit=2)
        return view.records(rows)[0] if len(rows) == 1 else None


def last_pass_before(assembly: Assembly, run: RunRecord) -> RunRecord | None:
    with assembly.store.read() as session:
        passes = (pass_before(session, row) for row in runs_named(session, run.run_id))
        return next((RunRecord.model_validate(row) for row in passes if row), None)


def changes_since(earlier: RunRecord, run: RunRecord) -> list[str]:
    """What differed on our side between two runs. Nothing here points at the service."""
    changes = []
    if earlier.code_revision != run.code_revision:
        changes.append(f"the code ({earlier.code_revision} to {run.code_revision})")
    if earlier.config_revision != run.config_revision:
        changes.append("the scenario or its settings")
    moved = (name for name, place in run.tools.items() if earlier.tools.get(name, place) != place)
    return [*changes, *(f"where the tool {name} points" for name in moved)]
