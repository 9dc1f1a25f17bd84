import httpx
import pytest

from canarium.testing import FaultTests, Harness
from tests.support.slack import CHANNEL, FakeSlack, emulator

OUTBOUND, SESSION, REFRESH = "channel.outbound.round.trip", "slack.session.setup", "slack.tokens.refresh"
TOKENS = {
    "xoxb-full": ["chat:write", "channels:history", "channels:read"],
    "xoxb-mute": ["channels:history"],
    "xoxb-deaf": ["chat:write"],
}


@pytest.fixture
def service():
    with FakeSlack() as service:
        yield service


@pytest.fixture
def canary(tmp_path, service):
    return Harness(tmp_path, OUTBOUND, service.tool_table(), vars={"slack_channel": CHANNEL})


@pytest.mark.slow
class TestSharedFaults(FaultTests):
    lags = False
    short_timeout = 2


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with (
        emulator(tmp_path_factory.mktemp("slack"), TOKENS) as url,
        httpx.Client(base_url=url, headers={"authorization": "Bearer xoxb-full"}, timeout=120) as api,
    ):
        api.channel = api.post("conversations.list").json()["channels"][0]["id"]
        yield api


@pytest.mark.slow
class TestOnTheEmulator:
    def canary(self, folder, scenario_id, api, token="xoxb-full", channel=None):
        table = f'[tools.slack]\ntype = "slack"\nurl = "{api.base_url}"\ntoken = "{token}"'
        return Harness(folder, scenario_id, table, vars={"slack_channel": channel or api.channel})

    def test_a_message_is_found_and_removed_in_a_channel_of_several_pages(self, tmp_path, api):
        for number in range(205):
            api.post("chat.postMessage", data={"channel": api.channel, "text": f"Other {number}"})
        canary = self.canary(tmp_path, OUTBOUND, api)
        assert canary.run().outcome == "passed", canary.details
        history = api.post("conversations.history", data={"channel": api.channel, "limit": 999}).json()
        assert [message["text"][:5] for message in history["messages"]] == ["Other"] * 205

    @pytest.mark.parametrize(
        ("token", "channel", "error_class"),
        [("xoxb-deaf", None, "PermissionDenied"), ("xoxb-full", "C404", "Misconfigured")],
    )
    def test_a_refusal_under_a_200_is_named_and_owes_nothing(
        self, tmp_path, api, token, channel, error_class
    ):
        canary = self.canary(tmp_path, OUTBOUND, api, token, channel)
        assert (canary.run().error_class, canary.leftovers()) == (error_class, [])

    @pytest.mark.parametrize("token", TOKENS)
    def test_scopes_that_are_not_listed_are_tried(self, tmp_path, api, token):
        run = self.canary(tmp_path, SESSION, api, token).run()
        assert run.error_class == (None if token == "xoxb-full" else "PermissionDenied")


@pytest.mark.action(
    "message.source.health", *(f"message.outbound.{verb}" for verb in ("queue", "read", "delete"))
)
def test_the_message_is_posted_and_removed(canary, service):
    seen = []
    service.on_request = lambda kind: seen.extend(service.items())
    assert canary.run().outcome == "passed", canary.details
    assert (seen[0][:10], service.items()) == ("Canary cnr", [])


@pytest.mark.action("integration.slack.session.setup")
@pytest.mark.parametrize(
    ("granted", "keys", "outcome"),
    [
        ("chat:write, groups:history", {}, "passed"),
        ("chat:write", {}, "failed"),
        ("chat:write.public,channels:history", {}, "failed"),
        ("users:read", {"slack_scopes": ["users:read"]}, "passed"),
        ("chat:write,channels:history", {"slack_scopes": ["users:read"]}, "failed"),
    ],
)
def test_the_session_needs_its_scopes(tmp_path, service, granted, keys, outcome):
    service.scopes = granted
    assert Harness(tmp_path, SESSION, service.tool_table(), **keys).run().outcome == outcome


@pytest.mark.action("integration.slack.tokens.refresh")
def test_each_run_rotates_once_and_keeps_no_token_in_clear(tmp_path, service):
    canary = Harness(tmp_path, REFRESH, service.tool_table(rotating=True))
    for runs in (1, 2, 3):
        assert canary.run().outcome == "passed", canary.details
        assert sum(request.path.endswith("oauth.v2.access") for request in service.requests) == runs
        assert service.requests[-1].headers["authorization"] == f"Bearer {service.access_tokens[-1]}"
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert [file for file in files if service.refresh_token.encode() in file.read_bytes()] == []


def test_a_refresh_token_that_someone_else_has_spent_fails(tmp_path, service):
    canary = Harness(tmp_path, REFRESH, service.tool_table(rotating=True))
    assert canary.run().outcome == "passed"
    service.refresh_token = "xoxe-1-elsewhere"
    assert canary.run().error_class == "AuthenticationFailed"


def test_a_new_token_that_does_not_work_fails(tmp_path, service):
    service.on_request = lambda kind: service.access_tokens.clear()
    run = Harness(tmp_path, REFRESH, service.tool_table(rotating=True)).run()
    assert (run.error_class, run.failed_phase) == ("AuthenticationFailed", "verify")


def test_a_tool_that_cannot_rotate_says_so(tmp_path, service):
    assert "no refresh token" in Harness(tmp_path, REFRESH, service.tool_table()).run().hint
