"""The flows that `prefect.yaml` names, for a Prefect worker to load. They find the config by CANARIUM_CONFIG."""

from collections.abc import Callable
from functools import partial
from typing import Any

from prefect import Flow
from prefect.context import FlowRunContext

from canarium.clients.deadline import Cancellation
from canarium.flows.admission import refusal
from canarium.flows.endpoint import configured_endpoint
from canarium.flows.naming import (
    HOUSEKEEPING,
    HOUSEKEEPING_DESCRIPTION,
    WORKER_TAG,
    failure_state,
    final_state,
    scenario_of,
)
from canarium.flows.rest import PrefectApi, State
from canarium.flows.scenario import make_flow, publish_evidence, run_in_flow, scenario_flow
from canarium.flows.settling import settle_flow_runs
from canarium.runner.assembly import Assembly
from canarium.runner.housekeeping import Chore, Housekeeper
from canarium.runner.lifecycle import RunOptions
from canarium.runner.signals import cancel_on_signals

_Body = Callable[[Assembly, Cancellation, PrefectApi | None], State]


def __getattr__(name: str) -> Flow[[], Any]:
    """A flow for any scenario ID, since plugins and YAML files add scenarios that this module cannot list."""
    if name == "housekeeping":
        return make_flow(HOUSEKEEPING, HOUSEKEEPING_DESCRIPTION, partial(_contained, _keep_house))
    if scenario_id := scenario_of(name):
        return scenario_flow(scenario_id, partial(_contained, partial(_run, scenario_id)))
    raise AttributeError(name)


def _contained(body: _Body) -> State:
    try:
        # In place of Prefect's handler, whose exception would fly past the cleanup.
        with cancel_on_signals() as cancellation, Assembly.load() as assembly:
            endpoint = configured_endpoint()
            return body(assembly, cancellation, PrefectApi(endpoint) if endpoint else None)
    except Exception as error:
        return failure_state(error)


def _run(scenario_id: str, assembly: Assembly, cancellation: Cancellation, api: PrefectApi | None) -> State:
    context = FlowRunContext.get()
    assert context and context.flow_run
    flow_run = context.flow_run
    scheduled_for = flow_run.expected_start_time if flow_run.auto_scheduled else None
    if refused := refusal(assembly, scenario_id, scheduled_for):
        return refused
    (plan,) = assembly.plans([scenario_id])
    record = run_in_flow(assembly, plan, RunOptions(cancellation=cancellation), api, str(flow_run.id))
    publish_evidence(record)
    return final_state(record)


def _keep_house(assembly: Assembly, cancellation: Cancellation, api: PrefectApi | None) -> State:
    more: dict[str, Chore] = {}
    if api:
        more["Prefect"] = lambda assembly, _: settle_flow_runs(assembly, api, WORKER_TAG)
    housekeeper = Housekeeper(cancellation, lambda text: None, more)
    housekeeper.begin_round(assembly)
    housekeeper.wait()
    if housekeeper.trouble:
        chores = ", ".join(sorted(housekeeper.trouble))
        advice = "Run `canarium check`, `canarium sweep` and `canarium notify test` on the worker."
        return State(type="FAILED", name="Failed", message=f"These chores failed: {chores}. {advice}")
    return State(type="COMPLETED", name="Completed")
