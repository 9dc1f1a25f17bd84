"""Google Drive through either of two MCP servers, which answer in prose."""

import re

from canarium.clients.mcp import McpClient
from canarium.errors import ActionError, AuthenticationFailed, Misconfigured, RateLimited, UnexpectedReply
from canarium.providers.google import hints
from canarium.providers.google.models import File, FileContent, Search
from canarium.providers.google.wire import as_text

MAX_PAGES = 10

_URI = "gdrive:///"
_REFERENCE_PAGE_SIZE = 10
_MORE = "\n\nMore results available. Use pageToken: "
_NAME_AND_TYPE = r"(?P<name>.+) \((?P<type>[\w.+-]+/[^\s()]+)\)"


class ToolDrive:
    """@isaacphi/mcp-gdrive."""

    def __init__(self, client: McpClient) -> None:
        self._client = client

    def search(self, query: str, until: str | None) -> Search:
        found: list[File] = []
        arguments = {"query": query, "pageSize": 100}
        for _ in range(MAX_PAGES):
            text = self._client.call_tool("gdrive_search", arguments, explain=_explain).ok().text
            listing, _more, token = text.partition(_MORE)
            found += _files(listing, rf"(?P<id>[\w-]+) {_NAME_AND_TYPE}")
            if not token or any(file.id == until for file in found):
                break
            arguments["pageToken"] = token
        return Search(found, not token)

    def read(self, file_id: str) -> FileContent:
        text = self._client.call_tool("gdrive_read_file", {"fileId": file_id}, explain=_explain).ok().text
        if not (heading := re.match(r"Contents of .+:\n\n", text)):
            raise UnexpectedReply(detail=text)
        content = text[heading.end() :].removeprefix("\ufeff")
        # The server prints JavaScript's word for a file that is empty.
        return FileContent(file_id, "" if content == "undefined" else content)


class ResourceDrive:
    """@modelcontextprotocol/server-gdrive."""

    def __init__(self, client: McpClient) -> None:
        self._client = client

    def search(self, query: str, until: str | None) -> Search:
        text = self._client.call_tool("search", {"query": query}, explain=_explain).ok().text
        found = _files(text, _NAME_AND_TYPE)
        return Search(
            self._identify(found, until) if until and found else found, len(found) < _REFERENCE_PAGE_SIZE
        )

    def read(self, file_id: str) -> FileContent:
        parts = self._client.read_resource(_URI + file_id, explain=_explain)
        if len(parts) != 1 or not parts[0].mime_type:
            raise UnexpectedReply(detail=repr(parts))
        return FileContent(file_id, as_text(parts[0].data, parts[0].mime_type))

    def _identify(self, found: list[File], file_id: str) -> list[File]:
        """This search gives no IDs. It has found a file only if it has found all files of that name and type."""
        listed = {
            resource.uri.removeprefix(_URI): File(None, resource.name, resource.mime_type or "")
            for resource in self._client.list_resources(explain=_explain)
        }
        wanted = listed.get(file_id)
        if wanted and found.count(wanted) >= list(listed.values()).count(wanted):
            found[found.index(wanted)] = File(file_id, wanted.name, wanted.mime_type)
        return found


def drive_on(client: McpClient) -> ToolDrive | ResourceDrive:
    tools = {tool.name: tool for tool in client.list_tools()}
    if {"gdrive_search", "gdrive_read_file"} <= tools.keys():
        return ToolDrive(client)
    # Many servers have a `search`, and none of the others may be sent the query.
    if "search" in tools and "google drive" in tools["search"].description.lower():
        return ResourceDrive(client)
    raise Misconfigured(hints.NOT_A_DRIVE_SERVER, detail=f"Its tools: {sorted(tools)}")


def _files(listing: str, pattern: str) -> list[File]:
    heading, *lines = listing.rstrip("\n").split("\n")
    matches = [match.groupdict() for line in lines if (match := re.fullmatch(pattern, line))]
    if heading != f"Found {len(lines)} files:" or len(matches) != len(lines):
        raise UnexpectedReply(detail=listing)
    return [File(match.get("id"), match["name"], match["type"]) for match in matches]


def _explain(code: int, message: str) -> ActionError | None:
    if "invalid_grant" in message:
        return AuthenticationFailed(hints.INVALID_GRANT, detail=message)
    if code == 403 and re.search(r"(?i)limit exceeded|quota", message):
        return RateLimited(detail=message)
    return Misconfigured(hints.NO_SUCH_FILE, detail=message) if code == 404 else None
