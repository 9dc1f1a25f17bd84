"""The `oauth` table on the mail and Linear tools. The http tool's tests cover rotation and races."""

import fcntl
from urllib.parse import unquote

import pytest

from canarium.errors import ConfigError
from canarium.fakes.linear import FakeLinear
from canarium.fakes.mail import ADDRESS, FakeBridge, MailFault
from canarium.testing import Fault, Harness
from tests.support.dispatching import action_caller
from tests.support.token_endpoint import TokenEndpoint

pytestmark = pytest.mark.slow


@pytest.fixture(params=["mail", "linear"])
def kind(request):
    return request.param


@pytest.fixture
def service(kind):
    with FakeBridge() if kind == "mail" else FakeLinear() as service:
        service.faults.add(MailFault.OAUTH_ONLY)
        yield service


@pytest.fixture
def endpoint(service):
    with TokenEndpoint(service.access_tokens, secret="a+b/c=~d") as endpoint:
        yield endpoint


@pytest.fixture
def canary(tmp_path, kind, service, endpoint):
    scenario = "proton.mail.round.trip" if kind == "mail" else "linear.workspace.round.trip"
    canary = Harness(tmp_path, scenario, service.tool_table(), **service.canary_settings())
    tool = canary.document["tools"][kind]
    del tool["password" if kind == "mail" else "api_key"]
    tool["oauth"] = endpoint.table()
    canary.configure()
    return canary


only_linear = pytest.mark.parametrize("kind", ["linear"])


def test_a_token_is_fetched_once_and_again_when_it_is_revoked(canary, service, endpoint):
    assert (canary.run().outcome, endpoint.granted) == ("passed", 1), canary.details
    service.access_tokens.clear()
    assert (canary.run().outcome, endpoint.granted) == ("passed", 2), canary.details
    assert service.items() == []


@pytest.mark.parametrize("kind", ["mail"])
def test_smtp_too_replaces_a_revoked_token_and_sends_once(canary, service, endpoint):
    call = action_caller(canary, "mail.proton")
    for subject in ("One", "Two"):
        call("message.send", to=ADDRESS, subject=subject, body="Hi")
        service.access_tokens.clear()
    assert (len(service.submitted), endpoint.granted) == (2, 2)


@only_linear
def test_a_token_that_expires_during_a_run_is_renewed(canary, service, endpoint):
    endpoint.life = 0
    service.on_request = lambda kind: service.access_tokens.clear()
    assert canary.run().outcome == "passed", canary.details


def test_a_token_that_the_service_never_takes_is_named_and_not_fetched_for_ever(canary, endpoint):
    endpoint.accepted = set()
    run = canary.run()
    assert (run.error_class, endpoint.granted, canary.leftovers()) == ("AuthenticationFailed", 1, [])
    assert "`oauth`" in run.hint


def test_a_fetched_token_that_is_echoed_is_not_shown(canary, service):
    service.secret = "fetched-secret-1" if isinstance(service, FakeBridge) else service.secret
    service.faults.add(Fault.ECHO_CREDENTIAL)
    assert canary.run().outcome == "failed"
    assert "provider-text" in str(canary.details)
    assert "fetched-secret" not in str(canary.details)


@pytest.mark.parametrize("has_both", [True, False])
def test_a_tool_signs_in_one_way(canary, kind, has_both):
    tool = canary.document["tools"][kind]
    if has_both:
        tool["password" if kind == "mail" else "api_key"] = "secret"
    else:
        del tool["oauth"]
    canary.configure()
    with pytest.raises(ConfigError, match="or an oauth table"):
        canary.run()


@only_linear
@pytest.mark.parametrize(("decode", "refusal", "requests"), [(unquote, 401, 1), (str, 401, 2), (str, 200, 2)])
def test_basic_credentials_pass_whether_or_not_they_are_percent_decoded(
    canary, endpoint, decode, refusal, requests
):
    endpoint.decode, endpoint.refusal = decode, refusal
    assert (canary.run().outcome, len(endpoint.requests)) == ("passed", requests), canary.details


@only_linear
def test_an_endpoint_that_takes_no_basic_credentials_is_told_of_client_auth(canary, endpoint):
    endpoint.decode = None
    assert "client_auth" in canary.run().hint


@only_linear
def test_waiting_for_another_processs_renewal_ends_at_the_deadline(canary):
    canary.run()
    canary.configure(timeout=0.2)
    (kept,) = (canary.folder / ".canarium" / "tokens").glob("*.json")
    with kept.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert canary.run().error_class == "TimedOut", canary.details
