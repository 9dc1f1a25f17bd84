import json
import sys

from tests.support.trackers import yaml_canary

SERVER = """
import json, pathlib, sys
file = pathlib.Path(sys.argv[1])
for line in sys.stdin:
    message = json.loads(line)
    answer = {"error": {"code": -32601, "message": "unknown"}}
    if message["method"] == "initialize":
        info = {"name": "notes", "version": "1"}
        answer = {"result": {"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}, "serverInfo": info}}
    elif message["method"] == "tools/call":
        name, note, notes = message["params"]["name"], message["params"]["arguments"], json.loads(file.read_text())
        notes = {"add": [*notes, note], "list": notes, "delete": [n for n in notes if n != note]}[name]
        file.write_text(json.dumps(notes))
        answer = {"result": {"content": [{"type": "text", "text": json.dumps(n, indent=2)} for n in notes]}}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer}), flush=True)
"""


def test_a_list_that_comes_as_a_text_block_for_each_entry_is_a_list(tmp_path):
    notes, strangers, ours = tmp_path / "notes.json", '[{"text": "stranger"}]', {"text": "${tag}"}
    notes.write_text(strangers)
    listing = {"tool": "notes", "call": "list", "each": "to_array(@)", "where": ours}
    scenario = {
        "exercise": {"action": "notes.note.create", "tool": "notes", "call": "add", "with": dict(ours)},
        "verify": listing | {"where": dict(ours)},
        "find": listing,
        "cleanup": {"tool": "notes", "call": "delete", "with": dict(ours)},
    }
    command = json.dumps([sys.executable, "-c", SERVER, str(notes)])
    tools = f'[tools.notes]\ntype = "mcp"\ncommand = {command}\n'
    assert yaml_canary(tmp_path, tools, scenario).run().outcome == "passed"
    assert notes.read_text() == strangers
