"""The faults that every writing scenario must survive."""

import base64
import re
import threading
from collections.abc import Iterator

import pytest

from canarium.clients.deadline import Cancellation
from canarium.fakes.faults import TAG, Fault, FaultyService, Kind
from canarium.fakes.notices import NoticeReceiver
from canarium.testing.harness import Harness


def ours(service: FaultyService) -> list[str]:
    """The items that carry a run's exact tag."""
    return [item for item in service.items() if re.search(rf"{TAG.pattern}(?![0-9a-z])", item)]


class FaultTests:
    """Subclass it as `TestSomething`, with the fixtures `service` (a `FaultyService`) and `canary` (a `Harness`)."""

    short_timeout: float = 4
    """Seconds in which a healthy exercise certainly ends. Tests that wait for a deadline use it."""

    @pytest.fixture
    def receiver(self) -> Iterator[NoticeReceiver]:
        with NoticeReceiver() as receiver:
            yield receiver

    def assert_nothing_is_left(self, canary: Harness, service: FaultyService) -> None:
        """Once nothing can land late any more, a sweep closes every leftover and the service is clean."""
        assert ours(service) == []
        service.faults.clear()
        canary.advance(days=1)
        assert canary.sweep().still_open == []
        assert ours(service) == []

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

    def test_a_refused_write_owes_nothing(self, canary: Harness, service: FaultyService) -> None:
        service.faults.add(Fault.REFUSE_WRITE)
        run = canary.run()
        assert (run.outcome, run.error_class) == ("failed", "AuthenticationFailed")
        assert canary.leftovers() == []

    @pytest.mark.parametrize("fault", [Fault.IGNORE_WRITE, Fault.CORRUPT_WRITE])
    def test_a_write_that_only_claims_success_fails_in_verify(
        self, canary: Harness, service: FaultyService, fault: Fault
    ) -> None:
        canary.configure(timeout=self.short_timeout)
        before = service.items()
        service.faults.add(fault)
        run = canary.run()
        assert (run.outcome, run.failed_phase) == ("failed", "verify")
        if service.items() != before and not ours(service):
            # The item lost its tag, so nothing may remove it, and it must stay on record.
            canary.advance(days=1)
            assert len(canary.sweep().still_open) == 1
        else:
            self.assert_nothing_is_left(canary, service)

    @pytest.mark.parametrize(
        "fault", [Fault.IGNORE_DELETE, Fault.ABSENCE_401, Fault.ABSENCE_500, Fault.ABSENCE_LOGIN_PAGE]
    )
    def test_absence_needs_proof(self, canary: Harness, service: FaultyService, fault: Fault) -> None:
        canary.configure(cleanup_attempts=1, cleanup_timeout=self.short_timeout)
        service.faults.add(fault)
        run = canary.run()
        assert (run.outcome, run.failed_phase) == ("cleanup_failed", "cleanup")
        assert run.error_class != "InternalError", canary.details
        canary.advance(days=1)
        assert [leftover.run_id for leftover in canary.sweep().still_open] == [run.run_id]
        service.faults.clear()
        canary.configure(cleanup_timeout=300)
        assert canary.sweep().still_open == []
        assert ours(service) == []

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
