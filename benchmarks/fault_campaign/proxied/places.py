"""Where each canary writes on a real server, as its owner sees it: directly, and never through the proxy."""

import json
import re
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from uuid import uuid4

import httpx

from benchmarks.fault_campaign.leaks import SECRET
from canarium.fakes.radicale import radicale
from tests.support.gitea import gitea_server
from tests.support.kinto import kinto_server

_EVENT = (
    "BEGIN:VCALENDAR\r\nVERSION:2.0\r\nPRODID:-//stranger//EN\r\nBEGIN:VEVENT\r\nUID:{0}\r\n"
    "DTSTAMP:20260101T000000Z\r\nDTSTART:20260101T000000Z\r\nSUMMARY:Canary {0}\r\nEND:VEVENT\r\nEND:VCALENDAR\r\n"
)
_NAME = '<propertyupdate xmlns="DAV:"><set><prop><displayname>{}</displayname></prop></set></propertyupdate>'
_EVERY_EVENT = (
    '<C:calendar-query xmlns:D="DAV:" xmlns:C="urn:ietf:params:xml:ns:caldav"><D:prop><C:calendar-data/></D:prop>'
    '<C:filter><C:comp-filter name="VCALENDAR"/></C:filter></C:calendar-query>'
)


@dataclass
class Place:
    server: str
    url: str
    api: httpx.Client
    secret: str
    kinds: tuple[str, ...]
    """The paths under which a run makes one item each."""

    def items(self) -> dict[str, str]:
        """Each item's path, and all of its content."""
        raise NotImplementedError

    def add(self, kind: str, title: str):
        raise NotImplementedError

    def config(self, proxy_url: str) -> tuple[str, dict]:
        """The tool's table, and keys for `[canary]`."""
        raise NotImplementedError

    def remove(self, path: str):
        self.api.delete(path).raise_for_status()


class Collection(Place):
    @property
    def authorization(self) -> str:
        return next(self.api.auth.auth_flow(self.api.build_request("GET", "/"))).headers["authorization"]

    def items(self):
        (kind,), found = self.kinds, {}
        url = kind
        while url:
            page = self.api.get(url).raise_for_status()
            found |= {f"{kind}/{each['id']}": json.dumps(each) for each in page.json()["data"]}
            url = page.headers.get("next-page")
        return found

    def add(self, kind, title):
        self.api.post(kind, json={"data": {"title": title, "body": "Canary"}}).raise_for_status()

    def config(self, proxy_url):
        url = f"{proxy_url}/v1{self.kinds[0].removesuffix('/records')}"
        account = f'username = "{self.kinds[0].split("/")[2]}"\npassword = "{self.secret}"'
        return f'[tools.service]\ntype = "http"\nurl = "{url}"\n{account}', {}


class Repository(Place):
    _SHOWN = ("title", "name", "body", "description", "state")

    def items(self):
        return {
            f"{kind}/{each.get('number', each['id'])}": json.dumps([each.get(key) for key in self._SHOWN])
            for kind in self.kinds
            for each in self.api.get(kind, params={"state": "all", "limit": 50}).raise_for_status().json()
        }

    def add(self, kind, title):
        fields = {
            "title": title,
            "name": title,
            "body": "Canary",
            "description": "Canary",
            "color": "#112233",
        }
        self.api.post(kind, json=fields).raise_for_status()

    def config(self, proxy_url):
        table = f'[tools.service]\ntype = "http"\nurl = "{proxy_url}/api/v1"\ntoken = "{self.secret}"'
        return table, {"vars": {"repository": "/".join(self.kinds[0].split("/")[2:4])}}


class Calendar(Place):
    def items(self):
        listing = self.api.request("REPORT", self.kinds[0], content=_EVERY_EVENT).raise_for_status().text
        return dict(re.findall(r"href>([^<]*\.ics)<.*?calendar-data>([^<]*)<", listing, re.DOTALL))

    def add(self, kind, title):
        uid = title.replace(" ", "-")
        self.api.put(f"{kind}/{uid}.ics", content=_EVENT.format(uid)).raise_for_status()

    def config(self, proxy_url):
        table = f'[tools.service]\ntype = "caldav"\nurl = "{proxy_url}/"\nusername = "canary"\npassword = "{SECRET}"'
        return table, {"calendar_name": self.kinds[0].split("/")[2]}


class Servers:
    """Each starts when it is first needed."""

    def __init__(self, stack: ExitStack, folder: Path):
        self._start, self._folder = stack.enter_context, folder

    def place_for(self, scenario_id: str) -> Place:
        name = f"p{uuid4().hex[:8]}"
        if scenario_id.startswith("kinto."):
            api = self._start(
                httpx.Client(base_url=f"{self._kinto.url}/v1", auth=(name, SECRET), timeout=120)
            )
            for path in (f"/buckets/{name}", f"/buckets/{name}/collections/notes"):
                api.put(path).raise_for_status()
            return Collection("Kinto", self._kinto.url, api, SECRET, (f"{path}/records",))
        if scenario_id.startswith("gitea."):
            gitea = self._gitea
            gitea.api.post("/user/repos", json={"name": name, "private": True}).raise_for_status()
            kinds = ("issues",) if scenario_id == "gitea.issue" else ("labels", "milestones")
            paths = tuple(f"/repos/{gitea.user}/{name}/{kind}" for kind in kinds)
            return Repository("Gitea", gitea.url, gitea.api, gitea.token, paths)
        api = self._start(httpx.Client(base_url=self._radicale, auth=("canary", SECRET), timeout=120))
        api.request("MKCALENDAR", f"/canary/{name}/").raise_for_status()
        api.request("PROPPATCH", f"/canary/{name}/", content=_NAME.format(name)).raise_for_status()
        return Calendar("Radicale", self._radicale, api, SECRET, (f"/canary/{name}",))

    @cached_property
    def _kinto(self):
        (folder := self._folder / "kinto").mkdir()
        return self._start(kinto_server(folder, page_size=5))

    @cached_property
    def _gitea(self):
        return self._start(gitea_server())

    @cached_property
    def _radicale(self):
        return self._start(radicale("canary", SECRET))
