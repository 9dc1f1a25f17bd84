"""What the pages say. How they look and behave is in test_pages_in_a_browser.py."""

import html
import re
import threading
import uuid
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from sqlalchemy import Engine, event

from canarium import hookimpl
from canarium.api.dashboard.overview import FRONT_INCIDENTS, INCIDENTS, MAX_ROWS
from canarium.api.dashboard.run import RETRIED_WITHIN_RUNS
from canarium.errors import ProviderError
from canarium.evidence.history import RunFilter, find_runs
from canarium.evidence.runs import standing_of
from canarium.evidence.tables import IncidentRow, RunRow
from canarium.fakes.server import FakeServer, json_response
from canarium.flows.endpoint import Endpoint, announced, serving
from canarium.ports import free_port
from canarium.runner.lifecycle import run_scenario
from tests.support.api import BROWSER, TOKEN, api_of
from tests.support.shelf import Shelf

SCENARIO = "/scenarios/shelf.round.trip"


class StandInPrefect(FakeServer):
    def handle(self, request):
        if request.path.endswith("/deployments/filter"):
            tags = request.json()["deployments"]["tags"]["all_"]
            return json_response([{"id": "d1"}] * ("scenario:shelf.round.trip" in tags))
        return json_response([{"id": "1234", "state": {"type": "COMPLETED"}}])


@pytest.fixture
def shelf():
    return Shelf()


@pytest.fixture
def canary(tmp_path, shelf):
    canary = shelf.harness(tmp_path, enabled=True)
    canary.document["workspaces"] = {"home": {"profiles": ["test"]}}
    canary.configure()
    return canary


def headline(api):
    return re.search(r"<h1[^>]*>(.*)</h1>", api.get("/").text)[1]


def repeat_last_run(canary, times, **changes):
    with canary.assembly() as assembly, assembly.store.write() as session:
        last = find_runs(session, RunFilter(), 1)[0]
        fields = last.model_dump(exclude={"id", "run_id"}) | changes
        session.add_all(RunRow(run_id=str(uuid.uuid4()), **fields) for _ in range(times))


def test_the_headline_is_green_only_on_fresh_passes(shelf, canary):
    with api_of(canary) as api:
        assert headline(api) == "1 canary has no evidence yet"
        canary.run()
        assert headline(api) == "Every canary is passing"
        assert "3 of 3 actions proven" in api.get(SCENARIO).text
        canary.advance(days=2)
        assert headline(api) == "1 canary is overdue"
        assert "0 of 3 actions proven" in api.get(SCENARIO).text
        shelf.before["put"] = ProviderError()
        canary.run()
        assert headline(api) == "1 canary is failing"


def test_it_says_when_nothing_is_scheduled(canary, monkeypatch):
    with api_of(canary) as api:
        assert "knows of no Prefect server" in api.get("/").text
        monkeypatch.setenv("PREFECT_API_URL", f"http://127.0.0.1:{free_port()}/api")
        assert "Prefect does not answer" in api.get("/").text
    canary.configure(enabled=False, scenario_ids=[])
    with api_of(canary) as api:
        assert headline(api) == "No canary is selected"
        assert "Nothing is scheduled." in api.get("/").text


def test_a_run_whose_process_died_is_not_shown_as_running(canary):
    canary.run()
    repeat_last_run(canary, 1, outcome=None, completed_at=None)
    with api_of(canary) as api:
        text = api.get("/").text
    assert "Crashed in exercise" in text
    assert "running</span>" not in text


def test_a_run_links_to_prefect_without_its_password(canary, monkeypatch):
    run = canary.run(prefect_flow_run_id="1234")
    address = f"127.0.0.1:{free_port()}"
    monkeypatch.setenv("PREFECT_API_URL", f"http://admin:marked-password@{address}/api")
    with api_of(canary) as api:
        pages = [api.get(path, headers=BROWSER).text for path in (f"/runs/{run.run_id}", SCENARIO, "/status")]
        assert "marked-password" not in "".join(pages) + api.get("/status").text
    assert f'href="http://{address}/runs/flow-run/1234"' in pages[0]


def test_a_canary_that_never_ran_links_to_its_deployment_from_wherever_the_visitor_is(canary, monkeypatch):
    state = canary.folder / ".canarium"
    state.mkdir()
    near = {"Authorization": f"Bearer {TOKEN}"}
    far = [near | {"Host": "canarium.example"}, near | {"X-Forwarded-For": "192.0.2.1"}]
    with StandInPrefect() as prefect, serving(state):
        monkeypatch.setenv("PREFECT_API_URL", f"{prefect.url}/api")  # As `serve` does.
        own = Endpoint({"PREFECT_API_URL": f"{prefect.url}/api"}, home=str(state / "prefect"))
        with announced(state, own), api_of(canary, token=TOKEN) as api:
            text = api.get(SCENARIO, headers=near).text
            assert f'href="{prefect.url}/deployments/deployment/d1"' in text
            assert f"{state}/prefect/login" in text
            for headers in far:
                text = api.get(SCENARIO, headers=headers).text
                assert 'href="http://127.0.0.1' not in text and "ssh -L" in text
        with api_of(canary, token=TOKEN, prefect_public_url="https://prefect.example/v2/") as api:
            text = api.get(SCENARIO, headers=far[0]).text
            assert 'href="https://prefect.example/v2/deployments/deployment/d1"' in text


def test_a_failure_whose_flow_run_has_since_completed_says_so(shelf, canary, monkeypatch):
    passed = canary.run(prefect_flow_run_id="1234")
    shelf.before["put"] = ProviderError()
    with StandInPrefect() as prefect, api_of(canary) as api:
        monkeypatch.setenv("PREFECT_API_URL", f"{prefect.url}/api")
        assert "retried" not in api.get(f"/runs/{passed.run_id}").text
        failed = canary.run(prefect_flow_run_id="1234")
        assert "It was retried in Prefect" in api.get(f"/runs/{failed.run_id}").text


def test_a_hung_probe_does_not_hold_up_a_page(shelf, canary):
    released, ended = threading.Event(), threading.Event()

    def probe(call):
        released.wait(60)
        ended.set()
        raise ProviderError

    shelf.descriptors[1] = replace(shelf.descriptors[1], tool_name="shelf_has", probe=probe)
    with api_of(canary) as api:
        assert api.get("/").status_code == 200
        assert "has not answered its probe yet" in api.get("/status", headers=BROWSER).text
        assert not ended.is_set()
        released.set()
        api.get("/capabilities")
        assert "failed its probe: ProviderError" in api.get("/").text


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/?refresh=5", 400, "refresh must be"),
        ("/?page=0", 400, "page must be"),
        ("/?status=red", 400, "status must be one of failing"),
        ("/?q=%00", 400, "q must be"),
        ("/?profile=tset", 404, "'tset' is not a target"),
        (f"{SCENARIO}?since=soon", 400, "since must be a time"),
        (f"{SCENARIO}?outcome=red", 400, "outcome must be"),
        ("/scenarios/shelf.round.trp", 404, "shelf.round.trip"),
        ("/runs/%00", 404, "no such run"),
        ("/canaries/runs?limit=0", 400, "limit must be"),
        ("/no/such/page", 404, 'href="../../"'),
        ("/?q=&status=&profile=&label=&page=99", 200, "shelf.round.trip"),
        (f"{SCENARIO}?outcome=&profile=&since=&until=", 200, "It has not run yet"),
        (f"{SCENARIO}?profile=retired", 200, "so it does not run"),
        ("/status", 200, "Capabilities"),
    ],
)
def test_a_browser_always_gets_a_page(canary, path, status, words):
    with api_of(canary) as api:
        reply = api.get(path, headers=BROWSER)
    assert (reply.status_code, reply.headers["content-type"]) == (status, "text/html; charset=utf-8")
    assert words in html.unescape(reply.text)


def test_a_program_gets_json_from_status(canary):
    with api_of(canary) as api:
        for accept in ("*/*", "application/json", "text/html, image/gif, image/jpeg, *; q=.2, */*; q=.2"):
            assert api.get("/status", headers={"Accept": accept}).json()["service"]["status"] == "ok"


def test_a_badge_tells_of_the_worst_target_and_needs_the_token(shelf, canary):
    canary.document["profiles"]["<a&b>"] = {}
    canary.configure(targets={"<a&b>": {}})
    with canary.assembly() as assembly:
        run_scenario(assembly, assembly.plan("shelf.round.trip", "<a&b>"))
        shelf.before["put"] = ProviderError()
        run_scenario(assembly, assembly.plan("shelf.round.trip", "test"))
    with api_of(canary, token=TOKEN) as api:
        assert api.get(f"{SCENARIO}/badge.svg").status_code == 401
        api.headers["Authorization"] = f"Bearer {TOKEN}"
        replies = [api.get(f"{SCENARIO}/badge.svg", params={"profile": name}) for name in ("", "<a&b>")]
        assert api.get(f"{SCENARIO}/badge.svg?profile=other").status_code == 404
    assert replies[0].headers["content-type"] == "image/svg+xml"
    assert [ElementTree.fromstring(reply.text).get("aria-label") for reply in replies] == [
        "shelf.round.trip: never passed",
        "shelf.round.trip on <a&b>: passing",
    ]


@pytest.mark.slow
def test_a_thousand_canaries_come_in_pages_under_300_kb(shelf, canary):
    copies = [
        type("Copy", (shelf.scenario,), {"id": f"shelf.copy{number:04}", "summary": "long words " * 50})
        for number in range(999)
    ]
    shelf.canarium_scenarios = hookimpl(lambda: [shelf.scenario, *copies])
    canary.document["profiles"]["second"] = {}
    names = ["shelf.round.trip", *(copy.id for copy in copies)]
    canary.configure(scenario_ids=names, targets={"second": {}})
    shelf.before["put"] = ProviderError()
    with canary.assembly() as assembly:
        for name in names[-FRONT_INCIDENTS - 1 :]:
            run_scenario(assembly, assembly.plan(name, "second"))

    def rows(reply):
        return re.findall(r'<tr id="(.*?)"', reply.text)

    with api_of(canary) as api:
        first, second, last = (api.get("/", params={"page": number}) for number in (1, 2, 20))
        assert rows(api.get("/?q=COPY0123")) == ["shelf.copy0123"]
        assert api.get("/incidents").text.count('class="card outage') == FRONT_INCIDENTS + 1
    assert len(first.content) < 300_000
    assert first.text.count('class="card outage') == FRONT_INCIDENTS
    assert rows(first)[: FRONT_INCIDENTS + 1] == names[-FRONT_INCIDENTS - 1 :]
    assert len({*rows(first), *rows(second), *rows(last)}) == 3 * MAX_ROWS
    assert 'rel="next"' in second.text and 'rel="next"' not in last.text


def costs(canary, paths):
    """The size of each answer, and the steps that SQLite takes for it."""
    steps, found = [], {}

    def count_steps(connection, _):
        connection.set_progress_handler(lambda: steps.append(1), 1)

    event.listen(Engine, "connect", count_steps)
    try:
        with api_of(canary) as api:
            api.get("/")
            for path in paths:
                steps.clear()
                found[path, "bytes"] = len(api.get(path, headers=BROWSER).raise_for_status().content)
                found[path, "steps"] = len(steps)
    finally:
        event.remove(Engine, "connect", count_steps)
    assert all(found.values())
    return found


def add_ended_incidents(canary, times, scenario_id):
    with canary.assembly() as assembly, assembly.store.write() as session:
        now, runs = (
            assembly.store.now(),
            dict.fromkeys(("first_run_id", "last_run_id", "recovery_run_id"), "0"),
        )
        pair = {"scenario_id": scenario_id, "target_profile": "test"}
        session.add_all(IncidentRow(started_at=now, ended_at=now, **pair, **runs) for _ in range(times))


def test_the_database_works_no_harder_for_a_long_history(shelf, canary):
    canary.run()
    shelf.before["put"] = ProviderError()
    old = canary.run(prefect_flow_run_id="1234")
    shelf.before.clear()
    canary.run()
    paths = ["/", "/incidents", "/leftovers", "/status", f"/runs/{old.run_id}", f"{SCENARIO}/badge.svg"]
    paths += [SCENARIO + query for query in ("", "?outcome=failed", "?cursor=50", "?since=1h")]
    repeat_last_run(canary, RETRIED_WITHIN_RUNS)
    add_ended_incidents(canary, 2 * INCIDENTS, "shelf.round.trip")
    short = costs(canary, paths)
    repeat_last_run(canary, 2000)
    add_ended_incidents(canary, 500, "shelf.round.trip")
    long = costs(canary, paths)
    assert long == pytest.approx(short, rel=0.05)


def test_the_database_works_no_harder_for_one_canary_among_many(canary):
    def add_others(numbers):
        with canary.assembly() as assembly, assembly.store.write() as session:
            for number in numbers:
                standing_of(session, f"tracker.copy{number}", "test", assembly.store.now())

    canary.run()
    paths = [SCENARIO, f"{SCENARIO}/badge.svg", f"/canaries{SCENARIO}", "/leftovers", "/capabilities"]
    add_others(range(2))
    few = costs(canary, paths)
    add_others(range(2, 200))
    assert costs(canary, paths) == pytest.approx(few, rel=0.05)


def test_a_long_incident_is_listed_as_recovered_however_many_began_after_it(shelf, canary):
    canary.run()
    shelf.before["put"] = ProviderError()
    canary.run()
    canary.advance(minutes=1)
    add_ended_incidents(canary, 2 * INCIDENTS, "shelf.retired")
    shelf.before.clear()
    recovery = canary.run()
    with api_of(canary) as api:
        assert all(recovery.run_id in api.get(path).text for path in ("/", "/incidents"))
