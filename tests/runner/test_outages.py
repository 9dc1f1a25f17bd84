"""Canarium's own trouble says nothing about the service."""

import sqlite3
import time
from contextlib import closing, contextmanager
from datetime import timedelta
from itertools import count

import psycopg
import pytest
from sqlmodel import update

from canarium.clients.deadline import Cancellation
from canarium.errors import ProviderError, StoreError
from canarium.evidence import leases, outbox
from canarium.evidence import store as store_module
from canarium.evidence.audit import list_audit
from canarium.evidence.lease_tables import LeaseRow
from canarium.runner.sweep import SweepOptions, sweep
from tests.support.cables import Cable
from tests.support.shelf import Shelf

on_postgresql = pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)


def after_put(shelf, act):
    """Do this once, just before verify's read."""

    def once():
        shelf.before.clear()
        act()

    shelf.before["put"] = lambda: shelf.before.update(has=once)


def kinds(receiver):
    return [title.removeprefix("Canarium: ") for title in receiver.titles]


@pytest.fixture
def watched(canary, receiver):
    canary.notify(receiver.apprise_url)
    assert canary.run().outcome == "passed"
    return canary


@pytest.fixture
def behind_a_cable(tmp_path, shelf, database_url, receiver, monkeypatch):
    with Cable(database_url) as cable:
        monkeypatch.setenv("CANARIUM_DATABASE_URL", cable.url)
        canary = shelf.harness(tmp_path)
        canary.notify(receiver.apprise_url)
        assert canary.run().outcome == "passed"
        yield canary, cable


@pytest.mark.slow
@on_postgresql
@pytest.mark.parametrize("moment", ["before", "first look", "verify"])
def test_a_short_gap_of_postgresql_is_ridden_out(behind_a_cable, shelf, receiver, moment):
    canary, cable = behind_a_cable

    def cut():
        shelf.before.clear()
        cable.cut(connections=6)

    if moment == "verify":
        after_put(shelf, cut)
    else:
        cut() if moment == "before" else shelf.before.update(has=cut)
    assert canary.run().outcome == "passed"
    assert (cable.is_cut, shelf.items, canary.leftovers(), receiver.notices) == (False, set(), [], [])


@pytest.mark.slow
@on_postgresql
def test_a_sweep_that_meets_a_short_gap_tells_nobody(behind_a_cable, receiver):
    canary, cable = behind_a_cable
    cable.cut(connections=6)
    with pytest.raises(StoreError):
        canary.sweep()
    assert receiver.notices == []
    cable.cut()
    with pytest.raises(StoreError):
        canary.sweep()
    assert kinds(receiver) == ["store trouble"]


@pytest.mark.slow
@on_postgresql
def test_a_sweep_that_is_cancelled_during_a_gap_ends_with_the_stores_error(behind_a_cable, receiver):
    canary, cable = behind_a_cable
    cable.cut()
    (cancellation := Cancellation()).cancel()
    with canary.assembly() as assembly, pytest.raises(StoreError):
        sweep(assembly, SweepOptions(cancellation))
    assert receiver.notices == []


@pytest.mark.slow
@on_postgresql
def test_a_long_outage_skips_the_run_and_is_told_while_it_lasts(behind_a_cable, shelf, receiver):
    canary, cable = behind_a_cable
    after_put(shelf, cable.cut)
    assert (canary.run().outcome, shelf.items) == ("skipped", set())
    with pytest.raises(StoreError):
        canary.run()
    assert kinds(receiver) == ["store trouble"]

    cable.mend()
    deadline = time.monotonic() + 60
    while canary.runs()[0].outcome is None and time.monotonic() < deadline:
        time.sleep(0.2)
    assert canary.run().outcome == "passed"
    assert [run.outcome for run in canary.runs()] == ["passed", "skipped", "passed"]
    assert (kinds(receiver), canary.leftovers()) == (["store trouble", "store trouble ended"], [])


@pytest.mark.slow
@on_postgresql
def test_a_process_that_exited_while_postgresql_was_away_did_not_crash(
    database_url, calendar_canary, dav, receiver
):
    calendar_canary.notify(receiver.apprise_url)
    calendar_canary.run()
    with psycopg.connect(database_url, autocommit=True) as other:
        dav.on_request = lambda kind: other.execute("ALTER TABLE IF EXISTS canarium_standings RENAME TO away")
        assert calendar_canary.command("run", "--direct").stdout.startswith("skipped")
        dav.on_request = lambda kind: None
        other.execute("ALTER TABLE away RENAME TO canarium_standings")
    assert [run.outcome for run in calendar_canary.sweep().settled] == ["skipped"]
    assert kinds(receiver) == ["store trouble", "store trouble ended"]


@pytest.mark.slow
def test_a_process_that_could_not_store_its_verdict_and_exited_did_not_crash(calendar_canary, dav, receiver):
    calendar_canary.notify(receiver.apprise_url)
    calendar_canary.run()
    database = calendar_canary.folder / ".canarium" / "canarium.db"

    def fill_the_disk(kind):
        if kind == "delete":
            with closing(sqlite3.connect(database)) as other:
                other.execute(
                    "CREATE TRIGGER full BEFORE DELETE ON canarium_leases BEGIN SELECT abs(-1<<63); END"
                )

    dav.on_request = fill_the_disk
    assert calendar_canary.command("run", "--direct").stdout.startswith("skipped")
    dav.on_request = lambda kind: None
    with closing(sqlite3.connect(database)) as other:
        other.execute("DROP TRIGGER full")
    assert calendar_canary.report().summary.unresolved_regressions == 0
    assert [run.outcome for run in calendar_canary.sweep().settled] == ["skipped"]
    assert (kinds(receiver), calendar_canary.leftovers()) == (["store trouble", "store trouble ended"], [])


def test_a_store_that_stays_locked_lets_no_write_through(tmp_path, receiver, monkeypatch):
    monkeypatch.setattr(store_module, "LOCK_WAIT_SECONDS", 0.05)
    canary = (shelf := Shelf()).harness(tmp_path)
    canary.notify(receiver.apprise_url)
    canary.run()
    with closing(sqlite3.connect(tmp_path / ".canarium" / "canarium.db")) as other:
        shelf.before["has"], shelf.log[:] = lambda: other.execute("BEGIN IMMEDIATE"), []
        assert (canary.run().outcome, shelf.log) == ("skipped", ["has"])
    assert kinds(receiver) == ["store trouble"]


def test_a_run_frozen_past_its_lease_is_skipped_and_its_item_removed(watched, shelf, receiver, monkeypatch):
    monkeypatch.setattr(leases, "GRACE_SECONDS", 0)
    monkeypatch.setattr(leases.Lease, "renew", lambda lease: None)

    def frozen():
        with watched.assembly() as assembly, assembly.store.write() as session:
            session.exec(update(LeaseRow).values(expires_at=watched.now() - timedelta(seconds=1)))
        assert watched.report().summary.unresolved_regressions == 0
        assert [run.outcome for run in watched.sweep().settled] == ["skipped"]
        assert shelf.items == set()
        shelf.log.clear()

    after_put(shelf, frozen)
    assert watched.run().outcome == "skipped", watched.details
    assert "take" not in shelf.log
    assert watched.run().outcome == "passed"
    key = "lease of shelf.round.trip on test"
    assert kinds(receiver) == [f"{key} trouble", f"{key} trouble ended"]


@pytest.mark.slow
def test_a_step_of_the_clock_costs_no_run_its_lease(tmp_path, receiver):
    canary = (shelf := Shelf()).harness(tmp_path)
    canary.notify(receiver.apprise_url)

    def step():
        canary.advance(seconds=90)
        assert canary.sweep().settled == []

    after_put(shelf, step)
    assert (canary.run().outcome, receiver.notices) == ("passed", []), canary.details


@pytest.mark.slow
@on_postgresql
def test_a_short_gap_just_after_a_notice_is_sent_does_not_repeat_it(behind_a_cable, shelf, receiver):
    def cutting(request):
        del receiver.handle
        cable.cut_for(2)
        return receiver.handle(request)

    canary, cable = behind_a_cable
    receiver.handle, shelf.before["put"] = cutting, ProviderError(status=400)
    assert canary.run().outcome == "failed"
    time.sleep(2)
    with canary.assembly() as assembly, assembly.store.read() as session:
        assert not outbox.undelivered(session)
    assert kinds(receiver).count("shelf.round.trip regression") == 1


@pytest.mark.parametrize("lost", range(1, 8))
def test_a_commit_that_is_stored_and_not_acknowledged_is_ridden_out(
    watched, shelf, receiver, monkeypatch, lost
):
    write, commits = store_module.Store.write, count(1)

    @contextmanager
    def losing_one_answer(store):
        with write(store) as session:
            yield session
        if next(commits) == lost:
            raise store_module.StoreGap("The connection was cut.")

    monkeypatch.setattr(store_module.Store, "write", losing_one_answer)
    assert watched.run().outcome == "passed"
    monkeypatch.setattr(store_module.Store, "write", write)
    watched.advance(minutes=5)
    watched.sweep()
    assert ([run.outcome for run in watched.runs()], watched.leftovers()) == (["passed"] * 2, [])
    assert (shelf.log.count("put"), receiver.notices) == (2, [])
    with watched.assembly() as assembly:
        assert len(list_audit(assembly.store)) == len(shelf.log)
