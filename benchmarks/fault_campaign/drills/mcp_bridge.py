"""MCP tools in front of a Kinto collection. As a script it is a stdio server with two habits of real ones.

It exits unless `initialize` comes first, and its first page of tools ends with an empty cursor.
"""

import json
import os
import sys
from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from urllib.parse import quote, urlsplit

TOOLS = {"add_note": ("title", "body"), "list_notes": ("title",), "delete_note": ("id",)}


def call(url: str, authorization: str, tool: str, given: dict) -> dict:
    """Like many a server, it passes on whatever comes under a 200, and marks no error."""
    method, path, body = "POST", "", json.dumps({"data": given})
    if tool == "list_notes":
        method, path, body = "GET", f"?title={quote(given.get('title', ''))}", None
    if tool == "delete_note":
        method, path, body = "DELETE", f"/{quote(given['id'], safe='')}", None
    connection, text, failed = HTTPConnection(urlsplit(url).netloc), "No answer.", True
    with suppress(OSError, HTTPException):
        headers = {"Authorization": authorization, "Content-Type": "application/json"}
        connection.request(method, f"{urlsplit(url).path}/records{path}", body, headers)
        reply = connection.getresponse()
        text, failed = reply.read().decode(errors="replace"), reply.status >= 300
    connection.close()
    with suppress(ValueError, TypeError, KeyError):
        text = json.dumps(json.loads(text)["data"])
    return {"content": [{"type": "text", "text": text}], "isError": failed}


def _result(method: str, parameters: dict) -> dict:
    if method == "initialize":
        info = {"name": "notes", "version": "1"}
        return {"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}, "serverInfo": info}
    if method == "tools/call":
        return call(os.environ["URL"], os.environ["SECRET"], parameters["name"], parameters["arguments"])
    tools = [
        {
            "name": name,
            "inputSchema": {"type": "object", "properties": {key: {"type": "string"} for key in keys}},
        }
        for name, keys in TOOLS.items()
    ]
    return {"tools": tools[2:]} if parameters.get("cursor") == "" else {"tools": tools[:2], "nextCursor": ""}


if __name__ == "__main__":
    for number, message in enumerate(map(json.loads, sys.stdin)):
        if number == 0 and message["method"] != "initialize":
            sys.exit("expected initialize")
        if "id" in message:
            result = _result(message["method"], message.get("params") or {})
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
