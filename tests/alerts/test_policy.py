from concurrent.futures import ThreadPoolExecutor

import pytest

from canarium.alerts import raising
from canarium.evidence.runs import standings
from tests.support.pager import SCENARIO, kinds

OPEN, CLOSED = ["regression"], ["regression", "recovered"]


@pytest.mark.parametrize(
    ("keys", "runs", "told"),
    [
        ("", "--+", []),
        ("", "+--s+", CLOSED),
        ("", "+c", OPEN),
        ("alert_after = 2", "+-+-+", []),
        ("alert_after = 2", "+-s", []),
        ("alert_after = 2", "+-sc", OPEN),
        ("alert_after = 2", "---+-", []),
        ("alert_after = 2", "+---+-+", CLOSED),
        ("recover_after = 2", "+-+-+s", OPEN),
        ("recover_after = 2", "+-+-+s+", CLOSED),
        ("alert_after = 2\nrecover_after = 2", "+-+-", []),
    ],
)
def test_thresholds_count_runs_in_a_row(pager, receiver, keys, runs, told):
    pager.configure(receiver.apprise_url, canary=keys)
    pager.run(runs)
    assert kinds(receiver) == told


def test_a_notice_says_since_when_and_where_to_look(pager, receiver):
    keys = 'alert_after = 2\nrunbook = "https://wiki.example.org/shop"\nlabels = {team = "payments"}'
    pager.configure(
        receiver.apprise_url, canary=keys, tables='[server]\npublic_url = "https://c.example.org/"'
    )
    run_id = pager.run("+--")
    assert receiver.notices[0]["message"].splitlines() == [
        "shop.order passed before, and now ends failed.",
        "Error: Unreachable in exercise",
        "Hint: A hint.",
        "Profile: production",
        "Since: 2031-01-01 00:02:00 UTC (2 runs)",
        "Runbook: https://wiki.example.org/shop",
        f"Link: https://c.example.org/runs/{run_id}",
        "Labels: team=payments",
        f"Run: {run_id}",
        "Time: 2031-01-01 00:03:00 UTC",
    ]


def test_its_words_are_written_at_delivery(pager, receiver):
    pager.configure(receiver.apprise_url)
    pager.record("+")
    pager.record("-")
    pager.configure(receiver.apprise_url, canary='runbook = "https://wiki.example.org/new"')
    pager.deliver()
    assert "wiki.example.org/new" in receiver.notices[0]["message"]


def test_a_verdict_whose_notice_cannot_be_stored_is_not_stored(pager, receiver, monkeypatch):
    pager.configure(receiver.apprise_url)
    pager.run("+")
    monkeypatch.setattr(raising, "enqueue", None)
    with pytest.raises(TypeError):
        pager.record("-")
    with pager.store.read() as session:
        assert standings(session)[0].regressed_at is None


def test_a_reminder_needs_no_run_and_is_sent_once_however_many_look(database_url, pager, receiver):
    pager.configure(receiver.apprise_url, canary='remind_every = "4h"')
    latest = pager.run("+--")
    pager.wait(hours=3)
    assert kinds(receiver) == OPEN
    pager.time += (pager.time - pager.time.replace(hour=0)) * 5
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: pager.deliver(), range(4)))
    assert kinds(receiver) == [*OPEN, "reminder"] and f"Run: {latest}" in receiver.notices[1]["message"]
    pager.run("+")
    pager.wait(hours=9)
    assert kinds(receiver) == ["regression", "reminder", "recovered"]


def test_a_slow_pass_is_told_once_and_so_is_its_end(pager, receiver):
    pager.configure(receiver.apprise_url, canary='slow_after = "10s"')
    pager.run("+", seconds=10)
    pager.run("++-+", seconds=12.5)
    pager.run("++")
    told = ["slow", "regression", "recovered", "fast again"]
    assert receiver.titles == [f"Canarium: {SCENARIO} {kind}" for kind in told]
    assert "longer than 10 s" in (message := receiver.notices[0]["message"]) and "12.50 s" in message


def test_an_incident_within_a_mute_is_not_told_and_one_that_outlasts_it_is(database_url, pager, receiver):
    pager.configure(receiver.apprise_url, canary='remind_every = "5m"')
    pager.mute()
    latest = pager.run("+-+--")
    assert (pager.wait(minutes=50), kinds(receiver)) == (0, [])
    pager.wait(minutes=10)
    assert kinds(receiver) == OPEN and f"Run: {latest}" in receiver.notices[0]["message"]


@pytest.mark.parametrize("muted_again", [False, True])
def test_one_that_outlasts_its_mute_is_told_though_it_ends_before_the_next_look(pager, receiver, muted_again):
    pager.configure(receiver.apprise_url)
    ends = pager.mute().until
    failed = pager.run("+-")
    pager.time = ends
    if muted_again:
        pager.mute()
    pager.run("+")
    pager.wait(hours=2)
    assert kinds(receiver) == CLOSED and f"Run: {failed}" in receiver.notices[0]["message"]


def test_a_recovery_waits_for_the_mute_to_end(pager, receiver):
    pager.configure(receiver.apprise_url, canary='remind_every = "5m"')
    pager.run("+-")
    pager.mute()
    pager.wait(minutes=20)
    pager.run("+-")
    assert (kinds(receiver), pager.kept(), pager.deliver()) == (OPEN, [("recovered", "muted")], 0)
    pager.wait(hours=1)
    assert kinds(receiver) == CLOSED + OPEN


def test_a_mute_covers_only_its_scenarios_and_its_profile(pager, receiver):
    pager.configure(receiver.apprise_url, tables="[canary.targets.staging]")
    pager.mute("shop.*", "staging")
    for pair in [(SCENARIO, "staging"), (SCENARIO, "production"), ("mail.send", "staging")]:
        pager.run("+-", *pair)
    assert receiver.titles == [
        "Canarium: shop.order on production regression",
        "Canarium: mail.send on staging regression",
    ]


@pytest.mark.parametrize("lacking", ["a URL", "the threshold", "the target"])
def test_an_open_incident_that_nobody_was_told_of_is_told_as_soon_as_it_can_be(pager, receiver, lacking):
    pager.configure(
        *[receiver.apprise_url] * (lacking != "a URL"),
        canary="alert_after = 5" * (lacking == "the threshold"),
        tables="[canary.targets.staging]" * (lacking != "the target"),
    )
    pager.run("+-+--", SCENARIO, "staging")
    assert (pager.deliver(), pager.kept(), receiver.titles) == (0, [], [])
    pager.configure(receiver.apprise_url, tables="[canary.targets.staging]")
    pager.deliver()
    assert kinds(receiver) == OPEN


@pytest.mark.parametrize("mistake", [{"canary": "alert_after = 0"}, {"tables": "routes = 3"}])
def test_a_mistake_in_the_config_loses_neither_verdict_nor_notice(pager, receiver, mistake):
    pager.configure(receiver.apprise_url, **mistake)
    for sign in "+-+":
        pager.record(sign)
    pager.configure(receiver.apprise_url)
    pager.deliver()
    assert kinds(receiver) == CLOSED
