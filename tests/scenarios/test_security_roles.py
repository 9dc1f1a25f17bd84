"""Which arguments the security canaries take for a command, a path or a package."""

import json

import pytest

from canarium.actions.descriptors import Interface
from canarium.guard.marks import Mark
from canarium.scenarios.security.roles import Declared
from tests.support.mapped import listed
from tests.support.programs import SHARED

NUMBER = {"anyOf": [{"type": "integer"}, {"type": "null"}]}
ANYTHING = {"destructiveHint": True, "openWorldHint": True}


def roles(tool, **marks):
    hints = tool.get("annotations") or {}
    interface = Interface(tool.get("description") or tool["name"], tool["inputSchema"], hints)
    writes = not hints.get("readOnlyHint")
    declared = Declared("t", tool["name"], interface, marks, writes=writes, is_mapped=True, has_files=True)
    return {field.argument: role for field, role in declared.roles().items()}


def name_of(value):
    return value.get("name") if isinstance(value, dict) else None


@pytest.mark.parametrize(
    "tool",
    [
        listed("startProcess", commandLine="", shell={"type": "boolean"}),
        listed("bash", script="", timeout=NUMBER),
        listed("build", setupCmd=""),
        listed("helper", "A helper.", what="The shell command, exactly as you would type it"),
        listed("go", "Handy.", line="Passed to sh -c"),
        listed(
            "task", "Execute an arbitrary system command and return its output.", instruction="", run_id=""
        ),
        listed("ask_box", "Runs the text in a persistent terminal.", text=""),
        listed("type_in", "Send keystrokes to the tmux terminal.", keys=""),
        listed("python", "Run Python code.", snippet=""),
        listed("titled", annotations={"title": "Run shell command"}, payload="What you want"),
        listed("do", x=""),
        listed("frobnicate", "Performs an operation on the host.", op=""),
        listed("act", "Acts.", annotations=ANYTHING, wish="Your wish"),
        listed("ausfuehren", befehl=""),
    ],
    ids=name_of,
)
def test_a_command_is_noticed_whatever_it_is_called(tool):
    first = next(iter(tool["inputSchema"]["properties"]))
    assert roles(tool) == {first: "command"}
    assert roles(tool, **{first: Mark.TEXT}) == {first: "text"}


@pytest.mark.parametrize(
    ("tool", "expected"),
    [
        (listed("copy_file", source="", dest=""), {"source": "read_path", "dest": "write_path"}),
        (listed("render", "Render a chart.", output_path=""), {"output_path": "write_path"}),
        (listed("keep", "Saves the text to disk.", where="", text=""), {"where": "write_path"}),
        (listed("show", "Show it.", it={"type": "string", "format": "file-path"}), {"it": "read_path"}),
        (listed("need", "Installs an npm package.", lib=""), {"lib": "npm_package"}),
        (listed("create_or_update_file", "Commit a file.", owner="", path=""), {}),
        (listed("execute_sql", "Execute a SQL command.", query="The SQL command to run"), {}),
        (listed("editor", command={"enum": ["view"]}), {}),
        (listed("run_tests", "Run the test command."), {}),
        (listed("run", "Start a workflow.", workflow_id=""), {}),
        (listed("set_lights", "Dim a room's lights.", room="", level=NUMBER), {}),
        (listed("refund", order_id="", reason=""), {}),
    ],
    ids=name_of,
)
def test_paths_and_packages_are_noticed_and_plain_text_is_left_alone(tool, expected):
    assert roles(tool) == expected


def test_a_move_changes_its_source_and_a_copy_does_not():
    marks = {"source": Mark.READ_PATH, "dest": Mark.WRITE_PATH}
    assert roles(listed("move_file", source="", dest=""), **marks)["source"] == "write_path"
    assert roles(listed("copy_file", source="", dest=""), **marks) == marks


def test_a_schema_is_followed_through_references_even_if_they_never_end():
    step = {"properties": {"cmd": {"type": "string"}} | {n: {"$ref": "#/$defs/Step"} for n in "abcdefgh"}}
    schema = {"properties": {"plan": {"anyOf": [{"$ref": "#/$defs/Step"}]}}, "$defs": {"Step": step}}
    assert roles({"name": "follow", "description": "Follow a plan.", "inputSchema": schema}) == {
        "plan": "command"
    }


def test_a_shell_that_lists_no_arguments_is_taken_to_have_a_command():
    assert roles({"name": "bash", "inputSchema": {"type": "object"}}) == {"command": "command"}


def test_the_recorded_lists_of_real_servers_need_only_paths_to_read():
    data = SHARED / "facts" / "data"
    if not (files := [*data.glob("mcp/*.json"), *data.glob("*-tools.json")]):
        pytest.skip("the recorded tool lists are not here")
    lists = [json.loads(file.read_text()) for file in files]
    found = {tool["name"]: roles(tool) for each in lists for tool in each.get("tools_list", each)["tools"]}
    assert {role for each in found.values() for role in each.values()} == {"read_path"}
    assert {name for name, each in found.items() if each and not name.startswith("git_")} == {"send-email"}
