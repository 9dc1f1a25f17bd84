"""Whether a deployment's flow run should run anything. The config decides, since a deployment can be out of date."""

from datetime import datetime

from canarium.evidence.runs import newest
from canarium.flows.naming import not_run
from canarium.flows.rest import State
from canarium.runner.assembly import Assembly

DISABLED = not_run("Disabled", "canary.enabled is false")


def refusal(assembly: Assembly, scenario_id: str, scheduled_for: datetime | None) -> State | None:
    """`scheduled_for` is None for a flow run that someone asked for."""
    if scenario_id not in assembly.selected:
        return not_run("NotSelected", "the scenario is not in canary.scenario_ids")
    if scheduled_for is None:
        return None
    if not assembly.config.canary.enabled:
        return DISABLED
    with assembly.store.read() as session:
        # A worker that returns starts every run that it missed, and one is enough.
        if any(
            run.target_profile == assembly.profile and run.started_at >= scheduled_for
            for run in newest(session, 1, scenario_id)
        ):
            return not_run("Superseded", "the scenario has run since this was due")
    return None
