"""The test kit: run a scenario against a fake service, and hold it to Canarium's promises. Needs pytest."""

import pytest

pytest.register_assert_rewrite("canarium.testing.fault_tests")

from canarium.fakes.faults import Fault, FaultyServer, FaultyService, Kind  # noqa: E402
from canarium.fakes.server import Request, Response, json_response  # noqa: E402
from canarium.testing.fault_tests import FaultTests  # noqa: E402
from canarium.testing.harness import Harness  # noqa: E402

__all__ = [
    "Fault",
    "FaultTests",
    "FaultyServer",
    "FaultyService",
    "Harness",
    "Kind",
    "Request",
    "Response",
    "json_response",
]
