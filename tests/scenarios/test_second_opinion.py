"""A delete is ignored and every listing then omits the item, so that only its own address can tell."""

import json
import re

import pytest

from canarium.fakes.faults import Fault
from canarium.fakes.server import Response, Silence, json_response
from canarium.fakes.tracker import FakeTracker
from tests.support.trackers import (
    LISTS_ONLY,
    NOTHING,
    example,
    intercept,
    is_by_id,
    is_listing,
    sent,
    yaml_canary,
)

FAILURES = [
    Response(500),
    Response(502),
    Response(401),
    Response(302, headers={"location": "/login"}),
    Response(200, b"<html>Sign in</html>"),
    Silence.DROP,
]
either_verify = pytest.mark.parametrize("verify", [LISTS_ONLY, {}], ids=["listing", "by ID"])


@pytest.fixture
def canary(tmp_path, tracker):
    def make(**changes):
        scenario = example(**{"verify": LISTS_ONLY, "absent": None} | changes)
        return yaml_canary(tmp_path, tracker.tool_table(), scenario, cleanup_attempts=2)

    return make


def hide(tracker, otherwise=lambda request: None):
    tracker.requests.clear()
    tracker.faults.add(Fault.IGNORE_DELETE)
    intercept(tracker, lambda r: NOTHING if is_listing(r) and sent(tracker, "DELETE") else otherwise(r))


def stored(harness):
    return b"".join(file.read_bytes() for file in (harness.path.parent / ".canarium").glob("canarium.db*"))


def stays_on_record(harness, tracker, otherwise=lambda request: None):
    assert harness.run().outcome == "cleanup_failed"
    harness.advance(days=1)
    assert len(harness.sweep().still_open) == len(tracker.items()) == 1
    tracker.faults.clear()
    intercept(tracker, otherwise)
    assert (harness.sweep().still_open, tracker.items()) == ([], [])


def test_an_item_that_is_deleted_by_its_tag(canary, tracker):
    def named(request):
        if request.method != "POST":
            return None
        tracker.issues[request.json()["title"]] = request.json()
        return json_response(request.json(), 201)

    changes = {"exercise": {"capture": None}, "find": {"capture": None}}
    harness = canary(**changes, cleanup={"delete": "/issues/${tag}"})
    intercept(tracker, named)
    assert harness.run().outcome == "passed"
    hide(tracker, named)
    stays_on_record(harness, tracker)


def test_an_address_that_repeats_any_name_is_not_taken_for_the_item(canary, tracker):
    def echo(request):
        if request.method == "DELETE":
            tracker.issues.clear()
            return Response(204)
        return json_response({"you asked for": request.path}) if is_by_id(request) else None

    intercept(tracker, echo)
    assert canary(cleanup={"delete": "/issues/${tag}"}).run().outcome == "passed"


@pytest.mark.parametrize(
    "cleanup",
    [
        {"query": {"rev": "${extra}"}},
        {"query": {"sid": "${extra}"}},
        {"delete": "/issues/${id}?force=1&rev=${extra}"},
        {"headers": {"X-Delete-Code": "${extra}"}},
    ],
)
def test_a_delete_that_also_takes_a_revision_or_a_key(canary, tracker, cleanup):
    harness = canary(
        exercise={"json": {"title": "${tag}", "extra": "s3cret-of-the-item"}},
        find={"capture": {"id": "id", "extra": "extra"}},
        cleanup=cleanup,
    )
    hide(tracker)
    assert harness.run().outcome == "cleanup_failed"
    assert b"s3cret" not in stored(harness) and b"cleanup_failed" in stored(harness)
    assert not any("rev" in request.query for request in sent(tracker, "GET"))
    assert len(harness.sweep().still_open) == 1


def test_a_delete_with_the_id_in_its_query(canary, tracker):
    def by_query(request):
        if request.path != "/issue":
            return None
        if request.method == "DELETE":
            return json_response(tracker.issues.pop(request.query["id"]))
        found = tracker.issues.get(request.query["id"])
        return json_response([found] if found else [])

    harness = canary(cleanup={"delete": "/issue", "query": {"id": "${id}"}})
    intercept(tracker, by_query)
    assert harness.run().outcome == "passed"
    hide(tracker, by_query)
    stays_on_record(harness, tracker, by_query)


@pytest.mark.parametrize("survivor", ["1", "2"])
@either_verify
def test_either_of_two_twins(canary, tracker, verify, survivor):
    def twins(request):
        if request.method == "POST":
            first = FakeTracker.serve(tracker, request)
            FakeTracker.serve(tracker, request)
            return first
        if request.method == "DELETE" and request.path.endswith(survivor):
            return Response(204)
        return NOTHING if is_listing(request) and sent(tracker, "DELETE") else None

    intercept(tracker, twins)
    stays_on_record(canary(verify=verify), tracker)


@pytest.mark.parametrize("times", [1, 100])
@pytest.mark.parametrize("answer", [*map(Response, (404, 429, 503)), Silence.DROP])
def test_an_address_that_could_not_be_read_before_the_delete(canary, tracker, answer, times):
    answers = iter([answer] * times)
    hide(tracker, lambda r: next(answers, None) if is_by_id(r) and not sent(tracker, "DELETE") else None)
    stays_on_record(canary(), tracker)


@pytest.mark.parametrize("has_passed", [False, True], ids=["first run", "later run"])
@pytest.mark.parametrize("answer", FAILURES)
@either_verify
def test_an_address_that_fails_after_the_delete(canary, tracker, verify, answer, has_passed):
    harness = canary(verify=verify)
    assert not has_passed or harness.run().outcome == "passed"
    hide(tracker, lambda r: answer if is_by_id(r) and sent(tracker, "DELETE") else None)
    stays_on_record(harness, tracker)


def test_an_address_that_fails_from_the_end_of_verify_teaches_nothing(canary, tracker):
    reads = iter([None])
    hide(tracker, lambda r: next(reads, Response(500)) if is_by_id(r) else None)
    stays_on_record(canary(verify={}), tracker)


@pytest.mark.parametrize("answer", FAILURES)
@either_verify
def test_a_failure_is_believed_from_an_address_that_answers_so_for_any_unknown_id(
    canary, tracker, verify, answer
):
    intercept(tracker, lambda r: answer if is_by_id(r) and r.path[8:] not in tracker.issues else None)
    harness = canary(verify=verify)
    assert [harness.run().outcome for _ in range(2)] == ["passed", "passed"]


@either_verify
def test_a_new_way_of_saying_none_is_learnt_by_the_next_run(canary, tracker, verify):
    harness = canary(verify=verify)
    assert harness.run().outcome == "passed"
    intercept(tracker, lambda r: Response(500) if is_by_id(r) and r.path[8:] not in tracker.issues else None)
    assert [harness.run().outcome for _ in range(2)] == ["cleanup_failed", "passed"]
    assert harness.sweep().still_open == []


@either_verify
def test_only_a_first_run_asks_for_an_unused_id(canary, tracker, verify):
    harness = canary(verify=verify)
    assert [harness.run().outcome for _ in range(3)] == ["passed"] * 3
    asked = [r.path[8:] for r in tracker.requests if is_by_id(r) and r.path[8:] not in ("1", "2", "3")]
    assert len(asked) == 1 and asked[0].isdecimal()


@either_verify
def test_an_edit_is_not_taken_for_the_delete_if_the_read_between_them_fails(canary, tracker, verify):
    def closing(request):
        if request.method == "PATCH":
            tracker.issues["1"]["state"] = "closed"
            return Response(204)
        is_between = sent(tracker, "PATCH") and not sent(tracker, "DELETE")
        return Response(503) if is_between and is_by_id(request) else None

    hide(tracker, closing)
    close = {"tool": "tracker", "patch": "/issues/${id}", "json": {"state": "closed"}}
    assert canary(verify=verify, cleanup=[close, example()["cleanup"]]).run().outcome == "cleanup_failed"


@pytest.mark.parametrize(
    ("by_id", "faults", "outcome"),
    [(Response(405), {Fault.IGNORE_DELETE}, "cleanup_failed"), (None, set(), "passed")],
)
def test_an_empty_200_from_a_listing_of_only_our_item_needs_a_second_opinion(
    canary, tracker, by_id, faults, outcome
):
    def blank(request):
        is_blank = sent(tracker, "DELETE") or not sent(tracker, "POST")
        return Response(200) if is_listing(request) and is_blank else by_id if is_by_id(request) else None

    tracker.faults |= faults
    intercept(tracker, blank)
    harness = canary(find={"query": None})
    assert harness.run().outcome == outcome
    harness.advance(days=1)
    assert len(harness.sweep().still_open) == len(tracker.items())


@pytest.mark.parametrize("status", [302, 500])
@either_verify
def test_absent_replaces_a_read_that_fails_only_for_deleted_ids(canary, tracker, verify, status):
    intercept(tracker, lambda r: Response(status) if r.path == "/issues/1" and not tracker.issues else None)
    assert "`absent` step" in canary(verify=verify).run().hint
    absent = {"tool": "tracker", "get": "/issues", "query": {"q": "${tag}"}, "expect": {"issues": []}}
    assert canary(verify=verify, absent=absent).sweep().still_open == []


@pytest.mark.parametrize("answer", [Silence.HANG, Silence.DRIP])
def test_an_address_that_never_answers_does_not_use_up_a_cleanup_attempt(canary, tracker, answer):
    harness = canary()
    harness.configure(cleanup_timeout=4, cleanup_attempts=1)
    intercept(tracker, lambda r: answer if is_by_id(r) else None)
    assert (harness.run().outcome, tracker.items()) == ("passed", [])


def soft_deleting(tracker, mark, status=204, otherwise=lambda request: None):
    def serve(request):
        if answer := otherwise(request):
            return answer
        if request.method == "DELETE":
            tracker.issues[request.path.split("/")[-1]] |= mark
            return Response(status)
        return NOTHING if is_listing(request) and sent(tracker, "DELETE") else None

    tracker.requests.clear()
    intercept(tracker, serve)


@pytest.mark.parametrize("closes_first", [False, True])
@either_verify
def test_a_soft_delete_whose_answer_is_lost_before_a_stale_listing(canary, tracker, verify, closes_first):
    def faults(request):
        if request.method == "DELETE" and not stale:
            stale.append(json_response({"issues": [dict(tracker.issues["1"])]}))
            tracker.issues["1"]["deleted_at"] = "noon"
            return Response(504)
        if request.method == "PATCH":
            return Response(204)
        return stale[0] if is_listing(request) and len(sent(tracker, "DELETE")) == 1 else None

    stale = []
    soft_deleting(tracker, {}, otherwise=faults)
    close = [{"tool": "tracker", "patch": "/issues/${id}", "json": {}}] * closes_first
    assert canary(verify=verify, cleanup=[*close, example()["cleanup"]]).run().outcome == "passed"


@pytest.mark.parametrize(
    ("mark", "outcome"),
    [
        ({"deleted_at": "noon"}, "passed"),
        ({"status": "Archived"}, "passed"),
        ({"is_active": False}, "passed"),
        ({"deleted_at": None, "can_delete": True, "delete_url": "/x", "isDeleted": 0}, "cleanup_failed"),
    ],
)
def test_an_item_that_could_not_be_read_before_may_say_that_it_is_deleted(canary, tracker, mark, outcome):
    def lagging(request):
        return Response(404) if is_by_id(request) and not sent(tracker, "DELETE") else None

    soft_deleting(tracker, mark, otherwise=lagging)
    assert canary().run().outcome == outcome


@either_verify
def test_an_accepted_delete_that_is_still_under_way(canary, tracker, verify):
    soft_deleting(tracker, {"status": "deleting"}, 202)
    harness = canary(verify=verify)
    assert "has not finished" in harness.run().hint
    assert len(harness.sweep().still_open) == 1
    tracker.issues.clear()
    assert harness.sweep().still_open == []


@pytest.mark.parametrize("key", ["views", "seen_at"])
def test_a_counter_or_a_time_is_no_soft_delete(canary, tracker, key):
    def counting(request):
        if is_by_id(request) and "1" in tracker.issues:
            numbers = {
                "views": len(tracker.requests),
                "seen_at": 1_800_000_000 + len(sent(tracker, "DELETE")),
            }
            tracker.issues["1"][key] = numbers[key]

    hide(tracker, counting)
    stays_on_record(canary(), tracker)


def test_a_server_that_refuses_an_unknown_query(canary, tracker):
    hide(tracker, lambda r: Response(400) if "canarium" in r.query else None)
    stays_on_record(canary(), tracker)


def test_the_verb_in_a_deletes_query_is_left_out_of_the_read(canary, tracker):
    hide(tracker)
    stays_on_record(
        canary(cleanup={"delete": "/issues/${id}?purge=true", "query": {"do": "delete"}}), tracker
    )
    assert not any({"purge", "do"} & request.query.keys() for request in sent(tracker, "GET"))


def test_a_key_in_the_path_is_used_and_not_stored(canary, tracker):
    def keyed(request):
        return json_response(tracker.issues["1"]) if request.path == "/issues/1/s3cret" else None

    hide(tracker, keyed)
    harness = canary(
        exercise={"json": {"title": "${tag}", "key": "s3cret"}},
        find={"capture": {"id": "id", "delete_token": "key"}},
        cleanup={"delete": "/issues/${id}/${delete_token}"},
    )
    assert harness.run().outcome == "cleanup_failed"
    assert b"s3cret" not in stored(harness)
    assert len(harness.sweep().still_open) == 1


@pytest.mark.parametrize("first", [7, 16_000_003, 1_700_000_000_000_000_000])
def test_the_unused_id_is_far_above_a_counted_one(canary, tracker, first):
    tracker.ids = iter([first])
    assert canary().run().outcome == "passed"
    asked = {int(request.path[8:]) for request in tracker.requests if is_by_id(request)} - {first}
    assert first + 1_000_000 < asked.pop() < 2**63


def test_a_service_that_is_read_by_post_may_answer_500_for_any_unknown_id(canary, tracker):
    def by_post(request):
        if request.path != "/get":
            return None
        assert isinstance(request.json()["id"], int)
        found = tracker.issues.get(str(request.json()["id"]))
        return json_response(found) if found else Response(500)

    intercept(tracker, by_post)
    assert canary(verify={"get": None, "post": "/get", "json": {"id": "${id}"}}).run().outcome == "passed"


@pytest.mark.parametrize("first", ["a3f9c2d1", "INC0010023", "550e8400-e29b-41d4-a716-44665544000a"])
def test_the_unused_id_has_the_form_of_a_random_one(canary, tracker, first):
    tracker.ids = iter([first])
    assert canary(cleanup={"query": {"reason": "${tag}"}}).run().outcome == "passed"
    (unused,) = {request.path[8:] for request in tracker.requests if is_by_id(request)} - {first}
    assert re.sub("[0-9]", "0", unused) == re.sub("[0-9]", "0", first)


REFUSALS = [Response(403), Response(400), json_response({}), json_response({"error": "Try later."})]


@pytest.mark.parametrize("answer", REFUSALS)
@either_verify
def test_a_refusal_from_a_service_that_used_to_say_not_found(canary, tracker, verify, answer):
    harness = canary(verify=verify)
    assert harness.run().outcome == "passed"
    hide(tracker, lambda r: answer if is_by_id(r) and sent(tracker, "DELETE") else None)
    stays_on_record(harness, tracker)


@pytest.mark.parametrize("answer", REFUSALS)
@either_verify
def test_a_service_that_starts_to_refuse_every_unknown_id_is_learnt(canary, tracker, verify, answer):
    harness = canary(verify=verify)
    assert harness.run().outcome == "passed"
    intercept(
        tracker, lambda r: answer if is_by_id(r) and r.path.split("/")[-1] not in tracker.issues else None
    )
    assert [harness.run().outcome for _ in range(3)] == ["cleanup_failed", "passed", "passed"]
    assert harness.sweep().still_open == []


def test_a_first_refusal_is_no_longer_believed_once_the_service_has_said_not_found(canary, tracker):
    def refuse(request):
        return Response(403) if is_by_id(request) and sent(tracker, "DELETE") else None

    harness = canary()
    for answer in (refuse, lambda request: None):
        intercept(tracker, answer)
        assert harness.run().outcome == "passed"
    hide(tracker, refuse)
    stays_on_record(harness, tracker)


@pytest.mark.parametrize(
    "mark",
    [
        {"state": "delete_failed"},
        {"status": "DELETE_FAILED"},
        {"status": "error_deleting"},
        {"provisioningState": "Failed"},
        {"status": "error"},
        {"deletionError": "It is in use."},
        {"state": "FailedToRemove", "deleted_at": "noon"},
    ],
)
@either_verify
def test_an_item_that_says_that_its_delete_failed(canary, tracker, verify, mark):
    soft_deleting(tracker, mark)
    stays_on_record(canary(verify=verify), tracker)


@pytest.mark.parametrize("mark", [{"state": "locked"}, {"note": "Kept for review."}, {"state": 7}])
@either_verify
def test_an_edit_is_no_soft_delete_on_a_service_that_deletes_outright(canary, tracker, verify, mark):
    harness = canary(verify=verify)
    assert harness.run().outcome == "passed"
    soft_deleting(tracker, mark)
    stays_on_record(harness, tracker)


@either_verify
def test_such_a_service_may_still_say_in_words_that_it_is_deleted(canary, tracker, verify):
    harness = canary(verify=verify)
    assert harness.run().outcome == "passed"
    soft_deleting(tracker, {"state": "deleted"})
    assert harness.run().outcome == "passed"


@either_verify
def test_a_new_cleanup_may_be_a_soft_delete(canary, tracker, verify):
    assert canary(verify=verify).run().outcome == "passed"
    soft_deleting(tracker, {"state": "closed"})
    assert canary(verify=verify, cleanup={"query": {"keep": "yes"}}).run().outcome == "passed"


@pytest.mark.parametrize("mark", [{"deleted_at": "noon"}, {"hidden": True}])
@either_verify
def test_an_item_that_had_failed_before_may_be_soft_deleted(canary, tracker, verify, mark):
    soft_deleting(tracker, mark)
    exercise = {"json": {"title": "${tag}", "state": "failed"}}
    assert canary(verify=verify, exercise=exercise).run().outcome == "passed"


@either_verify
def test_one_404_does_not_turn_a_soft_delete_into_a_fault(canary, tracker, verify):
    harness = canary(verify=verify)
    for is_purged in (False, True, False):
        soft_deleting(tracker, {"state": "closed"})
        if is_purged:
            intercept(tracker, lambda request: None)
        assert harness.run().outcome == "passed"


@pytest.mark.parametrize("more", [{"message": "Cannot get {}."}, {"message": "Not found", "name": "{}"}])
@either_verify
def test_an_error_that_quotes_the_tag_is_no_item(canary, tracker, verify, more):
    def deny(request):
        if is_by_id(request) and sent(tracker, "DELETE"):
            tag = sent(tracker, "POST")[0].json()["title"]
            return json_response({"status": "error"} | {key: text.format(tag) for key, text in more.items()})
        return None

    intercept(tracker, deny)
    assert canary(verify=verify).run().outcome == "passed"


@pytest.mark.parametrize("usual", [{"stage": "deleted"}, {"stage": "closed"}, {"closed": True}])
@pytest.mark.parametrize("now", [{"status": "finished"}, {"note": "Kept for review."}, {"stage": "locked"}])
@either_verify
def test_another_change_is_no_soft_delete_once_one_has_been_seen(canary, tracker, verify, usual, now):
    harness = canary(verify=verify, exercise={"json": {"title": "${tag}", "stage": "active"}})
    for _ in range(2):
        soft_deleting(tracker, usual)
        assert harness.run().outcome == "passed"
    tracker.issues.clear()
    soft_deleting(tracker, now)
    stays_on_record(harness, tracker)


@pytest.mark.parametrize(
    "marks",
    [
        [{"state": "closed", "status": "finished"}, {"state": "closed"}],
        [{"state": "closed"}, {"state": "deleted"}],
        [{"deleted_at": "2030-01-01T10:00"}, {"deleted_at": "2030-01-02T11:00"}],
        [{"state_changed": 1900000000}, {"state_changed": 1900000300}],
        [{"folder": "Bin"}, {"folder": "Bin"}],
        [{"status": "FAILED", "lifecycle_stage": "deleted"}],
        [{"status": "FAILED", "visibility": "deleted"}],
    ],
)
@either_verify
def test_soft_deletes_need_not_be_wholly_alike(canary, tracker, verify, marks):
    harness = canary(verify=verify)
    for mark in marks:
        soft_deleting(tracker, mark)
        assert harness.run().outcome == "passed"


@either_verify
def test_a_word_of_deleting_that_it_had_before_says_nothing(canary, tracker, verify):
    harness = canary(verify=verify, exercise={"json": {"title": "${tag}", "can_be_deleted": True}})
    assert harness.run().outcome == "passed"
    soft_deleting(tracker, {"state": "locked"})
    stays_on_record(harness, tracker)


BY_NAME = [
    {"get": "/issues/get", "query": {"name": "${tag}"}},
    {"get": "/issues/get-by-name", "query": {"name": "${tag}"}},
    {"get": "/issues/${tag}"},
    {"get": None, "post": "/issues/describe", "json": {"name": "${tag}"}},
    {"get": "/tickets/${tag}"},
    {"get": "/raw/main/${tag}.json"},
    {"get": "/download", "query": {"name": "${tag}"}},
    {"get": None, "post": "/rpc/openTicket", "json": {"name": "${tag}"}},
]
BY_BODY = {"delete": None, "post": "/issues/delete", "json": {"id": "${id}"}}


def by_name(tracker, *, deletes=True):
    def serve(request):
        if request.path == "/issues/delete":
            if deletes:
                tracker.issues.pop(str(request.json()["id"]))
            return Response(204)
        if is_listing(request):
            return None if deletes or not is_hidden() else NOTHING
        if request.path == "/issues":
            return None
        asked = f"{request.path} {request.query} {request.body}"
        found = [issue for issue in tracker.issues.values() if issue["title"] in asked]
        return json_response(found[0]) if found else Response(404)

    def is_hidden():
        return any(request.path == "/issues/delete" for request in tracker.requests)

    tracker.requests.clear()
    intercept(tracker, serve)


@pytest.mark.parametrize("verify", BY_NAME)
def test_a_read_by_name_is_repeated_however_the_item_is_deleted(canary, tracker, verify):
    harness = canary(verify=verify, cleanup=BY_BODY)
    by_name(tracker, deletes=False)
    assert harness.run().outcome == "cleanup_failed"
    by_name(tracker)
    assert (harness.sweep().still_open, harness.run().outcome, tracker.items()) == ([], "passed", [])


@pytest.mark.parametrize(
    "place", ["audit", "issues/history", "issues/search", "jobs", "import-status", "events", "deliveries"]
)
def test_a_read_by_name_of_something_else_is_not(canary, tracker, place):
    def serve(request):
        if request.path == "/issues/delete":
            tracker.issues.clear()
            return Response(204)
        return json_response({"title": request.path.split("/")[-1]}) if is_by_id(request) else None

    intercept(tracker, serve)
    assert canary(verify={"get": f"/{place}/${{tag}}"}, cleanup=BY_BODY).run().outcome == "passed"


@pytest.mark.parametrize("cleanup", [BY_BODY, {}])
def test_a_read_by_name_does_not_vouch_for_the_id_that_is_deleted(canary, tracker, cleanup):
    by_name(tracker)
    harness = canary(
        exercise={"json": {"title": "${tag}", "user": {"id": 77}}, "capture": None},
        verify={"get": "/issues/${tag}"},
        find={"capture": {"id": "user.id"}},
        cleanup=cleanup,
    )
    assert harness.run().outcome == "cleanup_failed"
    assert not [r for r in tracker.requests if r.method == "DELETE" or r.path == "/issues/delete"]


def test_nor_for_an_id_that_only_one_listing_gave(canary, tracker):
    def mix_up(request):
        if is_listing(request) and tracker.items() and not mixed:
            mixed.append(request)
            return json_response({"issues": [{"id": 77, "title": sent(tracker, "POST")[0].json()["title"]}]})
        return serve(request)

    by_name(tracker)
    mixed, serve = [], tracker.serve
    intercept(tracker, mix_up)
    canary(exercise={"capture": None}, verify={"get": "/issues/${tag}"}, cleanup=BY_BODY).run()
    assert mixed
    assert [r.json()["id"] for r in tracker.requests if r.path == "/issues/delete"] == [1]


@either_verify
def test_an_absent_step_can_say_how_soft_deletes_look_now(canary, tracker, verify):
    soft_deleting(tracker, {"state": "closed"})
    assert canary(verify=verify).run().outcome == "passed"
    soft_deleting(tracker, {"state": "done"})
    assert canary(verify=verify).run().outcome == "cleanup_failed"
    harness = canary(
        verify=verify, absent={"tool": "tracker", "get": "/issues/${id}", "expect": {"state": "done"}}
    )
    tracker.requests.clear()
    assert harness.run().outcome == "passed"


def test_a_read_by_name_is_repeated_when_cleanup_deletes_what_a_query_matches(canary, tracker):
    by_name(tracker)
    serve = tracker.serve
    hide(tracker, lambda request: Response(204) if request.method == "DELETE" else serve(request))
    harness = canary(
        verify={"get": "/issues/${tag}"}, cleanup={"delete": "/issues", "query": {"q": "${tag}"}}
    )
    assert harness.run().outcome == "cleanup_failed"


def test_each_of_two_kinds_is_read_by_its_own_name(canary, tracker):
    def named(step, suffix):
        return json.loads(json.dumps(step).replace("${tag}", "${tag}-" + suffix))

    plain = example(verify=BY_NAME[0], cleanup=BY_BODY)
    removal = {phase: plain[phase] for phase in ("find", "cleanup")}
    steps = {phase: [named(plain[phase], suffix) for suffix in "ab"] for phase in ("exercise", "verify")}
    by_name(tracker)
    harness = canary(**steps, find=None, cleanup=None, items={s: named(removal, s) for s in "ab"})
    assert (harness.run().outcome, tracker.items()) == ("passed", [])


@pytest.mark.parametrize("place", ["/history", "/audit/events", "/issues/${id}/activity"])
def test_a_log_that_is_read_by_the_items_id_may_outlast_it(canary, tracker, place):
    def log(request):
        is_log = "of" in request.query
        return json_response({"title": sent(tracker, "POST")[0].json()["title"]}) if is_log else None

    intercept(tracker, log)
    assert canary(verify={"get": place, "query": {"of": "${id}"}}).run().outcome == "passed"
