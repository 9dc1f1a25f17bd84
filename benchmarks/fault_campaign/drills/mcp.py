"""The canary reaches Kinto through an MCP server, which reaches it through the proxy."""

import sys
import threading
from functools import partial

import uvicorn
from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult

from benchmarks.fault_campaign.drills import mcp_bridge
from benchmarks.fault_campaign.drills.episode import BY_LISTING, drill
from canarium.ports import free_port
from tests.support.prefect_servers import eventually


def over_http(e, *, only_sse=False, **tls):
    """With the MCP SDK's own server."""
    server = MCPServer("notes", log_level="CRITICAL")
    call = partial(mcp_bridge.call, e.tool["url"], e.place.authorization)
    tools = {
        "add_note": lambda title, body: CallToolResult(**call("add_note", {"title": title, "body": body})),
        "list_notes": lambda title: CallToolResult(**call("list_notes", {"title": title})),
        "delete_note": lambda id: CallToolResult(**call("delete_note", {"id": id})),
    }
    for name, tool in tools.items():
        server.tool(name=name)(tool)
    app, port = server.sse_app() if only_sse else server.streamable_http_app(), free_port()
    options = {"log_config": None, "log_level": "critical", "timeout_graceful_shutdown": 1}
    running = uvicorn.Server(uvicorn.Config(app, port=port, **options, **tls))
    (thread := threading.Thread(target=running.run, daemon=True)).start()
    e.stack.callback(thread.join)
    e.stack.callback(setattr, running, "should_exit", True)
    eventually(lambda: running.started)
    url = f"http{'s' * bool(tls)}://127.0.0.1:{port}/{'sse' if only_sse else 'mcp'}"
    _use(e, url=url, headers={"X-Password": e.place.secret})  # Canarium can mask only what it is given.


def _over_stdio(e, *arguments):
    environment = {"URL": e.tool["url"], "SECRET": e.place.authorization, "PASSWORD": e.place.secret}
    _use(e, command=[sys.executable, "-I", "-S", *arguments], env=environment)


def _use(e, **table):
    note = {"title": "${tag}", "body": "Canary"}
    listing = {"tool": "service", "call": "list_notes", "with": {"title": "${tag}"}, "each": "to_array(@)"}
    e.harness.document["tools"]["service"] = {"type": "mcp", **table}
    e.scenario = {
        "exercise": {"action": "notes.note.create", "tool": "service", "call": "add_note", "with": note},
        "verify": listing | {"where": note},
        "find": listing | {"where": {"title": "${tag}"}, "capture": {"id": "id"}, "within": "0.3s"},
        "cleanup": {"tool": "service", "call": "delete_note", "with": {"id": "${id}"}},
    }
    e.load()


@drill(BY_LISTING, is_long=True)
def mcp_server_exits_unless_initialize_comes_first(e):
    _over_stdio(e, mcp_bridge.__file__)
    for _ in range(2):
        e.runs_to("passed")


@drill(BY_LISTING)
def mcp_server_speaks_only_sse(e):
    over_http(e, only_sse=True)
    e.recovers()


@drill(BY_LISTING)
def mcp_server_has_a_private_authority(e):
    certificate = e.harness.folder / "server.pem"
    e.authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(certificate)
    over_http(e, ssl_certfile=certificate)
    e.tool["ca_file"] = "ca.pem"
    e.load()
    e.recovers()


@drill(BY_LISTING, is_long=True)
def mcp_server_sends_an_empty_cursor(e):
    _over_stdio(e, mcp_bridge.__file__)
    e.harness.configure(scenario_files=[], scenario_ids=[])  # What a scenario does already is not drafted.
    done = e.command("init", "--mcp", "service")
    e.harness.configure(scenario_files=[e.scenario_file.name], scenario_ids=[e.scenario_id])
    drafts = "".join(file.read_text() for file in e.harness.folder.glob("service*.yaml"))
    e.expect("delete_note" in drafts, f"a draft with the tool of the second page: {done.stdout}")
    e.harness.advance(minutes=1)


@drill(BY_LISTING, is_long=True)
def mcp_server_crashes_under_init(e):
    table, scenario = e.tool, e.scenario
    _over_stdio(e, "-c", "import os, sys; sys.exit('no database for ' + os.environ['SECRET'])")
    done = e.command("init", "--mcp", "service")
    e.expect("no database for ***" in done.stdout, f"its last words, masked: {done.stdout}")
    e.harness.document["tools"]["service"], e.scenario = table, scenario
    e.load()
