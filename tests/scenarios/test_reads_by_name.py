"""Verify's read of an item by its name is repeated after the delete, whatever a program calls it."""

import sys

import pytest

from canarium.fakes.server import Response, json_response
from tests.support.trackers import example, intercept, yaml_canary

PROGRAM = """
import json, pathlib, re, sys
said, store = " ".join(sys.argv[1:]), pathlib.Path("store")
store.mkdir(exist_ok=True)
name = re.search(r"(\\w+:)?cnr\\w+", said)[0]
file, ignored = store / name, pathlib.Path("ignored " + name)
fault = pathlib.Path("ignores").read_text()
if "SET" in said:
    file.write_text(name)
elif "DEL" in said:
    ignored.touch() if fault and name.startswith(fault) else file.unlink()
elif "KEYS" in said:
    print(json.dumps([name] if file.exists() and not (fault and ignored.exists()) else []))
elif "OPEN" in said and not (file.exists() and file.read_text()):
    file.touch()
    sys.exit(sys.argv[-1]) if sys.argv[-1].startswith("Error") else print(sys.argv[-1])
elif file.exists() or re.search("audit|job|sent", said):
    print(json.dumps({"value": name}))
else:
    sys.exit("Error: no such key")
"""
TAG = "${tag}"


def kv(*words, **more):
    return {"run": [sys.executable, "-S", "kv.py", *words], **more}


def removal(name):
    listing = kv("KEYS", name, each="@", where=name, capture={"key": "@"}, within=0)
    return {"find": listing, "cleanup": kv("DEL", "${key}")}


def reads(*words, name=TAG):
    return kv(*words, expect={"value": name})


@pytest.fixture
def canary(tmp_path):
    """It ignores the delete of names that start with `ignores`, and no longer lists them."""

    def make(scenario, ignores="", **settings):
        (tmp_path / "kv.py").write_text(PROGRAM)
        (tmp_path / "ignores").write_text(ignores)
        return yaml_canary(tmp_path, "", scenario, **settings)

    return make


def holds_to_the_read(canary, tmp_path, scenario, ignores):
    assert canary(scenario).run().outcome == "passed"
    assert canary(scenario, ignores).run().outcome == "cleanup_failed"
    assert len(canary(scenario, ignores).sweep().still_open) == 1
    assert (canary(scenario).sweep().still_open, list((tmp_path / "store").iterdir())) == ([], [])


def alone(verify):
    return {"exercise": kv("SET", TAG, action="kv.set"), "verify": verify, **removal(TAG)}


@pytest.mark.parametrize(
    "words",
    [
        ["GET", TAG],
        ["HGET", "settings", TAG],
        ["ACL", "GETUSER", TAG],
        ["anzeigen", TAG],
        ["-sf", "http://127.0.0.1/users/${tag}"],
        ["-c", "select name, version from users where name = '${tag}'"],
        ["describe", TAG, "--output", "{.status}"],
        ["status", TAG],
    ],
)
def test_any_word_may_mean_a_read(canary, tmp_path, words):
    holds_to_the_read(canary, tmp_path, alone(reads(*words)), "cnr")


@pytest.mark.parametrize(
    "words",
    [[TAG, "audit.txt"], ["http://127.0.0.1/jobs/${tag}"], ["select * from audit where name='${tag}'"]],
)
def test_but_not_one_that_names_a_record(canary, words):
    assert canary(alone(reads(*words))).run().outcome == "passed"


@pytest.mark.parametrize("answer", ["Error: table not found", "Error: it has no tables", "[]", '{"rows": 0}'])
def test_what_the_read_itself_creates_is_removed_too(canary, tmp_path, answer):
    scenario = alone(reads("OPEN", TAG, answer))
    run = canary(scenario, cleanup_attempts=4).run()
    assert (run.outcome, list((tmp_path / "store").iterdir())) == ("passed", [])
    assert canary(scenario, "cnr").run().outcome == "cleanup_failed"
    assert len(canary(scenario, "cnr").sweep().still_open) == 1
    canary(scenario).sweep()  # It deletes the item, and the next one what its read has made.
    assert (canary(scenario).sweep().still_open, list((tmp_path / "store").iterdir())) == ([], [])


def test_also_if_the_read_answers_404_as_it_creates(tmp_path, tracker):
    def serve(request):
        if request.method != "POST":
            return None
        name = request.json()["title"]
        if request.path == "/issues":
            tracker.issues[name] = {"id": name, "title": name, "state": "open"}
        elif request.path == "/issues/delete":
            tracker.issues.pop(name)
            return Response(204)
        issue = tracker.issues.setdefault(name, {"id": name, "title": name})
        return json_response(issue) if "state" in issue else Response(404)

    intercept(tracker, serve)
    verify = {"get": None, "post": "/issues/open", "json": {"title": TAG}, "expect": {"title": TAG}}
    cleanup = {"delete": None, "post": "/issues/delete", "json": {"title": TAG}}
    harness = yaml_canary(
        tmp_path,
        tracker.tool_table(),
        example(verify=verify, cleanup=cleanup, absent=None),
        cleanup_attempts=4,
    )
    assert [(harness.run().outcome, tracker.items()) for _ in range(2)] == [("passed", [])] * 2


def test_a_read_that_fails_once_is_not_taken_for_one_that_creates(canary, tmp_path):
    scenario = alone(reads("GET", TAG))
    ready = canary(scenario, "cnr")
    slip = """
if "GET" in said and ignored.exists() and not pathlib.Path("slipped").exists():
    pathlib.Path("slipped").touch()
    ignored.unlink()
    sys.exit("Error: no such key")
if "SET" in said:"""
    (tmp_path / "kv.py").write_text(PROGRAM.replace('\nif "SET" in said:', slip))
    assert ready.run().outcome == "cleanup_failed"
    assert (tmp_path / "slipped").exists() and len(ready.sweep().still_open) == 1


def test_a_key_that_find_lists_is_an_id(canary, tmp_path):
    holds_to_the_read(canary, tmp_path, alone([removal(TAG)["find"], reads("GET", "${key}")]), "cnr")


@pytest.mark.parametrize("ignores", ["first:", "second:"])
@pytest.mark.parametrize("writes", [1, 2])
def test_each_of_several_kinds_has_its_own_read(canary, tmp_path, ignores, writes):
    names = {kind: f"{kind}:{TAG}" for kind in ("first", "second")}
    exercise = [kv("SET", name, action="kv.set", makes=kind) for kind, name in names.items()]
    both = {"run": ["sh", "-c", " && ".join(" ".join(step["run"]) for step in exercise)], "action": "kv.set"}
    scenario = {
        "exercise": exercise if writes == 2 else both,
        "verify": [reads("GET", name, name=name) for name in names.values()],
        "items": {kind: removal(name) for kind, name in names.items()},
    }
    holds_to_the_read(canary, tmp_path, scenario, ignores)


def with_a_message(verify):
    scenario = alone(verify)
    return scenario | {"exercise": [scenario["exercise"], kv("sent", TAG, action="kv.send", makes="nothing")]}


def test_a_further_step_does_not_hide_the_read(canary, tmp_path):
    holds_to_the_read(canary, tmp_path, with_a_message(reads("GET", TAG)), "cnr")


def test_what_a_further_step_made_need_not_go(canary):
    assert canary(with_a_message(reads("GET", "sent", TAG))).run().outcome == "passed"
