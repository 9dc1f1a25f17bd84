"""Receivers that are slow, particular, private or rate-limited. Each is on loopback, behind the real Apprise."""

import logging
import os
import ssl
import threading
import time
from importlib import import_module

import certifi
import pytest
import trustme

from canarium.alerts import destinations
from canarium.errors import ConfigError
from canarium.fakes.notices import NoticeReceiver
from canarium.fakes.server import Response, Silence, json_response
from tests.support.pager import SCENARIO, kinds

STORY = ["regression", "recovered"]


def refuse(receiver, status, word):
    take = type(receiver).handle
    receiver.handle = lambda request: Response(status) if word in request.body else take(receiver, request)


@pytest.mark.slow
def test_a_receiver_that_is_slower_than_apprise_would_wait_gets_each_once(pager, receiver, monkeypatch):
    monkeypatch.setattr("apprise.url.URLBase.socket_read_timeout", 0.1)  # In place of its four seconds.
    take = receiver.handle
    receiver.handle = lambda request: (take(request), time.sleep(0.4))[0]
    pager.configure(receiver.apprise_url)
    pager.run("+-+")
    assert (pager.deliver(), kinds(receiver)) == (0, STORY)


@pytest.mark.slow
def test_rto_gives_a_receiver_longer_than_the_bound(pager, receiver, monkeypatch):
    monkeypatch.setattr(destinations, "SEND_SECONDS", 0.1)
    take = receiver.handle
    receiver.handle = lambda request: (take(request), time.sleep(0.4))[0]
    pager.configure(receiver.apprise_url + "?rto=60")
    pager.run("+-")
    assert (pager.deliver(), kinds(receiver)) == (0, ["regression"])


@pytest.mark.parametrize("spelling", ["topics", "urls"])
def test_of_two_targets_in_one_url_the_live_one_gets_each_once(pager, receiver, spelling):
    got, refusing = {"dead": [], "live": []}, {"dead"}

    def handle(request):
        if (target := request.json().get("topic") or request.path.strip("/")) in refusing:
            return Response(403)
        got[target].append(request.json()["title"].split()[-1])
        return json_response({})

    receiver.handle, host = handle, receiver.url.removeprefix("http://")
    urls = {
        "topics": f"ntfy://{host}/dead/live?mode=private",
        "urls": f"json://{host}/dead, json://{host}/live",
    }
    pager.configure(urls[spelling])
    pager.run("+-+")
    assert (pager.deliver(), got) == (2, {"dead": [], "live": STORY})
    refusing.clear()
    assert (pager.deliver(), got) == (0, {"dead": STORY, "live": STORY})


@pytest.mark.parametrize("status", [400, 413, 422])
def test_a_notice_that_is_always_refused_is_set_aside_in_sight(pager, receiver, status, caplog):
    caplog.set_level(logging.INFO, "canarium")
    pager.configure(receiver.apprise_url + "/marked-token")
    refuse(receiver, status, b"regression")
    pager.run("+-+")
    assert (kinds(receiver), pager.kept(), pager.deliver()) == (
        ["recovered"],
        [("regression", "set_aside")],
        1,
    )
    said = [record.getMessage() for record in caplog.records if getattr(record, "event", "") == "notice"]
    results = [f"HTTP {status}."] * 2 + ["delivered.", "set aside."]
    assert [line.rpartition(": ")[2] for line in said] == results and "marked-token" not in str(said)

    del receiver.handle
    pager.configure(receiver.apprise_url + "/replaced")
    assert (pager.deliver(), kinds(receiver)) == (1, ["recovered"])


def test_a_notice_that_always_breaks_the_receiver_is_set_aside_after_an_hour(database_url, pager, receiver):
    pager.configure(receiver.apprise_url)
    refuse(receiver, 500, b"regression")
    pager.run("+-+")
    for _ in range(10):
        pager.wait(minutes=5)
    assert receiver.titles == []
    pager.wait(minutes=10)
    assert (kinds(receiver), pager.kept()) == (["recovered"], [("regression", "set_aside")])


@pytest.mark.parametrize("status", [400, 401, 404, 429, 503])
def test_a_receiver_that_refuses_everything_for_a_day_then_gets_all_in_order(pager, receiver, status):
    pager.configure(receiver.apprise_url)
    refuse(receiver, status, b"")
    pager.run("+-+-+")
    for _ in range(12):
        pager.wait(hours=2)
    del receiver.handle
    assert (pager.deliver(), kinds(receiver)) == (0, STORY * 2)


def test_one_400_sets_nothing_aside(pager, receiver):
    pager.configure(receiver.apprise_url)
    for sign in "+-+":
        pager.record(sign)
    refuse(receiver, 400, b"regression")
    pager.deliver()
    del receiver.handle
    assert (pager.deliver(), kinds(receiver)) == (0, STORY)


@pytest.mark.parametrize(("flaps", "count"), [(5, 10), (50, 1)])
def test_past_ten_for_a_scenario_a_receiver_that_is_back_gets_one_summary(pager, receiver, flaps, count):
    pager.configure(receiver.apprise_url)
    receiver.down = True
    for sign in "+" + "-+" * flaps:
        pager.record(sign)
    pager.run("+-", "mail.send")
    receiver.down = False
    assert pager.deliver() == 0
    assert len(receiver.titles) == count + 1 and receiver.titles[-1] == "Canarium: mail.send regression"
    if count == 1:
        summary = receiver.notices[0]
        assert summary["title"] == f"Canarium: {SCENARIO} summary of 100 notices, last recovered"
        assert "50 regression, 50 recovered" in summary["message"] and summary["type"] == "success"


class PrivateReceiver(NoticeReceiver):
    def __init__(self, authority):
        super().__init__()
        self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(self.tls)

    def __enter__(self):
        super().__enter__()
        accept = self._server.get_request

        def accept_with_tls():
            connection, address = accept()
            return self.tls.wrap_socket(connection, server_side=True), address

        self._server.get_request = accept_with_tls
        return self

    @property
    def apprise_url(self):
        return super().apprise_url.replace("json:", "jsons:")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("variable", "value"), [("SSL_CERT_FILE", "ours/1a2b3c4d.1"), ("SSL_CERT_DIR", "none:ours")]
)
def test_a_private_authority_is_trusted_beside_the_usual_ones(pager, tmp_path, monkeypatch, variable, value):
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    authorities = {name: trustme.CA() for name in ("private", "public", "unknown")}
    for name, authority in authorities.items():
        authority.cert_pem.write_to_path(tmp_path / f"{name}.pem")
    monkeypatch.setattr(certifi, "where", lambda: str(tmp_path / "public.pem"))
    (tmp_path / "ours").mkdir()
    (tmp_path / "private.pem").rename(tmp_path / "ours/1a2b3c4d.1")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(variable, value)
    private, public, unknown = receivers = [PrivateReceiver(each) for each in authorities.values()]
    with private, public, unknown:
        pager.configure(*(each.apprise_url for each in receivers))
        pager.run("+-+")
    assert [kinds(each) for each in receivers] == [STORY, STORY, []]
    assert "REQUESTS_CA_BUNDLE" not in os.environ


@pytest.mark.slow
def test_the_bound_holds_while_discord_limits_the_rate_and_nothing_is_sent_late(pager, receiver, monkeypatch):
    monkeypatch.setattr(destinations, "SEND_SECONDS", 1)
    monkeypatch.setattr("apprise.plugins.discord.NotifyDiscord.notify_url", receiver.url)
    woken, asleep = threading.Event(), []

    def throttle(self, last_io=None, wait=None):
        if wait:
            asleep.append(threading.current_thread())
            woken.wait(wait)

    monkeypatch.setattr("apprise.plugins.discord.NotifyDiscord.throttle", throttle)
    receiver.handle = lambda request: Response(429, headers={"Retry-After": "550"})
    pager.configure(f"discord://{'1' * 18}/{'t' * 64}")
    pager.run("+-")
    assert asleep[0].is_alive() and pager.kept() == [("regression", "waiting")]
    time.sleep(0.3)
    woken.set()
    asleep[0].join()
    assert len(receiver.requests) == 1


def test_a_recovery_resolves_its_own_incident_in_pagerduty(pager, pagerduty):
    keys = 'remind_every = "1h"'
    pager.configure("pagerduty://integration@key", canary=keys, tables="[canary.targets.staging]")
    pager.run("+-")
    pager.wait(hours=1)
    pager.run("+-", SCENARIO, "staging")
    pager.restart()
    pager.run("+")
    events = [(event["event_action"], event["dedup_key"]) for event in pagerduty.notices]
    ours, other = events[0][1], events[2][1]
    assert events == [("trigger", ours), ("trigger", ours), ("trigger", other), ("resolve", ours)]
    assert ours != other


def test_options_in_the_url_win(pager, pagerduty):
    pager.configure("pagerduty://integration@key?action=trigger&dedup=mine")
    pager.run("+-+")
    assert [(e["event_action"], e["dedup_key"]) for e in pagerduty.notices] == [("trigger", "mine")] * 2


@pytest.mark.parametrize("service", ["opsgenie", "jira"])
def test_a_recovery_closes_its_alert_from_another_machine(pager, receiver, monkeypatch, service):
    addresses = getattr(import_module(f"apprise.plugins.{service}"), f"{service.upper()}_API_LOOKUP")
    for region in addresses:
        monkeypatch.setitem(addresses, region, f"{receiver.url}/alerts")
    receiver.handle = lambda request: json_response({"requestId": "r1"}, 202)
    pager.configure(f"{service}://marked-token")
    pager.run("+-")
    monkeypatch.setenv("CANARIUM_STATE_DIR", "elsewhere")
    pager.run("+")
    opening, closing = receiver.requests
    assert closing.target == f"/alerts/{opening.json()['alias']}/close?identifierType=alias"


def test_a_notice_whose_answer_is_lost_is_sent_again(pager, receiver):
    take = receiver.handle
    receiver.handle = lambda request: (take(request), Silence.DROP)[1]
    pager.configure(receiver.apprise_url)
    pager.run("+-")
    del receiver.handle
    pager.run("+")
    assert kinds(receiver) == ["regression", *STORY]


def test_a_receiver_that_comes_back_between_two_notices_gets_both(pager, receiver):
    pager.configure(receiver.apprise_url)
    receiver.down = True
    pager.run("+-")
    pager.run("+-", "mail.send")
    for _ in range(12):
        pager.wait(hours=1)
    take = receiver.handle
    receiver.handle = lambda request: (take(request), setattr(receiver, "down", False))[0]
    assert (pager.deliver(), kinds(receiver)) == (0, ["regression"] * 2)


@pytest.mark.parametrize(
    "url",
    [
        "mailto://127.0.0.1?from=canary@example.org&to=one@example.org,two@example.org",
        "slack://xoxb-1234-1234-abc124/#one/#two",
        f"tgram://123456789:{'a' * 35}/111222/333444",
        "matrix://user:password@127.0.0.1/#one/@two",
        "rocket://user:password@127.0.0.1/#one/@two",
        f"pover://{'u' * 30}@{'t' * 30}/phone/#{'g' * 30}",
    ],
)
def test_each_target_of_a_url_is_a_destination(pager, url):
    pager.configure(url)
    one, two = (each.service for each in destinations.destinations(pager.config))
    assert len(one) == len(two) == 1 and one.url() != two.url()


def test_targets_that_cannot_be_told_apart_are_refused(pager, monkeypatch):
    monkeypatch.setattr(destinations, "_TARGET_LISTS", ())
    pager.configure("ntfy://127.0.0.1/one/two?mode=private")
    with pytest.raises(ConfigError, match="entry 1 has several targets"):
        destinations.destinations(pager.config)
