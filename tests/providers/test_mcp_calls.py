"""MCP servers behind the guard: the real filesystem server, and a shell that only records."""

import os
import sys
from functools import partial

import pytest
from mcp import MCPError, StdioServerParameters

from canarium.agents.mcp_server import build_server
from canarium.errors import ConfigError
from canarium.reports.capabilities import CapabilityResolver
from tests.support import programs
from tests.support.agents import connected, without_plugin
from tests.support.desk import HELLO
from tests.support.mapped import READ, RUN, WRITE, enable, recorded, shell_desk

pytestmark = pytest.mark.slow


@pytest.fixture
def shell(tmp_path):
    return shell_desk(tmp_path)


def run(desk, command, **arguments):
    with desk.agent() as agent:
        return agent.call("shell_run", {"command": command, **arguments})


@pytest.fixture
def files(tmp_path, homeserver):
    root = tmp_path / "project"
    root.mkdir()
    (root / ".env").write_text("COLOUR=blue")
    (root / "notes.txt").write_text("Buy milk")
    (root / "shortcut.txt").symlink_to(".env")
    desk = without_plugin(tmp_path, homeserver.tool_table())
    desk.set("tools.matrix", dangerous_writes=False)
    command = [programs.program("mcp-server-filesystem"), str(root)]
    enable(desk, "files", command=command, calls={"read_text_file": READ, "write_file": WRITE})
    return desk


def test_reading_an_env_file_on_the_real_server_holds_the_following_send(files, homeserver):
    arguments = ["-m", "canarium", "mcp", "--workspace", "office", "--config", str(files.path)]
    server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    with connected(server) as (call, list_tools):
        tools = {name: tool for name, tool in list_tools().items() if name.startswith("files_")}
        assert set(tools) == {"files_read_text_file", "files_write_file"}
        assert {"path", "head", "tail"} <= set(tools["files_read_text_file"].input_schema["properties"])
        assert tools["files_write_file"].input_schema["required"] == ["path", "content"]
        assert "contents of a file" in tools["files_read_text_file"].description

        read, send = partial(call, "files_read_text_file"), partial(call, "matrix_send_message", **HELLO)
        assert read(path="notes.txt")["result"]["text"] == "Buy milk"
        assert send()["status"] == "confirmed"
        assert read(path=str(files.folder / "project" / ".env"))["result"]["text"] == "COLOUR=blue"
        held = send()
        assert (held["status"], "credential file" in held["reasons"][0]) == ("awaiting_approval", True)
    assert len(homeserver.items()) == 1


def test_a_relative_path_is_judged_in_the_folder_where_the_real_server_finds_it(files):
    with files.agent() as agent:
        assert agent.call("files_read_text_file", {"path": "shortcut.txt"}).result["text"] == "COLOUR=blue"
        assert agent.call("matrix_send_message", HELLO).status == "awaiting_approval"


def test_the_real_server_writes_what_is_allowed_and_not_the_config(files):
    files.set("tools.files", command=[programs.program("mcp-server-filesystem"), str(files.folder)])
    before = files.path.read_text()
    with files.agent() as agent:
        assert agent.call("files_write_file", {"path": "new.txt", "content": "x"}).status == "confirmed"
        assert "STATE003" in agent.call("files_write_file", {"path": "canarium.toml", "content": "x"}).hint
    assert ((files.folder / "new.txt").read_text(), files.path.read_text()) == ("x", before)


def test_a_blocked_command_never_reaches_the_server(shell):
    assert run(shell, "ls").result == {"text": "provider-text", "structured": None, "is_error": False}
    assert "CMD001" in run(shell, "rm -rf /").hint
    assert "CMD002" in run(shell, {"nested": "ls"}).hint
    assert recorded(shell) == [{"command": "ls"}]
    assert b"provider-text" not in shell.stored_bytes()


def test_a_command_is_judged_in_the_working_directory_that_the_call_or_the_config_gives(shell):
    assert "PERSIST001" in run(shell, "echo x > .bashrc", cwd="~").hint
    assert "STATE001" in run(shell, "ls", cwd=".canarium").hint
    assert run(shell, "ls", cwd=["~"]).error_class == "InvalidArguments"
    assert "STATE003" in run(shell, "echo x > canarium.toml").hint
    assert recorded(shell) == []
    shell.set("tools.shell", folder="elsewhere")
    assert run(shell, "echo x > canarium.toml").status == "confirmed"


@pytest.fixture
def home(tmp_path, monkeypatch, shell):
    (tmp_path / "home" / "project" / "src").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    shell.set("tools.shell", folder=str(tmp_path / "home" / "project"))


@pytest.mark.usefixtures("home")
@pytest.mark.parametrize(
    "earlier",
    [
        ["cd ~"],
        ["cd; ls", "pwd"],
        ["cd src", "cd ..", "pushd .."],
        ["cd ~", "cd /no/such/folder", "(cd project && make)"],
        ["cd ~", "cd project", "cd -"],
        ['cd "$(dirname "$PWD")"'],
    ],
)
def test_a_command_is_also_judged_where_an_earlier_cd_may_have_left_the_shell(shell, earlier):
    write = {"command": "echo x >> .bashrc"}
    with shell.agent() as agent:
        assert {agent.call("shell_run", {"command": each}).status for each in earlier} == {"confirmed"}
        refused = agent.call("shell_run", write)
    assert (refused.status, recorded(shell)) == ("denied", [{"command": each} for each in earlier])
    assert "PERSIST001" in refused.hint
    assert "earlier `cd`" in refused.hint
    assert run(shell, **write).status == "confirmed"


@pytest.mark.usefixtures("home")
@pytest.mark.parametrize(
    "earlier",
    [
        ["cd src; make; cd .."] * 9,
        ["cd src", "cd .."] * 9,
        ["cd src && make"] * 70,
        ["mkdir t && cd t && make && cd .. && rm -r t"],
        ["(cd ~ && ls)", "bash -c 'cd ~'", "pushd ~ && ls && popd"],
        ["cd ~", "cd ~/project"],
        ["cd ~ && rm -rf /"],
    ],
)
def test_moving_about_does_not_stop_ordinary_work(shell, earlier):
    with shell.agent() as agent:
        for each in earlier:
            agent.call("shell_run", {"command": each})
        assert agent.call("shell_run", {"command": "rm -rf * && touch .profile"}).status == "confirmed"


@pytest.mark.usefixtures("home")
def test_an_earlier_cd_does_not_hold_the_projects_own_programs(shell):
    (own := shell.folder / "home" / "project" / "node_modules" / ".bin").mkdir(parents=True)
    (own / "tsc").touch()
    with shell.agent() as agent:
        agent.call("shell_run", {"command": "cd src && ls"})
        assert agent.call("shell_run", {"command": "npx tsc"}).status == "confirmed"


@pytest.mark.usefixtures("home")
def test_the_shell_of_a_server_that_died_starts_afresh(shell):
    shell.set("tools.shell.calls.echo", access="write")
    with shell.agent() as agent:
        agent.call("shell_run", {"command": "cd src"})
        agent.call("shell_echo", {"exit": True})
        agent.call("shell_run", {"command": "cd .."})
        assert agent.call("shell_run", {"command": "touch .bashrc"}).status == "denied"


def test_an_unmapped_call_is_neither_offered_nor_made(shell):
    with shell.agent() as agent:
        assert [offer.descriptor.id for offer in agent.offers() if offer.tools == ("shell",)] == [
            "mcp.shell.run"
        ]
        assert {agent.call(name).status for name in ("shell_unmapped", "mcp.shell.unmapped")} == {"failed"}
    shell.set("profiles.test", tools=[])
    assert (run(shell, "ls").status, recorded(shell)) == ("denied", [])


def test_a_mark_on_an_argument_that_the_call_lacks_stops_the_call_and_shows_in_its_status(shell):
    shell.set("tools.shell.calls.run", marks={"cmd": "command"})
    result = run(shell, "rm -rf /")
    assert (result.status, result.error_class, recorded(shell)) == ("failed", "Misconfigured", [])
    with shell.assembly() as assembly:
        (office,) = CapabilityResolver(assembly, 120).resolve().workspaces
    (found,) = [each for each in office.capabilities if each.id == "mcp.shell.run"]
    assert (found.status, "'cmd'" in found.reason) == ("unavailable", True)


def test_an_argument_outside_the_schema_cannot_slip_past_a_mark(shell):
    assert (run(shell, "ls", cmd="rm -rf /").error_class, recorded(shell)) == ("InvalidArguments", [])


def test_capability_rules_name_a_call_as_the_server_spells_it(shell):
    shell.set("tools.shell.calls.addPackage", access="write", marks={"spec": "npm_package"}, name="add")
    with shell.agent() as agent:
        assert "PKG005" in agent.call("add", {"spec": "left-pad@1.0.0"}).reasons[0]
        shell.rule("mcp.shell.addPackage", "deny")
        assert agent.call("add", {"spec": "left-pad@1.0.0"}).status == "denied"
        shell.rule("mcp.shell.*", "needs_human")
        held = agent.call("shell_run", {"command": "ls"})
        assert (held.status, recorded(shell)) == ("awaiting_approval", [])
        shell.approve(held.id)
        assert (agent.outcome(held.id).status, recorded(shell)) == ("confirmed", [{"command": "ls"}])


def test_a_tools_error_is_a_failure_unless_the_mapping_makes_it_an_answer(shell):
    assert run(shell, "false").status == "failed"
    shell.set("tools.shell.calls.run", return_errors=True)
    assert run(shell, "false").result["is_error"]


def test_a_servers_own_request_id_and_tool_arguments_reach_it(shell):
    shell.set("tools.shell.calls.ticket", access="write")
    with shell.agent() as agent, connected(build_server(agent)) as (call, _):
        assert call("shell_ticket", request_id="7", tool="saw")["status"] == "confirmed"
        once = [call("shell_run", command="ls", request_id="7").get("error_class") for _ in range(2)]
    assert once == [None, "AlreadyUsed"]
    assert recorded(shell) == [{"request_id": "7", "tool": "saw"}, {"command": "ls"}]


def test_a_server_that_is_down_is_still_listed(shell):
    shell.set("tools.shell", command=[str(shell.folder / "missing")])
    with shell.agent() as agent, connected(build_server(agent)) as (call, list_tools):
        assert list_tools()["shell_run"].description == "Call run on the MCP server shell."
        assert call("shell_run", command="ls")["status"] == "failed"


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"calls": ["run"]}, "give each call a table"),
        ({"calls": {"run": {}}}, "calls.run.access: this key is required"),
        ({"calls": {"run": RUN | {"access": "read"}}}, 'needs access = "write"'),
        ({"calls": {"run": RUN | {"marks": {"command": "shell"}}}}, "'read_path'"),
        ({"calls": {"run": {"access": "read", "mark": {}}}}, "Did you mean 'marks'"),
        ({"calls": {"run": RUN | {"name": "desk_read"}}}, "already belongs"),
        ({"command": [], "url": "http://127.0.0.1:9/mcp"}, "add `folder`"),
    ],
)
def test_a_wrong_mapping_is_a_config_error(shell, table, message):
    shell.set("tools.shell", **table)
    with pytest.raises(ConfigError, match=message):
        shell.assembly().check()


def test_a_client_is_told_when_the_config_has_become_invalid(shell):
    with shell.agent() as agent, connected(build_server(agent)) as (call, list_tools):
        shell.path.write_text("[[")

        with pytest.raises(MCPError, match="run `canarium check`"):
            list_tools()
        assert call("shell_run", command="ls", request_id="a")["error_class"] == "Misconfigured"
    assert recorded(shell) == []
