"""The store as it will be once a sweep has settled the runs that died. Reading never writes."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from sqlmodel import Session

from canarium.evidence.incidents import begin_incident, extend_incident, open_incidents
from canarium.evidence.leases import live_leases, this_machine
from canarium.evidence.leftovers import Pair
from canarium.evidence.runs import RunRecord, apply_verdict, find_standing
from canarium.evidence.scope import Names
from canarium.evidence.store import Store
from canarium.evidence.tables import IncidentRow, RunRow, StandingRow
from canarium.evidence.unfinished import unfinished_rows
from canarium.evidence.verdicts import Verdict
from canarium.runner.holding import presumed_verdict

FlowStates = Callable[[Collection[str]], Mapping[str, str] | None]
"""Prefect's state type (`RUNNING`, `CRASHED`, …) for these flow run IDs, or None if it cannot be reached."""

PrefectStatus = Literal["reachable", "unreachable", "not_used"]

_ENDED = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")


@dataclass
class View:
    prefect: PrefectStatus
    running: dict[str, str] = field(default_factory=dict)
    """Each live run's ID and profile."""
    dead: dict[str, RunRow] = field(default_factory=dict)
    standings: dict[Pair, StandingRow] = field(default_factory=dict)
    """Those that a dead run changes."""
    incidents: dict[Pair, IncidentRow] = field(default_factory=dict)
    """Likewise."""

    def records(self, rows: Iterable[RunRow]) -> list[RunRecord]:
        return [RunRecord.model_validate(self.dead.get(row.run_id, row)) for row in rows]

    def open_incidents(self, session: Session, names: Names = None) -> list[IncidentRow]:
        """Oldest first."""
        rows = {pair_of(row): row for row in open_incidents(session, names)} | self.incidents
        return [row for row in rows.values() if names is None or row.scenario_id in names]


def pair_of(row: RunRow | StandingRow | IncidentRow) -> Pair:
    return row.scenario_id, row.target_profile


@contextmanager
def reading(store: Store, flow_states: FlowStates | None) -> Iterator[tuple[Session, View]]:
    """One consistent look at the store, and what the dead runs change in it."""
    states, prefect = _ask_prefect(store, flow_states)
    with store.read() as session:
        yield session, _view_of(store, session, states, prefect)


def _ask_prefect(store: Store, flow_states: FlowStates | None) -> tuple[Mapping[str, str], PrefectStatus]:
    """Asked outside any transaction, and before the rows are read: a flow that ended has its verdict by then."""
    if flow_states is None:
        return {}, "not_used"
    with store.read() as session:
        ids = [run.prefect_flow_run_id for run in unfinished_rows(session) if run.prefect_flow_run_id]
    states = flow_states(ids)
    return ({}, "unreachable") if states is None else (states, "reachable")


def _view_of(store: Store, session: Session, states: Mapping[str, str], prefect: PrefectStatus) -> View:
    view, runs = View(prefect), unfinished_rows(session)
    leases = {lease.token: lease for lease in live_leases(store, session)} if runs else {}
    for run in runs:
        lease = leases.get(run.lease_token)
        # A process that we can see alive outranks Prefect, which calls a run crashed when its worker dies.
        if lease and (
            lease.machine == this_machine() or states.get(run.prefect_flow_run_id or "") not in _ENDED
        ):
            view.running[run.run_id] = run.target_profile
        else:
            _bury(view, session, run.twin(), presumed_verdict(store, session, run))
    return view


def _bury(view: View, session: Session, run: RunRow, verdict: Verdict) -> None:
    """Give a copy of a dead run its verdict, and follow it through copies of what that changes."""
    pair, at = pair_of(run), run.started_at
    standing = view.standings.get(pair) or find_standing(session, *pair)
    standing = standing or StandingRow(scenario_id=pair[0], target_profile=pair[1], watched_since=at)
    view.dead[run.run_id], view.standings[pair] = run, standing.twin()
    apply_verdict(run, view.standings[pair], verdict, at)
    if run.starts_regression:
        view.incidents[pair] = begin_incident(run, standing.last_passed_at, at)
    for incident in [] if run.starts_regression else view.open_incidents(session, [run.scenario_id]):
        if pair_of(incident) == pair:
            view.incidents[pair] = incident.twin()
            extend_incident(view.incidents[pair], run, at)
