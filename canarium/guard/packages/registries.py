"""Reads release dates from PyPI's simple JSON API and from an npm registry."""

from collections import defaultdict
from datetime import datetime
from urllib.parse import quote

from packaging.utils import parse_sdist_filename, parse_wheel_filename
from pydantic import AwareDatetime, BaseModel, Field

from canarium.clients.deadline import Deadline
from canarium.clients.http import HttpClient
from canarium.errors import ActionError
from canarium.guard.packages.index import PackageSettings, Releases
from canarium.guard.packages.specs import Ecosystem

# npm gives dates only in a package's full document, which runs to tens of megabytes for the busiest.
MAX_DOCUMENT_BYTES = 64 * 1024 * 1024


class _File(BaseModel):
    filename: str
    uploaded: AwareDatetime | None = Field(None, alias="upload-time")


class _Project(BaseModel):
    files: list[_File]


class _Manifest(BaseModel):
    """Only its presence matters."""


class _Packument(BaseModel):
    tags: dict[str, str] = Field(alias="dist-tags")
    versions: dict[str, _Manifest]
    time: dict[str, AwareDatetime]


def fetch(settings: PackageSettings, ecosystem: Ecosystem, name: str, deadline: Deadline) -> Releases | None:
    try:
        with HttpClient(deadline, max_bytes=MAX_DOCUMENT_BYTES) as client:
            if ecosystem is Ecosystem.PYPI:
                return _pypi(client, settings.pypi_url or _default_pypi_url(), name)
            return _npm(client, settings.npm_url, name) if settings.npm_url else None
    except ActionError:
        return None


def _default_pypi_url() -> str:
    from pypi_simple import PYPI_SIMPLE_ENDPOINT

    return PYPI_SIMPLE_ENDPOINT


def _pypi(client: HttpClient, index: str, name: str) -> Releases:
    url = f"{index.rstrip('/')}/{quote(name, safe='')}/"
    reply = client.request("GET", url, headers={"accept": "application/vnd.pypi.simple.v1+json"})
    uploads: dict[str, list[datetime | None]] = defaultdict(list)
    for file in reply.ok().parse(_Project).files:
        parse = parse_wheel_filename if file.filename.endswith(".whl") else parse_sdist_filename
        try:
            uploads[str(parse(file.filename)[1])].append(file.uploaded)
        except ValueError:  # Eggs and installers, which pip does not install.
            continue
    return Releases({v: max(filter(None, dates)) if all(dates) else None for v, dates in uploads.items()})


def _npm(client: HttpClient, registry: str, name: str) -> Releases:
    url = f"{registry.rstrip('/')}/{quote(name, safe='@')}"
    document = client.request("GET", url, headers={"accept": "application/json"}).ok().parse(_Packument)
    return Releases({version: document.time.get(version) for version in document.versions}, document.tags)
