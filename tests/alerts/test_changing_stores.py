"""What one store still owes is not left behind when another takes its place."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from canarium.alerts.muting import list_mutes, mute
from canarium.clients.deadline import Cancellation
from canarium.errors import Effect, Unreachable
from canarium.evidence.leases import acquire
from canarium.evidence.store import Store
from canarium.runner.housekeeping import check_store
from tests.alerts.test_upgrade import released_store
from tests.support.pager import command, kinds

URL = "CANARIUM_DATABASE_URL"

on_postgresql = pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def leave_work(canary, shelf, receiver):
    """An item that exists, an open incident and a waiting notice."""
    shelf.before["take"], receiver.down = Unreachable(effect=Effect.NONE), True
    assert canary.run().starts_regression
    shelf.before.clear()
    receiver.down = False


def run(canary, shelf, signs):
    """`+` passes and `-` fails."""
    for sign in signs:
        shelf.before = {"put": Unreachable(effect=Effect.NONE)} if sign == "-" else {}
        canary.run()


def back_up(canary):
    with (
        closing(sqlite3.connect(canary.folder / ".canarium/canarium.db")) as store,
        closing(sqlite3.connect(canary.folder / "backup.db")) as backup,
    ):
        store.backup(backup)


def restore(canary):
    (replaced := canary.folder / ".canarium/replaced").mkdir()
    for file in replaced.parent.glob("canarium.db*"):
        shutil.move(file, replaced)
    shutil.copy(canary.folder / "backup.db", replaced.parent / "canarium.db")


def counted(canary):
    (scenario,) = (each for each in canary.report().scenarios if each.selected)
    return {window: (uptime.passed, uptime.failed) for window, uptime in scenario.uptime.items()}


def keep_house(canary):
    with canary.assembly() as assembly:
        check_store(assembly, Cancellation())


@pytest.fixture
def canary(canary, receiver, monkeypatch):
    """It has passed once, on SQLite."""
    canary.notify(receiver.apprise_url)
    monkeypatch.delenv(URL, raising=False)
    canary.run()
    return canary


@on_postgresql
def test_postgresql_takes_over_what_sqlite_left_open(
    database_url, canary, shelf, new_receiver, receiver, monkeypatch
):
    canary.notify(receiver.apprise_url, (served := new_receiver()).apprise_url)
    leave_work(canary, shelf, receiver)
    monkeypatch.setenv(URL, database_url)
    summary = canary.report().summary
    assert (summary.open_leftovers, summary.undelivered_notices, summary.unresolved_regressions) == (1, 1, 1)
    assert len(canary.sweep().closed) == 1 and shelf.items == set()
    assert canary.run().is_recovery and canary.report().incidents == canary.leftovers() == []
    monkeypatch.delenv(URL)
    assert canary.sweep().closed == []
    assert kinds(receiver) == kinds(served) == ["regression", "recovered"]


@on_postgresql
def test_the_first_failure_after_the_switch_is_a_regression(
    database_url, canary, shelf, receiver, monkeypatch
):
    monkeypatch.setenv(URL, database_url)
    shelf.before["put"] = Unreachable(effect=Effect.NONE)
    assert canary.run().starts_regression and kinds(receiver) == ["regression"]


@on_postgresql
def test_nothing_is_taken_from_a_process_that_is_at_work(database_url, canary, shelf, receiver, monkeypatch):
    leave_work(canary, shelf, receiver)
    with canary.assembly() as on_the_old:
        monkeypatch.setenv(URL, database_url)
        with canary.assembly() as service:
            with acquire(on_the_old.store, "a run", "run"):
                check_store(service, Cancellation())
                assert canary.leftovers() == []
            check_store(service, Cancellation())
    (canary.folder / ".canarium/canarium.db").unlink()
    assert len(canary.leftovers()) == 1


@on_postgresql
def test_postgresql_takes_over_what_the_first_release_left(database_url, tmp_path, shelf, receiver):
    canary = shelf.harness(tmp_path)
    canary.notify(receiver.apprise_url)
    with released_store(canary.folder, None):
        pass
    assert canary.leftovers()
    swept = canary.sweep()
    assert [run.error_class for run in swept.settled] == ["Crashed"]
    assert (swept.undelivered_notices, kinds(receiver)[:2]) == (0, ["regression", "recovered"])


@on_sqlite
@pytest.mark.parametrize("is_readable", [True, False])
def test_a_restored_backup_takes_over_from_the_store_that_it_replaced(canary, shelf, receiver, is_readable):
    state = canary.folder / ".canarium"
    back_up(canary)
    leave_work(canary, shelf, receiver)
    restore(canary)
    if is_readable:
        canary.sweep()
        canary.run()
        assert (shelf.items, kinds(receiver)) == (set(), ["regression", "recovered"])
        return
    (state / "replaced/canarium.db").write_text("not a database, " * 100)
    assert canary.run().outcome == canary.run().outcome == "passed"
    assert receiver.titles == ["Canarium: earlier store trouble"] and "cnr" in receiver.notices[0]["message"]
    shutil.rmtree(state / "replaced")
    canary.sweep()
    assert kinds(receiver) == ["trouble", "ended"]


@on_sqlite
@pytest.mark.parametrize(
    ("before", "since", "after", "told"),
    [
        ("", "-", "-+", ["recovered"]),
        ("-", "-", "-+", ["recovered"]),
        ("-", "+-", "-+", ["recovered"]),
        ("-", "+", "--+", ["reminder", "recovered"]),
    ],
)
def test_a_restored_backup_goes_on_from_the_latest_verdict(
    canary, shelf, receiver, before, since, after, told
):
    run(canary, shelf, before)
    back_up(canary)
    run(canary, shelf, since)
    latest, incidents = canary.runs()[0], canary.report().incidents
    restore(canary)
    receiver.notices.clear()
    report = canary.report()
    assert (report.summary.healthy, canary.runs()[0]) == (since.endswith("+"), latest)
    assert [(i.started_at, i.failed_runs) for i in report.incidents] == [
        (i.started_at, i.failed_runs) for i in incidents
    ]
    run(canary, shelf, after)
    assert (kinds(receiver), canary.report().incidents) == (told, [])


@on_sqlite
def test_a_run_that_was_under_way_at_the_backup_did_not_crash(canary, shelf, receiver):
    shelf.before["take"] = lambda: back_up(canary)
    canary.run()
    run(canary, shelf, "+")
    restore(canary)
    swept = canary.sweep()
    assert (swept.settled, swept.still_open, kinds(receiver)) == ([], [], [])
    assert {each.outcome for each in canary.runs()} == {"passed"}


@on_sqlite
def test_a_store_that_was_begun_afresh_does_not_undo_what_the_backup_knows(canary, shelf, receiver):
    back_up(canary)
    for file in canary.folder.glob(".canarium/canarium.db*"):
        file.unlink()
    run(canary, shelf, "-")
    restore(canary)
    run(canary, shelf, "-")
    assert kinds(receiver) == ["regression"]


@on_postgresql
def test_another_config_at_work_on_sqlite_holds_nothing_back(
    database_url, canary, shelf, receiver, monkeypatch
):
    leave_work(canary, shelf, receiver)
    monkeypatch.setenv(URL, database_url)
    with closing(Store(canary.folder / ".canarium", owner="other")) as other, acquire(other, "a run", "run"):
        assert len(canary.leftovers()) == 1


@on_postgresql
def test_a_pass_that_is_taken_over_late_still_counts(database_url, canary, shelf, receiver, monkeypatch):
    with canary.assembly() as on_the_old, acquire(on_the_old.store, "a run", "run"):
        monkeypatch.setenv(URL, database_url)
        run(canary, shelf, "-")
    run(canary, shelf, "-")
    assert kinds(receiver) == ["regression"]


@on_postgresql
@pytest.mark.parametrize(
    ("before", "stray", "after", "told"),
    [
        ("--", "-", "+", ["regression", "recovered"]),
        ("--", "-", "--+", ["regression", "recovered"]),
        ("+", "--", "+", ["regression", "recovered"]),
    ],
)
def test_runs_without_the_variable_upset_no_incident(
    database_url, canary, shelf, receiver, monkeypatch, before, stray, after, told
):
    canary.configure(alert_after=2)
    for url, signs in [(database_url, before), ("", stray), (database_url, after)]:
        monkeypatch.setenv(URL, url)
        run(canary, shelf, signs)
    assert kinds(receiver) == told


@on_postgresql
def test_an_incident_of_long_ago_does_not_stand_for_a_new_one(
    database_url, canary, shelf, receiver, monkeypatch
):
    run(canary, shelf, "-")
    old = (canary.folder / ".canarium").rename(canary.folder / "old")
    monkeypatch.setenv(URL, database_url)
    canary.configure(remind_every="1h")
    canary.advance(days=30)
    run(canary, shelf, "+")
    shutil.copytree(old, canary.folder / ".canarium", dirs_exist_ok=True)
    canary.sweep()
    assert kinds(receiver) == ["regression"]
    run(canary, shelf, "-")
    assert kinds(receiver) == ["regression", "reminder"]


@on_postgresql
def test_a_mute_that_was_set_without_the_variable_moves(database_url, canary, monkeypatch):
    for url, seconds in [(database_url, 60), ("", 600)]:
        monkeypatch.setenv(URL, url)
        with canary.assembly() as assembly:
            latest = mute(assembly.config, assembly.store, "*", seconds)
    monkeypatch.setenv(URL, database_url)
    with canary.assembly() as assembly:
        assert list_mutes(assembly.store) == [latest]


@on_postgresql
def test_a_kill_between_the_two_commits_doubles_nothing(database_url, canary, shelf, receiver, monkeypatch):
    leave_work(canary, shelf, receiver)
    with canary.assembly() as assembly:
        mute(assembly.config, assembly.store, "*", 600)
    back_up(canary)
    monkeypatch.setenv(URL, database_url)
    canary.leftovers()
    shutil.copy(canary.folder / "backup.db", canary.folder / ".canarium/canarium.db")
    with canary.assembly() as assembly:
        assert (
            len(list_mutes(assembly.store)) == len(canary.leftovers()) == len(canary.report().incidents) == 1
        )
    canary.advance(hours=1)
    run(canary, shelf, "-+")
    assert kinds(receiver) == ["regression", "recovered"]


@on_postgresql
def test_one_unreadable_file_does_not_keep_back_the_other(database_url, canary, shelf, receiver, monkeypatch):
    leave_work(canary, shelf, receiver)
    (canary.folder / ".canarium/replaced").mkdir()
    (canary.folder / ".canarium/replaced/canarium.db").write_text("not a database, " * 100)
    monkeypatch.setenv(URL, database_url)
    assert len(canary.leftovers()) == 1 and kinds(receiver) == ["trouble"]


@on_postgresql
def test_a_service_that_has_lost_its_database_url_says_so(database_url, canary, receiver, monkeypatch):
    for url, told in [
        (database_url, []),
        ("", ["trouble"]),
        ("", ["trouble"]),
        (database_url, ["trouble", "ended"]),
    ]:
        monkeypatch.setenv(URL, url)
        keep_house(canary)
        assert kinds(receiver) == told
    assert URL in receiver.notices[0]["message"]


def test_notices_that_wait_under_the_configs_old_name_are_mentioned(pager, receiver):
    pager.configure(receiver.apprise_url)
    receiver.down = True
    pager.run("+-")
    pager.path.write_text('[canary]\nname = "renamed"')
    assert 'set name = "canarium"' in command(pager.path, "notify", "list").output


@on_postgresql
def test_uptime_goes_on_after_the_switch(database_url, canary, shelf, monkeypatch):
    canary.advance(days=2)
    run(canary, shelf, "-+")
    monkeypatch.setenv(URL, database_url)
    run(canary, shelf, "+")
    assert counted(canary) == {"24h": (2, 1), "7d": (3, 1), "30d": (3, 1)}


@on_sqlite
def test_uptime_goes_on_after_a_restore(canary, shelf):
    back_up(canary)
    canary.advance(days=2)
    run(canary, shelf, "-+")
    restore(canary)
    assert counted(canary) == {"24h": (1, 1), "7d": (2, 1), "30d": (2, 1)}
