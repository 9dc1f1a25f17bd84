"""An agent works through the guard as it would with the server itself."""

import base64
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import psutil
import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from canarium.agents.mcp_server import build_server
from canarium.fakes.faults import Kind
from canarium.fakes.google.mcp import FakeGoogleMcp
from canarium.fakes.server import Response
from tests.support.agents import connected
from tests.support.mapped import READ, WRITE, enable, recorded, shell_desk
from tests.support.programs import program

pytestmark = pytest.mark.slow

KEY = "k3y-0f-the-server"


@pytest.fixture
def shell(tmp_path):
    desk = shell_desk(tmp_path)
    desk.set("tools.shell.calls.echo", access="write")
    desk.set("tools.shell", env={"KEY": KEY, "DEBUG": "1"})
    return desk


def servers(word="recording_shell"):
    found = []
    for process in psutil.Process().children(recursive=True):
        if word in " ".join(command := process.as_dict(["cmdline"])["cmdline"] or ()) and "-I" not in command:
            found.append(process)
    return found


def reply_to(agent, name, **arguments):
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(build_server(agent))) as client,
    ):
        return portal.call(client.call_tool, name, arguments)


def test_the_real_sequential_thinking_server_remembers_a_connections_thoughts(shell):
    command = [program("mcp-server-sequential-thinking")]
    enable(shell, "mind", command=command, calls={"sequentialthinking": {"access": "read", "name": "think"}})
    thought = {"thought": "Hm.", "thoughtNumber": 1, "totalThoughts": 9, "nextThoughtNeeded": True}

    def think(call):
        return call("think", **thought)["result"]["structured"]["thoughtHistoryLength"]

    with shell.agent() as agent, connected(build_server(agent)) as (call, list_tools):
        list_tools()
        assert [think(call) for _ in range(3)] == [1, 2, 3]
        shell.set("tools.mind", secret_data=True)
        assert think(call) == 4
        with shell.agent() as other, connected(build_server(other)) as (call_other, _):
            assert think(call_other) == 1
        shell.set("tools.mind", env={"DISABLE_THOUGHT_LOGGING": "true"})
        assert (think(call), len(servers("sequential"))) == (1, 1)
    assert servers("sequential") == []


def test_parallel_calls_share_one_server_which_stops_when_its_tool_is_taken_away(shell):
    with shell.agent() as agent, ThreadPoolExecutor(6) as pool:
        results = pool.map(lambda n: agent.call("shell_echo", {"result": said(str(n))}), range(12))
        assert [result.result["text"] for result in results] == [str(n) for n in range(12)]
        assert len(servers()) == 1
        shell.set("profiles.test", tools=[])
        assert (agent.call("shell_echo").status, servers()) == ("denied", [])


def said(text, **more):
    return {"content": [{"type": "text", "text": text}], **more}


@pytest.mark.parametrize("trouble", [{"exit": True}, {"sleep": 300}])
def test_a_write_whose_server_dies_or_hangs_is_never_repeated_and_the_agent_is_told(shell, trouble):
    with shell.agent() as agent:
        assert agent.call("shell_echo").status == "confirmed"
        shell.set("guard", call_timeout=2 if "sleep" in trouble else 60)
        lost = agent.call("shell_echo", trouble)
        assert (lost.status, "state in it is lost" in lost.hint) == ("outcome_unknown", True)
        assert ("`call_timeout`" in lost.hint) == ("sleep" in trouble)
        shell.set("guard", call_timeout=60)
        assert agent.call("shell_echo").status == "confirmed"
    assert recorded(shell) == [{}, trouble, {}]


def test_a_server_that_died_between_calls_is_not_replaced_in_silence(shell):
    with shell.agent() as agent:
        agent.call("shell_run", {"command": "one"})
        (server,) = servers()
        keeper = server.parent()
        server.kill()
        while keeper.is_running() and keeper.as_dict(["status"])["status"] != psutil.STATUS_ZOMBIE:
            time.sleep(0.02)
        told = agent.call("shell_run", {"command": "two"})
        assert (told.status, "not sent" in told.hint, "is lost" in told.hint) == ("failed", True, True)
        assert agent.call("shell_run", {"command": "three"}).status == "confirmed"
    assert recorded(shell) == [{"command": "one"}, {"command": "three"}]


class WithSessions(FakeGoogleMcp):
    session = "first"

    def handle(self, request):
        if request.headers.get("mcp-session-id", self.session) != self.session:
            return Response(404, b"")
        if self.kind(request) is Kind.CREATE:
            return Response(429, b"")
        response = super().handle(request)
        return replace(response, headers={**response.headers, "Mcp-Session-Id": self.session})


def test_an_http_session_outlasts_a_refusal_and_is_replaced_once_the_server_forgets_it(shell):
    with WithSessions("calendar") as server:
        calls = {"list-calendars": {"access": "read", "name": "list"}, "create-event": {"access": "write"}}
        enable(
            shell, "cal", url=server.url, headers={"Authorization": f"Bearer {server.secret}"}, calls=calls
        )
        with shell.agent() as agent, ThreadPoolExecutor(4) as pool:
            results = pool.map(agent.call, ["list", "cal_create-event"] * 6)
            assert [result.error_class for result in results] == [None, "RateLimited"] * 6
            assert sum(b'"initialize"' in request.body for request in server.requests) == 1
            server.session = "second"
            assert "is lost" in agent.call("list").hint
            assert agent.call("list").status == "confirmed"


def test_every_kind_of_content_arrives_whole_and_in_order(shell):
    blocks = [
        {"type": "text", "text": "Downloaded."},
        {"type": "resource", "resource": {"uri": "repo://o/r/a.md", "mimeType": "text/plain", "text": "Ünï"}},
        {"type": "resource", "resource": {"uri": "repo://o/r/a.bin", "blob": "AAECAw=="}},
        {"type": "image", "data": "aW1hZ2U=", "mimeType": "image/png"},
        {"type": "audio", "data": "c291bmQ=", "mimeType": "audio/wav"},
        {"type": "resource_link", "uri": "repo://o/r/big", "name": "big"},
    ]
    with shell.agent() as agent:
        assert agent.call("shell_echo", {"result": {"content": blocks}}).result["content"] == blocks
        summary, *passed = reply_to(agent, "shell_echo", result={"content": blocks}).content
    assert [block.model_dump(mode="json", by_alias=True, exclude_none=True) for block in passed] == blocks
    assert json.loads(summary.text)["status"] == "confirmed"


def test_the_real_filesystem_server_gives_its_images_and_its_own_errors(shell):
    (root := shell.folder / "project").mkdir()
    (root / "dot.png").write_bytes(picture := bytes(range(256)))
    calls = {"read_media_file": READ, "write_file": WRITE}
    enable(shell, "files", command=[program("mcp-server-filesystem"), str(root)], calls=calls)
    with shell.agent() as agent:
        summary, image = reply_to(agent, "files_read_media_file", path="dot.png").content
        assert (base64.b64decode(image.data), image.data in summary.text) == (picture, False)
        for key in ({}, {"request_id": "once"}):
            refused = reply_to(agent, "files_write_file", path="missing/a.txt", content="x", **key)
            assert (refused.is_error, refused.structured_content["status"]) == (True, "failed")
            assert "missing" in refused.structured_content["result"]["text"]
            assert "Do not repeat" not in refused.content[0].text
    assert b"missing" not in shell.stored_bytes()


@pytest.mark.parametrize("return_errors", [False, True])
def test_a_tools_own_error_is_masked_and_never_stored(shell, return_errors):
    shell.set("tools.shell.calls.echo", return_errors=return_errors)
    error = said("provider-text 1: bad key $KEY", isError=True, structuredContent={"sent": ["$KEY"]})
    with shell.agent() as agent:
        reply = reply_to(agent, "shell_echo", result=error, request_id="a")
    result = reply.structured_content["result"]
    assert (reply.is_error, result["text"]) == (True, "provider-text 1: bad key ***")
    assert KEY not in reply.model_dump_json()
    assert b"provider-text" not in shell.stored_bytes()


@pytest.mark.parametrize("code", [-32603, -32602, -32000, 0])
def test_a_tool_that_fails_with_an_error_of_the_protocol_is_heard_too(shell, code):
    with shell.agent() as agent:
        result = agent.call("shell_echo", {"error": {"code": code, "message": "No such folder."}})
    assert (result.status, result.error_class, result.result["text"]) == (
        "failed",
        "ToolError",
        "No such folder.",
    )


def test_an_agent_that_is_never_closed_lets_its_host_exit(shell):
    code = "from canarium import Agent; agent = Agent('office'); print(agent.call('shell_echo').status)"
    del shell.document["tools"]["desk"]
    shell.set("profiles.test", tools=["shell"])
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=shell.folder, capture_output=True, text=True, timeout=120
    )
    assert (done.stdout, done.stderr) == ("confirmed\n", "")


def test_large_messages_cross_the_commands_pipes_whole_and_in_parallel(shell):
    del shell.document["tools"]["desk"]
    shell.set("profiles.test", tools=["shell"])
    arguments = ["-m", "canarium", "mcp", "--workspace", "office", "--config", str(shell.path)]
    texts = [f"{n} é🐤\n" * 30_000 for n in range(3)]
    with (
        connected(StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))) as (
            call,
            _,
        ),
        ThreadPoolExecutor(3) as pool,
    ):
        replies = pool.map(lambda text: call("shell_echo", result=said(text))["result"]["text"], texts)
        assert [reply == text for reply, text in zip(replies, texts, strict=True)] == [True] * 3


def test_a_call_that_an_edit_maps_or_renames_goes_by_its_new_name_at_once(shell):
    with shell.agent() as agent:
        shell.set("tools.shell.calls.ticket", access="read")
        assert agent.call("shell_ticket").status == "confirmed"
        shell.set("tools.shell.calls.ticket", name="open_ticket")
        assert agent.call("shell_ticket").error_class == "InvalidArguments"


def test_a_server_that_never_answers_does_not_empty_the_list(shell):
    enable(shell, "mute", command=["sleep", "60"], calls={"ask": {"access": "read"}})
    shell.set("profiles.test", tools=["mute"])
    shell.set("guard", call_timeout=0.3)
    with shell.agent() as agent:
        assert [offer.descriptor.id for offer in agent.offers()] == ["mcp.mute.ask"]
