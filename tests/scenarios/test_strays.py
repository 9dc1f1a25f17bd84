"""The exercise makes a second item, which no `find` lists."""

import json
import sys

import pytest

from canarium.fakes.faults import Fault
from canarium.fakes.server import Response, json_response
from tests.support.trackers import example, intercept, save, sent, yaml_canary

ISSUE = example()["exercise"]
LABEL = {"tool": "tracker", "post": "/labels", "json": {"name": "${tag}"}}
DELETE_LABEL = {"tool": "tracker", "delete": "/labels/${tag}"}
either_order = pytest.mark.parametrize("steps", [[LABEL, ISSUE], [ISSUE, LABEL]], ids=["before", "after"])
readable_or_not = pytest.mark.parametrize("listing", [None, Response(405)], ids=["readable", "unreadable"])


class Labels(list):
    listing = None
    """What every read of labels gets in place of the truth."""
    ignores_deletes = cascades = False

    def serve(self, request):
        if request.method == "DELETE" and (self.cascades or "labels" in request.path):
            del self[len(self) * self.ignores_deletes :]
        if not request.path.startswith("/labels"):
            return None
        if request.method == "POST":
            self.append(request.json() | {"id": len(self) + 1})
            return json_response(self[-1], 201)
        if request.method != "GET":
            return Response(204)
        if request.path == "/labels":
            return self.listing or json_response(self)
        found = [label for label in self if request.path == f"/labels/{label['id']}"]
        return self.listing or (json_response(*found) if found else json_response({"error": "none"}, 404))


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


@pytest.mark.parametrize(
    "answer",
    [*map(Response, (503, 403, 200)), Response(404, b"<html>No route"), json_response({"error": "expired"})],
)
def test_a_read_that_fails_after_the_delete_proves_nothing(canary, tracker, labels, answer):
    def break_down(request):
        labels.listing = answer if request.method == "DELETE" else labels.listing
        return labels.serve(request)

    harness = canary(exercise=[LABEL, ISSUE], cleanup=[DELETE_LABEL, example()["cleanup"]])
    assert harness.run().outcome == "passed"
    labels.ignores_deletes = True
    intercept(tracker, break_down)
    assert (harness.run().outcome, is_on_record(harness)) == ("cleanup_failed", True)


@either_order
def test_one_that_the_service_removes_with_the_item_passes(canary, labels, steps):
    labels.cascades = True
    assert (canary(exercise=steps).run().outcome, labels) == ("passed", [])


@pytest.mark.parametrize("key", ["lifecycle_stage", "phase", "visibility"])
def test_one_that_the_service_soft_deletes_with_the_item_passes(canary, tracker, labels, key):
    def cascade(request):
        if request.method == "DELETE":
            labels[0][key] = "deleted"
        return labels.serve(request)

    intercept(tracker, cascade)
    assert canary(exercise=[ISSUE, LABEL]).run().outcome == "passed"


@pytest.mark.parametrize(("mark", "outcome"), [({}, "cleanup_failed"), ({"stage": "deleted"}, "passed")])
@pytest.mark.parametrize("place", ["/labels", "/issues"])
def test_one_that_verify_read_by_its_id_is_read_again(canary, tracker, mark, outcome, place):
    def serve(request):
        if request.method == "DELETE":
            kept.update(mark)
        if request.path.endswith("/create"):
            kept.update(request.json(), id="k", can_be_deleted=True)
        return json_response(kept) if request.path.endswith(("/create", "/get")) else None

    kept = {}
    intercept(tracker, serve)
    make = {"post": f"{place}/create", "json": {"of": "${id}", "name": "${tag}"}, "capture": {"kid": "id"}}
    read = {"tool": "tracker", "get": f"{place}/get", "query": {"id": "${kid}"}, "expect": {"name": "${tag}"}}
    assert canary(exercise=[ISSUE, LABEL | make], verify=[example()["verify"], read]).run().outcome == outcome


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
        {"tool": "tracker", "post": "/issues", "json": {"title": "Again ${tag}"}},
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_one_that_where_does_not_match(canary, labels, other, order):
    harness = canary(exercise=[ISSUE, other][::order])
    assert (harness.run().outcome, is_on_record(harness)) == ("cleanup_failed", True)


def test_a_strangers_that_quotes_the_tag_is_not_it(canary, tracker, labels):
    def quote(request):
        if request.method == "DELETE":
            labels[:] = [{"id": 2, "name": f"Re: {label['name']}"} for label in labels]
        return labels.serve(request)

    intercept(tracker, quote)
    assert canary(exercise=[LABEL, ISSUE]).run().outcome == "passed"


def test_one_that_was_renamed_is_still_there(canary, tracker, labels):
    def rename(request):
        if request.method == "DELETE":
            labels[0]["name"] += " renamed"
        return labels.serve(request)

    intercept(tracker, rename)
    assert canary(exercise=[LABEL, ISSUE]).run().outcome == "cleanup_failed"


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


class Store(dict):
    """Anything can be posted, put, copied, listed, read and deleted, outside `/issues`."""

    listed = True

    def serve(self, request):
        path, children = request.path, [self[key] for key in self if key.startswith(f"{request.path}/")]
        if path.startswith("/issues"):
            return None
        if request.method == "GET":
            is_collection = path.endswith("s") and (path.count("/") == 1 or path.rpartition("/")[0] in self)
            found = (children if self.listed else []) if is_collection else self.get(path)
            return Response(404) if found is None else json_response(found)
        if request.method == "DELETE":
            for key in [key for key in self if f"{key}/".startswith(f"{path}/")]:
                del self[key]
            return Response(204)
        key = f"{path}/{len(self) + 50}" if request.method == "POST" and path.endswith("s") else path
        self[key] = (request.json() if request.body else {}) | {"id": len(self) + 50}
        return json_response(self[key], 201)


@pytest.fixture
def store(tracker):
    store = Store()
    intercept(tracker, store.serve)
    return store


def http(**step):
    return {"tool": "tracker", **step}


@pytest.mark.parametrize(
    "steps",
    [
        [LABEL | {"capture": {"label": "id"}}, ISSUE, http(delete="/labels/${label}")],
        [http(put="/in/${tag}.txt", json={}), ISSUE, http(delete="/in/${tag}.txt")],
        [http(put="/folder"), ISSUE],
        [http(post="/channels", json={"with": "me"}), ISSUE],
        [http(request="MKCOL /folder"), ISSUE],
    ],
)
def test_what_the_exercise_removes_or_only_makes_sure_of(canary, store, steps):
    assert (canary(exercise=steps).run().outcome, "cnr" in str(store)) == ("passed", False)


@pytest.mark.parametrize("is_used_up", [True, False])
def test_one_that_a_later_step_may_use_up(canary, tracker, store, is_used_up):
    def use_up(request):
        if is_used_up and (request.method, request.path) == ("POST", "/issues"):
            store.clear()
        return store.serve(request)

    intercept(tracker, use_up)
    part = http(post="/parts", json={"name": "${tag}"}, capture={"part": "id"})
    harness = canary(exercise=[part, ISSUE | {"json": {"title": "${tag}", "part": "${part}"}}])
    assert harness.run().outcome == ("passed" if is_used_up else "cleanup_failed")


def test_a_child_goes_with_a_parent_that_is_named_by_the_tag(canary, store):
    harness = canary(
        exercise=[
            http(put="/repos/${tag}", json={"name": "${tag}"}),
            LABEL | {"post": "/repos/${tag}/labels"},
        ],
        verify={"get": "/repos/${tag}", "expect": {"name": "${tag}"}},
        find={"get": "/repos", "each": "[?name && id == `50`]", "next": None, "where": {"name": "${tag}"}},
        cleanup={"delete": "/${var:place}/${tag}"},
        absent=None,
        vars={"place": "repos"},
    )
    assert (harness.run().outcome, store) == ("passed", {})


def test_one_that_drops_out_of_its_listing_is_not_gone(canary, store):
    harness = canary(exercise=[LABEL, ISSUE])
    harness.run()
    store.listed = False
    assert is_on_record(harness)
    store.clear()
    assert harness.sweep().still_open == []


@pytest.mark.parametrize(
    "other",
    [
        http(request="COPY /a", headers={"Destination": "/${tag}-copy"}),
        http(post="/contents/${tag}.txt", json={"content": "${tag}"}),
        http(post="/${var:other}/issues", json={"title": "${tag}"}),
    ],
)
def test_other_ways_to_make_a_second_item(canary, store, other):
    harness = canary(exercise=[ISSUE | {"post": "/${var:own}"}, other], vars={"own": "issues", "other": "b"})
    assert harness.run().outcome == "cleanup_failed"


def test_a_sweep_takes_the_files_word_that_it_went(canary, labels):
    harness = canary(exercise=[LABEL, ISSUE])
    harness.run()
    canary(exercise=[LABEL | {"makes": "nothing"}, ISSUE])
    assert harness.sweep().still_open == []


@pytest.mark.parametrize("steps", [[ISSUE], [http(get="/issues"), LABEL, ISSUE]])
def test_an_edit_before_the_first_cleanup_does_not_lose_it(canary, tracker, labels, steps):
    harness = canary(exercise=[LABEL, ISSUE])
    tracker.faults.add(Fault.IGNORE_DELETE)
    harness.run()
    tracker.faults.clear()
    canary(exercise=steps)
    assert (is_on_record(harness), tracker.items()) == (True, [])


@pytest.mark.parametrize(
    ("afterwards", "outcome"),
    [
        (lambda label: Response(403), "passed"),
        (lambda label: json_response(label | {"state": "closed"}), "passed"),
        (json_response, "cleanup_failed"),
        (lambda label: json_response({"data": label | {"issues": 0}}), "cleanup_failed"),
        (lambda label: Response(503), "cleanup_failed"),
    ],
)
def test_one_that_cleanup_deletes_need_not_give_a_404(canary, tracker, store, afterwards, outcome):
    def keep(request):
        if request.path.startswith("/labels/") and sent(tracker, "DELETE"):
            return Response(204) if request.method == "DELETE" else afterwards(*store.values())
        return store.serve(request)

    intercept(tracker, keep)
    assert (
        canary(exercise=[LABEL, ISSUE], cleanup=[example()["cleanup"], DELETE_LABEL]).run().outcome == outcome
    )


def test_a_word_of_deleting_that_it_had_from_the_start_means_nothing(canary, store):
    other = LABEL | {"json": {"on": "${tag}", "repo": {"archived_at": "1970"}}}
    assert canary(exercise=[ISSUE, other]).run().outcome == "cleanup_failed"


def test_a_cleanup_that_names_one_file_is_not_for_another(canary):
    harness = canary(
        exercise=[
            {"run": ["true", "add", "${tag}.dir"]},
            ISSUE | {"json": {"title": "${tag}", "file": "${tag}.txt"}},
        ],
        cleanup=[{"run": ["echo", "${tag}.txt"]}, example()["cleanup"]],
    )
    assert harness.run().outcome == "cleanup_failed"


@pytest.mark.parametrize("is_removed", [True, False])
def test_a_step_of_verify_that_reads_it_is_asked_again(canary, tmp_path, is_removed):
    (tmp_path / "label").mkdir()
    plain, remove = example(), {"run": ["rm" if is_removed else "ls", "label/${tag}"]}
    harness = canary(
        exercise=[ISSUE, {"run": ["touch", "label/${tag}"]}],
        verify=[plain["verify"], {"run": ["ls", "label"], "assert": "contains(@, '${tag}')"}],
        cleanup=[remove, plain["cleanup"]],
    )
    assert harness.run().outcome == ("passed" if is_removed else "cleanup_failed")
    (tmp_path / "label").rename(tmp_path / "away")
    assert is_on_record(harness) != is_removed
    (tmp_path / "label").mkdir()
    assert harness.sweep().still_open == []


def test_the_hint_names_it_while_the_leftover_is_still_settling(canary, tracker, labels):
    harness = canary(exercise=[LABEL, ISSUE], verify={"get": "/nowhere"})
    assert harness.run().outcome == "failed"
    assert "Step exercise[0]" in harness.leftovers()[0].hint


def test_one_that_a_failed_run_saw_gone_stays_gone(canary, labels):
    labels.cascades, harness = True, canary(exercise=[LABEL, ISSUE], verify={"expect": {"title": "${tag}!"}})
    assert harness.run().outcome == "failed"
    harness.advance(days=1)
    assert (harness.sweep().still_open, labels) == ([], [])


def test_no_collection_is_read_unless_the_file_reads_it(canary, tracker):
    """On some queues, a GET takes the next message."""
    intercept(tracker, lambda request: Response(202) if request.path == "/messages" else None)
    canary(exercise=[ISSUE, http(post="/messages", json={"order": "${id}", "text": "${tag}"})]).run()
    assert "/messages" not in [request.path for request in sent(tracker, "GET")]


@pytest.mark.parametrize(("cascades", "outcome"), [(True, "passed"), (False, "cleanup_failed")])
def test_a_collection_that_the_file_reads_stands_in_for_a_read_by_id(
    canary, tracker, labels, cascades, outcome
):
    labels.cascades = cascades
    intercept(tracker, lambda r: Response(405) if r.path.startswith("/labels/") else labels.serve(r))
    harness = canary(exercise=[LABEL, ISSUE], verify=[example()["verify"], http(get="/labels")])
    assert harness.run().outcome == outcome


@pytest.mark.parametrize(
    "steps",
    [
        [ISSUE, http(post="/pods", query={"dryRun": "All"}, json={"name": "${tag}"})],
        [ISSUE, http(post="/issue-versions/create", json={"name": "${tag}"})],
        [
            http(post="/attachments", json={"name": "${tag}"}, capture={"file": "id"}),
            ISSUE | {"json": {"title": "${tag}", "file": "${file}"}},
        ],
    ],
)
def test_a_step_that_may_be_harmless_and_cannot_be_read(canary, tracker, steps):
    intercept(tracker, lambda r: None if r.path.split("/")[1] == "issues" else json_response({"id": 1}, 201))
    assert canary(exercise=steps).run().outcome == "passed"


@pytest.mark.parametrize("fault", ["capitals", "unreadable at first", "one stale read", "no answer"])
def test_a_fault_does_not_hide_one_that_should_go_with_the_item(canary, tracker, labels, fault):
    stale = [json_response({"error": "none"}, 404)]

    def serve(request):
        is_read, is_late = request.method == "GET" and "labels" in request.path, sent(tracker, "DELETE")
        answer = labels.serve(request)
        if fault == "capitals":
            labels[:] = [label | {"name": label["name"].upper()} for label in labels]
        if fault == "one stale read" and is_read and is_late and stale:
            return stale.pop()
        if fault == "no answer" and (request.method, request.path) == ("POST", "/labels"):
            return Response(504)
        return Response(503) if fault == "unreadable at first" and is_read and not is_late else answer

    intercept(tracker, serve)
    harness = canary(exercise=[ISSUE, LABEL | {"json": {"name": "${tag}", "issue": "${id}"}}])
    assert (harness.run().outcome != "passed", is_on_record(harness)) == (True, True)


@pytest.mark.parametrize(("cascades", "outcome"), [(True, "passed"), (False, "cleanup_failed")])
def test_one_that_verify_reads_by_its_own_id_is_read_again(canary, tracker, cascades, outcome):
    reminders = []

    def serve(request):
        if request.method == "DELETE" and cascades:
            reminders.clear()
        if request.path == "/reminder.create":
            reminders.append(request.json())
            return json_response({"id": "r1"})
        if request.path == "/reminder.info":
            return json_response(*reminders) if reminders else Response(404)
        return None

    intercept(tracker, serve)
    remind = http(post="/reminder.create", json={"issue": "${id}", "text": "${tag}"}, capture={"r": "id"})
    read = http(get="/reminder.info", query={"id": "${r}"}, expect={"text": "${tag}"})
    harness = canary(exercise=[ISSUE, remind], verify=[example()["verify"], read])
    assert (harness.run().outcome, is_on_record(harness)) == (outcome, not cascades)
