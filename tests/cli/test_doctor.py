import json

import pytest
from click.testing import CliRunner

from canarium.cli import main
from canarium.fakes.faults import LOGIN_PAGE, Fault
from canarium.fakes.server import FakeServer
from canarium.ports import free_port
from tests.support.api import TOKEN, api_of


class Impostor(FakeServer):
    def handle(self, request):
        return LOGIN_PAGE


@pytest.fixture
def canary(calendar_canary, monkeypatch):
    monkeypatch.delenv("CANARIUM_TOKEN", raising=False)
    monkeypatch.chdir(calendar_canary.folder)
    calendar_canary.document["workspaces"] = {"home": {"profiles": ["test"]}, "empty": {}}
    calendar_canary.configure()
    return calendar_canary


@pytest.fixture
def api(canary):
    with api_of(canary, token=TOKEN) as client:
        canary.document["server"]["port"] = client.base_url.port
        canary.configure()
        client.headers["Authorization"] = f"Bearer {TOKEN}"
        yield client


def doctor(*arguments, **env):
    return CliRunner().invoke(main, ["doctor", *arguments], env=env, catch_exceptions=False)


def test_it_exits_0_only_while_all_that_is_configured_is_ready(canary, dav, api):
    unproven = doctor()
    assert (unproven.exit_code, "[not_established] calendar.event.create" in unproven.stdout) == (1, True)

    canary.run()
    ready = doctor()
    assert ready.exit_code == 0
    assert "[ready] calendar.event.create (needs approval)" in ready.stdout
    assert "5 of 5 configured capabilities are ready." in ready.stdout

    dav.faults.add(Fault.OUTAGE)
    canary.advance(minutes=1)
    down = doctor()
    assert down.exit_code == 1
    assert "[unavailable] calendar.event.create" in down.stdout
    assert "recover: Check the CalDAV server" in down.stdout
    assert "5 capabilities" in api.get("/").text


def test_json_is_the_endpoints_own_reply_and_status_has_the_same(api):
    printed = json.loads(doctor("--json").stdout)
    assert [snapshot["workspace"] for snapshot in printed["workspaces"]] == ["empty", "home"]
    assert printed["summary"] == api.get("/status").json()["capabilities"]["summary"]
    one = json.loads(doctor("--json", "--workspace", "home").stdout)
    assert one["capabilities"] == printed["workspaces"][1]["capabilities"]


def test_one_workspace_is_shown_with_how_to_set_up_the_rest(api):
    result = doctor("--workspace", "empty")
    assert result.exit_code == 0
    assert 'setup: Add a tool of type "caldav"' in result.stdout


def test_an_unknown_workspace_is_a_404_and_a_usage_error(api):
    assert api.get("/capabilities?workspace=hom").status_code == 404
    result = doctor("--workspace", "hom")
    assert (result.exit_code, result.stderr) == (2, "There is no workspace 'hom'. Did you mean 'home'?\n")


def test_with_a_url_it_needs_no_config_and_makes_no_state(api, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(elsewhere := tmp_path_factory.mktemp("elsewhere"))
    arguments = ("--url", str(api.base_url), "--workspace", "empty")
    refused = doctor(*arguments)
    assert (refused.exit_code, "wants its token" in refused.stderr) == (1, True)
    assert doctor(*arguments, CANARIUM_TOKEN=TOKEN).exit_code == 0
    assert list(elsewhere.iterdir()) == []


def test_a_service_that_is_down_exits_1_with_nothing_on_stdout(canary):
    canary.document["server"] = {"port": free_port()}
    canary.configure()
    result = doctor("--json")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "does not answer" in result.stderr


def test_another_host_gets_no_token_and_is_not_taken_for_canarium(canary):
    canary.document["server"] = {"host": "canarium.example", "token": TOKEN}
    canary.configure()
    with Impostor() as impostor:
        result = doctor("--url", impostor.url)
    assert (result.exit_code, "is not Canarium's API" in result.stderr) == (1, True)
    assert "authorization" not in impostor.requests[0].headers
