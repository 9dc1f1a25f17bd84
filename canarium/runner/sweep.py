"""Settle dead runs, retry open leftovers and deliver pending notices."""

import logging
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial

from canarium.alerts.delivery import deliver_notices
from canarium.alerts.trouble import STORE_TROUBLE, open_troubles, resolve_trouble
from canarium.clients.deadline import Cancellation, Deadline, Timer
from canarium.errors import Cancelled, LeaseLost, Misconfigured, StoreError
from canarium.evidence.intents import recover_intents
from canarium.evidence.leases import Lease, acquire, live_leases
from canarium.evidence.leftovers import (
    Leftover,
    LeftoverRecord,
    LeftoverState,
    Pair,
    open_leftovers,
    pairs_with_leftovers,
    read_searches,
)
from canarium.evidence.runs import RunRecord
from canarium.evidence.store import Store, StoreGap, patiently
from canarium.evidence.trails import Searches
from canarium.evidence.unfinished import unfinished_runs
from canarium.evidence.unlisted import Unlisted
from canarium.runner import closing
from canarium.runner.assembly import Assembly
from canarium.runner.holding import probe_store, report_store_trouble, settle_dead_runs
from canarium.runner.leftovers import (
    describe,
    list_leftovers,
    plan_for,
    raise_leftover_alarms,
    sweep_lease_name,
)
from canarium.runner.pacing import side_by_side
from canarium.runner.progress import Progress
from canarium.runner.proof import Proof, note_failure
from canarium.runner.trials import with_kept_steps
from canarium.runner.turns import Turns
from canarium.runner.unlisted import reopened, review_unlisted
from canarium.scenarios.ledger import Ledger

MAX_BACKOFF = timedelta(hours=1)

_NO_PLAN = (
    "The scenario, its settings or its tool are no longer usable, perhaps after a renaming. Restore them "
    "(`canarium check` says what is missing), or remove the item by hand and run `canarium leftovers forget`."
)

log = logging.getLogger(__name__)


@dataclass
class Swept:
    settled: list[RunRecord] = field(default_factory=list)
    """Dead runs that now have their verdict."""
    closed: list[LeftoverRecord] = field(default_factory=list)
    still_open: list[LeftoverRecord] = field(default_factory=list)
    undelivered_notices: int = 0


@dataclass(frozen=True)
class SweepOptions:
    cancellation: Cancellation | None = None
    progress: Progress = field(default_factory=Progress)
    timer: Timer = field(default_factory=Timer)
    backs_off: bool = True
    """Leave a leftover alone for longer after each failed attempt."""
    seconds: float | None = None
    """A limit for each scenario, below its `cleanup_timeout`."""
    after_run: str | None = None
    """The ID of a run whose own leftover has just had its attempts."""


def sweep(assembly: Assembly, options: SweepOptions | None = None, *, skip: Collection[Pair] = ()) -> Swept:
    """Sweep every scenario but those in `skip`. A live run's item is never touched."""
    config, store, options = assembly.config, assembly.store, options or SweepOptions()
    try:
        if any(trouble.key == STORE_TROUBLE for trouble in open_troubles(config)):
            probe_store(store)
            resolve_trouble(config, store, STORE_TROUBLE)
        return _sweep_all(assembly, options, skip)
    except StoreError as error:
        if not (isinstance(error, StoreGap) and _comes_back(store, options)):
            report_store_trouble(assembly, error)
        raise


def _comes_back(store: Store, options: SweepOptions) -> bool:
    """A restart of PostgreSQL is worth no notice, and the next sweep does what this one could not."""
    try:
        with suppress(Cancelled):  # The next sweep can tell.
            patiently(partial(probe_store, store), Deadline(60, options.cancellation, options.timer))
    except StoreError:
        return False
    return True


def _sweep_all(assembly: Assembly, options: SweepOptions, skip: Collection[Pair]) -> Swept:
    swept, store = Swept(), assembly.store
    recover_intents(store)
    unlisted = review_unlisted(assembly)
    with store.read() as session:
        live = {lease.token for lease in live_leases(store, session)}
        dead = {run.pair for run in unfinished_runs(session) if run.lease_token not in live}
        pairs = (dead | pairs_with_leftovers(session) | unlisted.keys()) - set(skip)

    def sweep_pair(pair: Pair) -> None:
        if pair in dead:
            swept.settled += settle_dead_runs(assembly, *pair)
            deliver_notices(assembly.config, store)
        with suppress(Cancelled), with_kept_steps(assembly, pair[0]) as sweeper:
            swept.closed += sweep_leftovers(sweeper, pair, options, unlisted.get(pair, ()))

    for job in side_by_side((partial(sweep_pair, pair) for pair in sorted(pairs)), "sweep"):
        job.result()
    raise_leftover_alarms(assembly)
    swept.undelivered_notices = deliver_notices(assembly.config, store)
    swept.still_open = list_leftovers(assembly)
    return swept


def sweep_leftovers(
    assembly: Assembly, pair: Pair, options: SweepOptions, unlisted: Sequence[Unlisted] = ()
) -> list[LeftoverRecord]:
    """Try each of a scenario's leftovers once, and return those that closed.

    It has a lease of its own, so it never holds up a run.
    """
    closed: list[LeftoverRecord] = []
    if lease := acquire(assembly.store, sweep_lease_name(pair), "sweep"):
        with lease, suppress(LeaseLost):
            _retry(assembly, lease, pair, options, unlisted, closed)
    return closed


def _retry(
    assembly: Assembly,
    lease: Lease,
    pair: Pair,
    options: SweepOptions,
    unlisted: Sequence[Unlisted],
    closed: list[LeftoverRecord],
) -> None:
    plan, timing = plan_for(assembly, pair), assembly.settings(*pair)
    with assembly.store.read() as session:
        busy = {options.after_run, *(run.run_id for run in unfinished_runs(session))}
        leftovers = [leftover for leftover in open_leftovers(session, pair) if leftover.run_id not in busy]
        searches = read_searches(session, (pair[0], plan.profile) if plan else pair)
    now = assembly.store.now()
    due = [left for left in leftovers if not options.backs_off or _is_due(left, searches, timing.settle, now)]
    # An outage or the budget may end the sweep early, so those that have waited longest go first.
    due.sort(key=lambda left: (left.attempted_at or left.created_at, left.state is LeftoverState.POSSIBLE))
    ledgers = [Ledger(lease, leftover, is_open=True) for leftover in due]
    earlier = {}
    # Not while an item exists, or a broken delete would open them all.
    if all(left.state is LeftoverState.POSSIBLE for left in leftovers):
        found = (ledger for group in unlisted for ledger in reopened(assembly, lease, group, searches))
        earlier = {ledger.leftover.tag: ledger for ledger in found}
    seconds = min(timing.cleanup_timeout, options.seconds or timing.cleanup_timeout)
    budget, turns = Deadline(seconds, options.cancellation, options.timer), Turns()

    def attempt(ledger: Ledger) -> bool:
        """Whether the sweep should go on."""
        unproven, is_earlier = None, ledger.leftover.tag in earlier
        try:
            if plan and plan.scenario:
                proof = Proof(
                    assembly, plan, plan.scenario, ledger, searches, options.progress, is_sweep=True
                )
                unproven = proof.attempt(budget, budget, turns.aside)
            else:
                note_failure(ledger, Misconfigured(_NO_PLAN))
        finally:
            # A search that proved nothing leaves an unlisted run as it was.
            if not (is_earlier and ledger.is_open and ledger.leftover.state is LeftoverState.POSSIBLE):
                ledger.commit()
        if not ledger.is_open:
            closed.extend(describe(assembly, [ledger.leftover]))
        return budget.left > 0 and not (unproven and (unproven.is_outage or is_earlier))

    turns.take([*ledgers, *earlier.values()], attempt)
    if turns.begun:
        with assembly.store.read() as session:
            still_open = sum(left.run_id not in busy for left in open_leftovers(session, pair))
        counts = {"tried": turns.begun, "closed": len(closed), "open": still_open}
        extra = {"event": "sweep", "scenario_id": pair[0], "target_profile": pair[1], **counts}
        log.info(
            "Swept %s on %s: %s leftovers tried, %s closed, %s open.", *pair, *counts.values(), extra=extra
        )


def _is_due(leftover: Leftover, searches: Searches, settle: float, now: datetime) -> bool:
    if (tried_at := leftover.attempted_at) is None:
        return True
    if tried_at < closing.settles_at(leftover, settle) <= now:
        return True
    # A later run has got through to the service, and for the first time since: that is what it waited for.
    has_news = any(control.run_started_at > tried_at for control in searches.controls.values())
    if has_news and (leftover.hint == closing.UNPROVEN or leftover.attempts < 10):
        return True
    pause = timedelta(seconds=30 * 2 ** min(leftover.attempts, 10) if leftover.attempts > 1 else 0)
    return now >= tried_at + min(pause, MAX_BACKOFF)
