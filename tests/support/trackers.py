"""YAML scenarios against the fake tracker."""

import yaml

from canarium.fakes.server import json_response
from canarium.testing import Harness
from tests.support.programs import ROOT

EXAMPLE = ROOT / "examples" / "http" / "scenarios.yaml"
SCENARIO = "tracker.round.trip"
NOTHING = json_response({"issues": [], "next_url": None})
LISTS_ONLY = {
    "get": "/issues",
    "query": {"q": "${tag}"},
    "each": "issues",
    "expect": None,
    "where": {"title": "${tag}"},
}
"""As `verify`, it leaves the scenario no read by ID."""
AWKWARD = "a\"b\\ <c>&d=é, 'e'"


def example(**changes):
    """The example's scenario. A mapping is merged into its phase, None drops a key, anything else replaces."""
    scenario = yaml.safe_load(EXAMPLE.read_text())["scenarios"][SCENARIO]
    scenario["verify"]["within"] = scenario["find"]["within"] = 0
    for key, change in changes.items():
        if isinstance(change, dict):
            change = {k: v for k, v in (scenario.get(key, {}) | change).items() if v is not None}
        scenario[key] = change
    return {key: value for key, value in scenario.items() if value is not None}


def save(folder, scenario, **others):
    document = {"schema_version": 1, "scenarios": {SCENARIO: scenario} | others}
    (folder / "scenarios.yaml").write_text(yaml.safe_dump(document, sort_keys=False))


def yaml_canary(folder, tables, scenario=None, **canary):
    save(folder, scenario or example())
    canary.setdefault("cleanup_attempts", 1)
    return Harness(folder, SCENARIO, tables, scenario_files=["scenarios.yaml"], **canary).skip_pauses()


def intercept(tracker, answer):
    """Let `answer(request)` reply in the tracker's place, unless it returns None."""
    healthy = type(tracker).serve
    tracker.serve = lambda request: answer(request) or healthy(tracker, request)


def is_listing(request):
    return (request.method, request.path) == ("GET", "/issues")


def is_by_id(request):
    return request.method == "GET" and not is_listing(request)


def sent(server, method):
    return [request for request in server.requests if request.method == method]
