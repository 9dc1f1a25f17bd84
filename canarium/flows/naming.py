"""What Canarium's flows, deployments and states are called in Prefect."""

import re

from canarium.errors import ConfigError
from canarium.evidence.runs import RunRecord
from canarium.evidence.verdicts import Outcome
from canarium.flows.rest import State

TAG = "canarium"
WORKER_TAG = "by:worker"
HOUSEKEEPING = "canarium-housekeeping"
HOUSEKEEPING_DESCRIPTION = "Canarium: sweep, send notices, settle dead runs, prune and ping the heartbeat."
FLOWS_MODULE = "canarium.flows.deployed"

_SCENARIO = "scenario:"
_ESCAPES = {".": "__", "-": "_h", "_": "_u"}


def plain(name: str) -> str:
    """Without the characters that Prefect refuses in a name, or would read as a template."""
    return re.sub(r"[/%&><{}]", "-", name)


def profile_tags(profile: str) -> list[str]:
    return [TAG, f"profile:{plain(profile)}"]


def scenario_tags(scenario_id: str, profile: str) -> list[str]:
    return [*profile_tags(profile), _SCENARIO + scenario_id]


def tagged_scenario(tags: list[str]) -> str | None:
    return next((tag.removeprefix(_SCENARIO) for tag in tags if tag.startswith(_SCENARIO)), None)


def entrypoint(scenario_id: str) -> str:
    """It spells out the ID, since `prefect deploy` loads the flow without knowing the config."""
    return f"{FLOWS_MODULE}.run_{re.sub('[._-]', lambda found: _ESCAPES[found[0]], scenario_id)}"


def scenario_of(attribute: str) -> str | None:
    """The reverse of `entrypoint`, for its last part."""
    letters = {escape: letter for letter, escape in _ESCAPES.items()}
    if not re.fullmatch(r"run_([a-z0-9]|_[_hu])+", attribute):
        return None
    return re.sub("_[_hu]", lambda found: letters[found[0]], attribute.removeprefix("run_"))


def description(scenario_id: str) -> str:
    return f"Canarium: exercise, verify and clean up `{scenario_id}`."


def not_run(name: str, why: str) -> State:
    return State(type="CANCELLED", name=name, message=f"Nothing was run: {why}.")


def failure_state(error: BaseException) -> State:
    """For an error outside the scenario. Its text may quote the config, so only its class is told."""
    advice = "Run `canarium check`" if isinstance(error, ConfigError) else "Run `canarium run --direct`"
    message = f"{type(error).__name__}. {advice} where the flow ran, to see the cause."
    return State(type="FAILED", name="Failed", message=message)


def final_state(run: RunRecord | None) -> State:
    """Completed only for `passed`. None stands for a scenario that was running already."""
    if run is None:
        return not_run("Busy", "the scenario is running already")
    if run.outcome is Outcome.PASSED:
        return State(type="COMPLETED", name="Completed", message="Exercised, verified and cleaned up.")
    if run.outcome is Outcome.SKIPPED:
        return State(type="CANCELLED", name="Cancelled", message=run.hint)
    if run.outcome is Outcome.NOT_ESTABLISHED:
        return State(type="CANCELLED", name="NotEstablished", message=run.hint)
    message = f"{run.outcome}: {run.error_class} in {run.failed_phase}. {run.hint or ''}".strip()
    kind = "CRASHED" if run.error_class == "Crashed" else "FAILED"
    return State(type=kind, name=kind.title(), message=message)
