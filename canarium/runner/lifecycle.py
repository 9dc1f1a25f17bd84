"""The life of a run: its lease and its row, then its phases, then its verdict and what follows from it."""

import threading
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from sqlmodel import Session

from canarium.alerts.delivery import deliver_notices
from canarium.alerts.raising import conclude
from canarium.alerts.trouble import STORE_TROUBLE, resolve_trouble
from canarium.clients.deadline import Deadline
from canarium.errors import CanariumError, Cancelled, LeaseLost, StoreError
from canarium.evidence.leases import Lease, purpose_of
from canarium.evidence.leftovers import Leftover, LeftoverState, count_leftovers, read_searches, save_searches
from canarium.evidence.runs import RunRecord, save_run
from canarium.evidence.store import make_state_dir, patiently
from canarium.evidence.tables import RunRow
from canarium.evidence.trails import Searches
from canarium.evidence.unfinished import run_since, unfinished_runs
from canarium.evidence.verdicts import Phase, Verdict
from canarium.runner import holding
from canarium.runner.assembly import Assembly
from canarium.runner.phases import OpenRun as OpenRun
from canarium.runner.phases import RunOptions as RunOptions
from canarium.runner.phases import config_trouble
from canarium.runner.plans import Plan
from canarium.runner.proof import Proof, new_tag
from canarium.runner.revisions import code_revision, config_revision, tool_revisions
from canarium.runner.sweep import SweepOptions, sweep_leftovers
from canarium.runner.tracing import trace_run
from canarium.scenarios.ledger import Ledger

SWEEP_SECONDS = 30
"""The most that a run spends on earlier runs' leftovers."""

_SETTLING_SECONDS = 30
_RETRY_SECONDS = 2


class AlreadyRunning(CanariumError):
    """Another process is running the scenario on this profile, so nothing was started."""


class Superseded(AlreadyRunning):
    """Another process has made the run that was due."""


class Repeated(AlreadyRunning):
    """Another worker was given the same flow run, and this is its run."""

    def __init__(self, run: RunRecord) -> None:
        super().__init__(f"Another worker has made this run of {run.scenario_id}.")
        self.run = run


def run_scenario(assembly: Assembly, plan: Plan, options: RunOptions | None = None) -> RunRecord | None:
    """Like `make_run`, but returns None if the scenario is running already."""
    try:
        return make_run(assembly, plan, options)
    except AlreadyRunning:
        return None


def make_run(assembly: Assembly, plan: Plan, options: RunOptions | None) -> RunRecord:
    """Run one scenario to its verdict, without Prefect."""
    with open_run(assembly, plan, options) as run:
        run.exercise()
        run.verify()
    return run.record


@contextmanager
def open_run(assembly: Assembly, plan: Plan, options: RunOptions | None = None) -> Iterator[OpenRun]:
    """However the block ends, cleanup is completed and the verdict is stored.

    Raises `AlreadyRunning`, or `StoreError` if not even the run's row can be written.
    """
    life = _Life(assembly, plan, options or RunOptions())
    run = life.begin()
    try:
        yield run
    finally:
        life.end(run)


class _Life:
    def __init__(self, assembly: Assembly, plan: Plan, options: RunOptions) -> None:
        self.assembly, self.plan, self.options = assembly, plan, options
        self.pair = (plan.scenario_id, plan.profile)
        self.searches, self.leftovers = Searches(), Counter[str]()
        self._offered: Lease | None = None
        """The lease of a transaction that may have been stored although its answer was lost."""
        self.row = RunRow(
            run_id=str(uuid.uuid4()),
            scenario_id=plan.scenario_id,
            target_profile=plan.profile,
            action_ids=list(plan.action_ids),
            evidence_kind=plan.evidence_kind,
            code_revision=code_revision(plan),
            config_revision=config_revision(assembly.config, assembly.tools, plan),
            tools=tool_revisions(assembly.config, plan.tools),
            lease_token="",
            prefect_flow_run_id=options.prefect_flow_run_id,
            started_at=assembly.store.now(),
            phase=Phase.EXERCISE,
        )

    def begin(self) -> OpenRun:
        assembly, plan, row = self.assembly, self.plan, self.row
        try:
            self.lease = patiently(self._take_lease, Deadline(60, timer=self.options.timer)).__enter__()
        except StoreError as error:
            holding.report_store_trouble(assembly, error)
            raise
        except AlreadyRunning:
            self.options.progress.busy(plan.scenario_id)
            raise
        leftover = Leftover(
            tag=new_tag(),
            run_id=row.run_id,
            scenario_id=plan.scenario_id,
            target_profile=plan.profile,
            created_at=row.started_at,
            written_at=row.started_at,
        )
        self.ledger, proof = Ledger(self.lease, leftover, is_open=False), None
        if plan.scenario:
            progress = self.options.progress
            proof = Proof(assembly, plan, plan.scenario, self.ledger, self.searches, progress, is_sweep=False)
        return OpenRun(assembly, plan, self.options, row, proof, self._stuck_items)

    def end(self, run: OpenRun) -> None:
        config, store = self.assembly.config, self.assembly.store
        try:
            verdict = run.conclude()
            is_stored = self._store(run, verdict)
        finally:
            self.lease.stop_renewing()
        holding.log_verdict(run.record)
        self.options.progress.finished(run.record)
        if not is_stored:
            return
        over = [] if run.met_store_trouble else [STORE_TROUBLE]
        if verdict.outcome.is_evidence:
            over += [holding.lease_trouble(*self.pair), config_trouble(self.plan)]
        resolve_trouble(config, store, *over)
        with suppress(StoreError):  # All that they work from is stored, and the next sweep takes it up.
            deliver_notices(config, store, self.pair)
            if (self.leftovers or run.found_a_twin) and not run.met_an_outage:
                self._sweep(backs_off=not self.row.is_recovery)
        trace_run(run.record)

    def _take_lease(self) -> Lease:
        """A live run wins at once. One of this same flow run is waited for, as is whoever only records a verdict."""
        patience, store = Deadline(_SETTLING_SECONDS), self.assembly.store
        if self._offered:
            with suppress(LeaseLost):
                self._offered.renew()
                return self._offered
        while not (lease := holding.hold(self.assembly, *self.pair, "run", self._open)):
            is_running = purpose_of(store, holding.lease_name(*self.pair)) == "run"
            with store.read() as session:
                gives_up = (is_running or patience.left <= 0) and not self._twin(session)
            if gives_up or self.options.cancellation.requested:
                raise AlreadyRunning(f"{self.plan.scenario_id} is running already on {self.plan.profile}.")
            time.sleep(0.1)
        return lease

    def _open(self, lease: Lease, session: Session) -> None:
        if twin := self._twin(session):
            raise Repeated(RunRecord.model_validate(twin))
        if self.options.due_at and run_since(session, self.pair, self.options.due_at):
            raise Superseded(f"Another process has made this run of {self.plan.scenario_id}.")
        if self.plan.scenario and not self.plan.scenario.read_only:
            self.searches = read_searches(session, self.pair)
            self.leftovers = count_leftovers(session, self.pair)
        row = self.row
        row.id, row.lease_token, row.started_at = None, lease.token, self.assembly.store.now()
        row.id, self._offered = save_run(session, row), lease

    def _twin(self, session: Session) -> RunRow | None:
        run = run_since(session, self.pair, self.options.taken_at) if self.options.taken_at else None
        return run if run and run.prefect_flow_run_id == self.options.prefect_flow_run_id else None

    def _stuck_items(self) -> int:
        """At the limit the run would only fail, so it may as well see first whether they can go now."""
        if self.leftovers[LeftoverState.EXISTS] >= self.plan.run_settings.max_leftovers:
            self._sweep(backs_off=False)
            with self.assembly.store.read() as session:
                self.leftovers = count_leftovers(session, self.pair)
        return self.leftovers[LeftoverState.EXISTS]

    def _sweep(self, *, backs_off: bool) -> None:
        options = SweepOptions(
            cancellation=self.options.cancellation,
            progress=self.options.progress,
            timer=self.options.timer,
            backs_off=backs_off,
            seconds=SWEEP_SECONDS,
            after_run=self.row.run_id,
        )
        with suppress(Cancelled):
            sweep_leftovers(self.assembly, self.pair, options)

    def _store(self, run: OpenRun, verdict: Verdict) -> bool:
        """Commit the verdict, or make the run `skipped`. Either way it gets its `record`."""
        assembly = self.assembly
        try:
            patiently(partial(self._commit, run, verdict), Deadline(60, timer=self.options.timer))
        except LeaseLost:
            verdict = holding.LEASE_WAS_LOST
            with suppress(StoreError):
                with assembly.store.read() as session:
                    is_news = any(other.run_id == self.row.run_id for other in unfinished_runs(session))
                if is_news:
                    holding.report_lost_lease(assembly, *self.pair)
        except StoreError as error:
            verdict = holding.stopped_by(error)
            with suppress(OSError, StoreError):
                make_state_dir(assembly.store.state_dir)  # With PostgreSQL, nothing may have needed it yet.
                holding.unrecorded(assembly.store, self.row.run_id).touch()
            holding.report_store_trouble(assembly, error)
            threading.Thread(
                target=self._store_late, args=(run,), name="canarium-verdict", daemon=True
            ).start()
        else:
            run.record = RunRecord.model_validate(self.row)
            return True
        unstored = {"outcome": verdict.outcome, "hint": verdict.hint, "completed_at": assembly.store.now()}
        nothing = dict.fromkeys(("error_class", "failed_phase")) | {"steps": run.steps}
        flags = dict.fromkeys(("is_establishment_failure", "starts_regression", "is_recovery"), False)
        run.record = RunRecord.model_validate(self.row.model_dump() | unstored | nothing | flags)
        return False

    def _store_late(self, run: OpenRun) -> None:
        """For as long as this process lives, so that another machine does not take the run for crashed."""
        while self.assembly.config.state_dir.parent.exists():
            time.sleep(_RETRY_SECONDS)
            with suppress(StoreError):
                with suppress(LeaseLost):
                    self._commit(run, holding.STORE_WAS_DOWN)
                    holding.unrecorded(self.assembly.store, self.row.run_id).unlink(missing_ok=True)
                return

    def _commit(self, run: OpenRun, verdict: Verdict) -> None:
        def judge(session: Session) -> None:
            run.fill_row()
            conclude(self.assembly.config, session, self.row, verdict, self.assembly.store.now())
            save_run(session, self.row)
            if self.searches != Searches():
                save_searches(session, self.pair, self.searches)

        try:
            self.ledger.commit(judge, release=True)
        except LeaseLost:
            # An earlier try may have released it, if that was stored although its answer was lost.
            with self.assembly.store.read() as session:
                stored, ours = session.get(RunRow, self.row.id), (self.row.completed_at, self.row.outcome)
                if not (stored and stored.completed_at and (stored.completed_at, stored.outcome) == ours):
                    raise
