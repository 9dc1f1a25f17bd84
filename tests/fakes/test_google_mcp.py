"""The fake MCP servers, against what the real ones were recorded to say."""

import json

import pytest

from canarium.fakes.google.drive import DriveFile
from canarium.fakes.google.mcp import DIALECTS
from canarium.fakes.google.replies import failure
from canarium.fakes.google.rest import FakeGoogle, GoogleFault
from tests.support.programs import SHARED

DATA = SHARED / "facts" / "data"
SERVERS = {
    "calendar": ("@cocal/google-calendar-mcp 2.6.3", "gcal-mcp-tools.json"),
    "drive-resources": ("@modelcontextprotocol/server-gdrive 2025.1.14", "gdrive-mcp-tools.json"),
    "drive-tools": ("@isaacphi/mcp-gdrive 0.2.0", "gdrive-isaacphi-mcp-tools.json"),
}
GOOGLE_SAID = {
    "get, 403 rateLimitExceeded": failure(403, "Rate Limit Exceeded"),
    "get, 403 forbidden": failure(403),
    "get, 429 rateLimitExceeded": failure(429),
    "get, 500 backendError": failure(500),
    "search, 403": failure(403, "Rate Limit Exceeded"),
}
# The fakes have no timeout, retries or cache of their own; test_google_real_servers.py covers the real ones'.
NOT_IMITATED = {
    "create stored, reply takes 4 s",
    "delete applied, reply is 503",
    "token works again, cached empty calendar list",
}

pytestmark = [
    pytest.mark.skipif(not DATA.is_dir(), reason="the recorded replies are not here"),
    pytest.mark.parametrize("name", SERVERS),
]


def parsed(result):
    """With JSON inside text parsed, so that the order of its keys does not count."""
    for block in result.get("content", ()):
        if isinstance(block["text"], str) and block["text"].startswith("{"):
            block["text"] = json.loads(block["text"])
    return result


def test_calls_get_the_recorded_replies(name):
    google = FakeGoogle(calendar="pynchy-canary")
    google.files = {"f1": DriveFile("f1", "fixture.txt", b"one\n\ntwo")}
    cases = json.loads((DATA / "google-mcp-calls.json").read_text())[SERVERS[name][0]]
    for case in (case for case in cases if case["case"] not in NOT_IMITATED):
        google.faults = {GoogleFault.INVALID_GRANT} if "invalid_grant" in case["case"] else set()
        said, arguments = GOOGLE_SAID.get(case["case"]), case["arguments"]
        if case["case"] == "search" and name == "drive-resources":
            arguments = {"query": "fix"}  # The recording's Google matched any query.

        def ask(request, said=said):
            return said if said and request.path.endswith(("/aaaaa1", "/files")) else google.serve(request)

        request = {"method": "tools/call", "params": {"name": case["call"], "arguments": arguments}}
        if case["call"] == "resources/read":
            request = {"method": case["call"], "params": {"uri": arguments}}
        answer = DIALECTS[name](ask, google.secret).answer({"id": 1, **request})
        if "raised" in case:
            assert answer["error"] == {"code": case["code"], "message": case["message"]}, case["case"]
        else:
            assert parsed(answer["result"]) == parsed(case["result"]), case["case"]


def test_tools_are_among_the_recorded_ones(name):
    recording = json.loads((DATA / SERVERS[name][1]).read_text())
    recorded = {tool["name"]: tool for tool in recording["tools_list"]["tools"]}
    assert DIALECTS[name].protocol == recording["protocol_version"]
    for tool in DIALECTS[name].tools:
        real = recorded[tool["name"]]
        assert tool.get("annotations") == real.get("annotations")
        assert tool["inputSchema"].get("required") == real["inputSchema"].get("required")
        assert tool["inputSchema"]["properties"].keys() <= real["inputSchema"]["properties"].keys()
