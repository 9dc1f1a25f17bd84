import base64
import json
import stat
from urllib.parse import parse_qsl

import pytest

from canarium.digests import digest
from canarium.errors import ConfigError
from canarium.fakes.server import FakeServer, Response, json_response
from tests.support.trackers import SCENARIO, save, yaml_canary

PING = {"read_only": True, "verify": {"tool": "api", "get": "/ping", "expect": {"ok": True}}}


class Api(FakeServer):
    """Its refresh tokens work once, and a second use revokes the grant."""

    def __init__(self):
        super().__init__()
        self.refresh_token, self.life, self.failure = "refresh-secret-0", 3600, None
        self.grants, self.accepted = [], set()

    def handle(self, request):
        if request.path != "/token":
            if request.headers.get("authorization") not in self.accepted:
                return Response(401)
            return self.failure or json_response({"ok": True})
        form = dict(parse_qsl(request.body.decode()))
        self.grants.append(form)
        number = len(self.grants)
        grant = {"access_token": f"access-secret-{number}", "token_type": "Bearer", "expires_in": self.life}
        if form["grant_type"] == "refresh_token":
            presented, self.refresh_token = self.refresh_token, None
            if form["refresh_token"] != presented:
                return json_response({"error": "invalid_grant", "echo": form["refresh_token"]}, 400)
            self.stopping.wait(0.1)  # Long enough for a rival to present the same token.
            grant["refresh_token"] = self.refresh_token = f"refresh-secret-{number}"
        self.accepted.add(f"Bearer {grant['access_token']}")
        return json_response(grant)


@pytest.fixture
def api():
    with Api() as api:
        yield api


@pytest.fixture
def canary(tmp_path, api):
    return lambda keys: yaml_canary(tmp_path, f'[tools.api]\ntype = "http"\nurl = "{api.url}"\n{keys}', PING)


def oauth(api, keys='refresh_token = "refresh-secret-0"'):
    return f'[tools.api.oauth]\ntoken_url = "{api.url}/token"\nclient_id = "me"\n{keys}'


def basic(pair):
    return f"Basic {base64.b64encode(pair.encode()).decode()}"


@pytest.mark.parametrize(
    ("keys", "header"),
    [
        ('token = "abc"', "Bearer abc"),
        ('username = "me"\npassword = "pässword"', basic("me:pässword")),
        ('headers = { Authorization = "Key abc" }', "Key abc"),
    ],
)
def test_the_tool_signs_in(canary, api, keys, header):
    assert canary(keys).run().error_class == "AuthenticationFailed"
    api.accepted.add(header)
    assert canary(keys).run().outcome == "passed"


@pytest.mark.parametrize(
    "keys",
    [
        'username = "me"',
        'token = "a"\nheaders = { authorization = "b" }',
        'oauth = { token_url = "http://a.test", client_id = "me" }',
    ],
)
def test_half_or_double_credentials_are_refused(canary, keys):
    with pytest.raises(ConfigError, match=r"tools\.api"):
        canary(keys).run()


@pytest.mark.parametrize("client_auth", ["basic", "post"])
def test_the_client_credentials_grant_is_made_once_while_its_token_lasts(canary, api, client_auth):
    harness = canary(oauth(api, f'client_secret = "s3"\nscope = "a b"\nclient_auth = "{client_auth}"'))
    assert [harness.run().outcome for _ in range(2)] == ["passed"] * 2
    in_body = {"client_id": "me", "client_secret": "s3"} if client_auth == "post" else {}
    assert api.grants == [{"grant_type": "client_credentials", "scope": "a b", **in_body}]
    assert api.requests[0].headers.get("authorization") == (None if in_body else basic("me:s3"))


def in_clear(harness):
    files = [file for file in (harness.folder / ".canarium").rglob("*") if file.is_file()]
    return [file for file in files if b"-secret-" in file.read_bytes()]


def test_a_rotated_refresh_token_is_kept_encrypted_in_an_owner_only_file(canary, api):
    api.life = 0
    harness = canary(oauth(api))
    assert [harness.run().outcome for _ in range(3)] == ["passed"] * 3
    assert [grant["refresh_token"] for grant in api.grants] == [f"refresh-secret-{n}" for n in range(3)]
    (kept,) = harness.folder.glob(".canarium/tokens/*.json")
    assert [stat.S_IMODE(path.stat().st_mode) for path in (kept, kept.parent)] == [0o600, 0o700]
    assert in_clear(harness) == []


def test_a_token_file_of_the_first_release_is_used_and_encrypted(canary, api):
    harness = canary(oauth(api))
    api.refresh_token = "rotated-secret-7"
    api.accepted.add("Bearer kept-secret-7")
    file = (
        harness.folder
        / ".canarium/tokens"
        / f"oauth-{digest(f'{api.url}/token', 'me', 'refresh-secret-0')}.json"
    )
    file.parent.mkdir(parents=True)
    tokens = {"refresh_token": api.refresh_token, "access_token": "kept-secret-7"}
    file.write_text(json.dumps(tokens | {"granted_to": digest("", "", ""), "renew_at": 1e12}))
    assert (harness.run().outcome, api.grants, in_clear(harness)) == ("passed", [], [])
    api.accepted.clear()
    assert (harness.run().outcome, api.grants[0]["refresh_token"]) == ("passed", "rotated-secret-7")


def test_a_rotated_token_outlives_a_change_of_scope_and_client_secret(canary, api):
    for keys in ('client_secret = "a"', 'client_secret = "b"\nscope = "more"'):
        assert canary(oauth(api, f'refresh_token = "refresh-secret-0"\n{keys}')).run().outcome == "passed"
    assert api.grants[-1]["refresh_token"] == "refresh-secret-1"


def test_a_newly_configured_token_replaces_the_kept_one(canary, api):
    assert canary(oauth(api)).run().outcome == "passed"
    api.refresh_token = "granted-again"
    assert canary(oauth(api, 'refresh_token = "granted-again"')).run().outcome == "passed"
    assert api.grants[-1]["refresh_token"] == "granted-again"


def test_concurrent_processes_never_spend_one_refresh_token_twice(canary, api):
    api.life = 0
    harness, ids = canary(oauth(api)), [f"api.ping.{n}" for n in range(6)]
    save(harness.folder, PING, **dict.fromkeys(ids, PING))
    harness.configure(scenario_ids=[SCENARIO, *ids])
    processes = [harness.start("run", "--direct", *half) for half in (ids[:3], ids[3:])]
    outputs = [process.communicate() for process in processes]
    assert [process.returncode for process in processes] == [0, 0], outputs
    assert len({grant["refresh_token"] for grant in api.grants}) == len(api.grants) == 6


def test_a_kept_access_token_that_was_revoked_is_renewed(canary, api):
    harness = canary(oauth(api))
    harness.run()
    api.accepted.clear()
    assert (harness.run().outcome, len(api.grants)) == ("passed", 2)


def test_fetched_tokens_are_not_shown_even_with_verbose(canary, api):
    harness = canary(oauth(api))
    api.failure = Response(500, b"trouble with access-secret-1")
    assert harness.run().error_class == "ProviderError"
    api.accepted.clear()
    api.refresh_token = None
    assert harness.run().error_class == "AuthenticationFailed"
    assert "trouble with" in str(harness.details)
    assert "-secret-" not in str(harness.details)
