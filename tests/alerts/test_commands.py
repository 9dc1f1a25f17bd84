import json

import pytest

from canarium.fakes.faults import Fault
from canarium.fakes.server import Response
from canarium.runner.overdue import note_staleness
from tests.support.pager import kinds
from tests.support.trackers import SCENARIO, yaml_canary


@pytest.fixture
def canary(tmp_path, tracker, receiver):
    canary = yaml_canary(tmp_path, tracker.tool_table())
    canary.notify(receiver.apprise_url)
    return canary


def break_it(canary, tracker):
    canary.run()
    tracker.faults.add(Fault.OUTAGE)
    assert canary.run().starts_regression


def test_unmute_sends_what_the_mute_held_back(canary, cli, tracker, receiver):
    assert cli("mute").output == "Nothing is muted.\n"
    cli("mute", "tracker.*", "--for", "5m")
    muted = cli("mute", "tracker.*", "--for", "2h", "--reason", "Upgrade,\nby Zoë")
    assert muted.exit_code == 0 and muted.output.startswith("Muted tracker.* on every target until 20")
    (listed,) = json.loads(cli("mute", "--json").output)["mutes"]
    assert listed["reason"] == "Upgrade, by Zoë" and "Upgrade, by Zoë" in cli("mute").output
    break_it(canary, tracker)
    narrower = cli("unmute", SCENARIO)
    assert (narrower.exit_code, receiver.titles) == (1, []) and "Still muted: tracker.*" in narrower.output
    assert (cli("unmute", "tracker.*").exit_code, kinds(receiver)) == (0, ["regression"])


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["*"], "--for 2h"),
        (["--for", "2h"], "Name a scenario"),
        *((["*", "--for", bad], "with its unit") for bad in ("2", "0s", "soon", "", "-1h", "99999w")),
        (["tracker.round.trp", "--for", "2h"], f"Did you mean '{SCENARIO}'"),
        (["*", "--for", "2h", "--profile", "tset"], "Did you mean 'test'"),
        (["*", "--for", "2h", "--reason", "x" * 201], "200 printable"),
        (["*", "--for", "2h", "--reason", "\x1b[2J"], "200 printable"),
    ],
)
def test_a_mute_that_would_not_work_is_refused(cli, arguments, says):
    refused = cli("mute", *arguments)
    assert refused.exit_code == 2 and says in refused.stderr
    assert cli("mute").output == "Nothing is muted.\n"


def test_stale_evidence_is_told_when_its_mute_ends(canary, cli, receiver):
    canary.configure(enabled=True, schedule="@daily")
    canary.run()
    cli("mute", "*", "--for", "3d")
    for told in ([], ["stale"], ["stale"]):
        canary.advance(days=2)
        with canary.assembly() as assembly:
            note_staleness(assembly)
        canary.sweep()
        assert kinds(receiver) == told


@pytest.mark.parametrize("remedy", ["retry", "dismiss"])
def test_a_notice_that_was_set_aside_is_listed_until_it_is_dealt_with(canary, cli, tracker, receiver, remedy):
    take = receiver.handle
    receiver.handle = lambda request: Response(400) if b"regression" in request.body else take(request)
    break_it(canary, tracker)
    tracker.faults.clear()
    canary.run()
    listed = cli("notify", "list")
    notice_id, _, state, text = listed.output.split("\t")
    assert (listed.exit_code, state) == (1, "set_aside") and "regression" in text and "HTTP 400" in text
    assert canary.report().summary.undelivered_notices == 1
    del receiver.handle
    assert cli("notify", remedy, "nonesuch").exit_code == cli("notify", "dismiss").exit_code == 2
    assert cli("notify", remedy, notice_id).exit_code == cli("notify", "list").exit_code == 0
    assert kinds(receiver) == ["recovered"] + ["regression"] * (remedy == "retry")
