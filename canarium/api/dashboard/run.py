"""The page of one run."""

from dataclasses import dataclass

from fastapi import Response

from canarium.api.canaries import known_run
from canarium.api.dashboard.visit import Visit
from canarium.evidence.explanation import failed_step
from canarium.evidence.leftovers import open_leftovers
from canarium.evidence.runs import RunRecord
from canarium.evidence.steps import MAX_STEPS, Step
from canarium.evidence.verdicts import Outcome, Phase
from canarium.reports.history import changes_since, last_pass_before, recent_marks
from canarium.runner.leftovers import describe

RETRIED_WITHIN_RUNS = 100


@dataclass(frozen=True)
class Stage:
    """One phase in the waterfall."""

    phase: Phase
    seconds: float | None
    """None if it did not run."""
    state: str | None
    """None if the record does not say how it went."""
    error_class: str | None
    steps: list[Step]


def run_page(visit: Visit, run_id: str) -> Response:
    assembly, run = visit.assembly, known_run(visit.assembly, run_id, visit.flow_states)
    pair = (run.scenario_id, run.target_profile)
    with assembly.store.read() as session:
        own = open_leftovers(session, pair, run.run_id) if run.outcome else []
    passed = last_pass_before(assembly, run)
    return visit.page(
        "run.html",
        run=run,
        culprit=failed_step(run),
        stages=[_stage(run, phase, is_left=bool(own)) for phase in Phase],
        span=max([run.seconds, *(step.offset + step.seconds for step in run.steps), 0.001]),
        is_abridged=len(run.steps) >= MAX_STEPS,
        passed=passed,
        changes=changes_since(passed, run) if passed else [],
        leftovers=describe(assembly, own),
        runbook=assembly.settings(*pair).runbook,
        **_retry(visit, run),
    )


def _stage(run: RunRecord, phase: Phase, *, is_left: bool) -> Stage:
    steps, seconds = [step for step in run.steps if step.phase is phase], run.phase_seconds.get(phase)
    order = list(Phase)
    went_on = any(later in run.phase_seconds for later in order[order.index(phase) + 1 : -1])
    error = run.error_class if phase is run.failed_phase else None
    if phase is Phase.CLEANUP:
        error = error or run.cleanup_error_class
    state: str | None
    if error:
        state = "failed"
    elif seconds is None:
        state = "not_run" if run.outcome else None
    elif phase is Phase.CLEANUP and run.outcome is not Outcome.PASSED:
        # A run from 0.1.0 has no steps, and no record of a cleanup that failed after something else had.
        is_known = steps and run.outcome and run.outcome.is_failure
        state = "unproven" if is_left else "passed" if is_known else None
    else:
        state = "passed" if went_on or (run.outcome and run.outcome.is_evidence) else None
    return Stage(phase, seconds, state, error, steps)


def _retry(visit: Visit, run: RunRecord) -> dict[str, object]:
    """Retry in Prefect reuses the flow run, whose page then shows how the later run ended."""
    if not (flow_run_id := run.prefect_flow_run_id):
        return {"retry": None, "was_retried": False}
    pair = (run.scenario_id, run.target_profile)
    marks = recent_marks(visit.assembly, [pair], RETRIED_WITHIN_RUNS, visit.flow_states)[pair]
    latest = next((mark for mark in marks if mark.prefect_flow_run_id == flow_run_id), None)
    retry = latest if latest and latest.run_id != run.run_id else None
    states = (visit.flow_states and visit.flow_states([flow_run_id])) or {}
    disagrees = states.get(flow_run_id) == "COMPLETED" and run.outcome not in (None, Outcome.PASSED)
    return {"retry": retry, "was_retried": bool(retry or disagrees)}
