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
from tests.support.api import api_of
from tests.support.pager import command
from tests.support.shelf import Shelf
from tests.support.trackers import SCENARIO, example, intercept, save, yaml_canary

ISSUE = example()["exercise"]
REMINDER = {"tool": "tracker", "post": "/reminders", "json": {"issue": "${id}", "text": "${tag}"}}
NO_REMOVAL = dict.fromkeys(["find", "cleanup", "absent"])
ITEMS = {
    "issue": {phase: example()[phase] for phase in ("find", "cleanup")},
    "reminder": {
        "find": {"tool": "tracker", "get": "/reminders", "each": "@", "where": {"text": "${tag}"}},
        "cleanup": {"tool": "tracker", "delete": "/reminders/${tag}"},
    },
}


def described(step=REMINDER):
    return example(exercise=[ISSUE, step | {"makes": "reminder"}], **NO_REMOVAL, items=ITEMS)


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


def test_an_outage_loses_none_of_them_and_opens_nothing(canary, tracker, reminders):
    harness = canary(REMINDER)
    harness.run()
    save(harness.folder, described())
    harness.run()
    tracker.faults.add(Fault.OUTAGE)
    assert (sweep_later(harness).still_open, on_record(harness)) == ([], [("exercise[1]", 1)])
    tracker.faults.clear()
    assert (sweep_later(harness).still_open, reminders) == ([], [])


def test_a_delete_that_is_broken_opens_one_of_them(canary, tracker, reminders):
    harness = canary(REMINDER)
    for _ in range(3):
        harness.run()
    save(harness.folder, described())
    harness.run()
    intercept(tracker, lambda r: json_response(reminders) if r.path == "/reminders" else None)
    assert [len(sweep_later(harness).still_open) for _ in range(2)] == [1, 1]
    assert on_record(harness) == [("exercise[1]", 2)]


@pytest.mark.parametrize(
    "change",
    [{"query": {"draft": "yes"}}, {"json": ISSUE["json"] | {"draft": "yes"}}, {"headers": {"Draft": "yes"}}],
)
@pytest.mark.parametrize("says_so", [False, True])
def test_a_second_item_that_seems_to_be_of_the_same_kind(tmp_path, tracker, change, says_so):
    def keep_drafts_apart(request):
        is_draft = "draft" in f"{request.query} {request.body} {list(request.headers)}".lower()
        return json_response({"id": "d", "title": "d"}) if is_draft else None

    intercept(tracker, keep_drafts_apart)
    steps = [ISSUE, {"tool": "tracker", "post": "/issues", "json": ISSUE["json"]} | change]
    scenario = example(exercise=steps)
    if says_so:
        scenario = described() | {"exercise": [step | {"makes": "issue"} for step in steps]}
        scenario["items"] = {"issue": ITEMS["issue"]}
    harness = yaml_canary(tmp_path, tracker.tool_table(), scenario)
    assert [harness.run().outcome for _ in range(2)] == ["passed", "passed"]
    sweep_later(harness)
    assert on_record(harness) == [("exercise[1]", 2)]


def test_two_of_a_kind_that_are_both_listed_are_not_kept(canary):
    harness = canary(ISSUE | {"query": {"copy": "yes"}, "capture": {"other": "id"}})
    assert (harness.run().outcome, on_record(harness)) == ("passed", [])


def test_nor_are_two_with_different_names(canary):
    other = ISSUE | {"json": {"title": "${tag}", "text": "Also ${tag}"}, "capture": {"other": "id"}}
    harness = canary(other)
    assert (harness.run().outcome, on_record(harness)) == ("passed", [])


@pytest.mark.parametrize("change", [{"tool": "other"}, {"query": {"shelf": "other"}}])
def test_the_same_path_somewhere_else_is_another_item(tmp_path, tracker, reminders, change):
    put = {"tool": "tracker", "put": "/reminders/${tag}", "json": {"text": "${tag}"}}
    scenario = example(exercise=[ISSUE, put | {"makes": "reminder"}, put | change], **NO_REMOVAL, items=ITEMS)
    tables = tracker.tool_table() + "\n" + tracker.tool_table().replace("tools.tracker", "tools.other")
    harness = yaml_canary(tmp_path, tables, scenario)
    assert (harness.run().outcome, on_record(harness)) == ("passed", [("exercise[2]", 1)])


def test_saying_which_step_is_the_listed_one_loses_nothing(tmp_path, tracker, reminders):
    lookalike = REMINDER | {"post": "/issues/all/reminders", "json": {"text": "${tag}"}}
    issue = ISSUE | {"post": "/${var:place}", "json": ISSUE["json"]}
    scenario = example(exercise=[lookalike, issue], vars={"place": "issues"})
    harness = yaml_canary(tmp_path, tracker.tool_table(), scenario)
    assert harness.run().outcome == "cleanup_failed"  # It is the issue that seems to be unlisted.
    told = {"exercise": [lookalike, issue | {"makes": "issue"}], "items": {"issue": ITEMS["issue"]}}
    save(tmp_path, example(**told, **NO_REMOVAL, vars={"place": "issues"}))
    harness.run()
    sweep_later(harness)
    assert (on_record(harness), len(harness.leftovers())) == ([("exercise[0]", 1)], 1)
    told = {"exercise": [lookalike | {"makes": "reminder"}, issue | {"makes": "issue"}], "items": ITEMS}
    save(tmp_path, example(**told, **NO_REMOVAL, vars={"place": "issues"}))
    harness.run()
    sweep_later(harness), sweep_later(harness)
    assert (on_record(harness), harness.leftovers(), reminders) == ([], [], [])


def test_it_is_not_searched_for_where_later_runs_write(canary, reminders):
    step = REMINDER | {"query": {"list": "${var:list}"}}
    harness = canary(step, vars={"list": "old"})
    harness.run()
    reminders.clear()
    save(harness.folder, described(step) | {"vars": {"list": "new"}})
    harness.run()
    assert (sweep_later(harness).closed, on_record(harness)) == ([], [("exercise[1]", 1)])


def test_one_of_another_token_raises_no_alarm_and_holds_up_no_other(tmp_path, tracker, reminders):
    def as_it_is_now(scenario):
        return yaml_canary(tmp_path, tracker.tool_table(), scenario | {"locate": None})

    as_it_is_now(example(exercise=[ISSUE, REMINDER])).run()
    reminders.clear()
    tracker.secret = "another-token-altogether"
    as_it_is_now(example(exercise=[ISSUE, REMINDER])).run()
    harness = as_it_is_now(described())
    harness.run()
    assert (sweep_later(harness).still_open, reminders, on_record(harness)) == ([], [], [("exercise[1]", 1)])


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
    refused = command(harness.path, "leftovers", "forget", SCENARIO)
    assert refused.exit_code != 0 and "--unlisted" in refused.output
    assert command(harness.path, "leftovers", "forget", "--unlisted", SCENARIO).exit_code == 0
    assert command(harness.path, "leftovers").output == "No leftover is open.\n"


def test_the_dashboard_shows_it(canary):
    harness = canary(REMINDER)
    with api_of(harness) as api:
        assert "exercise[1]" not in api.get("/leftovers").text
        harness.run()
        assert (
            f"<code>exercise[1]</code> of {SCENARIO} on test: 1 run on record" in api.get("/leftovers").text
        )


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_it_moves_to_the_store_that_takes_over(canary, database_url, monkeypatch):
    monkeypatch.delenv("CANARIUM_DATABASE_URL", raising=False)
    harness = canary(REMINDER)
    harness.run()
    monkeypatch.setenv("CANARIUM_DATABASE_URL", database_url)
    assert on_record(harness) == [("exercise[1]", 1)]
    monkeypatch.delenv("CANARIUM_DATABASE_URL")
    assert on_record(harness) == []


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


@pytest.mark.parametrize("first_kind", ["item", ""])
def test_a_plugins_second_kind_is_removed_once_it_has_a_finder(tmp_path, database_url, first_kind):
    shelf = LabelledShelf()
    harness = shelf.harness(tmp_path)
    harness.run()
    sweep_later(harness)
    assert (len(shelf.labels), on_record(harness)) == (1, [("shelf.item.put or shelf.item.stick", 1)])
    shelf.scenario.finders = lambda scenario: {"item": scenario, "label": Labels()}
    shelf.descriptors[0] = replace(shelf.descriptors[0], makes=first_kind)
    shelf.descriptors[3] = replace(shelf.descriptors[3], makes="label")
    assert harness.run().outcome == "passed"
    assert (sweep_later(harness).still_open, shelf.labels, on_record(harness)) == ([], set(), [])


@pytest.mark.parametrize(("second", "kept"), [("", []), (" copy", [("shelf.item.put", 2)])])
def test_a_plugin_that_calls_one_action_twice(tmp_path, database_url, second, kept):
    shelf = Shelf()
    shelf.scenario.exercise = lambda _, run: [
        run.call("shelf.item.put", tag=run.tag + s) for s in ("", second)
    ]
    harness = shelf.harness(tmp_path)
    harness.run(), harness.run()
    sweep_later(harness)
    assert on_record(harness) == kept


def test_a_plugin_that_stops_making_it_does_not_clear_the_record(tmp_path, database_url):
    shelf = LabelledShelf()
    harness = shelf.harness(tmp_path)
    harness.run()
    shelf.scenario.exercise = lambda _, run: run.call("shelf.item.put", tag=run.tag)
    harness.run()
    sweep_later(harness)
    assert on_record(harness) == [("shelf.item.put or shelf.item.stick", 1)]


def test_a_plugins_word_clears_the_record(tmp_path, database_url):
    shelf = LabelledShelf()
    harness = shelf.harness(tmp_path)
    harness.run()
    shelf.descriptors[3] = replace(shelf.descriptors[3], creates=False)
    harness.run()
    harness.sweep()
    assert on_record(harness) == []
