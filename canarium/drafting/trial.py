"""`--try`: run drafts one at a time, as any scenario is run, and mend those that fail."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from canarium.actions.session import Call
from canarium.config.document import Config
from canarium.drafting.drafts import Draft, Drafter, Status
from canarium.drafting.installation import assembly_with
from canarium.drafting.mending import Heard, mend
from canarium.drafting.steps import DraftStep
from canarium.drafting.writing import DraftFile, file_text
from canarium.errors import ActionError
from canarium.evidence.leftovers import LeftoverRecord, LeftoverState
from canarium.evidence.runs import RunRecord
from canarium.evidence.store import make_state_dir
from canarium.evidence.verdicts import Outcome
from canarium.private_files import write_private
from canarium.runner.assembly import Assembly
from canarium.runner.leftovers import list_leftovers
from canarium.runner.lifecycle import RunOptions, run_scenario
from canarium.runner.sweep import SweepOptions, sweep_leftovers
from canarium.runner.trials import kept_steps
from canarium.scenario_files.format import Step
from canarium.scenario_files.handlers import StepArguments
from canarium.scenario_files.scenario import StepScenario

MAX_RUNS = 4
MAX_MENDS = 8
"""For one draft. A mend that only has to remove the last run's item costs no run."""

_CONCERNS_EVERY_DRAFT = ("AuthenticationFailed", "Unreachable", "RateLimited", "TimedOut")
_CLEANUP_ATTEMPTS = 2


@dataclass
class _Recording:
    tag: str = ""
    calls: list[Heard] = field(default_factory=list)

    def handle(
        self, handler: Callable[..., Any], step: DraftStep, call: Call, arguments: StepArguments
    ) -> Any:
        if step.purpose == "create":
            self.tag = arguments.private["tag"]
        try:
            answer = handler(call, arguments)
        except ActionError as error:
            self.calls.append(Heard(step, error=error, complaint=error.detail))
            raise
        if not answer.is_missing:
            self.calls.append(Heard(step, answer.data, answer.headers))
        return answer


@dataclass
class Trial:
    config: Config
    profile: str
    drafter: Drafter
    file: DraftFile
    options: RunOptions
    tell: Callable[[Draft], None]
    stopped_by: str | None = None
    """Why the remaining drafts were not tried."""

    def run(self, chosen: Sequence[Draft]) -> list[LeftoverRecord]:
        """Try each, parents first, and return the leftovers of theirs that stay open."""
        for draft in sorted(chosen, key=lambda draft: len(draft.recipe.lineage())):
            if self.options.cancellation.requested:
                self.stopped_by = "The command was cancelled."
            if not self.stopped_by:
                self._try(draft)
        with self._assembly() as assembly:
            tried = {draft.id for draft in chosen}
            leftovers = [left for left in list_leftovers(assembly) if left.scenario_id in tried]
        for scenario_id in tried - {left.scenario_id for left in leftovers}:
            kept_steps(self.config, scenario_id).unlink(missing_ok=True)
        return leftovers

    def _try(self, draft: Draft) -> None:
        parents = {self.drafter.id_of(recipe.resource) for recipe in draft.recipe.lineage()[:-1]}
        if failed := [d.id for d in self.file.drafts if d.id in parents and d.status is Status.FAILED]:
            self._settle(
                draft, Status.FAILED, f"It was not run, since it builds on {failed[0]}, which failed."
            )
            return
        if any(
            recipe.lessons is not self.drafter.lessons[recipe.resource] for recipe in draft.recipe.lineage()
        ):
            draft = self.drafter.redraft(draft.recipe.resource) or draft
        self._run_and_mend(draft)

    def _run_and_mend(self, draft: Draft) -> None:
        runs, tag, reason, last_run = 0, "", "", draft
        calls: list[Heard] = []
        for mends in range(MAX_MENDS + 1):
            self._put(draft)
            with self._assembly() as assembly:
                recording = _record(assembly, draft)
                # The last run's item goes first, with the mended steps. No second one joins it meanwhile.
                is_stuck = runs > 0 and self._stays(assembly, draft)
                if not is_stuck:
                    if runs == MAX_RUNS:
                        break
                    recording.calls.clear()
                    run = self._run(assembly, draft)
                    if run is None or run.outcome is Outcome.SKIPPED:
                        self.stopped_by = (run.hint if run else None) or f"{draft.id} is running already."
                        return
                    if run.outcome is Outcome.PASSED:
                        paged = mend(self.drafter, draft, recording.tag, recording.calls, has_passed=True)
                        if paged and runs + 1 < MAX_RUNS and mends < MAX_MENDS:
                            draft, runs = paged, runs + 1
                            continue
                        self._settle(draft, Status.PASSED, None)
                        return
                    runs, tag, reason, last_run = (
                        runs + 1,
                        recording.tag,
                        f"{run.error_class}: {run.hint}",
                        draft,
                    )
                    if run.error_class in _CONCERNS_EVERY_DRAFT:
                        self.stopped_by = "That failure would stop any other draft too."
            # A sweep makes nothing, so what the create answered is taken from the run.
            calls = [*(c for c in calls if is_stuck and c.step.purpose == "create"), *recording.calls]
            may_mend = mends < MAX_MENDS and not (self.stopped_by or self.options.cancellation.requested)
            mended = mend(self.drafter, draft, tag, calls) if may_mend else None
            if mended is None or mended.needs:
                draft = self._without_guessed_ids(draft, last_run) if is_stuck else draft
                draft.wants = mended.needs if mended else []
                break
            draft = mended
        if draft.wants:
            reason += f" The service seems to want {', '.join(draft.wants)}: draft it again with --var."
        self._settle(draft, Status.FAILED, reason)

    def _without_guessed_ids(self, draft: Draft, last_run: Draft) -> Draft:
        """No other ID removed the item either, so later sweeps go by the likeliest."""
        for recipe in last_run.recipe.lineage():
            lessons = self.drafter.lessons[recipe.resource]
            self.drafter.lessons[recipe.resource] = replace(
                lessons,
                wrong_keys=recipe.lessons.wrong_keys,
                dropped=recipe.lessons.dropped,
                notes=recipe.lessons.notes,
            )
        return self.drafter.redraft(draft.recipe.resource) or last_run

    def _assembly(self) -> Assembly:
        return assembly_with(self.config, self.file.path, is_written=True)

    def _run(self, assembly: Assembly, draft: Draft) -> RunRecord | None:
        plan = assembly.plan(draft.id, self.profile)
        attempts = min(plan.run_settings.cleanup_attempts, _CLEANUP_ATTEMPTS)
        return run_scenario(
            assembly,
            replace(plan, run_settings=plan.run_settings.model_copy(update={"cleanup_attempts": attempts})),
            self.options,
        )

    def _stays(self, assembly: Assembly, draft: Draft) -> bool:
        """Sweep the draft's leftovers. Whether one that is known to exist is still there."""
        options = SweepOptions(self.options.cancellation, self.options.progress, backs_off=False)
        sweep_leftovers(assembly, (draft.id, self.profile), options)
        return any(
            left.scenario_id == draft.id and left.state is LeftoverState.EXISTS
            for left in list_leftovers(assembly)
        )

    def _settle(self, draft: Draft, status: Status, reason: str | None) -> None:
        draft.status, draft.reason = status, reason
        self._put(draft)
        self.tell(draft)

    def _put(self, draft: Draft) -> None:
        self.file.put(draft)
        kept = kept_steps(self.config, draft.id)
        make_state_dir(self.config.state_dir)
        kept.parent.mkdir(mode=0o700, exist_ok=True)
        write_private(kept, file_text([draft]))


def _record(assembly: Assembly, draft: Draft) -> _Recording:
    """Have the draft's steps note each reply, since a run itself keeps none."""
    recording, descriptors = _Recording(), assembly.catalog.descriptors
    scenario = assembly.catalog.scenarios[draft.id]
    assert issubclass(scenario, StepScenario)
    for bound in scenario.steps:
        step = next(
            each for each in draft.steps.all() if Step.model_validate(each.keys).written == bound.step.written
        )
        descriptor = descriptors[bound.descriptor_id]
        descriptors[descriptor.id] = replace(
            descriptor, handler=partial(recording.handle, descriptor.handler, step)
        )
    return recording
