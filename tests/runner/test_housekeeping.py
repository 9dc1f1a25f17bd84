import threading
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner

from canarium.cli import main
from canarium.clients.deadline import Cancellation
from canarium.errors import ConfigError
from canarium.fakes.faults import Fault
from canarium.fakes.notices import NoticeReceiver
from canarium.fakes.server import FakeServer, Response
from canarium.runner.housekeeping import Housekeeper
from tests.support.prefect_servers import SCENARIO, eventually

pytestmark = pytest.mark.slow

STALE, FRESH, LEFTOVER = (f"Canarium: {SCENARIO} {kind}" for kind in ("stale", "fresh again", "leftover"))


class Monitor(FakeServer):
    status = 200

    def __init__(self):
        super().__init__()
        self.pings = []

    def handle(self, request):
        self.pings.append(request.target)
        return Response(self.status)


@pytest.fixture
def monitor():
    with Monitor() as monitor:
        yield monitor


@pytest.fixture
def canary(calendar_canary, receiver):
    calendar_canary.notify(receiver.apprise_url)
    calendar_canary.configure(enabled=True, schedule="@daily", cleanup_attempts=1)
    return calendar_canary


def keep_house(canary):
    """The chores that failed."""
    housekeeper = Housekeeper(Cancellation())
    with canary.assembly() as assembly:
        housekeeper.begin_round(assembly)
        housekeeper.wait()
    return housekeeper.failing


def command(canary, *arguments):
    return CliRunner().invoke(main, [*arguments, "--config", str(canary.path)])


def test_overdue_evidence_gets_one_notice_each_time(database_url, canary, receiver):
    for episodes in (1, 2):
        canary.run()
        keep_house(canary)
        canary.advance(days=2)
        assert keep_house(canary) == keep_house(canary) == []
        assert receiver.titles == [STALE, FRESH, STALE][: 2 * episodes - 1]


def test_a_scenario_that_never_runs_goes_stale_unless_the_schedule_is_off(canary, receiver):
    keep_house(canary)
    canary.advance(days=2)
    canary.configure(enabled=False)
    keep_house(canary)
    assert receiver.titles == []
    canary.configure(enabled=True)
    keep_house(canary)
    assert receiver.titles == [STALE] and canary.report().summary.stale == 1


def test_the_night_on_which_clocks_go_back_is_not_overdue_by_its_extra_hour(canary, receiver):
    canary.configure(schedule="0 5 * * *", timezone="Europe/Paris")
    canary.advance(seconds=(datetime(2031, 10, 25, 3, 0, 5, tzinfo=UTC) - canary.now()).total_seconds())
    canary.run()
    canary.advance(hours=25)
    keep_house(canary)
    assert receiver.titles == []
    canary.advance(minutes=15)
    keep_house(canary)
    assert receiver.titles == [STALE]


def test_a_leftover_that_stays_open_gets_one_notice_and_a_slow_sweep_holds_nothing_up(
    database_url, canary, dav, receiver, monitor
):
    canary.configure(enabled=False)
    dav.faults.add(Fault.IGNORE_DELETE)
    canary.run()
    keep_house(canary)
    assert receiver.titles == []

    canary.advance(minutes=30)  # Until a sweep tries it again.
    sweeping, released = threading.Event(), threading.Event()
    dav.on_request = lambda kind: (sweeping.set(), released.wait(120))
    housekeeper = Housekeeper(Cancellation())
    canary.configure(heartbeat_url=f"{monitor.url}/ping")
    with canary.assembly() as assembly:
        try:
            housekeeper.begin_round(assembly)
            eventually(sweeping.is_set)
            canary.advance(hours=2)
            eventually(
                lambda: housekeeper.begin_round(assembly) or (receiver.titles and monitor.pings[1:]), 60
            )
        finally:
            released.set()
            housekeeper.wait()
    keep_house(canary)
    assert receiver.titles == [LEFTOVER] and canary.leftovers()[0].tag in receiver.notices[0]["message"]


def test_a_failed_ping_is_said_without_its_address(canary, monitor, caplog):
    canary.configure(heartbeat_url=f"{monitor.url}/secret-uuid")
    assert (keep_house(canary), monitor.pings) == ([], ["/secret-uuid"])
    monitor.status = 404
    assert keep_house(canary) == ["heartbeat"]
    (said,) = [r.getMessage() for r in caplog.records if r.name.startswith("canarium")]
    assert "heartbeat_url" in said and "secret-uuid" not in said
    assert b"secret-uuid" not in canary.stored_bytes()


def test_an_installation_whose_store_is_broken_sends_no_heartbeat(canary, monitor):
    canary.configure(heartbeat_url=monitor.url)
    (canary.folder / ".canarium").mkdir()
    (canary.folder / ".canarium/canarium.db").write_text("not a database, " * 100)
    assert keep_house(canary) and monitor.pings == []


@pytest.mark.parametrize("url", ["${env:CANARIUM_NO_SUCH_VARIABLE}", "hc.example.org/secret-uuid"])
def test_an_unusable_heartbeat_stops_check_and_serve_but_not_the_report(canary, url):
    canary.configure(heartbeat_url=url)
    for name in ("check", "serve"):
        refused = canary.command(name)
        assert refused.returncode == 2 and "canary.heartbeat_url" in refused.stderr
        assert "secret-uuid" not in refused.stderr
    assert canary.scenario_id in command(canary, "report").stdout


def test_pruning_is_opt_in_and_keeps_what_standings_and_leftovers_point_at(database_url, canary, dav):
    canary.configure(enabled=False)
    canary.run()
    dav.faults.add(Fault.IGNORE_DELETE)
    owing = canary.run()
    dav.faults.add(Fault.OUTAGE)
    canary.run()
    evidence = canary.run()
    cancellation = Cancellation()
    cancellation.cancel()
    latest = canary.run(cancellation=cancellation)
    canary.advance(days=40)
    keep_house(canary)
    assert len(canary.runs()) == 5

    before = canary.report()
    canary.configure(retention="30d")
    keep_house(canary)
    assert canary.runs() == [latest, evidence, owing]
    assert canary.report().scenarios == before.scenarios
    dav.faults.clear()
    assert canary.run().is_recovery


def test_recent_runs_are_not_pruned_and_a_retention_without_its_unit_is_refused(canary):
    canary.configure(retention="30d")
    runs = [canary.run(), canary.run()]
    keep_house(canary)
    assert canary.runs() == runs[::-1]
    canary.configure(retention=90)
    with pytest.raises(ConfigError, match="give the unit"):
        canary.assembly()


def test_notify_test_tries_each_destination(canary, receiver):
    assert command(canary, "notify", "test").exit_code == 0
    with NoticeReceiver() as dead:
        dead.down = True
        canary.notify(dead.apprise_url, receiver.apprise_url)
        tried = command(canary, "notify", "test")
    assert (tried.exit_code, [line.split()[0] for line in tried.stdout.splitlines()]) == (
        1,
        ["failed", "delivered"],
    )
    assert receiver.titles == ["Canarium: test notice"] * 2 and "127.0.0.1" not in tried.output
    canary.notify()
    assert command(canary, "notify", "test").exit_code == 2
