"""What the fake MCP servers share: JSON-RPC on one side, and Google's REST API on the other."""

import json
from collections.abc import Callable, Mapping
from typing import Any, ClassVar
from urllib.parse import urlencode

from canarium.fakes.server import Request, Response

Json = dict[str, Any]


class RpcError(Exception):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


class Dialect:
    """One MCP server's behaviour. Like the real ones, it keeps no events or files of its own."""

    protocol: ClassVar[str] = "2024-11-05"
    capabilities: ClassVar[Json] = {"tools": {}, "resources": {}}
    tools: ClassVar[list[Json]]

    def __init__(self, google: Callable[[Request], Response], refresh_token: str) -> None:
        self._google = google
        self._refresh_token = refresh_token
        self._access_token = ""

    def call(self, name: str, arguments: Json) -> Json:
        raise NotImplementedError

    def other(self, method: str, params: Json) -> Json:
        raise RpcError(-32601, "Method not found")

    def answer(self, message: Json) -> Json | None:
        """The response to a JSON-RPC message, or None for a notification."""
        if "id" not in message:
            return None
        try:
            outcome: Json = {"result": self._result(message["method"], message.get("params") or {})}
        except RpcError as error:
            outcome = {"error": {"code": error.code, "message": error.message}}
        return {"jsonrpc": "2.0", "id": message["id"], **outcome}

    def _result(self, method: str, params: Json) -> Json:
        if method == "initialize":
            info = {"name": type(self).__name__, "version": "1"}
            return {"protocolVersion": self.protocol, "capabilities": self.capabilities, "serverInfo": info}
        if method == "tools/list":
            return {"tools": self.tools}
        if method == "tools/call":
            return self.call(params["name"], params.get("arguments") or {})
        return self.other(method, params)

    def fetch(
        self, method: str, path: str, query: Mapping[str, object] = {}, body: Json | None = None
    ) -> bytes:
        """Ask Google. A failure is an `RpcError` whose code is the HTTP status."""
        if not self._access_token:
            form = urlencode({"grant_type": "refresh_token", "refresh_token": self._refresh_token})
            token = self._send(Request("POST", "/token", {}, form.encode()))
            self._access_token = json.loads(token)["access_token"]
        target = f"{path}?{urlencode({key: value for key, value in query.items() if value is not None})}"
        headers = {"authorization": f"Bearer {self._access_token}"}
        return self._send(Request(method, target, headers, json.dumps(body).encode() if body else b""))

    def get(self, path: str, query: Mapping[str, object] = {}) -> Json:
        try:
            return dict(json.loads(self.fetch("GET", path, query)))
        except ValueError:  # The real servers take a page that is not JSON for an object with no fields.
            return {}

    def _send(self, request: Request) -> bytes:
        response = self._google(request)
        if response.status >= 400:
            error = json.loads(response.body)["error"]
            raise RpcError(response.status, error if isinstance(error, str) else error["message"])
        return response.body


def tool(
    name: str, description: str, required: str = "", optional: Mapping[str, str] = {}, **extra: object
) -> Json:
    types = dict.fromkeys(required.split(), "string") | dict(optional)
    schema: Json = {"type": "object", "properties": {key: {"type": kind} for key, kind in types.items()}}
    schema |= {"required": required.split()} if required else {}
    return {"name": name, "description": description, "inputSchema": schema, **extra}


def text_result(text: str, **extra: object) -> Json:
    return {"content": [{"type": "text", "text": text}], **extra}
