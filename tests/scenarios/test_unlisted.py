"""A further write may leave something that no read shows. The run passes, and its tag stays on record."""

import json
import sqlite3
import sys
from contextlib import closing
from dataclasses import replace

import pytest

from canarium import Access, Finder, hookimpl, specs_for
from canarium.evidence.unlisted import count_unlisted
from canarium.fakes.faults import Fault
from canarium.fakes.server import Response, json_response
from canarium.runner import unlisted
from tests.support.pager import command
from tests.support.shelf import Shelf
from tests.support.trackers import SCENARIO, example, intercept, save, yaml_canary

ISSUE = example()["exercise"]
REMINDER = {"tool": "tracker", "post": "/reminders", "json": {"issue": "${id}", "text": "${tag}"}}
ITEMS = {
    "issue": {phase: example()[phase] for phase in ("find", "cleanup")},
    "reminder": {
        "find": {"tool": "tracker", "get": "/reminders", "each": "@", "where": {"text": "${tag}"}},
        "cleanup": {"tool": "tracker", "delete": "/reminders/${tag}"},
    },
}


def described(step=REMINDER):
    return example(
        exercise=[ISSUE, step | {"makes": "reminder"}], find=None, cleanup=None, absent=None, items=ITEMS
    )


@pytest.fixture
def reminders(tracker):
    """They outlive their issue, and cannot be read one by one."""
    kept = []

    def serve(request):
        if request.path.startswith("/issues") and request.path.count("/") < 3:
            return None
        if request.method == "GET":
            return json_response(kept) if request.path == "/reminders" else Response(405)
        if request.method == "DELETE":
            kept[:] = [each for each in kept if not request.path.endswith(each["text"])]
        else:
            kept.append(request.json())
        return json_response({"ok": True})

    intercept(tracker, serve)
    return kept


@pytest.fixture
def canary(tmp_path, tracker, reminders):
    return lambda *steps, **more: yaml_canary(
        tmp_path, tracker.tool_table(), example(exercise=[ISSUE, *steps], **more)
    )


def on_record(harness):
    with harness.assembly() as assembly, assembly.store.read() as session:
        return [(group.step, group.runs) for group in count_unlisted(session)]


def sweep_later(harness):
    harness.advance(hours=2)
    return harness.sweep()


@pytest.mark.parametrize(
    "step",
    [
        REMINDER,
        REMINDER | {"post": "/issues/${id}/copy"},
        REMINDER | {"json": {"text": "no tag"}},
        REMINDER | {"post": None, "put": "/reminders/${id}"},
        REMINDER | {"post": None, "patch": "/settings"},
        REMINDER | {"post": "/tokens", "json": {"text": "signs in"}},
    ],
)
def test_each_run_stays_on_record_without_an_alarm(canary, reminders, step):
    harness = canary({key: value for key, value in step.items() if value})
    assert [harness.run().outcome for _ in range(2)] == ["passed", "passed"]
    assert (sweep_later(harness).still_open, len(reminders)) == ([], 2)
    assert on_record(harness) == [("exercise[1]", 2)]


@pytest.mark.parametrize(
    "step",
    [
        REMINDER | {"makes": "nothing"},
        {"tool": "tracker", "get": "/issues/${id}"},
        {"tool": "tracker", "patch": "/issues/${id}/state", "json": {"text": "closed"}},
        ISSUE | {"capture": {"other": "id"}},
    ],
)
def test_what_the_file_accounts_for_is_not_kept(canary, step):
    harness = canary(step)
    assert (harness.run().outcome, on_record(harness)) == ("passed", [])


def test_once_it_is_described_sweeps_remove_what_every_run_left(canary, reminders, monkeypatch):
    monkeypatch.setattr(unlisted, "AT_A_TIME", 2)
    harness = canary(REMINDER)
    for _ in range(5):
        harness.run()
    reminders.pop(2)
    reminders.append({"text": "a stranger's"})
    save(harness.folder, described())
    assert (sweep_later(harness).closed, len(reminders)) == (
        [],
        5,
    )  # The new `find` is yet to be seen to work.
    assert harness.run().outcome == "passed"
    assert [len(sweep_later(harness).closed) for _ in range(4)] == [2, 2, 1, 0]
    assert (harness.leftovers(), on_record(harness)) == ([], [])
    assert reminders == [{"text": "a stranger's"}]


def test_an_outage_loses_none_of_them(canary, tracker, reminders):
    harness = canary(REMINDER)
    harness.run()
    save(harness.folder, described())
    harness.run()
    tracker.faults.add(Fault.OUTAGE)
    assert len(sweep_later(harness).still_open) == 1
    tracker.faults.clear()
    assert (sweep_later(harness).still_open, reminders) == ([], [])


def test_the_files_word_clears_the_record(canary):
    harness = canary(REMINDER)
    harness.run()
    canary(REMINDER | {"makes": "nothing"})
    assert (harness.sweep().closed, on_record(harness)) == ([], [])


def test_taking_the_step_out_does_not(canary):
    harness = canary(REMINDER)
    harness.run()
    canary()
    harness.run()
    sweep_later(harness)
    assert on_record(harness) == [("exercise[1]", 1)]


def test_a_leftover_that_a_sweep_closes_is_kept_too(canary, tracker):
    harness = canary(REMINDER)
    tracker.faults.add(Fault.IGNORE_DELETE)
    assert harness.run().outcome == "cleanup_failed"
    tracker.faults.clear()
    canary()
    assert (sweep_later(harness).still_open, on_record(harness)) == ([], [("exercise[1]", 1)])


def test_a_step_that_was_not_reached_is_not_kept(canary, tracker):
    harness = canary(REMINDER)
    intercept(tracker, lambda request: Response(422) if request.method == "POST" else None)
    assert harness.run().outcome == "failed"
    assert (sweep_later(harness).still_open, on_record(harness)) == ([], [])


def test_a_second_row_that_a_command_inserts(tmp_path):
    script = "import sqlite3, sys\nwith sqlite3.connect('db') as db:\n    [print(*r) for r in db.execute(sys.argv[1])]"
    (tmp_path / "sql.py").write_text(script)

    def sql(statement, **keys):
        return {"run": [sys.executable, "sql.py", statement], **keys}

    def removal(table):
        find = sql(f"select t from {table}", each="lines(@)", where="${tag}")
        return {"find": find, "cleanup": sql(f"delete from {table} where t = '${{tag}}'")}

    steps = {
        "exercise": [sql(f"insert into {table} values ('${{tag}}')") for table in ("notes", "labels")],
        "verify": sql("select t from notes", each="lines(@)", where="${tag}"),
    }
    steps["exercise"][0]["action"] = "notes.note.create"
    with closing(sqlite3.connect(tmp_path / "db")) as db:
        db.executescript("create table notes (t); create table labels (t)")
        harness = yaml_canary(
            tmp_path, '[tools.tracker]\ntype = "http"\nurl = "http://127.0.0.1:9"', steps | removal("notes")
        )
        harness.run()
        assert on_record(harness) == [("exercise[1]", 1)]
        save(tmp_path, steps | {"items": {table: removal(table) for table in ("notes", "labels")}})
        assert harness.run().outcome == "passed"
        sweep_later(harness)
        assert (db.execute("select t from labels").fetchall(), on_record(harness)) == ([], [])


def test_the_commands_show_it_and_forget_it(canary, reminders):
    harness = canary(REMINDER)
    harness.run()
    for name in ("leftovers", "sweep"):
        done = command(harness.path, name)
        assert done.exit_code == 0 and "exercise[1]" in done.output and "`makes: nothing`" in done.output
    (listed,) = json.loads(command(harness.path, "leftovers", "--json").output)["unlisted"]
    assert (listed["scenario_id"], listed["tags"]) == (SCENARIO, [reminders[0]["text"]])
    assert command(harness.path, "leftovers", "forget", SCENARIO).exit_code != 0
    assert command(harness.path, "leftovers", "forget", "--unlisted", SCENARIO).exit_code == 0
    assert command(harness.path, "leftovers").output == "No leftover is open.\n"


def test_a_renamed_config_does_not_hide_it(canary):
    harness = canary(REMINDER)
    harness.run()
    assert SCENARIO in command(harness.path.rename(harness.folder / "other.toml"), "leftovers").output


@pytest.mark.parametrize("mended", [described(), example(exercise=[ISSUE, REMINDER | {"makes": "nothing"}])])
def test_one_that_is_accounted_for_before_its_leftover_closes_is_not_kept(canary, tracker, mended):
    harness = canary(REMINDER)
    tracker.faults.add(Fault.IGNORE_DELETE)
    harness.run()
    tracker.faults.clear()
    save(harness.folder, mended)
    assert (harness.sweep().still_open, on_record(harness)) == ([], [])


class LabelledShelf(Shelf):
    """Its exercise also sticks a label on the shelf."""

    def __init__(self):
        super().__init__()
        self.labels = set()
        self.descriptors += [
            self._descriptor("stick", Access.WRITE, self.labels.add),
            self._descriptor("shows", Access.READ, self.labels.__contains__),
            self._descriptor("peel", Access.WRITE, self.labels.discard),
        ]
        self.scenario.also_calls = tuple(each.id for each in self.descriptors[3:])
        self.scenario.exercise = lambda _, run: [
            run.call(f"shelf.item.{v}", tag=run.tag) for v in ("put", "stick")
        ]

    @hookimpl
    def canarium_action_specs(self):
        claimed = specs_for(self.descriptors[:3], owner="shelf", scenario="shelf.round.trip")
        return [*claimed, *specs_for(self.descriptors[3:], owner="shelf")]


class Labels(Finder):
    def find(self, run):
        return [run.tag] if run.call("shelf.item.shows", tag=run.tag) else []

    def remove(self, run, item):
        run.call("shelf.item.peel", tag=item)


def test_a_plugins_second_kind_is_removed_once_it_has_a_finder(tmp_path, database_url):
    shelf = LabelledShelf()
    harness = shelf.harness(tmp_path)
    harness.run()
    sweep_later(harness)
    assert (len(shelf.labels), on_record(harness)) == (1, [("shelf.item.put or shelf.item.stick", 1)])
    shelf.scenario.finders = lambda scenario: {"item": scenario, "label": Labels()}
    shelf.descriptors[0] = replace(shelf.descriptors[0], makes="item")
    shelf.descriptors[3] = replace(shelf.descriptors[3], makes="label")
    assert harness.run().outcome == "passed"
    assert (sweep_later(harness).still_open, shelf.labels, on_record(harness)) == ([], set(), [])


def test_a_plugins_word_clears_the_record(tmp_path, database_url):
    shelf = LabelledShelf()
    harness = shelf.harness(tmp_path)
    harness.run()
    shelf.descriptors[3] = replace(shelf.descriptors[3], creates=False)
    harness.run()
    harness.sweep()
    assert on_record(harness) == []
