"""Reading descriptions, and what is drafted from them. No service is contacted, except for its document."""

import json
import re

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from canarium.drafting import openapi
from canarium.drafting.drafts import Drafter
from canarium.drafting.writing import file_text
from canarium.errors import ConfigError
from tests.support.described import (
    NUMBER,
    TEXT,
    Described,
    Drafted,
    command,
    configure,
    document,
    drafted_from,
    http_tool,
    many,
    operation,
    resource,
    thing,
)
from tests.support.programs import ROOT

DATA = ROOT.parent / "shared" / "facts" / "data"
NOTES = document(resource("/notes"))


def adopt(folder, tool_table, drafted):
    ids = [draft["id"] for draft in drafted.drafts.values() if not draft["needs"]]
    configure(
        folder, tool_table, f'scenario_files = ["{drafted.file.name}"]\nscenario_ids = {json.dumps(ids)}'
    )
    return command(folder, "check")


@pytest.mark.slow
@pytest.mark.parametrize(
    "path", sorted(DATA.glob("openapi/*")) or [None], ids=lambda path: path and path.name
)
def test_a_published_document_gives_valid_drafts_and_accounts_for_every_write(tmp_path, path):
    if path is None:
        pytest.skip("the published documents are not here")
    configure(tmp_path, http_tool())
    drafted = Drafted(tmp_path, "--spec", path)
    assert len(drafted.drafts) >= (90 if path.stem == "netbox" else 1)
    checked = adopt(tmp_path, http_tool(), drafted)
    assert checked.exit_code == 0, checked.output
    # Read back from the file, the drafts cover just what they were said to.
    again = Drafted(tmp_path, "--spec", path, "--dry-run")
    assert (again.drafts, again.uncovered.keys()) == ({}, drafted.uncovered.keys())
    assert all(drafted.uncovered.values())


def test_an_id_is_confirmed_before_each_update_and_delete(tmp_path):
    scenario = drafted_from(tmp_path, NOTES).scenario("note")
    confirm = {"tool": "shop", "get": "/notes/${note_id}", "expect": {"name": "${tag}"}}
    assert (scenario["exercise"][1], scenario["cleanup"][0]) == (confirm, confirm)
    assert scenario["exercise"][2]["patch"] == scenario["cleanup"][1]["delete"] == "/notes/${note_id}"
    assert scenario["verify"]["expect"] == {"name": "${tag}", "description": "Updated by Canarium"}


def test_a_delete_whose_id_is_in_doubt_and_cannot_be_confirmed_is_not_drafted(tmp_path):
    paths = resource("/notes", key="note", name=TEXT, number=NUMBER)
    del paths["/notes/{note}"]["get"]
    paths["/notes/{note}"]["parameters"] = [{"name": "note", "in": "path", "schema": NUMBER}]
    drafted = drafted_from(tmp_path, document(paths))
    assert "not clear which ID" in drafted.uncovered["POST /notes"]
    assert not drafted.file.exists()


def test_swagger_2_in_yaml_with_a_bom_and_crlf_gives_the_same_file(tmp_path):
    fields = {"name": TEXT, "description": TEXT}
    note = {"schema": {"$ref": "#/definitions/Note"}}

    def takes(schema):
        return {"parameters": [{"in": "body", "name": "body", "schema": schema}], "responses": {200: note}}

    paths = {
        "/notes": {
            "post": takes(thing(["name"], **fields)),
            "get": {"responses": {200: {"schema": many(note["schema"])}}},
        },
        "/notes/{id}": {"get": {"responses": {200: note}}, "patch": takes(thing(**fields)), "delete": {}},
    }
    swagger = {"swagger": "2.0", "paths": paths, "definitions": {"Note": thing(id=NUMBER, **fields)}}
    (tmp_path / "api.yaml").write_text(yaml.safe_dump(swagger), encoding="utf-8-sig", newline="\r\n")
    first = drafted_from(tmp_path, NOTES).file
    Drafted(tmp_path, "--spec", tmp_path / "api.yaml", "--output", tmp_path / "second.yaml")
    assert (tmp_path / "second.yaml").read_text() == first.read_text()


@pytest.mark.parametrize(
    ("server", "url", "path"),
    [
        ("https://elsewhere.example/api/v1", "", "/api/v1/notes"),
        ("/api/v1", "/api/v1/", "/notes"),
        ("/api/v1", "/api", "/v1/notes"),
        ("/api/v1", "/behind/proxy", "/api/v1/notes"),
        ("https://{host}/v1", "/v2", "/notes"),
    ],
)
def test_the_base_path_is_sent_once(tmp_path, server, url, path):
    drafted = drafted_from(tmp_path, NOTES | {"servers": [{"url": server}]}, url=f"http://127.0.0.1:9{url}")
    assert drafted.scenario("note")["exercise"][0]["post"] == path


@pytest.mark.parametrize(
    ("query", "reply", "expected"),
    [
        ({"page": NUMBER}, {}, {"query": {"page": "${page}"}}),
        ({"page": NUMBER | {"default": 0}}, {}, {}),
        (
            {"offset": NUMBER, "limit": NUMBER | {"maximum": 20}},
            {},
            {"query": {"limit": 20, "offset": "${offset}"}},
        ),
        (
            {"pageToken": TEXT},
            {"nextPageToken": TEXT},
            {"query": {"pageToken": "${cursor}"}, "next": "nextPageToken"},
        ),
        (
            {"after": TEXT},
            {"has_more": {"type": "boolean"}},
            {"query": {"after": "${cursor}"}, "next": "has_more && data[-1].id"},
        ),
        ({"name": TEXT}, {"links": thing(next=TEXT)}, {"query": {"name": "${tag}"}, "next": "links.next"}),
        ({"q": TEXT}, {}, {"query": {"q": "${tag}"}}),
    ],
)
def test_lists_are_paged_and_narrowed_as_described(tmp_path, query, reply, expected):
    paths = resource("/notes")
    paths["/notes"]["get"] = operation(None, thing(data=many(thing(id=NUMBER, name=TEXT)), **reply), **query)
    find = drafted_from(tmp_path, document(paths)).scenario("note")["find"]
    assert find["each"] == "data"
    assert {key: find[key] for key in ("query", "next") if key in find} == expected


def test_a_parent_is_made_unless_it_is_given_or_sensitive(tmp_path):
    described = document(
        resource("/shelves"),
        resource("/users"),
        resource("/books", ("name", "shelf_id"), name=TEXT, shelf_id=NUMBER),
        resource(
            "/loans", ("name", "user_id"), name=TEXT, user_id=NUMBER | {"description": "Who borrows it"}
        ),
    )
    drafted = drafted_from(tmp_path, described)
    assert list(drafted.scenario("book")["items"]) == ["shelf", "book"]
    assert (drafted.drafts["loan"]["status"], drafted.drafts["loan"]["needs"]) == ("needs_input", ["user_id"])
    assert "# user_id: ?  # Who borrows it" in drafted.file.read_text()
    drafted.file.unlink()
    book = drafted_from(tmp_path, described, "--var", "shelf_id=7").scenario("book")
    assert (book["vars"], "items" in book) == ({"shelf_id": 7}, False)


def test_a_required_list_of_another_resource_gets_a_tagged_one(tmp_path):
    books = resource("/books", ("headline", "genres"), headline=TEXT, genres=many(NUMBER))
    create = drafted_from(tmp_path, document(resource("/genres"), books)).scenario("book")["exercise"][2]
    assert create["json"] == {"headline": "${tag}", "genres": ["${genre_id}"]}


@pytest.mark.parametrize(
    ("create", "listing", "delete"),
    [("/notes.create", "/notes.list", "/notes.delete"), ("/notes/add", "/notes/list", "/notes/delete/{id}")],
)
def test_paths_that_name_what_they_do_are_paired(tmp_path, create, listing, delete):
    note = thing(id=NUMBER, name=TEXT)
    paths = {
        create: {"post": operation(thing(name=TEXT), note)},
        listing: {"post": operation(None, many(note))},
        delete: {"post": operation(None if "{" in delete else thing(["id"], id=NUMBER))},
    }
    drafted = drafted_from(tmp_path, document(paths))
    assert (drafted.statuses, drafted.uncovered) == ({"note": "ready"}, {})
    assert "${note_id}" in str(drafted.scenario("note")["cleanup"])


@pytest.mark.parametrize("name", ["/removeNoteFromBoard", "/deleteAllNotes"])
def test_what_only_sounds_like_its_delete_is_not_used(tmp_path, name):
    note = thing(id=NUMBER, name=TEXT)
    paths = {
        "/createNote": {"post": operation(note, note)},
        "/listNotes": {"get": operation(None, many(note))},
    }
    drafted = drafted_from(tmp_path, document(paths, {name: {"post": operation(note)}}))
    assert "Nothing deletes" in drafted.uncovered["POST /createNote"]


def test_a_put_that_replaces_a_collection_or_only_updates_is_no_create(tmp_path):
    paths = resource("/notes") | resource("/pins", key="name")
    paths["/notes"]["put"] = paths["/notes"].pop("post") | {"summary": "Replace the notes"}
    paths["/pins/{name}"]["put"] = paths["/pins"].pop("post") | {"summary": "Update a pin"}
    assert drafted_from(tmp_path, document(paths)).drafts == {}


def test_a_name_that_could_make_something_else_is_asked_for(tmp_path):
    releases = resource("/releases", ("name", "tag_name"), name=TEXT, tag_name=TEXT)
    drafted = drafted_from(tmp_path, document(releases, {"/tags": {"get": operation()}}))
    assert drafted.drafts["release"]["needs"] == ["tag_name"]


@pytest.mark.parametrize(
    "path", ["/users", "/api-keys", "/webhooks", "/payments", "/messages", "/hooks/rules", "/accessTokens"]
)
def test_sensitive_kinds(tmp_path, path):
    assert set(drafted_from(tmp_path, document(resource(path))).statuses.values()) == {"sensitive"}


def test_the_configs_vars_count_and_stay_out_of_the_file(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_AISLE", "hush-hush")
    described, canary = document(resource("/aisles/{aisle}/notes")), 'vars = {aisle = "${env:SHOP_AISLE}"}'
    drafted = drafted_from(tmp_path, described, canary=canary)
    assert drafted.statuses == {"aisle.note": "ready"} and "hush" not in drafted.file.read_text()
    clash = command(
        tmp_path, "draft", "shop", "--dry-run", "--spec", tmp_path / "api.json", "--var", "aisle=mine"
    )
    assert clash.exit_code == 2 and "the config sets it to something else" in clash.output


def test_every_write_has_a_canary_or_a_reason(tmp_path):
    described = document(
        resource("/shops/{owner}/{shop}/notes"), resource("/pins"), {"/reindex": {"post": operation()}}
    )
    described["paths"]["/pins"]["delete"] = operation()
    (tmp_path / "mine.yaml").write_text("""
schema_version: 1
scenarios:
  my.note:
    vars: {shop: me/mine}
    exercise: {action: my.note.create, tool: shop, post: "/shops/${var:shop}/notes", json: {name: "${tag}"}}
    verify: &list {tool: shop, get: "/shops/${var:shop}/notes", each: "@", where: {name: "${tag}"}, capture: {id: id}}
    find: *list
    cleanup: {tool: shop, delete: "/shops/me/mine/notes/${id}"}
""")
    drafted = drafted_from(tmp_path, described, canary='scenario_files = ["mine.yaml"]')
    assert list(drafted.drafts) == ["pin"]
    assert list(drafted.uncovered) == [
        "PATCH /shops/{owner}/{shop}/notes/{id}",
        "DELETE /pins",
        "POST /reindex",
    ]
    assert "whole collection" in drafted.uncovered["DELETE /pins"]


def test_a_file_is_never_replaced_and_the_config_may_name_it_beforehand(tmp_path):
    canary = 'scenario_files = ["shop.scenarios.yaml"]\nscenario_ids = ["shop.note"]'
    drafted = drafted_from(tmp_path, NOTES, canary=canary)
    assert command(tmp_path, "check").exit_code == 0
    drafted.file.write_text("mine")
    for options in ([], ["--try"]):
        refused = command(tmp_path, "draft", "shop", "--spec", tmp_path / "api.json", *options)
        assert (refused.exit_code, drafted.file.read_text()) == (2, "mine")
        assert "exists already" in refused.output


def test_a_second_drafts_settings_keep_what_is_selected_and_a_third_says_why_it_is_empty(tmp_path):
    def adopt(*options):
        done = command(tmp_path, "draft", "shop", "--spec", tmp_path / "api.json", *options)
        configure(tmp_path, http_tool(), done.output[done.output.index("scenario_files") :])
        return done.output

    configure(tmp_path, http_tool())
    (tmp_path / "api.json").write_text(json.dumps(document(resource("/notes") | resource("/pins"))))
    assert "add these to [canary]" in adopt("--only", "*.note", "--output", tmp_path / "notes.yaml")
    assert "in place of" in adopt("--output", tmp_path / "pins.yaml")
    assert "Selected: shop.note, shop.pin." in command(tmp_path, "check").output
    third = command(tmp_path, "draft", "shop", "--spec", tmp_path / "api.json")
    assert "not drafted again: shop.note, shop.pin." in third.output


def test_a_documents_text_stays_text(tmp_path):
    fields = {
        "name": TEXT,
        "colour": TEXT | {"example": "${env:HOME}"},
        "${file:x}": TEXT,
        'a: b"': {"enum": ["\u2028on"]},
    }
    paths = resource("/notes", fields, **fields) | resource("/a/../b") | resource("//elsewhere.example/c")
    paths["/notes"]["post"]["summary"] = "One\n  evil.id: {}\x1b[2J\u2028\x85 two"
    drafted = drafted_from(tmp_path, document(paths))
    assert list(drafted.drafts) == ["note"]
    sent = drafted.scenario("note")["exercise"]
    assert sent["json"] == {"name": "${tag}", "colour": "$${env:HOME}", 'a: b"': "\u2028on"}
    assert all(line.isprintable() for line in drafted.file.read_text().split("\n"))
    assert adopt(tmp_path, http_tool(), drafted).exit_code == 0


@pytest.mark.slow
def test_nothing_is_sent_to_a_server_that_the_document_or_the_option_names(tmp_path):
    with Described({}) as other:
        paths = resource("/notes") | resource("/pins")
        paths["/pins"]["post"]["requestBody"]["content"]["application/json"]["schema"] = {
            "$ref": f"{other.url}/openapi.json"
        }
        with Described(document(paths, servers=[{"url": other.url}])) as service:
            configure(tmp_path, http_tool(service.url))
            refused = command(tmp_path, "draft", "shop", "--spec", f"{other.url}/openapi.json")
            drafted = Drafted(tmp_path, "--try", "--spec", "/openapi.json")
    assert refused.exit_code == 2 and "not on shop's own host" in refused.output
    assert drafted.statuses == {"note": "passed"} and "another file" in drafted.uncovered["POST /pins"]
    assert other.requests == []


def test_references_that_cycle_or_double_end_at_once(tmp_path):
    def ref(name):
        return {"$ref": f"#/components/schemas/{name}"}

    schemas = {"Loop": ref("Loop"), "Tree": thing(["name"], name=TEXT, parent=ref("Tree")), "Wide60": TEXT}
    schemas |= {"Knot": thing(["name", "inner"], name=TEXT, inner=ref("Knot"))}
    schemas |= {f"Wide{n}": {"allOf": [ref(f"Wide{n + 1}")] * 2} for n in range(60)}
    paths = {}
    for name in ("Loop", "Tree", "Knot", "Wide0"):
        paths |= resource(f"/{name.lower()}s")
        paths[f"/{name.lower()}s"]["post"] = operation(ref(name))
    paths |= resource("/hens", ("name", "egg_id"), name=TEXT, egg_id=NUMBER)
    paths |= resource("/eggs", ("name", "hen_id"), name=TEXT, hen_id=NUMBER)
    drafted = drafted_from(tmp_path, document(paths, components={"schemas": schemas}))
    assert drafted.statuses == {"tree": "ready", "hen": "needs_input", "egg": "needs_input"}
    assert "leads nowhere" in drafted.uncovered["POST /loops"]
    assert "may require itself" in drafted.uncovered["POST /knots"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b" " * (openapi.MAX_BYTES + 1), "larger than 20 MiB"),
        (b"<!doctype html><html>", "a web page"),
        (b"[" * 100_000, "nested"),
        (b"a: " + b"[" * 100_000, "nest"),
        (b'{"openapi": "3.0.0"}', "no `paths`"),
        (b"", "no `paths`"),
        (b"paths:\n\t- x", "api:2: this is neither JSON nor YAML"),
        (b"paths: {}\ninfo: caf\xe9", "not UTF-8"),
        (
            json.dumps({"paths": {f"/{n}": {"get": {}} for n in range(20_001)}}).encode(),
            "more than 20,000 operations",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_usable_document_is_refused_by_name(content, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        openapi.parse(content, "api")


def places(value, place=()):
    yield place
    if isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from places(child, (*place, key))


RICH = document(
    resource("/notes", paging={"page": NUMBER, "limit": NUMBER}),
    resource(
        "/notes/{id}/pins", ("name", "size", "note_id"), key="pin", name=TEXT, size=NUMBER, note_id=NUMBER
    ),
    servers=[{"url": "/v1"}],
)
KEYS = [
    "$ref",
    "type",
    "enum",
    "allOf",
    "oneOf",
    "required",
    "properties",
    "items",
    "maximum",
    "pattern",
    "default",
    "in",
    "name",
    "",
]
JUNK = st.recursive(
    st.sampled_from(
        [None, True, 0, -1.5, 1e400, "", "#", "#/paths", "array", "object", "path", "(", "{", "é"]
    ),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3),
    max_leaves=4,
)


@settings(max_examples=150)
@given(st.lists(st.tuples(st.sampled_from([p for p in places(RICH) if len(p) > 1]), JUNK), max_size=3))
def test_a_damaged_document_still_gives_a_readable_file(damage):
    damaged = json.loads(json.dumps(RICH))
    for place, junk in sorted(damage, key=lambda pair: -len(pair[0])):
        holder = damaged
        for step in place[:-1]:
            holder = holder[step]
        holder[place[-1]] = junk
    drafter = Drafter("shop", openapi.operations_of(damaged, "http://127.0.0.1:9"), {})
    drafts = drafter.drafts((), (), ())
    assert list(yaml.safe_load(file_text(drafts))["scenarios"] or ()) == [draft.id for draft in drafts]
    assert all(drafter.uncovered(drafts, {}, set()).values())
