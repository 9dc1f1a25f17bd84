"""The process of one flow run under `canarium serve`. It exits 0 if the scenario was dealt with."""

import sys
from contextlib import suppress

from canarium.errors import CanariumError
from canarium.flows.admission import refusal
from canarium.flows.children import when_released
from canarium.flows.endpoint import configured_endpoint
from canarium.flows.rest import PrefectApi
from canarium.flows.session import exit_now
from canarium.runner.assembly import Assembly
from canarium.runner.lifecycle import RunOptions
from canarium.runner.signals import cancel_on_signals


def main(scenario_id: str, flow_run_id: str) -> None:
    with cancel_on_signals() as cancellation:
        when_released(cancellation.cancel)
        endpoint = configured_endpoint()
        assert endpoint
        with Assembly.load() as assembly:
            if refused := refusal(assembly, scenario_id, None):
                PrefectApi(endpoint).set_state(flow_run_id, refused)
                return
            (plan,) = assembly.plans([scenario_id])
            from canarium.flows.launcher import Launcher

            launcher = Launcher(endpoint, _say)
            launcher.run(assembly, plan, RunOptions(cancellation=cancellation), flow_run_id)
            launcher.flush()


def _say(text: str) -> None:
    with suppress(OSError):  # `serve` and its terminal may be gone.
        print(text, file=sys.stderr, flush=True)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Exception as error:
        _say(str(error) if isinstance(error, CanariumError) else f"{sys.argv[1]}: {type(error).__name__}.")
        exit_now(1)
    exit_now(0)
