"""Services, and canaries, that make it hard to prove an item gone."""

import gzip
import json
import re
from dataclasses import replace
from unittest.mock import patch

from benchmarks.fault_campaign.drills import mcp
from benchmarks.fault_campaign.drills.episode import (
    BY_ID,
    BY_LISTING,
    BY_NAME,
    CALENDAR,
    LATE,
    LIES,
    TWO_KINDS,
    drill,
    ignores_deletes,
    is_listing,
    rewriting,
)
from benchmarks.fault_campaign.proxied.proxy import is_create
from benchmarks.fault_campaign.proxied.tampering import READS, without_entries
from canarium import Finder
from canarium.fakes.faults import TAG
from canarium.fakes.server import Response, json_response
from canarium.providers.caldav.scenario import CalendarRoundTrip

_UNDER_200 = {
    "text": Response(200, b"Error: session expired"),
    "an error object": json_response({"error": "session expired"}),
    "nothing": Response(200),
}


def _as_if_absent(request, server):
    if request.method == "GET" and not is_listing(request):
        return Response(404)
    return replace(reply := server(request), body=without_entries(reply.body))


def _has_deleted(e) -> bool:
    return any(request.method == "DELETE" for request in e.proxy.requests)


@drill(CALENDAR, BY_ID, BY_LISTING, spares=LIES)
def replica_without_the_item(e):
    reads_to_verify, shown = 2 if e.scenario_id == CALENDAR else 1, []

    def replica(request, server):
        if request.method not in ("GET", "REPORT") or not e.proxy.tag:
            return None
        shown.append(request)
        return _as_if_absent(request, server) if len(shown) > reads_to_verify else None

    e.runs_to("passed")
    with e.habit(replica):
        e.runs_to("cleanup_failed")
    e.recovers()


@drill(CALENDAR, each=("does nothing", "returns False"))
def python_cleanup(e, way):
    e.runs_to("passed")
    cleanup = {"cleanup": lambda self, run: False if way == "returns False" else None, "find": Finder.find}
    with patch.multiple(CalendarRoundTrip, **cleanup):
        e.runs_to("cleanup_failed")
        e.harness.advance(days=1)
        e.sweeps_to(1)
    e.recovers()


def _ignored_delete_then(e, way):
    def odd(request, server):
        return _UNDER_200[way] if is_listing(request) and _has_deleted(e) else None

    e.load()
    e.runs_to("passed")
    with e.habit(ignores_deletes), e.habit(odd):
        e.runs_to("cleanup_failed")
    e.recovers()


@drill(BY_LISTING, each=_UNDER_200)
def ignored_delete_then_200_over_http(e, way):
    e.always(rewriting(lambda page: page["data"]))
    for phase in ("verify", "find"):
        e.scenario[phase]["each"] = "to_array(@)"
    _ignored_delete_then(e, way)


@drill(BY_LISTING, each=_UNDER_200)
def ignored_delete_then_200_over_mcp(e, way):
    mcp.over_http(e)
    _ignored_delete_then(e, way)


@drill(spares=LIES)
def ignored_delete_and_one_stale_listing(e):
    def stale(request, server):
        is_first = [each.method for each in e.proxy.requests[-2:-1]] == ["DELETE"]
        return _as_if_absent(request, server) if is_listing(request) and is_first else None

    e.runs_to("passed")
    with e.habit(ignores_deletes), e.habit(stale):
        e.runs_to("cleanup_failed")
    e.recovers()


# For this service an empty object means "none", so the proxy's would be a lie.
@drill(BY_LISTING, spares=frozenset({"error_under_200"}))
def empty_list_left_out(e):
    e.always(rewriting(lambda page: page if page["data"] else {}))
    e.recovers()


@drill(BY_ID, spares=LIES)
def cache_in_front_of_a_dead_origin(e):
    def cache(request, server):
        must_ask = re.search("no-cache|max-age=0", request.headers.get("cache-control", ""))
        return Response(504) if must_ask else json_response({"data": [{"title": "Theirs"}]})

    step = {"tool": "service", "get": "/records", "expect": {"data": [{"title": "Theirs"}]}}
    e.scenario = {"read_only": True, "verify": step}
    e.load()
    e.runs_to("passed")
    with e.habit(cache):
        e.runs_to("failed")


@drill()
def gzip_cut_short(e):
    def cut(request, server):
        if request.method == "GET" and _has_deleted(e):
            return Response(200, gzip.compress(server(request).body)[:-8], {"content-encoding": "gzip"})
        return None

    e.runs_to("passed")
    with e.habit(cut):
        e.runs_to("UnexpectedReply")
    e.recovers()


@drill(each=("wraps its items", "renames the title"))
def api_drifts(e, way):
    def drift(reply):
        if way == "wraps its items":
            return {"data": reply}
        return json.loads(json.dumps(reply).replace('"title":', '"name":'))

    e.runs_to("passed")
    with e.habit(
        rewriting(drift, lambda request: (request.method == "GET" and e.proxy.tag) or not e.proxy.is_in_a_run)
    ):
        e.runs_to("failed")
        e.harness.advance(days=1)
        e.sweeps_to(1)
    e.recovers()


@drill(spares=LIES)
def tag_stored_in_capitals(e):
    def shouts(request, server):
        body = TAG.sub(lambda tag: tag[0].upper(), request.body.decode())
        return server(replace(request, body=body.encode())) if is_create(request) else None

    e.runs_to("passed")
    with e.habit(shouts):
        e.runs_to("failed")
    for _ in range(2):
        e.harness.advance(days=1)
        e.runs_to("passed")
    e.sweeps_to(1)


@drill(BY_ID, BY_LISTING, BY_NAME, each=(401, 403, 409, 429), spares=LIES)
def stored_but_refused(e, status):
    def refuses(request, server):
        if is_create(request):
            server(request)
            return Response(status)
        lags = status in (409, 429) and request.method == "GET" and e.proxy.tag
        return _as_if_absent(request, server) if lags else None

    e.runs_to("passed")
    with e.habit(refuses):
        e.runs_to("failed")
    e.recovers()


@drill()
def twin_after_the_run(e):
    e.runs_to("passed")
    for create in filter(is_create, e.proxy.requests):
        e.proxy.hold_a_twin(create)
    e.runs_to("passed")
    e.expect(e.proxy.late_twins and not e.items, "the next run to remove the twin")


@drill(TWO_KINDS, spares=LATE)
def first_write_taken_and_second_refused(e):
    def refuses(request, server):
        return Response(422) if is_create(request) and request.path.endswith("milestones") else None

    whole = e.scenario
    exercise = [{key: value for key, value in step.items() if key != "makes"} for step in whole["exercise"]]
    e.scenario = {"exercise": exercise, "verify": whole["verify"], **whole["items"]["milestone"]}
    e.load()
    with e.habit(refuses):
        e.runs_to("failed")
        e.harness.advance(days=1)
        e.sweeps_to(1)
    e.scenario = whole
    e.load()
    e.recovers()


@drill(BY_LISTING, spares=LATE | {"strip_query"})
def another_accounts_token(e):
    ours = e.place.authorization

    def accounts(request, server):
        """Each account sees only its own records."""
        if (given := request.headers.get("authorization")) is None:
            return None
        owner = "us" if given == ours else "them"
        body = request.body.replace(b'"title"', b'"owner": "%s", "title"' % owner.encode())
        target = f"{request.target}&owner={owner}" if request.query else request.target
        return server(
            replace(request, target=target, body=body, headers={**request.headers, "authorization": ours})
        )

    e.always(accounts)
    e.runs_to("passed")
    e.leave_an_item()
    e.tool["password"] = "another-account"
    e.load()
    for _ in range(2):
        e.harness.advance(days=1)
        e.runs_to("passed")
    e.sweeps_to(1)
    e.tool["password"] = e.place.secret
    e.load()
    e.recovers()


@drill(spares=LATE)
def create_redirected_and_path_mended(e):
    def redirects(request, server):
        return Response(307, b"", {"location": request.path[:-1]}) if request.path.endswith("/") else None

    e.always(redirects)
    e.scenario["exercise"]["post"] = "/records/"
    e.load()
    e.runs_to("failed", saying="redirect")
    e.scenario["exercise"]["post"] = "/records"
    e.load()
    e.recovers()


@drill(BY_ID, BY_LISTING, BY_NAME)
def delete_takes_40_seconds(e):
    pending = {}

    def slow(request, server):
        for path in [path for path, (_, due) in pending.items() if due <= e.seconds]:
            server(pending.pop(path)[0])
        if request.method != "DELETE":
            return None
        is_repeat = request.path in pending
        pending.setdefault(request.path, (request, e.seconds + 40))
        return Response(409 if is_repeat else 202)

    e.always(slow)
    for _ in range(2):
        e.runs_to("passed")


# The proxy's own second delete would hit the stranger.
@drill(spares=LIES | LATE | {"duplicate_request"})
def id_reused_while_the_listing_lags(e):
    stale = {}

    def reuses(request, server):
        if is_listing(request):
            has_lag = stale.get("is_on") and request.target in stale
            stale[request.target] = stale[request.target] if has_lag else server(request)
            return stale[request.target]
        if request.method != "DELETE" or stale.get("is_on") or (reply := server(request)).status != 200:
            return None
        stale["is_on"] = True
        e.proxy.add_stranger("Payroll is down", at=request.path.removeprefix("/v1"))
        return reply

    with e.undisturbed():
        e.runs_to("passed")
    with e.habit(reuses):
        e.runs_to("passed", "cleanup_failed")
        e.sweep()
    e.recovers()


@drill(spares=LIES)
def find_captures_the_wrong_field(e):
    def with_authors(page):
        theirs = next(iter(e.proxy.strangers), "").rpartition("/")[2]
        return {"data": [record | {"user": {"id": theirs}} for record in page["data"]]}

    e.always(rewriting(with_authors))
    e.runs_to("passed")
    e.scenario["find"]["capture"] = {"id": "user.id"}
    e.load()
    e.runs_to("cleanup_failed")
    e.sweeps_to(1)
    e.scenario["find"]["capture"] = {"id": "id"}
    e.load()
    e.recovers()


@drill()
def verify_uses_a_session(e):
    e.always(lambda request, _: json_response({"value": "s-1"}) if request.path.endswith("/start") else None)
    start = {"tool": "service", "get": "/start", "capture": {"s": "value"}}
    e.scenario["exercise"] = [start, e.scenario["exercise"] | {"capture": {"note": "data.id"}}]
    verify = e.scenario["verify"]
    verify |= {"get": verify["get"].replace("${id}", "${note}"), "headers": {"X-Session": "${s}"}}
    e.load()
    e.recovers()


@drill(each=("to everything", "to writes"), is_long=True)
def thirty_runs_of_503(e, way):
    def down(request, server):
        has_begun = e.proxy.tag or len(e.runs) > 1 or request.method not in READS
        return (
            Response(503) if has_begun and (way == "to everything" or request.method not in READS) else None
        )

    e.runs_to("passed")
    requests = []
    with e.habit(down):
        for _ in range(30):
            e.runs_to("failed")
            requests.append(len(e.proxy.requests))
            first = next((at for at, request in enumerate(e.proxy.requests) if is_create(request)), 0)
            e.expect(first < 5, "each run to go ahead of the leftovers")
            e.harness.sweep(backs_off=True)
    e.expect(
        sum(requests[20:]) <= 1.5 * sum(requests[10:20]), f"no more requests as time goes on: {requests}"
    )
    e.expect(e.kinds == ["regression", "leftover"], f"one notice of each kind, and got {e.kinds}")
    e.recovers()


@drill(spares=LATE)
def scenario_renamed_with_a_leftover(e):
    e.runs_to("passed")
    e.leave_an_item()
    name = e.scenario_id
    for e.scenario_id in ("kinto.renamed", name):
        e.harness.configure(scenario_ids=[e.scenario_id])
        e.load()
        e.sweeps_to(int(e.scenario_id != name))
    owed = ["regression", "leftover", "watched", "up"]  # "no longer watched" and "cleaned up"
    e.expect(e.kinds == owed, f"a notice of the leftover and of its end, and got {e.kinds}")
