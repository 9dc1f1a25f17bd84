import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from canarium.config.document import load_config
from canarium.fakes.server import FakeServer, Response
from canarium.flows.endpoint import Endpoint, announced, configured_endpoint, find_endpoint, serving
from canarium.flows.states import flow_run_link, flow_states

pytestmark = pytest.mark.slow

ASK_PREFECT = "from prefect.settings import get_current_settings as s; print(s().api.url, s().ui_url)"


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path))
    (tmp_path / "canarium.toml").touch()
    (tmp_path / ".canarium").mkdir()
    return load_config()


def test_with_no_server_in_use_there_is_no_reader(config):
    assert flow_states(config) is None


def test_settings_rank_and_give_the_ui_address_as_in_prefect_itself(config, tmp_path, monkeypatch):
    cloud = "https://api.prefect.cloud/api/accounts/a/workspaces/w"
    for name, text, url in [
        ("profiles.toml", 'active = "p"\n[profiles.p]\nPREFECT_API_URL = "{}"', cloud),
        ("pyproject.toml", '[tool.prefect]\napi.url = "{}"', "http://127.0.0.1:2/api"),
        ("prefect.toml", 'api.url = "{}"', "http://127.0.0.1:3/under/api"),
        (".env", "PREFECT_API_URL={}", "http://127.0.0.1:4/api"),
    ]:
        (tmp_path / name).write_text(text.format(url))
        theirs = subprocess.run([sys.executable, "-c", ASK_PREFECT], capture_output=True, text=True).stdout
        assert (
            theirs.split() == [configured_endpoint().api_url, configured_endpoint().ui_url] and url in theirs
        )
    monkeypatch.setenv("PREFECT_API_URL", "http://user:secret@127.0.0.1:5/api")
    assert (
        flow_run_link(find_endpoint(config.state_dir).ui_url, "a/b")
        == "http://127.0.0.1:5/runs/flow-run/a%2Fb"
    )


def test_serves_server_is_in_use_only_while_serve_lives(config):
    endpoint = Endpoint({"PREFECT_API_URL": "http://127.0.0.1:1/api"})
    with serving(config.state_dir), announced(config.state_dir, endpoint):
        assert find_endpoint(config.state_dir) == endpoint
    with announced(config.state_dir, endpoint):  # As a killed `serve` leaves it.
        assert find_endpoint(config.state_dir) is None


@pytest.mark.parametrize(
    "settings",
    [
        {"PREFECT_API_KEY": "s3cret"},
        {"PREFECT_API_AUTH_STRING": "admin:s3cret"},
        {"PREFECT_CLIENT_CUSTOM_HEADERS": '{"X-Key": "s3cret"}'},
        {"PREFECT_API_URL": "http://admin:s3cret@127.0.0.1:1/api"},
        {"PREFECT_UI_URL": "http://127.0.0.1:1/?key=s3cret"},
    ],
)
def test_serve_passes_on_another_servers_credentials_without_writing_them_down(config, settings):
    endpoint = Endpoint({"PREFECT_API_URL": "http://127.0.0.1:1/api"} | settings)
    (state := config.state_dir / ("deep" * 40)).mkdir()
    with serving(state), announced(state, endpoint):
        assert "s3cret" not in "".join(file.read_text() for file in state.iterdir() if file.is_file())
        assert all(file.stat().st_mode & 0o077 == 0 for file in state.iterdir())
        with ThreadPoolExecutor(24) as threads:
            assert list(threads.map(find_endpoint, [state] * 100)) == [endpoint] * 100
    assert find_endpoint(state) is None


def test_an_api_key_and_custom_headers_are_sent(config, monkeypatch):
    class Cloud(FakeServer):
        def handle(self, request):
            if (request.headers["authorization"], request.headers["x-team"]) != ("Bearer key", "ops"):
                return Response(401)
            return Response(200, json.dumps([{"id": "one", "state": {"type": "CRASHED"}}]).encode())

    with Cloud() as cloud:
        monkeypatch.setenv("PREFECT_API_URL", f"{cloud.url}/api/accounts/a/workspaces/w")
        monkeypatch.setenv("PREFECT_API_KEY", "key")
        monkeypatch.setenv("PREFECT_CLIENT_CUSTOM_HEADERS", '{"X-Team": "ops"}')
        assert flow_states(config)(["one"]) == {"one": "CRASHED"}


def test_a_server_that_never_answers_reads_as_unreachable(config, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("PREFECT_API_URL", f"http://127.0.0.1:{silent.getsockname()[1]}/api")
        assert flow_states(config)(["one"]) is None
