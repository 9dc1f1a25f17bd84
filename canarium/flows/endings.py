"""How a flow run ends in Prefect: its state, and its evidence as an artifact."""

import logging
import re
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any, ParamSpec

from prefect import State
from prefect.artifacts import create_table_artifact
from prefect.states import Cancelled, Completed, Crashed, Failed

from canarium.errors import CanariumError, ConfigError, StoreError
from canarium.evidence.runs import RunRecord
from canarium.evidence.verdicts import Outcome
from canarium.logs import describe
from canarium.runner.lifecycle import AlreadyRunning, Repeated, Superseded

UNUSABLE = "Unusable"
"""The state of a flow run that the config or the store stopped, which says nothing about the service."""

# Named one by one, so that a new field stays out until it is known to hold nothing of a provider's.
_EVIDENCE = (
    "outcome", "error_class", "failed_phase", "hint", "scenario_id", "target_profile", "action_ids",
    "evidence_kind", "run_id", "started_at", "completed_at", "is_establishment_failure", "is_regression",
    "is_recovery", "code_revision", "config_revision",
)  # fmt: skip

P = ParamSpec("P")
log = logging.getLogger(__name__)


class NotRun(CanariumError):
    """Nothing is to be run. `name` becomes that of the flow run's state."""

    def __init__(self, name: str, why: str) -> None:
        super().__init__(why)
        self.name = name


def not_run(name: str, why: str) -> State[Any]:
    return Cancelled(name=name, message=f"Nothing was run: {why}.")


def state_of(run: RunRecord) -> State[Any]:
    """Completed only for `passed`."""
    if run.outcome is Outcome.PASSED:
        return Completed(message="Exercised, verified and cleaned up.")
    if run.outcome is Outcome.SKIPPED:
        return Cancelled(message=run.hint)
    if run.outcome is Outcome.NOT_ESTABLISHED:
        return Cancelled(name="NotEstablished", message=run.hint)
    message = f"{run.outcome}: {run.error_class} in {run.failed_phase}. {run.hint or ''}".strip()
    return Crashed(message=message) if run.error_class == "Crashed" else Failed(message=message)


def state_after(error: BaseException) -> State[Any]:
    """For whatever kept a run from its verdict. A config's or store's error may quote them, so its text stays out."""
    if isinstance(error, NotRun):
        return not_run(error.name, str(error))
    if isinstance(error, Repeated):
        return state_of(error.run)
    if isinstance(error, Superseded):
        return not_run("Superseded", "the scenario has run since this was due")
    if isinstance(error, AlreadyRunning):
        return not_run("Busy", "the scenario is running already")
    advice = "where the flow ran, to see the cause."
    if isinstance(error, ConfigError):
        return Failed(name=UNUSABLE, message=f"ConfigError. Run `canarium check` {advice}")
    if isinstance(error, StoreError):
        return Failed(name=UNUSABLE, message=f"StoreError. Run `canarium report` {advice}")
    what = f"{type(error).__name__}." if isinstance(error, CanariumError) else describe(error)
    return Failed(message=f"{what} Run `canarium run --direct` {advice}")


def contained(body: Callable[P, State[Any]]) -> Callable[P, State[Any]]:
    """Prefect would store an exception's text, and that of its causes."""

    @wraps(body)
    def flow_function(*args: P.args, **kwargs: P.kwargs) -> State[Any]:
        try:
            return body(*args, **kwargs)
        except Exception as error:
            if not isinstance(error, NotRun | AlreadyRunning):
                log.error("A flow reached no verdict. %s", describe(error), exc_info=error)
            return state_after(error)

    return flow_function


def publish_evidence(run: RunRecord) -> None:
    fields = run.model_dump(mode="json")
    shown = {name: fields[name] for name in _EVIDENCE} | {"action_ids": ", ".join(run.action_ids)}
    shown |= {f"{phase}_seconds": seconds for phase, seconds in run.phase_seconds.items()}
    with suppress(Exception):  # The evidence is in the store; this is a copy.
        create_table_artifact(
            [{"field": name, "value": str(value)} for name, value in shown.items() if value is not None],
            key=re.sub("[^a-z0-9]+", "-", f"canarium-{run.scenario_id}"),
            description=f"Evidence: `{run.scenario_id}` ended `{run.outcome}`.",
        )
