import pytest

from canarium.alerts.trouble import report_trouble
from canarium.errors import ConfigError
from canarium.evidence.notices import NoticeKind
from canarium.evidence.outbox import enqueue
from tests.support.pager import SCENARIO, kinds, route

TEAMS = """
[canary.targets.staging]
[canary.scenarios."shop.order"]
labels = {team = "payments"}
"""


@pytest.mark.parametrize(
    ("match", "routed"),
    [
        ('{team = "payments"}', True),
        ('{team = "pay*"}', False),
        ('{team = ["mail", "payments"], profile = "production"}', True),
        ('{team = "payments", profile = "staging"}', False),
        ('{scenario = "shop.*"}', True),
        ('{scenario = "shop"}', False),
        ('{kind = ["regression", "recovered"]}', True),
        ('{kind = "needs_approval"}', False),
        ('{tier = "1"}', False),
        ("{}", True),
    ],
)
def test_a_route_takes_what_it_matches_and_urls_the_rest(pager, new_receiver, match, routed):
    team, rest = new_receiver(), new_receiver()
    pager.configure(rest.apprise_url, tables=route(match, team) + TEAMS)
    pager.run("+-+")
    assert kinds(team if routed else rest) == ["regression", "recovered"]
    assert kinds(rest if routed else team) == pager.kept() == []


def test_every_matching_route_gets_it_and_a_url_in_two_gets_it_once(pager, new_receiver):
    both, one = new_receiver(), new_receiver()
    routes = route('{team = "payments"}', both) + route("{}", both) + route('{kind = "regression"}', one)
    pager.configure(tables=routes + TEAMS, canary='remind_every = "1h"')
    pager.run("+-")
    pager.wait(hours=1)
    pager.run("+")
    assert (kinds(both), kinds(one)) == (["regression", "reminder", "recovered"], ["regression", "reminder"])


def test_leftovers_are_routed_and_muted_but_trouble_and_approvals_are_never_muted(pager, new_receiver):
    team, rest = new_receiver(), new_receiver()
    pager.configure(rest.apprise_url, tables=route('{team = "payments"}', team) + TEAMS)
    pager.mute("*")
    with pager.store.write() as session:
        enqueue(session, pager.time, NoticeKind.LEFTOVER, SCENARIO, "An item.", profile="staging")
        enqueue(session, pager.time, NoticeKind.APPROVAL, SCENARIO, "A call.")
    report_trouble(pager.config, pager.store, "store", "It is down.")
    pager.deliver()
    assert (kinds(team), kinds(rest)) == ([], ["trouble", "approval"])
    pager.wait(hours=1)
    assert team.titles == ["Canarium: shop.order on staging leftover"]


def test_a_notice_with_no_destination_waits_for_one_and_alarms_nobody(pager, receiver):
    pager.configure(receiver.apprise_url)
    pager.run("+-")
    pager.configure()
    pager.run("+")
    assert (pager.deliver(), pager.kept()) == (0, [("recovered", "no_destination")])
    pager.configure(receiver.apprise_url)
    assert (pager.deliver(), kinds(receiver)) == (0, ["regression", "recovered"])


@pytest.mark.parametrize(
    ("table", "says"),
    [
        ('match = {kind = "regresion"}\nurls = ["json://localhost"]', "Did you mean 'regression'"),
        ('match = {team = []}\nurls = ["json://localhost"]', "match.team"),
        ('match = {team = "a"}', "urls: this key is required"),
        ('url = "json://localhost"', "Did you mean 'urls'"),
        ('urls = ["nonsense://marked-token"]', "routes.0.urls: entry 1"),
    ],
)
def test_a_mistake_in_a_route_is_named(tmp_path, shelf, table, says):
    canary = shelf.harness(tmp_path)
    canary.path.write_text(f"{canary.path.read_text()}\n[[notify.routes]]\n{table}")
    with pytest.raises(ConfigError, match=says) as refusal, canary.assembly() as assembly:
        assembly.check()
    assert "marked-token" not in str(refusal.value)


def test_trouble_that_has_nowhere_else_to_go_takes_every_route_that_names_no_kind(pager, new_receiver):
    team, pages = new_receiver(), new_receiver()
    pager.configure(tables=route('{team = "payments"}', team) + route('{kind = "regression"}', pages) + TEAMS)
    report_trouble(pager.config, pager.store, "store", "It is down.")
    pager.deliver()
    assert (kinds(team), kinds(pages)) == (["trouble"], [])
