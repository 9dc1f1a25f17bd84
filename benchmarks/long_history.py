"""`canarium api` over a million stored runs beside ten thousand, on SQLite and on PostgreSQL."""

import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

import httpx
import psycopg
from many_scenarios import write_project
from measuring import CANARIUM, ROOT, Comparison, Cost, call, environment, in_turns, process
from sqlalchemy import text

from canarium.evidence.store import Store
from canarium.evidence.tables import RunRow
from canarium.fakes.tracker import FakeTracker

sys.path.append(str(ROOT))
from tests.support.postgres import postgres_server

SIZES = (1_000_000, 10_000)
SCENARIOS = 10
PATHS = {
    "`/canaries/report`": "/canaries/report",
    "`/canaries/runs`": "/canaries/runs",
    "`/canaries/runs`, an old page": "/canaries/runs?cursor=500",
    "`/canaries/runs` of one scenario, an old page": "/canaries/runs?scenario_id=retired.round.trip&cursor=500",
    "`/canaries/runs` of a scenario retired long ago": "/canaries/runs?scenario_id=retired.round.trip",
    "The dashboard": "/",
    "`/metrics`": "/metrics",
}


def add_history(store: Store, count: int) -> None:
    """Copy the first runs in rotation. The oldest tenth of the copies are of a scenario that ran no more."""
    columns = {name: name for name in RunRow.model_fields if name != "id"} | {
        "run_id": "substr(run_id, 1, 28) || (10000000 + n)",
        "scenario_id": f"CASE WHEN n <= {count // 10} THEN 'retired.round.trip' ELSE scenario_id END",
    }
    copy = f"""
        INSERT INTO canarium_runs ({", ".join(columns)})
        WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})
        SELECT {", ".join(columns.values())}
        FROM numbers JOIN canarium_runs ON id = 1 + n % {SCENARIOS} ORDER BY n
    """
    with store.write() as session:
        connection = session.connection()
        connection.execute(text(copy))
        assert connection.scalar(text("SELECT count(*) FROM canarium_runs")) == SCENARIOS + count
        if connection.dialect.name == "postgresql":
            connection.execute(text("ANALYZE"))  # As autovacuum would have by now.


def prepare(folder: Path, size: int, url: str) -> None:
    """Real runs, then copies of them, then real runs again: `size` in all."""
    with FakeTracker() as tracker:
        write_project(folder, tracker, SCENARIOS)
        process(folder, CANARIUM, "run", "--direct", CANARIUM_DATABASE_URL=url)
        with closing(Store(folder / ".canarium", url)) as store:
            add_history(store, size - 2 * SCENARIOS)
        process(folder, CANARIUM, "run", "--direct", CANARIUM_DATABASE_URL=url)


@contextmanager
def serving(folder: Path, url: str) -> Iterator[tuple[httpx.Client, int]]:
    command, variables = [CANARIUM, "api", "--port", "0"], environment(CANARIUM_DATABASE_URL=url)
    with subprocess.Popen(command, cwd=folder, env=variables, stdout=subprocess.PIPE, text=True) as server:
        try:
            with httpx.Client(base_url=server.stdout.readline().split()[-1], trust_env=False) as client:
                yield client, server.pid
        finally:
            server.terminate()


def request(client: httpx.Client, pid: int, path: str) -> Cost:
    seconds = call(lambda: client.get(path).raise_for_status()).seconds
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return Cost(seconds, int(peak[1]) / 1024)


def compare_stores(folder: Path, name: str, urls: list[str], repeats: int) -> Iterator[Comparison]:
    with ExitStack() as stack:
        servers = []
        for size, url in zip(SIZES, urls, strict=True):
            prepare(project := folder / f"{name}-{size}", size, url)
            servers.append(stack.enter_context(serving(project, url)))
        for label, path in PATHS.items():
            costs = in_turns([partial(request, *server, path) for server in servers], 10 * repeats)
            yield Comparison(f"{label}, {name}, {SIZES[0]:,} runs", f"{SIZES[1]:,} runs", *costs, 1.5, 1.5)


def compare(folder: Path, repeats: int) -> Iterator[Comparison]:
    yield from compare_stores(folder, "SQLite", ["", ""], repeats)
    with postgres_server() as port:
        server = f"postgresql://postgres@127.0.0.1:{port}"
        with psycopg.connect(server, autocommit=True) as connection:
            for size in SIZES:
                connection.execute(f"CREATE DATABASE runs_{size}")
        yield from compare_stores(folder, "PostgreSQL", [f"{server}/runs_{n}" for n in SIZES], repeats)
