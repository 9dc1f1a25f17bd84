"""The proof of absence, against services with odd habits. The tracker's own state is the judge."""

import json
from dataclasses import replace
from itertools import count

import pytest

from canarium.fakes.faults import TAG, Fault
from canarium.fakes.server import Response, json_response
from canarium.fakes.tracker import FakeTracker
from tests.support.trackers import example, intercept, is_listing, sent, yaml_canary

STRANGER = {"id": 1, "title": "Payroll is down"}
BY_LISTING = {"get": "/issues", "query": {"q": "${tag}"}, "expect": None, "where": {"title": "${tag}"}}


@pytest.fixture
def canary(tmp_path, tracker):
    return lambda **changes: yaml_canary(tmp_path, tracker.tool_table(), example(**changes))


def reshape(tracker, change, when=is_listing):
    """Let `change` rewrite the JSON of healthy replies. It may return a `Response`."""

    def answer(request):
        if not when(request) or (reply := FakeTracker.serve(tracker, request)).status != 200:
            return None
        changed = change(json.loads(reply.body))
        return changed if isinstance(changed, Response) else json_response(changed)

    intercept(tracker, answer)


def with_a_stranger(tracker):
    tracker.issues["1"], tracker.ids = dict(STRANGER), count(2)


def is_never_forgotten(harness, tracker):
    """Even after time has passed, and later runs have shown that the search works."""
    held = dict(tracker.issues)
    tracker.__dict__.pop("serve", None)
    tracker.faults.clear()
    for _ in range(2):
        harness.advance(days=1)
        harness.run()
    return len(harness.sweep().still_open) >= len(held.keys() & tracker.issues.keys())


def as_mcp_would(data):
    """A list of one is a lone object, and a list of none is nothing at all."""
    issues = data["issues"]
    return issues[0] if len(issues) == 1 else issues or Response(200)


def as_lines(data):
    return Response(
        200, ("\n".join(f"{i['id']} {i['title']}" for i in data["issues"]) or "No issues.").encode()
    )


LINES = "lines(@)[].{id: to_number(split(@, ' ')[0]), title: split(@, ' ')[1]}"
SHAPES = {
    "to_array": (as_mcp_would, "to_array(@)"),
    "lenient": (lambda data: data, "issues || `[]`"),
    "omitted": (lambda data: {"header": {"revision": 7}} | (data if data["issues"] else {}), "issues"),
    "success code": (lambda data: {"head": {"error_code": "0"}} | (data if data["issues"] else {}), "issues"),
    "empty mapping": (lambda data: data if data["issues"] else {}, "issues"),
    "lines": (as_lines, LINES),
}
ODD_ANSWERS = [
    Response(200, b"Error: session expired"),
    Response(200, b"Please try again later"),
    json_response({"error": "session expired"}),
    json_response({"message": "Slow down"}),
    json_response({"ok": False, "issues": []}),
    json_response({"timed_out": True, "issues": []}),
    json_response({"incomplete_results": True, "issues": []}),
    json_response({"header": {"revision": 7, "error": "shard is down"}, "issues": []}),
    Response(200),
]


def shaped(canary, tracker, shape):
    change, each = SHAPES[shape]
    reshape(tracker, change)
    # Verify lists too, so that no read by ID comes to the rescue.
    return canary(find={"each": each, "next": None}, verify=BY_LISTING | {"each": each})


@pytest.mark.parametrize("shape", SHAPES)
def test_any_way_of_saying_none_passes_if_it_is_as_at_first(canary, tracker, shape):
    harness = shaped(canary, tracker, shape)
    assert [harness.run().outcome for _ in range(2)] == ["passed"] * 2, harness.details
    assert tracker.items() == []


@pytest.mark.parametrize("odd", ODD_ANSWERS, ids=lambda odd: odd.body.decode())
@pytest.mark.parametrize("shape", SHAPES)
def test_an_odd_answer_after_an_ignored_delete_is_no_absence(canary, tracker, shape, odd):
    if (shape, odd.body) == ("to_array", b""):
        odd = Response(200, b"null and void")  # There, nothing is how the service says none.
    harness, usual = shaped(canary, tracker, shape), tracker.serve
    tracker.faults.add(Fault.IGNORE_DELETE)
    tracker.serve = lambda request: odd if sent(tracker, "DELETE") else usual(request)
    assert harness.run().outcome == "cleanup_failed"
    harness.advance(days=1)
    assert len(harness.sweep().still_open) == 1


def test_an_error_in_the_place_of_an_omitted_list_is_no_absence(canary, tracker):
    def as_influxdb_would(data):
        if sent(tracker, "DELETE") and tracker.faults:
            return {"results": [{"statement_id": 0, "error": "shard is down"}]}
        return {"results": [{"statement_id": 0} | (data if data["issues"] else {})]}

    reshape(tracker, as_influxdb_would)
    listing = {"each": "results[0].issues"}
    harness = canary(find=listing | {"next": None}, verify=BY_LISTING | listing)
    tracker.faults.add(Fault.IGNORE_DELETE)
    assert harness.run().outcome == "cleanup_failed"
    tracker.faults.clear()
    assert (harness.sweep().still_open, len(tracker.items())) == ([], 0)


def test_an_error_inside_a_strangers_entry_is_not_the_searchs(canary, tracker):
    def add_a_failed_job(kind):
        if kind == "delete":
            tracker.issues["7"] = {"id": 7, "title": "Import", "error": "disk full"}

    tracker.on_request = add_a_failed_job
    assert canary(find={"query": None}).run().outcome == "passed"


GATEWAYS = [
    Response(404, b"404 page not found\n", {"Content-Type": "text/plain"}),
    Response(404, b"<html><h1>404 Not Found</h1></html>", {"Content-Type": "text/html"}),
    json_response({"message": "no Route matched with those values"}, 404),
    Response(404),
]
BY_NAME = {"tool": "tracker", "get": "/issues/${tag}"}
SEARCHES_THAT_MAY_404 = {
    "by name": BY_NAME | {"missing": 404},
    "by head": {"tool": "tracker", "head": "/issues/${tag}", "missing": 404},
    "listing": {"tool": "tracker", "get": "/issues", "each": "issues", "where": {"title": "${tag}"}},
}


@pytest.mark.parametrize(
    ("search", "gateway"),
    [(search, gateway) for search in ("by name", "listing") for gateway in GATEWAYS]
    + [("by head", GATEWAYS[1])],
)
def test_a_gateways_404_is_not_the_services(canary, tracker, search, gateway):
    is_routed = True

    def answer(request):
        nonlocal is_routed
        is_routed = is_routed and not (request.method == "DELETE" and loses_its_route)
        name = request.path.removeprefix("/issues").strip("/")
        if not is_routed:
            return gateway
        if request.method == "PUT":
            tracker.issues[name] = {"title": name}
            return Response(201)
        if not tracker.issues:
            return json_response({"error": "not_found", "reason": len(tracker.requests)}, 404)
        return Response(200) if request.method == "HEAD" else None

    intercept(tracker, lambda r: replace(answer(r), body=b"") if r.method == "HEAD" else answer(r))
    harness = canary(
        exercise=[{"tool": "tracker", "put": "/issues/${tag}"}],
        verify=[BY_NAME | {"expect": {"title": "${tag}"}}],
        find=[SEARCHES_THAT_MAY_404[search] | {"within": 0}],
        cleanup=[{"tool": "tracker", "delete": "/issues/${tag}"}],
        absent=None,
    )
    loses_its_route = False
    assert harness.run().outcome == "passed", harness.details
    loses_its_route = True
    assert harness.run().outcome == "cleanup_failed"
    harness.advance(days=1)
    assert len(harness.sweep().still_open) == 1
    is_routed, loses_its_route = True, False
    assert (harness.sweep().still_open, tracker.issues) == ([], {})


@pytest.mark.parametrize("poll", ["/tasks/${n}", "/queue/${job_id}"])
def test_verify_may_read_a_job_that_outlasts_the_item(canary, tracker, poll):
    jobs = {}

    def answer(request):
        if request.method == "POST":
            jobs["41"] = {"uid": 41, "status": "done"} | request.json()
            FakeTracker.serve(tracker, request)
            return json_response({"uid": 41}, 202)
        return json_response(jobs["41"]) if request.path.endswith("/41") else None

    intercept(tracker, answer)
    harness = canary(
        exercise={"capture": {poll.partition("{")[2][:-1]: "uid"}}, verify={"get": poll}, absent=None
    )
    assert (harness.run().outcome, tracker.items()) == ("passed", []), harness.details


def test_one_stale_listing_is_no_absence_even_without_a_read_by_id(canary, tracker):
    harness = canary(verify=BY_LISTING | {"each": "issues"})
    assert harness.run().outcome == "passed"
    tracker.faults |= {Fault.IGNORE_DELETE, Fault.STALE_ONCE}
    assert harness.run().outcome == "cleanup_failed"


def test_a_list_is_left_out_once_someone_elses_item_has_gone_too(canary, tracker):
    with_a_stranger(tracker)
    reshape(tracker, SHAPES["empty mapping"][0])
    tracker.on_request = lambda kind: kind == "create" and tracker.issues.pop("1")
    assert canary(find={"query": None}).run().outcome == "passed"


@pytest.mark.parametrize("odd", [Response(503), Response(200, b"Error: session expired"), ODD_ANSWERS[2]])
def test_nothing_is_written_unless_the_first_look_works(canary, tracker, odd):
    intercept(tracker, lambda request: odd if is_listing(request) else None)
    harness = canary(find={"each": "to_array(@)", "next": None})
    assert (harness.run().outcome, sent(tracker, "POST"), harness.leftovers()) == ("failed", [], [])


def test_a_container_may_come_and_go_with_its_only_item(canary, tracker):
    intercept(tracker, lambda request: Response(404) if is_listing(request) and not tracker.issues else None)
    run = canary().run()
    assert (run.outcome, [step.error_class for step in run.steps if step.error_class]) == ("passed", [])


def hide_deleted(tracker, mark):
    """The delete only marks the item, and takes it out of listings."""

    def answer(request):
        if request.method == "DELETE":
            tracker.issues["1"] |= mark
            return Response(204)
        if is_listing(request) and sent(tracker, "DELETE"):
            return json_response({"issues": []})
        if request.path == "/issues/1":
            return json_response(
                tracker.issues["1"] | {"views": len(tracker.requests), "at": f"T{len(tracker.requests)}"}
            )
        return None

    intercept(tracker, answer)


@pytest.mark.parametrize(
    ("mark", "outcome"),
    [
        ({}, "cleanup_failed"),
        ({"state": "closed"}, "passed"),
        ({"deleted_at": "2027-01-01T00:00:00Z"}, "passed"),
        ({"title": "[deleted]"}, "passed"),
    ],
)
def test_a_read_by_id_must_no_longer_show_the_item_as_it_was(canary, tracker, mark, outcome):
    hide_deleted(tracker, mark)
    harness = canary()
    assert harness.run().outcome == outcome
    harness.advance(days=1)
    assert len(harness.sweep().still_open) == (outcome != "passed")


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        *((Response(status), "passed") for status in (400, 403, 410)),
        (json_response(None), "passed"),
        (json_response({"ok": False, "error": "issue_not_found"}), "passed"),
        (json_response({"error": "session expired"}), "cleanup_failed"),
        *((Response(status), "cleanup_failed") for status in (302, 401, 429, 500, 503)),
    ],
)
def test_how_a_service_may_say_that_an_id_is_gone(canary, tracker, reply, outcome):
    intercept(tracker, lambda request: reply if request.path == "/issues/1" and not tracker.issues else None)
    assert canary().run().outcome == outcome


def renamed(data):
    if isinstance(data, dict):
        return {"name" if key == "title" else key: renamed(value) for key, value in data.items()}
    return [renamed(value) for value in data] if isinstance(data, list) else data


@pytest.mark.parametrize("verify", [{}, BY_LISTING | {"each": "issues"}], ids=["by ID", "by listing"])
@pytest.mark.parametrize("drift", ["wrapped", "renamed", "upper case"])
def test_after_a_drift_the_item_is_on_record_until_it_is_found(canary, tracker, drift, verify):
    harness = canary(verify=verify, find={"query": None})
    assert harness.run().outcome == "passed"
    if drift == "upper case":
        tracker.faults.add(Fault.RESPELL_TAG)
    else:
        reshape(
            tracker,
            renamed if drift == "renamed" else lambda data: {"data": data},
            lambda r: r.method == "GET",
        )
    assert harness.run().outcome == "failed"
    harness.advance(days=1)
    assert len(harness.sweep().still_open) == len(tracker.issues) == 1
    assert is_never_forgotten(harness, tracker)


@pytest.fixture
def labels(tracker):
    """A second kind of item, under /labels."""
    labels = FakeTracker()
    labels.url = tracker.url

    def answer(request):
        if request.path.startswith("/labels"):
            return labels.serve(replace(request, target=request.target.replace("labels", "issues")))
        return Response(422) if request.method == "POST" and "refuse" in tracker.faults else None

    intercept(tracker, answer)
    return labels


def with_a_label(**items):
    plain = example()
    label = {"tool": "tracker", "post": "/labels", "json": {"title": "${tag}"}, "capture": {"label": "id"}}
    exercise = [label, plain["exercise"] | {"json": {"title": "${tag}", "label": "${label}"}}]
    if not items:
        return {"exercise": exercise}
    issue = {"find": plain["find"], "cleanup": plain["cleanup"]}
    of_labels = json.loads(
        json.dumps(issue).replace("/issues", "/labels").replace("tracker.issue", "tracker.label")
    )
    return {
        "exercise": exercise,
        "find": None,
        "cleanup": None,
        "items": {"label": of_labels, "issue": issue},
    }


def test_a_label_that_no_find_lists_stays_on_record_when_the_issue_is_refused(canary, tracker, labels):
    harness = canary(**with_a_label())
    tracker.faults.add("refuse")
    refused = harness.run()
    tracker.faults.clear()
    for _ in range(2):
        harness.advance(days=1)
        harness.run()
    left, *later = harness.sweep().still_open
    assert len(later) == 2
    assert (left.run_id, left.state, left.closes_at, left.raises_alarm) == (
        refused.run_id,
        "possible",
        None,
        True,
    )

    canary(**with_a_label(items=True))
    assert harness.sweep().still_open == []
    assert labels.items() == []


def test_several_kinds_of_item_are_removed_last_to_first(canary, tracker, labels):
    harness = canary(**with_a_label(items=True))
    assert harness.run().outcome == "passed", harness.details
    assert [request.path for request in sent(tracker, "DELETE")] == ["/issues/1", "/labels/1"]
    tracker.faults.add("refuse")
    assert harness.run().outcome == "failed"
    harness.advance(days=1)
    assert (labels.items(), harness.sweep().still_open) == ([], [])


def test_a_kind_that_cannot_be_removed_does_not_shield_the_others(canary, tracker, labels):
    usual = tracker.serve
    tracker.serve = lambda r: Response(500) if (r.method, r.path) == ("DELETE", "/issues/1") else usual(r)
    assert canary(**with_a_label(items=True)).run().outcome == "cleanup_failed"
    assert (labels.items(), len(tracker.items())) == ([], 1)


def test_a_child_is_found_through_its_tagged_parent(canary, tracker):
    comments = {}

    def answer(request):
        if "/comments" not in request.path:
            return None
        if request.method == "POST":
            comments["7"] = request.json() | {"id": 7}
        elif request.method == "DELETE":
            del comments[request.path.rpartition("/")[2]]
        return json_response(comments["7"] if request.method == "POST" else list(comments.values()))

    intercept(tracker, answer)
    plain, on_issue = example(), {"tool": "tracker"}
    listing = on_issue | {"get": "/issues/${id}/comments", "each": "@", "where": {"body": "${tag}"}}
    comment = {
        "find": [plain["find"], listing | {"capture": {"comment": "id"}}],
        "cleanup": on_issue | {"delete": "/issues/${id}/comments/${comment}"},
    }
    harness = canary(
        exercise=[
            plain["exercise"],
            on_issue | {"post": "/issues/${id}/comments", "json": {"body": "${tag}"}},
        ],
        items={"issue": {"find": plain["find"], "cleanup": plain["cleanup"]}, "comment": comment},
        find=None,
        cleanup=None,
    )
    assert (harness.run().outcome, comments, tracker.items()) == ("passed", {}, []), harness.details


@pytest.mark.parametrize("fault", [Fault.IGNORE_DELETE, Fault.LATE_WRITE])
def test_another_accounts_token_closes_nothing(canary, tracker, fault):
    harness = canary()
    tracker.faults.add(fault)
    harness.run()
    tracker.faults.clear()
    tracker.land()
    ours, tracker.issues, token = tracker.issues, {}, tracker.secret
    harness.document["tools"]["tracker"]["token"] = tracker.secret = "another-account"
    harness.configure()
    harness.advance(days=1)
    assert harness.run().outcome == "passed"
    assert [left.error_class for left in harness.sweep().still_open] == ["TargetChanged"]

    harness.document["tools"]["tracker"]["token"] = tracker.secret = f"{token}, renewed"
    harness.configure()
    tracker.issues = ours
    assert (harness.sweep().still_open, ours) == ([], {})


def test_a_redirected_create_owes_nothing_once_the_address_is_mended(canary, tracker):
    harness = canary()
    tracker.faults.add(Fault.REDIRECT_WRITE)
    assert "redirect" in harness.run().hint
    harness.document["tools"]["tracker"]["url"] += "/moved"
    harness.configure()
    harness.advance(days=1)
    assert harness.sweep().still_open == []


@pytest.mark.parametrize("verify", [{}, BY_LISTING | {"each": "issues"}], ids=["by ID", "by listing"])
def test_an_id_that_goes_to_a_stranger_is_not_deleted_again(canary, tracker, verify):
    stale = []

    def answer(request):
        if request.method == "DELETE" and not stale:
            stale.append(json_response({"issues": list(tracker.issues.values())}))
            tracker.issues["1"] = dict(STRANGER)
            return Response(204)
        return stale[0] if stale and is_listing(request) else None

    intercept(tracker, answer)
    harness = canary(verify=verify)
    harness.configure(cleanup_attempts=4)
    harness.run()
    if not verify:
        harness.sweep()
    del tracker.serve
    assert (harness.sweep().still_open, tracker.issues) == ([], {"1": STRANGER})


@pytest.mark.parametrize("fault", [None, Fault.DROP_AFTER_WRITE, "unreadable"])
@pytest.mark.parametrize("name", ["id", "number"])
def test_a_find_that_captures_the_wrong_field_deletes_nothing(canary, tracker, name, fault):
    with_a_stranger(tracker)
    reshape(tracker, lambda data: {"issues": [issue | {"user": {"id": 1}} for issue in data["issues"]]})
    if fault == "unreadable":
        usual = tracker.serve
        tracker.serve = lambda r: Response(503) if r.method == "GET" and not is_listing(r) else usual(r)
    tracker.faults.add(fault)
    harness = canary(find={"capture": {name: "user.id"}}, cleanup={"delete": f"/issues/${{{name}}}"})
    assert harness.run().outcome != "passed"
    assert (len(harness.sweep().still_open), sent(tracker, "DELETE")) == (1, [])
    del tracker.serve
    canary()
    assert (harness.sweep().still_open, tracker.issues) == ([], {"1": STRANGER})


def test_an_item_is_removed_though_the_read_by_id_is_what_broke(canary, tracker):
    intercept(tracker, lambda r: Response(503) if r.method == "GET" and not is_listing(r) else None)
    harness = canary()
    assert (harness.run().failed_phase, tracker.items(), harness.leftovers()) == ("verify", [], [])


@pytest.mark.parametrize("name", ["session", "s"])
@pytest.mark.parametrize("by_id", [True, False])
def test_verify_may_use_a_session_and_share_no_name_with_find(canary, tracker, name, by_id):
    intercept(tracker, lambda r: json_response({"value": "marked-session"}) if r.path == "/start" else None)
    start = {"tool": "tracker", "post": "/start", "capture": {name: "value"}}
    verify = {"get": "/issues/${issue}"} if by_id else BY_LISTING | {"each": "issues"}
    harness = canary(
        exercise=[start, example()["exercise"] | {"capture": {"issue": "id"}}],
        verify=verify | {"headers": {"X-Session": f"${{{name}}}"}},
    )
    assert harness.run().outcome == "passed", harness.details
    tracker.faults.add(Fault.IGNORE_DELETE)
    harness.run()
    assert b"marked-session" not in harness.stored_bytes()


@pytest.mark.parametrize(("name", "outcome"), [("token", "passed"), ("t", "failed")])
def test_a_locate_that_captures_a_new_token_each_time_strands_nothing(canary, tracker, name, outcome):
    intercept(
        tracker, lambda r: json_response({"value": f"t{len(tracker.requests)}"}) if r.path == "/me" else None
    )
    locate = {"tool": "tracker", "get": "/me", "capture": {name: "value"}}
    harness = canary(locate=locate, exercise={"query": {"t": f"${{{name}}}"}})
    assert (harness.run().outcome, tracker.items(), harness.leftovers()) == (outcome, [], [])


def test_a_twin_that_comes_after_the_next_run_is_removed_once_it_has_settled(canary, tracker):
    harness = canary()
    tracker.faults.add(Fault.LATE_TWIN)
    harness.run()
    tracker.faults.clear()
    harness.run()
    tracker.land()
    harness.advance(hours=2)
    assert TAG.search(*tracker.items())
    assert (harness.run().outcome, tracker.items()) == ("passed", [])


@pytest.mark.parametrize("key", ["${env:TRACKER_KEY}", "marked-api-key"])
def test_an_api_key_that_is_the_user_name_is_not_stored(canary, tracker, monkeypatch, key):
    monkeypatch.setenv("TRACKER_KEY", "marked-api-key")
    intercept(tracker, lambda r: json_response({"issues": []}) if is_listing(r) else Response(500))
    harness = canary()
    harness.document["tools"]["tracker"] = {
        "type": "http",
        "url": tracker.url,
        "username": key,
        "password": "X",
    }
    harness.configure()
    harness.run()
    assert len(harness.leftovers()) == 1
    assert b"marked-api-key" not in harness.stored_bytes() + harness.report().model_dump_json().encode()


def test_a_read_only_scenario_fails_behind_a_cache_whose_origin_is_down(tmp_path, tracker):
    cached = json_response({"issues": []})
    intercept(
        tracker, lambda r: Response(504) if "no-cache" in r.headers.get("cache-control", "") else cached
    )
    scenario = {"read_only": True, "verify": {"tool": "tracker", "get": "/issues", "expect": {"issues": []}}}
    assert yaml_canary(tmp_path, tracker.tool_table(), scenario).run().outcome == "failed"


@pytest.mark.parametrize(
    ("headers", "outcome"),
    [
        ({"X-Cache-Status": "STALE"}, "failed"),
        ({"CF-Cache-Status": "STALE"}, "failed"),
        ({"Warning": '110 - "Response is stale", 111 - "Revalidation Failed"'}, "failed"),
        ({"X-Cache-Status": "STALE", "Cache-Control": "max-age=1, stale-while-revalidate=60"}, "passed"),
        ({"X-Cache-Status": "MISS", "Warning": '299 - "Deprecated since 1.111 "'}, "passed"),
    ],
)
def test_a_cache_that_ignores_no_cache_may_say_that_its_origin_is_down(read, headers, outcome):
    assert read("get: /issues", reply=json_response({}, headers=headers)).outcome == outcome


def test_a_twin_does_not_stand_for_a_kind_that_the_file_has_dropped(canary, tracker, labels):
    changes = with_a_label(items=True)
    for server in (tracker, labels):
        server.faults.add(Fault.IGNORE_DELETE)
    harness = canary(**changes)
    harness.run()
    tracker.faults.clear()
    tracker.issues["2"] = tracker.issues["1"] | {"id": 2}
    del changes["items"]["label"]
    canary(**changes)
    assert ([left.error_class for left in harness.sweep().still_open], tracker.items()) == (
        ["TargetChanged"],
        [],
    )
