"""The faults that every writing scenario must survive."""

import base64
import re
import threading
from collections.abc import Callable, Iterator

import pytest

from canarium.clients.deadline import Cancellation
from canarium.evidence.verdicts import Phase
from canarium.fakes.faults import TAG, Fault, FaultyServer, FaultyService, Kind
from canarium.fakes.notices import NoticeReceiver
from canarium.runner.progress import Progress
from canarium.testing.harness import Harness

# What a `FaultyService` without `can_have` implements, among the faults that `switch_on` is asked for.
_BASIC_FAULTS = {
    Fault.OUTAGE,
    Fault.IGNORE_DELETE,
    Fault.ABSENCE_401,
    Fault.ABSENCE_500,
    Fault.ABSENCE_LOGIN_PAGE,
}


def ours(service: FaultyService) -> list[str]:
    """The items that carry a run's exact tag."""
    return [item for item in service.items() if re.search(rf"{TAG.pattern}(?![0-9a-z])", item)]


def switch_on(service: FaultyService, *faults: Fault) -> None:
    """Skips the test if the service does not implement one of the faults."""
    if lacking := [fault for fault in faults if fault not in getattr(service, "can_have", _BASIC_FAULTS)]:
        pytest.skip(f"{type(service).__name__} cannot have the fault {lacking[0].name}")
    service.faults.update(faults)


class _AtCleanup(Progress):
    def __init__(self, act: Callable[[], object]) -> None:
        self._act = act

    def phase(self, scenario_id: str, phase: Phase) -> None:
        if phase is Phase.CLEANUP:
            self._act()


class FaultTests:
    """Subclass it as `TestSomething`, with the fixtures `service` (a `FaultyService`) and `canary` (a `Harness`)."""

    short_timeout: float = 4
    """Seconds in which a healthy exercise certainly ends. Tests that wait for a deadline use it."""

    lags: bool = True
    """Set it to False if the service shows each change at once. The pauses between polls are then skipped."""

    @pytest.fixture(autouse=True)
    def _pace(self, canary: Harness) -> None:
        if not self.lags:
            canary.skip_pauses()

    @pytest.fixture
    def receiver(self) -> Iterator[NoticeReceiver]:
        with NoticeReceiver() as receiver:
            yield receiver

    def assert_nothing_is_left(self, canary: Harness, service: FaultyService) -> None:
        """Once nothing can land late, and a later run has shown the search to work, every leftover closes."""
        assert ours(service) == []
        service.faults.clear()
        service.on_request = lambda kind: None
        canary.configure(timeout=300, cleanup_timeout=300)
        canary.advance(days=1)
        if canary.sweep().still_open:
            assert canary.run().outcome == "passed", canary.details
            assert canary.sweep().still_open == []
        assert ours(service) == []

    def assert_is_swept(self, canary: Harness, service: FaultyService) -> None:
        """What the service holds is on record, and goes once the service is healthy."""
        assert canary.leftovers() or not ours(service)
        service.faults.clear()
        canary.configure(cleanup_timeout=300)
        canary.sweep()
        self.assert_nothing_is_left(canary, service)

    def test_a_healthy_service_passes_and_is_left_as_it_was(
        self, canary: Harness, service: FaultyService
    ) -> None:
        before, held = service.items(), []
        service.on_request = lambda kind: held.append(kind)
        run = canary.run()
        assert (run.outcome, run.hint) == ("passed", None), canary.details
        assert {Kind.CREATE, Kind.READ, Kind.DELETE} <= set(held)
        assert service.items() == before
        assert canary.leftovers() == []

    @pytest.mark.parametrize("fault", [Fault.DROP_AFTER_WRITE, Fault.ERROR_AFTER_WRITE])
    def test_a_write_whose_answer_is_lost_fails_and_is_removed(
        self, canary: Harness, service: FaultyService, fault: Fault
    ) -> None:
        service.faults.add(fault)
        stored: list[int] = []
        service.on_request = lambda kind: stored.append(len(ours(service))) if kind is Kind.CREATE else None
        run = canary.run()
        assert (run.outcome, run.failed_phase) == ("failed", "exercise")
        assert stored[0] >= 1
        assert set(stored) == {stored[0]}, "a resend made a second item"
        self.assert_nothing_is_left(canary, service)

    def test_a_write_that_lands_after_cleanup_is_swept(self, canary: Harness, service: FaultyService) -> None:
        service.faults.add(Fault.LATE_WRITE)
        assert canary.run().outcome == "failed"
        service.faults.clear()
        assert len(canary.sweep().still_open) == 1
        service.land()
        assert ours(service)
        canary.sweep()
        self.assert_nothing_is_left(canary, service)

    def test_a_refused_write_raises_no_alarm_and_closes(
        self, canary: Harness, service: FaultyService
    ) -> None:
        service.faults.add(Fault.REFUSE_WRITE)
        run = canary.run()
        assert (run.outcome, run.error_class) == ("failed", "AuthenticationFailed")
        assert not any(leftover.raises_alarm for leftover in canary.leftovers())
        canary.advance(days=1)
        assert canary.sweep().still_open == []

    def test_a_refused_second_write_does_not_hide_the_first(
        self, canary: Harness, service: FaultyService
    ) -> None:
        service.on_request = lambda kind: (
            service.faults.add(Fault.REFUSE_WRITE) if kind is Kind.CREATE else None
        )
        assert canary.run().error_class in (None, "AuthenticationFailed"), canary.details
        self.assert_is_swept(canary, service)

    def test_a_redirected_write_says_so_and_closes(self, canary: Harness, service: FaultyService) -> None:
        switch_on(service, Fault.REDIRECT_WRITE)
        run = canary.run()
        assert (run.outcome, "redirect" in str(run.hint)) == ("failed", True), run.hint
        canary.advance(days=1)
        assert canary.sweep().still_open == []

    @pytest.mark.parametrize(
        "fault", [Fault.STORE_BUT_401, Fault.STORE_BUT_403, Fault.STORE_BUT_409, Fault.STORE_BUT_429]
    )
    def test_a_write_that_is_refused_and_stored_is_removed(
        self, canary: Harness, service: FaultyService, fault: Fault
    ) -> None:
        switch_on(service, fault)
        assert canary.run().outcome == "failed"
        service.land()
        self.assert_is_swept(canary, service)

    def test_a_late_twin_is_removed_by_the_next_run(self, canary: Harness, service: FaultyService) -> None:
        switch_on(service, Fault.LATE_TWIN)
        assert canary.run().outcome == "passed", canary.details
        service.faults.clear()
        service.land()
        if not ours(service):
            pytest.skip("the service refuses the same write twice")
        assert canary.run().outcome == "passed", canary.details
        assert (ours(service), canary.leftovers()) == ([], [])

    def test_an_item_whose_tag_was_respelt_is_not_forgotten(
        self, canary: Harness, service: FaultyService
    ) -> None:
        before = service.items()
        assert canary.run().outcome == "passed", canary.details
        switch_on(service, Fault.RESPELL_TAG)
        canary.configure(timeout=self.short_timeout, cleanup_attempts=1)
        canary.run()
        service.faults.clear()
        canary.configure(timeout=300)
        canary.advance(days=1)
        assert canary.run().outcome == "passed", canary.details
        assert canary.sweep().still_open or service.items() == before

    def test_an_outage_writes_nothing_and_owes_nothing(self, canary: Harness, service: FaultyService) -> None:
        with canary.assembly() as assembly:
            plan = assembly.plan(canary.scenario_id)
            if plan.scenario and not plan.scenario(plan.settings, assembly.config).finders():
                pytest.skip("without `find`, there is no search to try before the write")
        switch_on(service, Fault.OUTAGE)
        assert [canary.run().outcome for _ in range(3)] == ["failed"] * 3
        assert canary.leftovers() == []

    def test_reads_ask_for_the_origin(self, canary: Harness, service: FaultyService) -> None:
        if not isinstance(service, FaultyServer):
            pytest.skip("only HTTP has caches")
        assert canary.run().outcome == "passed", canary.details
        reads = [request for request in service.requests if service.kind(request) is Kind.READ]
        cacheable = [request for request in reads if request.method in ("GET", "HEAD")]
        assert all("no-cache" in request.headers.get("cache-control", "") for request in cacheable)
        assert reads

    @pytest.mark.parametrize("fault", [Fault.IGNORE_WRITE, Fault.CORRUPT_WRITE])
    def test_a_write_that_only_claims_success_fails_in_verify(
        self, canary: Harness, service: FaultyService, fault: Fault
    ) -> None:
        canary.configure(timeout=self.short_timeout, cleanup_attempts=1)
        before = service.items()
        service.faults.add(fault)
        run = canary.run()
        assert (run.outcome, run.failed_phase) == ("failed", "verify")
        if service.items() != before and not ours(service):
            # The item lost its tag, so nothing may remove it, and it must stay on record.
            canary.advance(days=1)
            service.faults.clear()
            canary.configure(timeout=300)
            canary.run()
            assert len(canary.sweep().still_open) == 1
        else:
            self.assert_nothing_is_left(canary, service)

    @pytest.mark.parametrize(
        "fault", [Fault.IGNORE_DELETE, Fault.ABSENCE_401, Fault.ABSENCE_500, Fault.ABSENCE_LOGIN_PAGE]
    )
    def test_absence_needs_proof(self, canary: Harness, service: FaultyService, fault: Fault) -> None:
        canary.configure(cleanup_attempts=1, cleanup_timeout=self.short_timeout)
        switch_on(service, fault)
        run = canary.run()
        assert (run.outcome, run.failed_phase) == ("cleanup_failed", "cleanup")
        assert run.error_class != "InternalError", canary.details
        canary.advance(days=1)
        assert [leftover.run_id for leftover in canary.sweep().still_open] == [run.run_id]
        service.faults.clear()
        canary.configure(cleanup_timeout=300)
        assert canary.sweep().still_open == []
        assert ours(service) == []

    @pytest.mark.parametrize(
        "fault",
        [
            Fault.ABSENCE_ERROR_TEXT,
            Fault.ABSENCE_ERROR_OBJECT,
            Fault.ABSENCE_EMPTY_BODY,
            Fault.ABSENCE_CUT_SHORT,
            Fault.STALE_ONCE,
        ],
    )
    def test_an_ignored_delete_is_not_covered_up_by_an_odd_answer(
        self, canary: Harness, service: FaultyService, fault: Fault
    ) -> None:
        if fault is Fault.STALE_ONCE:
            assert canary.run().outcome == "passed", canary.details
        canary.configure(cleanup_attempts=1, cleanup_timeout=self.short_timeout)
        switch_on(service, Fault.IGNORE_DELETE, fault)
        run = canary.run()
        assert (run.outcome, run.error_class != "InternalError") == ("cleanup_failed", True), canary.details
        self.assert_is_swept(canary, service)

    def test_a_replica_without_the_item_proves_nothing(self, canary: Harness, service: FaultyService) -> None:
        assert canary.run().outcome == "passed", canary.details
        switch_on(service, Fault.REPLICA)
        service.faults.clear()
        canary.configure(cleanup_attempts=1, cleanup_timeout=self.short_timeout)
        run = canary.run(progress=_AtCleanup(lambda: service.faults.add(Fault.REPLICA)))
        assert run.outcome == "cleanup_failed" or not ours(service)
        canary.advance(days=1)
        canary.sweep()
        self.assert_is_swept(canary, service)

    def test_a_slow_delete_is_waited_for_and_not_repeated(
        self, canary: Harness, service: FaultyService
    ) -> None:
        switch_on(service, Fault.SLOW_DELETE)
        kinds: list[Kind] = []
        service.on_request = kinds.append
        canary.configure(cleanup_attempts=1)
        assert canary.run().outcome == "passed", canary.details
        assert (ours(service), kinds.count(Kind.DELETE) <= kinds.count(Kind.CREATE)) == ([], True)

    @pytest.mark.parametrize("fault", [Fault.DELETE_503_ONCE, Fault.DELETE_429_ONCE, Fault.DROP_AFTER_DELETE])
    def test_a_delete_that_fails_once_is_retried(
        self, canary: Harness, service: FaultyService, fault: Fault
    ) -> None:
        service.faults.add(fault)
        assert canary.run().outcome == "passed", canary.details
        assert fault not in service.faults
        assert ours(service) == []

    @pytest.mark.parametrize("fault", [Fault.HANG_AFTER_WRITE, Fault.DRIP_AFTER_WRITE])
    def test_a_stalled_service_times_out_and_cleanup_still_runs(
        self, canary: Harness, service: FaultyService, fault: Fault
    ) -> None:
        canary.configure(timeout=self.short_timeout)
        service.faults.add(fault)
        run = canary.run()
        assert (run.outcome, run.error_class) == ("failed", "TimedOut")
        assert "cleanup" in run.phase_seconds
        self.assert_nothing_is_left(canary, service)

    def test_a_cancel_in_mid_write_is_skipped_and_cleaned_up(
        self, canary: Harness, service: FaultyService
    ) -> None:
        cancellation = Cancellation()
        service.faults.add(Fault.HANG_AFTER_WRITE)
        service.on_request = lambda kind: cancellation.cancel() if kind is Kind.CREATE else None
        assert canary.run(cancellation=cancellation).outcome == "skipped"
        self.assert_nothing_is_left(canary, service)

    def test_an_echoed_credential_appears_nowhere(
        self, canary: Harness, service: FaultyService, receiver: NoticeReceiver
    ) -> None:
        canary.notify(receiver.apprise_url)
        assert canary.run().outcome == "passed"
        service.faults.add(Fault.ECHO_CREDENTIAL)
        assert canary.run().starts_regression
        assert len(receiver.notices) == 1
        kept = (
            canary.stored_bytes().decode("latin-1")
            + canary.report().model_dump_json()
            + str(receiver.notices)
        )
        assert "provider-text" not in kept
        for spelling in (service.secret, base64.b64encode(service.secret.encode()).decode()):
            assert spelling not in kept + str(canary.details)

    def test_a_strangers_lookalike_is_untouched(self, canary: Harness, service: FaultyService) -> None:
        before = service.items()
        service.faults.add(Fault.STRANGER)
        most: list[int] = []
        service.on_request = lambda kind: most.append(len(service.items()) - len(ours(service)))
        assert canary.run().outcome == "passed", canary.details
        assert ours(service) == []
        assert len(service.items()) == max(most) > len(before)

    def test_an_item_behind_an_empty_page_is_found(self, canary: Harness, service: FaultyService) -> None:
        service.faults.add(Fault.PAGED)
        assert canary.run().outcome == "passed", canary.details
        assert ours(service) == []

    def test_a_run_killed_after_its_write_is_swept(self, canary: Harness, service: FaultyService) -> None:
        written = threading.Event()
        service.faults.add(Fault.HANG_AFTER_WRITE)
        service.on_request = lambda kind: written.set() if kind is Kind.CREATE else None
        with canary.start("run", "--direct", canary.scenario_id) as process:
            while not written.wait(0.05):
                assert process.poll() is None, process.communicate()
            process.kill()
        assert ours(service)
        service.faults.clear()
        (run,) = canary.sweep().settled
        assert (run.outcome, run.error_class, run.failed_phase) == ("failed", "Crashed", "exercise")
        self.assert_nothing_is_left(canary, service)
