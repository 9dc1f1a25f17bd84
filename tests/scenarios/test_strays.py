"""The exercise makes a second item, which no `find` lists."""

import json
import sys

import pytest

from canarium.fakes.server import Response, json_response
from tests.support.trackers import example, intercept, save, yaml_canary

ISSUE = example()["exercise"]
LABEL = {"tool": "tracker", "post": "/labels", "json": {"name": "${tag}"}}
DELETE_LABEL = {"tool": "tracker", "delete": "/labels/${tag}"}
either_order = pytest.mark.parametrize("steps", [[LABEL, ISSUE], [ISSUE, LABEL]], ids=["before", "after"])
readable_or_not = pytest.mark.parametrize("listing", [None, Response(405)], ids=["readable", "unreadable"])


class Labels(list):
    listing = None
    """What `GET /labels` answers in place of the list."""
    ignores_deletes = cascades = False

    def serve(self, request):
        if request.method == "DELETE" and (self.cascades or "labels" in request.path):
            del self[len(self) * self.ignores_deletes :]
        if not request.path.startswith("/labels"):
            return None
        if request.method == "POST":
            self.append(request.json())
            return json_response(request.json(), 201)
        return (self.listing or json_response(self)) if request.method == "GET" else Response(204)


@pytest.fixture
def labels(tracker):
    labels = Labels()
    intercept(tracker, labels.serve)
    return labels


@pytest.fixture
def canary(tmp_path, tracker):
    return lambda **changes: yaml_canary(tmp_path, tracker.tool_table(), example(**changes))


def is_on_record(harness):
    harness.advance(days=1)
    return [left.state for left in harness.sweep().still_open] == ["exists"]


@either_order
@readable_or_not
def test_it_stays_on_record_until_the_file_describes_it(canary, tracker, labels, steps, listing):
    labels.listing, harness = listing, canary(exercise=steps)
    run = harness.run()
    assert (run.outcome, tracker.items(), len(labels)) == ("cleanup_failed", [], 1)
    assert f"Step exercise[{steps.index(LABEL)}]" in run.hint and "`items`" in run.hint
    assert is_on_record(harness)

    labels.listing, plain = None, example()
    find = {"tool": "tracker", "get": "/labels", "each": "@", "where": {"name": "${tag}"}}
    items = {
        "label": {"find": find, "cleanup": DELETE_LABEL},
        "issue": {phase: plain[phase] for phase in ("find", "cleanup")},
    }
    save(harness.folder, example(exercise=steps, find=None, cleanup=None, absent=None, items=items))
    assert (harness.sweep().still_open, labels) == ([], [])
    assert harness.run().outcome == "passed"


@pytest.mark.parametrize(
    "edit", [{}, {"exercise": [LABEL, ISSUE], "cleanup": [DELETE_LABEL, example()["cleanup"]]}]
)
@readable_or_not
def test_an_edit_that_does_not_remove_it_does_not_close_it(canary, labels, edit, listing):
    labels.listing, harness = listing, canary(exercise=[LABEL, ISSUE])
    harness.run()
    save(harness.folder, example(**edit))
    assert is_on_record(harness)


def test_one_that_is_removed_by_hand_closes_only_on_a_working_read(canary, labels):
    harness = canary(exercise=[LABEL, ISSUE])
    harness.run()
    for labels.listing in (Response(503), Response(404), Response(200), json_response({"error": "expired"})):
        assert is_on_record(harness)
    labels.clear()
    labels.listing = None
    assert harness.sweep().still_open == []


@either_order
def test_one_that_the_service_removes_with_the_item_passes(canary, labels, steps):
    labels.cascades = True
    assert (canary(exercise=steps).run().outcome, labels) == ("passed", [])


@either_order
def test_a_further_step_of_cleanup_must_really_remove_it(canary, labels, steps):
    harness = canary(exercise=steps, cleanup=[DELETE_LABEL, example()["cleanup"]])
    assert (harness.run().outcome, labels) == ("passed", [])
    labels.ignores_deletes = True
    assert (harness.run().outcome, is_on_record(harness)) == ("cleanup_failed", True)


@pytest.mark.parametrize(("cascades", "outcome"), [(True, "passed"), (False, "cleanup_failed")])
def test_one_that_names_the_item_may_or_may_not_go_with_it(canary, labels, cascades, outcome):
    labels.cascades = cascades
    assert (
        canary(exercise=[ISSUE, LABEL | {"json": {"issue": "${id}", "text": "${tag}"}}]).run().outcome
        == outcome
    )


@pytest.mark.parametrize(
    "changes",
    [
        {"exercise": [LABEL | {"makes": "nothing"}, ISSUE]},
        {"exercise": [LABEL, ISSUE], "cleanup": [DELETE_LABEL, example()["cleanup"]]},
        {"exercise": [ISSUE, LABEL | {"json": {"issue": "${id}", "name": "${tag}"}}]},
        {"exercise": [ISSUE, LABEL | {"json": {"on": "${tag}", "name": "${tag}"}}]},
        {"exercise": [ISSUE, ISSUE | {"capture": {"other": "id"}}]},
    ],
)
def test_what_the_file_accounts_for_needs_no_read(canary, tracker, labels, changes):
    labels.listing = Response(405)
    assert (canary(**changes).run().outcome, tracker.items()) == ("passed", [])


@pytest.mark.parametrize(
    "other",
    [
        {"tool": "tracker", "post": "/issues", "json": {"title": "${tag} again"}},
        LABEL | {"json": {"name": "without the tag"}},
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_one_that_where_does_not_match(canary, labels, other, order):
    harness = canary(exercise=[ISSUE, other][::order])
    assert (harness.run().outcome, is_on_record(harness)) == ("cleanup_failed", True)


def test_a_strangers_that_quotes_the_tag_is_not_it(canary, tracker, labels):
    def quote(request):
        if request.method == "DELETE":
            labels[:] = [{"name": f"Re: {label['name']}"} for label in labels]
        return labels.serve(request)

    intercept(tracker, quote)
    assert canary(exercise=[LABEL, ISSUE]).run().outcome == "passed"


@pytest.mark.parametrize(
    ("words", "is_first", "outcome"),
    [
        (["label", "create", "${tag}"], True, "cleanup_failed"),
        (["label", "create", "--name", "${tag}"], False, "cleanup_failed"),
        (["comment", "add", "${tag}", "hello"], False, "passed"),
        (["index", "refresh", "${tag}"], True, "passed"),
    ],
)
def test_a_command_goes_by_its_words(canary, tmp_path, words, is_first, outcome):
    (tmp_path / "cli.py").write_text(f"print({json.dumps('done')})")
    command = {"run": [sys.executable, "cli.py", *words]}
    assert canary(exercise=[command, ISSUE] if is_first else [ISSUE, command]).run().outcome == outcome


@readable_or_not
@pytest.mark.parametrize(("path", "status"), [("/issues", 503), ("/issues", 409), ("/labels", 503)])
def test_it_is_not_forgotten_when_a_write_is_stored_and_fails(canary, tracker, labels, listing, path, status):
    def store_and_fail(request):
        answer = labels.serve(request) or type(tracker).serve(tracker, request)
        return Response(status) if (request.method, request.path) == ("POST", path) else answer

    labels.listing, harness = (
        listing,
        canary(exercise=[ISSUE, LABEL] if path == "/labels" else [LABEL, ISSUE]),
    )
    intercept(tracker, store_and_fail)
    assert harness.run().outcome == "failed"
    assert (is_on_record(harness), tracker.items(), len(labels)) == (True, [], 1)


@readable_or_not
def test_one_that_was_refused_closes(canary, tracker, labels, listing):
    labels.listing, harness = listing, canary(exercise=[ISSUE, LABEL])
    intercept(
        tracker, lambda r: Response(422) if (r.method, r.path) == ("POST", "/labels") else labels.serve(r)
    )
    assert harness.run().outcome == "failed"
    harness.advance(days=1)
    assert harness.sweep().still_open == []
