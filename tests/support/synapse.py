"""A real Synapse on loopback, which talks to no other server."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import httpx

from canarium.ports import free_port, wait_for_port
from tests.support.programs import program

UNLIMITED = {"per_second": 1000, "burst_count": 1000}


class Synapse:
    """One account on it."""

    def __init__(self, url, name="canary"):
        self.url = url
        self._http = httpx.Client(base_url=f"{url}/_matrix/client/v3", timeout=120)
        account = self._post("/register", username=name, password="test-only", auth={"type": "m.login.dummy"})
        self.token = account["access_token"]
        self._http.headers["authorization"] = f"Bearer {self.token}"

    def tool_table(self):
        return f'[tools.matrix]\ntype = "matrix"\nurl = "{self.url}"\naccess_token = "{self.token}"\n'

    def new_room(self, **options):
        return self._post("/createRoom", **options)["room_id"]

    def contents(self, room_id):
        """Of each message, oldest first. A redacted one's is empty."""
        reply = self._http.get(f"/rooms/{quote(room_id)}/messages", params={"dir": "f", "limit": 1000})
        return [event["content"] for event in reply.json()["chunk"] if event["type"] == "m.room.message"]

    def close(self):
        self._http.close()

    def _post(self, path, **body):
        return self._http.post(path, json=body).raise_for_status().json()


@contextmanager
def synapse(folder: Path):
    command, port = program("synapse_homeserver"), free_port()
    listener = {"port": port, "bind_addresses": ["127.0.0.1"], "type": "http"}
    settings = {
        "server_name": "localhost",
        "listeners": [listener | {"resources": [{"names": ["client"]}]}],
        "database": {"name": "sqlite3", "args": {"database": ":memory:"}},
        "media_store_path": str(folder / "media"),
        "signing_key": "ed25519 test " + "A" * 43,
        "macaroon_secret_key": "test-only",
        "report_stats": False,
        "trusted_key_servers": [],
        "federation_domain_whitelist": [],
        "enable_registration": True,
        "enable_registration_without_verification": True,
        "bcrypt_rounds": 4,
        **dict.fromkeys(("rc_message", "rc_registration", "rc_room_creation"), UNLIMITED),
    }
    (folder / "homeserver.yaml").write_text(json.dumps(settings))
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen([command, "-c", "homeserver.yaml"], cwd=folder, stdout=log, stderr=log) as process,
    ):
        try:
            assert wait_for_port(port, process, 300), (folder / "log").read_text()[-3000:]
            server = Synapse(f"http://127.0.0.1:{port}")
            yield server
            server.close()
        finally:
            process.kill()
