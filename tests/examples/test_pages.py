"""The samples on the pages about YAML scenarios and plugins."""

from types import ModuleType

import pytest

from canarium import hookimpl, specs_for
from canarium.actions.proposals import Caller
from canarium.actions.session import Session
from canarium.clients.deadline import Deadline
from canarium.config.document import load_config
from canarium.fakes.tracker import FakeTracker
from canarium.runner.assembly import Assembly
from tests.support.manual import first_sample
from tests.support.trackers import yaml_canary

pytestmark = pytest.mark.slow


@pytest.fixture
def tracker():
    with FakeTracker() as tracker:
        yield tracker


def test_the_sample_scenario_passes(tmp_path, tracker):
    canary = yaml_canary(tmp_path, tracker.tool_table())
    (tmp_path / "scenarios.yaml").write_text(first_sample("yaml-scenarios.md", "yaml"))
    run = canary.run()
    assert (run.outcome, list(run.action_ids)) == ("passed", ["tracker.issue.create", "tracker.issue.delete"])


def test_the_sample_handler_files_an_issue_through_an_http_tool(tmp_path, tracker):
    names = {}
    exec(first_sample("plugins.md", "python"), names)
    create = names["CREATE"]
    plugin = ModuleType("sample")
    plugin.canarium_descriptors = hookimpl(lambda: [create])
    plugin.canarium_action_specs = hookimpl(lambda: specs_for([create], owner="sample"))
    path = yaml_canary(tmp_path, tracker.tool_table()).path
    with (
        Assembly(load_config(path), plugins={"sample": plugin}) as assembly,
        Session(Deadline(60)) as session,
    ):
        caller = Caller(profiles=("test",), preapproved=frozenset([create.id]))
        assert assembly.dispatcher.call(caller, session, create.id, {"title": "Hi"}) == tracker.issues["1"]
