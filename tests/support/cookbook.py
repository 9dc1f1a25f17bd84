"""The cookbook's real servers, each behind a proxy that has the shared faults.

What a server holds is read from the server itself, never through the proxy or a scenario.
"""

import base64
import hashlib
import json
import os
import re
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from dataclasses import replace
from urllib.parse import urlencode

import httpx

from canarium.clients.aws import AwsSignature
from canarium.fakes.faults import TAG, Fault, FaultyServer, Kind
from canarium.fakes.server import Response, json_response
from canarium.ports import free_port
from tests.support.programs import program
from tests.support.servers import serving

USER, PASSWORD = "canary", "test-only-password"
_PER_HOP = {"content-length", "content-encoding", "transfer-encoding", "connection"}


class FaultyProxy(FaultyServer):
    """A subclass says what its server holds (`held`), how to drop one thing, and what its recipe's config needs."""

    secret = PASSWORD
    encoded = ()
    """The fields of a JSON body that are in base64."""
    deleted = Response(204)

    def __init__(self, origin):
        super().__init__()
        self.origin = origin
        self._http = httpx.HTTPTransport(verify=False)

    def __enter__(self):
        self._at_first = self.held()
        return super().__enter__()

    def __exit__(self, *error):
        super().__exit__(*error)
        self._drop_all_but(self._at_first)
        self._http.close()

    def items(self):
        with self.lock:
            return sorted(self.held().values())

    def kind(self, request):
        return {"POST": Kind.CREATE, "PUT": Kind.CREATE, "DELETE": Kind.DELETE}.get(request.method, Kind.READ)

    def serve(self, request):
        if Fault.PAGED in self.faults and self.kind(request) is Kind.READ:
            return self.paged(request)
        return self.forward(request)

    def forward(self, request):
        headers = {name: value for name, value in request.headers.items() if name not in _PER_HOP}
        sent = httpx.Request(
            request.method, self.origin + request.target, headers=headers, content=request.body
        )
        reply = self._http.handle_request(self.signed(sent))
        body = reply.read().replace(self.origin.encode(), self.url.encode())
        passed = httpx.Headers([pair for pair in reply.headers.multi_items() if pair[0] not in _PER_HOP])
        return Response(reply.status_code, body, _Repeating(passed))

    def signed(self, request):
        return request

    def paged(self, request):
        """Answer a read as if a page without the run's item came first in each listing."""
        return self.forward(request)

    def pretend(self, request):
        if self.kind(request) is Kind.DELETE:
            return self.deleted
        before = self.held()
        answer = self.serve(request)
        self._drop_all_but(before)
        return answer

    def corrupted(self, request):
        return self._rewritten(request, lambda text: text.replace("Canary", "Altered"))

    def lookalike(self, request):
        request = self._rewritten(request, lambda text: TAG.sub(r"\g<0>0", text))
        return replace(request, target=TAG.sub(r"\g<0>0", request.target))

    def _rewritten(self, request, change):
        if not self.encoded:
            return replace(request, body=change(request.body.decode()).encode())
        fields = request.json()
        for name in self.encoded:
            fields[name] = base64.b64encode(change(_decoded(fields[name])).encode()).decode()
        return replace(request, body=json.dumps(fields).encode())

    def _drop_all_but(self, kept):
        for key in self.held().keys() - kept.keys():
            self.drop(key)


def _with_query(request, **changes):
    """None drops a parameter."""
    query = {name: value for name, value in (request.query | changes).items() if value is not None}
    return replace(request, target=f"{request.path}?{urlencode(query)}")


class _Repeating(dict):
    """Headers of which one, `Set-Cookie`, comes several times. Each repeat has its own spelling."""

    def __init__(self, headers):
        for name, value in headers.multi_items():
            self[next(s for s in (name, name.title(), name.upper(), name.capitalize()) if s not in self)] = (
                value
            )


def _decoded(text):
    return base64.b64decode(text).decode()


class GiteaProxy(FaultyProxy):
    """`collections` maps a path under the repository to the key by which its entries are deleted."""

    def __init__(self, gitea, **collections):
        super().__init__(gitea.url)
        self.secret, self._api, self._repository = gitea.token, gitea.api, gitea.repository
        self._collections = {f"/repos/{gitea.repository}/{path}": key for path, key in collections.items()}
        self.encoded = ("content",) if "contents" in collections else ()

    def environment(self):
        return {"GITEA_URL": self.url, "GITEA_TOKEN": self.secret, "GITEA_REPO": self._repository}

    def paged(self, request):
        if request.path.removeprefix("/api/v1") not in self._collections or "later" in request.query:
            return self.forward(_with_query(request, later=None))
        if (page := request.query.get("page")) is None:
            following = self.url + _with_query(request, later=1).target
            return json_response([], headers={"Link": f'<{following}>; rel="next"'})
        if page != "1":
            return self.forward(_with_query(request, page=int(page) - 1))
        # Counted pages end at an empty one, so this one holds a stranger.
        return json_response([{"id": 0, "number": 0, "title": "Other", "name": "Other"}])

    def held(self):
        return {
            (f"{path}/{entry[key]}", entry.get("sha")): entry.get("title") or entry["name"]
            for path, key in self._collections.items()
            for entry in self._api.get(path, params={"state": "all"}).raise_for_status().json()
        }

    def drop(self, key):
        self._api.request("DELETE", key[0], json={"sha": key[1]}).raise_for_status()


class KintoProxy(FaultyProxy):
    def __init__(self, kinto):
        super().__init__(kinto.url)
        self._api, self._records = (
            kinto.api,
            f"/buckets/{kinto.bucket}/collections/{kinto.collection}/records",
        )

    def environment(self):
        return {"KINTO_URL": self.url, "KINTO_USER": USER, "KINTO_PASSWORD": PASSWORD}

    def paged(self, request):
        if not request.path.endswith("/records") or {"later", "_token"} & request.query.keys():
            return self.forward(_with_query(request, later=None))
        return json_response(
            {"data": []}, headers={"Next-Page": self.url + _with_query(request, later=1).target}
        )

    def held(self):
        found, page = {}, self._records
        while page:
            reply = self._api.get(page).raise_for_status()
            found |= {record["id"]: record["title"] for record in reply.json()["data"]}
            page = reply.headers.get("next-page")
        return found

    def drop(self, key):
        self._api.delete(f"{self._records}/{key}").raise_for_status()


@contextmanager
def webdav_server(folder):
    port = free_port()
    (files := folder / "files").mkdir()
    settings = {
        "host": "127.0.0.1",
        "port": port,
        "provider_mapping": {"/": str(files)},
        "http_authenticator": {"accept_basic": True, "accept_digest": False, "default_to_digest": False},
        "simple_dc": {"user_mapping": {"*": {USER: {"password": PASSWORD}}}},
    }
    (folder / "wsgidav.json").write_text(json.dumps(settings))
    with serving([program("wsgidav"), "-c", "wsgidav.json"], folder, url := f"http://127.0.0.1:{port}"):
        yield url, files


class WebDavProxy(FaultyProxy):
    def __init__(self, url, files):
        super().__init__(url)
        self._files = files

    def environment(self):
        return {"DAV_URL": self.url, "DAV_USER": USER, "DAV_PASSWORD": PASSWORD}

    def held(self):
        return {path: path.name for path in self._files.iterdir()}

    def drop(self, key):
        key.unlink()


@contextmanager
def s3_server(folder):
    """Yield a signed-in client of a SeaweedFS that has the bucket `tests`."""
    keys = {"accessKey": USER, "secretKey": PASSWORD}
    identity = {"name": USER, "credentials": [keys], "actions": ["Admin", "Read", "List", "Write"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    command = [
        program("weed"),
        "server",
        "-dir=.",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-s3",
        "-s3.config=s3.json",
    ]
    command += [
        "-master.telemetry=false",
        "-master.peers=none",
        "-master.volumeSizeLimitMB=16",
        "-volume.max=20",
        "-s3.port.iceberg=0",
    ]
    command += ["-volume.minFreeSpace=0", *(f"-{name}={port}" for name, port in ports.items())]
    url = f"http://127.0.0.1:{ports['s3.port']}"
    with serving(command, folder, url), httpx.Client(base_url=url, auth=_signature(), timeout=120) as api:
        api.put("/tests").raise_for_status()
        # The second write waits some 13 s for more volumes, which no scenario's deadline should have to cover.
        for _ in range(2):
            api.put("/tests/strangers.txt", content="x" * 40).raise_for_status()
        yield api


def _signature():
    return AwsSignature(USER, PASSWORD, None, service="s3", region="us-east-1")


class S3Proxy(FaultyProxy):
    def __init__(self, api):
        super().__init__(str(api.base_url).rstrip("/"))
        self._api = api

    def environment(self):
        return {
            "S3_BUCKET_URL": f"{self.url}/tests",
            "AWS_ACCESS_KEY_ID": USER,
            "AWS_SECRET_ACCESS_KEY": PASSWORD,
        }

    def signed(self, request):
        """Canarium's own signature goes through, unless a fault has altered what it signed."""
        is_intact = request.headers["x-amz-content-sha256"] == hashlib.sha256(request.content).hexdigest()
        if is_intact and Fault.PAGED not in self.faults:
            return request
        return next(
            _signature().auth_flow(httpx.Request(request.method, request.url, content=request.content))
        )

    def paged(self, request):
        if "list-type" not in request.query or request.query.get("continuation-token") == "later":
            return self.forward(_with_query(request, **{"continuation-token": None}))
        more = b"<IsTruncated>true</IsTruncated><NextContinuationToken>later</NextContinuationToken>"
        empty = self.forward(_with_query(request, prefix="nothing/"))
        return replace(empty, body=empty.body.replace(b"<IsTruncated>false</IsTruncated>", more))

    def held(self):
        listing = self._api.get("/tests", params={"list-type": 2}).raise_for_status().text
        return {key: key for key in re.findall(r"<Key>(.*?)</Key>", listing)}

    def drop(self, key):
        self._api.delete(f"/tests/{key}").raise_for_status()


@contextmanager
def etcd_server(folder):
    url, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    command = [
        program("etcd"),
        "--data-dir=data",
        f"--listen-client-urls={url}",
        f"--advertise-client-urls={url}",
    ]
    command += [
        f"--listen-peer-urls={peer}",
        f"--initial-advertise-peer-urls={peer}",
        f"--initial-cluster=default={peer}",
    ]
    with serving(command, folder, f"{url}/health"), httpx.Client(base_url=f"{url}/v3/kv", timeout=120) as api:
        yield api


class EtcdProxy(FaultyProxy):
    encoded = ("key", "value")

    def __init__(self, api):
        super().__init__(str(api.base_url.copy_with(path="/")).rstrip("/"))
        self._api = api

    def environment(self):
        return {"ETCD_URL": self.url}

    def kind(self, request):
        return {"put": Kind.CREATE, "deleterange": Kind.DELETE}.get(
            request.path.rpartition("/")[2], Kind.READ
        )

    def held(self):
        everything = self._api.post("/range", json={"key": "AA==", "range_end": "AA=="}).raise_for_status()
        return {pair["key"]: _decoded(pair["key"]) for pair in everything.json().get("kvs", [])}

    def drop(self, key):
        self._api.post("/deleterange", json={"key": key}).raise_for_status()


@contextmanager
def django_server(folder):
    """Yield the URL and the database of a new project, as `startproject` makes it."""
    admin, url = program("django-admin"), f"http://127.0.0.1:{free_port()}"
    env = {
        "PYTHONPATH": f"{folder}{os.pathsep}{os.environ['PYTHONPATH']}",
        "DJANGO_SUPERUSER_PASSWORD": PASSWORD,
    }

    def run(*arguments):
        subprocess.run([admin, *arguments], cwd=folder, env=os.environ | env, check=True, capture_output=True)

    run("startproject", "shop", ".")
    with (folder / "shop" / "settings.py").open("a") as settings:  # Every connection signs in.
        settings.write('PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]\n')
    env["DJANGO_SETTINGS_MODULE"] = "shop.settings"
    run("migrate")
    run("createsuperuser", "--no-input", "--username", USER, "--email", "canary@example.org")
    with serving([admin, "runserver", "--noreload", url.removeprefix("http://")], folder, url, env=env):
        yield url, folder / "db.sqlite3"


class DjangoProxy(FaultyProxy):
    can_have = FaultyProxy.can_have - {Fault.SLOW_DELETE}  # A form is never answered with a 202.
    deleted = Response(302, headers={"Location": "/admin/auth/group/"})

    def __init__(self, url, database):
        super().__init__(url)
        self._database = database

    def environment(self):
        return {"DJANGO_URL": self.url, "DJANGO_USER": USER, "DJANGO_PASSWORD": PASSWORD}

    def kind(self, request):
        kinds = {"login": Kind.OTHER, "add": Kind.CREATE, "delete": Kind.DELETE}
        return kinds.get(request.path.split("/")[-2], Kind.READ)

    def held(self):
        return dict(self._query("select id, name from auth_group"))

    def drop(self, key):
        self._query("delete from auth_group where id = ?", key)

    def _query(self, sql, *values):
        with closing(sqlite3.connect(self._database, timeout=60, isolation_level=None)) as database:
            return database.execute(sql, values).fetchall()
