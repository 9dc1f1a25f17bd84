import pytest

from canarium.clients.deadline import Deadline
from canarium.clients.http import HttpClient
from canarium.clients.mcp import McpClient
from canarium.clients.proxies import proxy_for
from canarium.errors import Effect, Misconfigured
from canarium.fakes.faults import LOGIN_PAGE, Fault
from canarium.fakes.google.mcp import FakeGoogleMcp
from canarium.fakes.server import FakeServer
from canarium.fakes.tracker import FakeTracker
from tests.support.trackers import yaml_canary


@pytest.fixture
def proxy(monkeypatch):
    with FakeServer() as server:
        server.handle = lambda request: LOGIN_PAGE
        monkeypatch.setenv("http_proxy", server.url)
        monkeypatch.setenv("no_proxy", "intranet.invalid")
        yield server


def test_a_service_and_a_notice_receiver_on_this_machine_are_reached_without_the_proxy(
    tmp_path, proxy, receiver
):
    with FakeTracker() as tracker:
        canary = yaml_canary(tmp_path, tracker.tool_table())
        canary.notify(receiver.apprise_url)
        assert canary.run().outcome == "passed"
        tracker.faults.add(Fault.OUTAGE)
        canary.run()
    assert receiver.titles == ["Canarium: tracker.round.trip regression"]
    assert not proxy.requests


def test_an_mcp_server_on_this_machine_is_reached_without_the_proxy(proxy):
    with FakeGoogleMcp("calendar") as server:
        headers = {"Authorization": f"Bearer {server.secret}"}
        with McpClient.http(server.url, Deadline(120), headers=headers):
            assert server.requests
    assert not proxy.requests


def test_another_machine_is_reached_through_the_proxy(proxy):
    with HttpClient(Deadline(60)) as client:
        client.request("GET", "http://service.invalid/")
    assert len(proxy.requests) == 1


@pytest.mark.parametrize("address", ["socks4://user:marked-secret@127.0.0.1:1", "marked-secret:x"])
def test_an_unusable_proxy_is_named_and_owes_nothing(monkeypatch, address):
    monkeypatch.setenv("all_proxy", address)
    with HttpClient(Deadline(60)) as client, pytest.raises(Misconfigured) as raised:
        client.request("POST", "http://service.invalid/")
    assert ("ALL_PROXY" in raised.value.hint, raised.value.effect) == (True, Effect.NONE)
    assert "marked-secret" not in raised.value.hint + raised.value.detail


@pytest.mark.parametrize(("port", "is_exempt"), [(8443, True), (443, False)])
def test_an_ipv6_address_can_be_exempt_on_one_port(monkeypatch, port, is_exempt):
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:1")
    monkeypatch.setenv("no_proxy", "[fd00::1]:8443")
    assert (proxy_for(f"https://[fd00::1]:{port}/") is None) == is_exempt
