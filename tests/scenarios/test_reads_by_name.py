"""Verify's read of an item by its name is repeated after the delete, whatever a program calls it."""

import sys

import pytest

from tests.support.trackers import yaml_canary

PROGRAM = """
import json, pathlib, re, sys
said, store = " ".join(sys.argv[1:]), pathlib.Path("store")
store.mkdir(exist_ok=True)
name = re.search(r"(\\w+:)?cnr\\w+", said)[0]
file, ignored = store / name, pathlib.Path("ignored " + name)
fault = pathlib.Path("ignores").read_text()
if "SET" in said:
    file.touch()
elif "DEL" in said:
    ignored.touch() if fault and name.startswith(fault) else file.unlink()
elif "KEYS" in said:
    print(json.dumps([name] if file.exists() and not (fault and ignored.exists()) else []))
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

    def make(scenario, ignores=""):
        (tmp_path / "kv.py").write_text(PROGRAM)
        (tmp_path / "ignores").write_text(ignores)
        return yaml_canary(tmp_path, "", scenario)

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
