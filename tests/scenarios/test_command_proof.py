"""Proof of absence through a command, which has no status to tell an outage or another account by."""

import json
import sys

import pytest

from tests.support.trackers import yaml_canary

PROGRAM = """
import json, pathlib, sys
faults = json.loads(pathlib.Path("faults.json").read_text())
verb, name = sys.argv[1:]
folder, was_asked = pathlib.Path(faults.get("account", "mine")), pathlib.Path("asked")
folder.mkdir(exist_ok=True)
if verb == "rm":
    was_asked.write_text("")
if was_asked.exists() and "says" in faults:
    print(faults["says"], file=sys.stderr)
    if "code" in faults:
        sys.exit(faults["code"])
if verb == "add":
    (folder / name).touch()
elif verb in ("get", "cat", "read-text"):
    print(name) if (folder / name).exists() else sys.exit(f"Error: no note {name}")
elif verb == "rm":
    print(json.dumps(faults["answer"])) if "answer" in faults else (folder / name).unlink()
else:
    if was_asked.exists() and "looks" in faults:
        was_asked.write_text(was_asked.read_text() + ".")
        if len(was_asked.read_text()) > faults["looks"]:
            (folder / name).unlink(missing_ok=True)
    notes = [{"name": file.name} for file in folder.iterdir()]
    print(json.dumps({"notes": faults.get("notes", notes) if was_asked.exists() else notes}))
"""


def notes(verb):
    return {"run": [sys.executable, "-S", "notes.py", verb, "${tag}"]}


BY_NAME = notes("get") | {"missing": 1}
LISTING = notes("ls") | {"each": "notes", "where": {"name": "${tag}"}}


@pytest.fixture
def canary(tmp_path):
    def make(find, faults, **more):
        (tmp_path / "notes.py").write_text(PROGRAM)
        (tmp_path / "faults.json").write_text(json.dumps(faults))
        exercise, find = notes("add") | {"action": "note.add"}, find | {"within": 0}
        steps = {"exercise": exercise, "verify": LISTING, "find": find, "cleanup": notes("rm")}
        return yaml_canary(tmp_path, "", steps | more, cleanup_attempts=2)

    return make


@pytest.mark.parametrize(
    ("find", "faults"),
    [
        (BY_NAME, {"says": "could not connect to the server", "code": 1}),
        (LISTING, {"says": "ERROR shard 2 is down: results incomplete", "answer": {}, "notes": []}),
        (LISTING, {"answer": {}, "notes": [{"error": "shard down"}]}),
    ],
)
def test_a_search_that_complains_proves_nothing(canary, tmp_path, find, faults):
    assert canary(find, faults).run().outcome == "cleanup_failed"
    assert (canary(find, {}).sweep().still_open, list((tmp_path / "mine").iterdir())) == ([], [])


@pytest.mark.parametrize("find", [BY_NAME, LISTING])
@pytest.mark.parametrize("faults", [{}, {"says": "A new version is out."}])
def test_its_usual_error_for_none_and_a_remark_do_no_harm(canary, find, faults):
    assert canary(find, faults).run().outcome == "passed"


@pytest.mark.parametrize("answer", [{"status": "accepted"}, {"job": {"state": "QUEUED"}}])
def test_a_delete_that_says_it_is_accepted_is_waited_for(canary, answer):
    run = canary(LISTING, {"answer": answer, "looks": 8}).run()
    assert run.outcome == "passed"
    assert sum(step.action.endswith("cleanup") for step in run.steps) == 1


def test_an_undeleted_item_is_not_proven_gone_by_a_command_that_may_be_signed_in_elsewhere(canary):
    assert canary(LISTING, {"answer": {}}).run().outcome == "cleanup_failed"
    (left,) = canary(LISTING, {"account": "other"}).sweep().still_open
    assert (left.error_class, "`locate`" in left.hint) == ("TargetChanged", True)
    assert canary(LISTING, {}).sweep().still_open == []


def test_with_locate_an_item_that_was_removed_by_hand_is_proven_gone(canary, tmp_path):
    locate = {"run": ["echo", "me"], "capture": {"user": "@"}}
    harness = canary(LISTING, {"answer": {}}, locate=locate)
    assert harness.run().outcome == "cleanup_failed"
    next((tmp_path / "mine").iterdir()).unlink()
    assert harness.sweep().still_open == []


@pytest.mark.parametrize("verb", ["get", "cat", "read-text"])
def test_a_read_by_name_is_repeated_after_the_delete(canary, tmp_path, verb):
    verify = notes(verb) | {"expect": "${tag}"}
    assert canary(LISTING, {}, verify=verify).run().outcome == "passed"
    (tmp_path / "asked").unlink()
    assert canary(LISTING, {"answer": {}, "notes": []}, verify=verify).run().outcome == "cleanup_failed"


def test_a_listing_in_lines_may_lose_its_last_stranger(canary, tmp_path):
    script = "import os; [print(name) for name in os.listdir('mine')]"
    lines = {"run": [sys.executable, "-S", "-c", script], "each": "lines(@)", "where": "${tag}"}
    harness, stranger = canary(lines, {}), tmp_path / "mine" / "theirs"
    stranger.parent.mkdir()
    for change in (stranger.touch, stranger.unlink, stranger.touch, stranger.unlink):
        change()
        assert harness.run().outcome == "passed"
