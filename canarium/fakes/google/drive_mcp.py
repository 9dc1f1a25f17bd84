"""The two Drive MCP servers. Neither sends the flags that shared drives need."""

import base64
from typing import ClassVar
from urllib.parse import quote

from canarium.fakes.google.dialect import Dialect, Json, RpcError, text_result, tool

_FILES = "/drive/v3/files"
_URI = "gdrive:///"
_SEARCH = "Search for files in Google Drive"


class _Drive(Dialect):
    def other(self, method: str, params: Json) -> Json:
        if method == "resources/read":
            return {"contents": [{"uri": params["uri"], **self._resource(params["uri"].removeprefix(_URI))}]}
        if method != "resources/list":
            return super().other(method, params)
        page = self.get(_FILES, {"pageSize": 10, "pageToken": params.get("cursor")})
        resources = [
            {"uri": _URI + file["id"], "name": file["name"], "mimeType": file["mimeType"]}
            for file in page.get("files", [])
        ]
        return {"resources": resources} | (
            {"nextCursor": page["nextPageToken"]} if "nextPageToken" in page else {}
        )

    def _resource(self, file_id: str) -> Json:
        return self._download(file_id)[1]

    def _download(self, file_id: str) -> tuple[str, Json]:
        path = f"{_FILES}/{quote(file_id)}"
        file = self.get(path)
        name, mime_type = file.get("name", file_id), file.get("mimeType", "application/octet-stream")
        if mime_type.startswith("application/vnd.google-apps"):
            exported = self.fetch("GET", f"{path}/export", {"mimeType": "text/markdown"})
            return name, {"mimeType": "text/markdown", "text": exported.decode()}
        data = self.fetch("GET", path, {"alt": "media"})
        if mime_type.startswith("text/"):
            return name, {"mimeType": mime_type, "text": data.decode()}
        return name, {"mimeType": mime_type, "blob": base64.b64encode(data).decode()}

    def _search(self, q: str, arguments: Json, line: str, **query: object) -> tuple[str, str | None]:
        escaped = arguments["query"].replace("\\", "\\\\").replace("'", "\\'")
        page = self.get(_FILES, {"q": q.format(escaped), "pageSize": arguments.get("pageSize", 10), **query})
        lines = [line.format(**file) for file in page.get("files", [])]
        listing = "\n".join(lines) if "files" in page else "undefined"
        return f"Found {len(lines)} files:\n{listing}", page.get("nextPageToken")


class ResourceDriveDialect(_Drive):
    """@modelcontextprotocol/server-gdrive."""

    tools: ClassVar[list[Json]] = [tool("search", _SEARCH, "query")]

    def call(self, name: str, arguments: Json) -> Json:
        if name != "search":
            raise RpcError(-32603, "Tool not found")
        text, _ = self._search("fullText contains '{}'", arguments, "{name} ({mimeType})")
        return text_result(text, isError=False)


class ToolDriveDialect(_Drive):
    """@isaacphi/mcp-gdrive."""

    tools: ClassVar[list[Json]] = [
        tool("gdrive_search", _SEARCH, "query", {"pageToken": "string", "pageSize": "number"}),
        tool("gdrive_read_file", "Read contents of a file from Google Drive", "fileId"),
    ]

    def call(self, name: str, arguments: Json) -> Json:
        if name == "gdrive_search":
            q, line = "(name contains '{}') and trashed = false", "{id} {name} ({mimeType})"
            text, token = self._search(q, arguments, line, pageToken=arguments.get("pageToken"))
            text += f"\n\nMore results available. Use pageToken: {token}" if token else ""
        elif name == "gdrive_read_file":
            title, content = self._download(arguments["fileId"])
            text = f"Contents of {title}:\n\n{content.get('text') or content.get('blob', 'undefined')}"
        else:
            raise RpcError(-32603, "Tool not found")
        return text_result(text, isError=False, _meta={})

    def _resource(self, file_id: str) -> Json:
        content = super()._resource(file_id)
        return content | ({"text": content["text"].split("\n\n")[0]} if "text" in content else {})
