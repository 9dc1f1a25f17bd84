"""The part of Drive's REST API that reads."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from canarium.fakes.google.replies import failure, page
from canarium.fakes.server import Response, json_response

_TERM = re.compile(r"(name|fullText) contains '((?:[^'\\]|\\.)*)'")


@dataclass
class DriveFile:
    id: str
    name: str
    content: bytes
    mime_type: str = "text/plain"
    in_shared_drive: bool = False
    trashed: bool = False

    @property
    def is_native(self) -> bool:
        return self.mime_type.startswith("application/vnd.google-apps.")

    def metadata(self) -> dict[str, str]:
        size = {} if self.is_native else {"size": str(len(self.content))}
        return {"id": self.id, "name": self.name, "mimeType": self.mime_type, **size}

    def matches(self, field: str, escaped: str) -> bool:
        text = self.name + (f" {self.content.decode(errors='ignore')}" if field == "fullText" else "")
        return re.sub(r"\\(.)", r"\1", escaped).lower() in text.lower()


def search(files: Mapping[str, DriveFile], query: Mapping[str, str], *, empty_first: bool) -> Response:
    q = query.get("q", "")
    if not re.fullmatch(r"(\(?T( or T)*\)?)?(( and )?trashed = false)?", _TERM.sub("T", q)):
        return failure(400)
    terms = _TERM.findall(q)
    all_drives = query.get("supportsAllDrives") == query.get("includeItemsFromAllDrives") == "true"
    found = [
        file.metadata()
        for file in files.values()
        if (not terms or any(file.matches(*term) for term in terms))
        and (all_drives or not file.in_shared_drive)
        and not (file.trashed and q.endswith("trashed = false"))
    ]
    listing = page("files", found, query, empty_first=empty_first)
    if "nextPageToken" not in query.get("fields", "nextPageToken"):
        listing.pop("nextPageToken", None)
    return json_response(listing)


def read(files: Mapping[str, DriveFile], file_id: str, query: Mapping[str, str], *, export: bool) -> Response:
    file = files.get(file_id)
    if not file or (file.in_shared_drive and not export and query.get("supportsAllDrives") != "true"):
        return failure(404, f"File not found: {file_id}.")
    if not export and query.get("alt") != "media":
        return json_response(file.metadata())
    if export != file.is_native:
        return failure(403, reason="fileNotExportable" if export else "fileNotDownloadable")
    return Response(200, file.content, {"Content-Type": query["mimeType"] if export else file.mime_type})
