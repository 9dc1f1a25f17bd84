"""`--try` against a service that differs from its document, judged by the service's own state."""

import json
from contextlib import ExitStack

import pytest

from canarium.drafting.trial import MAX_RUNS
from canarium.scenarios.finding import Finder
from tests.support.described import (
    NUMBER,
    TEXT,
    Described,
    Drafted,
    command,
    configure,
    document,
    http_tool,
    resource,
)

pytestmark = pytest.mark.slow

NOTES = document(resource("/notes"))
QUICK = "cleanup_attempts = 1\n"


@pytest.fixture
def serve(tmp_path, monkeypatch):
    monkeypatch.setattr(Finder, "lag", 0.1)
    with ExitStack() as stack:

        def start(described, **quirks):
            service = stack.enter_context(Described(described, **quirks))
            configure(tmp_path, http_tool(service.url), QUICK)
            return service

        yield start


def leftovers(folder):
    return json.loads(command(folder, "leftovers", "--json").stdout)["leftovers"]


def test_without_try_only_the_document_is_asked_for(tmp_path, serve):
    service = serve(NOTES)
    assert Drafted(tmp_path).statuses == {"note": "ready"}
    assert [(request.method, request.path) for request in service.requests] == [("GET", "/openapi.json")]


@pytest.mark.parametrize("is_adopted", [False, True])
def test_drafts_that_were_only_looked_at_can_then_be_tried(tmp_path, serve, is_adopted):
    service = serve(NOTES, envelope=True)
    looked = command(tmp_path, "draft", "shop").output
    if is_adopted:
        configure(tmp_path, http_tool(service.url), QUICK + looked[looked.index("scenario_files") :])
    tried = command(tmp_path, "draft", "shop", "--try")
    assert (tried.exit_code, "Mended." in tried.output) == (0, True), tried.output
    assert "# passed" in (tmp_path / "shop.scenarios.yaml").read_text()
    assert service.tagged() == []


def test_trying_some_of_a_files_drafts_keeps_the_others(tmp_path, serve):
    service = serve(document(resource("/notes"), resource("/pins")))
    command(tmp_path, "draft", "shop")
    assert command(tmp_path, "draft", "shop", "--try", "--only", "*.pin").exit_code == 0
    text = (tmp_path / "shop.scenarios.yaml").read_text()
    assert "# ready\n  shop.note:" in text and "# passed\n  shop.pin:" in text
    assert {request.path for request in service.requests if request.method == "POST"} == {"/pins"}


def test_an_edited_draft_is_neither_tried_nor_changed(tmp_path, serve):
    service, file = serve(NOTES), tmp_path / "shop.scenarios.yaml"
    command(tmp_path, "draft", "shop")
    file.write_text(mine := file.read_text() + "# Mine.\n")
    refused = command(tmp_path, "draft", "shop", "--try")
    assert (refused.exit_code, file.read_text()) == (2, mine)
    assert "`canarium run`" in refused.output
    assert {request.method for request in service.requests} == {"GET"}


def test_a_try_says_what_it_will_do_and_ends_with_a_config_that_runs(tmp_path, serve):
    service = serve(
        document(
            resource("/notes", paging={"page": NUMBER}),
            resource("/notes/{id}/pins", key="pin", paging={"page": NUMBER}),
        ),
        page_size=1,
    )
    done = command(tmp_path, "draft", "shop", "--try")
    assert done.exit_code == 0, done.output
    assert done.output.index("shop.note.pin: Create, update, read and delete one pin") < done.output.index(
        "passed"
    )
    configure(tmp_path, http_tool(service.url), done.output[done.output.index("scenario_files") :])
    assert command(tmp_path, "run", "--direct").output.count("passed") == 2
    assert service.tagged() == [] and service.strangers_are_whole()


@pytest.mark.parametrize(
    "quirks",
    [
        {"envelope": True},
        {"wraps": True},
        {"wraps": True, "envelope": True},
        {"key": "number"},
        {"key": "uuid"},
        {"deletes_by": "name"},
        {"is_silent": True},
        {"ignores_updates": True},
        {"wants": {"description": {"message": "[Description]: Required"}}},
        {"wants": {"summary": {"summary": ["This field is required."]}}},
        {
            "wants": {
                "title": {"detail": [{"type": "missing", "loc": ["body", "title"], "msg": "Field required"}]}
            }
        },
    ],
    ids=str,
)
def test_a_document_that_lies_is_mended_and_strangers_are_spared(tmp_path, serve, quirks):
    service = serve(NOTES, **quirks)
    tried = Drafted(tmp_path, "--try")
    assert tried.statuses == {"note": "passed"}, tried.done.stderr
    assert "# Mended: " in tried.file.read_text()
    assert service.tagged() == [] and service.strangers_are_whole()
    assert [left for left in leftovers(tmp_path) if left["state"] == "exists"] == []


def test_a_name_that_the_service_respells_gives_way_to_another_field(tmp_path, serve):
    service = serve(document(resource("/notes", ("name", "value"), name=TEXT, value=TEXT)), shouts=True)
    assert Drafted(tmp_path, "--try").statuses == {"note": "passed"}
    assert service.tagged() == [] and service.strangers_are_whole()


@pytest.mark.parametrize("is_adopted", [False, True])
def test_an_item_that_cannot_be_removed_is_made_once_and_stays_on_record(tmp_path, serve, is_adopted):
    service = serve(document(resource("/notes"), resource("/notes/{id}/pins", key="pin")), keeps=True)
    tried = Drafted(tmp_path, "--try")
    assert (tried.done.exit_code, tried.statuses) == (1, {"note": "failed", "note.pin": "failed"})
    assert "builds on shop.note" in tried.drafts["note.pin"]["reason"]
    [item], [left] = service.tagged(), leftovers(tmp_path)
    assert (left["tag"], left["state"]) == (item["name"], "exists")
    assert f"{left['tag']} is still on the service" in tried.done.stderr

    assert left["raises_alarm"]

    service.quirks.clear()
    if is_adopted:
        configure(tmp_path, http_tool(service.url), 'scenario_files = ["shop.scenarios.yaml"]')
        assert leftovers(tmp_path)[0]["raises_alarm"]
    else:
        tried.file.unlink()
    assert command(tmp_path, "sweep").exit_code == 0
    assert service.tagged() == [] and service.strangers_are_whole()


def test_a_refused_create_closes_by_itself_though_its_draft_is_never_adopted(tmp_path, serve):
    service = serve(NOTES, wants={"summary": {"summary": ["This field is required."]}})
    assert Drafted(tmp_path, "--try").statuses == {"note": "passed"}
    assert [(left["raises_alarm"], left["is_overdue"]) for left in leftovers(tmp_path)] == [(False, False)]
    configure(tmp_path, http_tool(service.url), 'settle = "0.001s"')
    assert (command(tmp_path, "sweep").exit_code, leftovers(tmp_path)) == (0, [])


def test_a_draft_that_failed_is_no_cover_even_once_its_file_is_adopted(tmp_path, serve):
    service = serve(NOTES, wants={"region_id": {"error": "region_id is required"}})
    tried = Drafted(tmp_path, "--try").uncovered
    configure(tmp_path, http_tool(service.url), 'scenario_files = ["shop.scenarios.yaml"]')
    for uncovered in (tried, Drafted(tmp_path, "--dry-run").uncovered):
        assert {"POST /notes", "DELETE /notes/{id}"} <= uncovered.keys()
        assert all("shop.note" in reason and "never passed" in reason for reason in uncovered.values())


def test_mending_is_bounded(tmp_path, serve):
    names = ["title", "summary", "subject", "label", "note", "text", "comment"]
    service = serve(NOTES, wants={name: {"error": f"{name} is required"} for name in names})
    assert Drafted(tmp_path, "--try").statuses == {"note": "failed"}
    assert service.writes() == [("POST", "/notes")] * MAX_RUNS


def test_a_value_that_only_the_user_knows_is_asked_for_and_then_used(tmp_path, serve):
    serve(NOTES, wants={"region_id": {"error": "region_id is required"}})
    tried = Drafted(tmp_path, "--try")
    assert (tried.statuses, tried.drafts["note"]["needs"]) == ({"note": "failed"}, ["region_id"])
    tried.file.unlink()
    assert Drafted(tmp_path, "--try", "--var", "region_id=eu").statuses == {"note": "passed"}


@pytest.mark.parametrize(
    ("only", "runs"), [((), False), (("*",), False), (("shop.user*",), False), (("shop.user",), True)]
)
def test_a_sensitive_draft_runs_only_when_it_is_named_exactly(tmp_path, serve, only, runs):
    service = serve(document(resource("/notes"), resource("/users"), resource("/users/{id}/pins", key="pin")))
    tried = Drafted(tmp_path, "--try", *(f"--only={pattern}" for pattern in only))
    assert tried.statuses["user"] == ("passed" if runs else "sensitive")
    assert any(path.startswith("/users") for _, path in service.writes()) == runs


def test_a_service_that_is_down_stops_the_tries(tmp_path):
    with Described(NOTES) as service:
        configure(tmp_path, http_tool(service.url), QUICK)
    (tmp_path / "api.json").write_text(json.dumps(document(resource("/notes"), resource("/pins"))))
    tried = Drafted(tmp_path, "--try", "--spec", tmp_path / "api.json")
    assert (tried.done.exit_code, tried.statuses) == (1, {"note": "failed", "pin": "ready"})
