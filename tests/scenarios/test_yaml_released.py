"""Files that 0.1.0 accepts still send what it sent. Each expected value is what 0.1.0 put on the wire."""

import sys
from itertools import count

import pytest

from canarium.fakes.server import json_response
from tests.support.trackers import example, intercept, is_listing, sent, yaml_canary

ODD = "[2.10, +15550100, 1_000, 0x1F, .5, -0, True, yes, 0300, 12:30, 2030-01-31, '2.10']"
SENT = ["2.1", "15550100", "1000", "31", "0.5", "0", "true", "yes", "0300", "12:30", "2030-01-31", "2.10"]
POST_ARGUMENTS = (
    "import os, sys, json, http.client as h; c = h.HTTPConnection(sys.argv[1]); "
    "c.request('POST', '/x', json.dumps([sys.argv[2:], os.environ.get('V')])); print(c.getresponse().read().decode())"
)


def command(tracker, *arguments):
    return f'run: [{sys.executable}, -c, "{POST_ARGUMENTS}", "{tracker.url[7:]}", {", ".join(arguments)}]'


def test_a_number_in_a_form_goes_as_its_value(read, tracker):
    read(f"post: /x, form: {{f: {ODD}, g: 2.10}}")
    assert tracker.requests[-1].body.decode().replace("%3A", ":").split("&") == [
        *(f"f={text}" for text in SENT),
        "g=2.1",
    ]


@pytest.mark.slow
def test_a_number_in_a_command_goes_as_its_value(read, tracker):
    read(command(tracker, ODD[1:-1]) + ", env: {V: 2.10}")
    assert tracker.requests[-1].json() == [SENT, "2.1"]


@pytest.mark.slow
def test_a_command_gets_no_cursor_for_its_first_page(read, tracker):
    listing = ', env: {V: "${cursor}"}, each: items, where: a, next: next'
    pages = iter([{"items": [], "next": "two"}, {"items": ["a"]}])
    run = read(command(tracker, "x") + listing, reply=lambda: json_response(next(pages)))
    assert (run.outcome, [request.json()[1] for request in sent(tracker, "POST")]) == (
        "passed",
        [None, "two"],
    )


@pytest.mark.parametrize("body", ["json", "form"])
@pytest.mark.parametrize("declared", ["", "text/x-own"])
def test_the_steps_own_content_type_wins(read, tracker, body, declared):
    read(f"post: /x, {body}: {{a: b}}, headers: {{Content-Type: '{declared}'}}")
    assert tracker.requests[-1].headers["content-type"] == declared


def test_text_that_looks_like_a_filter_or_a_variable_stays_text(read, tracker, tmp_path):
    (tmp_path / "a|b").write_text("${now}")
    read("post: /x, json: ['$${now}', '$${v|base64}', '$$', '${v}|date', '${file:a|b}']", value="7")
    assert tracker.requests[-1].json() == ["${now}", "${v|base64}", "$$", "7|date", "${now}"]


@pytest.mark.parametrize("name", ["page", "offset", "now", "now-1d", "date"])
def test_a_capture_wins_over_a_newer_variable(tmp_path, tracker, name):
    intercept(tracker, lambda r: r.path == "/me" and json_response({"id": 7}))
    locate = {"tool": "tracker", "get": "/me", "capture": {name: "id"}}
    scenario = example(locate=locate, find={"query": {"q": "${tag}", "n": f"${{{name}}}"}})
    assert yaml_canary(tmp_path, tracker.tool_table(), scenario).run().outcome == "passed"
    assert {request.query["n"] for request in tracker.requests if is_listing(request)} == {"7"}


def test_a_capture_named_page_does_not_excuse_a_page_without_a_list(read):
    pages = iter([{"items": ["a"], "next": "/two"}, {"error": "expired"}])
    step = 'get: /x, query: {p: "${page}"}, each: items, where: a, next: next'
    assert read(step, name="page", reply=lambda: json_response(next(pages))).error_class == "UnexpectedReply"


@pytest.mark.parametrize("name", ["key", "token_owner", "session"])
def test_whatever_locate_calls_the_account_a_change_stops_the_cleanup(tmp_path, tracker, name):
    intercept(tracker, lambda r: r.path == "/me" and json_response({"id": len(sent(tracker, "POST"))}))
    scenario = example(locate={"tool": "tracker", "get": "/me", "capture": {name: "id"}})
    run = yaml_canary(tmp_path, tracker.tool_table(), scenario).run()
    assert (run.error_class, sent(tracker, "DELETE")) == ("TargetChanged", [])


def test_absent_keeps_its_own_patience_beside_an_impatient_find(tmp_path, tracker):
    looks = count()
    intercept(tracker, lambda r: r.path == "/gone" and json_response({"gone": next(looks) > 2}))
    absent = {"tool": "tracker", "get": "/gone", "expect": {"gone": True}}
    scenario = example(find={"within": 0}, absent=absent)
    assert yaml_canary(tmp_path, tracker.tool_table(), scenario).run().outcome == "passed"
