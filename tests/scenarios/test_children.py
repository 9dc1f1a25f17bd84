"""A `find` that goes through the run's issue, to notes that may outlive it."""

import pytest

from canarium.fakes.faults import Fault
from canarium.fakes.server import Response, json_response
from tests.scenarios.test_unlisted import NO_REMOVAL, on_record, sweep_later
from tests.support.trackers import example, intercept, is_listing, save, sent, yaml_canary

ISSUE = example()["exercise"]
NOTE = {"tool": "tracker", "post": "/notes", "json": {"issue": "${id}", "text": "${tag}"}}
PARENT = example()["find"] | {"capture": {"issue": "id"}}
CHILD = {
    "tool": "tracker",
    "get": "/notes",
    "query": {"issue": "${issue}"},
    "each": "@",
    "where": {"text": "${tag}"},
    "capture": {"note": "id"},
    "within": 0,
}
REMOVE = {"tool": "tracker", "post": "/notes/remove", "json": {"note": "${note}"}}


def described(parent=PARENT):
    items = {
        "issue": {phase: example()[phase] for phase in ("find", "cleanup")},
        "note": {"find": [parent, CHILD], "cleanup": REMOVE},
    }
    return example(exercise=[ISSUE, NOTE | {"makes": "note"}], **NO_REMOVAL, items=items)


class Notes(list):
    fault = staticmethod(lambda request: None)

    def serve(self, request):
        if (answer := self.fault(request)) or not request.path.startswith("/notes"):
            return answer
        if request.method == "GET":
            return json_response([note for note in self if request.query["issue"] == str(note["issue"])])
        if request.path == "/notes/remove":
            self[:] = [note for note in self if note["id"] != request.json()["note"]]
        else:
            self.append(request.json() | {"id": f"n{request.json()['issue']}"})
        return json_response({"ok": True})


@pytest.fixture
def notes(tracker):
    notes = Notes()
    intercept(tracker, notes.serve)
    return notes


@pytest.fixture
def harness(tmp_path, tracker, notes):
    return yaml_canary(tmp_path, tracker.tool_table(), described())


def refuse_removal(request):
    return Response(500) if request.path == "/notes/remove" else None


def test_a_healthy_run_leaves_nothing(harness, tracker, notes):
    assert (harness.run().outcome, tracker.items(), notes, on_record(harness)) == ("passed", [], [], [])


@pytest.mark.parametrize("answer", [Response(500), json_response({"ok": True})], ids=["refused", "ignored"])
def test_one_that_outlives_its_parent_is_still_found(harness, tracker, notes, answer):
    notes.fault = lambda request: answer if request.path == "/notes/remove" else None
    assert (harness.run().outcome, tracker.items(), len(notes)) == ("cleanup_failed", [], 1)
    assert len(sweep_later(harness).still_open) == 1
    del notes.fault
    assert (sweep_later(harness).still_open, notes) == ([], [])


@pytest.mark.parametrize("answer", [Response(404), Response(403), json_response([])])
def test_one_that_went_with_its_parent_is_closed(harness, notes, answer):
    notes.fault = refuse_removal
    harness.run()
    notes.fault = lambda request: answer if request.path == "/notes" else None
    assert sweep_later(harness).still_open == []


@pytest.mark.parametrize("answer", [Response(500), Response(401), json_response({"error": "expired"})])
def test_a_search_under_the_deleted_parent_must_work(harness, notes, answer):
    notes.fault = refuse_removal
    harness.run()
    notes.fault = lambda request: answer if request.path == "/notes" else None
    assert len(sweep_later(harness).still_open) == 1
    del notes.fault
    assert (sweep_later(harness).still_open, notes) == ([], [])


def test_one_that_lands_after_its_parent_was_deleted(harness, tracker, notes):
    notes.fault = lambda r: Response(504) if (r.method, r.path) == ("POST", "/notes") else None
    assert (harness.run().outcome, tracker.items()) == ("failed", [])
    notes.append(sent(tracker, "POST")[-1].json() | {"id": "late"})
    del notes.fault
    harness.run()
    assert (sweep_later(harness).still_open, notes) == ([], [])


def test_the_parent_waits_until_the_search_has_got_through_it(harness, tracker, notes):
    faults = [Response(500)]
    notes.fault = lambda request: faults.pop() if faults and notes and is_listing(request) else None
    assert harness.run().outcome == "cleanup_failed"
    harness.run()
    assert (sweep_later(harness).still_open, tracker.items(), notes) == ([], [], [])


def test_a_key_to_the_parent_is_not_stored_and_nothing_is_forgotten(tmp_path, tracker, notes):
    scenario = described(PARENT | {"capture": {"access_token": "id"}})
    scenario["items"]["note"]["find"][1] = CHILD | {"query": {"issue": "${access_token}"}}
    tracker.ids, notes.fault = iter(["s3cret", "other"]), refuse_removal
    harness = yaml_canary(tmp_path, tracker.tool_table(), scenario)
    harness.run()
    del notes.fault
    harness.run()
    (left,) = sweep_later(harness).still_open
    assert len(notes) == 1 and "parent" in left.hint


def test_an_unlisted_run_is_not_closed_by_a_search_that_cannot_reach_it(tmp_path, tracker, notes):
    harness = yaml_canary(tmp_path, tracker.tool_table(), example(exercise=[ISSUE, NOTE]))
    harness.run()
    save(tmp_path, described())
    assert harness.run().outcome == "passed"
    assert (sweep_later(harness).closed, len(notes), on_record(harness)) == ([], 1, [("exercise[1]", 1)])


REMOVE_PARENT = {"tool": "tracker", "delete": "/issues/${issue}"}


def one_kind(*cleanup, parent=PARENT, note=NOTE):
    verify = CHILD | {"query": {"issue": "${id}"}}
    return {"exercise": [ISSUE, note], "verify": verify, "find": [parent, CHILD], "cleanup": list(cleanup)}


@pytest.fixture
def both(tmp_path, tracker, notes):
    return yaml_canary(tmp_path, tracker.tool_table(), one_kind(REMOVE, REMOVE_PARENT))


def test_one_cleanup_may_remove_both(both, tracker, notes):
    assert (both.run().outcome, notes, tracker.items(), on_record(both)) == ("passed", [], [], [])
    assert len(sent(tracker, "DELETE")) == 1


@pytest.mark.parametrize("ignored", ["/notes/remove", "/issues/1"])
def test_neither_of_them_hides_behind_the_other(both, tracker, notes, ignored):
    notes.fault = lambda r: json_response({"ok": True}) if r.method != "GET" and r.path == ignored else None
    assert (both.run().outcome, len([*notes, *tracker.items()])) == ("cleanup_failed", 1)
    assert len(sweep_later(both).still_open) == 1
    del notes.fault
    assert (sweep_later(both).still_open, notes, tracker.items()) == ([], [], [])


def test_a_parent_whose_answer_was_lost_is_not_forgotten(both, tracker, notes):
    tracker.faults.add(Fault.DROP_AFTER_WRITE)
    both.run()
    tracker.faults.clear()
    assert both.run().outcome == "passed"
    assert len(sweep_later(both).still_open) == len(tracker.items()) == 1


@pytest.mark.parametrize("cleanup", [[], [REMOVE]])
def test_the_id_of_a_parent_that_is_gone_is_not_deleted_again(tmp_path, tracker, notes, cleanup):
    def serve(request):
        if request.path == "/issues/delete":
            del tracker.issues[str(request.json()["id"])]
        return json_response({"ok": True}) if request.path.endswith(("delete", "remove")) else None

    notes.fault = serve
    by_post = {"tool": "tracker", "post": "/issues/delete", "json": {"id": "${issue}"}}
    harness = yaml_canary(tmp_path, tracker.tool_table(), one_kind(*cleanup, by_post))
    assert (harness.run().outcome, len(notes)) == ("cleanup_failed", 1)
    tracker.issues["1"] = {"id": 1, "title": "A stranger's"}
    assert (len(sweep_later(harness).still_open), list(tracker.issues)) == (1, ["1"])


def test_describing_the_parent_does_not_clear_the_record_of_earlier_ones(tmp_path, tracker, notes):
    def list_all(request):
        return json_response(notes) if (request.method, request.path) == ("GET", "/notes") else None

    notes.fault = list_all
    flat = one_kind(REMOVE) | {"find": CHILD | {"query": {}}}
    harness = yaml_canary(tmp_path, tracker.tool_table(), flat)
    harness.run()
    save(tmp_path, one_kind(REMOVE, REMOVE_PARENT))
    harness.run()
    assert sweep_later(harness).still_open or on_record(harness)


def test_a_soft_deleted_parent_under_which_the_list_is_left_out(tmp_path, tracker, notes):
    def serve(request):
        if request.method == "DELETE":
            tracker.issues["1"]["state"] = "deleted"
            return Response(204)
        if request.path.startswith("/named"):
            found = [issue for issue in tracker.issues.values() if issue["title"] in request.path]
            return json_response(found[0]) if found else Response(404)
        return (
            json_response({}) if request.method == "GET" and request.path == "/notes" and not notes else None
        )

    notes.fault = serve
    parent = {"tool": "tracker", "get": "/named/${tag}", "capture": {"issue": "id"}}
    scenario = one_kind(REMOVE, REMOVE_PARENT, parent=parent | {"missing": 404})
    scenario["find"][1] = CHILD | {"each": "@ || `[]`"}
    assert yaml_canary(tmp_path, tracker.tool_table(), scenario).run().outcome == "passed"


def test_a_child_at_an_address_under_its_parent_needs_no_makes(tmp_path, tracker, notes):
    def serve(request):
        if not request.path.endswith("/notes"):
            return None
        if request.method == "POST":
            notes.append(request.json() | {"id": "n"})
        return json_response(notes)

    notes.fault, scenario = serve, described()
    scenario["exercise"][1] = NOTE | {"post": "/issues/${id}/notes"}
    scenario["items"]["note"]["find"][1] = CHILD | {"get": "/issues/${issue}/notes"}
    harness = yaml_canary(tmp_path, tracker.tool_table(), scenario)
    assert (harness.run().outcome, notes, on_record(harness)) == ("passed", [], [])


def test_a_refused_delete_of_the_parent_closes_once_it_works(both, tracker, notes):
    notes.fault = lambda request: Response(403) if request.method == "DELETE" else None
    assert both.run().outcome == "cleanup_failed"
    del notes.fault
    assert (sweep_later(both).still_open, tracker.items()) == ([], [])
