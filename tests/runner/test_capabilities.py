import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import pytest

from canarium import ToolSettings, hookimpl
from canarium.actions.descriptors import ProbeResult
from canarium.actions.probes import CACHE_SECONDS
from canarium.actions.proposals import Caller
from canarium.actions.session import Session
from canarium.clients.deadline import Deadline
from canarium.errors import AuthenticationFailed, Declined, DeniedByPolicy, ProviderError
from canarium.reports.capabilities import CapabilityResolver
from canarium.runner.lifecycle import run_scenario
from tests.support.shelf import Shelf

PUT = "shelf.item.put"


class ShelfTool(ToolSettings):
    url: str = ""


class ProbedShelf(Shelf):
    """Offered to agents, on tools of type `shelf`. `answer` is what its probe does."""

    def __init__(self):
        super().__init__()
        self.probed = []
        self.answer = lambda call: None
        self.descriptors = [
            replace(each, tool_name=each.summary, tool_types=("shelf",), probe=self.probe)
            for each in self.descriptors
        ]

    def probe(self, call):
        self.probed.append(call.tool_id)
        return self.answer(call)

    @hookimpl
    def canarium_tool_types(self):
        return {"shelf": ShelfTool}


def raising(error):
    def answer(call):
        raise error

    return answer


@pytest.fixture
def shelf():
    return ProbedShelf()


@pytest.fixture
def canary(tmp_path, shelf):
    canary = shelf.harness(tmp_path, enabled=True)
    canary.document |= {
        "tools": {"oak": {"type": "shelf"}, "pine": {"type": "shelf"}},
        "profiles": {"test": {"tools": ["oak"]}, "agent": {"tools": ["oak"]}},
        "workspaces": {"home": {"profiles": ["agent"]}},
    }
    canary.configure()
    return canary


def set_agent(canary, **keys):
    canary.document["profiles"]["agent"].update(keys)
    canary.configure()


@contextmanager
def resolving(canary, probe_seconds=60):
    """A function that gives the state of `PUT` in the first workspace."""
    with canary.assembly() as assembly:
        resolver = CapabilityResolver(assembly, probe_seconds)

        def look():
            snapshot = resolver.resolve().workspaces[0]
            return next(capability for capability in snapshot.capabilities if capability.id == PUT)

        yield look


def put(canary):
    with resolving(canary) as look:
        return look()


def test_each_of_the_six_states_outranks_those_after_it(shelf, canary):
    assert put(canary).status == "not_established"
    canary.run()
    ready = put(canary)
    assert (ready.status, ready.approval_required, ready.tools) == ("ready", True, ["oak"])

    shelf.before["put"] = ProviderError()
    canary.run()
    assert put(canary).status == "degraded"
    assert put(canary).reason == "shelf.round.trip has regressed: ProviderError in exercise."

    shelf.answer = raising(AuthenticationFailed())
    assert put(canary).status == "unavailable"
    set_agent(canary, capabilities={PUT: "deny"})
    assert put(canary).status == "denied_by_policy"
    set_agent(canary, tools=[])
    assert put(canary).status == "unconfigured"


def test_a_degraded_probe_outranks_missing_evidence(shelf, canary):
    shelf.answer = lambda call: ProbeResult("degraded", "It is nearly full.")
    assert (put(canary).status, put(canary).reason) == (
        "degraded",
        "The tool oak is degraded: It is nearly full.",
    )


def test_a_first_failure_is_not_called_a_regression(shelf, canary):
    shelf.before["put"] = ProviderError()
    canary.run()
    capability = put(canary)
    assert capability.status == "degraded"
    assert "never passed" in capability.reason and "regress" not in capability.reason


@pytest.mark.parametrize("change", [{}, {"enabled": False}, {"enabled": False, "scenario_ids": []}])
def test_an_old_pass_is_degraded_whether_or_not_it_is_scheduled(canary, change):
    canary.run()
    canary.configure(**change)
    assert put(canary).status == "ready"
    canary.advance(days=7, hours=1)
    capability = put(canary)
    assert (capability.status, "stale" in capability.reason) == ("degraded", True)


def test_a_skipped_run_neither_hides_a_failure_nor_proves_anything(shelf, canary):
    shelf.before["put"] = ProviderError()
    canary.run()

    def decline(self, run):
        raise Declined("Not now.")

    shelf.scenario.exercise = decline
    assert canary.run().outcome == "skipped"
    assert put(canary).status == "degraded"


@pytest.mark.parametrize("fails", [False, True])
def test_evidence_from_a_retired_profile_does_not_count(shelf, canary, fails):
    canary.run()
    if fails:
        shelf.before["put"] = ProviderError()
        canary.run()
    canary.configure(target_profile="agent")
    assert put(canary).status == "not_established"


@pytest.mark.slow
def test_a_pass_counts_only_for_the_tool_that_it_used(shelf, canary):
    canary.run()
    set_agent(canary, tools=["pine"])
    assert (put(canary).status, "no pass with the tool pine" in put(canary).reason) == (
        "not_established",
        True,
    )

    canary.configure(targets={"agent": {}})
    with canary.assembly() as assembly:
        run_scenario(assembly, assembly.plan("shelf.round.trip", "agent"))
        shelf.before["put"] = ProviderError()
        run_scenario(assembly, assembly.plan("shelf.round.trip", "test"))
    assert (put(canary).status, put(canary).reason) == (
        "ready",
        "The tool pine answers. shelf.round.trip on agent passed.",
    )
    set_agent(canary, tools=["oak"])
    assert put(canary).status == "degraded"


def test_a_pass_lapses_when_its_tool_is_pointed_elsewhere(canary, monkeypatch):
    monkeypatch.setenv("OAK_URL", "http://127.0.0.1:1")
    canary.document["tools"]["oak"]["url"] = "${env:OAK_URL}"
    canary.configure()
    canary.run()
    canary.document["tools"]["oak"]["public_sink"] = False
    canary.configure()
    assert put(canary).status == "ready"
    monkeypatch.setenv("OAK_URL", "http://127.0.0.1:2")
    assert (put(canary).status, "pointed elsewhere" in put(canary).reason) == ("not_established", True)


def test_a_pass_proves_only_what_the_scenario_claimed_then(shelf, canary):
    claimed, scenario = shelf.scenario.action_ids, shelf.scenario
    descriptors, extra = (
        shelf.descriptors,
        replace(shelf.descriptors[0], id="shelf.item.new", tool_name="new"),
    )
    canary.run()
    scenario.action_ids, shelf.descriptors = (*claimed, extra.id), [*descriptors, extra]
    with canary.assembly() as assembly:
        snapshot = CapabilityResolver(assembly).resolve().workspaces[0]
    states = {capability.id: capability.status for capability in snapshot.capabilities}
    assert (states[PUT], states[extra.id]) == ("ready", "not_established")


@pytest.mark.parametrize("error", [ValueError("provider text"), ProviderError(detail="provider text")])
def test_a_probe_that_raises_shows_its_class_and_none_of_its_text(shelf, canary, error):
    shelf.answer = raising(error)
    capability = put(canary)
    assert capability.status == "unavailable"
    assert type(error).__name__ in capability.reason and "provider text" not in capability.model_dump_json()


def test_a_tool_with_bad_settings_is_unavailable_even_without_a_probe(shelf, canary):
    shelf.descriptors = [replace(each, probe=None) for each in shelf.descriptors]
    canary.run()
    assert put(canary).status == "ready"
    canary.document["tools"]["oak"]["public_sink"] = "${env:CANARIUM_UNSET}"
    canary.configure()
    assert put(canary).status == "unavailable"


def test_one_dead_tool_of_two_is_degraded(shelf, canary):
    canary.run()
    set_agent(canary, tools=["oak", "pine"])
    shelf.answer = lambda call: ProbeResult("unavailable", "It fell.") if call.tool_id == "pine" else None
    assert (put(canary).status, put(canary).reason) == ("degraded", "The tool pine is unavailable: It fell.")


def test_a_tool_is_probed_once_for_all_capabilities_workspaces_and_requests(shelf, canary):
    canary.document["workspaces"]["work"] = {"profiles": ["agent"]}
    canary.configure()
    with resolving(canary) as look, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: look(), range(4)))
        assert shelf.probed == ["oak"]
        canary.advance(seconds=CACHE_SECONDS)
        look()
        assert shelf.probed == ["oak", "oak"]


def test_what_is_denied_is_not_probed(shelf, canary):
    set_agent(canary, capabilities={"shelf.*": "deny"})
    assert (put(canary).status, shelf.probed) == ("denied_by_policy", [])


def test_probes_run_at_the_same_time(shelf, canary):
    set_agent(canary, tools=["oak", "pine"])
    both = threading.Barrier(2, timeout=30)

    def meet(call):
        both.wait()

    shelf.answer = meet
    assert put(canary).status == "not_established"


def test_a_probe_that_ignores_its_deadline_is_unavailable_and_is_not_started_again(shelf, canary):
    release = threading.Event()
    shelf.answer = lambda call: release.wait() and None
    try:
        with resolving(canary, probe_seconds=0.5) as look:
            assert "TimedOut" in look().reason
            canary.advance(hours=1)
            assert look().status == "unavailable"
        assert shelf.probed == ["oak"]
    finally:
        release.set()


def test_a_stale_ready_grants_nothing(shelf, canary):
    def call():
        with canary.assembly() as assembly, Session(Deadline(60)) as session:
            caller = Caller(profiles=("agent",), workspace="home")
            assembly.dispatcher.call(caller, session, PUT, {"tag": "mine"})

    set_agent(canary, capabilities={PUT: "allow"})
    canary.run()
    with resolving(canary) as look:
        assert look().status == "ready"
        call()
        shelf.items.remove("mine")

        set_agent(canary, capabilities={PUT: "deny"})
        assert look().status == "ready"
        with pytest.raises(DeniedByPolicy):
            call()
    assert shelf.items == set()
