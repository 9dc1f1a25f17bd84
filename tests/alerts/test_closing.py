"""Whoever was told that a matter began is told that it ended."""

import pytest

from canarium.alerts.muting import mute
from canarium.alerts.trouble import open_troubles, report_trouble, resolve_trouble
from canarium.errors import ConfigError, Effect, Unreachable
from canarium.runner.housekeeping import send_notices
from canarium.runner.leftovers import forget_leftovers
from tests.support.pager import SCENARIO, kinds, route

PAGERDUTY = "pagerduty://integration@key"
STORY = ["regression", "recovered"]


def look(canary):
    with canary.assembly() as assembly:
        send_notices(assembly)


def told(receiver, subject="shelf.round.trip"):
    return [title.removeprefix(f"Canarium: {subject} ") for title in receiver.titles]


def pages(pagerduty):
    """Each event, with the number of its incident."""
    keys = list(dict.fromkeys(event["dedup_key"] for event in pagerduty.notices))
    return [(event["event_action"], keys.index(event["dedup_key"])) for event in pagerduty.notices]


def deselect(pager):
    pager.path.write_text(pager.path.read_text().replace(f'["{SCENARIO}", ', "["))
    pager.restart()


@pytest.fixture
def stale(canary, new_receiver, pagerduty):
    canary.notify((chat := new_receiver()).apprise_url, PAGERDUTY)
    canary.configure(enabled=True, schedule="@daily", alert_after=3, recover_after=3)
    canary.run()
    canary.advance(days=2)
    return chat


@pytest.mark.parametrize("remedy", ["a run", "no schedule", "deselecting"])
def test_the_page_of_stale_evidence_is_resolved(canary, stale, pagerduty, remedy):
    look(canary)
    if remedy == "a run":
        canary.run()
    else:
        canary.configure(enabled=False, **{"scenario_ids": []} if remedy == "deselecting" else {})
    look(canary)
    look(canary)
    assert told(stale) == ["stale", "no longer watched" if remedy == "deselecting" else "fresh again"]
    assert pages(pagerduty) == [("trigger", 0), ("resolve", 0)]
    assert "stale" not in str(stale.notices[1])


@pytest.mark.parametrize(("days", "heard"), [(0, []), (2, ["stale", "fresh again"])])
def test_staleness_is_told_if_it_outlasts_its_mute(canary, stale, days, heard):
    with canary.assembly() as assembly:
        mute(assembly.config, assembly.store, "*", 86400)
    look(canary)
    canary.advance(days=days)
    canary.run()
    look(canary)
    assert told(stale) == heard


@pytest.mark.parametrize("remedy", ["sweep", "forget"])
def test_the_page_of_leftovers_is_resolved_with_the_last(canary, shelf, new_receiver, pagerduty, remedy):
    canary.notify((chat := new_receiver()).apprise_url, PAGERDUTY)
    shelf.before["take"] = Unreachable(effect=Effect.NONE)
    canary.run()
    canary.run()
    canary.advance(hours=2)
    canary.sweep()
    first, last = canary.leftovers()
    with canary.assembly() as assembly:
        forget_leftovers(assembly, first.id)
        canary.sweep()
        assert told(chat) == ["leftover"]
        shelf.before.clear() if remedy == "sweep" else forget_leftovers(assembly, last.id)
    canary.sweep()
    canary.sweep()
    assert (told(chat), pages(pagerduty)) == (["leftover", "cleaned up"], [("trigger", 0), ("resolve", 0)])
    assert "leftover" not in str(chat.notices[1])


def test_removing_a_scenario_resolves_each_of_its_pages(database_url, pager, pagerduty):
    team = '[[notify.routes]]\nmatch = {team = "a"}\nurls = ["pagerduty://integration@key"]\n'
    own = f'[canary.scenarios."{SCENARIO}"]\nlabels = {{team = "a"}}\nslow_after = "1s"'
    pager.configure(tables=team + own)
    pager.run("+-", seconds=5)
    pager.configure(tables=team)
    deselect(pager)
    assert (pager.deliver(), pager.deliver(), pager.kept()) == (0, 0, [])
    assert sorted(pages(pagerduty)) == [("resolve", 0), ("resolve", 1), ("trigger", 0), ("trigger", 1)]


@pytest.mark.parametrize(
    ("runs", "then"), [("", []), ("+", ["recovered"]), ("--+", ["regression reminder", "recovered"])]
)
def test_an_incident_goes_on_when_its_scenario_is_selected_again(pager, receiver, runs, then):
    pager.configure(receiver.apprise_url)
    pager.run("+-")
    deselect(pager)
    pager.deliver()
    assert not any(word in str(receiver.notices[1]) for word in STORY)
    pager.configure(receiver.apprise_url)
    pager.deliver()
    for sign in runs:
        pager.run(sign)
    assert told(receiver, SCENARIO) == ["regression", "no longer watched", *then]


def test_removing_a_scenario_ends_its_trouble(canary, shelf, receiver):
    canary.notify(receiver.apprise_url)
    shelf.scenario.locate = lambda self, run: (_ for _ in ()).throw(ConfigError("It lacks a key."))
    assert canary.run().outcome == "skipped"
    canary.sweep()
    assert kinds(receiver) == ["trouble"]
    canary.configure(scenario_ids=[])
    canary.sweep()
    with canary.assembly() as assembly:
        assert (kinds(receiver), open_troubles(assembly.config)) == (["trouble", "ended"], [])


def test_a_recovery_also_goes_where_its_regression_went(database_url, pager, new_receiver):
    old, new = new_receiver(), new_receiver()
    pager.configure(new.apprise_url, tables=route('{scenario = "shop.*"}', old))
    pager.run("+-")
    pager.configure(new.apprise_url, tables=route('{scenario = "mail.*"}', old))
    old.down = True
    pager.run("+")
    old.down = False
    pager.deliver()
    pager.run("-+")
    assert (kinds(old), kinds(new), pager.kept()) == (STORY, ["recovered", *STORY], [])


def test_the_end_of_trouble_also_goes_where_its_start_went(pager, new_receiver):
    old, new = new_receiver(), new_receiver()
    pager.configure(new.apprise_url, tables=route('{kind = "trouble"}', old))
    report_trouble(pager.config, pager.store, "config", "It is broken.")
    pager.configure(new.apprise_url, tables=route('{kind = "slow"}', old))
    resolve_trouble(pager.config, pager.store, "config")
    assert (kinds(old), kinds(new), pager.kept()) == (["trouble", "ended"], ["ended"], [])


def test_a_pager_is_resolved_though_its_route_names_only_regressions(pager, pagerduty):
    pager.configure(tables=f'[[notify.routes]]\nmatch = {{kind = "regression"}}\nurls = ["{PAGERDUTY}"]')
    pagerduty.down = True
    pager.run("+-+")
    assert pager.kept() == [("regression", "waiting"), ("recovered", "waiting")]
    pagerduty.down = False
    assert (pager.deliver(), pages(pagerduty)) == (0, [("trigger", 0), ("resolve", 0)])
