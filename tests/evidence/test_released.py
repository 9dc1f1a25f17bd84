"""Databases that released versions wrote. Add one when the format changes; never rewrite one.

Each holds the shelf scenario's history (a first failure, a pass, a regression, a recovery, and a run that died
with its item on the shelf), notices that one destination lacks, and an agent's held message. From 0.2.0 on it
also has a mute that has ended, and another config's open regression. Where one version has two formats, the later
file's name ends in its migration's number.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from sqlmodel import select

from canarium.evidence.columns import Table
from canarium.evidence.intents import list_intents
from canarium.evidence.migrations import VERSION_TABLE, _revisions
from tests.support.shelf import Shelf

RELEASED = sorted((Path(__file__).parent / "released").glob("*.db"))


def contents(file):
    with closing(sqlite3.connect(file)) as database:
        database.row_factory = sqlite3.Row
        names = [row[0] for row in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        ours = [name for name in names if name.startswith("canarium_") and name != VERSION_TABLE]
        return {name: [dict(row) for row in database.execute(f"SELECT * FROM {name}")] for name in ours}


@pytest.fixture(params=RELEASED, ids=lambda file: file.stem)
def database(request, tmp_path):
    (tmp_path / ".canarium").mkdir()
    return shutil.copy(request.param, tmp_path / ".canarium" / "canarium.db")


def test_one_of_them_has_todays_format():
    def revision(file):
        with closing(sqlite3.connect(f"file:{file}?immutable=1", uri=True)) as database:
            return database.execute(f"SELECT version_num FROM {VERSION_TABLE}").fetchone()[0]

    assert max(map(revision, RELEASED)) == _revisions()[-1]


def test_every_stored_value_is_still_there_and_can_be_read(database, tmp_path):
    before = contents(database)
    with Shelf().harness(tmp_path).assembly() as assembly, assembly.store.read() as session:
        read = {name: len(session.execute(select(t)).all()) for name, t in Table.metadata.tables.items()}
    after = contents(database)
    for old, new in zip(before["canarium_leftovers"], after["canarium_leftovers"], strict=True):
        (trail,) = json.loads(new["kinds"]).values()
        if "expected" in old:
            assert (old.pop("expected"), json.loads(old.pop("seen"))) == (
                trail["unanswered"],
                list(trail["found"]),
            )
    for name, rows in before.items():
        assert read[name] == len(rows) > 0, name
        for old in rows:
            old.pop("stale_notified", None)  # It has become an alarm.
        assert all(any(old.items() <= new.items() for new in after[name]) for old in rows), name


def test_the_work_that_it_left_is_finished(database, tmp_path, receiver):
    shelf = Shelf()
    canary = shelf.harness(tmp_path)
    canary.notify(receiver.apprise_url)
    with canary.assembly() as assembly:
        assert [i.action_id for i in list_intents(assembly.store, "assistant", 10)] == [
            "chat.matrix.message.send"
        ]
    shelf.items.update(leftover.tag for leftover in canary.leftovers())
    assert len(shelf.items) == 1

    assert canary.run().is_recovery
    history = [(run.outcome, run.error_class) for run in reversed(canary.runs())]
    assert history == [("failed", "Unreachable"), ("passed", None)] * 2 + [
        ("failed", "Crashed"),
        ("passed", None),
    ]
    assert (shelf.items, canary.leftovers()) == (set(), [])
    about_runs = [title.split()[-1] for title in receiver.titles if "shelf" in title]
    assert about_runs == ["regression", "recovered"] * 2
