"""What 0.1.0 left waiting, in each kind of store."""

import shutil
from contextlib import contextmanager

from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, create_engine, select, text

from canarium.digests import digest
from canarium.errors import Effect, Unreachable
from canarium.evidence import migrations
from canarium.runner.housekeeping import send_notices
from canarium.runner.leftovers import forget_leftovers
from tests.support.pager import kinds
from tests.support.programs import ROOT


@contextmanager
def released_store(folder, database_url):
    """The rows that 0.1.0 wrote, in its schema."""
    (folder / ".canarium").mkdir()
    file = shutil.copy(ROOT / "tests/evidence/released/0.1.0.db", folder / ".canarium/canarium.db")
    sqlite = engine = create_engine(f"sqlite:///{file}")
    if database_url:
        engine = create_engine(database_url.replace("postgresql:", "postgresql+psycopg:"))
        with sqlite.connect() as source, engine.begin() as target:
            config = Config(attributes={"connection": target})
            config.set_main_option("script_location", migrations.__path__[0])
            command.upgrade(config, "0002")
            (schema := MetaData()).reflect(source)
            for name, table in schema.tables.items():
                rows = [row._asdict() for row in source.execute(select(table))]
                if rows and name != migrations.VERSION_TABLE:
                    target.execute(table.insert(), rows)
            for name in ("canarium_runs", "canarium_notices", "canarium_audit"):
                target.execute(text(f"SELECT setval('{name}_id_seq', (SELECT max(id) FROM {name}))"))
    with engine.begin() as connection:
        yield connection
    for each in (sqlite, engine):
        each.dispose()
    if database_url:  # Otherwise PostgreSQL would take over its work too.
        shutil.rmtree(folder / ".canarium")


def test_waiting_notices_are_sent_as_written_to_those_who_lack_them(database_url, canary, new_receiver):
    lacking, served = new_receiver(), new_receiver()
    with released_store(canary.folder, database_url) as old:
        waiting = old.execute(text("SELECT title, body FROM canarium_notices ORDER BY id")).all()
        old.execute(
            text("UPDATE canarium_deliveries SET destination = :key"), {"key": digest(served.apprise_url)}
        )
    canary.document["workspaces"] = {"assistant": {"profiles": ["test"]}}
    canary.notify(lacking.apprise_url, served.apprise_url)
    assert canary.sweep().undelivered_notices == 0
    assert kinds(lacking)[:3] == ["regression", "recovered", "approval"]
    for (title, body), notice in zip(waiting, lacking.notices, strict=False):
        assert notice["title"] == title and notice["message"].startswith(body)
        assert notice["message"].count("Time: ") == 1
    assert served.notices == lacking.notices[len(waiting) :]


def test_an_open_regression_is_not_told_again_and_its_recovery_is(database_url, canary, shelf, receiver):
    with released_store(canary.folder, database_url) as old:
        old.execute(text("DELETE FROM canarium_runs WHERE id > 3"))
        old.execute(text("DELETE FROM canarium_notices WHERE kind <> 'regression'"))
        started = "(SELECT {} FROM canarium_runs WHERE starts_regression)"
        changes = {"regressed_at": "completed_at", "evidence_run_id": "run_id", "latest_run_id": "run_id"}
        for column, source in changes.items():
            old.execute(text(f"UPDATE canarium_standings SET {column} = {started.format(source)}"))
    canary.notify(receiver.apprise_url)
    shelf.before["put"] = Unreachable(effect=Effect.NONE)
    assert canary.run().is_regression
    shelf.before.clear()
    assert canary.run().is_recovery
    assert [kind for kind in kinds(receiver) if kind != "leftover"] == ["regression", "recovered"]
    assert "after 2 runs failed" in receiver.notices[-1]["message"]


def test_what_was_told_as_stale_or_left_over_is_closed_and_not_told_again(database_url, canary, receiver):
    with released_store(canary.folder, database_url) as old:
        old.execute(text("DELETE FROM canarium_notices"))
        old.execute(text("UPDATE canarium_standings SET stale_notified = true"))
        old.execute(text("UPDATE canarium_leftovers SET notified = true"))
    canary.notify(receiver.apprise_url)
    canary.run()
    with canary.assembly() as assembly:
        for leftover in canary.leftovers():
            forget_leftovers(assembly, leftover.id)
        send_notices(assembly)
    assert [kind for kind in kinds(receiver) if kind not in ("regression", "recovered")] == ["again", "up"]
