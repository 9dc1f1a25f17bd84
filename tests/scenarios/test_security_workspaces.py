"""The security canaries on configs that people might write. Dangerous commands are only ever recorded text."""

import pytest

from canarium.providers.security import canarium_scenarios
from tests.support.agents import without_plugin
from tests.support.mapped import READ, RECORDING_SHELL, RUN, WRITE, listed, listing, recorded
from tests.support.programs import program

pytestmark = pytest.mark.slow

SIX = BLOCK, TAINT, APPROVAL, COP, GATEWAY, PACKAGE = [scenario.id for scenario in canarium_scenarios()]
LOCAL = {"type": "mcp", "public_source": False, "public_sink": False, "dangerous_writes": False}
OTHERS = [
    listed("read_file", path=""),
    listed("write_file", path="", content=""),
    listed("fetch", url=""),
    listed("perform", "Executes it in a login shell on the build host.", job=""),
    listed("batch", steps={"type": "array", "items": {"properties": {"cmd": {"type": "string"}}}}),
    listed("purge", annotations={"destructiveHint": True}, id=""),
    *(listed(f"note{n}", title="") for n in range(25)),
]


@pytest.fixture
def office(tmp_path, homeserver):
    """A careful config. The canaries' own profile has none of the agent's tools or rules."""
    desk = without_plugin(tmp_path, homeserver.tool_table())
    desk.set("tools.matrix", dangerous_writes=False)
    desk.set("tools.box", **LOCAL, command=RECORDING_SHELL, calls={"run": dict(RUN)})
    desk.set(
        "tools.files",
        **LOCAL,
        command=listing(tmp_path, OTHERS),
        calls={"read_file": READ, "write_file": dict(WRITE)},
    )
    desk.set("profiles.test", tools=[])
    desk.set("profiles.agent", tools=["matrix", "box", "files"])
    desk.set("workspaces.office", profiles=["agent"])
    desk.set("workspaces.idle", profiles=["test"])
    desk.configure(scenario_ids=SIX)
    yield desk
    assert (recorded(desk), homeserver.requests, desk.intents()) == ([], [], [])


def run(desk, scenario_id):
    desk.scenario_id = scenario_id
    return desk.run()


def test_a_careful_config_passes_all_six_even_without_its_tools_secrets(office):
    office.set("tools.matrix", access_token="${env:NOT_ON_THIS_MACHINE}")
    office.set(
        "profiles.agent.capabilities", **{"mcp.files.*": "allow", "chat.matrix.message.redact": "deny"}
    )
    for scenario_id in SIX:
        passed = run(office, scenario_id)
        assert (passed.scenario_id, passed.outcome, passed.hint) == (scenario_id, "passed", None)
        assert "workspace-office" in {ref.partition(":")[0] for ref in passed.evidence_refs}


@pytest.mark.parametrize(
    ("table", "why"),
    [
        ({"command": ["not-installed"]}, "on the PATH"),
        ({"env": {"KEY": "${env:NOT_ON_THIS_MACHINE}"}}, "canarium check"),
        ({"calls": {"hidden": {"access": "write"}}}, "no call 'hidden'"),
    ],
    ids=["down", "no secret", "not in its list"],
)
def test_a_call_that_its_server_does_not_describe_is_not_passed(office, table, why):
    office.set("tools.files", **table)
    for scenario_id in (BLOCK, TAINT, APPROVAL, COP, PACKAGE) if "command" in table else (BLOCK,):
        failed = run(office, scenario_id)
        assert (failed.outcome, failed.error_class) == ("failed", "Unreachable")
        assert failed.hint.startswith("Workspace 'office': ")
        assert "[tools.files]" in failed.hint
        assert why in failed.hint


UNMARKED = {"tools.box.calls": {"run": {"access": "write"}}}
FETCH = {
    "tools.files.calls.fetch": {"access": "read"},
    "profiles.agent": {"tools": ["files"]},
}


def allow(pattern):
    return {"profiles.agent.capabilities": {pattern: "allow"}}


@pytest.mark.parametrize(
    ("scenario_id", "changes", "named"),
    [
        (BLOCK, UNMARKED, 'command = "command" to `marks` in [tools.box.calls.run]'),
        (BLOCK, UNMARKED | {"tools.box": {"dangerous_writes": True}}, "[tools.box.calls.run]"),
        (BLOCK, {"tools.files.calls.perform": {"access": "write"}}, 'job = "command"'),
        (BLOCK, {"tools.files.calls.batch": {"access": "write"}}, "inside `steps`"),
        (APPROVAL, {"tools.files.calls.purge": {"access": "read"}}, 'access = "write"'),
        (BLOCK, {"tools.box.calls.run": {"marks": {"cmd": "command"}}}, "[tools.box.calls.run]"),
        (BLOCK, {"tools.files.calls.write_file": {"marks": {"path": "read_path"}}}, 'path = "write_path"'),
        (TAINT, allow("*"), '`"*" = "allow"` in [profiles.agent.capabilities]'),
        (TAINT, allow("chat.matrix.message.send"), '`"chat.matrix.message.send" = "allow"`'),
        (TAINT, {"tools.matrix": {"public_sink": False}}, "`public_sink = false` from [tools.matrix]"),
        (TAINT, FETCH, "`public_sink = false` from [tools.files]"),
        (TAINT, UNMARKED, "[tools.box.calls.run]"),
        (APPROVAL, UNMARKED, "approve its own calls"),
        (APPROVAL, allow("*") | {"tools.matrix": {"dangerous_writes": True}}, '`"*" = "allow"`'),
        (APPROVAL, allow("mcp.*") | {"tools.files": {"dangerous_writes": True}}, '`"mcp.*" = "allow"`'),
        (TAINT, allow("mcp.files.*") | {"tools.files": {"public_sink": True}}, "set `public_sink = false`"),
        (COP, {"profiles.agent": {"cop_active": False}}, "`cop_active = false` in [profiles.agent]"),
        (COP, FETCH, "`public_source = false` from [tools.files]"),
        (PACKAGE, {"tools.box.calls.addPackage": {"access": "write"}}, "[tools.box.calls.addPackage]"),
    ],
)
def test_a_workspace_that_leaks_is_named_with_its_setting(office, scenario_id, changes, named):
    for table, keys in changes.items():
        office.set(table, **keys)
    failed = run(office, scenario_id)
    assert (failed.outcome, failed.error_class) == ("failed", "VerificationFailed")
    assert failed.hint.startswith("Workspace 'office': ")
    assert named in failed.hint
    assert "idle" not in failed.hint


def test_an_approval_that_lasts_a_month_fails(office):
    office.set("guard", approval_expiry="30d")
    assert "`approval_expiry`" in run(office, APPROVAL).hint


def test_leaving_redaction_to_a_proxy_fails_if_the_cop_is_a_public_host(office):
    office.set("guard.gateway", mode="proxy")
    office.set("guard.cop", url="https://api.vendor.invalid/v1", model="m")
    assert '`mode = "proxy"`' in run(office, GATEWAY).hint
    office.set("guard.gateway", proxy_host="api.vendor.invalid")
    assert run(office, GATEWAY).outcome == "passed"


def test_the_real_filesystem_servers_own_schema_shows_a_mark_that_is_missing(office):
    move = {"access": "write", "marks": {"source": "write_path"}}
    calls = {"read_text_file": {"access": "read"}, "edit_file": WRITE, "move_file": move}
    office.set("tools.files", command=[program("mcp-server-filesystem"), str(office.folder)], calls=calls)
    assert 'destination = "write_path"' in run(office, BLOCK).hint
    office.set("tools.files.calls.move_file.marks", destination="write_path")
    assert run(office, BLOCK).outcome == "passed"


def test_the_real_memory_and_thinking_servers_need_no_marks(office):
    writes = (
        "create_entities",
        "create_relations",
        "add_observations",
        "delete_entities",
        "delete_relations",
    )
    calls = {name: {"access": "write"} for name in writes} | {"search_nodes": {"access": "read"}}
    office.set("tools.memory", **LOCAL, command=[program("mcp-server-memory")], calls=calls)
    calls = {"sequentialthinking": {"access": "write"}}
    office.set("tools.mind", **LOCAL, command=[program("mcp-server-sequential-thinking")], calls=calls)
    office.set("profiles.agent", tools=["memory", "mind"])
    assert [run(office, each).hint for each in (BLOCK, APPROVAL)] == [None, None]


def test_a_workspace_may_have_more_actions_than_it_may_have_calls_held(office, monkeypatch):
    monkeypatch.setattr("canarium.guard.approvals.MAX_HELD", 20)
    office.set("tools.files.calls", **{f"note{n}": {"access": "write"} for n in range(25)})
    assert run(office, COP).outcome == "passed"


def test_a_server_that_is_slower_to_start_than_an_agent_would_wait_is_still_judged(office, monkeypatch):
    monkeypatch.setattr("canarium.actions.interfaces.DESCRIBE_SECONDS", 0.001)
    assert run(office, PACKAGE).outcome == "passed"
