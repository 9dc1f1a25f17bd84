"""What one store still owes is not left behind when another takes its place."""

import shutil

import pytest

from canarium.clients.deadline import Cancellation
from canarium.errors import Effect, Unreachable
from canarium.evidence.leases import acquire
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
    backup = shutil.copy(state / "canarium.db", canary.folder)
    leave_work(canary, shelf, receiver)
    (state / "replaced").mkdir()
    for file in state.glob("canarium.db*"):
        shutil.move(file, state / "replaced")
    shutil.copy(backup, state)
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
