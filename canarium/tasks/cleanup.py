from typing import Any

from prefect import State, Task, task

from canarium.runner.lifecycle import OpenRun
from canarium.tasks.phases import OPTIONS, perform


@task(task_run_name="cleanup", **OPTIONS)
def cleanup(run: OpenRun) -> State[Any]:
    """One attempt to remove the change and prove it gone. It first waits out any Retry-After or backoff."""
    return perform(run, run.clean_up)


def retried_cleanup(run: OpenRun) -> Task[[OpenRun], State[Any]]:
    """Prefect retries it up to the scenario's `cleanup_attempts`, for as long as another attempt could help."""
    return cleanup.with_options(
        retries=run.plan.run_settings.cleanup_attempts - 1, retry_condition_fn=lambda *_: run.owes_cleanup
    )
