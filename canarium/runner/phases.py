"""The phases of one run. Prefect's tasks and a direct run call the same three methods."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from canarium.alerts.trouble import report_trouble
from canarium.clients.deadline import Cancellation, Deadline, Timer
from canarium.errors import (
    ActionError,
    Cancelled,
    ConfigError,
    Declined,
    LeaseLost,
    NotProvenGone,
    StoreError,
    VerificationFailed,
)
from canarium.evidence.runs import RunRecord, save_run
from canarium.evidence.steps import Step
from canarium.evidence.tables import RunRow
from canarium.evidence.verdicts import EvidenceKind, Outcome, Phase, Verdict
from canarium.guard.masking import mask
from canarium.runner.assembly import Assembly
from canarium.runner.failures import as_failure
from canarium.runner.first_look import prepare, remember_closed
from canarium.runner.holding import LEASE_WAS_LOST, report_store_trouble, stopped_by
from canarium.runner.plans import Plan
from canarium.runner.progress import Progress
from canarium.runner.proof import Proof, concerns_the_service
from canarium.scenarios.run import Run

CANCELLED = Verdict(Outcome.SKIPPED, hint="The run was cancelled.")
_DECLARED = Verdict(
    Outcome.NOT_ESTABLISHED,
    hint="The scenario is declared, but nothing implements it yet. Give it steps, or take it out of `scenario_ids`.",
)
_BAD_CONFIG = Verdict(
    Outcome.SKIPPED, hint="The config lacks something that the run needs. Run `canarium check`."
)
_TOO_MANY = (
    "{} items of earlier runs cannot be removed. That is the limit, `max_leftovers`, so nothing was written. "
    "`canarium leftovers` says why."
)


@dataclass(frozen=True)
class RunOptions:
    cancellation: Cancellation = field(default_factory=Cancellation)
    progress: Progress = field(default_factory=Progress)
    prefect_flow_run_id: str | None = None
    due_at: datetime | None = None
    """If a run of the scenario has started since this time, this one does not."""
    taken_at: datetime | None = None
    """When a worker took the flow run. If it has had a run since, Prefect gave it to another worker too."""
    timer: Timer = field(default_factory=Timer)


def config_trouble(plan: Plan) -> str:
    return f"config of {plan.scenario_id} on {plan.profile}"


class OpenRun:
    """`exercise`, `verify` and `clean_up` return what went wrong, or None. They never raise.

    The first two do their work once, and answer the same if they are called again.
    """

    record: RunRecord
    """The run with its verdict, once the block of `open_run` has ended."""

    def __init__(
        self,
        assembly: Assembly,
        plan: Plan,
        options: RunOptions,
        row: RunRow,
        proof: Proof | None,
        stuck_items: Callable[[], int],
    ) -> None:
        self.assembly, self.plan, self.options, self.row, self.proof = assembly, plan, options, row, proof
        self.found_a_twin = False
        self.met_an_outage = False
        self.met_store_trouble = False
        self._stuck_items = stuck_items
        self._deadline = Deadline(plan.run_settings.timeout, options.cancellation, options.timer)
        self._verdicts: dict[Phase, Verdict | None] = {}
        self._turn = threading.RLock()
        self._budget: Deadline | None = None
        self._attempts = 0
        self._pause: float | None = 0
        """Seconds to wait before the next attempt at cleanup, or None if there is to be none."""

    @property
    def steps(self) -> list[Step]:
        return self.proof.state.log.steps if self.proof else []

    @property
    def owes_cleanup(self) -> bool:
        return bool(self.proof and self.proof.ledger.is_open) and self._pause is not None

    def exercise(self) -> Verdict | None:
        return self._once(Phase.EXERCISE, self._exercise)

    def verify(self) -> Verdict | None:
        """Does nothing after an exercise that failed."""
        return None if self.exercise() else self._once(Phase.VERIFY, self._verify)

    def clean_up(self) -> Verdict | None:
        """One attempt, after any pause that is due. `owes_cleanup` says whether to make another."""
        with self._turn:
            for phase in (Phase.EXERCISE, Phase.VERIFY):  # Nothing may begin once cleanup has.
                self._verdicts.setdefault(phase, CANCELLED)
            if self.proof and self.owes_cleanup:
                self._verdicts[Phase.CLEANUP] = self._phase(Phase.CLEANUP, self._clean_up, self.proof)
            if self.proof and not any(self._verdicts.values()):
                self._verdicts[Phase.CLEANUP] = self._unperformed(self.proof)
            return self._verdicts.get(Phase.CLEANUP)

    def conclude(self) -> Verdict:
        """Make the attempts at cleanup that are still owed. The first thing that went wrong is the cause."""
        self.clean_up()
        while self.owes_cleanup:
            self.clean_up()
        return self._problem or Verdict(Outcome.PASSED)

    def fill_row(self) -> None:
        self.row.steps = [step.model_dump(mode="json") for step in self.steps]
        self.row.evidence_refs = list(self.proof.state.evidence_refs) if self.proof else []
        cleanup = self._verdicts.get(Phase.CLEANUP)
        has_failed = cleanup and cleanup.failed_phase is Phase.CLEANUP
        self.row.cleanup_error_class = cleanup.error_class if cleanup and has_failed else None

    @property
    def _problem(self) -> Verdict | None:
        return next(filter(None, map(self._verdicts.get, Phase)), None)

    def _once(self, phase: Phase, work: Callable[[Proof], None]) -> Verdict | None:
        with self._turn:
            if phase not in self._verdicts:
                self._verdicts[phase] = CANCELLED
                self._verdicts[phase] = self._phase(phase, work, self.proof) if self.proof else _DECLARED
            return self._verdicts[phase]

    def _exercise(self, proof: Proof) -> None:
        state = proof.state
        self._scenario = proof.new_scenario()
        for descriptor_id in state.descriptor_ids:
            state.dispatcher.authorize(state.caller, descriptor_id, state.tool)
        if not state.read_only and (stuck := self._stuck_items()) >= self.plan.run_settings.max_leftovers:
            raise NotProvenGone(_TOO_MANY.format(stuck))
        with Run(state, Phase.EXERCISE, self._deadline) as run:
            self._deadline.remaining()
            self.found_a_twin = prepare(proof, self._scenario, run)
            self._scenario.exercise(run)
        proof.leftover.exercised = True

    def _verify(self, proof: Proof) -> None:
        with Run(proof.state, Phase.VERIFY, self._deadline) as run:
            # `return a == b` in place of a raise must not read as a pass.
            if self._scenario.verify(run) is False:  # type: ignore[func-returns-value]
                raise VerificationFailed
        if self.plan.evidence_kind == EvidenceKind.OPERATIONAL:
            if not run.calls:
                raise VerificationFailed("The scenario's verify read nothing from the service.")
            if not (proof.state.read_only or proof.ledger.is_open):
                raise VerificationFailed("The scenario wrote nothing. If it only reads, mark it `read_only`.")
        proof.leftover.verified = True

    def _clean_up(self, proof: Proof) -> None:
        timing = self.plan.run_settings
        # Deaf to a cancel, which is when cleanup matters most.
        budget = self._budget = self._budget or Deadline(timing.cleanup_timeout, timer=self.options.timer)
        pause, self._pause = self._pause, None
        if pause:
            budget.sleep(pause)
        self._attempts += 1
        is_last = self._attempts >= timing.cleanup_attempts
        # Half of what is left, so that one hung attempt does not use up the others' time.
        unproven = proof.attempt(budget if is_last else budget.within(budget.left / 2), budget)
        if unproven is None:
            remember_closed(proof)
            return
        failure = unproven.failure
        pause = 2 ** (self._attempts - 1) if failure.retry_after is None else failure.retry_after
        if unproven.may_pass and not is_last and pause < budget.left - 0.1:
            self._pause = pause
            proof.ledger.commit_if_possible()
        raise failure

    def _unperformed(self, proof: Proof) -> Verdict | None:
        if unperformed := [action for action in self.plan.action_ids if action not in proof.state.performed]:
            hint = f"The scenario claims {', '.join(unperformed)}, which this run did not perform."
            return Verdict(Outcome.FAILED, VerificationFailed.__name__, Phase.VERIFY, hint)
        return None

    def _phase(self, phase: Phase, work: Callable[[Proof], None], proof: Proof) -> Verdict | None:
        began = time.monotonic()
        try:
            self._enter(phase, proof)
            work(proof)
        except LeaseLost:
            self._pause = None
            return LEASE_WAS_LOST
        except StoreError as error:
            report_store_trouble(self.assembly, error)
            self.met_store_trouble = True
            return stopped_by(error)
        except ConfigError as error:
            report_trouble(self.assembly.config, self.assembly.store, config_trouble(self.plan), str(error))
            return _BAD_CONFIG
        except Declined as declined:
            return Verdict(Outcome.SKIPPED, hint=mask(str(declined), self.assembly.secrets) or None)
        except (Cancelled, KeyboardInterrupt):
            return CANCELLED
        except (Exception, SystemExit) as error:
            return self._failed(phase, proof, as_failure(error, self.assembly, *self._who))
        finally:
            seconds = self.row.phase_seconds.get(phase, 0) + time.monotonic() - began
            self.row.phase_seconds = self.row.phase_seconds | {phase.value: round(seconds, 3)}
        return None

    @property
    def _who(self) -> tuple[str, Progress]:
        return self.plan.scenario_id, self.options.progress

    def _failed(self, phase: Phase, proof: Proof, failure: ActionError) -> Verdict:
        proof.state.log.blame(phase, failure)
        self.met_an_outage = concerns_the_service(failure)
        outcome = Outcome.CLEANUP_FAILED if phase is Phase.CLEANUP else Outcome.FAILED
        return Verdict(outcome, failure.error_class, phase, failure.hint)

    def _enter(self, phase: Phase, proof: Proof) -> None:
        if phase is Phase.CLEANUP and self._attempts:
            return
        self.options.progress.phase(self.plan.scenario_id, phase)
        if phase != self.row.phase:
            self.row.phase = phase
            if (problem := self._problem) and problem.error_class:
                # Should the process die in cleanup, this stays the cause.
                self.row.error_class, self.row.hint = problem.error_class, problem.hint
                self.row.failed_phase = problem.failed_phase
            self.fill_row()
            proof.ledger.commit_if_possible(partial(save_run, run=self.row))
