"""What an HTTP step sends, and what it makes of the reply."""

from urllib.parse import parse_qsl

import pytest

from canarium.fakes.faults import LOGIN_PAGE, Fault
from canarium.fakes.server import Response, json_response
from canarium.fakes.tracker import FakeTracker
from canarium.scenario_files.replies import matches
from tests.support.trackers import example, intercept, is_by_id, is_listing, sent, yaml_canary


@pytest.fixture
def canary(tmp_path, tracker):
    return lambda **changes: yaml_canary(tmp_path, tracker.tool_table(), example(**changes))


def relay(tracker, value, step):
    """A read-only scenario that captures `value` and uses it in `step`."""
    intercept(tracker, lambda request: json_response({"value": value}))
    first = {"tool": "tracker", "get": "/value", "capture": {"v": "value"}}
    return {
        "read_only": True,
        "exercise": [first],
        "verify": [{"tool": "tracker"} | step],
        "find": None,
        "cleanup": None,
    }


@pytest.mark.parametrize(
    ("issue_id", "segment"),
    [
        ("00123", "00123"),
        ("a/b?c", "a%2Fb%3Fc"),
        ("é #%41", "%C3%A9%20%23%2541"),
        ("${tag}", "%24%7Btag%7D"),
        (0, "0"),
    ],
)
def test_an_id_is_used_as_the_same_text_escaped(canary, tracker, issue_id, segment):
    tracker.ids = iter([issue_id])
    assert canary().run().outcome == "passed"
    assert [request.target for request in sent(tracker, "DELETE")] == [f"/issues/{segment}"]


@pytest.mark.parametrize("issue_id", [None, "", " ", [], ".", "..", {"a": 1}])
def test_nothing_is_sent_with_an_id_that_is_missing_or_names_something_else(canary, tracker, issue_id):
    tracker.ids = iter([issue_id])
    harness = canary()
    assert harness.run().outcome == "failed"
    assert {request.path for request in tracker.requests} == {"/issues"}
    assert not sent(tracker, "DELETE")
    assert len(harness.leftovers()) == 1


def test_a_create_that_returns_no_id_fails_and_is_removed_by_its_tag(canary, tracker):
    intercept(
        tracker, lambda r: r.method == "POST" and FakeTracker.serve(tracker, r) and json_response({}, 201)
    )
    harness = canary()
    run = harness.run()
    assert (run.failed_phase, run.hint) == (
        "exercise",
        "Step exercise: The reply has no value for the capture `id`.",
    )
    assert (tracker.items(), harness.leftovers()) == ([], [])


@pytest.mark.parametrize("value", ["00123", 123, 1.5, False, 'a"b\\c\n&d=é', ["x", 1], {"k": None}])
def test_a_capture_keeps_its_type_in_json(canary, tracker, value):
    step = {"post": "/x", "json": {"whole": "${v}", "literal": "$${v}"}, "expect": {"value": "${v}"}}
    assert canary(**relay(tracker, value, step)).run().outcome == "passed"
    received = tracker.requests[-1].json()
    assert (received, type(received["whole"])) == ({"whole": value, "literal": "${v}"}, type(value))


def test_a_capture_stays_one_value_in_a_query_a_form_and_a_header(canary, tracker):
    value = "a&b=c +/#"
    step = {
        "post": "/x?in=${v}",
        "query": {"q": "<${v}>", "n": [1, True]},
        "form": {"f": "${v}"},
        "headers": {"X-V": "${v}"},
    }
    assert canary(**relay(tracker, value, step)).run().outcome == "passed"
    request = tracker.requests[-1]
    assert parse_qsl(request.target.partition("?")[2]) == [
        ("in", value),
        ("q", f"<{value}>"),
        ("n", "1"),
        ("n", "true"),
    ]
    assert (parse_qsl(request.body.decode()), request.headers["x-v"]) == ([("f", value)], value)


@pytest.mark.parametrize(
    ("value", "step"),
    [
        ("a\r\nX-Admin: 1", {"get": "/x", "headers": {"X-V": "${v}"}}),
        ('1") { id } all: wipe(id: "', {"post": "/x", "json": {"query": '{ issue(id: "${v}") { id } }'}}),
    ],
)
def test_a_capture_that_cannot_be_carried_stops_the_step(canary, tracker, value, step):
    assert canary(**relay(tracker, value, step)).run().error_class == "InvalidArguments"
    assert len(tracker.requests) == 1


@pytest.mark.parametrize(
    ("wanted", "found", "verdict"),
    [
        (1, True, False),
        (True, 1, False),
        (0, False, False),
        ("1", 1, False),
        (1, 1.0, True),
        ("tag", "tag0", False),
        ("tag", ["tag"], False),
        ({"a": None}, {}, False),
        ({"a": {"b": 1}}, {"a": {"b": 1, "c": 2}, "d": 3}, True),
        ({"a": [1]}, {"a": [True]}, False),
        ([{"a": 1}], [{"a": 2}, {"a": 1, "b": 2}], True),
        ([], [1], False),
    ],
)
def test_matching_is_by_subset_and_never_confuses_types(wanted, found, verdict):
    assert matches(wanted, found) is verdict


@pytest.mark.parametrize(
    ("reply", "error_class"),
    [
        (json_response({"data": {"ok": True}, "errors": [{"message": "provider-text"}]}), "ProviderError"),
        (json_response({"errors": [{"extensions": {"code": "UNAUTHENTICATED"}}]}), "AuthenticationFailed"),
        (json_response({"data": {"ok": True}, "errors": []}), None),
        (json_response({"data": {"ok": True}}, 202), "VerificationFailed"),
        (Response(404), "VerificationFailed"),
        (Response(302, headers={"Location": "/login"}), "UnexpectedReply"),
        (LOGIN_PAGE, "UnexpectedReply"),
    ],
)
def test_a_reply_is_judged_before_it_counts(canary, tracker, reply, error_class):
    scenario = relay(tracker, 1, {"post": "/", "json": {"query": "{ ok }"}, "status": 200}) | {
        "exercise": None
    }
    intercept(tracker, lambda request: reply)
    harness = canary(**scenario)
    assert harness.run().error_class == error_class
    assert len(tracker.requests) == 1
    assert b"provider-text" not in harness.stored_bytes()


def test_verify_waits_for_a_lagging_service(canary, tracker):
    late = iter([Response(404), json_response({"title": "draft"})])
    intercept(tracker, lambda request: request.target == "/issues/1" and next(late, None))
    assert canary(verify={"within": "30s"}).run().outcome == "passed"
    assert [request.target for request in sent(tracker, "GET")].count(
        "/issues/1"
    ) == 4  # The last is after the delete.


def test_verify_can_use_another_identity(tmp_path, tracker):
    reader = tracker.tool_table("reader") + 'headers = { X-Who = "reader" }\n'
    harness = yaml_canary(tmp_path, tracker.tool_table() + reader, example(verify={"tool": "reader"}))
    assert harness.run().outcome == "passed"
    assert all(("x-who" in request.headers) == is_by_id(request) for request in tracker.requests)
    assert [request.target for request in sent(tracker, "GET")].count("/issues/1") == 2


def test_the_tools_base_path_and_query_survive_on_every_page(tmp_path, tracker):
    intercept(
        tracker, lambda r: json_response({"issues": [{"a": 1}], "next": None if "p" in r.query else "?p=2"})
    )
    step = {
        "tool": "tracker",
        "get": "/issues",
        "query": {"q": 1},
        "each": "issues",
        "next": "next",
        "where": {"a": 1},
    }
    table = tracker.tool_table().replace(tracker.url, f"{tracker.url}/api/v%202/?key=a%2Bb")
    assert yaml_canary(tmp_path, table, {"read_only": True, "verify": step}).run().outcome == "passed"
    assert [r.target for r in tracker.requests] == [
        "/api/v%202/issues?key=a%2Bb&q=1",
        "/api/v%202/issues?key=a%2Bb&p=2",
    ]


@pytest.mark.parametrize("link", ["{url}/issues", "//{host}/issues", "{own}@{host}/issues"])
def test_a_next_page_on_another_origin_is_not_fetched(canary, tracker, link):
    with FakeTracker() as other:
        link = link.format(url=other.url, host=other.url.removeprefix("http://"), own=tracker.url)
        intercept(tracker, lambda r: is_listing(r) and json_response({"issues": [], "next_url": link}))
        run = canary().run()
    assert (run.outcome, run.error_class, other.requests) == ("failed", "UnexpectedReply", [])


def test_pages_follow_a_cursor_that_the_first_request_lacks(canary, tracker):
    intercept(
        tracker,
        lambda r: is_listing(r) and "after" not in r.query and json_response({"issues": [], "more": "c/1"}),
    )
    assert (
        canary(find={"query": {"q": "${tag}", "after": "${cursor}"}, "next": "more"}).run().outcome
        == "passed"
    )
    assert [r.query.get("after") for r in tracker.requests if is_listing(r)] == [None, "c/1"] * 3


def test_pages_follow_a_link_header(canary, tracker):
    first = json_response({"issues": []}, headers={"Link": '</issues?page=0>; rel="next", </x>; rel="last"'})
    intercept(tracker, lambda r: is_listing(r) and "page" not in r.query and first)
    assert canary(find={"next": None}).run().outcome == "passed"


def test_pages_that_never_end_prove_nothing(canary, tracker):
    intercept(tracker, lambda r: is_listing(r) and json_response({"issues": [], "next_url": "/issues?again"}))
    assert "The pages repeat" in canary().run().hint
    assert len(tracker.requests) == 2


def test_a_referenced_secret_is_sent_and_kept_nowhere(canary, tracker, monkeypatch):
    monkeypatch.setenv("STEP_KEY", "step-secret-value")
    harness = canary(exercise={"headers": {"X-Key": "${env:STEP_KEY}"}})
    tracker.faults.add(Fault.ECHO_CREDENTIAL)
    assert harness.run().outcome == "failed"
    assert sent(tracker, "POST")[0].headers["x-key"] == "step-secret-value"
    assert "x-key" in str(harness.details)
    assert "step-secret-value" not in str(harness.details) + harness.stored_bytes().decode("latin-1")


@pytest.mark.parametrize(
    "denied", ["tracker.issue.create", "tracker.issue.delete", "tracker.round.trip.find"]
)
def test_a_denied_action_stops_the_run_before_anything_is_written(tmp_path, tracker, denied):
    tables = f'{tracker.tool_table()}[profiles.test.capabilities."{denied}"]\ndecision = "deny"'
    run = yaml_canary(tmp_path, tables, example(cleanup={"action": "tracker.issue.delete"})).run()
    assert (run.error_class, tracker.requests) == ("DeniedByPolicy", [])
