"""Housekeeping as a flow, for Prefect's process worker, which does nothing between flows."""

from functools import partial
from typing import Any

from prefect import State, flow, get_client
from prefect.states import Completed, Failed

from canarium.flows.endings import contained
from canarium.flows.hosting import FLOW_OPTIONS, current_host, end_config_trouble
from canarium.flows.naming import HOUSEKEEPING, HOUSEKEEPING_DESCRIPTION, WORKER_TAG
from canarium.flows.settling import keep_up_with_prefect
from canarium.runner.housekeeping import Housekeeper


@flow(name=HOUSEKEEPING, description=HOUSEKEEPING_DESCRIPTION, **FLOW_OPTIONS)
@contained
def housekeeping() -> State[Any]:
    with current_host() as host:
        chore = partial(keep_up_with_prefect, get_client(sync_client=True), WORKER_TAG)
        housekeeper = Housekeeper(host.options.cancellation, {"Prefect": chore})
        housekeeper.begin_round(host.assembly)
        housekeeper.wait()
        if host.reads_config:
            host.assembly.check()
            end_config_trouble(host.assembly)
    if failed := ", ".join(housekeeper.failing):
        advice = "Run `canarium check`, `canarium sweep` and `canarium notify test` on the worker."
        return Failed(message=f"These chores failed: {failed}. {advice}")
    return Completed()
