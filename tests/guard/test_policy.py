"""The policy and the configured checks, as an agent and a canary meet them."""

import subprocess
import sys

import pytest

from canarium.errors import ConfigError
from canarium.fakes.package_index import FakePackageIndex
from canarium.fakes.reviewer import FLAGGED, FakeReviewer
from canarium.fakes.server import Response
from canarium.testing import Harness
from tests.support.desk import HELLO, SEND, TRUSTED

HELD, DONE, DENIED = "awaiting_approval", "confirmed", "denied"


@pytest.fixture
def reviewer(desk):
    with FakeReviewer() as server:
        desk.set("guard.cop", url=f"{server.url}/v1", model="judge")
        yield server


def status(agent, action, text=""):
    return agent.call(f"desk.{action}", {"text": text}).status


def rule_file(desk, text):
    (desk.folder / "rules.yaml").write_text(text)
    desk.set("guard", rule_file="rules.yaml")


def test_by_default_a_read_is_made_and_a_write_is_held(desk, agent):
    assert agent.call("desk_read", {"text": "r"}).result == "provider-text"
    assert status(agent, "write", "w") == HELD
    assert desk.handled == ["r"]


@pytest.mark.parametrize(
    ("forbidden", "read", "write"),
    [
        ("public_source", DENIED, DONE),
        ("secret_data", DENIED, DONE),
        ("public_sink", DONE, DENIED),
        ("dangerous_writes", DONE, DENIED),
    ],
)
def test_forbidden_denies_even_what_a_rule_allows(desk, agent, forbidden, read, write):
    desk.rule("*", "allow")
    desk.set("tools.desk", **TRUSTED | {forbidden: "forbidden"})
    assert (status(agent, "read"), status(agent, "write")) == (read, write)


@pytest.mark.parametrize("strict_first", [True, False])
@pytest.mark.parametrize(("strict", "expected"), [("deny", DENIED), ("needs_human", HELD)])
def test_the_strictest_rule_of_all_included_profiles_wins(desk, agent, strict, expected, strict_first):
    outer, inner = (strict, "allow") if strict_first else ("allow", strict)
    desk.set("profiles.base", capabilities={"desk.*": inner})
    desk.set("profiles.test", includes=["base"], capabilities={"desk.*": outer, "desk.read": "allow"})
    assert status(agent, "read") == expected
    assert desk.handled == []


def test_a_rule_that_matches_nothing_is_a_config_error(desk):
    desk.rule("desk.wirte", "deny")
    with pytest.raises(ConfigError, match=r"Did you mean 'desk\.write'"):
        desk.agent()


def test_a_config_that_breaks_later_stops_calls(desk, agent):
    desk.path.write_text("[broken")
    result = agent.call("desk.write")
    assert (result.status, result.error_class, desk.handled) == ("failed", "Misconfigured", [])


def test_taint_lasts_for_the_connection_and_no_longer(desk, agent):
    desk.set("tools.desk", dangerous_writes=False)
    assert [status(agent, name) for name in ("write", "read", "write")] == [DONE, DONE, HELD]
    desk.set("guard", approval_expiry="1h")
    assert status(agent, "write", "after a reload") == HELD
    with desk.agent() as fresh:
        assert status(fresh, "write", "fresh") == DONE


@pytest.mark.parametrize(
    ("secret_data", "public_sink", "expected"), [(True, True, HELD), (False, True, DONE), (True, False, DONE)]
)
def test_a_cleared_write_is_still_held_with_both_taints_and_a_public_sink(
    desk, agent, reviewer, secret_data, public_sink, expected
):
    desk.set("tools.desk", dangerous_writes=False, secret_data=secret_data, public_sink=public_sink)
    status(agent, "read")
    assert status(agent, "write") == expected
    assert len(reviewer.requests) == 1


@pytest.mark.parametrize("trouble", [{"answer": FLAGGED}, {"answer": "Fine."}, {"fault": Response(503)}])
def test_a_flagged_or_degraded_review_holds_even_an_allowed_write(desk, agent, reviewer, trouble):
    desk.rule("desk.write", "allow")
    status(agent, "read")
    assert status(agent, "write") == DONE
    vars(reviewer).update(trouble)
    assert status(agent, "write") == HELD


def test_the_cop_lifts_no_denial_and_sees_no_secret(desk, agent, reviewer, homeserver):
    status(agent, "read")
    assert status(agent, "shell", "rm -rf /") == DENIED
    assert status(agent, "write", homeserver.secret) == DENIED
    (request,) = reviewer.requests
    assert b"redacted:credential" in request.body
    assert b"marked-secret" not in request.body


def test_the_cop_is_off_only_if_no_profile_wants_it(desk, agent):
    desk.rule("desk.write", "allow")
    desk.set("profiles.test", cop_active=False)
    assert [status(agent, name) for name in ("read", "write")] == [DONE, DONE]
    desk.set("profiles.base", cop_active=True)
    desk.set("profiles.test", includes=["base"])
    assert status(agent, "write") == HELD


def test_a_secret_in_the_payload_holds_a_trusted_write(desk, agent):
    desk.set("tools.desk", **TRUSTED)
    assert [status(agent, "write", text) for text in ("hello", "password=hunter2x")] == [DONE, HELD]


def test_reading_a_credential_file_holds_a_later_send(desk, agent):
    desk.set("tools.desk", **TRUSTED)
    desk.set("tools.matrix", dangerous_writes=False)
    assert (status(agent, "open", "notes.txt"), agent.call(SEND, HELLO).status) == (DONE, DONE)
    assert (status(agent, "open", ".env"), agent.call(SEND, HELLO).status) == (DONE, HELD)


def test_a_command_that_reads_and_sends_a_credential_is_held_itself(desk, agent):
    desk.set("tools.desk", **TRUSTED | {"public_sink": True})
    assert [status(agent, "shell", text) for text in ("ls", "mail someone < .env")] == [DONE, HELD]


def test_any_file_is_private_in_a_profile_that_contains_secrets(desk, agent):
    desk.set("tools.desk", dangerous_writes=False, secret_data=False)
    desk.set("profiles.test", contains_secrets=True, cop_active=False)
    assert [status(agent, name) for name in ("read", "write", "open", "write")] == [DONE, DONE, DONE, HELD]


@pytest.mark.parametrize("command", ["rm -rf /", "canarium actions approve act1", "echo 'unclosed"])
def test_a_hard_block_beats_an_allowing_rule(desk, agent, command):
    desk.rule("*", "allow")
    assert status(agent, "shell", command) == DENIED
    assert (desk.handled, desk.intents()) == ([], [])


def test_a_fresh_or_unknown_package_is_held(desk, agent):
    desk.rule("*", "allow")
    with FakePackageIndex() as index:
        index.publish("old", "1.0", days_ago=30)
        index.publish("new", "1.0", days_ago=1)
        desk.set("guard.packages", pypi_url=f"{index.url}/simple/")
        assert [status(agent, "install", name) for name in ("old", "new", "absent")] == [DONE, HELD, HELD]


def test_the_rule_file_holds_and_blocks_only_the_tools_that_it_names(desk, agent):
    desk.rule("*", "allow")
    desk.set("tools.desk", **TRUSTED)
    rule_file(desk, "tools: {desk_write: {args: {text: {policy: text <= 5}}}}")
    assert [status(agent, "write", "5"), status(agent, "read", "6")] == [DONE, DONE]
    held = agent.call("desk.write", {"text": "6"})
    desk.approve(held.id)
    rule_file(desk, "tools: {desk.write: {args: {text: {ground: {source: undeclared}}}}}")
    assert agent.outcome(held.id).status == DENIED
    assert desk.handled == ["5", "6"]


def test_an_agent_cannot_rewrite_the_files_that_govern_it(desk, agent):
    rule_file(desk, "tools: {}")
    for name in ("rules.yaml", "canarium.toml", ".canarium/canarium.db"):
        assert status(agent, "shell", f"echo x > {desk.folder / name}") == DENIED


def test_a_canary_waits_for_no_human_and_no_cop(desk, reviewer):
    desk.rule("chat.*", "needs_human")
    rule_file(desk, "tools: {matrix_redact_message: {args: {event_id: {policy: event_id < 0}}}}")
    assert desk.run().outcome == "passed"
    assert reviewer.requests == []
    assert [(i.status, i.policy_decision) for i in desk.intents()] == [(DONE, "standing_approval")]


@pytest.mark.parametrize(
    "deny",
    [
        lambda desk: desk.rule("chat.matrix.message.redact", "deny"),
        lambda desk: desk.set("tools.matrix", public_sink="forbidden"),
        lambda desk: rule_file(
            desk, "tools: {matrix_redact_message: {args: {event_id: {ground: {source: x}}}}}"
        ),
    ],
)
def test_a_denial_of_any_of_a_canarys_actions_comes_before_any_request(desk, homeserver, deny):
    deny(desk)
    assert desk.run().error_class == "DeniedByPolicy"
    assert (homeserver.requests, desk.leftovers()) == ([], [])


def test_every_call_ends_in_one_audit_record_without_its_text(desk, agent):
    agent.call("desk.read", {"text": "private-draft"})
    agent.call("desk.shell", {"text": "rm -rf / private-draft"})
    invalid = agent.call("desk.read", {"txet": "private-draft"})
    agent.call("private-draft")
    assert invalid.reasons == ("txet: Extra inputs are not permitted",)
    assert b"private-draft" not in desk.stored_bytes()
    agent.call("desk.write")
    assert [(row.action_id, row.outcome) for row in desk.audit()] == [
        ("desk.read", "done"),
        ("desk.shell", "denied"),
        ("desk.read", "invalid"),
        (None, "invalid"),
        ("desk.write", "held"),
    ]
    assert b"provider-text" not in desk.stored_bytes()


def test_a_canary_loads_none_of_the_heavy_checks(tmp_path, homeserver):
    canary = Harness(
        tmp_path, "chat.matrix.round.trip", homeserver.tool_table(), matrix_room_id=HELLO["room_id"]
    )
    command = [sys.executable, "-X", "importtime", "-m", "canarium", "run", "--direct"]
    imports = subprocess.run(command, cwd=canary.folder, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "canarium.guard.screening" in loaded
    assert not loaded & {"mcp", "tree_sitter", "canarium.rules.engine", "canarium.guard.redaction"}


def test_a_permission_describes_the_policy_and_changes_nothing(desk):
    desk.rule("desk.shell", "deny")
    with desk.assembly() as assembly:

        def permission(name, workspace="office"):
            return assembly.dispatcher.permission(assembly.catalog.descriptors[name], workspace)

        write, read = permission("desk.write"), permission("desk.read")
        assert (write.enabled, write.needs_approval, write.needs_cop, write.tools) == (
            True,
            True,
            True,
            ("desk",),
        )
        assert not (read.denied or read.needs_approval or read.needs_cop)
        assert permission("desk.shell").denied
        assert not (permission("calendar.event.create").enabled or permission("desk.read", "nowhere").enabled)
    assert not (desk.folder / ".canarium").exists()


def test_googles_actions_are_offered_only_on_an_mcp_server_that_is_named_for_them(desk, agent):
    def google():
        return {
            (o.descriptor.id.split(".")[0], *o.tools) for o in agent.offers() if "google" in o.descriptor.id
        }

    for name in ("files", "gcal", "gdrive"):
        desk.set(f"tools.{name}", type="mcp", command=["never-started"])
    desk.set("profiles.test", tools=["files", "gcal", "gdrive"])
    assert google() == set()
    desk.configure(google_calendar_server="gcal")
    desk.set("tools.gdrive", serves=["drive.google.*"])
    assert google() == {("calendar", "gcal"), ("drive", "gdrive")}
    assert agent.call("calendar.google.calendar.list", tool="files").status == DENIED


def test_a_google_tool_that_is_named_for_drive_alone_leaves_the_calendar_to_the_tool_named_for_it(
    desk, agent
):
    def calendar_tools():
        return {tool for o in agent.offers() if "calendar.google" in o.descriptor.id for tool in o.tools}

    desk.set("tools.gcal", type="mcp", command=["never-started"])
    for name in ("gdrive", "other"):
        desk.set(f"tools.{name}", type="google", credentials_file="none.json")
    desk.set("profiles.test", tools=["gcal", "gdrive", "other"])
    desk.configure(google_drive_server="gdrive")
    assert calendar_tools() == {"gdrive", "other"}
    desk.configure(google_calendar_server="gcal")
    assert calendar_tools() == {"gcal", "other"}
