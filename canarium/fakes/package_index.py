"""A PyPI simple index at `/simple/` and an npm registry at `/npm/`."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from urllib.parse import unquote

from canarium.fakes.server import FakeServer, Request, Response, Silence, json_response

_SIMPLE_JSON = "application/vnd.pypi.simple.v1+json"


class FakePackageIndex(FakeServer):
    """Set `fault` to answer every request with it."""

    def __init__(self) -> None:
        super().__init__()
        self.fault: Response | Silence | None = None
        self._uploads: dict[str, list[tuple[str, str | None]]] = defaultdict(list)

    def publish(self, name: str, version: str, *, days_ago: float | None) -> None:
        """Add a file to both registries. The last version that is no pre-release becomes npm's `latest`."""
        moment = None if days_ago is None else datetime.now(UTC) - timedelta(days=days_ago)
        self._uploads[name].append((version, moment.strftime("%Y-%m-%dT%H:%M:%S.%fZ") if moment else None))

    def handle(self, request: Request) -> Response | Silence:
        if self.fault:
            return self.fault
        registry, _, rest = request.path.strip("/").partition("/")
        name = unquote(rest)
        if not (uploads := self._uploads.get(name)):
            return json_response({"error": "Not found"}, 404)
        if registry == "npm":
            return json_response(
                {
                    "name": name,
                    "dist-tags": {"next" if "-" in version else "latest": version for version, _ in uploads},
                    "versions": {version: {"name": name, "version": version} for version, _ in uploads},
                    "time": {version: moment for version, moment in uploads if moment},
                }
            )
        if _SIMPLE_JSON not in request.headers.get("accept", ""):
            return Response(body=b"<!DOCTYPE html>", headers={"Content-Type": "text/html"})
        stem = name.replace("-", "_")
        files = [
            {"filename": f"{stem}-{version.replace('-', '')}-{build}-py3-none-any.whl", "upload-time": moment}
            for build, (version, moment) in enumerate(uploads)
        ]
        project = {"meta": {"api-version": "1.1"}, "name": name, "files": files}
        return json_response(project, headers={"Content-Type": _SIMPLE_JSON})
