"""The step keys that reach past plain JSON: bodies, times, variables, logins and paging."""

import base64
import json
from datetime import datetime, timedelta
from email import message_from_bytes
from itertools import count
from xml.etree import ElementTree

import pytest
import yaml

from canarium.errors import ConfigError
from canarium.fakes.faults import LOGIN_PAGE, Fault
from canarium.fakes.server import Response, json_response
from canarium.fakes.tracker import FakeTracker
from tests.support.trackers import AWKWARD, SCENARIO, example, intercept, is_listing, sent, yaml_canary


@pytest.fixture
def canary(tmp_path, tracker):
    def canary(table="", **changes):
        return yaml_canary(tmp_path, tracker.tool_table() + table, example(**changes)).skip_pauses()

    return canary


@pytest.mark.parametrize(
    "written", ["2.10", "+15550100", "1_000", "0x1F", "True", "2030-01-31T12:00:00Z", ".5"]
)
def test_text_is_sent_as_it_is_written(read, tracker, written):
    step = f'post: /x, headers: {{X-V: {written}}}, query: {{q: {written}, w: "${{var:w}}"}}'
    assert read(step, top=f"vars: {{w: {written}}}").outcome == "passed"
    request = tracker.requests[-1]
    assert (request.headers["x-v"], request.query) == (written, {"q": written, "w": written})


def test_json_keeps_the_meaning_of_a_number(read, tracker):
    read('post: /x, json: {a: 2.10, b: +1, c: True, d: "${var:w}", e: "v${var:w}"}', top="vars: {w: 2.10}")
    assert tracker.requests[-1].json() == {"a": 2.1, "b": 1, "c": True, "d": 2.1, "e": "v2.10"}


@pytest.mark.parametrize(
    ("step", "parse"),
    [
        ("""body: '<a b="${v}">${v}</a>'""", lambda b: [(e := ElementTree.fromstring(b)).get("b"), e.text]),
        ("""body: '{"a": "${v}", "b": ${v}}'""", lambda b: list(json.loads(b).values())),
        ("body: '${v}'", lambda b: [b.decode()] * 2),
        (
            "json: ['${v|base64}', '${v|base64}']",
            lambda b: [base64.b64decode(t).decode() for t in json.loads(b)],
        ),
    ],
)
def test_a_value_stays_data_in_a_raw_body(read, tracker, step, parse):
    assert read(f"request: REPORT /x, {step}").outcome == "passed"
    assert (tracker.requests[-1].method, parse(tracker.requests[-1].body)) == ("REPORT", [AWKWARD] * 2)


def test_a_captured_line_break_cannot_add_a_record(read, tracker):
    assert read("post: /x, body: 'UID:${v}'", "1\r\nATTENDEE:x").error_class == "InvalidArguments"
    assert len(tracker.requests) == 1


def test_a_multipart_body_has_fields_and_files(read, tracker):
    files = "[{filename: 'a.txt', content: '${v}'}, {filename: b, content_base64: AP8=, type: image/png}]"
    assert read(f"post: /x, multipart: {{n: 1.50, file: {files}}}").outcome == "passed"
    request = tracker.requests[-1]
    message = message_from_bytes(
        f"Content-Type: {request.headers['content-type']}\n\n".encode() + request.body
    )
    assert [
        (p.get_filename(), p["content-type"], p.get_payload(decode=True)) for p in message.get_payload()
    ] == [
        (None, None, b"1.50"),
        ("a.txt", "text/plain", AWKWARD.encode()),
        ("b", "image/png", b"\x00\xff"),
    ]


def test_times_are_fixed_for_the_run(read, tracker):
    run = read("post: /x, json: ['${now}', '${now+1d|unix}', '${now - 90m|unix_ms}', '${now+1w|date}']")
    now = run.started_at.replace(microsecond=0)
    text, *others = tracker.requests[-1].json()
    assert (datetime.fromisoformat(text), text[-1]) == (now, "Z")
    assert others == [
        now.timestamp() + 86400,
        (now.timestamp() - 5400) * 1000,
        str(now.date() + timedelta(7)),
    ]


def test_a_capture_wins_over_a_variable_of_its_name(canary, tracker):
    captures = {"id": "id", "now": "id", "page": "id", "now-1d": "id"}
    harness = canary(exercise={"capture": captures}, verify={"query": {"a": "${now}${page}${now-1d}"}})
    assert harness.run().outcome == "passed"
    assert "/issues/1?a=111" in [request.target for request in tracker.requests]


def test_the_configs_vars_win_and_a_missing_one_is_named(read, tracker):
    step, top = "get: '/${var:a}/${var:b}/${var:b|segment}'", "x-any: 1\nvars: {a: file, b: x/y}"
    assert read(step, top=top, vars={"a": "config"}).outcome == "passed"
    assert tracker.requests[-1].target == "/config/x/y/x%2Fy"
    assert read(step, top=top, vars={"a": ""}).error_class == "InvalidArguments"
    with pytest.raises(ConfigError, match=r"s.yaml:8: .*\$\{var:a\} has no value"):
        read(step)


@pytest.mark.parametrize(
    ("link", "target"),
    [("/a%20b?k=1", "/a%20b/c?k=1&q=2"), ("http://127.0.0.1:9/a", None), ("/a/%2e%2e", None)],
)
def test_a_link_is_followed_on_the_tools_origin_alone(read, tracker, link, target):
    run = read("get: '${v|link}/c', query: {q: 2}", link)
    assert (run.outcome == "passed", tracker.requests[-1].target) == (bool(target), target or "/v")


@pytest.mark.parametrize(
    ("expression", "body", "hint"),
    [
        ("a == '${v}'", json.dumps({"a": AWKWARD}), None),
        ("a == '${v}'", '{"a": 1}', "`assert` gives false"),
        ("a", '{"a": "false"}', "gives text, where true is needed"),
        ("regex(@, '=(${v})') == ['${v}']", f"={AWKWARD}", None),
        ("regex(@, 'id=(\\d+)') == ['1', '22']", "id=1 id=22", None),
        ("from_base64(@) == '??>é'", "Pz8-\nw6k", None),
        ("from_xml(@).a.b[1].\"@c\" == '1'", '<D:a xmlns:D="x"><D:b/><D:b D:c="1"/></D:a>', None),
        ("from_xml(@).a == 'x'", '<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>', "does not have the shape"),
        ("from_xml(@).a == 'x'", "<a>" * 300 + "</a>" * 300, "nested more than"),
    ],
)
def test_assert_must_be_true(read, expression, body, hint):
    run = read(f"get: /x, assert: {json.dumps(expression)}", reply=Response(200, body.encode()))
    assert hint in run.hint if hint else run.outcome == "passed", run.hint


@pytest.mark.parametrize(
    ("found", "mismatch"),
    [
        ({}, "a: missing"),
        ({"a": {"b": "provider-text"}}, "a.b: another type"),
        ({"a": {"b": 2}}, "a.b: another value"),
        ({"a": {"b": 1}, "c": ["provider-text"]}, "c[0]: missing"),
    ],
)
def test_a_failed_expect_names_the_key_and_no_value(read, found, mismatch):
    run = read("get: '/x?api_key=literal&v=${v}', expect: {a: {b: 1}, c: [x]}", reply=json_response(found))
    step = run.steps[-1]
    assert (step.mismatch, step.request) == (mismatch, "GET /x?api_key=***&v=${v}")
    assert f"`{mismatch.partition(':')[0]}`" in run.hint
    assert "provider-text" not in run.model_dump_json()


def test_a_header_is_captured(canary, tracker):
    def answer(request):
        made = request.method == "POST" and FakeTracker.serve(tracker, request)
        return made and Response(201, headers={"Location": "/issues/1"})

    intercept(tracker, answer)
    exercise = {"capture": None, "capture_headers": {"url": "location"}}
    assert canary(exercise=exercise, verify={"get": "${url|link}"}).run().outcome == "passed"


@pytest.mark.parametrize(("counter", "asked"), [("page", ["1", "2", "3"]), ("offset", ["0", "2", "3"])])
@pytest.mark.parametrize("past_the_end", ["empty", "repeated", "404"])
def test_counted_pages_end(canary, tracker, counter, asked, past_the_end):
    tracker.issues = {name: {"id": name, "title": name} for name in "ab"}

    def answer(request):
        issues, number = list(tracker.issues.values()), int(request.query["n"])
        start = number if counter == "offset" else (number - 1) * 2
        if start >= len(issues) and past_the_end != "empty":
            return Response(404) if past_the_end == "404" else json_response({"issues": issues[2:] or issues})
        return json_response({"issues": issues[start : start + 2]})

    intercept(tracker, lambda request: is_listing(request) and answer(request))
    harness = canary(find={"query": {"n": f"${{{counter}}}"}, "next": None, "missing": 404})
    assert (harness.run().outcome, len(tracker.issues)) == ("passed", 2), harness.details
    assert [r.query["n"] for r in tracker.requests if is_listing(r)][2:5] == asked


def test_error_when_marks_a_200_as_an_error(canary, tracker):
    harness = canary('error_when = "fine == `false`"')
    assert harness.run().outcome == "passed"
    intercept(tracker, lambda r: is_listing(r) and json_response({"fine": False, "issues": []}))
    run = harness.run()
    assert (run.error_class, "error_when" in run.hint, len(sent(tracker, "POST"))) == (
        "ProviderError",
        True,
        1,
    )
    with pytest.raises(ConfigError, match="backticks"):
        canary('error_when = "fine == false"').run()


def sessions(tracker):
    """Makes the tracker want, with every request, the cookie and the token of one `POST /in`."""
    numbers, issued = count(), []

    def answer(request):
        if request.path == "/in":
            issued.append(secret := f"session-{next(numbers)}-value")
            body = {"t": f"t/{secret}", "spare": f"spare-{secret}"}
            return json_response(body, 302, {"Set-Cookie": f"sid=c-{secret}"})
        secret = request.headers.get("cookie", "").removeprefix("sid=c-")
        if secret not in issued or request.headers.get("x-t", f"t/{secret}") != f"t/{secret}":
            return LOGIN_PAGE
        return Response(500, str(request.headers).encode()) if Fault.CORRUPT_WRITE in tracker.faults else None

    intercept(tracker, answer)
    return issued


def test_login_signs_each_connection_in_and_nothing_of_it_is_kept_or_shown(canary, tracker):
    issued = sessions(tracker)
    login = {"tool": "tracker", "post": "/in", "json": {"password": "literal-pass"}, "capture": {"t": "t"}}
    harness = canary(
        login=login, **{phase: {"headers": {"X-T": "${t}"}} for phase in ("exercise", "cleanup")}
    )
    harness.is_verbose = True
    assert (harness.run().outcome, len(issued) >= 3) == ("passed", True)
    tracker.faults.add(Fault.CORRUPT_WRITE)
    assert harness.run().error_class == "ProviderError"
    shown = "\n".join(harness.details)
    assert all(line in shown for line in ("> POST /in", "= t = ***", "= id = 1", "x-t: ***", "HTTP 204"))
    assert not any(
        text in shown + harness.stored_bytes().decode("latin-1") for text in ("session-", "literal-")
    )


def test_a_login_can_also_be_the_first_step_of_every_phase(canary, tracker):
    sessions(tracker)
    sign_in, plain = {"tool": "tracker", "post": "/in", "status": 302}, example()
    harness = canary(**{phase: [sign_in, plain[phase]] for phase in ("exercise", "verify", "find")})
    assert (harness.run().outcome, tracker.items()) == ("passed", []), harness.details


@pytest.mark.parametrize(("header", "outcome"), [("X-Auth-Token", "passed"), ("X-T", "failed")])
def test_a_new_token_from_locate_strands_nothing(canary, tracker, header, outcome):
    numbers = count()
    intercept(tracker, lambda r: r.path == "/in" and json_response({"t": f"t{next(numbers)}"}))
    locate = {"tool": "tracker", "post": "/in", "capture": {"t": "t"}}
    harness = canary(locate=locate, exercise={"headers": {header: "${t}"}})
    run = harness.run()
    assert (run.outcome, tracker.items(), harness.leftovers()) == (outcome, [], [])
    assert outcome == "passed" or "`login`" in run.hint


def test_an_id_that_is_called_key_is_read_back(canary, tracker):
    by_key = {"capture": {"key": "id"}}
    harness = canary(
        exercise=by_key, find=by_key, verify={"get": "/issues/${key}"}, cleanup={"delete": "/issues/${key}"}
    )
    assert harness.run().outcome == "passed"
    assert (tracker.requests[-1].method, tracker.requests[-1].path) == ("GET", "/issues/1")


def warnings(harness):
    with harness.assembly() as assembly:
        plan = assembly.plan(SCENARIO)
        return "\n".join(plan.scenario(plan.settings, assembly.config).warnings())


@pytest.mark.parametrize(
    ("first", "second", "warning"),
    [
        ({"post": "/labels", "json": "${tag}"}, None, "exercise[0]: no `find` would list"),
        (None, {"post": "/labels", "json": "${tag}"}, "exercise[1]: no `find`"),
        ({"post": "/labels", "json": "fixed"}, None, "exercise[0]: this step writes without ${tag}"),
        (None, {"post": "/issues/${id}/comments", "json": "${tag}"}, "exercise[1]: no `find`"),
        (None, {"patch": "/issues/${id}", "json": "x"}, ""),
        (None, {"post": "/issues", "json": "${tag} again"}, "exercise[1]: no `find`"),
        (None, {"post": "/issues", "json": {"title": "${tag}"}}, ""),
        (None, {"post": "/labels", "json": "${tag}", "makes": "nothing"}, ""),
        ({"post": "/login"}, None, "exercise[0]: this step writes without"),
        (None, {"get": "/me"}, ""),
    ],
)
def test_check_warns_of_a_write_that_no_find_accounts_for(canary, first, second, warning):
    steps = [step | {"tool": "tracker"} for step in (first, example()["exercise"], second) if step]
    found = warnings(canary(exercise=steps))
    assert warning in found if warning else not found


@pytest.mark.slow
def test_the_command_prints_the_warning_with_its_line_and_still_succeeds(canary):
    done = canary(exercise={"post": "/labels"}).command("check")
    assert (done.returncode, done.stderr.startswith("warning: ")) == (0, True)
    assert f"scenarios.yaml:4: scenarios.{SCENARIO}.exercise: neither `find` nor `cleanup`" in done.stderr


@pytest.mark.slow
def test_check_warns_of_a_tools_file_that_does_not_exist(canary):
    harness = canary()
    harness.document["tools"]["google"] = {"type": "google", "credentials_file": "google.json"}
    harness.configure()
    done = harness.command("check")
    assert (done.returncode, "tools.google.credentials_file: there is no" in done.stderr) == (0, True)
    (harness.folder / "google.json").touch()
    assert harness.command("check").stderr == ""


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ("verify: {assert: 'title == ${tag}'}", "put it in single quotes"),
        ("verify: {assert: 'id == ${id}'}", "A variable goes in single quotes"),
        ("verify: [{tool: tracker, get: /a, expect: '${tag}', assert: }]", "so it checks nothing"),
        ("verify: {assert: 'open == true'}", "put it in backticks"),
        ("""verify: {assert: "regex(@, '(')"}""", "the pattern of regex() is not valid"),
        ("verify: {query: {a: '${tag|b64}'}}", "unknown filter 'b64'"),
        ("verify: {query: {a: '${now+1M}'}}", "write a time such as"),
        ("verify: {query: {a: '${page}'}}", "a step with `each`"),
        ("verify: {query: {a: '${vars.x}'}}", "Did you mean 'var:x'?"),
        ("verify: {get: '/a/${id|link}'}", "the start of a path"),
        ("verify: {get: null, request: MKCOL /a}", "so it cannot use MKCOL"),
        ("verify: {get: null, request: /a}", "write a method and a path"),
        ("verify: {missing: 404}", "this key belongs in find"),
        ("find: {each: null, next: null, where: null, missing: 404}", "put ${tag} in the path"),
        ("find: {missing: 403}", "403 says nothing"),
        ("find: {next: {heder: X}}", "next.heder: unknown key. Did you mean 'header'?"),
        ("exercise: {body: {a: 1}}", "`body` is raw text"),
        ("exercise: {json: null, multipart: {f: {filename: '${tag}'}}}", "exactly one of `content`"),
        ("exercise: {makes: issue}", "`items` has no such entry"),
        ("items: {issue: {}}", "move this into one of them"),
        ("vars: {a: '${id}'}", "a default can use only"),
    ],
)
def test_a_mistake_in_these_keys_is_explained(canary, changes, message):
    with pytest.raises(ConfigError) as raised:
        canary(**yaml.safe_load(changes)).assembly().check()
    assert message in str(raised.value)


@pytest.mark.parametrize("status", [200, 500])
def test_verbose_shows_a_failing_reply_once(canary, tracker, status):
    intercept(tracker, lambda r: r.path == "/x" and json_response({"said": "provider-text"}, status))
    harness = canary(verify={"get": "/x"})
    harness.is_verbose = True
    assert (harness.run().failed_phase, "".join(harness.details).count("provider-text")) == ("verify", 1)


@pytest.mark.slow
def test_verbose_shows_both_outputs_of_a_failing_command_once(canary):
    run = ["sh", "-c", "printf 'out%s' put; printf 'err%s' ors >&2; exit 1", "${tag}"]
    harness = canary(exercise=[{"run": run}], verify={"get": "/x"})
    harness.is_verbose = True
    harness.run()
    assert ["".join(harness.details).count(word) for word in ("output", "errors")] == [1, 1]


def test_a_poll_that_lacks_an_earlier_steps_cookie_names_login(canary, tracker):
    sessions(tracker)
    sign_in, plain = {"tool": "tracker", "post": "/in", "status": 302}, example(verify={"within": 5})
    run = canary(**{phase: [sign_in, plain[phase]] for phase in ("exercise", "verify", "find")}).run()
    assert (run.failed_phase, "`login`" in run.hint, tracker.items()) == ("verify", True, [])
