import pytest

from canarium.fakes.server import json_response
from canarium.fakes.tracker import FakeTracker
from canarium.testing import Harness
from tests.support.trackers import AWKWARD, SCENARIO, intercept


@pytest.fixture
def tracker():
    with FakeTracker() as tracker:
        yield tracker


@pytest.fixture
def read(tmp_path, tracker):
    """Run one step, written as YAML text, after one that captures `value`. `reply` may be a function."""

    def read(step, value=AWKWARD, reply=None, top="", name="v", **settings):
        answer = reply if callable(reply) else lambda: reply
        intercept(tracker, lambda r: (r.path != "/v" and answer()) or json_response({"value": value}))
        tool = "" if step.startswith("run:") else "tool: tracker, "
        (tmp_path / "s.yaml").write_text(
            f"schema_version: 1\n{top}\nscenarios:\n  {SCENARIO}:\n    read_only: true\n    verify:\n"
            f"    - {{tool: tracker, get: /v, capture: {{{name}: value}}}}\n    - {{{tool}{step}}}\n"
        )
        return Harness(tmp_path, SCENARIO, tracker.tool_table(), scenario_files=["s.yaml"], **settings).run()

    return read
