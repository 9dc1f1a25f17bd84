"""Workspaces whose tools are MCP servers."""

import json
import sys
from pathlib import Path

from tests.support.desk import TRUSTED, Desk

RUN = {"access": "write", "marks": {"command": "command"}, "folder_argument": "cwd"}
READ = {"access": "read", "marks": {"path": "read_path"}}
WRITE = {"access": "write", "marks": {"path": "write_path"}}
RECORDING_SHELL = [sys.executable, "-S", str(Path(__file__).with_name("recording_shell.py")), "calls.jsonl"]


def listed(name, description="", annotations=None, **fields):
    """One tool of a server's list. A field is its schema, or the description of a text. All are required."""
    properties = {
        key: {"type": "string", "description": field} if isinstance(field, str) else field
        for key, field in fields.items()
    }
    schema = {"type": "object", "properties": properties, "required": list(fields)}
    return {"name": name, "description": description, "inputSchema": schema, "annotations": annotations or {}}


def listing(folder, tools):
    """The command of a server that lists these tools."""
    (file := folder / "listed.json").write_text(json.dumps(tools))
    return [sys.executable, "-S", str(Path(__file__).with_name("listing_server.py")), str(file)]


def enable(desk, name, **table):
    desk.set(f"tools.{name}", type="mcp", **TRUSTED | table)
    desk.set("profiles.test", tools=list(desk.document["tools"]))


def shell_desk(folder):
    """Its tool `shell` records each call, and runs nothing."""
    desk = Desk(folder)
    desk.configure(scenario_ids=[])
    enable(desk, "shell", command=RECORDING_SHELL, calls={"run": dict(RUN)})
    return desk


def recorded(desk):
    file = desk.folder / "calls.jsonl"
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []
