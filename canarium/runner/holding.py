"""Taking a scenario's lease. Whoever holds it knows that any unfinished run of the scenario is over."""

import logging
from collections.abc import Callable
from pathlib import Path

from sqlmodel import Session

from canarium.alerts.raising import conclude
from canarium.alerts.trouble import STORE_TROUBLE, report_trouble
from canarium.errors import StoreError
from canarium.evidence.leases import Lease, acquire, is_stalled
from canarium.evidence.runs import RunRecord, crash_verdict
from canarium.evidence.store import Store
from canarium.evidence.tables import RunRow
from canarium.evidence.unfinished import row_of, unfinished_runs
from canarium.evidence.verdicts import Outcome, Verdict
from canarium.runner.assembly import Assembly

STORE_WAS_DOWN = Verdict(
    Outcome.SKIPPED, hint="Canarium's own database was unusable, so this run says nothing about the service."
)
LEASE_WAS_LOST = Verdict(
    Outcome.SKIPPED,
    hint="Canarium's process was frozen for over a minute, so this run says nothing about the service.",
)

log = logging.getLogger(__name__)


def stopped_by(error: StoreError) -> Verdict:
    return Verdict(Outcome.SKIPPED, hint=f"{STORE_WAS_DOWN.hint} {error}")


def lease_name(scenario_id: str, profile: str) -> str:
    return f"scenario {scenario_id} {profile}"


def lease_trouble(scenario_id: str, profile: str) -> str:
    return f"lease of {scenario_id} on {profile}"


def unrecorded(store: Store, run_id: str) -> Path:
    """A file that says that the run ended in good order, and could not store its verdict."""
    return store.state_dir / f"unrecorded-{run_id}"


def hold(
    assembly: Assembly,
    scenario_id: str,
    profile: str,
    purpose: str,
    then: Callable[[Lease, Session], object] = lambda lease, session: None,
    settled: list[RunRecord] | None = None,
) -> Lease | None:
    """Take the lease, give dead runs their verdicts and call `then`, in one transaction."""
    ended: list[RunRecord] = []

    def settle(lease: Lease, session: Session) -> None:
        for run in unfinished_runs(session):
            if run.pair == (scenario_id, profile):
                row = row_of(session, run)
                verdict = _verdict(assembly.store, row, is_alive=lease.displaced_a_live_process)
                conclude(assembly.config, session, row, verdict, assembly.store.now())
                ended.append(RunRecord.model_validate(row))
        then(lease, session)

    lease = acquire(assembly.store, lease_name(scenario_id, profile), purpose, settle)
    for run in ended if lease else ():
        log_verdict(run)
        unrecorded(assembly.store, run.run_id).unlink(missing_ok=True)
        if run.hint == LEASE_WAS_LOST.hint:
            report_lost_lease(assembly, scenario_id, profile)
        if settled is not None:
            settled.append(run)
    return lease


def settle_dead_runs(assembly: Assembly, scenario_id: str, profile: str) -> list[RunRecord]:
    """Give dead runs their verdicts at once, and leave their cleanup, which may be slow, to a sweep."""
    settled: list[RunRecord] = []
    if lease := hold(assembly, scenario_id, profile, "settle", settled=settled):
        lease.release()
    return settled


def presumed_verdict(store: Store, session: Session, run: RunRow) -> Verdict:
    """What a sweep would record for a run that no longer holds its lease."""
    return _verdict(store, run, is_alive=is_stalled(session, run.lease_token))


def probe_store(store: Store) -> None:
    """Raise a `StoreError` unless it takes a write: a full disk still reads."""
    if lease := acquire(store, "probe", "probe"):
        lease.release()


def report_store_trouble(assembly: Assembly, error: StoreError) -> None:
    report_trouble(assembly.config, assembly.store, STORE_TROUBLE, str(error))


def report_lost_lease(assembly: Assembly, scenario_id: str, profile: str) -> None:
    text = (
        f"A run of {scenario_id} on {profile} stood still for over a minute, lost its lease and was skipped. "
        "Look for a paused, swapping or overloaded machine. A sweep removes its item."
    )
    report_trouble(assembly.config, assembly.store, lease_trouble(scenario_id, profile), text)


def log_verdict(run: RunRecord) -> None:
    why = (
        f": {run.error_class} in {run.failed_phase}. {run.hint}" if run.error_class else f". {run.hint or ''}"
    )
    fields = {"scenario_id", "target_profile", "run_id", "outcome", "error_class", "failed_phase", "seconds"}
    log.log(
        logging.WARNING if run.outcome and run.outcome.is_failure else logging.INFO,
        "%s on %s ended %s%s",
        *(run.scenario_id, run.target_profile, run.outcome, why.rstrip()),
        extra={"event": "run", **run.model_dump(mode="json", include=fields)},
    )


def _verdict(store: Store, run: RunRow, *, is_alive: bool) -> Verdict:
    if run.error_class:
        return crash_verdict(run)
    if unrecorded(store, run.run_id).exists():
        return STORE_WAS_DOWN
    return LEASE_WAS_LOST if is_alive else crash_verdict(run)
