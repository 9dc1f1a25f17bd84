"""A project of many scenarios, and its API, for the benchmarks that need one."""

import json
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
from measuring import CANARIUM, ROOT, Cost, call, environment

from canarium.fakes.tracker import FakeTracker


def write_project(folder: Path, tracker: FakeTracker, count: int, keys: str = "", tables: str = "") -> Path:
    """A config that selects `count` copies of the HTTP example: tracker0.round.trip, and so on.

    `keys` go in `[canary]`, and `tables` at the end.
    """
    heading, scenario = (ROOT / "examples" / "http" / "scenarios.yaml").read_text().split("scenarios:\n")
    copies = (scenario.replace("tracker.", f"tracker{number}.") for number in range(count))
    ids = json.dumps([f"tracker{number}.round.trip" for number in range(count)])
    folder.mkdir(exist_ok=True)
    (folder / "scenarios.yaml").write_text(f"{heading}scenarios:\n{''.join(copies)}")
    (folder / "canarium.toml").write_text(
        f'[canary]\ntarget_profile = "canary"\nscenario_files = ["scenarios.yaml"]\nscenario_ids = {ids}\n{keys}'
        f'[profiles.canary]\ntools = ["tracker"]\n{tracker.tool_table()}{tables}'
    )
    return folder


@dataclass(frozen=True)
class Api:
    client: httpx.Client
    pid: int

    def request(self, path: str, accept: str = "*/*") -> Cost:
        """The time of one answer, and the server's peak memory so far."""
        seconds = call(lambda: self.client.get(path, headers={"Accept": accept}).raise_for_status()).seconds
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())
        return Cost(seconds, int(peak[1]) / 1024)

    def latest_run_id(self, **filters: str) -> str:
        return self.client.get("/canaries/runs", params={"limit": 1, **filters}).json()["runs"][0]["run_id"]


@contextmanager
def api_of(folder: Path, database_url: str = "") -> Iterator[Api]:
    argv, variables = [CANARIUM, "api", "--port", "0"], environment(CANARIUM_DATABASE_URL=database_url)
    with subprocess.Popen(argv, cwd=folder, env=variables, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                yield Api(client, server.pid)
        finally:
            server.terminate()
