"""Read flow runs' states from Prefect's REST API, without importing Prefect."""

from canarium.config import Config
from canarium.runner.report import FlowStates


def flow_states(config: Config) -> FlowStates | None:
    """A reader for the Prefect server in use, or None if there is none."""
    return None
