"""Runs one pending flow run twice, as two workers do when Prefect has accepted the claims of both."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

from canarium.clients.deadline import Cancellation
from canarium.config.document import load_config
from canarium.flows.session import exit_now, flow_launcher
from canarium.runner.assembly import Assembly
from canarium.runner.lifecycle import RunOptions

path, scenario_id, seconds_apart = sys.argv[1:]
with (
    Assembly(load_config(path)) as assembly,
    flow_launcher(assembly.config, Cancellation(), print) as launcher,
):
    from prefect import get_client
    from prefect.states import Pending

    from canarium.flows.canary import scenario_flow
    from canarium.flows.hosting import Host

    def launch():
        launcher.launch(Host(assembly, RunOptions()), (scenario_id, assembly.profile), flow_run)

    flow_run = get_client(sync_client=True).create_flow_run(scenario_flow(scenario_id), state=Pending())
    with ThreadPoolExecutor() as pool:
        first = pool.submit(launch)
        time.sleep(float(seconds_apart)) if float(seconds_apart) else first.result()
        launch()
print(flow_run.id)
exit_now(0)
